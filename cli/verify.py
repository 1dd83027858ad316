from __future__ import annotations

from typing import Any

import click

from recordio.errors import DataError, Place, RecordIOError, StorageError
from recordio.pipeline.engine import ordered_map
from recordio.report.verify import Verdict, verify_file
from recordio.runlog import RunLog
from recordio.sources.tfrecord import RecordSource
from recordio.text import plural, printable

from . import console
from .options import json_option, record_inputs, threads_option
from .progress import progress


@click.command()
@record_inputs
@threads_option
@json_option
@console.quiet_option
@click.pass_context
def command(
    context: click.Context, files: tuple[str, ...], max_record_size: int, threads: int | None, as_json: bool
) -> None:
    """Check every record's framing and checksums, and each file against its manifest.

    Lists every fault with its place, and exits with 1 if there is any.

    \b
    Examples:
      recordio verify train.tfrecords@4
      recordio verify data/ --json
    """
    faults: list[RecordIOError] = []
    verdicts: list[Verdict] = []

    def add(fault: RecordIOError) -> None:
        faults.append(fault)
        if not as_json:
            console.out(printable(fault.headline))

    log = RunLog("skip", on_fault=add)
    try:
        source = RecordSource(files, log, max_record_size)
    except DataError as error:
        add(error)
    else:
        log.begin("verifying", source.total_size())
        with progress(log):
            for verdict in ordered_map(lambda file: verify_file(file, max_record_size, log), source.parts, threads):
                verdicts.append(verdict)
                for fault in verdict.faults:
                    add(fault)
    _report(verdicts, faults, as_json)
    if faults:
        context.exit(3 if any(isinstance(fault, StorageError) for fault in faults) else 1)


def _report(verdicts: list[Verdict], faults: list[RecordIOError], as_json: bool) -> None:
    records = sum(verdict.records for verdict in verdicts)
    checked = f"{plural(records, 'sound record')} in {plural(len(verdicts), 'file')}"
    if as_json:
        files = [verdict._asdict() | {"faults": len(verdict.faults)} for verdict in verdicts]
        console.out_json({"ok": not faults, "records": records, "files": files, "faults": list(map(_as_json, faults))})
    if faults:
        console.error(f"{plural(len(faults), 'fault')}; {checked}", faults[0].hint)
    else:
        console.summary(f"ok: {checked}")


def _as_json(fault: RecordIOError) -> dict[str, Any]:
    place = fault.place or Place("")
    return {"path": place.path, "record": place.record, "offset": place.offset, "cause": fault.cause}
