"""A formula as users hold it, as text, and as curves to plot."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sympy
from attrs import evolve, frozen

from perfectplay.analysis.formulas.functions import Symbolic, value_at
from perfectplay.analysis.formulas.parametric import PolicyInterval, least_unique, with_totals
from perfectplay.analysis.formulas.reading import (
    expression_of,
    given_number,
    number_of,
    plain_text,
    polynomial_expression,
    sign_of_difference,
    substituted,
    text_of,
)
from perfectplay.analysis.formulas.roots import Point
from perfectplay.errors import Error, ParameterError, RulesError, UnsolvableError, brief
from perfectplay.results.output import Document, Opening, Request, Result
from perfectplay.rules.base import Move
from perfectplay.runtime.formatting import exact_text, json_float, plural, printable
from perfectplay.runtime.numbers import Exact, Vector, for_users, fraction, to_float

_MOST_PIECES_SHOWN = 60
_POINTS = 400
_INSET = 1e-6  # As a share of a piece. An end may be a pole.
_LABEL_WIDTH = 0.05  # As a share of the width.
_TAILS = 0.03  # The share of the points that a pole may push out of view, above and below.


@frozen
class Piece:
    """An open interval of the symbol, on which each player's value is one rational function.

    Attributes:
        low: The exact lower end. It is a rational, an expression in square roots, a SymPy `CRootOf`, or infinite.
        high: The exact upper end.
        value: A tuple with each player's value, as a SymPy rational function in lowest terms.
        best_moves: The best moves at the start, or with fixed strategies, the moves that are played there.

    Example:
        >>> import sympy
        >>> game = pp.make("interval", values=(sympy.Symbol("x"), 2))
        >>> [(piece.low, piece.high, piece.value) for piece in pp.formula(game, over=(0, 5)).pieces]
        [(0, 2, (2, x)), (2, 5, (x, 2))]
    """

    low: sympy.Expr
    high: sympy.Expr
    value: tuple[sympy.Expr, ...]
    best_moves: list[Any]


class Formula(Result):
    """Each player's value as a piecewise rational function of one symbol, which `formula` returns.

    `print` lists its pieces, and a notebook shows it as LaTeX.

    Attributes:
        symbol: The SymPy symbol.
        pieces: A list of the open intervals in rising order, each as a `Piece`. Neighbours with the same values and
            best moves are merged, unless the point between them differs.
        unique: Whether the game has no other values on any of the pieces, as `Solution.unique` says.

    Example:
        >>> import sympy
        >>> result = pp.formula(pp.make("interval", values=(sympy.Symbol("x"), 2)), over=(0, 5))
        >>> result.value[0]
        Piecewise((2, x < 2), (x, True))
        >>> result.at(3)
        (3, 2)
    """

    def __init__(
        self,
        symbol: sympy.Symbol,
        intervals: Sequence[PolicyInterval],
        solve_at: Callable[[Exact], Vector],
        describe: Callable[[Move], str],
    ) -> None:
        self.symbol, self.pieces = symbol, pieces_of(intervals, symbol)
        self.unique = least_unique(each.unique for each in intervals)
        self._intervals, self._solve_at, self._describe = intervals, solve_at, describe
        self._unconfirmed: set[int] = set()  # In a copy, the pieces that have not been checked against the rules.

    @functools.cached_property
    def value(self) -> tuple[sympy.Expr, ...]:
        """A tuple with a SymPy expression for each player, which is a `Piecewise` if there are several pieces.

        At a breakpoint it agrees with `at`, and it is NaN where that raises an error.
        """
        if len(self.pieces) == 1:
            return self.pieces[0].value
        return tuple(map(self._piecewise, range(len(self.pieces[0].value))))

    def _piecewise(self, player: int) -> sympy.Expr:
        cases = []
        for piece, later, there in zip(self.pieces, self.pieces[1:], self._at_breakpoints, strict=False):
            relation = sympy.Le if there == piece.value else sympy.Lt
            cases.append((piece.value[player], relation(self.symbol, piece.high, evaluate=False)))
            if there not in (piece.value, later.value):
                cases.append((there[player], sympy.Eq(self.symbol, piece.high, evaluate=False)))
        return sympy.Piecewise(*cases, (self.pieces[-1].value[player], True), evaluate=False)

    @functools.cached_property
    def _at_breakpoints(self) -> list[tuple[sympy.Expr, ...]]:
        """For each breakpoint, the formulas of the neighbour that holds there, or else its own value, or NaN."""
        return [self._at_breakpoint(place) for place in range(1, len(self.pieces))]

    def _at_breakpoint(self, place: int) -> tuple[sympy.Expr, ...]:
        point, earlier, later = self.pieces[place].low, self.pieces[place - 1].value, self.pieces[place].value
        try:
            if not point.is_Rational:
                return self._piece_at_irrational(point).value
            there = self.at(point)
        except Error:
            return (sympy.nan,) * len(later)
        return next((side for side in (later, earlier) if substituted(side, self.symbol, point) == there), there)

    def at(self, number: object) -> tuple[sympy.Expr, ...]:
        """Return each player's exact value at one number, which may be a breakpoint or an end of the range.

        At a rational number, the game is solved anew.

        Args:
            number: Any real number in the range: an int, a fraction, a float, a SymPy number, or text such as `"2/3"`.

        Returns:
            A tuple with a SymPy number for each player.

        Raises:
            ParameterError: The number is not in the range.
            UnsolvableError: The game has no value there, or none is proved at this irrational breakpoint.
            RulesError: The rules have changed since the formula was found.

        Example:
            >>> import sympy
            >>> pp.formula(pp.make("duel", accuracies=(sympy.Symbol("p"), 0.5))).at("1/3")
            (1/2, 1/2)
        """
        point, low, high = given_number(number), self.pieces[0].low, self.pieces[-1].high
        if not point.is_finite or sign_of_difference(point, low) < 0 or sign_of_difference(point, high) > 0:
            raise ParameterError(f"the formula is for {self.symbol} from {low} to {high}, and not for {brief(number)}")
        if point.is_Rational:
            self._confirm_copy_near(point)
            return for_users(self._solve_at(fraction(point.p, point.q)), exact=True)
        return substituted(self._piece_at_irrational(point).value, self.symbol, point)

    def __setstate__(self, members: dict[str, object]) -> None:
        """Restore a pickled formula. In another process its rules may read other data, so they are not yet trusted."""
        vars(self).update(members)
        self._unconfirmed = set(range(len(self._intervals)))

    def _confirm_copy_near(self, point: sympy.Expr) -> None:
        """Raise RulesError unless the rules give the pieces beside a point their values, at their sample points."""
        for place in sorted(self._unconfirmed):
            piece, interval = self.pieces[place], self._intervals[place]
            if sign_of_difference(point, piece.low) < 0 or sign_of_difference(point, piece.high) > 0:
                continue
            if self._solve_at(interval.sample) != tuple(value_at(each, interval.sample) for each in interval.value):
                raise RulesError("the rules here differ from those in the process that found this formula")
            self._unconfirmed.discard(place)

    def _piece_at_irrational(self, point: sympy.Expr) -> Piece:
        """Return the piece whose formulas hold at an irrational point, where the game cannot be solved anew.

        At a breakpoint, the policies on both sides are optimal, and the tie rule picks one.
        """
        for piece, later in zip(self.pieces, self._intervals[1:], strict=False):
            side = sign_of_difference(point, piece.high)
            if side == 0 and later.breakpoint_value is not None:
                raise UnsolvableError(
                    f"at {brief(point)} a probability is 0, a payment is infinite, a cycle may pay nothing, or a test "
                    "of equality comes true; no formula is proved there, and only a fraction can be solved anew"
                )
            if side < 0 or (side == 0 and later.prefers_earlier):
                return piece
        return self.pieces[-1]

    def __str__(self) -> str:
        return pieces_text(self.pieces, self._intervals, self.symbol, self._describe)

    def __repr__(self) -> str:
        low, high = self.pieces[0].low, self.pieces[-1].high
        return f"<Formula in {self.symbol} from {low} to {high}: {plural(len(self.pieces), 'piece')}>"

    def _repr_latex_(self) -> str:
        players, shown = len(self.pieces[0].value), self.pieces[:_MOST_PIECES_SHOWN]
        symbol = sympy.latex(self.symbol) if self.symbol.name.isalnum() else "x"

        def latex(expression: sympy.Expr) -> str:
            return str(sympy.latex(expression, symbol_names={self.symbol: symbol}))

        def end(number: sympy.Expr) -> str:
            return rf"{float(number):.6g}\ldots" if number.has(sympy.CRootOf) else latex(number)

        def cases(player: int) -> str:
            rows = [rf"{latex(each.value[player])} & {end(each.low)} < {symbol} < {end(each.high)}" for each in shown]
            rows += [r"\vdots"] if len(shown) < len(self.pieces) else []
            return r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}"

        names = ["v"] if players == 1 else [f"v_{{{seat + 1}}}" for seat in range(players)]
        lines = r" \\ ".join(f"{name} &= {cases(player)}" for player, name in enumerate(names))
        return rf"$$\begin{{aligned}} {lines} \end{{aligned}}$$"

    def _whole_game(self, opening: Opening) -> tuple[list[Piece], list[PolicyInterval]]:
        """Return the pieces and the intervals of the whole game's totals, or none if those are the values."""
        intervals = [with_totals(each, opening.totals) for each in self._intervals if opening.changes_totals]
        return [evolve(piece, best_moves=[]) for piece in pieces_of(intervals, self.symbol)], intervals

    def _json(self, request: Request) -> Document:
        pieces = [
            {
                "low": plain_text(piece.low),
                "high": plain_text(piece.high),
                "approx": [json_float(float(interval.low)), json_float(float(interval.high))],
                "value": list(map(plain_text, piece.value)),
                "best_moves": list(map(self._describe, piece.best_moves)),
            }
            for piece, interval in zip(self.pieces, self._intervals, strict=True)
        ]
        for row, piece in zip(pieces, self._whole_game(request.opening)[0], strict=False):
            row["total"] = list(map(str, piece.value))
        points = [
            {"at": str(piece.low), "value": list(map(exact_text, interval.breakpoint_value)) or None}
            for piece, interval in zip(self.pieces, self._intervals, strict=True)
            if interval.breakpoint_value is not None
        ]
        about = {"symbol": self.symbol.name, "strategies": list(request.strategies) or None, "unique": self.unique}
        return {**request.heading(), **about, "pieces": pieces, "points": points}

    def _text(self, request: Request) -> Iterator[str]:
        whole, intervals = self._whole_game(request.opening)
        lineup = f", with {' against '.join(request.strategies)}" if request.strategies else ""
        yield f"{request.title()}{lineup}: {plural(len(self.pieces), 'piece')}, exact\n"
        if whole:
            yield f"The whole game, with the moves of --after:\n\n{pieces_text(whole, intervals, self.symbol, str)}"
            yield "\nStill to come:\n"
        yield str(self)
        if self.unique is None:
            yield "\nEach piece is an equilibrium, but was not proved to be the only one."
        elif not self.unique:
            yield "\nNot unique: on some interval, a tie or a second equilibrium gives other values."

    def _save(self, request: Request, path: Path) -> None:
        """Draw the values. The points are worked out exactly, since floats lose every digit of a long polynomial."""
        from perfectplay.results.plots import piecewise_curves

        ends = _finite([float(self._intervals[0].low), *(float(interval.high) for interval in self._intervals)])
        curves = []
        for low, high, interval in zip(ends, ends[1:], self._intervals, strict=False):
            count, inset = 2 + round(_POINTS * (high - low) / (ends[-1] - ends[0])), _INSET * (high - low)
            across = np.linspace(low + inset, high - inset, count).tolist()
            curves.append((across, [[_height(value, x) for x in across] for value in interval.value]))
        breakpoints = zip(self.pieces[1:], ends[1:], strict=False)
        labels = [str(piece.low) if piece.low.is_Rational else f"{end:.4g}" for piece, end in breakpoints]
        title = request.caption() + ": still to come" * request.opening.changes_totals
        piecewise_curves(self.symbol.name, curves, _spaced(ends, labels), _vertical_range(curves), title, path)


def pieces_of(intervals: Sequence[PolicyInterval], symbol: sympy.Symbol) -> list[Piece]:
    """Return the intervals as pieces, in SymPy's numbers and expressions."""
    ends = [number_of(point, symbol) for point in (*(each.low for each in intervals[:1]), *(s.high for s in intervals))]
    pieces = []
    for low, high, interval in zip(ends, ends[1:], intervals, strict=False):
        value = tuple(expression_of(each, symbol, interval.sample) for each in interval.value)
        pieces.append(Piece(low, high, value, interval.best_moves))
    return pieces


def pieces_text(
    pieces: Sequence[Piece], intervals: Sequence[PolicyInterval], symbol: sympy.Symbol, describe: Callable[[Move], str]
) -> str:
    """Return a block of lines for each piece, and for each point between two that has a value of its own."""
    blocks = []
    for piece, interval in zip(pieces, intervals, strict=False):
        low, high = _end_text(piece.low, interval.low), _end_text(piece.high, interval.high)
        point = f"{symbol} = {low}"
        if interval.breakpoint_value:
            blocks.append([point, *_value_lines(for_users(interval.breakpoint_value, True))])
        elif interval.breakpoint_value is not None:
            blocks.append([f"{point}: no value is proved"])
        lines = [f"{low} < {symbol} < {high}"]
        if piece.best_moves:
            lines[0] += f": {'; '.join(map(describe, piece.best_moves))}"
        lines += _value_lines(piece.value)
        if not piece.high.is_Number:
            lines.append(f"  {high} is {_exact_end_text(piece.high)}")
        blocks.append(lines)
    return "\n\n".join("\n".join(map(printable, lines)) for lines in blocks)


def _value_lines(values: Sequence[sympy.Expr]) -> list[str]:
    names = ["value"] if len(values) == 1 else [f"player {seat + 1}" for seat in range(len(values))]
    return [f"  {name}:  {text_of(value)}" for name, value in zip(names, values, strict=True)]


def _end_text(end: sympy.Expr, point: Point) -> str:
    return str(end).replace("oo", "inf") if end.is_Number else f"~{float(point):.9g}"


def _exact_end_text(end: sympy.Expr) -> str:
    scale, root = end.as_coeff_Mul()
    if not isinstance(root, sympy.CRootOf):
        return text_of(end)
    symbol = root.poly.gen
    _, minimal = root.poly.transform(sympy.PurePoly(symbol), sympy.PurePoly(scale, symbol)).primitive()
    return f"a root of {text_of(polynomial_expression(minimal))}"


def _spaced(ends: list[float], labels: list[str]) -> list[tuple[float, str]]:
    """Pair each breakpoint with its label, which is left empty if it is too near the one before."""
    breakpoints, free_from = [], -math.inf
    for at, label in zip(ends[1:-1], labels, strict=True):
        breakpoints.append((at, label if at >= free_from else ""))
        free_from = at + _LABEL_WIDTH * (ends[-1] - ends[0]) if at >= free_from else free_from
    return breakpoints


def _finite(ends: list[float]) -> list[float]:
    """Replace each infinite end by a number a little beyond the finite ones."""
    finite = [end for end in ends if math.isfinite(end)] or [0.0]
    margin = (finite[-1] - finite[0]) / 2 or max(1.0, abs(finite[0]))
    return [end if math.isfinite(end) else finite[0] - margin if end < 0 else finite[-1] + margin for end in ends]


def _height(value: Symbolic, across: float) -> float:
    try:
        return to_float(value_at(value, fraction(across)))
    except ZeroDivisionError:
        return math.nan


def _vertical_range(pieces: list[tuple[list[float], list[list[float]]]]) -> tuple[float, float] | None:
    """Return the vertical range to show if a pole would flatten the rest of the plot, and otherwise None."""
    heights = np.array([height for _, by_player in pieces for values in by_player for height in values])
    least, low, high, most = np.quantile(heights[np.isfinite(heights)], [0, _TAILS, 1 - _TAILS, 1]).tolist()
    span = high - low
    if not span or most - least < 100 * span or max(most, -least) < 100:
        return None
    return max(least, low - span) - span / 20, min(most, high + span) + span / 20
