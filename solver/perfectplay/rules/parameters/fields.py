"""Finds the parameters of a game class, converts each given value or text to its type, and builds the game.

The readers of lists and files load only when they are needed.
"""

import collections.abc
import functools
import inspect
import itertools
import numbers
import re
import sys
import types
import typing
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from enum import Enum
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from perfectplay.errors import Error, LimitError, ParameterError, brief, unknown_name
from perfectplay.rules.base import AnyRules
from perfectplay.rules.numbers import has_symbol
from perfectplay.rules.parameters.numeric import NumberTypes, converted_at_once
from perfectplay.rules.parameters.values import (
    NO_LIMIT,
    SEQUENCES,
    SETS,
    Annotation,
    Limit,
    arguments_of,
    choices_in_order,
    common_kind,
    fields_of,
    is_a_record,
    is_a_row_of_numbers,
    is_a_sequence,
    is_letter,
    is_number,
    is_numeric,
    leaves,
    limit_of,
    origin_of,
    read_symbol,
    takes_pairs,
)

if TYPE_CHECKING:
    from perfectplay.rules.parameters.tables import CellType

REQUIRED = inspect.Parameter.empty

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_SEVERAL = re.compile(r"[,;]|^@|^\s*[\[(].*\s")  # Text that looks like a list, or names a file.
_DEEPEST = 8


class Parameter(NamedTuple):
    """One parameter of a game class: its name in the constructor, and the attribute that holds it."""

    name: str
    attribute: str
    annotation: Annotation  # Possibly still text; `_kind_of` resolves it.
    default: object
    help: str


class ReadingContext(NamedTuple):
    """What the reading of a value depends on, apart from its type."""

    letters: bool = False  # Whether a bare letter in place of a number is a SymPy symbol.
    name: str = ""
    limit: Limit = NO_LIMIT
    depth: int = 0

    def inner(self) -> "ReadingContext":
        """Return the context of a list's items."""
        return ReadingContext(self.letters, depth=self.depth + 1)


_PLAIN = ReadingContext()


def parameters_of(cls: type) -> list[Parameter]:
    """Return the parameters of a game class: its attrs fields, or else the named arguments of its constructor."""
    if attrs.has(cls):
        return [_parameter_of(field) for field in attrs.fields(cls) if field.init]
    named = (p for p in inspect.signature(cls).parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return [Parameter(p.name, p.name, None if p.annotation is p.empty else p.annotation, p.default, "") for p in named]


def _parameter_of(field: Any) -> Parameter:
    default = REQUIRED if field.default is attrs.NOTHING else field.default
    return Parameter(field.alias, field.name, field.type, default, field.metadata.get("help", ""))


def values_of(game: AnyRules) -> dict[str, object]:
    """Return the values of a game's parameters, by name."""
    return {parameter.name: getattr(game, parameter.attribute, None) for parameter in parameters_of(type(game))}


def build(cls: type[AnyRules], given: Mapping[str, object], *, letters: bool = False) -> AnyRules:
    """Make a game from its class and its parameters, each a value or text. Raise ParameterError for a wrong one.

    With `letters`, a bare letter in place of a number is a SymPy symbol.
    """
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
        limit = limit_of(attrs.fields_dict(cls)[parameter.attribute]) if attrs.has(cls) else NO_LIMIT
        context = ReadingContext(letters, parameter.name, limit)
        try:
            arguments[parameter.name] = convert(value, _kind_of(cls, parameter), context)
        except ParameterError as error:
            raise ParameterError(f"{parameter.name}: {error}") from None
        except MemoryError:
            raise LimitError(f"{parameter.name}: it does not fit in memory") from None
    missing = [name for name, parameter in known.items() if parameter.default is REQUIRED and name not in arguments]
    if missing:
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
    if not isinstance(value, tuple):
        return has_symbol(value)
    may_hold_one = {kind for kind in set(map(type, value)) if not issubclass(kind, numbers.Number)}
    return bool(may_hold_one) and any(_holds_a_symbol(each) for each in value if type(each) in may_hold_one)


def _with_symbols(cls: type[AnyRules], arguments: Mapping[str, object]) -> AnyRules:
    """Make a game whose parameters hold symbols, and skip any validator that cannot judge a symbol."""
    with attrs.validators.disabled():
        game = cls(**arguments)
    for field in attrs.fields(cls) if attrs.has(cls) else ():
        if field.validator:
            value = getattr(game, field.name)
            with suppress(TypeError) if _holds_a_symbol(value) else nullcontext():
                field.validator(game, field, value)
    return game


def _kind_of(cls: type, parameter: Parameter) -> Annotation:
    """Return a parameter's type: its annotation, or else the type of its default."""
    kind = parameter.annotation
    if isinstance(kind, str):
        owner = next((base for base in cls.__mro__ if parameter.attribute in inspect.get_annotations(base)), cls)
        names = getattr(sys.modules.get(owner.__module__), "__dict__", {})
        if names.get("pp") is sys.modules["perfectplay"]:  # The abstract class is read alike, and loads no SymPy.
            kind, names = re.sub(r"\bpp\.Rational\b", "_Rational", kind), names | {"_Rational": numbers.Rational}
        holder = types.SimpleNamespace(__annotations__={"it": kind})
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


def convert(value: object, kind: Annotation, context: ReadingContext = _PLAIN) -> Any:
    """Convert a value, or the text of one, to a type. Raise ParameterError if it does not fit."""
    if context.depth > _DEEPEST:
        raise ParameterError("the lists are nested too deeply")
    kind = getattr(kind, "__value__", getattr(kind, "__supertype__", kind))
    origin = origin_of(kind)
    arguments = typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return _one_of(value, kind, context)
    if origin is typing.Annotated:
        return convert(value, arguments[0], context)
    if origin is typing.Literal:
        return _choice(value, {str(choice): choice for choice in arguments})
    if origin in SEQUENCES:
        return _sequence(value, origin, arguments, context)
    if fields_of(origin) and isinstance(value, str):
        return origin(*_sequence(value, tuple, arguments_of(origin), context))
    if not isinstance(origin, type) or origin in (Any, object, collections.abc.Hashable):
        if isinstance(value, str):
            return _guess(value, context)
        return tuple(value) if isinstance(value, list) else value
    if origin is bool:
        return _choice(value.strip().lower() if isinstance(value, str) else value, _TRUTH, "true or false")
    if issubclass(origin, Enum):
        return _choice(value, {member.name: member for member in origin} | {str(m.value): m for m in origin})
    if issubclass(origin, numbers.Number) or (context.letters and origin.__module__.startswith("sympy.")):
        return _number(value, origin, context)
    if origin.__name__ == "DiGraph" and not hasattr(value, "adj"):
        from perfectplay.rules.parameters.graphs import read_graph

        if not isinstance(value, str | PurePath):
            raise ParameterError(f"it must be a networkx digraph or a file's name, not {brief(value)}")
        return read_graph(str(value).removeprefix("@"))
    if origin is str and not isinstance(value, str):
        raise ParameterError(f"it must be text, not {brief(value)}")
    return origin(value) if issubclass(origin, PurePath) and isinstance(value, str) else value


def _one_of(value: object, union: Annotation, context: ReadingContext) -> object:
    is_none = value is None or (isinstance(value, str) and value.strip().lower() == "none")
    if is_none and type(None) in typing.get_args(union):
        return None
    problems = {}  # By whether the type suits the value's shape, which makes for the better message.
    is_several = bool(_SEVERAL.search(value)) if isinstance(value, str) else hasattr(value, "__len__")
    for kind in choices_in_order(union):
        try:
            return convert(value, kind, context)
        except ParameterError as error:
            problems[is_a_sequence(kind) == is_several] = error
    raise problems.get(True) or problems.get(False) or ParameterError("it must be None")


def _choice(value: object, choices: Mapping[str, object], allowed: str = "") -> object:
    for name, choice in choices.items():
        if value is choice or (isinstance(value, str | int) and value in (name, choice)):
            return choice
    raise ParameterError(f"it must be {allowed or 'one of ' + ', '.join(choices)}, not {brief(value)}")


def _number(value: object, kind: type, context: ReadingContext) -> object:
    if has_symbol(value):
        return value
    if context.letters and isinstance(value, str) and not is_number(value) and not value.startswith("@"):
        return read_symbol(value)
    if isinstance(value, str) and value.startswith("@") and not context.depth:
        found = _in_file(value[1:], kind, context._replace(limit=Limit(1)))
        if not found:
            raise ParameterError(f"the file {brief(value[1:])} has no number")
        return found[0]
    return NumberTypes(kind, None if issubclass(kind, numbers.Integral) else kind).convert(value)


def _sequence(value: object, origin: Annotation, arguments: tuple[Annotation, ...], context: ReadingContext) -> Any:
    item = arguments[0] if arguments else Any
    is_fixed = origin is tuple and bool(arguments) and arguments[-1] is not ...
    is_set = origin in SETS
    if is_set:  # Repeated items count once.
        context = context._replace(limit=NO_LIMIT)
    if isinstance(value, str) and value.startswith("@") and not context.depth:
        # The items of a fixed tuple may differ in type, so they are read as text first.
        items = _in_file(value[1:], item if len(set(arguments) - {...}) < 2 else common_kind(arguments), context)
        if not is_fixed:
            return frozenset(items) if is_set else tuple(items)
    elif isinstance(value, str):
        items = _typed_items(value, item, context)
    else:
        items = _given_items(value, item, context)
    if not is_fixed:
        with suppress(ParameterError):
            return (frozenset if is_set else tuple)(converted_at_once(items, item))
    kinds = arguments if is_fixed else [item] * len(items)
    if len(kinds) != len(items):
        raise ParameterError(f"it must have {len(kinds)} items, not {len(items)}")
    inner = context.inner()
    converted = (convert(each, kind, inner) for each, kind in zip(items, kinds, strict=True))
    return frozenset(converted) if is_set else tuple(converted)


def _typed_items(text: str, item: Annotation, context: ReadingContext) -> list[Any]:
    from perfectplay.rules.parameters.rows import split_list, split_nested, unbracketed

    has_numbers = any(map(is_numeric, leaves(item)))
    if not is_a_sequence(item) or is_a_row_of_numbers(item):
        context.limit.check_text(text, "numbers" if has_numbers else "cells", is_grid=is_a_sequence(item))
    quoted = None
    if is_a_row_of_numbers(item) and takes_pairs(item):
        from perfectplay.rules.parameters.matrices import with_pairs_quoted

        quoted = with_pairs_quoted(text)
    if quoted:
        items = quoted.split("\n")
    elif is_a_sequence(item) or ((item is Any or leaves(item) != [item]) and unbracketed(text)[:1] in ("[", "(")):
        items = split_nested(text)
    else:
        items = split_list(text, has_numbers)
    context.limit.check_length(len(items))
    if is_a_row_of_numbers(item):
        context.limit.check_rows(items)
    return items


def _given_items(value: Any, item: Annotation, context: ReadingContext) -> list[Any]:
    """Return the items of a Python value. Those of a table are its rows, whatever iterating over it would give."""
    if isinstance(value, Mapping) and (
        (is_numeric(item) and context.depth > 0) or (is_a_row_of_numbers(item) and _is_a_table(value))
    ):
        raise ParameterError(f"it must be a list of rows of numbers, and {brief(value, 40)} is a mapping")
    shape: tuple[int, ...] = getattr(value, "shape", ())
    if len(shape) == 2 and not isinstance(value, tuple):
        context.limit.check_cells(shape[0] * shape[1] if is_a_row_of_numbers(item) else shape[0])
        if hasattr(value, "itertuples"):  # Each column of a pandas table keeps its own type.
            value = list(value.itertuples(index=False, name=None))
        elif type(value).__name__ != "ndarray":  # A numpy.matrix, or a matrix of SciPy or SymPy.
            value = (value.toarray() if hasattr(value, "toarray") else value).tolist()
        if not is_a_sequence(item) and item is not Any and 1 in shape:
            value = [cell for row in value for cell in row]
    if not isinstance(value, collections.abc.Iterable):
        return [value]
    most = context.limit.most
    items = list(value if most is None else itertools.islice(value, most + 1))
    context.limit.check_length(len(items))
    if is_a_row_of_numbers(item):
        rows = [row for row in items if isinstance(row, collections.abc.Sized) and not isinstance(row, str)]
        context.limit.check_cells(sum(map(len, rows)))
    return items


def _in_file(reference: str, item: Annotation, context: ReadingContext) -> list[Any]:
    """Return the items in a file, each as this type."""
    from perfectplay.rules.parameters import lists, matrices, rows

    path, options = rows.path_and_options(reference)
    text, limit, inner, names = rows.read_file(path), context.limit, context.inner(), [context.name]
    is_grid, kinds = is_a_row_of_numbers(item), arguments_of(item)
    has_numbers = any(map(is_numeric, leaves(item)))
    if options.text and is_a_sequence(item):
        raise ParameterError(":text is for lists and graphs, and this is a table; leave that option out")
    if options.directed is not None:
        raise ParameterError(":directed and :undirected are for graphs, and this is none; leave that option out")
    if matrices.is_gambit(text):
        rows.require_no_layout(options, "an .nfg file")
        if not is_grid or not takes_pairs(item):
            raise ParameterError(
                "an .nfg file holds a table with two payoffs in each cell, and this takes no such table"
            )
        read = _column(kinds[0], inner).read
        return [tuple(read(f"{a}, {b}") for a, b in row) for row in matrices.payoff_pairs(text, limit.check_cells)]
    is_by_line = options.columns or options.text or (is_a_sequence(item) and not is_grid)
    unskipped = text.split("\n", options.skip)[-1]
    limit.check_text(unskipped, "lines" if is_by_line else "numbers" if has_numbers else "cells", is_grid)
    if is_grid and takes_pairs(item):
        text = matrices.with_pairs_quoted(text) or text
    bracketed = rows.bracketed_in(text, options, has_titles=all(map(is_numeric, leaves(item))))
    if bracketed and (is_a_sequence(item) or rows.unbracketed(bracketed) != bracketed):
        return [convert(each, item, inner) for each in _typed_items(bracketed, item, context)]
    if not is_a_sequence(item):
        items = lists.list_in_file(text, options, _column(item, inner), names)
        limit.check_length(len(items))
        return _not_empty(items)
    if is_grid:
        cells = matrices.grid_in_file(text, options, _column(kinds[0], inner), names, limit.check_cells)
    elif is_a_record(item):
        cells = lists.records_in_file(text, options, [_column(kind, inner) for kind in kinds], fields_of(item), names)
    else:
        cells = lists.text_rows_in_file(text, options, _column(kinds[0] if kinds else Any, inner), names)
    is_set = origin_of(item) in SETS
    return list(map(item._make if fields_of(item) else frozenset if is_set else tuple, _not_empty(cells)))


def _not_empty(items: list[Any]) -> list[Any]:
    """Return a file's items, or refuse it if it has none, as after a failed export."""
    if not items:
        raise ParameterError("the file has no data; if the list is meant to be empty, write it as []")
    return items


def _column(kind: Annotation, context: ReadingContext) -> "CellType":
    """Return the reader of cells of this type. It is numeric if it takes numbers, but not just any text."""
    from perfectplay.rules.parameters.tables import CellType

    number_types = NumberTypes.of(kind)

    @functools.cache
    def read(cell: str) -> object:
        try:
            return number_types.convert(cell) if number_types else convert(cell, kind, context)
        except ParameterError:  # It may be a pair or a symbol. If not, this words the error.
            return convert(cell, kind, context)

    column = CellType(read, is_numeric=False)
    return column._replace(is_numeric=any(map(is_numeric, leaves(kind))) and not column.accepts("any text"))


def _is_a_table(mapping: Mapping[object, object]) -> bool:
    """Return whether a mapping's values are rows, which a list of its keys would leave out."""
    return any(isinstance(row, collections.abc.Iterable) for row in mapping.values())


def _guess(text: str, context: ReadingContext) -> object:
    """Read the text of a parameter that has no type: as a number, a bool, None or a list, or else as it is."""

    def is_number_or_symbol(item: str) -> bool:
        return is_number(item) or (context.letters and is_letter(item))

    if is_number_or_symbol(text):
        return _number(text, numbers.Rational, context)
    if text.lower() in ("true", "false", "none"):
        return _TRUTH.get(text.lower())
    items = text.replace(",", " ").split()
    is_a_list = text[:1] in ("[", "(") or (text.startswith("@") and not context.depth)
    if is_a_list or (len(items) > 1 and all(map(is_number_or_symbol, items))):
        return _sequence(text, tuple, (), context)
    return text
