"""Images with their segmentation masks, which stay together through a shuffle and a flip."""

from pathlib import Path

import numpy as np

from recordio import Dataset, Image, Mask

SAMPLES = Path(__file__).parent.parent / "sample_data"
SIZE = (48, 64)


def mirrored(pair):
    return {name: pixels[:, ::-1] for name, pixels in pair.items()}


pairs = Dataset.from_images(SAMPLES / "images", {"image": Image(SIZE), "mask": Mask(SIZE)}, masks=SAMPLES / "masks")
for batch in pairs.shuffle(100, seed=0).map(mirrored).batch(4, drop_remainder=True):
    print(batch["image"].shape, batch["mask"].shape, "class ids", np.unique(batch["mask"]))
