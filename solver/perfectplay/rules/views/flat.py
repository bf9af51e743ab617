"""Expands states into flat lists, which is the form in which the interpreter explores a game.

A view's own `expand` makes several calls for each answer that it checks, in order to name the method that is at fault.
Here the rules are called directly, and a state in which anything looks wrong is left to the view. So the view alone
decides what is a fault, and words the error.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress, islice
from operator import index
from typing import Any, TypeAlias

from perfectplay.rules.base import CHANCE, State
from perfectplay.rules.calls import in_order
from perfectplay.rules.views.base import Expansion, View
from perfectplay.runtime.progress import LONG_LIST, pulsing

FlatExpansion: TypeAlias = tuple[int, int, list[State], list[int], Sequence[int], Sequence[int]]
"""An `Expansion` as its mover, its payoff, each branch's concrete state and reward, and each move's number of branches
and probabilities. The last two are empty unless the game's moves may branch.
"""

Expand: TypeAlias = Callable[[State, bool], FlatExpansion]
"""A function that expands a state. If its second argument is true, it makes every check that the view makes."""


def calls_rules_directly(view: View) -> bool:
    """Return whether exploring may use a view's unchecked `methods`, which for some wrappers suit only the compiler."""
    return view.has_own_methods or view.methods.is_plain


def flat_expander(view: View) -> Expand:
    """Return the function that expands this view's states.

    Unless it is to be careful, it leaves the moves of a plain game unchecked, if that cannot tell equal ones apart.
    """
    if not calls_rules_directly(view):
        return lambda state, _: flattened(view, view.expand(state))
    methods, numbers = view.methods, view.numbers
    moves_of, payoffs, turn, play = methods.moves, methods.payoffs, methods.turn, methods.play
    transitions, rewards, parts = methods.transitions, methods.rewards, methods.parts
    vector_id, known_probabilities, check_moves = numbers.vector_id, numbers.known_probabilities, view.check_moves
    mover_limit, is_own = view.mover_limit, view.has_own_methods
    checks_moves = not methods.is_plain or view.dependencies.tells_equal_values_apart
    if checks_moves and not is_own:
        moves_of, checks_moves = view.moves, False
    checks_states = not methods.is_plain and methods.canonical is not None  # Otherwise, numbering them hashes them.
    has_single_steps = not methods.may_branch

    def expand(state: State, is_careful: bool) -> FlatExpansion:
        if is_careful and not is_own:
            return flattened(view, view.expand(state))
        try:
            mover = index(turn(state)) if turn else 0
            moves: Any
            if 0 <= mover < mover_limit:
                moves = moves_of(state)
                if type(moves) is not tuple:
                    if type(moves) is str and moves in view.untested_texts:
                        raise ValueError
                    moves = tuple(moves) if type(moves) is list else _first_items(moves)
                if not moves:
                    return mover, vector_id(payoffs(state)), [], [], (), ()
                if len(moves) >= LONG_LIST:  # The view shows progress, and stops a list that has no end.
                    raise ValueError
                if checks_moves or is_careful:
                    check_moves(moves, (state,))
            elif mover == CHANCE and transitions:
                moves = (None,)
            else:
                raise ValueError

            states: list[State] = []
            paid: list[int] = []
            if has_single_steps:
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
        except MemoryError:
            raise
        except Exception:
            pass  # The view is asked outside this handler, so that its error has only its own cause.
        return flattened(view, view.expand(state))

    return expand


def _first_items(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(islice(in_order(items), LONG_LIST))


def _short(items: Iterable[Any]) -> tuple[Any, ...]:
    """Return the items, or raise ValueError if they are so many that the view must list them."""
    listed = items if type(items) is tuple else _first_items(items)
    if len(listed) >= LONG_LIST:
        raise ValueError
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
