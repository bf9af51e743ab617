"""A game at the terminal, between a person and some strategies."""

import functools
import random
import re
from collections.abc import Callable, Sequence
from typing import cast

from perfectplay.analysis.context import AnalysisContext, GivenStrategy, OptimalStrategy, SearchStrategy
from perfectplay.analysis.planning import PlanningStrategy
from perfectplay.analysis.position import fitting as fitting_places
from perfectplay.errors import Error, LimitError, ParameterError
from perfectplay.results.output import Opening, Request, say
from perfectplay.results.reports import described_strategy, outcome_report, player_name, proved_outcome, strategy_text
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import CHANCE, Move, State, defines
from perfectplay.rules.builtin_strategies import MonteCarlo, Search
from perfectplay.rules.parameters.values import is_number
from perfectplay.rules.views.base import Option, View
from perfectplay.rules.views.impartial import MOST_COUNTED, HeapView
from perfectplay.rules.views.turns import JointMove, SimultaneousView
from perfectplay.runtime.formatting import aligned, number_text
from perfectplay.runtime.numbers import Exactness, Vector
from perfectplay.runtime.progress import Monitor, monitoring
from perfectplay.solution import Solution
from perfectplay.statespace.exploration import Limits
from perfectplay.ui.cli.match import Match

_NUMBERED = re.compile(r"\D*(?P<number>[0-9]{1,9})")
MOST_SOLVED = 5_000_000  # States.

_MOST_LISTED = 60
_MOST_TURNS_UNASKED = 1000
_HELP = "Type a move or its number, or hint, undo or quit."
_UNDO, _HINT, _QUIT = ("undo", "u"), ("hint", "h"), ("quit", "q", "exit")
_PROSPECTS = {
    "win": "You can force a win",
    "draw": "Neither side can force a win",
    "loss": "Your rival can force a win",
    None: "It is not proved",
}


def play_game(request: Request, seat: int, seed: int | None, exact: Exactness, solution: Solution | None) -> None:
    """Play one game at the terminal. The request has one strategy for all the other seats, or one for each."""
    strategies = request.strategies
    with monitoring(True) as monitor:
        context = AnalysisContext(request.game, exact, monitor, solution, simulating=True, takes_floats=True)
        _require_a_menu(context.view)
        is_too_large = functools.cache(functools.partial(_is_too_large, context))
        rivals = _one_for_each_rival(strategies or [_usual_rival(context, is_too_large)], context.view.players - 1)
        view = context.following([*rivals[:seat], None, *rivals[seat:]], free=seat)
        if any(isinstance(each, OptimalStrategy) for each in view.profile):
            _ = context.optimum  # While progress can be shown.
    context.settings = context.settings.within(Limits(None, Monitor()))
    if seed is None:
        seed = random.randrange(10**6)
        moves_at_random = "random" in strategies or any(name.startswith("noisy") for name in strategies)
        if context.view.methods.has_probabilities or context.view.simultaneous or moves_at_random:
            say(f"(--seed {seed} repeats this game's chance.)")
    searcher = next((each for each in view.strategies if isinstance(each, SearchStrategy)), None)
    _Dialogue(context, Match(view, seed), request.opening, seat, searcher, is_too_large).run()


def _usual_rival(context: AnalysisContext, is_too_large: Callable[[], bool]) -> GivenStrategy:
    """Return "optimal", unless the game is too large to solve quickly and suits alpha-beta or Monte Carlo search."""
    view = context.view
    rival: GivenStrategy
    if view.suits_search():
        rival, method = Search(), "searches"
    elif view.why_not_searchable() and view.players > 1 and not view.simultaneous:
        rival, method = MonteCarlo(), "plays by Monte Carlo tree search (mcts:200), which is not perfect"
    else:
        return "optimal"
    if not is_too_large():
        return "optimal"
    say(f"The game is too large to solve at once, so your rival {method}. Name `optimal` to wait for a solution.")
    return rival


def _is_too_large(context: AnalysisContext) -> bool:
    """Try to solve the game, and return whether it has too many states for that."""
    settings = context.settings
    context.settings = settings.within(Limits(MOST_SOLVED, settings.monitor))
    try:
        _ = context.optimum
    except LimitError:
        return True
    finally:
        context.settings = settings
    return False


def _require_a_menu(view: View) -> None:
    """Raise LimitError for a heap whose moves could never be listed, though the game can be solved."""
    if not isinstance(view, HeapView):
        return
    if (heap := max(view.start(), default=0)) and view.count_options(heap) == MOST_COUNTED:
        raise LimitError(f"a heap of {heap:,} has {MOST_COUNTED:,} moves or more, which is too many to play; use solve")


def _one_for_each_rival(strategies: Sequence[GivenStrategy], rivals: int) -> Sequence[GivenStrategy]:
    if len(strategies) == 1:
        return [strategies[0]] * rivals
    if len(strategies) != rivals:
        raise ParameterError(f"give one strategy, or one for each of the {rivals} other seats, not {len(strategies)}")
    return strategies


def _typed() -> str:
    try:
        return " ".join(input("> ").split())
    except EOFError:
        return "quit"


class _Dialogue:
    """The prompts and replies of one game. If a rival searches, then so do the hints.

    If a rival looks ahead in another way, then so do the hints, but only in a game that is too large to solve.
    """

    def __init__(
        self,
        context: AnalysisContext,
        match: Match,
        opening: Opening,
        seat: int,
        searcher: SearchStrategy | None,
        is_too_large: Callable[[], bool],
    ) -> None:
        self._context, self._match, self._view, self._seat = context, match, match.view, seat
        self._menu, self._searcher, self._opening = Menu(), searcher, opening
        self._planner = next((each for each in match.view.profile if isinstance(each, PlanningStrategy)), None)
        self._is_too_large = is_too_large
        if searcher:
            searcher.should_warn = False
        if context.view.origin is not START and defines(context.view.game, "start"):
            self._prime_menu(context.view.starting_at(START))

    def _prime_menu(self, view: View) -> None:
        """Offer the moves of the game's own start, so that the menu reads a bare number as it would from there."""
        start = view.start()
        if isinstance(view, SimultaneousView):
            self._menu.offer([view.describe_own(start, move) for move in view.moves_by_player(start)[self._seat]])
            return
        self._menu.offer([view.describe(start, move) for move in dict.fromkeys(view.moves_of(view.turn(start), start))])

    def run(self) -> None:
        say(f"You are {player_name(self._view, self._seat)}. {_HELP}")
        while self._reaches_end() and self._match.can_undo and self._has_lost():
            say("Type undo to try another move, or anything else to leave.")
            if _typed().lower() not in _UNDO:
                return
            self._match.undo()

    def _reaches_end(self) -> bool:
        """Play on, and return whether the game ended before the person left."""
        match, unasked = self._match, 0
        while not match.is_over:
            weights = match.weights()
            unasked = unasked + 1 if weights else 0
            if unasked > _MOST_TURNS_UNASKED:
                say(f"\nStopped after {_MOST_TURNS_UNASKED:,} turns with no move of yours.")
                return False
            if weights:
                move = match.drawn(weights)
                if match.mover != CHANCE:
                    self._tell_of_rival(match.state, move)
                self._tell_of_chance(match.make(move))
            elif not self._ask():
                return False
        say(f"\n{self._view.show(match.state)}\nGame over. {self._verdict()}")
        return True

    def _tell_of_rival(self, state: State, move: Move) -> None:
        view, rival = self._view, 1 - self._seat
        if not self._context.view.simultaneous:
            name = player_name(view, view.turn(state)).capitalize()
            say(f"{name} plays: {view.describe(state, move)}{self._doubt()}")
        elif view.listed_moves(state, rival):
            say(f"Player {rival + 1} plays: {view.describe_own(state, cast('JointMove', move)[rival])}")

    def _doubt(self) -> str:
        """Return a remark on the rival's move, if its search did not prove it."""
        state = self._view.game_state(self._match.state)
        if self._searcher is None or self._searcher.is_sure_in(state):
            return ""
        return f" (not proved in {self._searcher.seconds:g} s, so perhaps not the best)"

    def _tell_of_chance(self, made: Option) -> None:
        if made.probabilities:
            say(f"Chance gives: {self._view.show(self._match.state)}")

    def _final_totals(self) -> Vector:
        return self._opening.totals(self._match.final_totals())

    def _so_far(self) -> Opening:
        """Return the opening with the rewards since, in a game without a discount."""
        if not self._match.paid or self._view.discount != 1:
            return self._opening
        return self._opening._replace(paid=self._opening.paid_with(self._match.rewards_so_far()))

    def _has_lost(self) -> bool:
        totals = self._final_totals()
        return bool(totals[self._seat] < max(totals))

    def _verdict(self) -> str:
        totals = self._final_totals()
        if len(totals) == 1:
            return f"Your total is {number_text(totals[0])}."
        if self._has_lost():
            verdict = "You lose."
        else:
            verdict = "You win." if totals.count(max(totals)) == 1 else "A draw."
        if self._context.view.is_won_or_lost:
            return verdict
        return f"{verdict} Totals: {', '.join(map(number_text, totals))}."

    def _ask(self) -> bool:
        """Ask the person for a move until they make one or undo one. Return False if they quit."""
        match, view = self._match, self._view
        moves = list(dict.fromkeys(view.moves(match.state)))
        texts = [view.describe(match.state, move) for move in moves]
        say(f"\n{view.show(match.state)}")
        if (match.paid or self._opening.changes_totals) and view.methods.has_rewards and view.discount == 1:
            say(f"Rewards so far: {', '.join(map(number_text, self._so_far().totals()))}")
        for line in aligned([f"[{number}]", text] for number, text in enumerate(texts[:_MOST_LISTED], 1)):
            say(f"  {line}")
        if len(moves) > _MOST_LISTED:
            say(f"  ... and {len(moves) - _MOST_LISTED:,} more")
        self._menu.offer(texts)
        while True:
            typed = _typed()
            places = [] if typed.lower() in (*_QUIT, *_UNDO, *_HINT) else self._menu.places_by_words(typed)
            if (place := self._menu.place_of(typed)) is not None or len(places) == 1:
                place = places[0] if place is None else place
                say(f"You play: {texts[place]}")
                state, made = match.state, match.make_own(moves[place])
                if self._context.view.simultaneous:
                    self._tell_of_rival(state, made.move)
                self._tell_of_chance(made)
                return True
            typed = typed.lower()
            if typed in _QUIT:
                return False
            if typed in _UNDO and match.can_undo:
                match.undo()
                return True
            if typed in _HINT:
                try:
                    say(f"Hint: {self._hint()}")
                except Error as error:
                    say(f"No hint: {error}")
            elif places:
                say(f"That fits {len(places)} moves, such as {texts[places[0]]} and {texts[places[1]]}. {self._help}")
            else:
                say("There is nothing to undo." if typed in _UNDO else f"That is not a move here. {self._help}")

    @property
    def _help(self) -> str:
        if self._menu.moves_have_numbers:
            return _HELP.replace("its number", "its place in brackets, as in [1]")
        return _HELP

    def _hint(self) -> str:
        """Return a best move for the person, and what it achieves."""
        view, state = self._context.view, self._view.game_state(self._match.state)
        if self._searcher and self._context.known_optimum is None:
            move, outcome, bounds, _ = self._searcher.advice(state)
            outcome = proved_outcome(self._so_far(), view.turn(state), outcome, bounds)
            return f"{view.describe(state, move)}. {_PROSPECTS[outcome]}."
        if self._planner and self._is_too_large():
            move = self._planner.choice(state, view.moves(state))
            return f"{view.describe(state, move)}. That is what your rival would play, and it may not be the best."
        optimum = self._context.optimum
        optimum.require_solved(state)
        report = outcome_report(optimum, state, self._so_far())
        if view.simultaneous:
            moves = strategy_text(described_strategy(optimum, state, self._seat))
            worth = report.value[self._seat]
        else:
            moves = " or ".join(view.describe(state, move) for move in optimum.policy(state))
            worth = report.value[report.mover]
        if report.outcome:
            when = f", in {report.remoteness} more moves" if report.remoteness else ""
            return f"{moves}. With perfect play this is a {report.outcome} for you{when}."
        since = ", counting from here" if self._opening.changes_totals or self._match.paid else ""
        return f"{moves}. With perfect play this is worth {number_text(worth)} for you{since}."


class Menu:
    """A reader of the moves that a person types, which never takes one move for another.

    A bare number is a place on the menu, unless the moves have numbers of their own. They have once some move is a
    number, or once they all count up from 0 or 1, as in "column 1", "column 2". From then on a number that is no legal
    move's is refused, since it may be one that was legal before.
    """

    def __init__(self) -> None:
        self.moves_have_numbers = False
        self._texts: list[str] = []

    def offer(self, texts: list[str]) -> None:
        """Put the moves with these texts on the menu."""
        self._texts = [" ".join(text.split()) for text in texts]
        self.moves_have_numbers = self.moves_have_numbers or any(map(is_number, self._texts)) or _count_up(self._texts)

    def place_of(self, typed: str) -> int | None:
        """Return the place of the move that was typed. A move's own text wins, and case counts only if it must."""
        if typed in self._texts:
            return self._texts.index(typed)
        fitting = [place for place, text in enumerate(self._texts) if text.lower() == typed.lower()]
        if not fitting and (found := re.fullmatch(r"\[([0-9]{1,9})\]|([0-9]{1,9})", typed)):
            if found[1] or not self.moves_have_numbers:
                place = int(found[1] or found[2]) - 1
                return place if 0 <= place < len(self._texts) else None
            fitting = [place for place, text in enumerate(self._texts) if _number_of(text) == int(typed)]
        return fitting[0] if len(fitting) == 1 else None

    def places_by_words(self, typed: str) -> list[int]:
        """Return the places of the moves that some words fit. A place on the menu is left to `place_of`."""
        is_a_place = typed.startswith("[") or (typed.isdigit() and not self.moves_have_numbers)
        return [] if is_a_place else fitting_places(typed, self._texts)


def _number_of(text: str) -> int | None:
    found = _NUMBERED.fullmatch(text)
    return int(found["number"]) if found else None


def _count_up(texts: list[str]) -> bool:
    numbers = list(map(_number_of, texts))
    return len(texts) > 1 and numbers in (list(range(len(texts))), list(range(1, len(texts) + 1)))
