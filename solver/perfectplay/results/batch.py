"""Reads the fields and the results of many states at once, as columns of arrays.

`Batch` is the plain form, which asks an oracle about each state. `table_batch` has the fast forms.
"""

import copy
import functools
import math
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from perfectplay.results.columns import Coded, Columns, columns_of_states, distinct_rows, object_array
from perfectplay.results.matrix import MixedStrategy
from perfectplay.results.oracle import DRAW, LOSS, WIN, Oracle, Outcome, limit_of
from perfectplay.rules.base import CHANCE, Move, State, defines
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import without_turn
from perfectplay.rules.views.turns import MovesByPlayer, joint_moves, joint_weights
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number, Vector, for_users, fraction
from perfectplay.runtime.progress import pulse, pulsing
from perfectplay.solvers.results import SWINGS, as_floats

OUTCOMES: tuple[Outcome, ...] = (WIN, LOSS, DRAW)
WON, LOST, DRAWN = range(len(OUTCOMES))
UNKNOWN = -1  # In an array of counts or places, where a query would give None.
MOVER, VALUE, OUTCOME, REMOTENESS, GRUNDY, POLICY = "mover", "value", "outcome", "remoteness", "grundy", "policy"


class Values(NamedTuple):
    """The values of a batch's states, which are `scaled / scale` in the solvers' arithmetic."""

    scaled: Array  # By row and player.
    scale: int
    is_finite: Array  # By row. Where it is false, `scaled` means nothing.

    def for_users(self) -> Array:
        """Return the values as ints if they were solved as such, and else as floats, with NaN where not finite."""
        if self.scaled.dtype.kind == "i" and self.scale == 1 and self.is_finite.all():
            return self.scaled
        return np.where(self.is_finite[:, None], as_floats(self.scaled) / self.scale, math.nan)


def coded_vectors(scaled: Array, scale: int, drift: Array, exact: bool) -> Coded:
    """Return the rows of `scaled / scale` as tuples, of floats unless `exact`. A total that drifts gets its limit."""
    if scaled.dtype == object:
        places = codes = np.arange(len(scaled))
    else:
        words = scaled.view(np.int64) if scaled.dtype == float else scaled
        places, codes = distinct_rows(np.hstack([words, drift]) if drift.any() else words)
    numbers = scaled.take(places, axis=0).astype(object)
    if scale != 1:
        numbers = numbers / fraction(scale)
    if not exact:
        numbers = as_floats(numbers).astype(object)
    drift = drift.take(places, axis=0)
    numbers[drift != 0] = list(map(limit_of, drift[drift != 0].tolist()))
    return Coded(codes, object_array(zip(*numbers.T.tolist(), strict=True)))


class Moves(NamedTuple):
    """Some moves of a batch's states, state by state, and each state's in listed order."""

    owner: Array  # The state's place in the batch.
    move: Coded


class Choices(NamedTuple):
    """Arrays with a row for each distinct move of each state in which a player chooses, in listed order."""

    owner: Array  # The state's place in the batch.
    move: Coded
    is_best: Array  # It is false throughout a state whose total is not finite.


class Branches(NamedTuple):
    """Arrays with a row for each branch of a batch's choices, and of chance's turns, state by state."""

    owner: Array  # The state's place in the batch.
    choice: Array  # The row in `Choices`, or UNKNOWN on chance's turn.
    target: Array  # The next state's number.
    probability: Coded  # Exact numbers.


class MoveRows(NamedTuple):
    """The rows of `Choices` as a frame has them."""

    owner: Array  # The state's place in the batch.
    move: Array
    value: Array  # By row and player, as ints or floats.
    is_best: Array
    probability: Array  # With which the policy plays it.


class Batch:
    """Some solved states, given by their numbers. Each array of results is made when it is first read.

    With `if_quick`, a remoteness or a nim-value is UNKNOWN if it would take long to find.
    """

    def __init__(self, oracle: Oracle, numbers: Array, if_quick: bool = False) -> None:
        self.oracle, self.numbers, self._if_quick = oracle, numbers, if_quick

    def __len__(self) -> int:
        return len(self.numbers)

    def only(self, is_kept: Array | slice) -> Self:
        """Return a batch of just the states that are kept."""
        fewer = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), functools.cached_property):
                delattr(fewer, name)
        fewer.numbers = self.numbers[is_kept]
        return fewer

    def listed_ahead(self, for_values: bool) -> Self:
        """Do the part of the work for `policy`, and perhaps `moves`, that another thread may do. Return this batch."""
        return self

    @functools.cached_property
    def states(self) -> list[State]:
        """The states, in the form that the oracle takes."""
        return list(map(self.oracle.states.__getitem__, pulsing(self.numbers.tolist())))

    @functools.cached_property
    def texts(self) -> list[str]:
        """The states in the game's words."""
        view = self.oracle.view
        return _texts(view.game.show if type(view).show is View.show else view.show, view.show, self.states)

    def described(self, owner: Array, move: Coded) -> list[str]:
        """Return some moves in the game's words, given the places of their states in the batch."""
        view = self.oracle.view
        is_direct = type(view).describe is View.describe and type(view).describe_own is View.describe_own
        if is_direct and not defines(view.game, "describe"):
            with suppress(Exception):  # The checked call below explains any failure.
                return move.mapped(str).tolist()
        states = object_array(self.states).take(owner).tolist()
        return _texts(view.game.describe if is_direct else view.describe, view.describe, states, move.tolist())

    @functools.cached_property
    def fields(self) -> Columns:
        """A column for each field of the states."""
        return columns_of_states([without_turn(self.oracle.view.game_state(state)) for state in self.states])

    @functools.cached_property
    def movers(self) -> Array:
        return np.fromiter(map(self.oracle.view.turn, self._each_state()), np.int16)

    @functools.cached_property
    def chooses(self) -> Array:
        """For each state, whether a player has a move there, and its total is finite."""
        has_moves = np.fromiter(map(self.oracle.move_count, self._each_state()), np.int64) > 0
        chooses: Array = has_moves & self.values.is_finite
        return chooses

    @functools.cached_property
    def values(self) -> Values:
        oracle = self.oracle
        is_finite = np.fromiter(map(oracle.is_finite, self._each_state()), bool)
        scaled = np.zeros((len(self), oracle.view.players), object)
        for place, state in enumerate(self._each_state()):
            if is_finite[place]:
                scaled[place] = oracle.as_users_see(state, oracle.value(state))
        return Values(scaled.astype(np.int64) if self._are_whole(scaled) else scaled, 1, is_finite)

    @functools.cached_property
    def vectors(self) -> Coded:
        """The values as tuples of the numbers that output has, which are NaN where the total is not finite."""
        scaled, scale, is_finite = self.values
        drift = np.broadcast_to(np.where(is_finite, 0, SWINGS)[:, None], scaled.shape)
        return coded_vectors(scaled, scale, drift, self.oracle.exact)

    def _are_whole(self, values: Array) -> bool:
        return not self.oracle.has_chance and all(type(each) is int and abs(each) < 2**63 for each in values.flat)

    @functools.cached_property
    def outcomes(self) -> Array:
        """Each state's outcome, as a place in OUTCOMES. The game must have outcomes."""
        places: dict[str | None, int] = {outcome: place for place, outcome in enumerate(OUTCOMES)}
        return self._counts(lambda state: places.get(self.oracle.outcome(state)))

    @functools.cached_property
    def remoteness(self) -> Array:
        return self._counts(lambda state: self.oracle.remoteness(state, self._if_quick))

    @functools.cached_property
    def nim_values(self) -> Array:
        return self._counts(lambda state: self.oracle.grundy(state, self._if_quick))

    @functools.cached_property
    def policy(self) -> Coded:
        """Each state's move; or {move: probability} for a mixed strategy; or None, where nobody chooses."""
        return Coded.of(map(self._as_a_cell, self._played))

    @functools.cached_property
    def policies(self) -> list[Coded]:
        """A list of just `policy`; or in a simultaneous game, of each player's own policy."""
        if not self.oracle.is_simultaneous:
            return [self.policy]
        return [Coded.of(self._as_a_cell(each[player]) for each in pulsing(self.strategies)) for player in (0, 1)]

    @functools.cached_property
    def strategies(self) -> list[tuple[MixedStrategy, MixedStrategy]]:
        """Each state's mixed strategies, in a simultaneous game. They are empty where the total is not finite."""
        return [self._strategies_at(place) if is_finite else ({}, {}) for place, is_finite in self._each_place()]

    def _strategies_at(self, place: int) -> tuple[MixedStrategy, MixedStrategy]:
        return self.oracle.mixed_strategies(self.states[place])

    @functools.cached_property
    def responses(self) -> list[MovesByPlayer]:
        """Each player's best responses to the other's entry in `strategies`."""
        return [self._responses_at(place) if is_finite else ((), ()) for place, is_finite in self._each_place()]

    def _responses_at(self, place: int) -> MovesByPlayer:
        return self.oracle.best_responses(self.states[place])

    @functools.cached_property
    def _played(self) -> list[dict[Move, Number]]:
        """By state, the probability of each move that is played. It is empty where the total is not finite."""
        if self.oracle.is_simultaneous:
            return [joint_weights(*each) for each in pulsing(self.strategies)]
        return [self._weights(self.states[place]) if is_finite else {} for place, is_finite in self._each_place()]

    def _as_a_cell(self, weights: dict[Move, Number]) -> object:
        if len(weights) > 1:
            return dict(zip(weights, for_users(tuple(weights.values()), self.oracle.exact), strict=True))
        return next(iter(weights), None)

    @functools.cached_property
    def best_moves(self) -> Moves:
        """The choices that are best. They may be far quicker to find than all the choices."""
        if self.oracle.is_simultaneous:
            return _gathered(list(map(joint_moves, self.responses)))
        pairs = zip(self._each_state(), self.values.is_finite.tolist(), strict=True)
        return _gathered([self.oracle.best_moves(state) if is_finite else () for state, is_finite in pairs])

    @functools.cached_property
    def choices(self) -> Choices:
        oracle, is_best = self.oracle, list[bool]()
        for (place, is_finite), values in zip(self._each_place(), self._move_values, strict=True):
            if oracle.is_simultaneous:
                best = set(joint_moves(self.responses[place]))
            else:
                best = set(oracle.best_among(self.states[place], values) if is_finite else ())
            is_best += (move in best for move in values)
        return Choices(*_gathered(self._move_values), np.array(is_best, bool))

    @functools.cached_property
    def choice_vectors(self) -> Coded:
        """The value of each choice, as in `vectors`. It means nothing in a state whose total is not finite."""
        return Coded.of(tuple(map(self.oracle.shown, vector)) for vector in self._choice_values())

    def _choice_values(self) -> list[Vector]:
        by_state = zip(self.states, self._move_values, strict=True)
        return [self.oracle.as_users_see(state, value) for state, values in by_state for value in values.values()]

    @functools.cached_property
    def _move_values(self) -> list[dict[Move, Vector]]:
        oracle, view = self.oracle, self.oracle.view

        def values_in(state: State, is_finite: bool) -> dict[Move, Vector]:
            if is_finite:
                return oracle.move_values(state)
            return dict.fromkeys(() if view.turn(state) == CHANCE else view.moves(state), (math.nan,) * view.players)

        return list(map(values_in, self._each_state(), self.values.is_finite))

    @functools.cached_property
    def branches(self) -> Branches:
        """The branches, which only a solution by whole states can number."""
        view, states, choices = self.oracle.view, self.oracle.states, self.choices
        pairs = enumerate(zip(choices.owner.tolist(), choices.move.objects(), strict=True))
        made = [(owner, choice, move) for choice, (owner, move) in pairs]
        made += [(owner, UNKNOWN, None) for owner in np.flatnonzero(self.movers == CHANCE).tolist()]
        rows, probabilities = [], list[Number]()
        for owner, choice, move in pulsing(sorted(made, key=lambda each: each[0])):
            option = view.option(self.states[owner], move)
            rows += [(owner, choice, states.find(view.canonical_state(after))) for after in option.states]
            probabilities += view.numbers.probabilities[option.probabilities]
        owners, places, targets = np.array(rows, int).reshape(-1, 3).T
        return Branches(owners, places, targets, Coded.of(probabilities))

    @functools.cached_property
    def moves(self) -> MoveRows:
        owner, move, is_best = self.choices
        values = np.array(self._choice_values(), object).reshape(-1, self.oracle.view.players)
        values = values.astype(np.int64) if self._are_whole(values) else as_floats(values)
        return MoveRows(owner, move.objects(), values, is_best, self._probabilities(owner, move.objects()))

    def _probabilities(self, owner: Array, move: Array) -> Array:
        """Return the probability that the policy plays each move, in the state that owns it."""
        played = self._played
        return np.array([played[at].get(each, 0) for at, each in zip(owner.tolist(), move, strict=True)], float)

    def _weights(self, state: State) -> dict[Move, Number]:
        return self.oracle.play(state)

    def _counts(self, query: Callable[[State], int | None]) -> Array:
        """Return a query's answer for each state, with UNKNOWN for None and for a total that is not finite."""
        is_finite = self.values.is_finite
        answers = (query(state) if is_finite[place] else None for place, state in enumerate(self._each_state()))
        return np.fromiter((UNKNOWN if answer is None else answer for answer in answers), np.int64)

    def _each_place(self) -> Iterator[tuple[int, bool]]:
        """Yield each state's place and whether its total is finite, with a pulse after each."""
        for pair in enumerate(self.values.is_finite.tolist()):
            yield pair
            pulse()

    def _each_state(self) -> Iterator[State]:
        """Yield the states, with a pulse after each, since one query may be long work."""
        for state in self.states:
            yield state
            pulse()


def _gathered(by_state: Sequence[Collection[Move]]) -> Moves:
    """Return the moves of each state in turn."""
    owner = np.repeat(np.arange(len(by_state)), list(map(len, by_state)))
    return Moves(owner, Coded.of(chain.from_iterable(by_state)))


def _texts(rule: Callable[..., object], checked: Callable[..., str], *arguments: list[Any]) -> list[str]:
    """Map a rule over lists of arguments. If it fails, map its checked form, whose error names the call."""
    with suppress(Exception):
        texts = list(map(str, map(rule, *arguments)))
        if len(texts) == len(arguments[0]):  # A StopIteration from the rule would only have ended the map.
            return texts
    return list(map(checked, *arguments))


class Column(NamedTuple):
    """A column of results that are numbers, with the way to read it from a batch."""

    read: Callable[[Batch], Array]
    gap: int | None = None  # What stands where the query would give None, and for chance as a mover.
    labels: tuple[str, ...] = ()  # If there are any, its numbers are places among them.

    def for_users(self, batch: Batch) -> Array:
        """Return the column of a batch, with its labels, and with None in its gaps."""
        numbers = self.read(batch)
        if self.labels:
            return np.where(numbers == self.gap, np.array(None), object_array(self.labels).take(numbers))
        if self.gap is None or not (numbers == self.gap).any():
            return numbers
        return np.where(numbers == self.gap, np.array(None), numbers.astype(object))


def value_names(players: int) -> list[str]:
    """Return the names of the columns that hold the players' values."""
    return [f"{VALUE}_{player}" for player in range(players)] if players > 1 else [VALUE]


def policy_names(oracle: Oracle) -> list[str]:
    """Return the names of the columns that hold the policy, of which a simultaneous game has two."""
    return [f"{POLICY}_{player}" for player in (0, 1)] if oracle.is_simultaneous else [POLICY]


def result_columns(oracle: Oracle) -> dict[str, Column]:
    """Return the columns of numbers that this solution has, in order. The policy's come after them."""
    view, columns = oracle.view, {}
    if oracle.has_movers and (view.players > 1 or view.methods.turn is not None):
        columns[MOVER] = Column(lambda batch: batch.movers, gap=int(CHANCE))
    for player, name in enumerate(value_names(view.players)):
        columns[name] = _values_of(player)
    if oracle.has_outcomes:
        columns[OUTCOME] = Column(lambda batch: batch.outcomes, gap=UNKNOWN, labels=OUTCOMES)
        columns[REMOTENESS] = Column(lambda batch: batch.remoteness, gap=UNKNOWN)
    if view.has_nim_values:
        columns[GRUNDY] = Column(lambda batch: batch.nim_values, gap=UNKNOWN)
    return columns


def _values_of(player: int) -> Column:
    return Column(lambda batch: batch.values.for_users()[:, player])


def beside(fields: Container[str], name: str) -> str:
    """Return the name for a column of results, with underscores added if a field already has that name."""
    while name in fields:
        name += "_"
    return name
