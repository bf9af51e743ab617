"""The checks of a partizan game. Its walk lets either player move, as they may in a sum."""

from contextlib import suppress

from perfectplay.analysis.checking.examiner import Examiner
from perfectplay.answers.settings import checked_settings
from perfectplay.errors import LimitError, RulesError, UnsolvableError
from perfectplay.explore.walk import Walk
from perfectplay.progress import Monitor
from perfectplay.rules.base import State
from perfectplay.rules.views.base import Expansion
from perfectplay.rules.views.partizan import OptionsView, PartizanView, without_turn
from perfectplay.sums.partizan import SWAPS_THE_PLAYERS, solve_partizan

_PARTS_PER_STATE = 10


class PartizanExaminer(Examiner):
    def __init__(self, view: PartizanView, start: State, monitor: Monitor) -> None:
        super().__init__(OptionsView(view.game, by_parts=False), without_turn(start), monitor)
        self._turns, self.solved_view = view, OptionsView(view.game, by_parts=True)

    def _difference(self, state: State, expansion: Expansion, key: State) -> str | None:
        own, others = self._sides(expansion), self._sides(self.view.expand(key))
        if own == others:
            return None
        if own == others[::-1]:
            return f"Left's moves in one are Right's in the other; {SWAPS_THE_PLAYERS}"
        return f"{'Right' if own[0] == others[0] else 'Left'}'s moves do not match; keep all that affects play"

    def _sides(self, expansion: Expansion) -> tuple[set[State], set[State]]:
        """The canonical states that Left's moves lead to, and Right's."""
        keys = [self.view.key(option.states[0]) for option in expansion.options]
        return set(keys[: expansion.mover]), set(keys[expansion.mover :])

    def _check_results(self, max_states: int) -> None:
        """There must be no cycle, and each state's form must be the one that its moves give."""
        if self._is_complete:
            with suppress(LimitError):
                self._check_forms(list(self.states), _PARTS_PER_STATE * max(max_states, len(self.states)))
            return
        origins, room = self._deeper_origins(max_states)
        for origin in origins:
            walk = Walk(self.view, [origin], merged=False)
            if all(len(walk.states) <= room for _ in walk):
                with suppress(LimitError):
                    self._check_forms(list(walk.states), _PARTS_PER_STATE * room)

    def _check_forms(self, states: list[State], most_parts: int) -> None:
        """`states` hold all that they lead to."""
        try:
            oracle = solve_partizan(self._turns, states, checked_settings(True, self.monitor, "python", most_parts))
        except UnsolvableError as cycle:
            raise RulesError(str(cycle)) from None
        for done, state in enumerate(reversed(states)):  # Small states first, since they show a fault most plainly.
            try:
                oracle.require_follows_from_moves(state)
            except RulesError as error:
                number = self.states.find(state)
                raise (error if number is None else self._located(error, number)) from error.__cause__
            self.monitor.tick("checking forms", done, len(states))
