"""Converts numbers to the types that a parameter asks for: one at a time, or a whole list or table at once."""

import functools
import itertools
import math
import numbers
from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

from perfectplay.errors import ParameterError, brief
from perfectplay.rules.numbers import meant_by, wrap_sympy_comparisons
from perfectplay.rules.parameters.values import (
    SEQUENCES,
    SETS,
    Annotation,
    arguments_of,
    choices_in_order,
    is_a_record,
    origin_of,
    read_number,
)
from perfectplay.runtime.numbers import to_float, to_sympy
from perfectplay.runtime.resources import garbage_collection_paused

MANY_FLOATS = 2_500  # Fewer are not worth loading NumPy for.


class NumberTypes(NamedTuple):
    """The type that a whole number is to have, and the type for any other, which is None if those are refused."""

    whole: type
    other: type | None

    @classmethod
    def of(cls, kind: Annotation) -> "NumberTypes | None":
        """Return the types for an annotation, or None unless a value is first tried as a number."""
        kinds = list(itertools.takewhile(_is_a_number_type, choices_in_order(kind)))
        others = (each for each in kinds if not issubclass(each, numbers.Integral))
        return cls(kinds[0], next(others, None)) if kinds else None

    def convert(self, value: Any) -> object:
        """Convert a number or its text, or raise ParameterError. A float that means no fraction stays a float."""
        number: Any
        if isinstance(value, str):
            number = read_number(value)
        elif isinstance(value, float) and math.isfinite(value):
            number = None if self.whole is float else meant_by(float(value))
            if self.other and (number is None or (self.other is float and number.denominator != 1)):
                return value
        else:
            number = value if isinstance(value, numbers.Rational) and not isinstance(value, bool) else None
        kind = None if number is None else self.whole if number.denominator == 1 else self.other
        if kind is None:
            raise ParameterError(f"it must be {'a number' if self.other else 'a whole number'}, not {brief(value)}")
        if kind is float:
            if math.isinf(to_float(number)):
                raise ParameterError(f"{brief(value)} is too large for a float")
            return to_float(number)
        if kind.__name__ == "Fraction":
            return kind(int(number.numerator), int(number.denominator))
        if number.denominator == 1 and kind.__name__ != "Rational":
            return int(number)
        rational = to_sympy(number)
        wrap_sympy_comparisons()  # That may have been the first use of SymPy, and the game's constructor runs next.
        return rational


def _is_a_number_type(kind: Annotation) -> bool:
    return isinstance(kind, type) and issubclass(kind, numbers.Number) and not issubclass(kind, bool | Enum)


def converted_at_once(items: Sequence[Any], kind: Annotation) -> list[Any]:
    """Convert numbers, or rows or records of numbers, to one type, which is looked into once for them all.

    Raise ParameterError if some item is anything else, or is wrong. The items must then be converted one by one.
    """
    given = set(map(type, items))
    if all(issubclass(each, numbers.Real) for each in given) and (types := NumberTypes.of(kind)):
        return _numbers(items, given, types)
    kind = next(itertools.filterfalse(_is_a_number_type, choices_in_order(kind)), None)
    origin, arguments = origin_of(kind), arguments_of(kind)
    are_rows = given <= {list, tuple} or all(type(row).__name__ == "ndarray" and row.ndim == 1 for row in items)
    if are_rows and origin in SEQUENCES and origin not in SETS and arguments:
        if not is_a_record(kind):
            cells = iter(converted_at_once(list(itertools.chain.from_iterable(items)), arguments[0]))
            return [tuple(itertools.islice(cells, len(row))) for row in items]
        if set(map(len, items)) == {len(arguments)}:
            return list(zip(*map(converted_at_once, zip(*items, strict=True), arguments), strict=True))
    raise ParameterError("the items are not all numbers")


@garbage_collection_paused()
def _numbers(items: Sequence[Any], given: set[type], types: NumberTypes) -> list[Any]:
    if types.whole is int and bool not in given and all(issubclass(each, numbers.Integral) for each in given):
        return list(map(int, items))
    convert = functools.lru_cache(None, typed=True)(types.convert)
    if types.whole is float:
        return [each if isinstance(each, float) and math.isfinite(each) else convert(each) for each in items]
    if types.other and len(items) >= MANY_FLOATS and any(issubclass(each, float) for each in given):
        from perfectplay.rules.float_arrays import places_to_read

        converted = list(items)  # The rest are floats that mean no fraction, which `convert` would leave as they are.
        for place in places_to_read(items):
            converted[place] = convert(items[place])
        return converted
    return list(map(convert, items))
