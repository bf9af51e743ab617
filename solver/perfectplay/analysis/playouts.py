"""Plays games out with seeded random draws: a turn at a time in the interpreter, or many at once in machine code.

Both take the same draws, so a game comes out the same either way. The compiler is imported only when it is used.
"""

import math
import operator
import random
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from attrs import frozen

from perfectplay.errors import DisagreementError
from perfectplay.results.oracle import may_hold_a_set
from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.calls import interpreted, listed
from perfectplay.rules.views.base import Option
from perfectplay.rules.views.choices import Weights, is_pure_choice
from perfectplay.rules.views.strategies import FixedSimultaneousView, FixedView, Response
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number, Vector
from perfectplay.statespace.exploration import random_states

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder
    from perfectplay.compiler.llvm import Condition, Word
    from perfectplay.compiler.types.base import Value
    from perfectplay.compiler.unsupported import CompileLimit

TRUNCATED = -1  # In place of the final payoffs, for a game that was stopped before its end.
MOVED = -2  # A marker among the payments of a discounted game, after each player's move.

_NEGLIGIBLE = 2.0**-64
_LONGEST_GAME = 1 << 17  # In turns. The buffers always have space for one more such game.
_BUFFER = 1 << 17  # Their size beyond that.
_DRAWS, _PAID, _COLUMNS = range(3)  # Of `_PlayoutBatch.starts`.
_RANDOM_STEPS = 1000  # Of play, to find a layout that fits the states.
_MOST_GAMES = 1 << 14  # In a batch.

Draws = tuple[float, ...]


def effective_horizon(view: FixedView) -> int:
    """Return the number of moves after which the discount is below rounding error, or 0 if there is no discount."""
    if view.discount == 1:
        return 0
    if view.discount <= _NEGLIGIBLE:
        return 1
    return math.ceil(math.log(_NEGLIGIBLE) / min(math.log(view.discount), -_NEGLIGIBLE * 2**10))


def pick(draw: float, probabilities: tuple[float, ...]) -> int:
    """Return the index that a uniform draw from [0, 1) selects. This function is in the compiled subset."""
    for place, probability in enumerate(probabilities):
        draw -= probability
        if draw < 0:
            return place
    return len(probabilities) - 1


class Match:
    """One game in play, a turn at a time.

    `dice` returns uniform numbers from [0, 1), and is called only where more than one thing can happen.
    """

    def __init__(self, view: FixedView, dice: Callable[[], float]) -> None:
        self.view, self._dice = view, dice
        self.state = view.start()
        self.paid: list[int] = []  # The rewards so far, as indices into `Numbers.vectors`, with MOVED among them.

    @property
    def mover(self) -> int:
        return self.view.turn(self.state)

    @property
    def is_over(self) -> bool:
        return not self.view.moves_of(self.mover, self.state)

    def weights(self) -> Weights | None:
        """Return the probabilities of the mover's moves, or None if the game is over or the mover has no strategy."""
        return {None: 1} if self.mover == CHANCE else self.view.weights(self.state)

    def drawn(self, weights: Weights) -> Move:
        """Draw a move with these probabilities."""
        return list(weights)[self._draw(weights.values())]

    def make(self, move: Move) -> Option:
        """Make the move, draw its outcome, and return the move's option."""
        option = self.view.option(self.state, move)
        branch = self._draw(self.view.numbers.probabilities[option.probabilities])
        if option.rewards:
            self.paid.append(option.rewards[branch])
        if self.view.discount != 1 and self.mover != CHANCE:
            self.paid.append(MOVED)
        self.state = option.states[branch]
        return option

    def rewards_so_far(self) -> Vector:
        """Return each player's sum of rewards so far. The game must have no discount."""
        return tuple(map(sum, zip(*(self.view.numbers.vectors[index] for index in self.paid), strict=True)))

    def final_totals(self) -> Vector:
        """Return each player's discounted total, with the final payoffs, once the game is over."""
        totals: Vector = (0,) * self.view.players
        for index in reversed([*self.paid, self.view.payoff(self.state)]):
            if index == MOVED:
                totals = tuple(self.view.discount * total for total in totals)
            else:
                totals = tuple(map(operator.add, totals, self.view.numbers.vectors[index]))
        return totals

    def _draw(self, probabilities: Iterable[Number]) -> int:
        chances = tuple(map(float, probabilities))
        return pick(self._dice(), chances) if len(chances) > 1 else 0


def play_out(view: FixedView, dice: Callable[[], float], max_moves: int) -> list[int]:
    """Play a game in which everybody has a strategy. Return the indices of the vectors paid, the final payoffs last."""
    match, turns, moves, horizon = Match(view, dice), 0, 0, effective_horizon(view)
    while weights := match.weights():
        if horizon and moves == horizon:
            return [*match.paid, 0]
        if turns == max_moves:
            return [*match.paid, TRUNCATED]
        moves += bool(horizon) and match.mover != CHANCE
        match.make(match.drawn(weights))
        turns += 1
    return [*match.paid, view.payoff(match.state)]


class _UndoPoint(NamedTuple):
    state: State
    payments: int
    dice: tuple[object, ...]


class UndoableMatch(Match):
    """A match in which a person plays. Undoing restores the dice too, so it cannot be used to roll again."""

    def __init__(self, view: FixedView, seed: int) -> None:
        self._source = random.Random(seed)
        super().__init__(view, self._source.random)
        self._history: list[_UndoPoint] = []

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def make_own(self, move: Move) -> Option:
        """Make the person's move, and remember the position before it for `undo`."""
        self._history.append(_UndoPoint(self.state, len(self.paid), self._source.getstate()))
        if isinstance(self.view, FixedSimultaneousView) and isinstance(move, Response):
            move = self.drawn(self.view.against(self.state, move))  # Only now is the other's move drawn.
        return self.make(move)

    def undo(self) -> None:
        """Go back to just before the person's latest move."""
        self.state, payments, dice = self._history.pop()
        del self.paid[payments:]
        self._source.setstate(dice)


class CompiledPlayouts:
    """A player of many games in machine code. It takes over the source of random numbers."""

    def __init__(self, view: FixedView, source: random.Random, max_moves: int, limit: "CompileLimit") -> None:
        from perfectplay.compiler.types.layout import layout_for
        from perfectplay.statespace.guards import CompiledLoop

        self._view, self._source, self._max_moves = view, source, max_moves
        self._turns = min(max_moves, _LONGEST_GAME)
        self._draws: Array = np.empty(0)
        self._start = view.start()
        self._layout = None
        if may_hold_a_set(self._start):  # Only as a layout's bit mask does a set list its items in the view's order.
            samples = [self._start, *random_states(view.inner, [self._start], _RANDOM_STEPS)]
            self._layout = layout_for(samples, limit=limit)
        self.loop = CompiledLoop(self._write_game, arguments=3, limit=limit)

    def play(self, games: int) -> "_PlayoutBatch":
        """Play the next games, up to this many, and return what they paid."""
        lacking = _BUFFER + 2 * self._turns - len(self._draws)
        draws = np.concatenate([self._draws, np.fromiter(iter(self._source.random, None), float, lacking)])
        starts = np.zeros((min(games, _MOST_GAMES) + 1, _COLUMNS), np.int64)
        paid = np.empty(_BUFFER + 2 * self._turns + 1, np.int64)
        batch = _PlayoutBatch(self._view, self._max_moves, draws, paid, starts)
        done = self.loop.run(batch, 0, len(starts) - 1, draws, paid, starts)
        self._draws = draws[starts[done, _DRAWS] :]
        return _PlayoutBatch(self._view, self._max_moves, draws, paid[: starts[done, _PAID]], starts[: done + 1])

    def _start_value(self, builder: "Builder") -> "Value":
        from perfectplay.compiler.types.constants import constant
        from perfectplay.compiler.types.layout import RowBits

        if self._layout is None:
            return constant(self._start)
        row = builder.unit.memory.place(self._layout.row_of(self._start))
        return self._layout.unpack(builder, RowBits(builder, row, self._layout.width), 0)

    def _write_game(self, builder: "Builder", game: "Word", draws: "Word", paid: "Word", starts: "Word") -> "Condition":
        """Emit the code that plays one game, and return the condition that the buffers are full."""
        from perfectplay.compiler.expansion import require_compiled
        from perfectplay.compiler.purity import impure
        from perfectplay.compiler.types.base import Value
        from perfectplay.compiler.types.floats import FLOAT
        from perfectplay.compiler.types.sequences import VarTuple

        play_game = builder.unit.remember("game", lambda: _game_in_subset(self._view, self._max_moves, self._turns))
        require_compiled(builder, self._view.game)
        row = builder.offset(starts, builder.op("mul", game, _COLUMNS))
        first_draw, end_of_paid = builder.load(row, _DRAWS), builder.slot(builder.load(row, _PAID))

        def note_paid(vector: Value) -> None:
            builder.store(paid, builder.load_slot(end_of_paid), builder.integer(vector))
            builder.store_slot(end_of_paid, builder.op("add", builder.load_slot(end_of_paid), 1))

        own_draws = Value(VarTuple(FLOAT), (builder.offset(draws, first_draw), 2 * self._turns))
        with impure(builder):  # A strategy may draw numbers of its own.
            used, vectors = builder.unpack(builder.apply(play_game, self._start_value(builder), own_draws), 2)
        builder.for_each(vectors, note_paid)
        next_draw, next_paid = builder.op("add", first_draw, builder.integer(used)), builder.load_slot(end_of_paid)
        builder.store(row, _COLUMNS + _DRAWS, next_draw)
        builder.store(row, _COLUMNS + _PAID, next_paid)
        return builder.or_(builder.icmp(next_draw, ">", _BUFFER), builder.icmp(next_paid, ">", _BUFFER))


@frozen(eq=False)
class _PlayoutBatch:
    """The random draws and the payments of some consecutive games."""

    view: FixedView
    max_moves: int
    draws: Array
    paid: Array  # What `play_out` gives, for one game after another.
    starts: Array  # By game, and one more: where its draws start, and where what it paid does.

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def first_paid(self) -> Array:
        """The index in `paid` at which each game begins."""
        return self.starts[:-1, _PAID]

    def check(self, game: int) -> None:
        """Replay one game in the interpreter, and raise DisagreementError if it comes out differently."""
        (first_draw, first_paid), (end_draw, end_paid) = self.starts[game : game + 2].tolist()
        draws = iter(self.draws[first_draw:end_draw].tolist())
        try:
            paid = play_out(self.view, draws.__next__, self.max_moves)
        except StopIteration:
            paid = []
        if paid != self.paid[first_paid:end_paid].tolist() or list(draws):
            raise DisagreementError("it plays a game otherwise when compiled")

    def explain(self, game: int) -> str:
        """Say where machine code failed, for a message.

        The game is not replayed, since that could use up a strategy's own draws. The interpreter will meet any fault.
        """
        return "in a game"


def _game_in_subset(view: FixedView, max_moves: int, turns: int) -> Callable[[State, Draws], tuple[int, list[int]]]:
    """Return `play_out` in the compiled subset, as a function that also returns how many draws it used.

    The interpreter checks each distinct probability and payment.
    """
    rules, choose, numbers = view.inner.methods, view.choose_in_subset(), view.numbers
    index_of_vector, has_probabilities, horizon = numbers.vector_id, rules.has_probabilities, effective_horizon(view)

    def as_floats(probabilities: tuple[Number, ...]) -> tuple[float, ...]:
        return tuple(map(float, numbers.probabilities[numbers.probabilities_id(probabilities)]))

    def picked(probabilities: tuple[Number, ...], draws: Draws, used: int) -> tuple[int, int]:
        """Draw an index with these probabilities. Return it, and the number of draws used so far."""
        chances = interpreted(as_floats, probabilities, like=((1.0,), (0.5, 0.5)))
        return (pick(draws[used], chances), used + 1) if len(chances) > 1 else (0, used)

    def vector_id(vector: Iterable[Number]) -> int:
        return interpreted(index_of_vector, tuple(vector), like=(0,))

    def play_game(start: State, draws: Draws) -> tuple[int, list[int]]:
        state, used, moves = start, 0, 0
        paid: list[int] = []
        for turn in range(turns + 1):
            mover = rules.mover(state)
            is_chance = has_probabilities and mover == CHANCE
            legal = () if is_chance else listed(rules.moves, state)
            if not is_chance and not legal:
                paid.append(vector_id(rules.payoffs(state)))
                return used, paid
            if horizon > 0 and moves == horizon:
                paid.append(0)
                return used, paid
            if turn == turns:
                break
            move, choice, branch = None, 0, 0
            if not is_chance:
                played = choose(state, legal)
                if not is_pure_choice(played):
                    choice, used = picked(tuple(weight for _, weight in played), draws, used)
                move = played[choice][0]
            branches = rules.branches(state, move)
            if len(branches) != 1 or branches[0][0] != 1:
                branch, used = picked(tuple(chance for chance, _ in branches), draws, used)
            if rules.rewards:
                paid.append(vector_id(rules.rewards(state, move, branches[branch][1])))
            if horizon > 0 and not is_chance:
                paid.append(MOVED)
                moves += 1
            state = branches[branch][1]
        if turns < max_moves:
            raise ValueError("a game that is too long")
        paid.append(TRUNCATED)
        return used, paid

    return play_game
