"""Bounds on the margin at the end of a game, read from the source of its `payoffs`.

The winner plays for the largest win before the quickest. To prove by search that there is no larger win, every move of
the winner's must be followed to the end. But most games pay one of a few constants, and then the source shows it.
"""

import ast
import inspect
import math
import operator
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import product
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any

from perfectplay.alphabeta.proof import margin_in
from perfectplay.compiler.source import definition
from perfectplay.compiler.unsupported import UnsupportedError
from perfectplay.rules.numbers import NumberError, Numbers
from perfectplay.rules.views.base import View
from perfectplay.runtime.numbers import Number

_MOST_VALUES, _MOST_STEPS = 1000, 200
_OPERATORS: dict[type, Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.USub: operator.neg,
}
# These bind names in other ways than by assignment, or change what `return` means.
_UNREAD = (
    *(ast.Global, ast.Nonlocal, ast.alias, ast.ExceptHandler, ast.pattern),
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Yield, ast.YieldFrom),
)
# These give the same at each look-up. A property or another descriptor might not.
_STEADY_DESCRIPTORS = (FunctionType, staticmethod, classmethod, MemberDescriptorType, cached_property)


class _UnknownValuesError(Exception):
    """The source does not limit an expression to a few constants."""


def greatest_margin(view: View, player: int) -> Number:
    """Return a margin that no play, endless or not, can exceed for this player. It is infinite if none is known."""
    if view.methods.has_rewards or view.endless_signs:
        return math.inf
    numbers = Numbers(2, wanted=False)
    try:
        pairs = {(1, -1), (-1, 1)} if view.is_won_or_lost else _possible_payoffs(view)
        if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
            return math.inf
        ends = [tuple(map(numbers.read, pair)) for pair in pairs]
    except (_UnknownValuesError, UnsupportedError, NumberError):
        return math.inf
    return max(margin_in(totals, player) for totals in [*ends, view.numbers.vectors[view.endless]])


def _possible_payoffs(view: View) -> set[Any]:
    usages = view.dependencies.usages
    changing = {name for usage in usages for name in usage.assigned}
    if any(usage.may_set_by_name for usage in usages):
        changing |= view.dependencies.texts()
    return _Reader(view.methods.payoffs, changing, []).returned()


class _Reader:
    """A reader of one function, which lists all the numbers and tuples that an expression may give, and perhaps more.

    It takes every branch as possible. None is left out, since no number can come of it. `changing` has the names of the
    globals and attributes that the rules may assign to. `steps` is shared among the readers of one analysis, and ends
    it if definitions go round in a circle.
    """

    def __init__(self, callee: object, changing: set[str], steps: list[ast.expr]) -> None:
        function = callee.__func__ if isinstance(callee, MethodType) else callee
        if not isinstance(function, FunctionType):
            raise _UnknownValuesError
        self._function, self._tree, self._steps = function, definition(function), steps
        self._changing = changing
        self._owner = callee.__self__ if isinstance(callee, MethodType) else None
        self._nodes = list(ast.walk(self._tree))[1:]
        if any(isinstance(node, _UNREAD) for node in self._nodes):
            raise _UnknownValuesError

    def returned(self) -> set[Any]:
        if isinstance(self._tree, ast.Lambda):
            return self._values(self._tree.body)
        return self._union(node.value for node in self._nodes if isinstance(node, ast.Return) and node.value)

    def _union(self, expressions: Iterable[ast.expr]) -> set[Any]:
        return {value for expression in expressions for value in self._values(expression)}

    def _combinations(self, expressions: Iterable[ast.expr]) -> set[Any]:
        choices = [self._values(expression) for expression in expressions]
        if math.prod(map(len, choices)) > _MOST_VALUES:
            raise _UnknownValuesError
        return set(product(*choices))

    def _values(self, expression: ast.expr) -> set[Any]:
        self._steps.append(expression)
        if len(self._steps) > _MOST_STEPS:
            raise _UnknownValuesError
        match expression:
            case ast.Constant(value=value):
                return _constant(value)
            case ast.Tuple(elts=items):
                return self._combinations(items)
            case ast.Compare() | ast.UnaryOp(op=ast.Not()):
                return {0, 1}
            case ast.IfExp(body=first, orelse=second):
                return self._union([first, second])
            case ast.BoolOp(values=options):
                return self._union(options)
            case ast.Subscript(value=ast.Tuple(elts=options)) if not isinstance(expression.slice, ast.Slice):
                return self._union(options)
            case ast.Subscript(value=ast.Dict(keys=keys, values=options)) if all(keys):
                return self._union(options)
            case ast.UnaryOp(op=op, operand=operand):
                return self._computed(op, [operand])
            case ast.BinOp(op=op, left=left, right=right):
                return self._computed(op, [left, right])
            case ast.Call(func=callee):
                return _Reader(self._fixed(callee), self._changing, self._steps).returned()
            case ast.Name(id=name) if name in self._locals:
                return self._union(self._assigned(name))
        return _constant(self._fixed(expression))

    def _computed(self, op: ast.AST, operands: list[ast.expr]) -> set[Any]:
        combinations = self._combinations(operands)
        if type(op) not in _OPERATORS or any(isinstance(value, tuple) for each in combinations for value in each):
            raise _UnknownValuesError
        return {_OPERATORS[type(op)](*each) for each in combinations}

    @property
    def _locals(self) -> tuple[str, ...]:
        code = self._function.__code__
        return code.co_varnames + code.co_cellvars + code.co_freevars

    def _bindings(self, name: str) -> list[ast.AST]:
        """Return the parameters and the targets that give this name a value."""
        parameters = [node for node in self._nodes if isinstance(node, ast.arg) and node.arg == name]
        names = [node for node in self._nodes if isinstance(node, ast.Name) and node.id == name]
        return [*parameters, *(node for node in names if isinstance(node.ctx, ast.Store))]

    def _assigned(self, name: str) -> list[ast.expr]:
        """Return all the expressions that are assigned to a local name, which must get its values in no other way."""
        statements = [node for node in self._nodes if isinstance(node, ast.Assign)]
        value_of: dict[ast.AST, ast.expr] = {target: each.value for each in statements for target in each.targets}
        bindings = self._bindings(name)
        if name in self._function.__code__.co_freevars or not all(each in value_of for each in bindings):
            raise _UnknownValuesError
        return [value_of[each] for each in bindings]

    def _fixed(self, expression: ast.expr) -> object:
        """Return the object that a global name, or an attribute of `self`, stands for throughout a search."""
        code = self._function.__code__
        match expression:
            case ast.Name(id=name) | ast.Attribute(attr=name) if name in self._changing:
                raise _UnknownValuesError
            case ast.Name(id=name) | ast.Attribute(attr=name) if name.startswith("__"):  # Python may have mangled it.
                raise _UnknownValuesError
            case ast.Name(id=name) if name not in self._locals and name in self._function.__globals__:
                return self._function.__globals__[name]
            case ast.Attribute(value=ast.Name(id=name), attr=attribute) if self._owner is not None:
                if code.co_argcount and name == code.co_varnames[0] and len(self._bindings(name)) == 1:
                    return _steady_attribute(self._owner, attribute)
        raise _UnknownValuesError


def _steady_attribute(owner: object, name: str) -> object:
    """Return an attribute that is stored, and not worked out anew at each look-up."""
    try:
        stored, value = inspect.getattr_static(owner, name), getattr(owner, name)
    except Exception:  # The search will meet the fault itself, if it matters.
        raise _UnknownValuesError from None
    if stored is not value and not isinstance(stored, _STEADY_DESCRIPTORS):
        raise _UnknownValuesError
    return value


def _constant(value: object) -> set[Any]:
    if value is None:
        return set()
    if not all(type(each) in (int, bool, float) for each in (value if type(value) is tuple else [value])):
        raise _UnknownValuesError
    return {value}
