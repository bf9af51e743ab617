"""The translation of expressions. Each operand is evaluated once, and in Python's order."""

from __future__ import annotations

import ast
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from perfectplay.compiler import calls, operators
from perfectplay.compiler.flow import Arm, Label
from perfectplay.compiler.folding import fold, look_up
from perfectplay.compiler.functions import Closure, Consumer, Frame, FusedConsumer, consumed, stream
from perfectplay.compiler.llvm import Unreachable
from perfectplay.compiler.overloads import overload_for
from perfectplay.compiler.source import Comprehension, Definition, Scope, positional_parameters
from perfectplay.compiler.types import lists
from perfectplay.compiler.types.base import Body, Keywords, Value
from perfectplay.compiler.types.constants import FALSE, NONE, TRUE, Constant, constant
from perfectplay.compiler.types.ints import int_value
from perfectplay.compiler.types.sequences import Slice
from perfectplay.compiler.types.tuples import EMPTY, Record, record
from perfectplay.compiler.types.unions import OneOf, TaggedUnion
from perfectplay.compiler.unsupported import UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift",
    ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.MatMult: "matmul",
}  # fmt: skip
_RELATIONS: dict[type, str] = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_SIGNS: dict[type, str] = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}
_CONVERSIONS: dict[int, Any] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_MOST_SPREAD = 64


class Expressions(Frame):
    """The translator of the expressions and assignments in one scope."""

    def __init__(self, builder: Builder, scope: Scope) -> None:
        super().__init__(builder, scope)
        # The variable's name in `total = total + 1`, which is recorded with the assignment and not as a read.
        self.accumulator: ast.Name | None = None

    # Assignment.

    def assign(self, target: ast.expr, value: Value) -> None:
        """Emit the assignment of a value to a name, a subscript, or a tuple of targets."""
        builder = self.builder
        match target:
            case ast.Name(name):
                self.store(name, value)
            case ast.Tuple(parts) | ast.List(parts):
                star = next((at for at, part in enumerate(parts) if isinstance(part, ast.Starred)), None)
                with builder.inside(id(target)):
                    items = builder.unpack(value, len(parts)) if star is None else self.split(value, star, len(parts))
                for part, item in zip(parts, items, strict=True):
                    self.assign(part.value if isinstance(part, ast.Starred) else part, item)
            case ast.Subscript(owner, index):
                container, key = self.value(owner), self.value(index)
                with builder.inside(id(target)):
                    operators.change_item(builder, "__setitem__", container, key, value)
            case _:
                raise UnsupportedError(
                    f"an assignment to `{ast.unparse(target)}`", "make a new object, or use a variable"
                )

    def split(self, value: Value, star: int, count: int) -> list[Value]:
        """Unpack a value into `count` values, of which the one at `star` is a list of the remaining items."""
        builder, after = self.builder, count - 1 - star
        items = builder.apply(tuple, value)
        builder.guard(builder.icmp(builder.length(items), ">=", count - 1), "too few items to unpack")
        middle = operators.subscript(builder, items, constant(slice(star, -after or None)))
        ends = [operators.subscript(builder, items, constant(index)) for index in (*range(star), *range(-after, 0))]
        return [*ends[:star], lists.collect(builder, middle), *ends[star:]]

    # Conditions.

    def jump_unless(self, node: ast.expr, otherwise: Label, wanted: bool = True) -> None:
        """Emit a condition that falls through if its truth value is `wanted`, and otherwise jumps."""
        builder = self.builder
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                self.jump_unless(operand, otherwise, not wanted)
            case ast.BoolOp(operator, parts) if isinstance(operator, ast.And) == wanted:
                for part in parts:
                    self.jump_unless(part, otherwise, wanted)
            case ast.BoolOp(_, parts):
                decided = Label(builder)
                with decided.after():
                    for part in parts[:-1]:
                        self.jump_unless(part, decided, not wanted)
                    self.jump_unless(parts[-1], otherwise, wanted)
                decided.land()
            case _:
                value = self.value(node)
                with builder.inside((id(node), "truth")):
                    truth = builder.truth(value)
                    builder.if_then(builder.not_(truth) if wanted else truth, otherwise.jump, noted=True)

    def branch(self, test: ast.expr, then: Arm, otherwise: Arm) -> Value:
        """Emit `then` if the expression is true and `otherwise` if not, and join their values."""
        done, fails = Label(self.builder), Label(self.builder)
        with suppress(Unreachable):
            self.jump_unless(test, fails)
            done.jump(then() or NONE)
        with suppress(Unreachable):
            fails.land()
            done.jump(otherwise() or NONE)
        return done.land()

    # Values.

    def consume(self, node: ast.expr, consumer: Consumer) -> None:
        """Emit `consumer(value(node))`, once for each generator that the expression may give."""
        self.locate(node)
        with self.builder.inside(id(node)):
            is_fused = isinstance(consumer, FusedConsumer)
            if isinstance(node, ast.IfExp) and (is_fused or _may_be_generator(node)):
                arms = [lambda arm=arm: self.consume(arm, consumer) for arm in (node.body, node.orelse)]
                self.branch(node.test, *arms)
            elif isinstance(node, ast.Call):
                self.call(node, consumer)
            elif isinstance(node, ast.ListComp) and is_fused:
                consumer(self._generator(node))
            else:
                consumer(self.read_only_value(node))

    def for_each(self, node: ast.expr, body: Body) -> None:
        """Emit a loop over the value of an expression."""
        self.consume(node, lambda items: self.builder.for_each(items, body))

    def read_only_value(self, node: ast.expr) -> Value:
        """Emit an expression whose value will only be read, so that a list display needs no list."""
        if isinstance(node, ast.List) and not _has_star(node.elts):
            return record([self.value(part) for part in node.elts])
        return self.value(node)

    def value(self, node: ast.expr) -> Value:
        """Emit an expression, and return its value."""
        builder = self.builder
        self.locate(node)
        if isinstance(node, ast.Constant):
            return constant(node.value)
        if isinstance(node, ast.Name):
            return self.load(node.id, is_recorded=node is not self.accumulator)
        path, builder.path = builder.path, hash((builder.path, id(node)))
        try:
            return builder.usable(self._value(node))
        finally:
            builder.path = path

    def operands(self, node: ast.expr, *parts: ast.expr | None) -> list[Value]:
        """Emit the parts of a node in order, with None for each that is absent, and return to the node's location."""
        values = [self.value(part) if part else NONE for part in parts]
        self.locate(node)
        return values

    def _value(self, node: ast.expr) -> Value:
        builder = self.builder
        match node:
            case ast.Call():
                return self.call(node)
            case ast.Attribute(owner, name):
                return self._attribute(node, self._owner(owner), name)
            case ast.Subscript(owner, index):
                return operators.subscript(builder, *self.operands(node, owner, index))
            case ast.Slice(low, high, step):
                return Slice(slice).of(self.operands(node, low, high, step))
            case ast.BinOp(left, operator, right):
                return operators.binary(builder, OPERATORS[type(operator)], *self.operands(node, left, right))
            case ast.UnaryOp(ast.Not()):
                return self.branch(node, lambda: TRUE, lambda: FALSE)
            case ast.UnaryOp(sign, operand):
                return operators.unary(builder, _SIGNS[type(sign)], *self.operands(node, operand))
            case ast.BoolOp(operator, parts):
                return self._short_circuit(parts, isinstance(operator, ast.Or))
            case ast.Compare(left):
                return self._compare(node, self.value(left), 0)
            case ast.IfExp(test, then, otherwise):
                return self.branch(test, lambda: self.value(then), lambda: self.value(otherwise))
            case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts):
                return self._display(node, parts)
            case ast.Dict(keys, values):
                return self._dict(node, keys, values)
            case ast.GeneratorExp() | ast.ListComp() | ast.SetComp() | ast.DictComp():
                items = self._generator(node)
                self.locate(node)
                build = {ast.ListComp: list, ast.SetComp: set, ast.DictComp: dict}.get(type(node))
                return builder.apply(build, items) if build else items
            case ast.JoinedStr(parts):
                text = constant("")
                for position, part in enumerate(parts):
                    text = builder.binary("add", text, self.value(part)) if position else self.value(part)
                return text
            case ast.FormattedValue(inner, conversion, spec):
                value, given = self.operands(node, inner, spec)
                value = builder.apply(_CONVERSIONS[conversion], value) if conversion in _CONVERSIONS else value
                return builder.apply(format, value, given if spec else constant(""))
            case ast.Lambda():
                return self.closure(node)
            case ast.NamedExpr(target, inner):
                scope, value = self.scope, self.value(inner)
                while isinstance(scope.node, Comprehension) and scope.outer:
                    scope = scope.outer
                self.store(target.id, value, scope=scope)
                return value
        raise UnsupportedError(f"the expression `{ast.unparse(node)[:60]}`")

    def _owner(self, node: ast.expr) -> Value:
        """Emit the expression from which an attribute is taken, which may be `super()`."""
        match node:
            case ast.Call(ast.Name("super"), []) if self.load("super") == constant(super):
                cls, this = self.load("__class__"), self.load(self.scope.py_func.__code__.co_varnames[0])
                if not isinstance(this.type, Constant):
                    raise UnsupportedError("super() outside the game's own class", "name the base class's method")
                return look_up(self.builder, super, cls.type.value, this.type.value)
        return self.value(node)

    def _attribute(self, node: ast.expr, owner: Value, name: str) -> Value:
        self.locate(node)
        return operators.attribute(self.builder, owner, self.mangled(name))

    def mangled(self, name: str) -> str:
        """Return the name as Python mangles it inside a class, if it is private."""
        if not name.startswith("__") or name.endswith("__"):
            return name
        scopes = self.scope.py_func.__code__.co_qualname.split(".")
        classes = [each for each, after in zip(scopes, scopes[1:], strict=False) if "<locals>" not in (each, after)]  # noqa: RUF007
        return f"_{classes[-1].lstrip('_')}{name}" if classes and classes[-1].strip("_") else name

    def closure(self, node: Definition) -> Value:
        """Emit the definition of a nested function or lambda, which evaluates its defaults."""
        signature = node.args
        names = positional_parameters(node)
        pairs = [*zip(names[len(names) - len(signature.defaults) :], signature.defaults, strict=True)]
        pairs += [(each.arg, d) for each, d in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if d]
        typ = Closure(definition=node, scope=self.scope, defaulted=tuple(name for name, _ in pairs))
        return typ.of([self.value(default) for _, default in pairs])

    def call(self, node: ast.Call, consumer: Consumer | None = None, for_effect: bool = False) -> Value:
        """Emit a call expression. With `for_effect`, it is a statement, and its result is unused."""
        builder, function = self.builder, node.func
        if counted := self._ones_counted(node):
            number = int_value(builder.integer(self.value(counted)))
            return consumed(builder, builder.call_method(number, "bit_count"), consumer)
        method = function.attr if isinstance(function, ast.Attribute) else None
        callee = self._owner(function.value) if isinstance(function, ast.Attribute) else self.value(function)
        # Each class has its own method, so where the class varies, the method is looked up once that is known.
        class_varies = isinstance(callee.type, TaggedUnion | OneOf) and len(callee.type.classes) > 1
        if method and not class_varies:
            callee = self._attribute(function, callee, method)
        arguments, rest = self._arguments(node.args)
        named = self._keywords(node.keywords)
        self.locate(node)

        def finish(callee: Value, consumer: Consumer | None) -> Value:
            with builder.for_effect(for_effect):
                if rest is None:
                    return calls.call(builder, callee, arguments, named, consumer)
                return consumed(builder, calls.call_with_rest(builder, callee, arguments, rest, named), consumer)

        if method and class_varies:
            result = builder.dispatch(callee, lambda each: finish(self._attribute(node, each, method), None))
            result = consumed(builder, result, consumer)
        else:
            result = finish(callee, consumer)
        self.locate(node)
        return result

    def _ones_counted(self, node: ast.Call) -> ast.expr | None:
        """Return `number` if the call is `bin(number).count("1")`, which compiles to a population count."""
        match node:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("bin"), [number], []), "count"), [ast.Constant("1")], []):
                return number if self.load("bin") == constant(bin) and not isinstance(number, ast.Starred) else None
        return None

    def _arguments(self, nodes: list[ast.expr]) -> tuple[list[Value], Value | None]:
        """Emit the positional arguments. Return them, and a tuple of any whose number is not known."""
        builder, arguments, rest = self.builder, list[Value](), None
        for node in nodes:
            if not isinstance(node, ast.Starred):
                items = record([self.value(node)])
            else:
                with builder.inside(id(node)):
                    items = builder.apply(tuple, self.read_only_value(node.value))
                if isinstance(items.type, Constant) and len(items.type.value) <= _MOST_SPREAD:
                    items = record([constant(each, items.type.origin) for each in items.type.value])
            if rest is None and isinstance(items.type, Record):
                arguments += items.type.items(items)
            else:
                rest = items if rest is None else builder.binary("add", rest, items)
        return arguments, rest

    def _keywords(self, keywords: list[ast.keyword]) -> Keywords:
        named: Keywords = {}
        for keyword in keywords:
            if keyword.arg is not None:
                pairs = [(constant(keyword.arg), self.value(keyword.value))]
            elif isinstance(keyword.value, ast.Dict) and None not in keyword.value.keys:
                parts = zip(keyword.value.keys, keyword.value.values, strict=True)
                pairs = [(self.value(key), self.value(value)) for key, value in parts if key]
            else:
                pairs = [(NONE, NONE)]
            for key, value in pairs:
                if not isinstance(key.type, Constant) or key.type.cls is not str or key.type.value in named:
                    raise UnsupportedError("a call with ** of names that are not fixed", "name each argument")
                named[key.type.value] = value
        return named

    def _display(self, node: ast.expr, parts: list[ast.expr]) -> Value:
        builder = self.builder
        if _has_star(parts):
            items = EMPTY
            for part in parts:
                with builder.inside((id(part), "spread")):
                    if isinstance(part, ast.Starred):
                        more = builder.apply(tuple, self.read_only_value(part.value))
                    else:
                        more = record([self.value(part)])
                    self.locate(node)
                    items = more if items == EMPTY else builder.binary("add", items, more)
        else:
            items = record(self.operands(node, *parts))
        if isinstance(node, ast.Tuple):
            return items
        # Neither is folded: a list is usually there to be changed, and a set would not get Python's own order.
        return lists.collect(builder, items) if isinstance(node, ast.List) else builder.apply(overload_for(set), items)

    def _dict(self, node: ast.expr, keys: list[ast.expr | None], values: list[ast.expr]) -> Value:
        builder = self.builder
        if None not in keys:
            pairs = record([record(self.operands(node, *pair)) for pair in zip(keys, values, strict=True)])
            return fold(builder, dict, [pairs]) or builder.apply(overload_for(dict), pairs)
        made = builder.apply(overload_for(dict))
        for key, value in zip(keys, values, strict=True):
            more = record([record(self.operands(node, key, value))]) if key else self.value(value)
            builder.guard(bool(key) or all(issubclass(cls, dict) for cls in more.type.classes), "** of no dict")
            with builder.inside(id(value)):
                builder.call_method(made, "update", more)
        return made

    def _short_circuit(self, parts: list[ast.expr], stops_if: bool) -> Value:
        builder, done = self.builder, Label(self.builder)

        def stop_or_go_on(value: Value) -> None:
            truth = builder.truth(value)
            builder.if_then(truth if stops_if else builder.not_(truth), lambda: done.jump(value), noted=True)

        with suppress(Unreachable):
            for part in parts[:-1]:
                value = self.value(part)
                with builder.inside((id(part), "truth")):
                    builder.dispatch(value, stop_or_go_on)
            done.jump(self.value(parts[-1]))
        return done.land()

    def _compare(self, node: ast.Compare, left: Value, index: int) -> Value:
        builder, relation, operand = self.builder, node.ops[index], node.comparators[index]
        is_last = index + 1 == len(node.ops)
        is_only_searched = isinstance(relation, ast.In | ast.NotIn) and is_last
        if is_only_searched and isinstance(operand, ast.Set) and not _has_star(operand.elts):
            right = record(self.operands(node, *operand.elts))
            builder.require_hashable(record([left, right]))
        else:
            right = self.read_only_value(operand) if is_only_searched else self.value(operand)
        self.locate(node)
        with builder.inside(index):
            if isinstance(relation, ast.In | ast.NotIn):
                result = operators.contains(builder, right, left)
            elif isinstance(relation, ast.Is | ast.IsNot):
                result = operators.identical(builder, left, right)
            else:
                result = operators.compare(builder, _RELATIONS[type(relation)], left, right)
            result = operators.negation(builder, result) if isinstance(relation, ast.NotIn | ast.IsNot) else result
        if is_last:
            return result
        return builder.if_else(
            builder.truth(result), lambda: self._compare(node, right, index + 1), lambda: result, noted=True
        )

    def _generator(self, node: Comprehension) -> Value:
        builder = self.builder
        if any(clause.is_async for clause in node.generators):
            raise UnsupportedError("an async comprehension")
        # Python evaluates the first iterable at once, and the rest as they are needed.
        outermost = self.read_only_value(node.generators[0].iter)

        def feed(body: Body) -> None:
            with builder.inside(id(node)):
                self.locate(node)
                inner = Expressions(builder, Scope(builder.path, node, self.scope.py_func, self.scope))
                builder.for_each(outermost, lambda item: inner._visit(node, 0, item, body))

        return stream(builder, feed)

    def _visit(self, node: Comprehension, level: int, item: Value, body: Body) -> None:
        clause, passed = node.generators[level], Label(self.builder)
        with passed.after():
            self.locate(clause.target)
            self.assign(clause.target, item)
            for test in clause.ifs:
                self.jump_unless(test, passed)
            if level + 1 < len(node.generators):
                self.for_each(node.generators[level + 1].iter, lambda inner: self._visit(node, level + 1, inner, body))
            elif isinstance(node, ast.DictComp):
                body(record(self.operands(node, node.key, node.value)))
            else:
                body(self.value(node.elt))
        passed.land()


def _has_star(nodes: list[ast.expr]) -> bool:
    return any(isinstance(node, ast.Starred) for node in nodes)


def _may_be_generator(node: ast.expr) -> bool:
    if isinstance(node, ast.IfExp):
        return _may_be_generator(node.body) or _may_be_generator(node.orelse)
    return isinstance(node, ast.GeneratorExp | ast.Call)
