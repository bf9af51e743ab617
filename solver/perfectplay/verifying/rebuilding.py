"""Chooses how the graph over stored states is rebuilt: interpreted, compiled, or not at all if that would be slow."""

from typing import TYPE_CHECKING

from perfectplay.compiler.kinds.layout import Layout
from perfectplay.compiler.obstacles import Budget, PostponedError
from perfectplay.errors import NotCompilableError
from perfectplay.explore.exploration import States
from perfectplay.rules.views.base import View
from perfectplay.store.storage import Storage
from perfectplay.store.table import ShardedStates
from perfectplay.verifying.patience import Patience
from perfectplay.verifying.pieces import Piece, whole_by_interpreter
from perfectplay.verifying.sampling import forecast

if TYPE_CHECKING:
    from perfectplay.layers.job import Job

ALWAYS_INTERPRETED = 20_000  # States. So few are tried whatever a forecast might say.
QUICK_SECONDS, QUICK_WORK = 1.5, 2e7  # What the interpreter may be given, and machine code in states and branches.
_COMPILING_SECONDS = 3.0


def compiled_job(view: View, states: States, patience: Patience) -> "Job | None":
    """None if the interpreter is to do the work."""
    if len(states) <= ALWAYS_INTERPRETED:
        return None
    if len(states) > QUICK_WORK:
        patience.give_up_if_limited()
    seconds, work = forecast(view, states)
    if seconds <= QUICK_SECONDS:
        return None
    layout: Layout | None = getattr(states, "layout", None)
    if layout is None or work > QUICK_WORK:
        patience.give_up_if_limited()
    job = _compiled(view, layout, patience) if layout else None
    if job is None:
        patience.give_up_if_limited()
    return job


def _compiled(view: View, layout: Layout, patience: Patience) -> "Job | None":
    from perfectplay.explore.probe import compile_expansion
    from perfectplay.layers.job import Job

    budget = Budget(_COMPILING_SECONDS, _COMPILING_SECONDS) if patience.is_limited else Budget()
    try:
        return Job(view, layout, Storage(), compile_expansion(view, layout, budget, []))
    except (NotCompilableError, PostponedError):
        return None


def whole(view: View, states: States, job: "Job | None", patience: Patience) -> tuple[View, Piece]:
    """All the states as one piece, with the view whose numbers it uses."""
    if job is None:
        return view, whole_by_interpreter(view, states, patience.monitor)
    from perfectplay.explore.compiled import StateRows
    from perfectplay.verifying.row_pieces import Rebuilder

    rebuilder = Rebuilder(view, job.layout, job, patience.monitor)
    rows = states.rows() if isinstance(states, ShardedStates) else states
    assert isinstance(rows, StateRows)
    return rebuilder.view, rebuilder.whole(rows)
