"""Audits by cost, and the expected visits that they rest on."""

import copy
import math
import random
from fractions import Fraction

import numpy as np
import pytest

import perfectplay as pp
from perfectplay.analysis import costs
from perfectplay.analysis.visits import Visits
from perfectplay.runtime.formatting import proved_text
from perfectplay.runtime.progress import Monitor
from perfectplay.solution import oracle_of
from perfectplay.solvers.arithmetic import FRACTIONS
from support import naive
from support.partizan import random_tokens
from support.tables import Table, Token, random_game, random_successors, table

HALF = Fraction(1, 2)


def random_policy(game, seed):
    dice = random.Random(seed)

    def weights(count):
        moves = dice.sample(range(count), dice.choice((1, 1, count)))
        shares = [dice.randint(1, 3) for _ in moves]
        return {move: Fraction(share, sum(shares)) for move, share in zip(moves, shares, strict=True)}

    chooses = [state for state, options in enumerate(game.options) if options and game.movers[state] != pp.CHANCE]
    return {state: weights(len(game.options[state])) for state in chooses}


def naive_visits(game, policy, discount):
    """Give each state a player of its own, who is paid 1 for every move from it."""
    count = len(game.options)
    zeros = (0,) * count

    def branches(state, move):
        paid, going_on = tuple(int(state == each) for each in range(count)), 1
        if game.movers[state] != pp.CHANCE:
            going_on = discount
        return (*((p * going_on, after, paid) for p, after, _ in move), (1 - going_on, count - 1, paid))

    options = tuple(tuple(branches(state, move) for move in moves) for state, moves in enumerate(game.options))
    return naive.evaluate(Table(count, game.movers, options, (zeros,) * count, zeros), policy)[0]


def against_optimal(game, strategy, player, players=2):
    """Return the strategy's whole loss in this seat, as `evaluate` has it."""
    profile = [strategy if seat == player else "optimal" for seat in range(players)]
    return pp.evaluate(game)[player] - pp.evaluate(game, profile)[player]


def check_random_game(seed, goes_back=False):
    """Compare the audit of a random game with naive results, and return the kinds of cost that it has."""
    dice = random.Random(seed)
    players, discount = dice.choice((1, 2, 2, 3)), dice.choice((1, 1, 1, Fraction(3, 4)))
    kinds = {name: dice.random() < 0.6 for name in ("cycles", "chance", "rewards")}
    if goes_back:
        kinds = {"cycles": True, "chance": dice.random() < 0.3, "rewards": dice.random() < 0.3}
    rules = random_game(seed, players=players, zero_sum=players == 2 and dice.random() < 0.6, **kinds)
    game, policy = pp.discounted(rules, discount) if discount != 1 else rules, random_policy(rules, seed)
    for state in policy if goes_back else ():
        furthest = [max(after for _, after, _ in move) for move in rules.options[state]]
        policy[state] = {furthest.index(min(furthest)): 1}

    def strategy(game, state):
        return policy[state]

    try:
        solution = pp.solve(game)
        solution.value()
    except pp.UnsolvableError:
        return set()
    seen, by_player, optimal = set(), {}, finite_policy(solution)
    for player in range(players):
        try:
            whole = against_optimal(game, strategy, player, players)
        except pp.UnsolvableError:
            whole = pp.Rational(1) * math.inf
        try:
            found = pp.audit(game, strategy, player, by="cost")
        except pp.UnsolvableError:
            assert whole == math.inf
            seen.add("undefined")
            continue
        assert found.cost == sum(mistake.cost for mistake in found) == whole
        assert [each.cost for each in found] == sorted((each.cost for each in found), reverse=True)
        assert sorted(found, key=lambda m: m.state) == sorted(pp.audit(game, strategy, player), key=lambda m: m.state)
        by_player[player], rounded = whole, pp.audit(game, strategy, player, by="cost", exact=False)
        if whole == math.inf:
            assert rounded.cost == rounded[0].cost == math.inf
            seen.add("infinite")
            continue
        assert rounded.error_bound < 1e-9
        if optimal == finite_policy(pp.solve(game, exact=False)):  # Floats may break ties otherwise.
            assert abs(Fraction(rounded.cost) - naive.exactly(whole)) <= rounded.error_bound
            seen.add("floats")
        own = {state: weights for state, weights in policy.items() if rules.movers[state] == player}
        visits = naive_visits(rules, optimal | own, discount)
        for mistake in found:
            assert mistake.cost == (mistake.loss * mistake.visits if mistake.visits else 0)
            if mistake.kind == "value":
                assert abs(naive.exactly(mistake.visits) - visits[mistake.state]) < naive.NEGLIGIBLE
            else:
                assert visits[mistake.state] > 1 / naive.NEGLIGIBLE or not mistake.visits
            seen.add((mistake.kind, "never" if not mistake.visits else "again" if mistake.visits > 1 else "once"))
    if len(by_player) == players:
        found = pp.audit(game, strategy, by="cost")
        assert (found.cost_by_player, found.cost, found.error_bound) == (by_player, sum(by_player.values()), 0)
    return seen


def finite_policy(solution):
    oracle = oracle_of(solution)
    return {state: oracle.policy(state) for state in solution.states() if oracle.is_finite(state)}


@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(20, 400), marks=pytest.mark.slow)])
def test_random_games(seeds):
    seen = set().union(*map(check_random_game, seeds))
    assert seen >= {("value", "never"), ("value", "once"), "floats"}


@pytest.mark.slow
def test_random_games_in_which_the_strategy_goes_back():
    seen = set().union(*(check_random_game(seed, goes_back=True) for seed in range(400)))
    assert seen >= {("value", "again"), ("stall", "never"), ("stall", "once"), "infinite"}


@pytest.mark.parametrize("strategy", ["first", "random"])
@pytest.mark.parametrize("seed", range(12))
def test_a_state_of_an_impartial_game_has_the_visits_of_both_seats(seed, strategy):
    game = Token(random_successors(seed, cycles=seed % 2), misere=seed % 3 == 0)
    both, seats = pp.audit(game, strategy, by="cost"), [pp.audit(game, strategy, seat, by="cost") for seat in (0, 1)]
    assert both.cost_by_player == {seat: against_optimal(game, strategy, seat) for seat in (0, 1)}
    assert both.cost == sum(mistake.cost for mistake in both)
    assert len(both) == len(pp.audit(game, strategy))
    for mistake in both:
        assert mistake.visits == sum(each.visits for audit in seats for each in audit if each.state == mistake.state)


@pytest.mark.parametrize(
    "game", [*map(random_tokens, range(4)), pp.make("domineering", rows=2, columns=4), pp.make("nim", heaps=(2, 3, 4))]
)
def test_partizan_games_and_sums(game):
    found = pp.audit(game, "random", by="cost")
    assert found.cost_by_player == {seat: against_optimal(game, "random", seat) for seat in (0, 1)}
    assert found.cost == sum(mistake.cost for mistake in found)


def test_endless_play_is_charged_once_to_the_first_stall():
    game = table(1, [[pp.CHANCE, {1: HALF, 3: HALF}], [0, 2, 3], [0, 1, 3], (4,)], endless=(1,))
    found = pp.audit(game, "first", by="cost")
    assert [(m.state, m.kind, m.loss, m.visits) for m in found] == [(1, "stall", 3, HALF), (2, "stall", 3, 0)]


def test_a_mistake_that_recurs_for_ever():
    (mistake,) = found = pp.audit(table(1, [[0, (0, (-1,)), 1], (0,)]), "first", by="cost")
    assert (mistake.loss, mistake.visits, mistake.cost, found.cost) == (1, math.inf, math.inf, math.inf)


def test_a_total_that_swings_for_ever_is_an_error():
    game = table(1, [[0, (1, (1,)), 2], [0, (0, (-1,))], (5,)])
    with pytest.raises(pp.UnsolvableError, match='by="loss"'):
        pp.audit(game, "first", by="cost")


def test_the_bound_covers_losses_that_floats_take_for_ties():
    tiny = Fraction(1, 10**13)
    game = table(1, [[0, ({0: Fraction(999, 1000), 1: Fraction(1, 1000)}, (-tiny,)), 1], (1,)])
    found = pp.audit(game, "first", by="cost", exact=False)
    assert (found, found.cost, pp.audit(game, "first", by="cost").cost) == ([], 0, 1000 * tiny)
    assert 1000 * tiny <= found.error_bound < 1e-9


def uphill_walk(length, pay=-1, ends=True):
    """Return a game in which "first" pays for each step of a walk that drifts away from its far end."""
    steps = ({max(place - 1, 0): Fraction(2, 3), place + 1: Fraction(1, 3)} for place in range(length))
    far_end = (0,) if ends else [0, (length, (-1,)), length + 1]
    return table(1, [*([0, (step, (pay,)), length + 1] for step in steps), far_end, (0,)])


def check_floats(game):
    """Compare an audit in floats with the exact one, mistake by mistake."""
    exact, rounded = (pp.audit(game, "first", by="cost", exact=each) for each in (True, False))
    by_state = {mistake.state: mistake for mistake in rounded}
    assert len(by_state) == len(exact)
    for mistake in exact:
        assert by_state[mistake.state].visits == pytest.approx(float(mistake.visits), rel=1e-6, abs=1e-12)
    for ours, theirs in [(rounded, exact), *((by_state[mistake.state], mistake) for mistake in exact)]:
        assert isinstance(ours.cost, float)
        assert ours.cost == theirs.cost or abs(Fraction(ours.cost) - naive.exactly(theirs.cost)) <= rounded.error_bound
    return rounded


@pytest.mark.parametrize("kind", [{}, {"ends": False}, {"pay": -Fraction(1, 10**30)}])
@pytest.mark.parametrize("length", [20, 30, 60, 70])
def test_visits_keep_their_digits_in_a_chain_that_is_slow_to_leave(length, kind):
    found = check_floats(uphill_walk(length, **kind))
    assert ("to within" in str(found)) == (found.cost < math.inf)


@pytest.mark.parametrize("kind", [{}, {"ends": False}, {"pay": -Fraction(1, 10**30)}])
def test_spoilt_visits_are_an_error_if_fractions_are_too_slow(monkeypatch, kind):
    monkeypatch.setattr(costs, "QUICK", 0)
    check_floats(uphill_walk(20, **kind))
    with pytest.raises(pp.LimitError, match="exact=True"):
        pp.audit(uphill_walk(45, **kind), "first", by="cost", exact=False)


def test_visits_that_are_too_many_for_a_float_are_an_error():
    with pytest.raises(pp.LimitError, match="exact=True"):
        pp.audit(uphill_walk(1100, ends=False), "first", by="cost", exact=False)


def test_an_infinite_loss_has_an_infinite_cost_however_seldom_it_is_met():
    rare = Fraction(1, 10**200)
    steps = ([0, {place + 1: rare, 3: 1 - rare}] for place in (0, 1))
    game = table(1, [*steps, [0, 4, 3], (0,), [0, (4, (-1,))]])
    assert check_floats(game).cost == math.inf


@pytest.mark.parametrize("seed", range(10))
def test_the_bounds_on_visits_hold(seed):
    dice, size = random.Random(seed), 12

    def step(place):
        onward, stay = Fraction(1, dice.randint(3, 12)), Fraction(dice.randint(0, 1), 7)
        return {dice.randint(0, place - 1): 1 - onward - stay, place + 1: onward} | ({place: stay} if stay else {})

    game = table(1, [[0, 1], *([0, step(place)] for place in range(1, size)), (0,)])
    graph, weights = oracle_of(pp.solve(game)).table.graph, np.ones(size, np.int8)
    visits, errors = Visits(graph, Monitor()).with_errors(weights)
    exact = Visits(graph, Monitor(), FRACTIONS).under(weights)
    assert (errors < visits / 100).all()
    assert all(abs(Fraction(x) - naive.exactly(y)) <= error for x, y, error in zip(visits, exact, errors, strict=True))


def test_a_solution_in_floats_gives_costs_in_floats():
    game = pp.make("duel", n=6)
    found = pp.audit(game, "random", 0, by="cost", solution=pp.solve(game, exact=False))
    assert isinstance(found.cost, float)
    assert abs(found.cost - pp.audit(game, "random", 0, by="cost").cost) <= found.error_bound < 1e-9


@pytest.mark.slow
def test_packed_states_are_looked_up_together(monkeypatch):
    game = pp.make("pig", goal=50)
    solution = pp.solve(game, exact=False, backend="compiled")
    monkeypatch.setattr(costs, "pulsing", None)
    found = pp.audit(game, "hold-at:20", 0, by="cost", exact=False, solution=solution)
    got = pp.evaluate(game, ["hold-at:20", "optimal"], exact=False, solution=solution)
    assert math.fsum(mistake.cost for mistake in found) == found.cost == pytest.approx(solution.value()[0] - got[0])
    assert found.error_bound < 1e-9


def test_visits_under_several_policies():
    game = table(1, [[0, {0: HALF, 1: HALF}, 2], [0, 1, 2], (0,)])
    visits = Visits(oracle_of(pp.solve(game)).table.graph, Monitor())
    assert visits.under(np.array([1.0, 0, 0.75, 0.25])).tolist() == [2, 4, 1]
    assert visits.under(np.array([1.0, 0, 1, 0])).tolist() == [2, math.inf, 0]
    assert visits.under(np.array([1.0, 0, 0, 1]), start=1).tolist() == [0, 1, 1]


def test_an_audit_by_loss_has_no_costs():
    found = pp.audit(pp.make("divisor"), "random")
    assert (found.cost, found.cost_by_player, found[0].visits, found[0].cost) == (None, {}, None, None)


def test_a_copy_keeps_the_costs():
    found = pp.audit(pp.make("duel", n=4), "random", by="cost")
    again = copy.deepcopy(found)
    assert (repr(again), str(again), again.cost) == (repr(found), str(found), found.cost)
    assert f"cost={found[0].cost}" in repr(again[0])


@pytest.mark.parametrize(("name", "by", "text"), [("matrix", "cost", "exploitability"), ("duel", "size", "by must be")])
def test_refusals(name, by, text):
    with pytest.raises(pp.ParameterError, match=text):
        pp.audit(pp.make(name), "first", by=by)


@pytest.mark.parametrize(
    ("number", "bound", "text"),
    [(1 / 3, 1e-6, "0.33333"), (1 / 3, 1e-15, "0.3333333333"), (4e-15, 1e-12, "at most 1.1e-12"), (0.0, 1e-12, "0")],
)
def test_a_number_is_cut_to_its_proved_digits(number, bound, text):
    assert proved_text(number, bound) == text


def test_only_people_are_shown_fewer_digits(cli):
    call = "audit subtraction n=7 takes=1,2,3 random --by cost --float"
    assert "(expected visits: 0.333333)" in cli(call).out
    assert ",0.3333333333333" in cli(f"{call} --csv").out


def test_the_command(cli):
    call = "audit subtraction n=7 takes=1,2 random --by cost"
    assert "the total cost is 7/4: 7/4 in seat 1, 0 in seat 2." in cli(call).out
    assert "costs:      1/2 (expected visits: 1/2)" in cli(call).out
    heading, first, *_ = cli(f"{call} --csv").out.splitlines()
    assert heading.endswith(",visits,cost")
    assert first.endswith(",1,1")
    document = cli(f"{call} --seat 1 --limit 2 --json").json
    assert (document["cost"], document["error_bound"]) == ({"value": "7/4", "approx": 1.75}, 0)
    assert document["cost_by_player"] == [{"player": 0, "value": "7/4", "approx": 1.75}]
    assert document["mistakes"][1]["visits"] == document["mistakes"][1]["cost"] == {"value": "1/2", "approx": 0.5}
