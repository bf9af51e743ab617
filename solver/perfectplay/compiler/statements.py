"""Translates the statements of an inlined function."""

import ast
from collections.abc import Callable
from contextlib import suppress

from perfectplay.compiler import prelude, source
from perfectplay.compiler.code import Label, Unreachable
from perfectplay.compiler.frames import OPERATORS, Closure, Frame
from perfectplay.compiler.kinds import UnsupportedError, Value, constant
from perfectplay.compiler.sequences import Body
from perfectplay.compiler.values import Merge, Variable

_DEEPEST_PATH = 400


class Function(Frame):
    _result: Merge
    _reader: Body | None  # Takes what the function yields, or each item of what it returns.
    _yields: bool
    _loops: list[tuple[Label, Label]]  # Where `continue` and `break` go.

    def run(self, closure: Closure, arguments: dict[str, Value], body: Body | None) -> Value:
        machine, node = self.machine, closure.node
        recursive = node in self.active and not prelude.owns(closure.home)
        if recursive or len(machine.path) > _DEEPEST_PATH:
            raise UnsupportedError(f"recursion in {closure.home.__name__}()")
        frame = Function(machine, closure.home, closure.outer, (*self.active, node))
        frame._result, frame._reader, frame._loops = Merge(machine), body, []
        frame._yields = source.is_generator(node)
        frame.names = {name: Variable(machine, (machine.path, id(node), name)) for name in source.variables(node)}
        place = machine.place
        with suppress(Unreachable):
            for name, value in arguments.items():
                frame.assign(ast.Name(name), value)
            if isinstance(node, ast.Lambda):
                frame._return(node.body)
            else:
                frame._block(node.body)
                frame._return(None)
        result = frame._result.result()
        machine.place = place
        return result

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.locate(statement)
            with self.machine.inside(id(statement)):
                self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        machine = self.machine
        match node:
            case ast.Pass() | ast.AnnAssign(value=None):
                pass
            case ast.Expr(ast.Yield(value)) if self._reader:
                self._reader(self.value(value) if value else constant(None))
            case ast.Expr(ast.YieldFrom(value)) if self._reader:
                self.each(value, self._reader)
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                result = self.value(value)
                for target in targets:
                    self.assign(target, result)
            case ast.AnnAssign(target, _, value) if value:
                self.assign(target, self.value(value))
            case ast.AugAssign(target, operator, value) if type(operator) in OPERATORS and _repeatable(target):
                self.assign(target, self.augmented(OPERATORS[type(operator)], self.value(target), self.value(value)))
            case ast.If(test, then, otherwise):
                machine.fork(self.condition(test), lambda: self._block(then), lambda: self._block(otherwise))
            case ast.For() | ast.While():
                self._loop(node)
            case ast.Continue():
                self._loops[-1][0].jump()
            case ast.Break():
                self._loops[-1][1].jump()
            case ast.Return(value):
                self._return(value)
            case ast.FunctionDef(name, decorator_list=[]) if name not in self.names:
                self.names[name] = self.closure(node)
            case ast.Assert(test):
                if __debug__:
                    machine.fork(self.condition(test), lambda: None, self._failure("a failed assertion"))
            case ast.Raise(ast.Call(args=[ast.Constant(str(reason))])) if prelude.owns(self.home):
                raise machine.bail(reason)
            case ast.Raise():
                raise machine.bail("an exception")
            case _:
                raise UnsupportedError(f"the statement `{ast.unparse(node).splitlines()[0][:60]}`")

    def _failure(self, reason: str) -> Callable[[], None]:
        def fail() -> None:
            raise self.machine.bail(reason)

        return fail

    def _return(self, node: ast.expr | None) -> None:
        if self._reader is None or self._yields:
            result = self.value(node) if node else constant(None)
            self._result.give(constant(None) if self._yields else result)
        elif node is None:
            raise self.machine.bail("None in place of a sequence")
        else:
            self.each(node, self._reader)
            self._result.give(constant(None))

    def _loop(self, node: ast.For | ast.While) -> None:
        machine = self.machine
        broken = Label(machine)

        def once() -> None:
            onward = Label(machine)
            self._loops.append((onward, broken))
            with onward.after():
                self._block(node.body)
            self._loops.pop()
            onward.land()

        def with_item(item: Value) -> None:
            self.assign(node.target, item)  # type: ignore[union-attr]
            once()

        def while_true(done: Label) -> None:
            machine.poll()
            machine.fork(self.condition(node.test), once, done.jump)  # type: ignore[union-attr]

        with broken.after():
            if isinstance(node, ast.For):
                self.each(node.iter, with_item)
            else:
                machine.loop(while_true)
            self._block(node.orelse)
        broken.land()


def _repeatable(target: ast.expr) -> bool:
    """Whether evaluating the target of `+=` twice is the same as doing it once."""
    return not any(isinstance(node, ast.NamedExpr) or getattr(node, "attr", "") == "pop" for node in ast.walk(target))
