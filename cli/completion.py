from __future__ import annotations

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from . import console
from .help import HelpfulCommand
from .main import _COMPLETION_VARIABLE

_SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}


@click.command(cls=HelpfulCommand)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@console.quiet_option
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that completes recordio's commands, flags and paths in a shell.

    \b
    Examples:
      eval "$(recordio completion bash)"    # in ~/.bashrc
      eval "$(recordio completion zsh)"     # in ~/.zshrc, after compinit
      recordio completion fish > ~/.config/fish/completions/recordio.fish
    """
    console.out(_SHELLS[shell](context.find_root().command, {}, "recordio", _COMPLETION_VARIABLE).source().rstrip())
