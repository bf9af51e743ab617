"""The checks of a partizan game. Its walk lets either player move, as they may in a sum."""

from contextlib import suppress

import numpy as np

from perfectplay.analysis.checking.examiner import Examiner, Findings
from perfectplay.answers.settings import checked_settings
from perfectplay.errors import LimitError, RulesError, UnknownStateError, UnsolvableError
from perfectplay.explore.walk import Walk
from perfectplay.graph import offsets
from perfectplay.progress import Monitor
from perfectplay.rules.base import State
from perfectplay.rules.views.partizan import OptionsView, PartizanView, without_turn
from perfectplay.sums.partizan import PartizanOracle
from perfectplay.sums.valuing import order_without_cycles, solve_partizan

_PARTS_PER_STATE = 10


class PartizanExaminer(Examiner):
    def __init__(self, view: PartizanView, start: State, monitor: Monitor) -> None:
        super().__init__(OptionsView(view.game, by_parts=False), without_turn(start), monitor)
        self._turns, self.solved_view = view, OptionsView(view.game, by_parts=True)

    def run(self, max_states: int) -> Findings:
        try:
            # With a cycle of parts, whole states may grow without end. The walk tells best of any other fault.
            with suppress(LimitError, RulesError):
                self._solved(self.states[:1], max_states // _PARTS_PER_STATE + 1)
            return super().run(max_states)
        except UnsolvableError as cycle:
            raise RulesError(str(cycle)) from None

    def _check_results(self, max_states: int) -> None:
        """Each state's form must be the one that its moves give."""
        examined = self.states[: len(self.expansions)]
        self._require_no_cycle()
        if self._is_complete:
            self._check_forms(examined, examined, _PARTS_PER_STATE * max(max_states, len(examined)))
        elif not self._check_forms(examined[:1], examined, max_states):
            origins, room = self._deeper_origins(max_states)
            for origin in origins:
                walk = Walk(self.view, [origin], merged=False)
                if all(len(walk.states) <= room for _ in walk):
                    self._check_forms(walk.states, walk.states, _PARTS_PER_STATE * room)

    def _require_no_cycle(self) -> None:
        """Among the states that were examined."""
        first_edge = offsets(np.array([len(each.options) for each in self.expansions]))
        targets = [self.states.find(option.states[0]) for each in self.expansions for option in each.options]
        order_without_cycles(self.view, self.states, first_edge, np.array(targets, np.int32))

    def _solved(self, starts: list[State], most_parts: int) -> PartizanOracle:
        return solve_partizan(self._turns, starts, checked_settings(True, self.monitor, "python", most_parts))

    def _check_forms(self, starts: list[State], states: list[State], most_parts: int) -> bool:
        """Of those states that a solution from the starts holds. False if that has too many parts."""
        try:
            oracle = self._solved(starts, most_parts)
        except LimitError:
            return False
        for done, state in enumerate(reversed(states)):  # Small states first, since they show a fault most plainly.
            try:
                with suppress(UnknownStateError):
                    oracle.require_follows_from_moves(state)
            except RulesError as error:
                number = self.states.find(state)
                raise (error if number is None else self._located(error, number)) from error.__cause__
            self.monitor.tick("checking forms", done, len(states))
        return True
