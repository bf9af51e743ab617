"""The errors and the warnings, and the wording that their messages share."""

import sys
from collections.abc import Iterable

# What each extra in pyproject.toml installs.
EXTRAS = {
    "cluster": ["cloudpickle>=3.0", "dask[distributed]>=2024.8"],
    "frames": ["pandas>=2.2"],
    "plot": ["matplotlib>=3.9"],
    "web": ["starlette>=0.40", "uvicorn>=0.30"],
}


class Error(Exception):
    """The base class of every error that perfectplay raises.

    A traceback may name a private subclass of one of the public errors.

    Example:
        >>> try:
        ...     pp.make("tic-tac-to")
        ... except pp.Error as error:
        ...     print(error)
        unknown game 'tic-tac-to'. Did you mean tic-tac-toe? ...
    """


class ParameterError(Error, ValueError):
    """A name, a game's parameter or a function's argument is wrong.

    Example:
        >>> pp.make("divisor", n="many")
        Traceback (most recent call last):
        perfectplay.errors.ParameterError: n: 'many' is not a number ...
    """


class RulesError(Error):
    """A game or a strategy broke its contract, or its rules have changed since it was solved.

    The message names the method and the state. Except in `search`, it also gives the moves that lead to that state.

    Example:
        >>> class Idle(pp.ImpartialGame):
        ...     def start(self):
        ...         return 3
        >>> pp.solve(Idle())
        Traceback (most recent call last):
        perfectplay.errors.RulesError: Idle must define moves(state)
    """


class UnknownStateError(Error, LookupError):
    """A solution was asked about a state that it does not hold.

    To solve further states along with the game's start, pass them to `solve` as `starts`.

    Example:
        >>> pp.solve(pp.make("divisor", n=10)).value(11)
        Traceback (most recent call last):
        perfectplay.errors.UnknownStateError: ...
    """


class LimitError(Error):
    """The work does not fit in `max_states`, in memory or on the disk, or a formula in its `seconds`.

    Example:
        >>> pp.solve(pp.make("tic-tac-toe"), max_states=100)
        Traceback (most recent call last):
        perfectplay.errors.LimitError: ...
    """


class OutOfMemoryError(LimitError, MemoryError):
    """The next step would not fit in memory. A caller may catch it as a MemoryError, to give a better message."""

    def __init__(self, message: str = "the work does not fit in this machine's memory") -> None:
        super().__init__(message)

    def __reduce__(self) -> tuple[object, ...]:
        """Let a Dask worker send this error. Dask's own way, by `__new__`, fails on a class with these two bases."""
        return type(self), self.args


class UnsolvableError(Error):
    """The game has no value that can be given.

    The message says why: a total is infinite, no equilibrium was found, an exact value may be irrational, a formula
    needs a mixed strategy, or a partizan game has a cycle.

    Example:
        >>> class Fountain(pp.Game):
        ...     players = 1
        ...     def moves(self, state):
        ...         return [state]
        ...     def rewards(self, state, move, next_state):
        ...         return (1,)
        >>> pp.solve(Fountain(), origin=0)
        Traceback (most recent call last):
        perfectplay.errors.UnsolvableError: ...
    """


class StoreError(Error):
    """A store or a saved file is damaged, is of another game or other rules, or cannot be written.

    Example:
        >>> pp.solve(pp.make("divisor", n=10)).save("divisor.zip")
        >>> pp.load("divisor.zip", pp.make("duel"))
        Traceback (most recent call last):
        perfectplay.errors.StoreError: ...
    """


class NotCompilableError(RulesError):
    """The rules go beyond the compiled subset. The interpreter can still run them."""


class DisagreementError(NotCompilableError):
    """Compiled code and the interpreter gave different results in the state that this error holds."""

    def __init__(self, message: str, state: object = None) -> None:
        super().__init__(message)
        self.state = state


class NotExactError(UnsolvableError):
    """Exact arithmetic cannot give the answer, as when the value may be irrational.

    Solve with `exact=False` to get floats with a proved error bound, or with `exact="auto"` to fall back on them.
    """


class PerfectPlayWarning(UserWarning):
    """The base class of every warning that perfectplay issues.

    A warning says that there is a quicker way to a result, that a result is weaker than usual, or that something was
    left unused. Pass this class to the `warnings` module to silence all of them, or to make them errors.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=pp.PerfectPlayWarning):
        ...     pp.solve(pp.make("divisor")).outcome()
        'loss'
    """


class SlowWorkWarning(PerfectPlayWarning):
    """There is a much quicker way to the result that is being computed."""


class InterpretedWarning(PerfectPlayWarning):
    """The rules of a large game, or its move-ordering heuristic, could not be compiled."""


class ExecutorWarning(PerfectPlayWarning):
    """The executor that was given to `solve` is not used, or has no workers."""


class PluginWarning(PerfectPlayWarning):
    """A plugin is broken, and was skipped."""


class RoundingWarning(PerfectPlayWarning):
    """A result in floats has a proved error bound that is larger than usual."""


class NoRemotenessWarning(PerfectPlayWarning):
    """Remoteness is left out of a table or a graph, because a sum has too many whole states."""


class UnprovedWarning(PerfectPlayWarning):
    """A searching strategy ran out of time, so its move may not be the best, and may differ in the next run."""


class ProgressWarning(PerfectPlayWarning):
    """A search proved its result, but ran out of time before it proved that its move makes progress."""


class NoConjectureWarning(PerfectPlayWarning):
    """No rule was found, because there are too few cases or no short rule fits them."""


class NotZeroSumWarning(PerfectPlayWarning):
    """A searched game is not zero-sum or constant-sum, so the search proves only the margin between the players."""


def brief(value: object, width: int = 120) -> str:
    """Return the `repr` of a user's value, shortened to `width` characters for a message."""
    try:
        text = repr(value)
    except Exception:  # A broken __repr__, or an int past Python's limit on digits.
        text = f"<a {type(value).__name__} that cannot be printed>"
    return text if len(text) <= width else f"{text[: width - 25]} ... {text[-20:]}"


def missing_extra(need: str, extra: str) -> Error:
    """Return the error for a missing library, with the command that installs it. `need` says what needs it.

    The command names the libraries, since perfectplay itself is installed from a clone, which may be gone.
    """
    import shlex
    import shutil
    import subprocess
    from importlib.util import find_spec

    python = subprocess.list2cmdline([sys.executable]) if sys.platform == "win32" else shlex.quote(sys.executable)
    has_only_uv = not find_spec("pip") and shutil.which("uv")
    install = f"uv pip install --python {python}" if has_only_uv else f"{python} -m pip install"
    requirements = " ".join(f'"{requirement}"' for requirement in EXTRAS[extra])
    return Error(f"{need}. To install the `{extra}` extra, run:\n  {install} {requirements}")


def too_large_for_floats() -> UnsolvableError:
    """Return the error for a game whose values overflow a float."""
    return UnsolvableError("the game's numbers are too large for floats; solve with exact=True (--exact)")


def unknown_name(kind: str, name: str, known: Iterable[str]) -> ParameterError:
    """Return the error for a name that is not among `known`, which suggests the nearest ones."""
    import difflib

    names = sorted(known)
    message = f"unknown {kind} {brief(name)}."
    if nearest := difflib.get_close_matches(name.lower(), names, n=3, cutoff=0.5):
        message += f" Did you mean {' or '.join(nearest)}?"
    return ParameterError(f"{message} Known: {', '.join(names) or 'none'}.")
