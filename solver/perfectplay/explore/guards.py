"""Has the interpreter repeat some of what compiled code does, in case the rules are not pure or the compiler is wrong.

It repeats the first input that takes each branch of the code, and a sample of the others.
"""

import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from perfectplay.compiler.expansion import EMPTY_MOVE, HEAD, SAME_MOVE, record_width
from perfectplay.compiler.kinds.floats import float_of
from perfectplay.compiler.kinds.ints import IS_FLOAT
from perfectplay.compiler.kinds.layout import Layout
from perfectplay.jit import Array
from perfectplay.rules.base import State
from perfectplay.rules.numbers import Number, NumberError, Vector, fraction
from perfectplay.rules.views.base import View

_FREE_SECONDS, _SHARE_OF_TIME = 0.03, 0.005


class Sampler:
    """Makes checks as long as they take no more than a small share of the time."""

    def __init__(self) -> None:
        self._began, self._seconds = time.monotonic(), 0.0

    def offer(self, check: Callable[[], object]) -> None:
        now = time.monotonic()
        if self._seconds < _FREE_SECONDS + _SHARE_OF_TIME * (now - self._began):
            check()
            self._seconds += time.monotonic() - now


class _Branch(NamedTuple):
    state: State
    layer: int
    probability: Number
    rewards: Vector


class _Account(NamedTuple):
    """What happens in a state."""

    mover: int
    layer: int
    payoffs: Vector | None
    moves: list[list[_Branch]]

    def in_any_order(self) -> object:
        return self._replace(moves=Counter(frozenset(Counter(move).items()) for move in self.moves))  # type: ignore[arg-type]


def agrees(view: View, layout: Layout, state: State, tape: Array, in_order: bool) -> bool:
    """Whether the tape says what the interpreter does. Raises RulesError if the rules are at fault in this state."""
    interpreted = _interpreted(view, state)
    try:
        compiled = _from_tape(view, layout, tape)
    except (NumberError, LookupError, ValueError, OverflowError):  # No state or number has these words.
        return False
    if in_order:  # Even so, the branches of a move may come from a set.
        pairs = zip(interpreted.moves, compiled.moves, strict=False)
        if any(Counter(a) != Counter(b) for a, b in pairs):
            return False
    return interpreted.in_any_order() == compiled.in_any_order()


def _interpreted(view: View, state: State) -> _Account:
    (mover, options, payoff), numbers = view.expand(state), view.numbers
    moves = []
    for option in options:
        keys = list(map(view.key, option.states))
        odds = numbers.odds[option.odds] if view.methods.has_odds else [1] * len(keys)
        rewards = [numbers.vectors[reward] for reward in option.rewards] or [()] * len(keys)
        layers = list(map(view.layer, keys)) if view.methods.has_layers else [0] * len(keys)
        moves.append(list(map(_Branch, keys, layers, odds, rewards)))
    payoffs = None if options else numbers.vectors[payoff]
    return _Account(mover, view.layer(state) if view.methods.has_layers else 0, payoffs, moves)


def _from_tape(view: View, layout: Layout, tape: Array) -> _Account:
    (mover, count, layer), stride, numbers = tape[:HEAD].tolist(), record_width(view, layout), view.numbers

    def vector(words: list[int]) -> Vector:
        return numbers.vectors[numbers.vector_id(numbers_of(words))]

    moves: list[list[_Branch]] = []
    for mark, *words in tape[HEAD : HEAD + count * stride].reshape(-1, stride).tolist():
        if mark != SAME_MOVE:
            moves.append([])
        if mark != EMPTY_MOVE:
            after, rest = layout.state_of(words[: layout.width]), words[layout.width :]
            next_layer = rest.pop(0) if view.methods.has_layers else 0
            probability = numbers_of([rest.pop(0), rest.pop(0)])[0] if view.methods.has_odds else 1
            moves[-1].append(_Branch(after, next_layer, probability, vector(rest) if view.methods.has_rewards else ()))
    for place, move in enumerate(moves if view.methods.has_odds else ()):
        odds = numbers.odds[numbers.odds_id(tuple(branch.probability for branch in move))]
        moves[place] = [branch._replace(probability=exact) for branch, exact in zip(move, odds, strict=True)]
    payoffs = None if count else vector(tape[HEAD : HEAD + 2 * view.players].tolist())
    return _Account(mover, layer if view.methods.has_layers else 0, payoffs, moves)


def numbers_of(words: list[int]) -> Vector:
    """The numbers that these words of a tape hold."""
    pairs = zip(words[::2], words[1::2], strict=True)
    return tuple(
        float_of(top) if end == IS_FLOAT else top if abs(end) == 1 else fraction(top, end) for top, end in pairs
    )
