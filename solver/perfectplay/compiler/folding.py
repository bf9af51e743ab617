"""Constant folding: Python itself evaluates each call that depends only on constants and symbols.

If there are symbols among the arguments, every case is evaluated, and the results become a lookup table.

In code that is to serve several games, a result that varies between them becomes a run-time parameter. A call that
depends on parameters is evaluated too, once for each game.
"""

from __future__ import annotations

import inspect
import itertools
import math
import numbers
import operator
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import Enum
from types import ModuleType, UnionType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from attrs import evolve

from perfectplay.compiler.inference import TypeInference, inference_rule
from perfectplay.compiler.llvm import Word
from perfectplay.compiler.overloads import is_overload
from perfectplay.compiler.purity import has_hooks, is_user_code, may_vary, monitor_for
from perfectplay.compiler.trace import Failure, Slot, is_huge_power
from perfectplay.compiler.types.base import Keywords, Value
from perfectplay.compiler.types.constants import ATOMS, Constant, constant, identity, origins
from perfectplay.compiler.types.parameters import Parameter, type_for_parameters
from perfectplay.errors import NotCompilableError
from perfectplay.rules.base import is_hashable
from perfectplay.runtime.introspection import field_names, is_frozen

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder

UNFOLDED = "unfolded"  # The flag of an expression whose result is mutated, and so must be made each time.

_MOST_CASES = 1024  # The limit does not apply if only one argument varies.
_MOST_SLOTS = 8  # The most parameters in one argument. A loop could derive ever more.
CONTAINERS = (list, set, dict, deque)
_ABSENT = object()
# These neither change a built-in container nor look inside its items, so a large table need not be monitored.
_SHALLOW = (
    *(operator.getitem, operator.contains, operator.index, operator.is_, operator.not_),
    *(len, bool, tuple, list, type, isinstance, dict.get),
)


class _FoldedValues(NamedTuple):
    cases: list[Any]  # A result or a `Failure` for each.
    has_containers: bool
    is_fresh: bool  # Whether some of those are made anew by each call.


def fold(
    builder: Builder, function: Callable[..., Any], arguments: Sequence[Value], named: Keywords | None = None
) -> Value | None:
    """Evaluate a pure function at compile time.

    Return None if an argument is not known, or if no constant can stand for the result.
    """
    named = named or {}
    values = [*arguments, *named.values()]
    domains: list[Any] = [domain_of(builder, value) for value in values]
    if not all(domains) or may_vary(builder, function, values):
        return None
    sizes = list(map(len, domains))
    if math.prod(sizes) > max([_MOST_CASES, *sizes]):
        return None

    def call(*case: Any) -> Any:
        return function(*case[: len(arguments)], **dict(zip(named, case[len(arguments) :], strict=True)))

    key = ("fold", Constant(function), *(value.type for value in values), *named)
    results = builder.unit.remember(key, lambda: _monitored(builder, function, call, domains))
    if results is None:
        return None
    origin = None
    if results.has_containers and (results.is_fresh or origins(builder.env, values)):
        origin = builder.origin
        if UNFOLDED in builder.env.read(origin).flags:
            return None
    traced = builder.unit.remember(("traced", key), lambda: _traced(builder, function, values, tuple(named), results))
    if traced is False:
        return None
    case: Word = 0
    for value, size in zip(values, sizes, strict=True):
        if size > 1:
            case = builder.op("add", builder.op("mul", case, size), value.type.value_index(builder, value))
    if isinstance(traced, Parameter):
        return _parameter(builder, traced, case)
    return _chosen(builder, results.cases, case, (key, origin), _lengthens_text(domains, results.cases))


def look_up(builder: Builder, function: Callable[..., Any], *objects: Any) -> Value:
    """Return the object that a function of the compiler's finds by way of these objects, such as a global."""

    def found() -> Value | Parameter:
        results = _FoldedValues([function(*objects)], has_containers=False, is_fresh=False)
        traced = _traced(builder, function, list(map(constant, objects)), (), results)
        return traced if isinstance(traced, Parameter) else constant(results.cases[0])

    known = builder.unit.remember((function, *map(Constant, objects)), found)
    return _parameter(builder, known, 0) if isinstance(known, Parameter) else known


def domain_of(builder: Builder, value: Value) -> Sequence[Any] | None:
    """Return all the objects that a value may be in the game that is being compiled, or None if they are not known."""
    if isinstance(value.type, Parameter) and builder.unit.trace and len(value.type.slots) <= _MOST_SLOTS:
        return [builder.unit.trace.found.parameters[slot] for slot in value.type.slots]
    return value.type.possible_values()  # type: ignore[no-any-return]


def _traced(
    builder: Builder, function: Any, values: list[Value], names: tuple[str, ...], results: _FoldedValues
) -> Parameter | bool:
    """Add a folded call to the trace. Return its type if it is a parameter, and otherwise whether to fold it at all.

    A result that varies, and cannot be a parameter, is better computed by compiled code. But a bool stays a constant,
    so that the code and the folding that it rules out are left out, as they are for a single game.
    """
    if (trace := builder.unit.trace) is None:
        return True
    domains = [
        list(map(Slot, each.type.slots)) if isinstance(each.type, Parameter) else each.type.possible_values()
        for each in values
    ]
    has_parameters = any(isinstance(each.type, Parameter) for each in values)
    if not has_parameters and not trace.needs_step(itertools.chain([function], *domains)):
        return True
    calls = zip(itertools.product(*domains), results.cases, strict=True)
    if has_parameters or trace.varies(_label(function, domains), results.cases):
        is_data = not results.is_fresh and not any(isinstance(each, Failure) for each in results.cases)
        if is_data and (typ := type_for_parameters(builder.env, object(), results.cases)):
            return Parameter(typ, tuple(trace.add_parameter(function, case, names, each, typ) for case, each in calls))
        is_a_choice = all(isinstance(each, bool | type | Failure | None) for each in results.cases)
        can_compile = has_parameters or results.is_fresh or (is_user_code(function) and not is_overload(function))
        if can_compile and not is_a_choice:
            return False
    for case, result in calls:
        trace.record(function, case, names, result)
    return True


def _label(function: Any, domains: list[Sequence[Any]]) -> Hashable:
    """Return a rough name for a call, which the same call has in another game."""
    arguments = (domain[0] if type(domain[0]) in (int, str) else type(domain[0]).__name__ for domain in domains)
    return getattr(function, "__qualname__", None), *arguments


def _parameter(builder: Builder, typ: Parameter, case: Word) -> Value:
    """Return the value of one of these parameters. An int is deferred only in payments, since it is seldom one."""
    is_payment = any(getattr(each, "name", None) in ("payoffs", "rewards") for each in builder.call_stack)
    is_number = len(typ.loaded.members()) == 1 and issubclass(typ.cls, numbers.Real)
    is_deferred = is_number and (is_payment or not issubclass(typ.cls, numbers.Integral))
    value = Value(evolve(typ, is_deferred=is_deferred), (case,))
    return value if len(typ.loaded.members()) == 1 else builder.lowered(value)


def _monitored(builder: Builder, function: Any, call: Callable[..., Any], domains: list[Any]) -> _FoldedValues | None:
    """Evaluate the cases while checking for side effects.

    Return None if the call must not be folded. That is so if it can reach a defaultdict, whose uses compiled code has
    to see, or if its result may vary or is huge.
    """
    if any(is_huge_power(function, case) for case in itertools.product(*domains)):
        return None
    given = [obj for domain in domains for obj in domain if type(obj) not in ATOMS]
    attributes = [name for name in domains[1] if type(name) is str] if function is getattr and domains[1:] else []
    if function is getattr:
        given = [owner for owner in given if any(_is_computed(owner, name) for name in attributes)]
    elif any(function is each for each in _SHALLOW):
        if any(isinstance(each, defaultdict) for each in given) and not _only_finds(function, domains):
            return None
        hooked = {cls for cls in set(map(type, given)) if is_user_code(cls) and has_hooks(cls)}
        given = [each for each in given if type(each) in hooked]
    if not given and not is_user_code(function):
        return _evaluated(builder, call, domains)
    monitor = monitor_for(builder, function, given, attributes)
    if monitor.defaultdicts or monitor.may_vary:
        return None

    def monitored(*case: Any) -> Any:
        with monitor.one_call(builder.location):
            return call(*case)

    return _evaluated(builder, monitored, domains)


def _is_computed(owner: Any, name: str) -> bool:
    """Return whether looking the attribute up runs code each time, as a cached property does not."""
    member = inspect.getattr_static(owner, name, _ABSENT)
    if member is _ABSENT:
        return not isinstance(owner, ModuleType)
    return isinstance(member, property) or (hasattr(type(member), "__get__") and is_user_code(type(member)))


def _only_finds(function: Any, domains: list[Any]) -> bool:
    """Return whether the call only looks up keys that are already present."""
    if function is not operator.getitem or len(domains) != 2:
        return False
    return all(is_hashable(key) and key in table for table in domains[0] for key in domains[1])


def _evaluated(builder: Builder, call: Callable[..., Any], domains: list[Sequence[Any]]) -> _FoldedValues | None:
    """Call the function on every combination of arguments. Return None if a result cannot be a constant."""
    cases, has_containers, is_fresh = [], False, False
    for case in itertools.product(*domains):
        builder.env.limit.require()
        try:
            with warnings.catch_warnings(action="error"):
                result = call(*case)
                # A second call distinguishes objects that already existed from those that each call makes.
                again = result if type(result) in ATOMS else call(*case)
        except NotCompilableError:
            raise
        except Exception as error:
            cases.append(Failure(f"{type(error).__name__}: {error}"))
            continue
        cases.append(result)
        if isinstance(result, Iterator):
            return None
        if again is result or (identity(again) == identity(result) and not isinstance(result, tuple)):
            # The result may be a large table, so it is not walked.
            has_containers |= is_mutable(result) or bool(contents(result))
            continue
        made = list(walk(result))
        builder.env.limit.require_for_table(made)
        is_to_be_filled = isinstance(result, CONTAINERS) and not result and all(len(each) == 1 for each in domains)
        if is_to_be_filled or _has_fresh_opaque_object(made, again):
            return None
        if any(map(is_mutable, made)):
            has_containers = is_fresh = True
    return _FoldedValues(cases, has_containers, is_fresh)


def _has_fresh_opaque_object(made: list[Any], again: Any) -> bool:
    """Return whether a result holds a new object of an unknown class, whose mutation would go unseen."""
    lasting = {identity(obj) for obj in walk(again) if not is_representable(obj)}
    return any(not is_representable(obj) and identity(obj) not in lasting for obj in made)


def is_representable(obj: Any) -> bool:
    """Return whether compiled code can hold the object by value, or knows that it never changes."""
    return type(obj) in ATOMS or isinstance(obj, Enum | type | UnionType) or inference_rule(type(obj)) is not None


def is_mutable(obj: Any) -> bool:
    """Return whether a representable object can be changed in place."""
    if isinstance(obj, (*CONTAINERS, np.ndarray)):
        return True
    return inference_rule(type(obj)) is not None and field_names(type(obj)) is not None and not is_frozen(type(obj))


def contents(obj: Any) -> Sequence[Any]:
    """Return the objects that a representable object directly holds."""
    if type(obj) in ATOMS or inference_rule(type(obj)) is None:
        return ()
    if isinstance(obj, dict):
        return [*obj, *obj.values()]
    if isinstance(obj, (tuple, frozenset, *CONTAINERS)):
        return obj  # type: ignore[return-value]
    return [getattr(obj, name) for name in field_names(type(obj)) or ()]


def walk(obj: Any) -> Iterator[Any]:
    """Yield an object and everything that it holds at any depth, except for plain numbers and strings."""
    pending, seen = [obj], set()
    while pending:
        if type(obj := pending.pop()) not in ATOMS:
            yield obj
            if id(obj) not in seen:
                seen.add(id(obj))
                pending += contents(obj)


def _lengthens_text(domains: list[Sequence[Any]], cases: list[Any]) -> bool:
    """Return whether a result is a longer string than any argument.

    A string that grows in a loop would never settle on a few symbols. One that is looked up in a dict cannot grow.
    """
    if not any(len(domain) > 1 and type(domain[0]) is str for domain in domains) or type(domains[0][0]) is dict:
        return False
    longest = max(len(text) for domain in domains for text in domain if type(text) is str)
    return any(type(case) is str and len(case) > longest for case in cases)


def _chosen(builder: Builder, cases: list[Any], case: Word, key: tuple[Any, Any], as_text: bool) -> Value:
    """Emit the lookup of one case's result. A case in which Python raised bails out."""
    results = [each for each in cases if not isinstance(each, Failure)]
    if failure := next((each for each in cases if isinstance(each, Failure)), None):
        succeeds = builder.table_lookup([int(not isinstance(each, Failure)) for each in cases], case)
        builder.guard(builder.icmp(succeeds, "!=", 0), failure.message)
    origin = key[1]
    if len(set(map(identity, results))) == 1:
        return constant(results[0], origin)
    inference = TypeInference(builder.env, key, origin, complete=not as_text, tables=False)
    typ = builder.unit.remember(key, lambda: inference.type_of(results))
    return builder.item_of_table([results[0] if isinstance(each, Failure) else each for each in cases], typ, case)
