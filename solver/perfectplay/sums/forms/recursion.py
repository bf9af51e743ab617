"""Memoised recursion with a stack of its own, so that depth is limited by memory alone."""

from collections.abc import Callable, Generator, Hashable
from typing import Generic, TypeVar

from perfectplay.progress import pulse

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

MOST_REMEMBERED = 500_000  # A memo that is larger than this when a call begins is dropped.


class Recursion(Generic[K, V]):
    """Decorates a generator that yields the argument of each recursive call, and is sent its result: never None."""

    def __init__(self, steps: Callable[[K], Generator[K, V, V]]) -> None:
        self._steps = steps
        self._known: dict[K, V] = {}

    def __call__(self, argument: K) -> V:
        if (result := self._known.get(argument)) is not None:
            return result
        if len(self._known) > MOST_REMEMBERED:
            self._known = {}
        known, calls = self._known, [(argument, self._steps(argument))]
        while True:
            argument, call = calls[-1]
            try:
                needed = next(call) if result is None else call.send(result)
            except StopIteration as returned:
                known[argument] = result = returned.value
                calls.pop()
                if not calls:
                    return known[argument]
                pulse()
            else:
                if (result := known.get(needed)) is None:
                    calls.append((needed, self._steps(needed)))


def each_result(arguments: list[K]) -> Generator[K, V, list[V]]:
    """For `yield from`: the results of a recursive call on each."""
    results = []
    for argument in arguments:
        results.append((yield argument))
    return results
