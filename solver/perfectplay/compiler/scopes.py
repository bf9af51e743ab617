"""Which function or comprehension each name belongs to, by Python's rules."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from attrs import field, frozen

from perfectplay.compiler.source import Definition

Comprehension = ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp


class Bindings(NamedTuple):
    local: frozenset[str]
    declared_global: frozenset[str] = frozenset()
    is_generator: bool = False


@frozen(cache_hash=True)
class Scope:
    """One call of a function, or one run of a comprehension. `home` has the globals and cells that are in sight."""

    path: int
    node: Definition | Comprehension = field(repr=False)
    home: Any  # A function.
    outer: Scope | None

    def owner_of(self, name: str) -> Scope | None:
        """None for a name that is not a variable of the code that is being compiled."""
        scope: Scope | None = self
        while scope and name not in (known := bindings(scope.node)).local:
            scope = None if name in known.declared_global else scope.outer
        return scope


@functools.lru_cache(maxsize=4096)
def bindings(node: Definition | Comprehension) -> Bindings:
    if isinstance(node, Comprehension):
        return Bindings(frozenset(name for clause in node.generators for name in bound_by(clause.target)))
    body = [node.body] if isinstance(node, ast.Lambda) else node.body
    own = [each for root in body for each in _own_nodes(root)]
    declared = [
        frozenset(name for each in own if isinstance(each, kind) for name in each.names)
        for kind in (ast.Global, ast.Nonlocal)
    ]
    names = {*parameters(node), *(name for root in body for name in bound_by(root))}
    is_generator = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in own)
    return Bindings(frozenset(names.difference(*declared)), declared[0], is_generator)


def positional_parameters(node: Definition) -> list[str]:
    return [each.arg for each in node.args.posonlyargs + node.args.args]


def parameters(node: Definition) -> list[str]:
    signature = node.args
    listed = [*signature.posonlyargs, *signature.args, signature.vararg, *signature.kwonlyargs, signature.kwarg]
    return [parameter.arg for parameter in listed if parameter]


def bound_by(root: ast.AST) -> Iterator[str]:
    """The names that this code binds in the scope that it is in."""
    for node in _own_nodes(root):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.MatchMapping(rest=str(name)):
                yield name
            case ast.FunctionDef() | ast.ClassDef() | ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar() if (
                node.name
            ):
                yield node.name
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0]


def _own_nodes(root: ast.AST) -> list[ast.AST]:
    """The nodes, but for the bodies of functions and classes, and the targets of comprehensions."""
    nodes = [root]
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            nodes += filter(None, (*node.args.defaults, *node.args.kw_defaults))
        elif isinstance(node, ast.comprehension):
            nodes += [node.iter, *node.ifs]
        elif not isinstance(node, ast.ClassDef):
            nodes += ast.iter_child_nodes(node)
    return nodes


@functools.lru_cache(maxsize=1024)
def outer_names(node: Definition) -> tuple[list[str], set[str]]:
    """The names that a nested function may read from the scopes around it, and those that it may assign."""
    nodes, own = list(ast.walk(node)), bindings(node).local
    assigned = {name for each in nodes if isinstance(each, ast.Nonlocal) for name in each.names} - own
    return sorted({each.id for each in nodes if isinstance(each, ast.Name)} - own), assigned
