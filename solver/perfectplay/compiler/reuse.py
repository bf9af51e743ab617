"""Machine code that outlives its game, and runs for any other game whose replay of the trace agrees."""

from collections.abc import Sequence
from enum import Enum
from threading import Lock
from typing import Any

from perfectplay.compiler.callbacks import Callback, UnexpectedResult
from perfectplay.compiler.program import Build, Program
from perfectplay.compiler.purity import SideEffectMonitor
from perfectplay.compiler.routines import BailOutReason
from perfectplay.compiler.trace import ITEMS_PER_WORK, Findings, Source, Trace, UntraceableError
from perfectplay.compiler.types.base import NEVER, NotRepresentableError, Type
from perfectplay.compiler.types.constants import Constant
from perfectplay.compiler.types.dicts import Dict
from perfectplay.compiler.types.parameters import Arguments
from perfectplay.compiler.types.unions import OneOf
from perfectplay.compiler.unsupported import UnsupportedConstruct

_BLANK: Any = None  # Takes the place of what belongs to one game.


class KeptBuild:
    """A program's latest build, without the objects that it was made from. Raises UntraceableError if it needs them."""

    def __init__(self, program: Program) -> None:
        build, trace = program.build, program.build.unit.trace
        if trace is None:
            raise UntraceableError
        self.has_unordered_moves, self.witnesses = program.has_unordered_moves, program.witnesses
        self.seconds, self.merges_classes = program.seconds, program.merges_classes
        self._types, self._loaded = list(trace.types), sorted(trace.loaded)
        crossing = [typ for each in build.callbacks for typ in (*each.arguments, each.result_type)]
        types = [
            inner
            for typ in (*self._types, *crossing)
            if not isinstance(typ, Constant)
            for inner in typ.nested(build.env)
        ]
        for typ in types:
            if not all(isinstance(obj, Enum) or trace.is_fixed(obj) for obj in _objects_held_by(typ)):
                raise UntraceableError
            for cls in typ.classes:
                trace.note(cls)
        self._callbacks = [_KeptCallback(callback, trace) for callback in build.callbacks]
        self._recording = trace.recording()
        self.replay_work = trace.found.work + build.arguments.words // ITEMS_PER_WORK
        env = build.env.with_types_of([site for typ in types for site in typ.sites()])
        self._build = Build(build.native, build.unit.for_running(), env, [], Arguments(env, (), ()))

    def program_for(self, root: object) -> "BorrowedProgram | None":
        """Return this code as the program of another root, or None unless translating that would give this code."""
        if (found := self._recording.replay(root)) is None:
            return None
        try:
            arguments = Arguments(self._build.env, self._types, found.parameters)
        except (NotRepresentableError, OverflowError):
            return None
        lock = Lock()
        callbacks = [each.bound(found, lock) for each in self._callbacks]
        if any(each.monitor.defaultdicts for each in callbacks):  # The code would have to see their new keys.
            return None
        return BorrowedProgram(self, self._build._replace(callbacks=callbacks, arguments=arguments))

    def inputs_of(self, build: Build) -> object:
        """Return a value that is equal for two games only if the code computes the same for both, or else None.

        Even so, a number that is only passed on to the output may differ.
        """
        try:
            values = tuple(build.arguments.values[slot] for slot in self._loaded)
            return None if self._callbacks else Findings().describe(values)
        except UntraceableError:
            return None


def _objects_held_by(typ: Type) -> Sequence[Any]:
    """Return the objects that a type itself puts into the values which it passes to Python."""
    if isinstance(typ, Dict):
        return [typ.factory.value]
    return typ.possible_values() if isinstance(typ, Constant | OneOf) else ()


class BorrowedProgram(Program):
    """A program that runs a kept build. It has no translation, so it cannot be deoptimised."""

    def __init__(self, kept: KeptBuild, build: Build) -> None:
        self.build, self.has_unordered_moves, self.witnesses = build, kept.has_unordered_moves, kept.witnesses
        self.seconds, self.merges_classes = kept.seconds, kept.merges_classes

    @property
    def is_specialised(self) -> bool:
        return False

    def deoptimise(self, build: Build, cause: UnexpectedResult | BailOutReason) -> bool:
        return False

    def causes(self, callback: Callback) -> list[UnsupportedConstruct]:
        return []


class _KeptCallback:
    """A callback whose function and constant arguments are found again by each replay."""

    def __init__(self, callback: Callback, trace: Trace) -> None:
        types = callback.arguments
        self._function, self._monitored = trace.source(callback.function), trace.source(tuple(callback.monitor.given))
        self._attributes = callback.monitor.attributes
        self._constants: dict[int, Source] = {
            place: trace.source(typ.value) for place, typ in enumerate(types) if isinstance(typ, Constant)
        }
        blanks = tuple(NEVER if isinstance(typ, Constant) else typ for typ in types)
        self._blank = callback._replace(key=None, function=_BLANK, arguments=blanks, monitor=_BLANK)

    def bound(self, found: Findings, lock: Lock) -> Callback:
        """Return the callback of the game that a replay has found."""
        function, types = self._function(found), list(self._blank.arguments)
        for place, source in self._constants.items():
            types[place] = Constant(source(found))
        monitor = SideEffectMonitor(function, self._monitored(found), self._attributes, lock)
        return self._blank._replace(function=function, arguments=tuple(types), monitor=monitor)
