"""The `anygram` command. Each subcommand is a module here, imported only when it is run."""

import errno
import importlib
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence

import click

from anygram import __version__
from anygram.cli.guarding import guard
from anygram.errors import AnygramError
from anygram.formats.output import printable

# A command's name, and the module whose `command` it is.
COMMANDS = {
    "demo": "demo",
    "train": "train",
    "eval": "evaluate",
    "score": "score",
    "surprisal": "surprisal",
    "predict": "predict",
    "generate": "generate",
    "phrases": "phrases",
    "orders": "orders",
    "tree": "tree",
    "folds": "folds",
    "classify": "classify",
    "info": "info",
    "classes": "classes",
    "report": "report",
    "export": "export",
    "prune": "prune",
    "mix": "mix",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return guard(importlib.import_module(f"{__name__}.{COMMANDS[cmd_name]}").command)


@click.group("anygram", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="anygram")
def cli() -> None:
    """Markov models of any order over words, characters, DNA and music."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs a command. A user's mistake ends it with one line and no traceback."""
    for stream in sys.stdout, sys.stderr:
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if threading.current_thread() is threading.main_thread():
        for name in "SIGTERM", "SIGHUP", "SIGBREAK":  # end as Ctrl-C does, so scratch files go
            number = getattr(signal, name, None)
            if number is not None and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say(f"warning: {message}")
            cli.main(arguments, prog_name="anygram", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        _fail("interrupted", 130)
    except MemoryError:
        _fail("out of memory; free some, or train with --memory", 1)
    except (AnygramError, OSError) as error:
        if _is_closed_pipe(error):
            # Python would complain when it flushed the closed stream on its way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        _fail(str(error), 1)


def _is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.filename is None:
        return error.errno in (errno.EINVAL, errno.EPIPE)
    return isinstance(error, BrokenPipeError)


def _say(message: str) -> None:
    click.echo(f"anygram: {printable(message)}", err=True)


def _fail(message: str, status: int) -> None:
    _say(message)
    sys.exit(status)
