"""Says what shape a parameter's annotation describes: a list, a record, or a row of numbers."""

import collections.abc
import numbers
import types
import typing
from typing import Any, TypeAlias

Annotation: TypeAlias = Any
"""Whatever a field may be annotated with."""

SETS = (set, frozenset, collections.abc.Set)
SEQUENCES = (tuple, list, collections.abc.Sequence, collections.abc.Iterable, *SETS)


def origin_of(kind: Annotation) -> Annotation:
    """Return a type without what is in its brackets."""
    return typing.get_origin(kind) or kind


def fields_of(kind: Annotation) -> tuple[str, ...]:
    """Return the fields of a NamedTuple. Any other type has none."""
    return getattr(kind, "_fields", ()) if isinstance(kind, type) and issubclass(kind, tuple) else ()


def arguments_of(kind: Annotation) -> tuple[Annotation, ...]:
    """Return the types in a type's brackets, or those of a NamedTuple's fields."""
    if not fields_of(kind):
        return typing.get_args(kind)
    try:
        hints = typing.get_type_hints(kind)
    except NameError:  # A name that exists only for type checkers.
        hints = {}
    return tuple(hints.get(name, Any) for name in kind._fields)


def is_a_sequence(kind: Annotation) -> bool:
    return origin_of(kind) in SEQUENCES or bool(fields_of(kind))


def is_a_record(kind: Annotation) -> bool:
    """Return whether the type is a tuple of a fixed length."""
    arguments = arguments_of(kind)
    return bool(fields_of(kind)) or (origin_of(kind) is tuple and bool(arguments) and arguments[-1] is not ...)


def _choices(kind: Annotation) -> tuple[Annotation, ...]:
    return typing.get_args(kind) if origin_of(kind) in (typing.Union, types.UnionType) else (kind,)


def is_a_row_of_numbers(kind: Annotation) -> bool:
    """Return whether the type is a row of any length whose cells can be numbers, and cannot be just any text."""
    if not is_a_sequence(kind) or is_a_record(kind) or not (arguments := typing.get_args(kind)):
        return False
    choices = _choices(arguments[0])
    return any(is_numeric(each) and not is_a_sequence(each) for each in choices) and not {str, Any} & set(choices)


def takes_pairs(row: Annotation) -> bool:
    return any(is_a_record(each) and len(arguments_of(each)) == 2 for each in _choices(typing.get_args(row)[0]))


def leaves(kind: Annotation) -> list[Annotation]:
    """Return the types of the single items in a type, however deep they lie."""
    if len(choices := _choices(kind)) > 1 and any(map(is_a_sequence, choices)):
        return [leaf for each in choices for leaf in leaves(each)]
    if not is_a_sequence(kind):
        return [kind]
    return [leaf for each in arguments_of(kind) if each is not ... for leaf in leaves(each)] or [Any]


def is_numeric(kind: Annotation) -> bool:
    kind = getattr(kind, "__value__", getattr(kind, "__supertype__", kind))
    kinds = (kind, *typing.get_args(kind))
    return any(each is not bool and isinstance(each, type) and issubclass(each, numbers.Number) for each in kinds)


def common_kind(kinds: tuple[Annotation, ...]) -> Annotation:
    """Return a type under which a file's items can be read before each is given its own."""
    if is_a_sequence(kinds[0]):
        return tuple[common_kind(tuple(leaf for kind in kinds for leaf in leaves(kind))), ...]  # type: ignore[misc]
    return numbers.Rational if all(map(is_numeric, kinds)) else str
