from __future__ import annotations

import shutil
import sys
from collections.abc import Sequence
from itertools import chain

import click

from recordio.commands.inspect.baseline import Baseline, saved_baseline
from recordio.commands.inspect.changes import MAX_DRIFT
from recordio.commands.inspect.document import report
from recordio.commands.inspect.gate import add_changes, baseline_of, parse_waivers, waive
from recordio.commands.inspect.scan import inspect_records
from recordio.commands.inspect.spec import parsing_code
from recordio.core.detect import detect_format
from recordio.core.input import Input
from recordio.core.registry import RECORDS
from recordio.errors import DataError
from recordio.run import Run
from recordio.text import plural

from . import console
from .inputs import FormatFlags, any_inputs, input_command
from .inspect_layout import render
from .options import AnyPath, ParsedBy, error_policy, json_option, once_option, print_notes, threads_option
from .progress import progress


@input_command()
@any_inputs
@click.option("--sample", type=click.IntRange(1), metavar="N", help="Read only the first N records.")
@click.option(
    "--spec",
    type=click.Choice(["tensorflow", "recordio"]),
    help="Print Python code that parses these records, in place of the report.",
)
@click.option("--strict", is_flag=True, help="Exit 1 if there is any finding.")
@click.option(
    "--ignore",
    type=ParsedBy(parse_waivers),
    multiple=True,
    metavar="CODE[:FEATURE]",
    help="Waive the findings with this code, or only those about one feature. May be repeated.",
)
@once_option(
    "--against",
    type=AnyPath(),
    metavar="OLD",
    help="Also find what changed since OLD: a set, or a saved --json report.",
)
@click.option(
    "--max-drift",
    type=float,
    metavar="X",
    help=f"How far a distribution may move from OLD's, from 0 to 1.  [default: {MAX_DRIFT}]",
)
@error_policy
@threads_option
@json_option
@console.quiet_option
def command(
    files: tuple[str, ...],
    sample: int | None,
    spec: str | None,
    strict: bool,
    ignore: tuple[list[str], ...],
    against: str | None,
    max_drift: float | None,
    run: Run,
    as_json: bool,
) -> None:
    """Describe each feature, and say what looks wrong and what helps.

    Reads every record. Findings change the exit status only with --strict.

    \b
    Examples:
      recordio inspect train.tfrecords@4
      recordio inspect data/ --sample 10000 --json
      recordio inspect today.tfrecords --against train.tfrecords --strict --ignore drift:price
      recordio inspect train.tfrecords --spec tensorflow > parse.py
    """
    context = click.get_current_context()
    for flag, given in {"--json": as_json, "--strict": strict, "--ignore": ignore, "--against": against}.items():
        if spec and given:
            context.fail(f"--spec prints code, so it cannot be used with {flag}.")
    if max_drift is not None and not (against and 0 <= max_drift <= 1):
        context.fail("--max-drift must be from 0 to 1." if against else "--max-drift needs --against.")
    if against == "-" and "-" in files:
        context.fail("Only one of the two sets can be standard input.")
    flags = FormatFlags()
    old: Baseline | Input | None = None
    if against:
        old = saved_baseline(against) or _input([against], run, flags)
    new = _input(files, run, flags) if isinstance(old, Input) else flags.input(files, run)
    flags.refuse_others()
    with progress(run):
        typed = [] if new.is_records and against else flags.as_typed()
        inspection = inspect_records(new, run, sample, typed, in_full=as_json or bool(against))
        if isinstance(old, Input):
            old = baseline_of(old, run, sample)
    if spec:
        console.out(parsing_code(inspection, spec))
        for fault in inspection.input_faults:
            console.note(fault.headline)
        return
    document = report(inspection)
    if old:
        add_changes(document, inspection, old, MAX_DRIFT if max_drift is None else max_drift)
    waive(document, set(chain(*ignore)))
    with console.until_pipe_closes():
        if as_json:
            console.out_json(document)
        else:
            width = shutil.get_terminal_size().columns if console.is_terminal(sys.stdout) else None
            for line in render(document, width, console.has_colour(sys.stdout), show_codes=strict or bool(ignore)):
                console.out(line)
    if strict and (findings := document["findings"]):
        print_notes(run)
        codes = ", ".join(dict.fromkeys(finding["code"] for finding in findings))
        raise DataError(
            f"{plural(len(findings), 'finding')}: {codes}", hint="--ignore CODE waives one that is expected"
        )


def _input(paths: Sequence[str], run: Run, flags: FormatFlags) -> Input:
    """Of two sets, --from and a format's flags apply to those that are not TFRecord."""
    found = detect_format(paths, (), run)
    return flags.input(paths, run, found if found and found.name == RECORDS else None)
