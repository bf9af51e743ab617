"""The command line. Each command reads its arguments, makes one call, and prints the result."""

import gc
import os
import sys
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

from perfectplay.errors import Error, OutOfMemoryError, ParameterError
from perfectplay.formatting import printable

_INTERRUPTED = 130


def run() -> None:
    """The program. It makes few cycles of references, so the collector's passes would only cost time."""
    gc.set_threshold(200_000, 20, 100)
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", dict)(errors="backslashreplace")
    status = main(sys.argv[1:])
    if status == _INTERRUPTED:  # Machine code may still be running, and would crash if Python freed its memory.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    gc.freeze()
    sys.exit(status)


def main(arguments: list[str]) -> int:
    """Gives the exit status: 0; 2 for a wrong call or parameter; 130 on Ctrl-C; 1 for any other error."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            _dispatch(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        known = OutOfMemoryError() if isinstance(error, MemoryError) else error
        message = str(known) if isinstance(known, Error | OSError) else f"{type(error).__name__}: {error}"
        frames = _users_frames(error.__cause__ if isinstance(error, Error) else None)
        print(printable(f"{frames}error: {message}", lines=True), file=sys.stderr)
        return 2 if isinstance(error, ParameterError) else 1
    return 0


def _dispatch(arguments: list[str]) -> None:
    from cyclopts import CycloptsError, UnknownOptionError

    from perfectplay.cli.commands import app

    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        hint = " (A game's own parameters are written as NAME=VALUE.)" if isinstance(error, UnknownOptionError) else ""
        raise ParameterError(f"{error}{hint}") from None
    command(*bound.args, **bound.kwargs)


def _show_warning(message: object, *_: object, **__: object) -> None:
    print(printable(f"warning: {message}", lines=True), file=sys.stderr)


def _users_frames(error: BaseException | None) -> str:
    ours = (str(Path(__file__).parents[1]) + os.sep, "<frozen")
    frames = [
        f for f in traceback.extract_tb(error.__traceback__ if error else None) if not f.filename.startswith(ours)
    ]
    return "In the rules:\n" + "".join(traceback.format_list(frames[-10:])) if frames else ""
