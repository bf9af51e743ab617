"""The report of a state and the report of a move, and the phrases that describe them.

The terminal, CSV, JSON, notebooks and the page all read these two records, whether a solution or a search filled them
in. Their numbers are the solvers' own, which are quicker to print than SymPy is to load.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from perfectplay.results.matrix import MixedStrategy
from perfectplay.results.oracle import DRAW, LOSS, WIN, FormDescription, Oracle, Outcome, outcome_of
from perfectplay.results.output import Document, Opening, Request, Result, number_keys, precision_text, value_keys
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import BOTH, CHANCE, Move, State
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import PLAYER_NAMES
from perfectplay.rules.views.turns import simultaneous_view
from perfectplay.runtime.formatting import plural, short_text
from perfectplay.runtime.numbers import Number, Vector, to_float

NO_FINITE_TOTAL = "(no finite total)"  # It is shown in place of the best moves.
LONGEST_FORM, LONGEST_FORM_IN_A_CELL = 2000, 60  # Characters, in text for people.

Margin = tuple[Number, Number]
"""A lower and an upper bound on the mover's total less the other player's."""

DescribedStrategy = Sequence[tuple[str, Number]]
"""A mixed strategy, as moves in the game's words with their probabilities."""


class MoveReport(NamedTuple):
    """What is known about one move, from the state in which it is made."""

    move: Move
    text: str  # The move in the game's words.
    value: Vector = ()  # Empty if it is not known.
    outcome: Outcome | None = None  # For whoever makes the move.
    is_best: bool | None = None
    form: FormDescription | None = None  # In a partizan game, that of the state which the move leaves.
    remoteness: int | None = None  # It counts the move itself.
    probability: Number = 0  # The probability that the policy plays the move.
    margin: Margin = (-math.inf, math.inf)  # The bounds that a search proved.


class StateReport(NamedTuple):
    """What is known about one state. A field keeps its default if it does not apply, or was not asked for."""

    state: State
    text: str  # The state in the game's words.
    mover: int
    value: Vector = ()  # Empty if it is not known, and NaN if the total is not finite.
    is_finite: bool = True
    outcome: Outcome | None = None  # For the mover.
    remoteness: int | None = None  # It is also None where it would take long to find.
    grundy: int | None = None
    best_moves: Sequence[str] = ()  # In a simultaneous game, player 0's best responses.
    strategies: Sequence[DescribedStrategy] = ()  # By player, in a simultaneous game.
    form: FormDescription | None = None  # In a partizan game.
    moves: Sequence[MoveReport] = ()  # In a simultaneous game, the joint moves.
    moves_by_player: Sequence[Sequence[MoveReport]] = ()  # In a simultaneous game.
    margin: Margin = (-math.inf, math.inf)  # The bounds that a search proved.
    is_complete: bool = True  # False if a search has more to prove.

    def json(self) -> Document:
        """Return the state as a row of `table --json`."""
        row = {"state": self.text, "mover": mover_name(self.mover)}
        if not self.is_finite:
            keys = value_keys(self.value)
            return row | {"value": keys["value"], "best_moves": [NO_FINITE_TOTAL], "approx": keys["approx"]}
        results = {name: getattr(self, name) for name in ("value", "outcome", "remoteness", "grundy", "best_moves")}
        return row | results | value_keys(self.value) | strategy_keys(self.strategies)


def value_report(oracle: Oracle, state: State) -> StateReport:
    """Return a report of a solved state that has only its text, its mover and its value."""
    view = oracle.view
    if not oracle.is_finite(state):
        return StateReport(state, view.show(state), view.turn(state), (math.nan,) * view.players, is_finite=False)
    return StateReport(state, view.show(state), view.turn(state), _shown(oracle, oracle.value(state)))


def outcome_report(oracle: Oracle, state: State, opening: Opening | None = None) -> StateReport:
    """Return a solved state's `value_report`, with its outcome and remoteness.

    The value is what is still to come, but the outcome counts what an opening has paid. If that changes the outcome,
    there is no remoteness.
    """
    if not oracle.has_outcomes or not oracle.is_finite(state):
        return value_report(oracle, state)
    mover, value, tolerance = oracle.view.turn(state), oracle.value(state), oracle.tolerance(state)
    margin = value[mover] - value[1 - mover]
    outcome = from_here = outcome_of(margin, tolerance)
    if opening and (lead := opening.lead(mover)):
        outcome = outcome_of((to_float(lead) if oracle.in_floats else lead) + margin, tolerance)
    remoteness = oracle.remoteness(state, if_quick=True) if outcome == from_here and outcome != DRAW else None
    text, shown = oracle.view.show(state), _shown(oracle, value)
    return StateReport(state, text, mover, shown, outcome=outcome, remoteness=remoteness)


def state_report(oracle: Oracle, state: State, opening: Opening | None = None) -> StateReport:
    """Return a solved state's `outcome_report`, with all its other results but the reports of its moves."""
    view, report = oracle.view, outcome_report(oracle, state, opening)
    if not report.is_finite:
        return report
    if oracle.is_simultaneous:
        best = [view.describe_own(state, move) for move in oracle.best_responses(state)[0]]
        strategies = [described_strategy(oracle, state, player) for player in (0, 1)]
        return report._replace(best_moves=best, strategies=strategies)
    best = [view.describe(state, move) for move in oracle.best_moves(state)]
    grundy = oracle.grundy(state, if_quick=True)
    return report._replace(best_moves=best, grundy=grundy, form=oracle.described_form(state))


def start_report(oracle: Oracle, opening: Opening) -> StateReport:
    """Return the `state_report` of a solution's start. Raise UnsolvableError if its total is not finite."""
    oracle.require_solved(oracle.starts[0])
    return state_report(oracle, oracle.starts[0], opening)


def full_report(oracle: Oracle, state: State) -> StateReport:
    """Return the report of a solved state, with the reports of its moves ranked best first."""
    by_player = _moves_by_player(oracle, state) if oracle.is_simultaneous else ()
    return state_report(oracle, state)._replace(moves=ranked_moves(oracle, state), moves_by_player=by_player)


def proved_outcome(opening: Opening, mover: int, from_here: Outcome | None, margin: Margin) -> Outcome | None:
    """Return the mover's outcome in the whole game, if these bounds on the margin that is still to come settle it."""
    lead = opening.lead(mover)
    return outcome_within(lead + margin[0], lead + margin[1]) if lead else from_here


def outcome_within(low: Number, high: Number) -> Outcome | None:
    """Return the outcome of a margin that lies between these bounds, or None if they do not settle it."""
    return outcome_of(low) if outcome_of(low) == outcome_of(high) else None


def legal_moves(view: View, state: State) -> list[MoveReport]:
    """Return a report with no results for each distinct move of the player to move."""
    moves = () if view.turn(state) == CHANCE else dict.fromkeys(view.moves(state))
    return [MoveReport(move, view.describe(state, move)) for move in moves]


def move_reports(oracle: Oracle, state: State) -> list[MoveReport]:
    """Return the reports of the moves in a state with a finite total, in listed order.

    They lack the remoteness and the policy's probability, which may take more solving to find.
    """
    options = oracle.choices(state)
    values = {option.move: oracle.worth(option) for option in options}
    best = set(oracle.best_moves(state) if oracle.is_simultaneous else oracle.best_among(state, values))
    mover, tolerance = oracle.view.turn(state), oracle.tolerance(state)

    def outcome(value: Vector) -> Outcome | None:
        if not oracle.has_outcomes or any(isinstance(each, float) and not math.isfinite(each) for each in value):
            return None
        return outcome_of(value[mover] - value[1 - mover], tolerance)

    return [
        MoveReport(
            move=option.move,
            text=oracle.view.describe(state, option.move),
            value=_shown(oracle, value),
            outcome=outcome(value),
            is_best=option.move in best,
            form=oracle.described_form(option.states[0]),
        )
        for option, value in zip(options, values.values(), strict=True)
    ]


def ranked_moves(oracle: Oracle, state: State) -> list[MoveReport]:
    """Return the complete reports of a state's moves, best first.

    Among equal moves the policy's come first, and then quick wins and slow losses. If the state has no finite total,
    only the moves that the policy plays are reported.
    """
    view = oracle.view
    if not oracle.is_finite(state):
        return [
            MoveReport(move, view.describe(state, move), (math.nan,) * view.players, probability=probability)
            for move, probability in oracle.play(state).items()
        ]
    mover, policy = max(view.turn(state), 0), oracle.play_quickly(state)
    # In a sum, if the state's own length is too much work to find, then so are those of most of its successors.
    has_lengths = oracle.has_outcomes and (not oracle.is_by_parts or oracle.length(state) is not None)
    ranked = []
    for option, report in zip(oracle.choices(state), move_reports(oracle, state), strict=True):
        after = oracle.length(option.states[0]) if has_lengths and report.outcome in (WIN, LOSS) else None
        remoteness, probability = None if after is None else after + 1, policy.get(report.move, 0)
        shortfall = 0 if report.is_best else _badness(oracle.worth(option)[mover])
        delay = (math.inf if remoteness is None else remoteness) * (-1 if report.outcome == LOSS else 1)
        rank = not report.is_best, shortfall, -probability, delay
        ranked.append((rank, report._replace(remoteness=remoteness, probability=probability)))
    return [report for _, report in sorted(ranked, key=lambda entry: entry[0])]


def _badness(value: Number) -> Number:
    """Return a key that sorts the highest value first, and an undefined one last."""
    return math.inf if isinstance(value, float) and math.isnan(value) else -value


def _moves_by_player(oracle: Oracle, state: State) -> list[list[MoveReport]]:
    """Return the reports of each player's own moves, in a state of a simultaneous game."""
    view, strategies = simultaneous_view(oracle.view), oracle.mixed_strategies(state)
    best = oracle.best_responses(state) if oracle.is_finite(state) else ((), ())

    def report(player: int, move: Move) -> MoveReport:
        probability = oracle.shown(strategies[player].get(move, 0))
        return MoveReport(move, view.describe_own(state, move), is_best=move in best[player], probability=probability)

    return [[report(player, move) for move in moves] for player, moves in enumerate(view.moves_by_player(state))]


def _shown(oracle: Oracle, value: Vector) -> Vector:
    return value if oracle.exact else tuple(map(to_float, value))


def described_strategy(oracle: Oracle, state: State, player: int) -> DescribedStrategy:
    """Return a player's mixed strategy in a state of a simultaneous game, in the game's words."""
    return strategy_in_words(oracle, state, oracle.mixed_strategies(state)[player])


def strategy_in_words(oracle: Oracle, state: State, strategy: MixedStrategy) -> DescribedStrategy:
    """Return a mixed strategy that is already known, as `described_strategy` does."""
    return [(oracle.view.describe_own(state, move), oracle.shown(chance)) for move, chance in strategy.items()]


def strategy_text(strategy: DescribedStrategy, text_of: Callable[[Number], str] = short_text) -> str:
    """Return a mixed strategy on one line, as in "rock (1/3); paper (2/3)"."""
    return "; ".join(move if chance == 1 else f"{move} ({text_of(chance)})" for move, chance in strategy)


def strategy_keys(strategies: Sequence[DescribedStrategy] | None) -> Document:
    """Return the JSON key `mixes`, which only a simultaneous game has."""
    listed = [
        [{"move": move, **number_keys("probability", chance)} for move, chance in each] for each in strategies or ()
    ]
    return {"mixes": listed} if listed else {}


def strategy_columns(request: Request, first: int = 1) -> list[str]:
    """Return the headings of the two players' mixed strategies, with players counted from `first`."""
    return [f"{'mix' if request.format == 'csv' else 'mixed strategy'} {player + first}" for player in (0, 1)]


def mover_name(mover: int) -> int | str:
    """Return a mover as JSON has it: a player's number, "chance" or "both"."""
    return {CHANCE: "chance", BOTH: "both"}.get(mover, mover)


def player_name(view: View, seat: int) -> str:
    """Return a player's name for people, who count from 1."""
    return PLAYER_NAMES[seat] if view.partizan else f"player {seat + 1}"


def value_columns(view: View, first: int = 1) -> list[str]:
    """Return the headings of the players' values. Programs count players from 0, and know them only by number."""
    if view.partizan and first:
        return list(PLAYER_NAMES)
    return [f"player {player + first}" for player in range(view.players)] if view.players > 1 else ["value"]


def informative_value_columns(view: View) -> list[str]:
    """Return the headings of the values that people are shown: none in an impartial game, whose outcome says all."""
    return [] if view.alternating else value_columns(view)


def value_owner(view: View, place: int) -> str:
    """Return whose number stands at this place in any state's value. An impartial game's have the mover first."""
    return ("the player to move", "the other player")[place] if view.alternating else f"player {place + 1}"


def winner_text(view: View, mover: int, outcome: Outcome, remoteness: int | None = None) -> str:
    """Return a sentence that says who wins, and how soon, without its full stop."""
    if outcome == DRAW:
        return "A draw"
    when = "" if remoteness is None else f" in {plural(remoteness, 'move')}"
    if view.partizan:
        return f"{PLAYER_NAMES[mover if outcome == WIN else 1 - mover]} wins{when if remoteness else ''}"
    is_nameless = view.alternating and view.origin is not START  # An impartial game's origin has no seat to move.
    who = "player to move" if is_nameless else ("first player", "second player")[mover]
    return f"The {who} {'wins' if outcome == WIN else 'loses'}{when}"


def size_text(oracle: Oracle) -> str:
    """Return the state count and the precision, as in "5,478 states, exact"."""
    is_stochastic_game = not oracle.exact and oracle.is_simultaneous and oracle.may_be_endless()
    return f"{oracle.count_text()}, {precision_text(oracle.exact, oracle.float_error, is_stochastic_game)}"


class SolutionResult(Result):
    """A result that is read from a solution, and whose output begins with that solution's size and precision."""

    is_by_state = False  # Whether it describes many states, each without the moves that led to it.

    def __init__(self, oracle: Oracle) -> None:
        self.oracle, self.view = oracle, oracle.view

    def _title(self, request: Request, shows_origin: bool = True) -> str:
        return f"{request.title(shows_origin)}: {size_text(self.oracle)}"

    def _heading(self, request: Request) -> Document:
        return {**request.heading(), "exact": self.oracle.exact, "error_bound": self.oracle.error_bound}

    def _notes(self, request: Request) -> Iterable[str]:
        if self.is_by_state and request.opening.changes_totals:
            advice = "Each state's results count from that state on; solve gives those of the whole game."
            yield f"{request.opening.paid_text()} {advice}"
