"""Expands states into flat lists, which is the form in which the interpreter explores a game.

A view's own `expand` makes several calls for each answer that it checks, in order to name the method that is at fault.
Here the rules are called directly, and a state in which anything looks wrong is left to the view. So the view alone
words the error. Should it find no fault, then the rules did not repeat themselves, which is an error too.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress, islice, product
from typing import Any, TypeAlias

from perfectplay.errors import LimitError, RulesError
from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.calls import in_order
from perfectplay.rules.numbers import as_vector
from perfectplay.rules.views.base import Expansion, View
from perfectplay.rules.views.turns import MovesByPlayer, SimultaneousView, as_mover, mover_for, moves_or_none
from perfectplay.runtime.progress import LONG_LIST, pulse, pulsing
from perfectplay.runtime.resources import garbage_collection_paused

_FEW_MOVES = 100  # Bounds both the length and the number of the lists of moves that are remembered.

FlatExpansion: TypeAlias = tuple[int, int, list[State], list[int], Sequence[int], Sequence[int]]
"""An `Expansion` as its mover, its payoff, each branch's concrete state and reward, and each move's number of branches
and probabilities. The last two are empty unless the game's moves may branch.
"""

Expand: TypeAlias = Callable[[State, bool], FlatExpansion]
"""A function that expands a state. If its second argument is true, it makes every check that the view makes."""


def calls_rules_directly(view: View) -> bool:
    """Return whether exploring may use a view's unchecked `methods`, which for some wrappers suit only the compiler."""
    return view.has_own_methods or view.methods.is_plain or isinstance(view, SimultaneousView)


def flat_expander(view: View) -> Expand:
    """Return the function that expands this view's states.

    A game without chance, rewards or parts has its lists of moves checked only in a careful expansion, unless its
    rules could tell equal moves apart, such as 1 and True.
    """
    if not calls_rules_directly(view):
        return lambda state, _: flattened(view, view.expand(state))
    methods, numbers = view.methods, view.numbers
    moves_of, payoffs, turn, play = methods.moves, methods.payoffs, methods.turn, methods.play
    transitions, rewards, parts = methods.transitions, methods.rewards, methods.parts
    vector_id, known_probabilities, check_moves = numbers.vector_id, numbers.known_probabilities, view.check_moves
    mover_limit, is_own = view.mover_limit, view.has_own_methods
    checks_moves = not methods.is_plain or view.dependencies.tells_equal_values_apart
    if isinstance(view, SimultaneousView):  # Each player's moves are checked, which leaves no check for their pairs.
        (turn, moves_of), check_moves, is_own = _joint_rules(view), lambda moves, arguments: False, True
    elif checks_moves and not is_own:
        moves_of, checks_moves = view.moves, False
    checks_states = not methods.is_plain and methods.canonical is not None  # Otherwise, numbering them hashes them.
    has_single_steps = not methods.may_branch
    sound_moves: set[tuple[Move, ...]] = set()  # Most games give the same few lists of moves again and again.

    def expand(state: State, is_careful: bool) -> FlatExpansion:
        if is_careful and not is_own:
            return flattened(view, view.expand(state))
        try:
            return directly(state, is_careful)
        except MemoryError:
            raise
        except Exception as error:  # The view is asked outside this handler, so that its error has only its own cause.
            failure = error
        if is_own and isinstance(failure, _ManyMovesError):
            return in_batches(state, *failure.args)
        return by_the_view(state, failure)

    def directly(state: State, is_careful: bool) -> FlatExpansion:
        if type(mover := turn(state) if turn else 0) is not int:
            mover = as_mover(mover)
        moves: Any
        if 0 <= mover < mover_limit:
            moves = moves_of(state)
            if type(moves) is not tuple:
                if type(moves) is str and moves in view.untested_texts:
                    raise _UnusualStateError
                moves = tuple(moves) if type(moves) is list else first_items(moves)
            if not moves:
                return mover, vector_id(payoffs(state)), [], [], (), ()
            if len(moves) >= LONG_LIST:
                raise _ManyMovesError(mover)
            is_unchecked = (checks_moves or is_careful) and moves not in sound_moves
            if is_unchecked and check_moves(moves, (state,)) and len(moves) + len(sound_moves) < _FEW_MOVES:
                sound_moves.add(moves)
        elif mover == CHANCE and transitions:
            moves = (None,)
        elif mover != CHANCE and is_own and not view.moves(state):  # Nobody needs the turn once the game is over.
            return 0, vector_id(payoffs(state)), [], [], (), ()
        else:
            raise ValueError("the turn is nobody's")

        if not has_single_steps:
            return branched(state, mover, moves, is_careful)
        states: list[State] = []
        paid: list[int] = []
        if play or rewards:
            for move in moves:
                states.append(after := play(state, move) if play else move)
                if rewards:
                    paid.append(vector_id(rewards(state, move, after)))
        else:
            states += moves
        if checks_states or is_careful:
            hash(tuple(states))
        return mover, 0, states, paid, (), ()

    def by_the_view(state: State, failure: Exception) -> FlatExpansion:
        expansion = view.expand(state)
        if not isinstance(failure, _UnusualStateError) and (is_own or not fails_again(state)):
            view.calls.unrepeated(failure)
        return flattened(view, expansion)

    def fails_again(state: State) -> bool:
        """Return whether a wrapper's `methods` still fail in this state, as they may where its rules are sound."""
        try:
            directly(state, False)
        except Exception:
            return True
        return False

    def branched(state: State, mover: int, moves: Sequence[Move], is_careful: bool) -> FlatExpansion:
        states: list[State] = []
        paid: list[int] = []
        sizes, probabilities = [], []
        for move in moves:
            first, distribution = len(states), 0
            if transitions:
                pairs, chances = transitions(state, move), []
                for chance, after in pairs if type(pairs) is list and len(pairs) < LONG_LIST else _short(pairs):
                    chances.append(chance)
                    states.append(after)
                if (known := known_probabilities(tuple(chances))) is None:
                    are_possible = list(map(numbers.is_possible, chances))
                    states[first:] = compress(states[first:], are_possible)
                    known = numbers.probabilities_id(tuple(compress(chances, are_possible)))
                distribution = known
            elif parts:
                hash(after := play(state, move) if play else move)
                states += _short(parts(after))
            if rewards:
                for after in states[first:]:
                    paid.append(vector_id(rewards(state, move, after)))
            sizes.append(len(states) - first)
            probabilities.append(distribution)
        if checks_states or is_careful:
            hash(tuple(states))
        return mover, 0, states, paid, sizes, probabilities

    def in_batches(state: State, mover: int) -> FlatExpansion:
        """Expand a state that has very many moves, and show progress."""
        moves = view.moves(state)  # The view stops a list that has no end.
        lists: tuple[list[Any], ...] = [], [], [], []
        parts: Sequence[Sequence[Any]]
        for first in range(0, len(moves), LONG_LIST):
            batch = moves[first : first + LONG_LIST]
            try:
                if has_single_steps:
                    parts = _stepped(view, state, batch)
                else:
                    _, _, states, paid, sizes, probabilities = branched(state, mover, batch, True)
                    parts = [states, paid, sizes, probabilities]
            except MemoryError:
                raise
            except Exception as error:
                return by_the_view(state, error)
            for place, part in enumerate(parts):
                lists[place].extend(part)
            pulse()
        return mover, 0, lists[0], lists[1], lists[2], lists[3]

    return expand


def flat_ends(view: View, states: list[State]) -> tuple[list[int], list[int]] | None:
    """Return the movers and the payoffs of many states, or None unless the game is plainly over in them all."""
    if not view.has_own_methods and not isinstance(view, SimultaneousView):
        return None
    methods, movers, players = view.methods, [], range(view.players)
    turn, moves_of = _joint_rules(view) if isinstance(view, SimultaneousView) else (methods.turn, methods.moves)
    try:
        for state in states:
            movers.append(mover := as_mover(turn(state)) if turn else 0)
            if mover not in players or (moves if type(moves := moves_of(state)) is tuple else first_items(moves)):
                return None
        return movers, _vector_ids(view, [methods.payoffs(state) for state in states])
    except MemoryError:
        raise
    except Exception as error:
        failure = error
    try:
        for state in states[: len(movers) + 1]:
            view.expand(state)
    except (RulesError, LimitError):  # It is raised again, with the moves that lead there, when the state's turn comes.
        return None
    view.calls.unrepeated(failure)


def _joint_rules(view: SimultaneousView) -> tuple[Callable[[State], int], Callable[[State], Iterable[Move]]]:
    """Return functions for the mover and the joint moves. The second must follow the first, in the same state."""
    is_chance, moves_of = view.game.is_chance, view.game.moves
    by_player: MovesByPlayer = (), ()

    def own_moves(state: State, player: int) -> tuple[Move, ...]:
        moves = moves_of(state, player)
        if listed := moves if type(moves) is tuple else first_items(moves):
            view.check_moves(listed, (state, player))
        return listed if len(listed) < LONG_LIST else view.listed_moves(state, player)

    def mover(state: State) -> int:
        nonlocal by_player
        if is_chance(state):
            return CHANCE
        by_player = first, second = own_moves(state, 0), own_moves(state, 1)
        return mover_for(len(first), len(second))

    return mover, lambda _: product(*map(moves_or_none, by_player)) if by_player[0] or by_player[1] else ()


class _UnusualStateError(Exception):
    """A signal that the view must expand a state, though the rules may be sound."""


class _ManyMovesError(Exception):
    """A signal that a state has too many moves to expand without showing progress. Its argument is the mover."""


def _stepped(view: View, state: State, moves: Sequence[Move]) -> tuple[Sequence[Any], ...]:
    """Return the next states and the rewards of many moves that do not branch."""
    play, rewards = view.methods.play, view.methods.rewards
    # The rules are not called by `map`, which would take a StopIteration from them for the end of the moves.
    hash(states := tuple([play(state, move) for move in moves] if play else moves))
    if not rewards:
        return states, ()
    return states, _vector_ids(view, [rewards(state, move, after) for move, after in zip(moves, states, strict=True)])


@garbage_collection_paused()
def _vector_ids(view: View, given: list[Any]) -> list[int]:
    from perfectplay.rules.float_arrays import vector_ids

    return vector_ids(view.numbers, [each if type(each) is tuple else as_vector(each) for each in given])


def first_items(items: Iterable[Any]) -> tuple[Any, ...]:
    """Return the items in the order in which a view lists them, but no more than `LONG_LIST`."""
    return tuple(islice(in_order(items), LONG_LIST))


def _short(items: Iterable[Any]) -> tuple[Any, ...]:
    """Return the items, unless they are so many that the view must list them."""
    listed = items if type(items) is tuple else first_items(items)
    if len(listed) >= LONG_LIST:
        raise _UnusualStateError
    return listed


def flattened(view: View, expansion: Expansion) -> FlatExpansion:
    """Convert one of a view's expansions to its flat form."""
    mover, options, payoff = expansion
    states: list[State] = []
    paid: list[int] = []
    sizes, probabilities, may_branch = [], [], view.methods.may_branch
    for _, distribution, branches, rewards in options if len(options) < LONG_LIST else pulsing(options):
        states += branches
        paid += rewards
        if may_branch:
            sizes.append(len(branches))
            probabilities.append(distribution)
    return mover, payoff, states, paid, sizes, probabilities
