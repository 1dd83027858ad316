from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from recordio.commands.export import export_format, export_job
from recordio.core.registry import RECORDS, find_format, is_built_in
from recordio.formats import images
from recordio.run import Run

from . import console
from .format_options import FormatName, refuse_clashes, with_flags
from .inputs import FormatFlags, any_inputs, input_command, needed_features, open_input, the_input
from .options import error_policy, output_option
from .selection import features_option, limit_option, where_option
from .writing import Writing, job_options, shard_options

if TYPE_CHECKING:
    from recordio.example.where import Where


@input_command()
@any_inputs
@output_option("A file or folder; - is stdout.", "given", required=True)
@click.option(
    "--format",
    "format_name",
    type=FormatName("sink", but=RECORDS),
    metavar="FORMAT",
    help="images, coco, voc, yolo, csv, jsonl, parquet, npz, webdataset, arrayrecord or a plugin's."
    "  [default: from OUT's ending]",
)
@where_option
@features_option("Write only these features.")
@limit_option("Write at most N records, after any shuffle.")
@with_flags(*images.FORMAT.options_for("write"))
@shard_options
@click.option("--tfds", is_flag=True, help="With ArrayRecord, write the metadata that TensorFlow Datasets loads.")
@job_options
@error_policy
@console.quiet_option
def command(
    files: tuple[str, ...],
    format_name: str | None,
    where: Where | None,
    features: list[str] | None,
    run: Run,
    **options: Any,
) -> None:
    """Write records as images, COCO, VOC, YOLO, CSV, JSON Lines, Parquet, npz, WebDataset or ArrayRecord.

    Shards are numbered before the ending, as train-00000-of-00004.parquet, and are read as train@4.parquet.

    \b
    Examples:
      recordio export train.tfrecords -o images/
      recordio export train.tfrecords@4 -o train.parquet --shards 4 --shuffle
      recordio export train.tfrecords -o cats.npz --where 'label == 3' --features image,label
      recordio export boxes.tfrecords -o dataset/ --format yolo
      recordio export train.tfrecords -o - --format csv -n 100
    """
    flags, format = FormatFlags(), find_format(format_name) if format_name else export_format(options["given"])
    if not is_built_in(format.name):
        refuse_clashes(format, format.options_for("write"), command)
    writing = Writing.of(options, format=format, options=flags.take(format, "write"))
    needed = needed_features(features, where.names if where else (), [writing.output.options.get("label")])
    source = open_input(the_input(files, run, flags), run, needed)
    (done,) = written = writing.write([export_job(source, writing.output, run, where, features)], run)
    writing.report(written, run, size=done.size, files=done.files, path=writing.output.given, format=format.name)
