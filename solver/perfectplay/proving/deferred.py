"""The search for a move that makes progress, put off until the move is asked for.

Unless the game declares layers, that can cost many times the proof, and a caller may want only the outcome.
"""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

from perfectplay.errors import LimitError
from perfectplay.progress import monitoring
from perfectplay.proving.proof import Findings
from perfectplay.rules.adjusted import copied
from perfectplay.rules.base import AnyRules
from perfectplay.rules.solved_rules import SolvedRules
from perfectplay.rules.views import view_of

if TYPE_CHECKING:
    from perfectplay.proving.prover import Prover


class ProgressWarning(UserWarning):
    """The time that a search was given ran out after its result was proved, and before its move was."""


class DeferredSearch:
    """A call that finds a move which makes progress, within `seconds`. It keeps a copy of the game, and no tables."""

    def __init__(self, game: AnyRules, new_prover: Callable[[AnyRules], "Prover"], seconds: float) -> None:
        self._game, self._new_prover, self._seconds = copied(game), new_prover, seconds
        view = view_of(self._game)
        self._rules = SolvedRules(view, view.start(), "search")

    def __call__(self, findings: Findings) -> None:
        self._rules.require_unchanged()
        try:
            with monitoring(None) as monitor:
                self._new_prover(self._game).prove_progress(findings, self._seconds, monitor)
        except LimitError as error:
            raise LimitError(
                f"the outcome is proved, but no move is yet proved to lead on to it, and not round a cycle: {error}. "
                "Define layer(), so that moves which cannot be undone are known; or give search more memory"
            ) from None
        if findings.is_progress_unproved:
            message = "the time ran out: best_move is proved to keep the result, but not to come nearer to the end"
            warnings.warn(message, ProgressWarning, stacklevel=3)
