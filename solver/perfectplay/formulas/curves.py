"""A formula as points to draw. They are worked out exactly, since floats lose every digit of a long polynomial."""

import math
from typing import NamedTuple

import numpy as np

from perfectplay.formulas.answer import Formula, stretches_of
from perfectplay.formulas.functions import Symbolic, value_at
from perfectplay.rules.numbers import fraction, to_float

_POINTS = 400
_INSET = 1e-6  # As a share of a piece. An end may be a pole.
_LABEL_ROOM = 0.05  # As a share of the width.
_TAILS = 0.03  # The share of the points that a pole may push out of view, above and below.


class Curve(NamedTuple):
    across: list[float]
    values: list[list[float]]  # By player.


class Curves(NamedTuple):
    symbol: str
    pieces: list[Curve]
    breakpoints: list[tuple[float, str]]  # With their labels.
    view: tuple[float, float] | None  # The heights to show, unless that is all of them.


def curves_of(formula: Formula) -> Curves:
    ends = _finite([float(formula.pieces[0].low), *(float(piece.high) for piece in formula.pieces)])
    pieces = []
    for low, high, stretch in zip(ends, ends[1:], stretches_of(formula), strict=False):
        count, inset = 2 + round(_POINTS * (high - low) / (ends[-1] - ends[0])), _INSET * (high - low)
        across = np.linspace(low + inset, high - inset, count).tolist()
        pieces.append(Curve(across, [[_height(value, x) for x in across] for value in stretch.value]))
    labels = [str(each.low) if each.low.is_Rational else f"{float(each.low):.4g}" for each in formula.pieces[1:]]
    return Curves(formula.symbol.name, pieces, _spaced(ends, labels), _view(pieces))


def _spaced(ends: list[float], labels: list[str]) -> list[tuple[float, str]]:
    """The breakpoints. One that is too near the last label gets none."""
    breakpoints, free_from = [], -math.inf
    for at, label in zip(ends[1:-1], labels, strict=True):
        breakpoints.append((at, label if at >= free_from else ""))
        free_from = at + _LABEL_ROOM * (ends[-1] - ends[0]) if at >= free_from else free_from
    return breakpoints


def _finite(ends: list[float]) -> list[float]:
    """An infinite end is drawn a little beyond the others."""
    finite = [end for end in ends if math.isfinite(end)] or [0.0]
    margin = (finite[-1] - finite[0]) / 2 or max(1.0, abs(finite[0]))
    return [end if math.isfinite(end) else finite[0] - margin if end < 0 else finite[-1] + margin for end in ends]


def _height(value: Symbolic, across: float) -> float:
    try:
        return to_float(value_at(value, fraction(across)))
    except ZeroDivisionError:
        return math.nan


def _view(pieces: list[Curve]) -> tuple[float, float] | None:
    heights = np.array([height for piece in pieces for values in piece.values for height in values])
    least, low, high, most = np.quantile(heights[np.isfinite(heights)], [0, _TAILS, 1 - _TAILS, 1]).tolist()
    span = high - low
    if not span or most - least < 100 * span or max(most, -least) < 100:
        return None
    return max(least, low - span) - span / 20, min(most, high + span) + span / 20
