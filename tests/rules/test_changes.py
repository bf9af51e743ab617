"""A result is never mixed with rules that have changed since, as they do in a notebook."""

import collections
import copy
import functools
import math
import pickle
import sys
import types

import networkx as nx
import numpy as np
import pytest
import sympy

import perfectplay as pp
from perfectplay.rules import changes
from perfectplay.rules.dependencies import MANY_ROWS, Dependencies

NOTEBOOK = """
class Pick(pp.Game):
    players = 1
    shared = 1

    def __init__(self):
        self.own, self.table, self.limit = 1, [[1]], 0

    @functools.cached_property
    def cached(self):
        return [1]

    def start(self):
        return self.limit

    def moves(self, state):
        return ["a", "b"] if state == 0 else []

    def play(self, state, move):
        return 1

    def rewards(self, state, move, after):
        return ({prize} if move == "a" else 2,)

def helper(amount=1):
    return amount

def counted():
    DICT["calls"] += 1
    return DICT["a"]

def tallied():
    TALLY.own += 1
    return 1

def enclosing():
    amount = 1
    def change():
        nonlocal amount
        amount = 5
    return (lambda: amount), change

@functools.cache
def remembered():
    return PRIZE

PRIZE, UNRELATED, LIST, DICT, SET, ARRAY = 1, 1, [1], dict(a=1, calls=0), set([1]), np.ones(2, int)
DEFAULTS, SETTINGS, GRAPH = collections.defaultdict(int), types.SimpleNamespace(prize=1), nx.DiGraph([(0, 1)])
LARGE, CHAIN, TALLY = [1] * 5000, collections.ChainMap(dict(a=1)), types.SimpleNamespace(own=0)
closure, change_closure = enclosing()
game = Pick()
"""

CHANGES = {
    "PRIZE": "PRIZE = 5",
    "LIST[0]": "LIST[0] = 5",
    "DICT['a']": "DICT['a'] = 5",
    "max(SET)": "SET.add(5)",
    "min(LIST)": "min = lambda _: 5",
    "int(ARRAY[1])": "ARRAY[1] = 5",
    "DEFAULTS[3] + 1": "DEFAULTS[3] = 4",
    "SETTINGS.prize": "SETTINGS.prize = 5",
    "len(GRAPH[0])": "GRAPH.add_edges_from((0, k) for k in range(5))",
    "self.own": "game.own = 5",
    "getattr(self, 'o' + 'wn'.lower())": "game.own = 5",
    "self.table[0][0]": "game.table[0][0] = 5",
    "self.cached[0]": "game.cached[0] = 5",
    "self.shared": "game.shared = 5",
    "Pick.shared": "Pick.shared = 5",
    "closure()": "change_closure()",
    "helper()": "def helper(): return 5",
    "remembered()": "PRIZE = 5",
    "LARGE[7]": "LARGE[7] = 5",
    "CHAIN['a']": "CHAIN['a'] = 5",
    "counted()": "DICT['a'] = 5",
    "tallied() * self.own": "game.own = 5",
    "1": "Pick.rewards = lambda *_: (5,)",
}
QUERIES = ("best_moves", "move_values", "policy", "line", "stats", "frame", "graph", "_repr_html_")


@pytest.fixture
def notebook(monkeypatch):
    def opened(prize):
        module = types.ModuleType("notebook")
        monkeypatch.setitem(sys.modules, "notebook", module)
        names = vars(module)
        names.update(pp=pp, np=np, nx=nx, functools=functools, collections=collections, types=types)
        exec(NOTEBOOK.format(prize=prize), names)
        return names["game"], lambda cell: exec(cell, names)

    return opened


@pytest.mark.parametrize("is_asked_before", [False, True])
@pytest.mark.parametrize("prize", CHANGES)
def test_a_change_is_an_error_where_it_would_matter(notebook, prize, is_asked_before):
    game, run = notebook(prize)
    solution = pp.solve(game)
    if is_asked_before:
        assert [solution.move_values() for _ in range(10)] == [{"a": (1,), "b": (2,)}] * 10
    run(CHANGES[prize])
    assert (solution.value(), len(solution)) == ((2,), 2)
    for query in QUERIES:
        with pytest.raises(pp.RulesError, match=r"has changed since the solve.*Pick.*solve again"):
            getattr(solution, query)()
    with pytest.raises(pp.RulesError, match="has changed"):
        pp.evaluate(game, [solution])
    assert pp.solve(game).value() == (5,)


@pytest.mark.parametrize(
    "cell",
    ["UNRELATED = 5", "PRIZE = 1", "LIST = [1]", "game.limit = 3", "own = 5", "DEFAULTS[9]", "pp.solve(game)"],
)
def test_other_changes_do_no_harm(notebook, cell):
    game, run = notebook("PRIZE * LIST[0] * self.own + DEFAULTS[state]")
    solution = pp.solve(game)
    run(cell)
    assert solution.move_values() == {"a": (1,), "b": (2,)}


def test_putting_the_value_back_is_enough_even_behind_a_cache(notebook):
    game, run = notebook("remembered()")
    first = pp.solve(game)
    run("PRIZE = 5; pp.solve(game); PRIZE = 1")
    assert first.move_values() == {"a": (1,), "b": (2,)}


def test_verifying_accepts_a_change_that_leaves_the_results_true(notebook):
    game, run = notebook("PRIZE")
    solution = pp.solve(game)
    run("PRIZE = 0")
    solution.verify()
    assert solution.move_values() == {"a": (0,), "b": (2,)}


def test_copies_and_loaded_solutions_are_watched(notebook, tmp_path):
    game, run = notebook("PRIZE")
    (solution := pp.solve(game)).save(tmp_path / "saved")
    others = [copy.deepcopy(solution), pp.load(tmp_path / "saved", game), pp.best_response(game, 0)]
    run("PRIZE = 5")
    for other in others:
        with pytest.raises(pp.RulesError, match="`PRIZE` has changed"):
            other.best_moves()


class Takes(pp.ImpartialGame):
    takes = (1, 2)

    def start(self):
        return 2000

    def moves(self, heap):
        return [heap - take for take in self.takes if take <= heap]


def test_values_stay_at_hand_after_a_loop_over_an_attribute():
    game = Takes()
    solution = pp.solve(game)
    game.takes = (1,)
    assert (solution.outcome(4), solution.grundy(5), solution.remoteness(4)) == ("win", 2, 3)


def test_results_that_are_worked_out_late(monkeypatch):
    class Sum(Takes):
        def parts(self, heap):
            return [heap]

    solution, mistakes, proof = pp.solve(Sum()), pp.audit(Takes(), "first"), pp.search(Takes(), origin=5)
    monkeypatch.setattr(Takes, "takes", (1, 3))
    for late in (solution.remoteness, lambda: mistakes[-1].best_moves, lambda: mistakes[-1].path):
        with pytest.raises(pp.RulesError, match="changed"):
            late()
    try:
        assert proof.best_move == 3
    except pp.RulesError as error:
        assert "`takes` has changed" in str(error)


def test_a_strategy_that_changes_after_a_best_response():
    take = 1
    response = pp.best_response(Takes(), 0, [None, lambda game, heap: max(heap - take, 0)], exact=False)
    take = 2
    with pytest.raises(pp.RulesError, match="`take` has changed"):
        response.best_moves()


def test_a_table_that_is_slow_to_check_gets_advice(notebook, monkeypatch):
    solution = pp.solve(notebook("LARGE[0]")[0])
    monkeypatch.setattr(changes, "SLOW_SECONDS", -math.ulp(0))
    with pytest.warns(UserWarning, match=r"LARGE.*a tuple"):
        assert [len(solution.line()) for _ in range(10)] == [2] * 10


def test_a_formula_is_not_solved_anew_under_other_rules():
    class Bet(pp.Game):
        players = 1

        def start(self):
            return "start"

        def moves(self, state):
            return ["bet"] * (state == "start")

        def transitions(self, state, move):
            return [(chance, "won"), (1 - chance, "lost")]

        def payoffs(self, state):
            return (prize * (state == "won"),)

    chance, prize = sympy.Symbol("p"), 4
    formula = pp.formula(Bet())
    assert formula.at(0.5) == (2,)
    prize = 6
    with pytest.raises(pp.RulesError, match="`prize` has changed"):
        formula.at(0.5)


def test_a_stale_memo_does_not_pass_a_store(notebook, tmp_path):
    game, run = notebook("DICT.setdefault('prize', PRIZE)")
    pp.solve(game).save(tmp_path / "saved")
    run("PRIZE = 5")
    with pytest.raises(pp.StoreError, match="what `DICT` holds is from before"):
        pp.load(tmp_path / "saved", game)


PRIZES = {"a": 1, "b": 2}


class Prizes(pp.Game):
    players, weight = 1, 1

    def start(self):
        return "choosing"

    def moves(self, state):
        return list(PRIZES) if state == "choosing" else []

    def payoffs(self, state):
        return (self.weight * PRIZES[state],)


class Doors(Prizes):
    def moves(self, state):
        return ["left", "right"] if state == "choosing" else []

    def play(self, state, move):
        return list(PRIZES)[move == "right"]


@pytest.mark.parametrize("query", ["best_moves", "policy", "move_values", "line"])
def test_a_pickled_solution_is_not_mixed_with_other_rules(monkeypatch, query):
    """A spawned process has the module's first values, and not those that its parent has set."""
    solution = pp.solve(Doors())
    sent = pickle.dumps(solution)
    assert getattr(pickle.loads(sent), query)() == getattr(solution, query)()
    monkeypatch.setitem(globals(), "PRIZES", {"b": 2, "a": 1})
    # Every state keeps its value, so the solution is one of the new rules too.
    assert getattr(pickle.loads(sent), query)() == getattr(pp.solve(Doors()), query)()
    monkeypatch.setitem(globals(), "PRIZES", {"b": 2, "a": 3})
    with pytest.raises(pp.StoreError, match="other rules"):
        getattr(pickle.loads(sent), query)()


def test_a_pickled_solution_follows_moves_that_are_listed_in_another_order(monkeypatch):
    sent = pickle.dumps(pp.solve(Prizes()))
    monkeypatch.setitem(globals(), "PRIZES", {"b": 2, "a": 1})
    assert pickle.loads(sent).policy() == {"b": 1}


class Places(Prizes):
    def play(self, state, move):
        return list(PRIZES).index(move)

    def payoffs(self, state):
        return (list(PRIZES.values())[state],)


def test_a_pickled_solution_sees_moves_that_were_renamed(monkeypatch):
    sent = pickle.dumps(pp.solve(Places()))
    monkeypatch.setitem(globals(), "PRIZES", {"b": 5, "a": 1})
    with pytest.raises(pp.StoreError, match="other rules"):
        pickle.loads(sent).policy()


def test_a_large_pickled_solution_is_verified_only_if_its_rules_may_differ(monkeypatch):
    sent = pickle.dumps(pp.solve(pp.make("tic-tac-toe")))
    monkeypatch.setattr(pp.Solution, "verify", lambda self: pytest.fail("the rules are the same"))
    assert len(pickle.loads(sent).best_moves()) == 9


def test_a_pickled_formula_is_not_mixed_with_other_rules(monkeypatch):
    game = Prizes()
    game.weight = sympy.Symbol("p")
    sent = pickle.dumps(pp.formula(game))
    assert pickle.loads(sent).at("1/2") == (1,)
    monkeypatch.setitem(PRIZES, "a", 3)
    with pytest.raises(pp.RulesError, match="differ from those in the process"):
        pickle.loads(sent).at("1/2")


def test_a_pickled_audit_is_not_printed_with_other_rules(monkeypatch):
    received = pickle.loads(pickle.dumps(pp.audit(Prizes(), "first")))
    assert "1 mistake" in str(received)
    monkeypatch.setitem(PRIZES, "a", 3)
    with pytest.raises(pp.RulesError, match="`PRIZES` has changed"):
        str(received)


@pytest.mark.parametrize("exact", [True, False])
def test_a_pickled_best_response_is_not_mixed_with_other_rules(monkeypatch, exact):
    sent = pickle.dumps(pp.best_response(Places(), 0, exact=exact))
    assert pickle.loads(sent).policy() == {"b": 1}
    monkeypatch.setitem(globals(), "PRIZES", {"b": 5, "a": 1})
    with pytest.raises(pp.StoreError, match="other rules"):
        pickle.loads(sent).policy()


class Tokens(pp.PartizanGame):
    def start(self):
        return 4

    def moves(self, heap, player):
        take = PRIZES["ab"[player]]
        return [heap - take] if take <= heap else []


def test_a_pickled_partizan_solution_is_not_mixed_with_other_rules(monkeypatch):
    solution = pp.solve(Tokens())
    sent = pickle.dumps(solution)
    assert pickle.loads(sent).move_values() == solution.move_values()
    monkeypatch.setitem(globals(), "PRIZES", {"a": 2, "b": 1})
    with pytest.raises(pp.StoreError, match="other rules"):
        pickle.loads(sent).move_values()


NAMES = [f"take {number}" for number in range(3000)]


class NamedTakes(pp.ImpartialGame):
    def start(self):
        return 1000

    def moves(self, heap):
        return NAMES[1 : min(heap, 2) + 1]

    def play(self, heap, move):
        return heap - NAMES.index(move)


def test_an_audit_sees_moves_that_were_renamed_in_a_large_list(monkeypatch):
    monkeypatch.setitem(globals(), "NAMES", NAMES.copy())
    mistakes = pp.audit(NamedTakes(), "first")
    assert (len(mistakes), mistakes[-2].move) == (333, "take 1")
    NAMES[1], NAMES[2] = NAMES[2], NAMES[1]
    with pytest.raises(pp.RulesError, match="`NAMES` has changed"):
        _ = mistakes[-1].move


@pytest.mark.parametrize("rows", [20, MANY_ROWS])
@pytest.mark.parametrize(
    "change",
    [
        lambda table: table[7][0].append(0),
        lambda table: table[7][1].add(0),
        lambda table: table[6][0].append(table[7][0].pop()),
        lambda table: table[7][0].__setitem__(0, 5),
    ],
)
def test_a_change_to_one_row_of_a_large_table(rows, change):
    table = tuple(([n - 1], {n - 1}) for n in range(rows))

    class Path(pp.ImpartialGame):
        def start(self):
            return 7

        def moves(self, n):
            return [*table[n][0], *table[n][1]] if n else []

    reached = Dependencies(Path())
    assert len(reached.containers) == (1 if rows == MANY_ROWS else 2 * len(table))
    assert {6} in reached.keyed_tables()
    solution = pp.solve(Path())
    assert solution.best_moves() == [6]
    change(table)
    with pytest.raises(pp.RulesError, match="`table` has changed"):
        solution.best_moves()


@pytest.mark.parametrize(
    "reader",
    [
        lambda table: lambda n, rows=table: rows[n],
        lambda table: lambda n, *, rows=table: rows[n],
        lambda table: functools.partial(lambda rows, n: rows[n], table),
        lambda table: functools.partial(lambda n, rows: rows[n], rows=table),
        lambda table: table.__getitem__,
    ],
)
def test_a_change_to_a_large_table_that_is_a_bound_argument(reader):
    table = tuple([n - 1] if n else [] for n in range(MANY_ROWS))
    row_of = reader(table)

    class Path(pp.ImpartialGame):
        def start(self):
            return 7

        def moves(self, n):
            return row_of(n)

    solution = pp.solve(Path())
    table[7].append(1)
    with pytest.raises(pp.RulesError, match="has changed"):
        solution.move_values()


def test_a_large_table_may_hold_itself():
    table = [[n] for n in range(MANY_ROWS)]
    for row in table:
        row.append(table)
    assert len(Dependencies(None, (), [table]).containers) == 2
