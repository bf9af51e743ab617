"""The public `search`, and the prover that keeps its transposition tables from one state to the next."""

import functools
import math
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from numbers import Real

from perfectplay.alphabeta.backends import BackendChooser
from perfectplay.alphabeta.driver import DueToCompileError, ProbeDriver, RescaleError, SearchPools
from perfectplay.alphabeta.problem import NO_LARGEST_WINS, SampleWalk
from perfectplay.alphabeta.proof import Proof, ProvedBounds, margin_in
from perfectplay.alphabeta.thread_pool import SearchPool
from perfectplay.errors import LimitError, NotCompilableError, NotZeroSumWarning, ParameterError, ProgressWarning, brief
from perfectplay.rules.adjusted import START, copied, starting_at
from perfectplay.rules.base import AnyRules, State, name_of_hint
from perfectplay.rules.changes import SolvedRules
from perfectplay.rules.views import view_of, with_first_player
from perfectplay.rules.views.base import View
from perfectplay.runtime.progress import Monitor, Progress, monitoring
from perfectplay.runtime.resources import RESERVE, free_memory, usable_cores
from perfectplay.runtime.work_limit import OutOfTimeError, WorkLimit
from perfectplay.statespace.backends import Backend, Mode, check_backend
from perfectplay.statespace.checks import check_for_search
from perfectplay.statespace.exploration import LayoutTooNarrowError

_MEMORY_FOR_DEEPENING = 1 / 16
_SHORT_WALK, _WALK_FOR_REMOTENESS = 100, 1000  # Moves.
_USUAL_MEMORY = 1.6e9
_SIZE = re.compile(r"\s*(?P<number>\d+\.?\d*|\.\d+)\s*(?:(?P<prefix>[kmgt])(?P<binary>i)?)?b?\s*", re.IGNORECASE)


def search(
    game: AnyRules,
    *,
    origin: State = START,
    player: int | None = None,
    margin: bool = False,
    remoteness: bool = False,
    hint: bool = True,
    seconds: float | None = None,
    memory: int | str | None = None,
    backend: Backend = "auto",
    progress: Progress | bool | None = None,
) -> Proof:
    """Prove who wins from one state by alpha-beta search, and visit as few other states as possible.

    The game must have two players who take turns, and no chance. Search treats it as zero-sum: the outcome says who can
    force the higher total. It is exact, with no depth limit, and often reaches games that are too large for `solve`.

    Args:
        game: The game to search.
        origin: The state to prove. By default it is `game.start()`.
        player: Who moves there, in a partizan game. By default it is player 0, who is Left.
        margin: Whether also to prove the minimax value, which is the mover's total less the other's.
        remoteness: Whether also to prove the number of moves to the end, as `solve` counts it. The best move is then
            the winner's quickest or the loser's slowest.
        hint: Whether to order moves by the game's `@pp.hint` heuristic, if it has one.
        seconds: Stop after about this long, and return what is proved so far.
        memory: The most that the transposition table may take, in bytes or as text such as `"2GB"`. By default it is
            1.6 GB or half of what is free, whichever is less.
        backend: How the rules run: `"python"`, `"compiled"`, or `"auto"` to compile them once the search proves long.
            This never changes a result.
        progress: `True` for a display on a terminal, or a function of `(stage, done, total)`.

    Returns:
        A `Proof`, with the outcome and a best move for the player who is to move.

    Raises:
        ParameterError: The game has chance, simultaneous moves, or other than two players; or the remoteness is
            wanted, and the game is seen not to be constant-sum.
        LimitError: The search does not fit in memory.

    Example:
        >>> proof = pp.search(pp.make("subtraction", n=10, takes=(1, 2, 3)))
        >>> proof.outcome
        'win'
        >>> pp.search(pp.make("tic-tac-toe")).outcome
        'draw'
        >>> pp.search(pp.make("divisor", n=6), remoteness=True).remoteness
        3
    """
    for name, flag in (("margin", margin), ("remoteness", remoteness), ("hint", hint)):
        if flag not in (True, False):
            raise ParameterError(f"{name} must be True or False, not {brief(flag)}")
    game = with_first_player(starting_at(game, origin), player)
    view, most_seconds = view_of(game, "auto"), checked_seconds(seconds)
    prover = prover_for(view, hint, memory, backend)
    proved = ProvedBounds(view.start(), margin, wants_remoteness=remoteness)
    with monitoring(progress) as monitor:
        prover.prove(proved, most_seconds, monitor)
    return Proof(proved)


def prover_for(view: View, hint: bool = True, memory: int | str | None = None, backend: Backend = "auto") -> "Prover":
    """Check that a game can be searched with these settings, and return a prover for it."""
    if reason := view.why_not_searchable():
        raise ParameterError(f"search takes two players and no chance, but {reason}; use solve")
    check_backend(backend)
    prover = Prover(view, name_of_hint(view.game) if hint else None, backend, _checked_memory(memory))
    check_for_search(view)
    return prover


class Prover:
    """A searcher of one game's states, which keeps its transposition tables between them. `memory` is in bytes."""

    def __init__(
        self, view: View, hint: str | None, mode: Mode, memory: float, deepening_share: float = _MEMORY_FOR_DEEPENING
    ) -> None:
        self.view, self._memory, self._chooser = view, memory, BackendChooser(view, hint, mode)
        self._new_prover = functools.partial(_prover_of, hint=hint, mode=mode, memory=memory)
        self._pools: SearchPools | None = None
        self._has_warned, self._deepening_share = False, deepening_share

    def prove(self, proved: ProvedBounds, seconds: float, monitor: Monitor) -> None:
        """Search a state, and record in `proved` as much as the time allows."""
        view, state = self.view, proved.state
        if not (moves := view.moves(state)):
            proved.note_exactly(margin_in(view.numbers.vectors[view.payoff(state)], view.turn(state)))
            proved.is_exact, proved.is_complete, proved.length = view.numbers.exact, True, 0
            return
        proved.move, limit, walk = moves[0], WorkLimit(monitor, seconds=seconds), SampleWalk(view, state)
        walk.go_on(_WALK_FOR_REMOTENESS if proved.wants_remoteness else _SHORT_WALK)
        proved.note_totals(walk.has_unequal_totals)
        self._run_to_end(ProbeDriver.run, proved, limit)
        if proved.is_progress_unproved:
            proved.deferred_search = _DeferredSearch(view.game_as_given, self._new_prover, limit.seconds_left)
        if proved.has_unequal_totals:
            self._warn_not_zero_sum()

    def prove_progress(self, proved: ProvedBounds, seconds: float, monitor: Monitor) -> None:
        """Find a move that makes progress, if `proved` still lacks one and the time allows.

        Raise LimitError if the game is too large for that.
        """
        if proved.is_progress_unproved and seconds > 0:
            self._run_to_end(ProbeDriver.prove_progress, proved, WorkLimit(monitor, seconds=seconds))

    def _run_to_end(self, task: Callable[[ProbeDriver], None], proved: ProvedBounds, limit: WorkLimit) -> None:
        """Run a task of the driver until it ends or the time is up, starting again whenever the back end changes."""
        with suppress(OutOfTimeError):
            while not self._try_once(task, proved, limit):
                pass

    def _try_once(self, task: Callable[[ProbeDriver], None], proved: ProvedBounds, limit: WorkLimit) -> bool:
        """Run a task of the driver. Return False if the back end had to change, so that it must be run again."""
        backend = self._chooser.backend
        if self._pools is None or self._pools.full_depth.backend is not backend:
            self._pools, for_deepening = None, self._memory * self._deepening_share  # The old tables go first.
            largest_wins = backend.problem.largest_wins() if proved.wants_remoteness else NO_LARGEST_WINS
            full_depth = SearchPool(backend, self._memory - for_deepening, usable_cores(), largest_wins=largest_wins)
            self._pools = SearchPools(full_depth, SearchPool(backend, for_deepening, 1, is_depth_bounded=True))
        try:
            task(ProbeDriver(self._chooser, self._pools, proved, limit, self._memory))
        except LayoutTooNarrowError as error:
            self._chooser.widen(error.states)
        except NotCompilableError as error:
            self._chooser.give_up(error, proved.state)
        except DueToCompileError:
            self._chooser.compile(proved.state)
        except RescaleError:
            self._chooser.rescale(proved.state)
        except KeyboardInterrupt:
            self._pools = None  # Their programs have been told to stop.
            raise
        else:
            return True
        return False

    def _warn_not_zero_sum(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            message = (
                f"{type(self.view.game).__name__} is not zero-sum, since the players' totals do not "
                "always add up to the same; search proves margins, so its outcome says who can force the higher total, "
                "while solve has each player after their own"
            )
            warnings.warn(message, NotZeroSumWarning, stacklevel=4)


class _DeferredSearch:
    """The search for a move that makes progress, put off until `Proof.best_move` is read.

    Unless the game declares layers, that search can cost many times the proof, and a caller may want only the outcome.
    It keeps a copy of the game and no tables.
    """

    def __init__(self, game: AnyRules, new_prover: Callable[[AnyRules], Prover], seconds: float) -> None:
        self._game, self._new_prover, self._seconds = copied(game), new_prover, seconds
        view = view_of(self._game)
        self._rules = SolvedRules(view, view.start(), "search")

    def __call__(self, proved: ProvedBounds) -> None:
        self._rules.require_unchanged()
        try:
            with monitoring(None) as monitor:
                self._new_prover(self._game).prove_progress(proved, self._seconds, monitor)
        except LimitError as error:
            raise LimitError(
                f"the outcome is proved, but no move is yet proved to lead on to it, and not round a cycle: {error}. "
                "Define layer(), so that moves which cannot be undone are known; or give search more memory"
            ) from None
        if proved.is_progress_unproved:
            message = "the time ran out: best_move is proved to keep the result, but not to come nearer to the end"
            warnings.warn(message, ProgressWarning, stacklevel=3)


def _prover_of(game: AnyRules, hint: str | None, mode: Mode, memory: float) -> Prover:
    """Return a prover that only proves progress, and so gives most of its memory to iterative deepening."""
    return Prover(view_of(game, "auto"), hint, mode, memory, 1 - _MEMORY_FOR_DEEPENING)


def checked_seconds(seconds: object) -> float:
    """Return a user's time limit as a float, which is infinite for None."""
    if seconds is None:
        return math.inf
    if not isinstance(seconds, Real) or not float(seconds) >= 0:
        raise ParameterError(f"seconds must be a number from 0 up, not {brief(seconds)}")
    return float(seconds)


def _checked_memory(memory: object) -> float:
    """Return a user's memory limit in bytes, from a number or text such as "2GB". None gives the default."""
    if memory is None:
        return min(_USUAL_MEMORY, max(free_memory() - RESERVE, 0) / 2)
    size = memory
    if isinstance(memory, str) and (found := _SIZE.fullmatch(memory)):
        power = " kmgt".index((found["prefix"] or " ").lower())
        size = float(found["number"]) * (1024 if found["binary"] else 1000) ** power
    if not isinstance(size, Real) or not 1 <= float(size) < math.inf:
        raise ParameterError(f'memory must be a number of bytes, or text such as "500MB" or "2GB", not {brief(memory)}')
    return float(size)
