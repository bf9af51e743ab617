"""The base class of views, through which the solvers ask what happens in a state, and get checked answers."""

import copy
import functools
import numbers
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from perfectplay.errors import ParameterError, RulesError, brief
from perfectplay.rules.adjusted import START, Adjustments
from perfectplay.rules.base import CHANCE, AnyRules, Move, State, defines
from perfectplay.rules.calls import Caller, one_by_one
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.numbers import NumberError, Numbers, is_possible
from perfectplay.rules.states import EQUAL_VALUES_ADVICE, identity_hashed, typed_key
from perfectplay.runtime.numbers import Exact, Number
from perfectplay.runtime.progress import LONG_LIST, pulsing

if TYPE_CHECKING:
    from typing import Protocol

    class _ChangeDetector(Protocol):
        def require_unchanged(self) -> None: ...


_RULES_OF_A_MOVE = ("play", "transitions", "rewards")
_STARTS_COMPARED = 30


class Option(NamedTuple):
    """One move, with its branches: the states that it may lead to, and their probabilities and rewards."""

    move: Move
    probabilities: int  # An index into `Numbers.probabilities`.
    states: Sequence[State]  # Concrete states, not canonical ones.
    rewards: Sequence[int]  # Indices into `Numbers.vectors`; empty if the game has no rewards.


class Expansion(NamedTuple):
    """All that happens in one state: who moves, their options, and the payoffs if the game is over."""

    mover: int  # The player who moves, or CHANCE. If both have a choice, it is the number of player 1's moves.
    options: list[Option]  # As listed, repeats included. Chance has one, whose move is None.
    payoff: int  # An index into `Numbers.vectors`; 0 unless the game is over.


class Methods(NamedTuple):
    """The rules as unchecked functions, for the compiler and for the interpreter's inner loop.

    Each is like the method of `Game` that has its name. One that is None has the default's meaning, and then the state
    graph needs no array for what it would give.
    """

    moves: Callable[..., Iterable[Move]]
    payoffs: Callable[..., Sequence[Number]]
    turn: Callable[..., int] | None = None
    play: Callable[..., State] | None = None
    transitions: Callable[..., Iterable[tuple[Number, State]]] | None = None
    rewards: Callable[..., Sequence[Number]] | None = None
    canonical: Callable[..., State] | None = None
    layer: Callable[..., int] | None = None
    parts: Callable[..., Iterable[State]] | None = None  # If given, a move has a branch for each part that it leaves.
    game_state: Callable[..., State] | None = None  # As in `View`.

    @property
    def has_probabilities(self) -> bool:
        return self.transitions is not None

    @property
    def has_rewards(self) -> bool:
        return self.rewards is not None

    @property
    def has_layers(self) -> bool:
        return self.layer is not None

    @property
    def is_plain(self) -> bool:
        """Whether each move leads to exactly one next state, and pays nothing."""
        return self.transitions is None and self.rewards is None and self.parts is None

    @property
    def may_branch(self) -> bool:
        """Whether a move may have any number of branches."""
        return self.transitions is not None or self.parts is not None

    # These fill in the defaults. They are in the compiled subset, for wrappers.

    def mover(self, state: State) -> int:
        """Return the player who moves in a state, or CHANCE."""
        mover = self.turn(state) if self.turn else 0
        if mover == CHANCE and not self.transitions:
            raise ValueError("a turn of chance without transitions")
        return mover

    def branches(self, state: State, move: Move) -> tuple[tuple[Number, State], ...]:
        """Return a move's branches as (probability, next state), without those of probability zero."""
        if self.transitions:
            pairs = one_by_one(self.transitions, state, move)
            return tuple((chance, after) for chance, after in pairs if is_possible(chance))
        return ((1, self.play(state, move) if self.play else move),)

    def canonical_state(self, state: State) -> State:
        """Return the canonical state of a state."""
        return self.canonical(state) if self.canonical else state

    def layer_of(self, state: State) -> int:
        """Return the layer of a state, which need not be canonical."""
        return self.layer(self.canonical_state(state)) if self.layer else 0

    def unwrapped(self, state: State) -> State:
        """Return the game's own state, without what a wrapper has added."""
        return self.game_state(state) if self.game_state else state


class View:
    """A game as turns, moves, branches and payoffs, whatever its base class.

    `expand` and the methods that it calls check all that the rules give. `methods` must give the same, unchecked.
    """

    methods: Methods
    endless = 0  # The endless payoffs, as an index into `numbers.vectors`.
    # Empty, unless some endless payoffs are infinite: then their signs, by player. The vector has 0 in their place.
    endless_signs: tuple[int, ...] = ()
    discount: Exact = 1
    _factor_given: Number = 1
    origin: State = START  # In place of the game's own start.
    alternating = False  # Whether player 0 is whoever moves, so that the two values swap across each move.
    has_nim_values = False
    has_own_methods = False  # Whether `methods` are the game's own, and its moves need no check but `check_moves`.
    simultaneous = False  # Whether its moves are joint moves, which make a matrix in each state.
    solved_rules: "_ChangeDetector | None" = None  # Knows what the rules read when a solution was made.
    partizan = False  # Whether its states are turns: the game's own states, with who moves.
    why_not_storable: str | None = None  # If solutions cannot be stored, the reason, to follow the name of the game.

    def __init__(self, game: AnyRules, numbers: Numbers) -> None:
        self.game, self.numbers, self.players = game, numbers, numbers.players
        self.calls = Caller(game)

    def __getstate__(self) -> dict[str, object]:
        """Leave out the dependencies, which hold modules, so that a copy finds its own."""
        return {name: member for name, member in vars(self).items() if name not in ("dependencies", "solved_rules")}

    @functools.cached_property
    def dependencies(self) -> Dependencies:
        """The user's code and data that the rules can reach."""
        return Dependencies(self.game, roots=[self.origin])

    @functools.cached_property
    def untested_texts(self) -> set[str]:
        """The strings in the rules that `moves` might give, and that are not yet known to be meant as letters."""
        return {text for text in self.dependencies.texts() if len(text) > 1}

    @property
    def mover_limit(self) -> int:
        """The number that every expansion's mover is less than."""
        return self.players

    @property
    def is_won_or_lost(self) -> bool:
        """Whether the game is a combinatorial one, whose totals say no more than who wins."""
        return self.alternating or self.partizan

    def seat_of(self, mover: int, moves_made: int) -> int:
        """Return the seat that is to move. An impartial game's states do not say, so there the players take turns."""
        return moves_made % 2 if self.alternating else mover

    def seat_order(self, moves_made: int) -> slice:
        """Return the slice that puts a state's value in the order that the players had this many moves earlier."""
        return slice(None, None, -1 if self.alternating and moves_made % 2 else 1)

    def enter_constants(self) -> None:
        """Enter in `numbers` the vectors that depend on no state, such as the endless payoffs."""

    def apply_discount(self, factor: Number) -> None:
        """Give this view a discount factor, or raise ParameterError if it cannot have this one."""
        try:
            self.discount = self.numbers.read(factor)
        except NumberError as error:
            raise ParameterError(f"the discount factor is {error}") from None
        self._factor_given, self.has_nim_values = factor, False

    @property
    def game_as_given(self) -> AnyRules:
        """The game as the user passed it, with its discount and its origin."""
        return Adjustments(self.game, self._factor_given, self.origin).applied()

    def starting_at(self, origin: State) -> Self:
        """Return a copy of this view with another origin. With `START`, the copy starts where the game does."""
        twin = copy.copy(self)
        twin.origin = origin
        return twin

    def why_not_searchable(self) -> str | None:
        """Return the reason why alpha-beta search does not apply to the game, or None if it does."""
        name = type(self.game).__name__
        if self.players != 2:
            return f"{name} has {self.players} player{'s' * (self.players > 1)}"
        if self.methods.has_probabilities:
            return f"{name} has chance, since it defines transitions()"
        return None if self.discount == 1 else f"{name} has a discount, which is a chance of stopping"

    def suits_search(self) -> bool:
        """Return whether to suggest a search if the game is too large to solve."""
        return self.why_not_searchable() is None

    def for_another_thread(self) -> Self:
        """Return a copy of this view with its own table of numbers, so that two threads can expand states at once."""
        twin = copy.copy(self)
        twin.numbers = self.numbers.copy()
        return twin

    def game_state(self, state: State) -> State:
        """Return a state as the game's author knows it, without what a wrapper has added."""
        return state

    def check_starts(self, starts: list[State]) -> None:
        """Raise ParameterError if these cannot be states of this kind of game. By default, any hashable value can."""

    def start(self) -> State:
        """Return the origin, or else the game's own start."""
        return self.calls.hashable("start") if self.origin is START else self.origin

    def canonical_state(self, state: State) -> State:
        """Return the canonical state, under which the results of this state are kept."""
        return self.calls.hashable("canonical", state) if self.methods.canonical else state

    def parts(self, state: State) -> list[State]:
        """Return a state's parts in a view by parts, and otherwise a list of just the state."""
        if not self.methods.parts:
            return [state]
        return [self.calls.require_hashable(part, "parts", (state,)) for part in self.calls.listed("parts", state)]

    def layer(self, state: State) -> int:
        """Return the layer of a canonical state."""
        layer = self.calls.unchecked("layer", state)
        if not isinstance(layer, (int, numbers.Integral)):  # The test for an int is far the quicker.
            raise self.calls.breach("layer", (state,), f"gave {brief(layer)}, but must give an int")
        return int(layer)

    def show(self, state: State) -> str:
        """Return a state as text for people."""
        return str(self.calls.unchecked("show", state))

    def show_in_a_line(self, state: State) -> str:
        """Return a state as text on one line, for use within a sentence."""
        return " / ".join(self.show(state).strip("\n").splitlines())

    def describe(self, state: State, move: Move) -> str:
        """Return one of this view's moves as text for people, even if it is chance's or a joint move."""
        if move is None and self.turn(state) == CHANCE:
            return "chance"
        return self.describe_own(state, move)

    def describe_own(self, state: State, move: Move) -> str:
        """Return one player's move, as the game lists it, as text for people."""
        return str(self.calls.unchecked("describe", state, move))

    def turn(self, state: State) -> int:
        """Return the player who moves in a state, or CHANCE, or BOTH."""
        raise NotImplementedError

    def payoff(self, state: State) -> int:
        """Return the payoffs of a state in which the game is over, as an index into `numbers.vectors`."""
        raise NotImplementedError

    def moves(self, state: State) -> tuple[Move, ...]:
        """Return the legal moves in listed order, with any repeats."""
        return self.listed_moves(state)

    def count_moves(self, state: State, most: int) -> int:
        """Count the moves of a state in a game of turns, up to `most`."""
        return self.calls.count("moves", state, most=most)

    def has_more_moves_than(self, state: State, most: int) -> bool:
        """Return whether a state has over `most` moves, without listing them all."""
        return self.turn(state) != CHANCE and self.count_moves(state, most + 1) > most

    def listed_moves(self, *arguments: object) -> tuple[Move, ...]:
        """Call the game's own `moves` with these arguments, and return what it gives, checked."""
        moves = self.calls.listed("moves", *arguments)
        self.check_moves(moves, arguments)
        return moves

    def check_moves(self, moves: tuple[Move, ...], arguments: tuple[object, ...]) -> bool:
        """Raise RulesError for a slip in the moves that a call gave. Return whether they would pass in any state."""
        try:
            has_repeats = len(set(moves)) < len(moves)
        except TypeError:
            for move in moves:
                self.calls.require_hashable(move, "moves", arguments)
            raise
        if has_repeats:
            self._check_repeats(moves, arguments)
        if moves and type(moves[0]) is str and len(moves[0]) == 1 and "".join(map(str, moves)) in self.untested_texts:
            self._check_letters(moves, arguments)
            return False
        return not has_repeats

    def _check_repeats(self, moves: tuple[Move, ...], arguments: tuple[object, ...]) -> None:
        """Raise RulesError if two moves compare equal but act differently, since a repeated move counts once."""
        firsts: dict[Move, Move] = {}
        can_play = len(arguments) == 1
        # Sound moves such as `[x, -x]` give both zeros, so those are never refused without playing them.
        key = functools.partial(typed_key, signed_zeros=can_play and self.dependencies.tells_equal_values_apart)
        for move in moves:
            first = firsts.setdefault(move, move)
            is_same = first is move or key(first) == key(move)
            if not is_same and not (can_play and self._do_alike(arguments[0], first, move)):
                problem = f"gave {brief(first)} and {brief(move)}, which compare equal but are not the same move"
                raise self.calls.breach("moves", arguments, f"{problem}; {EQUAL_VALUES_ADVICE}")

    def _check_letters(self, moves: tuple[Move, ...], arguments: tuple[object, ...]) -> None:
        """Raise RulesError for moves such as `("stop")`, which lacks a comma, but allow those such as `"LR"`."""
        text = "".join(map(str, moves))
        if text == arguments[0]:
            return
        is_one_move = False
        if len(arguments) == 1 and (self.methods.play or self.methods.transitions):
            with suppress(RulesError):  # The rules cannot play the whole text.
                letters_do_alike = self._do_alike(arguments[0], *moves)
                is_named = letters_do_alike and text in Dependencies(self.game, _RULES_OF_A_MOVE).texts()
                is_one_move = is_named and not self._do_alike(arguments[0], moves[0], text)
        elif isinstance(self.calls.unchecked("moves", *arguments), str):
            is_one_move = any(text in usage.compared_texts for usage in self.dependencies.usages)
        if is_one_move:
            problem = f"gave the letters of {text!r}, so each letter would be a move; for one move, give [{text!r}]"
            raise self.calls.breach("moves", arguments, problem)
        self.untested_texts.discard(text)

    def _do_alike(self, state: State, *moves: Move) -> bool:
        """Return whether these moves all have identical branches, apart from the signs of zeros.

        States that differ in those signs are tested when they are merged.
        """
        options = [self.option(state, move) for move in moves]
        effects = [(each.probabilities, tuple(each.states), tuple(each.rewards)) for each in options]
        return len({typed_key(effect, signed_zeros=False) for effect in effects}) == 1

    def moves_of(self, mover: int, state: State) -> tuple[Move, ...]:
        """Return the moves that this mover has in a state. Chance's one move is None."""
        return (None,) if mover == CHANCE else self.moves(state)

    def option(self, state: State, move: Move) -> Option:
        """Return a move with its branches."""
        return Option(move, 0, (self.calls.hashable("play", state, move) if self.methods.play else move,), ())

    def expand(self, state: State) -> Expansion:
        """Return a state's mover and all its options, or its payoffs if the game is over."""
        mover = self.turn(state)
        moves = self.moves_of(mover, state)
        options = [self.option(state, move) for move in (moves if len(moves) < LONG_LIST else pulsing(moves))]
        return Expansion(mover, options, 0 if options else self.payoff(state))


def own_methods(game: AnyRules, *names: str) -> dict[str, Any]:
    """Return those of the named methods that the game defines itself, as keyword arguments for `Methods`."""
    return {name: getattr(game, name) for name in names if defines(game, name)}


def check_start(view: View) -> None:
    """Raise RulesError unless `start` gives the same state every time."""
    if not defines(view.game, "start"):
        return
    start = view.start()
    if all(view.start() == start for _ in range(_STARTS_COMPARED)):
        return
    if culprit := identity_hashed(start):
        fix = f"{culprit} is hashed by identity, so make it a NamedTuple or a @frozen attrs class"
    else:
        fix = "chance belongs in transitions(); or draw the start once, and give it as a parameter"
    raise view.calls.breach("start", (), f"gave unequal states on two calls; {fix}")
