"""The interpreter's quick way through the rules gives the graphs and the errors that a view's own methods give."""

import random
from fractions import Fraction

import numpy as np
import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.rules.calls import takes
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import View
from perfectplay.rules.views.flat import flat_ends, flattened
from perfectplay.rules.views.impartial import ImpartialView, PartsView
from perfectplay.rules.views.turns import TurnView
from perfectplay.runtime.progress import LONG_LIST, Monitor
from perfectplay.statespace.exploration import Limits, is_as_recorded
from perfectplay.statespace.interpreted import InterpretedExplorer, Walk

FORMS = (list, tuple, iter, set, dict.fromkeys)
CHANCES = ((1,), (0.5, 0.5), (0, 1), (0.25, 0.0, 0.75), (Fraction(1, 3), Fraction(2, 3)), (1 / 3, 1 - 1 / 3, -1e-17))


@frozen
class Drawn(pp.Game):
    """A seeded random game on the states from -n to n, where a state plays like its negative."""

    seed: int
    n: int = 60

    def _draw(self, *key):
        return random.Random(hash((self.seed, *key)))

    def _next(self, draw, state):
        return max(abs(state) - draw.randint(1, 4), 0) * draw.choice((1, -1))

    def start(self):
        return self.n

    def turn(self, state):
        return self._draw(abs(state)).choice((0, 1, True))

    def moves(self, state):
        draw = self._draw(abs(state), 1)
        return draw.choice(FORMS)(draw.choices(range(5), k=3) if state else [])

    def play(self, state, move):
        return self._next(self._draw(abs(state), move, 2), state)

    def payoffs(self, state):
        return [1, 0.5]


class Paying:
    def rewards(self, state, move, after):
        draw = self._draw(abs(state), move or 0, abs(after))
        return draw.choice(FORMS[:3])([draw.randint(0, 2), draw.choice((0, 0.1, Fraction(1, 7)))])


class Rolling:
    def turn(self, state):
        return self._draw(abs(state)).choice((0, 1, pp.CHANCE)) if state else None

    def transitions(self, state, move):
        draw = self._draw(abs(state), move or 0, 3)
        return draw.choice(FORMS[:3])([(chance, self._next(draw, state)) for chance in draw.choice(CHANCES)])


class Merging:
    def canonical(self, state):
        return abs(state)


KINDS = [(), (Paying,), (Rolling,), (Merging,), (Paying, Rolling), (Paying, Rolling, Merging)]


def drawn(kind, seed):
    return type("Mixed", (*kind, Drawn), {})(seed)


def explored(view):
    return InterpretedExplorer(view, [view.start()], Limits(None, Monitor())).finish()


def assert_as_walked(view, found):
    walk = Walk(view, [view.start()], merged=True)
    assert [visit.state for visit in walk] == found.states
    for number, state in enumerate(found.states):
        assert is_as_recorded(flattened(view, view.expand(state)), view, found.graph.edges, found.states, number)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2))
def test_the_graph_is_that_of_the_view_which_is_not_asked(kind, seed, monkeypatch):
    view, asked, expand = view_of(drawn(kind, seed)), set(), View.expand
    with monkeypatch.context() as patch:
        patch.setattr(View, "expand", lambda view, state: asked.add(state) or expand(view, state))
        found = explored(view)
    assert not asked
    assert_as_walked(view, found)


@frozen
class Splitting(pp.ImpartialGame):
    def start(self):
        return (50,)

    def moves(self, heaps):
        return [(left, heap - 2 - left) for heap in heaps for left in range(min(heap - 1, 3))]

    def parts(self, heaps):
        return ((heap,) for heap in heaps if heap)


def test_parts_are_the_branches_that_the_view_gives(monkeypatch):
    view = PartsView(view_of(Splitting()))
    with monkeypatch.context() as patch:
        patch.delattr(View, "expand")
        found = explored(view)
    assert_as_walked(view, found)


@frozen
class Wide(pp.Game):
    width: int
    players = 1

    def start(self):
        return 0

    def moves(self, state):
        return range(self.width if state == 1 else int(state == 0))

    def transitions(self, state, move):
        if state:
            return [(1, 2 + move % 3)]
        return ((1 / self.width, 1 + place % 2) for place in range(self.width))


@pytest.mark.slow
@pytest.mark.parametrize("width", [LONG_LIST - 1, LONG_LIST, LONG_LIST + 1])
def test_no_move_or_branch_of_a_long_list_is_lost(width):
    view = view_of(Wide(width))
    assert_as_walked(view, explored(view))


def broken():
    raise KeyError("missing")


FAULTS = {
    "turn": [lambda: 2, lambda: -1, lambda: 0.0, lambda: None, lambda: np.arange(2), broken],
    "moves": [lambda: None, lambda: [[1]], lambda: [1, True], lambda: 3, broken],
    "transitions": [
        *(lambda: None, lambda: [], lambda: [1, 0], lambda: [(1, 0, 0)], lambda: [(1, [0])], lambda: [([1], 0)]),
        *(lambda: [(0.5, 0)], lambda: [(2, 0), (-1, 1)], lambda: [("1", 0)], lambda: {1: 0}, broken),
    ],
    "rewards": [lambda: 1, lambda: (1,), lambda: "12", lambda: {1, 2}, lambda: (1, float("nan")), broken],
    "canonical": [lambda: [0], broken],
}


@frozen
class Faulty(pp.Game):
    """A walk down from 50, in which one method goes wrong in one state."""

    method: str
    fault: int
    place: int

    def _given(self, method, state, usual):
        return FAULTS[method][self.fault]() if (method, state) == (self.method, self.place) else usual

    def start(self):
        return 50

    def turn(self, state):
        return self._given("turn", state, state % 2)

    def moves(self, state):
        return self._given("moves", state, [1] if state else [])

    def transitions(self, state, move):
        return self._given("transitions", state, [(1, state - 1 - (move is True))])

    def rewards(self, state, move, after):
        return self._given("rewards", state, (1, 0))

    def canonical(self, state):
        return self._given("canonical", state, state)


@pytest.mark.parametrize("place", [45, 5])  # Among the first states, which get every check, and after them.
@pytest.mark.parametrize(("method", "fault"), [(name, n) for name, each in FAULTS.items() for n in range(len(each))])
def test_a_fault_is_reported_as_the_view_reports_it(method, fault, place, monkeypatch):
    def error():
        with pytest.raises(pp.RulesError, match=f"Faulty.{method}") as caught:
            explored(view_of(Faulty(method, fault, place)))
        return str(caught.value), type(caught.value.__cause__)

    quick = error()
    monkeypatch.setattr(TurnView, "has_own_methods", False)
    assert quick == error()


class FaultyOnce(Faulty):
    """Its method goes wrong on the first call only."""

    is_spent = False

    def _given(self, method, state, usual):
        if self.is_spent or (method, state) != (self.method, self.place):
            return usual
        vars(self)["is_spent"] = True
        return super()._given(method, state, usual)


@pytest.mark.parametrize("place", [45, 5])
@pytest.mark.parametrize(("method", "fault"), [(name, n) for name, each in FAULTS.items() for n in range(len(each))])
def test_a_fault_that_does_not_recur_is_reported(method, fault, place):
    with pytest.raises(pp.RulesError, match="FaultyOnce"):
        explored(view_of(FaultyOnce(method, fault, place)))


class Spent(pp.Game):
    """In one state, `moves` gives a generator that fails, and that has no moves left after that."""

    players = 1

    def __init__(self, place):
        self.place, self.kept = place, (1 // each for each in (1, 0))

    def start(self):
        return 50

    def moves(self, state):
        return self.kept if state == self.place else range(max(state - 1, 0), state)

    def payoffs(self, state):
        return (state,)


@pytest.mark.parametrize("place", [45, 5])
def test_a_generator_that_has_failed_does_not_end_the_game(place):
    with pytest.raises(pp.RulesError, match=r"failed at first \(ZeroDivisionError") as caught:
        pp.solve(Spent(place))
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(pp.RulesError, match="failed at first"):
        flat_ends(view_of(Spent(place)), [0, place])


@pytest.mark.parametrize("place", [45, 5])
def test_a_generator_that_has_failed_does_not_end_a_partizan_game(place):
    kept = (1 // each for each in (1, 0))

    class Row(pp.PartizanGame):
        def start(self):
            return 50

        def moves(self, state, player):
            return kept if (state, player) == (place, place % 2) else range(max(state - 1, 0), state)

    with pytest.raises(pp.RulesError, match="ZeroDivisionError"):
        explored(view_of(Row()))


def test_a_state_whose_moves_are_an_array_is_over_only_if_that_is_empty():
    class Arrays(Spent):
        def moves(self, state):
            return np.arange(state)

    assert [flat_ends(view_of(Arrays(0)), [state]) for state in range(3)] == [([0], [0]), None, None]


class LateRepeat(pp.Game):
    """Its moves are equal in every state, but in the last one they are two that differ."""

    players = 1

    def start(self):
        return 50

    def moves(self, state):
        return (1, 1 if state > 1 else True) if state else ()

    def play(self, state, move):
        return state - 1

    def rewards(self, state, move, after):
        return (move is True,)


def test_repeated_moves_are_checked_in_every_state():
    with pytest.raises(pp.RulesError, match=r"moves\(1\) gave 1 and True"):
        explored(view_of(LateRepeat()))


@pytest.mark.parametrize("kind", KINDS)
def test_values_and_policies_are_those_found_through_the_view(kind, monkeypatch):
    def answers():
        solution = pp.solve(drawn(kind, 2), backend="python")
        return [(state, solution.value(state), solution.policy(state)) for state in solution.states()[::5]]

    quick = answers()
    for view in TurnView, ImpartialView:
        monkeypatch.setattr(view, "has_own_methods", False)
    assert quick == answers()


@pytest.mark.parametrize(
    ("function", "counts"),
    [
        (lambda: 0, [0]),
        (lambda a, b=1: 0, [1, 2]),
        (lambda a, /, *rest: 0, [1, 2, 3]),
        (lambda a, **others: 0, [1]),
        (lambda a, *, key: 0, []),
        (Drawn(0).play, [2]),
        (Drawn(0)._draw, [0, 1, 2, 3]),
    ],
)
def test_the_arguments_that_a_function_takes_are_counted(function, counts):
    assert [count for count in range(4) if takes(function, count)] == counts
