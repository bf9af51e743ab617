"""Solves any one component, and writes its results: the general path that the kernels fall back on."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from perfectplay.engine.equilibria.search import mixed_candidates, pure_equilibria
from perfectplay.engine.general.certify import certify
from perfectplay.engine.general.chain import Chain
from perfectplay.engine.general.component import Component, Policy, component_of
from perfectplay.engine.general.improve import better_moves, is_equilibrium, stabilise, tied_moves, unplayed
from perfectplay.engine.general.linear import Effort
from perfectplay.engine.general.ties import play_lengths, settle_ties, ties_that_matter
from perfectplay.engine.kernels.iteration import NOTICEABLE, SMALL
from perfectplay.engine.results import (
    CYCLIC,
    ENDLESS,
    EPSILON,
    TIED,
    TINY,
    UNBOUNDED,
    GraphResults,
    Terms,
    Unbounded,
    as_floats,
    terms_of,
)
from perfectplay.errors import NotExactError, UnsolvableError
from perfectplay.graph import Graph, branch_start, runs
from perfectplay.jit import Array
from perfectplay.rules.numbers import fraction, nearest_fraction

_FALLBACK_EFFORT = 2e8


class GeneralSolver:
    """`show` gives a state in the game's words, for errors."""

    def __init__(self, graph: Graph, solved: GraphResults, effort: Effort, show: Callable[[int], str]) -> None:
        self.graph, self.solved, self.effort, self.show = graph, solved, effort, show
        self._terms: dict[Any, Terms] = {}

    def component(self, states: Array, dtype: Any) -> Component:
        if dtype not in self._terms:
            self._terms[dtype] = terms_of(self.graph, dtype, self.solved.scale)
        return component_of(self.graph, self._terms[dtype], self.solved, states)

    def solve(self, states: Array, choice: Array, cyclic: bool) -> None:
        """`states` are in rising order, and `choice` is a first guess at their moves."""
        if self.solved.in_floats:
            chain, value, error = self._in_floats(states, choice)
            self.solved.results.error[states] = error
        else:
            chain = self._exactly(states, choice, self.effort)
            value = chain.value
        self._write(states, chain, value, cyclic)

    def _exactly(self, states: Array, choice: Array, effort: Effort) -> Chain:
        component = self.component(states, object)
        timed = self.graph.players == 2 and not self.graph.has_chance and not self.solved.in_floats
        exit_length = self.solved.results.length[self._targets(states)] if timed else None
        if chain := _pure(component, choice, exit_length, effort):
            return chain
        floats, irrational = component.floats, False
        for policy in mixed_candidates(floats, effort):
            if chain := _rational(component, policy, effort):
                return chain
            if irrational := _verified(floats, policy, np.zeros(len(floats.after)), effort) is not None:
                break
        if irrational and not self.solved.in_floats:
            raise NotExactError(
                f"the subgame with the states {self._listed(states)} has no pure equilibrium that was found, "
                "and its mixed one may be irrational; solve with exact=False (--float)"
            )
        raise self._unsolvable(states)

    def _in_floats(self, states: Array, choice: Array) -> tuple[Chain, Array, Array]:
        component, effort = self.component(states, np.float64), self.effort
        exit_error = np.where(component.after < 0, self.solved.results.error[self._targets(states)], 0.0)
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            if chain := _pure(component, choice, None, effort):
                choice = chain.policy.moves - component.first_move[:-1]
                proved = certify(chain, exit_error, effort)
                if proved and (len(states) > SMALL or _is_close(*proved, exit_error)):
                    return chain, *proved
            else:
                for policy in mixed_candidates(component, effort):
                    if found := _verified(component, policy, exit_error, effort):
                        return found
        # Solved exactly from the floats around it, a component adds nothing to their error but one rounding.
        try:
            chain = self._exactly(states, choice, Effort(effort.monitor, _FALLBACK_EFFORT))
        except NotExactError:
            raise UnsolvableError(
                f"floats cannot prove an error bound for the {len(states):,} states that include "
                f"{self._listed(states)}; solve with exact=True (--exact)"
            ) from None
        value = as_floats(chain.value)
        return (
            chain,
            value,
            (exit_error.max() + EPSILON * abs(value).max() + TINY) * np.full(len(states), 1 + 2 * EPSILON),
        )

    def _write(self, states: Array, chain: Chain, value: Array, cyclic: bool) -> None:
        solved, component, policy = self.solved, chain.component, chain.policy
        strays = np.flatnonzero(chain.drift.any(axis=1))
        if len(strays):
            self._write_unbounded(states, chain, strays)
            value = value.copy()
            value[strays] = 0
        if solved.results.value.dtype.kind == "i" and policy.weights is not None:
            solved.results = solved.results._replace(value=solved.results.value.astype(object))
        results = solved.results
        results.value[states] = value if results.value.dtype.kind != "i" else np.frompyfunc(int, 1, 1)(value)
        moves = component.switched(component.first_move[:-1], policy.moves)
        results.choice[states] = moves - component.first_move[:-1]
        if not self.graph.has_chance and policy.weights is None:
            results.length[states] = play_lengths(component, moves, results.length[self._targets(states)])[moves]
        else:
            results.length[states] = ENDLESS
        results.marks[states] = CYCLIC * cyclic
        results.marks[states[strays]] |= UNBOUNDED
        results.marks[states[ties_that_matter(chain)]] |= TIED
        if policy.weights is not None:
            for move, weight in zip(policy.moves.tolist(), policy.weights.tolist(), strict=True):
                state = component.owner[move]
                if weight != 1:
                    solved.mixed.setdefault(int(states[state]), {})[move - int(component.first_move[state])] = weight

    def _write_unbounded(self, states: Array, chain: Chain, strays: Array) -> None:
        component, targets, value = chain.component, self._targets(states), chain.value
        cycles: dict[int, tuple[int, ...]] = {}
        for origin in strays.tolist():
            path, state = {origin: 0}, origin
            while state not in cycles:
                branches = chain.branches_from(state)
                after = component.after[branches]
                drifting = np.where(
                    after >= 0,
                    chain.drift[after].any(axis=1),
                    self.solved.results.marks[targets[branches]] & UNBOUNDED > 0,
                )
                # A way out is followed first, and otherwise the way to a closed class.
                ranks = drifting * (1 + 2 * (after < 0) + (chain.closed[after] >= 0))
                branch = branches[ranks.argmax()]
                state = int(component.after[branch])
                if state < 0:
                    state = origin
                    cycles[state] = self.solved.unbounded[int(targets[branch])].cycle
                elif state in path:
                    cycles[state] = tuple(states[list(path)[path[state] :]].tolist())
                else:
                    path[state] = len(path)
            cycles.update(dict.fromkeys(path, cycles[state]))
            gain = (0,) * component.players if chain.gain is None else tuple(chain.gain[origin])
            record = Unbounded(gain, tuple(value[origin]), tuple(chain.drift[origin].tolist()), cycles[origin])
            self.solved.unbounded[int(states[origin])] = record

    def _targets(self, states: Array) -> Array:
        edges = self.graph.edges
        first, end = (branch_start(edges, edges.first_move[each]) for each in (states, states + 1))  # type: ignore[arg-type]
        return edges.target[runs(first, end)]  # type: ignore[arg-type]

    def _listed(self, states: Array) -> str:
        return "; ".join(map(self.show, states[:3].tolist())) + ("; ..." if len(states) > 3 else "")

    def _unsolvable(self, states: Array) -> UnsolvableError:
        return UnsolvableError(
            f"no stationary equilibrium, pure or mixed, was found in the cycle with the states {self._listed(states)}. "
            "Where interests are not opposed, there may be none"
        )


def _pure(component: Component, choice: Array, exit_length: Array | None, effort: Effort) -> Chain | None:
    chain, settled = stabilise(Chain(component, Policy(component.first_move[:-1] + choice), effort), effort)
    found = chain if settled or is_equilibrium(chain, effort) else next(pure_equilibria(component, effort), None)
    return found and settle_ties(found, exit_length, effort)


def _verified(
    component: Component, policy: Policy, exit_error: Array, effort: Effort
) -> tuple[Chain, Array, Array] | None:
    """A mixed policy in floats, with its values and errors, if no deviation gains more than rounding."""
    with suppress(np.linalg.LinAlgError):
        chain = Chain(component, policy, effort)
        if (proved := certify(chain, exit_error, effort)) and _is_close(*proved, exit_error):
            return chain, *proved
    return None


def _is_close(value: Array, error: Array, exit_error: Array) -> bool:
    return bool(error.max() - exit_error.max() <= NOTICEABLE * max(1.0, abs(value).max()))


def _rational(component: Component, policy: Policy, effort: Effort) -> Chain | None:
    """The policy with simple fractions for weights, if that is exactly an equilibrium."""
    assert policy.weights is not None
    weights = np.array([nearest_fraction(weight, 10**6) for weight in policy.weights.tolist()], object)
    starts = np.flatnonzero(np.diff(component.owner[policy.moves], prepend=-1))
    if (np.add.reduceat(weights, starts) != fraction(1)).any():
        return None
    chain = Chain(component, Policy(policy.moves, weights), effort)
    movers = component.mover[component.owner]
    if (
        chain.drift.any()
        or component.advantage(policy.moves, movers[policy.moves], chain.total, component.paid)[0].any()
    ):
        return None
    tied, played = tied_moves(chain), ~unplayed(chain)
    for player in set(movers.tolist()):
        labels, staying = component.end_components(played | (tied & (movers == player)))
        stalls = (chain.total[labels >= 0, player] < 0).any() or (staying & ~component.quiet).any()
        if stalls or len(better_moves(chain, player, patient=False)):
            return None
    return chain
