"""Translates the expressions of a kernel or a helper."""

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from perfectplay.runtime.jit import arithmetic, calls, memory
from perfectplay.runtime.jit.emitter import FALSE, Emitter, Operand, Typed, Variables, number, packed
from perfectplay.runtime.jit.overloads import OVERLOADS
from perfectplay.runtime.jit.primitives import is_helper, outer_scope
from perfectplay.runtime.jit.types import BOOL, KernelType, Static, word_types


class Specialisation(NamedTuple):
    """A function that has been translated for certain types of arguments.

    It takes the heap and the words of its arguments. It returns whether it had enough memory, and its result's words.
    """

    symbol: str
    result: KernelType
    may_fail: bool
    returns_blocks: bool  # Whether the result may have new arrays or lists.

    @property
    def returned(self) -> str:
        """The LLVM type of what it returns."""
        return "{" + ", ".join(["i1", *word_types(self.result)]) + "}"

    def call(self, emitter: Emitter, arguments: Typed) -> tuple[Operand, Typed]:
        """Emit a call with a tuple of arguments. Return whether it had enough memory, and its result."""
        operands = ", ".join(["ptr %heap", *arguments.operands])
        both, count = emitter.emit(f"call {self.returned} {self.symbol}({operands})"), 1 + len(word_types(self.result))
        has_succeeded, *words = (emitter.emit(f"extractvalue {self.returned} {both}, {at}") for at in range(count))
        return has_succeeded, Typed(self.result, tuple(words))


Specialise = Callable[[Any, KernelType], Specialisation]
_signature = functools.cache(inspect.signature)


class ExpressionTranslator:
    """The variables of one function at the current point of its translation, and the emitter of its code."""

    def __init__(self, function: Any, specialise: Specialise) -> None:
        self.emitter = Emitter()
        self.variables: Variables = {}
        self._locals, self._outer = function.__code__.co_varnames, outer_scope(function)
        self._specialise = specialise

    def value(self, node: ast.expr) -> Typed:
        """Emit an expression."""
        emitter = self.emitter
        match node:
            case ast.Constant(value):
                return Typed(Static(value))
            case ast.Name(name) if name not in self._locals:
                return Typed(Static(self._outer[name]))
            case ast.Name(name) if name in self.variables:
                return self.variables[name]
            case ast.Name(name):
                raise TypeError(f"{name} is not assigned on every path that leads here, or has types that do not unify")
            case ast.Tuple(items):
                return packed(map(self.value, items))
            case ast.Attribute(owner, name):
                return calls.attribute(emitter, self.value(owner), name)
            case ast.Subscript(sequence, index):
                return memory.read(emitter, self.value(sequence), self.indices(index))
            case ast.BinOp(left, operation, right):
                return arithmetic.binary(emitter, type(operation), self.value(left), self.value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return number(BOOL, arithmetic.negated(emitter, self.condition(operand)))
            case ast.UnaryOp(operation, operand):
                return arithmetic.unary(emitter, type(operation), self.value(operand))
            case ast.BoolOp(operation, operands):
                return self._short_circuit(operation, operands, self.value)
            case ast.Compare(left, relations, rights):
                return self._chain(self.value(left), relations, rights)
            case ast.IfExp(test, then, otherwise):
                return emitter.choose(self.condition(test), lambda: self.value(then), lambda: self.value(otherwise))
            case ast.Call():
                return self._call(node)
        raise TypeError(f"a kernel cannot have the expression {ast.unparse(node)}")

    def condition(self, node: ast.expr) -> Operand:
        """Emit the truth of an expression."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node.op, node.values, lambda each: number(BOOL, self.condition(each))).word
        return calls.truth(self.emitter, self.value(node))

    def indices(self, node: ast.expr) -> list[Typed | memory.Span]:
        """Emit what is between the brackets of a subscript."""
        match node:
            case ast.Tuple(items):
                return [index for item in items for index in self.indices(item)]
            case ast.Slice(start, stop, None):
                return [memory.Span(*(self.value(bound) if bound else None for bound in (start, stop)))]
        return [self.value(node)]

    def _short_circuit(
        self, operation: ast.boolop, operands: Sequence[ast.expr], evaluate: Callable[[ast.expr], Typed]
    ) -> Typed:
        first = evaluate(operands[0])
        if len(operands) == 1:
            return first
        ways = [lambda: first, lambda: self._short_circuit(operation, operands[1:], evaluate)]
        then, otherwise = ways if isinstance(operation, ast.Or) else reversed(ways)
        return self.emitter.choose(calls.truth(self.emitter, first), then, otherwise)

    def _chain(self, left: Typed, relations: Sequence[ast.cmpop], rights: Sequence[ast.expr]) -> Typed:
        right = self.value(rights[0])
        holds = arithmetic.compare(self.emitter, type(relations[0]), left, right)
        if len(rights) == 1:
            return number(BOOL, holds)
        rest = functools.partial(self._chain, right, relations[1:], rights[1:])
        return self.emitter.choose(holds, rest, lambda: number(BOOL, FALSE))

    def _callee(self, node: ast.expr) -> tuple[Any, list[Typed]]:
        """Return the function that is called, and the owner if it is a method."""
        if not isinstance(node, ast.Attribute):
            return calls.known(self.value(node)), []
        owner = self.value(node.value)
        if method := calls.method(owner, node.attr):
            return method, [owner]
        return calls.known(calls.attribute(self.emitter, owner, node.attr)), []

    def _call(self, node: ast.Call) -> Typed:
        function, arguments = self._callee(node.func)
        arguments += map(self.value, node.args)
        named = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        if function in calls.BUILT_INS:
            return calls.BUILT_INS[function](self.emitter, *arguments, **named)
        if isinstance(function, type):
            return calls.construct(self.emitter, function, arguments, named)
        if function not in OVERLOADS and not is_helper(function):
            raise TypeError(f"a kernel cannot call {ast.unparse(node.func)}, which is not marked as a helper")
        return self._call_helper(OVERLOADS.get(function, function), arguments, named)

    def _call_helper(self, function: Any, arguments: list[Typed], named: Variables) -> Typed:
        signature = _signature(function)
        given = signature.bind(*arguments, **named).arguments
        every = packed(given.get(name, Typed(Static(each.default))) for name, each in signature.parameters.items())
        callee = self._specialise(function, every.type)
        has_succeeded, result = callee.call(self.emitter, every)
        if callee.may_fail:
            self.emitter.fail_unless(has_succeeded)
        self.emitter.allocations += callee.returns_blocks
        return result
