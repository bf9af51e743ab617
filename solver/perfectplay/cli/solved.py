"""Solves a game as the flags ask."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import perfectplay as pp
from perfectplay.cli import options as flags
from perfectplay.cli.options import count
from perfectplay.errors import missing_extra
from perfectplay.rules.base import AnyRules
from perfectplay.rules.numbers import Exactness

if TYPE_CHECKING:
    from distributed import Client


def solved(
    game: AnyRules,
    exact: Exactness,
    backend: flags.Backend = "auto",
    max_states: str | None = None,
    store: Path | None = None,
    scheduler: str | None = None,
) -> "pp.Solution":
    if scheduler and not store:
        raise pp.ParameterError("--scheduler needs --store, on a file system that the workers share")
    most = count("--max-states", max_states, 1)
    with _client(scheduler) if scheduler else nullcontext() as executor:
        return pp.solve(
            game, exact=exact, backend=backend, max_states=most, progress=True, store=store, executor=executor
        )


def _client(address: str) -> "Client":
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("--scheduler needs Dask", "cluster") from None
    import logging

    for name in ("distributed", "distributed.client"):  # They would print tracebacks beside our own error.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout="10s")
    except (OSError, ValueError) as error:
        raise pp.Error(f"no Dask scheduler answers at {address}: {error}") from None
