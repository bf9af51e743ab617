"""Finds slips by which a game does not end where its author meant it to."""

from collections.abc import Iterable
from contextlib import suppress
from typing import cast

import numpy as np

from perfectplay.errors import RulesError, brief
from perfectplay.explore.exploration import Exploration
from perfectplay.graph import first_branches
from perfectplay.jit import Array
from perfectplay.rules.base import CHANCE, State, defines
from perfectplay.rules.bytecode import count_loads
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import without_turn

_MOST_TRIED = 1000


def check_endings(view: View, explored: Exploration) -> Exploration:
    """Return the exploration, unless chance keeps the turn in a state that was meant to be an end."""
    edges = explored.graph.edges
    if view.methods.has_odds and defines(view.game, "payoffs"):
        turns = np.flatnonzero(edges.mover == CHANCE)
        absorbing = turns[edges.target[first_branches(edges, edges.first_move[turns])] == turns]
        if len(absorbing):
            check_absorbing(view, [explored.states[number] for number in (*_some(absorbing), *_some(turns))])
        if len(turns) == len(edges.mover):
            _check_marked_ends(view, [explored.states[number] for number in _some(turns)])
    return explored


def check_absorbing(view: View, states: Iterable[State]) -> None:
    """Raise RulesError if chance stays for ever in one of these states, though `moves` marks it as an end.

    Where `moves` is empty on all of chance's turns, it marks nothing, and such a state is a trap that was meant.
    A game without `moves` could never end, so there it is always a slip.
    """
    turns = [state for state in states if view.turn(state) == CHANCE]
    ends = [state for state in turns if _forgoes_a_payoff(view, state) and _has_no_moves(view, state)]
    if ends and (not defines(view.game, "moves") or not all(_has_no_moves(view, state) for state in turns)):
        raise _kept_by_chance(view, ends[0])


def _forgoes_a_payoff(view: View, state: State) -> bool:
    own = view.game_state(state)
    pairs = cast("tuple[tuple[object, State], ...]", view.calls.listed("transitions", own, None))
    if any(after != own for _, after in pairs):  # Even an outcome with no chance shows that play was meant to go on.
        return False
    try:
        return view.numbers.vectors[view.payoff(state)] != view.numbers.vectors[view.endless] or any(view.endless_signs)
    except RulesError:  # It has no payoff, so it is no end.
        return False


def _some(numbers: Array) -> list[int]:
    return cast("list[int]", numbers[:: len(numbers) // _MOST_TRIED + 1].tolist())


def _check_marked_ends(view: View, states: list[State]) -> None:
    """In a game that is all chance, `moves` has no use but to mark the ends."""
    ends = [state for state in states if _has_no_moves(view, state)]
    if 0 < len(ends) < len(states):
        raise _kept_by_chance(view, ends[0])


def check_turn_can_change(view: View, states: list[State]) -> None:
    """Raise RulesError if the turn is chance's whatever the state. `states` begin with the start."""
    method = getattr(view.game, "is_chance" if view.simultaneous else "turn")
    code = getattr(method, "__code__", None)
    if code and code.co_argcount == 2 and not count_loads(code, code.co_varnames[1]) and view.turn(states[0]) == CHANCE:
        raise _kept_by_chance(view, next((state for state in states if _has_no_moves(view, state)), states[0]))


def _has_no_moves(view: View, state: State) -> bool:
    try:
        return not view.moves(state)
    except RulesError:  # It need not be defined on chance's turn.
        return not defines(view.game, "moves")


def _kept_by_chance(view: View, state: State) -> RulesError:
    fix = "is_chance() be false" if defines(view.game, "is_chance") else "turn() give a player"
    return RulesError(
        f"{type(view.game).__name__} gives the turn to chance in the state {brief(view.game_state(state))}, so play "
        "does not end there, and payoffs() is never paid; moves() is not asked on chance's turn, so to end the game, "
        f"have {fix} too"
    )


def check_unused_ending(view: View, method: str, states: Iterable[State]) -> None:
    """Raise RulesError if a method such as `is_terminal`, which no rule calls, is true where play goes on."""
    for state in states:
        own, is_over = without_turn(view.game_state(state)), False
        with suppress(RulesError):  # It is not a test of a state.
            is_over = view.calls.call(method, own, then=bool)
        if is_over and view.moves_of(view.turn(state), state):
            problem = (
                "is true, but is never called, so play would go on; a game is over when moves() gives none. "
                "If it is for your own use, begin its name with an underscore"
            )
            raise view.calls.breach(method, (own,), problem)


def check_missing_play(view: View, start: State) -> None:
    """Raise RulesError for moves such as "take 1 or 2" without a `play`, which would be taken for next states.

    The sign is that each leads back to itself and to no other state, though they are worked out and not looked up.
    """
    if type(start) is not int or not view.methods.is_plain or view.methods.play or view.simultaneous:
        return
    if not 1 < view.count_moves(start, _MOST_TRIED) < _MOST_TRIED or start in (moves := set(view.moves(start))):
        return
    if all(move in (later := set(view.moves(move))) and later <= moves for move in moves):
        reached = Dependencies(view.game, ["moves"])
        if not any(usage.looks_up for usage in reached.usages):
            raise RulesError(
                f"{type(view.game).__name__} has no play(), so each move is the next state, and each of "
                f"{brief(sorted(moves, key=repr))} leads back to itself; define play(state, move), or give next states"
            )
