"""Connect Four with `functools.cache`, as tight as plain Python gets. Arguments: WIDTH HEIGHT."""

import sys
from functools import cache

width, height = map(int, sys.argv[1:])
BITS = width * (height + 1)
BOARD = (1 << BITS) - 1
STEPS = [(step, 2 * step) for step in (1, height, height + 1, height + 2)]
FEET_AND_TOPS = [(1 << at, 1 << at + height - 1) for at in range(0, BITS, height + 1)]


@cache
def score(key):
    """A key has every disc in its low bits, and the mover's above them."""
    discs = key & BOARD
    theirs = discs ^ key >> BITS
    for step, twice in STEPS:
        adjacent = theirs & theirs >> step
        if adjacent & adjacent >> twice:
            return -1
    swapped = theirs << BITS | discs
    return -min([score(swapped | discs + foot) for foot, top in FEET_AND_TOPS if not discs & top], default=0)


print(score(0), score.cache_info().currsize)
