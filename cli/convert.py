"""`convert`, which has a subcommand for each format of the registry."""

from __future__ import annotations

import inspect
import os
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from recordio.core.detect import detect_format
from recordio.core.format import Format
from recordio.core.input import Input
from recordio.core.registry import RECORDS, built_in_formats, find_format, is_built_in, plugin_formats
from recordio.core.source import AnySource, NumbersDiffer
from recordio.errors import UsageError
from recordio.run import Log, Run
from recordio.storage import names
from recordio.text import printable
from recordio.writing.output import SPLIT_FIELD, Output
from recordio.writing.protect import check_side_output
from recordio.writing.steps import Job

from .format_options import as_flag, refuse_clashes, typed_options
from .help import HelpfulCommand
from .lazy import LazyGroup
from .mapping import map_option, write_mapped
from .options import AnyPath
from .writing import Writing, converter

if TYPE_CHECKING:
    from recordio.commands.user_function import UserFunction


_COMMONEST = "images", "csv", "jsonl", "parquet"  # listed first in the help


class _Converters(LazyGroup):
    heading = "Formats"

    def summaries(self) -> Mapping[str, str]:
        plugins, broken = plugin_formats()
        known = {each.name: each.summary for each in (*built_in_formats(), *plugins) if _has_converter(each)}
        known = {name: known[name] for name in _COMMONEST} | known
        return known | {name: "Not usable; see below." for name in broken if name not in known}

    def advice(self, word: str) -> str | None:
        if not os.path.exists(word):
            return super().advice(word)
        if (format := detect_format([word], (), Log())) and not _has_converter(format):
            return "It is TFRecord already; `recordio export` writes other formats."
        return f"The format comes first: recordio convert {format.name if format else 'FORMAT'} {shlex.quote(word)}"

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for error in plugin_formats()[1].values():
            formatter.write_paragraph()
            formatter.write_text(printable(f"Note: {error}."))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not is_built_in(cmd_name) and cmd_name not in self.summaries():
            return None
        try:
            format = find_format(cmd_name)
            return _converter_of(format) if _has_converter(format) else None
        except UsageError:
            if ctx.resilient_parsing:  # a shell is completing
                return None
            raise


def _has_converter(format: Format) -> bool:
    return bool(format.source) and format.name != RECORDS


@click.group(cls=_Converters, subcommand_metavar="FORMAT SRC... -o OUT")
def command() -> None:
    """Make TFRecord files of Examples from another format. Each format has its own --help.

    \b
    Examples:
      recordio convert cifar cifar-10-batches-bin -o 'out/{split}.tfrecords'
      recordio convert images photos/ -o photos.tfrecords --shuffle --shards 8
      recordio convert csv table.csv -o table.tfrecords.gz --label species
    """


def _converter_of(format: Format) -> click.Command:
    description = inspect.cleandoc(format.description or format.summary)

    @click.command(format.name, HelpfulCommand, help=description, short_help=format.summary)
    @map_option
    @converter
    def convert(sources: str | tuple[str, ...], function: UserFunction | None, writing: Writing, run: Run) -> None:
        options = dict(typed_options(click.get_current_context()))
        label_map_path = options.pop("write_label_map", None)
        input = Input([sources] if isinstance(sources, str) else sources, format, options)
        _write(_open(input, writing.output, run), label_map_path, function, writing, run)

    flags = [as_flag(option) for option in format.options_for("read", "convert")]
    refuse_clashes(format, format.options_for("read", "convert"), convert)
    many: dict[str, Any] = {"nargs": -1} if format.paths_metavar.endswith("...") else {}
    convert.params[:0] = (
        click.Argument(["sources"], metavar=format.paths_metavar, required=True, type=AnyPath(), **many),
        *flags,
    )
    return convert


def _open(input: Input, output: Output, run: Run) -> Mapping[str | None, AnySource]:
    """A table's old files are opened with its new ones, so the set may have to settle a type before any is read."""
    try:
        return input.open_for_output(run, output.path)
    except NumbersDiffer as error:
        from recordio.writing.growing.jobs import float_type_of

        if not (type_name := float_type_of(error.feature, output, run)):
            raise
        types = {**input.options.get("type", {}), error.feature: type_name}
    return _open(replace(input, options={**input.options, "type": types}), output, run)


def _write(
    sources: Mapping[str | None, AnySource],
    label_map_path: str | None,
    function: UserFunction | None,
    writing: Writing,
    run: Run,
) -> None:
    output, first = writing.output, next(iter(sources.values()))
    if label_map_path:
        check_side_output(label_map_path, first, output)
    label_map = first.label_map()
    if label_map is not None and output.has_manifest:
        label_map_path = label_map_path or names.label_map_path(output.path)
    jobs = []
    for split, source in sources.items():
        path = label_map_path.replace(SPLIT_FIELD, split) if label_map_path and split else label_map_path
        side_files = {path: label_map} if label_map is not None and path else {}
        jobs.append(Job(source, output.for_split(split), side_files=side_files))
    written = write_mapped(jobs, function, writing, run)
    if paths := list(dict.fromkeys(path for job in jobs for path in job.side_files)):
        run.note(f"wrote the label map to {', '.join(paths)}")
        label_map_path = paths[0]
    first.note_conversion(run, sum(each.size for each in written))
    writing.report(written, run, **({"label_map": label_map_path} if label_map_path else {}))
