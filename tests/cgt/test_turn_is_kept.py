"""The state that `position` gives in a partizan game remembers who moves, and is otherwise the game's own."""

import copy
import dataclasses
import enum
import json
import pickle
from typing import NamedTuple

import attrs
import pytest

import perfectplay as pp

BOARD = pp.make("domineering", rows=2, columns=3)


def test_every_function_that_takes_a_state():
    state, whole = pp.position(BOARD, "a1-a2"), pp.solve(BOARD)  # Whoever moves there wins, and Right is to move.
    plain = BOARD.play(BOARD.start(), 0b001001)
    assert pp.solve(BOARD, origin=state).value() == pp.solve(BOARD, starts=[state]).value(state) == (-1, 1)
    assert pp.search(BOARD, origin=state).best_move in BOARD.moves(plain, 1)
    for query in (whole.value, whole.remoteness, whole.move_values, whole.best_moves, whole.policy, whole.line):
        assert query(state) == query(plain, player=1)
        assert query(state, player=0) == query(plain)
    assert pp.search(BOARD, origin=state, player=0).best_move in BOARD.moves(plain, 0)
    assert whole.form(state) == whole.form(plain) == pp.Form("+-1")
    assert pp.best_response(BOARD, 1, ["random", "random"]).value(state) == (-1, 1)


def test_it_is_the_state_for_all_else():
    state = pp.position(BOARD, "a1-a2")
    assert state == 0b110110 and {0b110110: "found"}[state] == "found" and isinstance(state, int)
    assert (repr(state), f"{state:b}", json.dumps(state), BOARD.show(state)) == ("54", "110110", "54", "#../#..")
    assert type(pp.position(BOARD, "a1-a2,b1-c1")) is int


def test_a_line_keeps_the_turn():
    solution = pp.solve(BOARD)
    assert {solution.value(state) for state, _ in solution.line(player=1)} == {(-1, 1)}


class Named(NamedTuple):
    count: int


@attrs.frozen
class Slotted:
    count: int


@dataclasses.dataclass(frozen=True)
class Data:
    count: int


Step = enum.Enum("Step", "ZERO ONE TWO", start=0)


@attrs.frozen
class Countdown(pp.PartizanGame):
    """Either player takes one of two counters. `lower` makes the next state as users do: from the one before."""

    first: object
    count: object
    lower: object

    def start(self):
        return self.first

    def moves(self, state, player):
        return ["take"] if self.count(state) else []

    def play(self, state, move):
        return self.lower(state)


COUNTDOWNS = [
    Countdown("xx", len, lambda text: text[1:]),
    Countdown((0, 0), len, lambda cells: cells[1:]),
    Countdown(frozenset({1, 2}), len, lambda cells: cells - {max(cells)}),
    Countdown(Named(2), lambda state: state.count, lambda state: state._replace(count=state.count - 1)),
    Countdown(Named(2), lambda state: state[0], lambda state: type(state)(state[0] - 1)),
    Countdown(Slotted(2), lambda state: state.count, lambda state: attrs.evolve(state, count=state.count - 1)),
    Countdown(Data(2), lambda state: state.count, lambda state: dataclasses.replace(state, count=state.count - 1)),
]


@pytest.mark.parametrize("game", COUNTDOWNS, ids=lambda game: repr(game.first))
def test_states_of_any_class(game):
    state, plain, solution = pp.position(game, "take"), game.lower(game.first), pp.solve(game)
    assert state == plain and plain == state and hash(state) == hash(plain) and repr(state) == repr(plain)
    assert state in solution.states() and isinstance(state, type(plain))
    assert type(game.play(state, "take")) is type(plain)
    for same in (state, copy.copy(state), copy.deepcopy(state), pickle.loads(pickle.dumps(state))):
        assert solution.value(same) == pp.solve(game, origin=same).value() == (-1, 1)
    assert solution.value(plain) == (1, -1)


def test_a_state_whose_class_has_no_subclass():
    game = Countdown(Step.TWO, lambda step: step.value, lambda step: Step(step.value - 1))
    state = pp.position(game, "take")
    assert (state.state, state.player, pp.solve(game, origin=state).value()) == (Step.ONE, 1, (-1, 1))


def test_a_position_with_right_to_move_is_among_the_states_of_a_compiled_solve():
    game = COUNTDOWNS[-1]
    assert pp.position(game, "take") in pp.solve(game, backend="compiled").states()
