"""The `table` command and `Solution.states(outcome=...)`, against a query of each state."""

import csv
import io
import json
import random
from contextlib import redirect_stdout
from decimal import Decimal
from fractions import Fraction

import pytest
from attrs import frozen

import perfectplay as pp
from perfectplay.cgt import sums
from perfectplay.results import listing, table_batch, table_values
from perfectplay.results.batch import Batch
from perfectplay.results.chart import chart_of
from perfectplay.results.conditions import conditions_of, typed_conditions
from perfectplay.results.output import Request, emit
from perfectplay.results.reports import NO_FINITE_TOTAL, legal_moves, move_reports, state_report
from perfectplay.results.state_table import table_of
from perfectplay.results.table import GraphTable
from perfectplay.runtime.formatting import exact_text
from perfectplay.runtime.progress import Monitor
from perfectplay.solution import oracle_of
from support.tables import Token, random_game, random_successors, table

OUTCOMES = ("win", "loss", "draw")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(table_batch, "_FIRST_STREAMED", 2)


@pytest.fixture
def routes(monkeypatch):
    """Makes machine code always pay, and gives the names of the ways in which moves were found."""
    monkeypatch.setattr(table_batch, "WORTH_COMPILING", 0)
    monkeypatch.setattr(table_batch, "_HASHED_PER_STATE", 10**9)
    taken = set()

    def note(name):
        route = getattr(table_batch, name)
        monkeypatch.setattr(table_batch, name, lambda *arguments: taken.add(name) or route(*arguments))

    for name in ("moves_in_graph", "moves_as_recorded", "moves_relisted"):
        note(name)
    monkeypatch.setattr(Batch.best_moves, "func", lambda batch: pytest.fail("it asked the oracle"))
    return taken


def printed(solution, form, is_wide=False, limit=None, **where):
    oracle = oracle_of(solution)
    with redirect_stdout(io.StringIO()) as out:
        request = Request(game=oracle.view.game_as_given, format=form, limit=limit)
        emit(table_of(oracle, typed_conditions(where), is_wide), request)
    return out.getvalue()


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text), strict=True))


def assert_as_queried(solution, is_wide=True):
    oracle = oracle_of(solution)
    view, states = oracle.view, list(oracle.each_state())
    reports, text = [state_report(oracle, state) for state in states], printed(solution, "json")
    assert text == json.dumps(json.loads(text) | {"rows": [report.json() for report in reports]}, indent=2) + "\n"
    for report, row in zip(reports, rows_of(printed(solution, "csv", is_wide)), strict=True):
        values = [cell for name, cell in row.items() if name == "value" or name.startswith("player ")]
        assert (row["state"], values) == (report.text, list(map(exact_text, report.value)))
        for name in ("outcome", "remoteness", "grundy"):
            assert row.get(name, "") == ("" if (fact := getattr(report, name)) is None else str(fact))
        if not oracle.is_simultaneous:
            assert row["best moves"] == ("; ".join(report.best_moves) if report.is_finite else NO_FINITE_TOTAL)
        if is_wide:
            seat = report.mover if oracle.has_movers else 0
            moves = move_reports(oracle, report.state) if report.is_finite else []
            cells = {name[6:]: cell.removeprefix("'") for name, cell in row.items() if name.startswith("move: ")}
            assert cells.keys() >= {move.text for move in legal_moves(view, report.state)}
            assert {name: cell for name, cell in cells.items() if cell} == {
                move.text: exact_text(move.value[seat]) for move in moves
            }
    if oracle.has_outcomes:
        for outcome in OUTCOMES:
            wanted = [report.state for report in reports if report.outcome == outcome]
            assert list(solution.states(outcome)) == wanted
    if not oracle.is_by_parts:
        numbers = (batch := next(table_batch.batches(oracle, Monitor()))).numbers
        assert listed(batch.branches) == listed(Batch(oracle, numbers).branches)


def listed(arrays):
    return [array.tolist() for array in arrays]


@pytest.mark.parametrize("seed", range(40))
def test_random_games(routes, seed):
    draw = random.Random(seed)
    players, (cycles, chance, rewards, exact) = draw.randint(1, 3), (draw.random() < 0.5 for _ in range(4))
    game = random_game(seed, players=players, cycles=cycles, chance=chance, rewards=rewards, zero_sum=players == 2)
    assert_as_queried(pp.solve(game, starts=range(len(game.options)), exact=exact))
    assert routes == {"moves_in_graph"}


@pytest.mark.parametrize("seed", range(8))
def test_random_impartial_games(routes, seed):
    assert_as_queried(pp.solve(Token(random_successors(seed, cycles=seed % 2), misere=seed > 5)))
    assert routes == {"moves_in_graph"}


@frozen
class Counters(pp.ImpartialGame):
    """Its moves are sets, which print in an order that depends on how they were made."""

    def start(self):
        return frozenset(range(0, 48, 8))

    def moves(self, left):
        return [left - {each} for each in left]


@frozen
class Steps(pp.Game):
    """It repeats a move, and may list True in place of 1 in one state."""

    odd: bool = False

    def start(self):
        return 900, 0

    def turn(self, state):
        return state[1]

    def moves(self, state):
        return [] if state[0] < 2 else [True if self.odd and state[0] == 777 else 1, 2, 2]

    def play(self, state, move):
        return state[0] - move, 1 - state[1]

    def payoffs(self, state):
        return (state[0], pp.Rational(1, 3)) if state[1] else (-1, state[0])


class Demand(pp.Game):
    """Its moves have so many branches that the order in which floats are added shows."""

    players = 1

    def start(self):
        return 0, 0

    def moves(self, state):
        return range(2) if state[0] < 3 else ()

    def transitions(self, state, lots):
        return [(1 / 23, (state[0] + 1, (state[1] + lots + 3 * sold) % 29)) for sold in range(23)]

    def rewards(self, state, lots, after):
        return (after[1] / 7 - lots,)


COMPILED = {
    "floats": (Demand(), False, "moves_as_recorded"),
    "fractions": (pp.make("duel", n=4), True, "moves_as_recorded"),
    "canonical": (pp.make("connect-four", width=3, height=3, mirror=True), True, "moves_as_recorded"),
    "cycles": (pp.make("chopsticks"), True, "moves_as_recorded"),
    "discount": (pp.discounted(pp.make("divisor", n=30), pp.Rational(1, 2)), True, "moves_as_recorded"),
    "repeats": (Steps(), True, "moves_as_recorded"),
    "bools": (Steps(odd=True), True, "moves_relisted"),
    "sets": (Counters(), True, "moves_relisted"),
    "no finite total": (
        table(1, [[0, 1, 3], [0, (1, (-1,)), (2, (-2,))], [0, (2, (-1,))], (1,)]),
        True,
        "moves_as_recorded",
    ),
}


@pytest.mark.quick_cases("floats", "sets")
@pytest.mark.parametrize("name", COMPILED)
def test_machine_code_in_memory_and_on_a_store(routes, tmp_path, name):
    game, exact, route = COMPILED[name]
    is_wide = name != "canonical"
    assert_as_queried(pp.solve(game, exact=exact, backend="compiled"), is_wide)
    pp.solve(game, exact=exact, backend="compiled", store=tmp_path / "store")
    routes.clear()
    assert_as_queried(pp.load(tmp_path / "store", game), is_wide)
    assert routes == {route}


@pytest.mark.slow
def test_the_rewards_of_earlier_batches_are_dropped(routes, monkeypatch, tmp_path):
    monkeypatch.setattr(listing, "_MOST_NEW_NUMBERS", -1)
    views, listed_by = set(), listing.MoveLister.listing

    def noted(lister, rows):
        views.add((found := listed_by(lister, rows)).view)
        return found

    monkeypatch.setattr(listing.MoveLister, "listing", noted)
    pp.solve(Demand(), exact=False, backend="compiled", store=tmp_path / "store")
    stored = pp.load(tmp_path / "store", Demand())
    printed(stored, "csv")
    assert len(views) > 1
    assert_as_queried(stored)


@frozen
class TwoHeaps(pp.ImpartialGame):
    n: int

    def start(self):
        return self.n, self.n

    def moves(self, heaps):
        a, b = heaps
        return [(a - i, b - j) for i, j in ((1, 0), (0, 1), (1, 1), (2, 0)) if i <= a and j <= b]


@pytest.mark.slow
def test_a_dense_table_on_both_sides_of_compiling():
    solution = pp.solve(TwoHeaps(700))
    oracle = oracle_of(solution)
    assert type(oracle.table).__name__ == "DenseTable"
    count = 3 * table_batch.WORTH_COMPILING
    wanted = [state_report(oracle, state).json() for state in solution.states()[:count]]
    assert json.loads(printed(solution, "json", limit=count))["rows"] == json.loads(json.dumps(wanted))
    losses = solution.states("loss")
    assert len(losses) == solution.stats().outcomes["loss"]
    assert {solution.outcome(state) for state in losses[::97]} == {"loss"}


class Fan(pp.Game):
    """Its states have two moves each, but those of the last layer have sixty."""

    players = 1

    def start(self):
        return 0, 0

    def moves(self, state):
        return range(2 if state[0] < 9 else 60 if state[0] == 9 else 0)

    def play(self, state, move):
        return (state[0] + 1, 2 * state[1] + move) if state[0] < 9 else (10, move)

    def payoffs(self, state):
        return (0,)


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_batch_has_few_moves_where_the_branching_grows(monkeypatch, tmp_path, is_stored):
    monkeypatch.setattr(table_batch, "_MOST_STREAMED", 200)
    monkeypatch.setattr(table_batch, "_STATES_WEIGHED", 10)
    solution = pp.solve(Fan(), backend="python", store=tmp_path / "store" if is_stored else None)
    streamed = list(table_batch.streamed_batches(oracle_of(solution), Monitor()))
    assert [state for batch in streamed for state in batch.states] == list(solution.states())
    assert max(map(len, streamed)) > 100
    assert max(len(batch.best_moves.owner) for batch in streamed) < 200 * table_batch._USUAL_BRANCHES + 10 * 60


@pytest.mark.parametrize("game", [pp.make("goofspiel", cards=2), pp.make("kayles", heaps=7), pp.make("nim")], ids=repr)
def test_simultaneous_games_and_sums(game):
    assert_as_queried(pp.solve(game), is_wide=not isinstance(game, pp.HeapGame))


def test_heaps_above_one_that_is_too_large_are_not_explored(monkeypatch):
    monkeypatch.setattr(sums, "_MOST_FOR_A_QUICK_ANSWER", 60)
    explored, solve = [], sums.solve_in_memory
    monkeypatch.setattr(sums, "solve_in_memory", lambda *given: explored.append(given[1]) or solve(*given))
    game = pp.make("kayles", heaps=20)
    cells = [row["remoteness"] for row in rows_of(printed(pp.solve(game), "csv"))]
    assert len(explored) == 1 + cells.index("") + 1  # The start, and each heap up to the first that is too large.
    alone = (oracle_of(pp.solve(game)).remoteness((heap,), if_quick=True) for heap in range(1, 21))
    assert cells == ["" if moves is None else str(moves) for moves in alone]


def test_a_table_of_parts_notes_that_it_lacks_a_remoteness(cli, monkeypatch):
    monkeypatch.setattr(sums, "_MOST_FOR_A_QUICK_ANSWER", 60)
    assert "remoteness is left out" in cli("table kayles heaps=20").err
    assert not cli("table kayles heaps=5").err


@pytest.mark.filterwarnings("ignore:remoteness is left out")
@pytest.mark.parametrize("game", [pp.make("kayles", heaps=14), pp.make("domineering", rows=3, columns=4)])
def test_a_condition_on_the_remoteness_of_parts_is_right_or_refused(game, monkeypatch):
    solution = pp.solve(game)
    wanted = printed(solution, "csv", remoteness="3..99")
    assert 0 < len(rows_of(wanted)) < len(rows_of(printed(solution, "csv")))
    monkeypatch.setattr(sums, "_MOST_FOR_A_QUICK_ANSWER", 5)
    assert printed(pp.solve(game), "csv", remoteness="3..99") == wanted
    monkeypatch.setattr(sums, "_MOST_BESIDE_SHOWN", 0)
    with pytest.raises(pp.LimitError, match="cannot be a condition"):
        printed(solution, "csv", remoteness="3..99")
    with pytest.raises(pp.LimitError, match="cannot be a condition"):
        solution.plot("outcome", "value_0", color="value", where={"remoteness": 3})


def test_a_condition_finds_nim_values_that_take_long(monkeypatch):
    solution = pp.solve(TwoHeaps(4))
    wanted = printed(solution, "csv", grundy="2")
    monkeypatch.setattr(GraphTable, "nim_values_at", lambda *given: None)  # As in a store of a game with cycles.
    monkeypatch.setattr(GraphTable, "nim_value", lambda *given: None)
    monkeypatch.setattr(table_values, "_MOST_QUICK_NIM_VALUES", 0)
    assert {row["grundy"] for row in rows_of(printed(solution, "csv"))} == {"0", ""}
    assert rows_of(printed(solution, "csv", grundy="2")) == rows_of(wanted) != []


TEXTS = ["=1+1", " -x", "a,b", 'q"t', "up\ndown", "\x1b[0m", "日本", "-1.5", "-1/3", "@", "plain"]


@frozen
class Worded(pp.ImpartialGame):
    failure: type | None = None

    def start(self):
        return len(TEXTS) - 1

    def moves(self, n):
        return [n - 1] if n else []

    def show(self, n):
        if self.failure and n == 1:
            raise self.failure
        return TEXTS[n]

    def describe(self, n, move):
        return TEXTS[move]


def test_a_games_text_stays_text():
    solution = pp.solve(Worded())
    safe = ["'=1+1", "' -x", "a,b", 'q"t', "up\ndown", "\\x1b[0m", "日本", "-1.5", "-1/3", "'@", "plain"][::-1]
    rows = rows_of(printed(solution, "csv"))
    assert ([row["state"] for row in rows], [row["best moves"] for row in rows]) == (safe, [*safe[1:], ""])
    assert [row["state"] for row in json.loads(printed(solution, "json"))["rows"]] == TEXTS[::-1]
    assert printed(solution, "text").splitlines()[5:10] == [
        "日本     loss     6           0       \\x1b[0m",
        "\\x1b[0m  win      5           1       up",
        "                                      down",
        "",
        'up       loss     4           0       q"t',
    ]


@pytest.mark.parametrize("failure", [KeyError, StopIteration, KeyboardInterrupt])
def test_a_table_that_fails_on_the_way_does_not_look_complete(capsys, failure):
    game = Worded(failure)
    oracle, out = oracle_of(pp.solve(game)), {}
    for form in ("csv", "json", "text"):
        with pytest.raises(KeyboardInterrupt if failure is KeyboardInterrupt else pp.RulesError):
            emit(table_of(oracle), Request(game=game, format=form))
        out[form] = capsys.readouterr().out
    assert "plain" in out["csv"]
    with pytest.raises(csv.Error):
        rows_of(out["csv"])
    assert "plain" in out["json"]
    with pytest.raises(json.JSONDecodeError):
        json.loads(out["json"])
    assert "states" not in out["text"]


def test_a_limit_reads_no_later_state():
    solution = pp.solve(Worded(KeyError))
    assert [len(rows_of(printed(solution, "csv", limit=limit))) for limit in (0, 2, 9)] == [0, 2, 9]
    assert printed(solution, "json", limit=0).endswith('  "rows": []\n}\n')


def test_where(cli):
    def states(words):
        return [row["state"] for row in rows_of(cli(f"table divisor n=12 --csv {words}").out)]

    everything = states("")
    odd = [state for state in everything if int(state) % 2]
    assert states("--where outcome=loss") == states("--wide --where grundy=0") == odd
    assert states("--where outcome=loss --limit 2") == odd[:2]
    assert sorted(states("--where outcome=win --where state=3..7|12")) == ["12", "4", "6"]
    assert cli("table divisor n=12 --where outcome=loss").out.endswith("\n6 of 12 states, exact\n")


class Tosses(pp.Game):
    """It pays unless all the tosses that are left fail, so many values round to 1."""

    players = 1

    def start(self):
        return 70

    def moves(self, left):
        return ["toss"] if left > 0 else []

    def transitions(self, left, move):
        return [(0.5, -1), (0.5, left - 1)]

    def payoffs(self, left):
        return (-left,)


def test_exact_values_are_matched_exactly():
    solution, last = pp.solve(Tosses(), exact=True), 1 - pp.Rational(1, 2**70)
    for text, wanted in {"1": ["-1"], str(last): ["70"], f"{last}..2": ["70", "-1"], "0.75": ["2"]}.items():
        assert [row["state"] for row in rows_of(printed(solution, "csv", value=text))] == wanted
    for value, wanted in [(1, ["-1"]), (last, ["70"]), (Fraction(3, 4), ["2"]), (0.75, ["2"]), (range(1, 3), ["-1"])]:
        chart = chart_of(oracle_of(solution), "state", "value", "value", conditions_of({"value": value}), Monitor())
        assert list(chart.x.labels) == wanted


@pytest.mark.parametrize("exact", [True, False])
def test_a_condition_takes_decimals_and_infinite_ends(exact):
    solution = pp.solve(Tosses(), exact=exact)
    conditions = conditions_of({"value": [Decimal("0.75"), float("nan"), Decimal("0.5")]})
    assert list(chart_of(oracle_of(solution), "state", "value", "value", conditions, Monitor()).x.values) == [1, 2]
    assert [row["state"] for row in rows_of(printed(solution, "csv", value="-inf..0.6", state="1..inf"))] == ["1"]


def test_a_condition_on_a_field_that_holds_decimals_or_nan():
    (condition,) = conditions_of({"price": [Decimal("0.1"), 2]})
    values = [Decimal("0.10"), Decimal(2), Decimal("0.2"), float("nan")]
    assert [condition.accepts(value, 0) for value in values] == [True, True, False, False]
    for (ranged,) in (conditions_of({"price": range(1, 4)}), typed_conditions({"price": "1..3"})):
        assert [ranged.accepts(value, 0) for value in [*values, Decimal("sNaN")]] == [False, True, False, False, False]


def test_floats_are_matched_to_within_their_error_bound():
    game = pp.make("duel", n=4)
    exact, floats = pp.solve(game, exact=True), pp.solve(game, exact=False)
    values = {exact.value(state)[0] for state in exact.states()}
    assert any(floats.value(state)[0] != float(exact.value(state)[0]) for state in exact.states())
    for value in map(str, values):
        found, wanted = (rows_of(printed(each, "csv", value_0=value)) for each in (floats, exact))
        assert [row["state"] for row in found] == [row["state"] for row in wanted]


@pytest.mark.parametrize("form", ["", "--csv", "--json"])
@pytest.mark.parametrize(
    ("condition", "message"),
    [("outcome=win|lose", "unknown outcome 'lose'. Did you mean loss"), ("outcom=win", "unknown column 'outcom'")],
)
def test_a_wrong_condition_prints_no_table(cli, form, condition, message):
    run = cli(f"table divisor n=12 {form} --where {condition}")
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_a_table_is_empty_if_no_state_meets_the_conditions(cli):
    text, as_csv, as_json = (cli(f"table divisor n=12 {form} --where outcome=draw") for form in ("", "--csv", "--json"))
    assert text.out.endswith("best moves\n\n0 of 12 states, exact\n")
    assert (as_csv.out.count("\n"), as_json.json["rows"]) == (1, [])
    for run in (text, as_csv, as_json):
        assert (run.status, run.err) == (0, "note: no state has outcome = draw; there, outcome may be 'win', 'loss'\n")
    assert not cli("table divisor n=12 --where outcome=win --limit 0").err


class Rolls(Tosses):
    def turn(self, left):
        return pp.CHANCE if left > 0 and left % 2 else 0


def test_conditions_on_the_mover(cli):
    rows = rows_of(printed(solution := pp.solve(Rolls()), "csv"))
    assert rows_of(printed(solution, "csv", mover="chance")) == [row for row in rows if row["mover"] == "chance"] != []
    assert "counts movers from 0" in cli("table duel --where mover=1").err
    assert not cli("table duel --where mover=1 --csv").err


def test_a_partizan_part_may_meet_the_conditions_with_either_player_to_move():
    solution = pp.solve(pp.make("domineering", rows=2, columns=3))
    rows = json.loads(printed(solution, "json"))["rows"]

    def kept(**where):
        return json.loads(printed(solution, "json", **where))["rows"]

    assert kept(outcome="loss") == [row for row in rows if "loss" in (side["outcome"] for side in row["sides"])]
    assert kept(outcome="win", mover="1") == [row for row in rows if row["sides"][1]["outcome"] == "win"]


SOLUTIONS = {
    "partizan": lambda: pp.solve(pp.make("domineering", rows=2, columns=3)),
    "sum": lambda: pp.solve(pp.make("dawsons-kayles", heaps=12)),
    "draws": lambda: pp.solve(pp.make("chopsticks"), exact=False),
    "best response": lambda: pp.best_response(pp.make("divisor", n=14), 0, [None, "first"]),
}


@pytest.mark.parametrize("name", SOLUTIONS)
def test_states_by_outcome(name):
    solution = SOLUTIONS[name]()
    states = list(solution.states())
    for outcome in OUTCOMES:
        kept = solution.states(outcome=outcome)
        assert list(kept) == kept[:] == [state for state in states if solution.outcome(state) == outcome]
        assert [state for state in states if state in kept] == list(kept)


def test_states_by_an_outcome_that_there_cannot_be():
    with pytest.raises(pp.ParameterError, match='must be "win", "loss" or "draw", not \'lose\''):
        pp.solve(pp.make("divisor")).states("lose")
    with pytest.raises(pp.ParameterError, match="have no outcomes"):
        pp.solve(pp.make("duel")).states("win")
