"""The driver, which narrows the bounds on a state's value by a series of null-window probes.

This is the scheme of MTD(f) (Plaat, Schaeffer, Pijls and de Bruin, "Best-First Fixed-Depth Minimax Algorithms", 1996).
At most two probes give the outcome, and more give the margin. Each probe is tried in three ways, which share the time:
a search to full depth; iterative deepening, which finds short wins; and, where there are cycles, a full solve.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import NamedTuple

from perfectplay.alphabeta.backends import BackendChooser
from perfectplay.alphabeta.cycles import (
    WORTH_SOLVING,
    FullSolver,
    Goal,
    can_come_back,
    goal_to_reach,
    is_quickest_enough,
    longest_forced_loss,
    needs_margin,
)
from perfectplay.alphabeta.kernel.table import UNBOUNDED
from perfectplay.alphabeta.kernel.words import ATTACKER, DEFENDER, NEVER, NONE
from perfectplay.alphabeta.lengths import LengthSearch, PerfectPlayCycleError
from perfectplay.alphabeta.problem import Successor
from perfectplay.alphabeta.proof import ProvedBounds, margin_in
from perfectplay.alphabeta.thread_pool import NullWindowProbe, ProbeResult, SearchPool
from perfectplay.errors import LimitError, RulesError
from perfectplay.results.oracle import LOSS, WIN
from perfectplay.rules.base import Move, State
from perfectplay.runtime.work_limit import WorkLimit

_LONG = 64  # Moves. To try every length beyond this would take time in the square of the length.
_DEEP = 1_000  # Moves. A search so deep may be lost in a game without end, so deepening gets an equal share.

# These count visited states.
_EQUAL_SHARES_UNTIL = 2_000  # Until then, deepening gets as much as the full search; later, about its square root.
_FIRST_RESTART = 1_000  # A probe without a hint begins again, with the ordering that it has learnt.
_CHEAP_PROBE = 100_000  # After a probe that took fewer, the next one steps twice as far.
_STATES_PER_PROBE = 100  # That a full solve could do in the time that it takes to start a probe.
_SHARE_FOR_RISING = 1 / 32  # The share of the work that goes on depths that rise to the remoteness from below.
_SHARE_FOR_RESISTANCE = 1 / 100  # The share of the full search's work that goes on finding a loser's best move.


class IterativeDeepening:
    """Depth-bounded searches of growing depth, for a quick forced end that settles a probe.

    As the attacker, the mover must end the game within the depth, with a margin of at least `goal` units. As the
    defender, the mover must keep the other player from ending it with less. No depth beyond `longest` is tried.
    """

    def __init__(
        self,
        pool: SearchPool,
        state: State,
        goal: int,
        roles: Iterable[int] = (ATTACKER, DEFENDER),
        longest: int = NEVER,
    ) -> None:
        self._pool, self._state, self._goal = pool, state, goal
        self._lengths = dict.fromkeys(roles, 1)  # By the mover's role: no end can be forced in fewer moves.
        self._length = 0  # The depth of the search that is under way.
        self._shortest: ProbeResult | None = None  # The shortest forced end so far, while a shorter one may exist.
        self._has_one_role = len(self._lengths) == 1
        self._longest = min(longest, NEVER - 1)
        self._role: int | None = None  # The mover's role in that search.
        self.escape: ProbeResult | None = None  # The defender's latest way to outlast a depth. Its user clears it.

    @property
    def is_over(self) -> bool:
        """Whether it is proved that neither player can force such an end at any depth."""
        return not self._lengths

    def work(self, most: float, first_move: int = NONE) -> ProbeResult | None:
        """Visit up to `most` states, and return the probe's result once the quickest forced end is found."""
        if self._role is None:
            self._role = min(self._lengths, key=self._lengths.__getitem__)
            length = self._length = self._next_length(self._role)
            self._pool.try_first(first_move)
            # The attacker scores minus the number of moves, and must finish in time. The defender must last longer.
            threshold = -length if self._role == ATTACKER else length + 1
            self._pool.begin(NullWindowProbe(self._state, threshold, self._goal, self._role))
        if (answer := self._pool.work(most)) is None:
            return None
        role, self._role, length = self._role, None, abs(answer.bound)
        if length <= self._length:
            self._shortest = answer
        else:
            if role == DEFENDER:
                self.escape = answer
            if length <= self._longest:
                self._lengths[role] = length
            else:
                del self._lengths[role]
        if self._shortest is None or abs(self._shortest.bound) > self._lengths[role]:
            return None
        return self._shortest._replace(bound=self._goal if role == ATTACKER else self._goal - 1)

    def _next_length(self, role: int) -> int:
        """Return the least depth that is still open. With one role, a large depth doubles instead, and then bisects."""
        least = self._lengths[role]
        if self._shortest:
            return (least + abs(self._shortest.bound) - 1) // 2
        return min(2 * least, self._longest) if least > _LONG and self._has_one_role else least


class DueToCompileError(Exception):
    """The search has run long enough for compiling the rules to pay."""


class _SolvedError(Exception):
    """A full solve has answered the question that a search was working on."""


class RescaleError(Exception):
    """The game's numbers must be counted in smaller units."""


class SearchPools(NamedTuple):
    """The two pools of a search. Their results mean different things, so each has a table of its own."""

    full_depth: SearchPool
    bounded: SearchPool


class ProbeDriver:
    """One run of probes on one back end. It goes on from whatever `proved` holds, and adds to it."""

    def __init__(
        self, chooser: BackendChooser, pools: SearchPools, proved: ProvedBounds, limit: WorkLimit, memory: float
    ) -> None:
        self._chooser, self._proved, self._limit, self._memory = chooser, proved, limit, memory
        self._pools, self._full_pool, self._bounded_pool = pools, pools.full_depth, pools.bounded
        self._problem = chooser.backend.problem
        self._view, self._units, self._state = self._problem.view, self._problem.units, proved.state
        self._solver = FullSolver(self._view, proved, chooser.mode, limit, memory)
        self._needs_margin = needs_margin(self._view, proved)
        self._full_work = self._bounded_work = 0
        self._mover, largest_wins = self._view.turn(self._state), self._full_pool.largest_wins
        self._largest_win, self._largest_loss = largest_wins[self._mover], largest_wins[1 - self._mover]

    def run(self) -> None:
        """Prove the result, and find a move that keeps it. That move may not yet be proved to make progress."""
        self._check_backend()
        if not self._proved.is_complete:
            self._prove_result()
        self._improve_move()
        if self._proved.is_remoteness_unproved:
            self._prove_remoteness()

    def _prove_result(self) -> None:
        proved, step = self._proved, 1
        if self._largest_win < UNBOUNDED:
            proved.note_at_most(self._units.number(self._largest_win))
        if self._largest_loss < UNBOUNDED:
            proved.note_at_least(self._units.number(-self._largest_loss))
        while proved.outcome is None:
            self._probe(1 if proved.greatest_sign > 0 else 0)
        while self._needs_margin and proved.margin is None:
            before = self._full_work
            self._probe(self._next_threshold(step))
            is_cheap = self._full_work - before < max(_CHEAP_PROBE, before / 4)
            step = 2 * step if is_cheap else max(1, step // 2)
        proved.must_make_progress = proved.wants_move and goal_to_reach(self._view, proved) is not None
        proved.is_complete = True

    def _improve_move(self) -> None:
        """Do what is cheap to make the move put off a loss, and to show that it makes progress."""
        proved = self._proved
        if not proved.wants_move or proved.makes_progress:
            return
        if len(set(self._view.moves(self._state))) == 1:
            proved.makes_progress = True
            return
        may_resist = not (proved.is_solved or proved.wants_remoteness) and is_quickest_enough(self._view)
        if proved.outcome == LOSS and may_resist:
            self._resist()
        if proved.is_progress_unproved:
            comes_back = can_come_back(self._view, proved, self._limit)
            proved.makes_progress = comes_back is False
            proved.has_cycle |= bool(comes_back)

    def _resist(self) -> None:
        """Take the move that puts off a proved loss for longest, as far as a small share of the work can tell."""
        proved, view = self._proved, self._view
        may_lose_by_more = self._needs_margin and not view.is_won_or_lost
        goal = int(proved.low * self._units.scale) + 1 if may_lose_by_more else 0
        longest = longest_forced_loss(view, self._state, self._units.number(goal))
        deepening, move = IterativeDeepening(self._bounded_pool, self._state, goal, [DEFENDER], longest), proved.move
        enough = self._bounded_work + max(proved.resistance, self._full_work * _SHARE_FOR_RESISTANCE)
        is_longest = False
        while not (is_longest or deepening.is_over) and self._bounded_work < enough:
            is_longest = self._deepen(deepening, enough - self._bounded_work) is not None
            self._check_backend()
            if deepening.escape:
                move, deepening.escape = self._move_to(deepening.escape.after), None
                if not may_lose_by_more:
                    proved.move = move
            self._limit.report("searching", proved.visited)
        mover = self._mover
        if move != proved.move and self._keeps(mover, self._problem.child(self._state, mover, move), goal - 1):
            proved.move = move

    def _keeps(self, mover: int, child: Successor, margin: int) -> bool:
        """Return whether the move to a child is sure of this margin, in units."""
        if not child.replies:
            return child.gain >= margin
        to_come, keeps_turn = margin - child.gain, self._problem.keeps_turn(mover, child)
        after = ProvedBounds(child.state, wants_margin=True, wants_move=False)
        driver = ProbeDriver(self._chooser, self._pools, after, self._limit, self._memory)
        driver._probe(to_come if keeps_turn else 1 - to_come)
        self._proved.visited += after.visited
        self._proved.note_totals(after.has_unequal_totals)
        return bool((after.low if keeps_turn else -after.high) >= self._units.number(to_come))

    def _prove_remoteness(self) -> None:
        """Find the length of perfect play and a move that keeps it, once the margin is proved."""
        proved, view, margin = self._proved, self._view, int(self._proved.low * self._units.scale)
        endless = margin_in(view.numbers.vectors[view.endless], self._mover)
        if endless and endless == proved.low:  # There may be no end to force, and then no depth is ever enough.
            self._solver.try_if_due(WORTH_SOLVING, self._solver.find_margin)
            if proved.is_solved:
                return
        if margin in (self._largest_win, -self._largest_loss):
            self._narrow_mate_score(abs(margin))
        elif not view.endless_signs and endless == 0:
            with suppress(PerfectPlayCycleError, _SolvedError):
                self._follow_perfect_play(margin)
        if proved.length is None:
            self._solve_because("search cannot find this remoteness, since perfect play may go round a cycle")

    def _narrow_mate_score(self, win: int) -> None:
        """Find the remoteness of the winner's largest win, whose margin is `win` units, by probes of limited depth.

        Most go just below the shortest way that is known. Some go up from a depth of 1, in case that is far too long.
        """
        proved, is_winner = self._proved, self._proved.outcome == WIN
        least, most, rising_work, move = 1, proved.most_moves, 0, proved.move
        while least < most:
            is_rising = most == NEVER or rising_work < self._full_work * _SHARE_FOR_RISING
            if is_rising:
                depth = min(least if least <= _LONG else 2 * least, (least + most - 1) // 2)
            else:
                depth = most - 1 if most <= _LONG else (least + most - 1) // 2
            score, before = win + NEVER - depth, self._full_work
            threshold, goal = (score, win) if is_winner else (1 - score, 1 - win)
            self._full_pool.begin(NullWindowProbe(self._state, threshold, goal))
            answer = None
            while answer is None:
                answer = self._prove()
                self._check_backend()
                self._solve_if_due()
                if depth > _LONG and not proved.is_solved:
                    self._solver.try_if_due(self._full_work, self._solver.find_margin)
                if proved.is_solved:
                    return
                self._limit.report("searching", proved.visited)
            rising_work += (self._full_work - before) * is_rising
            if answer.bound >= threshold:
                move = self._move_to(answer.after)
            if (length := win + NEVER - abs(answer.bound)) <= depth:
                most = length
            else:
                least = length
        proved.length = least if least < NEVER else math.inf
        proved.note_move(move, makes_progress=True)

    def _follow_perfect_play(self, margin: int) -> None:
        """Find the remoteness over the moves that keep the margin. Each takes a probe, so a solve may be quicker."""
        proved, probes = self._proved, count(1)

        def keeps(mover: int, child: Successor, margin: int) -> bool:
            self._limit.report("searching", proved.visited)
            self._check_backend()
            self._solve_if_due()
            if not proved.is_solved:
                self._solver.try_if_due(next(probes) * _STATES_PER_PROBE, self._solver.find_margin)
            if proved.is_solved:
                raise _SolvedError
            return self._keeps(mover, child, margin)

        length, move = LengthSearch(self._problem, keeps).length_and_move(self._state, margin)
        proved.note_move(move, makes_progress=True)
        proved.length = length

    def _next_threshold(self, step: int) -> int:
        """Return the next margin to probe. Steps from 0 grow while probes are cheap, up to the bounds' midpoint."""
        low, high = (bound * self._units.scale for bound in (self._proved.low, self._proved.high))
        if high - low < math.inf:
            step = min(step, int(high - low + 1) // 2)
        return int(low) + step if self._proved.outcome == WIN else int(high) + 1 - step

    def _probe(self, threshold: int) -> None:
        """Find whether the margin is at least `threshold` units, and record the bound that this proves."""
        full_depth, proved = self._full_pool, self._proved
        deepening = IterativeDeepening(self._bounded_pool, self._state, threshold)
        full_depth.begin(NullWindowProbe(self._state, threshold, threshold))
        began, restart_after = self._full_work, _FIRST_RESTART
        answer = None
        while answer is None:
            is_depth_bounded = not deepening.is_over and self._owed_to_deepening() >= 1
            answer = self._deepen(deepening, self._owed_to_deepening()) if is_depth_bounded else self._prove()
            self._check_backend()
            self._solve_if_due()
            if proved.is_solved:
                return
            if answer:
                self._note(answer, threshold, is_depth_bounded)
            if deepening.escape and not proved.is_move_proved:
                proved.move = self._move_to(deepening.escape.after)
                deepening.escape = None
            if self._problem.hint is None and self._full_work - began >= restart_after:
                full_depth.begin_again()
                restart_after = 2 * (self._full_work - began)
            if answer is None:
                self._limit.report("searching", proved.visited)

    def _owed_to_deepening(self) -> float:
        """Return how many states iterative deepening may visit before the full-depth search has its turn."""
        work = self._full_work
        share = work if self._full_pool.depth > _DEEP else min(work, math.isqrt(work * _EQUAL_SHARES_UNTIL))
        return 1 + share - self._bounded_work

    def _prove(self) -> ProbeResult | None:
        answer, work = self._counting(self._full_pool, self._full_pool.work)
        self._full_work += work
        return answer

    def _deepen(self, deepening: IterativeDeepening, most: float) -> ProbeResult | None:
        answer, work = self._counting(self._bounded_pool, lambda: deepening.work(most, self._full_pool.current_move))
        self._bounded_work += work
        return answer

    def _counting(self, pool: SearchPool, work: Callable[[], ProbeResult | None]) -> tuple[ProbeResult | None, int]:
        before = pool.visited
        answer = work()
        self._proved.visited += pool.visited - before
        return answer, pool.visited - before

    def _check_backend(self) -> None:
        """Raise if the rules pay more than they seemed to, are now to be compiled, or need smaller units.

        Otherwise pass on what running them has shown: that they are slow, inexact, cyclic, or not zero-sum.
        """
        units = self._units
        if self._full_pool.has_met_too_large_win:
            raise RulesError(
                "payoffs() gave a larger win than its source shows, so search cannot prove the remoteness; "
                "work out the payoffs from the state and from constants, or use solve"
            )
        if self._needs_margin and not units.are_exact and units.scale_needed < math.inf:
            raise RescaleError
        if self._chooser.is_due_to_compile(self._limit.seconds_left):
            raise DueToCompileError
        self._chooser.warn_if_slow(self._full_pool)
        self._proved.has_cycle |= self._full_pool.has_met_repetition
        self._proved.is_exact &= self._view.numbers.exact
        if units.are_exact or not self._needs_margin:
            self._proved.note_totals(self._full_pool.has_met_unequal_totals)

    def _note(self, answer: ProbeResult, threshold: int, is_depth_bounded: bool) -> None:
        margin = min(max(answer.bound, -self._largest_loss), self._largest_win)
        proved, bound = self._proved, self._units.number(margin)
        if margin != answer.bound:  # It is a mate score.
            proved.most_moves = NEVER - abs(answer.bound - margin)
        if answer.bound < threshold:
            proved.note_at_most(bound, self._units.are_exact)
        else:
            proved.note_at_least(bound, self._units.are_exact)
            is_quickest = is_depth_bounded and is_quickest_enough(self._view)
            proved.note_move(self._move_to(answer.after), makes_progress=is_quickest)

    def _move_to(self, after: State) -> Move:
        children = self._problem.children(self._state)
        gains = {move: child.gain for move, child in children.items() if child.state == after}
        return max(gains, key=gains.__getitem__)

    def _solve_if_due(self) -> None:
        """Solve every state if search would be unsound, or if that is worth a try. A solution ends the probe."""
        if reason := self._why_search_is_unsound():
            self._solve_because(reason)
        elif self._full_pool.has_met_repetition:
            self._solver.try_if_due(self._full_work + self._bounded_work, self._solver.find_margin)

    def _solve_because(self, reason: str) -> None:
        try:
            self._solver.find_margin(None)
        except LimitError as error:
            raise LimitError(f"{reason}, so every state has to be solved; but {error}") from None

    def _why_search_is_unsound(self) -> str | None:
        if self._needs_margin and not self._units.are_exact:
            return "search cannot count the game's margins, which are too large or too fine"
        if self._full_pool.has_met_paying_cycle:
            return "search cannot go round a cycle that pays rewards"
        if self._full_pool.has_met_repetition and self._view.endless_signs:
            return "search cannot go round a cycle where endless play pays an infinite amount"
        return None

    def prove_progress(self) -> None:
        """Find a move that makes progress to the proved result. Raise LimitError if the game is too large for that."""
        proved, solver = self._proved, self._solver
        goal = goal_to_reach(self._view, proved)
        assert goal is not None
        self._check_backend()
        if is_quickest_enough(self._view):
            if proved.is_solved:
                solver.find_quickest_move(goal, None)
            else:
                self._deepen_to(goal)
            return
        try:
            solver.find_agreed_move(None if proved.is_solved else solver.affordable_states)
        except LimitError:
            if proved.outcome == LOSS and not self._needs_margin:
                proved.makes_progress = True  # Every move loses, and that is all that was asked.
                return
            # The states of a cycle all reach the same states, so the searches from all of them come here.
            # With a cycle, the result may need endless play, and then no depth is ever enough.
            self._deepen_to(goal, solver.affordable_states if proved.has_cycle else math.inf)

    def _deepen_to(self, goal: Goal, most_states: float = math.inf) -> None:
        """Find the quickest move to a goal by iterative deepening, or by a full solve if that fails."""
        proved, threshold = self._proved, int(goal.margin * self._units.scale) + goal.must_exceed
        deepening = IterativeDeepening(self._bounded_pool, self._state, threshold, [ATTACKER])
        may_solve = is_quickest_enough(self._view)
        while not proved.makes_progress:
            answer = self._deepen(deepening, most_states)
            self._check_backend()
            is_hopeless = deepening.is_over or self._bounded_work > most_states
            if is_hopeless or (self._needs_margin and not self._units.are_exact):
                if not may_solve:
                    raise LimitError("the game is too large to solve")
                self._solver.find_quickest_move(goal, None)
            elif answer:
                proved.note_move(self._move_to(answer.after), makes_progress=True)
            else:
                if may_solve:
                    self._solver.try_if_due(self._bounded_work, partial(self._solver.find_quickest_move, goal))
                self._limit.report("searching", proved.visited)
