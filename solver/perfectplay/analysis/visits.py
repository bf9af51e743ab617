"""The expected number of visits to each state of a graph, when every move is played with a given probability."""

import math

import numpy as np

from perfectplay.analysis.markov_chain import AbsorbingChain
from perfectplay.errors import LimitError
from perfectplay.rules.base import CHANCE
from perfectplay.runtime.kernels import Array, Kernel
from perfectplay.runtime.progress import Monitor
from perfectplay.runtime.resources import one_blas_thread
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.arithmetic import FLOATS, Arithmetic
from perfectplay.solvers.results import TINY, as_fractions, number_array
from perfectplay.statespace.graph import Edges, Graph, branch_start, probability_places


class Visits:
    """A counter of the expected visits to a graph's states, under any number of policies.

    A visit is discounted as a reward in that state would be, so these are the policy's occupancy measure.
    """

    def __init__(self, graph: Graph, monitor: Monitor, arithmetic: Arithmetic = FLOATS) -> None:
        edges, dtype = graph.edges, arithmetic.dtype
        self._graph, self._work_limit = graph, WorkLimit(monitor, arithmetic.most_work)
        self._probability = np.ones(len(edges.target), dtype)
        if len(edges.probabilities):
            chances = number_array([chance for each in graph.numbers.probabilities for chance in each], dtype)
            self._probability = chances[probability_places(edges, graph.numbers)]

    def under(self, weights: Array, start: int = 0) -> Array:
        """Return each state's expected visits, which are infinite in a closed class that play reaches.

        `weights` has the probability of each move, and 1 for chance's. Play stops in a state where they are all 0.
        In floats, a chain that play is very slow to leave may get visits with no right digits.
        """
        try:
            return self._counted(weights, start, is_bounded=False)[0]
        except np.linalg.LinAlgError:
            raise LimitError("some chance of moving on is too small for floats; use exact=True (--exact)") from None

    def with_errors(self, weights: Array) -> tuple[Array, Array]:
        """Return the visits from state 0, as `under` does, each with a proved error bound, which may be infinite."""
        try:
            with np.errstate(all="ignore"):  # An overflow proves nothing, and gives an infinite bound.
                return self._counted(weights, 0, is_bounded=True)
        except np.linalg.LinAlgError:
            return np.full(len(self._graph), math.inf), np.full(len(self._graph), math.inf)

    def _counted(self, weights: Array, start: int, is_bounded: bool) -> tuple[Array, Array]:
        edges, dtype = self._graph.edges, self._probability.dtype
        queue, place = np.full(len(self._graph), start, np.int32), np.full(len(self._graph), -1, np.int32)
        source, move, branch = np.empty((3, len(edges.target)), np.int32)
        size, count = _follow.sized(self._graph.work)(edges, weights != 0, queue, place, source, move, branch)
        reached, source, move, branch = queue[:size], source[:count], move[:count], branch[:count]
        target, probability = place.take(edges.target.take(branch)), self._probability.take(branch) * weights.take(move)
        if self._graph.discount != 1:
            source, target, probability = self._discounted(reached, source, target, probability)
        visits, errors = np.zeros(len(self._graph), dtype), np.zeros(len(self._graph))
        with one_blas_thread():
            counts, bounds = self._in_chain(size + 1, source, target, probability, is_bounded)
        visits[reached], errors[reached] = counts[:size], bounds[:size]
        return visits, errors

    def _discounted(self, reached: Array, source: Array, target: Array, probability: Array) -> tuple[Array, ...]:
        """Return transitions in which the discount is a chance of going on. Otherwise play ends, in one more state."""
        discount = self._graph.discount
        shares = number_array([1, 0, discount, 1 - discount], probability.dtype).reshape(2, 2)
        is_move = self._graph.edges.mover[reached[source]] != CHANCE
        probability = (probability[:, None] * shares[is_move.astype(int)]).ravel()
        target, is_possible = np.column_stack([target, np.full_like(target, len(reached))]).ravel(), probability != 0
        return source.repeat(2)[is_possible], target[is_possible], probability[is_possible]

    def _in_chain(
        self, size: int, source: Array, target: Array, probability: Array, is_bounded: bool
    ) -> tuple[Array, Array]:
        """Return the expected visits in a Markov chain that starts in state 0, and their error bounds if wanted."""
        chain = AbsorbingChain(size, source, target, probability, self._work_limit)
        start = np.zeros(size, probability.dtype)
        start[0] = 1
        visits, errors = np.maximum(chain.visits(start)[0], 0), np.zeros(size)
        if is_bounded and visits.dtype != object:
            visits = np.maximum(visits, TINY)  # An infinite loss has an infinite cost, however seldom it is met.
            errors = chain.errors_in(visits, start)
        # The chain counts a stay in a state with a loop as one visit.
        has_loop = (np.bincount(source[source == target], minlength=size) > 0) & ~chain.is_closed
        leaves, leaving = has_loop[source] & (source != target), np.zeros(size, probability.dtype)
        np.add.at(leaving, source[leaves], probability[leaves])
        visits[has_loop] /= as_fractions(leaving[has_loop]) if leaving.dtype == object else leaving[has_loop]
        if errors.any():
            errors[has_loop] /= leaving[has_loop]
            errors[~np.isfinite(visits)] = math.inf
        visits[chain.is_closed], errors[chain.is_closed] = math.inf, 0
        return visits, errors


@Kernel
def _follow(
    edges: Edges, is_played: Array, queue: Array, place: Array, sources: Array, moves: Array, branches: Array
) -> tuple[int, int]:
    """Search breadth first from `queue[0]` along the played moves. Return the numbers of states and branches met.

    `place` gets each state's place in the queue. The last three arrays get an entry for each branch that is followed.
    """
    done, met, count = 0, 1, 0
    place[queue[0]] = 0
    while done < met:
        for move in range(edges.first_move[queue[done]], edges.first_move[queue[done] + 1]):
            if is_played[move]:
                for branch in range(branch_start(edges, move), branch_start(edges, move + 1)):
                    target = edges.target[branch]
                    if place[target] < 0:
                        place[target], queue[met] = met, target
                        met += 1
                    sources[count], moves[count], branches[count] = done, move, branch
                    count += 1
        done += 1
    return met, count
