"""Draws synthetic photos: a white arrow pointing up and a black ball, on their class's colour.

Each photo gets a mask (0 background, 1 arrow, 2 ball), and boxes in COCO's and Pascal VOC's formats.

usage: draw_images.py [FOLDER]
"""

import json
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

COLOURS = {"blue": (30, 60, 220), "green": (30, 160, 60), "red": (220, 30, 30)}
OBJECTS = {"arrow": (255, 255, 255), "ball": (0, 0, 0)}
SIZES = [(128, 96), (96, 128), (112, 112), (160, 96)]
PHOTOS_IN_A_CLASS = 8

Boxes = dict[str, tuple[int, int, int, int]]


def draw_mask(width: int, height: int, rng: random.Random) -> Image.Image:
    mask = Image.new("L", (width, height))
    pen = ImageDraw.Draw(mask)
    x, top = 22 + int(rng.random() * (width // 2 - 30)), 6 + int(rng.random() * (height - 76))
    pen.polygon([(x, top), (x + 18, top + 24), (x - 18, top + 24)], fill=1)
    pen.rectangle([x - 6, top + 24, x + 6, top + 60], fill=1)
    left, top = width - 30 - int(rng.random() * 6), 4 + int(rng.random() * (height - 32))
    pen.ellipse([left, top, left + 23, top + 23], fill=2)
    return mask


def paint(mask: Image.Image, colour: tuple[int, int, int]) -> tuple[Image.Image, Boxes]:
    photo, boxes = Image.new("RGB", mask.size, colour), {}
    for number, (name, ink) in enumerate(OBJECTS.items(), 1):
        stencil = mask.point([255 * (value == number) for value in range(256)])
        photo.paste(ink, mask=stencil)
        boxes[name] = stencil.getbbox()
    return photo, boxes


def add_to_coco(coco: dict, name: str, size: tuple[int, int], boxes: Boxes) -> None:
    image = len(coco["images"]) + 1
    coco["images"].append({"id": image, "file_name": name, "width": size[0], "height": size[1]})
    for category, (left, top, right, bottom) in enumerate(boxes.values(), 1):
        width, height = right - left, bottom - top
        identity = {"id": len(coco["annotations"]) + 1, "image_id": image, "category_id": category}
        coco["annotations"].append(
            identity | {"bbox": [left, top, width, height], "area": width * height, "iscrowd": 0}
        )


def voc_annotation(name: str, size: tuple[int, int], boxes: Boxes) -> str:
    lines = [
        f"<filename>{name}</filename>",
        f"<size><width>{size[0]}</width><height>{size[1]}</height><depth>3</depth></size>",
    ]
    for label, (left, top, right, bottom) in boxes.items():
        lines += [
            "<object>",
            f"  <name>{label}</name><pose>Frontal</pose><truncated>0</truncated><difficult>0</difficult>",
            f"  <bndbox><xmin>{left}</xmin><ymin>{top}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox>",
            "</object>",
        ]
    return "\n  ".join(["<annotation>", *lines]) + "\n</annotation>\n"


def main(root: Path) -> None:
    for folder in "masks", "voc", *(f"images/{label}" for label in COLOURS):
        (root / folder).mkdir(parents=True, exist_ok=True)
    rng = random.Random(0)
    categories = [{"id": number, "name": name} for number, name in enumerate(OBJECTS, 1)]
    coco = {"info": {"description": "synthetic"}, "categories": categories, "images": [], "annotations": []}
    for label, colour in COLOURS.items():
        for number in range(PHOTOS_IN_A_CLASS):
            stem, mask = f"{label}_{number}", draw_mask(*SIZES[number % len(SIZES)], rng)
            photo, boxes = paint(mask, colour)
            photo.save(root / "images" / label / f"{stem}.jpg", quality=90)
            mask.save(root / "masks" / f"{stem}.png")
            add_to_coco(coco, f"{label}/{stem}.jpg", mask.size, boxes)
            (root / "voc" / f"{stem}.xml").write_text(voc_annotation(f"{label}/{stem}.jpg", mask.size, boxes))
    (root / "coco.json").write_text(json.dumps(coco) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
