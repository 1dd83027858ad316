from __future__ import annotations

import click

from recordio.commands.index import write_indexes
from recordio.formats.tfrecord.source import RecordSource
from recordio.run import Run
from recordio.text import plural

from . import console
from .help import HelpfulCommand
from .inputs import record_inputs, records_input
from .options import chosen_threads, json_option, no_sync_option, output_option, refuse_json_beside, threads_option
from .progress import progress


@click.command(cls=HelpfulCommand)
@record_inputs
@output_option("Write one file's index here; - is stdout.")
@no_sync_option
@threads_option
@json_option
@console.quiet_option
def command(files: tuple[str, ...], output: str | None, no_sync: bool, as_json: bool) -> None:
    """Write _meta/NAME.idx for each uncompressed file, verifying every checksum on the way.

    The format is DALI's, which the tfrecord package reads too. RecordSet and `cat --skip` seek by it.

    \b
    Examples:
      recordio index train.tfrecords@4
      recordio index /mnt/read-only/train.tfrecords -o train.idx
    """
    refuse_json_beside(output, as_json, "index")
    run, input = Run(threads=chosen_threads()), records_input(files, "index")
    with progress(run):
        source = RecordSource(files, run, **input.options, uses_schema=False)
        done = list(write_indexes(source, output, not no_sync, run))
    records = sum(each.records for each in done)
    if as_json:
        console.out_json({"records": records, "files": [each._asdict() for each in done]})
    where = plural(len(done), "index file") if len(done) > 1 else "standard output" if output == "-" else done[0][1]
    console.summary(f"indexed {plural(records, 'record')} in {where}")
