"""Estimates values by playing games, with no state graph."""

import math
import random
import statistics
import warnings
from collections.abc import Sequence

from attrs import frozen

from perfectplay.analysis.match import Match
from perfectplay.analysis.report import Report, Sheet
from perfectplay.analysis.study import GivenStrategy, Study
from perfectplay.engine.arithmetic import Exactness
from perfectplay.errors import ParameterError, UnsolvableError, brief
from perfectplay.progress import Progress, monitoring
from perfectplay.rules.base import AnyRules
from perfectplay.rules.numbers import to_float
from perfectplay.rules.wrappers.fixed import FixedView


class CappedWarning(UserWarning):
    """Some simulated games were stopped before their end."""


@frozen
class Simulation(Report):
    means: tuple[float, ...]
    intervals: tuple[tuple[float, float], ...]
    """Student's t intervals. They are estimates, not proved bounds, and they miss outcomes too rare to be seen."""
    confidence: float
    games: int
    capped: int
    """The games that were stopped after `max_moves` turns, and given the endless payoff."""
    max_moves: int

    def _sheets(self, most_rows: int) -> list[Sheet]:
        caption = f"{self.games:,} games, with {self.confidence:.0%} intervals"
        caption += f"; {self.capped:,} were stopped at {self.max_moves:,} turns" if self.capped else ""
        rows = [
            [seat, mean, *interval]
            for seat, (mean, interval) in enumerate(zip(self.means, self.intervals, strict=True), 1)
        ]
        return [Sheet(caption, ["seat", "mean", "low", "high"], rows)]


def simulate(
    game: AnyRules,
    strategies: Sequence[GivenStrategy] | None = None,
    *,
    games: int = 10_000,
    seed: int = 0,
    max_moves: int = 10_000,
    confidence: float = 0.95,
    exact: Exactness = False,
    progress: Progress | bool | None = None,
) -> Simulation:
    """Plays seeded games, so the same call repeats exactly. `exact` is how the "optimal" strategy is solved."""
    for name, number, least in (("games", games, 2), ("seed", seed, 0), ("max_moves", max_moves, 1)):
        if not hasattr(number, "__index__") or number < least:
            raise ParameterError(f"{name} must be a whole number from {least} up, not {brief(number)}")
    if not isinstance(confidence, float) or not 0 < confidence < 1:
        raise ParameterError(f"confidence must be between 0 and 1, not {brief(confidence)}")
    with monitoring(progress) as monitor:
        study = Study(game, exact, monitor, sampling=True)
        view, source = study.following(strategies), random.Random(int(seed))
        plays = []
        for done in range(games):
            plays.append(_play(view, source, max_moves))
            monitor.tick("simulating", done, games)
    if not all(math.isfinite(number) for total, _ in plays for number in total):
        raise UnsolvableError("the game's numbers are too large for floats")
    from scipy.special import stdtrit

    totals = list(zip(*(total for total, _ in plays), strict=True))
    means, reach = (
        tuple(map(statistics.fmean, totals)),
        float(stdtrit(games - 1, (1 + confidence) / 2)) / math.sqrt(games),
    )
    margins = [reach * statistics.stdev(each) for each in totals]
    if capped := sum(not finished for _, finished in plays):
        warnings.warn(
            f"{capped:,} of {games:,} games were stopped at max_moves={max_moves:,}", CappedWarning, stacklevel=2
        )
    intervals = tuple((mean - margin, mean + margin) for mean, margin in zip(means, margins, strict=True))
    return Simulation(means, intervals, confidence, games, capped, max_moves)


def _play(view: FixedView, source: random.Random, max_moves: int) -> tuple[list[float], bool]:
    """One game's totals, and whether it finished."""
    match, turns = Match(view, source.random), 0
    while (weights := match.weights()) and turns < max_moves:
        match.make(match.drawn(weights))
        turns += 1
    vectors = [
        view.numbers.vectors[index] for index in (*match.paid, view.endless if weights else view.payoff(match.state))
    ]
    return [to_float(sum(column)) for column in zip(*vectors, strict=True)], not weights
