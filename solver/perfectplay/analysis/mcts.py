"""Monte Carlo tree search, which plays the strategy "mcts".

This is UCT (Kocsis and Szepesvári, 2006) with random playouts, in which each player maximises their own total. Its
random numbers are seeded by the state, so it makes the same move there in every process.
"""

import functools
import itertools
import math
import numbers
import random
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any, cast

from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.dependencies import is_written_by_hand
from perfectplay.rules.views.base import View
from perfectplay.rules.views.wrappers import Seated, with_seats
from perfectplay.runtime.introspection import field_names
from perfectplay.runtime.numbers import Exact, fraction, to_float
from perfectplay.runtime.progress import LONG_LIST, pulse

LONGEST_PLAYOUT = 1_000  # In turns. Play that goes on after that counts as endless.

_EXPLORATION = 0.7  # The weight of UCB1's bonus, for totals that are scaled to lie between 0 and 1.
_NEGLIGIBLE = 1e-6  # A playout stops once the discount has fallen below this.
_ROUNDING = 2e-6  # The total of some probabilities may fall short of 1 by less than this.
_LARGEST = 1e300
_STATES_KEPT = 1 << 13
_DEEPEST = 8  # A state may link to the one before it.


def stable_hash(value: Any, depth: int = _DEEPEST) -> int:
    """Return a hash that is the same in every process, as that of a string is not. What it cannot read counts as 0."""
    if isinstance(value, int | numbers.Number):
        return hash(value)
    if isinstance(value, str | bytes):
        return zlib.crc32(value if isinstance(value, bytes) else value.encode(errors="replace"))
    if isinstance(value, Enum):
        return stable_hash(value.name)
    if not depth or is_written_by_hand(type(value).__eq__):
        return 0
    if not isinstance(value, tuple | frozenset):
        value = tuple(getattr(value, name) for name in field_names(type(value), compared=True) or ())
    hashes = (stable_hash(item, depth - 1) for item in value)
    return hash(frozenset(hashes) if isinstance(value, frozenset) else tuple(hashes))


def _holds_a_set(value: Any, depth: int = _DEEPEST) -> bool:
    if isinstance(value, frozenset):
        return True
    if not isinstance(value, tuple):
        value = [getattr(value, name) for name in field_names(type(value), compared=True) or ()]
    return depth > 0 and any(_holds_a_set(item, depth - 1) for item in value)


def _in_stable_order(items: Sequence[Any], hash_of: Callable[[Any], int]) -> Sequence[Any]:
    """Sort items in the same way in every process.

    Their own order is the quickest, but they may have none, or only a partial one, as sets do.
    """
    with suppress(Exception):
        ordered = sorted(items)
        if all(earlier < later or earlier == later for earlier, later in itertools.pairwise(ordered)):
            return ordered
    return sorted(items, key=hash_of)


class _Edge:
    """A move in the tree, with the results of the playouts that made it, for its mover."""

    __slots__ = ("children", "endless", "move", "total", "visits")

    def __init__(self, move: Move) -> None:
        self.move, self.visits, self.total = move, 0, 0.0
        self.endless = 0  # The playouts whose total is infinite. They are not in `total`.
        self.children: dict[State, _Node] = {}


class _Node:
    """A state in the tree. A state that play reaches in two ways has two nodes."""

    __slots__ = ("edges", "untried", "visits")

    def __init__(self) -> None:
        self.edges: list[_Edge] = []
        self.untried: list[Move] | None = None  # Listed on the second visit, which most nodes never get.
        self.visits = 0


class _Scale:
    """One player's totals in one search, as floats, whatever the size of the game's numbers.

    A total is measured from the first one, in units of the first difference that is met.
    """

    def __init__(self, endless_sign: int) -> None:
        self._origin: Exact | None = None
        self._unit: Exact = 0
        self._low = self._high = 0.0
        self._endless_score = 2 if endless_sign > 0 else -1

    def measure(self, total: Exact) -> float:
        """Return a playout's total in these units, and widen the range to hold it."""
        if self._origin is None:
            self._origin = total
        if not (difference := total - self._origin):
            return 0.0
        self._unit = self._unit or abs(difference)
        measured = min(max(to_float(fraction(difference) / self._unit), -_LARGEST), _LARGEST)
        self._low, self._high = min(self._low, measured), max(self._high, measured)
        return measured

    def mean(self, edge: _Edge) -> float:
        """Return a move's mean score, where the lowest total so far scores 0, and the highest 1."""
        finite = (edge.total - self._low * (edge.visits - edge.endless)) / (self._high - self._low or 1)
        return (finite + self._endless_score * edge.endless) / edge.visits


class TreeSearch:
    """A planner that grows a new tree for each move, by so many playouts."""

    def __init__(self, view: View, playouts: int) -> None:
        self._view, self._playouts, self._needs_seat = with_seats(view), playouts, view.alternating
        self._discount, self._endless_signs = float(view.discount), view.endless_signs or (0,) * view.players
        self._rules = self._view.methods
        # Moves and outcomes that come from a set may be in any order.
        self._must_sort = view.dependencies.may_meet_a_set or _holds_a_set(view.start())
        self._hash = functools.lru_cache(_STATES_KEPT)(stable_hash)
        self._turn = functools.lru_cache(_STATES_KEPT)(self._listed_turn)

    def __call__(self, state: State) -> Move:
        """Return the move that the most playouts began with."""
        dice, root = random.Random(stable_hash(state)).random, _Node()
        state = Seated(state, 0) if self._needs_seat else state
        scales = list(map(_Scale, self._endless_signs))
        for _ in range(self._playouts):
            path, totals, is_endless = self._playout(root, state, scales, dice)
            results = [
                None if is_endless and sign else scale.measure(total)
                for scale, total, sign in zip(scales, totals, self._endless_signs, strict=True)
            ]
            for mover, edge in path:
                edge.visits += 1
                if (result := results[mover]) is None:
                    edge.endless += 1
                else:
                    edge.total += result
            pulse()
        scale = scales[self._view.turn(state)]
        return max(root.edges, key=lambda edge: (edge.visits, scale.mean(edge))).move

    def _playout(
        self, root: _Node, state: State, scales: list[_Scale], dice: Callable[[], float]
    ) -> tuple[list[tuple[int, _Edge]], Sequence[Exact], bool]:
        """Play down the tree, add a move to it, and go on at random.

        Return the players' moves in the tree, each with its mover; the totals; and whether play counts as endless.
        """
        view, turn, step, discount = self._view, self._turn, self._step, self._discount
        node: _Node | None = root
        path: list[tuple[int, _Edge]] = []
        paid: dict[tuple[int, float], int] = {}  # How often each vector was paid with each discount.
        weight = 1.0
        for _ in range(LONGEST_PLAYOUT):
            is_chance, moves = turn(state)
            if not moves or weight < _NEGLIGIBLE:
                return path, self._totals(paid, 0 if moves else view.payoff(state), weight), False
            if node:
                mover = 0 if is_chance else view.turn(state)
                edge = self._select(node, moves, scales[mover], dice)
                state, rewards = step(state, edge.move, dice)
                path.append((mover, edge))
                is_new = not edge.visits and len(moves) > 1
                node = None if is_new else edge.children.get(state) or edge.children.setdefault(state, _Node())
            else:
                state, rewards = step(state, moves[int(dice() * len(moves))], dice)
            if rewards:
                paid[rewards, weight] = paid.get((rewards, weight), 0) + 1
            if not is_chance:
                weight *= discount
        return path, self._totals(paid, view.endless if discount == 1 else 0, weight), discount == 1

    @staticmethod
    def _select(node: _Node, moves: Sequence[Move], scale: _Scale, dice: Callable[[], float]) -> _Edge:
        """Return a random move that has not been tried, or else the one with the highest upper confidence bound."""
        if node.untried is None:
            node.untried = list(moves)
        node.visits += 1
        if node.untried:
            node.edges.append(_Edge(node.untried.pop(int(dice() * len(node.untried)))))
            return node.edges[-1]
        bonus = _EXPLORATION * math.sqrt(math.log(node.visits))
        return max(node.edges, key=lambda edge: scale.mean(edge) + bonus / math.sqrt(edge.visits))

    def _totals(self, paid: dict[tuple[int, float], int], last: int, last_weight: float) -> Sequence[Exact]:
        """Add up a playout's rewards, and the vector that it pays last."""
        vectors = self._view.numbers.vectors
        if not paid and last_weight == 1:
            return vectors[last]
        totals: list[Exact] = [0] * self._view.players
        for (index, weight), count in [*paid.items(), ((last, last_weight), 1)]:
            factor = count if weight == 1 else count * fraction(weight)
            totals = [total + factor * number for total, number in zip(totals, vectors[index], strict=True)]
        return totals

    def _listed_turn(self, state: State) -> tuple[bool, Sequence[Move]]:
        """Return whether chance moves in a state, and the distinct moves.

        For speed, it calls the rules directly, and leaves it to the view to name any fault, or to limit a long list.
        """
        view, rules = self._view, self._rules
        try:
            if rules.transitions and rules.turn and rules.turn(state) == CHANCE:
                return True, (None,)
            given = rules.moves(state)
            moves = given if type(given) is tuple else tuple(itertools.islice(given, LONG_LIST))
            if len(moves) == LONG_LIST or len(set(moves)) < len(moves):
                moves = tuple(dict.fromkeys(view.moves(state)))
        except MemoryError:
            raise
        except Exception as error:
            view.moves_of(view.turn(state), state)
            view.calls.unrepeated(error)
        return False, _in_stable_order(moves, self._hash) if self._must_sort else moves

    def _step(self, state: State, move: Move, dice: Callable[[], float]) -> tuple[State, int]:
        """Make a move. Return the next state, and the index of the rewards.

        For speed, it calls the rules directly, and leaves it to the view to name any fault.
        """
        view, rules = self._view, self._rules
        try:
            if rules.transitions:
                branches = rules.transitions(state, move)
                if self._must_sort:
                    branches = _in_stable_order(list(map(tuple, branches)), self._hash)
                after = _drawn(branches, dice())
            else:
                after = rules.play(state, move) if rules.play else move
            hash(after)
            return after, view.numbers.vector_id(rules.rewards(state, move, after)) if rules.rewards else 0
        except MemoryError:
            raise
        except Exception as error:
            view.option(state, move)
            view.calls.unrepeated(error)


def _drawn(branches: Iterable[Any], draw: float) -> State:
    """Return the next state that a uniform draw from [0, 1) selects, without listing the later ones."""
    draw *= 1 - _ROUNDING
    for probability, after in branches:
        draw -= float(probability)
        if draw < 0:
            return cast("State", after)
    raise ValueError("probabilities whose total is less than 1")
