"""`solve`: checks the call, and picks the way to solve the game."""

import numbers
from collections.abc import Iterable
from typing import get_args

from perfectplay.engine.sweep import Exactness
from perfectplay.errors import ParameterError, brief
from perfectplay.explore.backends import Backend
from perfectplay.explore.exploration import Limits
from perfectplay.rules.base import AnyRules, State, defines
from perfectplay.rules.heaps import HeapGame, is_heaps
from perfectplay.rules.model import Model
from perfectplay.answers.base import Answers
from perfectplay.solution import Solution
from perfectplay.answers.whole import Settings, solve_whole
from perfectplay.watch import Progress, Watch, watching


def solve(
    game: AnyRules,
    *,
    exact: Exactness = True,
    starts: Iterable[State] = (),
    backend: Backend = "auto",
    max_states: int | None = None,
    progress: Progress | bool | None = None,
) -> Solution:
    """Finds perfect play in every state that can be reached.

    exact: True, False for floats with a proved bound, or "auto" for exact where that is quick and possible.
    starts: further states to solve, besides `game.start()`.
    backend: "python", "compiled", or "auto" to compile once the game proves large. It never changes a result.
    max_states: raise LimitError beyond this many. By default, stop before memory runs out.
    progress: True for a display on a terminal, or a function of (stage, done, total).
    """
    model = Model(game, strict=exact is True)
    with watching(progress) as watch:
        settings = checked_settings(exact, watch, backend, max_states)
        origins = [model.start(), *_checked_starts(game, starts)]
        return Solution(solve_model(model, origins, settings))


def solve_model(model: Model, starts: list[State], settings: Settings) -> Answers:
    answers = _by_parts(model, starts, settings) or solve_whole(model, starts, settings)
    answers.value(starts[0])  # An infinite total is an error here only if play from the start incurs it.
    return answers


def checked_settings(exact: Exactness, watch: Watch, backend: Backend = "auto", max_states: int | None = None) -> Settings:
    if exact is not True and exact is not False and exact != "auto":
        raise ParameterError(f'exact must be True, False or "auto", not {brief(exact)}')
    if backend not in get_args(Backend):
        raise ParameterError(f'backend must be "auto", "python" or "compiled", not {brief(backend)}')
    if max_states is not None and not (isinstance(max_states, numbers.Real) and 1 <= max_states < 2**62):
        raise ParameterError(f"max_states must be a number from 1 up, not {brief(max_states)}")
    return Settings(exact, backend, Limits(max_states and int(max_states), watch))


def _checked_starts(game: AnyRules, starts: Iterable[State]) -> list[State]:
    try:
        listed = list(starts)
        hash(tuple(listed))
    except TypeError:
        raise ParameterError(f"starts must be a list of hashable states, not {brief(starts)}") from None
    if isinstance(game, HeapGame) and not all(map(is_heaps, listed)):
        raise ParameterError(f"starts must be a list of tuples of heap sizes, such as [(5,)], not {brief(starts)}")
    return listed


def _by_parts(model: Model, starts: list[State], settings: Settings) -> Answers | None:
    if isinstance(model.game, HeapGame):
        from perfectplay.answers.heap_sums import solve_heaps

        return solve_heaps(model, starts, settings)
    if model.alternating and defines(model.game, "parts") and not model.game.misere:
        from perfectplay.answers.sums import solve_by_parts

        return solve_by_parts(model, starts, settings)
    return None
