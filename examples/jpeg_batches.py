"""Batches of decoded and resized JPEGs, labelled by their folders."""

from pathlib import Path

from recordio import Dataset, Fixed, Image

PHOTOS = Path(__file__).parent.parent / "sample_data" / "images"


def scaled(batch):
    return batch["image"] / 255, batch["label"]


features = {"image": Image(size=(64, 64), dtype="float32"), "label": Fixed("int64")}
photos = Dataset.from_images(PHOTOS, features).shuffle(100, seed=0).repeat(2)
for images, labels in photos.batch(4, drop_remainder=True).map(scaled).prefetch(2):
    print(images.shape, images.dtype, labels)
