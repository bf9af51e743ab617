"""Exact backward induction and strategy iteration on small components with chance, one after another.

Operations on fractions take most of the time, so a move is worked out only if `rounded` values cannot rule it out.

On a cycle, it takes the steps that `strategy_iteration` would, without that package's arrays. It gives up wherever
endless play could bear on the result, and leaves the component to that package.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import numpy as np

from perfectplay.runtime.numbers import Exact, fraction, to_float
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.backward_induction import meets_unbounded
from perfectplay.solvers.components import Order, branch_offsets
from perfectplay.solvers.exact.rounded import Rounded
from perfectplay.solvers.results import (
    CYCLIC,
    ENDLESS,
    SMALL,
    TIED,
    GraphResults,
    as_floats,
    compared,
    constant_sum,
    is_preferred,
)
from perfectplay.statespace.graph import Graph

_MOST_ROUNDS = 100
_KEPT_FACTORS = 256

_Entries = tuple[tuple[int, int, Exact], ...]  # Of a Markov chain: the source, the next state and the probability.


class ComponentSolver:
    """A solver of a graph's small components in fractions. It must be given the `Rounded` game if that `needs_floats`.

    Its tables are by player, and then by state or by vector.
    """

    def __init__(
        self, graph: Graph, order: Order, results: GraphResults, rounded: Rounded | None, work_limit: WorkLimit
    ) -> None:
        edges, arrays = graph.edges, results.arrays
        self._graph, self._order, self._results = graph, order, results
        self.rounded, self._pruner = rounded, rounded if rounded and rounded.can_prune else None
        # Memoryviews index faster than arrays, and give Python's ints.
        self._first_move, self._first_branch = edges.first_move.data, branch_offsets(edges).data
        self._mover, self._target, self._reward = np.maximum(edges.mover, 0).data, edges.target.data, edges.reward.data
        certain = np.broadcast_to(np.int32(0), edges.first_move[-1])
        self._distribution = (edges.probabilities if len(edges.probabilities) else certain).data
        self._probabilities = graph.numbers.probabilities
        self._payments = list(zip(*graph.numbers.vectors, strict=True))
        self._values = list(arrays.value.T)
        self._floats = [column.data for column in rounded.arrays.value.T] if rounded else []
        self._length, self._choice, self._marks = arrays.length.data, arrays.choice.data, arrays.marks.data
        self._sum = constant_sum(graph, arrays.value[len(graph) :])
        self._solved_to = self._guessed_to = 0  # Places in the order.
        self._solver_of = functools.lru_cache(_KEPT_FACTORS)(functools.partial(_solver_of, work_limit))

    def run(self, first: int, end: int) -> int:
        """Solve components from the place `first` until one passes `end` or is given up on. Return the next place."""
        order, arrays, has_unbounded = self._order, self._results.arrays, bool(self._results.unbounded)
        # Where another method has solved a cycle, endless play may have changed the sum.
        by_others = order.states[self._solved_to : first]
        if self._sum is not None and len(by_others) and (arrays.value[by_others].sum(axis=1) != self._sum).any():
            self._sum, self._guessed_to = None, 0
        states, sizes, place = order.states.data, order.size.data, first
        while place < end:
            size = sizes[place] if sizes else 0
            members = states[place : place + max(size, 1)] if size > 1 or has_unbounded else ()
            if has_unbounded and any(meets_unbounded(self._graph.edges, arrays, state) for state in members):
                break
            if size == 0:
                self._back_up(place, states[place])
            elif size == 1:
                if not self._back_up_loop(states[place]):
                    break
            elif size > SMALL or not self._iterate(place, members, self._first_policy(members, place, end)):
                break
            place += size or 1
        self._solved_to = place
        return place

    def _moves(self, state: int) -> Sequence[int]:
        return range(self._first_move[state], self._first_move[state + 1])

    def _worth(self, move: int, player: int) -> Exact:
        """Return what a move is worth to a player."""
        values, target, reward, branch = self._values[player], self._target, self._reward, self._first_branch[move]
        total: Exact = 0
        for probability in self._probabilities[self._distribution[move]]:
            after = values[target[branch]]
            if reward and reward[branch]:
                after = after + self._payments[player][reward[branch]]
            if after:
                total = total + probability * after if total else probability * after
            branch += 1
        return total

    def _best(self, moves: Sequence[int], mover: int, worth: Callable[[int, int], Exact]) -> tuple[list[int], Exact]:
        """Return those of the moves that are worth the most to the mover, and that worth."""
        worths = [worth(move, mover) for move in moves]
        most = max(worths)
        return [move for move, each in zip(moves, worths, strict=True) if each == most], most

    def _preferred(self, best: Sequence[int], mover: int, worth: Callable[[int, int], Exact]) -> tuple[int, int]:
        """Return the best move that the tie rule prefers, and TIED if the best moves differ for another player."""
        preferred, players, mark = best[0], len(self._values), 0
        if len(best) == 1 or self._sum is not None:
            return preferred, mark
        for player in range(players):
            if player != mover and not mark:
                least = worth(preferred, player)
                for move in best[1:]:
                    if for_rival := compared(rival := worth(move, player), least):
                        mark = TIED
                    if is_preferred(0, for_rival if players == 2 else 0, 0):
                        preferred, least = move, rival
        return preferred, mark

    def _write_value(self, state: int, player: int, value: Exact) -> None:
        self._values[player][state] = value
        if self._floats:
            self._floats[player][state] = to_float(value)

    def _back_up(self, place: int, state: int) -> None:
        """Solve the state at this place, which is on no cycle."""
        moves = self._moves(state)
        if not moves:
            for player, payments in enumerate(self._payments):
                self._write_value(state, player, payments[self._graph.edges.payoff[state]])
            return
        if self._pruner and len(moves) > 1:
            self._pruner.prune(place, 1)
            moves = self._pruner.contenders(state)
        move = self._choose(state, moves, self._worth)
        self._length[state] = min(self._length[self._target[self._first_branch[move]]], ENDLESS - 1) + 1

    def _back_up_loop(self, state: int) -> bool:
        """Solve a state that is a cycle by itself, as if each move were repeated. Return False if one only waits."""
        moves = self._moves(state)
        leaving = {move: sum(chance for after, chance in self._branches(move) if after != state) for move in moves}
        if not all(leaving.values()):
            return False
        for values in self._values:
            values[state] = 0  # So a loop adds only its reward.
        self._choose(state, moves, lambda move, player: self._worth(move, player) / fraction(leaving[move]))
        self._length[state] = ENDLESS
        self._marks[state] |= CYCLIC
        return True

    def _choose(self, state: int, moves: Sequence[int], worth: Callable[[int, int], Exact]) -> int:
        """Write a state's value, choice and marks, given some moves that include its best ones. Return its move."""
        mover = self._mover[state]
        if len(moves) == 1:
            move, own, mark = moves[0], worth(moves[0], mover), 0
        else:
            best, own = self._best(moves, mover, worth)
            move, mark = self._preferred(best, mover, worth)
        self._write_value(state, mover, own)
        for player in range(len(self._values)):
            if player != mover:
                self._write_value(state, player, worth(move, player) if self._sum is None else self._sum - own)
        self._choice[state], self._marks[state] = move - self._first_move[state], mark
        return move

    def _branches(self, move: int) -> Iterable[tuple[int, Exact]]:
        """Return the next state and the probability of each branch of a move."""
        targets = self._target[self._first_branch[move] : self._first_branch[move + 1]]
        return zip(targets, self._probabilities[self._distribution[move]], strict=True)

    # Cycles of several states.

    @property
    def _has_one_value(self) -> bool:
        return len(self._values) == 1 or self._sum is not None

    def _first_policy(self, states: Sequence[int], place: int, end: int) -> list[int]:
        """Return the moves that floats choose in the component at this place."""
        first_move, rounded = self._first_move, self.rounded
        if rounded is None or all(first_move[state + 1] - first_move[state] == 1 for state in states):
            return [first_move[state] for state in states]
        if place >= self._guessed_to:
            # Floats may run ahead of the exact values, unless the first policy could decide between equilibria.
            self._guessed_to = rounded.solve(place, end if self._has_one_value else place + 1)
        choice = rounded.arrays.choice.data
        return [first_move[state] + choice[state] for state in states]

    def _iterate(self, place: int, states: Sequence[int], policy: list[int]) -> bool:
        """Solve the cycle at this place by improving a policy and then settling its ties. Return False to give up."""
        rows, movers = {state: row for row, state in enumerate(states)}, [self._mover[state] for state in states]
        seen = set[tuple[int, ...]]()
        while tuple(policy) not in seen and len(seen) < _MOST_ROUNDS:
            seen.add(tuple(policy))
            if not self._evaluate(rows, policy):
                return False
            best = self._best_on_cycle(place, states)
            has_ties = sum(map(len, best)) > len(best)
            if has_ties and not self._has_one_value and self._may_prefer_delay(rows, best):
                return False
            if improving := [row for row, move in enumerate(policy) if move not in best[row]]:
                last = max(movers[row] for row in improving)
                for row in improving:
                    policy[row] = best[row][0] if movers[row] == last else policy[row]
                continue
            if has_ties and _can_stay([[self._rows_after(rows, move) for move in moves] for moves in best]):
                return False
            settled = [self._preferred(moves, mover, self._worth) for moves, mover in zip(best, movers, strict=True)]
            preferred = [move for move, _ in settled]
            if preferred == policy:
                for state, (move, mark) in zip(states, settled, strict=True):
                    self._choice[state], self._marks[state] = move - self._first_move[state], CYCLIC | mark
                    self._length[state] = ENDLESS
                return True
            policy = preferred
        return False

    def _best_on_cycle(self, place: int, states: Sequence[int]) -> list[Sequence[int]]:
        """Return for each state of a cycle the moves that are best for its mover, by the values as they stand."""
        if self._pruner:
            self._pruner.prune(place, len(states))
        return [
            moves if len(moves) == 1 else self._best(moves, self._mover[state], self._worth)[0]
            for state, moves in zip(
                states, map(self._pruner.contenders if self._pruner else self._moves, states), strict=True
            )
        ]

    def _rows_after(self, rows: dict[int, int], move: int) -> list[int]:
        """Return the row that each branch of a move leads to, or -1 if it leaves the component."""
        return [rows.get(after, -1) for after, _ in self._branches(move)]

    def _may_prefer_delay(self, rows: dict[int, int], best: list[Sequence[int]]) -> bool:
        """Return whether a tied move stays in a cycle in which somebody would rather play for ever."""
        if all(-1 in self._rows_after(rows, move) for moves in best if len(moves) > 1 for move in moves):
            return False
        endless = self._graph.numbers.vectors[self._graph.endless]
        return any(values[state] < paid for values, paid in zip(self._values, endless, strict=True) for state in rows)

    def _evaluate(self, rows: dict[int, int], policy: list[int]) -> bool:
        """Write the values of a policy on a cycle. Return False if it can stay there for ever."""
        entries, exits, rewards = [], [], []
        for row, move in enumerate(policy):
            for branch, chance in enumerate(self._probabilities[self._distribution[move]], self._first_branch[move]):
                after = self._target[branch]
                entries.append((row, rows.get(after, -1), chance))
                if after not in rows:
                    exits.append((row, after, chance))
                if self._reward and self._reward[branch]:
                    rewards.append((row, self._reward[branch], chance))
        if (solve := self._solver_of(tuple(entries))) is None:
            return False
        columns: list[list[Exact]] = [[0] * len(rows) for _ in range(len(self._values) if self._sum is None else 1)]
        for terms, tables in ((exits, self._values), (rewards, self._payments)):
            for column, table in zip(columns, tables, strict=False):
                for row, index, chance in terms:
                    if amount := table[index]:
                        column[row] = column[row] + chance * amount if column[row] else chance * amount
        solve(columns)
        if self._sum is not None:
            columns.append([self._sum - value for value in columns[0]])
        states, values = np.fromiter(rows, int), np.fromiter(chain(*columns), object).reshape(-1, len(rows)).T
        self._results.arrays.value[states] = values
        if self.rounded:
            self.rounded.arrays.value[states] = as_floats(values)
        return True


def _solver_of(work_limit: WorkLimit, entries: _Entries) -> Callable[[list[list[Exact]]], None] | None:
    """Return a function that solves x = b + P x in place for a Markov chain, or None if the chain may never leave."""
    from perfectplay.solvers.strategy_iteration.markov_chain import WORK_PER_UNKNOWN, Elimination

    successors: list[list[int]] = [[] for _ in range(entries[-1][0] + 1)]
    for source, after, _ in entries:
        successors[source].append(after)
    if _can_stay([[each] for each in successors]):
        return None
    sources, targets, probabilities = (np.fromiter(each, object) for each in zip(*entries, strict=True))
    elimination = Elimination(len(successors), sources, targets, probabilities, work_limit)

    def solve(columns: list[list[Exact]]) -> None:
        if columns := list(filter(any, columns)):
            elimination.solve_in_place(columns)
            work_limit.spend(WORK_PER_UNKNOWN * len(successors) * len(columns), columns[0][0])

    return solve


def _can_stay(moves: list[list[list[int]]]) -> bool:
    """Return whether some choice of these moves keeps play among their states for ever.

    Each state has a list of moves, and each move is the list of its next states, with -1 for any other.
    """
    staying = set(range(len(moves)))
    while True:
        count = len(staying)
        for state in sorted(staying):
            if not any(map(staying.issuperset, moves[state])):
                staying.remove(state)
        if len(staying) == count:
            return count > 0
