"""Calls a game's methods, and blames the method for whatever goes wrong.

`one_by_one`, `listed` and `interpreted` are for our own code in the compiled subset. The compiler has an overload of
each.
"""

import inspect
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from operator import length_hint
from types import FunctionType, GeneratorType, MethodType
from typing import Any, NoReturn, TypeVar, cast

from perfectplay.errors import Error, LimitError, RulesError, brief
from perfectplay.rules.base import AnyRules, defines
from perfectplay.rules.numbers import NumberError, wrap_sympy_comparisons
from perfectplay.runtime.progress import LONG_LIST, pulse

T = TypeVar("T")

MOST_MOVES = 10_000_000

PURITY_CONTRACT = "rules must give the same result every time, and chance belongs in transitions()"

_SEQUENCES, _SETS = (list, tuple), (set, frozenset)

_ANNOTATIONS_UNREAD: dict[str, Any] = {}  # Arguments for `inspect.signature`: they may name what does not exist.
if sys.version_info >= (3, 14):
    import annotationlib

    _ANNOTATIONS_UNREAD["annotation_format"] = annotationlib.Format.STRING


class BreachError(RulesError):
    """A method broke its contract in some state. Exploration adds the moves that lead there to the message."""


class Caller:
    """A caller of one game's methods by name, whose errors name the method and its arguments."""

    def __init__(self, game: AnyRules) -> None:
        self._game = game
        wrap_sympy_comparisons()

    def __reduce__(self) -> tuple[object, ...]:
        """Have a copy in another process made anew, so that SymPy's comparisons are wrapped there too."""
        return Caller, (self._game,)

    def call(self, method: str, *arguments: object, then: Callable[[Any], T]) -> T:
        """Call a method, and return what `then` makes of its result. The method is blamed if either raises."""
        try:
            return then(getattr(self._game, method)(*arguments))
        except Exception as error:
            self._blame(method, arguments, error)

    def _blame(self, method: str, arguments: tuple[object, ...], error: Exception) -> NoReturn:
        if isinstance(error, MemoryError) or (isinstance(error, Error) and not defines(self._game, method)):
            raise error
        if isinstance(error, NumberError):
            raise self.breach(method, arguments, f"gave {error}") from None
        problem = f"raised {type(error).__name__}: {error}"
        if arguments and arguments[0] is None:
            problem += "; if no state is meant to be None, a return is missing"
        raise self.breach(method, arguments, problem) from error

    def unchecked(self, method: str, *arguments: object) -> object:
        """Call a method, and return its result without checking it."""
        try:
            return getattr(self._game, method)(*arguments)
        except Exception as error:
            self._blame(method, arguments, error)

    def hashable(self, method: str, *arguments: object) -> Hashable:
        """Call a method that gives a state, and check that the result can be hashed."""
        try:
            given = getattr(self._game, method)(*arguments)
        except Exception as error:
            self._blame(method, arguments, error)
        return self.require_hashable(given, method, arguments)

    def listed(self, method: str, *arguments: object) -> tuple[object, ...]:
        """Call a method that gives an iterable, and return its items. Raise LimitError beyond `MOST_MOVES`."""
        try:
            given = getattr(self._game, method)(*arguments)
            if type(given) in _SEQUENCES and len(given) < LONG_LIST:
                return tuple(given)
            rest = given if type(given) is GeneratorType else iter(in_order(_iterable(given)))
            first = tuple(islice(rest, LONG_LIST))
        except Exception as error:
            self._blame(method, arguments, error)
        if len(first) < LONG_LIST:
            return first
        items = list(first)
        while len(items) + _at_least(rest) <= MOST_MOVES:
            pulse()
            try:
                more = tuple(islice(rest, LONG_LIST))
            except Exception as error:
                self._blame(method, arguments, error)
            if not more:
                return tuple(items)
            items += more
        raise self.too_many(method, arguments)

    def count(self, method: str, *arguments: object, most: int) -> int:
        """Call a method that gives an iterable, and count its items up to `most`."""
        return self.call(method, *arguments, then=lambda items: len(tuple(islice(_iterable(items), most))))

    def too_many(self, method: str, arguments: tuple[object, ...]) -> LimitError:
        """Return the error for a call that gave more than `MOST_MOVES` items."""
        return LimitError(f"{self._call_text(method, arguments)} gave more than {MOST_MOVES:,} items")

    def require_hashable(self, given: object, method: str, arguments: tuple[object, ...]) -> Hashable:
        """Return a value that a call gave, or blame the call if the value cannot be hashed."""
        try:
            hash(given)
        except TypeError as error:
            problem = (
                f"gave {brief(given)}, which cannot be hashed ({error}); states and moves must be immutable: "
                "use a tuple for a list, a frozenset for a set, and a NamedTuple or @frozen for a class"
            )
            raise self.breach(method, arguments, problem) from None
        return given

    def breach(self, method: str, arguments: tuple[object, ...], problem: str) -> BreachError:
        """Return the error for a call that broke its contract. `problem` follows the call in the message."""
        return BreachError(f"{self._call_text(method, arguments)} {problem}")

    def unrepeated(self, error: Exception) -> NoReturn:
        """Raise RulesError for a failure of the rules that did not recur when the same calls were made with checks."""
        if isinstance(error, Error):  # It names its cause already.
            raise error
        problem = f"failed at first ({type(error).__name__}: {error}), but not when asked again"
        raise RulesError(f"the rules of {type(self._game).__name__} {problem}; {PURITY_CONTRACT}") from error

    def _call_text(self, method: str, arguments: tuple[object, ...]) -> str:
        return f"{type(self._game).__name__}.{method}({', '.join(map(brief, arguments))})"


def takes(function: Callable[..., object], count: int, *, follow_wrapped: bool = False) -> bool:
    """Return whether a function accepts `count` positional arguments, or has no signature to tell by."""
    plain = function.__func__ if type(function) is MethodType else function
    if type(plain) is FunctionType and not vars(plain) and not plain.__code__.co_kwonlyargcount:  # This is far quicker.
        code, given = plain.__code__, count + (plain is not function)
        is_too_many = given > code.co_argcount and not code.co_flags & inspect.CO_VARARGS
        if code.co_argcount:
            return not is_too_many and given >= code.co_argcount - len(plain.__defaults__ or ())
    try:
        inspect.signature(function, follow_wrapped=follow_wrapped, **_ANNOTATIONS_UNREAD).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # It has no signature.
        pass
    return True


def in_order(items: Iterable[T]) -> Iterable[T]:
    """Return the items as they are, but sort a set, whose own order may change from run to run."""
    if not isinstance(items, _SETS):
        return items
    return sorted(items) if all(type(item) is int for item in items) else sorted(items, key=repr)


def _iterable(items: object) -> Iterable[object]:
    if not hasattr(items, "__getitem__") and not isinstance(items, Iterable):
        raise NumberError(f"{brief(items)}, but must give something to iterate over, such as a list")
    return cast("Iterable[object]", items)


def _at_least(items: Iterator[object]) -> int:
    """Return a lower bound on an iterator's length, so that a huge range is refused without going through it."""
    try:
        return length_hint(items)
    except OverflowError:
        return MOST_MOVES + 1


def one_by_one(method: Callable[..., Iterable[T]], *arguments: object) -> Iterable[T]:
    """Call a rule, and return its items lazily, in the order in which a view lists them."""
    return in_order(method(*arguments))


def listed(method: Callable[..., Iterable[T]], *arguments: object) -> tuple[T, ...]:
    """Call a rule, and return its items as a tuple, in the order in which a view lists them."""
    return tuple(one_by_one(method, *arguments))


def interpreted(function: Callable[..., T], *arguments: object, like: tuple[T, ...] = ()) -> T:
    """Call a function. Compiled code leaves this call to the interpreter, once for each distinct list of arguments.

    `function` is a global or a closure's variable. `like` has examples of the result, from which its type is inferred.
    """
    return function(*arguments)
