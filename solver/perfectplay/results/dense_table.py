"""The table of a game that was solved with no graph, by the index of its states in their bounding box."""

import copy
import functools
import math
from contextlib import suppress

import numpy as np

from perfectplay.compiler.types.layout import Layout
from perfectplay.errors import RulesError, too_large_for_floats
from perfectplay.results.oracle import Selection
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exactness
from perfectplay.runtime.progress import monitoring
from perfectplay.runtime.resources import require_memory
from perfectplay.solvers.dense.bitmap import DenseStates
from perfectplay.solvers.dense.forward import GuardedCalls, UnsuitedError
from perfectplay.solvers.dense.order import BreadthFirstSearch
from perfectplay.solvers.dense.solver import DenseResults, dense_results
from perfectplay.solvers.methods import in_table_order
from perfectplay.solvers.results import TIED, GraphResults, StateResult
from perfectplay.solvers.uniqueness import UNIQUE, Uniqueness
from perfectplay.statespace.compiled import CompiledExplorer, StateRows
from perfectplay.statespace.expander import Expander
from perfectplay.statespace.exploration import LayoutTooNarrowError

# Among more states, the tie that is reported need not be the first listed. Listing can cost more than the solve did.
MOST_ORDERED_FOR_A_TIE = 2_000_000
_LEAST_ORDERED = 4096  # States.


def solve_densely(explorer: CompiledExplorer, exact: Exactness, most_states: int) -> TableOracle | None:
    """Solve a game in a dense table; or return None, with the explorer able to go on, if the game does not suit one.

    To tell, the explorer goes on to about `most_states` states at most.
    """
    if (found := dense_results(explorer, exact, most_states)) is None:
        return None
    view, expander = explorer.view, explorer.expander
    roots = explorer.states.table.matrix()[: explorer.roots, 0].copy()
    table = DenseTable(found, BreadthFirstStates(found.states, expander, roots), expander)
    if table.in_floats and not math.isfinite(table.float_error):
        raise too_large_for_floats()
    oracle = TableOracle(view, list(explorer.starts), bool(exact) and view.numbers.exact, table)
    return oracle.solved_by(in_table_order(found.results.methods), "compiled")


class BreadthFirstStates(Selection):
    """All the states of a dense table, in the order that a graph gives them. That is found as far as it is read."""

    _states: DenseStates

    def __init__(self, states: DenseStates, expander: Expander, roots: Array) -> None:
        self._states, self._expander, self._roots = states, expander, roots
        self._known = np.empty(0, np.int32)  # The numbers of the first states.

    def __getstate__(self) -> dict[str, object]:
        """Pickle the order in place of the machine code that finds it."""
        return {"_states": self._states, "_known": self.numbers}

    def __len__(self) -> int:
        return len(self._states)

    @property
    def numbers(self) -> Array:  # type: ignore[override]
        return self.first_numbers(len(self))

    def first_numbers(self, count: int) -> Array:
        known = self._known
        if len(known) < count:
            # Going a little further makes it cheap to read the states one by one.
            self._known = known = self._searched(min(count + count // 8 + _LEAST_ORDERED, len(self)))
        return known[:count]

    def _searched(self, count: int) -> Array:
        """Return the numbers of at least the first `count` states."""
        # The search is put back only if all goes well, so no other thread shares it, and none resumes it after Ctrl-C.
        search: BreadthFirstSearch | None = vars(self).pop("_search", None)
        # These errors mean that a helper which the machine code calls back has changed.
        with monitoring(None), suppress(UnsuitedError, LayoutTooNarrowError, RulesError):
            if search is None:
                # The machine code has its own copy of the game's data, which may have changed. So it goes unchecked.
                calls = GuardedCalls(self._expander.new_blocks(self._expander.view, 1), is_sampled=False)
                search = BreadthFirstSearch(calls, self._states, self._roots)
            numbers = search.first_numbers(count)
            if len(numbers) < len(self):
                self._search = search
            return numbers
        return np.concatenate([self._known, np.delete(np.arange(len(self), dtype=np.int32), self._known)])

    @functools.cached_property
    def _places(self) -> Array:
        require_memory(8 * len(self))
        places = np.empty(len(self), np.int32)
        places[self.numbers] = np.arange(len(self), dtype=np.int32)
        return places

    def places_of(self, numbers: Array) -> Array:
        return self._places.take(numbers)


class DenseTable:
    """The `ResultTable` of a dense solve. It knows the policy's moves by their places and their results."""

    has_only_costs = False
    may_be_of_other_code = True

    def __init__(self, found: DenseResults, listed: Selection, expander: Expander) -> None:
        self.states, self.results, self._nim_values, movers, self._has_ties = found
        self.value_at = self.results.value_at
        self._movers = movers.astype("<i8", copy=False).tobytes()  # The interpreter reads bytes the most quickly.
        self.listed, self.keeps_order = listed, not expander.has_unordered_moves
        self.expander: Expander | None = expander
        self.has_chance = self.in_floats = found.results.in_floats

    def __getstate__(self) -> dict[str, object]:
        """Leave out the machine code, and distrust the movers and the order of moves, which may differ elsewhere."""
        return vars(self) | {"keeps_order": False, "expander": None, "_movers": b""}

    def for_other_code(self) -> "DenseTable":
        return copy.copy(self)  # It goes through `__getstate__`.

    def is_as_solved(self, view: View, state: State, index: int) -> bool:
        """Compare the rules with the machine code, which has its own copy of their data unless it calls back."""
        if self.expander is None or self.expander.has_callbacks:
            return False
        if is_canonical := self.states[index] == state:
            self.expander.thread_blocks.check(state)
        return is_canonical

    @functools.cached_property
    def float_error(self) -> float:
        return self.results.float_error()

    @functools.cached_property
    def uniqueness(self) -> Uniqueness:
        if not self._has_ties:
            return UNIQUE
        ties = self.results.arrays.marks & TIED
        if len(ties) > MOST_ORDERED_FOR_A_TIE:
            return Uniqueness(False, int(ties.argmax()), tie=True)
        numbers = self.listed.numbers
        return Uniqueness(False, int(numbers[ties.take(numbers).argmax()]), tie=True)

    def may_be_endless(self) -> bool:
        return False

    def signatures(self, index: int) -> None:
        return None

    def mixed_strategies(self, index: int) -> None:
        return None

    def mover_at(self, index: int) -> int | None:
        return self._movers[index >> 3] >> (index & 7) & 1 if self._movers else None

    def movers_at(self, numbers: Array) -> Array | None:
        if not self._movers:
            return None
        return (np.frombuffer(self._movers, np.uint8).take(numbers >> 3) >> (numbers & 7) & 1).astype(np.int16)

    def result(self, index: int) -> StateResult:
        return self.results.of_state(index)

    def all_results(self) -> GraphResults:
        return _in_usual_types(self.results)

    def results_at(self, numbers: Array) -> GraphResults:
        return _in_usual_types(self.results.of_states(numbers))

    def nim_value(self, index: int) -> int | None:
        return int(self._nim_values[index]) if len(self._nim_values) else None

    def nim_values_at(self, numbers: Array) -> Array | None:
        return self._nim_values.take(numbers).astype(np.int32) if len(self._nim_values) else None

    @property
    def layout(self) -> Layout:
        return self.states.layout

    def rows_at(self, numbers: Array) -> Array:
        return self.states.rows_at(numbers)[:, None]

    def rows(self) -> StateRows:
        return self.states.rows()


def _in_usual_types(results: GraphResults) -> GraphResults:
    """Return results in the types that a graph's have, so that sums of values cannot overflow, and stores know them."""
    arrays = results.arrays
    require_memory(4 * len(arrays.choice) + 8 * arrays.value.size * (arrays.value.dtype == np.int32))
    value = arrays.value.astype(np.int64) if arrays.value.dtype == np.int32 else arrays.value
    return GraphResults(arrays._replace(value=value, choice=arrays.choice.astype(np.int32, copy=False)), results.scale)
