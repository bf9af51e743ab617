"""The oracle of a game that was solved state by state, and how it finds the policy among a state's own moves.

The solver chose a move by its place in a list. That list may have been another state's, which `canonical` merged with
this one, or it may have been in another order, because it came from a set. In a simultaneous game, only values are
kept off cycles, so a query solves the state's matrix game again, unless it is large.
"""

import functools
import operator
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

import numpy as np

from perfectplay.errors import Error, StoreError, UnsolvableError, brief
from perfectplay.results.matrix import Matrix, MixedStrategy
from perfectplay.results.oracle import (
    LOSS,
    PLAIN_CLASSES,
    WIN,
    Oracle,
    Outcome,
    Selection,
    limit_of,
    may_hold_a_set,
    outcome_of,
    with_sets_rebuilt,
)
from perfectplay.results.table import Colouring, GraphTable, ResultTable, cell_colour, signature
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import BOTH, CHANCE, Move, State, is_hashable
from perfectplay.rules.states import are_identical
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.turns import MovesByPlayer, joint_moves, joint_weights, moves_or_none, simultaneous_view
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact, Number, Vector, for_users, to_float
from perfectplay.runtime.progress import LONG_LIST, monitoring, pulsing
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.components import solving_order
from perfectplay.solvers.results import CYCLIC, ENDLESS, FALLS, RISES, MixedProfile, StateResult, tie_width
from perfectplay.solvers.sprague_grundy import NO_VALUE, nim_values
from perfectplay.solvers.uniqueness import Uniqueness
from perfectplay.statespace.backends import explore
from perfectplay.statespace.exploration import Limits, StateList, States, describe_cycle

_MOST_QUICK_NIM_VALUES = 10**7
_MOST_STRATEGIES_KEPT = 100_000
_MOST_CLASSES_KEPT = 1_000
_MANY_STATES = 2_000  # From this many states on, machine code finds the mixed strategies.


class TableOracle(Oracle):
    """The oracle of a game that was solved state by state. It reads a `ResultTable`."""

    takes_equal_states = True

    def __init__(self, view: View, starts: list[State], exact: bool, table: ResultTable) -> None:
        super().__init__(view, starts, exact and not table.in_floats)
        self.table, self.in_floats = table, table.in_floats
        self._recent_strategies: dict[State, tuple[MixedStrategy, MixedStrategy]] = {}
        self._own_classes: set[tuple[type, ...]] = set()  # Of flat tuples and their items, as the table gives them.

    @property
    def has_chance(self) -> bool:  # type: ignore[override]
        return self.table.has_chance

    @property
    def states(self) -> States:
        return self.table.states

    @property
    def float_error(self) -> float:  # type: ignore[override]
        return self.table.float_error

    @property
    def uniqueness(self) -> Uniqueness:  # type: ignore[override]
        found = self.table.uniqueness
        if found.state is None or not self.reach or (selection := self.selection(if_quick=True)) is None:
            return found
        return Uniqueness(None) if selection.place_of(found.state) is None else found

    def selection(self, if_quick: bool = False) -> Selection | None:
        selection = super().selection(if_quick)
        return self.table.listed if selection is None and not self.reach else selection

    def may_be_endless(self) -> bool:
        return self.table.may_be_endless()

    def for_view(self, view: View) -> Self:
        twin = super().for_view(view)
        twin.table, twin._recent_strategies = self.table.for_other_code(), {}
        vars(twin).pop("_whole_nim_values", None)
        return twin

    def has_moves_as_solved(self, state: State) -> bool:
        if not self.is_perfect_play:
            return False
        with suppress(Error):
            state = self.starts[0] if state is START else state
            return self.table.is_as_solved(self.view, state, self.index(state))
        return False

    def needs_no_rules(self, state: State) -> bool:
        if not self.is_perfect_play or not is_hashable(state) or (index := self.states.find(state)) is None:
            return False
        return not self.has_outcomes or self.view.methods.turn is None or self.table.mover_at(index) is not None

    def index(self, state: State) -> int:
        """Return a state's number in the table."""
        index = self.table.states.find(self.canonical_state(state))
        if index is None:
            raise self.unknown(state)
        return index

    def look_up(self, state: State) -> tuple[int, bool]:
        """Return a state's number, and whether the solved state equals it, and is not just equivalent.

        The state need not be `located`. The game's `canonical` is called only if it was not solved itself.
        """
        try:
            hash(state)
        except TypeError:
            return self.index(state), False
        if (index := self.table.states.find(state)) is None:
            return self.index(with_sets_rebuilt(state)), False
        return index, True

    def locate(self, given: State) -> tuple[State, int]:
        """Return what `located` does, with the state's number, by one look-up."""
        state = self.state_for(given)
        index, is_equal = self.look_up(state)
        return self.own_form_at(index, state) if is_equal else with_sets_rebuilt(state), index

    def own_form_at(self, index: int, state: State) -> State:
        """Return a state that equals the one with this number in the form that the rules take."""
        if not isinstance(state, tuple):
            return with_sets_rebuilt(state)
        if type(states := self.table.states) is StateList:
            return with_sets_rebuilt(states[index])
        if (classes := (type(state), *map(type, state))) in self._own_classes:
            return state
        own = states[index]
        # Making a state from its row is slow. A layout gives all plain items in one place the same class.
        is_flat = PLAIN_CLASSES.issuperset(classes[1:]) and not hasattr(state, "__dict__")
        if is_flat and len(self._own_classes) < _MOST_CLASSES_KEPT and self.table.layout and are_identical(own, state):
            self._own_classes.add(classes)
        return with_sets_rebuilt(own)

    def result(self, state: State) -> StateResult:
        """Return the results of a state, or raise UnsolvableError if its total is not finite."""
        index = self.index(state)
        if (result := self.table.result(index)).unbounded:
            raise self._diverges(index, state)
        return result

    def value(self, state: State) -> Vector:
        index, _ = self.look_up(state)
        return self.table.value_at(index) or self.value_at(index, state)  # The second raises the error.

    def value_at(self, index: int, state: State) -> Vector:
        """Return the value of a state whose number is known."""
        if (value := self.table.value_at(index)) is None:
            raise self._diverges(index, state)
        return value

    def outcome(self, state: State) -> Outcome | None:
        index, is_equal = self.look_up(state)
        return self.outcome_at(index, state, is_equal)

    def outcome_at(self, index: int, state: State, is_equal: bool = False) -> Outcome | None:
        """Return the outcome of a state, given what `look_up` has said of it."""
        table, view = self.table, self.view
        value = table.value_at(index) or self.value_at(index, state)
        if not self.has_outcomes:
            return None
        mover = 0 if view.methods.turn is None else table.mover_at(index) if is_equal else None
        if mover is None:
            mover = view.turn(self.own_form_at(index, state) if is_equal else with_sets_rebuilt(state))
        own = value[mover]
        return outcome_of(own - value[1 - mover], self._tolerance_at(index, own) if self.in_floats else 0)

    def worth(self, option: Option, targets: Sequence[int] = (), *, by_chance: bool = False) -> Vector:
        """Return the value of a move. `targets` may give its next states' numbers. Chance's turn has no discount."""
        view, table = self.view, self.table
        _, probabilities, states, rewards = option
        players, discount = view.seat_order(moves_made=1), 1 if by_chance else view.discount
        if not (probabilities or rewards or self.in_floats) and discount == 1:  # It is worth what it leads to.
            targets = targets or (self.index(states[0]),)
            if (value := table.value_at(targets[0])) is not None:
                return value[players]
        chances: Sequence[Number] = view.numbers.probabilities[probabilities]
        paid: Sequence[Vector] = [view.numbers.vectors[reward] for reward in rewards]
        total: list[Number] = [0] * view.players
        drift, nothing = [0] * view.players, tuple(total)
        if self.in_floats:
            discount, chances = to_float(discount), tuple(map(float, chances))
            paid = [for_users(reward, exact=False) for reward in paid]
        for branch, probability in enumerate(chances):
            index = targets[branch] if targets else self.index(states[branch])
            if (value := table.value_at(index)) is None:
                value, *_, unbounded = table.result(index)
                if unbounded and discount:
                    drift = list(map(operator.or_, drift, unbounded.drift))
            reward = paid[branch] if paid else nothing
            for player, after in enumerate(value[players]):
                total[player] += probability * (reward[player] + discount * after)
        if not any(drift):
            return tuple(total)
        return tuple(limit_of(kind) if kind else number for number, kind in zip(total, drift, strict=True))

    def tolerance(self, state: State) -> float:
        if not self.in_floats:
            return 0
        index = self.index(state)
        return self._tolerance_at(index, self.value_at(index, state)[max(self.view.turn(state), 0)])

    def _tolerance_at(self, index: int, movers_value: Number) -> float:
        return tie_width(self.table.result(index).error, float(movers_value)) if self.in_floats else 0

    def best_moves(self, state: State) -> list[Move]:
        if self.is_simultaneous or not self.is_perfect_play:
            return super().best_moves(state)
        return self.best_moves_at(self.index(state), state)

    def best_moves_at(self, index: int, state: State) -> list[Move]:
        """Return the best moves of a state whose number is known, in perfect play of a game of turns."""
        view, value = self.view, self.value_at(index, state)
        if (mover := view.turn(state)) == CHANCE:
            return []
        least = value[mover] - self._tolerance_at(index, value[mover])
        moves = dict.fromkeys(view.moves(state))
        listed = moves if len(moves) < LONG_LIST else pulsing(moves)
        return [move for move in listed if self.worth(view.option(state, move))[mover] >= least]

    def remoteness(self, state: State, if_quick: bool = False) -> int | None:
        index, is_equal = self.look_up(state)
        is_decided = self.outcome_at(index, state, is_equal) in (WIN, LOSS)
        return self._length_in(self.table.result(index)) if is_decided else None

    def length(self, state: State) -> int | None:
        return self._length_in(self.result(state))

    def _length_in(self, result: StateResult) -> int | None:
        return None if result.length == ENDLESS or self.in_floats or self.has_chance else result.length

    def is_finite(self, state: State) -> bool:
        return not self.table.result(self.index(state)).unbounded

    def grundy(self, state: State, if_quick: bool = False) -> int | None:
        index, is_equal = self.look_up(state)
        if not self.view.has_nim_values:
            return None
        value = self.table.nim_value(index)
        if value is None:
            if self.outcome_at(index, state, is_equal) == LOSS:
                return 0
            if if_quick and len(self.states) > _MOST_QUICK_NIM_VALUES:
                return None
            states, values = self._whole_nim_values
            value = int(values[states.find(self.states[index])])
        return None if value == NO_VALUE else value

    @functools.cached_property
    def _whole_nim_values(self) -> tuple[States, Array]:
        """The states with their nim-values. On cycles those need the whole graph, which a solve by layers lacks."""
        with monitoring(None) as monitor:
            explored = explore(self.view, self.all_starts, "auto", Limits(None, monitor))
            edges = explored.graph.edges
            return explored.states, nim_values(edges, solving_order(edges.first_move, edges.target))

    def policy(self, state: State) -> dict[Move, Number]:
        self.require_solved(state)
        return self.play(state)

    def play(self, state: State) -> dict[Move, Number]:
        return joint_weights(*self.mixed_strategies(state)) if self.is_simultaneous else policy_in(self, state)

    def mixed_strategies(self, state: State) -> tuple[MixedStrategy, MixedStrategy]:
        if (strategies := self._recent_strategies.get(state)) is None:
            if len(self._recent_strategies) >= _MOST_STRATEGIES_KEPT:
                self._recent_strategies.clear()
            strategies = self._recent_strategies[state] = _strategies_in(self, state)
        return strategies

    def matrix(self, state: State) -> Matrix:
        self.require_solved(state)
        by_player = simultaneous_view(self.view).moves_by_player(state)
        return Matrix.of(by_player, _worths(self, state, by_player))

    def _diverges(self, index: int, state: State) -> UnsolvableError:
        """Return the error that explains why a state has no finite total."""
        unbounded, state = self.table.result(index).unbounded, with_sets_rebuilt(self.own_form(state))
        assert unbounded
        view, cycle = self.view, [self.states[number] for number in unbounded.cycle]
        drifting = [(player, drift) for player, drift in enumerate(unbounded.drift) if drift]
        player, drift = next((each for each in drifting if view.endless_signs and each[1] == FALLS), drifting[0])
        harm = "endless play is worth that" if view.endless_signs[player:][:1] == (-1,) else "the moves cost for ever"
        what = {RISES: "infinite", FALLS: "minus infinity"}.get(drift, "undefined")
        whose = f" of player {player} (counting from 0)" if view.players > 1 else ""
        if drift != FALLS:
            cause = "play goes round a cycle that pays rewards for ever"
        elif view.players == 1:  # A way that is sure to end would have been preferred.
            cause = f"no end can be reached{' for certain' if self.has_chance else ''}, and {harm}"
        else:
            cause = f"no end can be reached against the others' play, and {harm}"
        message = f"from the state {view.show_in_a_line(state)}, the total{whose} is {what}: {cause}."
        with suppress(StopIteration):  # A store's rules may have been rewritten, and have another cycle now.
            message += f"\n{describe_cycle(view, cycle)}"
        return UnsolvableError(message)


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
        theirs = self._options if key == self._state else [view.option(key, move) for move in view.moves(key)]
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
    elif (table := _table_with_cells(oracle, state, by_player)) and index in table.results.large_strategies:
        by_place = table.results.large_strategies[index]
    elif view.turn(state) == BOTH:
        from perfectplay.solvers.matrix_games.exact import optimal_strategies

        entries = _worths(oracle, state, by_player)[:, 0].reshape(len(by_player[0]), -1)
        with monitoring(None) as monitor:
            by_place = optimal_strategies(entries, WorkLimit(monitor), is_frequent=len(oracle.states) >= _MANY_STATES)
    else:
        (joint,) = policy_in(oracle, state) or [(None, None)]
        return {joint[0]: 1} if by_player[0] else {}, {joint[1]: 1} if by_player[1] else {}  # type: ignore[index]
    first, second = (
        {moves[place]: weight for place, weight in strategy.items() if moves}
        for moves, strategy in zip(by_player, by_place, strict=True)
    )
    return first, second


def _table_with_cells(oracle: TableOracle, state: State, by_player: MovesByPlayer) -> GraphTable | None:
    """Return the oracle's table if its graph has this state's joint moves, in their order and with none repeated."""
    table, index = oracle.table, oracle.index(state)
    is_as_solved = table.keeps_order and oracle.canonical_state(state) == state and not may_hold_a_set(state)
    if not (is_as_solved and isinstance(table, GraphTable) and all(by_player)) or table.results.unbounded:
        return None
    first, end = table.graph.edges.first_move[index : index + 2]
    return table if end - first == len(by_player[0]) * len(by_player[1]) else None


def _worths(oracle: TableOracle, state: State, by_player: MovesByPlayer) -> Array:
    """Return the values by joint move and player. The graph is far quicker than the rules, if it has these moves."""
    if table := _table_with_cells(oracle, state, by_player):
        return table.worths(oracle.index(state))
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
