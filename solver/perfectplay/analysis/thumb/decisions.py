"""The states in which a rule of thumb has a choice, with their features and the moves that each action plays there."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from perfectplay.analysis.thumb.actions import Action, Change, Extreme, Listed, Named
from perfectplay.analysis.thumb.features import (
    LARGEST,
    Feature,
    Field,
    Pair,
    UserFeature,
    features_in,
    no_numbers,
    pairs_of,
    rounded,
)
from perfectplay.analysis.thumb.trees import Split, Tree, nodes
from perfectplay.errors import ParameterError
from perfectplay.results.columns import Numbering
from perfectplay.rules.base import CHANCE, Move, State, defines
from perfectplay.rules.views.base import View
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import Monitor, pulsing
from perfectplay.runtime.resources import garbage_collection_paused, require_memory
from perfectplay.solvers.results import are_highest
from perfectplay.statespace.exploration import Exploration, StateList, States
from perfectplay.statespace.graph import first_branches, offsets, owners, runs

if TYPE_CHECKING:
    from perfectplay.statespace.compiled import StateRows

MOST_ACTIONS = 48
_STATES_SAMPLED = 2_000


def _spread(items: Array, count: int) -> list[int]:
    """Return at most so many of these numbers, evenly spaced."""
    return list(map(int, items[np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]))


def _listed(states: States) -> list[State]:
    if isinstance(states, StateList):
        return list(states)
    from perfectplay.results.unpacking import states_of_rows

    return states_of_rows(cast("StateRows", states).layout, cast("StateRows", states).table.matrix())


class Decisions:
    """A table with a row for each state in which one of some seats has a choice.

    Attributes:
        features: Those that a tree may test, which it names by their places here.
        moves: The graph's numbers for the moves of all the rows, in turn. Other arrays by move are in this order.
        first_move: By row, and one more: where its run of `moves` starts.
    """

    @garbage_collection_paused()
    def __init__(
        self, view: View, explored: Exploration, seats: Sequence[int], given: Sequence[UserFeature], monitor: Monitor
    ) -> None:
        """Take the view that has the explored states."""
        edges, self._view = explored.graph.edges, view
        counts = np.diff(edges.first_move)
        self._numbers = numbers = np.flatnonzero((counts > 1) & (edges.mover != CHANCE) & np.isin(edges.mover, seats))
        if not len(numbers):
            who = "no player ever" if len(seats) == view.players else "that player never"
            raise ParameterError(f"{who} has a choice of moves, so no rule is needed; `solve` gives the game's value")
        self.rows, self.first_move = np.arange(len(numbers)), offsets(counts.take(numbers))
        self.moves = runs(edges.first_move.take(numbers), edges.first_move.take(numbers + 1))
        self._owner = owners(self.first_move)

        monitor.tick("reading states", 0, len(counts), need=200 * len(counts))
        self._states = _listed(explored.states)
        self._move_codes = Numbering()
        listed = map(view.moves, map(self._states.__getitem__, pulsing(numbers.tolist())))
        self._codes = self._move_codes.of(itertools.chain.from_iterable(listed))

        self._are_moves_states = not (defines(view.game, "play") or defines(view.game, "transitions"))
        self._targets = edges.target.take(first_branches(edges, self.moves))
        needed = np.union1d(numbers, self._targets) if self._are_moves_states else numbers
        own = list(map(view.game_state, map(self._states.__getitem__, needed.tolist())))
        read = features_in([own[place] for place in _spread(np.arange(len(own)), _STATES_SAMPLED)], given)
        require_memory(8 * len(read) * len(counts))
        distinct: dict[int, tuple[Feature, Array]] = {}
        for done, feature in enumerate(read):
            monitor.tick("reading features", done, len(read))
            column = np.full(len(counts), math.nan)
            column[needed] = np.fromiter(map(feature, pulsing(own)), float)
            if not (abs(column[np.isfinite(column)]) > LARGEST).any():
                distinct.setdefault(hash(column.tobytes()), (feature, column))
        if not distinct:
            raise no_numbers(own[0], " that stay within 2**52")
        self._columns = dict(distinct.values())

        def is_quantity(field: Field) -> bool:
            values = self._columns[field].take(numbers)
            is_mover = view.players > 1 and (values == edges.mover.take(numbers)).all()
            return not (field.is_flag or is_mover or any(map(callable, field.steps)) or (values == values[0]).all())

        fields = [each for each in self._columns if isinstance(each, Field) and is_quantity(each)]
        self.features: list[Feature] = [*self._columns, *pairs_of(fields)]

    def column(self, feature: int, rows: Array) -> Array:
        """Return the values of the feature with this number in some rows."""
        return self._values(self.features[feature], self._numbers.take(rows))

    def _values(self, feature: Feature, states: Array) -> Array:
        if isinstance(feature, Pair):
            both: Array = rounded(
                self._values(feature.first, states) + feature.sign * self._values(feature.second, states)
            )
            return both
        return self._columns[feature].take(states)

    def useful_actions(self, merits: Array) -> list[Action]:
        """Return actions that differ in what they play, and of each kind those whose moves have the most merit."""
        kinds = [self._extremes(), self._changes(merits)] if self._are_moves_states else []
        kinds.append(self._named(merits))
        actions = [each for kind in kinds for each in itertools.islice(kind, MOST_ACTIONS // len(kinds))]
        distinct: dict[int, Action] = {}
        for action in (*actions, Listed(-1), Listed(1)):
            distinct.setdefault(hash(self.played(action, self.rows).tobytes()), action)
        return list(distinct.values())

    def _named(self, merits: Array) -> Iterator[Action]:
        moves = list(self._move_codes)
        return (Named(moves[code]) for code in np.argsort(-np.bincount(self._codes, merits), kind="stable").tolist())

    def words_for(self, move: Move, rows: Array) -> str:
        """Return the game's words for a move if they mean it, and no other, in all these rows. Or else quote it."""
        moves, places = list(self._move_codes), self._moves_in(rows)
        if not defines(self._view.game, "describe"):  # The words then depend on the move alone.
            places = places[np.unique(self._codes.take(places), return_index=True)[1]]
        codes, states = self._codes.take(places), self._numbers.take(self._owner.take(places))
        is_meant = codes == self._move_codes[move]

        def texts(which: Array) -> Iterator[str]:
            pairs = zip(pulsing(states[which].tolist()), codes[which].tolist(), strict=True)
            return (self._view.describe(self._states[state], moves[code]) for state, code in pairs)

        own = texts(is_meant)
        text = next(own, None)
        if text is None or any(each != text for each in own) or text in texts(~is_meant):
            return f"{'move to' if self._are_moves_states else 'play what moves() lists as'} {move!r}"
        if text == str(move) and not isinstance(move, str):
            return f"{'move to' if self._are_moves_states else 'play'} {text}"
        return text

    def _changes(self, merits: Array) -> Iterator[Action]:
        found: list[tuple[float, Action]] = []
        for feature in (each for each in self._columns if not each.is_flag):
            amounts, codes = np.unique(self._amounts(feature, np.arange(len(self.moves))), return_inverse=True)
            totals = np.bincount(codes, merits)
            best = np.argsort(-totals, kind="stable")[:MOST_ACTIONS]
            found += [(totals[at], Change(feature, float(amounts[at]))) for at in best if np.isfinite(amounts[at])]
        return (action for _, action in sorted(found, key=lambda each: -each[0]))

    def _extremes(self) -> Iterator[Action]:
        return (Extreme(feature, sign) for feature in self.features for sign in (-1, 1))

    def _amounts(self, feature: Feature, moves: Array) -> Array:
        """Return what each of these moves adds to a feature."""
        before = self._values(feature, self._numbers.take(self._owner.take(moves)))
        with np.errstate(invalid="ignore"):  # A user's feature may be infinite in both states.
            amounts: Array = rounded(self._values(feature, self._targets.take(moves)) - before)
        return amounts

    def _scores(self, action: Action, moves: Array) -> Array:
        """Return scores for these moves, which rank those of a state as the action's own `score` does."""
        if isinstance(action, Named):
            return np.equal(self._codes.take(moves), self._move_codes[action.move]).astype(int)
        if isinstance(action, Change):
            return np.equal(self._amounts(action.feature, moves), action.amount).astype(int)
        if isinstance(action, Listed):
            return action.sign * moves
        values = self._values(action.feature, self._targets.take(moves))
        return np.where(np.isnan(values), -math.inf, action.sign * values)

    def played(self, action: Action, rows: Array) -> Array:
        """Return the move that an action plays in each of these rows, which are in rising order."""
        best = self._best(action, rows)
        return best[np.diff(self._owner.take(best), prepend=-1) > 0]

    def _best(self, action: Action, rows: Array) -> Array:
        """Return all the moves that have the highest score in their rows."""
        moves = self._moves_in(rows)
        return moves[are_highest(self._scores(action, moves), self._owner.take(moves))] if len(rows) else moves

    def _moves_in(self, rows: Array) -> Array:
        return runs(self.first_move.take(rows), self.first_move.take(rows + 1))

    def played_by(self, tree: Tree, actions: Sequence[Action]) -> Array:
        """Return the move that a tree plays in each row."""
        played = np.empty(len(self.rows), int)
        for _, node, rows in nodes(tree, self.rows, self.column):
            if not isinstance(node, Split):
                played[rows] = self.played(actions[node], rows)
        return played

    def may_be_illegal(self, action: Action, rows: Array) -> bool:
        """Return whether an action asks for a move that some of these rows lack."""
        scores = self._scores(action, self.played(action, rows))
        if isinstance(action, Extreme):
            return bool((scores == -math.inf).any())
        return isinstance(action, Named | Change) and not scores.all()

    def may_tie(self, action: Action, rows: Array) -> bool:
        """Return whether several moves fit an action's words in any one of these rows."""
        best = self._best(action, rows)
        if isinstance(action, Change):
            best = best[self._scores(action, best) > 0]
        return isinstance(action, Change | Extreme) and not np.diff(self._owner.take(best)).all()

    def has_gaps(self, action: Action, rows: Array) -> bool:
        """Return whether an action passes over some move in these rows, because the next state lacks its number."""
        targets = self._targets.take(self._moves_in(rows))
        return isinstance(action, Extreme) and bool(np.isnan(self._values(action.feature, targets)).any())
