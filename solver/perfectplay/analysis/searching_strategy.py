"""The strategy "search", which proves each state as it meets it."""

import threading
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from perfectplay.answers.oracle import Outcome
from perfectplay.errors import LimitError, brief
from perfectplay.proving.proof import Findings
from perfectplay.proving.survey import Survey
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.numbers import Number, Numbers
from perfectplay.rules.strategies import Strategy, StrategyFunction, Weights
from perfectplay.rules.subset import interpreted
from perfectplay.rules.views import view_of

if TYPE_CHECKING:
    from perfectplay.analysis.study import Study

_SECONDS_FOR_A_SURPRISE = 0.1
_SURVEY = 1_000  # Moves.
_RESISTANCE = 500_000  # States.


class UnprovedWarning(UserWarning):
    """A strategy's time ran out, so its move may not be the best, and may be another in the next run."""


class Advice(NamedTuple):
    move: Move
    outcome: Outcome | None
    bounds: tuple[Number, Number]  # On the margin.
    is_proved: bool  # That no move is better.


class SearchStrategy(Strategy):
    """Its choice in a state is made once, so it depends on the state alone, however long the search took."""

    def __init__(self, game: AnyRules, name: str, study: "Study", seconds: float) -> None:
        from perfectplay.proving.searching import prover_for

        super().__init__(game, name, self._function)
        self.seconds, self.should_warn, self._is_sampled = seconds, True, study.is_sampling
        self._study, self._prover = study, prover_for(view_of(study.view.game_as_given, "auto"))
        self._advice: dict[State, Advice] = {}
        self._sizes: set[Number] = set()
        self._lock = threading.RLock()

    def advice(self, state: State) -> Advice:
        with self._lock:
            if state not in self._advice:
                self._advice[state] = advice = self._searched(state)
                if self.should_warn and not advice.is_proved:
                    self.should_warn = False
                    message = (
                        f"the strategy {self.name!r} found no proof in {self.seconds:g} s in the state {brief(state)}, "
                        "so it may not be perfect; give it more seconds, as in search:60"
                    )
                    warnings.warn(message, UnprovedWarning, stacklevel=2)
            return self._advice[state]

    def is_sure_in(self, state: State) -> bool:
        """Of a state in which it has moved."""
        return state not in self._advice or self._advice[state].is_proved

    def _searched(self, state: State) -> Advice:
        deadline = time.monotonic() + self.seconds
        findings, is_proved = self._best_findings(state, deadline)
        with suppress(LimitError):
            self._prover.prove_progress(findings, deadline - time.monotonic(), self._study.settings.monitor)
        is_proved &= findings.is_complete and not findings.is_progress_unproved
        return Advice(findings.move, findings.outcome, (findings.low, findings.high), is_proved)

    def _best_findings(self, state: State, deadline: float) -> tuple[Findings, bool]:
        """Return those to move by, and False if the margin was needed and they do not have it.

        To prove that a win can be no larger costs much. So games that are played out are played for the outcome, and
        the margin gets little time while all wins have been alike.
        """
        view, first = self._prover.view, self._findings(state, self.seconds, wants_margin=False)
        if first.outcome in (None, "draw") or view.methods.has_rewards or view.alternating or view.partizan:
            return first, True
        if self._is_sampled and not self._sizes:
            Survey(view, state).go_on(_SURVEY)  # So that the view has met some payoffs.
        left = deadline - time.monotonic()
        seconds = left if self._needs_margins() else min(left, _SECONDS_FOR_A_SURPRISE)
        second = self._findings(state, seconds, wants_margin=True)
        if second.margin is not None:
            self._sizes.add(abs(second.margin))
        if not self._needs_margins():
            return first, True
        return (second, True) if second.is_complete else (first, False)

    def _needs_margins(self) -> bool:
        return not self._is_sampled or self._do_wins_differ()

    def _do_wins_differ(self) -> bool:
        """Whether margins of more than one size have been met."""
        self._sizes.update(abs(first - second) for first, second in self._prover.view.numbers.vectors)
        return len(self._sizes - {0}) > 1

    def _findings(self, state: State, seconds: float, wants_margin: bool) -> Findings:
        findings = Findings(state, wants_margin)
        findings.resistance = _RESISTANCE
        self._prover.prove(findings, seconds, self._study.settings.monitor)
        return findings

    def _function(self, game: AnyRules, state: State) -> object:
        moves = self._prover.view.moves(state)
        return moves[0] if len(moves) == 1 else self.advice(state).move

    def weights(self, state: State, moves: Sequence[Move], numbers: Numbers) -> Weights:
        """An error in the rules is not the strategy's fault."""
        return {self._function(self.game, state): 1}

    def function_in_subset(self) -> StrategyFunction:
        function = self.function
        return lambda game, state: interpreted(function, game, state)
