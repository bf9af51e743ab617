"""`search`: it checks the call, and has a prover fill in the proof."""

import math
import re
from numbers import Real

from perfectplay.errors import ParameterError, brief
from perfectplay.explore.backends import Backend, check_backend
from perfectplay.explore.checks import check_for_search
from perfectplay.memory import RESERVE, free_memory
from perfectplay.progress import Progress, monitoring
from perfectplay.proving.proof import Findings, Proof
from perfectplay.proving.prover import Prover
from perfectplay.rules.adjusted import START, starting_at
from perfectplay.rules.base import AnyRules, State
from perfectplay.rules.hints import name_of_hint
from perfectplay.rules.views import view_of, with_first_player
from perfectplay.rules.views.base import View

_USUAL_MEMORY = 1.6e9
_SIZE = re.compile(r"\s*(?P<number>\d+\.?\d*|\.\d+)\s*(?:(?P<prefix>[kmgt])(?P<binary>i)?)?b?\s*", re.IGNORECASE)


def search(
    game: AnyRules,
    *,
    origin: State = START,
    player: int | None = None,
    margin: bool = False,
    hint: bool = True,
    seconds: float | None = None,
    memory: int | str | None = None,
    backend: Backend = "auto",
    progress: Progress | bool | None = None,
) -> Proof:
    """Proves who wins from one state of a two-player game without chance, and visits as few others as it can.

    origin: the state, by default `game.start()`.
    player: who moves there, in a partizan game: by default 0, who is Left.
    margin: also prove the mover's total less the other's.
    hint: False to do without the game's `@pp.hint`.
    seconds: stop after about this long, with what is proved so far.
    memory: the most that the table may take, in bytes or as text such as "2GB". By default, 1.6 GB or half of
        what is free, whichever is less.
    backend: "python", "compiled", or "auto" to compile once the search proves long. It never changes a result.
    progress: True for a display on a terminal, or a function of (stage, done, total).
    """
    for name, flag in (("margin", margin), ("hint", hint)):
        if flag not in (True, False):
            raise ParameterError(f"{name} must be True or False, not {brief(flag)}")
    game = with_first_player(starting_at(game, origin), player)
    view, most_seconds = view_of(game, "auto"), checked_seconds(seconds)
    prover, findings = prover_for(view, hint, memory, backend), Findings(view.start(), margin)
    with monitoring(progress) as monitor:
        prover.prove(findings, most_seconds, monitor)
    return Proof(findings)


def prover_for(view: View, hint: bool = True, memory: int | str | None = None, backend: Backend = "auto") -> Prover:
    if obstacle := view.obstacle_to_search():
        raise ParameterError(f"search takes two players and no chance, but {obstacle}; use solve")
    check_backend(backend)
    prover = Prover(view, name_of_hint(view.game) if hint else None, backend, _checked_memory(memory))
    check_for_search(view)
    return prover


def checked_seconds(seconds: object) -> float:
    if seconds is None:
        return math.inf
    if not isinstance(seconds, Real) or not float(seconds) >= 0:
        raise ParameterError(f"seconds must be a number from 0 up, not {brief(seconds)}")
    return float(seconds)


def _checked_memory(memory: object) -> float:
    """In bytes. The table only grows while there is room, so more than the machine has does no harm."""
    if memory is None:
        return min(_USUAL_MEMORY, max(free_memory() - RESERVE, 0) / 2)
    size = memory
    if isinstance(memory, str) and (found := _SIZE.fullmatch(memory)):
        power = " kmgt".index((found["prefix"] or " ").lower())
        size = float(found["number"]) * (1024 if found["binary"] else 1000) ** power
    if not isinstance(size, Real) or not 1 <= float(size) < math.inf:
        raise ParameterError(f'memory must be a number of bytes, or text such as "500MB" or "2GB", not {brief(memory)}')
    return float(size)
