"""Takes apart, and puts together, the instances of attrs classes and dataclasses that states may be."""

import dataclasses
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import attrs


def field_names(cls: type, compared: bool = False) -> list[str] | None:
    """The fields of an attrs class or a dataclass, or just those that its equality compares."""
    if attrs.has(cls):
        return [field.name for field in attrs.fields(cls) if field.eq or not compared]
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls) if field.compare or not compared]
    return None


def is_frozen(cls: Any) -> bool:
    """Of an attrs class or a dataclass."""
    return bool(cls.__setattr__.__name__ == "_frozen_setattrs" if attrs.has(cls) else cls.__dataclass_params__.frozen)


def build_record(cls: type, items: Iterable[object]) -> object:
    """An instance with these fields. None of the class's own code is run."""
    record: object = object.__new__(cls)
    for name, item in zip(field_names(cls) or (), items, strict=True):
        object.__setattr__(record, name, item)
    with suppress(AttributeError):  # Only classes that cache their hash need this, or have room for it.
        if "_attrs_cached_hash" in getattr(getattr(cls.__hash__, "__code__", None), "co_names", ()):
            object.__setattr__(record, "_attrs_cached_hash", None)
    return record
