"""The numbers of a state that a rule of thumb may test.

A feature is called with the game's own state, or in a partizan game with a `Turn`. It gives a float, which is NaN if
the state lacks that number. Every test of NaN fails.
"""

import itertools
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from attrs import frozen

from perfectplay.errors import ParameterError, brief
from perfectplay.results.columns import WHOLE_STATE
from perfectplay.rules.base import State
from perfectplay.rules.views.partizan import Turn, without_turn
from perfectplay.runtime.introspection import field_names
from perfectplay.runtime.numbers import to_float

MOST_FIELDS, MOST_PAIRED = 64, 12
_DEEPEST = 4  # Of the fields within fields.
LARGEST = 2**52  # Floats hold whole numbers up to this, with their sums and differences.
_SCALES = 10.0 ** np.arange(9, 300)  # A sum is rounded to 9 decimal places, or to as many more as keep 6 digits.
_PLAIN_NUMBERS = (int, bool, float)

Step: TypeAlias = str | int | Callable[[Any], object]
"""An attribute's name, a place in a tuple, or a function of a whole collection."""


def _is_number(value: object) -> bool:
    return type(value) in _PLAIN_NUMBERS or isinstance(value, numbers.Real | np.bool_)


def rounded(sums: Any) -> Any:
    """Round a sum of two floats, or an array of them, so that 0.3 - 0.1 equals 0.2, as it does for a person."""
    if isinstance(sums, float) and sums.is_integer():
        return sums
    is_whole = sums == np.floor(sums)
    if is_whole.all():
        return sums
    scale = _SCALES.take(np.searchsorted(-1e5 / _SCALES, -abs(sums)), mode="clip")
    return np.where(is_whole, sums, np.rint(sums * scale) / scale)[()]


@frozen
class Field:
    """A number that the state holds, at the end of some steps."""

    name: str
    steps: tuple[Step, ...]
    is_flag: bool = False

    def __call__(self, state: State) -> float:
        value: Any = state
        try:
            for step in self.steps:
                if isinstance(step, str):
                    value = getattr(value, step)
                else:
                    value = value[step] if isinstance(step, int) else step(value)
            return float(value) if _is_number(value) else math.nan
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
            return math.nan


@frozen
class Pair:
    """The sum of two fields, or with a `sign` of -1 their difference."""

    first: Field
    second: Field
    sign: int
    is_flag = False

    @property
    def name(self) -> str:
        return f"{self.first.name} {'+' if self.sign > 0 else '-'} {self.second.name}"

    def __call__(self, state: State) -> float:
        return float(rounded(self.first(state) + self.sign * self.second(state)))


@frozen
class UserFeature:
    """A user's function of the state, whose answers are checked."""

    name: str
    function: Callable[[Any], object]
    is_flag: bool = False

    def __call__(self, state: State) -> float:
        return to_float(self.given(state))

    def given(self, state: State) -> Any:
        """Return the function's number as it is. Raise ParameterError if it fails or gives none."""
        state = without_turn(state)
        try:
            value: Any = self.function(state)
        except MemoryError:
            raise
        except Exception as error:
            raise self._fault(state, f"raised {type(error).__name__}: {error}") from error
        if not _is_number(value) or value != value:
            raise self._fault(state, f"gave {brief(value)}")
        if LARGEST < abs(value) < math.inf:
            raise ParameterError(
                f"the feature {self.name!r} gave {brief(value)}, and a rule of thumb cannot tell numbers beyond 2**52 "
                "apart; scale it down, or give math.inf for a number that is beyond all others"
            )
        return value

    def _fault(self, state: State, problem: str) -> ParameterError:
        return ParameterError(
            f"the feature {self.name!r}, in the state {brief(state)}, {problem}; "
            "make it a function of the state alone that returns a number or a bool in every state"
        )


Feature: TypeAlias = Field | Pair | UserFeature


def user_features(given: Mapping[str, Callable[[Any], object]] | None) -> list[UserFeature]:
    """Return the features that a user has given, or raise ParameterError if they are not functions by name."""
    if given is not None and not (isinstance(given, Mapping) and all(map(callable, given.values()))):
        raise ParameterError(f"features must be {{name: function of the state}}, not {brief(given)}")
    return [UserFeature(str(name), function) for name, function in (given or {}).items()]


def features_in(states: Sequence[State], given: Sequence[UserFeature]) -> list[Field | UserFeature]:
    """Return the user's features, and then the fields that are numbers in any of these states."""
    found: list[Field | UserFeature] = [
        UserFeature(each.name, each.function, _are_flags(list(map(each.given, states)))) for each in given
    ]
    fields = _fields(list(map(without_turn, states)), WHOLE_STATE, (), 0)
    if isinstance(states[0], Turn):
        fields = (Field(each.name, ("state", *each.steps), each.is_flag) for each in fields)
    names = {each.name for each in given}
    found += (each for each in itertools.islice(fields, MOST_FIELDS) if each.name not in names)
    if not found:
        raise no_numbers(states[0])
    return [*found, Field("Right is to move", ("player",), True)] if isinstance(states[0], Turn) else found


def no_numbers(state: State, which: str = "") -> ParameterError:
    """Return the error for a game whose states give a tree nothing to test."""
    return ParameterError(
        f"a rule of thumb tests numbers{which}, and a state such as {brief(without_turn(state))} has none; "
        "give some as features={name: function of the state} (--feature)"
    )


def _are_flags(values: Sequence[object]) -> bool:
    return all(isinstance(value, bool | np.bool_) for value in values)


def _fields(values: Sequence[Any], name: str, steps: tuple[Step, ...], depth: int) -> Iterator[Field]:
    """Yield the numbers within some values, which these steps have reached in different states."""
    if any(map(_is_number, values)):
        yield Field(name, steps, _are_flags(values))
    if depth == _DEEPEST:
        return
    attributes: dict[str, list[object]] = {}
    collections = []
    for value in values:
        if names := getattr(value, "_fields", None) if isinstance(value, tuple) else field_names(type(value)):
            for each in names:
                attributes.setdefault(each, []).append(getattr(value, each))
        elif isinstance(value, tuple | frozenset | bytes):
            collections.append(value)
    for each, held in attributes.items():
        yield from _fields(held, f"{name}.{each}" if steps else each, (*steps, each), depth + 1)
    rows = [each for each in collections if not isinstance(each, frozenset)]
    has_fixed_places = len(rows) == len(collections) and len(set(map(len, rows))) == 1
    if not has_fixed_places and any(collections) and all(_is_number(item) for each in collections for item in each):
        yield from (Field(f"{whole.__name__}({name})", (*steps, whole)) for whole in (len, sum, min, max))
    for place in range(max(map(len, rows), default=0)):
        held = [row[place] for row in rows if place < len(row)]
        yield from _fields(held, f"{name}[{place}]", (*steps, place), depth + 1)


def pairs_of(fields: Sequence[Field]) -> list[Pair]:
    """Return the sums and differences of the first few of these fields."""
    both = itertools.combinations(fields[:MOST_PAIRED], 2)
    return [Pair(first, second, sign) for first, second in both for sign in (1, -1)]
