"""What the two explorers share: their result, and the way to a faulty state."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from attrs import frozen

from perfectplay.errors import Error, LimitError, RulesError, brief
from perfectplay.graph import Edges, Graph, simplified
from perfectplay.jit import Array
from perfectplay.memory import require_memory
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import CHANCE, State
from perfectplay.rules.views.base import Option, View

_LONGEST_PATH_SHOWN = 30


class States(Protocol):
    """Canonical states, by their number in the graph."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> State: ...
    def find(self, key: State, /) -> int | None: ...


@frozen(eq=False)
class Exploration:
    graph: Graph
    states: States
    has_unordered_moves: bool = False  # Whether they may be listed in another order than the interpreter's.


def assemble(view: View, edges: Edges, has_chance: bool = False) -> Graph:
    edges = simplified(edges)
    has_chance = has_chance or len(edges.odds) > 0 or (view.methods.has_odds and bool((edges.mover == CHANCE).any()))
    has_chance |= view.discount != 1 or view.simultaneous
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


def expands_as_recorded(view: View, edges: Edges, states: States, number: int, state: State = START) -> bool:
    """Return whether the rules now give a state's edges, in order. A real `state` may stand for the canonical one."""
    mover, options, payoff = view.expand(states[number] if state is START else state)
    first, end = edges.first_move[number : number + 2]
    branches = (
        slice(edges.first_branch[first], edges.first_branch[end]) if len(edges.first_branch) else slice(first, end)
    )
    targets = [states.find(view.key(after)) for option in options for after in option.states]
    odds, rewards = [option.odds for option in options], [reward for option in options for reward in option.rewards]
    return (
        (mover, payoff, len(options)) == (edges.mover[number], edges.payoff[number], end - first)
        and targets == edges.target[branches].tolist()
        and (odds == edges.odds[first:end].tolist() if len(edges.odds) else not any(odds))
        and (rewards == edges.reward[branches].tolist() if len(edges.reward) else not any(rewards))
    )


def layer_fault(view: View, state: State) -> RulesError | None:
    """The error for a move from this state that lowers the layer, if there is one."""
    for option in view.expand(state).options:
        for after in map(view.key, option.states):
            if view.layer(after) < view.layer(state):
                change = f"is {view.layer(state)}, but the move {brief(option.move)} lowers it to {view.layer(after)}"
                return view.calls.breach("layer", (state,), f"{change}; no move may lower the layer")
    return None


def with_path(error: Error, view: View, starts: Sequence[State], keys: Callable[[], list[State]]) -> Error:
    """The error again, with the moves that lead through `keys` to the faulty state."""
    try:
        trail = keys()
        origin = next(start for start in starts if view.key(start) == trail[0])
        moves = describe_path(view, origin, trail[1:])
    except (Error, StopIteration):  # Rules that are broken may not repeat themselves.
        moves = None
    place = "the start" if moves is None or origin == starts[0] else brief(origin)
    if moves is None:
        note = ""
    else:
        note = f"\nMoves from {place}: {shortened(moves)}" if moves else f"\nThis is {place}."
    result = (LimitError if isinstance(error, LimitError) else RulesError)(f"{error}{note}")
    result.__cause__ = error.__cause__
    return result


def shortened(moves: list[str]) -> str:
    if len(moves) > _LONGEST_PATH_SHOWN:
        half = _LONGEST_PATH_SHOWN // 2
        moves = [*moves[:half], f"... {len(moves) - 2 * half:,} more ...", *moves[-half:]]
    return ", ".join(moves)


def describe_step(view: View, state: State, option: Option, after: State) -> str:
    """A move in the game's words, with what came of it if chance has a part in it."""
    return view.describe(state, option.move) + (f" (to {view.show(after)})" if option.odds else "")


def describe_path(view: View, state: State, keys: Sequence[State]) -> list[str]:
    """The moves, in the game's words, that take a real state through these canonical ones."""
    moves = []
    for key in keys:
        options = view.expand(state).options
        option, after = next((o, after) for o in options for after in o.states if view.key(after) == key)
        moves.append(describe_step(view, state, option, after))
        state = after
    return moves


def describe_cycle(view: View, cycle: Sequence[State]) -> str:
    """Two lines for an error: the states, of which the last leads back to the first; and the moves between them."""
    moves = describe_path(view, cycle[0], list(map(view.key, [*cycle[1:], cycle[0]])))
    return f"The cycle: {shortened(list(map(view.show_in_a_line, cycle)))}\nIts moves: {shortened(moves)}"


class Discoveries:
    """How states were first reached. They are numbered as they are met, so that is by the first edge into each."""

    def __init__(self, first_edge: Array, target: Array, roots: int) -> None:
        require_memory(target.nbytes)
        self._first_edge, self._newest, self._roots = first_edge, np.maximum.accumulate(target), roots

    def steps_to(self, index: int) -> list[tuple[int, int]]:
        """A shortest way from a root to a state: each state before it, with the edge that is taken from there."""
        steps = []
        while index >= self._roots:  # A Python int would have NumPy convert the whole array.
            edge = int(self._newest.searchsorted(self._newest.dtype.type(index)))
            index = int(self._first_edge.searchsorted(self._first_edge.dtype.type(edge), "right")) - 1
            steps.append((index, edge))
        return steps[::-1]

    def path_to(self, index: int) -> list[int]:
        """The states on that way, and the state itself."""
        return [*(state for state, _ in self.steps_to(index)), index]
