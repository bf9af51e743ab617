"""One inlined call: its names, and the translation of its expressions."""

import ast
import builtins
import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any

from perfectplay.compiler import calls, operators, prelude, sequences, source
from perfectplay.compiler.code import Label, Unreachable
from perfectplay.compiler.kinds import NONE, List, UnsupportedError, Value, constant, fields, python_class, record
from perfectplay.compiler.sequences import Body, Stream
from perfectplay.compiler.values import Machine, Merge, Variable

OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift",
    ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor",
}  # fmt: skip
_RELATIONS: dict[type, str] = {
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.Is: "is", ast.IsNot: "is not", ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip


class Closure:
    """A function, with the frame whose names it sees if it was defined inside another."""

    def __init__(self, node: source.Definition, home: Any, outer: "Frame | None", defaults: dict[str, Value]):
        self.node, self.home, self.outer, self.defaults = node, home, outer, defaults

    @classmethod
    def of(cls, function: FunctionType) -> "Closure":
        parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
        defaults = {p.name: constant(p.default) for p in parameters if p.default is not p.empty}
        return cls(source.definition(function), function, None, defaults)

    def bind(self, arguments: list[Value], named: dict[str, Value]) -> dict[str, Value]:
        signature = self.node.args
        positional = [parameter.arg for parameter in signature.posonlyargs + signature.args]
        bound = dict(zip(positional, arguments, strict=False))
        extra = arguments[len(positional) :]
        values = self.defaults | bound | named
        wanted = {*positional, *(parameter.arg for parameter in signature.kwonlyargs)}
        if signature.kwarg or set(values) != wanted or bound.keys() & named or (extra and not signature.vararg):
            raise UnsupportedError(f"a call of {self.home.__name__.lstrip('_')}() with these arguments")
        return values | ({signature.vararg.arg: record(extra)} if signature.vararg else {})


class Frame:
    """`home` is the Python function whose globals and cells are in sight. Statements are in a subclass."""

    def __init__(self, machine: Machine, home: Any = None, outer: "Frame | None" = None, active: Any = ()) -> None:
        self.machine, self.home, self.outer = machine, home, outer
        self.active = active  # The definitions being inlined, outermost first.
        self.names: dict[str, Value | Variable] = {}

    def run(self, closure: Closure, arguments: dict[str, Value], body: Body | None) -> Value:
        """Inlines a function. Given a `body`, runs that on each item that the function yields or returns."""
        raise NotImplementedError

    def apply(self, function: Callable[..., Any], *arguments: Value) -> Value:
        with self.machine.inside(id(function)):
            return self.call(constant(function), list(arguments), {})

    def call(self, callee: Value, arguments: list[Value], named: dict[str, Value], body: Body | None = None) -> Value:
        function, bound = calls.unbound(callee)
        arguments = bound + arguments
        if calls.is_pure(function) and operators.is_fixed(*arguments, *named.values()):
            result = operators.folded(self.machine, function, *arguments, **named)
        elif isinstance(function := calls.stand_in(function), FunctionType | Closure):
            closure = function if isinstance(function, Closure) else Closure.of(function)
            values = closure.bind(arguments, named)
            if body or not source.is_generator(closure.node):
                return self.run(closure, values, body)
            return constant(Stream(self.machine, lambda reader: self.run(closure, values, reader)))
        else:
            result = calls.call_built_in(self, function, arguments, named)
        if body:
            sequences.each(self.machine, result, body)
        return result

    def each(self, node: ast.expr, body: Body) -> None:
        """Loops over an expression, without making the sequence where that can be avoided."""
        with self.machine.inside(id(node)):
            if isinstance(node, ast.IfExp):
                arms = (lambda: self.each(node.body, body), lambda: self.each(node.orelse, body))
                self.machine.fork(self.condition(node.test), *arms)
            elif isinstance(node, ast.Call):
                self.call(*self._call_parts(node), body)
            else:
                sequences.each(
                    self.machine, self._tuple(node) if isinstance(node, ast.List) else self.value(node), body
                )

    def locate(self, node: ast.stmt | ast.expr) -> None:
        """Notes which line of the game is being translated, for messages."""
        if not prelude.owns(self.home):
            file = os.path.basename(self.home.__code__.co_filename)
            self.machine.place = f"in {self.home.__qualname__.rpartition('>.')[2]}, {file} line {node.lineno}"

    def assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            variable = self.names.get(target.id)
            if isinstance(variable, Variable):
                variable.store(value)
            else:
                self.names[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List) and any(isinstance(part, ast.Starred) for part in target.elts):
            self._assign_starred(target.elts, sequences.collect(self.machine, value))
        elif isinstance(target, ast.Tuple | ast.List):
            for part, item in zip(target.elts, sequences.unpack(self.machine, value, len(target.elts)), strict=True):
                self.assign(part, item)
        elif isinstance(target, ast.Subscript):
            sequences.set_item(self.machine, self.value(target.value), self.value(target.slice), value)
        else:
            raise UnsupportedError(f"an assignment to `{ast.unparse(target)}`")

    def _assign_starred(self, parts: list[ast.expr], items: Value) -> None:
        machine, star = self.machine, next(index for index, part in enumerate(parts) if isinstance(part, ast.Starred))
        enough = machine.test(machine.integer(machine.length(items)), ">=", len(parts) - 1)
        machine.require(enough, "too few items to unpack")
        for index, part in enumerate(parts):
            if isinstance(part, ast.Starred):
                end = constant(star + 1 - len(parts) or None)
                self.assign(part.value, sequences.sliced(machine, items, constant(star), end))
            else:
                self.assign(part, sequences.item_at(machine, items, constant(index - len(parts) * (index > star))))

    def closure(self, node: source.Definition) -> Value:
        signature = node.args
        names = [parameter.arg for parameter in signature.posonlyargs + signature.args][::-1]
        pairs = [*zip(names, signature.defaults[::-1], strict=False)]
        pairs += [
            (p.arg, default) for p, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if default
        ]
        return constant(Closure(node, self.home, self, {name: self.value(default) for name, default in pairs}))

    def condition(self, node: ast.expr) -> Any:
        if isinstance(node, ast.BoolOp):
            return self.machine.truth(self._short_circuit(node, lambda part: self.machine.flag(self.condition(part))))
        return self.machine.truth(self.value(node))

    def value(self, node: ast.expr) -> Value:
        self.locate(node)
        with self.machine.inside(id(node)):
            return self._value(node)

    def _value(self, node: ast.expr) -> Value:
        machine = self.machine
        match node:
            case ast.Constant(value):
                return constant(value)
            case ast.Name(name):
                return self._look_up(name)
            case ast.Attribute(ast.Call(ast.Name("super"), []), name):
                owner_class, this = self._look_up("__class__"), self._look_up(self.home.__code__.co_varnames[0])
                if not operators.is_fixed(this):
                    raise UnsupportedError("super() outside the game's own class")
                return calls.attribute(self, operators.folded(machine, super, owner_class, this), name)
            case ast.Call(ast.Attribute(ast.Call(ast.Name("bin"), [number]), "count"), [ast.Constant("1")]):
                return self.apply(prelude.METHODS["bit_count"], self.value(number))
            case ast.Attribute(owner, name):
                if name.startswith("__") and not name.endswith("__") and "." in self.home.__qualname__:
                    name = f"_{self.home.__qualname__.split('.')[-2].lstrip('_')}{name}"
                return calls.attribute(self, self.value(owner), name)
            case ast.Subscript(owner, ast.Slice() as part):
                return self._slice(self.value(owner), part)
            case ast.Subscript(owner, index):
                return calls.subscript(self, self.value(owner), self.value(index))
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return operators.binary(self, OPERATORS[type(operator)], self.value(left), self.value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return operators.negation(machine, machine.flag(self.condition(operand)))
            case ast.UnaryOp(operator, operand):
                name, sign = {ast.USub: ("mul", -1), ast.UAdd: ("mul", 1), ast.Invert: ("xor", -1)}[type(operator)]
                return operators.unary(self, name, sign, self.value(operand))
            case ast.BoolOp():
                return self._short_circuit(node, self.value)
            case ast.Compare(left, relations, operands):
                return self._compare(self.value(left), relations, operands)
            case ast.IfExp(test, then, otherwise):
                return machine.choose(self.condition(test), lambda: self.value(then), lambda: self.value(otherwise))
            case ast.Tuple():
                return self._tuple(node)
            case ast.List():
                return sequences.collect(machine, self._tuple(node))
            case ast.GeneratorExp():
                return self._generator(node)
            case ast.ListComp():
                return sequences.collect(machine, self._generator(node))
            case ast.Call():
                return self.call(*self._call_parts(node))
            case ast.Lambda():
                return self.closure(node)
            case ast.NamedExpr(target, inner) if isinstance(self.names.get(target.id), Variable):
                result = self.value(inner)
                self.assign(target, result)
                return result
        raise UnsupportedError(f"the expression `{ast.unparse(node)[:60]}`")

    def _look_up(self, name: str) -> Value:
        frame: Frame | None = self
        while frame:
            if (found := frame.names.get(name)) is not None:
                return found.load() if isinstance(found, Variable) else found
            frame = frame.outer
        cells = dict(zip(self.home.__code__.co_freevars, self.home.__closure__ or (), strict=True))
        if name in cells:
            return operators.folded(self.machine, lambda: cells[name].cell_contents)
        for scope in (self.home.__globals__, vars(builtins)):
            if name in scope:
                return constant(scope[name])
        raise self.machine.bail(f"the undefined name {name}")

    def _call_parts(self, node: ast.Call) -> tuple[Value, list[Value], dict[str, Value]]:
        callee, arguments = self.value(node.func), []
        transposes = getattr(callee.kind, "value", None) is zip and len(node.args) == 1
        for argument in node.args:
            if not isinstance(argument, ast.Starred):
                arguments.append(self.value(argument))
            elif transposes:
                callee = constant(prelude.transposed)
                arguments.append(sequences.as_tuple(self.machine, self.value(argument.value)))
            elif (items := fields(self.value(argument.value))) is not None:
                arguments += items
            else:
                raise UnsupportedError("a call with * of a sequence whose length may change")
        if any(keyword.arg is None for keyword in node.keywords):
            raise UnsupportedError("a call with **")
        return callee, arguments, {keyword.arg or "": self.value(keyword.value) for keyword in node.keywords}

    def _tuple(self, node: ast.Tuple | ast.List | ast.Set) -> Value:
        if not any(isinstance(part, ast.Starred) for part in node.elts):
            return record([self.value(part) for part in node.elts])
        items = sequences.new_list(self.machine)
        for part in node.elts:
            if isinstance(part, ast.Starred):
                self.each(part.value, lambda item: sequences.append(self.machine, items, item))
            else:
                sequences.append(self.machine, items, self.value(part))
        return sequences.sealed(self.machine, items)

    def _slice(self, owner: Value, part: ast.Slice) -> Value:
        low, high, step = (
            self.value(bound) if bound else constant(None) for bound in (part.lower, part.upper, part.step)
        )
        if step.kind == NONE:
            return sequences.sliced(self.machine, owner, low, high)
        if part.lower or part.upper:
            self.machine.require(self.machine.test(self.machine.integer(step), ">", 0), "a backward slice with bounds")
            owner = sequences.sliced(self.machine, owner, low, high)
        build = sequences.collect if python_class(self.machine.present(owner).kind) is list else sequences.as_tuple
        return build(self.machine, self.apply(prelude.stepped, owner, step))

    def _short_circuit(self, node: ast.BoolOp, evaluate: Callable[[ast.expr], Value]) -> Value:
        machine, merge = self.machine, Merge(self.machine)

        def stop_at(value: Value) -> None:
            decides = value if isinstance(node.op, ast.Or) else operators.negation(machine, value)
            machine.when(machine.truth(decides), lambda: merge.give(value))

        with suppress(Unreachable):
            for part in node.values[:-1]:
                stop_at(evaluate(part))
            merge.give(evaluate(node.values[-1]))
        return merge.result()

    def _compare(self, left: Value, relations: list[ast.cmpop], operands: list[ast.expr]) -> Value:
        relation, node = _RELATIONS[type(relations[0])], operands[0]
        searched = relation.endswith("in") and isinstance(node, ast.List | ast.Set)
        right = self._tuple(node) if searched else self.value(node)  # type: ignore[arg-type]
        result = operators.compare(self, relation, left, right)
        if len(relations) == 1:
            return result
        rest = (lambda: self._compare(right, relations[1:], operands[1:]), lambda: constant(False))
        return self.machine.choose(self.machine.truth(result), *rest)

    def _generator(self, node: ast.GeneratorExp | ast.ListComp) -> Value:
        machine, first = self.machine, node.generators[0].iter
        # Python evaluates the first iterable at once, and the rest as they are needed.
        outermost = self._tuple(first) if isinstance(first, ast.List) else self.value(first)

        def feed(body: Body) -> None:
            scope = type(self)(machine, self.home, self, self.active)

            def visit(level: int, item: Value) -> None:
                clause, passed = node.generators[level], Label(machine)
                scope.assign(clause.target, item)
                with passed.after():
                    for test in clause.ifs:
                        machine.fork(scope.condition(test), lambda: None, passed.jump)
                    if level + 1 < len(node.generators):
                        scope.each(node.generators[level + 1].iter, lambda inner: visit(level + 1, inner))
                    else:
                        body(scope.value(node.elt))
                passed.land()

            with machine.inside(id(node)):
                sequences.each(machine, outermost, lambda item: visit(0, item))

        return constant(Stream(machine, feed))

    def augmented(self, name: str, old: Value, change: Value) -> Value:
        """The result of `old += change` and its like. A list changes in place."""
        if python_class(self.machine.present(old).kind) is not list:
            return operators.binary(self, name, old, change)
        if name != "add" or not isinstance(old.kind, List):
            raise UnsupportedError("this change to a list")
        self.apply(prelude.extend, old, change)
        return old
