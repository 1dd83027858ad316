"""Shuffled batches straight from a CSV file, with no conversion."""

from pathlib import Path

import numpy as np

from recordio import Dataset

TABLE = Path(__file__).parent.parent / "sample_data" / "table.csv"

rows = Dataset.from_csv(TABLE, ["width", "height", "label"], label="colour")
for batch in rows.shuffle(1000, seed=0).batch(64).take(3):
    inputs = np.stack([batch["width"], batch["height"]], axis=1)
    print(inputs.shape, inputs.dtype, batch["label"][:8])
