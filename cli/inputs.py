"""How a command takes input of any format: --from, and the flags of that format."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from typing import Any

import click

from recordio.core.detect import detect_format
from recordio.core.format import Format, Option
from recordio.core.input import Input
from recordio.core.registry import RECORDS, built_in_formats, find_format, plugin_formats
from recordio.core.source import AnySource
from recordio.errors import DataError, UsageError
from recordio.formats.tfrecord import MAX_RECORD_SIZE
from recordio.run import Log, Run
from recordio.text import flag_of

from . import console
from .format_options import FormatName, as_flag, declaration, typed_options, with_flags
from .help import HelpfulCommand
from .options import Decorator, Function, paths_argument, stacked
from .progress import progress

_HIDDEN_FLAGS, _UNPARSED, _FROM = "recordio.hidden flags", "recordio.unparsed", "recordio.from"


def _keep_format(context: click.Context, _: click.Parameter, name: str | None) -> None:
    context.meta[_FROM] = name


def _from_option(help: str) -> Decorator:
    return click.option(
        "--from", type=FormatName("source"), metavar="FORMAT", expose_value=False, callback=_keep_format, help=help
    )


from_option = _from_option("The input's format: records, or any that `recordio convert` lists.  [default: detected]")
format_options = stacked(from_option, with_flags(MAX_RECORD_SIZE))
any_inputs = stacked(paths_argument("files", "FILES..."), format_options)
record_inputs = stacked(
    paths_argument("files", "FILES..."),
    _from_option("Give `records` for a file that is too damaged to be detected as TFRecord."),
    with_flags(MAX_RECORD_SIZE),
)


class InputCommand(HelpfulCommand):
    """Takes any format's flags. They mean something only once the format is known, and so are parsed then."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.epilog = "The input may be TFRecord, or any format of `recordio convert` with that format's flags."

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = {flag for each in self.get_params(ctx) for flag in (*each.opts, *each.secondary_opts)}
        words = list(takewhile(lambda word: word != "--", args))
        unknown = {word.partition("=")[0] for word in words if word.startswith("--")} - own
        found: dict[str, Option] = {}
        named = functools.partial(_named_formats, words, ctx)
        for formats in named, built_in_formats, lambda: plugin_formats()[0]:
            for option in (each for format in (formats() if unknown else ()) for each in format.options):
                if option.use != "convert" and not unknown.isdisjoint(flags := declaration(option).split("/")):
                    found[option.name], unknown = option, unknown.difference(flags)
        ctx.meta[_HIDDEN_FLAGS] = list(map(_unparsed_flag, found.values()))
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *ctx.meta.get(_HIDDEN_FLAGS, ())]


def _named_formats(words: list[str], context: click.Context) -> Iterator[Format]:
    """Those after --from and --format. They come first, since another may have an option of the same name."""
    for flag, name in pairwise(piece for word in words for piece in word.split("=", 1)):
        try:
            if flag == "--from" or (flag == "--format" and context.info_name == "export"):
                yield find_format(name)
        except UsageError:
            if not context.resilient_parsing:  # a shell is completing
                raise


def _unparsed_flag(option: Option, hidden: bool = True) -> click.Option:
    def keep(context: click.Context, flag: click.Parameter, text: Any) -> None:
        if context.get_parameter_source(flag.name or "") is not click.core.ParameterSource.DEFAULT:
            context.meta.setdefault(_UNPARSED, {})[option.name] = text

    as_text: dict[str, Any] = {} if option.type is bool else {"type": str, "multiple": True, "default": ()}
    if option.choices and not hidden:
        as_text["metavar"] = f"[{'|'.join(map(str, option.choices))}]"
    return as_flag(option, hidden=hidden, required=False, callback=keep, **as_text)


def with_shared_flags(*options: Option) -> Decorator:
    """Flags that go to the input's format if it has them, and else to the command, by `FormatFlags.take_left`."""

    def decorate(function: Function) -> Function:
        flags = [_unparsed_flag(option, hidden=False) for option in reversed(options)]
        function.__dict__.setdefault("__click_params__", []).extend(flags)
        return function

    return decorate


input_command = functools.partial(click.command, cls=InputCommand)


class FormatFlags:
    """The formats' flags on this command line. Each must be taken by a format that is read or written."""

    def __init__(self) -> None:
        self._context = context = click.get_current_context()
        self._unparsed: dict[str, Any] = context.meta.get(_UNPARSED, {})
        self._given = {*self._unparsed, *typed_options(context)}
        self._left = set(self._given)
        self._takers: list[str] = []
        self.named_format: str | None = context.meta.get(_FROM)

    def take(self, format: Format, use: str, only_left: bool = False) -> dict[str, Any]:
        self._takers.append(f"{'reading' if use == 'read' else 'writing'} {format.name}")
        values = typed_options(self._context)
        options = [each for each in format.options_for(use) if each.name in self._left or not only_left]
        for option in (each for each in options if each.name in self._unparsed):
            flag, text = as_flag(option), self._unparsed[option.name]
            if isinstance(text, bool) != (option.type is bool):
                self._context.fail(f"Two formats have a flag {flag_of(option.name)}; name one with --from or --format.")
            self._context.set_parameter_source(flag.name or "", click.core.ParameterSource.COMMANDLINE)
            try:
                flag.process_value(self._context, text if flag.multiple or flag.is_flag else text[-1])
            except click.BadParameter as error:
                error.ctx, error.param = self._context, flag
                raise
        self._left -= {each.name for each in options}
        return {each.name: values[each.name] for each in options if each.name in values}

    def take_left(self, format: Format, options: Sequence[Option]) -> dict[str, Any]:
        """The command's own `options`, where reading `format` has not taken them."""
        return self.take(replace(format, options=options), "read", only_left=True)

    def input(self, paths: Sequence[str], run: Run, format: Format | None = None) -> Input:
        named = find_format(self.named_format) if self.named_format else None
        format = format or named or self._detect(paths, run) or find_format(RECORDS)
        is_export = any(taker.startswith("writing") for taker in self._takers)
        return Input(paths, format, self.take(format, "read", only_left=is_export), is_detected=not named)

    def _detect(self, paths: Sequence[str], run: Run) -> Format | None:
        if format := detect_format(paths, self._given, log := Log()):
            run.absorb(log)
        else:  # now, and not at the end: a broken plugin may be why the command is about to fail
            for note in log.summary():
                console.note(note)
        return format

    def refuse_others(self) -> None:
        for name in sorted(self._left):
            takers = " or ".join(dict.fromkeys(self._takers))
            self._context.fail(f"{flag_of(name)} does not apply to {takers}; --from names the input's format.")

    def as_typed(self) -> list[str]:
        """For commands that a report suggests."""
        words = ["--from", self.named_format] if self.named_format else []
        for name, text in self._unparsed.items():
            if isinstance(text, bool):
                words.append(flag_of(name if text else name.removeprefix("no_")))
            else:
                words += [word for each in text for word in (flag_of(name), each)]
        return words


def the_input(paths: Sequence[str], run: Run, flags: FormatFlags | None = None) -> Input:
    flags = flags or FormatFlags()
    input = flags.input(paths, run)
    flags.refuse_others()
    return input


def open_input(input: Input, run: Run, needed: Collection[str] | None = None, **record_options: Any) -> AnySource:
    """With its full schema, so that it gives what its converted records would."""
    with progress(run):
        return input.open(run, needed, **record_options).with_full_schema(run)


def needed_features(features: Sequence[str] | None, *others: Iterable[str | None]) -> list[str] | None:
    """All that a command will look at, if it was told to keep only some."""
    return (
        list(dict.fromkeys(filter(None, (name for each in (features, *others) for name in each)))) if features else None
    )


def records_input(paths: Sequence[str], command: str) -> Input:
    """For a command that works on TFRecord's own bytes."""
    input = the_input(paths, Run())
    if not input.is_records:
        hint = f"convert it first: recordio convert {input.format.name} --help"
        hint += "; if it is a damaged TFRecord file, give --from records" if input.is_detected else ""
        raise DataError(f"{command} works only on TFRecord files, and this is {input.format.name}", paths[0], hint)
    return input
