"""What the compiler knows about a value. Every value is a row of 64-bit words, whose layout its kind gives."""

import functools
import numbers
from enum import Enum, Flag
from typing import Any, NamedTuple

from attrs import frozen


class UnsupportedError(Exception):
    """Something is outside the subset. The message continues "it uses ..."."""


class Kind:
    width = 0


@frozen
class Scalar(Kind):
    name: str
    width: int


NOTHING = Scalar("nothing", 0)  # The items of an empty sequence.
BOOL = Scalar("a bool", 1)
INT = Scalar("an int", 1)
SYMBOL = Scalar("a string", 1)  # A string or an enum member, by its index in a table.
NUMBER = Scalar("a fraction or float", 2)  # (top, bottom), where bottom is a denominator or one of these:
IS_FLOAT, IS_INT = 0, -1


@frozen(eq=False)
class Constant(Kind):
    """Any Python object that is known while compiling."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and _same(self.value, other.value)

    def __hash__(self) -> int:
        return hash(type(self.value))


@frozen
class Record(Kind):
    """A tuple, a NamedTuple or a range of known length: its fields, one after another."""

    cls: type
    fields: tuple[Kind, ...]

    @property
    def width(self) -> int:  # type: ignore[override]
        return sum(field.width for field in self.fields)


@frozen
class Run(Kind):
    """A tuple of any length, or a list that cannot be changed: (address, length)."""

    cls: type
    item: Kind
    width = 2


@frozen
class List(Kind):
    """The address of (address, length, capacity). The kind of its items is filed under where it was made."""

    site: Any
    width = 1


@frozen
class Maybe(Kind):
    """None or something: (is present, ...)."""

    inner: Kind

    @property
    def width(self) -> int:  # type: ignore[override]
        return 1 + self.inner.width


NONE = Constant(None)
_HARMLESS = {"__repr__", "__str__", "__format__", "__getnewargs__", "__replace__", "__class_getitem__", "__annotate__"}


class Value(NamedTuple):
    kind: Any
    words: tuple[Any, ...] = ()


def constant(value: Any) -> Value:
    return Value(Constant(value))


def record(items: list[Value], cls: type = tuple) -> Value:
    return Value(Record(cls, tuple(item.kind for item in items)), tuple(w for item in items for w in item.words))


def fields(value: Value) -> list[Value] | None:
    """The items of a tuple or list whose length is known; None for anything else."""
    kind = value.kind
    require_plain(python_class(kind))
    if isinstance(kind, Constant):
        return list(map(constant, kind.value)) if isinstance(kind.value, tuple | list) else None
    if not isinstance(kind, Record) or kind.cls is range:
        return None
    items, at = [], 0
    for field in kind.fields:
        items.append(Value(field, value.words[at : at + field.width]))
        at += field.width
    return items


@functools.cache
def require_plain(cls: type | None) -> None:
    """A tuple or a list is taken apart as such, so its class may add methods but not change how it behaves."""
    for base in cls.__mro__ if cls and issubclass(cls, tuple | list) else ():
        special = (name for name, member in vars(base).items() if name.startswith("__") and callable(member))
        changed = set(special) - _HARMLESS - ({"__new__"} if "_fields" in vars(base) else set())
        if changed and base.__module__ not in ("builtins", "typing"):
            raise UnsupportedError(f"the special method {min(changed)} of {base.__name__}")


def is_known(kind: Kind) -> bool:
    return isinstance(kind, Constant) or (isinstance(kind, Record) and all(map(is_known, kind.fields)))


def known(kind: Any) -> Any:
    """The Python object of a kind that `is_known`."""
    if isinstance(kind, Constant):
        return kind.value
    items = [known(field) for field in kind.fields]
    return tuple(items) if kind.cls is tuple else kind.cls(*items)


def python_class(kind: Kind) -> type | None:
    """The class of a sequence or a constant."""
    if isinstance(kind, Constant):
        return type(kind.value)
    return kind.cls if isinstance(kind, Record | Run) else list if isinstance(kind, List) else None


def is_fraction(value: object) -> bool:
    return isinstance(value, numbers.Rational) and type(value).__module__.split(".")[0] in ("sympy", "fractions")


def general(kind: Kind) -> Kind:
    """The kind that holds this one's constants at run time."""
    if isinstance(kind, Record):
        return Record(kind.cls, tuple(map(general, kind.fields)))
    if not isinstance(kind, Constant):
        return kind
    value = kind.value
    if isinstance(value, int):
        return BOOL if isinstance(value, bool) else INT
    if type(value) is float or is_fraction(value):
        return NUMBER
    if type(value) is str or (isinstance(value, Enum) and value and not isinstance(value, Flag)):
        return SYMBOL
    if isinstance(value, range):
        return Record(range, (INT, INT, INT))
    if isinstance(value, tuple | list):
        require_plain(type(value))
        items = tuple(general(Constant(item)) for item in value)
        if hasattr(value, "_fields") or (type(value) is tuple and (len(items) <= 4 or not alike(items))):
            return Record(type(value), items)
        return Run(type(value), Kinds().join_all(items))
    return kind


def describe(kind: Kind) -> str:
    if isinstance(kind, Scalar):
        return kind.name
    if isinstance(kind, Maybe):
        return f"{describe(kind.inner)} or None"
    if kind == NONE:
        return "None"
    return f"a value of type {getattr(python_class(kind), '__name__', '?')}"


class Kinds:
    """The kinds of variables and of lists' items. They only widen; the rules are translated until none does."""

    def __init__(self) -> None:
        self._kinds: dict[Any, Kind] = {}
        self._used: set[Any] = set()
        self.settled = True

    def begin_pass(self) -> None:
        self._used.clear()
        self.settled = True

    def get(self, site: Any) -> Kind:
        self._used.add(site)
        return self._kinds.get(site, NOTHING)

    def widen(self, site: Any, kind: Kind) -> Kind:
        old = self._kinds.get(site, NOTHING)
        self._kinds[site] = new = self.join(old, kind)
        if new != old and site in self._used:
            self.settled = False
        return self.get(site)

    def join_all(self, kinds: Any) -> Kind:
        joined: Kind = NOTHING
        for kind in dict.fromkeys(kinds):
            joined = self.join(joined, kind)
        return joined

    def join(self, a: Kind, b: Kind) -> Kind:
        """The narrowest kind that holds both."""
        if a == b or b is NOTHING:
            return a
        if a is NOTHING:
            return b
        if NONE in (a, b) or isinstance(a, Maybe) or isinstance(b, Maybe):
            return Maybe(self.join_all(k.inner if isinstance(k, Maybe) else k for k in (a, b) if k != NONE))
        a, b = (general(kind) if isinstance(kind, Constant) else kind for kind in (a, b))
        if a == b:
            return a
        if {a, b} <= {BOOL, INT, NUMBER}:
            return NUMBER if NUMBER in (a, b) else INT
        if isinstance(a, List) and isinstance(b, List):
            self.widen(b.site, self.widen(a.site, self.get(b.site)))
            return a
        if isinstance(a, Record | Run) and isinstance(b, Record | Run) and a.cls is b.cls:
            if isinstance(a, Record) and isinstance(b, Record) and len(a.fields) == len(b.fields):
                return Record(a.cls, tuple(map(self.join, a.fields, b.fields)))
            items = [item for k in (a, b) for item in (k.fields if isinstance(k, Record) else [k.item])]
            return Run(a.cls, self.join_all(map(general, items)))
        raise UnsupportedError(f"a value that is sometimes {describe(a)} and sometimes {describe(b)}")


def alike(kinds: Any) -> bool:
    try:
        Kinds().join_all(kinds)
    except UnsupportedError:
        return False
    return True


def _same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(_same, a, b))
    return (isinstance(a, numbers.Number | str | range) or hasattr(a, "__self__")) and bool(a == b)
