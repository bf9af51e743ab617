"""A game in which some players follow strategies. Their choices become chance, and the engine does the rest."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from perfectplay.analysis.strategies import Chooser, Strategy, Study
from perfectplay.answers.in_memory import solve_in_memory
from perfectplay.answers.oracle import TableOracle
from perfectplay.engine.dispatch import Exactness
from perfectplay.explore.exploration import States
from perfectplay.progress import Progress, monitoring
from perfectplay.rules.base import CHANCE, AnyRules, State
from perfectplay.rules.model import Expansion, Model, Option
from perfectplay.rules.numbers import Exact, Vector
from perfectplay.solution import Solution

USUAL_BOUND = 1e-9


class RoundingWarning(UserWarning):
    """A result in floats has a proved bound that is larger than usual."""


class Seated(NamedTuple):
    """A state of an impartial game, which does not itself say whose turn it is."""

    state: State
    seat: int


class FixedModel(Model):
    """States are never merged, for a strategy need not be symmetric. A seat with no chooser is free."""

    compilable = False

    def __init__(self, base: Model, choosers: Sequence[Chooser | None]) -> None:
        vars(self).update(vars(base))
        self.base, self.choosers = base, choosers
        self.alternating = self.merges = self.layered = self.plain = False
        self.branching = True
        self.solved: States | None = None

    def start(self) -> State:
        return Seated(self.base.start(), 0) if self.base.alternating else self.base.start()

    def inner(self, state: State) -> State:
        if not self.base.alternating:
            return state
        free = self.choosers.index(None) if None in self.choosers else 0
        reached = self.solved is not None and self.solved.find(Seated(state, free)) is not None
        return Seated(state, free if reached else 1 - free)

    def outer(self, state: Any) -> State:
        return state.state if self.base.alternating else state  # type: ignore[no-any-return]

    def oriented(self, state: Any, value: Vector) -> Vector:
        return value[::-1] if self.base.alternating and state.seat else value

    def turn(self, state: Any) -> int:
        return state.seat if self.base.alternating else self.base.turn(state)

    def moves(self, state: State) -> tuple[Any, ...]:
        return self.base.moves(self.outer(state))

    def show(self, state: State) -> str:
        return self.base.show(self.outer(state))

    def describe(self, state: State, move: Any) -> str:
        if isinstance(move, _Mixture):
            return " or ".join(self.describe(state, each) for each in move.moves[:3]) + " or ..." * (
                len(move.moves) > 3
            )
        return self.base.describe(self.outer(state), move)

    def option(self, state: Any, move: Any) -> Option:
        option = self.base.option(self.outer(state), move)
        return option._replace(states=[Seated(option.states[0], 1 - state.seat)]) if self.base.alternating else option

    def weights(self, state: State) -> dict[Any, Exact] | None:
        """What the mover's strategy plays; None if nobody follows a strategy here."""
        mover = self.turn(state)
        chooser = None if mover == CHANCE else self.choosers[mover]
        return chooser(self.outer(state), moves) if chooser and (moves := self.moves(state)) else None

    def expand(self, state: Any) -> Expansion:
        mover, weights = self.turn(state), self.weights(state)
        if weights is None:
            moves = (None,) if mover == CHANCE else self.moves(state)
            if moves:
                return Expansion(mover, [self.option(state, move) for move in moves], 0)
            payoff = self.numbers.vectors[self.base.expand(self.outer(state)).payoff]
            return Expansion(mover, [], self.numbers.vector_id(self.oriented(state, payoff)))
        options = [self.option(state, move) for move in weights]
        if len(options) == 1:
            return Expansion(mover, options, 0)
        odds = tuple(weights[o.move] * probability for o in options for probability in self.numbers.odds[o.odds])
        states, rewards = [s for o in options for s in o.states], [r for o in options for r in o.rewards]
        return Expansion(mover, [Option(_Mixture(tuple(weights)), self.numbers.odds_id(odds), states, rewards)], 0)


class _Mixture(NamedTuple):
    moves: tuple[Any, ...]


class _FixedOracle(TableOracle):
    """Where a strategy moves, only the moves that it plays were solved."""

    model: FixedModel

    def choices(self, state: State) -> list[Option]:
        weights = self.value(state) and self.model.weights(state)
        return [self.model.option(state, move) for move in weights] if weights else super().choices(state)

    def policy(self, state: State) -> dict[Any, Any]:
        return (self.value(state) and self.model.weights(state)) or super().policy(state)


def solve_fixed(study: Study, choosers: Sequence[Chooser | None]) -> Solution:
    model = FixedModel(study.model, choosers)
    found = solve_in_memory(model, [model.start()], study.settings)
    model.solved = found.states
    found.value(found.starts[0])
    return Solution(_FixedOracle(model, found.starts, found.exact, found.table))


def note_bound(bound: float) -> None:
    """For results that are bare numbers, with nowhere to state their bound."""
    if bound > USUAL_BOUND:
        warnings.warn(
            f"this result is proved only to within {bound:.1e}; exact=True avoids rounding",
            RoundingWarning,
            stacklevel=3,
        )


def evaluate(
    game: AnyRules,
    strategies: Sequence[Strategy] | None = None,
    *,
    exact: Exactness = True,
    progress: Progress | bool | None = None,
) -> tuple[Any, ...]:
    """Each player's expected total, given a strategy for each seat. By default, all play optimally."""
    with monitoring(progress) as monitor:
        study = Study(game, exact, monitor)
        solution = Solution(study.optimum) if strategies is None else solve_fixed(study, study.seats(strategies))
    note_bound(solution.error_bound)
    return solution.value()


def best_response(
    game: AnyRules,
    player: int,
    strategies: Sequence[Strategy | None] | None = None,
    *,
    exact: Exactness = True,
    progress: Progress | bool | None = None,
) -> Solution:
    """A solution in which only `player` chooses. That seat's entry in `strategies` is ignored."""
    with monitoring(progress) as monitor:
        study = Study(game, exact, monitor)
        return solve_fixed(study, study.seats(strategies, free=study.checked_player(player)))
