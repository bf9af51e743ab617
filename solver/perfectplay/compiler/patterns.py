"""Translates the patterns of `match` statements."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from perfectplay.compiler import operators
from perfectplay.compiler.code import Condition, Unreachable
from perfectplay.compiler.flow import Label
from perfectplay.compiler.kinds.base import Named, Value
from perfectplay.compiler.kinds.constants import Constant, constant
from perfectplay.compiler.kinds.tuples import record
from perfectplay.compiler.obstacles import UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.expressions import Expressions

_MATCH_THEMSELVES = (bool, bytes, dict, float, frozenset, int, list, set, str, tuple)


def match(frame: Expressions, pattern: ast.pattern, subject: Value, fails: Label) -> Named:
    """Goes on if the subject matches, and gives what is captured. As in Python, nothing is bound until all matches."""
    machine = frame.machine

    def require(condition: Condition) -> None:
        machine.when(machine.negated(condition), fails.jump, noted=True)

    with machine.inside(id(pattern)):
        match pattern:
            case ast.MatchValue(value):
                require(machine.equal(subject, frame.value(value)))
            case ast.MatchSingleton(value):
                require(machine.truth(operators.identical(machine, subject, constant(value))))
            case ast.MatchAs(inner, name):
                captured = match(frame, inner, subject, fails) if inner else {}
                return captured | ({name: subject} if name else {})
            case ast.MatchOr(alternatives):
                return _first_match(frame, alternatives, subject, fails)
            case ast.MatchSequence(parts):
                return _all_match(frame, parts, _items(frame, parts, subject, fails), fails)
            case ast.MatchClass():
                parts = [*pattern.patterns, *pattern.kwd_patterns]
                return _all_match(frame, parts, _attributes(frame, pattern, subject, fails), fails)
            case _:
                raise UnsupportedError("a pattern for a dict", "test its keys with `in`")
    return {}


def _all_match(frame: Expressions, parts: list[ast.pattern], items: Value, fails: Label) -> Named:
    captured: Named = {}
    for part, item in zip(parts, items.kind.items(items), strict=True):
        if isinstance(part, ast.MatchStar):
            captured |= {part.name: item} if part.name else {}
        else:
            captured |= match(frame, part, item, fails)
    return captured


def _first_match(frame: Expressions, alternatives: list[ast.pattern], subject: Value, fails: Label) -> Named:
    matched, names = Label(frame.machine), []
    with suppress(Unreachable):
        for alternative in alternatives:
            next_one = Label(frame.machine)
            with suppress(Unreachable):
                captured = match(frame, alternative, subject, next_one)
                names = sorted(captured)
                matched.jump(record([captured[name] for name in names]))
            next_one.land()
        fails.jump()
    values = matched.land()
    return dict(zip(names, values.kind.items(values), strict=True))


def _items(frame: Expressions, parts: list[ast.pattern], subject: Value, fails: Label) -> Value:
    """A record with an item for each part of a sequence pattern."""
    machine = frame.machine
    star = next((place for place, part in enumerate(parts) if isinstance(part, ast.MatchStar)), None)

    def of_one_class(each: Value) -> Value:
        if not issubclass(each.kind.cls, Sequence) or issubclass(each.kind.cls, str | bytes | bytearray):
            fails.jump()
        relation, least = ("!=", len(parts)) if star is None else ("<", len(parts) - 1)
        machine.when(machine.test(machine.length(each), relation, least), fails.jump, noted=True)
        return record(machine.unpack(each, len(parts)) if star is None else frame.split(each, star, len(parts)))

    return machine.dispatch(subject, of_one_class)


def _attributes(frame: Expressions, pattern: ast.MatchClass, subject: Value, fails: Label) -> Value:
    """A record with an attribute for each part of a class pattern."""
    machine, wanted = frame.machine, frame.value(pattern.cls)
    if not isinstance(wanted.kind, Constant) or not isinstance(cls := wanted.kind.value, type):
        raise UnsupportedError("a pattern whose class is not fixed")
    is_whole = not hasattr(cls, "__match_args__") and issubclass(cls, _MATCH_THEMSELVES)
    positional = [None] if is_whole else getattr(cls, "__match_args__", ())
    names = [*positional[: len(pattern.patterns)], *pattern.kwd_attrs]

    def of_one_class(each: Value) -> Value:
        machine.when(machine.negated(machine.truth(machine.apply(isinstance, each, wanted))), fails.jump)
        is_valid = len(pattern.patterns) <= len(positional) and len(set(names)) == len(names)
        machine.require(is_valid, "a class pattern that does not fit its class")
        return record([operators.attribute(machine, each, name) if name else each for name in names])

    return machine.dispatch(subject, of_one_class)
