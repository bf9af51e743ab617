"""What the two explorers share: their result, their limits, and errors that show the way to a faulty state.

The interpreter's numbering of states is here too, and so is random play, which samples states from deep in a game.
"""

import itertools
import math
import random
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from operator import is_
from typing import Any, Protocol

import numpy as np
from attrs import Factory, frozen

from perfectplay.errors import Error, LimitError, RulesError, brief
from perfectplay.rules.base import CHANCE, State
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.flat import FlatExpansion
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import Monitor
from perfectplay.runtime.resources import require_memory
from perfectplay.statespace.graph import MOST_EDGES, Edges, Graph, offsets, simplified, spans_of

_LONGEST_PATH_SHOWN = 30

_WORTH_SEALING = 100_000  # The states in a list from which its dict is replaced by a smaller index.
_MOST_SHARED = 1 << 16  # The innermost tuples that a list keeps for its states to share.

_LONGEST_PLAYOUT, _MOST_SECONDS = 250, 0.08
_MOST_BRANCHES = 10_000  # In all the random plays that sample states.
_BRANCHES_KEPT = 4  # Of each move in a random play, as samples.


class States(Protocol):
    """A sequence of canonical states, indexed by their numbers in the graph."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> State: ...
    def find(self, key: State, /) -> int | None:
        """Return a canonical state's number, or None if it is not there."""


@frozen(eq=False)
class Exploration:
    """The result of exploring: a state graph, and the states that it numbers."""

    graph: Graph
    states: States
    has_unordered_moves: bool = False  # Whether moves may be listed in another order than the interpreter's.
    # What has been worked out from the targets alone, by its class. Games that share a graph share this too.
    derived: dict[type, Any] = Factory(dict)


def assemble(view: View, edges: Edges, has_chance: bool = False) -> Graph:
    """Make a `Graph` of edges whose numbers are the view's. Set `has_chance` if other parts of the game have it."""
    edges = simplified(edges)
    has_chance |= len(edges.probabilities) > 0 or view.discount != 1 or view.simultaneous
    if view.methods.has_probabilities and not has_chance:
        has_chance = bool((edges.mover == CHANCE).any())
    return Graph(
        edges,
        view.numbers,
        view.endless,
        view.alternating,
        has_chance,
        view.discount,
        view.endless_signs,
        view.simultaneous,
    )


def is_as_recorded(expansion: FlatExpansion, view: View, edges: Edges, states: States, number: int) -> bool:
    """Return whether an expansion has the edges that were recorded for the state with this number, in order."""
    mover, payoff, successors, rewards, sizes, probabilities = expansion
    moves, branches = spans_of(edges, number)
    keys = map(view.canonical_state, successors) if view.methods.canonical else successors

    def matches(indices: Sequence[int], recorded: Array, span: slice) -> bool:  # Either is empty if it is all zeros.
        return indices == recorded[span].tolist() if indices and len(recorded) else not any((*indices, *recorded[span]))

    return (
        (mover, payoff) == (edges.mover[number], edges.payoff[number])
        and len(sizes or successors) == moves.stop - moves.start
        and list(map(states.find, keys)) == edges.target[branches].tolist()
        and matches(probabilities, edges.probabilities, moves)
        and matches(rewards, edges.reward, branches)
    )


def layer_fault(view: View, state: State) -> RulesError | None:
    """Return the error for a move from this state that lowers the layer, or None if there is no such move."""
    for option in view.expand(state).options:
        for after in map(view.canonical_state, option.states):
            if view.layer(after) < view.layer(state):
                change = f"is {view.layer(state)}, but the move {brief(option.move)} lowers it to {view.layer(after)}"
                return view.calls.breach("layer", (state,), f"{change}; no move may lower the layer")
    return None


def with_path(error: Error, view: View, starts: Sequence[State], keys: Callable[[], list[State]]) -> Error:
    """Return a copy of the error that lists the moves to the faulty state, through the canonical states `keys()`."""
    try:
        trail = keys()
        origin = next(start for start in starts if view.canonical_state(start) == trail[0])
        moves = describe_path(view, origin, trail[1:])
    except (Error, StopIteration):  # Rules that are broken may not repeat themselves.
        note = ""
    else:
        place = "the start" if origin == starts[0] else brief(origin)
        note = f"\nMoves from {place}: {shortened(moves)}" if moves else f"\nThis is {place}."
    result = (LimitError if isinstance(error, LimitError) else RulesError)(f"{error}{note}")
    result.__cause__ = error.__cause__
    return result


def shortened(moves: list[str]) -> str:
    """Join the texts with commas, leaving out the middle of a long list."""
    if len(moves) > _LONGEST_PATH_SHOWN:
        half = _LONGEST_PATH_SHOWN // 2
        moves = [*moves[:half], f"... {len(moves) - 2 * half:,} more ...", *moves[-half:]]
    return ", ".join(moves)


def describe_step(view: View, state: State, option: Option, after: State) -> str:
    """Return a move in the game's words, with the state that it led to if chance had a part in that."""
    return view.describe(state, option.move) + (f" (to {view.show(after)})" if option.probabilities else "")


def describe_path(view: View, state: State, keys: Sequence[State]) -> list[str]:
    """Return the moves, in the game's words, that take a concrete state through these canonical ones."""
    moves = []
    for key in keys:
        options = view.expand(state).options
        option, after = next((o, after) for o in options for after in o.states if view.canonical_state(after) == key)
        moves.append(describe_step(view, state, option, after))
        state = after
    return moves


def describe_cycle(view: View, cycle: Sequence[State]) -> str:
    """Return two lines for an error: the states of a cycle, and the moves that lead round it."""
    moves = describe_path(view, cycle[0], list(map(view.canonical_state, [*cycle[1:], cycle[0]])))
    return f"The cycle: {shortened(list(map(view.show_in_a_line, cycle)))}\nIts moves: {shortened(moves)}"


class BreadthFirstTree:
    """The breadth-first tree of an explored graph, recovered from its edges.

    States are numbered as they are met, so the first edge into each is its edge in the tree.
    """

    def __init__(self, first_edge: Array, target: Array, roots: int) -> None:
        require_memory(target.nbytes)
        self._first_edge, self._newest, self._roots = first_edge, np.maximum.accumulate(target), roots

    def step_into(self, index: int) -> tuple[int, int]:
        """Return the parent of a state that is no root, and the edge from it."""
        # A Python int would have NumPy convert the whole array.
        edge = int(self._newest.searchsorted(self._newest.dtype.type(index)))
        return int(self._first_edge.searchsorted(self._first_edge.dtype.type(edge), "right")) - 1, edge

    def path_to(self, index: int) -> list[int]:
        """Return the states on a shortest path from a root to this state, both included."""
        path = [index]
        while path[-1] >= self._roots:
            path.append(self.step_into(path[-1])[0])
        return path[::-1]


@frozen
class Limits:
    """How large an exploration may grow, and the monitor that watches its progress and memory."""

    max_states: int | None
    monitor: Monitor
    max_edges: int | None = None

    def check(self, view: View, states: States, edges: int, need: int = 0) -> None:
        """Report progress, and raise LimitError if the game is too large. `need` is the bytes about to be allocated."""
        if self.max_states is not None and len(states) > self.max_states:
            raise too_large(f"the game has more than max_states={self.max_states:,} states", states)
        if edges > (most_edges := self.max_edges or MOST_EDGES):
            raise too_large(f"the game has more than {most_edges:,} moves; give it a layer(state)", states)
        # Solving will take a value per player and some bookkeeping for each state.
        self.monitor.tick("exploring", len(states), need=need + len(states) * (8 * view.players + 32))


def too_large(cause: str, states: States) -> LimitError:
    """Return the error for a game that is too large, with sample states that may show what grows."""
    count = len(states)
    picks = dict.fromkeys(min(count - 1, count * step // 4) for step in range(5))
    samples = "".join(f"\n  {brief(states[index])}" for index in picks)
    return LimitError(f"{cause}. Does something in the state grow without end? Samples, from first to last:{samples}")


def out_of_memory(states: States) -> LimitError:
    """Return the error for a game whose states do not fit in memory."""
    return too_large(f"the game does not fit in memory: it has more than {len(states):,} states", states)


class StateList(list[State]):
    """A list of states as objects, which also finds a state's number.

    It takes care to be small, since its memory limits the games that the interpreter can solve.
    """

    has_merged = False  # Whether exploring has filed a state under one that it saw to be different.

    def __init__(self) -> None:
        self.numbers: dict[State, int] = {}
        self._rows: dict[tuple[State, ...], tuple[State, ...]] = {}
        # A hash table with separate chaining. It has where each bucket begins, and then the buckets end to end.
        # An entry holds the low 31 bits of a state's hash, above 32 bits for its number.
        self._index: tuple[memoryview, memoryview] | None = None

    @classmethod
    def of(cls, states: Iterable[State]) -> "StateList":
        """Return a sealed list of the distinct states."""
        numbered = cls()
        for state in states:
            numbered.add(state)
        numbered.seal()
        return numbered

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle only the states, since hashes differ from one process to the next."""
        return StateList.of, (list(self),)

    def find(self, key: State, /) -> int | None:
        """Return a state's number, or None if it is not there."""
        if self._index is None:
            return self.numbers.get(key)
        (firsts, entries), wanted = self._index, hash(key)
        bucket, low_bits = wanted % (len(firsts) - 1), wanted & 0x7FFFFFFF
        for entry in entries[firsts[bucket] : firsts[bucket + 1]]:
            if entry >> 32 == low_bits and ((state := self[number := entry & 0xFFFFFFFF]) is key or state == key):
                return number
        return None

    def add(self, key: State) -> int:
        """Return a state's number, appending the state if it is new."""
        number = self.numbers.setdefault(key, len(self))
        if number == len(self):
            self.append(key)
        return number

    def shared(self, state: State) -> State:
        """Return a copy of a nested tuple that shares its innermost tuples with earlier states, to save memory."""
        if type(state) is not tuple:
            return state
        parts = []
        for part in state:
            if type(part) is tuple and part:
                if type(part[0]) is tuple:
                    part = self.shared(part)
                elif (known := self._rows.get(part)) is None:
                    if len(self._rows) < _MOST_SHARED:
                        self._rows[part] = part
                elif known is not part and all(map(is_, known, part)):  # Equality would mix up 1, 1.0 and True.
                    part = known
            parts.append(part)
        return tuple(parts)

    def seal(self) -> None:
        """Declare the list complete, so that a long one can replace its dict by an index of 12 bytes a state."""
        if len(self) >= _WORTH_SEALING:
            self.numbers.clear()
            hashes = np.fromiter(map(hash, self), np.int64, len(self))
            count = _prime_from(len(self))  # The hashes of ints are often all multiples of some number.
            buckets = hashes % count
            owners = buckets.argsort()
            firsts = offsets(np.bincount(buckets, minlength=count))
            self._index = firsts.data, ((hashes[owners] & 0x7FFFFFFF) << 32 | owners).data


def _prime_from(least: int) -> int:
    """Return the first prime that is at least this large."""
    return next(n for n in itertools.count(max(least, 2)) if all(n % k for k in range(2, math.isqrt(n) + 1)))


class LayoutTooNarrowError(Exception):
    """Raised when some of these states do not fit the layout, so that the work must begin again with a wider one."""

    def __init__(self, states: list[State]) -> None:
        super().__init__(states)
        self.states = states


def random_states(view: View, origins: Sequence[State], steps: int) -> list[State]:
    """Return canonical states from seeded random plays that begin at the origins, of this many steps at most."""
    rng, deadline = random.Random(0), time.monotonic() + _MOST_SECONDS
    found: list[State] = []
    state, length, branches_met = origins[0], 0, 0
    for _ in range(steps):
        successors: list[State] = []
        with suppress(Error):  # Exploring will meet the fault too, and knows the way there.
            moves = view.moves_of(view.turn(state), state)
            branches = view.option(state, rng.choice(moves)).states if moves else ()
            branches_met += len(branches)
            successors = [
                view.canonical_state(each) for each in rng.sample(branches, min(len(branches), _BRANCHES_KEPT))
            ]
        found += successors
        if branches_met > _MOST_BRANCHES or time.monotonic() > deadline:
            break
        if successors and length < _LONGEST_PLAYOUT:
            state, length = successors[0], length + 1
        else:
            state, length = rng.choice(origins), 0
    return found


def random_play(view: View, start: State, most_work: int) -> list[State]:
    """Return the concrete states of some seeded random plays, in which about this many moves are listed in all."""
    rng, states, work, length = random.Random(0), [start], 0, 0
    with suppress(Error):  # Exploring will meet the fault too, and knows the way there.
        while work < most_work:
            moves = view.moves_of(view.turn(states[-1]), states[-1])
            branches = view.option(states[-1], rng.choice(moves)).states if moves and length < _LONGEST_PLAYOUT else ()
            states.append(rng.choice(branches) if branches else start)
            work, length = work + 1 + len(moves) + len(branches), (length + 1) * bool(branches)
    return states
