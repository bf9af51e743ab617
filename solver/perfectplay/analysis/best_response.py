"""The best play for some players, while the others follow strategies."""

from collections.abc import Sequence

from perfectplay.analysis.study import GivenStrategy, Study
from perfectplay.answers.oracle import TableOracle
from perfectplay.progress import Progress, monitoring
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.numbers import Exactness, Number, Vector
from perfectplay.rules.views.base import Option
from perfectplay.rules.wrappers.fixed import FixedView
from perfectplay.rules.wrappers.seats import Seated, SeatedView, by_seat
from perfectplay.solution import Solution
from perfectplay.solving import solve_by_states


def best_response(
    game: AnyRules,
    player: int,
    strategies: Sequence[GivenStrategy | None] | None = None,
    *,
    exact: Exactness = True,
    progress: Progress | bool | None = None,
) -> Solution:
    """A solution in which only `player` chooses. That seat's entry in `strategies` is ignored."""
    with monitoring(progress) as monitor:
        study = Study(game, exact, monitor)
        return solve_fixed(study, study.following(strategies, free=study.checked_player(player)))


def solve_fixed(study: Study, view: FixedView) -> Solution:
    found = solve_by_states(view, [view.start()], study.settings_for_strategies)
    found.value(found.starts[0])  # It raises if the total is not finite.
    oracle = _SeatedOracle if isinstance(view.inner, SeatedView) else _FixedOracle
    return Solution(oracle(view, found.starts, found.exact, found.table))


class _FixedOracle(TableOracle):
    """Where a strategy moves, only the moves that it plays were solved."""

    view: FixedView
    is_perfect_play = False

    def choices(self, state: State) -> list[Option]:
        self.require_solved(state)
        weights = self.view.weights(state)
        return [self.view.option(state, move) for move in weights] if weights else super().choices(state)

    def play(self, state: State) -> dict[Move, Number]:
        return self.view.weights(state) or super().play(state)


class _SeatedOracle(_FixedOracle):
    """Of an alternating game. Users give states with no seat, and expect values that have the mover first."""

    def state_for(self, given: State) -> State:
        """With the free player to move, if play can reach that."""
        strategies = self.view.strategies
        free = strategies.index(None) if None in strategies else 0
        is_reached = self.states.find(Seated(given, free)) is not None
        return Seated(given, free if is_reached else 1 - free)

    def as_users_see(self, state: State, value: Vector) -> Vector:
        return by_seat(value, self.view.turn(state))
