"""Finds and ranks the states of a simultaneous game in which a strategy can be exploited."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from perfectplay.analysis.auditor import BaseAuditor
from perfectplay.analysis.context import AnalysisContext
from perfectplay.analysis.profiles import ProfileSolver
from perfectplay.results.matrix import Matrix
from perfectplay.results.matrix_batch import solving_ahead
from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.views.choices import Strategy, Weights
from perfectplay.rules.views.strategies import FixedSimultaneousView
from perfectplay.rules.views.turns import joint_move, simultaneous_view
from perfectplay.runtime.numbers import Number, UserNumber, for_users, to_float
from perfectplay.solvers.components import end_components
from perfectplay.statespace.graph import first_branches, offsets


class _Finding(NamedTuple):
    """A mistake in a simultaneous game, in the solvers' own numbers."""

    number: int  # The state's number in the graph.
    player: int
    move: Move  # The worst against `reply` of the moves that the strategy plays.
    reply: Move  # None if the other player has no moves.
    loss: Number
    kind: Literal["value", "stall"]


class _TightResponse(NamedTuple):
    """An opponent's move, or a turn of chance, that holds the strategy to exactly the state's value."""

    number: int
    targets: list[int]
    endless_loss: _Finding | None  # What to report if it can recur for ever. None where the strategy has no choice.


class SimultaneousAuditor(BaseAuditor):
    """A pass over the concrete states of a simultaneous game that finds where a strategy can be exploited.

    In each state, the strategy meets each pure response in the matrix of optimal values. Where none gains, the opponent
    may still keep play going for ever, which shows as an end component of the tight responses.

    As in `Auditor`, each method that takes a rank returns one field of that `Mistake`.
    """

    def __init__(self, context: AnalysisContext, strategy: Strategy, players: Iterable[int]) -> None:
        super().__init__(context)
        self._strategy, self._solver = strategy, ProfileSolver(context)
        self._view, self._seated = simultaneous_view(context.view), {each: strategy.in_seat(each) for each in players}
        self._tight: dict[int, list[_TightResponse]] = {player: [] for player in self._seated}
        self._may_be_endless = self._optimum.may_be_endless() and self._view.discount == 1
        explored = self._solver.explore_every_move()
        self._graph, self._states, self.states_checked = explored.graph, explored.states, 0
        found: list[_Finding] = []
        with_moves = np.flatnonzero(np.diff(self._graph.edges.first_move)).tolist()
        for number in solving_ahead(self._optimum, self._states, with_moves):
            found += self._findings_in(number)
            context.settings.monitor.tick("auditing", number, len(self._states), need=300 * len(found))
        found += (endless_loss for player in self._seated for endless_loss in self._endless_play_losses(player))
        self.found = sorted(found, key=lambda each: (-each.loss, each.number))

    def __len__(self) -> int:
        return len(self.found)

    def state(self, rank: int) -> State:
        return self._states[self.found[rank].number]

    def move(self, rank: int) -> Move:
        return self.found[rank].move

    def best_moves(self, rank: int) -> list[Move]:
        self._require_same_solution()
        return list(self._optimum.mixed_strategies(self.state(rank))[self.found[rank].player])

    def loss(self, rank: int) -> UserNumber:
        return for_users((self.found[rank].loss,), self._optimum.exact)[0]

    def kind(self, rank: int) -> Literal["value", "stall"]:
        return self.found[rank].kind

    def path(self, rank: int) -> list[tuple[State, Move]]:
        return self._path_to(self.found[rank].number)

    def player(self, rank: int) -> int:
        return self.found[rank].player

    def reply(self, rank: int) -> Move:
        return self.found[rank].reply

    def exploitability(self, player: int) -> UserNumber:
        """Return the game's value to the player, less what the strategy gets against a best response."""
        view = FixedSimultaneousView(self._view, [self._strategy if seat == player else None for seat in (0, 1)])
        start, optimum = view.start(), self._optimum
        response = self._solver.solve(view)
        is_exact = optimum.exact and response.exact
        if not response.is_finite(start):
            return for_users((math.inf,), is_exact)[0]
        (best,), (least,) = (for_users((each.value(start)[player],), is_exact) for each in (optimum, response))
        return best - least if is_exact or best - least > 2 * optimum.float_error + response.float_error else 0.0

    def _game_state(self, number: int) -> State:
        return self._states[number]

    def _move(self, number: int, move: int) -> Move:
        state = self._states[number]
        return self._view.moves_of(self._view.turn(state), state)[move - int(self._graph.edges.first_move[number])]

    def _targets(self, number: int) -> dict[Move, list[int]]:
        """Return the states to which each joint move leads. On chance's turn, the only move is None."""
        edges, state = self._graph.edges, self._states[number]
        first, end = edges.first_move[number : number + 2]
        bounds = itertools.pairwise(first_branches(edges, np.arange(first, end + 1)).tolist())
        moves = self._view.moves_of(self._view.turn(state), state)
        return {move: edges.target[start:stop].tolist() for move, (start, stop) in zip(moves, bounds, strict=True)}

    def _findings_in(self, number: int) -> list[_Finding]:
        """Return the players' mistakes in a state with moves, and record the tight responses to those who make none."""
        state, is_chance = self._states[number], self._graph.edges.mover[number] == CHANCE
        matrix = self._optimum.matrix(state) if not is_chance and self._optimum.is_finite(state) else None
        own_moves = matrix.moves if matrix else self._view.moves_by_player(state)
        self.states_checked += any(own_moves[player] for player in self._seated)
        targets = self._targets(number) if self._may_be_endless else {}
        if matrix:
            found = (self._finding_in(number, state, player, matrix, targets) for player in self._seated)
            return list(filter(None, found))
        if is_chance and targets and self._optimum.is_finite(state):
            for tight in self._tight.values():
                tight.append(_TightResponse(number, targets[None], None))
        return []

    def _finding_in(
        self, number: int, state: State, player: int, matrix: Matrix, targets: dict[Move, list[int]]
    ) -> _Finding | None:
        own, replies = matrix.moves[player], matrix.moves[1 - player] or (None,)
        value, tolerance = self._optimum.value(state)[player], self._optimum.tolerance(state)
        weights: Weights = self._seated[player].weights(state, own, self._view.numbers) if own else {None: 1}
        played, losses = list(weights), [value - mean for mean in matrix.means(player, weights, player)]

        def against(reply: int) -> _Finding:
            worst = matrix.lines(player, played)[:, reply, player].argmin()
            return _Finding(number, player, played[worst], replies[reply], losses[reply], "value")

        if own and (most := max(losses)) > tolerance:
            return against(losses.index(most))
        for reply, loss in enumerate(losses) if self._may_be_endless else ():
            if loss >= -tolerance:
                after = [target for move in weights for target in targets[joint_move(player, move, replies[reply])]]
                self._tight[player].append(_TightResponse(number, after, against(reply) if len(own) > 1 else None))
        return None

    def _endless_play_losses(self, player: int) -> Iterator[_Finding]:
        """Yield the states where the opponent can force endless play, and that is worth less than the value."""
        if not (tight := self._tight[player]):
            return
        view, optimum = self._view, self._optimum
        owner = np.array([each.number for each in tight])
        first = offsets(np.array([len(each.targets) for each in tight]))
        after = np.array([target for each in tight for target in each.targets])
        _, staying = end_components(len(self._states), owner, first, after, np.ones(len(tight), bool))
        endless = (
            view.endless_signs[player] * math.inf if view.endless_signs else view.numbers.vectors[view.endless][player]
        )
        losses = {
            each.number: each.endless_loss
            for each, stays in zip(reversed(tight), staying[::-1], strict=True)
            if stays and each.endless_loss
        }
        for number, endless_loss in losses.items():
            state = self._states[number]
            value = optimum.value(state)[player]
            loss = to_float(value) - to_float(endless) if optimum.in_floats or view.endless_signs else value - endless
            if loss > optimum.tolerance(state):
                yield endless_loss._replace(loss=loss, kind="stall")
