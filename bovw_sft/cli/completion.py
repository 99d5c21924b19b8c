"""`completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}


@click.command(short_help="Print the script that completes commands, options and paths in a shell.")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and paths. Load it from the shell's start-up file.

    \b
    Example:
      eval "$(bovw-sft completion bash)"     # in ~/.bashrc
      eval "$(bovw-sft completion zsh)"      # in ~/.zshrc, after compinit
      bovw-sft completion fish | source      # in ~/.config/fish/config.fish
    """
    click.echo(_SHELLS[shell](context.find_root().command, {}, "bovw-sft", "_BOVW_SFT_COMPLETE").source())
