"""Run-time parameters: values that Python works out once for each game, and that compiled code reads from memory.

They take the place of the constants that vary between the games of one class, so that one build serves them all.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from attrs import evolve, frozen

from perfectplay.compiler.inference import TypeEnv, TypeInference
from perfectplay.compiler.llvm import Context, Word
from perfectplay.compiler.types.base import NotRepresentableError, Type, Value, encode
from perfectplay.compiler.types.constants import Constant, ConstantPool
from perfectplay.compiler.types.ints import IS_PARAMETER
from perfectplay.compiler.types.sequences import VarTuple
from perfectplay.compiler.types.unions import OneOf, equality_family
from perfectplay.compiler.unsupported import UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder


@frozen(cache_hash=True)
class Parameter(Type):
    """The type of one of some run-time parameters, whose values have the type `loaded`. Its word indexes `slots`.

    Like a tagged union, it has no operations of its own: `Builder.dispatch` loads the value first. A number that
    `is_deferred` is not loaded to be stored or joined either. So the trace knows which numbers reach only the output.
    """

    loaded: Type
    slots: tuple[int, ...]
    is_deferred: bool = False

    @property
    def cls(self) -> type:
        return self.loaded.cls

    @property
    def classes(self) -> frozenset[type]:
        return self.loaded.classes

    def parts(self, env: TypeEnv) -> Iterable[Type]:
        return (self.loaded,)

    def value_index(self, builder: Builder, value: Value) -> Word:
        return value.words[0]

    def general(self, env: TypeEnv) -> Type:
        return self if self.is_deferred else self.loaded

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        if not (isinstance(other, Parameter) and self.is_deferred and other.is_deferred):
            return None
        slots = tuple(dict.fromkeys(self.slots + other.slots))
        return evolve(self, slots=slots) if other.loaded == self.loaded else None

    def coerce(self, builder: Builder, value: Value) -> Value:
        return Value(self, (builder.table_lookup(list(map(self.slots.index, value.type.slots)), value.words[0]),))

    def admits(self, obj: Any) -> bool:
        return False

    def flatten(self, builder: Builder, value: Value, put: Callable[[Word], None]) -> None:
        self.loaded.flatten(builder, self.lowered(builder, value), put)

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return self.loaded.unflatten(env, words)

    def lowered(self, builder: Builder, value: Value) -> Value:
        assert builder.unit.trace
        builder.unit.trace.loaded.update(self.slots)
        return self._load(builder, value)

    def number(self, builder: Builder, value: Value) -> tuple[Word, Word]:
        """Emit the number's two words, or else its slot and `IS_PARAMETER` if the workspace asks for that."""
        top, end = self.loaded.number(builder, self._load(builder, value))
        is_named = builder.icmp(builder.context(Context.NAMES_PARAMETERS), "!=", 0)
        slot = builder.table_lookup(self.slots, value.words[0])
        return builder.select(is_named, slot, top), builder.select(is_named, IS_PARAMETER, end)

    def _load(self, builder: Builder, value: Value) -> Value:
        assert builder.unit.trace
        types, address = builder.unit.trace.types, builder.context(Context.PARAMETERS)
        first = builder.table_lookup([sum(typ.width for typ in types[:slot]) for slot in self.slots], value.words[0])
        words = (builder.load(address, builder.op("add", first, index)) for index in range(self.loaded.width))
        return Value(self.loaded, tuple(words))


def type_for_parameters(env: TypeEnv, site: Hashable, values: Sequence[Any]) -> Type | None:
    """Return a type in which these values and others like them can be read at run time, or None if there is none.

    A bool, a string or None is left a constant, since it usually chooses between pieces of code.
    """
    if any(value is None or isinstance(value, bool | str) for value in values):
        return None
    inference = TypeInference(env, site, complete=False, tables=False)
    try:
        typ = inference.type_of(values)
        items = [item for value in values for item in value] if set(map(type, values)) == {tuple} else []
        if len({equality_family(cls) or cls for cls in set(map(type, items))}) == 1:
            typ = VarTuple(inference.type_of(items))  # Another game's tuple of like items may have another length.
        encode(typ, ConstantPool(env), values)
    except (UnsupportedError, NotRepresentableError, OverflowError):
        return None
    inner = list(typ.nested(env))
    symbols = [obj for each in inner if isinstance(each, Constant | OneOf) for obj in each.possible_values()]
    is_data = all(obj is None for obj in symbols) and not any(defaultdict in each.classes for each in inner)
    return typ if is_data else None


class Arguments:
    """One game's values of a build's run-time parameters, laid out in memory from `address` on.

    Raises NotRepresentableError or OverflowError if a value does not have its parameter's type.
    """

    def __init__(self, env: TypeEnv, types: Sequence[Type], values: Sequence[Any]) -> None:
        self.values, self._memory = tuple(values), ConstantPool(env)
        encoded = (encode(typ, self._memory, [value]) for typ, value in zip(types, values, strict=True))
        self.address = self._memory.place([column[0] for columns in encoded for column in columns])
        self.words = self._memory.words
