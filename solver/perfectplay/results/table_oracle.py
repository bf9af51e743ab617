"""The oracle of a game that was solved state by state, and how it finds the policy among a state's own moves.

The solver chose a move by its place in a list. That list may have been another state's, which `canonical` merged with
this one, or it may have been in another order, because it came from a set. In a simultaneous game, only values are
kept off cycles, so a query solves the state's matrix game again, unless it is large.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Self

import numpy as np

from perfectplay.errors import StoreError, brief
from perfectplay.results.matrix import Matrix, MixedStrategy, SolvedMatrix
from perfectplay.results.oracle import (
    WIN,
    may_hold_a_set,
    with_sets_rebuilt,
)
from perfectplay.results.table import Colouring, GraphTable, ResultTable, cell_colour, signature
from perfectplay.results.table_values import TableValues
from perfectplay.rules.base import BOTH, CHANCE, Move, State
from perfectplay.rules.states import typed_key
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.turns import MovesByPlayer, joint_moves, joint_weights, moves_or_none, simultaneous_view
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact, Number, Vector, to_float
from perfectplay.runtime.progress import monitoring
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.results import CYCLIC, ENDLESS, MixedProfile, StateResult, tie_width

_MOST_STRATEGIES_KEPT = 100_000
MANY_STATES = 2_000  # From this many states on, machine code finds the mixed strategies.


class TableOracle(TableValues):
    """The oracle of a game that was solved state by state."""

    def __init__(self, view: View, starts: list[State], exact: bool, table: ResultTable) -> None:
        super().__init__(view, starts, exact, table)
        self._recent_strategies: dict[State, tuple[MixedStrategy, MixedStrategy]] = {}
        self.solved_ahead: dict[int, SolvedMatrix] = {}  # By state number. `solving_ahead` fills it.

    def for_view(self, view: View) -> Self:
        twin = super().for_view(view)
        twin._recent_strategies, twin.solved_ahead = {}, {}
        return twin

    def policy(self, state: State) -> dict[Move, Number]:
        self.require_solved(state)
        return self.play(state)

    def play(self, state: State) -> dict[Move, Number]:
        return joint_weights(*self.mixed_strategies(state)) if self.is_simultaneous else policy_in(self, state)

    def mixed_strategies(self, state: State) -> tuple[MixedStrategy, MixedStrategy]:
        key = typed_key(state) if self.needs_identical_states else state
        if (strategies := self._recent_strategies.get(key)) is None:
            if len(self._recent_strategies) >= _MOST_STRATEGIES_KEPT:
                self._recent_strategies.clear()
            solved = self._ready(state)
            strategies = self._recent_strategies[key] = solved.strategies if solved else _strategies_in(self, state)
        return strategies

    def matrix(self, state: State) -> Matrix:
        self.require_solved(state)
        if solved := self._ready(state):
            return solved.matrix
        by_player = simultaneous_view(self.view).moves_by_player(state)
        return Matrix.of(by_player, _worths(self, state, by_player))

    def _ready(self, state: State) -> SolvedMatrix | None:
        number = self.number_of(state) if self.solved_ahead else None
        return None if number is None else self.solved_ahead.get(number)


def _effect(view: View, option: Option) -> frozenset[tuple[tuple[State, Vector], Exact]]:
    """Return what a move does, up to symmetry. Two moves match if their effects are equal."""
    chances: dict[tuple[State, Vector], Exact] = defaultdict(int)
    for branch, probability in enumerate(view.numbers.probabilities[option.probabilities]):
        reward = view.numbers.vectors[option.rewards[branch] if option.rewards else 0]
        chances[view.canonical_state(option.states[branch]), reward] += probability
    return frozenset(chances.items())


def rounding_in(oracle: TableOracle, result: StateResult, options: list[Option]) -> float:
    """Return how far the values of these moves may be from those that the solver used for the state's value."""
    if not oracle.in_floats:
        return 0
    vectors = [result.value, *(oracle.view.numbers.vectors[reward] for option in options for reward in option.rewards)]
    return tie_width(result.error, max(abs(to_float(number)) for vector in vectors for number in vector))


def policy_in(oracle: TableOracle, state: State) -> dict[Move, Number]:
    """Return the policy in a solved state of a game of turns, even where its total is not finite."""
    state = with_sets_rebuilt(state)
    return policy_at(oracle, *oracle.look_up(state), state)


def policy_at(oracle: TableOracle, index: int, is_equal: bool, state: State) -> dict[Move, Number]:
    """Return what `policy_in` does, given what `look_up` has said of a state whose sets have been rebuilt."""
    view, result = oracle.view, oracle.table.result(index)
    if view.turn(state) == CHANCE or not (moves := view.moves(state)):
        return {}
    if is_equal and oracle.table.keeps_order:
        may_reorder = may_hold_a_set(state) or view.dependencies.tells_equal_values_apart
        if not may_reorder or view.moves(oracle.states[index]) == moves:
            return {moves[place]: weight for place, weight in result.moves.items()}
    finder = _MoveFinder(oracle, state, result, moves)
    if not (result.marks & CYCLIC or oracle.in_floats or result.unbounded):
        # Exactly and off cycles, a move is known by its results.
        return {finder.first_with(result.value, result.length).move: 1}
    chosen = finder.stored(oracle.table.signatures(index))
    if len(chosen) == 1 and finder.any_equal_will_do(chosen[0]):
        return {finder.first_with(oracle.worth(chosen[0]), result.length, like=chosen[0]).move: 1}
    return {option.move: weight for option, weight in zip(chosen, result.moves.values(), strict=True)}


def quickest_among(oracle: TableOracle, state: State, best: Sequence[Move]) -> Move:
    """Return the policy's move, given a state's best moves in listed order. The game must be exact and acyclic."""
    result = oracle.result(state)
    return _MoveFinder(oracle, state, result, best).first_with(result.value, result.length).move


class _MoveFinder:
    """A search among one state's own moves for those that the solver chose."""

    def __init__(self, oracle: TableOracle, state: State, result: StateResult, moves: Sequence[Move]) -> None:
        self._oracle, self._view, self._state = oracle, oracle.view, state
        self._result, self._moves = result, moves
        has_lengths = oracle.has_outcomes and not result.unbounded and not oracle.in_floats
        self._length_matters = has_lengths and result.value[0] != result.value[1]

    @functools.cached_property
    def _options(self) -> list[Option]:
        return [self._view.option(self._state, move) for move in self._moves]

    def first_with(self, value: Vector, length: int, like: Option | None = None) -> Option:
        """Return the first move with these results, so that ties go by the state's own order, whichever was solved."""
        oracle = self._oracle
        for move in self._moves:
            option = self._view.option(self._state, move)
            targets = list(map(oracle.index, option.states))
            if oracle.worth(option, targets) != value:
                continue
            if like and self._pays_nothing_on_a_cycle(option) != self._pays_nothing_on_a_cycle(like):
                continue
            if not self._length_matters or min(oracle.table.result(targets[0]).length + 1, ENDLESS) == length:
                return option
        raise _mismatch(oracle, self._state)

    def any_equal_will_do(self, chosen: Option) -> bool:
        """Return whether no move with the same results could trap play in a cycle that does not achieve them."""
        oracle, view, result = self._oracle, self._view, self._result
        if result.unbounded or not result.marks & CYCLIC:
            return not result.unbounded  # Off cycles, play cannot come back.
        if oracle.has_chance or oracle.in_floats:
            return False
        if self._length_matters and result.length != ENDLESS:
            # Each move shortens what is left. But a loser's length counts on the winner to hurry.
            return oracle.outcome(self._state) == WIN or not self._winner_may_prefer_endless_play()
        if view.methods.has_rewards:  # A cycle of tied moves would have to cost nothing in all.
            return view.players == 1 and oracle.table.has_only_costs and not self._pays_nothing_on_a_cycle(chosen)
        # Endless play achieves this value too.
        is_as_good = not view.endless_signs and result.value == view.numbers.vectors[view.endless]
        return is_as_good and oracle.uniqueness.unique is True

    def _winner_may_prefer_endless_play(self) -> bool:
        view, winner = self._view, 1 - self._view.turn(self._state)
        if view.methods.has_rewards or view.endless_signs:
            return True
        return view.numbers.vectors[view.endless][winner] > self._result.value[winner]

    def _pays_nothing_on_a_cycle(self, option: Option) -> bool:
        return bool(self._result.marks & CYCLIC) and not any(any(self._view.numbers.vectors[r]) for r in option.rewards)

    def stored(self, signatures: list[int] | None) -> list[Option]:
        """Return the moves that match those which the solver chose, by their signatures if the table has any."""
        view, key = self._view, self._oracle.canonical_state(self._state)
        is_canonical = self._oracle.number_of(self._state) is not None
        theirs = self._options if is_canonical else [view.option(key, move) for move in view.moves(key)]
        known = {self._signature(option): option for option in reversed(theirs)} if signatures else {}
        if signatures and known.keys() >= set(signatures):
            chosen = [known[each] for each in signatures]
        elif self._oracle.table.may_be_of_other_code:
            chosen = self._by_place(theirs)
        else:
            raise _mismatch(self._oracle, self._state)
        if theirs is self._options:
            return chosen
        own = {_effect(view, option): option for option in reversed(self._options)}
        if any(_effect(view, option) not in own for option in chosen):
            raise _mismatch(self._oracle, self._state)
        return [own[_effect(view, option)] for option in chosen]

    def _signature(self, option: Option) -> int:
        return signature(
            self._view.numbers, option.probabilities, map(self._oracle.index, option.states), option.rewards
        )

    def _by_place(self, options: list[Option]) -> list[Option]:
        """Return the stored moves by their places, for want of signatures. If one is worse now, take the best."""
        oracle, result, mover = self._oracle, self._result, self._view.turn(self._state)
        chosen = [options[place] for place in result.moves if place < len(options)]
        if len(chosen) == len(result.moves) and (result.unbounded or all(map(self._is_as_stored, chosen))):
            return chosen
        if len(result.moves) == 1 and not result.unbounded and (others := list(filter(self._is_as_stored, options))):
            return [max(others, key=lambda option: oracle.worth(option)[mover])]
        raise StoreError(f"the moves of {brief(self._state)} are not those that were stored; solve anew")

    def _is_as_stored(self, option: Option) -> bool:
        """Return whether a move is worth the state's value: to its mover and, in a pure strategy, to everybody."""
        oracle, result = self._oracle, self._result
        players = range(self._view.players) if len(result.moves) == 1 else [self._view.turn(self._state)]
        worth, tolerance = oracle.worth(option), rounding_in(oracle, result, [option])
        return all(abs(worth[player] - result.value[player]) <= tolerance for player in players)


def _mismatch(oracle: TableOracle, state: State) -> Exception:
    """Return the error for a state whose moves are not those that were solved."""
    view, key = oracle.view, oracle.canonical_state(state)
    if key != state:
        problem = f"gave {brief(key)}, whose moves do not match; pp.check(game) shows how"
        return view.calls.breach("canonical", (state,), problem)
    return view.calls.breach(
        "moves", (state,), "does not give the moves that were solved; equal states must play alike"
    )


def cells_of(view: View, state: State, by_player: MovesByPlayer) -> list[Option]:
    """Return the joint moves of a state with their branches, row by row."""
    return [view.option(state, joint) for joint in joint_moves(by_player)]


def _strategies_in(oracle: TableOracle, state: State) -> tuple[MixedStrategy, MixedStrategy]:
    """Return each player's optimal mixed strategy, which is empty for a player who has no moves."""
    view, index, state = simultaneous_view(oracle.view), oracle.index(state), with_sets_rebuilt(state)
    by_player = view.moves_by_player(state)
    if (stored := oracle.table.mixed_strategies(index)) is not None and any(by_player):
        by_place = _placed(oracle, state, stored)
    elif (table := table_with_cells(oracle, state, index, by_player)) and index in table.results.large_strategies:
        by_place = table.results.large_strategies[index]
    elif view.turn(state) == BOTH:
        from perfectplay.solvers.matrix_games.exact import optimal_strategies

        entries = _worths(oracle, state, by_player)[:, 0].reshape(len(by_player[0]), -1)
        with monitoring(None) as monitor:
            by_place = optimal_strategies(entries, WorkLimit(monitor), is_frequent=len(oracle.states) >= MANY_STATES)
    else:
        (joint,) = policy_in(oracle, state) or [(None, None)]
        return {joint[0]: 1} if by_player[0] else {}, {joint[1]: 1} if by_player[1] else {}  # type: ignore[index]
    return strategies_by_move(by_player, by_place)


def strategies_by_move(by_player: MovesByPlayer, by_place: MixedProfile) -> tuple[MixedStrategy, MixedStrategy]:
    """Return each player's mixed strategy by their moves, given it by the places of those."""
    first, second = (
        {moves[place]: weight for place, weight in strategy.items() if moves}
        for moves, strategy in zip(by_player, by_place, strict=True)
    )
    return first, second


def table_with_cells(oracle: TableOracle, state: State, index: int, by_player: MovesByPlayer) -> GraphTable | None:
    """Return the oracle's table if its graph has this state's joint moves, in their order and with none repeated."""
    table = oracle.table
    is_as_solved = table.keeps_order and oracle.number_of(state) is not None and not may_hold_a_set(state)
    if not (is_as_solved and isinstance(table, GraphTable) and all(by_player)) or table.results.unbounded:
        return None
    first, end = table.graph.edges.first_move[index : index + 2]
    return table if end - first == len(by_player[0]) * len(by_player[1]) else None


def _worths(oracle: TableOracle, state: State, by_player: MovesByPlayer) -> Array:
    """Return the values by joint move and player. The graph is far quicker than the rules, if it has these moves."""
    if table := table_with_cells(oracle, state, index := oracle.index(state), by_player):
        return table.worths(index)
    listed = list(map(oracle.worth, cells_of(oracle.view, state, by_player)))
    return np.array(listed, float if oracle.in_floats else object)


def _placed(oracle: TableOracle, state: State, by_colour: MixedProfile) -> MixedProfile:
    """Return mixed strategies by the places of a state's moves, given them by colour class."""
    view = simultaneous_view(oracle.view)
    by_player = view.moves_by_player(state)
    cells = [
        cell_colour(view.numbers, cell.probabilities, map(oracle.index, cell.states), cell.rewards)
        for cell in cells_of(view, state, by_player)
    ]
    if strategies := Colouring.of(cells, len(moves_or_none(by_player[1]))).by_place(by_colour):
        return strategies
    if oracle.table.may_be_of_other_code and oracle.canonical_state(state) == state:
        raise StoreError(f"the moves of {brief(state)} are not those that were stored; solve anew")
    raise _mismatch(oracle, state)
