"""A solved game, as users hold it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from perfectplay.errors import ParameterError, StoreError, brief
from perfectplay.results.oracle import Oracle, Outcome, with_sets_rebuilt
from perfectplay.results.table_oracle import TableOracle
from perfectplay.results.value_queries import QuickQuery, quick_outcome, quick_value, readable_results
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import State, is_hashable
from perfectplay.rules.changes import SolvedRules
from perfectplay.rules.dependencies import LOOKUP_RULES, OUTCOME_RULES, PLAY_RULES
from perfectplay.rules.states import unmarked
from perfectplay.rules.views.impartial import HeapView
from perfectplay.rules.views.partizan import as_turn, with_turn_kept
from perfectplay.runtime.numbers import UserNumber, Vector, for_users
from perfectplay.runtime.progress import Progress, monitoring
from perfectplay.statespace.exploration import States

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from matplotlib.axes import Axes

    from perfectplay.cgt.form import Form
    from perfectplay.results.frames import Stats
    from perfectplay.results.move_queries import MoveQueries
    from perfectplay.store.provenance import Provenance

_WORTH_HASHING = 200  # States.
_FEW_QUESTIONS = 16  # Of one kind. Then the quick queries are set up.


class Solution:
    """A solved game, which knows the value and the best moves of every state that play can reach.

    `solve`, `load` and `best_response` return one. A query's state defaults to the start. It may be any state that is
    equivalent to a solved one, and the answer is in that state's own moves. `len(solution)` is the number of
    `states()`. In a notebook, a solution shows its value and its first moves.

    In a partizan game, a query's `player` says who moves. By default that is 0, who is Left, unless the state came from
    `position` or `line` with Right to move. A value has Left's number first, whoever moves.

    A query raises `UnknownStateError` for a state that was not solved, and `UnsolvableError` for one whose total is not
    finite. One that needs the rules raises `RulesError` if a variable that they read has changed since the solve.

    Example:
        >>> solution = pp.solve(pp.make("divisor", n=6))
        >>> solution.outcome(), solution.best_moves(), solution.outcome(5)
        ('win', [1, 3], 'loss')
    """

    def __init__(self, oracle: Oracle) -> None:
        self._oracle, self._rules = oracle, SolvedRules(oracle.view, oracle.starts[0])
        self._methods, self._backend = oracle.methods, oracle.backend  # Verifying may replace the oracle.
        self._provenance: Provenance | None = None  # None if it was so quick to solve that a store of it is verified.
        self._lacks_start = False  # Whether it was loaded for the whole game, from a store without the game's start.
        self._is_unverified_copy = False
        self._rules_when_copied: str | None = None  # Their provenance, if it is certain.
        self._drop_quick_queries()

    def _drop_quick_queries(self) -> None:
        self._quick: MoveQueries | None = None
        self._quick_value: QuickQuery[tuple[UserNumber, ...]] | None = None
        self._quick_outcome: QuickQuery[Outcome | None] | None = None
        self._questions = self._look_ups = 0

    def __getstate__(self) -> dict[str, object]:
        """Mark a pickled solution as unverified, since in another process its rules may read other data."""
        twin = object.__new__(Solution)
        vars(twin).update(vars(self))
        twin._drop_quick_queries()
        if self._is_unverified_copy:
            return vars(twin)
        return vars(twin) | {"_is_unverified_copy": True, "_rules_when_copied": self._provenance_now()}

    def value(self, state: State = START, player: int | None = None) -> tuple[UserNumber, ...]:
        """Return each player's expected total from a state on, with perfect play.

        Args:
            state: The state. By default, it is the start.
            player: In a partizan game, who moves: 0 for Left, or 1 for Right.

        Returns:
            A tuple with a number for each player: SymPy numbers if the solution is `exact`, and otherwise floats. In an
            impartial game, the mover's comes first.

        Example:
            >>> pp.solve(pp.make("duel", n=2)).value()
            (1/2, 1/2)
        """
        if (quick := self._quick_value) and player is None and (value := quick(state)):
            return value
        state, oracle = self._state(state, player, LOOKUP_RULES), self._oracle
        self._count_look_up()
        return for_users(oracle.as_users_see(state, oracle.value(state)), oracle.exact)

    def outcome(self, state: State = START, player: int | None = None) -> Outcome | None:
        """Return whether the player to move wins, loses or draws, by their value against the other player's.

        Args:
            state: The state. By default, it is the start.
            player: In a partizan game, who moves: 0 for Left, or 1 for Right.

        Returns:
            `"win"`, `"loss"` or `"draw"`, if two players move in turns with no chance or discount. Otherwise `None`.
        """
        if (quick := self._quick_outcome) and player is None and (outcome := quick(state)) is not False:
            return outcome
        self._count_look_up()
        return self._oracle.outcome(self._state(state, player, OUTCOME_RULES))

    def _count_look_up(self) -> None:
        """Count a question about a value or an outcome, and set up the quick queries once there have been a few."""
        self._look_ups += 1
        oracle = self._oracle
        if self._look_ups == _FEW_QUESTIONS and isinstance(oracle, TableOracle) and (kept := readable_results(oracle)):
            test, is_of_heaps = self._rules.test_for_look_ups, type(oracle.view) is HeapView  # As in `_state`.
            self._quick_value = quick_value(oracle, kept, test(PLAY_RULES if is_of_heaps else LOOKUP_RULES))
            self._quick_outcome = quick_outcome(oracle, kept, test(PLAY_RULES if is_of_heaps else OUTCOME_RULES))

    def values(
        self, states: Iterable[State], player: int | None = None, *, progress: Progress | bool | None = None
    ) -> list[tuple[UserNumber, ...]]:
        """Return what `value` gives for each of many states. This is quicker than asking for each in turn.

        Args:
            states: Any iterable of states. The first that `value` would refuse raises the same error.
            player: In a partizan game, who moves in all of them: 0 for Left, or 1 for Right.
            progress: `True` for a display on a terminal, or a function of (stage, done, total).

        Example:
            >>> pp.solve(pp.make("divisor", n=6)).values([5, 6])
            [(-1, 1), (1, -1)]
        """
        from perfectplay.results.many_states import answers, values_in

        with monitoring(progress) as monitor:
            return answers(self._oracle, states, lambda state: self.value(state, player), values_in, monitor)

    def outcomes(
        self, states: Iterable[State], player: int | None = None, *, progress: Progress | bool | None = None
    ) -> list[Outcome | None]:
        """Return what `outcome` gives for each of many states. This is quicker than asking for each in turn.

        Args:
            states: Any iterable of states. The first that `outcome` would refuse raises the same error.
            player: In a partizan game, who moves in all of them: 0 for Left, or 1 for Right.
            progress: `True` for a display on a terminal, or a function of (stage, done, total).

        Example:
            >>> pp.solve(pp.make("divisor", n=6)).outcomes(range(1, 7))
            ['loss', 'win', 'loss', 'win', 'loss', 'win']
        """
        from perfectplay.results.many_states import answers, outcomes_in

        with monitoring(progress) as monitor:
            return answers(self._oracle, states, lambda state: self.outcome(state, player), outcomes_in, monitor)

    def remoteness(self, state: State = START, player: int | None = None) -> int | None:
        """Return the number of moves to the end of a win or a loss, if the winner hurries and the loser delays.

        For a sum this explores whole states, which may take long.

        Args:
            state: The state. By default, it is the start.
            player: In a partizan game, who moves: 0 for Left, or 1 for Right.

        Returns:
            The number of moves by both players, or `None` if the state is not a win or a loss that ends.

        Example:
            >>> pp.solve(pp.make("divisor", n=6)).remoteness()
            3
        """
        return self._oracle.remoteness(self._state(state, player, OUTCOME_RULES))

    def grundy(self, state: State = START) -> int | None:
        """Return the nim-value (Sprague-Grundy value) of a state, in an impartial game under normal play.

        Args:
            state: The state. By default, it is the start.

        Returns:
            The nim-value, which in a game with cycles is the generalised one. It is `None` if that is not finite, and
            in any other kind of game.

        Example:
            >>> pp.solve(pp.make("nim", heaps=(3, 4, 5))).grundy()
            2
        """
        return self._oracle.grundy(self._state(state, None, LOOKUP_RULES))

    def form(self, state: State = START) -> "Form | None":
        """Return the canonical form of a state, which is its value in a sum of combinatorial games.

        Args:
            state: The state. By default, it is the start.

        Returns:
            The `Form` of a partizan game, or `*n` for a state whose nim-value is n. Otherwise `None`.
        """
        from perfectplay.cgt.partizan import form_of

        return form_of(self._oracle, self._state(state, None, LOOKUP_RULES))

    def move_values(self, state: State = START, player: int | None = None) -> dict[Any, tuple[UserNumber, ...]]:
        """Return the value of every legal move, as seen from the state in which it is made.

        Args:
            state: The state. By default, it is the start.
            player: In a partizan game, who moves: 0 for Left, or 1 for Right.

        Returns:
            A dict `{move: value}`, in listed order. In a simultaneous game, its keys are joint moves: tuples of each
            player's move.

        Example:
            >>> pp.solve(pp.make("divisor", n=6)).move_values()
            {1: (1, -1), 2: (-1, 1), 3: (1, -1)}
        """
        state = self._state(state, player)
        return {move: self._value(state, value) for move, value in self._oracle.move_values(state).items()}

    def best_moves(self, state: State = START, player: int | None = None) -> list[Any]:
        """Return all the moves that achieve the mover's value, in listed order.

        In a game with cycles, playing just any of them may never finish the game. `policy` always achieves the value.

        Args:
            state: The state. By default, it is the start.
            player: In a partizan game, who moves. In a simultaneous game, the player whose best responses to the
                other's mixed strategy are wanted: by default 0, or in a best response the one who responds.
        """
        if self._quick and player is None and (best := self._quick.best_moves(state)) is not None:
            return best
        if self._oracle.is_simultaneous:
            state = self._state(state)
            return list(self._oracle.best_responses(state)[self._seat(player)])
        state = self._state(state, player)
        self._count_question()
        return self._oracle.best_moves(state)

    def policy(self, state: State = START, player: int | None = None) -> dict[Any, UserNumber]:
        """Return an optimal strategy in a state. Following it in every state achieves `value`.

        For a sum this explores whole states, which may take long.

        Args:
            state: The state. By default, it is the start.
            player: In a partizan game, who moves. In a simultaneous game, the player whose mixed strategy is wanted: by
                default 0, or in a best response the one who responds.

        Returns:
            A dict `{move: probability}`, which is empty where nobody chooses.

        Example:
            >>> pp.solve(pp.make("matrix", table=((1, -1), (-1, 1)))).policy(player=1)
            {0: 1/2, 1: 1/2}
        """
        if self._quick and player is None and (known := self._quick.policy(state)) is not None:
            return known
        state = self._state(state, None if self._oracle.is_simultaneous else player)
        self._count_question()
        oracle = self._oracle
        oracle.require_solved(state)
        policy = oracle.mixed_strategies(state)[self._seat(player)] if oracle.is_simultaneous else oracle.play(state)
        return dict(zip(policy, for_users(tuple(policy.values()), self.exact), strict=True))

    def _count_question(self) -> None:
        """Count a question about moves, and set up the quick queries once there have been a few."""
        self._questions += 1
        if self._questions == _FEW_QUESTIONS:
            from perfectplay.results.move_queries import MoveQueries, has_quick_queries

            if has_quick_queries(self._oracle) and (is_unchanged := self._rules.quick_test()):
                self._quick = MoveQueries(self._oracle, is_unchanged)

    def _seat(self, player: int | None) -> int:
        if player is None:
            return self._oracle.usual_player
        if player not in (0, 1):
            raise ParameterError(f"player must be 0 or 1, not {brief(player)}")
        return int(player)

    def states(self, outcome: Outcome | None = None, *, progress: Progress | bool | None = None) -> Sequence[Any]:
        """Return the canonical states that can be reached from the origin and from `starts`.

        Args:
            outcome: `"win"`, `"loss"` or `"draw"`, to keep only the states for which `Solution.outcome` gives that.
                In a partizan game, Left is to move. A state whose total is not finite has no outcome.
            progress: `True` for a display on a terminal, or a function of (stage, done, total).

        Returns:
            A read-only sequence, which makes each state when it is read. For a sum that was solved by parts, it has the
            parts.

        Raises:
            ParameterError: `outcome` is some other word, or the game has no outcomes.

        Example:
            >>> sorted(pp.solve(pp.make("divisor", n=6)).states(outcome="loss"))
            [1, 3, 5]
        """
        if outcome is None:
            return _StateSequence(self._oracle, self._oracle.listed_states)
        from perfectplay.results.conditions import states_with

        oracle = oracle_of(self)
        with monitoring(progress) as monitor:
            return _StateSequence(oracle, states_with(oracle, outcome, monitor))

    def __len__(self) -> int:
        return len(self._oracle.listed_states)

    def __bool__(self) -> bool:
        return True

    def line(self, state: State = START, player: int | None = None, *, seed: int = 0) -> list[tuple[Any, Any]]:
        """Return one game of perfect play, to its end or, if it can no longer end, to the first repeated state.

        For a sum this explores whole states, which may take long.

        Args:
            state: The state to play from. By default, it is the start.
            player: In a partizan game, who moves: 0 for Left, or 1 for Right.
            seed: The seed from which chance's outcomes and the moves of mixed strategies are drawn.

        Returns:
            A list of (state, move) pairs. The move is `None` in the last pair, and on chance's turns. In a simultaneous
            game, it is a joint move.

        Raises:
            LimitError: The line is over a million turns longer than the number of states.

        Example:
            >>> pp.solve(pp.make("divisor", n=6)).line()
            [(6, 3), (3, 1), (2, 1), (1, None)]
        """
        from perfectplay.results.line import line_from

        with monitoring(None) as monitor:
            steps, _ = line_from(oracle_of(self), self._state(state, player), seed, monitor)
        return [(with_turn_kept(self._oracle.view.game_state(each)), move) for each, move in steps]

    def stats(self, *, progress: Progress | bool | None = None) -> "Stats":
        """Count the states by outcome and remoteness, and find the extreme ones.

        Args:
            progress: `True` for a display on a terminal, or a function of (stage, done, total).

        Returns:
            A `Stats` record. For a sum, it describes the parts.
        """
        from perfectplay.results.frames import stats_of

        with monitoring(progress) as monitor:
            return stats_of(oracle_of(self), monitor)

    def frame(self, moves: bool = False, *, progress: Progress | bool | None = None) -> "pd.DataFrame":
        """Return a pandas table with a row for each of `states()`. This needs the `frames` extra.

        The table has a column for each field of the state, and then those of `mover`, the values, `outcome`,
        `remoteness`, `grundy`, `form` and `policy` that the game has. Values are ints or floats, within
        `frame.attrs["error_bound"]`.

        Args:
            moves: Give a row to each state and move instead, with the columns `move`, its values, `best`, and `policy`
                for the probability that it is played.
            progress: `True` for a display on a terminal, or a function of (stage, done, total).

        Example:
            >>> list(pp.solve(pp.make("duel", n=2)).frame())
            ['alive', 'shooter', 'mover', 'value_0', 'value_1', 'policy']
        """
        from perfectplay.results.frames import frame_of

        with monitoring(progress) as monitor:
            return frame_of(oracle_of(self), moves, monitor)

    def plot(
        self,
        x: str,
        y: str,
        *,
        color: str = "policy",
        where: Mapping[str, object] | None = None,
        progress: Progress | bool | None = None,
    ) -> "Axes":
        """Draw the policy, or another result, over two columns of `frame()`. This needs the `plot` extra.

        A cell is shown as mixed if its states disagree, or if the policy is a mixed strategy there.

        Args:
            x: The column that goes across. Any but `policy` and `form` will do.
            y: The column that goes up.
            color: `"policy"` for a strategy chart; `"value"` for a heat map of player 0's value; or another column of
                results, such as `"outcome"`, `"remoteness"` or `"grundy"`.
            where: A dict from columns to a value, or to a list or a range of values. Only states that match are kept.
            progress: `True` for a display on a terminal, or a function of (stage, done, total).

        Returns:
            The Matplotlib axes, on a figure of pyplot's.
        """
        from perfectplay.results.chart import chart_of
        from perfectplay.results.conditions import conditions_of
        from perfectplay.results.plots import require_matplotlib, show_chart

        require_matplotlib()
        with monitoring(progress) as monitor:
            return show_chart(chart_of(oracle_of(self), x, y, color, conditions_of(where), monitor))

    def graph(self, depth: int | None = None, *, progress: Progress | bool | None = None) -> "nx.DiGraph":
        """Return the state graph as a networkx `DiGraph`. For a large game this may take long.

        Its nodes are the canonical states, except that the state `None` is the node `"None"`. They have the attributes
        `label`, `mover`, `value`, `outcome`, `remoteness`, `grundy`, `best_moves`, `depth` and `cut`. Its edges have
        `best`, `labels`, and `moves`, which gives each move's probability of leading along the edge. If `depth`
        cuts off over 200,000 whole states of a sum, the `remoteness` of every node is `None`, and there is a warning.

        Args:
            depth: Keep only the states within this many moves of the start. Those from which play goes on are `cut`.
            progress: `True` for a display on a terminal, or a function of (stage, done, total).

        Example:
            >>> pp.solve(pp.make("divisor", n=6)).graph().edges[6, 3]
            {'moves': {3: 1}, 'labels': ['take 3'], 'best': True}
        """
        from perfectplay.results.graphs import as_networkx
        from perfectplay.results.state_graph import state_graph

        with monitoring(progress) as monitor:
            return as_networkx(state_graph(oracle_of(self), depth, None, monitor), self.exact, monitor)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the solution to one file, which `load` opens. For a large game this may take long.

        Args:
            path: The file. If it exists, it must be a saved solution that this one covers.

        Raises:
            StoreError: The file holds something else, or this solution cannot be saved, as a best response cannot.
        """
        from perfectplay.store.saving import save
        from perfectplay.store.verification.stores import require_replaceable

        oracle = self._perfect_play("saved")
        with monitoring(None):
            require_replaceable(oracle, Path(path))
            save(oracle, self._provenance, Path(path))

    def verify(self, *, progress: Progress | bool | None = None) -> None:
        """Check that every result follows from the rules as they are now.

        Args:
            progress: `True` for a display on a terminal, or a function of (stage, done, total).

        Raises:
            StoreError: Some result does not. The message names its state.
        """
        from perfectplay.store.verification.stores import verified

        self._drop_quick_queries()
        with monitoring(progress) as monitor:
            self._oracle, self._provenance = verified(self._perfect_play("verified"), self._provenance, monitor)
        self._rules, self._is_unverified_copy = SolvedRules(self._oracle.view, self._oracle.starts[0]), False

    def _verify_copy(self) -> None:
        """Verify an unpickled solution as `load` would, unless its rules are surely those that were solved."""
        if self._rules_when_copied is None or self._rules_when_copied != self._provenance_now():
            if self._oracle.is_perfect_play and not self._oracle.view.why_not_storable:
                self.verify()
            elif (anew := self._oracle.solved_anew()) is not None:
                self._oracle, self._rules = anew, SolvedRules(anew.view, anew.starts[0])
            else:
                raise StoreError(
                    "the solution was made with other rules or strategies than this process has; solve it here. If the "
                    "order of the moves comes from a set, sort them, since ties are broken by that order"
                )
        self._is_unverified_copy = False

    def _provenance_now(self) -> str | None:
        """Return the hash of the rules, or None if it is uncertain or would take longer than verifying."""
        if (count := len(self._oracle.states)) < _WORTH_HASHING or not self._oracle.is_perfect_play:
            return None  # The hash would leave out a best response's strategies.
        from perfectplay.store.provenance import provenance_of, steps_for

        return provenance_of(self._oracle.view.game, steps_for(count))

    def _perfect_play(self, action: str) -> Oracle:
        from perfectplay.store.manifest import require_storable

        if not self._oracle.is_perfect_play:
            raise StoreError(f"a best response cannot be {action}, for it depends on the other strategies")
        require_storable(self._oracle.view)
        return self._oracle

    @property
    def exact(self) -> bool:
        """Whether the values are exact SymPy numbers. If not, they are floats within `error_bound`."""
        return self._oracle.exact

    @property
    def error_bound(self) -> float:
        """A proved bound on how far any value is from the optimum, and from what the policy gets. It is 0 if exact."""
        return self._oracle.error_bound

    @property
    def deviation_bound(self) -> float:
        """A proved bound on what any player could gain by deviating from the policy."""
        return self._oracle.deviation_bound

    @property
    def unique(self) -> bool | None:
        """Whether the game has no other values than these. Reading it may take long.

        It is `True` if that is proved, `False` if a tie or a second equilibrium changes some value, and otherwise
        `None`.
        """
        return self._oracle.is_unique()

    @property
    def methods(self) -> tuple[str, ...]:
        """The names of the algorithms that found the values. One that was tried and gave up is not among them.

        A game that is solved state by state has some of these, in this order: "reduction of discounting to stopping",
        "simplex method", "Newton's method", "stochastic shortest path reduction", "almost-sure reachability",
        "backward induction", "retrograde analysis", "policy iteration", "value iteration", "strategy iteration" and
        "equilibrium search". A sum or a heap game has "Sprague-Grundy theorem", or for Nim "Bouton's theorem", and
        then "Guy-Smith periodicity theorem" if a period was proved. A partizan game has "canonical forms". A later
        release may choose other algorithms.

        A store does not record them. So the tuple is empty if the solution was loaded, or its store was finished
        already. If a solve was resumed, it has only the algorithms that ran since then.

        Example:
            >>> from perfectplay_games import TicTacToe
            >>> pp.solve(TicTacToe()).methods
            ('backward induction',)
        """
        return self._methods

    @property
    def backend(self) -> Literal["python", "compiled"] | None:
        """How the rules were run to solve the game: "python" in the interpreter, or "compiled" as machine code.

        With `solve(backend="auto")`, this is the one that was chosen. A heap game whose rule is declared, such as Nim,
        has no rules to compile, and gives "python". It is None if the solution was loaded, or its store was finished
        already, since a store does not record it.

        Example:
            >>> from perfectplay_games import TicTacToe
            >>> pp.solve(TicTacToe(), backend="python").backend
            'python'
        """
        return self._backend

    def __repr__(self) -> str:
        kind = "exact" if self.exact else f"within {self.error_bound:.1e}"
        count = self._oracle.count_text() if self._oracle.quick_count() is None else f"{len(self):,} states"
        return f"<Solution of {type(self._oracle.view.game).__name__}: {count}, {kind}>"

    def _repr_html_(self) -> str | None:
        from perfectplay.results.summary import summary_of

        summary = summary_of(oracle_of(self))
        return None if self._lacks_start else summary._repr_html_()

    def _value(self, state: State, value: Vector) -> tuple[UserNumber, ...]:
        return for_users(self._oracle.as_users_see(state, value), self.exact)

    def _state(self, state: State, player: int | None = None, rules: tuple[str, ...] = PLAY_RULES) -> State:
        """Return a state as the oracle takes it, for a query that will call these rules.

        This may replace the oracle of an unpickled solution, so a query reads `_oracle` afterwards.
        """
        oracle = self._oracle
        if rules is PLAY_RULES:
            self._rules.require_unchanged(rules, oracle.has_moves_as_solved, state)
            if self._is_unverified_copy:
                self._verify_copy()
                oracle = self._oracle
        elif type(oracle.view) is HeapView:  # It works out the nim-value of a larger heap when it is asked about.
            self._rules.require_unchanged(PLAY_RULES)
        else:
            self._rules.require_unchanged(rules, oracle.needs_no_rules, state)
        if state is START and self._lacks_start:
            raise StoreError(
                f"this solution was made from another origin, {brief(oracle.starts[0])}, and does not hold the game's "
                "start; ask about a state that it holds, or give that state as pp.load(path, game, origin=state)"
            )
        if oracle.view.partizan:
            turn = as_turn(oracle.starts[0] if state is START else state)
            return oracle.located(turn if player is None else turn._replace(player=self._seat(player)))
        if player is not None and oracle.is_simultaneous:
            raise ParameterError("in a simultaneous game, only best_moves and policy take a player")
        if player is not None:
            raise ParameterError("player is for simultaneous games and partizan ones; here, the state says who moves")
        if state is START:
            return with_sets_rebuilt(oracle.starts[0])
        if not is_hashable(state):
            return state  # The oracle will refuse it.
        is_a_look_up = rules is not PLAY_RULES and oracle.takes_equal_states
        return oracle.state_for(state) if is_a_look_up else oracle.located(state)


class _StateSequence(Sequence[Any]):
    """The sequence of a solution's states, each of which is made when it is asked for."""

    def __init__(self, oracle: Oracle, states: States) -> None:
        self._oracle, self._states = oracle, states
        # If all the solved states are listed, their order need not be worked out to find one.
        self._searched = oracle.states if len(oracle.states) == len(states) else states

    def __len__(self) -> int:
        return len(self._states)

    def __getitem__(self, index: int | slice) -> Any:
        picked = range(len(self))[index]
        if isinstance(picked, range):
            return [self[each] for each in picked]
        return self._oracle.view.game_state(self._states[picked])

    def __iter__(self) -> Iterator[Any]:
        oracle, states = self._oracle, self._states
        if not (isinstance(oracle, TableOracle) and oracle.is_perfect_play and oracle.table.layout):
            return map(oracle.view.game_state, map(states.__getitem__, range(len(self))))
        from perfectplay.results.table_batch import unpacked

        return map(oracle.view.game_state, unpacked(oracle, states))

    def __contains__(self, state: object) -> bool:
        return is_hashable(state) and self._searched.find(self._oracle.state_for(unmarked(state))) is not None

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self[:20]))}{', ...' if len(self) > 20 else ''}]"


def with_provenance(oracle: Oracle, provenance: "Provenance | None", lacks_start: bool = False) -> Solution:
    """Return a solution that knows the provenance of its rules, and whether its store lacks the game's start."""
    solution = Solution(oracle)
    solution._provenance, solution._lacks_start = provenance, lacks_start
    return solution


def oracle_of(solution: Solution) -> Oracle:
    """Return the oracle behind a solution. Raise RulesError if the rules have changed since the solve."""
    solution._rules.require_unchanged()
    if solution._is_unverified_copy:
        solution._verify_copy()
    return solution._oracle
