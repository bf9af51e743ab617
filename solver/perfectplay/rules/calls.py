"""Calls a game's methods, and blames the method for whatever goes wrong."""

from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from typing import Any, TypeVar, cast

from perfectplay.errors import Error, LimitError, RulesError, brief
from perfectplay.rules.base import AnyRules, defines
from perfectplay.rules.numbers import NumberError

T = TypeVar("T")

MOST_MOVES = 10_000_000


class BreachError(RulesError):
    """A method broke its contract in some state. Exploration adds the way there."""


class Caller:
    def __init__(self, game: AnyRules) -> None:
        self._game = game

    def call(self, method: str, *arguments: object, then: Callable[[Any], T]) -> T:
        """What `then` makes of the method's result. If that raises, the method is blamed too."""
        try:
            return then(getattr(self._game, method)(*arguments))
        except MemoryError:
            raise
        except NumberError as error:
            raise self.breach(method, arguments, f"gave {error}") from None
        except Exception as error:
            if isinstance(error, Error) and not defines(self._game, method):
                raise
            problem = f"raised {type(error).__name__}: {error}"
            if arguments and arguments[0] is None:
                problem += "; if no state is meant to be None, a return is missing"
            raise self.breach(method, arguments, problem) from error

    def unchecked(self, method: str, *arguments: object) -> object:
        return self.call(method, *arguments, then=_as_it_is)

    def hashable(self, method: str, *arguments: object) -> Hashable:
        """The result of a method that gives a state."""
        return self.require_hashable(self.call(method, *arguments, then=_as_it_is), method, arguments)

    def listed(self, method: str, *arguments: object) -> tuple[object, ...]:
        """The items of a method that gives something to iterate over."""
        items = self.call(method, *arguments, then=_bounded)
        if len(items) > MOST_MOVES:
            raise LimitError(f"{self._call_text(method, arguments)} gave more than {MOST_MOVES:,} items")
        return items

    def require_hashable(self, given: object, method: str, arguments: tuple[object, ...]) -> Hashable:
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
        return BreachError(f"{self._call_text(method, arguments)} {problem}")

    def _call_text(self, method: str, arguments: tuple[object, ...]) -> str:
        return f"{type(self._game).__name__}.{method}({', '.join(map(brief, arguments))})"


def in_order(items: Iterable[T]) -> Iterable[T]:
    """Sorts a set, whose own order may change from run to run."""
    if not isinstance(items, set | frozenset):
        return items
    return sorted(items) if all(type(item) is int for item in items) else sorted(items, key=repr)


def _as_it_is(result: object) -> object:
    return result


def _bounded(items: object) -> tuple[object, ...]:
    if type(items) is not tuple and not isinstance(items, Iterable) and not hasattr(items, "__getitem__"):
        raise NumberError(f"{brief(items)}, but must give something to iterate over, such as a list")
    return tuple(islice(in_order(cast("Iterable[object]", items)), MOST_MOVES + 1))
