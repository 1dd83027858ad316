"""Draws synthetic files in CIFAR-10's binary layout: a white arrow pointing up, on its label's colour.

usage: draw_cifar.py [FOLDER]
"""

import random
import sys
from pathlib import Path

COLOURS = {
    "red": (220, 30, 30),
    "orange": (240, 140, 20),
    "yellow": (225, 205, 30),
    "green": (30, 160, 60),
    "cyan": (30, 190, 210),
    "blue": (30, 60, 220),
    "purple": (130, 40, 180),
    "pink": (240, 130, 180),
    "brown": (110, 70, 30),
    "grey": (110, 110, 110),
}
FILES = {**{f"data_batch_{number}.bin": 20 for number in range(1, 6)}, "test_batch.bin": 20}


def draw_record(label: int, rng: random.Random) -> bytes:
    colour = list(COLOURS.values())[label]
    centre, top = 12 + int(rng.random() * 8), 3 + int(rng.random() * 5)

    def is_arrow(y: int, x: int) -> bool:
        return abs(x - centre) <= (y - top if y < top + 9 else 2 if y < top + 22 else -1)

    planes = [
        255 if is_arrow(y, x) else level + int(rng.random() * 12)
        for level in colour
        for y in range(32)
        for x in range(32)
    ]
    return bytes([label, *planes])


def main(root: Path) -> None:
    folder = root / "cifar-10-batches-bin"
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)
    for name, count in FILES.items():
        labels = sorted((number % len(COLOURS) for number in range(count)), key=lambda _: rng.random())
        (folder / name).write_bytes(b"".join(draw_record(label, rng) for label in labels))
    (folder / "batches.meta.txt").write_text("\n".join(COLOURS) + "\n\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
