"""Draws a synthetic table of coloured boxes, whose size depends on their colour. A few scores are missing.

usage: draw_table.py [FOLDER]
"""

import random
import sys
from pathlib import Path

TYPICAL_SIZES = {"red": (2.0, 6.0), "green": (4.0, 4.0), "blue": (6.0, 2.0)}
ROWS = 300


def draw_row(number: int, rng: random.Random) -> str:
    colour = list(TYPICAL_SIZES)[int(rng.random() * len(TYPICAL_SIZES))]
    width, height = (side + rng.random() * 2 - 1 for side in TYPICAL_SIZES[colour])
    count = int(rng.random() * 50)
    score = "" if number % 40 == 7 else f"{rng.random():.3f}"
    return f"{number},{colour},{width:.2f},{height:.2f},{count},{score}\n"


def main(root: Path) -> None:
    root.mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)
    rows = "".join(draw_row(number, rng) for number in range(ROWS))
    (root / "table.csv").write_bytes(f"id,colour,width,height,count,score\n{rows}".encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
