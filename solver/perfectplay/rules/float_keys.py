"""Refuses to let rules look a SymPy fraction up among keys that are floats or `Fraction`s.

SymPy hashes a fraction in its own way, so `Rational(1, 2) in {0.25, 0.5}` is false, and no comparison is made that
`float_comparisons` could answer. So once some rules have such keys, SymPy's `hash` is wrapped.
"""

import dis
import functools
import importlib
import numbers
import sys
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from types import CodeType
from typing import Any

from perfectplay.rules.bytecode import nested_codes
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.float_comparisons import means

_Span = tuple[tuple[int, int], tuple[int, int]]  # Where some source begins and ends, as lines and columns.

_MOST_KEYS = 10_000  # Of each table. Every question pays for this look, and a memo can be huge.

# For each function of such rules, the keys that those rules can reach, by their rounded values.
_keys_by_code: "weakref.WeakKeyDictionary[CodeType, dict[float, Any]]" = weakref.WeakKeyDictionary()


def watch_float_keys(reached: Dependencies) -> None:
    """Make these rules raise TypeError if they hash a SymPy fraction that is one of their keys in another form."""
    if any("sympy" in usage.imports or "Rational" in usage.attributes for usage in reached.usages):
        importlib.import_module("sympy")  # The rules may load it only as they run, which is too late to wrap it.
    if "sympy" not in sys.modules:
        return
    functions = [variable.read() for (_, name), variable in reached.variables.items() if not name]
    codes = [code for each in functions if isinstance(each, CodeType) for code in nested_codes(each)]
    tables = (thing for thing in reached.objects.values() if isinstance(thing, dict | set | frozenset))
    found = [key for table in tables for key in _fractions_in(list(islice(table, _MOST_KEYS)))]
    found += (key for code in codes for key in _written_keys(code))
    if keys := {_rounded(key): key for key in found}:
        _wrap_hash()
    for code in codes if keys or _keys_by_code else ():
        _keys_by_code[code] = keys


def _rounded(number: Any) -> float:
    return float(f"{float(number):.9g}")


def _fractions_in(keys: Iterable[Any]) -> Iterator[Any]:
    """Yield the floats and `Fraction`s that are not whole, from any depth of tuples. A level is taken at once."""
    while kinds := set(map(type, keys)):
        if wanted := {kind for kind in kinds if issubclass(kind, float) or kind.__module__ == "fractions"}:
            yield from (key for key in keys if type(key) in wanted and abs(key) < 2**53 and key % 1)
        tuples = (key for key in keys if type(key) is tuple) if tuple in kinds else ()
        keys = list(chain.from_iterable(tuples))


@functools.lru_cache(4096)
def _written_keys(code: CodeType) -> tuple[Any, ...]:
    """Return the floats that are written as keys of a dict, or items of a set."""
    sets = [key for each in code.co_consts if type(each) is frozenset for key in _fractions_in(each)]
    if not any(_fractions_in(code.co_consts)):
        return tuple(sets)
    steps = list(dis.get_instructions(code))
    inside = []
    for before, display in pairwise(steps):
        if display.opname == "BUILD_CONST_KEY_MAP":
            inside.append(before.argval)
        elif display.opname in ("BUILD_MAP", "BUILD_SET") and display.arg:
            items = _items_in(_span(display), steps)
            keys = items if display.opname == "BUILD_SET" else items[::2]
            constants = (step for step in steps if step.opname == "LOAD_CONST")
            inside += (step.argval for step in constants if any(_is_within(_span(step), key) for key in keys))
    return *sets, *_fractions_in(inside)


def _items_in(display: _Span, steps: list[dis.Instruction]) -> list[_Span]:
    """Return where each expression between a display's braces is written. In a dict, keys and values alternate."""
    spans = {span for span in map(_span, steps) if span != display and _is_within(span, display)}
    return sorted(span for span in spans if not any(span != other and _is_within(span, other) for other in spans))


def _is_within(inner: _Span, outer: _Span) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _span(step: dis.Instruction) -> _Span:
    line, end_line, column, end_column = (each or 0 for each in step.positions or (0, 0, 0, 0))
    return (line, column), (end_line, end_column)


@functools.cache
def _wrap_hash() -> None:
    import sympy

    usual = sympy.Rational.__hash__

    def __hash__(self: sympy.Rational) -> int:
        caller = sys._getframe(1)
        keys = _keys_by_code.get(caller.f_code) if caller.f_globals.get("__package__") != "sympy.core" else None
        key = keys.get(_rounded(self.p / self.q)) if keys and abs(self.p) < self.q << 53 else None
        is_key = key is not None and (key == self if isinstance(key, numbers.Rational) else means(key, self))
        if is_key and _may_look_up(caller.f_code, caller.f_lasti):
            raise TypeError(
                f"the pp.Rational {self} is used as a key of a dict or an item of a set, where it never matches "
                f"{key!r}; write that as pp.Rational({self.p}, {self.q}), or compare with == or `in` on a tuple"
            )
        return int(usual(self))

    sympy.Rational.__hash__ = __hash__


@functools.lru_cache(1024)
def _may_look_up(code: CodeType, offset: int) -> bool:
    """Return False for a call that can only be hashing the arguments of a cached function."""
    *_, step = (each for each in dis.get_instructions(code) if each.offset <= offset)
    return "CALL" not in step.opname or not {"get", "pop", "set", "frozenset", "setdefault"}.isdisjoint(code.co_names)
