"""Policy evaluation over rational functions, with the conditions under which the policy stays optimal.

A condition is a function, such as the advantage of a move that is not played, whose sign must not change.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import gmpy2
import numpy as np
from attrs import evolve

from perfectplay.analysis.formulas.functions import (
    RationalFunction,
    Symbolic,
    over_common_denominator,
    reduced,
    value_at,
)
from perfectplay.analysis.formulas.polynomials import digits, norm, polynomial_at, product
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact
from perfectplay.runtime.resources import require_memory
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.results import UNBOUNDED, GraphResults, Unbounded, blank_arrays
from perfectplay.solvers.strategy_iteration.component import Component, Components, Policy
from perfectplay.solvers.strategy_iteration.improvement import by_delay, by_gain, by_total, improve_policy
from perfectplay.solvers.strategy_iteration.markov_chain import Chain, Elimination, Solver
from perfectplay.statespace.graph import Graph, branch_start

_NUMBERS_PER_STATE = 16  # Roughly how many numbers of a determinant's size are held for each state.


class SymbolicTotal(NamedTuple):
    """Each player's total in one state. Where the gain per move is not 0, the value is a bias, as in `Unbounded`."""

    value: tuple[Symbolic, ...]
    gain: tuple[Symbolic, ...] | None = None

    def in_lowest_terms(self) -> "SymbolicTotal":
        return SymbolicTotal(tuple(map(reduced, self.value)), self.gain and tuple(map(reduced, self.gain)))


class SymbolicEvaluation(NamedTuple):
    """A policy's totals in some states, and the functions whose signs must not change for it to stay optimal."""

    totals: list[SymbolicTotal]  # By state.
    conditions: list[Symbolic]


class PolicyValues:
    """Symbolic policy evaluation on a graph without a discount, one component at a time, successors first."""

    def __init__(self, graph: Graph, work_limit: WorkLimit) -> None:
        self._graph, self._work_limit = graph, work_limit
        rows = len(graph) + 1  # The last row is the state in which a discount stops play.
        self._results = GraphResults(blank_arrays(rows, graph.players, object))
        self._components = Components(graph, self._results)
        self.totals = [SymbolicTotal((0,) * graph.players)] * rows

    def record(self, state: int, total: SymbolicTotal) -> None:
        """Store a state's total, for the components that lead to it."""
        self.totals[state] = total
        self._results.arrays.value[state] = total.value
        self._results.arrays.marks[state] = UNBOUNDED if total.gain else 0
        if total.gain:
            self._results.unbounded[state] = Unbounded(total.gain, total.value, (0,) * len(total.gain), ())

    def of_state(self, state: int, choice: int) -> SymbolicEvaluation:
        """Evaluate a state that is on no cycle, and whose successors have no gain.

        `of_component` gives the same result, but more slowly.
        """
        edges, players = self._graph.edges, range(self._graph.players)
        moves, mover = range(*edges.first_move[state : state + 2].tolist()), int(edges.mover[state])
        if not moves:
            return SymbolicEvaluation([SymbolicTotal(self._graph.numbers.vectors[edges.payoff[state]])], [])
        value = tuple(self.worth(moves[choice], player) for player in players)
        conditions = list(self._margin_in(value))
        for move in moves:
            if move != moves[choice]:
                conditions.append(self.worth(move, mover) - value[mover])
                if len(players) == 2 and not conditions[-1]:
                    conditions.append(self.worth(move, 1 - mover) - value[1 - mover])
        return SymbolicEvaluation([SymbolicTotal(value)], conditions)

    def worth(self, move: int, player: int) -> Symbolic:
        """Return the player's expected total from this move, given the totals that have been recorded."""
        edges, numbers = self._graph.edges, self._graph.numbers
        worth: Symbolic = 0
        first = int(branch_start(edges, move))
        probabilities = numbers.probabilities[edges.probabilities[move] if len(edges.probabilities) else 0]
        for branch, chance in enumerate(probabilities, first):
            reward = numbers.vectors[edges.reward[branch]][player] if len(edges.reward) else 0
            worth += chance * (reward + self.totals[edges.target[branch]].value[player])
        return worth

    def of_component(self, states: Array, choice: Array, sample: Exact) -> SymbolicEvaluation:
        """Evaluate a component under the moves in `choice`, which are optimal at the sample point."""
        component = self._components.of(states, exact=True)
        chain = _SymbolicChain(component, Policy(component.first_move[:-1] + choice), self._work_limit)
        value, gain = chain.value, chain.gain
        totals = [
            SymbolicTotal(tuple(row), tuple(gain[place]) if gain is not None and gain[place].any() else None)
            for place, row in enumerate(value)
        ]
        conditions = [] if gain is None else list(gain.flat)
        conditions += (margin for row in value for margin in self._margin_in(row))
        for mover in set(component.move_mover[~chain.is_played].tolist()):
            conditions += self._conditions_for(mover, chain, sample)
        return SymbolicEvaluation(totals, conditions)

    def _conditions_for(self, mover: int, chain: Chain, sample: Exact) -> list[Symbolic]:
        component, signs = chain.component, self._graph.endless_signs
        conditions, tied = _advantages(chain, mover)
        if len(tied) and component.players == 2:
            conditions += component.advantage(tied, 1 - mover, chain.total, component.paid).gain.tolist()
        if component.lasting[tied].any() and not (signs and signs[mover]):
            conditions += self._against_endless_play(mover, chain, sample)
        return conditions

    def _against_endless_play(self, mover: int, chain: Chain, sample: Exact) -> list[Symbolic]:
        """Return the further conditions for when tied moves may let play go on for ever.

        The mover's best response must stay the best, and must gain nothing.
        """
        plain = Chain(_component_at(chain.component, sample), chain.policy, self._work_limit)
        policy = improve_policy(plain, self._work_limit, [mover]).chain.policy
        response = chain if policy is chain.policy else _SymbolicChain(chain.component, policy, self._work_limit)
        conditions, tied = _advantages(response, mover)
        if len(lasting := tied[chain.component.lasting[tied]]):
            conditions += by_delay(response, lasting, mover).gain.tolist()
        return [*conditions, *response.total[:, mover], *(response.total - chain.total)[:, mover]]

    def _margin_in(self, value: Sequence[Symbolic]) -> Iterator[Symbolic]:
        """Yield player 0's margin in a game of two without chance, since its sign decides who hurries."""
        if len(value) == 2 and not self._graph.has_chance:
            yield value[0] - value[1]


def _advantages(chain: Chain, mover: int) -> tuple[list[Symbolic], Array]:
    """Return the advantages of the mover's unplayed moves, and the moves whose advantage is identically 0.

    A move's advantage is in the gain, unless that is identically 0, and otherwise in the total.
    """
    moves = np.flatnonzero(~chain.is_played & (chain.component.move_mover == mover))
    advantages: list[Symbolic] = []
    for term in (by_total,) if chain.gain is None else (by_gain, by_total):
        if len(moves):
            gain = term(chain, moves, mover).gain
            advantages, moves = advantages + gain.tolist(), moves[~gain.astype(bool)]
    return advantages, moves


def _component_at(component: Component, sample: Exact) -> Component:
    tables = {name: getattr(component, name) for name in ("probability", "reward", "beyond", "endless", "gain_beyond")}
    return evolve(component, **{name: _values_at(each, sample) for name, each in tables.items() if each is not None})


def _values_at(numbers: Array, point: Exact) -> Array:
    """Evaluate an array of functions at one number."""
    return np.asarray(np.frompyfunc(value_at, 2, 1)(numbers, point))


class _PolynomialSystem:
    """The linear system x = b + P x over rational functions, solved by Kronecker substitution.

    With denominators cleared, Cramer's rule makes each unknown a quotient of two determinants, which are polynomials.
    If their coefficients are below half of 2^k, they are the digits in base 2^k of their values at 2^k. So one exact
    elimination at that number does all the work. P is given as for the solvers' `factor`.
    """

    def __init__(self, size: int, source: Array, after: Array, probability: Array, work_limit: WorkLimit) -> None:
        inside = after >= 0
        self._size, self._work_limit = size, work_limit
        self._source, self._after, self._probability = source[inside], after[inside], probability[inside]
        rows: list[list[Symbolic]] = [[1] for _ in range(size)]
        for state, chance in zip(self._source.tolist(), self._probability, strict=True):
            rows[state].append(chance)
        cleared = list(map(over_common_denominator, rows))
        self._row_scales = [scale for _, scale in cleared]
        # No minor has a greater degree than the rows' in all, or a greater norm than the product of theirs.
        self._degree = sum(max(map(len, entries)) - 1 for entries, _ in cleared)
        self._norm = math.prod(sum(map(norm, entries)) for entries, _ in cleared)

    def solve(self, b: Array) -> Array:
        numers, denom = over_common_denominator(b.flat)
        bits = (self._norm * (1 + sum(map(norm, numers)))).bit_length() + 2
        require_memory(_NUMBERS_PER_STATE * self._size * bits * (self._degree + max(map(len, numers)) + 1) // 8)
        base = gmpy2.mpz(1) << bits
        probabilities = _values_at(self._probability, base)
        elimination = Elimination(self._size, self._source, self._after, probabilities, self._work_limit)
        x = elimination.solve(np.array([polynomial_at(numer, base) for numer in numers], object).reshape(b.shape))
        determinant = elimination.determinant() * math.prod(polynomial_at(each, base) for each in self._row_scales)
        denominator = product(digits(determinant.numerator, bits), denom)

        def function(number: Exact) -> RationalFunction:
            self._work_limit.tick()
            return RationalFunction(digits((number * determinant).numerator, bits), denominator)

        return np.asarray(np.frompyfunc(function, 1, 1)(x))


class _SymbolicChain(Chain):
    """A policy's Markov chain on a component whose numbers may be rational functions.

    Only its gain, total and delay make sense.
    """

    def _factor(self, source: Array, after: Array, probability: Array, work_limit: WorkLimit) -> Solver:
        return _PolynomialSystem(self.component.size, source, after, probability, work_limit).solve
