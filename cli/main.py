"""The entry point, and the one place where exceptions become messages and exit codes."""

from __future__ import annotations

import os
import signal
import sys
import warnings
from importlib import import_module
from typing import NoReturn

import click

from recordio.storage import system
from recordio.text import spells_flags

from . import console
from .lazy import LazyGroup

_COMPLETION_VARIABLE = "_RECORDIO_COMPLETE"

COMMANDS = {
    "convert": "Make records from CIFAR, images, CSV and other formats.",
    "count": "Print the number of records.",
    "inspect": "Describe the features, and what looks wrong.",
    "cat": "Print records as JSON, a table, CSV or text protos.",
    "view": "Show the images, with labels, masks and boxes.",
    "verify": "Check every record, and list each fault.",
    "diff": "Compare the content of two sets.",
    "repair": "Save every intact record of a damaged file.",
    "rewrite": "Merge, reshard, shuffle, recompress, filter and edit.",
    "split": "Divide records into train, validation and test sets.",
    "index": "Write index files for random access.",
    "export": "Write records as images, CSV, Parquet and other formats.",
    "bench": "Measure how fast batches load, and name the slowest stage.",
    "completion": "Print the script that completes commands in your shell.",
}
# What other tools call these jobs.
_OTHER_NAMES = {
    "cat": ("head", "print", "dump", "show"),
    "inspect": ("info", "stats", "schema", "describe"),
    "verify": ("check", "validate"),
    "rewrite": ("merge", "concat", "shuffle", "shard", "filter"),
}


class _Terminated(BaseException):
    """Unwinds like Ctrl-C, so that staged files are removed."""


def _print_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        from recordio import __version__, _kernel

        slow = "portable kernel: slow; reinstall with a C compiler for the fast one"
        console.out(f"recordio {__version__} ({'native C kernel' if _kernel.name == 'native' else slow})")
        ctx.exit()


class _Commands(LazyGroup):
    def summaries(self) -> dict[str, str]:
        return COMMANDS

    def advice(self, word: str) -> str | None:
        meant = next((name for name, others in _OTHER_NAMES.items() if word in others), None)
        return f"Did you mean {meant!r}?" if meant else super().advice(word)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__package__}.{cmd_name}").command
        command.name, command.short_help = cmd_name, COMMANDS[cmd_name]
        return command


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version, and which kernel is in use.",
)
@console.quiet_option
def recordio() -> None:
    """Convert, inspect, mend and stream TFRecord files, without TensorFlow.

    \b
    Examples:
      recordio convert cifar cifar-10-binary.tar.gz -o 'out/{split}.tfrecords'
      recordio inspect out/train.tfrecords
      recordio cat out/train.tfrecords -n 3

    Exit status: 0 success, 1 bad data or a failed check, 2 bad usage, 3 an I/O failure, 130 interrupted.
    """


def run(arguments: list[str]) -> int:
    console.quiet = False
    spelling = spells_flags.set(True)
    try:
        return _flushed(_invoke(arguments))
    except (KeyboardInterrupt, _Terminated) as stop:
        console.discard(sys.stdout)  # flushing would wait for a reader that has stalled
        return 128 + int(stop.args[0] if isinstance(stop, _Terminated) else signal.SIGINT)
    finally:
        spells_flags.reset(spelling)


def _flushed(status: int) -> int:
    try:
        sys.stdout.flush()
    except OSError as error:
        console.discard(sys.stdout)
        # A closed pipe must not hide a failure that has been reported.
        return status or (0 if isinstance(error, BrokenPipeError) else _report(error))
    return status


def _invoke(arguments: list[str]) -> int:
    try:
        with recordio.make_context("recordio", list(arguments)) as context:
            recordio.invoke(context)
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except BrokenPipeError:
        console.discard(sys.stdout)
    except click.UsageError as error:
        _report_usage(error)
        return 2
    except Exception as error:
        return _report(error)
    return 0


def _report_usage(error: click.UsageError) -> None:
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        error.show()
    else:
        path = error.ctx.command_path if error.ctx else "recordio"
        console.error(" ".join(error.format_message().split()), f"see: {path} --help")


def _report(error: Exception) -> int:
    from recordio.errors import RecordIOError, StorageError, UsageError

    if isinstance(error, RecordIOError):
        console.error(error.headline, error.hint)
        return 2 if isinstance(error, UsageError) else 3 if isinstance(error, StorageError) else 1
    if isinstance(error, OSError):
        # The library names its own files, so one without a name is standard output.
        console.error(f"{error.filename or 'standard output'}: {error.strerror or error}")
        return 3
    if isinstance(error, MemoryError):
        console.error("out of memory", "fewer threads (-j) need less")
        return 3
    raise error


def _terminate(number: int, _: object) -> NoReturn:
    raise _Terminated(number)


def main() -> NoReturn:
    if instruction := os.environ.get(_COMPLETION_VARIABLE):
        from click.shell_completion import shell_complete

        sys.exit(shell_complete(recordio, {}, "recordio", _COMPLETION_VARIABLE, instruction))
    # Pillow warns of damaged metadata, which is not used, and without naming the file.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    # NumPy would start a BLAS thread for each core, and nothing here multiplies matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for number in system.STOP_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _terminate)
    system.prepare_standard_streams()
    sys.exit(run(sys.argv[1:]))
