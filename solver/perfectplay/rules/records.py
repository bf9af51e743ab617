"""Takes apart, and puts together, instances of classes: those of attrs, dataclasses, and plain ones."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import MemberDescriptorType
from typing import Any

import attrs

_CACHES = ("__dict__", "__weakref__", "__networkx_cache__", "_attrs_cached_hash")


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


def attributes_of(thing: object) -> dict[str, object]:
    """Return what an instance holds. Cached properties are left out, since they follow from the rest."""
    cls: type = type(thing)
    names = {*getattr(thing, "__dict__", ()), *slot_names(cls)}.difference(_CACHES, all_cached_properties(cls))
    return {name: getattr(thing, name, None) for name in sorted(names)}


@functools.lru_cache(maxsize=256)
def slot_names(cls: type) -> frozenset[str]:
    members = (item for base in cls.__mro__ for item in vars(base).items())
    return frozenset(name for name, member in members if isinstance(member, MemberDescriptorType))


def cached_properties(cls: type) -> dict[str, Callable[..., object]]:
    """Return the functions of the class's own cached properties, by name."""
    # attrs moves those of a slotted class into a default argument of its `__getattr__`.
    defaults = getattr(vars(cls).get("__getattr__"), "__defaults__", None) or ()
    moved = next((each for each in defaults if isinstance(each, dict)), {})
    return moved | {name: each.func for name, each in vars(cls).items() if isinstance(each, functools.cached_property)}


@functools.lru_cache(maxsize=256)
def all_cached_properties(cls: type) -> dict[str, Callable[..., object]]:
    """Return the cached properties that a class has or inherits."""
    return {name: each for base in reversed(cls.__mro__) for name, each in cached_properties(base).items()}
