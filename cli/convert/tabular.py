"""Options that the converters of text and tables share."""

from __future__ import annotations

import click

from ..options import Decorator


def _as_mapping(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    mapping = {}
    for pair in pairs:
        name, equals, value = pair.rpartition("=") if param.name == "type" else pair.partition("=")
        if not equals or not name.strip():
            raise click.BadParameter(f"{pair!r} is not of the form {param.metavar}", ctx, param)
        mapping[name.strip()] = value
    return mapping


def pairs_option(flag: str, metavar: str, help: str) -> Decorator:
    return click.option(flag, multiple=True, metavar=metavar, callback=_as_mapping, help=f"{help} Repeatable.")


type_option = pairs_option("--type", "COL=T", "Store a column as int64, float32, float64 or text.")
skip_rows_option = click.option(
    "--skip-rows", type=click.IntRange(0), default=0, metavar="N", help="Pass over the first N lines of each file."
)
encoding_option = click.option(
    "--encoding", metavar="NAME", help="Decode the text from this, such as cp1252 or utf-16."
)
