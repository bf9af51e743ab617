"""Whether a solved game has other equilibria with other values.

In a small cycle, take a state and two of its moves. The difference in their worth, times the determinant of the
policy's linear system, is affine in each state's weights. So if it is never negative at the pure policies of a
face (a set of moves for each state) and is positive at one, it is positive inside the face, and no equilibrium
has exactly that support. Uniqueness is proved when that rules out every face but the solution's own.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from perfectplay.engine.equilibria.profiles import LARGEST, NEARLY_ZERO, Profiles
from perfectplay.engine.equilibria.search import MOST_PROFILES, mixed_candidates, pure_equilibria
from perfectplay.engine.general.certify import certify
from perfectplay.engine.general.chain import Chain
from perfectplay.engine.general.component import Component, Policy
from perfectplay.engine.general.improve import differ, is_equilibrium
from perfectplay.engine.general.linear import Effort
from perfectplay.engine.general.solver import GeneralSolver
from perfectplay.engine.order import Order, without_dead_ends
from perfectplay.engine.results import as_floats
from perfectplay.graph import Graph
from perfectplay.jit import Array

_MOST_FACES = 100_000
_MOST_COMPONENTS = 2500
_MOST_PROFILES_IN_ALL = 200_000
_MOST_DOUBTS = 3000


class Verdict(NamedTuple):
    unique: bool | None
    state: int | None = None  # In the cycle that has a second equilibrium.


def can_last(graph: Graph) -> bool:
    """Whether any way of playing goes on for ever."""
    edges = graph.edges
    first_branch = edges.first_branch if len(edges.first_branch) else np.arange(len(edges.target) + 1)
    owner = np.repeat(np.arange(len(graph), dtype=np.int32), np.diff(edges.first_move))
    staying = np.logical_and.reduceat(edges.target < len(graph), first_branch[:-1])
    return bool(without_dead_ends(len(graph), owner, first_branch, edges.target, staying).any())


def search_cycles(careful: GeneralSolver, order: Order) -> Verdict:
    """Looks through the cycles, smallest first, within a fixed budget."""
    places = np.flatnonzero(order.size)
    places = places[np.argsort(order.size[places], kind="stable")]
    search = _Search(careful.effort, proved=len(places) <= _MOST_COMPONENTS)
    first_move = careful.graph.edges.first_move
    for place in places[:_MOST_COMPONENTS].tolist():
        states = np.sort(order.states[place : place + order.size[place]])
        if (first_move[states + 1] - first_move[states]).max() == 1:
            continue
        if len(states) > LARGEST or search.profiles_left < 0:
            return Verdict(None)
        component = careful.component(states, np.float64 if careful.solved.in_floats else object)
        if search.finds_another(component, careful.solved.results.value[states].astype(component.reward.dtype)):
            return Verdict(False, int(states[0]))
    return Verdict(True if search.proved else None)


class _Search:
    def __init__(self, effort: Effort, proved: bool) -> None:
        self.effort, self.proved = effort, proved
        self.profiles_left, self.doubts_left = _MOST_PROFILES_IN_ALL, _MOST_DOUBTS

    def finds_another(self, component: Component, value: Array) -> bool:
        floats, float_value = component.floats, as_floats(value)
        profiles = Profiles(floats)
        if len(profiles) > MOST_PROFILES or component.gain_beyond is not None:
            self.proved = False
            return False
        self.profiles_left -= len(profiles)
        for chain in pure_equilibria(floats, self.effort):
            if differ(floats, chain.value, float_value):
                return True
        if self.proved and not self._only_face(component, profiles, value):
            self.proved = False
            for policy in mixed_candidates(floats, self.effort, restarts=10):
                chain = Chain(floats, policy, self.effort)
                if certify(chain, np.zeros(len(floats.after)), self.effort) and differ(
                    floats, chain.value, float_value
                ):
                    return True
        return False

    def _only_face(self, component: Component, profiles: Profiles, value: Array) -> bool:
        """Whether every face that may hold an equilibrium has just this value, at all its pure policies."""
        counts = [count for count in profiles.counts.tolist() if count > 1]
        if math.prod(2**count - 1 for count in counts) > _MOST_FACES:
            return False
        picks, ends, gains = (np.concatenate(parts) for parts in zip(*profiles.each(), strict=True))
        if not ends.all() and (component.lasting & ~component.quiet).any():
            return False
        pairs = [
            (a, b)
            for a, b in itertools.permutations(range(len(profiles.moves)), 2)
            if profiles.owner[a] == profiles.owner[b]
        ]
        used, other = np.array(pairs, int).reshape(-1, 2).T
        gaps = gains[:, other] - gains[:, used]
        signs = np.where(abs(gaps) > NEARLY_ZERO, np.sign(gaps), 0) * ends[:, None]
        for index in np.flatnonzero(ends & (signs == 0).any(axis=1)) if component.exact else ():
            chain = self._chain(component, profiles, picks[index])
            if chain is None:
                return False
            exact = component.advantage(profiles.moves, profiles.mover, chain.total, component.paid)[0]
            signs[index] = (exact[other] > exact[used]).astype(int) - (exact[other] < exact[used])
        above, below = (_on_faces(side.reshape(*counts, len(pairs))) for side in (signs > 0, signs < 0))
        uses = _on_faces((picks[:, profiles.owner[used]] == used).reshape(*counts, len(pairs)))
        # The pure policies of the faces that are left. One where play may not end is a face of its own.
        left = ~(uses & above & ~below).any(axis=-1)
        for face in np.argwhere(left).tolist():
            members = [
                [move for move in range(count) if (mask + 1) >> move & 1]
                for mask, count in zip(face, counts, strict=True)
            ]
            corners = list(itertools.product(*members))
            for corner in corners:
                chain = self._chain(component, profiles, picks[np.ravel_multi_index(corner, counts) if counts else 0])
                if chain is None:
                    return False
                if differ(component, chain.value, value) and (len(corners) > 1 or is_equilibrium(chain, self.effort)):
                    return False
        return True

    def _chain(self, component: Component, profiles: Profiles, pick: Array) -> Chain | None:
        self.doubts_left -= 1
        return Chain(component, Policy(profiles.moves[pick]), self.effort) if self.doubts_left > 0 else None


def _on_faces(table: Array) -> Any:
    """From "at this pure policy" to "at some pure policy of this face". A face's axes count masks from 1."""
    for axis, count in enumerate(table.shape[:-1]):
        subsets = [[move for move in range(count) if mask >> move & 1] for mask in range(1, 2**count)]
        table = np.stack([table.take(subset, axis).any(axis) for subset in subsets], axis)
    return table
