"""The types of a kernel's values, and the machine words that each is made of."""

import functools
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np


class Scalar(IntEnum):
    """A kind of number. An operation on two kinds converts both to the later one."""

    BOOL = 0
    INT = 1
    UINT = 2
    FLOAT = 3


BOOL, INT, UINT, FLOAT = Scalar


class ArrayType(NamedTuple):
    """An array. Its words are its address, its shape and, unless it is contiguous, its strides in bytes."""

    dtype: str
    dimensions: int
    is_contiguous: bool = True


class TupleType(NamedTuple):
    """A tuple or a NamedTuple. Its words are those of its items."""

    items: tuple["KernelType", ...]
    cls: Any = tuple


class ListType(NamedTuple):
    """A list. Its one word is the address of its header."""

    item: "KernelType"


class Static(NamedTuple):
    """An object that is known during translation, such as a constant, a function or a dtype. It has no words."""

    value: Any


KernelType: TypeAlias = Scalar | ArrayType | TupleType | ListType | Static


@functools.cache
def scalar_of(dtype: Any) -> Scalar:
    """Return the kind of number that an item of this dtype becomes when it is read."""
    dtype = np.dtype(dtype)
    if not dtype.isnative or not (dtype.kind in "biu" or dtype == np.float64):
        raise TypeError(f"a kernel cannot be compiled for numbers of type {dtype}")
    return UINT if dtype == np.uint64 else {"b": BOOL, "f": FLOAT}.get(dtype.kind, INT)


@functools.cache
def _name_of(dtype: Any) -> str:
    scalar_of(dtype)
    return str(dtype.name)


def type_of(value: Any) -> KernelType:
    """Return the type that an argument has in a kernel. Raise TypeError if it can have none."""
    if isinstance(value, np.ndarray):
        return ArrayType(_name_of(value.dtype), value.ndim, value.flags.c_contiguous)
    if isinstance(value, tuple):
        return TupleType(tuple(map(type_of, value)), type(value))
    if value is None:
        return Static(None)
    return INT if isinstance(value, int) and not isinstance(value, bool) else scalar_of(value.__class__)


def word_types(typ: KernelType) -> list[str]:
    """Return the LLVM type of each word of a value."""
    match typ:
        case Scalar():
            return [("i1", "i64", "i64", "double")[typ]]
        case ArrayType(_, dimensions, is_contiguous):
            return ["ptr", *["i64"] * dimensions * (1 if is_contiguous else 2)]
        case TupleType(items):
            return [word for item in items for word in word_types(item)]
    return ["ptr"] if isinstance(typ, ListType) else []


def unified(a: KernelType, b: KernelType) -> KernelType | None:
    """Return the type to which values of both types convert, or None if there is none."""
    match a, b:
        case Scalar(), Scalar():
            return max(a, b)
        case ArrayType(), ArrayType() if (a.dtype, a.dimensions) == (b.dtype, b.dimensions):
            return b if a.is_contiguous else a
        case TupleType(), TupleType() if a.cls is b.cls and len(a.items) == len(b.items):
            items = [item for item in map(unified, a.items, b.items) if item is not None]
            return TupleType(tuple(items), a.cls) if len(items) == len(a.items) else None
    return a if type(a) is type(b) and a == b else None


def record_name(cls: type) -> str:
    """Return the name by which the cache knows a class of tuples."""
    return f"{cls.__module__}.{cls.__qualname__}"
