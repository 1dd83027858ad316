from __future__ import annotations

from dataclasses import asdict
from typing import Any

import click

from recordio.commands.bench import Trial, TrialSettings, as_training_reads, open_origin, run_trial
from recordio.core.detect import detect_format
from recordio.core.registry import find_format
from recordio.engine import thread_count
from recordio.formats.common.options import image_size
from recordio.run import Run
from recordio.text import human_size, plural

from . import console
from .format_options import with_flags
from .inputs import InputCommand, from_option, the_input
from .options import CommaList, ParsedBy, error_policy, json_option, paths_argument
from .progress import progress

# The help lists these. The other flags of the formats work too.
_LISTED_FLAGS = {
    "cifar": ("split", "variant"),
    "csv": ("delimiter", "decimal", "no_header", "names", "type", "skip_rows", "encoding"),
    "binary": ("fields", "byte_order", "header_bytes", "footer_bytes"),
    "images": ("root", "labels_csv", "masks"),
}
_SHUFFLE_BUFFER = 10_000
_HEADINGS = ("threads", "records/s", "MB/s", "first batch", "wait p50", "wait p99", "peak memory")
_ADVICE = {
    "read": "one thread reads at a time; uncompressed files on a faster disk help",
    "parse": "more threads help, up to the number of cores, and so do fewer features",
    "decode images": "more threads help, up to the number of cores, and so do smaller images",
    "batch": "one thread shuffles and stacks; larger batches help",
}


class _BenchCommand(InputCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A file name after --shuffle is not its value.
        followed = zip(args, [*args[1:], ""], strict=True)
        bare = f"--shuffle={_SHUFFLE_BUFFER}"
        return super().parse_args(
            ctx, [bare if (arg, after.isdigit()) == ("--shuffle", False) else arg for arg, after in followed]
        )


def _thread_counts(context: click.Context, option: click.Parameter, value: list[str] | None) -> list[int]:
    return [click.IntRange(1, 1024)(item, option, context) for item in value or ()] or [thread_count(None)]


@click.command(cls=_BenchCommand)
@paths_argument("sources", "SRC...")
@from_option
@click.option(
    "--batch-size", type=click.IntRange(1), default=256, metavar="N", help="Records in a batch.  [default: 256]"
)
@click.option("-j", "--threads", type=CommaList(), callback=_thread_counts, help="Thread counts to try, such as 1,2,4.")
@click.option("--capacity", type=click.IntRange(1), default=2, metavar="N", help="Batches to prefetch.  [default: 2]")
@click.option(
    "--shuffle",
    type=click.IntRange(1),
    is_flag=False,
    flag_value=_SHUFFLE_BUFFER,
    metavar="[N]",
    help="Shuffle with a buffer of N records, or of 10,000.",
)
@click.option("--shuffle-all", is_flag=True, help="Shuffle the whole set, by reading it in a random order.")
@click.option("--epochs", type=click.IntRange(1), default=1, metavar="N", help="Passes over the source.  [default: 1]")
@click.option("--resize", type=ParsedBy(image_size), metavar="HxW", help="Resize images; without it they are padded.")
@click.option(
    "--augment",
    type=ParsedBy(image_size),
    metavar="HxW",
    help="Crop images at random to this size, flip and normalise them, as for ImageNet.",
)
@with_flags(*(each for name, own in _LISTED_FLAGS.items() for each in find_format(name).options if each.name in own))
@error_policy
@json_option
@console.quiet_option
def command(
    sources: tuple[str, ...],
    threads: list[int],
    as_json: bool,
    run: Run,
    **options: Any,
) -> None:
    """Load batches from a source as training would, and report the speed and the slowest stage.

    \b
    Examples:
      recordio bench train.tfrecords@4 --threads 1,2,4 --shuffle 10000
      recordio bench photos/ --resize 224x224 --batch-size 64
      recordio bench photos.tfrecords --shuffle-all --augment 224x224 --batch-size 64
      recordio bench data.bin --field label:uint8 --field 'image:uint8[3,32,32]'
    """
    chosen, input = TrialSettings(**options), the_input(sources, run)
    if chosen.shuffle and chosen.shuffle_all:
        raise click.UsageError("Give --shuffle or --shuffle-all, not both.")
    if input.is_detected and sources[0].endswith(".bin") and not detect_format(sources, input.options, run):
        raise click.UsageError("Binary records need --field; for CIFAR's, give --from cifar.")
    origin = as_training_reads(open_origin(input, run), chosen.resize, run)
    with progress(run):
        trials = [run_trial(origin, chosen, count, run) for count in threads]
    if as_json:
        console.out_json({"format": input.format.name, **asdict(chosen), "runs": list(map(asdict, trials))})
    else:
        console.out(f"{plural(trials[0].records, 'record')}, read as {input.format.name}\n")
        _print_trials(trials)


def _print_trials(trials: list[Trial]) -> None:
    for row in _HEADINGS, *map(_cells, trials):
        console.out("  ".join(cell.rjust(max(len(title), 8)) for cell, title in zip(row, _HEADINGS, strict=True)))
    console.out("")
    for trial in trials:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in trial.stages.items())
        console.out(f"busy with {plural(trial.threads, 'thread')}: {shares}")
    best = max(trials, key=lambda trial: trial.records_per_second)
    console.out(f"bottleneck: {best.bottleneck}\n  {_ADVICE[best.bottleneck]}")


def _cells(trial: Trial) -> tuple[str, ...]:
    waits = trial.first_batch_seconds, trial.wait_p50_seconds, trial.wait_p99_seconds
    return (
        str(trial.threads),
        f"{trial.records_per_second:,.0f}",
        f"{trial.bytes_per_second / 1e6:,.1f}",
        *(f"{seconds * 1000:.2f} ms" for seconds in waits),
        human_size(trial.peak_memory_bytes),
    )
