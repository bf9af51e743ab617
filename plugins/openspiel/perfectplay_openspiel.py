"""OpenSpiel's turn-based games of perfect information, as a perfectplay game."""

import random
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

from attrs import field, frozen

import perfectplay as pp

_LIMIT_ON_MOVES = re.compile(r"horizon|max_(game_length|length|moves|turns|steps)")
_FIRST_PLAYOUTS, _LATER_INTERVAL, _LONGEST_PLAYOUT = 500, 256, 100


@frozen(cache_hash=True)
class Position:
    """An OpenSpiel state that is never changed. Positions are equal when their keys are."""

    key: tuple[Any, ...]
    state: Any = field(eq=False, repr=False)


@frozen
class OpenSpiel(pp.Game[Position, int]):
    """A turn-based game of perfect information from OpenSpiel.

    A state is a `Position`; a move is an OpenSpiel action.
    """

    name: str = field(default="tic_tac_toe", metadata={"help": "as OpenSpiel writes it, such as pig(winscore=20)"})
    keys: Literal["position", "count", "history"] = field(
        default="position",
        metadata={"help": "position merges the states that look alike; count, only after as many moves; history, none"},
    )

    def __attrs_post_init__(self) -> None:
        kind = self.spiel.get_type()
        refusals = {
            f"{kind.dynamics.name.lower().replace('_', '-')} moves": kind.dynamics.name != "SEQUENTIAL",
            "imperfect information": kind.information.name != "PERFECT_INFORMATION",
            "chance that is only sampled": kind.chance_mode.name == "SAMPLED_STOCHASTIC",
        }
        if reasons := [reason for reason, applies in refusals.items() if applies]:
            raise pp.ParameterError(
                f"name: {kind.short_name} has {' and '.join(reasons)}; only turn-based games of perfect information "
                "with known probabilities can be solved"
            )

    @cached_property
    def spiel(self) -> Any:
        import difflib

        import pyspiel

        short_name, known = self.name.partition("(")[0], pyspiel.registered_names()
        if short_name not in known:
            nearest = difflib.get_close_matches(short_name, known) or ["tic_tac_toe"]
            raise pp.ParameterError(f"name: OpenSpiel has no game {short_name!r}. Did you mean {' or '.join(nearest)}?")
        return pyspiel.load_game(self.name)

    @cached_property
    def pays_as_it_goes(self) -> bool:
        return bool(self.spiel.get_type().reward_model.name == "REWARDS")

    @cached_property
    def _merger(self) -> "_Merger":
        defaults, given = self.spiel.get_type().parameter_specification, self.spiel.get_parameters()
        return _Merger(any(_LIMIT_ON_MOVES.fullmatch(name) and given[name] != defaults[name] for name in given))

    @property
    def players(self) -> int:
        return int(self.spiel.num_players())

    def start(self) -> Position:
        return self._position(self.spiel.new_initial_state())

    def turn(self, position: Position, /) -> int:
        return pp.CHANCE if position.state.is_chance_node() else max(int(position.state.current_player()), 0)

    def moves(self, position: Position, /) -> list[int]:
        return list(position.state.legal_actions())

    def transitions(self, position: Position, action: int | None, /) -> Iterator[tuple[float, Position]]:
        for chosen, probability in position.state.chance_outcomes() if action is None else [(action, 1)]:
            yield probability, self._position(position.state.child(chosen))

    def rewards(self, position: Position, action: int | None, after: Position, /) -> list[float]:
        pairs = zip(position.state.returns(), after.state.returns(), strict=True)
        return [(later - earlier) * self.pays_as_it_goes for earlier, later in pairs]

    def payoffs(self, position: Position, /) -> list[float]:
        return [total * (not self.pays_as_it_goes) for total in position.state.returns()]

    def show(self, position: Position, /) -> str:
        return " / ".join(str(position.state).strip().splitlines())

    def describe(self, position: Position, action: int, /) -> str:
        return str(position.state.action_to_string(action))

    def _position(self, state: Any) -> Position:
        if self.keys == "history":
            return Position(tuple(state.history()), state)
        key = (*_looks(state), _moves_made(state)) if self.keys == "count" else _looks(state)
        if not self._merger.may_merge(key, state):
            fix = "keys=history" if self.keys == "count" else "keys=history or, for a limit on moves, keys=count"
            raise ValueError(f"two states that look like {str(state)!r} play out differently; use {fix}")
        return Position(key, state)


class _Merger:
    """Looks for a difference between each state and the first that had its key."""

    def __init__(self, moves_are_limited: bool) -> None:
        self._moves_are_limited, self._merges = moves_are_limited, 0
        self._firsts: dict[tuple[Any, ...], tuple[Any, int]] = {}  # Each with a hash of what can follow it.

    def may_merge(self, key: tuple[Any, ...], state: Any) -> bool:
        future = hash(tuple(_looks(state.child(action)) for action in state.legal_actions()))
        first, its_future = self._firsts.setdefault(key, (state, future))
        if future != its_future:
            return False
        if state.is_terminal() or first.history() == state.history():
            return True
        if self._moves_are_limited and _moves_made(first) != _moves_made(state):
            return False
        self._merges += 1
        is_sampled = self._merges <= _FIRST_PLAYOUTS or self._merges % _LATER_INTERVAL == 0
        return not is_sampled or _end_alike(first.clone(), state.clone(), random.Random(self._merges))


def _end_alike(first: Any, second: Any, dice: random.Random) -> bool:
    """Makes the same random moves in both. A game's default limit on moves is too far off for this to count it."""
    for _ in range(_LONGEST_PLAYOUT):
        actions = first.legal_actions()
        if actions != second.legal_actions() or first.current_player() != second.current_player():
            return False
        if first.is_terminal():
            return bool(first.returns() == second.returns())
        action = dice.choice(actions)
        first.apply_action(action)
        second.apply_action(action)
    return True


def _moves_made(state: Any) -> int:
    """By the players, and not by chance."""
    return sum(step.player >= 0 for step in state.full_history())


def _looks(state: Any) -> tuple[Any, ...]:
    """A state's text often leaves out whose turn it is, and may leave out more."""
    ending = tuple(state.returns()) if state.is_terminal() else None
    actions = state.chance_outcomes() if state.is_chance_node() else state.legal_actions()
    return str(state), state.current_player(), tuple(actions), ending


@pp.hookimpl
def perfectplay_games() -> dict[str, type]:
    return {"openspiel": OpenSpiel}
