"""The best play for some players, while the others follow strategies."""

from collections.abc import Sequence
from typing import cast

from perfectplay.analysis.study import GivenStrategy, Study
from perfectplay.answers.matrices import Matrix, Mix, cells_of
from perfectplay.answers.oracle import TableOracle
from perfectplay.answers.policy import policy_in
from perfectplay.progress import Progress, monitoring
from perfectplay.rules.base import CHANCE, AnyRules, Move, State
from perfectplay.rules.numbers import Exactness, Number, Vector
from perfectplay.rules.views.base import Option
from perfectplay.rules.views.simultaneous import Sides, joint_weights
from perfectplay.rules.wrappers.fixed import FixedView
from perfectplay.rules.wrappers.paired import PairedView, Reply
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
    oracle: type[_FixedOracle] = _SeatedOracle if isinstance(view.inner, SeatedView) else _FixedOracle
    oracle = _PairedOracle if isinstance(view, PairedView) else oracle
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


class _PairedOracle(_FixedOracle):
    """Of a simultaneous game. The table has the free player's replies, and queries are in pairs."""

    view: PairedView
    is_simultaneous = True

    @property
    def usual_player(self) -> int:
        return max(self.view.free, 0)

    def mixes(self, state: State) -> tuple[Mix, Mix]:
        first, second = ({} if self.view.turn(state) == CHANCE else self._mix(state, player) for player in (0, 1))
        return first, second

    def _mix(self, state: State, player: int) -> Mix:
        if player != self.view.free:
            return self.view.own_weights(state, player)
        if not self.view.inner.listed_moves(state, player):
            return {}
        return {cast("Reply", reply).move: 1 for reply in policy_in(self, state)}

    def play(self, state: State) -> dict[Move, Number]:
        return joint_weights(*self.mixes(state))

    def matrix(self, state: State) -> Matrix:
        return Matrix(self._sides(state), self.move_values(state))

    def choices(self, state: State) -> list[Option]:
        self.require_solved(state)
        return cells_of(self.view, state, self._sides(state))

    def _sides(self, state: State) -> Sides:
        """A strategy's side has only the moves that it plays."""
        legal, mixes = self.view.inner.sides(state), self.mixes(state)
        first, second = (legal[player] if player == self.view.free else tuple(mixes[player]) for player in (0, 1))
        return first, second
