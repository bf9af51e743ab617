"""Tells whether a move that keeps a result may yet go round a cycle for ever.

Each search chooses its move alone, and two proofs that meet no cycle may still send play to each other. So a move is
taken as it is only if play is proved never to come back from it. All other moves go by one rule: the quickest way to
the goal where `is_quickest_enough`, and else the policy of `FullSolver.find_agreed_move`. Every move on a loop would
then go by that rule, which has no loops.
"""

from collections import deque
from contextlib import suppress
from typing import NamedTuple, cast

from perfectplay.answers.oracle import LOSS, WIN
from perfectplay.errors import RulesError
from perfectplay.proving.clock import Clock
from perfectplay.proving.kernel.descent import NEVER
from perfectplay.proving.proof import Findings, margin_in
from perfectplay.rules.base import Move, State
from perfectplay.rules.numbers import Exact
from perfectplay.rules.views.base import View

# In moves. A walk within one layer is likely to end, so it may go on for longer.
_LONGEST_WALK, _LONGEST_WALK_IN_A_LAYER = 4_000, 100_000


class Goal(NamedTuple):
    """To end the game with at least this margin, or with more."""

    margin: Exact
    must_exceed: bool


def needs_margin(view: View, findings: Findings) -> bool:
    """With rewards, a move that only keeps the margin's sign may throw away what has been earned before."""
    return findings.wants_margin or view.methods.has_rewards


def is_quickest_enough(view: View) -> bool:
    """Whether the only way to do better than endless play is to end the game."""
    return not view.methods.has_rewards and not view.endless_signs


def goal_to_reach(view: View, findings: Findings) -> Goal | None:
    """Return what the mover must make progress to, or None if endless play would do as well."""
    is_for_margin = needs_margin(view, findings)
    if findings.outcome == LOSS and not is_for_margin and not view.endless_signs:
        return None
    goal = Goal(cast("Exact", findings.low), False) if is_for_margin else Goal(0, findings.outcome == WIN)
    return None if _is_met_by_endless_play(goal, view, findings) else goal


def _is_met_by_endless_play(goal: Goal, view: View, findings: Findings) -> bool:
    may_pay_on_the_way = view.methods.has_rewards and findings.is_solved  # A cycle that pays is always solved.
    if view.endless_signs or may_pay_on_the_way:
        return False
    endless = margin_in(view.numbers.vectors[view.endless], view.turn(findings.state))
    return endless > goal.margin if goal.must_exceed else endless >= goal.margin


def longest_forced_loss(view: View, state: State, margin: Exact) -> int:
    """Return a bound on the moves that the opponent needs to force an end below this margin, if they can at all.

    It matters only where endless play is below the margin too, since they may then have no way to force an end.
    The quickest way repeats no state, so the bound is the number of states; or NEVER, if they are too many to count.
    """
    if margin_in(view.numbers.vectors[view.endless], view.turn(state)) >= margin:
        return NEVER
    seen, queue, moves_left = {view.key(state)}, deque([state]), _LONGEST_WALK
    with suppress(RulesError):
        while queue:
            for move in view.moves(before := queue.popleft()):
                if (moves_left := moves_left - 1) < 0:
                    return NEVER
                (after,) = view.option(before, move).states
                if (key := view.key(after)) not in seen:
                    seen.add(key)
                    queue.append(after)
        return len(seen)
    return NEVER


def can_come_back(view: View, findings: Findings, clock: Clock) -> bool | None:
    """Return whether any play leads back to the state after the findings' move, or None if a short walk cannot tell.

    The walk is breadth first. Layers never fall, so it stops wherever one rises.
    """
    has_layers, home = view.methods.has_layers, view.key(findings.state)
    layer, moves_left = (view.layer(home), _LONGEST_WALK_IN_A_LAYER) if has_layers else (0, _LONGEST_WALK)
    seen, queue = set(), deque[tuple[State, tuple[Move, ...]]]([(findings.state, (findings.move,))])
    with suppress(RulesError):  # A fault in a state that the proof does not need is no fault in the proof.
        while queue:
            state, moves = queue.popleft()
            for move in moves or view.moves(state):
                if (moves_left := moves_left - 1) < 0:
                    return None
                (after,) = view.option(state, move).states
                if (key := view.key(after)) == home:
                    return True
                if key in seen and view.endless_signs:  # Any other cycle would matter too, and this may be one.
                    return None
                if key not in seen and not (has_layers and view.layer(key) > layer):
                    seen.add(key)
                    queue.append((after, ()))
            if queue:
                clock.tick("searching", findings.visited)
        return False
    return None
