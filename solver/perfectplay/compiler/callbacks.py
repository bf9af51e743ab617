"""Interpreter callbacks: calls that compiled code leaves to Python at run time.

Rules are pure, so each thread memoises the results in a hash table. A call's key is the number of its callback,
followed by its flattened arguments. An entry holds the key's length, the key and the result. The result's type is
inferred from the results seen so far. One that does not fit pauses the program, which is then deoptimised.

A set that is passed to Python is rebuilt from the compiled one, so its order may differ from that of the rules' own
set. `may_see_order` decides whether the function could notice.
"""

from __future__ import annotations

import ast
import ctypes
import operator
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import islice
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

from perfectplay.compiler import source
from perfectplay.compiler.effects import ERRORS, Effect
from perfectplay.compiler.folding import UNFOLDED, is_mutable, is_representable, walk
from perfectplay.compiler.functions import stream
from perfectplay.compiler.inference import TypeEnv, TypeInference
from perfectplay.compiler.llvm import PAUSED, Context
from perfectplay.compiler.overloads import Intrinsic, not_inlined, overloads
from perfectplay.compiler.purity import SideEffectMonitor, has_hooks, is_user_code, monitor_for
from perfectplay.compiler.source import bindings, positional_parameters
from perfectplay.compiler.types.base import NEVER, Keywords, NotRepresentableError, Type, Value, encode
from perfectplay.compiler.types.composites import Composite
from perfectplay.compiler.types.constants import ATOMS, NONE, Constant, ConstantPool, origins
from perfectplay.compiler.types.dicts import are_keys_read, note_keys_read
from perfectplay.compiler.types.hash_tables import mixed_hash, peek
from perfectplay.compiler.types.ints import int_value
from perfectplay.compiler.types.lists import append, new_list
from perfectplay.compiler.types.sequences import VarTuple, item_at, read
from perfectplay.compiler.types.sets import AnySet
from perfectplay.compiler.types.tuples import record
from perfectplay.compiler.types.unions import OneOf
from perfectplay.compiler.unsupported import Location, UnsupportedError
from perfectplay.errors import NotCompilableError
from perfectplay.rules.calls import interpreted

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

_LONGEST_ITERATOR = 10**6
_CALLS_REPEATED = 50  # So many of the first calls are made twice, to check that they give the same result.
_MOST_WORDS = 1 << 23  # The memoised results are dropped once they take this many words.
_PAUSE_SECONDS = 0.05
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)

_IGNORE_SET_ORDER = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge, operator.is_, sorted)


class Callback(NamedTuple):
    """A call site that is left to the interpreter, with the types of its arguments and its result."""

    key: Hashable  # The key of its samples in `Feedback.result_samples`.
    location: Location | None
    function: Callable[..., Any]
    arguments: tuple[Type, ...]
    names: tuple[str, ...]  # The keywords of the last arguments.
    result_type: Type
    is_iterator: bool
    must_be_fresh: bool  # Whether the caller mutates the result, and so needs a copy.
    may_see_order: bool  # Whether the function may depend on the order of a set among its arguments.
    monitor: SideEffectMonitor

    @property
    def name(self) -> str:
        return f"{getattr(self.function, '__name__', type(self.function).__name__)}()"


class IteratorItems(tuple[Any, ...]):
    """The items of an iterator that a callback returned."""


def emit_callback(
    builder: Builder, function: Any, arguments: list[Value], named: Keywords, examples: Sequence[Any] = ()
) -> Value:
    """Emit a memoised call into the interpreter. `examples` are sample results, from which to infer a type."""
    from perfectplay.compiler.overloads.scalars import deep_copy, require_no_aliases

    unit, env, values = builder.unit, builder.env, [*arguments, *named.values()]
    builder.unfold(origins(env, values))  # The function might mutate them.
    key = ("results", builder.location, Constant(function), *(v.type for v in values if isinstance(v.type, Constant)))
    must_be_fresh, samples = UNFOLDED in env.read(key).flags, [*examples, *unit.feedback.result_samples.get(key, [])]
    is_iterator = any(isinstance(sample, IteratorItems) for sample in samples)
    site = unit.remember(("site", key), object)  # The key would keep the game alive in a type that outlives it.
    inference = TypeInference(env, site, key, complete=False, tables=False)
    result_type = inference.type_of(list(map(_plain, samples)))
    inner = [typ for value in values for typ in value.type.nested(env)]
    if is_iterator and any(typ.sites() for typ in inner):
        raise UnsupportedError("an iterator that is not compiled, over a list, set or dict", "make it give a list")
    types, names = tuple(value.type for value in values), tuple(named)
    sees_order = may_see_order(env, function, types, names)
    monitor = _monitor(builder, function, types, inner)
    callback = Callback(
        key, builder.location, function, types, names, result_type, is_iterator, must_be_fresh, sees_order, monitor
    )
    if callback not in unit.callbacks:
        unit.callbacks.append(callback)
    with builder.inside("callback"):
        words = new_list(builder)
    append(builder, words, int_value(unit.callbacks.index(callback)))
    for value in values:
        value.type.flatten(builder, value, lambda word: append(builder, words, int_value(word)))
    builder.apply(require_no_aliases, record([value for value in values if value.words]))
    builder.note_effect(ERRORS, Effect.READ)
    address = builder.integer(builder.apply(_memoised, words.type.stored(builder, words)))
    builder.exit_unless(result_type is not NEVER and builder.icmp(address, "!=", 0), PAUSED)
    result = read(builder, Value(VarTuple(result_type), (address, 1)), 0)
    if must_be_fresh:
        result = builder.apply(deep_copy, result)
    return stream(builder, lambda body: builder.for_each(result, body)) if is_iterator else result


@overloads(interpreted)
@Intrinsic
def _interpreted(builder: Builder, function: Value, *arguments: Value, like: Value = NONE) -> Value:
    examples = like.type.possible_values()[0] or ()
    return emit_callback(builder, function.type.value, list(map(builder.usable, arguments)), {}, examples)


def _monitor(builder: Builder, function: Any, arguments: tuple[Type, ...], inner: list[Type]) -> SideEffectMonitor:
    """Return the monitor of a call's side effects, which covers its constants, symbols and record classes."""
    objects = [obj for typ in inner if isinstance(typ, Constant | OneOf) for obj in typ.possible_values()]
    objects += dict.fromkeys(typ.cls for typ in inner if isinstance(typ, Composite))
    if function is str.translate:  # It only indexes its table, so it may add keys that nothing reads.
        objects = [
            each.default_factory
            if isinstance(each, defaultdict) and not are_keys_read(builder.env, each.default_factory)
            else each
            for each in objects
        ]
    names = arguments[1].possible_values() if function is getattr else None
    attributes = [name for name in names or () if type(name) is str]
    monitor = monitor_for(builder, function, [each for each in objects if type(each) not in ATOMS], attributes)
    for table in monitor.defaultdicts:
        note_keys_read(builder.env, table.default_factory)
    return monitor


@not_inlined
def _memoised(key: Any) -> Any:
    """Return the address of a call's result, calling Python if it is not memoised, or 0 to pause the program."""
    slots, mask, hashed = _context(Context.MEMO), _context(Context.MEMO_MASK), mixed_hash(key)
    slot = hashed & mask
    while entry := peek(slots, slot):
        if peek(entry, 0) == len(key) and all(peek(entry, 1 + i) == item_at(key, i) for i in range(len(key))):
            return entry + 8 * (1 + len(key))
        slot = (slot + 1) & mask
    return _call_python(key, hashed)


_context = Intrinsic(lambda builder, word: int_value(builder.context(word.type.value)))


@Intrinsic
def _call_python(builder: Builder, key: Value, hashed: Value) -> Value:
    function = builder.pointer(builder.context(Context.CALLBACK))
    address, length = key.words
    return int_value(builder.emit(f"call i64 {function}(i64 {address}, i64 {length}, i64 {hashed.words[0]})"))


class UnexpectedResult(NamedTuple):
    """A callback's result that does not fit the type for which the program was compiled."""

    callback: Callback
    sample: Any


class CallbackError(Exception):
    """An error in a callback that compiled code cannot reproduce. Its message follows "it meets"."""

    def __init__(self, callback: Callback, problem: str) -> None:
        super().__init__(f"{callback.name}, which is not compiled, and {problem}")
        self.callback = callback


class CallbackHandler:
    """One thread's table of memoised results, and the C function through which its program adds to it."""

    def __init__(self, callbacks: list[Callback], env: TypeEnv, context: Any) -> None:
        self._callbacks, self._env, self._context = callbacks, env, context
        self._c_function = _SIGNATURE(self._handle)
        context[Context.CALLBACK] = ctypes.cast(self._c_function, ctypes.c_void_p).value
        self.seconds = 0.0
        # Why the program paused, unless it was only the regular pause that lets its caller check the time.
        self.pause_cause: UnexpectedResult | BaseException | None = None
        self._pause_due, self._calls = _PAUSE_SECONDS, [0] * len(callbacks)
        self._clear()

    def resume(self) -> None:
        """Prepare to go on after a pause. No result is in use then, so a full table is cleared."""
        self.pause_cause, self._pause_due = None, self.seconds + _PAUSE_SECONDS
        if self._memory.words > _MOST_WORDS:
            self._clear()

    def most_called(self) -> Callback:
        """Return the callback that has called Python most often."""
        return self._callbacks[self._calls.index(max(self._calls))]

    def _clear(self) -> None:
        self._memory = ConstantPool(self._env)
        self._entries: list[tuple[int, int]] = []  # Each one's hash and address.
        self._resize(256)

    def _resize(self, size: int) -> None:
        self._slots = array("q", bytes(8 * size))
        self._context[[Context.MEMO, Context.MEMO_MASK]] = self._slots.buffer_info()[0], size - 1
        for entry in self._entries:
            self._insert(*entry)

    def _insert(self, hashed: int, address: int) -> None:
        slot = hashed % len(self._slots)
        while self._slots[slot]:
            slot = (slot + 1) % len(self._slots)
        self._slots[slot] = address

    def _handle(self, address: int, length: int, hashed: int) -> int:
        """Call Python for the key at this address. Return the stored result's address, or 0 to pause."""
        if self.seconds > self._pause_due:
            return 0
        began = time.perf_counter()
        try:
            key = array("q", ctypes.string_at(address, 8 * length))
            callback, self._calls[key[0]] = self._callbacks[key[0]], self._calls[key[0]] + 1
            result = self._checked_result(callback, key, is_early=self._calls[key[0]] <= _CALLS_REPEATED)
            try:
                if isinstance(result, IteratorItems) != callback.is_iterator:
                    raise NotRepresentableError
                columns = encode(callback.result_type, self._memory, [_plain(result)])
            except (NotRepresentableError, OverflowError):
                self.pause_cause = UnexpectedResult(callback, result)
                return 0
            entry = self._memory.place([length, *key, *(column[0] for column in columns)])
            self._entries.append((hashed, entry))
            self._insert(hashed, entry)
            if 2 * len(self._entries) > len(self._slots):
                self._resize(4 * len(self._slots))
            return entry + 8 * (1 + length)
        except BaseException as error:
            self.pause_cause = error
            return 0
        finally:
            self.seconds += time.perf_counter() - began

    def _arguments(self, callback: Callback, key: array[int]) -> list[Any]:
        words = iter(key[1:])
        return [typ.unflatten(self._env, words) for typ in callback.arguments]

    def _checked_result(self, callback: Callback, key: array[int], is_early: bool) -> Any:
        """Call the function, and check that memoising it, and passing it copies, changes nothing."""
        arguments = self._arguments(callback, key)
        copies = _copies_among(callback, arguments)
        if callback.may_see_order and any(isinstance(each, set | frozenset) and len(each) > 1 for each in walk(copies)):
            raise CallbackError(callback, "may depend on the order of a set; give it tuple(sorted(...)) instead")
        if callback.monitor.may_vary:
            problem = "can reach random numbers, a clock or an iterator; work out what it needs of those beforehand"
            raise CallbackError(callback, problem)
        passed = _mutable_ids(copies)
        result = _call(callback, arguments)
        if opaque := next((type(obj) for obj in walk(_plain(result)) if not is_representable(obj)), None):
            raise CallbackError(callback, f"gives a {opaque.__name__}, which compiled code cannot hold")
        given = _mutable_ids(result)
        if passed:
            before, after = (_copies_among(callback, each) for each in (self._arguments(callback, key), arguments))
            if not set(passed).isdisjoint(given) or repr(before) != repr(after):
                raise CallbackError(callback, "changes or gives back something that it is given")
        if is_early or callback.must_be_fresh:
            second = _call(callback, self._arguments(callback, key))
            if not _same(result, second):
                raise CallbackError(callback, "depends on more than its arguments")
            is_shared = len(set(given)) < len(given) or not set(given).isdisjoint(_mutable_ids(second))
            if callback.must_be_fresh and is_shared:
                raise CallbackError(callback, "gives a list, set or dict that is shared, and then changed")
        return result


def _copies_among(callback: Callback, arguments: list[Any]) -> tuple[Any, ...]:
    return tuple(each for each, typ in zip(arguments, callback.arguments, strict=True) if not isinstance(typ, Constant))


def _plain(result: Any) -> Any:
    return tuple(result) if isinstance(result, IteratorItems) else result


def _mutable_ids(obj: Any) -> list[int]:
    return [id(each) for each in walk(_plain(obj)) if is_mutable(each)]


def _call(callback: Callback, arguments: list[Any]) -> Any:
    split = len(arguments) - len(callback.names)
    try:
        with callback.monitor.one_call(callback.location):
            result = callback.function(*arguments[:split], **dict(zip(callback.names, arguments[split:], strict=True)))
            if isinstance(result, Iterator):
                result = IteratorItems(islice(result, _LONGEST_ITERATOR + 1))
    except (MemoryError, NotCompilableError):
        raise
    except Exception as error:
        raise CallbackError(callback, f"raises {type(error).__name__}: {error}") from None
    if isinstance(result, IteratorItems) and len(result) > _LONGEST_ITERATOR:
        raise CallbackError(callback, f"yields more than {_LONGEST_ITERATOR:,} items")
    return result


def _same(a: Any, b: Any) -> bool:
    """Return whether two results are equal, and in the same order if they are dicts."""
    try:
        return bool(a == b) and (not isinstance(a, dict) or list(a) == list(b))
    except ValueError:  # The truth value of a NumPy array is ambiguous.
        return repr(a) == repr(b)


# The order of sets that are passed to Python.


def may_see_order(env: TypeEnv, function: Any, arguments: Sequence[Type], names: Sequence[str]) -> bool:
    """Return whether a call may depend on the order of a set. `names` are the keywords of the last arguments."""
    holders = {index: typ for index, typ in enumerate(arguments) if _holds_a_set(env, typ)}
    if not holders:
        return False
    inner = [part for typ in holders.values() for part in typ.nested(env)]
    if any(is_user_code(cls) and has_hooks(cls) for typ in inner for cls in typ.classes):
        return True
    if any(function is each for each in _IGNORE_SET_ORDER):
        return "key" in names or (function is sorted and isinstance(arguments[0], AnySet))
    function = function.__wrapped__ if hasattr(function, "cache_parameters") else function
    if not isinstance(function, FunctionType) or not all(_is_flat_set(env, typ) for typ in holders.values()):
        return True
    try:
        definition = source.definition(function)
    except UnsupportedError:
        return True
    parameters = [*positional_parameters(definition)[: len(arguments) - len(names)], *names]
    if len(parameters) < len(arguments) or definition.args.kwarg:
        return True
    nodes, harmless = list(ast.walk(definition)), _order_independent_uses(function, definition)
    sets = {parameters[index] for index in holders}
    return any(isinstance(node, ast.Name) and node.id in sets and node not in harmless for node in nodes)


def _holds_a_set(env: TypeEnv, typ: Type) -> bool:
    return any(isinstance(part, AnySet) for part in typ.nested(env))


def _is_flat_set(env: TypeEnv, typ: Type) -> bool:
    """Return whether the type is a set whose items are totally ordered."""
    return isinstance(typ, AnySet) and all(part.totally_ordered for item in typ.parts(env) for part in item.nested(env))


def _order_independent_uses(function: FunctionType, definition: source.Definition) -> set[ast.AST]:
    """Return the expressions of which only the size, the members or the sorted items are used."""
    hidden = {*function.__globals__, *function.__code__.co_freevars, *bindings(definition).local}
    found: set[ast.AST] = set()
    for node in ast.walk(definition):
        match node:
            case ast.Call(ast.Name("len" | "sorted" | "bool" as name), [argument], []) if name not in hidden:
                found.add(argument)
            case ast.Compare(_, [ast.In() | ast.NotIn()], [argument]) | ast.UnaryOp(ast.Not(), argument):
                found.add(argument)
            case ast.If(argument) | ast.IfExp(argument):
                found.add(argument)
    return found
