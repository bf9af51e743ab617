"""State graphs against the rules and a query of each state, both when they are walked and when they are read."""

import io
import math
from collections import Counter
from fractions import Fraction

import networkx as nx
import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.cgt import sums
from perfectplay.errors import NoRemotenessWarning
from perfectplay.results import graphs, state_graph, table_batch
from perfectplay.results.dense_table import DenseTable
from perfectplay.runtime import progress
from perfectplay.runtime.progress import Monitor
from perfectplay.solution import oracle_of
from perfectplay.solvers.dense import solver
from support.tables import Token, random_game, random_successors


@pytest.fixture
def reads(monkeypatch):
    """Lets tables of any size be read in batches, and gives whether each attempt at that succeeded."""
    monkeypatch.setattr(state_graph, "ALWAYS_WALKED", 0)
    attempts, read = [], state_graph._read

    def recorded(*arguments):
        attempts.append((explored := read(*arguments)) is not None)
        return explored

    monkeypatch.setattr(state_graph, "_read", recorded)
    return attempts


def walked(solution, depth=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(state_graph, "ALWAYS_WALKED", math.inf)
        return solution.graph(depth)


def typed(thing):
    if isinstance(thing, dict):
        return [(typed(key), typed(value)) for key, value in thing.items()]
    return type(thing), list(map(typed, thing)) if isinstance(thing, list | tuple) else repr(thing)


def contents(graph):
    """Return all that a graph holds, in order and with its types."""
    return typed([graph.graph, list(graph.nodes.items()), list(graph.edges.items()), list(graph.in_edges)])


def facts_by_queries(solution, state):
    try:
        names = "value", "outcome", "remoteness", "grundy", "best_moves"
        return {name: getattr(solution, name)(state) for name in names}
    except pp.UnsolvableError:
        return {"value": None, "outcome": None, "remoteness": None, "grundy": None, "best_moves": []}


def graph_by_queries(game, solution, starts, depth):
    view, graph = oracle_of(solution).view, nx.DiGraph(cut_at=None)
    depths, edges = dict.fromkeys(starts, 0), {}
    for state in (queue := list(depths)):
        mover, facts = view.turn(state), facts_by_queries(solution, state)
        graph.add_node(state, label=game.show(state), mover=mover, cut=False, **facts, depth=depths[state])
        for move, option in {option.move: option for option in view.expand(state).options}.items():
            for chance, after in zip(view.numbers.probabilities[option.probabilities], option.states, strict=True):
                if after not in depths and depths[state] == depth:
                    graph.nodes[state]["cut"], graph.graph["cut_at"] = True, depth
                    continue
                if after not in depths:
                    depths[after] = depths[state] + 1
                    queue.append(after)
                edges.setdefault((state, after), Counter())[move] += Fraction(chance)
    for (state, after), chances in edges.items():
        facts = graph.nodes[state]
        moves = {move: chance if solution.exact else float(chance) for move, chance in chances.items()}
        labels = ["chance" if facts["mover"] == pp.CHANCE else game.describe(state, move) for move in moves]
        graph.add_edge(state, after, moves=moves, labels=labels, best=any(m in facts["best_moves"] for m in moves))
    return graph


def assert_as_queried(game, solution, starts, reads):
    for depth in (None, 0, 1, 3):
        graph, expected = solution.graph(depth), graph_by_queries(game, solution, starts, depth)
        assert graph.graph == expected.graph and list(graph.nodes.items()) == list(expected.nodes.items())
        assert list(graph.edges.items()) == list(expected.edges.items())
        assert contents(graph) == contents(walked(solution, depth))
    assert reads and all(reads)


@pytest.mark.parametrize("seed", range(40))
def test_random_games(seed, reads):
    players, starts = 1 + seed % 3, [4, 1] if seed % 2 else []
    game = random_game(seed, players=players, cycles=seed % 5 > 1, chance=seed % 4 > 1, rewards=seed % 7 > 3, size=9)
    try:
        solution = pp.solve(game, starts=starts, exact=seed % 11 > 3)
    except pp.UnsolvableError:
        game = random_game(seed, players=players, cycles=False, chance=True, rewards=True, size=9)
        solution = pp.solve(game, starts=starts)
    assert_as_queried(game, solution, [game.start(), *starts], reads)


@pytest.mark.parametrize("seed", range(12))
def test_random_impartial_games(seed, reads):
    game = Token(random_successors(seed, cycles=seed % 2), seed % 3 == 0)
    assert_as_queried(game, pp.solve(game), [game.start()], reads)


@frozen
class Climb(pp.Game):
    """It has turns of chance, a repeated move, two moves to one state, and two branches of one move to one state."""

    n: int = 40

    def start(self):
        return self.n, 0

    def turn(self, state):
        return pp.CHANCE if state[0] % 5 == 4 else state[1]

    def moves(self, state):
        return (2, 1, 2, 3) if state[0] else ()

    def transitions(self, state, move):
        left, mover = state
        steps = (1, 2, 1, 3) if move is None else (move, 1, 1, move)
        return [(0.25, (max(left - step, 0), 1 - mover)) for step in steps]

    def payoffs(self, state):
        return (0, 1) if state[1] == 0 else (1, 0)

    def show(self, state):
        return f'<{state[0]}> & "é"\n{state[1]}'

    def describe(self, state, move):
        return f"{move} of {state[0]}" if move < 3 else ""


@pytest.mark.quick_cases("graph")
@pytest.mark.parametrize("kind", ["graph", "dense", "saved"])
def test_moves_that_are_listed_in_machine_code(kind, reads, monkeypatch, tmp_path):
    monkeypatch.setattr(table_batch, "WORTH_COMPILING", 1)
    monkeypatch.setattr(table_batch, "_GAIN_FROM_A_GRAPH", 0)
    if kind == "dense":
        monkeypatch.setattr(solver, "SAMPLE_WORK", 200)
        monkeypatch.setattr(solver, "SLOW_RULES_SECONDS", math.inf)
    game = Climb(300 if kind == "dense" else 40)
    solution, start = pp.solve(game, backend="compiled", exact=kind != "dense"), game.start()
    assert isinstance(oracle_of(solution).table, DenseTable) == (kind == "dense")
    if kind == "saved":
        solution.save(tmp_path / "climb.pp")
        solution = pp.load(tmp_path / "climb.pp", game, origin=(start := (30, 1)))
    assert_as_queried(game, solution, [start], reads)


def test_a_shallow_graph_visits_only_what_it_shows(reads, monkeypatch):
    solution, visits, visit = pp.solve(Climb(400), exact=False, backend="python"), [], state_graph.Walk.visit
    monkeypatch.setattr(state_graph.Walk, "visit", lambda walk, number: visits.append(number) or visit(walk, number))
    assert len(solution.graph(4)) == len(visits) and not reads
    visits.clear()
    deep = solution.graph(100)
    assert len(visits) <= len(solution) / 8 < len(deep) < len(solution) and reads == [True]
    assert contents(deep) == contents(walked(solution, 100))


@frozen
class Picking(pp.ImpartialGame):
    """Its numbers collide in a hash table, so the order of a set depends on how it was made."""

    def start(self):
        return frozenset((32, 8, 24, 0, 16))

    def moves(self, left):
        return [left - {each} for each in left]


def test_states_that_hold_sets_are_shown_as_the_rules_made_them(reads):
    solution = pp.solve(Picking(), backend="compiled")
    assert contents(solution.graph()) == contents(walked(solution)) and reads == [False]


@frozen
class Unordered(pp.ImpartialGame):
    def start(self):
        return 60

    def moves(self, heap):
        return {heap - take for take in (17, 1, 9, 2) if take <= heap}


@pytest.mark.slow
def test_moves_from_a_set_are_in_the_order_that_the_interpreter_gives(reads, monkeypatch):
    monkeypatch.setattr(table_batch, "WORTH_COMPILING", 1)
    assert_as_queried(Unordered(), pp.solve(Unordered(), backend="compiled"), [60], reads)


def test_progress_is_reported(monkeypatch):
    monkeypatch.setattr(progress, "INTERVAL", 0)
    stages = []
    pp.solve(Climb()).graph(progress=lambda stage, done, total: stages.append(stage))
    assert {"exploring", "building the graph"} <= set(stages)


@pytest.mark.parametrize("game", [pp.make("kayles", heaps=11), pp.make("domineering", rows=3, columns=4)])
def test_a_sum_has_the_remoteness_of_all_its_nodes_or_of_none(game, monkeypatch):
    expected = dict(pp.solve(game).graph().nodes("remoteness"))
    assert None not in expected.values()
    monkeypatch.setattr(sums, "_MOST_FOR_A_QUICK_ANSWER", 5)
    solution, shown = pp.solve(game), len(pp.solve(game).graph(1))
    monkeypatch.setattr(sums, "_MOST_BESIDE_SHOWN", len(expected) - shown)
    assert dict(solution.graph(1).nodes("remoteness")).items() < expected.items()
    monkeypatch.setattr(sums, "_MOST_BESIDE_SHOWN", 0)
    assert dict(solution.graph().nodes("remoteness")) == expected
    with pytest.warns(NoRemotenessWarning) as caught:
        graph = solution.graph(1)
    assert caught[0].filename == __file__ and {facts["remoteness"] for facts in graph.nodes.values()} == {None}


def test_only_graphml_needs_the_whole_sum(cli, tmp_path):
    assert "remoteness" not in cli("graph nim heaps=300,200,100 --depth 0").err
    path = tmp_path / "nim.graphml"
    assert "remoteness is left out" in cli(f"graph nim heaps=300,200,100 --depth 0 -o {path}").err
    assert "remoteness" not in path.read_text()


def test_a_best_response_in_an_impartial_game_has_values_by_seat():
    graph = pp.best_response(pp.make("subtraction", n=4, takes=(1, 2), misere=True), 0, [None, "first"]).graph()
    ends = [facts for node, facts in graph.nodes.items() if not graph.out_degree(node)]
    assert {(facts["mover"], facts["value"]) for facts in ends} == {(0, (1, -1)), (1, (-1, 1))}


@pytest.mark.parametrize("game, depth", [(Climb(9), None), (Climb(9), 2), (pp.make("nim"), 1), (Climb(0), None)])
def test_graphml_is_what_networkx_would_write(game, depth):
    solution = pp.solve(game)
    oracle, graph = oracle_of(solution), solution.graph(depth)
    text = "\n".join(graphs._graphml(state_graph.state_graph(oracle, depth, None, Monitor()), oracle))
    read = nx.read_graphml(io.BytesIO(text.encode()))
    for name in ("label", "outcome", "remoteness", "grundy", "depth", "cut"):
        assert typed([fact for _, fact in read.nodes(name)]) == typed([fact for _, fact in graph.nodes(name)])
    names = dict(zip(graph, read, strict=True))
    assert list(read.edges.data("best")) == [(names[a], names[b], best) for a, b, best in graph.edges.data("best")]
    assert text.splitlines()[1:] == list(nx.generate_graphml(read))


def test_a_long_label_is_cut_into_strings_that_graphviz_can_read():
    pieces = graphs._quoted("&" * 7_000 + "😀" * 7_000).split(" + ")
    assert max(len(piece.encode()) for piece in pieces) < 16_384
    assert "".join(piece[1:-1] for piece in pieces) == "&amp;" * 7_000 + "😀" * 7_000
