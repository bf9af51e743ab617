"""Checks that a game's rules keep their contract, in the real states nearest its start."""

from perfectplay.analysis.checking.examiner import Examiner, Findings
from perfectplay.analysis.checking.partizan import PartizanExaminer
from perfectplay.answers.settings import checked_settings
from perfectplay.progress import Progress, monitoring
from perfectplay.rules.base import AnyRules
from perfectplay.rules.lookalikes import check_unused_values
from perfectplay.rules.views import view_of
from perfectplay.rules.views.contract import check_start
from perfectplay.rules.views.partizan import PartizanView


def check(game: AnyRules, *, max_states: int = 10_000, progress: Progress | bool | None = None) -> None:
    """Raises RulesError, with a shortest way there and the fix, if the rules break their contract.

    It visits up to `max_states` states, nearest the start first.
    """
    examine(game, max_states, progress)


def examine(game: AnyRules, max_states: int, progress: Progress | bool | None) -> Findings:
    with monitoring(progress) as monitor:
        checked_settings(True, monitor, max_states=max_states)
        view = view_of(game)
        check_unused_values(view.game, view.discount != 1)
        check_start(view)
        start = view.start()
        if isinstance(view, PartizanView):
            return PartizanExaminer(view, start, monitor).run(max_states)
        return Examiner(view, start, monitor).run(max_states)
