"""What each player gets, if all follow given strategies."""

from collections.abc import Sequence

from perfectplay.analysis.best_response import solve_fixed
from perfectplay.analysis.study import GivenStrategy, Study, note_bound
from perfectplay.progress import Progress, monitoring
from perfectplay.rules.base import AnyRules
from perfectplay.rules.numbers import Exactness, UserNumber
from perfectplay.solution import Solution


def evaluate(
    game: AnyRules,
    strategies: Sequence[GivenStrategy] | None = None,
    *,
    exact: Exactness = True,
    progress: Progress | bool | None = None,
) -> tuple[UserNumber, ...]:
    """Each player's expected total, given a strategy for each seat. By default, all play optimally."""
    with monitoring(progress) as monitor:
        study = Study(game, exact, monitor)
        solution = Solution(study.optimum) if strategies is None else solve_fixed(study, study.following(strategies))
    note_bound(solution.error_bound)
    return solution.value()
