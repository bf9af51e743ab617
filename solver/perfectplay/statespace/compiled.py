"""Explores a game in machine code, and keeps its states as rows in a hash table.

Other machine code can look states up in that table: a strategy, or a function that `compiled_map` applies to them all.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import numpy as np
from attrs import frozen

from perfectplay.compiler.builder import Builder
from perfectplay.compiler.expansion import RuleCalls, require_compiled
from perfectplay.compiler.flow import Label
from perfectplay.compiler.llvm import AliasClass, Condition, Word, signed
from perfectplay.compiler.overloads import Intrinsic, overloads
from perfectplay.compiler.program import Program, Workspace
from perfectplay.compiler.reuse import BorrowedProgram
from perfectplay.compiler.types.base import NotRepresentableError, Value
from perfectplay.compiler.types.constants import NONE
from perfectplay.compiler.types.ints import int_value
from perfectplay.compiler.types.layout import MISFITS, Layout, RowBits, code_in
from perfectplay.compiler.unsupported import CompileLimit
from perfectplay.errors import DisagreementError, LimitError, NotCompilableError, RulesError, brief
from perfectplay.rules.base import AnyRules, State
from perfectplay.rules.states import are_identical
from perfectplay.rules.views.flat import flat_expander
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import Monitor, pulsing
from perfectplay.runtime.resources import require_memory
from perfectplay.statespace import hash_table
from perfectplay.statespace.blocks import DONE, NUMBERS_DIFFER
from perfectplay.statespace.expander import Expander
from perfectplay.statespace.exploration import (
    BreadthFirstTree,
    Exploration,
    LayoutTooNarrowError,
    Limits,
    assemble,
    is_as_recorded,
    out_of_memory,
    with_path,
)
from perfectplay.statespace.graph import Edges, Graph, first_edges
from perfectplay.statespace.guards import CompiledLoop
from perfectplay.statespace.hash_table import GOLDEN, RowHashTable, enlarged
from perfectplay.statespace.interpreted import InterpretedExplorer
from perfectplay.statespace.number_tables import first_bad_number

_FIRST_CAPACITY = 4096  # The branches in a block, until a state has more.
_BATCH = 1 << 21  # The most edges between two checks of the limits.
# When an exploration is verified, the interpreter repeats one state in so many, between these bounds.
_STATES_PER_SPOT_CHECK, _FEWEST_SPOT_CHECKS, _MOST_SPOT_CHECKS = 10_000, 2, 16
# Packing a state in Python takes about this long for each word. Machine code expands one this many times as quickly as
# the interpreter, unless it has callbacks.
PACKING_SECONDS, _SPEED_UP = 2e-5, 30
_MAP_BATCH, _MAP_TRIAL = 1 << 20, 200  # In states.


class StateRows:
    """Canonical states that are numbered in a hash table of their rows. `find` can be called from compiled code."""

    has_merged = False  # As in `StateList`, or whether 1 and True may have been given one row.

    def __init__(self, layout: Layout, table: RowHashTable) -> None:
        self.layout, self.table = layout, table

    def __len__(self) -> int:
        return int(self.table.used[0])

    def __getitem__(self, index: int, /) -> State:
        width = self.table.width
        state: State = self.layout.state_of(self.table.words[index * width : (index + 1) * width].tolist())
        return state

    def find(self, key: State, /) -> int | None:
        """Return a canonical state's number, or None if it is not there."""
        try:
            code = self.layout.code_of(key)
        except MISFITS:
            return None
        return self.table.number_of(code)

    def find_row(self, row: Sequence[int]) -> int | None:
        """Return the number of the state that has this row, or None if it is not there."""
        return self.table.number_of(code_in(row))

    def numbers_of(self, rows: Array) -> Array:
        """Return the number of the state that has each row, or -1 where there is none."""
        numbers = np.empty(len(rows), np.int64)
        hash_table.find_all.machine_code(len(rows))(self.table, rows.ravel(), numbers)
        return numbers


def holds_as_it_is(layout: Layout, state: State) -> bool:
    """Return whether a state comes back from its row as it is, and not as an equal one of other classes."""
    try:
        return are_identical(layout.state_of(layout.row_of(state)), state)
    except NotRepresentableError:
        return False


def states_to_repeat(
    program: Program, find_row: Callable[[Sequence[int]], int | None], done: int, shift: int = 0
) -> set[int]:
    """Return the numbers of the expanded states that the interpreter is to repeat. `shift` moves the sample.

    Code that was compiled for another game has taken its usual branches there. So its sample is smaller, and the first
    state through each of those branches is repeated for this game too.
    """
    count, witnesses = _MOST_SPOT_CHECKS, []
    if isinstance(program, BorrowedProgram):
        count = min(count, max(_FEWEST_SPOT_CHECKS, done // _STATES_PER_SPOT_CHECK))
        witnesses = [number for number in map(find_row, program.witnesses) if number is not None]
    step = done // count + 1
    return {*(number for number in witnesses if number < done), *range(done - 1 - shift % step, -1, -step)}


class CompiledExplorer:
    """A breadth-first exploration in machine code, which can pause and go on.

    After each batch `check_callbacks` is given the workspace and the number of states and branches so far, and may
    raise NotCompilableError to give up. `done` counts the states that are expanded, which are the first ones, and
    `roots` those that are starts. If the graph has at most `most_work_to_copy` states and branches, `finish` leaves in
    `unread_edges` its edges with the kernels' own indices of numbers. A solver that went on without the graph sets
    `has_own_rounding` if the graph might have given other floats.
    """

    def __init__(
        self,
        expander: Expander,
        starts: Sequence[State],
        limits: Limits,
        check_callbacks: Callable[[Workspace, int], None],
    ) -> None:
        view, layout = expander.view, expander.layout
        self.expander, self.view, self.starts, self.limits = expander, view, starts, limits
        self.blocks, self.check_callbacks = expander.new_blocks(view, _FIRST_CAPACITY), check_callbacks
        keys = list(dict.fromkeys(map(view.canonical_state, starts)))
        try:
            self.states = StateRows(layout, hash_table.table_of(np.array(list(map(layout.row_of, keys)), np.int64)))
        except NotRepresentableError:
            raise LayoutTooNarrowError(keys) from None
        self.roots = len(keys)
        self._edges = self.blocks.blank_edges()
        self.done = 0
        self._taken_over = (0, 0, 0)  # The states, moves and branches whose numbers the interpreter has indexed.
        self.most_work_to_copy, self.unread_edges = 0, cast("Edges | None", None)
        self.has_own_rounding = False

    def take_over(self, explorer: InterpretedExplorer) -> None:
        """Go on from where the interpreter has paused, unless finding its states again is quicker than packing them.

        Only machine code checks layers as it goes, so a game that has them always begins again.
        """
        layout, states = self.expander.layout, explorer.states
        saved = explorer.pace() * explorer.work / (1 if self.blocks.workspace.build.callbacks else _SPEED_UP)
        if self.view.methods.has_layers or saved <= PACKING_SECONDS * layout.width * len(states):
            return
        if not all(holds_as_it_is(layout, state) for state in pulsing(states)):
            return
        self.states.table = hash_table.table_of(np.array(list(map(layout.row_of, pulsing(states))), np.int64))
        self.states.has_merged = states.has_merged
        edges = Edges(*map(np.array, explorer.edges))
        self._taken_over = self.done, moves, branches = explorer.done, int(edges.first_move[-1]), len(edges.target)
        self.blocks.filled[:] = moves, branches, moves, branches
        if not len(edges.first_branch):
            edges = edges._replace(first_branch=np.arange(moves + 1, dtype=np.int32))
        self._edges = self.blocks.trimmed(edges, self.done)

    def run(self, most_states: int | None = None, most_work: float = math.inf) -> bool:
        """Explore until the end, or until about `most_states` states are known. Return whether the end was reached.

        It also stops after the batch that brings the expanded states and their branches to `most_work`.
        """
        try:
            while self.done < len(self.states):
                if most_states is not None and len(self.states) > most_states:
                    return False
                if self.done + self.blocks.filled[1] >= most_work:
                    return False
                self._explore_batch(min(most_states or 2**62, self.limits.max_states or 2**62), most_work)
            self.limits.check(self.view, self.states, 0)
        except MemoryError:
            raise out_of_memory(self.states) from None
        return True

    def finish(self) -> Exploration:
        """Explore to the end, verify a sample of the states, and return them all with their graph."""
        self.run()
        require_memory(6 * int(self.blocks.filled[0]) * (not self.view.methods.is_plain) + 8 * len(self.states))
        edges = self.edges_so_far()
        if self.done + len(edges.target) <= self.most_work_to_copy:
            numbers = {name: getattr(edges, name).copy() for name in ("payoff", "probabilities", "reward")}
            self.unread_edges = edges._replace(**numbers)
        self._verified(edges)
        self.states.has_merged |= self.expander.program.merges_classes
        return Exploration(assemble(self.view, edges), self.states, self.expander.has_unordered_moves)

    def has_layers_of(self, width: int, *, must_rise: bool) -> bool:
        """Return whether layers average at least `width` states so far, to judge by a sample.

        With `must_rise`, every sampled move must also lead to a higher layer.
        """
        view, states, picks = self.view, self.states, range(0, self.done, self.done // 200 + 1)
        first, target = first_edges(self.edges_so_far()), self._edges.target
        layers = {index: view.layer(states[index]) for index in picks}
        rising = all(
            view.layer(states[after]) > layers[i]
            for i in picks
            for after in target[first[i] : first[i + 1]][:8].tolist()
        )
        return (rising or not must_rise) and len(set(layers.values())) * width <= len(states)

    def has_more_layers_than(self, count: int) -> bool:
        """Return whether the states so far lie in more than this many layers, to judge by a sample."""
        picks = range(0, len(self.states), len(self.states) // (4 * count) + 1)
        return len({self.view.layer(self.states[index]) for index in picks}) > count

    def graph_so_far(self) -> Graph:
        """Return the graph of the expanded states. Its boundary is the states that are yet to be expanded."""
        return assemble(self.view, self.verify())

    def verify(self) -> Edges:
        """Check the exploration so far, as `finish` does, and return a copy of its edges."""
        return self._verified(Edges(*map(np.copy, self.edges_so_far())))

    def edges_so_far(self) -> Edges:
        """Return the filled parts of the arrays, whose numbers still have the kernels' indices."""
        return self.blocks.trimmed(self._edges, self.done)

    def _verified(self, edges: Edges) -> Edges:
        """Give the edges the view's numbers in place, check those, and have the interpreter repeat some states."""
        first, move, branch = self._taken_over
        unread = edges._replace(
            payoff=edges.payoff[first:], probabilities=edges.probabilities[move:], reward=edges.reward[branch:]
        )
        self.blocks.number_tables.renumber(unread, self.view.numbers)
        if (faulty := first_bad_number(edges)) is not None:
            self._with_path_on_error(faulty, self.blocks.check)
            raise NotCompilableError(NUMBERS_DIFFER)
        view, states, expand = self.view, self.states, flat_expander(self.view)

        def repeat(state: State, number: int) -> None:
            # The slower check compares layers too, and allows for another order of moves.
            if view.methods.has_layers or not is_as_recorded(expand(state, True), view, edges, states, number):
                self.blocks.check(state)

        for number in sorted(states_to_repeat(self.blocks.workspace.program, states.find_row, self.done), reverse=True):
            self.blocks.sampler.offer(partial(self._with_path_on_error, number, partial(repeat, number=number)))
        return edges

    def _explore_batch(self, most_states: int, most_work: float) -> None:
        """Check the limits, make space for a batch that grows with the graph, and explore until it is full."""
        blocks, table = self.blocks, self.states.table
        count, filled, capacity = len(self.states), int(blocks.filled[:2].max()), blocks.capacity
        more_edges = min(_BATCH, 8 * filled + 16 * capacity)
        more_states = min(more_edges // 4, count + 16 * capacity)
        used = blocks.lengths(self.done, *blocks.filled[:2])
        wanted = blocks.lengths(count + more_states + capacity, *[filled + more_edges + capacity] * 2)
        copied = [4 * size for array, size, want in zip(self._edges, used, wanted, strict=True) if want > len(array)]
        need = table.growth(more_states + capacity) + sum(copied) + 16 * more_edges + 8 * table.width * more_states
        self.limits.check(self.view, self.states, filled, need)
        self.states.table = table = table.with_capacity(more_states + capacity)
        for name, size, want in zip(Edges._fields, used, wanted, strict=True):  # One copy at a time.
            self._edges = self._edges._replace(**{name: enlarged(getattr(self._edges, name), size, want)})
        most_states = min(count + more_states, most_states)
        most_edges = int(min(filled + more_edges, most_work))
        self.done, status = blocks.explore(table, self.done, self._edges, most_states, most_edges)
        if status != DONE:
            self._with_path_on_error(self.done, lambda state: blocks.recover(status, state))
        self.check_callbacks(blocks.workspace, 1 + self.done + int(blocks.filled[1]))

    def _with_path_on_error(self, index: int, work: Callable[[State], None]) -> None:
        try:
            work(self.states[index])
        except NotCompilableError:
            raise
        except (RulesError, LimitError) as error:
            edges = self.edges_so_far()
            path = BreadthFirstTree(first_edges(edges), edges.target, self.roots).path_to(index)
            located = with_path(error, self.view, self.starts, lambda: [self.states[step] for step in path])
            raise located from error.__cause__


def compiled_map(game: AnyRules, function: Callable[[State], int], states: StateRows, monitor: Monitor) -> Array:
    """Apply a function to every state in machine code, and return the results as int32. Raises NotCompilableError."""
    work, layout = _Mapping(function, states, np.empty(len(states), np.int32)), states.layout

    def write_item(builder: Builder, index: Word, words: Word, results: Word) -> Condition:
        require_compiled(builder, game, function)
        row = RowBits(builder, builder.offset(words, builder.op("mul", index, layout.width)), layout.width)
        result = RuleCalls(builder, work).call("function", layout.unpack(builder, row, 0))
        builder.store_int32(results, index, builder.integer(result))
        return False

    loop, done = CompiledLoop(write_item, 2, CompileLimit()), 0
    for end in (min(_MAP_TRIAL, len(states)), len(states)):
        if done:
            loop.optimise()
        while done < end:
            done = loop.run(work, done, min(end, done + _MAP_BATCH), states.table.words, work.results)
            monitor.tick("looking states up", done, len(states))
    return work.results


@frozen
class _Mapping:
    function: Callable[[State], int]
    states: StateRows
    results: Array

    def check(self, index: int) -> None:
        state = self.states[index]
        if self.function(state) != self.results[index]:
            raise DisagreementError(f"it treats the state {brief(state, 60)} otherwise when compiled", state)

    def explain(self, index: int) -> str:
        return f"in the state {brief(self.states[index], 60)}"


@overloads(StateRows.find)
@Intrinsic
def _find(builder: Builder, states: Value, key: Value) -> Value:
    """Write the code of `StateRows.find`. It bails out at a state that does not fit the layout."""
    layout, table = states.type.value.layout, states.type.value.table
    row = builder.emit(f"ptrtoint ptr {builder.slots(table.width)} to i64")
    bits = RowBits(builder, row, table.width)
    bits.clear()
    layout.pack_any(builder, bits, 0, key)
    slot, found = builder.slot(_home_slot(builder, table, row)), Label(builder)

    def probe(_: Label) -> None:
        number = builder.op("sub", builder.load_int32(table.slots.ctypes.data, builder.load_slot(slot)), 1)
        builder.if_then(builder.icmp(number, "<", 0), lambda: found.jump(NONE))
        builder.if_then(_is_row(builder, table, number, row), lambda: found.jump(int_value(number)))
        builder.store_slot(slot, builder.op("and", builder.op("add", builder.load_slot(slot), 1), len(table.slots) - 1))

    with found.after():
        builder.loop(probe)
    return found.land()


def _home_slot(builder: Builder, table: RowHashTable, row: Word) -> Word:
    """Write code that computes `hash_table.home_slot`, bit for bit."""
    mixed, golden = builder.slot(0), signed(int(GOLDEN))

    def mix_in(index: Word) -> None:
        word = builder.op("xor", builder.load_slot(mixed), builder.load(row, index, AliasClass.OUTPUT))
        word = builder.op("mul", word, golden)
        builder.store_slot(mixed, builder.op("xor", word, builder.op("lshr", word, 32)))

    builder.for_short_range(table.width, mix_in)
    hashed = builder.op("lshr", builder.op("mul", builder.load_slot(mixed), golden), 32)
    return builder.op("and", hashed, len(table.slots) - 1)


def _is_row(builder: Builder, table: RowHashTable, number: Word, row: Word) -> Condition:
    theirs = builder.offset(table.words.ctypes.data, builder.op("mul", number, table.width))
    differences = builder.slot(0)

    def compare(index: Word) -> None:
        difference = builder.op("xor", builder.load(theirs, index), builder.load(row, index, AliasClass.OUTPUT))
        builder.store_slot(differences, builder.op("or", builder.load_slot(differences), difference))

    builder.for_short_range(table.width, compare)
    return builder.icmp(builder.load_slot(differences), "==", 0)
