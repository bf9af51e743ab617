"""How a state of ints and tuples lies in a row of 64-bit words."""

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import frozen

from perfectplay.errors import NotCompilableError, brief

_WIDEST_ROW = 4096


class MisfitError(Exception):
    """A state does not have the shape."""


@frozen
class Word:
    cls: type  # int or bool.
    width = 1


@frozen
class Fixed:
    """A tuple or NamedTuple of one length: its fields, one after another."""

    cls: type
    fields: tuple["Shape", ...]

    @property
    def width(self) -> int:
        return sum(field.width for field in self.fields)


@frozen
class Varying:
    """A tuple of any length up to the capacity: the length, the items, then zeros."""

    item: "Shape"
    capacity: int

    @property
    def width(self) -> int:
        return 1 + self.capacity * self.item.width


Shape = Word | Fixed | Varying


def infer(samples: Sequence[Any]) -> Shape:
    """The narrowest shape that all these states have."""
    shape = _infer(samples)
    if shape.width > _WIDEST_ROW:
        raise NotCompilableError(f"a state holds more than {_WIDEST_ROW} ints")
    return shape


def _infer(samples: Sequence[Any]) -> Shape:
    classes = set(map(type, samples))
    if classes <= {int, bool}:
        if samples and not -(2**63) <= min(samples) <= max(samples) < 2**63:
            raise NotCompilableError("a state holds an integer that needs more than 64 bits")
        return Word(bool if classes == {bool} else int)
    cls = type(samples[0])
    if len(classes) > 1 or not _is_plain_tuple(cls):
        odd = next((s for s in samples if not _is_plain_tuple(type(s)) and type(s) not in (int, bool)), None)
        what = (
            f"{brief(odd, 40)}, of type {type(odd).__name__}"
            if type(odd) in classes
            else "values of several types in one place"
        )
        raise NotCompilableError(f"its states hold {what}; compiled states are ints, or tuples or NamedTuples of them")
    lengths = set(map(len, samples))
    if len(lengths) == 1:
        return Fixed(cls, tuple(map(_infer, zip(*samples, strict=True))))
    longest = max(lengths)
    return Varying(_infer([item for sample in samples for item in sample]), longest + longest // 2)


def _is_plain_tuple(cls: type) -> bool:
    """Rows are equal when their words are, so a class may not have its own idea of equality."""
    named = issubclass(cls, tuple) and hasattr(cls, "_fields") and cls.__eq__ is tuple.__eq__
    return cls is tuple or named


def row_width(shape: Shape) -> int:
    return max(shape.width, 1)


def encode(shape: Shape, state: Any) -> list[int]:
    """The row of a state, or of anything equal to one."""
    return _encode(shape, state) or [0]


def _encode(shape: Shape, state: Any) -> list[int]:
    if isinstance(shape, Word):
        try:
            if int(state) == state and -(2**63) <= int(state) < 2**63:
                return [int(state)]
        except (TypeError, ValueError, OverflowError):
            pass
    elif isinstance(state, tuple):
        if isinstance(shape, Fixed) and len(state) == len(shape.fields):
            return [word for field, item in zip(shape.fields, state, strict=True) for word in _encode(field, item)]
        if isinstance(shape, Varying) and len(state) <= shape.capacity:
            words = [len(state), *(word for item in state for word in _encode(shape.item, item))]
            return words + [0] * (shape.width - len(words))
    raise MisfitError


def decode(shape: Shape, words: Iterator[int]) -> Any:
    if isinstance(shape, Word):
        return shape.cls(next(words))
    if isinstance(shape, Fixed):
        return tuple.__new__(shape.cls, [decode(field, words) for field in shape.fields])
    length = next(words)
    return tuple([decode(shape.item, words) for _ in range(shape.capacity)][:length])


def fits(shape: Shape, state: Any) -> bool:
    """Whether the state comes back from its row as it went in, types included."""
    try:
        return repr(decode(shape, iter(encode(shape, state)))) == repr(state)
    except MisfitError:
        return False
