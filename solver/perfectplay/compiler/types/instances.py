"""Instances of dataclasses and attrs classes, which compiled code holds by value and never mutates."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
from attrs import frozen

from perfectplay.compiler.inference import TypeInference, recognises
from perfectplay.compiler.llvm import Condition, Word
from perfectplay.compiler.overloads import Intrinsic, finds_overloads, overloads
from perfectplay.compiler.types.base import Body, NotRepresentableError, Type, Value
from perfectplay.compiler.types.composites import Composite, FieldsLayout, have_other_attributes
from perfectplay.compiler.types.constants import constant
from perfectplay.compiler.types.layout import Layout, field_memos
from perfectplay.compiler.types.tuples import record
from perfectplay.compiler.types.unions import infer_symbols
from perfectplay.compiler.unsupported import UnsupportedError
from perfectplay.rules.base import Rules
from perfectplay.runtime.introspection import build_record, field_names, is_frozen

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

_CUSTOM_HOOKS = {"__getattribute__", "__new__"}
_ORDERINGS = {"<": "__lt__", "<=": "__le__", ">": "__gt__", ">=": "__ge__"}


class _Field(NamedTuple):
    name: str
    parameter: str  # Its name in the constructor.
    keyword_only: bool
    default: Callable[[Builder], Value] | None
    is_plain: bool  # Whether it is set as given, and is compared and hashed as it is.
    is_validated: bool = False
    converter: Any = None


def _is_generated(method: Any) -> bool:
    """Return whether dataclasses or attrs generated this method."""
    code = getattr(getattr(method, "__wrapped__", method), "__code__", None)
    if code is None:
        return False
    return code.co_filename.startswith("<attrs generated") or "__create_fn__" in code.co_qualname or _is_attrs(method)


def _is_attrs(method: Any) -> bool:
    return bool(method.__globals__.get("__name__") == "attr._make")


def _default(given: Any, factory: Any, missing: Any) -> Callable[[Builder], Value] | None:
    if factory is not missing:
        return lambda builder: builder.apply(factory)
    return None if given is missing else lambda _: constant(given)


def _declared_fields(cls: Any) -> list[_Field]:
    fields = []
    if not attrs.has(cls):
        for each in dataclasses.fields(cls):
            default = _default(each.default, each.default_factory, dataclasses.MISSING)
            fields.append(_Field(each.name, each.name, each.kw_only is True, default, each.init and each.compare))
        return fields
    for each in attrs.fields(cls):
        made = isinstance(each.default, attrs.Factory)  # type: ignore[arg-type]
        default = _default(each.default, each.default.factory if made else attrs.NOTHING, attrs.NOTHING)
        plain = each.init and each.eq and each.eq_key is None and not (made and each.default.takes_self)
        fields.append(_Field(each.name, each.alias, each.kw_only, default, plain, bool(each.validator), each.converter))
    return fields


def _class_attributes(cls: type) -> list[Any]:
    """Return the class attributes that have the fields' names. A descriptor there would see each assignment."""
    return [inspect.getattr_static(cls, name, None) for name in field_names(cls) or ()]


def _fields(cls: Any) -> list[_Field] | None:
    """Return the fields of a class, or None unless they determine an instance and its behaviour.

    A game is always held as a constant, so its class gives None.
    """
    if not {"__attrs_attrs__", "__dataclass_fields__"} & vars(cls).keys() or issubclass(cls, Rules | BaseException):
        return None
    if any(base.__module__ in ("builtins", "enum") or _CUSTOM_HOOKS & vars(base).keys() for base in cls.__mro__[:-1]):
        return None
    if not all(_is_generated(vars(cls).get(name)) for name in ("__init__", "__eq__")):
        return None
    if cls.__ne__ is not object.__ne__ and not _is_generated(cls.__ne__):
        return None
    if not (is_frozen(cls) or cls.__setattr__ is object.__setattr__ or _is_generated(cls.__setattr__)):
        return None
    if any(hasattr(type(each), "__set__") and not inspect.ismemberdescriptor(each) for each in _class_attributes(cls)):
        return None
    fields, code = _declared_fields(cls), cls.__init__.__code__
    takes_only_fields = code.co_argcount + code.co_kwonlyargcount == 1 + len(fields)  # So it has no `InitVar`.
    return fields if takes_only_fields and all(field.is_plain for field in fields) else None


@frozen(cache_hash=True)
class Instance(Composite):
    """The type of an instance of a dataclass or an attrs class."""

    @functools.cached_property
    def names(self) -> list[str]:
        return field_names(self.cls) or []

    @property
    def hashable(self) -> bool:  # type: ignore[override]
        return self.cls.__hash__ is not None

    @property
    def totally_ordered(self) -> bool:  # type: ignore[override]
        return self.cls.__lt__ is object.__lt__ or _is_generated(self.cls.__lt__)  # type: ignore[operator]

    def split(self, obj: Any) -> Sequence[Any]:
        return [getattr(obj, name) for name in self.names]

    def build(self, items: Sequence[Any]) -> Any:
        return build_record(self.cls, items)

    def possible_values(self) -> Sequence[Any] | None:
        """Return the values of a frozen class only, since folding a method could mutate a mere copy."""
        return Composite.possible_values(self) if is_frozen(self.cls) else None

    def layout(self, samples: Sequence[Any]) -> Layout:
        return InstanceLayout(self.cls, self.field_layouts(samples))

    def field(self, builder: Builder, value: Value, name: str) -> Value | None:
        return self.items(value)[self.names.index(name)] if name in self.names else None

    def truth(self, builder: Builder, value: Value) -> Condition:
        if hasattr(self.cls, "__bool__"):
            result = builder.call_method(value, "__bool__")
            builder.guard(result.type.classes == {bool}, "a __bool__ that gives no bool")
            return builder.truth(result)
        return Composite.truth(self, builder, value)

    def length(self, builder: Builder, value: Value) -> Word:
        length = builder.integer(builder.call_method(value, "__len__"))
        builder.guard(builder.icmp(length, ">=", 0), "a negative length")
        return length

    def for_each(self, builder: Builder, value: Value, body: Body) -> None:
        builder.for_each(builder.call_method(value, "__iter__"), body)

    def hash(self, builder: Builder, value: Value) -> Word:
        return Composite.hash(self, builder, value) if self.hashable else Type.hash(self, builder, value)

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        if a.type.cls is not b.type.cls or not isinstance(a.type, Instance) or not isinstance(b.type, Instance):
            return None
        if relation != "==":
            unordered = attrs.has(self.cls) and not all(f.order and f.order_key is None for f in attrs.fields(self.cls))
            if unordered or _ORDERINGS[relation] not in vars(self.cls):
                return None
        if not _is_generated(getattr(self.cls, _ORDERINGS.get(relation, "__eq__"))):
            return None
        return builder.compare(relation, record(a.type.items(a)), record(b.type.items(b)))


@recognises(lambda cls: _fields(cls) is not None)
def _infer(inference: TypeInference, objects: Sequence[Any]) -> Type:
    typ = Instance(type(objects[0]))
    if have_other_attributes(objects):
        return infer_symbols(inference, objects)
    columns = zip(*map(typ.split, objects), strict=True)
    return Instance(typ.cls, tuple(inference.type_of(column, index) for index, column in enumerate(columns)))


@finds_overloads
def _find(function: Any) -> Callable[..., Any] | None:
    if not isinstance(function, type) or (fields := _fields(function)) is None:
        return None
    is_simple = not hasattr(function, "__attrs_pre_init__") and not any(
        field.is_validated or isinstance(field.converter, attrs.Converter) for field in fields
    )
    return Intrinsic(functools.partial(_construct, function, fields)) if is_simple else None


def _construct(cls: type, fields: list[_Field], builder: Builder, /, *arguments: Value, **named: Value) -> Value | None:
    check = getattr(cls, "__attrs_post_init__" if attrs.has(cls) else "__post_init__", None)
    if getattr(check, "__code__", None) in builder.unit.feedback.interpreted:
        return None  # It may set a field, so the interpreter makes the whole object.
    positional = [field.parameter for field in fields if not field.keyword_only]
    given = dict(zip(positional, arguments, strict=False))
    lacking = [field for field in fields if field.parameter not in given | named]
    fits = len(arguments) + len(named) + len(lacking) == len(fields) and all(field.default for field in lacking)
    builder.guard(fits and not given.keys() & named.keys(), f"a call of {cls.__name__}() with the wrong arguments")
    given |= named
    items = []
    for field in fields:
        with builder.inside(field.name):
            item = given[field.parameter] if field.parameter in given else field.default(builder)  # type: ignore[misc]
            items.append(builder.apply(field.converter, item) if field.converter else item)
    made = Instance(cls).of(items)
    if check:
        with builder.for_effect():
            builder.call(constant(check), [made], {})
    return made


def _changed(is_right_class: Callable[[type], bool]) -> Intrinsic:
    def change(builder: Builder, owner: Value, /, **changes: Value) -> Value:
        def remake(each: Value) -> Value:
            each = builder.lowered(each)
            if not isinstance(each.type, Instance) or not is_right_class(each.type.cls):
                raise UnsupportedError(f"a changed copy of a {each.type}")
            parameters = (field.parameter for field in _fields(each.type.cls) or ())
            named = dict(zip(parameters, each.type.items(each), strict=True)) | changes
            return builder.call(constant(each.type.cls), [], named)

        return builder.dispatch(owner, remake)

    return Intrinsic(change)


overloads(dataclasses.replace)(_changed(dataclasses.is_dataclass))
overloads(attrs.evolve)(_changed(attrs.has))
if hasattr(copy, "replace"):
    overloads(copy.replace)(_changed(lambda cls: hasattr(cls, "__replace__")))


@frozen
class InstanceLayout(FieldsLayout):
    """The layout of an instance of a dataclass or an attrs class."""

    @functools.cached_property
    def record_type(self) -> Composite:
        return Instance(self.cls)

    @functools.cached_property
    def code_of(self) -> Callable[[Any], int]:
        cls, split, memos = self.cls, self.record_type.split, field_memos(self.fields)

        def code_of(obj: Any) -> int:
            if type(obj) is not cls:
                raise NotRepresentableError
            return sum(map(dict.__getitem__, memos, split(obj)))

        return code_of
