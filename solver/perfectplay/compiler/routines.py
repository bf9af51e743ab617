"""Routines, which are the functions of the machine code, and the translation unit and linker that hold them together.

There is a routine for each helper and each tuple of types that it is called with. A routine is translated repeatedly,
until the types and flags that it depends on reach a fixed point.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from attrs import Factory, define

from perfectplay.compiler.inference import Site, SiteInfo, TypeEnv
from perfectplay.compiler.llvm import BAILED, ENTRY, NEW_BRANCH, PREAMBLE, Context, Unreachable, with_coverage
from perfectplay.compiler.types import register_all
from perfectplay.compiler.types.base import NEVER, Type, Value
from perfectplay.compiler.types.constants import ConstantPool
from perfectplay.compiler.unsupported import CompileLimit, Location, UnsupportedConstruct, UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder
    from perfectplay.compiler.callbacks import Callback
    from perfectplay.compiler.flow import Variable
    from perfectplay.compiler.source import Definition
    from perfectplay.compiler.trace import Trace

R = TypeVar("R")


Writer = Callable[..., Value]
"""A function that emits a routine's body, given its builder and a value for each parameter."""

LOCATION_STEP = 1 << 20  # The status of a bail-out is `BAILED - reason - LOCATION_STEP * location`.

_MOST_PASSES = 200
_ALWAYS_INLINED = 400  # The most lines of a routine that is always inlined, counting what it inlines.
_CALLEE = re.compile(r"@routine\d+\b")


class BailOutReason(NamedTuple):
    """The reason for a bail-out, and its location. `what` may continue with advice after a semicolon."""

    what: str
    location: Location | None

    def as_unsupported(self) -> UnsupportedConstruct:
        what, _, advice = self.what.partition("; ")
        return UnsupportedConstruct(what, advice, self.location)


@define
class Feedback:
    """What earlier translations and runs have shown, which survives deoptimisation.

    Adding a sample or a failed assumption also flags its key in the type environment, so that the routines that read it
    are translated again.
    """

    # The helpers that are left to the interpreter, and why.
    interpreted: dict[CodeType, list[UnsupportedConstruct]] = Factory(dict)
    result_samples: dict[Hashable, list[Any]] = Factory(dict)  # Sample results, by callback.
    failed_assumptions: set[BailOutReason] = Factory(set)  # Speculations that proved false.
    branches: dict[str, array[int]] = Factory(dict)  # The branch coverage of each routine, by its text.


class TranslationUnit:
    """The state that all the routines of one program share while they are translated."""

    def __init__(self, feedback: Feedback, limit: CompileLimit, trace: Trace | None = None) -> None:
        register_all()
        self.feedback, self.env, self.trace = feedback, TypeEnv(limit), trace
        self.memory = ConstantPool(self.env)
        self.routines: dict[Hashable, Routine] = {}
        # For each loop, a first guess at its carried variables' types.
        self.carried: dict[int, dict[Variable, Type]] = {}
        self.callbacks: list[Callback] = []
        # The unsupported constructs that were found, each with the function that it keeps from compiling.
        self.unsupported: dict[UnsupportedConstruct, CodeType | None] = {}
        # The functions that the solvers call, which cannot be left to the interpreter, and the definitions of those
        # that have been translated.
        self.rules: set[CodeType] = set()
        self.rule_definitions: set[Definition] = set()
        self.assumptions: set[BailOutReason] = set()
        self.has_unordered_moves = False
        self.merges_classes = False  # Whether it may pack integers of two classes, such as 1 and True, in one field.
        self._reasons: dict[str, int] = {}
        self._locations: dict[Location | None, int] = {None: 0}
        self._remembered: dict[Hashable, Any] = {}

    def for_running(self) -> TranslationUnit:
        """Return a unit with only what the machine code needs: the memory that it points into, and its statuses."""
        bare = TranslationUnit(Feedback(branches=dict(self.feedback.branches)), CompileLimit())
        bare.memory.arrays = list(self.memory.arrays)
        bare._reasons, bare._locations = dict(self._reasons), dict(self._locations)
        return bare

    def remember(self, key: Hashable, make: Callable[[], R]) -> R:
        """Return the object with this key, which is made only once however often code is translated."""
        if key not in self._remembered:
            self._remembered[key] = make()
        return self._remembered[key]  # type: ignore[no-any-return]

    def location_number(self, location: Location | None) -> int:
        return self._locations.setdefault(location, len(self._locations))

    def status(self, reason: BailOutReason) -> int:
        """Return the status with which a program reports this reason for bailing out."""
        number = self._reasons.setdefault(reason.what, len(self._reasons))
        return BAILED - number - LOCATION_STEP * self.location_number(reason.location)

    def reason(self, status: int) -> BailOutReason:
        """Return the reason that a bail-out's status stands for."""
        location, number = divmod(BAILED - status, LOCATION_STEP)
        return BailOutReason(list(self._reasons)[number], list(self._locations)[location])


class Routine:
    """One function of the machine code. A recursive one keeps its signature and effects in the type environment."""

    def __init__(self, number: int, recursive: bool, rare: bool) -> None:
        self.name, self.recursive, self.rare = f"@routine{number}", recursive, rare
        self.is_being_written = False
        self.text: str | None = None
        self.width = self.coverage_words = 0  # The words of its parameters, and of its branch coverage.
        self.result: Type = NEVER
        self.effects: frozenset[Hashable] = frozenset()
        self.dependencies: dict[Site, SiteInfo] = {}

    def site(self, part: Hashable) -> Site:
        return self.name, part


def routine_for(unit: TranslationUnit, key: Hashable, recursive: bool = False, rare: bool = False) -> Routine:
    """Return the routine with this key, which is created, but not translated, if it is new."""
    if key not in unit.routines:
        unit.routines[key] = Routine(len(unit.routines), recursive, rare)
    return unit.routines[key]


def call(builder: Builder, routine: Routine, write: Writer, arguments: Sequence[Value]) -> Value:
    """Emit a call of a routine, translating it first if it is out of date. A failure is passed on to the caller."""
    env = builder.env
    if routine.recursive:
        for index, argument in enumerate(arguments):
            env.widen(routine.site(index), argument.type)
    if not routine.is_being_written:
        translate_to_fixed_point(builder.unit, routine, write, [each.type for each in arguments], builder)
        env.dependencies = routine.dependencies | env.dependencies
    result, effects = routine.result, routine.effects
    if routine.recursive:
        _, result, effects = env.read(routine.site("result"))
        arguments = [builder.convert(each, env.read(routine.site(i)).type) for i, each in enumerate(arguments)]
    builder.events.update(effects)  # type: ignore[arg-type]
    words = ", ".join(f"i64 {word}" for word in ("%context", *(w for each in arguments for w in each.words)))
    returned = builder.slots(result.width)
    status = builder.emit(f"call i64 {routine.name}(ptr {returned}, {words})")
    failure = status
    if step := LOCATION_STEP * builder.unit.location_number(builder.location):
        # An overload knows why it bailed out, but not where in the user's code, so the caller adds that.
        lacks_location = builder.in_range(builder.op("sub", BAILED, status), LOCATION_STEP)
        failure = builder.select(lacks_location, builder.op("sub", status, step), status)  # type: ignore[assignment]
    builder.exit_unless(builder.icmp(status, "==", 0), failure)
    if result is NEVER:
        raise Unreachable
    return Value(result, tuple(builder.load_slot(builder.slot_at(returned, i)) for i in range(result.width)))


def translate_to_fixed_point(
    unit: TranslationUnit, routine: Routine, write: Writer, types: list[Type], caller: Builder | None = None
) -> None:
    """Translate a routine repeatedly, until nothing that it read in the type environment has changed."""
    env = unit.env
    outer, routine.is_being_written = env.dependencies, True
    try:
        for _ in range(_MOST_PASSES):
            if routine.text is not None and env.are_current(routine.dependencies):
                return
            env.limit.require()
            routine.text, env.dependencies = None, {}
            _translate(unit, routine, write, types, caller)
            routine.dependencies = env.dependencies
        raise UnsupportedError("values whose types keep changing")
    finally:
        env.dependencies, routine.is_being_written = outer, False


def _translate(
    unit: TranslationUnit, routine: Routine, write: Writer, types: list[Type], caller: Builder | None
) -> None:
    from perfectplay.compiler.builder import Builder

    env, builder = unit.env, Builder(unit, hash(routine.name))
    if caller:
        builder.call_stack, builder.origin = caller.call_stack, caller.origin
    if routine.recursive:
        types = [env.read(routine.site(index)).type for index in range(len(types))]
    parameters, routine.width, routine.result = [], 0, NEVER
    for typ in types:
        parameters.append(Value(typ, tuple(f"%p{routine.width + i}" for i in range(typ.width))))
        routine.width += typ.width
    with suppress(Unreachable):
        result = write(builder, *parameters)
        if routine.recursive:
            env.widen(routine.site("result"), result.type)
            result = builder.convert(result, env.read(routine.site("result")).type)
        builder.ret(result.words)
        routine.result = result.type
    routine.effects = frozenset(event for event in builder.events if not event.is_variable)
    if routine.recursive:
        env.add_flags(routine.site("result"), *routine.effects)
        routine.result = env.read(routine.site("result")).type
    routine.text, routine.coverage_words = builder.text(), builder.coverage_words


class Linker:
    """The IR module of all the routines that the root can reach. Identical routines are merged."""

    def __init__(self, unit: TranslationUnit, root: Routine) -> None:
        self._by_name = {routine.name: routine for routine in unit.routines.values()}
        self._seen = unit.feedback.branches
        self.reached: list[Routine] = []
        self.lines = 0  # The size of the module after inlining.
        self._by_signature: dict[Hashable, str] = {}
        self._names: dict[str, str] = {}
        self._inlined_lines: dict[str, int] = {}
        self._parts = [PREAMBLE]
        self._parts.append(_entry(self._linked(root.name, is_root=True)))

    @property
    def text(self) -> str:
        return "\n".join(self._parts)

    def _linked(self, name: str, is_root: bool = False) -> str:
        """Add a routine and its callees to the module, and return the name under which it is defined."""
        if name in self._names:
            return self._names[name]
        routine, self._names[name] = self._by_name[name], name
        self.reached.append(routine)
        body = _CALLEE.sub(lambda found: self._linked(found[0]), routine.text or "")
        signature = (body, routine.width, routine.result.width, routine.recursive and name)
        if (duplicate := self._by_signature.setdefault(signature, name)) != name:
            self._names[name] = duplicate
            return duplicate
        lines = body.count("\n") + sum(self._inlined_lines.get(callee, 0) for callee in _CALLEE.findall(body))
        attributes = "alwaysinline" if lines <= _ALWAYS_INLINED else ""
        if routine.rare or routine.recursive:
            attributes = "noinline"
        if attributes == "alwaysinline" and not is_root:
            self._inlined_lines[name] = lines
        else:
            self.lines += lines
        parameters = ", ".join(
            ["ptr noalias %result", "i64 %context", *(f"i64 %p{index}" for index in range(routine.width))]
        )
        seen = self._seen.setdefault(body, array("q", bytes(8 * routine.coverage_words)))
        head = f"define internal i64 {name}({parameters}) nounwind {attributes}"
        self._parts.append(f"{head} {{\n{with_coverage(body, seen)}\n}}")
        return name


def _entry(root: str) -> str:
    """Return the IR of the entry point, which calls the root and reports a new branch in its status."""
    return f"""
define i64 @{ENTRY}(i64 %context, i64 %argument) nounwind {{
%status = call i64 {root}(ptr null, i64 %context, i64 %argument)
%words = inttoptr i64 %context to ptr
%flag = getelementptr i64, ptr %words, i64 {Context.NEW_BRANCH:d}
%is_new = load i64, ptr %flag
%finish = mul i64 %is_new, {NEW_BRANCH}
%failed = icmp ne i64 %status, 0
%verdict = select i1 %failed, i64 %status, i64 %finish
ret i64 %verdict
}}"""
