"""Depth-limited expectimax, which plays the strategy "lookahead".

Each player maximises their own expected total, in exact numbers. The depth counts the players' moves and not chance's
turns, so it makes no difference whether a roll is written as part of a move or as a turn of its own.
"""

import functools
import math
import operator
import random
from collections.abc import Callable, Generator, Sequence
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


_HEIGHT = operator.attrgetter("height")


class Expectimax:
    """A planner that looks `depth` moves ahead. Its searches share what they have found."""

    def __init__(self, view: View, depth: int) -> None:
        self._view, self._depth, self._hint = view, depth, name_of_hint(view.game)
        self._is_plain, self._has_chance = view.methods.is_plain, view.methods.has_probabilities
        self._expand = functools.lru_cache(_EXPANSIONS_KEPT)(view.expand)
        self._successors = functools.lru_cache(_EXPANSIONS_KEPT)(self._listed_successors)
        self._hinted = functools.lru_cache(_EXPANSIONS_KEPT)(self._estimate_from_hint)
        self._ranks = [_rank_for(player, view.players) for player in range(view.players)]
        self._estimates: dict[_Node, _Estimate] = {}
        self._solved: dict[State, _Estimate] = {}  # These hold at any depth from their height up.
        self._unknown = _Estimate((0,) * view.players, 0, math.inf)
        self._hint_only_ranks = view.players == 2 and self._is_plain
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
        view, known, worths = self._view, self._known, []
        if self._is_plain:  # The moves rank as their next states do, so only the best one's estimate is worked out.
            mover, moves, states = self._successors(state)
            self._branches += len(states)
            for after in states:
                child = after, left - 1, 0
                worths.append(known(child) or (yield child))
            rank = self._ranks[1 if view.alternating else mover]
        else:
            mover, options, _ = self._expand(state)
            left_after, turns_after = (left, chance_turns + 1) if mover == CHANCE else (left - 1, 0)
            for option in options:
                self._branches += len(option.states)
                outcomes = []
                for after in option.states:
                    child = after, left_after, turns_after
                    outcomes.append(known(child) or (yield child))
                worths.append(self._expected(option, outcomes, mover != CHANCE))
            moves, rank = [option.move for option in options], self._ranks[max(mover, 0)]
        if worths:
            best, height = max(worths, key=rank), max(map(_HEIGHT, worths))
            move, (totals, length, _) = moves[worths.index(best)], best
            if self._is_plain:
                totals, length, height = self._before_a_move(totals), length + 1, height + 1
            best = _Estimate(totals, length, height)
        else:
            move, best = None, self._at_the_end(state)
        if mover == CHANCE:
            self._estimates[node] = best
        elif best.height < math.inf:
            self._solved[state] = best
        else:
            self._estimates[state, left, 0] = best
        return move, best

    def _listed_successors(self, state: State) -> tuple[int, Sequence[Move], Sequence[State]]:
        """Return the mover, the moves and the next states in a game without chance or rewards.

        For speed, it calls `play` directly, and leaves it to the view to name any fault.
        """
        view, play = self._view, self._view.methods.play
        moves = view.moves(state)
        try:
            states = tuple([play(state, move) for move in moves]) if play else moves
            hash(states)
        except MemoryError:
            raise
        except Exception as error:
            view.expand(state)
            view.calls.unrepeated(error)
        return view.turn(state), moves, states

    def _known(self, node: _Node) -> _Estimate | None:
        """Return a node's estimate if it needs no search: it has been found before, or the node is at the horizon."""
        if known := self._estimates.get(node):
            return known
        view, (state, left, chance_turns) = self._view, node
        if (known := self._solved.get(state)) and known.height <= left:
            return known
        if left and not chance_turns:
            return None
        if self._has_chance and view.turn(state) == CHANCE:
            if chance_turns < _CHANCE_TURNS + self._depth:
                return None
            known = self._at_horizon(state)
        elif left:
            return self._estimates.get((state, left, 0))
        elif self._has_a_move(state):
            known = self._at_horizon(state)
        else:
            known = self._at_the_end(state)
        self._estimates[node] = known
        return known

    def _has_a_move(self, state: State) -> bool:
        """Return whether play goes on in a state. For speed, it calls `moves` directly, and lists only the first."""
        try:
            for _ in self._view.methods.moves(state):
                return True
        except MemoryError:
            raise
        except Exception as error:
            self._view.moves(state)
            self._view.calls.unrepeated(error)
        return False

    def _expected(self, option: Option, outcomes: list[_Estimate], is_a_move: bool) -> _Estimate:
        """Return the estimate of an option, given those of the states that it may lead to."""
        numbers = self._view.numbers
        if len(outcomes) == 1:
            totals, length, height = outcomes[0]
        else:
            probabilities = numbers.probabilities[option.probabilities]
            vectors, lengths, heights = zip(*outcomes, strict=True)
            if vectors.count(totals := vectors[0]) < len(vectors):
                totals = tuple([_mean(probabilities, own) for own in zip(*vectors, strict=True)])
            length, height = _mean(probabilities, lengths), max(heights)
        if is_a_move:
            totals = self._before_a_move(totals)
        if any(option.rewards):
            probabilities = numbers.probabilities[option.probabilities]
            paid = zip(*map(numbers.vectors.__getitem__, option.rewards), strict=True)
            totals = tuple(total + _mean(probabilities, own) for total, own in zip(totals, paid, strict=True))
        return _Estimate(totals, length + is_a_move, height + is_a_move)

    def _before_a_move(self, totals: tuple[Exact, ...]) -> tuple[Exact, ...]:
        """Return a state's totals as they count one move earlier."""
        if self._view.alternating:
            totals = totals[::-1]
        discount = self._view.discount
        return totals if discount == 1 else tuple(discount * total for total in totals)

    def _at_the_end(self, state: State) -> _Estimate:
        return _Estimate(self._view.numbers.vectors[self._view.payoff(state)], 0, 0)

    def _at_horizon(self, state: State) -> _Estimate:
        """Estimate a state in which play goes on."""
        if self._hint is None:
            return self._unknown
        return self._hinted(self._view.calls.call(self._hint, without_turn(state), then=self._read_hint))

    def _estimate_from_hint(self, first: Exact) -> _Estimate:
        """Take a hint for player 0's total, and let the others share the rest."""
        others = self._view.players - 1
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


def _rank_for(player: int, players: int) -> Callable[[_Estimate], tuple[Exact, ...]]:
    """Return the key by which a player prefers estimates.

    Ties go against the opponent, as in perfect play. The winner then hurries, lest a win be put off for ever.
    """

    def against_one_opponent(worth: _Estimate) -> tuple[Exact, ...]:
        totals, length, _ = worth
        own, other = totals[player], totals[1 - player]
        return own, -other, -length if own > other else length * (own < other)

    if players == 1:
        return lambda worth: (worth.totals[0], -worth.length)
    return against_one_opponent if players == 2 else lambda worth: (worth.totals[player],)


def _mean(probabilities: tuple[Exact, ...], numbers: tuple[Exact, ...]) -> Exact:
    if numbers.count(numbers[0]) == len(numbers):
        return numbers[0]
    return sum(map(operator.mul, probabilities, numbers))
