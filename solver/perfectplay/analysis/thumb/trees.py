"""Decision trees, and a local search for the one of least cost, given a cost for each row and action.

Such trees are called policy trees. Those of scikit-learn take one weight for a row, and not one for each action, and
they split by impurity. The search here improves one node at a time while the rest stay fixed, as in tree alternating
optimisation (Carreira-Perpinan and Tavallali, 2018), and restarts from random changes.
"""

import math
import random
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import pulse

_MOST_THRESHOLDS = 255  # For each feature.
_NEGLIGIBLE = 1e-9  # As a share of all the costs.


class Split(NamedTuple):
    """A test, which leads to `high` if the feature with this number is at least the threshold, and else to `low`."""

    feature: int
    threshold: float
    low: "Tree"
    high: "Tree"


Tree: TypeAlias = Split | int
"""A leaf is the number of its action."""

Path: TypeAlias = tuple[bool, ...]
"""The results of the tests on the way to a node."""

Column: TypeAlias = Callable[[int, Array], Array]
"""A function that gives a feature's values in some rows."""


def leaf_count(tree: Tree) -> int:
    return leaf_count(tree.low) + leaf_count(tree.high) if isinstance(tree, Split) else 1


def nodes(tree: Tree, rows: Array, column: Column, path: Path = ()) -> Iterator[tuple[Path, Tree, Array]]:
    """Yield each node, parents first, with its path and the rows that reach it."""
    yield path, tree, rows
    if isinstance(tree, Split):
        is_high = column(tree.feature, rows) >= tree.threshold
        yield from nodes(tree.low, rows[~is_high], column, (*path, False))
        yield from nodes(tree.high, rows[is_high], column, (*path, True))


def replaced(tree: Tree, path: Path, node: Tree) -> Tree:
    """Return the tree with another node at the end of this path."""
    if not path:
        return node
    assert isinstance(tree, Split)
    if path[0]:
        return tree._replace(high=replaced(tree.high, path[1:], node))
    return tree._replace(low=replaced(tree.low, path[1:], node))


def _thresholds(values: Array) -> Array:
    """Return rising thresholds that separate these values, or as many of them as is allowed."""
    known = values[~np.isnan(values)]
    distinct = np.unique(known)[int(len(known) == len(values)) :]
    if len(distinct) > _MOST_THRESHOLDS:
        distinct = np.unique(np.sort(known)[np.linspace(0, len(known) - 1, _MOST_THRESHOLDS).astype(int)])
    return distinct


class TreeSearch:
    """A search among the trees of at most so many leaves.

    Args:
        values: By feature and row. Of two features that do as well, the earlier is used.
        costs: By action and row. The same goes for actions.
    """

    def __init__(self, values: Array, costs: Array, leaves: int, rng: random.Random) -> None:
        self._values, self._costs, self._leaves, self._rng = values, costs, leaves, rng
        self._rows, self._negligible = np.arange(costs.shape[1]), _NEGLIGIBLE * costs.max(axis=0).sum()
        self._thresholds = list(map(_thresholds, values))
        self._width = 1 + max(1, *map(len, self._thresholds))
        # A value's bin is the number of thresholds that it reaches. Each feature has a run of bins to itself.
        bins = [
            np.where(np.isnan(row), 0, thresholds.searchsorted(row, "right")) + feature * self._width
            for feature, (row, thresholds) in enumerate(zip(values, self._thresholds, strict=True))
        ]
        self._bins = np.column_stack(bins)
        self._is_unused = np.arange(self._width - 1) >= np.array(list(map(len, self._thresholds)))[:, None]

    def best(self, start: Tree, restarts: int) -> Tree:
        """Return the best tree that is found from this one, and from so many random changes."""
        best = self._improved(start)
        least, floor = self._cost(best), self._costs.min(axis=0).sum()
        for done in range(restarts):
            if least <= floor + self._negligible and leaf_count(best) <= 2:
                break
            tree = self._improved(self.changed(best if done % 3 else 0))  # Some begin anew from a random test.
            cost = self._cost(tree)
            if cost + self._negligible * (leaf_count(tree) - leaf_count(best)) < least - self._negligible / 2:
                best, least = tree, cost
        return best

    def changed(self, tree: Tree) -> Tree:
        """Return the tree with a random change to one node."""
        rng, actions = self._rng, range(len(self._costs))
        path, node, rows = rng.choice(list(self._nodes(tree)))
        parts: list[Tree] = [node.low, node.high] if isinstance(node, Split) else [node, rng.choice(actions)]
        sides = [rng.choice([part, rng.choice(actions)]) for part in rng.sample(parts, 2)]
        feature = rng.randrange(len(self._values))
        threshold = float(self._values[feature, rng.choice(rows)]) if len(rows) else math.nan
        split = replaced(tree, path, Split(feature, threshold, *sides))
        is_allowed = leaf_count(split) <= self._leaves and not math.isnan(threshold)
        return split if is_allowed and rng.random() < 0.75 else replaced(tree, path, sides[0])

    def _improved(self, tree: Tree) -> Tree:
        """Grow and refine a tree until neither helps."""
        for path, node, rows in list(self._nodes(tree)):  # A poor action would make any test above it seem good.
            tree = tree if isinstance(node, Split) else replaced(tree, path, self._refined(node, rows))
        while True:
            before = tree
            while leaf_count(tree) < self._leaves and (grown := self._grown(tree)) is not None:
                tree = grown
            tree = self._refined(tree, self._rows)
            pulse()
            if tree == before:
                return tree

    def _grown(self, tree: Tree) -> Tree | None:
        """Return the best tree that has a new test and a new leaf, above any node; or None if none costs less."""
        best, most = None, 2 * self._negligible
        for path, node, rows in self._nodes(tree):
            cost, split = self._best_split(rows, [node] if isinstance(node, Split) else [])
            if (gain := self._row_costs(node, rows).sum() - cost) > most + self._negligible:
                best, most = replaced(tree, path, split), gain
        return best

    def _refined(self, node: Tree, rows: Array) -> Tree:
        """Return a subtree with each test and action made the best for the others, and without needless tests."""
        if not isinstance(node, Split):
            totals = self._costs.take(rows, axis=1).sum(axis=1)
            return int(np.argmax(totals <= totals.min() + self._negligible))
        is_high = self._column(node.feature, rows) >= node.threshold
        low, high = self._refined(node.low, rows[~is_high]), self._refined(node.high, rows[is_high])
        node = node._replace(low=low, high=high)
        cost = self._row_costs(node, rows).sum()
        for child in (low, high):
            if self._row_costs(child, rows).sum() <= cost + self._negligible:
                return child
        least, split = self._best_split(rows, [child for child in (low, high) if isinstance(child, Split)])
        return split if least < cost - self._negligible else node

    def _best_split(self, rows: Array, subtrees: list[Tree]) -> tuple[float, Tree]:
        """Return the least cost of these rows under one test that leads to leaves or these subtrees, and that tree."""
        options = [*range(len(self._costs)), *subtrees]
        bins, features = self._bins.take(rows, axis=0).ravel(), len(self._values)
        by_bin = [
            np.bincount(bins, self._row_costs(option, rows).repeat(features), features * self._width)
            for option in options
        ]
        sums = np.reshape(by_bin, (len(options), features, self._width)).cumsum(axis=2)
        low, high = sums[:, :, :-1], sums[:, :, -1:] - sums[:, :, :-1]
        totals = np.where(self._is_unused, math.inf, low.min(axis=0) + high.min(axis=0))
        feature, place = divmod(int(np.argmax(totals <= totals.min() + self._negligible)), self._width - 1)
        below, above = (options[side[:, feature, place].argmin()] for side in (low, high))
        cost = float(totals[feature, place])
        if below == above or cost == math.inf:
            return cost, below
        return cost, Split(feature, float(self._thresholds[feature][place]), below, above)

    def _cost(self, tree: Tree) -> float:
        return float(self._row_costs(tree, self._rows).sum())

    def _row_costs(self, node: Tree, rows: Array) -> Array:
        if not isinstance(node, Split):
            costs: Array = self._costs[node].take(rows)
            return costs
        is_high = self._column(node.feature, rows) >= node.threshold
        return np.where(is_high, self._row_costs(node.high, rows), self._row_costs(node.low, rows))

    def _nodes(self, tree: Tree) -> Iterator[tuple[Path, Tree, Array]]:
        return nodes(tree, self._rows, self._column)

    def _column(self, feature: int, rows: Array) -> Array:
        values: Array = self._values[feature].take(rows)
        return values
