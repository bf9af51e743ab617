"""Explores a game in the compiled subset, in machine code."""

import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from perfectplay.compiler import code, kinds
from perfectplay.compiler.program import Program, Workspace
from perfectplay.errors import Error, LimitError, NotCompilableError, RulesError, brief
from perfectplay.explore import blocks, rows, shapes
from perfectplay.explore.exploration import (
    Exploration,
    Limits,
    ancestors,
    assemble,
    layer_fault,
    out_of_memory,
    with_path,
)
from perfectplay.explore.rows import Rows, enlarged
from perfectplay.explore.tape import compile_expansion, record_width
from perfectplay.graph import Edges, first_edges
from perfectplay.jit import Array, interruptibly
from perfectplay.rules.base import State
from perfectplay.rules.model import MOST_MOVES, Model
from perfectplay.rules.numbers import NumberError, fraction

R = TypeVar("R")

_FIRST_ROOM = 4096
_BATCH = 1 << 21
_SPOT_CHECKS = 16


class ReshapeError(Exception):
    """These states do not fit the shape, so the work must begin again with a wider one."""

    def __init__(self, states: list[State]) -> None:
        super().__init__(states)
        self.states = states


def reshaping(samples: Sequence[State], work: Callable[[shapes.Shape], R]) -> R:
    """Does the work with the shape of the samples, and again with a wider shape whenever it asks for one."""
    tried = []
    while (shape := shapes.infer(samples)) not in tried:
        tried.append(shape)
        try:
            return work(shape)
        except ReshapeError as error:
            samples = [*samples, *error.states]
    raise NotCompilableError("its states do not keep one shape")


class StateRows:
    def __init__(self, shape: shapes.Shape, table: Rows) -> None:
        self.shape, self.table = shape, table

    def __len__(self) -> int:
        return int(self.table.used[0])

    def __getitem__(self, index: int, /) -> State:
        width = self.table.width
        state: State = shapes.decode(self.shape, iter(self.table.words[index * width : (index + 1) * width].tolist()))
        return state

    def find(self, key: State, /) -> int | None:
        try:
            row = np.array(shapes.encode(self.shape, key), np.int64)
        except shapes.MisfitError:
            return None
        number = rows.find.compiled(self.table.words, self.table.slots, self.table.used, row)
        return None if number < 0 else number


class Runner:
    """One thread's use of a game's program: it keeps the buffers, and makes sense of what the kernels report."""

    def __init__(self, model: Model, shape: shapes.Shape, program: Program, room: int) -> None:
        self.model, self.shape, self.program, self.room = model, shape, program, room
        self.vectors = rows.table_of(np.array([[0, kinds.IS_INT] * model.players], np.int64))
        self.odds = Rows.empty(3)
        self.filled = np.zeros(4, np.int64)
        self._workspace = Workspace()
        self._buffers: dict[str, Array] = {}
        self._vector_ids: list[int] = []
        self._odds_ids: dict[int, int] = {}

    def expander(self) -> blocks.Expander:
        """The kernels' view, with space for at least one block."""
        model, width = self.model, shapes.row_width(self.shape)
        self.vectors, self.odds = self.vectors.with_room(2 * self.room), self.odds.with_room(2 * self.room)
        return blocks.Expander(
            self.program.address, self._workspace.context, self._workspace.tape, width,
            record_width(model, self.shape), model.final if model.alternating else -1,
            model.plain, model.layered, model.branching, model.rewarding, self.vectors, self.odds,
            self._buffer("successors", self.room * width, np.int64),
            self._buffer("layers", self.room, np.int64), self.filled,
        )  # fmt: skip

    def scratch_edges(self) -> Edges:
        """Arrays for one block, which the next will reuse."""
        sizes = self.lengths(self.room, self.room, self.room)
        return Edges(
            *(
                self._buffer(name, size, np.int16 if name == "mover" else np.int32)
                for name, size in zip(Edges._fields, sizes, strict=True)
            )
        )

    def _buffer(self, name: str, size: int, dtype: Any) -> Array:
        if name not in self._buffers or len(self._buffers[name]) != size:
            self._buffers[name] = np.zeros(size, dtype)
        return self._buffers[name]

    def stop(self) -> None:
        self._workspace.stop()

    def run(self, kernel: Callable[[], R]) -> R:
        try:
            return interruptibly(kernel)
        except KeyboardInterrupt:
            self.stop()
            raise

    def recover(self, status: int, state: State) -> None:
        """Makes the space that the state needs, or raises what is wrong with it."""
        if status == code.OUT_OF_SPACE:
            self._workspace.grow()
            return
        if status == blocks.FULL and self.room <= MOST_MOVES:
            self.room *= 4
            return
        model = self.model
        successors = [model.key(after) for option in model.expand(state).options for after in option.states]
        if status == blocks.LOWERED and (fault := layer_fault(model, state)):
            raise fault
        if not all(shapes.fits(self.shape, after) for after in successors):
            raise ReshapeError([state, *successors])
        reason = self.program.reason(status) if status < 0 else "too many branches"
        raise NotCompilableError(f"in the state {brief(state, 60)} it meets {reason}")

    def numbered(self, edges: Edges) -> Edges:
        """Puts the model's indices of vectors and odds in place of the tables' own. A bad one becomes -1."""
        numbers = self.model.numbers
        for words in self.vectors.matrix()[len(self._vector_ids) :].tolist():
            self._vector_ids.append(_checked(numbers.vector_id, words))
        _renumber(edges.reward, self._vector_ids)
        if not self.model.alternating:
            _renumber(edges.payoff, self._vector_ids)
        chains = self.odds.matrix()
        used = np.zeros(len(chains), bool)
        used[edges.odds] = True
        for last in set(np.flatnonzero(used).tolist()) - self._odds_ids.keys():
            words, link = [], last
            while link >= 0:
                link, *number = chains[link].tolist()
                words[:0] = number
            self._odds_ids[last] = _checked(numbers.odds_id, words)
        _renumber(edges.odds, [self._odds_ids.get(last, 0) for last in range(len(chains))])
        return edges

    def blank_edges(self) -> Edges:
        first_branch = np.zeros(0 if self.model.plain else 1, np.int32)
        payoff, odds, target, reward = (np.empty(0, np.int32) for _ in range(4))
        return Edges(np.empty(0, np.int16), payoff, np.zeros(1, np.int32), first_branch, odds, target, reward)

    def lengths(self, states: int, moves: int, branches: int) -> tuple[int, ...]:
        """The length of each of a graph's arrays."""
        model = self.model
        first_branch = 0 if model.plain else moves + 1
        return (states, states, states + 1, first_branch, moves * model.branching, branches, branches * model.rewarding)

    def trimmed(self, edges: Edges, states: int) -> Edges:
        return Edges(
            *(array[:length] for array, length in zip(edges, self.lengths(states, *self.filled[:2]), strict=True))
        )


def first_faulty(edges: Edges) -> int | None:
    """The first state that `Runner.numbered` found a bad number in."""
    found = [*np.flatnonzero(edges.payoff < 0)[:1]]
    for array, starts in ((edges.odds, edges.first_move), (edges.reward, first_edges(edges))):
        found += [starts.searchsorted(index, "right") - 1 for index in np.flatnonzero(array < 0)[:1]]
    return int(min(found)) if found else None


class Explorer:
    """An exploration that can pause and go on."""

    def __init__(self, model: Model, starts: Sequence[State], limits: Limits, shape: shapes.Shape) -> None:
        self.model, self.starts, self.limits = model, starts, limits
        self.runner = Runner(model, shape, compile_expansion(model, shape), _FIRST_ROOM)
        roots = [shapes.encode(shape, key) for key in dict.fromkeys(map(model.key, starts))]
        self.states = StateRows(shape, rows.table_of(np.array(roots, np.int64)))
        self._roots = len(roots)
        self._edges = self.runner.blank_edges()
        self.done = 0

    def run(self, most_states: int | None = None) -> bool:
        """Explores until the end, or until about this many states are known. True at the end."""
        try:
            while self.done < len(self.states):
                if most_states is not None and len(self.states) > most_states:
                    return False
                self._batch(min(most_states or 2**62, self.limits.max_states or 2**62))
            self.limits.check(self.model, self.states, 0)
        except MemoryError:
            raise out_of_memory(self.states) from None
        return True

    def finish(self) -> Exploration:
        self.run()
        edges = self.runner.numbered(self.edges())
        self.verify(edges)
        return Exploration(assemble(self.model, edges), self.states)

    def has_layers_of(self, width: int) -> bool:
        """Whether, in the states so far, every move raises the layer, and layers are at least this wide."""
        model, states, picks = self.model, self.states, range(0, self.done, self.done // 200 + 1)
        first, target = first_edges(self.edges()), self._edges.target
        layers = {index: model.layer(states[index]) for index in picks}
        rising = all(
            model.layer(states[after]) > layers[i]
            for i in picks
            for after in target[first[i] : first[i + 1]][:8].tolist()
        )
        return rising and len(set(layers.values())) * width <= len(states)

    def edges(self) -> Edges:
        return self.runner.trimmed(self._edges, self.done)

    def disagreement(self, indices: Iterable[int], edges: Edges | None = None) -> int | None:
        """The first of these states that the interpreter expands otherwise. `edges` are numbered already."""
        model, states = self.model, self.states
        edges = edges or self._numbered_copy()
        for index in indices:
            mover, options, payoff = self._blame(index, lambda: model.expand(states[index]))  # noqa: B023
            moves = slice(*edges.first_move[index : index + 2])
            branches = moves if model.plain else slice(*edges.first_branch[[moves.start, moves.stop]])
            vectors, odds = model.numbers.vectors, model.numbers.odds
            pairs = [
                (mover, edges.mover[index]),
                (vectors[payoff], vectors[edges.payoff[index]]),
                (
                    [model.key(s) for o in options for s in o.states],
                    [states[s] for s in edges.target[branches].tolist()],
                ),
                ([vectors[r] for o in options for r in o.rewards], [vectors[r] for r in edges.reward[branches]]),
                ([odds[o.odds] for o in options if model.branching], [odds[o] for o in edges.odds[moves]]),
            ]
            if any(interpreted != compiled for interpreted, compiled in pairs):
                return index
        return None

    def verify(self, edges: Edges | None = None) -> None:
        """Checks the numbers, and has the interpreter repeat a few states, in case the rules are not pure."""
        edges = edges or self._numbered_copy()
        if (faulty := first_faulty(edges)) is not None:
            self._blame(faulty, lambda: self.model.expand(self.states[faulty]))
            raise NotCompilableError("its numbers come out differently when compiled")
        index = self.disagreement(range(self.done - 1, -1, -(self.done // _SPOT_CHECKS + 1)), edges)
        if index is not None:
            raise NotCompilableError(f"it treats the state {brief(self.states[index], 60)} otherwise when compiled")

    def _numbered_copy(self) -> Edges:
        return self.runner.numbered(Edges(*(array.copy() for array in self.edges())))

    def _batch(self, most_states: int) -> None:
        runner, table = self.runner, self.states.table
        count, filled, room = len(self.states), int(runner.filled[:2].max()), runner.room
        more_edges = min(_BATCH, 8 * filled + 16 * room)
        more_states = min(more_edges // 4, count + 16 * room)
        used = runner.lengths(self.done, *runner.filled[:2])
        wanted = runner.lengths(count + more_states + room, *[filled + more_edges + room] * 2)
        copied = [4 * size for array, size, want in zip(self._edges, used, wanted, strict=True) if want > len(array)]
        need = table.growth(more_states + room) + sum(copied) + 16 * more_edges + 8 * table.width * more_states
        self.limits.check(self.model, self.states, filled, need)
        self.states.table = table = table.with_room(more_states + room)
        for name, size, want in zip(Edges._fields, used, wanted, strict=True):  # One copy at a time.
            self._edges = self._edges._replace(**{name: enlarged(getattr(self._edges, name), size, want)})
        ex = runner.expander()
        spare = [known.used[0] + room - blocks.BLOCK for known in (ex.vectors, ex.odds)]
        most = np.array([min(count + more_states, most_states), filled + more_edges, *spare], np.int64)
        self.done, status = runner.run(lambda: blocks.explore_some.compiled(ex, table, self.done, self._edges, most))
        if status != blocks.DONE:
            self._blame(self.done, lambda: runner.recover(status, self.states[self.done]))

    def _blame(self, index: int, work: Callable[[], R]) -> R:
        try:
            return work()
        except NotCompilableError:
            raise
        except (RulesError, LimitError) as error:
            raise self._located(error, index) from error.__cause__

    def _located(self, error: Error, index: int) -> Error:
        edges = self.edges()
        path = ancestors(first_edges(edges), edges.target, self._roots, index)
        return with_path(error, self.model, self.starts, lambda: [self.states[step] for step in path])


def _checked(file_under: Callable[[Any], int], words: list[int]) -> int:
    try:
        return file_under(tuple(map(_number, words[::2], words[1::2])))
    except NumberError:
        return -1


def _number(top: int, bottom: int) -> Any:
    if bottom == kinds.IS_FLOAT:
        return struct.unpack("d", struct.pack("q", top))[0]
    return top if abs(bottom) == 1 else fraction(top, bottom)


def _renumber(array: Array, numbers: list[int]) -> None:
    if numbers != list(range(len(numbers))):
        table = np.array(numbers, np.int32)
        for at in range(0, len(array), _BATCH):
            array[at : at + _BATCH] = table[array[at : at + _BATCH]]
