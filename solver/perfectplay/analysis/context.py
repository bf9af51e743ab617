"""What the questions about one game share: its view, its perfect play, and the strategies that users name.

The strategies that need the engine are made here: a `Solution`, "optimal", "noisy", "search", "lookahead" and "mcts".
"""

import functools
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeGuard, cast

import numpy as np
from attrs import evolve

from perfectplay.analysis.choices import UNASKED
from perfectplay.analysis.expectimax import Expectimax
from perfectplay.analysis.mcts import TreeSearch
from perfectplay.analysis.planning import PlanningStrategy
from perfectplay.errors import LimitError, NotCompilableError, ParameterError, RoundingWarning, UnprovedWarning, brief
from perfectplay.results.in_memory import Settings, checked_settings
from perfectplay.results.oracle import Oracle, Outcome
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.adjusted import START, adjustments_of, copied
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.builtin_strategies import Lookahead, MonteCarlo, Noisy, Optimal, Search, any_move, first_move
from perfectplay.rules.calls import interpreted, listed
from perfectplay.rules.dependencies import Dependencies
from perfectplay.rules.numbers import Numbers
from perfectplay.rules.registry import find_strategy
from perfectplay.rules.snapshots import drop_stale_caches
from perfectplay.rules.static_checks import check_unused_values
from perfectplay.rules.views import view_of
from perfectplay.rules.views.choices import Choose, Played, Strategy, StrategyFunction, Weights, with_noise
from perfectplay.rules.views.partizan import without_turn
from perfectplay.rules.views.strategies import FixedView, fixed_view
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exact, Exactness, Number, fraction
from perfectplay.runtime.progress import Monitor
from perfectplay.solution import Solution, oracle_of
from perfectplay.solving import solve_view
from perfectplay.statespace.checks import check_near_the_start

if TYPE_CHECKING:
    from perfectplay.alphabeta.proof import ProvedBounds

_MOST_STATES_INDEXED = 1 << 24  # A larger table would take longer to read whole than most questions do.
_USUAL_BOUND = 1e-9
_BRIEF_SECONDS = 0.1  # For the margin, while all wins have had the same size.
_RANDOM_MOVES = 1_000  # Random moves that are played to see which payoffs the game has.
_RESISTANCE = 500_000  # States that are searched for a long defence in a lost position.

_lock = threading.RLock()  # An oracle interns numbers and caches solutions, so only one thread may query it at a time.


GivenStrategy: TypeAlias = str | StrategyFunction | Solution
"""A strategy as users give it: a name, a solution, or a function from (game, state) to a move or {move: probability}.

In a simultaneous or a partizan game, the function takes (game, state, player).
"""

StrategyProfile: TypeAlias = Sequence[GivenStrategy] | None
"""A strategy for each seat, or None for perfect play."""


class AnalysisContext:
    """One game under analysis, which is solved at most once, when its perfect play is first needed.

    Args:
        solution: The game's solution, if the user has given it.
        max_states: The most states that any one graph may have.
        simulating: Whether games will be played out, so that a strategy may draw random numbers of its own.
        outlives_the_call: Whether results are computed later. The view is then of a copy of the game, so the caller may
            go on to set the game's attributes.
        needs_values: False if the question is only about how play goes, and not about what it pays.
        takes_floats: Whether a solution in floats will do even if `exact` is True.
        numbers: As for `view_of`.
    """

    def __init__(
        self,
        game: AnyRules,
        exact: Exactness,
        monitor: Monitor,
        solution: Solution | None = None,
        *,
        max_states: int | None = None,
        simulating: bool = False,
        outlives_the_call: bool = False,
        needs_values: bool = True,
        takes_floats: bool = False,
        numbers: Callable[[int], Numbers] | None = None,
    ) -> None:
        self._game = adjustments_of(game).game  # Strategies are handed the game inside.
        self.view = view_of(copied(game) if outlives_the_call else game, exact, numbers)
        self.settings = checked_settings(exact, monitor, max_states=max_states)
        if needs_values:
            check_unused_values(self._game, self.view.discount != 1)
        check_near_the_start(self.view)
        self.is_simulating, self.given_solution = simulating, solution
        self.known_optimum = None if solution is None else _perfect_play_of(game, self.view.start(), solution)
        if exact is True and self.known_optimum and not self.known_optimum.exact and not takes_floats:
            raise ParameterError("the solution is in floats, so it gives no exact results; pass exact=False (--float)")

    @property
    def optimum(self) -> Oracle:
        """The oracle of perfect play. The first use solves the game, unless a solution was given."""
        if self.known_optimum is None:
            self.known_optimum = solve_view(self.view, [self.view.start()], self.settings)
        return self.known_optimum

    @property
    def optimum_in_same_order(self) -> TableOracle | None:
        """The oracle of perfect play, if it is known and its table lists the moves in the order that this game does.

        A game that is merely equal may list them otherwise, as when a parameter is a set.
        """
        optimum = self.known_optimum
        if not isinstance(optimum, TableOracle) or not optimum.table.keeps_order:
            return None
        is_of_this_game = self.given_solution is None or adjustments_of(optimum.view.game_as_given).game is self._game
        return optimum if is_of_this_game else None

    @property
    def settings_for_strategies(self) -> Settings:
        """The settings for a game with fixed strategies, which falls back to the interpreter without a warning."""
        return evolve(self.settings, backend="quiet")

    def strategy(self, given: GivenStrategy, name: str | None = None) -> Strategy:
        """Make a `Strategy` from a user's function, name or solution. Raise ParameterError if it is none of these."""
        game = self._game
        if isinstance(given, Solution):
            return PolicyStrategy(game, name or "solution", oracle_of(given))
        function = find_strategy(given) if isinstance(given, str) else given
        if not callable(function):
            arguments = "game, state, player" if self.view.simultaneous or self.view.partizan else "game, state"
            raise ParameterError(f"a strategy is a function of ({arguments}) or a name, not {brief(given)}")
        name = name or (given if isinstance(given, str) else str(getattr(function, "__name__", brief(function))))
        if isinstance(function, Optimal):
            return OptimalStrategy(game, name, self)
        if isinstance(function, Noisy):
            if function.chance == 1:  # There is no need to solve the game.
                return self.strategy(any_move, name)
            return OptimalStrategy(game, name, self, function.chance)
        if isinstance(function, Lookahead):
            return PlanningStrategy(game, name, self.view, functools.partial(Expectimax, depth=function.depth))
        if isinstance(function, MonteCarlo):
            return PlanningStrategy(game, name, self.view, functools.partial(TreeSearch, playouts=function.playouts))
        if isinstance(function, Search):
            return SearchStrategy(game, name, self, function.seconds)
        drop_stale_caches(Dependencies(game, (), [function]))
        is_built_in = function is any_move or function is first_move
        strategy = Strategy(game, name, function, may_draw=self.is_simulating and not is_built_in)
        return strategy.on_turns() if self.view.partizan else strategy

    def following(self, strategies: Sequence[GivenStrategy | None] | None, free: int | None = None) -> FixedView:
        """Return the game in which each player but the `free` one follows a strategy, by default the optimal one."""
        # A strategy is made, and so compiled, just once; unless it may have random numbers of its own.
        made: dict[object, Strategy] = {}
        profile: list[Strategy | None] = []
        for seat, given in enumerate(self._one_for_each_seat(strategies)):
            key = seat if self.is_simulating else given if isinstance(given, str) else id(given)
            if seat != free and key not in made:
                made[key] = self.strategy(given)
            profile.append(None if seat == free else made[key])
        return fixed_view(self.view, profile)

    def _one_for_each_seat(self, strategies: Sequence[GivenStrategy | None] | None) -> list[GivenStrategy]:
        players = self.view.players
        if strategies is None:
            return ["optimal"] * players
        if isinstance(strategies, str | Solution) or callable(strategies):
            strategies = [strategies]
        if not isinstance(strategies, Iterable) or isinstance(strategies, Mapping):
            raise ParameterError(f"strategies must be a list with one for each player, not {brief(strategies)}")
        given = list(strategies)
        if len(given) != players:
            raise ParameterError(f"the game needs {players} strategies, one for each player, but got {len(given)}")
        return cast("list[GivenStrategy]", given)

    def checked_player(self, player: int) -> int:
        """Return the player as an int, or raise ParameterError if the game has no such player."""
        if player not in range(self.view.players):
            raise ParameterError(f"player must be from 0 to {self.view.players - 1}, not {brief(player)}")
        return int(player)


def _perfect_play_of(game: AnyRules, start: State, solution: Solution) -> Oracle:
    """Return the solution's oracle, or raise ParameterError unless it is perfect play in this game, from its start."""
    if not isinstance(solution, Solution):
        raise ParameterError(f"solution must be what solve or load returns, not {brief(solution)}")
    oracle = oracle_of(solution)
    solved, wanted = adjustments_of(oracle.view.game_as_given), adjustments_of(game)
    if (solved.game, solved.factor) != (wanted.game, wanted.factor) or solved.origin not in (START, wanted.origin):
        raise ParameterError(f"the solution is of {brief(oracle.view.game_as_given)}, not of this game")
    if not oracle.is_perfect_play:
        raise ParameterError("the solution is a best response, and not perfect play")
    if not oracle.holds(start):
        raise ParameterError(f"the solution does not hold {brief(without_turn(start))}, where this game starts")
    return oracle


def warn_if_imprecise(bound: float) -> None:
    """Warn if the error bound is larger than usual. This is for results that have nowhere to state their bound."""
    if bound > _USUAL_BOUND:
        message = f"this result is proved only to within {bound:.1e}; exact=True avoids rounding"
        warnings.warn(message, RoundingWarning, stacklevel=3)


class PolicyStrategy(Strategy):
    """A strategy that plays the policy of a given solution."""

    def __init__(self, game: AnyRules, name: str, oracle: Oracle) -> None:
        super().__init__(game, name, self._function)
        self.oracle = oracle

    def _function(self, game: AnyRules, state: State) -> dict[Move, Number]:
        with _lock:
            return self.oracle.play(self.oracle.located(state))

    def function_in_subset(self) -> StrategyFunction:
        return _reading_the_table(self.oracle, self.function)

    def gains_by_compiling(self) -> bool:
        return has_move_indices(self.oracle)

    def in_seat(self, player: int) -> Strategy:
        if not self.oracle.is_simultaneous:
            raise ParameterError(f"the solution is of {type(self.oracle.view.game).__name__}, not of this game")
        return OnePlayersPolicy(self, player)


class OptimalStrategy(Strategy):
    """The strategy "optimal", which plays the policy of perfect play; or "noisy", if it has some `noise`.

    The noise is the chance that it makes a random move instead.
    It solves the game only once it meets a choice, so a process of pure chance may have infinitely many states.
    """

    def __init__(self, game: AnyRules, name: str, context: AnalysisContext, noise: Exact = 0) -> None:
        super().__init__(game, name, self._function)
        self._context, self.noise, self._has_chosen = context, noise, False

    def _function(self, game: AnyRules, state: State) -> dict[Move, Number]:
        with _lock:
            optimum = self._context.optimum
            if not self._has_chosen:
                # A sum's whole states are then solved once from the start, and not again after each of the openings.
                optimum.finds_quickest_from(self._context.view.start())
                self._has_chosen = True
            return optimum.play(state)

    def weights(self, state: State, moves: Sequence[Move], numbers: Numbers) -> Weights:
        if len(moves) == 1:
            return {moves[0]: 1}
        with _lock:
            _ = self._context.optimum  # An error in solving is not the strategy's fault.
        return with_noise(super().weights(state, moves, numbers), moves, self.noise)

    @functools.cached_property
    def in_subset(self) -> Choose:
        perfect, noise = super().in_subset, fraction(self.noise)

        def noisy(state: State, moves: Sequence[Move]) -> Played:
            best, distinct = perfect(state, moves), tuple(dict.fromkeys(moves))
            share = noise / len(distinct)
            return tuple(
                (move, share + (1 - noise) * sum(weight for each, weight in best if each == move)) for move in distinct
            )

        return noisy if noise else perfect

    def function_in_subset(self) -> StrategyFunction:
        """Return perfect play in the compiled subset. If the game is unsolved, its first callback solves it."""
        moves_of = self._context.view.methods.moves
        policy = _reading_the_table(self._context.known_optimum, self.function)

        def optimal(game: AnyRules, state: State) -> object:
            moves = listed(moves_of, state)
            return moves[0] if len(moves) == 1 else policy(game, state)

        return optimal

    def gains_by_compiling(self) -> bool:
        return has_move_indices(self._context.known_optimum)

    def in_seat(self, player: int) -> Strategy:
        return OnePlayersPolicy(self, player, self.noise)

    @property
    def oracle(self) -> Oracle:
        return self._context.optimum

    @property
    def known_oracle(self) -> Oracle | None:
        return self._context.known_optimum


class OnePlayersPolicy(Strategy):
    """One player's mixed strategy under a policy of a simultaneous game, with any chance of a random move."""

    def __init__(self, whole: PolicyStrategy | OptimalStrategy, player: int, noise: Exact = 0) -> None:
        super().__init__(whole.game, whole.name, self._function)
        self._whole, self._player, self._noise = whole, player, noise

    @property
    def known_oracle(self) -> Oracle | None:
        """The oracle that the strategy asks, or None while the game is unsolved."""
        return self._whole.known_oracle if isinstance(self._whole, OptimalStrategy) else self._whole.oracle

    def _repeats(self) -> int:
        return 0  # It would solve the state's matrix again.

    def _function(self, game: AnyRules, state: State) -> object:
        with _lock:
            oracle = self._whole.oracle
            return oracle.mixed_strategies(oracle.located(state))[self._player]

    def weights(self, state: State, moves: Sequence[Move], numbers: Numbers) -> Weights:
        if len(moves) == 1:
            return {moves[0]: 1}
        with _lock:  # An error in solving is not the strategy's fault.
            if not self._whole.oracle.exact and numbers.wanted is not True:
                numbers.exact = False
        return with_noise(super().weights(state, moves, numbers), moves, self._noise)

    def function_in_subset(self) -> StrategyFunction:
        raise NotCompilableError("a solution's mixed strategies are found by the interpreter")


def _reading_the_table(oracle: Oracle | None, function: StrategyFunction) -> StrategyFunction:
    """Return a strategy in the compiled subset that reads a canonical state's move from the oracle's table.

    For any other state, and for a mixed strategy, it calls back to `function` in the interpreter. States that hold sets
    need no more care, since rows keep their order only if no set's order could change that of the moves.
    """

    def call_back(game: AnyRules, state: State) -> object:
        return interpreted(function, game, state)

    if not has_move_indices(oracle) or (states := oracle.table.rows()) is None:
        return call_back
    methods, choices = oracle.view.methods, move_indices(oracle)

    def policy(game: AnyRules, state: State) -> object:
        number = states.find(state) if methods.canonical_state(state) == state else None
        if number is None or choices[number] == UNASKED:
            return call_back(game, state)
        return listed(methods.moves, state)[choices[number]]

    return policy


def has_move_indices(oracle: Oracle | None) -> TypeGuard[TableOracle]:
    """Return whether there is a table whose move indices hold for canonical states, small enough to read whole."""
    if not isinstance(oracle, TableOracle):
        return False
    return oracle.is_perfect_play and oracle.table.keeps_order and len(oracle.states) <= _MOST_STATES_INDEXED


def move_indices(oracle: TableOracle) -> Array:
    """Return the place of the policy's move in each state of the table, or UNASKED where it mixes moves."""
    results = oracle.table.all_results()
    choices = results.arrays.choice.astype(np.int32)
    choices[np.fromiter(results.mixed, int)] = UNASKED
    return choices


class Advice(NamedTuple):
    """The move that a search recommends in one state, with what it has proved."""

    move: Move
    outcome: Outcome | None
    bounds: tuple[Number, Number]  # On the margin.
    is_proved: bool  # Whether no move is better.


class SearchStrategy(Strategy):
    """The strategy "search", which runs an alpha-beta search in each state that it meets.

    It remembers its choices, so it is a function of the state alone, however long each search took.
    """

    def __init__(self, game: AnyRules, name: str, context: AnalysisContext, seconds: float) -> None:
        from perfectplay.alphabeta.search import prover_for

        super().__init__(game, name, self._function)
        self.seconds, self.should_warn, self._is_simulating = seconds, True, context.is_simulating
        self._context, self._prover = context, prover_for(view_of(context.view.game_as_given, "auto"))
        self._advice: dict[State, Advice] = {}
        self._margin_sizes: set[Number] = set()
        self._lock = threading.RLock()

    def advice(self, state: State) -> Advice:
        """Return the result of searching this state. Warn the first time that a search ends without a proof."""
        with self._lock:
            if state not in self._advice:
                self._advice[state] = advice = self._searched(state)
                if self.should_warn and not advice.is_proved:
                    self.should_warn = False
                    message = (
                        f"the strategy {self.name!r} found no proof in {self.seconds:g} s in the state {brief(state)}, "
                        "so it may not be perfect; give it more seconds, as in search:60"
                    )
                    warnings.warn(message, UnprovedWarning, stacklevel=2)
            return self._advice[state]

    def is_sure_in(self, state: State) -> bool:
        """Return False if the move that the strategy has made in this state was not proved to be best."""
        return state not in self._advice or self._advice[state].is_proved

    def _searched(self, state: State) -> Advice:
        deadline = time.monotonic() + self.seconds
        proved, is_proved = self._proof_to_move_by(state, deadline)
        with suppress(LimitError):
            self._prover.prove_progress(proved, deadline - time.monotonic(), self._context.settings.monitor)
        is_proved &= proved.is_complete and not proved.is_progress_unproved
        return Advice(proved.move, proved.outcome, (proved.low, proved.high), is_proved)

    def _proof_to_move_by(self, state: State, deadline: float) -> tuple["ProvedBounds", bool]:
        """Return the search result to move by, and False if the margin was needed but not proved.

        It is costly to prove that a win can be no larger. So simulated games are played for the outcome, and the margin
        gets little time while all wins have had the same size.
        """
        from perfectplay.alphabeta.problem import SampleWalk

        view, first = self._prover.view, self._proof(state, self.seconds, wants_margin=False)
        if first.outcome in (None, "draw") or view.methods.has_rewards or view.is_won_or_lost:
            return first, True
        if self._is_simulating and not self._margin_sizes:
            SampleWalk(view, state).go_on(_RANDOM_MOVES)  # So that the view has met some payoffs.
        left = deadline - time.monotonic()
        seconds = left if self._needs_margins() else min(left, _BRIEF_SECONDS)
        second = self._proof(state, seconds, wants_margin=True)
        if second.margin is not None:
            self._margin_sizes.add(abs(second.margin))
        if not self._needs_margins():
            return first, True
        return (second, True) if second.is_complete else (first, False)

    def _needs_margins(self) -> bool:
        """Return whether to prove margins. In a simulation, that is only once wins of two sizes have been met."""
        if not self._is_simulating:
            return True
        self._margin_sizes.update(abs(first - second) for first, second in self._prover.view.numbers.vectors)
        return len(self._margin_sizes - {0}) > 1

    def _proof(self, state: State, seconds: float, wants_margin: bool) -> "ProvedBounds":
        from perfectplay.alphabeta.proof import ProvedBounds

        proved = ProvedBounds(state, wants_margin)
        proved.resistance = _RESISTANCE
        self._prover.prove(proved, seconds, self._context.settings.monitor)
        return proved

    def _function(self, game: AnyRules, state: State) -> object:
        moves = self._prover.view.moves(state)
        return moves[0] if len(moves) == 1 else self.advice(state).move

    def weights(self, state: State, moves: Sequence[Move], numbers: Numbers) -> Weights:
        """Return the searched move with probability 1, without blaming the strategy for any error in the rules."""
        return {self._function(self.game, state): 1}

    def function_in_subset(self) -> StrategyFunction:
        function = self.function
        return lambda game, state: interpreted(function, game, state)

    def gains_by_compiling(self) -> bool:
        return False
