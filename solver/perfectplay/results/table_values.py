"""Looks states up in a table of results, and gives their values, their outcomes and the values of their moves."""

import functools
import operator
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from perfectplay.errors import Error, UnknownStateError, UnsolvableError
from perfectplay.results.oracle import (
    LOSS,
    PLAIN_CLASSES,
    WIN,
    Oracle,
    Outcome,
    Selection,
    limit_of,
    outcome_of,
    with_sets_rebuilt,
)
from perfectplay.results.table import ResultTable
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import CHANCE, Move, State, is_hashable
from perfectplay.rules.states import are_identical
from perfectplay.rules.views.base import Option, View
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number, Vector, for_users, to_float
from perfectplay.runtime.progress import LONG_LIST, monitoring, pulsing
from perfectplay.solvers.components import solving_order
from perfectplay.solvers.results import ENDLESS, FALLS, RISES, StateResult, tie_width
from perfectplay.solvers.sprague_grundy import NO_VALUE, nim_values
from perfectplay.solvers.uniqueness import Uniqueness
from perfectplay.statespace.backends import explore
from perfectplay.statespace.exploration import Limits, StateList, States, describe_cycle

_MOST_QUICK_NIM_VALUES = 10**7
_MOST_CLASSES_KEPT = 1_000


class TableValues(Oracle):
    """The part of a `TableOracle` that needs no policy. It reads a `ResultTable`."""

    takes_equal_states = True

    def __init__(self, view: View, starts: list[State], exact: bool, table: ResultTable) -> None:
        super().__init__(view, starts, exact and not table.in_floats)
        self.table, self.in_floats = table, table.in_floats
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
        twin.table = self.table.for_other_code()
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
        return self.is_perfect_play and self.needs_no_turn and self.number_of(state) is not None

    @property
    def needs_no_turn(self) -> bool:
        """Whether the outcome of a solved state is known without a call of the game's `turn`."""
        return not self.has_outcomes or self.view.methods.turn is None or self.table.mover_at(0) is not None

    def index(self, state: State) -> int:
        """Return a state's number in the table."""
        index = self.table.states.find(self.canonical_state(state))
        if index is None:
            raise self.unknown(state)
        return index

    def number_of(self, state: State) -> int | None:
        """Return the number of a state that was solved itself, or None."""
        if not is_hashable(state) or (index := self.table.states.find(state)) is None:
            return None
        return None if self.needs_identical_states and not are_identical(state, self.states[index]) else index

    def look_up(self, state: State) -> tuple[int, bool]:
        """Return a state's number, and whether it was solved itself, and is not just equivalent to a solved state.

        The state need not be `located`. The game's `canonical` is called only if it was not solved itself.
        """
        if (index := self.number_of(state)) is not None:
            return index, True
        try:
            return self.index(with_sets_rebuilt(state) if is_hashable(state) else state), False
        except UnknownStateError:
            if (own := self.own_form(state)) is state:
                raise
            return self.index(own), False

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
        return self.value_at(index, state)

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
        value = self.value_at(index, state)
        if not self.has_outcomes:
            return None
        mover = 0 if view.methods.turn is None else table.mover_at(index) if is_equal else None
        if mover is None:
            mover = view.turn(self.own_form_at(index, state) if is_equal else with_sets_rebuilt(self.own_form(state)))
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
