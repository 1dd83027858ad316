from __future__ import annotations

from dataclasses import asdict
from typing import Any

import click

from recordio.pipeline.engine import thread_count
from recordio.report.throughput import Settings, Trial, as_training_reads, guess_format, open_source, run_trial
from recordio.runlog import RunLog
from recordio.text import human_size, plural

from . import console
from .options import CommaList, PictureSize, error_policy, json_option, paths_argument
from .progress import progress

_FORMATS = ["records", "cifar", "csv", "binary", "images", "text", "files"]
_HEADINGS = ("threads", "records/s", "MB/s", "first batch", "wait p50", "wait p99", "peak memory")
_ADVICE = {
    "read": "one thread at a time reads, decompresses and checks; uncompressed files on a faster disk help",
    "parse": "more threads help, up to the number of cores, and so does asking for fewer features",
    "decode images": "more threads help, up to the number of cores, and so does storing smaller pictures",
    "batch": "one thread shuffles and stacks; larger batches help",
}


def _thread_counts(context: click.Context, option: click.Parameter, value: list[str] | None) -> list[int]:
    return [click.IntRange(1, 1024).convert(item, option, context) for item in value or ()] or [thread_count(None)]


@click.command()
@paths_argument("sources", "SRC...")
@click.option("--from", "source_format", type=click.Choice(_FORMATS), help="[default: told from the name]")
@click.option("--field", "fields", multiple=True, metavar="NAME:TYPE", help="A field of binary records, as in convert.")
@click.option("--batch-size", type=click.IntRange(1), default=256, metavar="N", help="[default: 256]")
@click.option("-j", "--threads", type=CommaList(), callback=_thread_counts, help="Thread counts to try, such as 1,2,4.")
@click.option("--capacity", type=click.IntRange(1), default=2, metavar="N", help="Batches to prefetch.  [default: 2]")
@click.option(
    "--shuffle",
    type=click.IntRange(1),
    is_flag=False,
    flag_value=10_000,
    metavar="[N]",
    help="Shuffle with a buffer of N records, or of 10,000.",
)
@click.option("--epochs", type=click.IntRange(1), default=1, metavar="N", help="[default: 1]")
@click.option("--resize", type=PictureSize(), help="Resize pictures; without it they are padded.")
@error_policy
@json_option
@console.quiet_option
def command(
    sources: tuple[str, ...],
    source_format: str | None,
    fields: tuple[str, ...],
    threads: list[int],
    as_json: bool,
    log: RunLog,
    **settings: Any,
) -> None:
    """Run the batcher over a source as training would, and report its speed and its slowest stage.

    \b
    Examples:
      recordio bench train.tfrecords@4 --threads 1,2,4 --shuffle 10000
      recordio bench photos/ --resize 224x224 --batch-size 64
      recordio bench data.bin --field label:uint8 --field 'image:uint8[3,32,32]'
    """
    source_format = source_format or ("binary" if fields else guess_format(sources[0]))
    if bool(fields) != (source_format == "binary"):
        raise click.UsageError("--field and --from binary go together.", click.get_current_context())
    chosen = Settings(**settings)
    origin = open_source(source_format, sources, log, **({"fields": fields} if fields else {}))
    origin = as_training_reads(origin, chosen.resize, log)
    with progress(log):
        trials = [run_trial(origin, chosen, count, log) for count in threads]
    if as_json:
        console.out_json({"format": source_format, **asdict(chosen), "runs": list(map(asdict, trials))})
    else:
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
