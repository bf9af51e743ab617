"""A game at the terminal, between a person and strategies."""

import random
from typing import Any

from attrs import evolve

from perfectplay.analysis.evaluate import FixedModel
from perfectplay.analysis.simulate import draw
from perfectplay.analysis.strategies import Chooser, Study
from perfectplay.cli.output import print_table, say
from perfectplay.engine.dispatch import Exactness
from perfectplay.errors import Error, ParameterError
from perfectplay.explore.exploration import Limits
from perfectplay.formatting import number_text
from perfectplay.progress import Monitor, monitoring
from perfectplay.rules.base import CHANCE, AnyRules, State
from perfectplay.rules.numbers import Vector
from perfectplay.solution import Solution

_MOST_LISTED = 60
_MOST_TURNS_UNASKED = 1000
_HELP = "Type a move or its number, or hint, undo or quit."


def play_game(
    game: AnyRules, strategies: list[str], seat: int, seed: int | None, exact: Exactness, solution: Solution | None
) -> None:
    """`strategies` is one for all the other seats, or one for each of them."""
    with monitoring(True) as monitor:
        study = Study(game, exact, monitor, solution, sampling=True)
        others = study.model.players - 1
        if len(strategies) > 1 and len(strategies) != others:
            raise ParameterError(
                f"give one strategy, or one for each of the {others} other seats, not {len(strategies)}"
            )
        lineup: list[Any] = (strategies or ["optimal"]) * (1 if len(strategies) > 1 else others)
        choosers = study.seats([*lineup[:seat], None, *lineup[seat:]], free=seat)
        if "optimal" in lineup:
            _ = study.optimum  # While progress can be shown.
    study.settings = evolve(study.settings, limits=Limits(None, Monitor()))
    if seed is None:
        seed = random.randrange(10**6)
        if study.model.branching or "random" in strategies:
            say(f"(--seed {seed} repeats this game's chance.)")
    _Match(study, choosers, seed).run()


def _typed() -> str:
    try:
        return " ".join(input("> ").lower().split())
    except EOFError:
        return "quit"


class _Match:
    def __init__(self, study: Study, choosers: list[Chooser | None], seed: int) -> None:
        self.study, self.model, self.seat = study, FixedModel(study.model, choosers), choosers.index(None)
        self.source = random.Random(seed)
        self.state: State = self.model.start()
        self.totals: Vector = (0,) * self.model.players
        # Undo restores the dice too, so it cannot be used to roll again.
        self.history: list[tuple[State, Vector, Any]] = []

    def run(self) -> None:
        say(f"You are player {self.seat + 1}. {_HELP}")
        while self._reaches_end() and self.history and self.totals[self.seat] < max(self.totals):
            say("Type undo to try another move, or anything else to leave.")
            if _typed() not in ("undo", "u"):
                return
            self._undo()

    def _reaches_end(self) -> bool:
        model, unasked = self.model, 0
        while model.turn(self.state) == CHANCE or model.moves(self.state):
            mover = model.turn(self.state)
            if mover == self.seat:
                unasked = 0
                if not self._ask():
                    return False
                continue
            if (unasked := unasked + 1) > _MOST_TURNS_UNASKED:
                say(f"\nStopped after {_MOST_TURNS_UNASKED:,} turns with no move of yours.")
                return False
            weights = model.weights(self.state) or {None: 1}
            move = list(weights)[draw(self.source, list(weights.values()))]
            if mover != CHANCE:
                say(f"Player {mover + 1} plays: {model.describe(self.state, move)}")
            self._make(move)
        self._collect(model.expand(self.state).payoff)
        say(f"\n{model.show(self.state)}\nGame over. {self._verdict()}")
        return True

    def _undo(self) -> None:
        self.state, self.totals, dice = self.history.pop()
        self.source.setstate(dice)

    def _make(self, move: Any) -> None:
        option = self.model.option(self.state, move)
        branch = draw(self.source, self.model.numbers.odds[option.odds])
        self.state = option.states[branch]
        if option.rewards:
            self._collect(option.rewards[branch])
        if option.odds:
            say(f"Chance gives: {self.model.show(self.state)}")

    def _collect(self, vector: int) -> None:
        self.totals = tuple(a + b for a, b in zip(self.totals, self.model.numbers.vectors[vector], strict=True))

    def _verdict(self) -> str:
        own, others = (self.totals[self.seat], [total for seat, total in enumerate(self.totals) if seat != self.seat])
        if not others:
            return f"Your total is {number_text(own)}."
        verdict = "You win." if own > max(others) else "A draw." if own == max(others) else "You lose."
        return (
            verdict
            if self.study.model.alternating
            else f"{verdict} Totals: {', '.join(map(number_text, self.totals))}."
        )

    def _ask(self) -> bool:
        """One turn of the person's. False if they quit."""
        model, moves = self.model, list(dict.fromkeys(self.model.moves(self.state)))
        texts = [model.describe(self.state, move) for move in moves]
        say(f"\n{model.show(self.state)}")
        print_table(([f"[{number}]", text] for number, text in enumerate(texts[:_MOST_LISTED], 1)), "  ")
        if len(moves) > _MOST_LISTED:
            say(f"  ... and {len(moves) - _MOST_LISTED:,} more")
        # A move's own text wins over a number on the menu; [2] always means the menu.
        answers = {f"{form}": n for n in range(len(moves)) for form in (n + 1, f"[{n + 1}]")}
        answers |= {text.lower(): n for n, text in enumerate(texts)}
        while True:
            typed = _typed()
            if typed in answers:
                self.history.append((self.state, self.totals, self.source.getstate()))
                say(f"You play: {texts[answers[typed]]}")
                self._make(moves[answers[typed]])
                return True
            if typed in ("quit", "q", "exit"):
                return False
            if typed in ("undo", "u") and self.history:
                self._undo()
                return True
            if typed in ("hint", "h"):
                self._hint()
            else:
                say("There is nothing to undo." if typed in ("undo", "u") else f"That is not a move here. {_HELP}")

    def _hint(self) -> None:
        base, state = self.study.model, self.model.outer(self.state)
        try:
            optimum = self.study.optimum
            moves = " or ".join(base.describe(state, move) for move in optimum.policy(state))
            outcome, length = optimum.outcome(state), optimum.remoteness(state, if_quick=True)
            prospect = f"a {outcome}" if outcome else f"worth {number_text(optimum.value(state)[base.turn(state)])}"
            when = f", in {length} more moves" if length else ""
            say(f"Hint: {moves}. With perfect play this is {prospect} for you{when}.")
        except Error as error:
            say(f"No hint: {error}")
