"""What stand-ins are built from, and the tables that list them."""

from collections.abc import Callable
from typing import Any

Stand = Callable[..., Any]
FUNCTIONS: dict[Any, Stand] = {}
METHODS: dict[str, Stand] = {}


class Primitive:
    """A function whose code the compiler writes directly."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, *arguments: Any) -> Any:
        raise TypeError(f"{self.name} exists only in compiled code")


split = Primitive("split")  # A number's (top, bottom).
number = Primitive("number")  # The reverse.
floating = Primitive("floating")  # `arithmetic.on_floats`.
present = Primitive("present")  # Its argument, which is not None.
indexable = Primitive("indexable")  # A list itself, since Python reads it live; anything else as a tuple.
has_int_kind = Primitive("has_int_kind")
count_bits = Primitive("count_bits")
highest_bit = Primitive("highest_bit")
append = METHODS["append"] = Primitive("append")
drop_last = Primitive("drop_last")


def stands_for(original: Any) -> Callable[[Stand], Stand]:
    """Registers a function in place of a built-in, or of the method that has this name."""
    return lambda function: (METHODS if isinstance(original, str) else FUNCTIONS).setdefault(original, function)
