"""What a pure policy is worth as functions of the symbol, and the functions whose signs make it perfect play.

Whether a policy is an equilibrium, and how ties are broken, depends only on which probabilities are 0, and on the
signs of some advantages and totals: its *conditions*. So a policy that the engine finds at one number holds up to the
nearest root of a condition.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve

from perfectplay.engine.effort import Effort
from perfectplay.engine.general.chain import Chain
from perfectplay.engine.general.component import Component, Components, Policy
from perfectplay.engine.general.improve import by_delay, by_gain, by_total, stabilise
from perfectplay.engine.results import UNBOUNDED, GraphResults, Unbounded, blank_arrays
from perfectplay.formulas.functions import Symbolic, reduced
from perfectplay.formulas.linear import SymbolicChain, values_at
from perfectplay.graph import Graph, branch_start
from perfectplay.jit import Array
from perfectplay.rules.numbers import Exact


class Total(NamedTuple):
    """By player. Where the gain per move is not 0, the value is a bias, as in `Unbounded`."""

    value: tuple[Symbolic, ...]
    gain: tuple[Symbolic, ...] | None = None

    def in_lowest_terms(self) -> "Total":
        return Total(tuple(map(reduced, self.value)), self.gain and tuple(map(reduced, self.gain)))


class Evaluation(NamedTuple):
    totals: list[Total]  # By state.
    conditions: list[Symbolic]


class PolicyValues:
    """Evaluates the components of a graph without a discount, each after those that it leads to."""

    def __init__(self, graph: Graph, effort: Effort) -> None:
        self._graph, self._effort = graph, effort
        rows = len(graph) + 1  # The last is where a discount stops play.
        self._results = GraphResults(blank_arrays(rows, graph.players, object))
        self._components = Components(graph, self._results)
        self.totals = [Total((0,) * graph.players)] * rows

    def record(self, state: int, total: Total) -> None:
        self.totals[state] = total
        self._results.arrays.value[state] = total.value
        self._results.arrays.marks[state] = UNBOUNDED if total.gain else 0
        if total.gain:
            self._results.unbounded[state] = Unbounded(total.gain, total.value, (0,) * len(total.gain), ())

    def of_state(self, state: int, choice: int) -> Evaluation:
        """For a state on no cycle, whose next states have no gain. `of_component` gives the same, but more slowly."""
        edges, players = self._graph.edges, range(self._graph.players)
        moves, mover = range(*edges.first_move[state : state + 2].tolist()), int(edges.mover[state])
        if not moves:
            return Evaluation([Total(self._graph.numbers.vectors[edges.payoff[state]])], [])
        value = tuple(self.worth(moves[choice], player) for player in players)
        conditions = list(self._lead_in(value))
        for move in moves:
            if move != moves[choice]:
                conditions.append(self.worth(move, mover) - value[mover])
                if len(players) == 2 and not conditions[-1]:
                    conditions.append(self.worth(move, 1 - mover) - value[1 - mover])
        return Evaluation([Total(value)], conditions)

    def worth(self, move: int, player: int) -> Symbolic:
        edges, numbers = self._graph.edges, self._graph.numbers
        worth: Symbolic = 0
        first = int(branch_start(edges, move))
        for branch, chance in enumerate(numbers.odds[edges.odds[move] if len(edges.odds) else 0], first):
            reward = numbers.vectors[edges.reward[branch]][player] if len(edges.reward) else 0
            worth += chance * (reward + self.totals[edges.target[branch]].value[player])
        return worth

    def of_component(self, states: Array, choice: Array, sample: Exact) -> Evaluation:
        """The engine chose these moves at the `sample`."""
        component = self._components.of(states, exact=True)
        chain = SymbolicChain(component, Policy(component.first_move[:-1] + choice), self._effort)
        value, gain = chain.value, chain.gain
        totals = [
            Total(tuple(row), tuple(gain[place]) if gain is not None and gain[place].any() else None)
            for place, row in enumerate(value)
        ]
        conditions = [*([] if gain is None else gain.flat), *(lead for row in value for lead in self._lead_in(row))]
        for mover in set(component.move_mover[~chain.is_played].tolist()):
            conditions += self._conditions_for(mover, chain, sample)
        return Evaluation(totals, conditions)

    def _conditions_for(self, mover: int, chain: Chain, sample: Exact) -> list[Symbolic]:
        component, signs = chain.component, self._graph.endless_signs
        conditions, tied = _advantages(chain, mover)
        if len(tied) and component.players == 2:
            conditions += component.advantage(tied, 1 - mover, chain.total, component.paid).gain.tolist()
        if component.lasting[tied].any() and not (signs and signs[mover]):
            conditions += self._against_stalls(mover, chain, sample)
        return conditions

    def _against_stalls(self, mover: int, chain: Chain, sample: Exact) -> list[Symbolic]:
        """Tied moves may let play go on for ever. The mover's best reply must stay the best, and gain nothing."""
        plain = Chain(_component_at(chain.component, sample), chain.policy, self._effort)
        policy = stabilise(plain, self._effort, [mover]).chain.policy
        reply = chain if policy is chain.policy else SymbolicChain(chain.component, policy, self._effort)
        conditions, tied = _advantages(reply, mover)
        if len(lasting := tied[chain.component.lasting[tied]]):
            conditions += by_delay(reply, lasting, mover).gain.tolist()
        return [*conditions, *reply.total[:, mover], *(reply.total - chain.total)[:, mover]]

    def _lead_in(self, value: Sequence[Symbolic]) -> Iterator[Symbolic]:
        """Without chance, who is ahead decides who hurries."""
        if len(value) == 2 and not self._graph.has_chance:
            yield value[0] - value[1]


def _advantages(chain: Chain, mover: int) -> tuple[list[Symbolic], Array]:
    """Of the mover's unplayed moves, by the first term that is not always 0; and the moves for which all are."""
    moves = np.flatnonzero(~chain.is_played & (chain.component.move_mover == mover))
    advantages: list[Symbolic] = []
    for term in (by_total,) if chain.gain is None else (by_gain, by_total):
        if len(moves):
            gain = term(chain, moves, mover).gain
            advantages, moves = advantages + gain.tolist(), moves[~gain.astype(bool)]
    return advantages, moves


def _component_at(component: Component, sample: Exact) -> Component:
    tables = {name: getattr(component, name) for name in ("probability", "reward", "beyond", "endless", "gain_beyond")}
    return evolve(component, **{name: values_at(each, sample) for name, each in tables.items() if each is not None})
