"""The --rename option."""

from __future__ import annotations

from itertools import chain

import click

from .options import CommaList


def _new_names(_: click.Context, __: click.Parameter, lists: tuple[list[str], ...]) -> dict[str, str]:
    names: dict[str, str] = {}
    for pair in chain(*lists):
        old, _equals, new = (piece.strip() for piece in pair.rpartition("="))
        if not old or not new:
            raise click.BadParameter(f"{pair!r} is not OLD=NEW")
        if names.setdefault(old, new) != new:
            raise click.BadParameter(f"{old!r} is given two new names")
    return names


rename_option = click.option(
    "--rename", type=CommaList(), multiple=True, callback=_new_names, metavar="OLD=NEW,…", help="Rename features."
)
