"""The nim-sequence of a heap game: the nim-values of single heaps, in a table that grows on demand.

A declared rule is left to `octal_games`. Any other is computed from the game's `options`, interpreted or compiled.
"""

import functools
import math
import numbers
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from perfectplay.cgt.int_sequence import IntSequence
from perfectplay.cgt.octal_games import Period, can_split, choose_space, fill_sparse, find_period
from perfectplay.compiler.unsupported import CompileLimit
from perfectplay.errors import DisagreementError, LimitError, ParameterError, brief
from perfectplay.rules.base import AnyRules
from perfectplay.rules.heaps import Heaps, declared_digits, is_declared
from perfectplay.rules.views import view_of
from perfectplay.rules.views.impartial import MOST_COUNTED, HeapView, ImpartialView
from perfectplay.runtime.kernels import WORTH_LOADING, Array
from perfectplay.runtime.progress import Monitor, Progress, monitoring
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.sprague_grundy import mex, mex_of_stamps, nim_sum
from perfectplay.statespace.backends import Backend, CompilePolicy, Mode, check_backend
from perfectplay.statespace.checks import check_near_the_start

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder
    from perfectplay.compiler.llvm import Condition, Word

MOST_HEAPS = 100_000_000
OBSERVED_LIMIT = 10_000

# In steps, of which a second holds about 10**9: a search for a period before a table is considered, the
# search that `period` makes by default, the largest table, and the work between two progress reports.
_QUICK_SEARCH, _LONG_SEARCH, _MOST_STEPS, _BATCH = 10**9, 3 * 10**10, 2 * 10**12, 10**8
_MOST_SEARCHED = 1 << 23
_CHEAP_HEAP = 300  # Steps.
_INTERPRETER_SLOWNESS = 300
_FREE_CALLBACK_SECONDS = 0.2
_TRIAL_HEAPS = 40


def nim_values(game: AnyRules, n: int, *, backend: Backend = "auto", progress: Progress | bool | None = None) -> Array:
    """Return the nim-values (Sprague-Grundy values) of the single heaps or int states 0 to `n`, in normal play.

    Args:
        game: A `pp.HeapGame`, or a `pp.ImpartialGame` whose state is one int. It needs no `start`.
        n: The largest heap, up to 100,000,000; or the largest int state, up to 10,000,000.
        backend: `"python"`, `"compiled"` or `"auto"`, as for `solve`.
        progress: `True` for a display on a terminal, or a function that is called with `(stage, done, total)`.

    Returns:
        A NumPy array of `n + 1` integers, indexed by the heap or the state. It has -1 for an int that is no state of
        the game, and for a state on a cycle that has no finite nim-value.

    Raises:
        ParameterError: If the game is of another kind, or is misere or discounted.
        LimitError: If `n` is too large, or no period is proved and the table would take too long.

    Example:
        >>> pp.nim_values(pp.make("kayles"), 8).tolist()
        [0, 1, 2, 3, 1, 4, 3, 2, 1]
        >>> pp.nim_values(pp.make("divisor"), 8).tolist()
        [0, 0, 1, 0, 2, 0, 1, 0, 3]
    """
    with monitoring(progress) as monitor:
        sequence = sequence_of(game, backend, monitor)
        sequence.cover(checked_heap("n", n))
        return sequence.up_to(n)


def period(game: AnyRules, limit: int | None = None, *, progress: Progress | bool | None = None) -> Period | None:
    """Find the period of a game's nim-values, and prove it if a theorem applies.

    A period can be proved for a game that declares an `octal_code` or a `subtraction_set`. For any other rule, it can
    only be observed.

    Args:
        game: A `pp.HeapGame`, or a `pp.ImpartialGame` whose state is one int. It needs no `start`.
        limit: The largest heap to compute. By default, a declared rule is searched for about half a minute's work,
            any other heap game up to heap 10,000, and int states up to 1,000.
        progress: `True` for a display on a terminal, or a function that is called with `(stage, done, total)`.

    Returns:
        A record of the least `period`, the least `preperiod`, and whether they are `proved`. It is `None` if no
        period shows by heap `limit`.

    Raises:
        ParameterError: If the game is of another kind, or is misere or discounted.

    Example:
        >>> pp.period(pp.make("subtraction", takes=(1, 3, 4)))
        Period(period=7, preperiod=0, proved=True)
    """
    with monitoring(progress) as monitor:
        sequence = sequence_of(game, "auto", monitor)
        return sequence.period(None if limit is None else checked_heap("limit", limit), _LONG_SEARCH)


class NimSequence:
    """A table of a heap game's nim-values that grows on demand, with its period once that is proved.

    A heap's value is the mex of the nim-sums of its options. A declared rule is computed by the sparse-space method,
    and any other from the game's own `options`, which are compiled once that pays.
    """

    def __init__(self, view: HeapView, backend: Mode, monitor: Monitor) -> None:
        check_near_the_start(view)
        self.view, self.backend, self.monitor = view, backend, monitor
        self.declared, self.digits = is_declared(view.heap_game), declared_digits(view.heap_game)
        self.splits = can_split(self.digits)
        self.values: Array = np.zeros(1, np.int32)
        self.proved: Period | None = None
        self.ran_compiled = False  # Whether machine code has worked out some of the values.
        self._steps = 0
        self._compiled: _CompiledOptions | None = None
        self._last = self._interpreted = 1  # The heap that is wanted, and the last that the interpreter did.
        self._seconds = 0.0  # The time that the interpreter has spent.
        self._policy = CompilePolicy(view, backend, WORTH_LOADING, _FREE_CALLBACK_SECONDS)

    def __getstate__(self) -> dict[str, object]:
        """Pickle the sequence without its machine code, which is valid only in this process."""
        return vars(self) | {"_compiled": None}

    def at(self, heap: int) -> int:
        """Return the nim-value of a heap that the table or the proved period reaches."""
        if self.view.heap_game.take_any:
            return heap
        if self.proved and heap >= len(self.values):
            heap = self.proved.preperiod + (heap - self.proved.preperiod) % self.proved.period
        return int(self.values[heap])

    def up_to(self, last: int) -> Array:
        """Return the nim-values of heaps 0 to `last`, which the table or the proved period must reach."""
        if self.view.heap_game.take_any:
            return np.arange(last + 1)
        values = self.values[: last + 1].astype(np.int64)
        if not self.proved or len(values) > last:
            return values
        first, period = self.proved.preperiod, self.proved.period
        return np.concatenate([values[:first], np.resize(values[first : first + period], last + 1 - first)])

    def cover(self, heap: int, most_heaps: int | None = None) -> None:
        """Make `at` work up to this heap, by a table or a proved period, or raise LimitError.

        If `most_heaps` is given, it replaces the usual limits on the size of the table and on the work.
        """
        if self.view.heap_game.take_any:
            return
        if most_heaps is not None:
            if self.declared or heap <= most_heaps:  # Only a period could reach further.
                self.search(min(heap, most_heaps), math.inf)
            why = f"that is more than max_states={most_heaps:,}"
        else:
            self.search(min(heap, _MOST_SEARCHED if self.declared else 0), _QUICK_SEARCH)
            if heap <= MOST_HEAPS and self._steps_to(heap) <= _MOST_STEPS:
                self.search(heap, math.inf)
            why = "that would take too long (in solve, max_states sets how far to go)"
        if not self.proved and heap >= len(self.values):
            if self.declared:
                cause = f"no period was proved by heap {len(self.values) - 1:,}"
            else:
                cause = "no period can be proved, since the game declares no octal_code or subtraction_set"
            raise LimitError(f"a heap of {brief(heap)} needs the nim-value of every smaller heap, as {cause}; {why}")

    def search(self, last: int, most_steps: float) -> None:
        """Extend the table to the heap `last`, unless a period is proved or the steps run out first."""
        while len(self.values) <= last and not self.proved and self._steps < most_steps:
            count = len(self.values)
            # Looking for a period takes a pass over the table, so it is done less often while heaps are cheap.
            more = count if self.declared and self._steps < _CHEAP_HEAP * count else count // 4
            self._extend(min(last + 1, max(32, count + more)), last)
            if self.declared and (found := find_period(self.values, self.digits)) and found.proved:
                self.proved = found

    def period(self, limit: int | None, most_steps: float = _QUICK_SEARCH) -> Period | None:
        """Return the period that shows by the heap `limit` or, if that is None, within `most_steps` of work."""
        if self.view.heap_game.take_any:
            return None
        if limit is None:
            self.search(_MOST_SEARCHED if self.declared else OBSERVED_LIMIT, most_steps)
        else:
            self.search(limit, math.inf)
        return self.proved or find_period(self.values, None)

    def _steps_to(self, heap: int) -> float:
        """Forecast the steps that it would take to extend the table to this heap."""
        if heap < len(self.values):
            return 0
        if not self.declared:
            options = self.view.count_options(heap)
            if options == MOST_COUNTED:  # Too many to count, so they are taken to grow in step with the heap.
                options = max(options, self.view.count_options(min(heap, 1000)) * heap // min(heap, 1000))
            return heap * options / 2
        before, count = self._steps, len(self.values)
        self.search(count + 15, math.inf)
        rate = (self._steps - before) / 16
        return heap * rate * (heap / count / 2 if rate > count / 8 else 1)

    def _extend(self, end: int, last: int) -> None:
        heap, self._last = len(self.values), last
        if end > 1 << 20:
            require_memory(64 * end)
        values = np.concatenate([self.values, np.zeros(end - heap, np.int32)])
        while heap < end:
            heap = self._by_declared_rule(values, heap) if self.declared else self._by_options(values, heap)
            self.monitor.tick("nim-values", heap, last + 1)
        self.values = values

    def _by_declared_rule(self, values: Array, first: int) -> int:
        digits = [(taken, digit) for taken, digit in self.digits if taken < len(values)]
        takes, kinds = np.array(digits, np.int64).reshape(-1, 2).T.copy()
        space = choose_space(values[:first], self.digits, len(values) - first)
        seen = np.zeros(space.common.shape[1], np.int32)
        work = 3 * self._steps + (len(values) - first) * len(takes)
        fill = fill_sparse.sized({"python": 0, "compiled": WORTH_LOADING}.get(self.backend, work))
        steps = _BATCH // _INTERPRETER_SLOWNESS if self.backend == "python" else _BATCH
        heap = fill(values, first, len(values), takes, kinds, space, seen, steps)
        self._steps += int(space.counts[1])
        self.ran_compiled |= fill != fill_sparse.interpreted
        return int(heap)

    def _by_options(self, values: Array, heap: int) -> int:
        if self._policy.pays(self._steps, self._seconds):
            with self._policy.attempt(self._seconds):
                return self._by_compiled_options(values, heap)
        self._policy.warn_if_slow(self._seconds)
        began = time.monotonic()
        options = self.view.heap_options(heap)
        values[heap] = mex(option_values(values, options))
        self._steps += len(options) + 4
        self._seconds += time.monotonic() - began
        self._interpreted = heap
        return heap + 1

    def _by_compiled_options(self, values: Array, heap: int) -> int:
        if self._compiled is None:
            ahead = self._seconds * self._last / max(heap, 1)  # Later heaps have no fewer options, as a rule.
            self._compiled = _CompiledOptions(self.view, self._policy.limit(ahead), self._last)
        interpreting = self._seconds * (heap / self._interpreted) ** 2
        self._policy.require_few_callbacks(self._compiled.loop.workspace, interpreting)
        end = min(len(values), heap + max(1000, heap // 64))
        reached = self._compiled.fill(values, heap, end)
        self.ran_compiled = True
        return reached


def option_values(values: Array, options: Iterable[Heaps]) -> set[int]:
    """Return the set of nim-values of these options, each of which is a tuple of heaps that `values` covers."""
    known = values.data
    return {nim_sum(map(known.__getitem__, option)) for option in options}


def sequence_of(game: AnyRules, backend: Backend, monitor: Monitor) -> NimSequence | IntSequence:
    """Return an empty nim-sequence for a game, or raise ParameterError if the game has none."""
    view = view_of(game)
    if view.discount != 1:
        raise ParameterError("nim-values describe play without a discount; use solve")
    if not isinstance(view, ImpartialView):
        raise ParameterError(f"{type(game).__name__} is not an impartial game, so it has no sequence of nim-values")
    if not view.has_nim_values:
        raise ParameterError("nim-values describe normal play, but this game is misere; use solve")
    check_backend(backend)
    return NimSequence(view, backend, monitor) if isinstance(view, HeapView) else IntSequence(view, backend, monitor)


def checked_heap(name: str, heap: int) -> int:
    """Return the argument `name` as a heap size, or raise if it is no whole number, or is too large for a table."""
    if not isinstance(heap, numbers.Integral) or heap < 0:
        raise ParameterError(f"{name} must be a whole number from 0 up, not {brief(heap)}")
    if heap > MOST_HEAPS:
        raise LimitError(f"{name} is {brief(heap)}, but a table of nim-values holds at most {MOST_HEAPS:,} heaps")
    return int(heap)


class _CompiledOptions:
    """The mex loop in machine code, with the game's `options` written into it. It is tried on heaps up to `last`."""

    def __init__(self, view: HeapView, limit: CompileLimit, last: int) -> None:
        from perfectplay.statespace.guards import CompiledLoop

        self._view = view
        self.loop = CompiledLoop(functools.partial(_write_heap, view), arguments=3, limit=limit)
        values, heap = np.zeros(min(last, _TRIAL_HEAPS) + 1, np.int32), 1
        while heap < len(values):
            heap = self.fill(values, heap, len(values))
        self.loop.optimise()

    def fill(self, values: Array, first: int, end: int) -> int:
        """Fill in nim-values until `end`, a pause, or a value with more bits than any before. Return the next heap."""
        # Every exclusive or of the values so far is below half of this, and so their mex is at most that.
        width = 2 << int(values[:first].max()).bit_length()
        self._values, self._seen = values, np.zeros(width, np.int32)  # By nim-value: the last heap with such an option.
        return self.loop.run(self, first, end, values, self._seen, width)

    def check(self, heap: int) -> None:
        """Raise DisagreementError unless the interpreter finds the same nim-values among the latest heap's options."""
        compiled = set(np.flatnonzero(self._seen == heap).tolist())
        if option_values(self._values, self._view.heap_options(heap)) != compiled:
            raise DisagreementError(f"it treats the heap {heap} otherwise when compiled", (heap,))

    def explain(self, heap: int) -> str:
        """Return a phrase that names a heap at which the code bailed out, or raise the rules' own error there."""
        self._view.heap_options(heap)
        return f"at the heap {heap}"


def _write_heap(
    view: HeapView, builder: "Builder", heap: "Word", values: "Word", seen: "Word", width: "Word"
) -> "Condition":
    """Write the code that finds one heap's nim-value, and stops the loop if that needs a wider `seen`."""
    from perfectplay.compiler.expansion import RuleCalls, require_compiled
    from perfectplay.compiler.types.arrays import Int32s
    from perfectplay.compiler.types.base import Value
    from perfectplay.compiler.types.constants import NONE, constant
    from perfectplay.compiler.types.ints import int_value

    require_compiled(builder, view.game)
    builder.guard(builder.in_range(heap, 2**31), "a heap that is too large")
    total = builder.slot(0)

    def add_part(size: Value) -> None:
        word = builder.integer(size)
        builder.guard(builder.in_range(word, heap), "an option that does not shrink")
        builder.store_slot(total, builder.op("xor", builder.load_slot(total), builder.load_int32(values, word)))

    def stamp_option(parts: Value) -> Value:
        builder.guard(issubclass(parts.type.cls, tuple | list), "an option that is no tuple")
        builder.store_slot(total, 0)
        builder.for_each(parts, add_part)
        builder.store_int32(seen, builder.load_slot(total), heap)
        return NONE

    RuleCalls(builder, view.game).for_each(
        "options", int_value(heap), body=lambda parts: builder.dispatch(parts, stamp_option)
    )
    stamps = builder.apply(Int32s, int_value(seen))
    value = builder.integer(builder.apply(mex_of_stamps, stamps, int_value(heap), constant(0)))
    builder.store_int32(values, heap, value)
    return builder.icmp(builder.op("shl", value, 1), ">=", width)
