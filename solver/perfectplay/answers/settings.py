"""How a game is to be solved."""

import numbers

from attrs import evolve, frozen

from perfectplay.errors import ParameterError, brief
from perfectplay.explore.backends import Backend, Mode, check_backend
from perfectplay.explore.limits import Limits
from perfectplay.progress import Monitor
from perfectplay.rules.numbers import Exactness


@frozen
class Settings:
    exact: Exactness
    backend: Mode
    limits: Limits

    @property
    def monitor(self) -> Monitor:
        return self.limits.monitor

    def within(self, limits: Limits) -> "Settings":
        return evolve(self, limits=limits)


def checked_settings(
    exact: Exactness, monitor: Monitor, backend: Backend = "auto", max_states: int | None = None
) -> Settings:
    if exact is not True and exact is not False and exact != "auto":
        raise ParameterError(f'exact must be True, False or "auto", not {brief(exact)}')
    check_backend(backend)
    if max_states is not None and not (isinstance(max_states, numbers.Real) and 1 <= max_states < 2**62):
        raise ParameterError(f"max_states must be a number from 1 up, not {brief(max_states)}")
    return Settings(exact, backend, Limits(None if max_states is None else int(max_states), monitor))
