"""A command group that makes a command only to run it."""

from __future__ import annotations

from collections.abc import Mapping

import click

from recordio.text import closest

ARGUMENTS = "recordio.arguments"  # the key in a context's `meta` of what follows the command's name


class LazyGroup(click.Group):
    """A subclass defines `summaries` and `get_command`."""

    heading = "Commands"

    def summaries(self) -> Mapping[str, str]:
        """A line of help for each command."""
        raise NotImplementedError

    def advice(self, word: str) -> str | None:
        """For a word that names no command."""
        close = closest(word, self.summaries())
        return close and f"Did you mean {close!r}?"

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.summaries())

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not args[0].startswith("-") and not ctx.resilient_parsing and not self.get_command(ctx, args[0]):
            ctx.fail(f"No such command {args[0]!r}. {self.advice(args[0]) or ''}".rstrip())
        ctx.meta[ARGUMENTS] = args[1:]
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section(self.heading):
            formatter.write_dl(list(self.summaries().items()))
