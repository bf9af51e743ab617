"""A store of a random game, opened with rules that were changed, or only rewritten."""

import warnings
from contextlib import contextmanager

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import perfectplay as pp
from perfectplay.solution import oracle_of
from perfectplay.store.verification import subgraphs
from support.editable import edited, layers_of, rewritten, without_parameters
from support.tables import Token, random_game, random_successors

seeds = st.integers(0, 2**32)
games = st.builds(
    lambda seed, players, cycles, chance, rewards: random_game(
        seed,
        players=min(players, 3) if players < 4 else 2,
        zero_sum=players == 4,
        cycles=cycles,
        chance=chance,
        rewards=rewards,
    ),
    seeds,
    st.sampled_from([1, 2, 3, 4, 4]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)


def attempt(work, *arguments, **options):
    try:
        return work(*arguments, **options)
    except pp.UnsolvableError:
        return None


@contextmanager
def as_if_large(active=True):
    """Every state is still checked, but in machine code, and a shard at a time."""
    with pytest.MonkeyPatch.context() as patch:
        if active:
            patch.setattr(subgraphs, "QUICK_SECONDS", 0)
            patch.setattr(subgraphs, "LEAST_MEAN_LAYER", 0)
        yield


def assert_right(opened, game, exact):
    """In every stored state, those that can no longer be reached included."""
    stored = oracle_of(opened).states
    states = [stored[number] for number in range(len(stored))]
    fresh = attempt(pp.solve, game, exact=exact, starts=states)
    assert fresh is not None or attempt(opened.value) is None or opened.unique is not True
    if fresh is None:
        return
    assert opened.unique == fresh.unique or not (opened.unique or fresh.unique)
    for state in states:
        value, right = attempt(opened.value, state), attempt(fresh.value, state)
        if fresh.unique:
            assert (value is None) == (right is None)
        if value and fresh.unique:
            assert all(abs(a - b) <= opened.error_bound + fresh.error_bound for a, b in zip(value, right, strict=True))
    if (value := attempt(opened.value)) and (
        played := attempt(pp.evaluate, game, [opened] * game.players, exact=exact)
    ):
        assert played == pytest.approx(value, abs=0 if exact else 1e-9)
        for player in range(game.players):
            reply = attempt(pp.best_response, game, player, [opened] * game.players, exact=exact)
            assert reply is None or reply.value()[player] <= value[player] + (0 if exact else 1e-9)
    return fresh


def check_an_edit(folder, table, seed, exact, layers):
    game, changed = without_parameters(table, layers), without_parameters(edited(table, seed), layers)
    solved = attempt(pp.solve, game, exact=exact, store=folder)
    assume(solved)
    try:
        with as_if_large(bool(layers)), warnings.catch_warnings(action="error"):
            opened = pp.load(folder, changed)
    except pp.StoreError as error:
        assert "other rules" in str(error)
        return
    fresh = assert_right(opened, without_parameters(edited(table, seed)), exact)
    if fresh and fresh.unique:
        for state in opened.states():
            if attempt(fresh.value, state) and opened.outcome(state):
                assert opened.remoteness(state) == fresh.remoteness(state)


@settings(max_examples=settings().max_examples * 3 // 2)
@given(games, seeds, st.booleans())
def test_an_edit_never_opens_with_a_wrong_value(tmp_path_factory, table, seed, exact):
    check_an_edit(tmp_path_factory.mktemp("store"), table, seed, exact, None)


@settings(max_examples=settings().max_examples // 8)
@given(games, seeds, st.booleans())
def test_an_edit_in_machine_code_and_by_layers(tmp_path_factory, table, seed, exact):
    check_an_edit(tmp_path_factory.mktemp("store"), table, seed, exact, layers_of(table, 1 + seed % 2))


def check_a_rewrite(folder, table, seed, exact, layers):
    solved = attempt(pp.solve, without_parameters(table, layers), exact=exact, store=folder)
    assume(solved)
    game = without_parameters(rewritten(table, seed, reorder=solved.unique), layers if seed % 5 else None)
    with as_if_large(bool(layers)), warnings.catch_warnings(action="error"):
        opened = pp.load(folder, game)
        opened.verify()
    assert list(map(float, opened.value())) == pytest.approx(list(map(float, solved.value())), rel=1e-12, abs=1e-12)
    assert_right(opened, game, exact)


@settings(max_examples=settings().max_examples // 2)
@given(games, seeds, st.booleans())
def test_a_rewrite_always_opens(tmp_path_factory, table, seed, exact):
    check_a_rewrite(tmp_path_factory.mktemp("store"), table, seed, exact, None)


@settings(max_examples=settings().max_examples // 12)
@given(games, seeds, st.booleans())
def test_a_rewrite_in_machine_code_and_by_layers(tmp_path_factory, table, seed, exact):
    check_a_rewrite(tmp_path_factory.mktemp("store"), table, seed, exact, layers_of(table, 1 + seed % 2))


def token(successors, misere, in_parts):
    class Edited(pp.ImpartialGame):
        start, moves = Token.start, Token.moves

    Edited.successors, Edited.misere = successors, misere
    if in_parts:
        Edited.parts = lambda self, node: [node]
    return Edited()


@settings(max_examples=settings().max_examples)
@given(seeds, st.booleans(), st.booleans(), st.booleans(), st.data())
def test_an_edit_to_an_impartial_game(tmp_path_factory, seed, cycles, misere, in_parts, data):
    before, path = random_successors(seed, cycles), tmp_path_factory.mktemp("store") / "file"
    nodes = st.integers(0, len(before) - 1)
    node, moves = data.draw(nodes), tuple(data.draw(st.lists(nodes, max_size=3)))
    pp.solve(token(before, misere, in_parts)).save(path)
    assert pp.load(path, token(tuple(each[::-1] for each in before), misere, in_parts))
    changed = token((*before[:node], moves, *before[node + 1 :]), misere, in_parts)
    try:
        opened = pp.load(path, changed)
    except pp.StoreError:
        return
    fresh = pp.solve(changed, starts=opened.states())
    for query in ("value", "remoteness", "grundy", "policy"):
        assert [getattr(opened, query)(s) for s in opened.states()] == [
            getattr(fresh, query)(s) for s in opened.states()
        ]
