"""Estimates the value of given strategies by Monte Carlo simulation, with no state graph."""

import copy
import itertools
import math
import random
import statistics
import time
from collections.abc import Sequence

import numpy as np
from attrs import frozen

from perfectplay.analysis.context import AnalysisContext, GivenStrategy
from perfectplay.analysis.playouts import MOVED, TRUNCATED, CompiledPlayouts, InterpretedPlayouts
from perfectplay.errors import LimitError, ParameterError, UnsolvableError, brief
from perfectplay.results.output import DisplayTable, Request, TabularResult
from perfectplay.rules.base import AnyRules
from perfectplay.rules.purity import may_hide_a_draw
from perfectplay.rules.views.strategies import FixedView
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exactness
from perfectplay.runtime.preloading import preloading
from perfectplay.runtime.progress import INTERVAL, Monitor, Progress, monitoring
from perfectplay.solvers.results import as_floats
from perfectplay.statespace.backends import CompilePolicy
from perfectplay.statespace.graph import offsets

WORTH_COMPILING = 0.7  # In seconds of interpreting.
_SAMPLE_SECONDS = 0.01
_FREE_SECONDS = 0.3  # How long interpreter callbacks may take before they count against machine code.
_TRIAL_GAMES = 20
_USUAL_MAX_MOVES = 10_000
# Machine code remembers what a library's function gives, so it is used only if the rules call no others than these.
_TRUSTED_LIBRARIES = ("numpy", "gmpy2", "sympy.core.numbers", "networkx.classes", "scipy.special", "logging")


@frozen
class Simulation(TabularResult):
    """Monte Carlo estimates of each player's expected total, which `simulate` returns.

    `print` and notebooks show it as a table.

    Attributes:
        means: Each player's mean total.
        intervals: Each player's Student's t confidence interval, as (low, high). These are estimates and not proved
            bounds, and they miss outcomes that are too rare to be seen.
        confidence: The confidence level of the intervals.
        games: The number of games that were played.
        capped: The number of games that were stopped after `max_moves` turns, and given the endless payoff.
        max_moves: The most turns that a game could take.

    Example:
        >>> result = pp.simulate(pp.make("subtraction", n=7, takes=(1, 2)), ["random", "optimal"], games=1000, seed=1)
        >>> low, high = result.intervals[0]
        >>> round(low, 2), round(high, 2)
        (-0.79, -0.71)
    """

    means: tuple[float, ...]
    intervals: tuple[tuple[float, float], ...]
    confidence: float
    games: int
    capped: int
    max_moves: int

    def _tables(self, request: Request) -> list[DisplayTable]:
        caption = f"{self.games:,} games, with {self.confidence:.0%} intervals"
        caption += f"; {self.capped:,} were stopped at {self.max_moves:,} turns" if self.capped else ""
        rows = [
            [seat, mean, *interval]
            for seat, (mean, interval) in enumerate(zip(self.means, self.intervals, strict=True), 1)
        ]
        return [DisplayTable(caption, ["seat", "mean", "low", "high"], rows)]


def simulate(
    game: AnyRules,
    strategies: Sequence[GivenStrategy] | None = None,
    *,
    games: int = 10_000,
    seed: int = 0,
    max_moves: int | None = None,
    confidence: float = 0.95,
    exact: Exactness = False,
    progress: Progress | bool | None = None,
) -> Simulation:
    """Estimate each player's expected total by playing many games.

    This builds no state graph, unless a strategy is `"optimal"` or `"noisy"`, so it works for a game of any size. Here,
    and only here, a strategy may draw random numbers of its own.

    Args:
        game: The rules.
        strategies: A list with a strategy for each player, as for `evaluate`. By default, all play optimally.
        games: How many games to play, which must be at least 2.
        seed: The seed of the random numbers. The same seed always gives the same result.
        max_moves: Stop a game after this many turns, chance's included, and score it as endless play. If it is not
            given, a game that goes on after 10,000 turns is an error.
        confidence: The confidence level of the intervals, between 0 and 1.
        exact: How the game is solved for the strategy `"optimal"`, as for `solve`. The results are always floats.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).

    Returns:
        A `Simulation`, with each player's mean total and its confidence interval.

    Raises:
        LimitError: A game went on after 10,000 turns, and `max_moves` was not given.
        UnsolvableError: A game was stopped and endless play is worth minus infinity, or the totals are too large for
            floats.
        RulesError: The rules break their contract, or a strategy raises or plays an illegal move.

    Example:
        >>> game = pp.make("subtraction", n=7, takes=(1, 2))
        >>> pp.simulate(game, ["random", "optimal"], games=1000, seed=1).means
        (-0.748, 0.748)
    """
    is_limit_given, max_moves = max_moves is not None, _USUAL_MAX_MOVES if max_moves is None else max_moves
    for name, number, least in (("games", games, 2), ("seed", seed, 0), ("max_moves", max_moves, 1)):
        if not hasattr(number, "__index__") or number < least:
            raise ParameterError(f"{name} must be a whole number from {least} up, not {brief(number)}")
    if not isinstance(confidence, float) or not 0 < confidence < 1:
        raise ParameterError(f"confidence must be between 0 and 1, not {brief(confidence)}")
    with monitoring(progress) as monitor:
        context = AnalysisContext(game, exact, monitor, simulating=True)
        interpreter = InterpretedPlayouts(context.following(strategies), int(max_moves))
        tally = _play(interpreter, int(seed), int(games), monitor)
    totals = np.concatenate(tally.totals)
    if not np.isfinite(totals).all():
        raise UnsolvableError("the game's numbers are too large for floats")
    if tally.capped:
        message = f"{tally.capped:,} of {games:,} games were still going after {max_moves:,} turns"
        if context.view.endless_signs and context.view.discount == 1:
            raise UnsolvableError(f"{message}, and endless play is worth minus infinity")
        if not is_limit_given:
            raise LimitError(f"{message}; give max_moves, at which a game is to count as endless")
    by_seat = totals.T.tolist()
    means = tuple(map(statistics.fmean, by_seat))
    intervals = tuple(_confidence_interval(mean, own, confidence) for mean, own in zip(means, by_seat, strict=True))
    return Simulation(means, intervals, confidence, games, tally.capped, max_moves)


def _confidence_interval(mean: float, totals: list[float], confidence: float) -> tuple[float, float]:
    from scipy.special import stdtrit

    factor = float(stdtrit(len(totals) - 1, (1 + confidence) / 2)) / math.sqrt(len(totals))
    margin = factor * statistics.stdev(totals)
    return mean - margin, mean + margin


class _Tally:
    """The totals of the games so far. Without a discount, each game's are added exactly and rounded once."""

    def __init__(self, view: FixedView) -> None:
        self._view = view
        self.totals: list[Array] = []  # By game and seat, in pieces.
        self.games = self.capped = 0

    def copy(self) -> "_Tally":
        twin = copy.copy(self)
        twin.totals = list(self.totals)
        return twin

    def add(self, paid: Array, starts: Array) -> None:
        """Add some games. `paid` has what they paid, end to end, and `starts` says where each begins."""
        view, is_truncated, is_move = self._view, paid == TRUNCATED, paid == MOVED
        indices = np.select([is_truncated, is_move], [view.endless, 0], paid)
        is_used = np.bincount(indices) > 0
        places = offsets(is_used)[indices]
        vectors = np.array([view.numbers.vectors[index] for index in np.flatnonzero(is_used).tolist()], object)
        if view.discount == 1:
            if all(type(number) is int and abs(number) * len(paid) < 2**63 for number in vectors.flat):
                vectors = vectors.astype(np.int64)
            self.totals.append(as_floats(np.add.reduceat(vectors[places], starts)))
        else:
            moves = offsets(is_move)[:-1]
            weights = float(view.discount) ** (moves - np.repeat(moves[starts], np.diff(starts, append=len(paid))))
            self.totals.append(np.add.reduceat(as_floats(vectors)[places] * weights[:, None], starts))
        self.games += len(starts)
        self.capped += int(is_truncated.sum())


def _play(interpreter: InterpretedPlayouts, seed: int, games: int, monitor: Monitor) -> _Tally:
    """Play all the games, first in the interpreter, and then in machine code if the rest would take long."""
    view, source = interpreter.view, random.Random(seed)
    tally = _Tally(view)

    def interpret(seconds: float) -> float:
        """Play for about this long, and return the mean seconds that a game took."""
        began, played = time.monotonic(), list[list[int]]()
        while not played or (tally.games + len(played) < games and time.monotonic() - began < seconds):
            played.append(interpreter.play(source.random))
        tally.add(
            np.fromiter(itertools.chain.from_iterable(played), np.int64), offsets(np.array(list(map(len, played))))[:-1]
        )
        monitor.tick("simulating", tally.games, games)
        return (time.monotonic() - began) / len(played)

    interpret(0)  # The first game may have to solve the game, or to load a library.
    must_interpret = may_hide_a_draw(view.inner.dependencies, _TRUSTED_LIBRARIES)
    policy = CompilePolicy(view, "python" if must_interpret else "quiet", WORTH_COMPILING, _FREE_SECONDS)
    pace = interpret(_SAMPLE_SECONDS)

    def play_compiled(tally: _Tally, source: random.Random) -> _Tally:
        playouts = CompiledPlayouts(interpreter, source, policy.limit(pace * (games - tally.games)))
        is_trial, end_of_trial = True, tally.games + _TRIAL_GAMES
        while tally.games < games:
            if is_trial and tally.games >= end_of_trial:
                with preloading("scipy.special"):
                    playouts.loop.optimise()
                is_trial = False
            batch = playouts.play(min(games - tally.games, _TRIAL_GAMES if is_trial else games))
            if len(batch):
                tally.add(batch.paid, batch.first_paid)
            policy.require_few_callbacks(playouts.loop.workspace, pace * tally.games)
            monitor.tick("simulating", tally.games, games)
        return tally

    if tally.games < games and policy.pays(pace * (games - tally.games)):
        with policy.attempt():  # It works on copies, so that the interpreter can take over.
            return play_compiled(tally.copy(), copy.copy(source))
    while tally.games < games:
        interpret(INTERVAL)
    return tally
