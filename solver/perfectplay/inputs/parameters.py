"""A game's parameters are its attrs fields. Their annotations say how to read them from text."""

import collections.abc
import inspect
import numbers
import sys
import types
import typing
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from enum import Enum
from pathlib import PurePath
from typing import Any, NamedTuple, TypeAlias

import attrs

from perfectplay.errors import Error, LimitError, ParameterError, brief, unknown_name
from perfectplay.inputs import lists
from perfectplay.inputs.grids import grid_in_file
from perfectplay.inputs.numbers import is_letter, is_number, read_number, read_symbol
from perfectplay.inputs.text_files import read_file
from perfectplay.rules.base import AnyRules
from perfectplay.rules.numbers import has_symbol, meant_by, to_float, to_sympy

Annotation: TypeAlias = Any
"""Whatever a field may be annotated with."""

REQUIRED = inspect.Parameter.empty

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_SEQUENCES = (tuple, list, set, frozenset, collections.abc.Sequence, collections.abc.Iterable, collections.abc.Set)
_DEEPEST = 8


class Parameter(NamedTuple):
    name: str
    attribute: str
    annotation: Annotation  # Possibly still text; `kind_of` resolves it.
    default: object
    help: str


def parameters_of(cls: type) -> list[Parameter]:
    if attrs.has(cls):
        return [
            Parameter(
                f.alias,
                f.name,
                f.type,
                REQUIRED if f.default is attrs.NOTHING else f.default,
                f.metadata.get("help", ""),
            )
            for f in attrs.fields(cls)
            if f.init
        ]
    named = (p for p in inspect.signature(cls).parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return [Parameter(p.name, p.name, None if p.annotation is p.empty else p.annotation, p.default, "") for p in named]


def values_of(game: AnyRules) -> dict[str, object]:
    return {parameter.name: getattr(game, parameter.attribute, None) for parameter in parameters_of(type(game))}


def build(cls: type[AnyRules], given: Mapping[str, object], *, letters: bool = False) -> AnyRules:
    """With `letters`, a bare letter in place of a number is a SymPy symbol."""
    known = {parameter.name: parameter for parameter in parameters_of(cls)}
    arguments = {}
    for name, value in given.items():
        parameter = known.get(name.replace("-", "_"))
        if parameter is None and callable(getattr(cls, name, None)):
            listed = ", ".join(sorted(known)) or "none"
            raise ParameterError(f"{cls.__name__}.{name}() is a method, and not a parameter. Known: {listed}.")
        if parameter is None and (hasattr(cls, name) or name in getattr(cls, "__annotations__", ())):
            raise ParameterError(
                f"{cls.__name__}.{name} is not a parameter; a parameter is an annotated field, "
                f"such as `{name}: int = 5`, of a class marked @attrs.frozen"
            )
        if parameter is None:
            raise unknown_name("parameter", name, known)
        try:
            arguments[parameter.name] = convert(value, kind_of(cls, parameter), letters=letters)
        except ParameterError as error:
            raise ParameterError(f"{parameter.name}: {error}") from None
        except MemoryError:
            raise LimitError(f"{parameter.name}: it does not fit in memory") from None
    if missing := [
        name for name, parameter in known.items() if parameter.default is REQUIRED and name not in arguments
    ]:
        raise ParameterError(f"{cls.__name__} needs a value for {' and '.join(missing)}, as in {missing[0]}=...")
    try:
        return _with_symbols(cls, arguments) if any(map(_holds_a_symbol, arguments.values())) else cls(**arguments)
    except Error:
        raise
    except Exception as error:
        message = error.args[0] if error.args and isinstance(error.args[0], str) else repr(error)
        settings = ", ".join(f"{name}={brief(value, 40)}" for name, value in given.items())
        named = any(name in message for name in known)
        raise ParameterError(message if named else f"{cls.__name__} refuses {settings}: {message}") from None


def _holds_a_symbol(value: object) -> bool:
    return any(map(_holds_a_symbol, value)) if isinstance(value, tuple) else has_symbol(value)


def _with_symbols(cls: type[AnyRules], arguments: Mapping[str, object]) -> AnyRules:
    """A validator that cannot judge a symbol is passed over."""
    with attrs.validators.disabled():
        game = cls(**arguments)
    for field in attrs.fields(cls) if attrs.has(cls) else ():
        if field.validator:
            value = getattr(game, field.name)
            with suppress(TypeError) if _holds_a_symbol(value) else nullcontext():
                field.validator(game, field, value)
    return game


def kind_of(cls: type, parameter: Parameter) -> Annotation:
    """The parameter's type: its annotation, or else that of its default."""
    kind = parameter.annotation
    if isinstance(kind, str):
        owner = next((base for base in cls.__mro__ if parameter.attribute in inspect.get_annotations(base)), cls)
        holder = types.SimpleNamespace(__annotations__={"it": kind})
        names = getattr(sys.modules.get(owner.__module__), "__dict__", {})
        if "DiGraph" in kind:  # A plugin may spare its users this import until the game is used.
            import networkx

            names = {"nx": networkx, "networkx": networkx, "DiGraph": networkx.DiGraph} | names
        try:
            kind = typing.get_type_hints(holder, names)["it"]
        except Exception:  # A name that exists only for type checkers.
            kind = None
    if kind is None:
        default = parameter.default
        return type(default) if isinstance(default, bool | str | tuple | frozenset | Enum) else Any
    return kind


def convert(value: object, kind: Annotation, depth: int = 0, letters: bool = False) -> Any:
    """The value, or the text of one, as this type."""
    if depth > _DEEPEST:
        raise ParameterError("the lists are nested too deeply")
    kind = getattr(kind, "__value__", getattr(kind, "__supertype__", kind))
    origin: Annotation = typing.get_origin(kind) or kind
    arguments = typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return _one_of(value, arguments, depth, letters)
    if origin is typing.Annotated:
        return convert(value, arguments[0], depth, letters)
    if origin is typing.Literal:
        return _choice(value, {str(choice): choice for choice in arguments})
    if origin in _SEQUENCES:
        return _sequence(value, origin, arguments, depth, letters)
    if not isinstance(origin, type) or origin in (Any, object, collections.abc.Hashable):
        if isinstance(value, str):
            return _guess(value, depth, letters)
        return tuple(value) if isinstance(value, list) else value
    if origin is bool:
        return _choice(value.strip().lower() if isinstance(value, str) else value, _TRUTH, "true or false")
    if issubclass(origin, Enum):
        return _choice(value, {member.name: member for member in origin} | {str(m.value): m for m in origin})
    if issubclass(origin, numbers.Number) or (letters and origin.__module__.startswith("sympy.")):
        return _number(value, origin, letters)
    if origin.__name__ == "DiGraph" and not hasattr(value, "adj"):
        from perfectplay.inputs.graph_files import read_graph

        if not isinstance(value, str | PurePath):
            raise ParameterError(f"it must be a networkx digraph or a file's name, not {brief(value)}")
        return read_graph(str(value).removeprefix("@"))
    if origin is str and not isinstance(value, str):
        raise ParameterError(f"it must be text, not {brief(value)}")
    return origin(value) if issubclass(origin, PurePath) and isinstance(value, str) else value


def _one_of(value: object, kinds: tuple[Annotation, ...], depth: int, letters: bool) -> object:
    if type(None) in kinds and (value is None or (isinstance(value, str) and value.strip().lower() == "none")):
        return None
    problem = None
    # An exact type goes before float, which would round.
    for kind in sorted(
        (kind for kind in kinds if kind is not type(None)), key=lambda kind: (kind is str, kind is float)
    ):
        try:
            return convert(value, kind, depth, letters)
        except ParameterError as error:
            problem = error
    raise problem or ParameterError("it must be None")


def _choice(value: object, choices: Mapping[str, object], allowed: str = "") -> object:
    for name, choice in choices.items():
        if value is choice or (isinstance(value, str | int) and value in (name, choice)):
            return choice
    raise ParameterError(f"it must be {allowed or 'one of ' + ', '.join(choices)}, not {brief(value)}")


def _number(value: object, kind: type, letters: bool) -> object:
    if has_symbol(value):
        return value
    if letters and isinstance(value, str) and not is_number(value) and not value.startswith("@"):
        return read_symbol(value)
    if isinstance(value, str):
        number = read_number(lists.only_item_in_file(read_file(value[1:])) if value.startswith("@") else value)
    elif isinstance(value, numbers.Rational) and not isinstance(value, bool):
        number = value
    elif isinstance(value, float) and abs(value) < float("inf"):
        number = None if kind is float else meant_by(float(value))
        if number is None and not issubclass(kind, numbers.Integral):
            return value
    else:
        number = None
    if number is None or (issubclass(kind, numbers.Integral) and number.denominator != 1):
        wanted = "a whole number" if issubclass(kind, numbers.Integral) else "a number"
        raise ParameterError(f"it must be {wanted}, not {brief(value)}")
    if kind is float:
        if abs(to_float(number)) == float("inf"):
            raise ParameterError(f"{brief(value)} is too large for a float")
        return to_float(number)
    if kind.__name__ == "Fraction":
        return kind(int(number.numerator), int(number.denominator))
    return int(number) if number.denominator == 1 and kind.__name__ != "Rational" else to_sympy(number)


def _sequence(
    value: object, origin: Annotation, arguments: tuple[Annotation, ...], depth: int, letters: bool
) -> object:
    item = arguments[0] if arguments else Any
    items: collections.abc.Sequence[object]
    if isinstance(value, str):
        nested = (typing.get_origin(item) or item) in _SEQUENCES
        leaves = [_is_numeric(kind) for kind in _leaves(item)]
        numeric = any(leaves)
        if value.startswith("@") and not depth:
            content = read_file(value[1:])
            if _is_a_row_of_numbers(item):
                items = grid_in_file(content)
            elif nested:
                items = lists.table_in_file(content, has_numbers=numeric, has_text=not all(leaves))
            else:
                items = lists.list_in_file(content, numeric)
        elif nested or (item is Any and lists.unbracketed(value)[:1] in ("[", "(")):
            items = lists.split_nested(value)
        else:
            items = lists.split_list(value, numeric)
    elif _is_a_row_of_numbers(item) and hasattr(value, "to_numpy"):  # A pandas table would list its columns' names.
        items = value.to_numpy().tolist()
    elif isinstance(value, Mapping) and (
        (_is_numeric(item) and depth > 0) or (_is_a_row_of_numbers(item) and _is_a_table(value))
    ):
        raise ParameterError(f"it must be a list of rows of numbers, and {brief(value, 40)} is a mapping")
    else:
        items = list(value) if isinstance(value, collections.abc.Iterable) else [value]
    kinds = arguments if origin is tuple and arguments and arguments[-1] is not ... else [item] * len(items)
    if len(kinds) != len(items):
        raise ParameterError(f"it must have {len(kinds)} items, not {len(items)}")
    converted = (convert(each, kind, depth + 1, letters) for each, kind in zip(items, kinds, strict=True))
    return frozenset(converted) if origin in (set, frozenset, collections.abc.Set) else tuple(converted)


def _is_a_table(mapping: Mapping[object, object]) -> bool:
    """Whether its values are rows, which a list of its keys would leave out."""
    return any(isinstance(row, collections.abc.Iterable) for row in mapping.values())


def _is_a_row_of_numbers(kind: Annotation) -> bool:
    """Of any length, and with nothing else in it."""
    origin: Annotation = typing.get_origin(kind)
    arguments = typing.get_args(kind)
    if origin not in _SEQUENCES or not arguments or (origin is tuple and arguments[-1] is not ...):
        return False
    is_union = typing.get_origin(arguments[0]) in (typing.Union, types.UnionType)
    choices = typing.get_args(arguments[0]) if is_union else arguments[:1]
    return all(_is_numeric(each) and not typing.get_args(each) for each in choices)


def _leaves(kind: Annotation) -> list[Annotation]:
    """The types of the single items in a type, however deep they lie."""
    origin: Annotation = typing.get_origin(kind) or kind
    if origin not in _SEQUENCES:
        return [kind]
    return [leaf for each in typing.get_args(kind) if each is not ... for leaf in _leaves(each)] or [Any]


def _is_numeric(kind: Annotation) -> bool:
    kinds = (kind, *typing.get_args(kind))
    return any(each is not bool and isinstance(each, type) and issubclass(each, numbers.Number) for each in kinds)


def _guess(text: str, depth: int, letters: bool) -> object:
    def is_numeric(item: str) -> bool:
        return is_number(item) or (letters and is_letter(item))

    if is_numeric(text):
        return _number(text, numbers.Rational, letters)
    if text.lower() in ("true", "false", "none"):
        return _TRUTH.get(text.lower())
    items = text.replace(",", " ").split()
    is_a_list = text[:1] in ("[", "(") or (text.startswith("@") and not depth)
    if is_a_list or (len(items) > 1 and all(map(is_numeric, items))):
        return _sequence(text, tuple, (), depth, letters)
    return text
