"""Plays games out with seeded random draws: one at a time in the interpreter, or many at once in machine code.

Both take the same draws, so a game comes out the same either way. The compiler is imported only when it is used.
"""

import math
import random
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING

import numpy as np
from attrs import frozen

from perfectplay.errors import DisagreementError
from perfectplay.results.oracle import may_hold_a_set
from perfectplay.rules.base import CHANCE, State
from perfectplay.rules.calls import interpreted, listed
from perfectplay.rules.views.choices import Weights, is_pure_choice
from perfectplay.rules.views.strategies import FixedView
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Number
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


class InterpretedPlayouts:
    """A player of games in the interpreter, in which everybody has a strategy.

    It asks the rules again on every visit to a state, since they may hide a random draw that no analysis would find.
    """

    def __init__(self, view: FixedView, max_moves: int) -> None:
        self.view, self.max_moves, self._horizon = view, max_moves, effective_horizon(view)

    def play(self, dice: Callable[[], float]) -> list[int]:
        """Play a game, and return the indices of the vectors paid, the final payoffs last.

        `dice` returns uniform numbers from [0, 1), and is called only where more than one thing can happen.
        """
        view, horizon, turns_left, moves_made = self.view, self._horizon, self.max_moves, 0
        state = view.start()
        paid: list[int] = []
        while True:
            is_chance = view.turn(state) == CHANCE
            weights: Weights | None = {None: 1} if is_chance else view.weights(state)
            if not weights:
                return [*paid, view.payoff(state)]
            if horizon and moves_made == horizon:
                return [*paid, 0]
            if not turns_left:
                return [*paid, TRUNCATED]
            move = list(weights)[drawn_place(dice, weights.values())]
            _, probabilities, states, rewards = view.option(state, move)
            branch = drawn_place(dice, view.numbers.probabilities[probabilities])
            if rewards:
                paid.append(rewards[branch])
            if horizon and not is_chance:
                paid.append(MOVED)
                moves_made += 1
            state, turns_left = states[branch], turns_left - 1


def drawn_place(dice: Callable[[], float], probabilities: Collection[Number]) -> int:
    """Draw the place of one of these probabilities. If there is only one, the dice are not called."""
    return pick(dice(), tuple(map(float, probabilities))) if len(probabilities) > 1 else 0


class CompiledPlayouts:
    """A player of many games in machine code. It takes over the source of random numbers."""

    def __init__(self, interpreter: InterpretedPlayouts, source: random.Random, limit: "CompileLimit") -> None:
        from perfectplay.compiler.types.layout import layout_for
        from perfectplay.statespace.guards import CompiledLoop

        self._interpreter, self._source, self._max_moves = interpreter, source, interpreter.max_moves
        self._view = view = interpreter.view
        self._turns = min(self._max_moves, _LONGEST_GAME)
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
        batch = _PlayoutBatch(self._interpreter, draws, paid, starts)
        done = self.loop.run(batch, 0, len(starts) - 1, draws, paid, starts)
        self._draws = draws[starts[done, _DRAWS] :]
        return _PlayoutBatch(self._interpreter, draws, paid[: starts[done, _PAID]], starts[: done + 1])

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

    interpreter: InterpretedPlayouts
    draws: Array
    paid: Array  # What the interpreter's `play` gives, for one game after another.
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
            paid = self.interpreter.play(draws.__next__)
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
    """Return `InterpretedPlayouts.play` in the compiled subset, as a function that also counts the draws it used.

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
