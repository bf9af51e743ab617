"""Proves states of one game, and starts a proof afresh whenever the way of running the rules has to change."""

import functools
import warnings
from collections.abc import Callable
from contextlib import suppress

from perfectplay.cores import usable_cores
from perfectplay.errors import NotCompilableError
from perfectplay.explore.backends import Mode
from perfectplay.explore.samples import ReshapeError
from perfectplay.progress import Monitor
from perfectplay.proving.attempt import Attempt, DueToCompileError, RescaleError, Teams
from perfectplay.proving.chooser import BackendChooser
from perfectplay.proving.clock import Clock, OutOfTimeError
from perfectplay.proving.deferred import DeferredSearch
from perfectplay.proving.proof import Findings, margin_in
from perfectplay.proving.survey import Survey
from perfectplay.proving.team import Team
from perfectplay.rules.base import AnyRules
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import View

_MEMORY_FOR_RACES = 1 / 16
_SHORT_SURVEY = 100  # Moves.


class UnopposedWarning(UserWarning):
    """What one player gains is not always what the other loses."""


class Prover:
    """It keeps its tables from one state to the next. `memory` is in bytes."""

    def __init__(
        self, view: View, hint: str | None, mode: Mode, memory: float, race_share: float = _MEMORY_FOR_RACES
    ) -> None:
        self.view, self._memory, self._chooser = view, memory, BackendChooser(view, hint, mode)
        self._new_prover = functools.partial(_prover_of, hint=hint, mode=mode, memory=memory)
        self._teams: Teams | None = None
        self._has_warned, self._race_share = False, race_share

    def prove(self, findings: Findings, seconds: float, monitor: Monitor) -> None:
        """Fills in the findings, as far as the time allows."""
        view, state = self.view, findings.state
        if not (moves := view.moves(state)):
            findings.note_exactly(margin_in(view.numbers.vectors[view.payoff(state)], view.turn(state)))
            findings.is_exact, findings.is_complete = view.numbers.exact, True
            return
        findings.move, clock, survey = moves[0], Clock(seconds, monitor), Survey(view, state)
        survey.go_on(_SHORT_SURVEY)
        self._see_through(Attempt.run, findings, clock)
        if findings.is_progress_unproved:
            findings.deferred_search = DeferredSearch(view.game_as_given, self._new_prover, clock.seconds_left)
        if survey.has_unequal_totals or findings.has_unequal_totals:
            self._warn_of_interests()

    def prove_progress(self, findings: Findings, seconds: float, monitor: Monitor) -> None:
        """Find a move that makes progress, if the findings still need one, as far as the time allows.

        Raise LimitError if the game is too large for it.
        """
        if findings.is_progress_unproved and seconds > 0:
            self._see_through(Attempt.prove_progress, findings, Clock(seconds, monitor))

    def _see_through(self, task: Callable[[Attempt], None], findings: Findings, clock: Clock) -> None:
        with suppress(OutOfTimeError):
            while not self._attempt(task, findings, clock):
                pass

    def _attempt(self, task: Callable[[Attempt], None], findings: Findings, clock: Clock) -> bool:
        """False if it must be made again, since the rules are to be run in another way."""
        backend = self._chooser.backend
        if self._teams is None or self._teams.proofs.backend is not backend:
            self._teams, for_races = None, self._memory * self._race_share  # The old tables go first.
            proofs = Team(backend, self._memory - for_races, usable_cores())
            self._teams = Teams(proofs, Team(backend, for_races, 1, is_racing=True))
        try:
            task(Attempt(self._chooser, self._teams, findings, clock, self._memory))
        except ReshapeError as error:
            self._chooser.widen(error.states)
        except NotCompilableError as error:
            self._chooser.give_up(error, findings.state)
        except DueToCompileError:
            self._chooser.compile(findings.state)
        except RescaleError:
            self._chooser.rescale(findings.state)
        except KeyboardInterrupt:
            self._teams = None  # Their programs have been told to stop.
            raise
        else:
            return True
        return False

    def _warn_of_interests(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            message = (
                f"the players' interests in {type(self.view.game).__name__} are not opposed, since their totals do not "
                "always add up to the same; search proves margins, so its outcome says who can force the higher total, "
                "while solve has each player after their own"
            )
            warnings.warn(message, UnopposedWarning, stacklevel=4)


def _prover_of(game: AnyRules, hint: str | None, mode: Mode, memory: float) -> Prover:
    """Return a prover that only proves progress, and so gives most of its memory to races."""
    return Prover(view_of(game, "auto"), hint, mode, memory, 1 - _MEMORY_FOR_RACES)
