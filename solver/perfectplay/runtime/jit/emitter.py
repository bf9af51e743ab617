"""Emits one function's LLVM IR in static single assignment form, and joins the values that its branches give."""

import struct
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from perfectplay.runtime.jit.types import (
    BOOL,
    FLOAT,
    INT,
    UINT,
    ArrayType,
    KernelType,
    Scalar,
    Static,
    TupleType,
    type_of,
    unified,
    word_types,
)

Operand = int | str
"""A constant integer, or the text of any other LLVM operand."""

TRUE, FALSE = "true", "false"


class Typed(NamedTuple):
    """A value of a kernel, as its type and the operands that hold its words."""

    type: KernelType
    words: tuple[Operand, ...] = ()

    @property
    def word(self) -> Operand:
        """The word of a number, or the address of an array or a list."""
        return self.words[0]

    @property
    def items(self) -> list["Typed"]:
        """The items of a tuple."""
        if not isinstance(self.type, TupleType):
            raise TypeError(f"a tuple is needed, not {self.type!r}")
        words = iter(self.words)
        return [Typed(item, tuple(next(words) for _ in word_types(item))) for item in self.type.items]

    @property
    def operands(self) -> list[str]:
        """Each word after its LLVM type, as a call lists it."""
        return [f"{kind} {word}" for kind, word in zip(word_types(self.type), self.words, strict=True)]


NOTHING = Typed(Static(None))
Variables = dict[str, Typed]


def number(kind: Scalar, word: Operand) -> Typed:
    """Return the number of this kind that a word holds."""
    return Typed(kind, (word,))


def packed(items: Iterable[Typed], cls: type = tuple) -> Typed:
    """Return the tuple of these values."""
    items = [lowered(item) for item in items]
    return Typed(TupleType(tuple(item.type for item in items), cls), tuple(w for item in items for w in item.words))


def lowered(value: Typed) -> Typed:
    """Return a constant number or tuple as words, and any other value as it is."""
    if not isinstance(value.type, Static):
        return value
    known = value.type.value
    if isinstance(known, tuple):
        return packed((Typed(Static(item)) for item in known), type(known))
    if isinstance(known, bool | np.bool_):
        return number(BOOL, TRUE if known else FALSE)
    if isinstance(known, float):
        return number(FLOAT, "0x" + struct.pack(">d", known).hex())
    if isinstance(known, int | np.integer):
        return Typed(type_of(known), ((int(known) + 2**63) % 2**64 - 2**63,))
    return value


def strides_of(emitter: "Emitter", array: Typed) -> list[Operand]:
    """Emit the strides of an array, in bytes."""
    assert isinstance(array.type, ArrayType)
    if not array.type.is_contiguous:
        return list(array.words[1 + array.type.dimensions :])
    strides: list[Operand] = [np.dtype(array.type.dtype).itemsize]
    for length in reversed(array.words[2:]):
        strides.insert(0, emitter.emit(f"mul i64 {strides[0]}, {length}"))
    return strides


class CodeBlock(NamedTuple):
    """A basic block."""

    label: str
    lines: list[str]


class Arm(NamedTuple):
    """A block that is still to jump somewhere, with the variables that it will bring there."""

    block: CodeBlock
    variables: Variables


class Emitter:
    """The blocks of one function. Its first parameter is `%heap`, which `memory` explains.

    Attributes:
        may_fail: whether the function can run out of memory, in which case it jumps to `%failure`.
        allocations: how many places so far may leave new arrays or lists behind.
    """

    def __init__(self) -> None:
        self.may_fail, self.allocations = False, 0
        self._serial = 0
        self._blocks: list[CodeBlock] = []
        self._prologue: list[str] = []
        self.block = self.new_block()

    def name(self) -> str:
        """Return a fresh name for a word or a block."""
        self._serial += 1
        return f"%v{self._serial}"

    def fresh(self, typ: KernelType) -> Typed:
        """Return a value whose words are fresh names."""
        return Typed(typ, tuple(self.name() for _ in word_types(typ)))

    def emit(self, instruction: str) -> str:
        """Append an instruction to the current block, and return the name of its result."""
        name = self.name()
        self.block.lines.append(f"{name} = {instruction}")
        return name

    def do(self, instruction: str) -> None:
        """Append an instruction that has no result."""
        self.block.lines.append(instruction)

    def at_start(self, instruction: str) -> str:
        """Put an instruction at the start of the function, and return the name of its result."""
        name = self.name()
        self._prologue.append(f"{name} = {instruction}")
        return name

    def new_block(self) -> CodeBlock:
        self._blocks.append(CodeBlock(self.name(), []))
        return self._blocks[-1]

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that discards everything that is emitted from now on."""
        block, lines, blocks = self.block, len(self.block.lines), len(self._blocks)

        def roll_back() -> None:
            del self._blocks[blocks:], block.lines[lines:]
            self.block = block

        return roll_back

    def text(self) -> str:
        """Return the IR of the function's body, without the block `failure`."""
        blocks = (line for block in self._blocks for line in (f"{block.label[1:]}:", *block.lines))
        return "\n".join([*self._prologue, f"br label {self._blocks[0].label}", *blocks])

    # Conversion.

    def converted(self, value: Typed, typ: KernelType) -> Typed:
        """Convert a value to a type that is no narrower than its own. Signed and unsigned ints convert both ways."""
        value = lowered(value)
        if value.type == typ:
            return value
        if value.type in (INT, UINT) and typ in (INT, UINT):
            return Typed(typ, value.words)
        if isinstance(typ, TupleType) and len(value.items) == len(typ.items):
            return packed(map(self.converted, value.items, typ.items), typ.cls)
        if unified(value.type, typ) != typ:
            raise TypeError(f"{value.type!r} does not convert to {typ!r}")
        if isinstance(typ, ArrayType):
            return Typed(typ, (*value.words, *strides_of(self, value)))
        instruction = "zext" if typ is not FLOAT else "sitofp" if value.type is INT else "uitofp"
        return Typed(typ, (self.emit(f"{instruction} {value.operands[0]} to {word_types(typ)[0]}"),))

    def integer(self, value: Typed) -> Operand:
        """Return the word of an int or a bool."""
        return self.converted(value, INT).word

    # Control flow.

    def branch(self, condition: Operand) -> tuple[CodeBlock, CodeBlock]:
        """End the current block with a test, and return the new blocks for when it holds and when it does not."""
        holds, fails = self.new_block(), self.new_block()
        self.do(f"br i1 {condition}, label {holds.label}, label {fails.label}")
        return holds, fails

    def go_on_if(self, condition: Operand, otherwise: str) -> None:
        """Emit a test that jumps to the labelled block unless the condition holds."""
        onward = self.new_block()
        self.do(f"br i1 {condition}, label {onward.label}, label {otherwise}")
        self.block = onward

    def fail_unless(self, condition: Operand) -> None:
        """Emit a test that leaves the kernel with MemoryError unless the condition holds."""
        self.may_fail = True
        self.go_on_if(condition, "%failure")

    def jump(self, arm: Arm, target: CodeBlock, types: dict[str, KernelType]) -> Arm:
        """End an arm with a jump, and return it with just the variables in `types`, converted to those."""
        self.block = arm.block
        variables = {name: self.converted(arm.variables[name], typ) for name, typ in types.items()}
        self.do(f"br label {target.label}")
        return Arm(arm.block, variables)

    def define(self, block: CodeBlock, variables: Variables, arms: Sequence[Arm]) -> None:
        """Define the words of some variables at the start of a block, as those of whichever arm has jumped to it."""
        for name, value in variables.items():
            for index, kind in enumerate(word_types(value.type)):
                sources = ", ".join(f"[{arm.variables[name].words[index]}, {arm.block.label}]" for arm in arms)
                block.lines.insert(0, f"{value.words[index]} = phi {kind} {sources}")

    def join(self, arms: Sequence[Arm]) -> Variables:
        """Go on in a block that all the arms jump to. Return the variables that all have, with types that unify."""
        first = arms[0].variables
        same = {name: value for name, value in first.items() if all(arm.variables.get(name) is value for arm in arms)}
        types = common_types({name: value.type for name, value in first.items() if name not in same}, arms)
        block, joined = self.new_block(), {name: self.fresh(typ) for name, typ in types.items()}
        self.define(block, joined, [self.jump(arm, block, types) for arm in arms])
        self.block = block
        return same | joined

    def join_values(self, ends: Sequence[tuple[CodeBlock, Typed]]) -> Typed:
        """Go on in a block that all these jump to, and return the value of whichever did."""
        joined = self.join([Arm(block, {"": lowered(value)}) for block, value in ends])
        if not joined:
            raise TypeError(f"these types do not unify: {[value.type for _, value in ends]}")
        return joined[""]

    def choose(self, condition: Operand, then: Callable[[], Typed], otherwise: Callable[[], Typed]) -> Typed:
        """Emit `then() if condition else otherwise()`."""
        if condition in (TRUE, FALSE):
            return then() if condition == TRUE else otherwise()
        ends = []
        for block, evaluate in zip(self.branch(condition), (then, otherwise), strict=True):
            self.block = block
            value = evaluate()
            ends.append((self.block, value))
        return self.join_values(ends)


def common_types(types: dict[str, KernelType], arms: Sequence[Arm]) -> dict[str, KernelType]:
    """Return the types of some variables, widened to those in the arms. One that has no such type is left out."""
    for arm in arms:
        pairs = ((name, unified(typ, arm.variables[name].type)) for name, typ in types.items() if name in arm.variables)
        types = {name: typ for name, typ in pairs if typ is not None}
    return types
