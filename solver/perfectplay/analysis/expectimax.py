"""Depth-limited expectimax, which plays the strategy "lookahead".

Each player maximises their own expected total, in exact numbers. The depth counts the players' moves and not chance's
turns, so it makes no difference whether a roll is written as part of a move or as a turn of its own.
"""

import functools
import math
import random
from collections.abc import Generator
from typing import NamedTuple, cast

from perfectplay.errors import LimitError, brief
from perfectplay.rules.base import CHANCE, Move, State, name_of_hint
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.partizan import without_turn
from perfectplay.runtime.numbers import Exact, fraction
from perfectplay.runtime.progress import pulse

MOST_BRANCHES = 1_000_000  # That may be looked at for one move.

_CHANCE_TURNS = 50  # Chance may go round a cycle, so it may take only this many turns in a row, beyond the depth.
_VALUES_KEPT, _EXPANSIONS_KEPT = 1 << 20, 1 << 16
_SAMPLE_TURNS = 10_000
_INFINITE_HINT, _TINY = 10**400, 2**200

_Node = tuple[State, int, int]
"""A state, with the players' moves that are left, and the turns that chance has just taken in a row."""


class _Estimate(NamedTuple):
    """What a state or a move is worth, as far as the search can see."""

    totals: tuple[Exact, ...]
    length: Exact  # The expected number of moves, up to the end or the horizon.
    height: float  # The most moves in any line, or infinity if one reaches the horizon.


class Expectimax:
    """A planner that looks `depth` moves ahead. Its searches share what they have found."""

    def __init__(self, view: View, depth: int) -> None:
        self._view, self._depth, self._hint = view, depth, name_of_hint(view.game)
        self._expand = functools.lru_cache(_EXPANSIONS_KEPT)(view.expand)
        self._estimates: dict[_Node, _Estimate] = {}
        self._solved: dict[State, _Estimate] = {}  # These hold at any depth from their height up.
        self._unknown = _Estimate((0,) * view.players, 0, math.inf)
        self._hint_only_ranks = view.players == 2 and not (view.methods.has_probabilities or view.methods.has_rewards)
        self._branches = 0

    def __call__(self, state: State) -> Move:
        """Return the best move in a state. Raise LimitError if there is too much to look at."""
        if len(self._estimates) + len(self._solved) > _VALUES_KEPT:
            self._estimates, self._solved = {}, {}
        self._branches = 0
        stack = [self._search((state, self._depth, 0))]
        found: _Estimate | None = None
        while True:
            try:
                stack.append(self._search(stack[-1].send(found)))  # type: ignore[arg-type]
                found = None
            except StopIteration as finished:
                stack.pop()
                move, found = finished.value
                if not stack:
                    return cast("Move", move)
            pulse()
            if self._branches > MOST_BRANCHES:
                raise LimitError(
                    f"lookahead:{self._depth} would look at over {MOST_BRANCHES:,} moves and outcomes from the state "
                    f"{brief(without_turn(state))}; give it a smaller depth, or use mcts"
                )

    def _search(self, node: _Node) -> Generator[_Node, _Estimate, tuple[Move, _Estimate]]:
        """Return a node's best move and its estimate. In place of a recursive call, yield the node that is needed."""
        state, left, chance_turns = node
        mover, options, payoff = self._expand(state)
        budget = (left, chance_turns + 1) if mover == CHANCE else (left - 1, 0)
        best_move, best, best_rank = None, _Estimate(self._view.numbers.vectors[payoff], 0, 0), None
        height: float = 0
        for option in options:
            self._branches += len(option.states)
            outcomes = []
            for after in option.states:
                child = after, *budget
                outcomes.append(self._known(child) or (yield child))
            worth = self._expected(option, outcomes, mover != CHANCE)
            rank, height = self._rank(worth, max(mover, 0)), max(height, worth.height)
            if best_rank is None or rank > best_rank:
                best_move, best, best_rank = option.move, worth, rank
        best = _Estimate(best.totals, best.length, height)
        if mover == CHANCE:
            self._estimates[node] = best
        elif height < math.inf:
            self._solved[state] = best
        else:
            self._estimates[state, left, 0] = best
        return best_move, best

    def _known(self, node: _Node) -> _Estimate | None:
        """Return a node's estimate if it needs no search: it has been found before, or the node is at the horizon."""
        if known := self._estimates.get(node):
            return known
        view, (state, left, chance_turns) = self._view, node
        if (known := self._solved.get(state)) and known.height <= left:
            return known
        if left and not chance_turns:
            return None
        if view.turn(state) == CHANCE:
            if chance_turns < _CHANCE_TURNS + self._depth:
                return None
            known = self._at_horizon(state)
        elif left:
            return self._estimates.get((state, left, 0))
        elif view.count_moves(state, 1):
            known = self._at_horizon(state)
        else:
            known = _Estimate(view.numbers.vectors[view.payoff(state)], 0, 0)
        self._estimates[node] = known
        return known

    def _expected(self, option: Option, outcomes: list[_Estimate], is_a_move: bool) -> _Estimate:
        """Return the estimate of an option, given those of the states that it may lead to."""
        view, numbers = self._view, self._view.numbers
        discount = view.discount if is_a_move else 1
        if len(outcomes) == 1:
            totals, length, height = outcomes[0]
        else:
            probabilities = numbers.probabilities[option.probabilities]
            vectors, lengths, heights = zip(*outcomes, strict=True)
            totals = tuple(_mean(probabilities, own) for own in zip(*vectors, strict=True))
            length, height = _mean(probabilities, lengths), max(heights)
        if view.alternating:
            totals = totals[::-1]
        if discount != 1:
            totals = tuple(discount * total for total in totals)
        if any(option.rewards):
            probabilities = numbers.probabilities[option.probabilities]
            paid = zip(*map(numbers.vectors.__getitem__, option.rewards), strict=True)
            totals = tuple(total + _mean(probabilities, own) for total, own in zip(totals, paid, strict=True))
        return _Estimate(totals, length + is_a_move, height + is_a_move)

    @staticmethod
    def _rank(worth: _Estimate, mover: int) -> tuple[Exact, ...]:
        """Return the key by which a player prefers moves.

        Ties go against the opponent, as in perfect play. The winner then hurries, lest a win be put off for ever.
        """
        totals, length, _ = worth
        if len(totals) == 1:
            return totals[0], -length
        if len(totals) > 2:
            return (totals[mover],)
        own, other = totals[mover], totals[1 - mover]
        return own, -other, -length if own > other else length * (own < other)

    def _at_horizon(self, state: State) -> _Estimate:
        """Estimate a state in which play goes on. The hint is player 0's total, and the others share the rest."""
        if self._hint is None:
            return self._unknown
        view, others = self._view, self._view.players - 1
        first = view.calls.call(self._hint, without_turn(state), then=self._read_hint)
        if self._hint_only_ranks:  # A hint for `search` has any scale, so it must stay between a loss and a win.
            first = fraction(self._stake, 2) + fraction(first) / (_TINY * (1 + abs(first)))
        rest = (fraction(self._stake - first, others),) * others if others else ()
        return _Estimate((first, *rest), 0, math.inf)

    def _read_hint(self, given: object) -> Exact:
        if isinstance(given, float) and math.isinf(given):
            return _INFINITE_HINT if given > 0 else -_INFINITE_HINT
        return self._view.numbers.read(given)

    @functools.cached_property
    def _stake(self) -> Exact:
        """The sum of the players' final payoffs in the first random game that is not drawn.

        This tells what a constant-sum game is for, even if a draw pays nothing.
        """
        view, source, state = self._view, random.Random(0), self._view.start()
        payoffs = view.numbers.vectors[0]
        for _ in range(_SAMPLE_TURNS):
            if moves := view.moves_of(view.turn(state), state):
                state = source.choice(view.option(state, source.choice(moves)).states)
            elif len(set(payoffs := view.numbers.vectors[view.payoff(state)])) == 1:
                state = view.start()
            else:
                break
        return sum(payoffs)


def _mean(probabilities: tuple[Exact, ...], numbers: tuple[Exact, ...]) -> Exact:
    if numbers.count(numbers[0]) == len(numbers):
        return numbers[0]
    return sum(probability * number for probability, number in zip(probabilities, numbers, strict=True))
