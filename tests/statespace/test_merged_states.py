"""States that are solved as one must play alike, whether `canonical` merges them or they only compare equal."""

import dataclasses
import enum
import functools
import math
import random
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pytest
from attrs import field, frozen
from hypothesis import given
from hypothesis import strategies as st

import perfectplay as pp


class Won(NamedTuple):
    by: int

    def worth(self):
        return self.by


class Lost(NamedTuple):
    by: int

    def worth(self):
        return -self.by


class Suit(enum.IntEnum):
    CLUBS = 1


@frozen
class Tagged:
    size: int
    tag: int = field(eq=False)


@dataclasses.dataclass(frozen=True)
class Noted:
    size: int
    tag: int = dataclasses.field(compare=False, repr=False)


class Loose:
    def __init__(self, tag):
        self.tag = tag

    def __eq__(self, other):
        return isinstance(other, Loose)

    def __hash__(self):
        return 0


def bet(ends, payoff, delay=0):
    """A coin picks one of two ends, after some moves that do nothing."""

    class Bet(pp.Game):
        players = 1

        def start(self):
            return ("wait", delay)

        def moves(self, state):
            return ["go"] if state[0] == "wait" else []

        def transitions(self, state, move):
            return [(1, ("wait", state[1] - 1))] if state[1] else [(0.5, ("end", end)) for end in ends()]

        def payoffs(self, state):
            return (payoff(state[1]),)

    return Bet()


FORMAT, FORMATS = "%.1f", [("%s",)]
EQUAL_ENDS = {
    "NamedTuples": (lambda: (Won(1), Lost(1)), lambda end: end.worth()),
    "in a set": (lambda: (frozenset([Won(1)]), frozenset([Lost(1)])), lambda end: min(end).worth()),
    "a tuple": (lambda: (Won(1), (1,)), lambda end: isinstance(end, Won)),
    "bool": (lambda: (True, 1), lambda end: end is True),
    "bool as text": (lambda: (1, True), lambda end: len(f"{end}")),
    "float": (lambda: (1, 1.0), lambda end: type(end) is int),
    "signed zero": (lambda: (0.0, -0.0), lambda end: math.copysign(1, end)),
    "signed float32": (lambda: (np.float32(0), -np.float32(0)), lambda end: math.copysign(1, end)),
    "signed Decimal": (lambda: (Decimal(0), Decimal("-0")), lambda end: math.copysign(1, end)),
    "signed zero as text": (lambda: (0.0, -0.0), lambda end: len(str(end))),
    "signed zero by %": (lambda: (0.0, -0.0), lambda end: len("%.1f" % end)),  # noqa: UP031
    "signed zero by %G": (lambda: (0.0, -0.0), lambda end: len("%G" % end)),  # noqa: UP031
    "signed zero by % f": (lambda: (0.0, -0.0), lambda end: "-" in "% .1f" % end),  # noqa: UP031
    "bool by %": (lambda: (1, True), lambda end: len("%s" % end)),  # noqa: UP031
    "a format in a global": (lambda: (0.0, -0.0), lambda end: len(FORMAT % end)),
    "a format in a list": (lambda: (1, True), lambda end: len(FORMATS[0][0] % end)),
    "a format as a default": (lambda: (1, True), lambda end, text="%s": len(text % end)),
    "a format in bytes": (lambda: (1, True), lambda end: len(b"%r" % end)),
    "a format with a space": (lambda: (0.0, -0.0), lambda end: "-" in "% f" % end),  # noqa: UP031
    "a format in pieces": (lambda: (1, True), lambda end, kind="s": len(("%" + kind) % end)),
    "IntEnum": (lambda: (1, Suit.CLUBS), lambda end: end is Suit.CLUBS),
    "attrs": (lambda: (Tagged(1, 0), Tagged(1, 1)), lambda end: end.tag),
    "dataclass": (lambda: (Noted(1, 0), Noted(1, 1)), lambda end: end.tag),
    "__eq__": (lambda: (Loose(0), Loose(1)), lambda end: end.tag),
}
QUESTIONS = {
    "solve": pp.solve,
    "check": pp.check,
    "evaluate": lambda game: pp.evaluate(game, ["first"]),
    "distribution": pp.distribution,
    "totals": lambda game: pp.distribution(game, of="total"),
}


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("kind", EQUAL_ENDS)
def test_equal_states_that_pay_differently(kind, question):
    with pytest.raises(pp.RulesError, match=r"compare equal.*payoffs differ.*a tag of its own"):
        QUESTIONS[question](bet(*EQUAL_ENDS[kind], delay=40))


def test_a_format_that_the_class_holds():
    class Formatted(type(bet(lambda: (1, True), None))):
        text = "%s"

        def payoffs(self, state):
            return (len(self.text % state[1]),)

    with pytest.raises(pp.RulesError, match="compare equal"):
        pp.solve(Formatted())


def test_both_zeros_are_one_move_unless_the_rules_read_the_sign():
    class Turning(pp.Game):
        players = 1

        def start(self):
            return 0, 0.0

        def moves(self, state):
            return [(1, state[1]), (1, -state[1])] if state[0] == 0 else []

        def payoffs(self, state):
            return (state[1] + 2,)

    class Signed(Turning):
        def payoffs(self, state):
            return (-math.copysign(1, state[1]),)

    class Formatting(Turning):
        def payoffs(self, state):
            if state[0] != 1:
                raise ValueError(f"{state} is no end")
            return (state[1] + 2,)

    class SignedMoves(Turning):
        def play(self, state, move):
            return 1, math.copysign(1, move[1])

    assert pp.solve(Turning()).value() == pp.solve(Formatting()).value() == (2,)
    with pytest.raises(pp.RulesError, match=r"compare equal.*payoffs differ"):
        pp.solve(Signed())
    with pytest.raises(pp.RulesError, match="compare equal but are not the same move"):
        pp.solve(SignedMoves())


def test_a_player_may_have_both_zeros_as_moves_though_the_rules_look_at_types():
    class Turning(pp.PartizanGame):
        def start(self):
            return 3, 0.0

        def moves(self, state, player):
            left, speed = state
            return [(left - 1, speed), (left - 1, -speed)] if left and isinstance(speed, float) else []

    assert pp.solve(Turning()).value() == (1, -1)


@pytest.mark.slow
@pytest.mark.parametrize("kind", EQUAL_ENDS)
def test_equal_states_deep_in_a_large_game(kind):
    ends, payoff = EQUAL_ENDS[kind]
    try:
        value = pp.solve(bet(ends, payoff, delay=150_000)).value()
    except pp.RulesError as error:
        assert "compare equal" in str(error)
    else:  # Compiled code may keep them apart.
        assert value == (pp.Rational(sum(map(payoff, ends())), 2),)


class Take(pp.Game):
    def start(self):
        return Tagged(6, 0)

    def turn(self, state):
        return state.tag

    def moves(self, state):
        return [take for take in (1, 2) if take <= state.size]

    def play(self, state, take):
        return Tagged(state.size - take, 1 - state.tag)

    def payoffs(self, state):
        return (1, -1) if state.tag else (-1, 1)


@pytest.mark.parametrize("question", [pp.solve, pp.search, pp.check])
def test_a_mover_that_is_not_compared(question):
    with pytest.raises(pp.RulesError, match="compare equal"):
        question(Take())


def test_a_difference_that_shows_only_later():
    class Late(pp.Game):
        players = 1

        def start(self):
            return Tagged(60, 0)

        def moves(self, state):
            return [0, 1] if state.size == 60 else [state.tag] * (state.size > 0)

        def play(self, state, tag):
            return Tagged(state.size - 1, tag)

        def payoffs(self, state):
            return (state.tag,)

    with pytest.raises(pp.RulesError, match="payoffs differ"):
        pp.solve(Late())


@pytest.mark.parametrize("question", [pp.solve, lambda game: pp.evaluate(game, [lambda game, state: Won(1)])])
@pytest.mark.parametrize("depth", [0, 100])
def test_equal_moves_that_differ(question, depth):
    class Choose(pp.Game):
        players = 1

        def start(self):
            return 2 + depth

        def moves(self, state):
            return [Won(1)] if state > 2 else [Lost(1), Won(1)] * (state == 2)

        def play(self, state, move):
            return state - 1 if state > 2 else move.worth()

        def payoffs(self, state):
            return (state,)

    with pytest.raises(pp.RulesError, match=r"Lost\(by=1\) and Won\(by=1\), which compare equal"):
        question(Choose())


def test_a_field_that_only_orders_the_moves_leaves_the_policy_right():
    class Ordered(pp.Game):
        players = 1

        def start(self):
            return Tagged(2, 0)

        def moves(self, state):
            return [0, 1][:: -1 if state.tag else 1] * (state.size > 0)

        def play(self, state, move):
            return Tagged(state.size - 1, move)

        def rewards(self, state, move, after):
            return (move,)

    solution = pp.solve(Ordered())
    assert solution.policy(Tagged(1, 0)) == solution.policy(Tagged(1, 1)) == {1: 1}


class Nim(pp.ImpartialGame):
    def __init__(self, *heaps):
        self.heaps = heaps

    def start(self):
        return self.heaps

    def moves(self, heaps):
        return [(*heaps[:i], left, *heaps[i + 1 :]) for i, heap in enumerate(heaps) for left in range(heap)]


class Unique(Nim):
    def canonical(self, heaps):
        return tuple(sorted(set(heaps)))


@pytest.mark.parametrize("heaps", [(3, 3), (5, 7, 9), (30, 31, 32, 33, 34)])
@pytest.mark.parametrize("question", [pp.solve, pp.search, lambda game: pp.evaluate(game, ["optimal", "first"])])
def test_a_wrong_canonical(heaps, question):
    with pytest.raises(pp.RulesError, match=r"Unique.canonical.*wrongly merges"):
        question(Unique(*heaps))


@pytest.mark.parametrize("question", [pp.solve, pp.search])
def test_one_wrong_state_in_a_small_game(question):
    class Almost(Nim):
        def canonical(self, heaps):
            return (1, 2, 4) if heaps == (5, 2, 1) else tuple(sorted(heaps))

    with pytest.raises(pp.RulesError, match=r"\(5, 2, 1\) and \(1, 2, 4\)"):
        question(Almost(7, 8, 9))


@given(st.integers(0, 2**32))
def test_any_canonical_gives_the_right_values_or_an_error(seed):
    dice = random.Random(seed)
    later = [dice.sample(range(state), min(state, dice.randrange(3))) for state in range(12)]
    one, other = dice.sample(range(12), 2)

    class Graph(pp.ImpartialGame):
        def start(self):
            return 11

        def moves(self, state):
            return later[state]

        def canonical(self, state):
            return other if state == one else state

    @functools.cache
    def remoteness(state):
        lengths = [1 + remoteness(after) for after in later[state]]
        return min((length for length in lengths if length % 2), default=max(lengths, default=0))

    try:
        solution = pp.solve(Graph())
    except pp.RulesError:
        merged = [{other if after == one else after for after in later[state]} for state in (one, other)]
        assert merged[0] != merged[1]
    else:
        assert solution.remoteness() == remoteness(11)


class Steps(pp.Game):
    """Each move adds to one of two counts. The first player wins if the first count ends higher."""

    def __init__(self, length):
        self.length = length

    def start(self):
        return 0, 0

    def turn(self, counts):
        return sum(counts) % 2

    def moves(self, counts):
        return [0, 1] * (sum(counts) < self.length)

    def play(self, counts, move):
        return counts[0] + move, counts[1] + 1 - move

    def payoffs(self, counts):
        return (1, -1) if counts[0] > counts[1] else (-1, 1)


@pytest.mark.parametrize("question", [pp.solve, pp.search])
@pytest.mark.parametrize("length", [51, 901])
@pytest.mark.parametrize(
    "canonical", [lambda _, counts: (min(counts), max(counts)), lambda _, counts: (0, sum(counts))]
)
def test_a_wrong_canonical_that_shows_only_at_the_end(question, length, canonical):
    with pytest.raises(pp.RulesError, match="payoffs differ"):
        question(type("Merged", (Steps,), {"canonical": canonical})(length))


class Flip(pp.ImpartialGame):
    def __init__(self, row):
        self.row = row

    def start(self):
        return self.row

    def moves(self, row):
        return [row[:i] + "--" + row[i + 2 :] for i in range(len(row)) if row[i : i + 2] == "++"]

    def parts(self, row):
        return {run for run in row.split("-") if run}


@pytest.mark.parametrize("row", ["++-++", "+" * 6, "+" * 60])
def test_parts_that_leave_one_out(row):
    with pytest.raises(pp.RulesError, match=r"Flip.parts.*no part may be left out"):
        pp.solve(Flip(row))


def test_search_is_right_whatever_the_parts():
    assert pp.search(Flip("++-++")).outcome == "loss"


def test_a_symmetry_holds_though_floats_round_differently():
    class Roots(pp.Game):
        players = 1

        def start(self):
            return (7, 3, 2)

        def moves(self, sizes):
            return [0] if sizes else []

        def play(self, sizes, move):
            return ()

        def rewards(self, sizes, move, after):
            return (sizes[0] ** 0.5 / 3 + sizes[1] ** 0.5 / 3 + sizes[2] ** 0.5 / 3,)

        def canonical(self, sizes):
            return tuple(sorted(sizes))

    game = Roots()
    uneven = next((a, 3, 2) for a in range(5, 99) if game.rewards((a, 3, 2), 0, 0) != game.rewards((2, 3, a), 0, 0))
    assert pp.solve(game, origin=uneven, exact=False).value() == pytest.approx(game.rewards(uneven, 0, 0))
