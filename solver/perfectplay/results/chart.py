"""Charts a solution's policy, or another result, over two columns, for the states that meet some conditions."""

import functools
import math
import numbers
import re
from collections.abc import Iterator, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from perfectplay.errors import LimitError, ParameterError, brief, unknown_name
from perfectplay.results import batch as named
from perfectplay.results.batch import Batch
from perfectplay.results.columns import Coded, Numbering, distinct_rows, field_text
from perfectplay.results.conditions import Condition, Filter
from perfectplay.results.oracle import Oracle
from perfectplay.results.output import Document, Request
from perfectplay.results.plots import Axis, Chart, abbreviations, save_chart
from perfectplay.results.reports import SolutionResult, value_owner
from perfectplay.results.table_batch import batches
from perfectplay.rules.base import defines
from perfectplay.runtime.formatting import Json, aligned, decimal_text, json_value, printable
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import Monitor, monitoring, pulsing

MOST_CELLS = 4_000_000

_FEW_KINDS = 8
_NO_FIGURE = math.inf  # The figure of a state that counts, but has no such result.
_MIXED_STRATEGY = -1  # In place of the kind of a state's move.
_EMPTY_MARK, _MIXED_MARK = ".", "?"
_DIGITS = re.compile("([0-9]+)")


class ChartResult(SolutionResult):
    """A chart as the `chart` command gives it: as a grid of text, as JSON or as a picture."""

    is_by_state = True

    def __init__(self, oracle: Oracle, x: str, y: str, color: str, conditions: Sequence[Condition]) -> None:
        super().__init__(oracle)
        with monitoring(True) as monitor:
            self._chart = chart_of(oracle, x, y, color, conditions, monitor)

    def _json(self, request: Request) -> Document:
        chart = self._chart

        def cell(figure: float) -> Json:
            return None if math.isnan(figure) else figure if chart.kinds is None else chart.kinds[int(figure)]

        return {
            **self._heading(request),
            "x": {"column": chart.x.name, "values": list(map(json_value, chart.x.values))},
            "y": {"column": chart.y.name, "values": list(map(json_value, chart.y.values))},
            "cells": [list(map(cell, row)) for row in chart.figures.tolist()],
            "mixed": chart.is_mixed.tolist(),
        }

    def _text(self, request: Request) -> Iterator[str]:
        if request.output:
            return
        chart, marks = self._chart, abbreviations(self._chart.kinds or [])

        def cell(figure: float, is_mixed: bool) -> str:
            if math.isnan(figure):
                return _MIXED_MARK if is_mixed else _EMPTY_MARK
            return decimal_text(figure, 3) if chart.kinds is None else marks[int(figure)]

        yield f"{self._title(request)}\n\nThe {chart.about}{f', where {chart.conditions}' if chart.conditions else ''}:"
        rows = zip(chart.y.labels, chart.figures.tolist(), chart.is_mixed.tolist(), strict=True)
        body = [[label, *map(cell, figures, mixed)] for label, figures, mixed in rows]
        yield from aligned([[f"{chart.y.name} \\ {chart.x.name}", *chart.x.labels], *reversed(body)])
        keys = [f"{mark}: {kind}" for mark, kind in zip(marks, chart.kinds or [], strict=True) if mark != kind]
        keys += [f"{_MIXED_MARK}: mixed"] if chart.is_mixed.any() else []
        if keys:
            yield "\n" + printable("   ".join(keys))

    def _save(self, request: Request, path: Path) -> None:
        save_chart(self._chart, request.caption(), path)


def chart_of(oracle: Oracle, x: str, y: str, color: str, conditions: Sequence[Condition], monitor: Monitor) -> Chart:
    """Return the grid of the result `color` over the columns `x` and `y`, for the states that meet the conditions."""
    for name in (x, y, color, *(condition.column for condition in conditions)):
        if not isinstance(name, str):
            raise ParameterError(f"a column is named by text, not by {brief(name)}")
    colors = {named.VALUE, named.POLICY, *named.policy_names(oracle), *named.result_columns(oracle)}
    if color.rstrip("_") not in colors:  # It is never a field, so it needs no underscore to tell it from one.
        raise unknown_name("color", color, colors)
    reader = Filter(oracle, conditions, monitor, also_read=[x, y])
    scale, cells = _ColourScale(oracle, color.rstrip("_")), _Cells()
    for batch in reader.filtered(batches(oracle, monitor, in_any_order=True)):
        is_counted, figures = scale.figures(batch)
        cells.add(reader.column(batch, x)[is_counted], reader.column(batch, y)[is_counted], figures[is_counted])
    if reason := reader.why_empty():
        raise ParameterError(reason)
    if not cells.chunks:
        raise ParameterError(
            'nobody has a move in these states, so they have no policy; try color="value" (--color value)'
        )
    across, upwards, low, high = cells.grids(x, y)
    figures, is_mixed, kinds = scale.settled(low, high)
    where = ", ".join(map(str, conditions))
    return Chart(across, upwards, figures, is_mixed, kinds, scale.about, where, type(oracle.view.game).__name__)


class _ColourScale:
    """The figures that fill a chart: for each state a number, or the number of its kind.

    A policy has two figures if the game describes its moves, which may be told apart by that or as they are.
    """

    def __init__(self, oracle: Oracle, color: str) -> None:
        players = named.value_names(oracle.view.players)
        self._oracle, self._color = oracle, players[0] if color == named.VALUE else color
        self._seat, policies = 0, named.policy_names(oracle)  # In a simultaneous game, each player has a policy.
        if color in policies:
            self._color, self._seat = named.POLICY, policies.index(color)
        self._has_descriptions = defines(oracle.view.game, "describe")
        namings = {named.POLICY: 1 + self._has_descriptions, named.OUTCOME: 1, named.MOVER: 1}.get(self._color, 0)
        self._kinds = [Numbering() for _ in range(namings)]
        self.about = self._color
        if len(policies) > 1 and self._color == named.POLICY:
            self.about = f"policy of player {self._seat + 1}"
        if len(players) > 1 and self._color in players:
            self.about = f"value to {value_owner(oracle.view, players.index(self._color))}"

    def figures(self, batch: Batch) -> tuple[Array, Array]:
        """Return which states of a batch count, and their figures."""
        if self._color == named.POLICY:
            return self._policy_figures(batch)
        column = named.result_columns(self._oracle)[self._color]
        numbers, everything = column.read(batch), np.ones(len(batch), bool)
        if self._kinds:
            absent = "chance" if self._color == named.MOVER else "no finite total"
            firsts, codes = distinct_rows(numbers.astype(np.int64)[:, None])
            texts = (absent if each is None else str(each) for each in column.for_users(batch)[firsts])
            return everything, self._kinds[0].of(texts).take(codes)[:, None]
        figures = (
            np.where(numbers == column.gap, math.nan, numbers) if column.gap is not None else numbers.astype(float)
        )
        return everything, np.where(np.isnan(figures), _NO_FIGURE, figures)[:, None]

    def _policy_figures(self, batch: Batch) -> tuple[Array, Array]:
        view, policy, chooses = self._oracle.view, batch.policies[self._seat], batch.chooses
        is_mixed = np.array([isinstance(move, dict) for move in policy.distinct], bool).take(policy.codes)
        if len(batch.policies) > 1:  # The other player may be the only one with moves.
            chooses = np.array([move is not None for move in policy.distinct], bool).take(policy.codes)
        places = np.flatnonzero(chooses & ~is_mixed)
        chosen = Coded(policy.codes[places], policy.distinct)
        figures = np.full((len(batch), len(self._kinds)), _MIXED_STRATEGY)
        figures[places, -1] = self._kinds[-1].of(map(field_text, chosen.distinct)).take(chosen.codes)
        if self._has_descriptions:
            pairs = zip(places.tolist(), chosen.objects(), strict=True)
            figures[places, 0] = self._kinds[0].of(
                view.describe_own(view.game_state(batch.states[at]), move) for at, move in pulsing(pairs)
            )
        return chooses, figures

    def settled(self, low: Array, high: Array) -> tuple[Array, Array, list[str] | None]:
        """Return the cells' figures, which cells are mixed, and the kinds, from each cell's least and greatest."""
        if not self._kinds:
            low, high = low[..., 0], high[..., 0]
            is_known = np.isfinite(low)
            rounding = self._oracle.float_error if self._oracle.in_floats else 0
            is_mixed = is_known & (high > low + 2 * rounding)
            return np.where(is_known & ~is_mixed, low, math.nan), is_mixed, None
        way = _way_of_naming(low, high) if len(self._kinds) > 1 else 0
        low, high, names = low[..., way], high[..., way], list(self._kinds[way])
        is_mixed = (low < high) | (low == _MIXED_STRATEGY)
        is_plain = ~np.isnan(low) & ~is_mixed
        used = np.flatnonzero(np.bincount(low[is_plain].astype(int))).tolist()
        shown = sorted(used, key=lambda kind: _by_numbers(names[kind]))
        ranks = np.zeros(len(names) + 1)
        ranks[shown] = np.arange(len(shown))
        figures = np.where(is_plain, ranks[np.where(is_plain, low, 0).astype(int)], math.nan)
        return figures, is_mixed, [names[kind] for kind in shown]


def _way_of_naming(low: Array, high: Array) -> int:
    """Return which of a policy's two figures to show: 0 for descriptions of moves, or -1 for the moves.

    Descriptions are better, unless they tell of states too. They are then many, or differ for one move.
    """
    used = [np.unique(np.concatenate([low[..., way], high[..., way]], axis=None)) for way in (0, -1)]
    descriptions, moves = (int(np.count_nonzero(each >= 0)) for each in used)
    is_split = (low[..., 0] < high[..., 0]) & (low[..., -1] == high[..., -1])
    return -1 if descriptions > moves and (descriptions > _FEW_KINDS or is_split.any()) else 0


class _Cells:
    """The least and the greatest figures that each cell has had so far."""

    def __init__(self) -> None:
        self._xs, self._ys = Numbering(), Numbering()
        # The codes of x and of y, the least figures and the greatest.
        self.chunks: list[tuple[Array, Array, Array, Array]] = []

    def add(self, xs: Array, ys: Array, figures: Array) -> None:
        if not len(figures):
            return
        x, y = self._xs.of_column(xs), self._ys.of_column(ys)
        if len(self._xs) * len(self._ys) > MOST_CELLS:
            raise LimitError(f"the chart would have over {MOST_CELLS:,} cells; pick columns with fewer values")
        order = np.lexsort((x, y))
        x, y, figures = x[order], y[order], figures[order]
        firsts = np.flatnonzero(np.diff(x, prepend=-1) | np.diff(y, prepend=-1))
        least, greatest = np.minimum.reduceat(figures, firsts), np.maximum.reduceat(figures, firsts)
        self.chunks.append((x[firsts], y[firsts], least, greatest))

    def grids(self, x_name: str, y_name: str) -> tuple[Axis, Axis, Array, Array]:
        """Return the axes, and the grids of least and greatest figures, with NaN where no state lies."""
        across, upwards = _axis(x_name, list(self._xs)), _axis(y_name, list(self._ys))
        columns, rows = _places(self._xs, across), _places(self._ys, upwards)
        shape = (len(upwards.values), len(across.values), self.chunks[0][2].shape[1])
        low, high = np.full(shape, math.nan), np.full(shape, math.nan)
        for x, y, least, greatest in self.chunks:
            cells = rows[y], columns[x]
            low[cells], high[cells] = np.fmin(low[cells], least), np.fmax(high[cells], greatest)
        return across, upwards, low, high


def _axis(name: str, values: list[Any]) -> Axis:
    ordered, step = _in_order(values)
    return Axis(name, ordered, list(map(field_text, ordered)), step)


def _in_order(values: list[Any]) -> tuple[list[Any], int | None]:
    """Return an axis's values in order, and their step. Ints keep their gaps, unless most of it would be gaps."""
    if all(isinstance(value, numbers.Integral) and not isinstance(value, bool | Enum) for value in values):
        low, high = int(min(values)), int(max(values))
        step = math.gcd(*(int(value) - low for value in values)) or 1
        if (high - low) // step < 2 * len(values) and max(-low, high) < 2**50:
            return list(range(low, high + 1, step)), step
    if all(isinstance(value, Enum) for value in values) and len(set(map(type, values))) == 1:
        order = {member: place for place, member in enumerate(type(values[0]).__members__.values())}
        return sorted(values, key=lambda member: order.get(member, -1)), None
    if all(isinstance(value, numbers.Real | None) for value in values):
        return sorted(values, key=lambda value: (value is None, value or 0)), None
    return sorted(values, key=lambda value: _by_numbers(field_text(value))), None


def _places(numbering: Numbering, axis: Axis) -> Array:
    places = {value: place for place, value in enumerate(axis.values)}
    return np.array([places[value] for value in numbering])


def _by_numbers(text: str) -> str:
    """Return a key that sorts "take 2" before "take 10". Texts are far quicker to compare than lists of their parts."""
    parts = _DIGITS.split(text)
    parts[1::2] = map(_after_their_count, parts[1::2])
    return "".join(parts)


@functools.lru_cache(1 << 14)
def _after_their_count(digits: str) -> str:
    return f"\0{chr(len(digits))}{digits}"
