"""Tells whether a game is the one that a store was made with.

A game is known by its parameters, by how it behaves in a fixed sample of states, and by its code. Where the
sample was the whole game the code does not count, so a small game may be rewritten and keep its stores.
"""

import ast
import dis
import functools
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from perfectplay.compiler import source
from perfectplay.compiler.obstacles import UnsupportedError
from perfectplay.errors import StoreError
from perfectplay.explore.state_list import StateList
from perfectplay.explore.walk import Walk
from perfectplay.formatting import Json, json_value
from perfectplay.inputs.parameters import values_of
from perfectplay.rules.base import AnyRules, State
from perfectplay.rules.heaps import declared_digits, is_declared
from perfectplay.rules.records import field_names
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import View
from perfectplay.rules.views.heaps import HeapView
from perfectplay.rules.views.impartial import ImpartialView, PartsView
from perfectplay.store.codec import dumps, to_json
from perfectplay.store.records import Fingerprint, Manifest

_SAMPLE_WORK, _SAMPLE_HEAPS = 25_000, 100
_NOT_RULES = ("show", "describe", "_abc_impl", "_is_protocol")

Seen = dict[int, object]  # Objects by their ids. Holding them keeps an id from being used again.


class Identity:
    def __init__(self, game: AnyRules, starts: list[State]) -> None:
        self._name, self._starts, self.samples = type(game).__name__, starts, StateList()
        behaviour, is_complete = self._behaviour(view_of(game), len(starts))
        parameters = values_of(game)
        self._parameters = {name: json_value(value) for name, value in parameters.items()}
        self._fingerprint = Fingerprint(
            parameters={name: _hashed(_described(value, {})) for name, value in parameters.items()},
            behaviour=_hashed(behaviour),
            code=None if is_complete else _hashed(_instance(game, {})),
        )

    def blank_manifest(self) -> Manifest:
        """Of a store for this game that holds nothing yet."""
        return Manifest(self._name, self._parameters, self._fingerprint, list(map(to_json, self._starts)))

    def require_same(self, manifest: Manifest, place: str) -> None:
        theirs, ours = manifest.fingerprint, self._fingerprint
        if manifest.game != self._name:
            raise StoreError(f"{place} holds the game {manifest.game}, not {self._name}")
        for name, fingerprint in theirs.parameters.items():
            if ours.parameters.get(name) != fingerprint:
                stored, given = manifest.parameters[name], self._parameters.get(name)
                raise StoreError(
                    f"{place} was made with other parameters: {name} was {stored!s:.80}, and is now {given!s:.80}"
                )
        has_new_parameters = theirs.code and ours.parameters.keys() != theirs.parameters.keys()
        if theirs.behaviour != ours.behaviour or theirs.code != ours.code or has_new_parameters:
            raise StoreError(f"{place} was made with other rules: {manifest.game} has changed since then")

    def _behaviour(self, view: View, starts: int) -> tuple[object, bool]:
        """What the rules do in a sample, and whether that was the whole game."""
        if isinstance(view, HeapView):
            return _heap_rule(view), is_declared(view.heap_game)
        first = [view.start()]
        if isinstance(view, ImpartialView) and view.is_a_sum:
            view = PartsView(view)
            first = view.parts(first[0])
        walk, odds, vectors = Walk(view, first, merged=True), view.numbers.odds, view.numbers.vectors
        self.samples = walk.states
        facts, work = [to_json((vectors[view.endless], tuple(walk.states)), True)], 0
        for _, state, (mover, options, payoff), targets in walk:
            moves = tuple(
                (odds[option.odds], tuple(reached), tuple(vectors[reward] for reward in option.rewards))
                for option, reached in zip(options, targets, strict=True)
            )
            facts.append(to_json((state, mover, vectors[payoff], moves, view.layer(state)), True))
            work += 1 + sum(map(len, targets))
            if work > _SAMPLE_WORK:
                return facts, False
        return facts, starts == 1


def _heap_rule(view: HeapView) -> object:
    game, start = view.heap_game, view.start()
    last = 0 if is_declared(game) else min(_SAMPLE_HEAPS, max(start, default=0))
    options = tuple(tuple(map(tuple, view.heap_options(heap))) for heap in range(1, last + 1))
    return to_json((start, (bool(game.misere), bool(game.take_any), declared_digits(game), options)), True)


def _hashed(document: Json) -> str:
    return hashlib.sha256(dumps(document)).hexdigest()


def _described(thing: Any, seen: Seen) -> Json:
    """Data as it is, and the user's own classes and functions by their syntax and by the names that they use."""
    for wrapped in ("fget", "func", "__func__", "__wrapped__"):
        if not isinstance(thing, type | ModuleType) and callable(inner := getattr(thing, wrapped, None)):
            return _described(inner, seen)
    if isinstance(thing, type | FunctionType):
        if id(thing) in seen or _is_library(thing):
            return thing.__name__
        seen[id(thing)] = thing
        return list(_members(thing, seen)) if isinstance(thing, type) else _function(thing, seen)
    if isinstance(thing, Mapping) or hasattr(thing, "adj"):
        return [
            _described(item, seen)
            for item in (thing.items() if isinstance(thing, Mapping) else ((n, list(a)) for n, a in thing.adj.items()))
        ]
    if isinstance(thing, list | tuple | range) or (hasattr(thing, "ndim") and not isinstance(thing, ModuleType)):
        return (
            [_described(item, seen) for item in thing]
            if getattr(thing, "ndim", 1) and not isinstance(thing, range)
            else str(thing)
        )
    try:
        return to_json(frozenset(thing) if isinstance(thing, set) else thing, True)
    except StoreError:
        return _instance(thing, seen)


def _instance(thing: object, seen: Seen) -> Json:
    """An object by its class and its attributes. Cached properties are worked out afresh: a kept one may be a memo."""
    cls = type(thing)
    if id(thing) in seen or isinstance(thing, ModuleType) or (_is_library(cls) and cls is not SimpleNamespace):
        return str(thing) if isinstance(thing, PurePath | Decimal | complex) else cls.__name__
    seen[id(thing)] = thing
    slots = (name for base in cls.__mro__ for name in getattr(base, "__slots__", ()))
    names = field_names(cls) or sorted({*getattr(thing, "__dict__", ()), *slots} - {"__dict__", "__weakref__"})
    cached: dict[str, Callable[[object], object]] = {}
    for base in reversed(cls.__mro__):
        cached |= {name: each.func for name, each in vars(base).items() if isinstance(each, functools.cached_property)}
        cached |= _slotted_properties(base)
    attributes = {name: getattr(thing, name, None) for name in names if name not in cached}
    for name in sorted(cached):
        with suppress(Exception):  # It may not apply to these parameters.
            attributes[name] = cached[name](thing)
    return _described([cls, attributes], seen)


def _slotted_properties(cls: type) -> dict[str, Callable[[object], object]]:
    """attrs moves a slotted class's cached properties into a default argument of its __getattr__."""
    defaults = getattr(vars(cls).get("__getattr__"), "__defaults__", None) or ()
    return next((each for each in defaults if isinstance(each, dict)), {})


def _members(cls: type, seen: Seen) -> Iterator[Json]:
    for base in (base for base in cls.__mro__ if not _is_library(base)):
        for name, member in sorted((vars(base) | _slotted_properties(base)).items()):
            if name not in _NOT_RULES and not name.endswith("__") and not inspect.ismemberdescriptor(member):
                yield name, _described(member, seen)


def _function(function: FunctionType, seen: Seen) -> Json:
    syntax: Json = repr(_outline(function.__code__))
    with suppress(UnsupportedError):
        body = source.definition(function).body
        syntax = syntax if source.shares_its_line(function) else _syntax(body)
    codes = source.nested_codes(function.__code__)
    names = sorted({name for code in codes for name in code.co_names})
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    used += [
        vars(each)[name]
        for each in used
        if isinstance(each, ModuleType) and not _is_library(each)
        for name in names
        if name in vars(each)
    ]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    return [syntax, _described([*used, function.__defaults__, function.__kwdefaults__], seen)]


def _outline(code: CodeType) -> list[Json]:
    """What a function does, where its source cannot say. Stored fingerprints depend on this very form."""
    steps: list[Json] = []
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            steps.append(_outline(step.argval))
        elif step.opcode in dis.hasname:
            steps.append(step.argval)
        elif step.opcode in dis.hasconst and isinstance(step.argval, frozenset):
            steps.append(sorted(map(repr, step.argval)))
        elif step.opcode in dis.hasjrel:
            steps.append(step.opname)
        elif step.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP"):
            steps.append((step.opname, repr(step.argval)))
    return steps


def _syntax(node: object) -> Json:
    """A tree without docstrings, annotations and whatever differs between versions of Python."""
    if isinstance(node, list):
        return [
            _syntax(each) for each in node if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
        ]
    if not isinstance(node, ast.AST):
        return repr(node)
    kept = ((name, value) for name, value in ast.iter_fields(node) if name not in ("annotation", "returns", "ctx"))
    return [type(node).__name__, *([name, _syntax(value)] for name, value in kept if value is not None and value != [])]


def _is_library(thing: type | FunctionType | ModuleType) -> bool:
    """Whether this comes from Python itself or from a package that games are built on."""
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ or ""
    file = getattr(sys.modules.get(name), "__file__", None) or sysconfig.get_path("stdlib")
    standard = name.split(".")[0] in sys.stdlib_module_names and file.startswith(sysconfig.get_path("stdlib"))
    return standard or name.split(".")[0] in ("perfectplay", "attr", "attrs", "sympy", "numpy", "networkx", "gmpy2")
