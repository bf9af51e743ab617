"""The base classes of games, the decorators that mark a game's methods, and the hooks that a plugin implements."""

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, cast

import pluggy

from perfectplay.errors import ParameterError, RulesError, brief
from perfectplay.rules.numbers import wrap_sympy_comparisons

State: TypeAlias = Hashable
Move: TypeAlias = Hashable
S = TypeVar("S", bound=Hashable)
M = TypeVar("M", bound=Hashable)
F = TypeVar("F", bound=Callable[..., Any])

PROJECT = "perfectplay"  # The name of the plugins' hooks and of their entry points.
BASE_CLASSES = "pp.Game, pp.SimultaneousGame, pp.ImpartialGame, pp.HeapGame or pp.PartizanGame"  # For messages.
_HINT_MARK = "_is_perfectplay_hint"


class _SpecialPlayer(IntEnum):
    # Not -1, so that players wrongly numbered 1 and -1 are an error instead of chance.
    CHANCE = -32768

    def __repr__(self) -> str:
        return "pp.CHANCE"


CHANCE = _SpecialPlayer.CHANCE
BOTH = CHANCE + 1  # In a view, the turn where two players have a choice at once.


class Rules(Generic[S, M]):
    """The members that every kind of game has.

    Do not derive a game from this class, but from `Game`, `SimultaneousGame`, `ImpartialGame`, `HeapGame` or
    `PartizanGame`. Use it to annotate a value that may be any game. If a game is a frozen attrs class, its fields are
    its parameters, which can be given to `make`, to `sweep` and on the command line.

    A state is any immutable, hashable value, even `None`, and so is a move. All the base classes but `HeapGame` are
    generic in these two types, as in `pp.Game[Board, int]`. Methods are called with positional arguments, and must give
    the same result every time. It is an error for a field to hide a method, as `start: int` would.

    Example:
        >>> isinstance(pp.make("nim"), pp.Rules)
        True
    """

    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        wrap_sympy_comparisons()  # A game's constructor runs before any view of it is made.

    def start(self) -> S:
        """Return the first state.

        A game needs this method unless it is given a state in another way: by `origin`, `starts` or `starting_at`.
        """
        raise RulesError(
            f"{type(self).__name__} must define start(); or, in Python, name a state with pp.starting_at(game, state)"
        )

    if TYPE_CHECKING:  # Some kinds of game have other arguments for these.

        def moves(self, state: S, /, *args: Any, **kwargs: Any) -> Iterable[M]: ...
        def play(self, state: S, /, *args: Any, **kwargs: Any) -> S: ...

    else:

        def moves(self, state: S, /) -> Iterable[M]:
            """Return the legal moves in a state. An empty iterable ends the game.

            Every game needs this method. A repeated move counts once, and a state may have up to ten million moves.
            """
            raise RulesError(f"{type(self).__name__} must define moves(state)")

        def play(self, state: S, move: M, /) -> S:
            """Return the state that a move leads to. By default, the move itself is the next state."""
            return cast("S", move)

    def canonical(self, state: S, /) -> S:
        """Return one representative of the states that are symmetric to this one. By default, return the state.

        States with the same representative are solved once, so they must have the same mover and matching moves. In a
        `SimultaneousGame`, their matrices may differ only in the order of rows and columns, and the players must not be
        swapped. In a `PartizanGame`, Left must stay Left.
        """
        return state

    def layer(self, state: S, /) -> int:
        """Return an int that no move lowers, such as the number of pieces that have been placed.

        This optional method lets a large game be solved one layer at a time, on disk or on a cluster. It changes no
        value, and is not used in a `PartizanGame`.
        """
        return 0

    def show(self, state: S, /) -> str:
        """Return a state as text for people, which is never used to tell states apart. The default is `str`."""
        return str(state)

    def describe(self, state: S, move: M, /) -> str:
        """Return a move as text for people, who can also type it to name the move. The default is `str`.

        In a `SimultaneousGame`, the move is one player's own, and not the joint move.
        """
        return str(move)


class Game(Rules[S, M]):
    """A game in which any number of players move in turns, with chance and rewards if it needs them.

    Define `start`, `moves` and, with two or more players, `turn`. Then say what is paid, by `payoffs` or `rewards`.
    Each player maximises their own expected total, and the game need not be zero-sum. With one player, it is a
    puzzle or a Markov decision process. Play may come back to a state.

    A probability or a payment is an int, a float, a `Decimal`, a `pp.Rational` or any `numbers.Rational`. A float is
    read as the fraction that it stands for, so `0.1` and `1 / 6` give exact results. See `Rules` for what all games
    share.

    Attributes:
        players: The number of players, who are numbered from 0. It may be a class attribute, a field or a property,
            and is 2 by default.

    Example:
        A player rolls a die, and may keep its face or roll once more.

        >>> class SecondRoll(pp.Game):
        ...     players = 1
        ...     def start(self):
        ...         return (0, 2)  # The face, and the number of rolls left.
        ...     def moves(self, state):
        ...         return ["keep", "roll"] if state[1] else []
        ...     def transitions(self, state, move):
        ...         face, rolls = state
        ...         if move == "keep":
        ...             return [(1, (face, 0))]
        ...         return [(1 / 6, (new, rolls - 1)) for new in range(1, 7)]
        ...     def payoffs(self, state):
        ...         return (state[0],)
        >>> solution = pp.solve(SecondRoll())
        >>> solution.value(), solution.best_moves((4, 1))
        ((17/4,), ['keep'])
    """

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def players(self) -> int: ...

    else:
        players = 2

    def turn(self, state: S, /) -> int:
        """Return the player who moves in a state, or `pp.CHANCE` if chance does.

        A game with two or more players needs this method. Players may move in any order, and may move twice running.
        The game is never over on chance's turn, and `transitions(state, None)` then says what happens.
        """
        return 0

    def transitions(self, state: S, move: M, /) -> Iterable[tuple[Any, S]]:
        """Return what a move may lead to, as pairs of a probability and a next state.

        On chance's turn, the move is `None`. The probabilities must add up to 1. Those that are zero are dropped, and
        those of a repeated state are added. By default, the move is certain to lead to the state that `play` gives.
        """
        return ((1, self.play(state, move)),)

    def payoffs(self, state: S, /) -> Sequence[Any]:
        """Return a number for each player, which is paid when the game ends in this state. The default is zeros."""
        return (0,) * self.players

    def rewards(self, state: S, move: M, next_state: S, /) -> Sequence[Any]:
        """Return a number for each player, which is paid when a move leads to `next_state`. The default is zeros."""
        return (0,) * self.players

    def endless_payoffs(self) -> Sequence[Any]:
        """Return a number for each player, which is paid if play never ends. The default is zeros.

        A player who would get `-math.inf` has to make play end, as in a shortest-path problem. Their opponent may then
        get `math.inf`.
        """
        return (0,) * self.players


class SimultaneousGame(Rules[S, M]):
    """A zero-sum or constant-sum game in which two players choose their moves at the same time.

    A joint move is a tuple of player 0's move and player 1's. Each state is a matrix game, which is solved for its
    minimax value and a Nash equilibrium in mixed strategies. A matrix may have up to ten million cells, and 32,767
    columns.

    Define `start` and `moves`, and say what is paid by `payoffs` or `rewards`. Numbers are read as in a `Game`. See
    `Rules` for what all games share.

    Attributes:
        players: The number of players, which must be 2.

    Example:
        Two players each show one or two fingers. Player 0 wins the total if it is even, and otherwise pays it.

        >>> class Morra(pp.SimultaneousGame):
        ...     def start(self):
        ...         return ()
        ...     def moves(self, shown, player):
        ...         return [] if shown else [1, 2]
        ...     def payoffs(self, shown):
        ...         won = sum(shown) * (-1) ** sum(shown)
        ...         return (won, -won)
        >>> solution = pp.solve(Morra())
        >>> solution.value(), solution.policy(player=0)
        ((-1/12, 1/12), {1: 7/12, 2: 5/12})
    """

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def players(self) -> int: ...

    else:
        players = 2

    def moves(self, state: S, player: int, /) -> Iterable[M]:
        """Return a player's legal moves in a state. The game is over if neither player has any.

        If only one player has moves, the other's place in the joint move is `None`.
        """
        raise RulesError(f"{type(self).__name__} must define moves(state, player)")

    def play(self, state: S, joint_move: tuple[M, M], /) -> S:
        """Return the state that a joint move leads to. By default, the joint move itself is the next state."""
        return cast("S", joint_move)

    def is_chance(self, state: S, /) -> bool:
        """Return whether chance moves in a state, so that nobody chooses. The default is false.

        If it does, `transitions(state, None)` says what happens.
        """
        return False

    def transitions(self, state: S, joint_move: tuple[M, M], /) -> Iterable[tuple[Any, S]]:
        """Return what a joint move may lead to, as pairs of a probability and a next state.

        On chance's turn, the joint move is `None`. By default, it is certain to lead to the state that `play` gives.
        """
        return ((1, self.play(state, joint_move)),)

    def payoffs(self, state: S, /) -> Sequence[Any]:
        """Return a number for each player, which is paid when the game ends in this state. The default is zeros."""
        return (0, 0)

    def rewards(self, state: S, joint_move: tuple[M, M], next_state: S, /) -> Sequence[Any]:
        """Return a number for each player, which is paid when a joint move leads to `next_state`, or else zeros."""
        return (0, 0)

    def endless_payoffs(self) -> Sequence[Any]:
        """Return a number for each player, which is paid if play never ends. The default is zeros."""
        return (0, 0)


class ImpartialGame(Rules[S, M]):
    """A game in which two players alternate and have the same moves, and whoever cannot move loses.

    Define `start` and `moves`. A state does not say whose turn it is, so player 0 is whoever moves in the state that
    you ask about. A win is worth 1, a loss -1, and endless play 0. Under normal play, a solution also has the
    Sprague-Grundy value of each state. See `Rules` for what all games share.

    Attributes:
        misere: Whether the player who cannot move wins instead. It may be a class attribute, a field or a property,
            and is false by default.

    Example:
        A move takes one, two or three tokens, and is named by the number that it leaves.

        >>> class Takeaway(pp.ImpartialGame):
        ...     def start(self):
        ...         return 21
        ...     def moves(self, tokens):
        ...         return [tokens - take for take in (1, 2, 3) if take <= tokens]
        >>> solution = pp.solve(Takeaway())
        >>> solution.outcome(), solution.best_moves(), solution.grundy()
        ('win', [20], 1)
    """

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def misere(self) -> bool: ...

    else:
        misere = False

    def parts(self, state: S, /) -> Iterable[S]:
        """Return the independent states of which this one is the sum. By default, a state is its only part.

        A move is made in exactly one part, and an empty state has no parts. Under normal play, each part is solved
        alone and their nim-values are combined, which is far quicker than solving the whole.
        """
        return (state,)


class PartizanGame(Rules[S, M]):
    """A game in which Left and Right alternate with moves of their own, and whoever cannot move loses.

    Define `start` and `moves`. Left is player 0, and moves first unless you say otherwise. A state does not say whose
    turn it is, and play must never come back to a state. A win is worth 1, and a loss -1. A solution also has the
    `Form` of each state, which is its value in a sum. See `Rules` for what all games share.

    Example:
        Left takes one or two tokens, and Right takes just one.

        >>> class Uneven(pp.PartizanGame):
        ...     def start(self):
        ...         return 2
        ...     def moves(self, tokens, player):
        ...         takes = (1, 2) if player == 0 else (1,)
        ...         return [tokens - take for take in takes if take <= tokens]
        >>> solution = pp.solve(Uneven())
        >>> solution.outcome(player=0), solution.outcome(player=1), solution.form().outcome
        ('win', 'loss', 'left')
    """

    __slots__ = ()

    def moves(self, state: S, player: int, /) -> Iterable[M]:
        """Return the legal moves of a player, who is 0 for Left and 1 for Right.

        `play` is not told the player, so a move must say everything that it does.
        """
        raise RulesError(f"{type(self).__name__} must define moves(state, player)")

    def parts(self, state: S, /) -> Iterable[S]:
        """Return the independent states of which this one is the sum. By default, a state is its only part.

        A move is made in exactly one part, and an empty state has no parts. Each part is solved alone and their forms
        are added, which is far quicker than solving the whole.
        """
        return (state,)


AnyRules: TypeAlias = Rules[Any, Any]


def not_a_game(thing: object) -> ParameterError:
    """Return the error for an argument that should be a game, with the likely remedy."""
    if isinstance(thing, type):
        return ParameterError(f"{thing.__name__} is a class; give a game, such as {thing.__name__}()")
    if isinstance(thing, str):
        return ParameterError(f"{brief(thing)} is text; give a game, such as pp.make({brief(thing)})")
    return ParameterError(f"{brief(thing)} is not a game: derive it from {BASE_CLASSES}")


def defines(game: AnyRules, name: str) -> bool:
    """Return whether the game has its own version of a method, in place of the default."""
    method = getattr(type(game), name, None)
    return method is not None and id(method) not in _ids_of_defaults(name)


@functools.cache
def _ids_of_defaults(name: str) -> set[int]:
    return {id(vars(base).get(name)) for base in (Rules, Game, SimultaneousGame, ImpartialGame, PartizanGame)}


def is_hashable(thing: object) -> bool:
    try:
        hash(thing)
    except TypeError:
        return False
    return True


def hint(method: F) -> F:
    """Mark a game's method as its move-ordering heuristic, which makes `search` quicker.

    There it only decides which moves are tried first, so a bad one costs time and never changes a result. The strategy
    `"lookahead"` uses it to judge the states at its horizon. The method may have any name. A class may mark only one,
    which takes the place of any that it inherits.

    Args:
        method: A method `(self, state)` that returns a number, which is higher the better the state looks for
            player 0. In an impartial game, that is whoever moves in the state. In a partizan game, it is Left.

    Returns:
        The same method.

    Example:
        >>> class Takeaway(pp.ImpartialGame):
        ...     def moves(self, tokens):
        ...         return [tokens - take for take in (1, 2, 3) if take <= tokens]
        ...     @pp.hint
        ...     def promise(self, tokens):
        ...         return 1 if tokens % 4 else -1
        >>> pp.search(Takeaway(), origin=101).best_move
        100
    """
    if not callable(method) or not hasattr(method, "__dict__"):
        raise ParameterError(f"@pp.hint goes above a method (self, state), not above {brief(method)}")
    setattr(method, _HINT_MARK, True)
    return method


def is_hint(member: object) -> bool:
    """Return whether a member of a class is marked with `hint`."""
    function = getattr(member, "__func__", None)  # A static method may be marked inside or outside its decorator.
    return any(getattr(each, _HINT_MARK, None) is True for each in (function, member))


def name_of_hint(game: AnyRules) -> str | None:
    """Return the name of the game's move-ordering heuristic, if any. A class's own hides one that it inherits."""
    for cls in type(game).__mro__:
        names = [name for name, member in vars(cls).items() if is_hint(member)]
        if len(names) > 1:
            raise RulesError(f"{cls.__name__} marks {' and '.join(names)} with @pp.hint, but may have only one hint")
        if names:
            return names[0]
    return None


hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def perfectplay_games() -> Mapping[str, type]:  # type: ignore[empty-body]
    """Return the games that a plugin offers, as {name: game class}."""


@_hookspec
def perfectplay_strategies() -> Mapping[str, Callable[..., object]]:  # type: ignore[empty-body]
    """Return the strategies that a plugin offers, as {name: factory}.

    The name `hold-at:20` calls its factory with "20", and a bare name calls it with nothing.
    """
