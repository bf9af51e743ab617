"""Finds the states in which a strategy falls short of perfect play."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np
from attrs import field, frozen

from perfectplay.analysis.report import Report, Sheet
from perfectplay.analysis.study import GivenStrategy, Study
from perfectplay.engine.arithmetic import Exactness
from perfectplay.engine.general.component import Component
from perfectplay.errors import RulesError, UnsolvableError
from perfectplay.explore.exploration import describe_step, shortened
from perfectplay.explore.state_list import StateList
from perfectplay.formatting import plural
from perfectplay.graph import offsets
from perfectplay.progress import Progress, monitoring
from perfectplay.rules.base import CHANCE, AnyRules, State
from perfectplay.rules.numbers import for_users
from perfectplay.rules.strategies import Strategy
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.wrappers.fixed import FixedView
from perfectplay.solution import Solution


@frozen
class Mistake:
    """`loss` is what the strategy's choice here costs its mover, if play is perfect afterwards.

    A mistake of the kind "stall" is a move that keeps the value, but with which play may never end; its loss is
    what endless play costs, and its `best_moves` make progress. Of a mixed choice, `move` is the worst.
    """

    state: Any
    move: Any
    best_moves: list[Any]
    loss: Any
    kind: Literal["value", "stall"]
    _route: Callable[[], list[tuple[Any, Any]]] = field(repr=False, eq=False)

    @property
    def path(self) -> list[tuple[Any, Any]]:
        """A shortest way here from the start, as (state, move) pairs. The move is None on chance's turn."""
        return self._route()


class Audit(Report, list[Mistake]):
    """A list of mistakes, worst first."""

    def __init__(self, view: View, mistakes: list[Mistake], checked: int) -> None:
        list.__init__(self, mistakes)
        self._view, self._checked = view, checked

    def _steps(self, mistake: Mistake) -> Iterator[str]:
        view, path = self._view, mistake.path
        for (state, move), (after, _) in itertools.pairwise([*path, (mistake.state, None)]):
            yield describe_step(view, state, view.option(state, move), after)

    def _sheets(self, most_rows: int) -> list[Sheet]:
        view, shown = self._view, self[:most_rows]
        rows = [
            [
                view.show(m.state),
                view.describe(m.state, m.move),
                "; ".join(view.describe(m.state, move) for move in m.best_moves),
                m.loss,
                m.kind,
                shortened(list(self._steps(m))) or "(the start)",
            ]
            for m in shown
        ]
        count = plural(len(self), "mistake") if self else "No mistakes"
        caption = f"{count} in {plural(self._checked, 'state')} with a move to make."
        return [
            Sheet(caption, ["state", "plays", "better", "loss", "kind", "reached by"], rows, len(self) - len(shown))
        ]


def audit(
    game: AnyRules,
    strategy: GivenStrategy,
    player: int | None = None,
    *,
    exact: Exactness = True,
    solution: Solution | None = None,
    progress: Progress | bool | None = None,
) -> Audit:
    """The strategy's mistakes in every state that any play can reach, or only in those where `player` moves.

    `solution` is the game's, if it is at hand.
    """
    with monitoring(progress) as monitor:
        study = Study(game, exact, monitor, solution)
        auditor = _Auditor(study, study.strategy(strategy), player if player is None else study.checked_player(player))
        return auditor.run()


class _Auditor:
    def __init__(self, study: Study, chooser: Strategy, player: int | None) -> None:
        self.study, self.chooser, self.player, self.optimum = study, chooser, player, study.optimum
        self.view = FixedView(study.view, [None] * study.view.players)
        self.states = StateList()
        self.parents: list[tuple[int, Any]] = []
        self.found: dict[State, tuple[Any, int, Any, list[Any], Any]] = {}
        self.audited: set[State] = set()
        self.paying: set[int] = set()  # Where the strategy's move pays a reward.
        # Where play could go round: each state's mover, the successors of its best moves, and the strategy's.
        self.loops: dict[int, tuple[int, list[list[int]], list[int] | None]] = {}

    def run(self) -> Audit:
        view, states, may_stall = self.view, self.states, self.optimum.may_be_endless()
        states.add(view.start())
        for number, state in enumerate(states):
            mover, options, _ = view.expand(state)
            targets = {
                option.move: [self._reach(after, number, option.move) for after in option.states] for option in options
            }
            self.study.settings.monitor.tick("auditing", number, len(states))
            try:
                value = self.optimum.value(view.game_state(state)) if options else ()
            except UnsolvableError:
                continue
            played = self._judge(number, mover, options, value) if options and mover != CHANCE else None
            if may_stall and options:
                best = self.optimum.best_moves(view.game_state(state)) if mover != CHANCE else [None]
                if played and any(any(option.rewards) for option in options if option.move in played):
                    self.paying.add(number)
                own = played and [target for move in played for target in targets[move]]
                self.loops[number] = (mover, [targets[move] for move in best], own or None)
        for player in range(view.players) if self.loops else ():
            self._find_stalls(player)
        ranked = sorted(self.found.items(), key=lambda item: (-item[1][0], item[1][1]))
        mistakes = [
            Mistake(state, move, best, for_users((loss,), self.optimum.exact)[0], kind, self._router(number))
            for state, (loss, number, move, best, kind) in ranked
        ]
        return Audit(self.study.view, mistakes, len(self.audited))

    def _reach(self, state: State, parent: int, move: Any) -> int:
        number = self.states.add(state)
        if number > len(self.parents):
            self.parents.append((parent, move))
        return number

    def _router(self, number: int) -> Callable[[], list[tuple[Any, Any]]]:
        states, parents, outer = self.states, self.parents, self.view.game_state

        def route() -> list[tuple[Any, Any]]:
            steps, at = [], number
            while at:
                at, move = parents[at - 1]
                steps.append((outer(states[at]), move))
            return steps[::-1]

        return route

    def _choice(self, number: int) -> dict[Any, Any]:
        state = self.states[number]
        try:
            return self.chooser.weights(self.view.game_state(state), self.view.moves(state), self.view.numbers)
        except RulesError as error:
            moves = shortened([self.study.view.describe(*step) for step in self._router(number)()])
            raise RulesError(f"{error}\nMoves from the start: {moves or 'none'}") from error.__cause__

    def _judge(self, number: int, mover: int, options: list[Option], value: Any) -> list[Any] | None:
        """Notes any loss of value. Gives the strategy's moves, if they are audited and lose none."""
        if self.player not in (None, mover):
            return None
        optimum, state, weights = self.optimum, self.view.game_state(self.states[number]), self._choice(number)
        self.audited.add(state)
        me = self.study.view.turn(state)
        played = (o._replace(states=list(map(self.view.game_state, o.states))) for o in options if o.move in weights)
        losses = {option.move: value[me] - optimum.worth(option)[me] for option in played}
        losses = {move: loss for move, loss in losses.items() if not loss <= optimum.tolerance(state)}
        if not losses:
            return list(weights)
        loss = sum(weights[move] * each for move, each in losses.items())
        loss = float(loss) if any(isinstance(each, float) for each in losses.values()) else loss
        self.found.setdefault(
            state, (loss, number, max(losses, key=losses.__getitem__), optimum.best_moves(state), "value")
        )
        return None

    def _find_stalls(self, player: int) -> None:
        """Sets in which the strategy, and others' best moves, can keep play for ever, to the player's cost."""
        numbers = [number for number, (mover, _, own) in self.loops.items() if mover != player or own]
        places = {number: place for place, number in enumerate(numbers)}
        moves = [
            [own] if mover == player and own else best for mover, best, own in map(self.loops.__getitem__, numbers)
        ]
        if not numbers:
            return
        after = np.array([places.get(target, -1) for each in moves for move in each for target in move])
        first_move, first_branch = (
            offsets(np.array(list(map(len, moves)))),
            offsets(np.array([len(m) for each in moves for m in each])),
        )
        blank = np.zeros((len(after), 1))
        shape = Component(
            np.zeros(len(numbers), int), first_move, first_branch, blank[:, 0], after, blank, blank, blank[0]
        )
        base, optimum = self.study.view, self.optimum
        labels = shape.end_components(np.ones(len(first_branch) - 1, bool))[0]
        # Rewards that go up and down for ever leave the total undefined, whatever endless play pays.
        swinging = {labels[places[number]] for number in self.paying if self.loops[number][0] == player}
        for place in np.flatnonzero(labels >= 0).tolist():
            number = numbers[place]
            if self.loops[number][0] == player:
                state = self.view.game_state(self.states[number])
                me, progress = base.turn(state), list(optimum.policy(state))
                loss = optimum.value(state)[me] - base.numbers.vectors[base.endless][me]
                idle = [move for move in self._choice(number) if move not in progress]
                if idle and (loss > optimum.tolerance(state) or labels[place] in swinging):
                    self.found.setdefault(state, (max(loss, 0), number, idle[0], progress, "stall"))
