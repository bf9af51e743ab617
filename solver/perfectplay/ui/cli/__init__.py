"""The command line. This module runs it, and turns errors into messages and an exit status.

`commands` has the table of commands, which lie in `who_wins`, `perfect_play`, `strategies` and `authoring`. `options`
has the flags that they share, and `playing` holds the dialogue of `play`, about a `match`. All other output is made by
results.
"""

import errno
import gc
import io
import os
import sys
import traceback
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from perfectplay.errors import Error, OutOfMemoryError, ParameterError
from perfectplay.runtime import preloading
from perfectplay.runtime.files import FULL_DISK
from perfectplay.runtime.formatting import printable

_INTERRUPTED = 130


def run() -> None:
    """Run the program and exit. It makes few cycles of references, so the garbage collector is held back."""
    gc.set_threshold(200_000, 20, 100)
    # The solvers use one BLAS thread, and starting the others can take as long as the rest of importing NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    preloading.unneeded.add("sympy")  # Commands print the solvers' own numbers.
    _set_encodings()
    status = main(sys.argv[1:])
    if status == _INTERRUPTED:  # Machine code may still be running, and would crash if Python freed its memory.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    gc.freeze()
    sys.exit(status)


def main(arguments: list[str]) -> int:
    """Run a command, and return the exit status: 0; 2 for a wrong call; 130 on Ctrl-C; or 1 for any other error."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            _dispatch(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        _flush_or_drop(sys.stdout)
        if not _is_a_closed_pipe(error):
            frames = _users_frames(error.__cause__ if isinstance(error, Error) else None)
            with suppress(OSError):
                print(printable(f"{frames}error: {_message_of(error)}", lines=True), file=sys.stderr)
        _flush_or_drop(sys.stderr)
        return 2 if isinstance(error, ParameterError) else 1
    return 0


def _set_encodings() -> None:
    """Use UTF-8 for pipes and files on every platform. A terminal keeps its own encoding."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def _is_a_closed_pipe(error: Exception) -> bool:
    """Return whether the reader of the output has gone, which Windows reports as an invalid argument."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None and not sys.stdout.isatty()
    return isinstance(error, BrokenPipeError)


def _flush_or_drop(stream: TextIO) -> None:
    """Leave nothing in a stream that cannot be written, or Python would fail on it again as it exits."""
    try:
        stream.flush()
    except OSError:
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def _message_of(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return str(OutOfMemoryError())
    if isinstance(error, OSError) and error.errno in FULL_DISK:
        loss = f"{error.filename} cannot be written" if error.filename else "the output is cut short"
        return f"the disk is full, so {loss}; free some space or write to another disk, and run the command again"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, Error | OSError) else f"{type(error).__name__}: {error}"


def _dispatch(arguments: list[str]) -> None:
    from cyclopts import CycloptsError, UnknownOptionError

    from perfectplay.ui.cli.commands import app

    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        hint = " (A game's own parameters are written as NAME=VALUE.)" if isinstance(error, UnknownOptionError) else ""
        raise ParameterError(f"{error}{hint}") from None
    command(*bound.args, **bound.kwargs)


def _show_warning(message: object, *_: object, **__: object) -> None:
    print(printable(f"warning: {message}", lines=True), file=sys.stderr)


def _users_frames(error: BaseException | None) -> str:
    """Return the part of an error's traceback that lies in the user's rules."""
    ours = (str(Path(__file__).parents[2]) + os.sep, "<frozen")
    frames = [
        f for f in traceback.extract_tb(error.__traceback__ if error else None) if not f.filename.startswith(ours)
    ]
    return "In the rules:\n" + "".join(traceback.format_list(frames[-10:])) if frames else ""
