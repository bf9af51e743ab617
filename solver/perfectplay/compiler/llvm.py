"""The LLVM back end: a builder of textual IR over 64-bit words, and the machine code that is made of it."""

import ctypes
import functools
import operator
import re
import sys
import weakref
from array import array
from collections.abc import Callable, Sequence
from enum import IntEnum

from perfectplay.runtime.jit.primitives import PROGRAM

Word = int | str
"""A 64-bit integer in the IR: a constant, or the name of an LLVM value."""

Condition = bool | str


class Context(IntEnum):
    """The indices of the words that one thread's running program shares with Python."""

    ARENA = 0  # The start of the arena: scratch memory with a bump allocator, which is reset for each state.
    ARENA_NEXT = 1
    ARENA_END = 2
    OUTPUT = 3  # The start of the output buffer.
    OUTPUT_END = 4
    STOP = 5  # Set by another thread, to stop the program.
    DEPTH = 6  # The depth of recursive calls.
    NEW_BRANCH = 7  # Set when a branch is taken for the first time.
    MEMO = 8  # The hash table of memoised callback results, and its size less 1.
    MEMO_MASK = 9
    CALLBACK = 10  # The C function that calls the interpreter.
    PARAMETERS = 11  # The values of the run-time parameters.
    NAMES_PARAMETERS = 12  # Set if a parameter that goes straight to the output is to be written as its slot.


class AliasClass(IntEnum):
    """A class of memory for LLVM's type-based alias analysis.

    No word is in two classes, so LLVM can keep a word of one in a register while another is written.
    """

    DATA = 3
    HEADER = 4
    CONTEXT = 5
    OUTPUT = 6
    COUNT = 7  # Of the records in the output.
    COVERAGE = 8


# The statuses of a program, besides 0 for success. Reasons for bailing out count down from BAILED.
OUT_OF_SPACE, NEW_BRANCH, PAUSED, BAILED = -1, -2, -3, -4

OVERFLOW = "an integer that needs more than 64 bits"
INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1

PREAMBLE = """
declare {i64, i1} @llvm.sadd.with.overflow.i64(i64, i64)
declare {i64, i1} @llvm.ssub.with.overflow.i64(i64, i64)
declare {i64, i1} @llvm.smul.with.overflow.i64(i64, i64)
declare i64 @llvm.ctpop.i64(i64)
declare i64 @llvm.ctlz.i64(i64, i1)
declare i64 @llvm.cttz.i64(i64, i1)
declare i64 @llvm.fptosi.sat.i64.f64(double)
declare double @llvm.sqrt.f64(double)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
!0 = !{!"branch_weights", i32 2000, i32 1}
!1 = !{!"spaces"}
""" + "".join(f'!1{s:d} = !{{!"{s.name}", !1, i64 0}}\n!{s:d} = !{{!1{s:d}, !1{s:d}, i64 0}}\n' for s in AliasClass)

_FOLDED = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "and": operator.and_, "or": operator.or_}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "or": 0, "xor": 0, "shl": 0, "lshr": 0, "ashr": 0}
_PREDICATES = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge"}
RELATIONS: dict[str, Callable[[object, object], object]] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,  # type: ignore[dict-item]
}  # fmt: skip


ENTRY = "perfectplay_entry"

_LONG = 3000  # In a module of more lines, LLVM's -O2 takes half as long again as -O1, and gains nothing.


class Unreachable(Exception):
    """A signal that control cannot pass the current point, so that nothing more is to be emitted there."""


def signed(number: int) -> int:
    """Return the signed word that has this number's low 64 bits."""
    return (number - INT64_MIN) % 2**64 + INT64_MIN


def with_coverage(text: str, seen: "array[int]") -> str:
    """Return a function's body, made to record its branch coverage in `seen`.

    The branches that are in `seen` already are no longer instrumented.
    """

    def note(found: re.Match[str]) -> str:
        word, bit = divmod(int(found[1]), 64)
        return ", 0" if seen[word] >> bit & 1 else found[0]

    address = f"inttoptr (i64 {seen.buffer_info()[0]} to ptr)"
    return re.sub(r", -?\d+ ; branch (\d+)", note, text).replace("@seen", address)


class BasicBlock:
    __slots__ = ("lines", "live", "name")

    def __init__(self, name: str) -> None:
        self.name, self.live = name, True
        self.lines: list[str] = []


class IRBuilder:
    """A builder of the IR of one function, whose parameters are the context and some words.

    The function returns a status, and stores its result at `%result`. Addresses are plain words. `status_of` gives the
    status for a reason to bail out.
    """

    def __init__(self, status_of: Callable[[str], int]) -> None:
        self._status_of = status_of
        self._serial = 0
        self._blocks: list[BasicBlock] = []
        self._slots: dict[str, int] = {}  # The stack slots, with their sizes in words.
        self._failures: list[tuple[BasicBlock, Word]] = []
        self._branches = 0
        self._taken: list[str] = []  # Stack slots with a bit for each branch.
        self.block = self.new_block()

    def name(self) -> str:
        """Return a fresh name for a value or a block."""
        self._serial += 1
        return f"%v{self._serial}"

    def emit(self, instruction: str) -> str:
        """Append an instruction to the current block, and return the name of its result."""
        name = self.name()
        self.block.lines.append(f"{name} = {instruction}")
        return name

    def new_block(self) -> BasicBlock:
        self._blocks.append(BasicBlock(self.name()))
        return self._blocks[-1]

    def jump_to(self, block: BasicBlock) -> None:
        self.block.lines.append(f"br label {block.name}")

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that discards everything that is emitted from now on."""
        block, lines, blocks, branches = self.block, len(self.block.lines), len(self._blocks), self._branches

        def roll_back() -> None:
            for later in self._blocks[blocks:]:
                later.live = False
            del self._blocks[blocks:], block.lines[lines:]
            self.block, self._branches = block, branches

        return roll_back

    # Arithmetic.

    def op(self, name: str, a: Word, b: Word) -> Word:
        """Emit the named binary LLVM instruction, with no check for overflow."""
        if isinstance(a, int) and isinstance(b, int) and name in _FOLDED:
            return signed(_FOLDED[name](a, b))
        return a if b == _NEUTRAL.get(name) else self.emit(f"{name} i64 {a}, {b}")

    def checked(self, name: str, a: Word, b: Word) -> Word:
        """Emit a signed "add", "sub" or "mul" that bails out on overflow."""
        both = self.emit(f"call {{i64, i1}} @llvm.s{name}.with.overflow.i64(i64 {a}, i64 {b})")
        self.guard(self.not_(self.emit(f"extractvalue {{i64, i1}} {both}, 1")), OVERFLOW)
        return self.emit(f"extractvalue {{i64, i1}} {both}, 0")

    def icmp(self, a: Word, relation: str, b: Word) -> Condition:
        """Emit a signed comparison. The relation is a Python symbol, such as "<="."""
        if isinstance(a, int) and isinstance(b, int):
            return bool(RELATIONS[relation](a, b))
        return self.emit(f"icmp {_PREDICATES[relation]} i64 {a}, {b}")

    def in_range(self, a: Word, b: Word) -> Condition:
        """Emit the condition `0 <= a < b`, where `b` is known not to be negative."""
        return 0 <= a < b if isinstance(a, int) and isinstance(b, int) else self.emit(f"icmp ult i64 {a}, {b}")

    def select(self, condition: Condition, a: Word, b: Word) -> Word:
        if isinstance(condition, bool) or a == b:
            return a if condition else b
        return self.emit(f"select i1 {condition}, i64 {a}, i64 {b}")

    def not_(self, condition: Condition) -> Condition:
        return not condition if isinstance(condition, bool) else self.emit(f"xor i1 {condition}, true")

    def and_(self, a: Condition, b: Condition) -> Condition:
        if isinstance(a, bool) or isinstance(b, bool):
            return a and b if isinstance(a, bool) else b and a
        return self.emit(f"and i1 {a}, {b}")

    def or_(self, a: Condition, b: Condition) -> Condition:
        return self.not_(self.and_(self.not_(a), self.not_(b)))

    def zext(self, condition: Condition) -> Word:
        return int(condition) if isinstance(condition, bool) else self.emit(f"zext i1 {condition} to i64")

    # Memory.

    def slot(self, start: Word) -> str:
        """Allocate a stack slot of one word with this initial value. LLVM promotes it to a register."""
        self.store_slot(slot := self.slots(1), start)
        return slot

    def slots(self, count: int) -> str:
        """Allocate so many consecutive stack slots, which are not initialised."""
        name = self.name()
        self._slots[name] = count
        return name

    def slot_at(self, slots: str, index: int) -> str:
        return self.emit(f"getelementptr i64, ptr {slots}, i64 {index}")

    def load_slot(self, slot: str) -> Word:
        return self.emit(f"load i64, ptr {slot}")

    def store_slot(self, slot: str, word: Word) -> None:
        self.block.lines.append(f"store i64 {word}, ptr {slot}")

    def offset(self, address: Word, words: Word) -> Word:
        """Emit the address that is so many words after this one."""
        return self.op("add", address, self.op("mul", words, 8))

    def pointer(self, address: Word, index: Word = 0, item: str = "i64") -> str:
        start = self.emit(f"inttoptr i64 {address} to ptr")
        return start if index == 0 else self.emit(f"getelementptr {item}, ptr {start}, i64 {index}")

    def load(self, address: Word, index: Word = 0, alias: AliasClass = AliasClass.DATA) -> Word:
        return self.emit(f"load i64, ptr {self.pointer(address, index)}, align 8, !tbaa !{alias:d}")

    def store(self, address: Word, index: Word, word: Word, alias: AliasClass = AliasClass.DATA) -> None:
        pointer = self.pointer(address, index)
        self.block.lines.append(f"store i64 {word}, ptr {pointer}, align 8, !tbaa !{alias:d}")

    def load_int32(self, address: Word, index: Word) -> Word:
        """Load an item of an array of int32, and extend it to a word."""
        half = self.emit(f"load i32, ptr {self.pointer(address, index, 'i32')}")
        return self.emit(f"sext i32 {half} to i64")

    def store_int32(self, address: Word, index: Word, word: Word) -> None:
        half = self.emit(f"trunc i64 {word} to i32")
        self.block.lines.append(f"store i32 {half}, ptr {self.pointer(address, index, 'i32')}")

    def memmove(self, target: Word, source: Word, words: Word) -> None:
        """Copy so many words of data. The source and the target may overlap."""
        arguments = f"ptr {self.pointer(target)}, ptr {self.pointer(source)}, i64 {self.op('mul', words, 8)}"
        self.block.lines.append(f"call void @llvm.memmove.p0.p0.i64({arguments}, i1 false), !tbaa !{AliasClass.DATA:d}")

    def context(self, word: Context) -> Word:
        """Load a word of the context."""
        return self.load("%context", int(word), AliasClass.CONTEXT)

    def set_context(self, word: Context, to: Word) -> None:
        self.store("%context", int(word), to, AliasClass.CONTEXT)

    def allocate(self, words: Word) -> Word:
        """Allocate words in the arena, which is reset for each state, and return their address.

        `words` must be far too small to overflow an address.
        """
        address = self.context(Context.ARENA_NEXT)
        end = self.offset(address, words)
        self.exit_unless(self.icmp(end, "<=", self.context(Context.ARENA_END)), OUT_OF_SPACE)
        self.set_context(Context.ARENA_NEXT, end)
        return address

    # Guards and early exits.

    def guard(self, condition: Condition, reason: str) -> None:
        """Emit a check that bails out, for this reason, unless the condition holds."""
        if condition is not True:
            self.exit_unless(condition, self._status_of(reason))

    def bail_out(self, reason: str) -> Unreachable:
        """Emit an unconditional bail-out, and return the exception for the caller to raise."""
        self._fail(self._status_of(reason))
        return Unreachable()

    def poll(self) -> None:
        """Emit a check that bails out if another thread has requested a stop."""
        stop = self.emit(f"load atomic i64, ptr {self.pointer('%context', int(Context.STOP))} monotonic, align 8")
        self.guard(self.icmp(stop, "==", 0), "an interruption")

    def exit_unless(self, condition: Condition, status: Word) -> None:
        """Emit a check that returns this status unless the condition holds."""
        if condition is False:
            self._fail(status)
            raise Unreachable
        if condition is not True:
            onward = self.new_block()
            self.block.lines.append(f"br i1 {condition}, label {onward.name}, label %failure, !prof !0")
            self._failures.append((self.block, status))
            self.block = onward

    def _fail(self, status: Word) -> None:
        # In a block of its own, so that a rollback takes it away whole.
        self.jump_to(failing := self.new_block())
        failing.lines.append("br label %failure")
        self._failures.append((failing, status))

    # Branch coverage.

    def note_branch(self) -> None:
        """Record the coverage of this branch, so that the interpreter checks the first state that takes it."""
        word, bit = divmod(self._branches, 64)
        self._branches += 1
        if word == len(self._taken):
            self._taken.append(f"%taken{word}")
        taken = self.emit(f"or i64 {self.load_slot(self._taken[word])}, {signed(1 << bit)} ; branch {64 * word + bit}")
        self.store_slot(self._taken[word], taken)

    def _report_new_branches(self) -> None:
        """Merge this call's coverage into `@seen`, and set `NEW_BRANCH` if any of it is new.

        `@seen` is a placeholder for the function's own array, which has a bit for each branch that has been taken.
        """
        for index, slot in enumerate(self._taken):
            pointer = self.emit(f"getelementptr i64, ptr @seen, i64 {index}")
            seen = self.emit(f"load i64, ptr {pointer}, align 8, !tbaa !{AliasClass.COVERAGE:d}")
            now, new, onward = self.op("or", seen, self.load_slot(slot)), self.new_block(), self.new_block()
            is_old = self.icmp(now, "==", seen)
            self.block.lines.append(f"br i1 {is_old}, label {onward.name}, label {new.name}, !prof !0")
            self.block = new
            new.lines.append(f"store i64 {now}, ptr {pointer}, align 8, !tbaa !{AliasClass.COVERAGE:d}")
            self.set_context(Context.NEW_BRANCH, 1)
            self.jump_to(onward)
            self.block = onward

    @property
    def coverage_words(self) -> int:
        return len(self._taken)

    # Finishing the function.

    def ret(self, words: Sequence[Word]) -> None:
        """Emit a successful return of these words."""
        self._report_new_branches()
        for index, word in enumerate(words):
            self.store_slot(self.slot_at("%result", index), word)
        self.block.lines.append("ret i64 0")

    def text(self) -> str:
        """Return the IR of the function's body."""
        sizes = self._slots | dict.fromkeys(self._taken, 1)
        lines = [f"{slot} = alloca [{size} x i64]" for slot, size in sizes.items()]
        lines += [f"store i64 0, ptr {slot}" for slot in self._taken]
        lines.append(f"br label {self._blocks[0].name}")
        for block in self._blocks:
            ended = block.lines and block.lines[-1].startswith(("br ", "ret ", "switch "))
            lines += [f"{block.name[1:]}:", *block.lines, *(() if ended else ["unreachable"])]
        ways = {b.name: status for b, status in self._failures if b.live and b.lines and "%failure" in b.lines[-1]}
        if ways:
            incoming = ", ".join(f"[{status}, {name}]" for name, status in ways.items())
            lines += ["failure:", f"%status = phi i64 {incoming}", "ret i64 %status"]
        return "\n".join(lines)


class NativeCode:
    """The machine code of `int64 ENTRY(int64 context, int64 argument)`, which lives as long as this object.

    Unoptimised code is far quicker to compile.
    """

    def __init__(self, text: str, optimise: bool) -> None:
        from perfectplay.runtime.jit import backend

        engine = backend.engine_for(text, 0 if not optimise else 1 if text.count("\n") > _LONG else 2)
        # The engine must go before its context does, and the cycle collector keeps no order. So only a finaliser holds
        # the engine, and only the engine holds the context. That is safe even if Ctrl-C stops the finaliser.
        weakref.finalize(self, engine.close).atexit = False
        self.address: int = engine.get_function_address(ENTRY)
        self.run: Callable[[int, int], int] = PROGRAM(self.address)


@functools.cache
def address_of(name: str) -> int | None:
    """Return the address of a `math.h` function in the C library that Python uses, or None if it is not found.

    A process may hold several C libraries, which round differently, and linking by name could pick any of them.
    """
    try:
        if sys.platform != "win32":
            library: ctypes.CDLL = ctypes.pythonapi  # It looks names up as the interpreter's own calls do.
        elif "MSC" in sys.version:
            library = ctypes.CDLL("ucrtbase")
        else:  # MinGW links a copy of its own into the interpreter.
            return None
        return ctypes.cast(library[name], ctypes.c_void_p).value
    except (OSError, AttributeError):
        return None
