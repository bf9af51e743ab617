"""The tie rule, for the kernels. `general/ties.py` is its general form, for whole policies on a cycle.

Of two moves, the mover prefers the one that is

1. better for the mover; or else,
2. with two players, worse for the opponent; or else,
3. in a win or a loss without chance, quicker for the winner and slower for the loser; or else,
4. listed first.

Each function takes comparisons of a move with the best so far: 1 for more, 0 for as much and -1 for less. Which move
is best cannot be foreseen, so they do not branch.
"""

from perfectplay.jit import helper
from perfectplay.rules.numbers import Number


@helper
def compared(this: Number, that: Number) -> int:
    return int(this > that) - int(this < that)


@helper
def compared_within(this: float, that: float, tie: float) -> int:
    """Floats that are no further apart than `tie` count as equal."""
    return int(this - that > tie) - int(this - that < -tie)


@helper
def delay_of(own: Number, rival: Number, length: int) -> int:
    """What the mover wants little of, in play of this length with these totals."""
    return length * compared(own, rival)


@helper
def is_preferred(own: int, rival: int, delay: int) -> bool:
    return (own > 0) | (own == 0) & ((rival < 0) | (rival == 0) & (delay < 0))


@helper
def tie_matters(so_far: bool, own: int, differs_for_others: bool) -> bool:
    """Whether the mover's best moves, now that this one has been seen, differ for somebody else."""
    return (own <= 0) & (so_far | (own == 0) & differs_for_others)
