from __future__ import annotations

import click

from recordio.runlog import RunLog
from recordio.sinks.tfrecord import Job
from recordio.sources.mnist import SPLITS, MnistSource, find_files

from ..options import paths_argument
from ..writing import Writing, converter


@click.command()
@paths_argument("sources", "SRC...")
@click.option("--split", type=click.Choice([*SPLITS, "all"]), help="[default for a folder: train]")
@converter
def command(sources: tuple[str, ...], split: str | None, writing: Writing, log: RunLog) -> None:
    """Convert MNIST, Fashion-MNIST, KMNIST or EMNIST: their idx files, gzipped or not, or their folder.

    Writes image (raw uint8, height × width × 1), label, height, width and channels. With {split} in the output,
    train and test are both written.

    \b
    Examples:
      recordio convert mnist MNIST/ -o 'out/{split}.tfrecords'
      recordio convert mnist t10k-*-ubyte.gz -o test.tfrecords
    """
    files = find_files(sources, log)
    writes_each = writing.output.has_split_field and split in (None, "all")
    splits = dict.fromkeys(part.split or "train" for part in files.parts) if writes_each else [split]
    jobs = [Job(MnistSource(files, log, name), writing.output.for_split(name or "")) for name in splits]
    writing.report(writing.run(jobs, log), log)
