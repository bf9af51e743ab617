"""Plays strategies against each other, exactly."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from attrs import frozen

from perfectplay.analysis.evaluate import solve_fixed
from perfectplay.analysis.report import Report, Sheet
from perfectplay.analysis.strategies import Strategy, Study
from perfectplay.engine.dispatch import Exactness
from perfectplay.errors import ParameterError, brief
from perfectplay.progress import Progress, monitoring
from perfectplay.rules.base import AnyRules
from perfectplay.solution import Solution


@frozen
class Comparison(Report):
    values: dict[tuple[str, ...], tuple[Any, ...]]
    """From the strategies' names, by seat, to each seat's value."""
    losses: dict[str, tuple[Any, ...]]
    """By seat. With two players: the optimal value, less what the strategy gets when the other player best
    responds. Otherwise: what a best response would gain in that seat, while the others keep to the strategy."""
    scores: dict[str, Any]
    """Each strategy's mean value, over every seat and every field. The best comes first."""
    exact: bool
    error_bound: float

    @property
    def ranking(self) -> list[str]:
        return list(self.scores)

    def _sheets(self, most_rows: int) -> list[Sheet]:
        seats = range(1, len(next(iter(self.values))) + 1)
        pairings = [[*names, *values] for names, values in self.values.items()]
        columns = [*(f"seat {seat}" for seat in seats), *(f"value {seat}" for seat in seats)]
        ranks = [
            [1 + sum(bool(other > score) for other in self.scores.values()), name, score, *self.losses[name]]
            for name, score in self.scores.items()
        ]
        return [
            Sheet("Each pairing", columns, pairings),
            Sheet(
                "Ranking, and the loss against a best response",
                ["rank", "strategy", "mean value", *(f"loss in seat {s}" for s in seats)],
                ranks,
            ),
        ]


def compare(
    game: AnyRules,
    strategies: Mapping[str, Strategy] | Iterable[Strategy],
    *,
    exact: Exactness = True,
    progress: Progress | bool | None = None,
) -> Comparison:
    """Puts each strategy in each seat, against a field of each strategy. Give {name: strategy}, or a list."""
    if isinstance(strategies, str) or not isinstance(strategies, Iterable):
        raise ParameterError(f"strategies must be {{name: strategy}} or a list, not {brief(strategies)}")
    with monitoring(progress) as monitor:
        study = Study(game, exact, monitor)
        named = strategies.items() if isinstance(strategies, Mapping) else ((None, each) for each in strategies)
        listed = [study.chooser(strategy, name and str(name)) for name, strategy in named]
        choosers = {chooser.name: chooser for chooser in listed}
        if not listed or len(choosers) < len(listed):
            raise ParameterError("compare needs one or more strategies, each with a name of its own")
        seats = range(study.model.players)
        results: dict[tuple[str | None, ...], tuple[tuple[Any, ...], bool, float]] = {}

        def value(*names: str | None) -> tuple[Any, ...]:
            if names not in results:
                free = all(name is None for name in names)
                solution = (
                    Solution(study.optimum) if free else solve_fixed(study, [choosers.get(n or "") for n in names])
                )
                results[names] = (solution.value(), solution.exact, solution.error_bound)
            return results[names][0]

        def lineup(name: str | None, seat: int, field: str | None) -> tuple[Any, ...]:
            return tuple(name if other == seat else field for other in seats)

        def loss(name: str, seat: int) -> Any:
            if len(seats) == 2:
                return value(None, None)[seat] - value(*lineup(name, seat, None))[seat]
            return value(*lineup(None, seat, name))[seat] - value(*lineup(name, seat, name))[seat]

        values = {
            names: value(*names)
            for names in (lineup(a, s, b) for s, a, b in itertools.product(seats, choosers, choosers))
        }
        losses = {name: tuple(loss(name, seat) for seat in seats) for name in choosers}
    is_exact, bound = (all(result[1] for result in results.values()), 2 * max(result[2] for result in results.values()))
    if not is_exact:
        values = {names: tuple(map(float, each)) for names, each in values.items()}
        losses = {name: tuple(float(x) if abs(x) > bound / 2 else 0.0 for x in each) for name, each in losses.items()}
        bound = 1.5 * bound + 2**-48 * max(abs(x) for each in values.values() for x in each) * len(values)
    scores = {
        a: sum(values[lineup(a, s, b)][s] for s in seats for b in choosers) / (len(seats) * len(choosers))
        for a in choosers
    }
    return Comparison(values, losses, dict(sorted(scores.items(), key=lambda item: -item[1])), is_exact, bound)
