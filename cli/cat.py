from __future__ import annotations

import os
import shutil
import sys
from contextlib import closing, nullcontext
from typing import TYPE_CHECKING

import click

from recordio.commands.cat.listing import FORMATS, Listing
from recordio.run import Run

from . import console
from .inputs import any_inputs, input_command, needed_features, open_input, the_input
from .options import error_policy, threads_option
from .progress import progress
from .selection import features_option, limit_option, skip_option, where_option

if TYPE_CHECKING:
    from recordio.example.where import Where


@input_command()
@any_inputs
@limit_option("Print at most N records.")
@skip_option
@features_option("Print only these features.")
@where_option
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    default="jsonl",
    help="How to print the records; a table is the easiest to read.  [default: jsonl]",
)
@error_policy
@threads_option
@console.quiet_option
def command(
    files: tuple[str, ...],
    limit: int | None,
    skip: int,
    features: list[str] | None,
    where: Where | None,
    format: str,
    run: Run,
) -> None:
    """Print records, by default as one JSON object each.

    Output to a pipe or a file is lossless, and `recordio convert jsonl` reads it back. On a terminal, long
    values are summarised; add `| cat` to see them whole.

    \b
    Examples:
      recordio cat train.tfrecords -n 3
      recordio cat train.tfrecords@4 --skip 5000 -n 20 --format table
      recordio cat train.tfrecords --where 'label in [3, 5] and score > 0.5'
      recordio cat boxes.tfrecords --where 'any(image/object/bbox/xmax > 1)'
      recordio cat train.tfrecords --features id,label --format csv > labels.csv
    """
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    source = open_input(the_input(files, run), run, needed_features(features, where.names if where else ()))
    listing = Listing(source, where, skip, limit, features, width)
    # Whatever reads a pipe may be drawing on the same terminal as the bar would.
    bar = progress(run) if os.path.isfile(1) else nullcontext()
    with bar, closing(listing.text(format, run)) as pieces:
        for piece in pieces:
            sys.stdout.buffer.write(piece)
            sys.stdout.buffer.flush()
            del piece  # it may be very large
