"""Writes the LLVM IR of one function: control flow, memory and checked arithmetic on 64-bit words."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from llvmlite import ir

WORD = ir.IntType(64)
Word = Any  # An LLVM value, or a Python int.

# The words of the context that a compiled function gets as its first argument.
ARENA, ARENA_END, TAPE, TAPE_END, STOP = range(5)
# What it returns when it does not finish. Reason `i` for bailing out is `BAILED - i`.
OUT_OF_SPACE, BAILED = -1, -2

OVERFLOW = "an integer that needs more than 64 bits"


class Unreachable(Exception):
    """Control never gets past this point, so nothing more is to be written here."""


def word(value: Word) -> Any:
    return WORD(value) if isinstance(value, int) else value


class Code:
    """The function `int64 name(int64 context, int64 argument)`. Addresses are plain words."""

    def __init__(self, name: str) -> None:
        self.module = ir.Module(name)
        self._function = ir.Function(self.module, ir.FunctionType(WORD, [WORD, WORD]), name)
        self.context, self.argument = self._function.args
        self._entry = ir.IRBuilder(self.block())
        self._first = self.block()
        self.builder = ir.IRBuilder(self._first)
        self.place = ""
        self.loop_depth = 0
        self.reasons: list[str] = []
        self._exits: dict[int, Any] = {}
        self._arena = self.variable()
        self.reset_arena()

    def finish(self) -> Any:
        self._entry.branch(self._first)
        return self.module

    def block(self) -> Any:
        return self._function.append_basic_block()

    def variable(self) -> Any:
        pointer = self._entry.alloca(WORD)
        self._entry.store(WORD(0), pointer)
        return pointer

    def get(self, variable: Any) -> Any:
        return self.builder.load(variable)

    def set(self, variable: Any, value: Word) -> None:
        self.builder.store(word(value), variable)

    def op(self, name: str, a: Word, b: Word) -> Any:
        """An unchecked LLVM instruction."""
        return getattr(self.builder, name)(word(a), word(b))

    def test(self, a: Word, relation: str, b: Word) -> Any:
        return self.builder.icmp_signed(relation, word(a), word(b))

    def below(self, a: Word, b: Word) -> Any:
        """Whether 0 <= a < b, given that b is not negative."""
        return self.builder.icmp_unsigned("<", word(a), word(b))

    def select(self, condition: Any, a: Word, b: Word) -> Any:
        return self.builder.select(condition, word(a), word(b))

    def checked(self, name: str, a: Word, b: Word) -> Any:
        """Signed "add", "sub" or "mul"."""
        both = getattr(self.builder, f"s{name}_with_overflow")(word(a), word(b))
        self.require(self.builder.not_(self.builder.extract_value(both, 1)), OVERFLOW)
        return self.builder.extract_value(both, 0)

    def offset(self, address: Word, words: Word) -> Any:
        return self.op("add", address, self.op("shl", words, 3))

    def load(self, address: Word, index: Word = 0) -> Any:
        return self.builder.load(self._pointer(address, index))

    def store(self, address: Word, index: Word, value: Word) -> None:
        self.builder.store(word(value), self._pointer(address, index))

    def _pointer(self, address: Word, index: Word) -> Any:
        return self.builder.gep(self.builder.inttoptr(word(address), WORD.as_pointer()), [word(index)])

    def allocate(self, words: Word) -> Any:
        """Memory that lasts until the arena is reset."""
        address = self.get(self._arena)
        end = self.offset(address, words)
        self.leave_unless(self.test(end, "<=", self.load(self.context, ARENA_END)), OUT_OF_SPACE)
        self.set(self._arena, end)
        return address

    def reset_arena(self) -> None:
        self.set(self._arena, self.load(self.context, ARENA))

    def require(self, condition: Any, reason: str) -> None:
        """Bails out unless the condition holds."""
        self.leave_unless(condition, self._status(reason))

    def bail(self, reason: str) -> Unreachable:
        self.builder.ret(WORD(self._status(reason)))
        return Unreachable()

    def poll(self) -> None:
        """Bails out if another thread has asked for a stop."""
        stop = self.builder.load_atomic(self._pointer(self.context, STOP), "monotonic", 8)
        self.require(self.test(stop, "==", 0), "an interruption")

    def leave_unless(self, condition: Any, status: int) -> None:
        if status not in self._exits:
            self._exits[status] = self.block()
            ir.IRBuilder(self._exits[status]).ret(WORD(status))
        onward = self.block()
        self.builder.cbranch(condition, onward, self._exits[status]).set_weights([1000, 1])
        self.builder.position_at_end(onward)

    def _status(self, reason: str) -> int:
        text = f"{reason} ({self.place})" if self.place else reason
        if text not in self.reasons:
            self.reasons.append(text)
        return BAILED - self.reasons.index(text)

    def fork(self, condition: Any, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
        """An if and its else. A condition that is a Python bool writes just one of them."""
        if isinstance(condition, bool):
            (then if condition else otherwise)()
            return
        done, blocks = Label(self), (self.block(), self.block())
        self.builder.cbranch(condition, *blocks)
        for block, arm in zip(blocks, (then, otherwise), strict=True):
            self.builder.position_at_end(block)
            with done.after():
                arm()
        done.land()

    def when(self, condition: Any, then: Callable[[], object]) -> None:
        self.fork(condition, then, lambda: None)

    def loop(self, body: Callable[["Label"], object]) -> None:
        """Repeats the body until it jumps to the label that it is given."""
        head, done = self.block(), Label(self)
        self.builder.branch(head)
        self.builder.position_at_end(head)
        self.loop_depth += 1
        with suppress(Unreachable):
            body(done)
            self.builder.branch(head)
        self.loop_depth -= 1
        done.land()

    def count(self, end: Callable[[], Word], body: Callable[[Any], object]) -> None:
        """Runs the body for 0, 1, ... while that is below `end()`."""
        counter = self.variable()
        self.set(counter, 0)

        def step(done: Label) -> None:
            index = self.get(counter)
            self.when(self.test(index, ">=", end()), done.jump)
            self.set(counter, self.builder.add(index, WORD(1), flags=["nsw"]))
            body(index)

        self.loop(step)


class Label:
    """A place further on, to which control jumps."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._block: Any = None

    def jump(self) -> None:
        self._block = self._block or self._code.block()
        self._code.builder.branch(self._block)
        raise Unreachable

    @contextmanager
    def after(self) -> Iterator[None]:
        """Code that leads here, if it ends at all."""
        with suppress(Unreachable):
            yield
            self.jump()

    def land(self) -> None:
        if self._block is None:
            raise Unreachable
        self._code.builder.position_at_end(self._block)
