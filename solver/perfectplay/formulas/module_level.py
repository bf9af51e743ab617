"""Finds comparisons with a symbol that a module made as it was loaded, before any formula could listen."""

import ast
import functools
import linecache
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType

import sympy

from perfectplay.rules.bytecode import usage_of
from perfectplay.rules.dependencies import Dependencies

_EQUALITIES = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)


def compared_on_loading(reached: Dependencies) -> dict[sympy.Symbol, str]:
    """Return each symbol that was compared in order to set a global that the rules read, with that global's name."""
    found = {}
    for function in (each for each in reached.objects.values() if isinstance(each, FunctionType)):
        if (id(function), "") not in reached.variables:  # It is a library's.
            continue
        namespace, code = function.__globals__, function.__code__
        for target, operand in _comparisons_in("".join(linecache.getlines(code.co_filename))):
            if target in usage_of(code).globals and isinstance(value := namespace.get(operand), sympy.Expr):
                found.update(dict.fromkeys(value.free_symbols, target))
    return found


@functools.lru_cache(16)
def _comparisons_in(source: str) -> list[tuple[str, str]]:
    """Return pairs of a global that the module sets, and a global that it compares in order to do so."""
    pairs: list[tuple[str, str]] = []
    with suppress(SyntaxError):  # A notebook's cell may not be plain Python.
        for statement in ast.parse(source).body:
            nodes = list(_run_at_once(statement))
            for node in nodes:
                if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.If):
                    cause = node.test if isinstance(node, ast.If) else node
                    operands = set(_compared_names(cause)) - _loop_variables(nodes)
                    pairs += ((target, operand) for operand in operands for target in _targets(node))
    return pairs


def _run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the node and those inside it, except for functions and classes."""
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _run_at_once(child)


def _loop_variables(nodes: list[ast.AST]) -> set[str]:
    return {name for node in nodes if isinstance(node, ast.For | ast.comprehension) for name in _targets(node.target)}


def _targets(statement: ast.AST) -> Iterator[str]:
    for node in _run_at_once(statement):
        if isinstance(node, ast.Name | ast.Subscript) and isinstance(node.ctx, ast.Store):
            yield from _names(node.value if isinstance(node, ast.Subscript) else node)


def _compared_names(statement: ast.AST) -> Iterator[str]:
    for node in _run_at_once(statement):
        if isinstance(node, ast.Compare) and any(isinstance(each, _EQUALITIES) for each in node.ops):
            for operand in node.left, *node.comparators:
                yield from _names(operand)


def _names(node: ast.AST) -> Iterator[str]:
    """Yield the names in a sum, a product or a tuple, but not those in a call."""
    if isinstance(node, ast.Name):
        yield node.id
    elif isinstance(node, ast.BinOp | ast.UnaryOp | ast.Tuple | ast.List):
        for child in ast.iter_child_nodes(node):
            yield from _names(child)
