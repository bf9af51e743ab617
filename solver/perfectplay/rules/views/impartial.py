"""The views of an `ImpartialGame`, by whole states and by parts, and the view of a `HeapGame`."""

import math
import time
from collections.abc import Iterator
from itertools import islice
from typing import cast

from perfectplay.errors import LimitError, ParameterError, RulesError, brief
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import ImpartialGame, Move, State, defines
from perfectplay.rules.calls import MOST_MOVES, BreachError
from perfectplay.rules.heaps import HeapGame, Heaps, bad_option, declared_digits, is_declared, is_heaps
from perfectplay.rules.numbers import Numbers
from perfectplay.rules.views.base import Methods, Option, View, own_methods
from perfectplay.runtime.numbers import Exactness

MOST_COUNTED = 10**6

_SMALL_HEAP = 16
_SLOW_CALL, _LONGEST_CALL = 0.1, 5.0  # Seconds of processor time.


class ImpartialView(View):
    """The view of an impartial game, in which player 0 is whoever moves. A win is worth 1, and a loss -1."""

    game: ImpartialGame[State, Move]
    alternating = has_own_methods = True

    def __init__(self, game: ImpartialGame[State, Move], exact: Exactness = False) -> None:
        super().__init__(game, Numbers(2, exact))
        self.has_nim_values = not game.misere
        payoffs = _stuck_player_wins if game.misere else _stuck_player_loses
        self.methods = Methods(game.moves, payoffs, **own_methods(game, "play", "canonical", "layer"))

    def enter_constants(self) -> None:
        self._final = self.numbers.vector_id(self.methods.payoffs(None))

    def turn(self, state: State) -> int:
        return 0

    def payoff(self, state: State) -> int:
        return self._final

    @property
    def is_a_sum(self) -> bool:
        """Whether the game's states have parts, so that the Sprague-Grundy theorem gives their nim-values."""
        return self.has_nim_values and defines(self.game, "parts")


class PartsView(ImpartialView):
    """A view of an impartial game whose states are parts. A move's branches are all the parts that it leaves."""

    def __init__(self, whole: ImpartialView) -> None:
        super().__init__(whole.game)
        self._whole, self.dependencies = whole, whole.dependencies
        self.has_own_methods = whole.has_own_methods
        self.methods = whole.methods._replace(parts=whole.game.parts, layer=None)
        self.enter_constants()  # For the other views, `view_of` does.

    def moves(self, state: State) -> tuple[Move, ...]:
        return self._whole.moves(state)

    def check_moves(self, moves: tuple[Move, ...], arguments: tuple[object, ...]) -> bool:
        return self._whole.check_moves(moves, arguments)

    def option(self, state: State, move: Move) -> Option:
        (after,) = self._whole.option(state, move).states
        return Option(move, 0, self.parts(after), ())


def _stuck_player_wins(state: State) -> tuple[int, int]:
    return (1, -1)


def _stuck_player_loses(state: State) -> tuple[int, int]:
    return (-1, 1)


class HeapView(ImpartialView):
    """The view of a heap game, which refuses a heap with too many options before it lists them."""

    has_own_methods = False

    def __init__(self, game: HeapGame, exact: Exactness = False) -> None:
        _check_rule(game)
        super().__init__(cast("ImpartialGame[State, Move]", game), exact)
        self.heap_game = game
        # Up to this heap, `options` may be called without a forecast. A declared rule's options are lazy.
        self._largest_safe = math.inf if is_declared(game) else _SMALL_HEAP

    def check_starts(self, starts: list[State]) -> None:
        if not all(map(is_heaps, starts)):
            raise ParameterError(f"starts must be a list of tuples of heap sizes, such as [(5,)], not {brief(starts)}")

    def start(self) -> Heaps:
        if self.origin is not START:
            if not is_heaps(self.origin):
                raise ParameterError(f"origin must be a tuple of heap sizes, such as (5,), not {brief(self.origin)}")
            return self.origin
        state = self.calls.unchecked("start")
        if not is_heaps(state):
            problem = f"gave {brief(state)}, but must give a tuple of heap sizes, such as (5,)"
            raise self.calls.breach("start", (), problem)
        return state

    def moves(self, state: State) -> tuple[Move, ...]:
        # Counting takes no memory, and a move is much larger than an option.
        largest = max(cast("Heaps", state), default=0)
        if self._forecast(largest) > MOST_MOVES or (largest > MOST_MOVES and self._has_too_many_options(largest)):
            raise self.calls.too_many("moves", (state,))
        try:
            return super().moves(state)
        except BreachError:  # The author wrote `options`, so look for the fault there.
            for heap in filter(None, cast("Heaps", state)):
                self.heap_options(heap)
            raise

    def has_more_moves_than(self, state: State, most: int) -> bool:
        return sum(self.count_options(heap, most + 1) for heap in cast("Heaps", state) if heap) > most

    def suits_search(self) -> bool:
        return False  # Nim-values are quicker.

    def heap_options(self, heap: int) -> tuple[Heaps, ...]:
        """Return the checked options of one heap."""
        options = self.calls.listed("options", heap)
        for option in options:
            heaps = tuple(option) if isinstance(option, list) else option
            if not is_heaps(heaps) or max(heaps, default=0) >= heap:
                raise BreachError(f"{type(self.game).__name__}.{bad_option(heap, option)}")
        return cast("tuple[Heaps, ...]", options)

    def count_options(self, heap: int, most: int = MOST_COUNTED) -> int:
        """Return the number of a heap's options, or `most` if there are more, or if smaller heaps suggest so."""
        return most if self._forecast(heap) >= most else self._count(heap, most)

    def _count(self, heap: int, most: int) -> int:
        return self.calls.call("options", heap, then=lambda options: sum(1 for _ in islice(options, most)))

    def _forecast(self, heap: int) -> float:
        """Estimate a heap's options from those of smaller heaps, if they have very many. Otherwise return 0.

        A call that builds a list cannot be stopped part way, so a large heap is approached by steps.
        """
        if heap <= self._largest_safe:
            return 0
        before, count_before = 1, 1
        for trial in _steps_towards(int(heap)):
            count, seconds = self._timed_count(trial)
            orders = math.log(heap) - math.log(trial)
            if count >= MOST_COUNTED:
                power = max(1, math.log(count / count_before) / math.log(trial / before))
                return count * math.exp(min(power * orders, 100))
            longest = max(_SLOW_CALL, _LONGEST_CALL / math.exp(min(orders, 100)))
            # A second call leaves out what is done only once, such as an import.
            if seconds > _SLOW_CALL and self._timed_count(trial)[1] > longest:
                raise LimitError(
                    f"{type(self.game).__name__}.options({brief(heap)}) would take too long, to judge by a heap of "
                    f"{brief(trial)}; start from a smaller heap, or declare an octal_code or a subtraction_set"
                )
            before, count_before = trial, max(count, 1)
        self._largest_safe = heap + heap // 4
        return 0

    def _timed_count(self, heap: int) -> tuple[int, float]:
        began = time.thread_time()
        return self._count(heap, MOST_MOVES + 1), time.thread_time() - began

    def _has_too_many_options(self, heap: int) -> bool:
        return self.heap_game.take_any or self.count_options(heap, MOST_MOVES + 1) > MOST_MOVES


def _steps_towards(heap: int) -> Iterator[int]:
    """Yield rising heaps below this one. The first steps are short, in case the options grow exponentially."""
    trial = _SMALL_HEAP
    while trial < heap:
        yield trial
        trial += trial // 8 if trial < 128 else trial


def _check_rule(game: HeapGame) -> None:
    cls = type(game)
    for name in ("moves", "play", "parts", "canonical"):
        if getattr(cls, name) is not getattr(HeapGame, name):
            raise RulesError(
                f"{cls.__name__} defines {name}(), but a pp.HeapGame gets that from options(heap); "
                "derive from pp.ImpartialGame to write your own"
            )
    has_options = cls.options is not HeapGame.options
    if not has_options and not is_declared(game):
        raise RulesError(f"{cls.__name__} must define options(heap)")
    if sum([has_options, game.octal_code is not None, game.subtraction_set is not None, bool(game.take_any)]) > 1:
        raise RulesError(
            f"{cls.__name__} gives its rule twice; keep just one of options(heap), octal_code, "
            "subtraction_set and take_any"
        )
    declared_digits(game)
