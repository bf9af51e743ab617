"""Finds a decision tree that loses little in play.

What a mistake costs depends on how often play meets it, and that depends on the tree. So each round fits a tree to the
costs under the trees so far, as DAgger does (Ross, Gordon and Bagnell, 2011), and then evaluates it. In a small game,
random changes to the best tree are then evaluated too. The work is counted and not timed, so the result is repeatable.
"""

import random
from typing import NamedTuple

import numpy as np

from perfectplay.analysis.thumb.decisions import Decisions
from perfectplay.analysis.thumb.losses import Losses
from perfectplay.analysis.thumb.trees import Split, Tree, TreeSearch, leaf_count, nodes, replaced
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import Monitor

_ROUNDS, _RESTARTS = 8, 160  # A round has that many restarts, divided by the number of leaves.
_MOST_CHANGES, _WORK_ON_CHANGES = 600, 3_000_000  # The latter is in moves of the graph, over all the changes.
_CELLS, _FEWEST_ROWS = 500_000, 300  # A fit has about so many rows times features times actions.
_OFF_THE_PATH = 1e-3  # The weight that all states share alike, so that the rule is sensible against other opponents.
_SHARE_OFF_THE_PATH = 0.1  # Of a sample.


class Candidate(NamedTuple):
    """A tree, after the measures by which it is ranked, in order. Less is better."""

    loss: int  # In units of `Losses.tie`.
    may_never_end: bool
    regret: float  # The sum over all states, whether or not play meets them.
    leaves: int
    tree: Tree

    def is_as_good_as(self, other: "Candidate") -> bool:
        return self[:-1] <= other[:-1]


class Learner:
    """A search for the tree of at most so many leaves that loses least. Its leaves are places in `actions`."""

    def __init__(self, decisions: Decisions, losses: Losses, leaves: int, monitor: Monitor) -> None:
        self._decisions, self._losses, self._leaves, self._monitor = decisions, losses, leaves, monitor
        self._rng, self._regrets = random.Random(0), losses.regrets.take(decisions.moves)
        self._base_costs = self._regrets * _OFF_THE_PATH / len(decisions.rows)
        self._costs = losses.of(losses.perfect).costs.take(decisions.moves)
        stakes = self._stakes(self._costs + self._base_costs).repeat(np.diff(decisions.first_move))
        self.actions = decisions.useful_actions(stakes * (self._regrets == 0))
        self._known: dict[int, Candidate] = {}

    def best(self) -> Tree:
        """Return the best tree that the search finds."""
        best, _ = self._evaluated(0)
        for done in range(_ROUNDS):
            self._monitor.tick("fitting rules", done, _ROUNDS)
            search = self._search()
            found, costs = self._evaluated(search.best(best.tree, _RESTARTS // self._leaves))
            best = found if found.is_as_good_as(best) else best
            if not (best.loss or best.may_never_end or best.regret):
                break
            if costs is not None:
                self._costs = (self._costs + costs) / 2
        changes = min(_MOST_CHANGES, _WORK_ON_CHANGES // len(self._losses.perfect)) * (best.loss > 0)
        for done in range(changes):
            self._monitor.tick("trying changes", done, changes)
            found, _ = self._evaluated(search.changed(search.changed(best.tree) if done % 2 else best.tree))
            best = found if found.is_as_good_as(best) else best
        return self._pruned(best.tree)

    def _pruned(self, tree: Tree) -> Tree:
        """Return a tree without the tests that make no difference to any move."""
        decisions = self._decisions
        played = decisions.played_by(tree, self.actions)
        for path, node, _ in nodes(tree, decisions.rows, decisions.column):
            for child in (node.low, node.high) if isinstance(node, Split) else ():
                smaller = replaced(tree, path, child)
                if (decisions.played_by(smaller, self.actions) == played).all():
                    return self._pruned(smaller)
        return tree

    def _evaluated(self, tree: Tree) -> tuple[Candidate, Array | None]:
        """Return a tree's measures, and the costs of the moves under it unless an earlier tree played the same."""
        decisions, losses = self._decisions, self._losses
        played = decisions.played_by(tree, self.actions)
        if known := self._known.get(key := hash(played.tobytes())):
            return known._replace(leaves=leaf_count(tree), tree=tree), None
        policy = losses.perfect.copy()
        policy[decisions.moves] = 0
        policy[decisions.moves.take(played)] = 1
        loss, may_never_end, costs = losses.of(policy)
        regret = float(self._regrets.take(played).sum())
        self._known[key] = Candidate(round(loss / losses.tie), may_never_end, regret, leaf_count(tree), tree)
        return self._known[key], costs.take(decisions.moves)

    def _stakes(self, costs: Array) -> Array:
        """Return the cost of each row's worst move."""
        return np.maximum.reduceat(costs, self._decisions.first_move[:-1])

    def _search(self) -> TreeSearch:
        """Return a search for the tree that fits the present costs, in a sample of the rows if they are many."""
        decisions, costs = self._decisions, self._costs + self._base_costs
        features = range(len(decisions.features))
        size = max(_FEWEST_ROWS, _CELLS // (len(features) * (len(self.actions) + 2)))
        met, anywhere = self._stakes(self._costs), self._stakes(self._base_costs)
        # In a long game, the states that play meets would otherwise crowd all the rest out of the sample.
        stakes = met / (met.sum() or 1) + _SHARE_OFF_THE_PATH * anywhere / (anywhere.sum() or 1)
        rows, weights = _sample(stakes, size, np.random.default_rng(self._rng.getrandbits(32)))
        values = np.array([decisions.column(feature, rows) for feature in features])
        by_action = np.array([costs.take(decisions.played(action, rows)) * weights for action in self.actions])
        return TreeSearch(values, by_action, self._leaves, self._rng)


def _sample(stakes: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return at most so many rows, in order, with weights that make sums over them unbiased, by priority sampling."""
    if len(stakes) <= size:
        return np.arange(len(stakes)), np.ones(len(stakes))
    priorities = stakes / (1 - rng.random(len(stakes)))
    cutoff = np.partition(priorities, -size - 1)[-size - 1]
    rows = np.flatnonzero(priorities > cutoff)
    return (rows, np.maximum(1, cutoff / stakes.take(rows))) if len(rows) else (np.arange(size), np.ones(size))
