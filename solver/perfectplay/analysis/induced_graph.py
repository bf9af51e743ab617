"""The graph that fixed strategies induce on a game's whole graph: a Markov chain, or a Markov decision process.

It is the graph that exploring a `FixedView` gives, but it is made from arrays. A breadth-first search follows the moves
that are played, and asks a strategy about a state only when it gets there. Each answer is kept for later profiles.

Every state counts as a matrix of moves, from which two sides choose. In a game of turns, the mover is the first side,
and the second has one choice. In a simultaneous game, the first side is the free player, or else player 0.
For an audit's `MarkedView`, every move is followed, and the strategy is a third side, which is asked but has no say.
"""

import functools
import itertools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from perfectplay.analysis.choices import (
    ANSWER,
    CALL_WORDS,
    CALLS,
    CODE,
    CONTEXT,
    OWN_ADDRESS,
    ROW,
    STATE,
    UNASKED,
    ChoiceArrays,
    ChoiceTable,
    Chooser,
)
from perfectplay.analysis.context import OnePlayersPolicy, OptimalStrategy
from perfectplay.errors import RulesError
from perfectplay.results.oracle import Selection
from perfectplay.rules.base import CHANCE
from perfectplay.rules.builtin_strategies import any_move, first_move
from perfectplay.rules.views.choices import Strategy, with_noise
from perfectplay.rules.views.strategies import FixedSimultaneousView, MarkedView, StrategyView
from perfectplay.runtime.jit.primitives import call_program
from perfectplay.runtime.kernels import WORTH_A_THREAD, Array, Kernel, helper, interruptibly
from perfectplay.runtime.numbers import Exact
from perfectplay.runtime.progress import pulsing
from perfectplay.runtime.resources import require_memory
from perfectplay.statespace.exploration import Exploration, Limits, StateList, States, assemble, with_path
from perfectplay.statespace.graph import Edges, Graph, branch_start, owners, shape_of
from perfectplay.statespace.hash_table import table_of

if TYPE_CHECKING:
    from perfectplay.statespace.compiled import StateRows

_BATCH = 1 << 14  # The states that the search goes through between two checks of its limits.
# Machine code runs on a thread. If a strategy that has none stops it within so many states, those are all interpreted.
_SHORT_STEP = 100
_DONE, _MET, _MOVES, _PLAYED, _BRANCHES, _STATUS = range(6)  # The words of `_Search.counts`.
_SIDES, _AUDITED = 3, 2
_PAUSED = -1  # In place of the seat that stopped the search.


class WholeGraph:
    """The graph of all the concrete states that play can reach, with each strategy's choices in it so far.

    Args:
        graph: Its moves must be in the interpreter's order, and its numbers must be those of the views to come.
        known_choices: Gives a strategy's choices by state, before any noise, or None if it has to be asked for them.
    """

    def __init__(self, graph: Graph, states: States, known_choices: Callable[[Strategy], Array | None]) -> None:
        self.graph, self.states, self._known_choices = graph, states, known_choices
        self.move_counts = np.diff(graph.edges.first_move)
        self.table = ChoiceTable(int(self.move_counts.max(initial=1)), graph.numbers)
        self._choosers: dict[tuple[Strategy, int | None], Chooser] = {}

    def induced_by(self, view: StrategyView, limits: Limits) -> Exploration:
        """Return the states that play reaches in the view, with their graph, as `explore` would."""
        require_memory(128 * len(self.graph) + 32 * len(self.graph.edges.target))  # With enough to solve it.
        return _Induction(self, view, limits).exploration()

    def chooser(self, view: StrategyView, seat: int) -> Chooser | None:
        """Return the chooser for the strategy in this seat, or None if the player is free."""
        given, strategy = view.profile[seat], view.strategies[seat]
        if given is None or strategy is None:
            return None
        player = seat if self.graph.simultaneous else None
        if (given, player) not in self._choosers:
            choices = self._choices_from_arrays(given, player)
            self._choosers[given, player] = Chooser(view, self.states, strategy, player, self.table, choices)
        return self._choosers[given, player]

    def own_move_counts(self, player: int | None) -> Array:
        """Return by state the number of a player's own moves in a simultaneous game, or with None of all moves."""
        if player is None:
            return self.move_counts
        mover = np.where(self.move_counts, self.graph.edges.mover, 0)
        return shape_of(mover, np.maximum(self.move_counts, 1))[player].astype(np.int32)

    def _choices_from_arrays(self, strategy: Strategy, player: int | None) -> Array:
        if strategy.as_given is first_move:
            return np.zeros(len(self.graph), np.int32)
        if strategy.as_given is any_move:  # A move that is listed twice counts once.
            return np.where(self._may_repeat_a_move, UNASKED, self.table.uniform(self.own_move_counts(player)))
        known = self._known_choices(strategy)
        if known is None:
            return np.full(len(self.graph), UNASKED, np.int32)
        if isinstance(strategy, OptimalStrategy) and strategy.noise:
            return self._with_noise(known, strategy.noise)
        return known

    def _with_noise(self, best: Array, noise: Exact) -> Array:
        """Return the choices that mix these single moves with random ones. Each distinct mixture is made once."""
        choices = np.where(self._may_repeat_a_move, UNASKED, best)
        states = np.flatnonzero((choices != UNASKED) & (self.move_counts > 1))
        counts, places = self.move_counts.take(states), choices.take(states)
        kinds = _pair_numbers(counts, places)
        examples = _examples_of(kinds)

        def mixture(count: int, place: int) -> int:
            weights = with_noise({place: 1}, range(count), noise)
            return self.table.choice(tuple(range(count)), tuple(weights.values()))

        mixtures = map(mixture, counts.take(examples).tolist(), places.take(examples).tolist())
        choices[states] = np.fromiter(pulsing(mixtures), np.int32, len(examples)).take(kinds)
        return choices

    @functools.cached_property
    def _may_repeat_a_move(self) -> Array:
        found, sources = np.zeros(len(self.graph), np.uint8), np.full(len(self.graph), -1, np.int32)
        _mark_common_targets.sized(self.graph.work)(self.graph.edges, sources, found)
        return found


@Kernel
def _mark_common_targets(edges: Edges, latest_source: Array, found: Array) -> None:
    """Mark the states in which the first branches of two moves lead to the same state."""
    for state in range(len(found)):
        for move in range(edges.first_move[state], edges.first_move[state + 1]):
            target = edges.target[branch_start(edges, move)]
            if latest_source[target] == state:
                found[state] = 1
            latest_source[target] = state


class _Search(NamedTuple):
    """The arrays of a breadth-first search along the moves that are played.

    States have the whole graph's numbers, except in the `induced` edges, where they have their places in the queue.
    Each induced move is a mixture of one or more of the moves that are played.
    """

    choice: Array  # By side and state. Where a seat's strategy is yet to be asked, it is `~seat`.
    stride: Array  # By side and state: how far apart the moves are that the side's neighbouring places stand for.
    is_free: Array  # By state: whether the first side's places stay separate moves.
    queue: Array
    place: Array  # By state: its place in the queue, or -1.
    parent: Array  # By place in the queue: the state from which it was met.
    induced: Edges  # The search writes its offsets, targets and rewards.
    first_played: Array  # By induced move, and one more: where its run of `chances` starts.
    chances: Array  # By move that is played: the index of its probabilities.
    counts: Array
    calls: Array  # By seat: the words for calling its strategy's machine code.
    first_row: int  # The address of the states' rows.
    row_bytes: int


@Kernel
def _search(edges: Edges, search: _Search, choices: ChoiceArrays, choices_known: int, end: int) -> int:
    """Search on, up to the place `end` in the queue. Return the seat whose choice it could not get, or _PAUSED."""
    choice, counts = search.choice, search.counts
    while counts[_DONE] < min(counts[_MET], end):
        state = search.queue[counts[_DONE]]
        for side in range(_SIDES):
            if choice[side, state] < 0 and not _call_strategy(search, side, state):
                return int(-1 - choice[side, state])
            if choice[side, state] >= choices_known:  # A callback has just added it.
                return _PAUSED
        first, second = choice[0, state], choice[1, state]
        end_of_first = choices.start[first] + choices.size[first]
        for one in range(choices.start[first], end_of_first):
            line = edges.first_move[state] + choices.places[one] * search.stride[0, state]
            for other in range(choices.start[second], choices.start[second] + choices.size[second]):
                _play(edges, search, state, line + choices.places[other] * search.stride[1, state])
            if search.is_free[state] or one == end_of_first - 1:
                counts[_MOVES] += 1
                search.induced.first_branch[counts[_MOVES]] = counts[_BRANCHES]
                search.first_played[counts[_MOVES]] = counts[_PLAYED]
        counts[_DONE] += 1
        search.induced.first_move[counts[_DONE]] = counts[_MOVES]
    return _PAUSED


@helper
def _call_strategy(search: _Search, side: int, state: int) -> bool:
    """Have machine code fill in a choice, and return whether it did."""
    calls, seat = search.calls, -1 - search.choice[side, state]
    if not calls[seat, CODE]:
        return False
    calls[seat, STATE], calls[seat, ROW] = state, search.first_row + state * search.row_bytes
    calls[seat, CALLS] += 1
    search.counts[_STATUS] = call_program(calls[seat, CODE], calls[seat, CONTEXT], calls[seat, OWN_ADDRESS])
    if search.counts[_STATUS]:
        return False
    search.choice[side, state] = calls[seat, ANSWER]
    return True


@helper
def _play(edges: Edges, search: _Search, state: int, move: int) -> None:
    """Add a move's branches to the induced move that is being written, and queue the states that are new."""
    counts = search.counts
    if len(edges.probabilities):
        search.chances[counts[_PLAYED]] = edges.probabilities[move]
    counts[_PLAYED] += 1
    for branch in range(branch_start(edges, move), branch_start(edges, move + 1)):
        target = edges.target[branch]
        if search.place[target] < 0:
            search.place[target] = counts[_MET]
            search.queue[counts[_MET]], search.parent[counts[_MET]] = target, state
            counts[_MET] += 1
        search.induced.target[counts[_BRANCHES]] = search.place[target]
        if len(edges.reward):
            search.induced.reward[counts[_BRANCHES]] = edges.reward[branch]
        counts[_BRANCHES] += 1


class _Induction:
    """The making of one profile's graph."""

    def __init__(self, whole: WholeGraph, view: StrategyView, limits: Limits) -> None:
        self._whole, self._view, self._limits, self._edges = whole, view, limits, whole.graph.edges
        self._choosers = [whole.chooser(view, seat) for seat in range(len(view.profile))]
        edges = self._edges
        count, moves, mover = len(whole.graph), int(edges.first_move[-1]), edges.mover
        rows = None if isinstance(whole.states, StateList) else cast("StateRows", whole.states).table
        self._search = search = _Search(
            choice=np.zeros((_SIDES, count), np.int32),
            stride=np.ones((2, count), np.int32),
            is_free=np.zeros(count, bool),
            queue=np.empty(count, np.int32),
            place=np.full(count, -1, np.int32),
            parent=np.empty(count, np.int32),
            induced=edges._replace(
                first_move=np.zeros(count + 1, np.int32),
                first_branch=np.zeros(moves + 1, np.int32),
                target=np.empty_like(edges.target),
                reward=np.empty_like(edges.reward),
            ),
            first_played=np.zeros(moves + 1, np.int32),
            chances=np.zeros(moves, np.int32),
            counts=np.array([0, 1, 0, 0, 0, 0], np.int64),
            calls=np.zeros((view.players, CALL_WORDS), np.int64),
            first_row=rows.words.ctypes.data if rows else 0,
            row_bytes=8 * rows.width if rows else 0,
        )
        search.calls[:, OWN_ADDRESS] = [words.ctypes.data for words in search.calls]
        search.queue[0] = whole.states.find(view.start())
        search.place[search.queue[0]] = 0
        search.choice[0] = whole.table.uniform(np.minimum(whole.move_counts, 1))
        chooses, self._mover = (mover != CHANCE) & (whole.move_counts > 0), mover
        if isinstance(view, FixedSimultaneousView):
            first = max(view.free, 0)
            self._mover = np.where(mover == CHANCE, mover, np.int16(first))
            self._turns = [(int(seat != first), chooses) for seat in (0, 1)]
            search.stride[first] = whole.own_move_counts(1)
        elif isinstance(view, MarkedView):
            search.choice[0], search.is_free[chooses] = whole.table.uniform(whole.move_counts), True
            self._turns = [(_AUDITED, chooses & (mover == seat)) for seat in range(view.inner.players)]
        else:
            self._turns = [(0, chooses & (mover == seat)) for seat in range(view.players)]

    def exploration(self) -> Exploration:
        whole, search = self._whole, self._search
        for seat, (chooser, (side, is_turn)) in enumerate(zip(self._choosers, self._turns, strict=True)):
            if chooser:
                choices = np.where(chooser.choices == UNASKED, ~seat, chooser.choices)
            else:
                choices = whole.table.uniform(whole.own_move_counts(seat if whole.graph.simultaneous else None))
                search.is_free[is_turn] = True
            np.copyto(search.choice[side], choices, where=is_turn)
        self._search_to_the_end()
        for chooser, (side, is_turn) in zip(self._choosers, self._turns, strict=True):
            if chooser:
                np.copyto(chooser.choices, np.maximum(search.choice[side], UNASKED), where=is_turn)
        reached = search.queue[: search.counts[_MET]]
        edges = self._edges_among(reached)
        edges = self._marked(edges, reached) if isinstance(self._view, MarkedView) else edges
        return Exploration(assemble(self._view, edges), self._states(reached))

    def _search_to_the_end(self) -> None:
        search, table, counts = self._search, self._whole.table, self._search.counts
        run = _search.sized(min(self._whole.graph.work, WORTH_A_THREAD - 1))  # Its steps are short.
        interpreted_until = 0
        while (done := int(counts[_DONE])) < counts[_MET]:
            step = functools.partial(run, self._edges, search, table.arrays, table.count, done + _BATCH)
            uses_code = done >= interpreted_until and any(each and each.workspace for each in self._choosers)
            seat = self._with_machine_code(step) if uses_code else step()
            if seat != _PAUSED and not counts[_STATUS]:
                if uses_code and counts[_DONE] < done + _SHORT_STEP:
                    interpreted_until = done + _SHORT_STEP
                self._ask_the_interpreter(seat)
            counts[_STATUS] = 0
            self._limits.check(self._view, Selection(self._whole.states, search.queue[: counts[_MET]]), 0)

    def _with_machine_code(self, step: Callable[[], int]) -> int:
        """Take a step of the search in which the compiled strategies are called, and then have each reviewed."""
        calls, counts = self._search.calls, self._search.counts
        workspaces = {seat: each.workspace for seat, each in enumerate(self._choosers) if each and each.workspace}
        for seat, workspace in workspaces.items():
            calls[seat, [CODE, CONTEXT, CALLS]] = workspace.address, workspace.context.ctypes.data, 0

        def stop() -> None:
            for workspace in workspaces.values():
                workspace.stop()

        began = time.monotonic()
        stopped_by = interruptibly(step, on_leaving=stop)
        seconds, calls[:, CODE] = time.monotonic() - began, 0
        for seat in sorted(workspaces, key=lambda seat: seat != stopped_by):  # Two seats may share their code.
            chooser, status = cast("Chooser", self._choosers[seat]), int(counts[_STATUS]) * (seat == stopped_by)
            if calls[seat, CALLS] and chooser.workspace:
                state = int(calls[seat, STATE])
                try:
                    if status:  # A fault of the strategy's is to be raised before anything is compiled again.
                        self._search.choice[self._turns[seat][0], state] = chooser.ask(state)
                    chooser.review(calls[seat], status, seconds)
                except RulesError as error:
                    raise self._located(error, state) from error.__cause__
        return stopped_by

    def _ask_the_interpreter(self, seat: int) -> None:
        """Get this seat's choice in each state that waits in the queue, or just the first if it has machine code."""
        search, chooser = self._search, cast("Chooser", self._choosers[seat])
        choice, waiting = search.choice[self._turns[seat][0]], search.queue[search.counts[_DONE] : search.counts[_MET]]
        unasked = waiting[choice[waiting] == ~seat].tolist()
        if isinstance(strategy := self._view.strategies[seat], OnePlayersPolicy):
            from perfectplay.results.matrix_batch import solving_ahead

            in_turn = solving_ahead(strategy.known_oracle, self._whole.states, unasked)
        else:
            in_turn = pulsing(unasked)
        for state in in_turn:
            try:
                choice[state] = chooser.ask(state)
            except RulesError as error:
                raise self._located(error, state) from error.__cause__
            if chooser.workspace:
                break
            chooser.compile_if_it_pays()

    def _located(self, error: RulesError, state: int) -> Exception:
        """Return a copy of the error with the moves that lead to this state."""
        search, states, path = self._search, self._whole.states, [state]
        while place := search.place[path[-1]]:
            path.append(int(search.parent[place]))
        return with_path(error, self._view, [self._view.start()], lambda: [states[step] for step in path[::-1]])

    def _states(self, reached: Array) -> States:
        states = self._whole.states
        if isinstance(states, StateList):
            return StateList.of(map(states.__getitem__, pulsing(reached.tolist())))
        from perfectplay.statespace.compiled import StateRows

        rows = cast(StateRows, states)
        return StateRows(rows.layout, table_of(rows.table.matrix().take(reached, axis=0)))

    def _edges_among(self, reached: Array) -> Edges:
        """Return the induced edges, in arrays of their own."""
        induced, (moves, branches) = self._search.induced, self._search.counts[[_MOVES, _BRANCHES]]
        return Edges(
            mover=self._mover.take(reached),
            payoff=self._edges.payoff.take(reached),
            first_move=induced.first_move[: len(reached) + 1].copy(),
            first_branch=induced.first_branch[: moves + 1].copy(),
            probabilities=self._probabilities(),
            target=induced.target[:branches].copy(),
            reward=induced.reward[:branches].copy(),
        )

    def _marked(self, edges: Edges, reached: Array) -> Edges:
        """Return the edges as a `MarkedView` has them, with the strategy's probability of each move as a reward."""
        table, numbers, paid = self._whole.table, self._view.numbers, self._whole.graph.numbers.vectors
        is_audited = np.zeros(len(self._mover), bool)
        for chooser, (_, is_turn) in zip(self._choosers, self._turns, strict=True):
            is_audited |= is_turn & (chooser is not None)
        states = np.flatnonzero(is_audited.take(reached))
        sizes, places, indices, weights = table.moves_of(self._search.choice[_AUDITED].take(reached.take(states)))
        marks, weights = np.zeros(edges.first_move[-1], np.int32), [0, *weights]
        marks[edges.first_move.take(states).repeat(sizes) + places] = indices + 1
        marks = marks.repeat(np.diff(edges.first_branch))
        rewards = edges.reward if len(edges.reward) else np.zeros_like(marks)
        kinds = _pair_numbers(rewards, marks)
        examples = _examples_of(kinds)
        pairs = zip(rewards.take(examples).tolist(), marks.take(examples).tolist(), strict=True)
        vectors = [numbers.vector_id((*paid[reward], weights[mark])) for reward, mark in pulsing(pairs)]
        return edges._replace(payoff=np.zeros_like(edges.payoff), reward=np.array(vectors, np.int32).take(kinds))

    def _probabilities(self) -> Array:
        """Return the index of each induced move's probabilities. Mixtures that are alike are multiplied out once."""
        search, table, numbers = self._search, self._whole.table, self._view.numbers
        chances, first_played = search.chances, search.first_played[: search.counts[_MOVES] + 1]
        found, mixed = chances.take(first_played[:-1]), np.flatnonzero(np.diff(first_played) > 1)
        starts, ends = first_played.take(mixed), first_played.take(mixed + 1)
        states = search.queue.take(owners(search.induced.first_move[: search.counts[_MET] + 1]).take(mixed))
        ones, others = table.arrays.weights.take(search.choice[:_AUDITED].take(states, axis=1))
        ones[search.is_free.take(states)] = 1  # The weights of a single move.
        kinds = _pair_numbers(_pair_numbers(ones, others), _run_numbers(chances, starts, ends))
        examples = _examples_of(kinds)

        def index_for(one: int, other: int, start: int, end: int) -> int:
            weights = itertools.product(table.probabilities(one), table.probabilities(other))
            moves = zip(weights, map(numbers.probabilities.__getitem__, chances[start:end].tolist()), strict=True)
            return numbers.exact_probabilities_id(tuple(p * q * chance for (p, q), own in moves for chance in own))

        described = (each.take(examples).tolist() for each in (ones, others, starts, ends))
        found[mixed] = np.fromiter(pulsing(map(index_for, *described)), np.int32, len(examples)).take(kinds)
        return found


def _pair_numbers(ones: Array, others: Array) -> Array:
    """Number the distinct pairs of these non-negative ints from 0, and return each pair's number."""
    keys = ones * np.int64(others.max(initial=0) + 1) + others
    if (bound := keys.max(initial=0) + 1) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    is_used = np.zeros(bound, bool)
    is_used[keys] = True
    numbers: Array = (is_used.cumsum() - 1).take(keys)
    return numbers


def _examples_of(kinds: Array) -> Array:
    """Return for each number from 0 up a place at which it occurs in `kinds`."""
    examples = np.empty(kinds.max(initial=-1) + 1, int)
    examples[kinds] = np.arange(len(kinds))
    return examples


def _run_numbers(items: Array, starts: Array, ends: Array) -> Array:
    """Return a number for each run of items. Two runs of one length have the same number only if they are equal."""
    numbers = np.zeros(len(starts), np.int64)
    longer, step = np.arange(len(starts) if items.any() else 0), 0
    while len(longer := longer[starts.take(longer) + step < ends.take(longer)]):
        numbers[longer] = _pair_numbers(numbers.take(longer), items.take(starts.take(longer) + step))
        step += 1
    return numbers
