"""The nim-sequence of an impartial game whose state is one int.

Such a game does not say which ints are its states, and its moves may go up or round in cycles. So the ints are solved
together as one graph, once those at either end of play have been tried. No theorem proves a period of such a game.
"""

import numbers

import numpy as np

from perfectplay.cgt.octal_games import Period, find_period
from perfectplay.cgt.sums import solve_by_parts
from perfectplay.errors import LimitError, ParameterError, RulesError, brief
from perfectplay.results.in_memory import Settings, solve_in_memory
from perfectplay.results.oracle import Oracle
from perfectplay.rules.adjusted import START, has_start
from perfectplay.rules.base import State
from perfectplay.rules.views.impartial import ImpartialView
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import Monitor, pulsing
from perfectplay.solvers.sprague_grundy import NO_VALUE
from perfectplay.statespace.backends import Mode
from perfectplay.statespace.exploration import Limits

MOST_INTS = 10_000_000

_USUAL_LAST = 1000  # How far a period is looked for by default, and the largest start that is followed.
_MOST_IN_A_TRIAL = 20_000  # A trial int that leads to so many more states than play does is taken to lead on for ever.


class IntSequence:
    """A table of the nim-values of the states 0, 1, 2 and so on, which grows on demand.

    It has NO_VALUE for an int that is no state, and for a state on a cycle that has no finite nim-value.
    """

    natural_last: int | None  # The int at which the game ends, if it seems to have one.
    _first: int  # The least int that is taken for a state.
    _greatest: int  # The greatest int that play reaches.
    _reached: int  # The number of states that play reaches.
    _refusal: str | None  # Why the int after `_greatest` is no state, if it is not.
    _oracle: Oracle

    def __init__(self, view: ImpartialView, backend: Mode, monitor: Monitor) -> None:
        self.view, self._backend, self._monitor = view, backend, monitor
        self.values: Array = np.zeros(0, np.int64)
        start = view.start() if view.origin is not START or has_start(view.game) else _USUAL_LAST
        if not isinstance(start, numbers.Integral):
            raise ParameterError(
                f"{type(view.game).__name__} has no sequence of nim-values, since its states, such as {brief(start)}, "
                "are not single ints; solve gives the nim-value of each state"
            )
        origin = min(int(start), _USUAL_LAST)
        self._oracle = self._solved([origin], MOST_INTS)
        states = self._oracle.states
        reached = [origin, *(states[number] for number in pulsing(range(len(states))))]
        ints = [int(state) for state in reached if isinstance(state, numbers.Integral)]
        least, self._greatest, self._reached = min(ints), max(ints), len(states)
        self._first = least if least > 0 and self._refusal_of(0) else 0
        self._refusal = self._refusal_of(self._greatest + 1)
        counts_up = least == origin < self._greatest
        self.natural_last = max(self._greatest, 0) if counts_up or self._refusal else None

    def holds(self, state: State) -> bool:
        """Return whether a state was solved."""
        return self._oracle.holds(state)

    def at(self, state: State) -> int:
        """Return the nim-value of a state, or NO_VALUE if it has no finite one, or was not solved."""
        value = self._oracle.grundy(state) if self.holds(state) else None
        return NO_VALUE if value is None else value

    def up_to(self, last: int) -> Array:
        """Return the nim-values of 0 to `last`, which the table must reach."""
        return self.values[: last + 1]

    def cover(self, last: int) -> None:
        """Extend the table to this int. If the rules refuse ints beyond play, only those that it reaches get values."""
        if last < len(self.values):
            return
        if last > MOST_INTS:
            raise LimitError(f"a table of the nim-values of int states goes up to {MOST_INTS:,}, not {brief(last)}")
        if self._refusal and last > self._greatest:
            raise ParameterError(
                f"play reaches no state above {self._greatest:,}, and the rules do not go further, so ask for no more "
                f"than that, or make the game larger. At {self._greatest + 1:,}: {self._refusal}"
            )
        if not self._refusal and last >= self._first:
            self._oracle = self._solved(list(range(self._first, last + 1)), MOST_INTS + last)
        self.values = np.fromiter(map(self.at, pulsing(range(last + 1))), np.int64)

    def period(self, limit: int | None, most_steps: float = 0) -> Period | None:
        """Return the period that is observed up to `limit`. The default does not depend on `most_steps`."""
        usual = _USUAL_LAST if self.natural_last is None else self.natural_last
        self.cover(usual if limit is None else limit)
        return find_period(self.values, None)

    def _refusal_of(self, state: int) -> str | None:
        """Return why an int cannot be solved as a state, or None if it can."""
        try:
            self._solved([state], 2 * self._reached + _MOST_IN_A_TRIAL)
        except RulesError as error:
            return str(error)
        except LimitError:
            return "play seems to go on for ever"
        return None

    def _solved(self, starts: list[State], most_states: int) -> Oracle:
        settings = Settings(True, self._backend, Limits(most_states, self._monitor))
        by_parts = solve_by_parts(self.view, starts, settings) if self.view.is_a_sum else None
        return by_parts or solve_in_memory(self.view, starts, settings)
