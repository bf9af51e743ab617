"""A replay of a trace sees each difference that would change the code, with no help from the guards."""

from dataclasses import dataclass, field

import pytest

import perfectplay as pp
from perfectplay.statespace import compiled, guards, shared_code


class Countdown(pp.Game):
    """Each move pays `pay(n, given)`."""

    players = 1

    def __init__(self, pay, given=None):
        self.pay, self.given = pay, given

    def start(self):
        return 9

    def moves(self, n):
        return [n - 1] if n else []

    def rewards(self, n, move, after):
        return (self.pay(n, self.given),)


@pytest.fixture
def compiles_for(monkeypatch):
    """A function that solves a game in machine code, checks its value, and returns whether it was compiled anew."""
    calls, original = [], guards.compile_expansion
    monkeypatch.setattr(guards, "compile_expansion", lambda *given: calls.append(None) or original(*given))
    for module in (compiled, shared_code):
        monkeypatch.setattr(module, "states_to_repeat", lambda *_: set())

    def solve(game):
        calls.clear()
        assert pp.solve(game, backend="compiled").value() == (sum(game.pay(n, game.given) for n in range(1, 10)),)
        return bool(calls)

    return solve


@dataclass(frozen=True)
class Piece:
    """Compiled code holds it as a symbol, since one field is not compared."""

    rank: int
    name: str = field(default="", compare=False)


PAWN, KING = Piece(0), Piece(1)


def is_listed(n, pairs):
    return int((PAWN if n % 2 else KING, n) in pairs)


@pytest.mark.parametrize("ranks", [[(0,), (0,), (1,)], [(0, 0), (0, 0), (0, 1)]], ids=["one", "two"])
@pytest.mark.quick_cases("one")
def test_objects_are_compared_by_their_own_equality_in_each_game(compiles_for, ranks):
    games = [Countdown(is_listed, {(Piece(rank), 3 + 2 * k) for k, rank in enumerate(each)}) for each in ranks]
    first, alike, other = map(compiles_for, games)
    assert first and other
    assert not alike
