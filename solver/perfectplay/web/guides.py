"""Where the page's values come from: a solution, or a search of each position."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from perfectplay.analysis import documents
from perfectplay.analysis.documents import Document
from perfectplay.analysis.inquiry import Inquiry
from perfectplay.analysis.overview import Overview, Verdict
from perfectplay.answers.oracle import DRAW, LOSS, WIN, Outcome
from perfectplay.formatting import exact_text
from perfectplay.progress import Monitor
from perfectplay.proving.prover import Prover
from perfectplay.rules.base import Move, State
from perfectplay.rules.numbers import Number, to_float
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import View

_SIGNS: Mapping[Outcome, int] = {WIN: 1, DRAW: 0, LOSS: -1}


class Results(NamedTuple):
    """Keys for a position's document, and for those of its moves: best first, with `optimal` for the policy's share."""

    of_state: Document
    of_moves: dict[Move, Document]
    of_sides: Sequence[dict[Move, Document]] = ()  # In a simultaneous game: by player, for their own moves.


class Guide(Protocol):
    view: View  # No other thread uses it.
    is_slow: bool  # If so, the page shows a position before it asks for its results.

    def facts(self) -> Document:
        """`about`; `exact` and `error_bound`; and `measure`, which is what the values are: value, margin or outcome."""

    def results(self, state: State) -> Results: ...


class SolvedGuide:
    is_slow = False

    def __init__(self, overview: Overview) -> None:
        self._overview, self.view = overview, overview.view

    def facts(self) -> Document:
        solution, about = self._overview.solution, self._overview.size
        if solution.unique is not True:
            about += "; this is one equilibrium, and there may be others"
        return {"about": about, "exact": solution.exact, "error_bound": solution.error_bound, "measure": "value"}

    def results(self, state: State) -> Results:
        verdict = self._overview.of(state)
        moves = {
            rating.move: {
                **documents.value_keys(rating.value),
                "outcome": rating.outcome,
                "remoteness": rating.remoteness,
                "best": rating.is_best if isinstance(verdict, Verdict) else None,
                "optimal": to_float(rating.probability),
            }
            for rating in self._overview.ratings(state)
        }
        sides = [
            {
                move: {"best": is_best, "optimal": to_float(chance), "probability": exact_text(chance)}
                for move, (chance, is_best) in side.items()
            }
            for side in (self._overview.own_moves(state) if self.view.simultaneous else ())
        ]
        results = Results(documents.state_row(verdict, self.view.players) | {"complete": True}, moves, sides)
        if self.view.partizan:
            self._add_forms(state, results)
        return results

    def _add_forms(self, state: State, results: Results) -> None:
        from perfectplay.analysis.form_documents import form_keys
        from perfectplay.sums.forms.writing import cut_text_of
        from perfectplay.sums.standings import LONGEST_IN_A_CELL, LONGEST_IN_A_SENTENCE

        oracle = self._overview.partizan_oracle
        results.of_state.update(form_keys(oracle.form(state), LONGEST_IN_A_SENTENCE))
        for option in oracle.choices(state):
            results.of_moves[option.move]["form"] = cut_text_of(oracle.form(option.states[0]), LONGEST_IN_A_CELL)


class SearchingGuide:
    """With rewards it proves margins, since the outcome from a state on is then not that of the game."""

    is_slow = True

    def __init__(self, prover: Prover, seconds: float) -> None:
        self._prover, self._seconds = prover, seconds
        self.view, self._wants_margin = view_of(prover.view.game_as_given, "auto"), prover.view.methods.has_rewards

    def facts(self) -> Document:
        about = f"proved by search, for up to {self._seconds:g} s at a time"
        return {
            "about": about,
            "exact": True,
            "error_bound": 0,
            "measure": "margin" if self._wants_margin else "outcome",
        }

    def results(self, state: State) -> Results:
        inquiry = Inquiry(self._prover, self._wants_margin, wants_moves=True, state=state)
        inquiry.run(self._seconds, Monitor())
        found, mover = inquiry.findings, self._prover.view.turn(state)
        own = self._score(found.outcome, found.low, found.high)
        scores = {each.move: self._score(each.outcome, each.low, each.high) for each in inquiry.moves or ()}
        outcomes = {each.move: each.outcome for each in inquiry.moves or ()}
        if found.is_complete and scores:  # There may have been no time left to prove that move by itself.
            scores[found.move], outcomes[found.move] = own, found.outcome

        def rank(move: Move) -> tuple[bool, bool, Number]:
            """Those that are not proved go between the best and the rest."""
            score = scores[move]
            return move != found.move, score is None or score != own, -math.inf if score is None else -score

        moves = {
            move: {
                **self._keys(outcomes[move], scores[move], mover),
                "best": None if own is None or scores[move] is None else scores[move] == own,
                "optimal": float(move == found.move),
            }
            for move in sorted(scores, key=rank)
        }
        is_complete = inquiry.is_complete and not found.is_progress_unproved
        return Results(self._keys(found.outcome, own, mover) | {"complete": is_complete}, moves)

    def _score(self, outcome: Outcome | None, low: Number, high: Number) -> Number | None:
        """The margin, or its sign; None if it is not proved."""
        if self._wants_margin:
            return low if low == high else None
        return None if outcome is None else _SIGNS[outcome]

    def _keys(self, outcome: Outcome | None, score: Number | None, mover: int) -> Document:
        if score is None:
            return {"outcome": outcome, "value": None, "approx": None}
        return {"outcome": outcome, **documents.value_keys((-score, score) if mover else (score, -score))}
