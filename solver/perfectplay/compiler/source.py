"""Finds the syntax tree of a function, and makes sure that it is the code that Python is running."""

import ast
import dis
import functools
import linecache
import sys
from collections import Counter
from types import CodeType, FunctionType
from typing import Any

from perfectplay.compiler.kinds import UnsupportedError

Definition = ast.FunctionDef | ast.Lambda
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.GeneratorExp, ast.ListComp)

known_texts: set[str] = set()
"""The modules in which definitions were found. Another process needs them for functions that it gets by value."""


@functools.lru_cache(maxsize=1024)
def definition(function: FunctionType) -> Definition:
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    if not text and code.co_filename == "<string>" and "-c" in sys.orig_argv[:-1]:
        text = sys.orig_argv[sys.orig_argv.index("-c") + 1]
    place, problem = (code.co_name, code.co_firstlineno), "cannot be found"
    for candidate in [text] if text else sorted(known_texts):
        nodes, codes = _parsed(candidate)
        if len(nodes.get(place, [])) == 1:
            if outline(code) in map(outline, codes.get(place, [])):
                known_texts.add(candidate)
                return nodes[place][0]
            problem = "differs from the code that was loaded" if text else problem
    raise UnsupportedError(f"{function.__qualname__}, whose source {problem}")


def outline(code: CodeType) -> list[Any]:
    """What a function does, without what depends on the code around it (how attributes are loaded, jumps)."""
    steps: list[Any] = []
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            steps.append(outline(step.argval))
        elif step.opcode in dis.hasname:
            steps.append(step.argval)
        elif step.opcode in dis.hasconst and isinstance(step.argval, frozenset):
            steps.append(sorted(map(repr, step.argval)))
        elif step.opcode in dis.hasjrel:
            steps.append(step.opname)
        elif step.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP"):
            steps.append((step.opname, repr(step.argval)))
    return steps


@functools.lru_cache(maxsize=32)
def _parsed(text: str) -> tuple[dict[Any, list[Definition]], dict[Any, list[CodeType]]]:
    """The definitions in a module, and their code, by name and first line."""
    nodes: dict[Any, list[Definition]] = {}
    codes: dict[Any, list[CodeType]] = {}
    try:
        tree = ast.parse(text)
        pending = [compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)]
    except SyntaxError:
        return nodes, codes
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            nodes.setdefault((node.name, line), []).append(node)
        elif isinstance(node, ast.Lambda):
            nodes.setdefault(("<lambda>", node.lineno), []).append(node)
    for code in pending:
        codes.setdefault((code.co_name, code.co_firstlineno), []).append(code)
        pending += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    return nodes, codes


@functools.lru_cache(maxsize=1024)
def own_nodes(function: Definition) -> list[ast.AST]:
    """The nodes of a function's body, but not the insides of the scopes in it."""
    nodes: list[ast.AST] = [function.body] if isinstance(function, ast.Lambda) else list(function.body)
    for node in nodes:
        if not isinstance(node, _SCOPES):
            nodes += ast.iter_child_nodes(node)
    return nodes


def is_generator(function: Definition) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(function))


@functools.lru_cache(maxsize=1024)
def variables(function: Definition) -> list[str]:
    """The local names that need storage. The others have one value wherever they are read."""
    nodes = own_nodes(function)
    stores = Counter(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    stores.update(node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg) and node.arg in stores)
    everywhere = _uses(function)
    direct: set[str] = set()
    for node in (function, *nodes):
        # A name is direct if one statement of a block binds it, and only the rest of that block reads it.
        blocks = [getattr(node, part, None) for part in ("body", "orelse")]
        for block in (block for block in blocks if isinstance(block, list)):
            for index, statement in enumerate(block):
                if isinstance(statement, ast.For):
                    bound, readers = _uses(statement.target), _uses(*statement.body)
                elif isinstance(statement, ast.Assign):
                    bound, readers = _uses(*statement.targets), _uses(*block[index + 1 :])
                else:
                    continue
                direct.update(name for name in bound if stores[name] == 1 == everywhere[name] - readers[name])
    return [name for name in stores if name not in direct]


def _uses(*roots: ast.AST) -> Counter[str]:
    return Counter(node.id for root in roots for node in ast.walk(root) if isinstance(node, ast.Name))
