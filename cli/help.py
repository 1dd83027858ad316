"""How a command's help is laid out: its own flags first, and the shared ones under headings."""

from __future__ import annotations

import re

import click

_OWN, _OUTPUT = "Options", "Output options"
_SHARED = {
    _OUTPUT: "--shards --shard-size --shuffle --seed --compression --index --tfds --append --like --no-manifest "
    "--no-sync --allow-empty --depfile --resume --cluster",
    "Input options": "--from --max-record-size --on-error --max-errors",
    "General options": "--threads --json --quiet --help",
}
_HEADING_OF = {flag: heading for heading, flags in _SHARED.items() for flag in flags.split()}
_WIDEST_FLAG_COLUMN = 24
# Click's notation for bounds, such as [1<=x<=1024]. A value outside them gets an error that states them.
_BOUNDS = re.compile(r"  \[(\d+<=)?x[<>]=\d+\]\Z")
_EXAMPLE = re.compile(r"^    recordio [^#\n]*$", re.MULTILINE)
_FLAG_WITH_VALUES = re.compile(r" +(?:'[^']*'|\S)+(?: (?!-\S|\|)(?:'[^']*'|\S)+)*")


class HelpfulCommand(click.Command):
    allow_extra_args = True  # Click's error would list every file that a pattern matched

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if (extra := super().parse_args(ctx, args)) and not ctx.resilient_parsing:
            more = f" and {len(extra) - 1:,} more" if extra[1:] else ""
            taken = " and ".join(f"one {piece}" for piece in " ".join(self.collect_usage_pieces(ctx)[1:]).split())
            ctx.fail(f"Got an unexpected argument, {extra[0]!r}{more}; the command takes {taken}.")
        return extra

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        writes_sets = any("--shards" in each.opts for each in options)
        sections: dict[str, list[tuple[str, str]]] = {heading: [] for heading in (_OWN, *_SHARED)}
        for option in sorted(options, key=lambda each: not each.required):
            heading = _HEADING_OF.get(max(option.opts, key=len), _OWN)
            if record := option.get_help_record(ctx):
                row = record[0], _BOUNDS.sub("", record[1])
                sections[_OWN if heading == _OUTPUT and not writes_sets else heading].append(row)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows, col_max=_WIDEST_FLAG_COLUMN)

    def get_help(self, ctx: click.Context) -> str:
        width = ctx.make_formatter().width + 2  # Click leaves two columns free
        return _EXAMPLE.sub(lambda example: _folded(example[0], width), super().get_help(ctx))


def _folded(command: str, width: int) -> str:
    """Broken before flags and pipes, so that it can still be pasted into a shell."""
    if len(command) <= width:
        return command
    first, *others = _FLAG_WITH_VALUES.findall(command)
    lines = [first]
    for piece in others:
        if len(f"{lines[-1]}{piece} \\") > width:
            lines.append(" " * 7)
        lines[-1] += piece
    return " \\\n".join(lines)
