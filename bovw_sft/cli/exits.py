"""How every command ends: the one place where errors become a line on standard error and an exit status."""

import errno
import os
import signal
import sys
from typing import Any, NoReturn

import click

from bovw_sft.errors import BusyError, UserError

FAILED = 1
SOME_UNREADABLE = 3
BUSY = 75  # EX_TEMPFAIL of sysexits.h

_REMEDIES = {
    errno.ENOSPC: "the disk is full; free some space and run the command again",
    errno.EDQUOT: "the disk quota is used up; free some space and run the command again",
    errno.EFBIG: "the file is larger than this disk or `ulimit -f` allows; raise the limit or choose another folder",
    errno.EACCES: "permission denied; check who owns it, or choose another folder",
    errno.EROFS: "the disk is read-only; choose another folder",
}


def say(line: str) -> None:
    """Tell the user one line, on standard error. Control characters in file names are shown, not obeyed."""
    click.echo(printable(line), err=True)


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def finish(unreadable: int) -> None:
    """End a batch command that has already reported its unreadable inputs."""
    if unreadable:
        sys.exit(SOME_UNREADABLE)


class Commands(click.Group):
    """Lists commands in the order given, and shows the errors that a user can act on without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            _fail(str(error), BUSY if isinstance(error, BusyError) else FAILED)
        except MemoryError:
            _fail("out of memory; close other programs or give fewer --jobs")
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe leaves
        except OSError as error:
            cause = _REMEDIES.get(error.errno or 0) or f"{error.strerror or error}; check the path and its drive"
            _fail(f"{error.filename}: {cause}" if error.filename else cause)


def stop_on_signals() -> None:
    """End at once on Ctrl-C or a request to terminate.

    That is safe, because files appear whole or not at all and workers end with this process. Raising an exception
    instead is not: h5py swallows those that arrive while it frees an object, and compiled code delays them.
    """

    def stop(number: int, _frame: object) -> None:
        os.write(2, b"\n" * os.isatty(2) + b"Stopped; finished work is kept\n")
        os._exit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def _fail(message: str, status: int = FAILED) -> NoReturn:
    say(f"Error: {message}")
    sys.exit(status)
