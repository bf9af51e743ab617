"""The local check of one stored state, and the errors that all checks raise.

A state passes if its successors are stored, and its results follow from theirs by the optimality (Bellman) equation. On
a cycle that is necessary but not sufficient, since wrong values can support each other. `resolving` settles that.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from perfectplay.errors import Error, RulesError, StoreError, UnknownStateError, brief
from perfectplay.results.oracle import DRAW, WIN, outcome_of
from perfectplay.results.table_oracle import TableOracle, rounding_in
from perfectplay.rules.base import CHANCE, State
from perfectplay.rules.views.base import Option, View
from perfectplay.runtime.formatting import number_text, plural
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number, Vector, to_float
from perfectplay.runtime.progress import Monitor
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.results import CYCLIC, ENDLESS, StateResult
from perfectplay.solvers.sprague_grundy import NO_VALUE, mex
from perfectplay.statespace.graph import shape_of
from perfectplay.store.table import ShardedTable

STAGE = "verifying"

_LONGEST_SHOWN = 200
_MOST_TRIED_FOR_A_CAUSE = 200


class StaleError(Exception):
    """Raised when something that is stored does not follow from the rules. The message says what."""

    @classmethod
    def in_state(cls, view: View, state: State, problem: str) -> "StaleError":
        return cls(f"in the state {shown(view, state)}, {problem}")


class StalePolicyError(StaleError):
    """Raised when the stored values are right, but the stored policy no longer achieves them."""


class _StoredMove(NamedTuple):
    """A move, with what the store says of where it leads."""

    option: Option
    worth: Vector
    target: int  # The number of its first next state.


class StateChecker:
    """A checker of single stored states against the stored results of their successors.

    With `allows_other_equilibria`, a stored equilibrium that differs from a fresh solve's is no sign of changed rules.
    That is so if the rules are known to be the same, if an earlier release solved them, and once some state is seen to
    list its moves in another order than when it was solved.
    """

    def __init__(self, oracle: TableOracle, allows_other_equilibria: bool) -> None:
        self.oracle, self._view, self._table = oracle, oracle.view, oracle.table
        self.allows_other_equilibria = allows_other_equilibria

    def with_view(self, view: View) -> "StateChecker":
        """Return a checker for another view of the same game, such as one that belongs to another thread."""
        oracle = TableOracle(view, self.oracle.starts, self.oracle.exact, self._table)
        return StateChecker(oracle, self.allows_other_equilibria)

    def require_players(self, number: int) -> None:
        """Raise StaleError unless a solved state has a value for each of the game's players.

        Call this before any other check, since results for another number of players cannot even be read.
        """
        if isinstance(self._table, ShardedTable) and (stored := self._table.players_at(number)) != self._view.players:
            raise StaleError(f"it is for {plural(stored, 'player')}, and the game now has {self._view.players}")

    def check(self, number: int, *, timed_on_cycles: bool = False) -> None:
        """Raise StaleError unless a state's value, remoteness and nim-value follow from those of its successors.

        On a cycle, a player may be right not to hurry or delay, so that is tested only with `timed_on_cycles`.
        """
        state, result = self._table.states[number], self._table.result(number)
        mover, options, payoff = self._view.expand(state)
        moves = [self._stored_move(state, option, mover == CHANCE) for option in options]
        if moves and self._view.simultaneous and not result.unbounded and not any(map(self._is_unbounded, moves)):
            problem = self._problem_with_matrix(mover, moves, result)
        elif moves:
            player = mover if 0 <= mover < self._view.players else 0
            problem = self._problem_with_moves(number, player, moves, result, timed_on_cycles)
        else:
            problem = self._problem_at_the_end(self._view.numbers.vectors[payoff], result)
        if problem:
            raise StaleError.in_state(self._view, state, problem)
        self._check_nim_value(number, moves)

    def look_for_cause(self, numbers: Array) -> None:
        """Check the first few of some states whose values are wrong, and raise if one shows a more precise cause."""
        for number in numbers[:_MOST_TRIED_FOR_A_CAUSE].tolist():
            self.check(number)

    def _stored_move(self, state: State, option: Option, by_chance: bool) -> _StoredMove:
        view, targets = self._view, []
        for after in option.states:
            if (target := self._table.states.find(view.canonical_state(after))) is None:
                problem = f"{self._named(state, option)} leads to {shown(view, after)}, which is not stored"
                raise StaleError.in_state(view, state, problem)
            targets.append(target)
        return _StoredMove(option, self.oracle.worth(option, targets, by_chance=by_chance), targets[0])

    def _named(self, state: State, option: Option) -> str:
        return "chance" if self._view.turn(state) == CHANCE else f"the move {self._view.describe(state, option.move)}"

    def _problem_at_the_end(self, payoffs: Vector, result: StateResult) -> str | None:
        payoffs = tuple(map(to_float, payoffs)) if self.oracle.in_floats else payoffs
        if result.unbounded or not _is_near(payoffs, result.value, result.error):
            return f"the game ends with {vector_text(payoffs)}, but {_stored(result)}"
        if self.has_lengths and result.length:
            return "the game is over, but it is stored as going on"
        return None

    @property
    def has_lengths(self) -> bool:
        """Whether the stored lengths of play mean anything: with two players, exact values and no chance."""
        return self._view.players == 2 and not self.oracle.has_chance and not self.oracle.in_floats

    def _problem_with_moves(
        self, number: int, mover: int, moves: list[_StoredMove], result: StateResult, timed_on_cycles: bool
    ) -> str | None:
        if result.unbounded:
            is_explained = any(map(self._is_unbounded, moves))
            return None if is_explained else f"every move has a finite total, but {_stored(result)}"
        rounding = rounding_in(self.oracle, result, [move.option for move in moves])
        best = max(moves, key=lambda move: _sortable(move.worth[mover]))
        players = range(self._view.players) if len(result.moves) == 1 else [mover]  # Mixing averages the others'.
        matching = {
            place: move
            for place, move in enumerate(moves)
            if all(abs(move.worth[player] - result.value[player]) <= rounding for player in players)
        }
        if not matching or best.worth[mover] - result.value[mover] > rounding:
            name = self._named(self._table.states[number], best.option)
            return f"{name} is worth {vector_text(best.worth)}, but {_stored(result)}"
        self.allows_other_equilibria |= not result.moves.keys() <= matching.keys()
        if not self.has_lengths or len(result.moves) > 1 or any(move.option.probabilities for move in moves):
            return None
        is_timed = timed_on_cycles or not result.marks & CYCLIC
        return self._problem_with_length(mover, list(matching.values()), result, is_timed)

    def _problem_with_matrix(self, mover: int, moves: list[_StoredMove], result: StateResult) -> str | None:
        """Solve a state's matrix game, and describe how its value differs from the stored one, if it does.

        On a cycle, the states that follow may have larger errors than this one, so the tolerance includes theirs.
        """
        from perfectplay.solvers.matrix_games.exact import optimal_strategies

        oracle, options = self.oracle, [move.option for move in moves]
        worths = np.array([move.worth for move in moves], float if oracle.in_floats else object)
        worths = worths.reshape(*shape_of(np.array(mover), len(moves)), 2)
        first, second = optimal_strategies(worths[..., 0], WorkLimit(Monitor()))
        weights = np.outer(*(np.array(list(own.values()), worths.dtype) for own in (first, second)))
        found = tuple((weights[..., None] * worths[np.ix_(list(first), list(second))]).sum(axis=(0, 1)).tolist())
        later = max(self._table.result(oracle.index(after)).error for option in options for after in option.states)
        if _is_near(found, result.value, rounding_in(oracle, result, options) + 2 * later):
            return None
        return f"the moves are worth {vector_text(found)}, but {_stored(result)}"

    def _is_unbounded(self, move: _StoredMove) -> bool:
        return any(self._table.result(self.oracle.index(after)).unbounded for after in move.option.states)

    def _problem_with_length(
        self, mover: int, best: list[_StoredMove], result: StateResult, is_timed: bool
    ) -> str | None:
        outcome = outcome_of(result.value[mover] - result.value[1 - mover])
        lengths = [min(self._table.result(move.target).length + 1, ENDLESS) for move in best]
        expected = min(lengths) if outcome == WIN else max(lengths)
        if outcome == DRAW:  # Its length counts only where rewards can make it part of a win.
            holds = result.length in lengths or not self._view.methods.has_rewards or not is_timed
        else:
            holds = result.length == expected if is_timed else result.length in lengths or result.length == ENDLESS
        return None if holds else f"the {outcome} takes {_moves(expected)}, but is stored with {_moves(result.length)}"

    def _check_nim_value(self, number: int, moves: list[_StoredMove]) -> None:
        stored = self._table.nim_value(number) if self._view.has_nim_values else None
        if stored is not None and stored != NO_VALUE:
            found = mex({self._table.nim_value(move.target) for move in moves})
            if found != stored:
                raise wrong_nim_value(self._view, self._table.states[number], found, stored)


@contextmanager
def raising_store_error(place: str) -> Iterator[None]:
    """Turn a failed check, or a failure of the rules in a stored state, into the StoreError that users get."""
    try:
        yield
    except (StaleError, RulesError, UnknownStateError) as error:
        raise StoreError(f"{place} was made with other rules: {error}") from error.__cause__


def missing_start(view: View, start: State) -> StaleError:
    """Return the error for a start that the store does not hold."""
    return StaleError(f"the start, {shown(view, start)}, is not stored")


def wrong_nim_value(view: View, state: State, found: int, stored: int) -> StaleError:
    """Return the error for a state whose moves give another nim-value than the stored one."""
    ours, theirs = ("no nim-value" if each == NO_VALUE else f"the nim-value {each}" for each in (found, stored))
    return StaleError.in_state(view, state, f"the moves give {ours}, but it is stored with {theirs}")


def shown(view: View, state: State) -> str:
    """Return a state as one line in the game's words, or as its `repr` if the rules can no longer show it."""
    try:
        return view.show_in_a_line(state)[:_LONGEST_SHOWN]
    except Error:
        return brief(state)


def vector_text(vector: Vector) -> str:
    """Return a payoff vector as text for a message, with every digit of its floats."""
    texts = [repr(number) if isinstance(number, float) else number_text(number) for number in vector]
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def _is_near(first: Vector, second: Vector, tolerance: float) -> bool:
    return all(abs(a - b) <= tolerance for a, b in zip(first, second, strict=True))


def _sortable(worth: Number) -> Number:
    """Return a key that ranks values in their usual order, and an undefined total last."""
    return -math.inf if isinstance(worth, float) and math.isnan(worth) else worth


def _stored(result: StateResult) -> str:
    if result.unbounded:
        return "it is stored with no finite total"
    return f"its stored value is {vector_text(result.value)}"


def _moves(length: int) -> str:
    return "endless play" if length == ENDLESS else plural(length, "move")
