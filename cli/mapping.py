"""The --map option."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from recordio.run import Run
from recordio.storage.atomic import prints_to_stderr
from recordio.writing.jobs import Written
from recordio.writing.steps import Job

from .options import only_value
from .writing import Writing

if TYPE_CHECKING:
    from recordio.commands.user_function import UserFunction


def _imported(context: click.Context, _: click.Parameter, names: tuple[str, ...]) -> UserFunction | None:
    if context.resilient_parsing or (name := only_value(names)) is None:
        return None
    from recordio.commands.user_function import UserFunction

    with prints_to_stderr():
        (function := UserFunction(name)).load()
    return function


map_option = click.option(
    "--map",
    "function",
    multiple=True,
    callback=_imported,
    metavar="MODULE:FUNCTION",
    help="Replace each record by this Python function's result; None drops it. Text arrives as bytes.",
)


def write_mapped(jobs: Sequence[Job], function: UserFunction | None, writing: Writing, run: Run) -> list[Written]:
    if function is None:
        return writing.write(jobs, run)
    from recordio.commands.mapping import with_map

    with prints_to_stderr():
        return writing.write([with_map(job, function, run) for job in jobs], run)
