"""Chooses between the two explorers."""

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, TypeVar, get_args

from perfectplay.errors import NotCompilableError, ParameterError, brief
from perfectplay.explore import interpreted, shapes
from perfectplay.explore.exploration import Exploration, Limits
from perfectplay.jit import WORTH_LOADING
from perfectplay.rules.base import State
from perfectplay.rules.model import Model

if TYPE_CHECKING:
    from perfectplay.explore.compiled import Explorer

R = TypeVar("R")
Backend = Literal["auto", "python", "compiled"]

# In states plus edges: how much is interpreted to learn the states' shape, and before "auto" compiles.
SAMPLE, LARGE = 2_000, WORTH_LOADING


class InterpretedWarning(UserWarning):
    """A large game could not be compiled."""


def check_backend(backend: Backend) -> None:
    if backend not in get_args(Backend):
        raise ParameterError(f'backend must be "auto", "python" or "compiled", not {brief(backend)}')


def explore(model: Model, starts: Sequence[State], backend: Backend, limits: Limits) -> Exploration:
    return explore_then(model, starts, backend, limits, lambda explorer: explorer.finish())


def explore_then(
    model: Model,
    starts: Sequence[State],
    backend: Backend,
    limits: Limits,
    compiled_work: Callable[["Explorer"], R],
    eager: bool = False,
) -> Exploration | R:
    """Explores in the interpreter, unless the game is to be compiled: then `compiled_work` takes over.

    If `eager`, "auto" compiles even a small game.
    """
    explorer = interpreted.Explorer(model, starts, limits)
    if backend == "python" or not model.compilable:
        return explorer.finish()
    patient = backend == "auto" and not eager
    if explorer.run(LARGE if patient else SAMPLE) and patient:
        return explorer.finish()
    samples = explorer.states[:SAMPLE] + explorer.states[-SAMPLE:]
    try:
        shapes.infer(samples)  # Before Numba is loaded for nothing.
        from perfectplay.explore import compiled

        return compiled.reshaping(samples, lambda shape: compiled_work(compiled.Explorer(model, starts, limits, shape)))
    except NotCompilableError as error:
        if backend == "compiled" or not explorer.run(LARGE):
            fall_back(model, backend, error)
    return explorer.finish()


def fall_back(model: Model, backend: Backend, error: NotCompilableError) -> None:
    """Says why a game is not compiled: as an error if that was asked for, else in a warning."""
    name = type(model.game).__name__
    if backend == "compiled":
        raise NotCompilableError(f"{name} cannot be compiled: {error}") from None
    warnings.warn(f"{name} runs interpreted, which is slower: {error}", InterpretedWarning, stacklevel=2)
