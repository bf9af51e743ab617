"""Policy evaluation, best responses, and the expected length of play.

A fixed strategy's choices become turns of chance. What is left is a Markov chain, or with one free player a Markov
decision process, and it is solved as any game is.
"""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
from attrs import evolve

from perfectplay.analysis.context import AnalysisContext, GivenStrategy, warn_if_imprecise
from perfectplay.analysis.profiles import ProfileSolver
from perfectplay.results.in_memory import Settings
from perfectplay.results.matrix import Matrix, MixedStrategy
from perfectplay.results.output import Message, Request, are_exact
from perfectplay.results.table_oracle import TableOracle, cells_of, policy_in
from perfectplay.rules.base import CHANCE, AnyRules, Move, State
from perfectplay.rules.views.base import Option
from perfectplay.rules.views.strategies import FixedSimultaneousView, FixedView, Response
from perfectplay.rules.views.turns import MovesByPlayer, joint_weights
from perfectplay.rules.views.wrappers import Seated, SeatedView, by_seat
from perfectplay.runtime.formatting import exact_text, json_float, number_text
from perfectplay.runtime.numbers import Exactness, Number, UserNumber, Vector, for_users
from perfectplay.runtime.progress import Monitor, Progress, monitoring
from perfectplay.solution import Solution
from perfectplay.solvers.components import can_last
from perfectplay.solvers.methods import solve_graph
from perfectplay.solving import solve_by_states
from perfectplay.statespace.exploration import Limits
from perfectplay.statespace.graph import Graph, first_edges


def evaluate(
    game: AnyRules,
    strategies: Sequence[GivenStrategy] | None = None,
    *,
    exact: Exactness = True,
    solution: Solution | None = None,
    max_states: int | None = None,
    progress: Progress | bool | None = None,
) -> tuple[UserNumber, ...]:
    """Return each player's expected total when all follow the given strategies.

    This is policy evaluation. It covers every way that the game can go, and samples nothing. A result in floats warns
    if its proved error bound is above 1e-9.

    Args:
        game: The rules.
        strategies: A list with a strategy for each player. By default, all play optimally. A strategy is a function of
            (game, state) that returns a move or `{move: probability}`; a name, such as `"optimal"`, `"random"`,
            `"first"` or `"./file.py:function"`; or a `Solution`, which plays its policy. In a simultaneous or a
            partizan game, the function takes (game, state, player).
        exact: `True` for fractions, `False` for floats, or `"auto"`, as for `solve`.
        solution: The game's solution, if you have it, which saves solving the game again.
        max_states: The number of states beyond which to raise `LimitError`, as for `solve`.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).

    Returns:
        A tuple with a number for each player: SymPy numbers if the result is exact, and otherwise floats.

    Raises:
        RulesError: The rules break their contract, or a strategy raises or plays an illegal move.
        ParameterError: A strategy is unknown, or there is not one for each player. Or `solution` is not perfect play in
            this game, or is in floats though `exact` is `True`.
        LimitError: The states that are needed do not fit in `max_states`, or in memory.
        UnsolvableError: A total is not finite.

    Example:
        >>> pp.evaluate(pp.make("subtraction", n=7, takes=(1, 2)), ["random", "optimal"])
        (-3/4, 3/4)
    """
    with monitoring(progress) as monitor:
        context = AnalysisContext(game, exact, monitor, solution, max_states=max_states)
        found = ProfileSolver(context).value(None if strategies is None else context.following(strategies))
    warn_if_imprecise(found.error_bound)
    return found.value


def best_response(
    game: AnyRules,
    player: int,
    strategies: Sequence[GivenStrategy | None] | None = None,
    *,
    exact: Exactness = True,
    solution: Solution | None = None,
    max_states: int | None = None,
    progress: Progress | bool | None = None,
) -> Solution:
    """Find one player's best response to the strategies of the others.

    A best response can do better than optimal play, because it counts on the others' mistakes.

    Args:
        game: The rules.
        player: The player who responds, counted from 0.
        strategies: A list with a strategy for each player, as for `evaluate`. The entry for `player` is ignored, and
            may be `None`. By default, the others play optimally.
        exact: `True` for fractions, `False` for floats, or `"auto"`, as for `solve`.
        solution: The game's solution, if you have it, which saves solving the game again.
        max_states: The number of states beyond which to raise `LimitError`, as for `solve`.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).

    Returns:
        A `Solution` in which only `player` chooses. It holds the states that can be reached against these strategies,
        and it cannot be saved.

    Raises:
        RulesError: The rules break their contract, or a strategy raises or plays an illegal move.
        ParameterError: There is no such player or strategy, the list has the wrong length, or `solution` does not
            suit, as for `evaluate`.
        LimitError: The states that are needed do not fit in `max_states`, or in memory.
        UnsolvableError: A total is not finite.

    Example:
        >>> game = pp.make("subtraction", n=6, takes=(1, 2))
        >>> pp.solve(game).value()
        (-1, 1)
        >>> pp.best_response(game, 0, [None, "random"]).value()
        (1/2, -1/2)
    """
    with monitoring(progress) as monitor:
        context = AnalysisContext(game, exact, monitor, solution, max_states=max_states)
        view = context.following(strategies, free=context.checked_player(player))
        found = ProfileSolver(context).solve(view)
        found.value(found.starts[0])  # It raises if the total is not finite.
        oracle: type[_FixedOracle] = _SeatedOracle if isinstance(view.inner, SeatedView) else _FixedOracle
        oracle = _SimultaneousOracle if isinstance(view, FixedSimultaneousView) else oracle
        return Solution(oracle(view, found.starts, found.exact, found.table).solved_by(found.methods, found.backend))


def expected_length(
    game: AnyRules,
    strategies: Sequence[GivenStrategy] | None = None,
    *,
    exact: Exactness = True,
    solution: Solution | None = None,
    max_states: int | None = None,
    progress: Progress | bool | None = None,
) -> UserNumber:
    """Return the expected number of moves in a game, not counting the turns of chance.

    Args:
        game: The rules. A discount makes no difference to how moves are counted.
        strategies: A list with a strategy for each player, as for `evaluate`. By default, all play optimally.
        exact: `True` for fractions, `False` for floats, or `"auto"`, as for `solve`.
        solution: The game's solution, if you have it, which saves solving the game again.
        max_states: The number of states beyond which to raise `LimitError`, as for `solve`.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).

    Returns:
        A SymPy number if the result is exact, and otherwise a float. It is infinite if play may never end.

    Example:
        >>> pp.expected_length(pp.make("subtraction", n=7, takes=(1, 2)), ["random", "random"])
        313/64
    """
    with monitoring(progress) as monitor:
        context = AnalysisContext(game, exact, monitor, solution, max_states=max_states, needs_values=False)
        graph = evolve(ProfileSolver(context).explore(context.following(strategies)).graph, discount=1)
        if len(graph.edges.target) and can_last(graph):
            return for_users((math.inf,), bool(exact))[0]
        results, _ = solve_graph(with_unit_move_rewards(graph), exact, monitor, str)
    warn_if_imprecise(results.float_error() if results.in_floats else 0)
    return for_users(results.of_state(0).value, bool(exact) and not results.in_floats)[0]


def with_unit_move_rewards(graph: Graph) -> Graph:
    """Return the same Markov chain as a game for one player, who gets 1 for each move and nothing else."""
    edges, numbers = graph.edges, graph.numbers.for_players(1)
    is_move = np.repeat(edges.mover != CHANCE, np.diff(first_edges(edges)))
    reward = is_move * np.int32(numbers.vector_id((1,)))
    edges = edges._replace(mover=np.zeros_like(edges.mover), payoff=np.zeros_like(edges.payoff), reward=reward)
    return evolve(graph, edges=edges, numbers=numbers, endless=0, endless_signs=())


class _FixedOracle(TableOracle):
    """An oracle for a game with fixed strategies. Where one of them moves, only the moves that it plays are solved."""

    view: FixedView
    is_perfect_play = False

    def choices(self, state: State) -> list[Option]:
        self.require_solved(state)
        weights = self.view.weights(state)
        return [self.view.option(state, move) for move in weights] if weights else super().choices(state)

    def play(self, state: State) -> dict[Move, Number]:
        return self.view.weights(state) or super().play(state)

    def solved_anew(self) -> "_FixedOracle | None":
        found = solve_by_states(self.view, self.starts, Settings(self.exact, "quiet", Limits(None, Monitor())))
        anew = type(self)(self.view, found.starts, found.exact, found.table)
        states = list(map(self.states.__getitem__, range(len(self.states))))
        is_same = len(anew.states) == len(states) and all(self._has_same_value(anew, state) for state in states)
        return anew if is_same else None

    def _has_same_value(self, other: TableOracle, state: State) -> bool:
        """Return whether another oracle gives a state the same value, as far as their error bounds can tell."""
        if other.states.find(state) is None or other.is_finite(state) != self.is_finite(state):
            return False
        pairs = zip(self.value(state), other.value(state), strict=True) if self.is_finite(state) else ()
        return all(abs(ours - theirs) <= self.float_error + other.float_error for ours, theirs in pairs)


class _SeatedOracle(_FixedOracle):
    """An oracle for fixed strategies in an alternating game, whose own states do not say who moves.

    Users give states without a seat, and expect values that have the mover first.
    """

    def state_for(self, given: State) -> State:
        """Return the state with the free player to move if play can reach that, and otherwise with the other."""
        strategies = self.view.strategies
        free = strategies.index(None) if None in strategies else 0
        is_reached = self.states.find(Seated(given, free)) is not None
        return Seated(given, free if is_reached else 1 - free)

    def as_users_see(self, state: State, value: Vector) -> Vector:
        return by_seat(value, self.view.turn(state))


class _SimultaneousOracle(_FixedOracle):
    """An oracle for fixed strategies in a simultaneous game.

    The table holds the free player's responses, while queries are in joint moves.
    """

    view: FixedSimultaneousView
    is_simultaneous = True

    @property
    def usual_player(self) -> int:
        return max(self.view.free, 0)

    def mixed_strategies(self, state: State) -> tuple[MixedStrategy, MixedStrategy]:
        if self.view.turn(state) == CHANCE:
            return {}, {}
        return self._mixed_strategy(state, 0), self._mixed_strategy(state, 1)

    def _mixed_strategy(self, state: State, player: int) -> MixedStrategy:
        if player != self.view.free:
            return self.view.own_weights(state, player)
        if not self.view.inner.listed_moves(state, player):
            return {}
        return {cast("Response", response).move: 1 for response in policy_in(self, state)}

    def play(self, state: State) -> dict[Move, Number]:
        return joint_weights(*self.mixed_strategies(state))

    def matrix(self, state: State) -> Matrix:
        values = np.array(list(self.move_values(state).values()), float if self.in_floats else object)
        return Matrix.of(self._moves_by_player(state), values)

    def choices(self, state: State) -> list[Option]:
        self.require_solved(state)
        return cells_of(self.view, state, self._moves_by_player(state))

    def _moves_by_player(self, state: State) -> MovesByPlayer:
        """Return the free player's legal moves, and for a fixed player only those that the strategy plays."""
        legal, played = self.view.inner.moves_by_player(state), self.mixed_strategies(state)
        first, second = (legal[player] if player == self.view.free else tuple(played[player]) for player in (0, 1))
        return first, second


def length_message(moves: UserNumber, request: Request) -> Message:
    """Return an expected length as the `length` command shows it."""
    approx, is_exact = json_float(moves), are_exact([moves])
    answer = "infinite, for play may never end" if approx is None else number_text(moves, math.inf)
    return Message(
        f"{request.title()}: {'exact' if is_exact else 'in floats'}\n"
        f"The expected number of moves{' still to come' * request.has_origin} is {answer}.",
        {
            **request.heading(),
            "exact": is_exact,
            "length": "inf" if approx is None else exact_text(moves),
            "approx": approx,
        },
    )
