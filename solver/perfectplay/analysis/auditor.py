"""Finds and ranks a strategy's mistakes in a game of turns.

Every concrete state is explored with the strategy's choices marked, as a `MarkedView`. The marked moves are then
compared with perfect play, by operations on the whole arrays of that graph.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

import numpy as np

from perfectplay.analysis.context import AnalysisContext
from perfectplay.analysis.costs import Costs, MistakeArrays, costs_of
from perfectplay.analysis.profiles import ProfileSolver
from perfectplay.errors import RulesError, brief
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.changes import SolvedRules
from perfectplay.rules.views.base import Methods, Option, View
from perfectplay.rules.views.choices import Strategy
from perfectplay.rules.views.strategies import MarkedView, rewards_in, weight_in
from perfectplay.rules.views.wrappers import Seated
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact, Number, UserNumber, Vector, for_users, fraction
from perfectplay.solution import oracle_of
from perfectplay.solvers.components import end_components
from perfectplay.solvers.results import FALLS, RISES, GraphResults, number_array, tie_width
from perfectplay.solving import solve_by_states
from perfectplay.statespace.backends import CompilePolicy
from perfectplay.statespace.exploration import BreadthFirstTree, StateList, States
from perfectplay.statespace.graph import Graph, branch_start, first_branches, first_edges, offsets, owners, runs

if TYPE_CHECKING:
    from perfectplay.statespace.compiled import StateRows

WORTH_COMPILING = 10_000  # States, for looking each one up.
_STATES_KEPT = _LOSSES_KEPT = 10_000
_STEPS_KEPT = 100_000
_NOT_THERE = -1

_Branches = Counter[tuple[Number, State, Vector]]  # Those of one move: its probabilities, next states and rewards.


class _OptimalValues(NamedTuple):
    """The values of perfect play, for each state of the audited graph."""

    value: Array  # By state and seat, multiplied by `scale`: int64, floats or exact numbers.
    scale: int
    tolerance: Array  # How much less a move may be worth to the mover, and still be a best one.
    drift: Array | None  # By state and seat, as in `Unbounded`. None if every total is finite.


class _Losses(NamedTuple):
    """Some states, with what the strategy's choice costs in each, as parallel arrays."""

    states: Array
    moves: Array  # The worst that it plays there, as the graph numbers it.
    loss: Array  # Multiplied by `_LossFinder.scale`.
    infinite: Array  # 0; or where a move leads to no finite total, the infinity or NaN that stands for the loss.


class BaseAuditor:
    """What all auditors share: a graph, whose moves are read from the rules only when they are needed."""

    _graph: Graph
    costs: Costs | None = None  # By rank, if the audit is by cost.

    def __init__(self, context: AnalysisContext) -> None:
        self._context, self._optimum = context, context.optimum
        self._solved_rules: SolvedRules | None = None
        self._step_into = functools.lru_cache(_STEPS_KEPT)(self._last_step)  # Paths share their first steps.

    def hand_over(self) -> SolvedRules:
        """Return the rules as they are now, which the caller is about to be free to change."""
        self._solved_rules = SolvedRules(self._context.view, self._context.view.start(), "audit")
        return self._solved_rules

    def visits(self, rank: int) -> UserNumber | None:
        return self.costs.of(rank)[0] if self.costs else None

    def cost(self, rank: int) -> UserNumber | None:
        return self.costs.of(rank)[1] if self.costs else None

    def _require_same_rules(self) -> None:
        """Raise RulesError if what the rules read has changed since the audit was handed over."""
        if self._solved_rules:
            self._solved_rules.require_unchanged()

    def _require_same_solution(self) -> None:
        self._require_same_rules()
        if self._context.given_solution is not None:  # It reads the user's game, and not the audit's copy.
            oracle_of(self._context.given_solution)

    def _path_to(self, end: int) -> list[tuple[State, Move]]:
        self._require_same_rules()
        steps = []
        while end:
            end, step = self._step_into(end)
            steps.append(step)
        return steps[::-1]

    def _last_step(self, end: int) -> tuple[int, tuple[State, Move]]:
        """Return the number of the state before this one on its path, and that state with the move from it."""
        first_branch, (number, branch) = self._graph.edges.first_branch, self._discoveries.step_into(end)
        move = first_branch.searchsorted(np.int32(branch), "right") - 1 if len(first_branch) else branch
        return number, (self._game_state(number), self._move(number, int(move)))

    @functools.cached_property
    def _discoveries(self) -> BreadthFirstTree:
        return BreadthFirstTree(first_edges(self._graph.edges), self._graph.edges.target, roots=1)

    def _game_state(self, number: int) -> State:
        raise NotImplementedError

    def _move(self, number: int, move: int) -> Move:
        """Return the game's own move, given the graph's numbers for the state and for the move."""
        raise NotImplementedError


class Auditor(BaseAuditor):
    """A strategy's mistakes, ranked by loss or by cost.

    There may be millions, so they stay in arrays. Each method that takes a rank returns one field of that `Mistake`.
    """

    def __init__(self, context: AnalysisContext, strategy: Strategy, player: int | None, by_cost: bool) -> None:
        super().__init__(context)
        seats = range(context.view.players)
        audited = seats if player is None else [player]
        self._view = MarkedView(context.view, [strategy if seat in audited else None for seat in seats])
        solver = ProfileSolver(context)
        explored = solver.explore_in_order(self._view)  # A mistake's move is known by its index.
        self._graph, self._states = explored.graph, explored.states
        self._options = functools.lru_cache(_STATES_KEPT)(self._checked_options)
        endless = context.view.numbers.vectors[context.view.endless]
        finder = _LossFinder(self._graph, self._values(), endless, context.view.endless_signs)
        self._scale = finder.scale
        found = self._all_losses(finder, audited)
        # Each state of an alternating game counts once, whichever seat has it.
        identity = self._without_seats() if context.view.alternating and player is None else None
        self.states_checked = len(_first_of_each(finder.audited_states, identity))
        order = _worst_first(found, _first_of_each(found.states, identity))
        is_stall = np.arange(len(found.states)) >= len(finder.losses.states)
        if by_cost:
            movers = self._graph.edges.mover[found.states]
            mistakes = MistakeArrays(found.states, movers, found.loss, found.infinite, is_stall, self._scale)
            costs = costs_of(context, solver, strategy, audited, self._states, mistakes)
            costs = costs.ordered(order) if identity is None else costs.merged(identity[found.states], order)
            costliest_first = np.argsort(-costs.cost, kind="stable")
            order, self.costs = order[costliest_first], costs.ordered(costliest_first)
        self._found, self._is_stall = _Losses(*(each[order] for each in found)), is_stall[order]
        self._loss_for_users = functools.lru_cache(_LOSSES_KEPT, typed=True)(self._converted)

    def __len__(self) -> int:
        return len(self._is_stall)

    def state(self, rank: int) -> State:
        return self._game_state(self._found.states[rank])

    def move(self, rank: int) -> Move:
        self._require_same_rules()
        return self._move(self._found.states[rank], self._found.moves[rank])

    def best_moves(self, rank: int) -> list[Move]:
        self._require_same_solution()
        self._checked_options(self._found.states[rank])
        state = self.state(rank)
        return list(self._optimum.policy(state)) if self._is_stall[rank] else self._optimum.best_moves(state)

    def loss(self, rank: int) -> UserNumber:
        return self._loss_for_users(self._found.infinite.item(rank) or self._found.loss.item(rank))

    def kind(self, rank: int) -> Literal["value", "stall"]:
        return "stall" if self._is_stall[rank] else "value"

    def path(self, rank: int) -> list[tuple[State, Move]]:
        return self._path_to(int(self._found.states[rank]))

    def _converted(self, loss: Number) -> UserNumber:
        return for_users((loss if isinstance(loss, float) else fraction(loss) / self._scale,), self._optimum.exact)[0]

    def _all_losses(self, finder: "_LossFinder", players: Iterable[int]) -> _Losses:
        """Return the losses of value, followed by these players' losses from endless play."""
        endless_play = [
            self._without_progress(finder, finder.endless_play_losses(each))
            for each in players
            if self._optimum.may_be_endless()
        ]
        return _Losses(*map(np.concatenate, zip(finder.losses, *endless_play, strict=True)))

    def _game_state(self, number: int) -> State:
        return self._view.game_state(self._states[int(number)])

    def _move(self, number: int, move: int) -> Move:
        return self._options(number)[int(move - self._graph.edges.first_move[number])].move

    def _checked_options(self, number: int) -> list[Option]:
        """Return the state's options. Raise RulesError unless they are those that were explored, in the same order."""
        view, state = self._view.inner, self._states[int(number)]
        mover, options, _ = view.expand(state)
        explored = list(map(self._explored_branches, range(*self._graph.edges.first_move[number : number + 2])))
        if mover != self._graph.edges.mover[number] or explored != [_branches_of(view, each) for each in options]:
            raise RulesError(
                f"the rules of {type(view.game).__name__} have changed since the audit, in the state "
                f"{brief(view.game_state(state))}; read its mistakes before changing them"
            )
        return options

    def _explored_branches(self, move: int) -> _Branches:
        edges, numbers = self._graph.edges, self._graph.numbers
        branches = slice(branch_start(edges, move), branch_start(edges, move + 1))
        probabilities = numbers.probabilities[edges.probabilities[move] if len(edges.probabilities) else 0]
        states = [self._states[target] for target in edges.target[branches].tolist()]
        rewards = [rewards_in(numbers.vectors[reward]) for reward in edges.reward[branches].tolist()]
        return Counter(zip(probabilities, states, rewards, strict=True))

    def _without_progress(self, finder: "_LossFinder", endless_play: _Losses) -> _Losses:
        """Keep the states where the strategy plays a move that the optimal policy does not, with the first such."""
        kept, moves = [], endless_play.moves.copy()
        for place, number in enumerate(endless_play.states.tolist()):
            progress = self._optimum.policy(self._game_state(number))
            if unhelpful := [move for move in finder.played_moves(number) if self._move(number, move) not in progress]:
                kept.append(place)
                moves[place] = unhelpful[0]
            self._context.settings.monitor.tick("auditing", place, len(moves))
        return _Losses(*(each[kept] for each in endless_play._replace(moves=moves)))

    def _values(self) -> _OptimalValues:
        context, optimum = self._context, self._optimum
        if not isinstance(optimum, TableOracle):  # A sum has no table of whole states.
            optimum = solve_by_states(context.view, [context.view.start()], context.settings_for_strategies)
        results, numbers = optimum.table.all_results(), self._numbers_in(optimum)
        all_values, all_drifts = _with_unbounded(results)
        value = all_values.take(numbers, axis=0)
        drift = None if all_drifts is None else all_drifts.take(numbers, axis=0)
        if value.dtype == np.int8:  # Differences need a wider type.
            value = value.astype(np.int64)
        movers = np.maximum(self._graph.edges.mover, 0)
        if context.view.alternating:  # The table has the mover first.
            value[movers == 1] = value[movers == 1, ::-1]
        tolerance = np.zeros(len(numbers), np.int8)
        if results.in_floats:
            tolerance = tie_width(results.arrays.error[numbers], value[np.arange(len(numbers)), movers])
        return _OptimalValues(value, results.scale, tolerance, drift)

    def _numbers_in(self, optimum: TableOracle) -> Array:
        """Return each explored state's number in the table of perfect play."""
        rows = optimum.table.rows() if self._is_worth_compiling else None
        own, view = cast("StateRows", self._states), self._context.view
        is_alike = rows is not None and rows.layout == own.layout and not (view.alternating or view.methods.canonical)
        if is_alike and (numbers := cast("StateRows", rows).numbers_of(own.table.matrix())).min() >= 0:
            return numbers
        in_subset = None if rows is None else _lookup_in(rows, self._view.inner.methods, self._context.view.methods)
        return self._of_each_state(lambda state: optimum.index(self._view.game_state(state)), in_subset)

    def _without_seats(self) -> Array:
        """Return for each explored state a number that it shares with the same state in the other seat."""
        states = self._states

        def twin(state: State) -> int:
            seated: Seated = state  # type: ignore[assignment]
            number = states.find(Seated(seated.state, 1 - seated.seat))
            return _NOT_THERE if number is None else number

        numbers, twins = np.arange(len(states)), self._of_each_state(twin, twin if self._is_worth_compiling else None)
        return np.where(twins == _NOT_THERE, numbers, np.minimum(numbers, twins))

    @property
    def _is_worth_compiling(self) -> bool:
        return not isinstance(self._states, StateList) and self._compile_policy().pays(len(self._states))

    def _compile_policy(self) -> CompilePolicy:
        return CompilePolicy(self._view, "silent", WORTH_COMPILING)

    def _of_each_state(self, function: Callable[[State], int], in_subset: Callable[[State], int] | None) -> Array:
        """Apply a function to every explored state, as machine code if `in_subset` is given and compiles."""
        states, monitor = self._states, self._context.settings.monitor
        if in_subset:
            from perfectplay.statespace.compiled import compiled_map

            with self._compile_policy().attempt():
                return compiled_map(self._view.game, in_subset, cast("StateRows", states), monitor)
        results = np.empty(len(states), np.int32)
        for index in range(len(states)):
            results[index] = function(states[index])
            monitor.tick("looking states up", index, len(states))
        return results


def _branches_of(view: View, option: Option) -> _Branches:
    rewards = [view.numbers.vectors[reward] for reward in option.rewards or [0] * len(option.states)]
    return Counter(zip(view.numbers.probabilities[option.probabilities], option.states, rewards, strict=True))


def _lookup_in(table: States, seated: Methods, game: Methods) -> Callable[[State], int]:
    """Return a function in the compiled subset that finds an audited state's number in the table."""

    def number_of(state: State) -> int:
        number = table.find(game.canonical_state(seated.unwrapped(state)))
        if number is None:
            raise LookupError("a state that was not solved")
        return number

    return number_of


def _first_of_each(states: Array, identity: Array | None) -> Array:
    """Return the indices into `states`, leaving out each state with the same identity as an earlier one."""
    if identity is None:
        return np.arange(len(states))
    _, places = np.unique(identity[states], return_index=True)
    return places


def _with_unbounded(results: GraphResults) -> tuple[Array, Array | None]:
    """Return the values, with the bias for a total that is not finite; and the drifts, or None if all are finite."""
    value = results.arrays.value
    if not results.unbounded:
        return value, None
    value, drift = value.astype(float if results.in_floats else object), np.zeros(value.shape, np.uint8)
    for state, total in results.unbounded.items():
        value[state], drift[state] = total.bias, total.drift
    return value, drift


def _worst_first(found: _Losses, places: Array) -> Array:
    """Sort these indices into `found` by falling loss. Of equal losses, the one nearest the start comes first."""
    places = places[np.argsort(found.states[places], kind="stable")]
    is_infinite = found.infinite[places] != 0
    finite = places[~is_infinite]
    return np.concatenate([places[is_infinite], finite[np.argsort(-found.loss[finite], kind="stable")]])


class _Regrets(NamedTuple):
    """The regrets of some moves: how much less each is worth to its mover than their best move."""

    amount: Array
    infinite: Array  # As in `_Losses`.
    is_loss: Array


class _LossFinder:
    """A comparison of the marked moves of a graph with the values of perfect play."""

    def __init__(
        self, graph: Graph, values: _OptimalValues, endless: tuple[Exact, ...], endless_signs: tuple[int, ...]
    ) -> None:
        self._endless_signs = endless_signs or (0,) * len(endless)
        edges, vectors = graph.edges, graph.numbers.vectors
        self._graph, self._edges, self._values, self._endless = graph, edges, values, endless
        self._owner = owners(edges.first_move)
        self._is_finite = np.ones(len(graph), bool)
        if values.drift is not None:
            self._is_finite &= ~values.drift.any(axis=1)
        # The reward vector of a move's first branch also holds the probability that the strategy plays it.
        all_moves = np.arange(len(self._owner), dtype=np.int32)
        marks = edges.reward[first_branches(edges, all_moves)] if len(edges.reward) else np.zeros_like(all_moves)
        is_played = np.array([weight_in(vector) != 0 for vector in vectors])[marks]
        self._played = np.flatnonzero(is_played & self._is_finite[self._owner]).astype(np.int32)
        self._marks = marks[self._played]
        self._denominator = self._common_denominator()
        self.scale = values.scale * self._denominator

    @property
    def audited_states(self) -> Array:
        """The states with a finite total in which the strategy moves."""
        states = self._owner[self._played]
        return states[np.diff(states, prepend=-1) > 0]

    def played_moves(self, state: int) -> list[int]:
        """Return the graph's numbers for the moves that the strategy plays in this state."""
        first, end = self._played.searchsorted(self._edges.first_move[state : state + 2])
        moves: list[int] = self._played[first:end].tolist()
        return moves

    @functools.cached_property
    def losses(self) -> _Losses:
        """The states where the strategy plays a move that is not optimal, with its expected regret in each."""
        regrets = self._regrets(self._played)
        losing = np.flatnonzero(regrets.is_loss)
        moves, amount, infinite = self._played[losing], regrets.amount[losing], regrets.infinite[losing]
        weights = [weight_in(vector) * self._denominator for vector in self._graph.numbers.vectors]
        weighted = number_array(weights, self._loss_type)[self._marks[losing]] * amount.astype(self._loss_type)
        states = self._owner[moves]
        starts = np.flatnonzero(np.diff(states, prepend=-1))
        worst = _first_largest(amount, infinite != 0, starts)
        return _Losses(
            states[starts], moves[worst], np.add.reduceat(weighted, starts), np.add.reduceat(infinite, starts)
        )

    def endless_play_losses(self, player: int) -> _Losses:
        """Return the player's states where the strategy loses no value, yet lets play go on for ever at a cost.

        These lie in end components of the strategy's moves and the other players' optimal moves. `moves` has the
        strategy's first move in each.
        """
        values, is_own = self._values, self._edges.mover == player
        is_sound = is_own.copy()
        is_sound[self.losses.states] = False
        own_moves = self._played[is_sound[self._owner[self._played]]]
        if self._graph.discount != 1:  # A best move achieves the value, however often it is made.
            own_moves = own_moves[:0]
        labels = self._end_components(own_moves, self._best_moves_in(~is_own & self._is_finite))
        states = np.flatnonzero(is_own & (labels >= 0))
        endless = number_array([self._endless[player] * values.scale], values.value.dtype)
        cost = values.value[states, player] - endless
        # Rewards that go up and down for ever leave the total undefined, whatever endless play pays.
        oscillates = np.isin(labels[states], labels[self._owner[own_moves[self._pays(own_moves)]]])
        sign = self._endless_signs[player]
        is_harmful = np.full(len(states), sign < 0) if sign else (cost > values.tolerance[states]) | oscillates
        states, loss = states[is_harmful], np.maximum(cost[is_harmful], 0).astype(self._loss_type) * self._denominator
        moves = self._played[self._played.searchsorted(self._edges.first_move[states])]
        return _Losses(states, moves, loss, np.full(len(states), math.inf if sign else 0.0))

    def _common_denominator(self) -> int:
        """Return the weights' common denominator, if values are ints and losses would still fit in them; else 1."""
        value = self._values.value
        if value.dtype != np.int64:
            return 1
        denominator = math.lcm(*(int(weight_in(vector).denominator) for vector in self._graph.numbers.vectors))
        most_paid = (self._graph.numbers.ceiling() + max(map(abs, self._endless))) * self._values.scale
        return denominator if denominator * (2 * max(int(value.max()), -int(value.min())) + most_paid) < 2**62 else 1

    @functools.cached_property
    def _loss_type(self) -> np.dtype[np.generic]:
        dtype, vectors = self._values.value.dtype, self._graph.numbers.vectors
        has_fractions = any(self._denominator % weight_in(vector).denominator for vector in vectors)
        return np.dtype(object) if dtype == np.int64 and has_fractions else dtype

    def _branches(self, moves: Array) -> tuple[Array, Array]:
        """Return the branches of these moves, and how many each move has."""
        if not len(self._edges.first_branch):
            return moves, np.ones(len(moves), np.int32)
        first, end = self._edges.first_branch[moves], self._edges.first_branch[moves + 1]
        return runs(first, end), end - first

    def _regrets(self, moves: Array) -> _Regrets:
        edges, values, numbers = self._edges, self._values, self._graph.numbers
        states, dtype = self._owner[moves], values.value.dtype
        branches, counts = self._branches(moves)
        starts, after, mover = offsets(counts)[:-1], edges.target[branches], np.repeat(edges.mover[states], counts)
        worth = values.value[after, mover]
        if self._graph.discount != 1:
            worth *= number_array([self._graph.discount], dtype)
        if len(edges.reward):
            rewards = [number * values.scale for vector in numbers.vectors for number in rewards_in(vector)]
            worth += number_array(rewards, dtype).reshape(len(numbers.vectors), -1)[edges.reward[branches], mover]
        if len(edges.probabilities):
            first = offsets(np.array(list(map(len, numbers.probabilities))))[edges.probabilities[moves]]
            chances = number_array([chance for each in numbers.probabilities for chance in each], dtype)
            worth *= chances[runs(first, first + counts)]
            worth = np.add.reduceat(worth, starts)
        amount, infinite = values.value[states, edges.mover[states]] - worth, np.zeros(len(moves))
        is_loss = amount > values.tolerance[states]
        if values.drift is not None and self._graph.discount:
            drift = np.bitwise_or.reduceat(values.drift[after, mover], starts)
            infinite = np.select([drift == 0, drift == FALLS], [0, math.inf], math.nan)
            is_loss = np.where(drift == 0, is_loss, drift != RISES)
        return _Regrets(amount, infinite, is_loss)

    def _best_moves_in(self, is_wanted: Array) -> Array:
        """Return the optimal moves of the states in the mask. Chance's one move counts as optimal."""
        moves = np.flatnonzero(is_wanted[self._owner])
        is_chosen = self._edges.mover[self._owner[moves]] != CHANCE
        is_best = np.ones(len(moves), bool)
        is_best[is_chosen] = ~self._regrets(moves[is_chosen]).is_loss
        return moves[is_best]

    def _end_components(self, own_moves: Array, other_moves: Array) -> Array:
        """Label each state with its end component, or -1. All of a state's `own_moves` count as one mixed move."""
        moves = np.union1d(own_moves, other_moves)
        if not len(moves):
            return np.full(len(self._graph), -1)
        branches, counts = self._branches(moves)
        owner = self._owner[moves]
        begins = (np.diff(owner, prepend=-1) > 0) | ~np.isin(moves, own_moves)
        first_branch = offsets(counts)[np.append(begins, True)]
        after, allowed = self._edges.target[branches], np.ones(np.count_nonzero(begins), bool)
        return end_components(len(self._graph), owner[begins], first_branch, after, allowed).labels

    def _pays(self, moves: Array) -> Array:
        """Mark which of these moves pay anybody a reward. They must be moves that the strategy plays."""
        branches, counts = self._branches(moves)
        pays = np.array([any(rewards_in(vector)) for vector in self._graph.numbers.vectors])
        return np.logical_or.reduceat(pays[self._edges.reward[branches]], offsets(counts)[:-1])


def _first_largest(amount: Array, is_infinite: Array, starts: Array) -> Array:
    """Return the index of the first largest amount in each run. An infinite amount is larger than any other."""
    sizes = np.diff(starts, append=len(amount))
    is_largest = amount == np.repeat(np.maximum.reduceat(amount, starts), sizes)
    is_largest = np.where(np.repeat(np.logical_or.reduceat(is_infinite, starts), sizes), is_infinite, is_largest)
    places = np.flatnonzero(is_largest)
    return places[places.searchsorted(starts)]
