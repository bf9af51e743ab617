"""Backs up one expanded state of a game with chance, in floats, as `backward_induction.py` does, bit for bit.

A move may also come back to its own state. It is then valued as if it were repeated until play leaves, which is what a
stationary policy does. So the state is solved like any other, among moves that are sure to leave it.
"""

from perfectplay.compiler.expansion import HEAD, SAME_MOVE
from perfectplay.compiler.types.ints import IS_INT
from perfectplay.runtime.kernels import helper
from perfectplay.solvers.backward_induction import deviation_error, rounded_up, rounding_of, with_rounding
from perfectplay.solvers.dense.forward import GO_ON, UNREAD, UNSUITED
from perfectplay.solvers.dense.numbers import PROBABILITIES, RECENT, Span, distribution, header_of
from perfectplay.solvers.dense.table import Form, Table
from perfectplay.solvers.results import CYCLIC, TIE, TIED, compared_within, is_preferred, tie_matters

MEASURES = 3
_WORTH, _SIZE, _ERROR = range(MEASURES)
_LARGEST_DOUBT = 1e-8  # In the probability of leaving a state, relative to it. More would make the bound loose.


@helper
def back_up(form: Form, table: Table, state: int, end: int) -> int:
    """Write a state's results, and return a status. Its records are linked, and end at the index `end`."""
    if end == HEAD:
        error = 0.0
        for player in range(form.players):
            table.value[state * form.players + player] = _paid(table, HEAD, player)
            error = max(error, rounding_of(_paid(table, HEAD, player)))
        table.error[state] = error
        return GO_ON
    memo, moves, first, has_loop = table.memo, 0, HEAD, table.marks[state] & CYCLIC != 0
    while first < end:
        # The move most likely has the probabilities that the last one at its place had.
        entry = memo.recent[moves % RECENT]
        branches, is_right = _measure(form, table, first, end, entry, moves, 0)
        span = Span(PROBABILITIES, first + form.probability_at, branches, form.stride)
        if not is_right or memo.keys[entry] != header_of(span):
            entry = distribution(memo, table.output, table.as_floats, span, has_loop)
            if entry < 0:
                return UNREAD
            memo.recent[moves % RECENT] = entry
            _measure(form, table, first, end, entry, moves, 0)
        for player in range(1, form.players):
            _measure(form, table, first, end, entry, moves, player)
        if (has_loop or memo.numbers[entry] > 0) and not _adjust(form, table, first, branches, entry, moves, state):
            return UNSUITED
        moves, first = moves + 1, first + branches * form.stride
    _choose(form, table, moves, state)
    return GO_ON


@helper
def _paid(table: Table, vector_at: int, player: int) -> float:
    at = vector_at + 2 * player
    return float(table.output[at] if table.output[at + 1] == IS_INT else table.as_floats[at])


@helper
def _place(form: Form, move: int, player: int) -> int:
    return MEASURES * (move * form.players + player)


@helper
def _measure(form: Form, table: Table, first: int, end: int, entry: int, move: int, player: int) -> tuple[int, bool]:
    """Fill in a player's measures for the move whose first record is at `first`, with the probabilities at `entry`.

    Return how many branches it has, and whether their probabilities are the first ones of that entry.
    """
    output, memo, at = table.output, table.memo, first
    worth = size = paid = error = 0.0
    branches = differences = 0
    while True:
        key, probability, after = entry + 1 + 2 * branches, memo.numbers[entry + 1 + branches], output[at + 1]
        differences |= output[at + form.probability_at] ^ memo.keys[key]
        differences |= output[at + form.probability_at + 1] ^ memo.keys[key + 1]
        value = table.value[after * form.players + player]
        size += probability * abs(value)
        error += probability * table.error[after]
        if form.rewards_at:
            reward = _paid(table, at + form.rewards_at, player)
            paid, value = paid + probability * abs(reward), value + reward
        worth += probability * value
        branches, at = branches + 1, at + form.stride
        if at == end or output[at] != SAME_MOVE:
            break
    place = _place(form, move, player)
    table.measures[place + _WORTH], table.measures[place + _SIZE] = worth, size + paid
    table.measures[place + _ERROR] = with_rounding(error, branches, size, paid)
    return branches, differences == 0


@helper
def _adjust(form: Form, table: Table, first: int, branches: int, entry: int, move: int, state: int) -> bool:
    """Mend the measures of a move that comes back to its state, or whose floats were used as given.

    Its worth is divided by the probability of leaving. The bound is then the residual of that worth in the move's own
    equation, over the same probability. The residual adds up differences of values, so it is small where they are
    close, and it holds whatever the probabilities add up to. Return False if the move leaves too seldom, or never.
    """
    output, numbers, shift = table.output, table.memo.numbers, table.memo.numbers[entry]
    leaving, comes_back = 0.0, False
    for branch in range(branches):
        if output[first + branch * form.stride + 1] == state:
            comes_back = True
        else:
            leaving += numbers[entry + 1 + branch]
    if not (comes_back or shift):
        return True
    # Each count of branches is one more than it need be, so that even a single branch is allowed its rounding.
    doubt = with_rounding(branches * shift, branches + 1, leaving, 0.0)
    if not doubt < _LARGEST_DOUBT * leaving:
        return False
    for player in range(form.players):
        place = _place(form, move, player)
        worth = table.measures[place + _WORTH] / leaving  # The state's own value is still 0, and so is its error.
        residual = size = error = 0.0
        for branch in range(branches):
            at, probability = first + branch * form.stride, numbers[entry + 1 + branch]
            after = output[at + 1]
            gain = 0.0 if after == state else table.value[after * form.players + player] - worth
            reward = _paid(table, at + form.rewards_at, player) if form.rewards_at else 0.0
            residual += probability * (gain + reward)
            size += probability * (abs(gain) + abs(reward))
            error += (probability + shift) * table.error[after] + shift * (abs(gain) + abs(reward))
        error = with_rounding(error + abs(residual), branches + 1, size, 0.0) / (leaving - doubt)
        table.measures[place + _WORTH], table.measures[place + _ERROR] = worth, rounded_up(error)
        table.measures[place + _SIZE] /= leaving
    return True


@helper
def _compared_moves(form: Form, table: Table, move: int, other: int, player: int) -> int:
    measures, this, that = table.measures, _place(form, move, player), _place(form, other, player)
    tie = TIE * (measures[this + _SIZE] + measures[that + _SIZE])
    return compared_within(measures[this + _WORTH], measures[that + _WORTH], tie)


@helper
def _choose(form: Form, table: Table, moves: int, state: int) -> None:
    """Write a state's results, given the measures of its moves."""
    measures, best, error = table.measures, 0, 0.0
    if moves > 1:
        mover, tied = table.output[0] if form.players > 1 else 0, False
        for move in range(1, moves):
            for_mover, for_others = _compared_moves(form, table, move, best, mover), 0
            for player in range(form.players):
                if for_mover == 0 and player != mover and for_others == 0:
                    for_others = _compared_moves(form, table, move, best, player)
            tied = tie_matters(tied, for_mover, for_others != 0)
            if is_preferred(for_mover, for_others if form.players == 2 else 0, 0):
                best = move
        for move in range(moves):
            if move != best:
                excess = measures[_place(form, move, mover) + _WORTH] - measures[_place(form, best, mover) + _WORTH]
                error = max(error, deviation_error(excess, measures[_place(form, move, mover) + _ERROR]))
        if best:
            table.choice[state] = best
        if tied:
            table.marks[state] |= TIED
    for player in range(form.players):
        error = max(error, measures[_place(form, best, player) + _ERROR])
        table.value[state * form.players + player] = measures[_place(form, best, player) + _WORTH]
    table.error[state] = rounded_up(error)
