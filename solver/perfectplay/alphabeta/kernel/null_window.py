"""Negamax alpha-beta with a null window, on a stack of its own, so that it can pause and never recurses.

Every child is looked up in the transposition table before any is searched (enhanced transposition cutoffs), and a move
that ended the game after one sibling is tried first after the next (the killer heuristic).
"""

from perfectplay.alphabeta.kernel import mate_scores, ordering, repetitions
from perfectplay.alphabeta.kernel.ordering import SETTLED
from perfectplay.alphabeta.kernel.table import (
    UNBOUNDED,
    bounds_of,
    bucket_words,
    fetch_soon,
    keep_bound,
)
from perfectplay.alphabeta.kernel.words import (
    ATTACKER,
    DEFENDER,
    FULL_DEPTH,
    LIST,
    MOST_REPLIES,
    NEVER,
    NONE,
    NOTHING_OPEN,
    RATE,
    Child,
    Frame,
    Register,
    hash_of,
    run_expansion,
)
from perfectplay.alphabeta.kernel.worker import (
    DEFER,
    FREE,
    PATH_LENGTH,
    STOP,
    Worker,
    child_at,
    keeps_turn,
    may_be_shared,
    next_frame,
    role_in,
    show_path,
    traffic_in,
)
from perfectplay.runtime.jit.primitives import read_shared, write_shared
from perfectplay.runtime.kernels import Kernel, helper

# Why the kernel stopped. An expansion's own statuses are negative.
ANSWERED, PAUSED, FULL = 1, 2, 3

_UNKNOWN = -UNBOUNDED - 1
_AHEAD_OF_ALL = 1 << 56  # Added to a rank.
_CATCH_UP_MASK = 1023
_FRESH = 8  # States visited. Until then, the table is unlikely to have learnt more of a child.


@helper
def _step(worker: Worker, frame: int, child: int) -> int:
    """Return what a move adds to the mover's score."""
    role = role_in(worker, frame)
    return int(worker.stack[child + Child.GAIN] if role == FULL_DEPTH else -role)


@helper
def _negamax_bound(worker: Worker, frame: int, child: int, bound: int) -> int:
    """Return what a child's mover must reach. The other player's falling short of it meets the parent's bound."""
    return bound if keeps_turn(worker, frame, child) else 1 - bound


@helper
def _threshold_of(worker: Worker, frame: int, child: int) -> int:
    threshold = worker.stack[frame + Frame.THRESHOLD] - _step(worker, frame, child)
    if worker.constants.has_mate_scores:
        threshold = mate_scores.threshold_a_move_later(worker, frame, threshold)
    return _negamax_bound(worker, frame, child, threshold)


@helper
def _goal_of(worker: Worker, frame: int, child: int) -> int:
    return _negamax_bound(worker, frame, child, worker.stack[frame + Frame.GOAL] - worker.stack[child + Child.GAIN])


@helper
def _role_of(worker: Worker, frame: int, child: int) -> int:
    role: int = role_in(worker, frame)
    return role if keeps_turn(worker, frame, child) else -role


@helper
def _note_total(worker: Worker, total: int) -> None:
    worker.registers[Register.LEAST_TOTAL] = min(worker.registers[Register.LEAST_TOTAL], total)
    worker.registers[Register.GREATEST_TOTAL] = max(worker.registers[Register.GREATEST_TOTAL], total)


@helper
def _take(worker: Worker, frame: int, child: int, bound: int) -> None:
    """Settle a child, with the bound that it gives the frame's mover."""
    stack = worker.stack
    stack[child + Child.RANK] = SETTLED
    if bound > stack[frame + Frame.BEST]:
        stack[frame + Frame.BEST], stack[frame + Frame.CURRENT] = bound, child


@helper
def _take_ending(worker: Worker, frame: int, child: int) -> None:
    """Settle a child in which the game is over."""
    stack, role = worker.stack, role_in(worker, frame)
    bound = _step(worker, frame, child)
    meets_goal = stack[child + Child.GAIN] >= stack[frame + Frame.GOAL]
    if role == ATTACKER and not meets_goal:
        bound = -NEVER
    elif role == DEFENDER and meets_goal:
        bound = NEVER
    elif worker.constants.has_mate_scores:
        bound = mate_scores.of_ending(worker, frame, bound)
    _note_total(worker, stack[frame + Frame.PAID] + stack[child + Child.TOTAL])
    _take(worker, frame, child, bound)


@helper
def _take_result(worker: Worker, frame: int, child: int, bound: int, low_link: int) -> None:
    """Settle a child that was searched or looked up. `bound` is on the score of the child's own mover."""
    stack = worker.stack
    if low_link != NOTHING_OPEN:
        stack[frame + Frame.LOW_LINK] = min(stack[frame + Frame.LOW_LINK], low_link)
        if stack[child + Child.GAIN] != 0:
            worker.registers[Register.HAS_PAYING_CYCLE] = 1
    score = _step(worker, frame, child) + (bound if keeps_turn(worker, frame, child) else -bound)
    if worker.constants.has_mate_scores:
        score = mate_scores.a_move_earlier(worker, frame, score)
    _take(worker, frame, child, score)


@helper
def _recalled(worker: Worker, frame: int, child: int) -> int:
    """Return a known bound that answers a child's probe, or _UNKNOWN. An end is at least one more move away."""
    threshold, role = _threshold_of(worker, frame, child), _role_of(worker, frame, child)
    if role == ATTACKER and threshold > -1:
        return -1
    if role == DEFENDER and threshold <= 1:
        return 1
    if worker.constants.has_mate_scores:
        least, greatest = mate_scores.extremes(worker, child)
        if threshold <= least or threshold > greatest:
            return least if threshold <= least else greatest
    low, high = bounds_of(worker.table, worker.stack, child + worker.shape.key, worker.stack[child + Child.HASH])
    if low >= threshold:
        return low
    return high if high < threshold else _UNKNOWN


@helper
def _settle_if_known(worker: Worker, frame: int, child: int, may_recall: bool, may_repeat: bool) -> None:
    """Settle a child if the table answers its probe, or if it repeats an open state."""
    bound = _recalled(worker, frame, child) if may_recall else _UNKNOWN
    low_link = NOTHING_OPEN
    if bound == _UNKNOWN and may_repeat and role_in(worker, frame) == FULL_DEPTH:
        threshold = _threshold_of(worker, frame, child)
        entry = repetitions.find_open(worker, child, threshold)
        if entry != NONE:
            bound, low_link = repetitions.repetition_bound(worker, child, threshold), entry
            worker.registers[Register.REPETITIONS] += 1
            paid = worker.stack[frame + Frame.PAID] + worker.stack[child + Child.TOTAL]
            _note_total(worker, paid + worker.constants.endless_total)
    if bound != _UNKNOWN:
        _take_result(worker, frame, child, bound, low_link)


@helper
def _call_rules(worker: Worker, frame: int, task: int) -> int:
    """Call the rules on a frame, leaving room on the stack for the header of the next one."""
    worker.stack[frame + Frame.TASK] = task
    worker.stack[frame + Frame.CAPACITY] = worker.stack_size - frame - Frame.CHILDREN
    return run_expansion(worker.expansion, worker.context, worker.stack, frame)


@helper
def _list_children(worker: Worker, frame: int) -> int:
    """List a state's children. The killer move is first tried by itself, since it is likely to end the game."""
    while True:
        status = _call_rules(worker, frame, LIST)
        if status != 0 or worker.stack[frame + Frame.FINISHED] or worker.stack[frame + Frame.ONLY] == NONE:
            return status
        worker.stack[frame + Frame.ONLY] = NONE


@helper
def _hash_key(worker: Worker, node: int, goal: int, role: int) -> None:
    """Hash a node's key. In a depth-bounded search, the key has one more word, for the goal and the role."""
    key = node + worker.shape.key
    if role != FULL_DEPTH:
        worker.stack[key + worker.shape.width] = 4 * goal + role  # A role is 1 or -1.
    worker.stack[node + Child.HASH] = hash_of(worker.stack, key, worker.table.width)


@helper
def _hash_children(worker: Worker, frame: int) -> None:
    stack = worker.stack
    for index in range(stack[frame + Frame.COUNT]):
        child = child_at(worker, frame, index)
        stack[child + Child.RANK] = stack[child + Child.WORK] = 0
        if stack[child + Child.REPLIES]:
            _hash_key(worker, child, _goal_of(worker, frame, child), _role_of(worker, frame, child))
            fetch_soon(worker.table, stack[child + Child.HASH])


@helper
def _expand(worker: Worker, frame: int) -> int:
    """List the children, settle those that are known, and rank the rest. Unless it returns 0, nothing is done."""
    stack = worker.stack
    status = _list_children(worker, frame) if repetitions.has_room_to_open(worker) else FULL
    if status != 0:
        return status
    if stack[frame + Frame.FINISHED]:
        _take_ending(worker, frame, child_at(worker, frame, stack[frame + Frame.COUNT] - 1))
        return 0
    _hash_children(worker, frame)
    if worker.constants.has_hint and stack[frame + Frame.COUNT] > 1:
        status = _call_rules(worker, frame, RATE)
        if status != 0:
            return status
    if role_in(worker, frame) == FULL_DEPTH:
        repetitions.open_state(worker, stack[frame + Frame.NODE], stack[frame + Frame.THRESHOLD])
    for index in range(stack[frame + Frame.COUNT]):
        child = child_at(worker, frame, index)
        if stack[child + Child.REPLIES]:
            stack[child + Child.RANK] = stack[child + Child.RANK] * (MOST_REPLIES + 1) - stack[child + Child.REPLIES]
            # Most games never repeat, and `_advance` looks for a repetition in any child that it is about to enter.
            _settle_if_known(worker, frame, child, True, worker.registers[Register.REPETITIONS] > 0)
        else:
            _take_ending(worker, frame, child)
        if stack[frame + Frame.BEST] >= stack[frame + Frame.THRESHOLD]:
            return 0
    if not worker.constants.has_hint:
        ordering.rank_children(worker, frame)
    return 0


@helper
def _next_child(worker: Worker, frame: int) -> tuple[int, bool]:
    """Return the unsettled child of the highest rank, or NONE, and whether another thread is in it."""
    stack, is_shared = worker.stack, may_be_shared(worker, frame)
    is_bounded_root = role_in(worker, frame) != FULL_DEPTH and stack[frame + Frame.DEPTH] == 0
    chosen, highest, is_joined = NONE, SETTLED, False
    for index in range(stack[frame + Frame.COUNT]):
        child = child_at(worker, frame, index)
        rank, traffic = stack[child + Child.RANK], FREE
        if is_shared and rank != SETTLED:
            traffic = traffic_in(worker, frame, child)
            rank += traffic * _AHEAD_OF_ALL
            stack[frame + Frame.TRIED] += int(traffic == DEFER)
        if is_bounded_root and rank != SETTLED and stack[child + Child.MOVE] == worker.registers[Register.FIRST_MOVE]:
            rank += _AHEAD_OF_ALL
        if rank > highest:
            chosen, highest, is_joined = child, rank, traffic != FREE
    return chosen, is_joined


@helper
def _begin_frame(worker: Worker, frame: int, node: int, threshold: int, goal: int, role: int) -> None:
    """Fill in a frame as for the root. Any other frame then takes some words from its parent."""
    stack = worker.stack
    stack[frame + Frame.NODE], stack[frame + Frame.ROW_BEHIND] = node, frame - node - Child.ROW
    stack[frame + Frame.MOVER], stack[frame + Frame.ROLE] = stack[node + Child.MOVER], role
    stack[frame + Frame.THRESHOLD], stack[frame + Frame.GOAL] = threshold, goal
    stack[frame + Frame.BEST], stack[frame + Frame.LOW_LINK] = -UNBOUNDED, NOTHING_OPEN
    stack[frame + Frame.BEGAN] = worker.registers[Register.VISITED]
    stack[frame + Frame.FIRST_OPEN] = worker.registers[Register.OPEN_END]
    stack[frame + Frame.PARENT] = stack[frame + Frame.CURRENT] = NONE
    stack[frame + Frame.KILLER] = stack[frame + Frame.ONLY] = NONE
    stack[frame + Frame.DEPTH] = stack[frame + Frame.PAID] = stack[frame + Frame.TRIED] = 0
    stack[frame + Frame.JOINED] = 1


@helper
def _enter(worker: Worker, parent: int, child: int, is_joined: bool) -> int:
    stack, frame = worker.stack, next_frame(worker, parent)
    threshold, goal = _threshold_of(worker, parent, child), _goal_of(worker, parent, child)
    _begin_frame(worker, frame, child, threshold, goal, _role_of(worker, parent, child))
    stack[frame + Frame.PARENT], stack[frame + Frame.DEPTH] = parent, stack[parent + Frame.DEPTH] + 1
    stack[frame + Frame.PAID] = stack[parent + Frame.PAID] + stack[child + Child.TOTAL]
    stack[frame + Frame.ONLY] = stack[parent + Frame.KILLER]
    stack[frame + Frame.JOINED] = int(is_joined)
    stack[parent + Frame.CURRENT] = child
    show_path(worker, parent)
    stack[parent + Frame.TRIED] += 1
    return frame


@helper
def _conclude(worker: Worker, frame: int) -> int:
    """Store what a frame has proved. Return the open state on which its result still depends, or NOTHING_OPEN."""
    stack, node = worker.stack, worker.stack[frame + Frame.NODE]
    best, threshold, low_link = stack[frame + Frame.BEST], stack[frame + Frame.THRESHOLD], stack[frame + Frame.LOW_LINK]
    gains_by_repeating = repetitions.repetition_bound(worker, node, threshold) == threshold
    has_repeater_won = best >= threshold if gains_by_repeating else best < threshold
    is_won_by_repetition = has_repeater_won and low_link != NOTHING_OPEN
    if is_won_by_repetition and low_link < stack[frame + Frame.FIRST_OPEN]:
        return int(low_link)
    repetitions.close_states(worker, stack[frame + Frame.FIRST_OPEN], is_won_by_repetition)
    if not stack[frame + Frame.FINISHED]:  # That is quicker to find again than to keep.
        work = worker.registers[Register.VISITED] - stack[frame + Frame.BEGAN]
        key, hashed = node + worker.shape.key, stack[node + Child.HASH]
        keep_bound(worker.table, stack, key, hashed, best, best >= threshold, work)
        worker.registers[Register.STORED] += 1
    return NOTHING_OPEN


@helper
def _learn_from_reply(worker: Worker, frame: int, parent: int) -> None:
    """Update the move ordering after the frame's current child has caused a cutoff."""
    stack = worker.stack
    reply = stack[stack[frame + Frame.CURRENT] + Child.MOVE]
    if not worker.constants.has_hint:
        ordering.promote_refutation(worker, parent, reply)
        if stack[frame + Frame.TRIED] > 1:
            ordering.learn_from_cut(worker, frame)
        elif stack[frame + Frame.FINISHED] and stack[parent + Frame.KILLER] == NONE:
            ordering.learn_from_finish(worker, frame)
    if stack[frame + Frame.FINISHED]:
        stack[parent + Frame.KILLER] = reply


@helper
def _advance(worker: Worker, frame: int) -> int:
    """Move on to the next state that must be expanded, and return its frame, or NONE once the root is answered."""
    stack = worker.stack
    while True:
        child, is_joined = NONE, False
        if stack[frame + Frame.BEST] < stack[frame + Frame.THRESHOLD]:
            child, is_joined = _next_child(worker, frame)
        if child != NONE:
            may_recall = worker.registers[Register.VISITED] - stack[frame + Frame.BEGAN] > _FRESH
            _settle_if_known(worker, frame, child, may_recall, True)
            if stack[child + Child.RANK] != SETTLED:
                return _enter(worker, frame, child, is_joined)
            continue
        low_link, parent, node = _conclude(worker, frame), stack[frame + Frame.PARENT], stack[frame + Frame.NODE]
        if parent == NONE:
            return NONE
        if stack[frame + Frame.BEST] >= stack[frame + Frame.THRESHOLD]:
            _learn_from_reply(worker, frame, parent)
        stack[node + Child.WORK] = worker.registers[Register.VISITED] - stack[frame + Frame.BEGAN]
        _take_result(worker, parent, node, stack[frame + Frame.BEST], low_link)
        frame = parent


@helper
def _catch_up(worker: Worker, frame: int) -> int:
    """Leave the first state on the path that another thread has answered, and return the frame to go on with."""
    stack, parent = worker.stack, worker.shape.stride
    for _ in range(min(stack[frame + Frame.DEPTH], PATH_LENGTH)):
        below = next_frame(worker, parent)
        bound = _recalled(worker, parent, stack[below + Frame.NODE])
        if bound != _UNKNOWN:
            repetitions.close_states(worker, stack[below + Frame.FIRST_OPEN], False)
            node = stack[below + Frame.NODE]
            stack[node + Child.WORK] = worker.registers[Register.VISITED] - stack[below + Frame.BEGAN]
            _take_result(worker, parent, node, bound, NOTHING_OPEN)
            return parent
        parent = below
    return frame


@Kernel
def begin(worker: Worker, threshold: int, goal: int, role: int) -> None:
    """Start a probe of the root, whose record is at the bottom of the stack, and drop any that is under way."""
    repetitions.close_states(worker, 0, False)
    _hash_key(worker, 0, goal, role)
    _begin_frame(worker, worker.shape.stride, 0, threshold, goal, role)
    worker.registers[Register.FRAME] = worker.shape.stride


@Kernel
def descend(worker: Worker) -> int:
    """Search until the root is answered, the budget is spent or any thread stops, and return the reason."""
    if worker.table.width == 1:  # LLVM makes a quicker copy for a proof on keys of one word, if it sees the constants.
        table = worker.table._replace(width=1, stride=bucket_words(1))
        return _descend(worker._replace(shape=worker.shape._replace(width=1), table=table))
    return _descend(worker)


@helper
def _descend(worker: Worker) -> int:
    registers, frame, status = worker.registers, worker.registers[Register.FRAME], 0
    while status == 0:
        if frame == NONE:
            status = ANSWERED
        elif registers[Register.VISITED] >= registers[Register.BUDGET] or read_shared(worker.shared, STOP):
            status = PAUSED
        else:
            status = _expand(worker, frame)
        if status == 0:
            registers[Register.VISITED] += 1
            if worker.threads > 1 and registers[Register.VISITED] & _CATCH_UP_MASK == 0:
                frame = _catch_up(worker, frame)
            frame = _advance(worker, frame)
    registers[Register.FRAME] = frame
    write_shared(worker.shared, STOP, 1)
    return status
