"""Translates a kernel, and each helper that it calls, once for each combination of the types of their arguments."""

import ast
import functools
import linecache
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

from perfectplay.errors import Error
from perfectplay.runtime.introspection import nested_codes
from perfectplay.runtime.jit import arithmetic, calls, memory
from perfectplay.runtime.jit.emitter import (
    FALSE,
    NOTHING,
    TRUE,
    Arm,
    CodeBlock,
    Operand,
    Typed,
    common_types,
    lowered,
    number,
)
from perfectplay.runtime.jit.expressions import ExpressionTranslator, Specialisation, Specialise
from perfectplay.runtime.jit.types import INT, KernelType, TupleType


class KernelModule:
    """The LLVM functions of one kernel."""

    def __init__(self) -> None:
        self.definitions = [calls.DECLARATIONS, memory.RUNTIME]
        self._made: dict[tuple[Any, KernelType], Specialisation] = {}

    def specialise(self, function: Any, arguments: KernelType) -> Specialisation:
        """Translate a function for a type of the tuple of its arguments, unless that has been done."""
        if (function, arguments) not in self._made:
            translator = _StatementTranslator(function, self.specialise)
            made, text = translator.function(arguments, lambda: f'@"{function.__name__}.{len(self._made)}"')
            self._made[function, arguments] = made
            self.definitions.append(text)
        return self._made[function, arguments]


def _definition(function: Any) -> ast.FunctionDef:
    """Return the syntax tree of a function. It must be that of the code that was loaded, which the cache goes by."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    nodes, codes = _parsed("".join(linecache.getlines(code.co_filename, function.__globals__)))
    if code.co_firstlineno not in nodes or (code not in codes and code not in _importable_codes(function)):
        raise Error(f"{code.co_filename} is missing, or has changed since it was loaded; start the program again")
    return nodes[code.co_firstlineno]


def _importable_codes(function: Any) -> list[CodeType]:
    """Return the code that importing a function's module would give now.

    That may differ from what its source compiles to, since Python keeps its `.pyc` files through a bug-fix release.
    """
    spec = function.__globals__.get("__spec__")
    return nested_codes(spec.loader.get_code(spec.name)) if spec and hasattr(spec.loader, "get_code") else []


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> tuple[dict[int, ast.FunctionDef], list[CodeType]]:
    """Return a module's functions by their first lines, and all the code that it compiles to."""
    tree = ast.parse(text)
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    nodes = {min([node.lineno, *(each.lineno for each in node.decorator_list)]): node for node in functions}
    return nodes, nested_codes(compile(tree, "", "exec", dont_inherit=True))


class _StatementTranslator(ExpressionTranslator):
    """The translation of one function. Each method for statements returns whether control can pass their end."""

    def __init__(self, function: Any, specialise: Specialise) -> None:
        super().__init__(function, specialise)
        self._code, self._node = function.__code__, _definition(function)
        self._returns: list[tuple[CodeBlock, Typed]] = []
        self._breaks: list[Arm] = []
        self._continues: list[Arm] = []

    def function(self, arguments: KernelType, new_symbol: Callable[[], str]) -> tuple[Specialisation, str]:
        """Return how to call the function with arguments of this type, and its IR."""
        emitter = self.emitter
        parameters = emitter.fresh(arguments)
        names = self._code.co_varnames[: self._code.co_argcount + self._code.co_kwonlyargcount]
        if len(names) != len(parameters.items):
            raise TypeError(f"{self._code.co_name} takes {len(names)} arguments, not {len(parameters.items)}")
        self.variables = dict(zip(names, parameters.items, strict=True))
        if self._statements(self._node.body):
            self._returns.append((emitter.block, NOTHING))
        result = emitter.join_values(self._returns)
        if emitter.allocations:
            memory.release(emitter, [result])
        returns_blocks = bool(emitter.allocations and memory.addresses_in([result]))
        made = Specialisation(new_symbol(), result.type, emitter.may_fail, returns_blocks)
        returned = "poison"
        for index, operand in enumerate(["i1 true", *result.operands]):
            returned = emitter.emit(f"insertvalue {made.returned} {returned}, {operand}, {index}")
        emitter.do(f"ret {made.returned} {returned}")
        head = f"define internal {made.returned} {made.symbol}({', '.join(['ptr %heap', *parameters.operands])})"
        failure = f"failure:\nret {made.returned} zeroinitializer"
        return made, f"{head} #0 {{\n{emitter.text()}\n{failure}\n}}"

    def _here(self) -> Arm:
        return Arm(self.emitter.block, dict(self.variables))

    def _go_on_from(self, arms: Sequence[Arm]) -> bool:
        if arms:
            self.variables = self.emitter.join(arms)
        return bool(arms)

    def _statements(self, nodes: Sequence[ast.stmt]) -> bool:
        for node in nodes:
            try:
                if not self._statement(node):
                    return False
            except Exception as error:
                error.add_note(f"while compiling line {node.lineno} of {self._code.co_filename}")
                raise
        return True

    def _statement(self, node: ast.stmt) -> bool:
        match node:
            case ast.Pass():
                pass
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                result = self.value(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target, _, value) if value:
                self._assign(target, self.value(value))
            case ast.AugAssign(ast.Subscript(container, index), operation, value):
                sequence, indices = self.value(container), self.indices(index)
                old = memory.read(self.emitter, sequence, indices)
                new = arithmetic.binary(self.emitter, type(operation), old, self.value(value))
                memory.write(self.emitter, sequence, indices, new)
            case ast.AugAssign(target, operation, value):
                self._assign(target, self.value(ast.BinOp(target, operation, value)))
            case ast.If():
                return self._if(node)
            case ast.While(test, _, []):
                return self._loop(node, lambda: self.condition(test), lambda: None)
            case ast.For(orelse=[]):
                return self._for(node)
            case ast.Break() | ast.Continue():
                (self._breaks if isinstance(node, ast.Break) else self._continues).append(self._here())
                return False
            case ast.Return(value):
                result = self.value(value) if value else NOTHING
                self._returns.append((self.emitter.block, result))
                return False
            case ast.Raise(ast.Name("MemoryError")):
                self.emitter.may_fail = True
                self.emitter.do("br label %failure")
                return False
            case _:
                raise TypeError(f"a kernel cannot have the statement {ast.unparse(node).splitlines()[0]}")
        return True

    def _assign(self, target: ast.expr, value: Typed) -> None:
        match target:
            case ast.Name(name):
                self.variables[name] = lowered(value)
            case ast.Tuple(targets):
                for each, item in zip(targets, lowered(value).items, strict=True):
                    self._assign(each, item)
            case ast.Subscript(sequence, index):
                memory.write(self.emitter, self.value(sequence), self.indices(index), value)
            case _:
                raise TypeError(f"a kernel cannot assign to {ast.unparse(target)}")

    def _if(self, node: ast.If) -> bool:
        condition = self.condition(node.test)
        if condition in (TRUE, FALSE):
            return self._statements(node.body if condition == TRUE else node.orelse)
        before, arms = self.variables, []
        for block, body in zip(self.emitter.branch(condition), (node.body, node.orelse), strict=True):
            self.emitter.block, self.variables = block, dict(before)
            if self._statements(body):
                arms.append(self._here())
        return self._go_on_from(arms)

    def _for(self, node: ast.For) -> bool:
        """Translate a loop over a range, or over the indices of a sequence. Two hidden variables hold its state."""
        emitter, counter, kept = self.emitter, f"counter {node.lineno}", f"sequence {node.lineno}"
        match node.iter:
            case ast.Call(ast.Name("range"), arguments):
                bounds, sequence = [emitter.integer(self.value(each)) for each in arguments], None
            case _:
                sequence = self.variables[kept] = lowered(self.value(node.iter))
                if isinstance(sequence.type, TupleType):
                    return self._unrolled(node, sequence.items)
                bounds = [memory.length(emitter, sequence).word]
        start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        self.variables[counter] = number(INT, start)

        def has_more() -> Operand:
            rises, index = emitter.emit(f"icmp sgt i64 {step}, 0"), self.variables[counter].word
            below, above = (emitter.emit(f"icmp {predicate} i64 {index}, {stop}") for predicate in ("slt", "sgt"))
            return emitter.emit(f"select i1 {rises}, i1 {below}, i1 {above}")

        def take_next() -> None:
            index = self.variables[counter]
            self.variables[counter] = number(INT, emitter.emit(f"add nsw i64 {index.word}, {step}"))
            self._assign(node.target, index if sequence is None else memory.read(emitter, sequence, [index]))

        goes_on = self._loop(node, has_more, take_next, counter)
        self.variables.pop(kept, None)
        return goes_on

    def _unrolled(self, node: ast.For, items: list[Typed]) -> bool:
        """Translate a loop's body once for each item of a tuple."""
        outer, self._breaks = (self._breaks, self._continues), []
        for item in items:
            self._assign(node.target, item)
            if not self._body(node.body):
                break
        else:
            self._breaks.append(self._here())
        leaving, (self._breaks, self._continues) = self._breaks, outer
        return self._go_on_from(leaving)

    def _loop(
        self, node: ast.For | ast.While, test: Callable[[], Operand], begin: Callable[[], None], *hidden: str
    ) -> bool:
        """Translate a loop, repeatedly until the variables that it assigns have the same types at both its ends."""
        emitter, before, outer = self.emitter, self._here(), (self._breaks, self._continues)
        names = (each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store))
        assigned = {*names, *hidden}
        unchanged = {name: value for name, value in before.variables.items() if name not in assigned}
        types = {name: value.type for name, value in before.variables.items() if name in assigned}
        roll_back, returns = emitter.checkpoint(), len(self._returns)
        while True:
            header, carried = emitter.new_block(), {name: emitter.fresh(typ) for name, typ in types.items()}
            entering = emitter.jump(before, header, types)
            emitter.block, self.variables, self._breaks = header, unchanged | carried, []
            repeating = self._iteration(node.body, test, begin)
            if (settled := common_types(types, repeating)) == types:
                break
            types = settled
            roll_back()
            del self._returns[returns:]
        emitter.define(header, carried, [entering, *(emitter.jump(arm, header, types) for arm in repeating)])
        leaving, (self._breaks, self._continues) = self._breaks, outer
        return self._go_on_from(leaving)

    def _iteration(self, body: list[ast.stmt], test: Callable[[], Operand], begin: Callable[[], None]) -> list[Arm]:
        """Translate a loop's test and body, and return the arm that goes back to the test, if there is one."""
        if (condition := test()) != TRUE:
            self.emitter.block, leaving = self.emitter.branch(condition)
            self._breaks.append(Arm(leaving, dict(self.variables)))
        begin()
        return [self._here()] if self._body(body) else []

    def _body(self, body: list[ast.stmt]) -> bool:
        """Translate a loop's body, and free what it has allocated and no longer needs."""
        self._continues, allocations = [], self.emitter.allocations
        if self._statements(body):
            self._continues.append(self._here())
        goes_on = self._go_on_from(self._continues)
        if goes_on and self.emitter.allocations > allocations:
            memory.release(self.emitter, self.variables.values())
        return goes_on
