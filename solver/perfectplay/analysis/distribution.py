"""The course of play under given strategies: how long it takes, and where it is after some moves."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import evolve

from perfectplay.analysis.evaluate import FixedModel, note_bound
from perfectplay.analysis.strategies import Strategy, Study
from perfectplay.answers.table import float_error_of, record_of
from perfectplay.engine.dispatch import QUICK, Exactness, solve_graph
from perfectplay.engine.equilibria.uniqueness import can_last
from perfectplay.engine.general.linear import Effort, factor
from perfectplay.engine.order import component_labels
from perfectplay.engine.results import EPSILON
from perfectplay.errors import LimitError, NotExactError, ParameterError, UnsolvableError, brief
from perfectplay.explore.backends import explore
from perfectplay.explore.exploration import Limits
from perfectplay.explore.state_list import StateList
from perfectplay.graph import first_edges, offsets
from perfectplay.progress import Progress, monitoring
from perfectplay.rules.base import CHANCE, AnyRules
from perfectplay.rules.numbers import Numbers, for_users, fraction, to_float

Spread = dict[Any, Any]  # From a state, or its number, to a probability.

_MOST_EXACT_EFFORT = 2e8
_MOST_IN_FIXED_POINT, _MOST_DENSE = 128, 4000  # States.
_USELESS_BOUND = 1e-3


def expected_length(
    game: AnyRules,
    strategies: Sequence[Strategy] | None = None,
    *,
    exact: Exactness = True,
    progress: Progress | bool | None = None,
) -> Any:
    """The expected number of moves, not counting chance's turns; infinity if play may not end."""
    with monitoring(progress) as monitor:
        study = Study(game, exact, monitor)
        model = FixedModel(study.model, study.seats(strategies))
        explored = explore(model, [model.start()], "python", study.settings.limits)
        graph, edges = explored.graph, explored.graph.edges
        if len(edges.target) and can_last(graph):
            return for_users((math.inf,), bool(exact))[0]
        # The same chain, as a game for one player that pays 1 for each move.
        numbers = Numbers(1, strict=False)
        numbers.odds, numbers.exact = graph.numbers.odds, graph.numbers.exact
        counted = np.repeat(edges.mover != CHANCE, np.diff(first_edges(edges))) * np.int32(numbers.vector_id((1,)))
        edges = edges._replace(mover=np.zeros_like(edges.mover), payoff=np.zeros_like(edges.payoff), reward=counted)
        solved, _ = solve_graph(evolve(graph, edges=edges, numbers=numbers, endless=0), exact, monitor, str)
    note_bound(float_error_of(solved) if solved.in_floats else 0)
    return for_users(record_of(solved, 0).value, bool(exact) and not solved.in_floats)[0]


def distribution(
    game: AnyRules,
    strategies: Sequence[Strategy] | None = None,
    steps: int | None = None,
    *,
    exact: Exactness = True,
    progress: Progress | bool | None = None,
) -> dict[Any, Any]:
    """{state: probability} after `steps` moves and any turns of chance that follow them, or else at the end.

    A finished game stays where it is. If play may not end, the probabilities at the end add up to less than 1.
    """
    if steps is not None and (not hasattr(steps, "__index__") or steps < 0):
        raise ParameterError(f"steps must be a whole number from 0 up, not {brief(steps)}")
    with monitoring(progress) as monitor:
        study = Study(game, exact, monitor)
        model = FixedModel(study.model, study.seats(strategies))
        limit = {"auto": QUICK, True: math.inf if steps is None else _MOST_EXACT_EFFORT, False: math.inf}[exact]
        walk = _Walk(model, study.settings.limits, Effort(monitor, limit), bool(exact), StateList())
        try:
            spread = walk.after(steps)
        except NotExactError:
            if exact is True:
                raise LimitError("the exact probabilities have too many digits; use exact=False (--float)") from None
            walk = _Walk(model, study.settings.limits, Effort(monitor), False, StateList())
            spread = walk.after(steps)
    if walk.error > _USELESS_BOUND:
        raise LimitError("rounding would swamp the probabilities after so many steps")
    note_bound(walk.error)
    merged: Spread = defaultdict(int)
    for number in sorted(spread):
        merged[model.outer(walk.states[number])] += spread[number]
    kept = {state: probability for state, probability in merged.items() if probability > 0}
    return dict(zip(kept, for_users(tuple(kept.values()), walk.exact and model.numbers.exact), strict=True))


class _Walk:
    """Moves probability through the states, meeting each only when some arrives: there may be no last one."""

    def __init__(self, model: FixedModel, limits: Limits, effort: Effort, exact: bool, states: StateList) -> None:
        self.model, self.effort, self.exact, self.limits = model, effort, exact, limits
        self.states = states
        self.error = 0.0  # In floats, a bound on the sum of the errors.
        self._rows: dict[int, tuple[bool, Spread]] = {}
        self._moves: dict[int, Spread] = {}

    def after(self, steps: int | None) -> Spread:
        start = {self.states.add(self.model.start()): 1 if self.exact else 1.0}
        if steps is None:
            return self._absorbed(start, lambda number: bool(self._row(number)[1]))
        spread, checked = self._settled(start), 0
        for done in range(int(steps)):
            size = len(self._moves)
            if done > 2 * checked + 16 and steps - done > size * (int(steps).bit_length() + 64):
                checked = done
                if all(after in self._moves for row in self._moves.values() for after in row):
                    return self._powered(spread, steps - done)
            before, spread = spread, self._through(spread, self._move)
            if spread == before and (self.exact or all(self._move(number) == {number: 1} for number in spread)):
                break
        return spread

    def _row(self, number: int) -> tuple[bool, Spread]:
        """Whether it is chance's turn, and where one turn leads."""
        if number not in self._rows:
            mover, options, _ = self.model.expand(self.states[number])
            row: Spread = defaultdict(int)
            for option in options:
                for probability, after in zip(self.model.numbers.odds[option.odds], option.states, strict=True):
                    row[self.states.add(after)] += probability
            self._rows[number] = (mover == CHANCE, {k: p if self.exact else to_float(p) for k, p in row.items()})
            self.limits.check(self.model, self.states, 0)
        return self._rows[number]

    def _move(self, number: int) -> Spread:
        if number not in self._moves:
            self._moves[number] = self._settled(self._row(number)[1]) or {number: 1}
        return self._moves[number]

    def _settled(self, spread: Spread) -> Spread:
        """Once chance has had its turns."""
        is_chance = lambda number: self.model.turn(self.states[number]) == CHANCE  # noqa: E731
        if not any(map(is_chance, spread)):
            return spread
        settled = self._absorbed(spread, is_chance)
        if abs(sum(settled.values()) - 1) > (0 if self.exact else 1e-9):
            raise UnsolvableError(
                "chance may keep the turn for ever, so there is no next move; give a Markov chain a move"
            )
        return settled

    def _through(self, spread: Spread, row_of: Callable[[int], Spread]) -> Spread:
        result: Spread = defaultdict(int)
        operations = 0
        for number, probability in spread.items():
            operations += len(row := row_of(number))
            for after, chance in row.items():
                result[after] += probability * chance
        self.effort.spend(operations, next(iter(result.values())) if self.exact else 0)
        self.error += 0 if self.exact else (len(spread) + 2) * EPSILON
        return dict(result)

    def _absorbed(self, spread: Spread, passes: Callable[[int], bool]) -> Spread:
        """Where probability comes to rest, if it moves on from every state that `passes`."""
        places = {number: place for place, number in enumerate(spread)}
        order, entries = list(spread), []
        for place, number in enumerate(order):
            for after, chance in self._row(number)[1].items() if passes(number) else ():
                if places.setdefault(after, len(order)) == len(order):
                    order.append(after)
                entries.append((place, places[after], chance))
        if not entries:
            return spread
        dtype = object if self.exact else float
        table = np.array(entries, object)
        source, after, chance = table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2].astype(dtype)
        sizes = np.bincount(source, minlength=len(order))
        labels = component_labels(offsets(sizes), after)
        leaks = np.isin(labels, labels[source[labels[source] != labels[after]]])
        free = ((labels < 0) | leaks)[source]  # Probability that enters a closed class is lost.
        source, after, chance = source[free], after[free], chance[free]
        start = np.zeros((len(order), 1), dtype)
        start[: len(spread), 0] = list(spread.values())
        visits = factor(len(order), source, after, chance, self.effort, transposed=True)(start)[:, 0]
        if not self.exact:
            moved = source != after
            flow = (visits[source] * chance)[moved]
            arriving, leaving = (np.bincount(side[moved], flow, len(order)) for side in (after, source))
            residual = start[:, 0] + arriving - np.where(np.bincount(source, minlength=len(order)), leaving, visits)
            fan = np.bincount(after, minlength=len(order)) + sizes + 4
            self.error += abs(residual).sum() + EPSILON * (fan * (abs(arriving) + abs(leaving) + 1 / len(order))).sum()
        return {number: visits[place] for place, number in enumerate(order) if not sizes[place]}

    def _powered(self, spread: Spread, steps: int) -> Spread:
        """By squaring the matrix of moves."""
        if self.exact:
            rows = self._moves
            for bit in bin(steps)[:1:-1][:-1]:
                spread = self._through(spread, rows.__getitem__) if bit == "1" else spread
                rows = {number: self._through(row, rows.__getitem__) for number, row in rows.items()}
            return self._through(spread, rows.__getitem__)
        numbers = list(self._moves)
        if len(numbers) > _MOST_DENSE:
            raise LimitError(
                f"so many steps need a matrix of all {len(numbers):,} states, and the limit is {_MOST_DENSE:,}"
            )
        # Each squaring doubles the error, so a small chain is squared in fixed point, with bits to spare.
        bits = steps.bit_length() + min(1100, 2**15 // len(numbers)) if len(numbers) <= _MOST_IN_FIXED_POINT else 0
        source = _Walk(self.model, self.limits, self.effort, True, self.states) if bits else self
        if not bits:
            self.error += steps * (len(numbers) + 2) * EPSILON
        scaled: Any = (lambda p: int(fraction(p) * (1 << bits))) if bits else float
        matrix = np.array(
            [[scaled(source._move(a).get(b, 0)) for b in numbers] for a in numbers], object if bits else float
        )
        vector = np.array([scaled(spread.get(number, 0)) for number in numbers], matrix.dtype)
        for bit in bin(steps)[:1:-1]:
            self.effort.spend(0)
            if bit == "1":
                vector = vector @ matrix >> bits if bits else vector @ matrix
            matrix = matrix @ matrix >> bits if bits else matrix @ matrix
        return {number: amount / (1 << bits) for number, amount in zip(numbers, vector.tolist(), strict=True)}
