"""Plays strategies against each other, exactly."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeVar

from attrs import frozen

from perfectplay.analysis.best_response import solve_fixed
from perfectplay.analysis.study import GivenStrategy, Study
from perfectplay.errors import ParameterError, brief
from perfectplay.progress import Progress, monitoring
from perfectplay.report import Report, Sheet
from perfectplay.rules.base import AnyRules
from perfectplay.rules.numbers import Exactness, UserNumber
from perfectplay.rules.strategies import Strategy
from perfectplay.rules.wrappers.paired import fixed_view
from perfectplay.solution import Solution

Seat = TypeVar("Seat", bound=str | None)


@frozen
class Comparison(Report):
    values: dict[tuple[str, ...], tuple[UserNumber, ...]]
    """From the strategies' names, by seat, to each seat's value."""
    losses: dict[str, tuple[UserNumber, ...]]
    """By seat. With two players: the optimal value, less what the strategy gets when the other player best
    responds. Otherwise: what a best response would gain in that seat, while the others keep to the strategy."""
    scores: dict[str, UserNumber]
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
    strategies: Mapping[str, GivenStrategy] | Iterable[GivenStrategy],
    *,
    exact: Exactness = True,
    progress: Progress | bool | None = None,
) -> Comparison:
    """Puts each strategy in each seat, against a field of each strategy. Give {name: strategy}, or a list."""
    if isinstance(strategies, str) or not isinstance(strategies, Iterable):
        raise ParameterError(f"strategies must be {{name: strategy}} or a list, not {brief(strategies)}")
    with monitoring(progress) as monitor:
        study = Study(game, exact, monitor)
        tournament = _Tournament(study, _by_name(study, strategies))
        names, seats = list(tournament.strategies), tournament.seats
        lineups = [tournament.lineup(name, seat, field) for seat in seats for name in names for field in names]
        values = {lineup: tournament.value(lineup) for lineup in lineups}
        losses = {name: tuple(tournament.loss(name, seat) for seat in seats) for name in names}
    is_exact = all(result.exact for result in tournament.results.values())
    bound: float = 0
    if not is_exact:
        each_error = max(result.error_bound for result in tournament.results.values())
        values = {lineup: tuple(map(float, value)) for lineup, value in values.items()}
        losses = {name: tuple(_unless_within(each_error, loss) for loss in row) for name, row in losses.items()}
        # A loss is the difference of two values, and may be taken for 0. A score is a rounded sum of values.
        largest = max(abs(number) for value in values.values() for number in value)
        bound = 3 * each_error + 2**-48 * largest * len(values)

    def score(name: str) -> UserNumber:
        own = [values[tournament.lineup(name, seat, field)][seat] for seat in seats for field in names]
        return sum(own) / len(own)

    scores = sorted(((name, score(name)) for name in names), key=lambda item: -item[1])
    return Comparison(values, losses, dict(scores), is_exact, bound)


def _unless_within(error: float, number: UserNumber) -> float:
    return float(number) if abs(number) > error else 0.0


def _by_name(study: Study, strategies: Mapping[str, GivenStrategy] | Iterable[GivenStrategy]) -> dict[str, Strategy]:
    if isinstance(strategies, Mapping):
        listed = [study.strategy(given, name and str(name)) for name, given in strategies.items()]
    else:
        listed = list(map(study.strategy, strategies))
    named = {strategy.name: strategy for strategy in listed}
    if not listed or len(named) < len(listed):
        raise ParameterError("compare needs one or more strategies, each with a name of its own")
    return named


class _Result(NamedTuple):
    value: tuple[UserNumber, ...]
    exact: bool
    error_bound: float


class _Tournament:
    """A lineup has a strategy's name for each seat, or None for a player who is free. Each is solved once."""

    def __init__(self, study: Study, strategies: dict[str, Strategy]) -> None:
        self._study, self.strategies, self.seats = study, strategies, range(study.view.players)
        self.results: dict[tuple[str | None, ...], _Result] = {}

    def lineup(self, own: Seat, seat: int, field: Seat) -> tuple[Seat, ...]:
        return tuple(own if other == seat else field for other in self.seats)

    def value(self, lineup: tuple[str | None, ...]) -> tuple[UserNumber, ...]:
        if lineup not in self.results:
            study, strategies = self._study, [None if name is None else self.strategies[name] for name in lineup]
            solution = (
                solve_fixed(study, fixed_view(study.view, strategies)) if any(strategies) else Solution(study.optimum)
            )
            self.results[lineup] = _Result(solution.value(), solution.exact, solution.error_bound)
        return self.results[lineup].value

    def loss(self, name: str, seat: int) -> UserNumber:
        if len(self.seats) == 2:
            return self.value((None, None))[seat] - self.value(self.lineup(name, seat, None))[seat]
        return self.value(self.lineup(None, seat, name))[seat] - self.value(self.lineup(name, seat, name))[seat]
