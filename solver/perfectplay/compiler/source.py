"""The front end: it finds a function's syntax tree, and resolves its names to scopes by Python's rules.

A tree is accepted only if it compiles to the bytecode that Python is running, since the file may have been edited.
"""

from __future__ import annotations

import ast
import dis
import functools
import inspect
import linecache
import sys
import tokenize
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from attrs import field, frozen

from perfectplay.compiler.overloads import is_overload
from perfectplay.compiler.unsupported import UnsupportedError
from perfectplay.runtime.introspection import nested_codes

Definition = ast.FunctionDef | ast.Lambda

Comprehension = ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp

Start = tuple[str, int]  # A definition's name and first line.

_GAP = "\n\n\n"  # What the formatter leaves round a top-level definition, and never inside one.

known_texts: set[str] = set()
"""The source of the modules in which definitions were found. A process that gets functions by value needs it."""


def definition(function: FunctionType) -> Definition:
    """Return the syntax tree of a function. Raise UnsupportedError if its source is missing or has changed."""
    if is_overload(function):
        return _overload_definition(function.__code__, function.__globals__["__name__"])
    try:
        text, found = text_and_definition(function)
    except UnsupportedError:
        text = _on_its_own(function)
        if (alone := _definition_in(text, function.__code__)) is None:
            raise
        found = alone
    known_texts.add(text)
    return found


def text_and_definition(function: FunctionType) -> tuple[str, Definition]:
    """Return the source of the module that defines a function, and the function's syntax tree."""
    problem = "cannot be found"
    for text, is_own in _texts(function):
        if found := _definition_in(text, function.__code__):
            return text, found
        problem = "differs from the code that was loaded" if is_own else problem
    raise UnsupportedError(
        f"{function.__qualname__}, whose source {problem}", "define it in a file, and load that anew"
    )


def _texts(function: FunctionType) -> Iterator[tuple[str, bool]]:
    """Yield the source of each module that may define the function, and whether it is the function's own file."""
    file = function.__code__.co_filename
    if text := "".join(linecache.getlines(file, function.__globals__)):
        yield text, True
        linecache.checkcache(file)  # The file may have been edited and loaded again.
        yield "".join(linecache.getlines(file, function.__globals__)), True
    elif lines := _inspected(function):
        yield "".join(lines), True
    if not text and file == "<string>" and "-c" in sys.orig_argv[:-1]:
        yield sys.orig_argv[sys.orig_argv.index("-c") + 1], True
    yield from ((text, False) for text in sorted(known_texts))


def _inspected(function: FunctionType) -> list[str]:
    """Return the lines in which `inspect` finds a function. Those typed at the prompt are not cached by file name."""
    try:
        return inspect.findsource(function)[0]
    except (OSError, TypeError, IndexError):
        return []


def _on_its_own(function: FunctionType) -> str:
    """Return a module that has only the function's own lines, in their places.

    A notebook may run a cell as a module, while its file has that cell inside a function, or with lines that are not
    Python. The function's free variables become the parameters of one around it.
    """
    code, lines = function.__code__, _inspected(function)
    before = code.co_firstlineno - 1
    try:
        block = inspect.getblock(lines[before:])
    except (SyntaxError, tokenize.TokenError):
        return ""
    is_indented = bool(block) and block[0][:1].isspace()
    head = f"def _({', '.join(code.co_freevars)}):\n" if is_indented else ""
    return "\n" * (before - is_indented) + head + "".join(block)


def _start(code: CodeType) -> Start:
    return code.co_name, code.co_firstlineno


@functools.lru_cache(maxsize=1024)
def _overload_definition(code: CodeType, module: str) -> Definition:
    """Return the syntax tree of an overload. Only its own top-level statement is parsed, which is far quicker."""
    before = 0
    for part in "".join(linecache.getlines(code.co_filename, vars(sys.modules[module]))).split(_GAP):
        if (through := before + part.count("\n") + len(_GAP)) >= code.co_firstlineno:
            break
        before = through
    found = _located(_definitions("\n" * before + part)[_start(code)], code)
    assert found
    return found


@functools.lru_cache(maxsize=1024)
def _definition_in(text: str, code: CodeType) -> Definition | None:
    nodes, steps = _definitions(text).get(_start(code), []), _steps(code)
    recompiled = next((each for each in _codes(text).get(_start(code), []) if _steps(each) == steps), None)
    return recompiled and _located(nodes, recompiled)


def _located(nodes: list[Definition], code: CodeType) -> Definition | None:
    """Return the node of this code. Of several lambdas on a line, that is the innermost that spans its instructions."""
    if len(nodes) <= 1:
        return nodes[0] if nodes else None
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if None not in (a, b, c, d) and (c, d) != (0, 0)]
    holding = [
        node
        for node in nodes
        if isinstance(body := node.body, ast.expr)
        and all((node.lineno, node.col_offset) <= a and b <= (body.end_lineno, body.end_col_offset) for a, b in spans)
        and any((body.lineno, body.col_offset) <= a and b <= (body.end_lineno, body.end_col_offset) for a, b in spans)
        and [p.arg for p in node.args.posonlyargs + node.args.args] == list(code.co_varnames[: code.co_argcount])
    ]
    inner_lambdas = sum(isinstance(each, CodeType) and each.co_name == "<lambda>" for each in nested_codes(code)) - 1
    holding = [n for n in holding if sum(isinstance(each, ast.Lambda) for each in ast.walk(n.body)) == inner_lambdas]  # type: ignore[arg-type]
    return holding[0] if len(holding) == 1 else None


def _steps(code: CodeType) -> list[Any]:
    """Return a function's bytecode, without what depends on the module around it, such as how a method is loaded."""
    kept = [step for step in dis.get_instructions(code) if step.opname not in ("PUSH_NULL", "EXTENDED_ARG", "NOP")]
    steps: list[Any] = [code.co_varnames, code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount]
    for step in kept:
        if isinstance(step.argval, CodeType):
            steps.append(_steps(step.argval))
        elif step.opcode in dis.hasname:
            steps.append((step.opname.startswith("LOAD"), step.argval))
        elif step.opcode in dis.hasconst and isinstance(step.argval, frozenset):
            steps.append(sorted(map(repr, step.argval)))
        elif step.opcode in dis.hasjrel:
            steps.append((step.opname, sum(each.offset < step.argval for each in kept)))
        else:
            steps.append((step.opname, repr(step.argval)))
    return steps


@functools.lru_cache(maxsize=64)
def _tree(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError:
        return ast.Module([], [])


@functools.lru_cache(maxsize=256)
def _definitions(text: str) -> dict[Start, list[Definition]]:
    nodes: dict[Start, list[Definition]] = {}
    for node in ast.walk(_tree(text)):
        if isinstance(node, ast.FunctionDef):
            line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            nodes.setdefault((node.name, line), []).append(node)
        elif isinstance(node, ast.Lambda):
            nodes.setdefault(("<lambda>", node.lineno), []).append(node)
    return nodes


@functools.lru_cache(maxsize=32)
def _codes(text: str) -> dict[Start, list[CodeType]]:
    codes: dict[Start, list[CodeType]] = {}
    try:
        module = compile(_tree(text), "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError:
        return codes
    for code in nested_codes(module):
        codes.setdefault(_start(code), []).append(code)
    return codes


# Scopes.


class Bindings(NamedTuple):
    """The names that a function or comprehension binds or declares global, and whether it is a generator."""

    local: frozenset[str]
    declared_global: frozenset[str] = frozenset()
    is_generator: bool = False


@frozen(cache_hash=True)
class Scope:
    """One call of a function, or one evaluation of a comprehension."""

    path: int
    node: Definition | Comprehension = field(repr=False)
    py_func: Any  # The Python function whose globals and cells are visible.
    outer: Scope | None

    def owner_of(self, name: str) -> Scope | None:
        """Return the scope that binds a name, or None if it is not a variable of the code that is being compiled."""
        scope: Scope | None = self
        while scope and name not in (known := bindings(scope.node)).local:
            scope = None if name in known.declared_global else scope.outer
        return scope


@functools.lru_cache(maxsize=4096)
def bindings(node: Definition | Comprehension) -> Bindings:
    """Return the bindings of a function or a comprehension."""
    if isinstance(node, Comprehension):
        return Bindings(frozenset(name for clause in node.generators for name in bound_by(clause.target)))
    body = [node.body] if isinstance(node, ast.Lambda) else node.body
    own = [each for root in body for each in _own_nodes(root)]
    declared = [
        frozenset(name for each in own if isinstance(each, cls) for name in each.names)
        for cls in (ast.Global, ast.Nonlocal)
    ]
    names = {*_parameters(node), *(name for root in body for name in bound_by(root))}
    is_generator = any(isinstance(each, ast.Yield | ast.YieldFrom) for each in own)
    return Bindings(frozenset(names.difference(*declared)), declared[0], is_generator)


def positional_parameters(node: Definition) -> list[str]:
    """Return the names of the parameters that may be passed by position."""
    return [each.arg for each in node.args.posonlyargs + node.args.args]


def _parameters(node: Definition) -> list[str]:
    """Return the names of all of a function's parameters."""
    signature = node.args
    listed = [*signature.posonlyargs, *signature.args, signature.vararg, *signature.kwonlyargs, signature.kwarg]
    return [parameter.arg for parameter in listed if parameter]


def bound_by(root: ast.AST) -> Iterator[str]:
    """Yield the names that this code binds in its own scope."""
    for node in _own_nodes(root):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.MatchMapping(rest=str(name)):
                yield name
            case ast.FunctionDef() | ast.ClassDef() | ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
                if node.name:
                    yield node.name
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0]


def _own_nodes(root: ast.AST) -> list[ast.AST]:
    """Return the nodes under a root, except for the bodies of functions and classes, and comprehensions' targets."""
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
    """Return the names that a nested function may read from enclosing scopes, and those that it may assign."""
    nodes, own = list(ast.walk(node)), bindings(node).local
    assigned = {name for each in nodes if isinstance(each, ast.Nonlocal) for name in each.names} - own
    return sorted({each.id for each in nodes if isinstance(each, ast.Name)} - own), assigned
