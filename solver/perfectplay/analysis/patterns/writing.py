"""Writes a term in words, and as a Python function."""

import builtins
import inspect
import keyword
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any

from perfectplay.analysis.patterns import arithmetic
from perfectplay.analysis.patterns.terms import OPERATORS, Level, Term

_HELPERS = {name: item for name, item in vars(arithmetic).items() if inspect.isfunction(item)}
_IMPORTED = ("gcd", "isqrt")
_RESERVED = {*keyword.kwlist, *dir(builtins), *_HELPERS, *_IMPORTED, "g"}
_CHAINS = ("+", "-", "*", "//", "%", "^", "&", "|", "and", "or")  # These group from the left.


def sentence(term: Term, names: Sequence[str], is_tuple: bool, is_outcome: bool) -> str:
    """Return a rule in words."""
    return ("the mover " if is_outcome else "the nim-value is ") + _Words(names, is_tuple, is_outcome).write_rule(term)


def source(term: Term, names: Sequence[str], is_tuple: bool, is_outcome: bool) -> str:
    """Return a rule as a Python function that needs nothing defined outside it."""
    parameters = _identifiers(names)
    writer = _Python(parameters, is_tuple, is_outcome)
    result = f"return {writer.write_rule(term)}\n"
    definitions = writer.definitions
    while needed := [name for name in _HELPERS if _lacks(result + "".join(definitions), name)]:
        definitions[:0] = [_helper_text(name) for name in needed]
    if imported := [name for name in _IMPORTED if _lacks(result + "".join(definitions), name)]:
        definitions.insert(0, f"from math import {', '.join(imported)}\n")
    body = textwrap.indent("\n".join([*definitions, result]), "    ")
    return f"def {'outcome' if is_outcome else 'nim_value'}({', '.join(parameters)}):\n{body}"


def _lacks(code: str, name: str) -> bool:
    """Return whether code calls a function that it does not define."""
    return bool(re.search(rf"\b{name}\(", code)) and f"def {name}(" not in code


def _helper_text(name: str) -> str:
    """Return the definition of a function of `arithmetic`, without its annotations."""
    helper = _HELPERS[name]
    body = inspect.getsource(helper).split("\n", 1)[1]
    return f"def {name}({', '.join(inspect.signature(helper).parameters)}):\n{body}"


def _identifiers(names: Sequence[str]) -> list[str]:
    """Return distinct identifiers that resemble the names, and hide nothing that a rule may call."""
    found: list[str] = []
    for name in names:
        word = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", name)).strip("_")
        word = word if word.isidentifier() else f"x{len(found)}"
        while word in _RESERVED or word in found:
            word += "_"
        found.append(word)
    return found


def _listed(items: Sequence[str]) -> str:
    """Return items as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _chained(term: Term, op: str) -> list[Term]:
    """Return the operands of a run of one operator."""
    return [part for arg in term.args for part in _chained(arg, op)] if term.op == op else [term]


class _Writer:
    """What words and Python have in common: names, constants, templates and parentheses."""

    is_python: bool

    def __init__(self, names: Sequence[str], is_tuple: bool = False, is_outcome: bool = False) -> None:
        self.names, self.is_tuple, self.is_outcome = names, is_tuple, is_outcome
        self.definitions: list[str] = []

    def write(self, term: Term, least: Level = Level.CHOICE) -> str:
        """Return a term's text, in parentheses if it binds less tightly than `least`."""
        text, level = self._text(term)
        return text if level >= least else f"({text})"

    def _write_with(self, term: Term, *names: str) -> str:
        """Return the text of a term that has fields of its own."""
        writer = type(self)(names)
        writer.definitions = self.definitions
        return writer.write(term)

    def _text(self, term: Term) -> tuple[str, Level]:
        match term.op:
            case "field":
                return f"{self.names[0]}[{term.data}]" if self.is_tuple else self.names[term.data], Level.ATOM
            case "heaps":
                return self.names[0], Level.ATOM
            case "constant" if isinstance(term.data, frozenset):
                return "{" + ", ".join(map(str, sorted(term.data))) + "}", Level.ATOM
            case "constant":
                return str(term.data), Level.ATOM
            case "each":
                return f"[{self._write_with(term.data, 'h')} for h in {self.write(term.args[0])}]", Level.ATOM
            case "at":
                return f"{self.write(term.args[0], Level.ATOM)}[{self.write(term.args[1])}]", Level.ATOM
        form = OPERATORS[term.op].source if self.is_python else OPERATORS[term.op].words
        args = _chained(term, term.op) if term.op in ("min", "max", "gcd") else term.args
        levels = [Level.CHOICE if term.op == "tuple" else form.operands] * len(args)
        if term.op in _CHAINS and (form.level != Level.BITWISE or args[0].op == term.op):
            levels[0] = form.level
        if term.op == "or":  # Not every reader knows that "and" binds more tightly.
            levels = [Level.OR if arg.op == "or" else Level.TEST for arg in args]
        if term.op == "if":
            levels[2] = Level.CHOICE
        texts = [self.write(arg, level) for arg, level in zip(args, levels, strict=True)]
        return form.template.format(*texts, all=", ".join(texts)), form.level


class _Python(_Writer):
    """Writes an expression, and collects the definitions that it needs."""

    is_python = True

    def write_rule(self, term: Term) -> str:
        return self._answer(term.data) if term.op == "constant" else self.write(term)

    def _answer(self, value: int) -> str:
        return ('"win"' if value else '"loss"') if self.is_outcome else str(value)

    def _text(self, term: Term) -> tuple[str, Level]:
        if term.op == "except":
            table = ", ".join(f"{key}: {self._answer(value)}" for key, value in term.data)
            key = f"tuple({self.names[0]})" if term.args[1].op == "heaps" else self.write(term.args[1])
            return f"{{{table}}}.get({key}, {self.write_rule(term.args[0])})", Level.ATOM
        if term.op == "halving":
            first, value, *steps = term.data
            even, odd = (self._write_with(step, "half", "value") for step in steps)
            self.definitions.append(
                f"def g(n):\n"
                f"    value = {value}\n"
                f"    for shift in reversed(range(n.bit_length(){' - 1' * first})):\n"
                f"        half, is_odd = divmod(n >> shift, 2)\n"
                f"        value = {odd} if is_odd else {even}\n"
                f"    return value\n"
            )
            return f"g({self.write(term.args[0])})", Level.ATOM
        return super()._text(term)


class _Words(_Writer):
    """Writes what follows "the mover" or "the nim-value is"."""

    is_python = False

    def write_rule(self, term: Term) -> str:
        if term.op == "constant":
            return f"always {self._answer(term.data)}"
        if term.op not in ("loses", "wins"):
            return self.write(term)
        condition = term.args[0]
        if condition.op != "if":
            return f"{term.op} exactly when {self.write(condition)}"
        test, then, other = (self.write(arg, Level.OR) for arg in condition.args)
        return f"{term.op} exactly when {other}; but if {test}, exactly when {then}"

    def _answer(self, value: int) -> str:
        return ("wins" if value else "loses") if self.is_outcome else str(value)

    def _text(self, term: Term) -> tuple[str, Level]:
        match term.op:
            case "except":
                return self._exceptions(term.args[0], term.args[1], term.data), Level.CHOICE
            case "halving":
                first, value, *steps = term.data
                n = self.write(term.args[0])
                k = n if len(n) == 1 and n != "g" else "n"
                even, odd = (self._write_with(step, k, f"g({k})") for step in steps)
                return f"g({n}), where g({first}) = {value}, g(2{k}) = {even} and g(2{k}+1) = {odd}", Level.CHOICE
            case "not" if " is " in (template := OPERATORS[term.args[0].op].words.template):
                texts = [self.write(arg, Level.PHRASE) for arg in term.args[0].args]
                return template.replace(
                    " is ", " is not " if term.args[0].op != "balanced" else " is not always "
                ).format(*texts), Level.TEST
            case "if" if term.args[2].op == "if":
                test, then = (self.write(arg, Level.OR) for arg in term.args[:2])
                return f"{then} if {test}, {self.write(term.args[2])}", Level.CHOICE
            case "and":
                parts = _chained(term, "and")
                if {part.op for part in parts} in ({"even"}, {"odd"}):
                    subjects = _listed([self.write(part.args[0], Level.PHRASE) for part in parts])
                    return f"{subjects} are {'both' if len(parts) == 2 else 'all'} {parts[0].op}", Level.AND
        return super()._text(term)

    def _exceptions(self, main: Term, key: Term, exceptions: Sequence[tuple[Any, int]]) -> str:
        groups: dict[int, list[str]] = {}
        for case, value in exceptions:
            groups.setdefault(value, []).append(str(case))
        subject = "the mover" if self.is_outcome else "it is"
        clauses = [
            f"{self._answer(value)} when {self.write(key)} "
            + (f"== {cases[0]}" if len(cases) == 1 else f"is in {{{', '.join(cases)}}}")
            for value, cases in sorted(groups.items())
        ]
        return f"{self.write_rule(main)}, except that {subject} {_listed(clauses)}"
