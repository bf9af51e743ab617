"""The engine's view of a game: one checked way to ask what happens in a state, whatever the base class."""

import numbers
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from perfectplay.errors import Error, LimitError, RulesError, brief
from perfectplay.rules.base import CHANCE, AnyRules, Game, State, defines
from perfectplay.rules.contract import check_class
from perfectplay.rules.heaps import HeapGame, bad_option, is_heaps
from perfectplay.rules.numbers import NumberError, Numbers, Vector

MOST_MOVES = 10_000_000


class Option(NamedTuple):
    """One move, and its branches."""

    move: Any
    odds: int  # An index into `Numbers.odds`.
    states: Sequence[Any]  # Real states, not canonical ones.
    rewards: Sequence[int]  # Indices into `Numbers.vectors`; empty if the game has no rewards.


class Expansion(NamedTuple):
    mover: int
    options: list[Option]  # As listed, repeats included. Chance has one, whose move is None.
    payoff: int


class BreachError(RulesError):
    """A method broke its contract in some state. Exploration adds the way there."""


class Model:
    """`strict` refuses floats that mean no fraction."""

    compilable = True  # Whether `expand` is the game's own methods and no more.
    splitting = False  # Whether a move's branches are the parts that it leaves, and not alternatives.

    def __init__(self, game: AnyRules, strict: bool = False) -> None:
        check_class(game)
        self.game: Any = game
        self.alternating = not isinstance(game, Game)
        self.players = int(game.players) if isinstance(game, Game) else 2
        self.numbers = Numbers(self.players, strict)
        self.merges = defines(game, "canonical")
        self.layered = defines(game, "layer")
        self.branching = defines(game, "transitions")
        self.rewarding = defines(game, "rewards")
        # Whether a move is no more than `play`, which lets exploration call the rules directly.
        self.plain = not self.branching and not self.rewarding
        if self.alternating:
            self.endless = 0
            self.final = self.numbers.vector_id((1, -1) if getattr(game, "misere", False) else (-1, 1))
        else:
            self.endless = self._vector("endless_payoffs")

    def start(self) -> State:
        state: State = self.call("start")
        if isinstance(self.game, HeapGame) and not is_heaps(state):
            raise self.breach("start", (), f"gave {brief(state)}, but must give a tuple of heap sizes, such as (5,)")
        self._hashable(state, "start", ())
        return state

    def key(self, state: State) -> State:
        """What the state is filed under."""
        return self._hashable(self.call("canonical", state), "canonical", (state,)) if self.merges else state

    def inner(self, state: State) -> State:
        """A user's state as this model knows it. Models that keep more in a state add it here."""
        return state

    def outer(self, state: State) -> State:
        return state

    def oriented(self, state: State, value: Vector) -> Vector:
        """A value in the order that users expect."""
        return value

    def layer(self, state: State) -> int:
        layer = self.call("layer", state)
        if not isinstance(layer, numbers.Integral):
            raise self.breach("layer", (state,), f"gave {brief(layer)}, but must give an int")
        return int(layer)

    def show(self, state: State) -> str:
        return str(self.call("show", state))

    def describe(self, state: State, move: Any) -> str:
        if move is None and self.turn(state) == CHANCE:
            return "chance"
        return str(self.call("describe", state, move))

    def turn(self, state: State) -> int:
        if self.alternating:
            return 0
        mover = self.call("turn", state)
        if hasattr(mover, "__index__"):
            if 0 <= mover < self.players or (mover == CHANCE and self.branching):
                return int(mover)
            if mover == CHANCE:
                raise self.breach("turn", (state,), "gave pp.CHANCE, so the game must define transitions()")
        if not self.moves(state):  # Nobody needs the turn once the game is over.
            return 0
        allowed = f"a player from 0 to {self.players - 1}, or pp.CHANCE"
        raise self.breach("turn", (state,), f"gave {brief(mover)}, but must give {allowed}")

    def moves(self, state: State) -> tuple[Any, ...]:
        try:
            moves = self.listed("moves", state)
        except BreachError:
            if isinstance(self.game, HeapGame):  # The author wrote `options`, so look for the fault there.
                for heap in filter(None, state):  # type: ignore[call-overload]
                    self.heap_options(heap)
            raise
        try:
            hash(moves)
        except TypeError:
            for move in moves:
                self._hashable(move, "moves", (state,))
        return moves

    def heap_options(self, heap: int) -> tuple[tuple[int, ...], ...]:
        options = self.listed("options", heap)
        for option in options:
            if not is_heaps(tuple(option) if isinstance(option, list) else option) or max(option, default=0) >= heap:
                raise BreachError(f"{type(self.game).__name__}.{bad_option(heap, option)}")
        return options

    def expand(self, state: State) -> Expansion:
        mover = self.turn(state)
        moves = (None,) if mover == CHANCE else self.moves(state)
        if moves:
            return Expansion(mover, [self.option(state, move) for move in moves], 0)
        return Expansion(mover, [], self.final if self.alternating else self._vector("payoffs", state))

    def option(self, state: State, move: Any) -> Option:
        if self.branching:
            odds, states = self._transitions(state, move)
        else:
            odds, states = 0, (self._hashable(self.call("play", state, move), "play", (state, move)),)
        rewards = [self._vector("rewards", state, move, after) for after in states] if self.rewarding else ()
        return Option(move, odds, states, rewards)

    def call(self, method: str, *arguments: Any, then: Callable[[Any], Any] | None = None) -> Any:
        """Calls one of the game's methods, and blames it for whatever goes wrong."""
        try:
            result = getattr(self.game, method)(*arguments)
            return then(result) if then else result
        except MemoryError:
            raise
        except NumberError as error:
            raise self.breach(method, arguments, f"gave {error}") from None
        except Exception as error:
            if isinstance(error, Error) and not defines(self.game, method):
                raise
            hint = "; if no state is meant to be None, a return is missing" * any(
                each is None for each in arguments[:1]
            )
            raise self.breach(method, arguments, f"raised {type(error).__name__}: {error}{hint}") from error

    def listed(self, method: str, *arguments: Any) -> tuple[Any, ...]:
        items: tuple[Any, ...] = self.call(method, *arguments, then=_bounded)
        if len(items) > MOST_MOVES:
            raise LimitError(f"{self._call_text(method, arguments)} gave more than {MOST_MOVES:,} items")
        return items

    def breach(self, method: str, arguments: tuple[Any, ...], problem: str) -> BreachError:
        return BreachError(f"{self._call_text(method, arguments)} {problem}")

    def _call_text(self, method: str, arguments: tuple[Any, ...]) -> str:
        return f"{type(self.game).__name__}.{method}({', '.join(map(brief, arguments))})"

    def _vector(self, method: str, *arguments: Any) -> int:
        return self.call(method, *arguments, then=self.numbers.vector_id)  # type: ignore[no-any-return]

    def _transitions(self, state: State, move: Any) -> tuple[int, tuple[Any, ...]]:
        pairs = self.listed("transitions", state, move)
        try:
            kept = [(probability, after) for probability, after in pairs if probability != 0]
        except (TypeError, ValueError):
            problem = f"gave {brief(pairs)}, but must give pairs of (probability, next state)"
            raise self.breach("transitions", (state, move), problem) from None
        probabilities, states = zip(*kept, strict=True) if kept else ((), ())
        try:
            odds = self.numbers.odds_id(probabilities)
        except NumberError as error:
            problem = f"gave {error}; each pair is (probability, next state)"
            raise self.breach("transitions", (state, move), problem) from None
        for after in states:
            self._hashable(after, "transitions", (state, move))
        return odds, states

    def _hashable(self, value: Any, method: str, arguments: tuple[Any, ...]) -> Any:
        try:
            hash(value)
        except TypeError as error:
            problem = (
                f"gave {brief(value)}, which cannot be hashed ({error}); states and moves must be immutable: "
                "use a tuple for a list, a frozenset for a set, and a NamedTuple or @frozen for a class"
            )
            raise self.breach(method, arguments, problem) from None
        return value


class PartsModel(Model):
    """An impartial game whose states are parts, and whose moves lead to all the parts that they leave."""

    splitting = True

    def __init__(self, game: AnyRules) -> None:
        super().__init__(game)
        self.plain = self.layered = False

    def parts(self, state: State) -> list[State]:
        return [self._hashable(part, "parts", (state,)) for part in self.listed("parts", state)]

    def option(self, state: State, move: Any) -> Option:
        return Option(move, 0, self.parts(super().option(state, move).states[0]), ())


def in_order(items: Iterable[Any]) -> Iterable[Any]:
    """Sorts a set, whose own order may change from run to run."""
    if not isinstance(items, set | frozenset):
        return items
    return sorted(items) if all(type(item) is int for item in items) else sorted(items, key=repr)


def _bounded(items: Any) -> tuple[Any, ...]:
    if type(items) is not tuple and not isinstance(items, Iterable) and not hasattr(items, "__getitem__"):
        raise NumberError(f"{brief(items)}, but must give something to iterate over, such as a list")
    return tuple(islice(in_order(items), MOST_MOVES + 1))
