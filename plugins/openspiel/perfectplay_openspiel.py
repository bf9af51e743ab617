"""OpenSpiel's turn-based games of perfect information, as a perfectplay game."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

from attrs import field, frozen

import perfectplay as pp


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
    keys: Literal["position", "history"] = field(
        default="position", metadata={"help": "position merges the states that look alike; history merges none"}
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
    def _futures(self) -> dict[tuple[Any, ...], int]:
        """For each key, a hash of what can follow the first state that had it."""
        return {}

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
        key = _looks(state)
        future = hash(tuple(_looks(state.child(action)) for action in state.legal_actions()))
        if self._futures.setdefault(key, future) != future:
            raise ValueError(f"two states that look like {str(state)!r} play out differently; use keys=history")
        return Position(key, state)


def _looks(state: Any) -> tuple[Any, ...]:
    """A state's text often leaves out whose turn it is, and may leave out more."""
    ending = tuple(state.returns()) if state.is_terminal() else None
    actions = state.chance_outcomes() if state.is_chance_node() else state.legal_actions()
    return str(state), state.current_player(), tuple(actions), ending


@pp.hookimpl
def perfectplay_games() -> dict[str, type]:
    return {"openspiel": OpenSpiel}
