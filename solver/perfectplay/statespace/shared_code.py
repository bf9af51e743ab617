"""The machine code and the graphs that the games of a series share.

Code is reused if a replay of its trace shows that compiling would give it again. A graph is reused if, besides, the
starts are the same and so is every parameter that the code computes with. The code would then write the same arrays,
in which a parameter that is only passed on, as a probability or a payment, appears as its slot. So only the table of
numbers has to be made again.
"""

import functools
import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np
from attrs import Factory, astuple, frozen

from perfectplay.compiler.program import Program
from perfectplay.compiler.reuse import KeptBuild
from perfectplay.compiler.trace import Slot, Trace, UntraceableError, Variation
from perfectplay.compiler.types.layout import Layout
from perfectplay.errors import NotCompilableError
from perfectplay.rules.base import State
from perfectplay.rules.numbers import Numbers
from perfectplay.rules.views.base import View
from perfectplay.rules.views.flat import flat_expander
from perfectplay.runtime.numbers import Vector
from perfectplay.statespace.compiled import CompiledExplorer, holds_as_it_is, states_to_repeat
from perfectplay.statespace.expander import Expander
from perfectplay.statespace.exploration import Exploration, LayoutTooNarrowError, Limits, assemble, is_as_recorded
from perfectplay.statespace.graph import Edges, used_indices
from perfectplay.statespace.number_tables import index_of

R = TypeVar("R")

_STRIDE = 7919  # A prime, by which the sample of a kept graph moves from one game to the next.
_NEEDS_REMEMBERED = 256
MOST_BUILDS = 16  # Over all series.
MOST_GRAPH_BYTES = 64 << 20  # Likewise.
_MOST_GRAPH_WORK = MOST_GRAPH_BYTES // 32  # The states and branches of a graph that is likely to fit in those.


class SharedCode:
    """What a series has learnt from compiling. Its builds are kept apart, with those of all other series."""

    def __init__(self) -> None:
        self.seconds, self.was_specialised = 0.0, True  # These are of its latest program.
        self.replay_work = 0  # What borrowing its latest kept build costs, in states and branches.
        self._variation = Variation()
        self._alone: _Drawbacks | None = None  # Those of the latest code that had no parameters.

    def new_trace(self, view: View, layout: Layout, *, has_parameters: bool) -> Trace:
        """Return a trace for compiling a view. If it `has_parameters`, what has varied is read at run time."""
        return Trace(_root(view), _objects_in(layout), self._variation, has_parameters)

    def require_no_drawback(self, program: Program) -> None:
        """Raise NotCompilableError if parameters have made the code worse in kind than that of a single game."""
        drawbacks, alone = _Drawbacks.of(program), self._alone
        if not program.is_specialised and alone and any(map(int.__gt__, drawbacks, alone)):
            raise NotCompilableError("it needs its parameters as constants")

    def keep(self, layout: Layout, program: Program) -> None:
        """Keep a program that has explored a game, if it can do without that game."""
        self.seconds, self.was_specialised = program.seconds, program.is_specialised
        if trace := program.build.unit.trace:
            self._variation.hashes = trace.hashes
        if program.is_specialised:
            self._alone = _Drawbacks.of(program)
        with suppress(UntraceableError):
            kept = KeptCode(self, layout, KeptBuild(program))
            self.replay_work = kept.build.replay_work
            with _lock:
                _codes.insert(0, kept)
                del _codes[MOST_BUILDS:]

    def forget(self) -> None:
        """Drop the series' builds, with their graphs."""
        for kept in self._kept():
            _drop(kept)

    def _kept(self) -> list["KeptCode"]:
        with _lock:
            return [kept for kept in _codes if kept.owner is self]

    def borrow(self, view: View, states: Sequence[State]) -> "Loan | None":
        """Return kept code that serves this view, and whose layout holds these canonical states, or else None."""
        for kept in self._kept():
            if (program := kept.build.program_for(_root(view))) and all(
                holds_as_it_is(kept.layout, each) for each in states
            ):
                with _lock, suppress(ValueError):
                    _codes.remove(kept)
                    _codes.insert(0, kept)
                return Loan(kept, view, program)
        return None


class _Drawbacks(NamedTuple):
    callbacks: int
    has_unordered_moves: bool

    @classmethod
    def of(cls, program: Program) -> "_Drawbacks":
        return cls(len({each.location for each in program.build.callbacks}), program.has_unordered_moves)


def _root(view: View) -> object:
    """Return all that the successor function is written from, except for the layout.

    That includes where the rules reach a defaultdict, since a look-up that was folded for a dict would add a key to it.
    """
    defaultdicts = {each.name for each in view.dependencies.containers.values() if isinstance(each.value, defaultdict)}
    return view.game, tuple(view.methods), view.players, view.mover_limit, tuple(sorted(defaultdicts))


def _objects_in(part: object) -> Iterator[object]:
    """Yield the classes and symbols of a layout, whose members compiled code may use."""
    if isinstance(part, Layout) or type(part) is tuple:
        for inner in astuple(part, recurse=False) if isinstance(part, Layout) else part:  # type: ignore[arg-type]
            yield from _objects_in(inner)
    else:
        yield part


@frozen(eq=False)
class KeptCode:
    """A build of a series' successor function, with its layout, and its graphs from the oldest on."""

    owner: SharedCode
    layout: Layout
    build: KeptBuild
    graphs: list["KeptGraph"] = Factory(list)
    needs: deque[int] = Factory(lambda: deque(maxlen=_NEEDS_REMEMBERED))  # The hashed keys of the latest explorations.


class Loan:
    """One game's use of kept code."""

    def __init__(self, kept: KeptCode, view: View, program: Program) -> None:
        self._kept, self._view, self._program = kept, view, program

    def explore(
        self,
        starts: Sequence[State],
        limits: Limits,
        new_explorer: Callable[[Expander], CompiledExplorer],
        work: Callable[[CompiledExplorer], R],
    ) -> Exploration | R:
        """Return a kept graph with this game's numbers, or else the result of `work`.

        A graph is kept once it has been needed twice, unless it would change the last digits of a result.
        """
        kept, view, program = self._kept, self._view, self._program
        inputs = None if program.has_unordered_moves else kept.build.inputs_of(program.build)
        key = inputs, tuple(tuple(kept.layout.row_of(view.canonical_state(start))) for start in starts)
        if (graph := _find_graph(kept, key)) and (found := graph.for_game(view, program, limits)):
            return found
        explorer = new_explorer(Expander(view, kept.layout, program))
        if inputs is not None and not graph and kept.needs.count(hash(key)) == 1:
            explorer.most_work_to_copy = _MOST_GRAPH_WORK
        try:
            result = work(explorer)
        except (NotCompilableError, LayoutTooNarrowError):
            _drop(kept)  # Better code is to take its place.
            raise
        if not explorer.has_own_rounding:
            kept.needs.append(hash(key))
        if isinstance(result, Exploration) and explorer.unread_edges and explorer.expander.program is program:
            _keep_graph(kept, KeptGraph(key, explorer, explorer.unread_edges, result))
        return result


class KeptGraph:
    """An explored graph whose numbers are as the kernels indexed them. No array of it is ever changed."""

    def __init__(self, key: object, explorer: CompiledExplorer, edges: Edges, explored: Exploration) -> None:
        self.key, self._edges, self._states, self._derived = key, edges, explorer.states, explored.derived
        self._tables = tables = explorer.blocks.number_tables
        tables.parameters = list(map(Slot, range(len(tables.parameters))))
        self._uses = itertools.count(_STRIDE, _STRIDE)
        self._latest: tuple[object, Edges] | None = None  # The view's indices in the latest game, and its edges.
        arrays = (*edges, *self._states.table[:2], *tables.vectors[:2], *tables.probabilities[:2])
        self.size = sum((array if array.base is None else array.base).nbytes for array in arrays)

    @functools.cached_property
    def _numbers(self) -> tuple[list[Vector], list[int], list[Vector]]:
        """The vectors, the indices of the moves' probabilities, and those probabilities. Any number may be a slot."""
        lasts = used_indices(self._edges.probabilities)
        return self._tables.read_vectors(0), lasts, list(self._tables.read_probabilities(np.array(lasts, int)))

    def for_game(self, view: View, program: Program, limits: Limits) -> Exploration | None:
        """Return the exploration of a game that has this graph, or None if a number or a check is at fault."""
        states, expand = self._states, flat_expander(view)
        limits.check(view, states, len(self._edges.target))
        if (edges := self._renumbered(view.numbers, program.build.arguments.values)) is None:
            return None
        for number in states_to_repeat(program, states.find_row, len(states), next(self._uses)):
            if not is_as_recorded(expand(states[number], True), view, edges, states, number):
                return None
        return Exploration(assemble(view, edges), states, derived=self._derived)

    def _renumbered(self, numbers: Numbers, parameters: Sequence[Any]) -> Edges | None:
        """Return the edges with indices into one game's numbers, or None if it refuses some number."""

        def indices(file_under: Callable[[Vector], int], listed: list[Vector]) -> list[int]:
            filled = (tuple(parameters[each.number] if type(each) is Slot else each for each in row) for row in listed)
            return [index_of(file_under, row) for row in filled]

        edges, (vectors, lasts, probabilities) = self._edges, self._numbers
        found = indices(numbers.vector_id, vectors), indices(numbers.probabilities_reader(), probabilities)
        if min(itertools.chain(*found)) < 0:
            return None
        if (latest := self._latest) is None or latest[0] != found:
            by_vector, by_chain = np.array(found[0], np.int32), np.zeros(max(lasts, default=0) + 1, np.int32)
            by_chain[lasts] = found[1]
            edges = edges._replace(
                payoff=by_vector[edges.payoff],
                probabilities=by_chain[edges.probabilities],
                reward=by_vector[edges.reward],
            )
            self._latest = latest = found, edges
        return latest[1]


def _find_graph(kept: KeptCode, key: object) -> KeptGraph | None:
    with _lock:
        return next((graph for graph in kept.graphs if graph.key == key), None)


def _keep_graph(kept: KeptCode, graph: KeptGraph) -> None:
    """Keep a graph, and make room by dropping the oldest ones of the code that has gone unused for longest."""
    with _lock:
        kept.graphs.append(graph)
        excess = sum(each.size for code in _codes for each in code.graphs) - MOST_GRAPH_BYTES
        for code in reversed(_codes):
            while excess > 0 and code.graphs:
                excess -= code.graphs.pop(0).size


def _drop(kept: KeptCode) -> None:
    with _lock, suppress(ValueError):
        _codes.remove(kept)


_lock = Lock()
_codes: list[KeptCode] = []  # The latest to be used comes first.
