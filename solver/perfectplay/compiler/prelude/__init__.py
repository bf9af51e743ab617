"""Python's built-ins, written in the subset. They are compiled like a game's helpers, and never run as they stand.

Whatever raises here makes the compiled code bail out, so a case that is hard to match exactly may just raise.
"""

from perfectplay.compiler.prelude.on_iterables import (
    contains,
    equal_sequences,
    extend,
    joined,
    look_up,
    look_up_or,
    order_sequences,
    repeated,
    stepped,
    transposed,
)
from perfectplay.compiler.prelude.on_scalars import on_numbers, order_numbers, power, ratio
from perfectplay.compiler.prelude.primitives import FUNCTIONS, METHODS, Primitive

__all__ = [
    "FUNCTIONS",
    "METHODS",
    "Primitive",
    "contains",
    "equal_sequences",
    "extend",
    "joined",
    "look_up",
    "look_up_or",
    "on_numbers",
    "order_numbers",
    "order_sequences",
    "owns",
    "power",
    "ratio",
    "repeated",
    "stepped",
    "transposed",
]


def owns(function: object) -> bool:
    return str(function.__module__).startswith(__name__)
