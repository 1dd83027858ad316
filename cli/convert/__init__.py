from __future__ import annotations

import click

from ..lazy import LazyGroup

FORMATS = {
    "cifar": "CIFAR-10 or -100: .bin files, their folder or archive, or the pickles.",
    "images": "Class folders, a flat folder or a list, with labels or masks.",
    "csv": "Delimited text, a feature a column.",
    "binary": "Records of a fixed length, a feature a field.",
    "text": "A record a line.",
    "jsonl": "JSON Lines, plain or as `recordio cat` prints them.",
    "parquet": "Parquet files, Hugging Face's image columns included.",
    "mnist": "MNIST's idx files, gzipped or not.",
    "arrays": "npy, npz and HDF5 arrays, a record a row.",
    "lmdb": "A Caffe LMDB of Datums.",
    "coco": "COCO annotations, for the Object Detection API.",
    "voc": "Pascal VOC annotations, for the Object Detection API.",
}


@click.group(cls=LazyGroup, package=__name__, summaries=FORMATS)
def command() -> None:
    """Make TFRecord files of Examples from another format.

    \b
    Examples:
      recordio convert cifar cifar-10-batches-bin -o 'out/{split}.tfrecords'
      recordio convert images photos/ -o photos.tfrecords --shuffle --shards 8
      recordio convert csv table.csv -o table.tfrecords.gz --label species
    """
