"""Ranks strategies by a round-robin tournament, in which every pairing is evaluated and none is sampled."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
from attrs import frozen

from perfectplay.analysis.context import AnalysisContext, GivenStrategy
from perfectplay.analysis.profiles import ProfileSolver, ProfileValue
from perfectplay.errors import ParameterError, brief
from perfectplay.results.output import (
    DisplayTable,
    Document,
    Request,
    TabularResult,
    number_keys,
    precision_text,
    tables_text,
    value_keys,
)
from perfectplay.rules.base import AnyRules
from perfectplay.rules.builtin_strategies import any_move
from perfectplay.rules.views import view_of
from perfectplay.rules.views.choices import Strategy
from perfectplay.rules.views.strategies import fixed_view
from perfectplay.runtime.numbers import Exactness, UserNumber
from perfectplay.runtime.progress import Progress, monitoring
from perfectplay.solution import Solution

Seat = TypeVar("Seat", bound=str | None)


@frozen
class Comparison(TabularResult):
    """The result of a round-robin tournament between strategies, which `compare` returns.

    `print` and notebooks show it as tables.

    Attributes:
        values: A dict from a tuple of the strategies' names, one for each seat, to the value tuple of that pairing.
        losses: A dict from each strategy's name to its loss in each seat. With two players, that is its exploitability:
            the value of the game, less what the strategy gets against a best response. Otherwise, it is what a best
            response would gain in that seat, while all the others keep to the strategy.
        scores: A dict from each strategy's name to its mean value, over all seats and opponents. The best comes first.
        exact: Whether all these numbers are exact.
        error_bound: A proved bound on the error in any of them, which is 0 if they are exact.

    Example:
        >>> result = pp.compare(pp.make("subtraction", n=7, takes=(1, 2)), ["optimal", "random"])
        >>> result.values["random", "optimal"]
        (-3/4, 3/4)
        >>> result.losses["random"]
        (7/4, 0)
    """

    values: dict[tuple[str, ...], tuple[UserNumber, ...]]
    losses: dict[str, tuple[UserNumber, ...]]
    scores: dict[str, UserNumber]
    exact: bool
    error_bound: float

    @property
    def ranking(self) -> list[str]:
        """The strategies' names, from the highest score to the lowest."""
        return list(self.scores)

    def _tables(self, request: Request) -> list[DisplayTable]:
        opening, seats = request.opening, range(1, len(next(iter(self.values))) + 1)
        kinds = ("seat", "total", "to come") if opening.changes_totals else ("seat", "value")
        pairings = [
            [*names, *(opening.totals(value) if opening.changes_totals else ()), *value]
            for names, value in self.values.items()
        ]
        ranks = [
            [1 + sum(bool(other > score) for other in self.scores.values()), name, score, *self.losses[name]]
            for name, score in self.scores.items()
        ]
        caption = "Ranking, and the loss against a best response"
        caption += ", in what is still to come" * opening.changes_totals
        return [
            DisplayTable("Each pairing", [f"{kind} {seat}" for kind in kinds for seat in seats], pairings),
            DisplayTable(caption, ["rank", "strategy", "mean value", *(f"loss in seat {s}" for s in seats)], ranks),
        ]

    def _json(self, request: Request) -> Document:
        return {
            **request.heading(),
            **request.opening.paid_keys(),
            "exact": self.exact,
            "error_bound": self.error_bound,
            "pairings": [
                {"seats": seats, **value_keys(value), **request.opening.total_keys(value)}
                for seats, value in self.values.items()
            ],
            "ranking": [
                {"strategy": name, **number_keys("score", score), "loss": value_keys(self.losses[name])}
                for name, score in self.scores.items()
            ],
        }

    def _text(self, request: Request) -> Iterator[str]:
        yield f"{request.title()}: {precision_text(self.exact, self.error_bound)}\n"
        yield tables_text(self._tables(request))
        if request.opening.moves and view_of(request.game).seat_of(0, request.opening.moves):
            yield "\nSeat 1 is whoever moves there, who was the second to move in the game."

    def _save(self, request: Request, path: Path) -> None:
        from perfectplay.results.plots import heat_map

        names, seats = self.ranking, range(len(next(iter(self.values))))
        opponents = names if len(seats) > 1 else names[:1]

        def value_of(name: str, seat: int, others: str) -> float:
            return float(self.values[tuple(name if other == seat else others for other in seats)][seat])

        grids = np.array([[[value_of(name, seat, others) for others in opponents] for name in names] for seat in seats])
        title = request.caption(shows_strategies=False) + ": still to come" * request.opening.changes_totals
        heat_map(grids, names, title, path)


def compare(
    game: AnyRules,
    strategies: Mapping[str, GivenStrategy] | Iterable[GivenStrategy],
    *,
    exact: Exactness = True,
    solution: Solution | None = None,
    max_states: int | None = None,
    progress: Progress | bool | None = None,
) -> Comparison:
    """Play every strategy against every other, in each seat, and rank them by their mean values.

    With more than two players, each strategy takes each seat while one strategy fills all the other seats.

    Args:
        game: The rules.
        strategies: A dict `{name: strategy}`, or a list of strategies, in which a function goes by its own name. See
            `evaluate` for what a strategy may be.
        exact: `True` for fractions, `False` for floats, or `"auto"`, as for `solve`.
        solution: The game's solution, if you have it, which saves solving the game again.
        max_states: The number of states beyond which to raise `LimitError`, as for `solve`.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).

    Returns:
        A `Comparison`, with the value of each pairing, and each strategy's score and exploitability.

    Raises:
        RulesError: The rules break their contract, or a strategy raises or plays an illegal move.
        ParameterError: There are no strategies, one is unknown, two have the same name, or `solution` does not suit,
            as for `evaluate`.
        LimitError: The states that are needed do not fit in `max_states`, or in memory.

    Example:
        >>> game = pp.make("subtraction", n=7, takes=(1, 2))
        >>> pp.compare(game, ["random", "optimal"]).scores
        {'optimal': 7/16, 'random': -7/16}
    """
    if isinstance(strategies, str) or not isinstance(strategies, Iterable):
        raise ParameterError(f"strategies must be {{name: strategy}} or a list, not {brief(strategies)}")
    with monitoring(progress) as monitor:
        context = AnalysisContext(game, exact, monitor, solution, max_states=max_states)
        tournament = _Tournament(context, _by_name(context, strategies))
        names, seats = list(tournament.strategies), tournament.seats
        profiles = [tournament.profile(name, seat, others) for seat in seats for name in names for others in names]
        values = {profile: tournament.value(profile) for profile in profiles}
        losses = {name: tuple(tournament.loss(name, seat) for seat in seats) for name in names}
    is_exact = all(result.exact for result in tournament.results.values())
    bound: float = 0
    if not is_exact:
        each_error = max(result.error_bound for result in tournament.results.values())
        values = {profile: tuple(map(float, value)) for profile, value in values.items()}
        losses = {name: tuple(_zero_if_within(each_error, loss) for loss in row) for name, row in losses.items()}
        # A loss is the difference of two values, and may be taken for 0. A score is a rounded sum of values.
        largest = max(abs(number) for value in values.values() for number in value)
        bound = 3 * each_error + 2**-48 * largest * len(values)

    def score(name: str) -> UserNumber:
        own = [values[tournament.profile(name, seat, others)][seat] for seat in seats for others in names]
        return sum(own) / len(own)

    scores = sorted(((name, score(name)) for name in names), key=lambda item: -item[1])
    return Comparison(values, losses, dict(scores), is_exact, bound)


def _zero_if_within(error: float, number: UserNumber) -> float:
    return float(number) if abs(number) > error else 0.0


def _by_name(
    context: AnalysisContext, strategies: Mapping[str, GivenStrategy] | Iterable[GivenStrategy]
) -> dict[str, Strategy]:
    if isinstance(strategies, Mapping):
        listed = [context.strategy(given, name and str(name)) for name, given in strategies.items()]
    else:
        listed = list(map(context.strategy, strategies))
    named = {strategy.name: strategy for strategy in listed}
    if not listed or len(named) < len(listed):
        raise ParameterError("compare needs one or more strategies, each with a name of its own")
    return named


class _Tournament:
    """The values of strategy profiles, each of which is solved once.

    A profile has a strategy's name for each seat, or None for a player who best responds.
    """

    def __init__(self, context: AnalysisContext, strategies: dict[str, Strategy]) -> None:
        self._context, self.strategies, self.seats = context, strategies, range(context.view.players)
        self.results: dict[tuple[str | None, ...], ProfileValue] = {}
        self._solver = ProfileSolver(context)
        if len(self.seats) <= 2:  # The losses need perfect play, and the pairings may use its graph.
            self.value((None,) * len(self.seats))
        for name, strategy in strategies.items():
            if strategy.as_given is any_move:  # Random play needs the whole graph, which the other profiles can share.
                self.value((name,) * len(self.seats))

    def profile(self, own: Seat, seat: int, others: Seat) -> tuple[Seat, ...]:
        """Return the profile with `own` in this seat, and `others` in all the rest."""
        return tuple(own if other == seat else others for other in self.seats)

    def value(self, profile: tuple[str | None, ...]) -> tuple[UserNumber, ...]:
        """Return each seat's value under the profile, solving the game for it if that has not been done."""
        if profile not in self.results:
            strategies = [None if name is None else self.strategies[name] for name in profile]
            view = fixed_view(self._context.view, strategies) if any(strategies) else None
            self.results[profile] = self._solver.value(view)
        return self.results[profile].value

    def loss(self, name: str, seat: int) -> UserNumber:
        """Return the strategy's loss in this seat, as `Comparison.losses` defines it."""
        if len(self.seats) == 2:
            return self.value((None, None))[seat] - self.value(self.profile(name, seat, None))[seat]
        return self.value(self.profile(None, seat, name))[seat] - self.value(self.profile(name, seat, name))[seat]
