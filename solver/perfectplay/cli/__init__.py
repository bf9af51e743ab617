"""The command line. Each command reads its arguments, makes one call, and prints the result."""

import os
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any

from perfectplay.errors import Error, ParameterError
from perfectplay.text import printable


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0; 2 for a wrong call or parameter; 130 on Ctrl-C; 1 for any other error."""
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", dict)(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            from perfectplay.cli.commands import app

            try:
                app(arguments, prog_name="perfectplay")
            finally:
                sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        message = str(error) if isinstance(error, Error | OSError) else f"{type(error).__name__}: {error}"
        frames = _users_frames(error.__cause__ if isinstance(error, Error) else error)
        print(printable(f"{frames}error: {message}", lines=True), file=sys.stderr)
        sys.exit(2 if isinstance(error, ParameterError) else 1)


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(printable(f"warning: {message}"), file=sys.stderr)


def _users_frames(error: BaseException | None) -> str:
    ours = (str(Path(__file__).parents[1]) + os.sep, "<frozen", os.path.dirname(sys.modules["typer"].__file__ or "") + os.sep)
    frames = [f for f in traceback.extract_tb(error.__traceback__ if error else None) if not f.filename.startswith(ours)]
    return "In the rules:\n" + "".join(traceback.format_list(frames[-10:])) if frames else ""
