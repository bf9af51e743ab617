"""A state's layout as JSON. Format 1 had only a few, with a whole word for each int, and wrote them its own way."""

import numbers
from typing import Any

import numpy as np
from attrs import astuple

from perfectplay.compiler.kinds import register_all
from perfectplay.compiler.kinds.ints import IntLayout
from perfectplay.compiler.kinds.layout import Layout
from perfectplay.compiler.kinds.tuples import RecordLayout, RunLayout
from perfectplay.formatting import Json
from perfectplay.store import codec

_WORDS = {"int": IntLayout((int,), 0, 64), "bool": IntLayout((bool,), 0, 64)}
_BASES = {"tuple": tuple, "number": numbers.Number, "NumPy": np.generic, "record": object}
_LONGEST_RECORD = 4


def layout_to_json(part: object) -> Json:
    """A layout, or one of its fields."""
    if isinstance(part, Layout):
        if part == _WORDS["int"]:
            return "int"
        return {"layout": type(part).__name__, "of": layout_to_json(astuple(part, recurse=False))}  # type: ignore[arg-type]
    if isinstance(part, type):
        return {"type": codec.class_name(part), "base": next(n for n, base in _BASES.items() if issubclass(part, base))}
    return list(map(layout_to_json, part)) if type(part) is tuple else {"value": codec.to_json(part)}


def layout_from_json(document: Json, reader: codec.Reader) -> Any:
    def read(inner: Json) -> Any:
        return layout_from_json(inner, reader)

    match document:
        case str():
            return _WORDS[document]
        case list():
            return tuple(map(read, document))
        case {"layout": name, "of": fields}:
            register_all()
            return Layout.by_name[name](*read(fields))
        case {"type": name, "base": base}:
            return reader.class_named(name, _BASES[base])
        case {"value": value}:
            return reader.state(value)
        case {"each": item, "capacity": capacity}:
            return RunLayout(read(item), capacity, 64)
    name, fields = document["class"], read(document["fields"])
    if name is None and len(fields) > _LONGEST_RECORD and len(set(fields)) == 1:
        return RunLayout(fields[0], len(fields), 0)
    return RecordLayout(reader.class_named(name, tuple) if name else tuple, fields)
