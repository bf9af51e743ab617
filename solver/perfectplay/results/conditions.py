"""Picks out the states that meet some conditions, for `--where`, `Solution.plot` and `Solution.states`."""

import functools
import math
import numbers
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import filterfalse
from typing import Any, NamedTuple, cast

import numpy as np

from perfectplay.errors import LimitError, ParameterError, brief, unknown_name
from perfectplay.results.batch import MOVER, OUTCOMES, REMOTENESS, Batch, beside, result_columns, value_names
from perfectplay.results.columns import Numbering, field_text
from perfectplay.results.oracle import Oracle, Outcome, Selection
from perfectplay.results.table_batch import batches
from perfectplay.rules.parameters.values import is_number, read_number
from perfectplay.rules.views.partizan import as_turn
from perfectplay.runtime.formatting import clipped
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import fraction, to_float
from perfectplay.runtime.progress import Monitor

_VALUES_SHOWN, _LONGEST_VALUE = 12, 60
_INFINITIES = {"inf": math.inf, "-inf": -math.inf}


class Condition(NamedTuple):
    """A test that a state's value in one column must pass."""

    column: str
    accepts: Callable[[object, float], bool]  # Given a value, and a bound on its error if it is a float.
    wanted: str  # What is accepted, in words.
    typed: Sequence[str] = ()  # The choices, if they were given as text.

    def __str__(self) -> str:
        return f"{self.column} = {self.wanted}"


def conditions_of(where: Mapping[str, object] | None) -> list[Condition]:
    """Return the conditions of the `where` argument of `Solution.plot`."""
    if where is not None and not isinstance(where, Mapping):
        raise ParameterError(f"where must be a dict from columns to values, not {brief(where)}")
    return [_condition(column, wanted) for column, wanted in (where or {}).items()]


def _condition(column: str, wanted: object) -> Condition:
    if isinstance(wanted, range) and wanted.step == 1:
        low, high = wanted.start, wanted.stop - 1
        return Condition(column, functools.partial(_is_between, low, high), f"{low} to {high}")
    if hasattr(wanted, "tolist"):  # Of NumPy or pandas.
        wanted = wanted.tolist()
    choices = list(wanted) if isinstance(wanted, list | set | range) else [wanted]
    texts = [repr(each) if isinstance(each, str) else field_text(each) for each in choices]
    choices = list(map(_without_decimal, choices))
    floats = [each for each in choices if isinstance(each, float)]
    reals = (to_float(cast("float", each)) for each in choices if isinstance(each, numbers.Real))
    rounded = sorted(filterfalse(math.isnan, reals))

    def accepts(value: Any, error: float) -> bool:
        if isinstance(value := _without_decimal(value), float):
            low, high = value - error, value + error
            return low <= high and bisect_left(rounded, low) < bisect_right(rounded, high)  # NaN matches nothing.
        return value in choices or (isinstance(value, numbers.Rational) and to_float(cast("int", value)) in floats)

    return Condition(column, accepts, " or ".join(texts) or "one of no values")


def _without_decimal(value: Any) -> Any:
    """Return a Decimal as a real number, which Python does not take it for. Return any other value as it is."""
    if not isinstance(value, Decimal):
        return value
    return fraction(*value.as_integer_ratio()) if value.is_finite() else math.nan if value.is_nan() else float(value)


def _is_between(low: Any, high: Any, value: object, error: float) -> bool:
    """Return whether a value is a number in this range. A float may be outside it by `error`."""
    if isinstance(value := _without_decimal(value), float):
        return to_float(low) - error <= value <= to_float(high) + error
    return isinstance(value, numbers.Real) and bool(low <= value <= high)


def typed_conditions(settings: Mapping[str, str]) -> list[Condition]:
    """Return the conditions of `--where`. Each text is a value, several as in `a|b`, or a range as in `2..8`."""
    return [_typed_condition(column, text) for column, text in settings.items()]


def _typed_condition(column: str, text: str) -> Condition:
    choices = [choice.strip() for choice in text.split("|")]
    return Condition(column, lambda value, error: any(_means(each, value, error) for each in choices), text, choices)


def _means(text: str, value: object, error: float) -> bool:
    if isinstance(value, str):
        return text == value
    if isinstance(value, numbers.Real | Decimal) and (ends := _range_in(text)):
        return _is_between(*ends, value, error)
    return _plain(text) == _plain(field_text(value))


@functools.lru_cache
def _range_in(text: str) -> tuple[Any, Any] | None:
    """Return the least and the greatest number that a text such as `5` or `2..8` stands for, or None for other text."""
    ends = [read_number(end) if is_number(end) else _INFINITIES.get(end.strip()) for end in text.split("..")]
    return (ends[0], ends[-1]) if len(ends) <= 2 and None not in ends else None


def _plain(text: str) -> str:
    """Return text without brackets, spaces or case, so that `1,2` means (1, 2), and `true` means True."""
    return "".join(text.split()).strip("()").rstrip(",").casefold()


class Filter:
    """A filter of batches by conditions on a frame's columns, other than the policy's. It also reads those columns."""

    def __init__(
        self, oracle: Oracle, conditions: Sequence[Condition], monitor: Monitor, also_read: Sequence[str] = ()
    ) -> None:
        wanted = [*also_read, *(condition.column for condition in conditions)]
        fields: dict[str, None] = {}
        for batch in batches(oracle, monitor, if_quick=True):  # States of other shapes may come late.
            fields |= dict.fromkeys(batch.fields)
            self._results = {beside(fields, name): each for name, each in result_columns(oracle).items()}
            if not (unknown := [name for name in wanted if name not in fields and name not in self._results]):
                break
        if unknown:
            raise unknown_name("column", unknown[0], [*fields, *self._results])
        for column, _, _, typed in conditions:
            labels = self._results[column].labels if column in self._results else ()
            if labels and (wrong := [each for each in typed if each not in labels and not _means(each, None, 0)]):
                raise unknown_name(column, wrong[0], labels)
        self._conditions = conditions
        self._players = {beside(fields, name): player for player, name in enumerate(value_names(oracle.view.players))}
        # The results that the conditions test, by their usual names.
        self.tested = {each.column.rstrip("_") for each in conditions if each.column in self._results}
        self._met: dict[str, dict[object, None]] = {}
        self._passed = 0  # How many of the conditions, from the first on, some state has met.

    def column(self, batch: Batch, name: str) -> Array:
        """Return a field or a result of a batch's states, with None where a state has none."""
        if name in self._results:
            return self._results[name].for_users(batch)
        return batch.fields.get(name, np.full(len(batch), None))

    def filtered(self, unfiltered: Iterable[Batch]) -> Iterator[Batch]:
        """Yield the states that meet all the conditions, in no empty batch."""
        for batch in filter(len, unfiltered):
            for count, condition in enumerate(self._conditions, 1):
                if not len(batch := self._meeting(batch, condition)):
                    break
                self._passed = max(self._passed, count)
            else:
                yield batch

    def _meeting(self, batch: Batch, condition: Condition) -> Batch:
        """Return the states that meet a condition, and note what `why_empty` would need to explain that none does."""
        values, player = Numbering(), self._players.get(condition.column)
        if player is not None and batch.oracle.exact:  # The column is rounded.
            codes, vectors = batch.vectors
            exact = (vector[player] for vector in vectors)
            codes = values.of(None if each != each else each for each in exact).take(codes)  # NaN is None.
        else:
            codes = values.of_column(self.column(batch, condition.column))
        result = condition.column.rstrip("_") if condition.column in self._results else None
        if result == REMOTENESS and batch.oracle.is_by_parts and None in values:  # Play in a sum always ends.
            raise LimitError(
                "the parts of this sum lead to too many whole states to find their remoteness, so it cannot be a "
                "condition; solve a smaller game, or pick the parts by another column"
            )
        error = 0 if player is None else batch.oracle.error_bound
        self._met.setdefault(condition.column, {}).update(dict.fromkeys(list(values)[: _VALUES_SHOWN + 1]))
        is_accepted = np.fromiter((condition.accepts(value, error) for value in values), bool)
        if None in values and result == MOVER and "chance" in condition.typed:  # As a table prints it.
            is_accepted[values[None]] = True
        return batch.only(is_accepted.take(codes))

    def why_empty(self) -> str | None:
        """Return which of the conditions no state has met so far, or None if some state has met them all."""
        if self._passed == len(self._conditions):
            return None
        conditions = self._conditions[: self._passed + 1]
        met = list(self._met.get(column := conditions[-1].column, ()))
        texts = (field_text(each) if isinstance(each, numbers.Real) else brief(each) for each in met[:_VALUES_SHOWN])
        some = ", ".join(clipped(text, _LONGEST_VALUE) for text in texts) + (", ..." if met[_VALUES_SHOWN:] else "")
        return f"no state has {' and '.join(map(str, conditions))}; there, {column} may be {some}"


def states_with(oracle: Oracle, outcome: Outcome, monitor: Monitor) -> Selection:
    """Return those of the listed states that have this outcome when users ask for it."""
    if not isinstance(outcome, str) or outcome not in OUTCOMES:
        raise ParameterError(f'outcome must be "win", "loss" or "draw", not {brief(outcome)}')
    if not oracle.has_outcomes:
        raise ParameterError(
            f"the states of {type(oracle.view.game).__name__} have no outcomes, which need two players who move in "
            "turns, with no chance or discount; pick states by their values instead"
        )
    if oracle.is_perfect_play and not oracle.has_forms:
        wanted, listed = OUTCOMES.index(outcome), batches(oracle, monitor, if_quick=True)
        return Selection(oracle.states, np.concatenate([each.numbers[each.outcomes == wanted] for each in listed]))
    # Users are given these states without their movers, so a query chooses who moves.
    states, places = oracle.listed_states, []
    for place in range(len(states)):
        given = oracle.view.game_state(states[place])
        state = oracle.located(as_turn(given) if oracle.view.partizan else given)
        if oracle.is_finite(state) and oracle.outcome(state) == outcome:
            places.append(place)
        monitor.tick(f"reading {oracle.unit}s", place, len(states))
    return Selection(states, np.array(places, int))
