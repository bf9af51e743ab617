"""Answers questions about one state of a solved game, in the solvers' own numbers and the game's own moves.

`Solution` is an oracle's public face. Moves come from the rules, and not from the state graph.
"""

import copy
import functools
import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from enum import Enum
from typing import Final, Literal, NamedTuple, Protocol, Self

import numpy as np

from perfectplay.errors import Error, UnknownStateError, UnsolvableError, brief
from perfectplay.results.matrix import Matrix, MixedStrategy
from perfectplay.rules.base import CHANCE, Move, State, is_hashable
from perfectplay.rules.calls import in_order
from perfectplay.rules.states import are_identical
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.partizan import without_turn
from perfectplay.rules.views.turns import MovesByPlayer, joint_moves
from perfectplay.runtime.formatting import Json, plural
from perfectplay.runtime.introspection import field_names
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number, Vector, to_float
from perfectplay.runtime.progress import Monitor, monitoring
from perfectplay.solvers.results import FALLS, RISES
from perfectplay.solvers.uniqueness import UNIQUE
from perfectplay.statespace.exploration import States

Outcome = Literal["win", "loss", "draw"]
WIN: Final = "win"
LOSS: Final = "loss"
DRAW: Final = "draw"

PLAIN_CLASSES = frozenset({int, bool, str, type(None)})
_SCALARS = int, str, float, type(None), Enum


def outcome_of(lead: Number, tolerance: float = 0) -> Outcome:
    """Return the outcome for a player whose total is `lead` more than the other player's."""
    if abs(lead) <= tolerance:
        return DRAW
    return WIN if lead > 0 else LOSS


def limit_of(drift: int) -> float:
    """Return the value of a total that does not converge: infinity, minus infinity or NaN."""
    return {RISES: math.inf, FALLS: -math.inf}.get(drift, math.nan)


class Oracle:
    """The queries that every kind of solution answers. Values are exact numbers, or floats if `in_floats`.

    A query takes any concrete state that is equivalent to a solved one, and raises UnknownStateError for any other.
    """

    unit = "state"  # The noun for one of `listed_states`.
    is_perfect_play = True  # False if some players follow strategies.
    is_by_parts = False  # Whether it adds up the values of a sum's parts, and has no table of whole states.
    has_forms = False  # Whether it has the canonical forms of a partizan game.
    # Whether `value`, `outcome`, `remoteness` and `grundy` take any equal state, and not just a `located` one.
    takes_equal_states = False
    in_floats = False
    has_chance = False
    float_error = 0.0
    uniqueness = UNIQUE
    # How the results were found, as in `Solution`. A store keeps neither.
    methods: tuple[str, ...] = ()
    backend: Literal["python", "compiled"] | None = None
    reach: "ReachableStates | None" = None  # Set if `states` may have some that play cannot reach from `starts`.

    def __init__(self, view: View, starts: list[State], exact: bool) -> None:
        self.view, self.starts, self.exact = view, starts, exact

    def solved_by(self, methods: tuple[str, ...], backend: Literal["python", "compiled"] | None) -> Self:
        """Record the algorithms that found the results, and how the rules were run. Return this oracle."""
        self.methods, self.backend = methods, backend
        return self

    @property
    def states(self) -> States:
        """All the canonical states that have results."""
        raise NotImplementedError

    @property
    def listed_states(self) -> States:
        """The states that users are told of, which in a store may be fewer than `states`."""
        return self.states if (selection := self.selection()) is None else selection

    def selection(self, if_quick: bool = False) -> "Selection | None":
        """Return the states that are listed; or None if all are, or with `if_quick` if they are slow to find."""
        return self.reach.selection(self, if_quick) if self.reach else None

    def quick_count(self) -> int | None:
        """Return how many states are listed; or None, if that takes a long walk through a store."""
        return None if self.reach and self.selection(if_quick=True) is None else len(self.listed_states)

    def count_text(self) -> str:
        """Return the number of states in words; or that of the whole store, if the reachable ones are slow to count."""
        if (count := self.quick_count()) is None:
            return f"part of a store of {plural(len(self.states), self.unit)}"
        return plural(count, self.unit)

    @property
    def error_bound(self) -> float:
        """A proved bound on the error of every value, which is 0 if they are exact."""
        return 0 if self.exact else self.float_error

    @property
    def deviation_bound(self) -> float:
        """A proved bound on what any player could gain by deviating from the policy."""
        return 2 * self.error_bound

    def is_unique(self) -> bool | None:
        """Return whether all equilibria have these values, or None if that is not known. It may take long."""
        with monitoring(None):
            return self.uniqueness.unique

    def shown(self, number: Number) -> Number:
        """Return a number as output has it: as it is if the results are exact, and otherwise as a float."""
        return number if self.exact else to_float(number)

    @property
    def all_starts(self) -> list[State]:
        """The starts, followed by any others that its store was solved from."""
        if self.reach is None:
            return self.starts
        own = set(self.starts)
        return [*self.starts, *(start for start in self.reach.stored_starts if start not in own)]

    def roots(self) -> tuple[View, list[State]]:
        """Return the view whose states are `states`, and the starts as its states. Those of a sum are parts."""
        return self.view, self.starts

    def known_reachable(self) -> Array | None:
        """Return the numbers of the states that the starts can reach, or None if it takes a search to find them."""
        return None

    def holds(self, state: State) -> bool:
        """Return whether the state was solved, even if it has no finite total."""
        try:
            with suppress(UnsolvableError):
                self.require_solved(state)
        except UnknownStateError:
            return False
        return True

    @property
    def has_outcomes(self) -> bool:
        """Whether states are wins, losses or draws, which needs two players and no chance."""
        return self.view.players == 2 and not self.has_chance

    @property
    def is_simultaneous(self) -> bool:
        """Whether moves are joint moves, of which the best are made of each player's best responses.

        That holds for a best response too, though its view has turned the game into one of turns.
        """
        return self.view.simultaneous

    @property
    def has_movers(self) -> bool:
        """Whether a state says which one player moves, as it does not in an impartial game or a simultaneous one."""
        return not self.view.alternating and not self.is_simultaneous

    @property
    def usual_player(self) -> int:
        """The player whose mixed strategy is meant, in a simultaneous game, if none is named."""
        return 0

    def for_view(self, view: View) -> Self:
        """Return a copy for the same game, whose rules may have changed since. It keeps nothing but the results."""
        twin = copy.copy(self)
        twin.view, twin.starts, twin.reach = view, [view.start(), *self.starts[1:]], None
        vars(twin).pop("needs_identical_states", None)
        return twin

    def value(self, state: State) -> Vector:
        """Return each player's expected total from a state. Raise UnsolvableError if one is not finite."""
        raise NotImplementedError

    def worth(self, option: Option) -> Vector:
        """Return the value of a move, from the state in which it is made."""
        raise NotImplementedError

    def policy(self, state: State) -> dict[Move, Number]:
        """Return the probability of each move that perfect play makes in a state with a finite total."""
        raise NotImplementedError

    def mixed_strategies(self, state: State) -> tuple[MixedStrategy, MixedStrategy]:
        """Return each player's optimal mixed strategy in a state of a simultaneous game."""
        raise NotImplementedError

    def matrix(self, state: State) -> Matrix:
        """Return the matrix game that is played in a state of a simultaneous game."""
        raise NotImplementedError

    def best_responses(self, state: State) -> MovesByPlayer:
        """Return each player's best responses to the other's mixed strategy."""
        matrix, strategies, tolerance = self.matrix(state), self.mixed_strategies(state), self.tolerance(state)
        return matrix.best_responses(0, strategies, tolerance), matrix.best_responses(1, strategies, tolerance)

    def remoteness(self, state: State, if_quick: bool = False) -> int | None:
        """Return the moves to the end of a win or a loss. With `if_quick`, return None if that is slow to find."""
        raise NotImplementedError

    def grundy(self, state: State, if_quick: bool = False) -> int | None:
        """Return a state's nim-value, if it has a finite one. With `if_quick`, return None if it is slow to find."""
        raise NotImplementedError

    def described_form(self, state: State) -> "FormDescription | None":
        """Return a state's canonical form, or None unless the oracle `has_forms`."""
        return None

    def whole_sum_solution(self, monitor: Monitor) -> "WholeSumSolution | None":
        """Solve a sum's parts as whole states. Return None if they lead to too many, or if this is no sum."""
        return None

    def remoteness_of_all(self, states: list[State], are_all: bool, monitor: Monitor) -> list[int | None] | None:
        """Return the remoteness of some whole states that follow from the starts. Only a sum defines this.

        Return None if too many others follow. `are_all` says that none do.
        """
        raise NotImplementedError

    def tolerance(self, state: State) -> float:
        """Return how far apart the values of two moves in this state may be, and still be tied."""
        return 0

    def may_be_endless(self) -> bool:
        """Return False only if every way of playing ends."""
        return False

    def solved_anew(self) -> "Oracle | None":
        """Solve the game again, and return the new oracle, or None if any value differs.

        Only the oracles that cannot be verified define this: those of best responses and of partizan games.
        """
        raise NotImplementedError

    def has_moves_as_solved(self, state: State) -> bool:
        """Return True only if the rules now give this state just the moves that were solved."""
        return False

    def needs_no_rules(self, state: State) -> bool:
        """Return True only if the state's value and outcome are read from a table, whatever the rules now give."""
        return False

    def each_state(self) -> Iterator[State]:
        """Iterate over the states that play can reach. A partizan game has each twice, once for each mover."""
        states = self.states if (selection := self.selection()) is None else selection
        return map(states.__getitem__, range(len(states)))

    def choices(self, state: State) -> list[Option]:
        """Return the mover's distinct moves with their branches, or none on chance's turn."""
        self.require_solved(state)
        mover, options, _ = self.view.expand(state)
        return [] if mover == CHANCE else list({option.move: option for option in options}.values())

    def move_count(self, state: State) -> int:
        """Return about how many moves a state has, without working out their values."""
        return 0 if self.view.turn(state) == CHANCE else len(self.view.moves(state))

    def move_values(self, state: State) -> dict[Move, Vector]:
        """Return the value of each legal move, in listed order."""
        return {option.move: self.worth(option) for option in self.choices(state)}

    def best_moves(self, state: State) -> list[Move]:
        """Return the moves that achieve the mover's value, or the joint moves made of best responses."""
        if self.is_simultaneous:
            return joint_moves(self.best_responses(state))
        return self.best_among(state, self.move_values(state))

    def best_among(self, state: State, values: dict[Move, Vector]) -> list[Move]:
        """Return those of these valued moves that achieve the mover's value, in a game of turns."""
        if not values:
            return []
        mover = self.view.turn(state)
        least = self.value(state)[mover] - self.tolerance(state)
        return [move for move, value in values.items() if value[mover] >= least]

    def outcome(self, state: State) -> Outcome | None:
        """Return whether the mover wins, loses or draws; or None, unless the game `has_outcomes`."""
        value = self.value(state)
        if not self.has_outcomes:
            return None
        mover = self.view.turn(state)
        return outcome_of(value[mover] - value[1 - mover], self.tolerance(state))

    def require_solved(self, state: State) -> None:
        """Raise an error unless the state was solved, and has a finite value."""
        self.value(state)

    def located(self, given: State) -> State:
        """Return a state that a user gave in the form that queries take."""
        return with_sets_rebuilt(self.own_form(self.state_for(given)))

    def state_for(self, given: State) -> State:
        """Return the view's state for one of the game's own. This is the inverse of `View.game_state`."""
        return given

    def as_users_see(self, state: State, value: Vector) -> Vector:
        """Return a value with its players in the order that users expect."""
        return value

    def own_form(self, state: State) -> State:
        """Return the solved state that a tuple stands for, as a plain one may for a NamedTuple, or else the state."""
        index = self.states.find(state) if isinstance(state, tuple) and is_hashable(state) else None
        if index is None:
            return state
        solved = self.states[index]
        is_distinct = self.needs_identical_states and self.is_distinct(state, solved, self.view.canonical_state)
        return state if is_distinct else solved

    @functools.cached_property
    def needs_identical_states(self) -> bool:
        """Whether `canonical` may give two equal states different representatives, as by a field that `==` ignores."""
        return self.view.methods.canonical is not None and self.view.dependencies.tells_equal_values_apart

    def is_distinct(self, given: State, solved: State, representative: Callable[[State], Hashable]) -> bool:
        """Return whether a tuple is a state in its own right, and not just a way to write an equal, solved one.

        It is if it has another representative, or if it reaches the same ones by other moves or in another order.
        """

        def successors(state: State) -> list[tuple[Move, Hashable]]:
            options = self.view.expand(state).options
            return [(option.move, representative(after)) for option in options for after in option.states]

        if are_identical(given, solved):
            return False
        try:
            if representative(given) != representative(solved):
                return True
            first, second = successors(given), successors(solved)
        except Error:  # The rules cannot read it.
            return False
        return first != second and {after for _, after in first} == {after for _, after in second}

    def play(self, state: State) -> dict[Move, Number]:
        """Return the policy in a solved state, even where its total is not finite."""
        return self.policy(state)

    def play_quickly(self, state: State) -> dict[Move, Number]:
        """Return what `play` does; or any best move, where it would take more solving to find the quickest."""
        return self.play(state)

    def finds_quickest_from(self, state: State) -> bool:
        """Return False if `play` would try in vain to solve all that follows this state."""
        return True

    def length(self, state: State) -> int | None:
        """Return how many moves the policy takes to the end; or None, if there is chance, or that is slow to find."""
        return self.remoteness(state, if_quick=True)

    def is_finite(self, state: State) -> bool:
        """Return whether a solved state has a finite total."""
        return True

    def canonical_state(self, state: State) -> State:
        """Return the canonical state for a state that a user gave, which may be no state of this game at all."""
        try:
            hash(state)
            return self.view.canonical_state(state)
        except (TypeError, Error) as error:
            raise UnknownStateError(f"{brief(state)} is not a state of this game: {error}") from None

    def unknown(self, state: State) -> UnknownStateError:
        """Return the error for a state that was not solved."""
        given, start = without_turn(state), without_turn(self.starts[0])
        return UnknownStateError(
            f"the state {brief(given)} was not solved; states look like {brief(start)}, and one that "
            "cannot be reached from the start must be given in solve(game, starts=[...])"
        )


class Selection:
    """Some of a table's states, numbered anew. `numbers` has each one's number in the table."""

    def __init__(self, states: States, numbers: Array) -> None:
        self._states, self.numbers = states, numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int, /) -> State:
        return self._states[int(self.first_numbers(index + 1)[index])]

    def first_numbers(self, count: int) -> Array:
        """Return the first `count` of `numbers`, which may be much less work than finding them all."""
        return self.numbers[:count]

    def find(self, key: State, /) -> int | None:
        number = self._states.find(key)
        return None if number is None else self.place_of(number)

    def place_of(self, number: int) -> int | None:
        """Return the place here of the table's state with this number, or None if it is not selected."""
        (place,) = self.places_of(np.array([number])) if len(self) else (None,)
        return None if place is None or self.numbers[place] != number else int(place)

    def places_of(self, numbers: Array) -> Array:
        """Return the places here of selected states, which are given by their numbers in the table."""
        return self._by_number.take(self.numbers.searchsorted(numbers, sorter=self._by_number), mode="clip")

    @functools.cached_property
    def _by_number(self) -> Array:
        return np.argsort(self.numbers, kind="stable")


class ReachableStates(Protocol):
    """A finder of those states of a store that can be reached from an oracle's starts."""

    stored_starts: list[State]  # Those that the store was solved from.
    has_unreachable_states: bool  # Whether, since the rules changed, even those no longer reach all its states.

    def selection(self, oracle: Oracle, if_quick: bool = False) -> Selection | None:
        """Return the reachable states. With `if_quick`, return None where finding them is long work."""


class FormDescription(Protocol):
    """The canonical form of a state in a partizan game, which is worked out only when it is read."""

    def text(self, longest: int | None = None) -> str:
        """Return the form in Conway's notation, cut to `longest` characters if that is given."""

    def json(self, longest: int | None = None) -> dict[str, Json]:
        """Return the JSON keys `form`, `temperature`, `mean` and `winner`."""

    def for_users(self) -> object:
        """Return the form as a `pp.Form`."""


class WholeSumSolution(NamedTuple):
    """A solution by whole states, of which the first are a sum's parts, in order."""

    oracle: Oracle
    own_move: Callable[[Move], Move] | None  # Gives the sum's move for one of that solution's, if they differ.


def may_hold_a_set(state: object) -> bool:
    """Return False only if a state is sure to contain no set, whose order could differ between equal states."""
    if isinstance(state, _SCALARS):
        return False
    if isinstance(state, tuple):
        return not PLAIN_CLASSES.issuperset(map(type, state)) and any(map(may_hold_a_set, state))
    names = field_names(type(state))
    return names is None or any(may_hold_a_set(getattr(state, name)) for name in names)


def with_sets_rebuilt(state: State) -> State:
    """Return an equal state whose sets list their items in an order that does not depend on how they were made."""
    if not may_hold_a_set(state):
        return state
    if type(state) is frozenset:
        return frozenset(in_order(frozenset(map(with_sets_rebuilt, state))))
    if isinstance(state, tuple):
        has_attributes = bool(getattr(state, "__dict__", None))
        return state if has_attributes else tuple.__new__(type(state), map(with_sets_rebuilt, state))
    if (names := field_names(type(state))) is None:
        return state
    rebuilt = copy.copy(state)
    for name in names:
        object.__setattr__(rebuilt, name, with_sets_rebuilt(getattr(state, name)))
    return rebuilt
