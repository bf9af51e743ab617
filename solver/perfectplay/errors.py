"""The errors, and the wording that their messages share."""

from collections.abc import Iterable


class Error(Exception):
    """The base of every error that perfectplay raises."""


class ParameterError(Error, ValueError):
    """A name, a parameter or an argument is wrong."""


class RulesError(Error):
    """A game or a strategy breaks its contract."""


class UnknownStateError(Error, LookupError):
    """A solution was asked about a state that it does not hold."""


class LimitError(Error):
    """The work does not fit in `max_states`, in memory or on the disk."""


class OutOfMemoryError(LimitError, MemoryError):
    """The next step would not fit. Whoever knows more of the work catches it as a MemoryError, and says more."""

    def __init__(self, message: str = "the work does not fit in this machine's memory") -> None:
        super().__init__(message)


class UnsolvableError(Error):
    """No value can be given: a total is infinite, or no equilibrium was found."""


class StoreError(Error):
    """A store is damaged, does not follow from the game's rules, or cannot be written."""


class NotCompilableError(RulesError):
    """The rules leave the compiled subset. The interpreter can still run them."""


class DisagreementError(NotCompilableError):
    """Compiled code and the interpreter gave different results in this state."""

    def __init__(self, message: str, state: object = None) -> None:
        super().__init__(message)
        self.state = state


class NotExactError(UnsolvableError):
    """Exact arithmetic cannot give the answer, or not quickly. Floats may."""


def brief(value: object, width: int = 120) -> str:
    """The `repr` of a user's value, cut to fit in a message."""
    try:
        text = repr(value)
    except Exception:  # A broken __repr__, or an int past Python's limit on digits.
        text = f"<a {type(value).__name__} that cannot be printed>"
    return text if len(text) <= width else f"{text[: width - 25]} ... {text[-20:]}"


def missing_extra(need: str, extra: str) -> Error:
    """`need` says what needs which library."""
    return Error(f"{need}: install perfectplay with its `{extra}` extra")


def too_large_for_floats() -> UnsolvableError:
    return UnsolvableError("the game's numbers are too large for floats; solve with exact=True (--exact)")


def unknown_name(kind: str, name: str, known: Iterable[str]) -> ParameterError:
    """The error for a name that is not among `known`, with the nearest ones."""
    import difflib

    names = sorted(known)
    message = f"unknown {kind} {brief(name)}."
    if nearest := difflib.get_close_matches(name.lower(), names, n=3, cutoff=0.5):
        message += f" Did you mean {' or '.join(nearest)}?"
    return ParameterError(f"{message} Known: {', '.join(names) or 'none'}.")
