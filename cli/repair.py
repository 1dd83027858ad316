from __future__ import annotations

from collections.abc import Iterator

import click

from recordio.commands.repair import SalvagedSource
from recordio.errors import Place
from recordio.text import human_size, plural, printable
from recordio.writing.protect import refuse_replacing, replaced_by
from recordio.writing.steps import Job

from . import console
from .help import HelpfulCommand
from .inputs import record_inputs, records_input
from .options import chosen_threads
from .writing import Writing, record_outputs


@click.command(cls=HelpfulCommand)
@record_inputs
@record_outputs
@console.quiet_option
def command(files: tuple[str, ...], writing: Writing) -> None:
    """Save every intact record to a new file, and list the byte ranges that were lost.

    The input is never changed, and an output that would replace it is refused. The exit status is 0 if the
    output was written, whatever was lost.

    \b
    Examples:
      recordio repair damaged.tfrecords -o saved.tfrecords
      recordio repair train.tfrecords@8 -o saved/train.tfrecords --shards 8 --json
    """
    source = SalvagedSource(files, chosen_threads(), **records_input(files, "repair").options)
    refuse_replacing(source.dependencies(), replaced_by(writing.output))
    check = None if writing.output.allow_empty else source.refuse_total_loss
    written = writing.write([Job(source, writing.output, check=check)], source.run)
    for line in () if writing.as_json else _fault_lines(source):
        if writing.output.is_stream:
            console.say(line)
        else:
            console.out(printable(line))
    lost_bytes = sum(loss.end - loss.start for loss in source.losses)
    writing.report(
        written,
        source.run,
        lost=[loss._asdict() for loss in source.losses],
        lost_bytes=lost_bytes,
        other_faults=[fault.headline for fault in source.other_faults],
        inputs=[reading._asdict() for reading in source.readings],
    )
    for note in *source.run.summary(), *_advice(source, lost_bytes):
        console.note(note)


def _fault_lines(source: SalvagedSource) -> Iterator[str]:
    packed = {reading.path for reading in source.readings if reading.compression != "none"}
    for path, record, start, end, cause in source.losses:
        unit = "decompressed bytes" if path in packed else "bytes"
        yield f"{Place(path, record)}: lost {unit} {start} to {end} ({human_size(end - start)}): {cause}"
    yield from (fault.headline for fault in source.other_faults)


def _advice(source: SalvagedSource, lost_bytes: int) -> Iterator[str]:
    if not source.run.skipped:
        yield "no damage was found"
        return
    if source.losses:
        yield f"lost {human_size(lost_bytes)} in {plural(len(source.losses), 'range')}"
    damaged = {loss.path for loss in source.losses} | {fault.place.path for fault in source.other_faults if fault.place}
    readings = [reading for reading in source.readings if reading.path in damaged]
    if readings:
        yield (
            "bad memory or a bad cache can fake damage: before you delete the input, read it again with sha256sum, "
            "after a restart or on another machine, and compare the digests"
        )
    yield from (f"this run read {each.sha256}  {Place(each.path)}" for each in readings if each.sha256)
