"""An alpha-beta search of one state, and perhaps of each of its moves, as the `search` command and the page show it."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress

from perfectplay.alphabeta.proof import ProvedBounds, margin_in
from perfectplay.alphabeta.search import Prover
from perfectplay.errors import LimitError
from perfectplay.results.oracle import DRAW, LOSS, WIN, outcome_of
from perfectplay.results.output import Document, Opening, Request, Result, labelled
from perfectplay.results.reports import (
    Margin,
    MoveReport,
    StateReport,
    legal_moves,
    outcome_within,
    proved_outcome,
    winner_text,
)
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import State
from perfectplay.runtime.formatting import aligned, exact_text, number_text, plural
from perfectplay.runtime.numbers import Number, to_float
from perfectplay.runtime.progress import Monitor

# With no time limit, the proof of progress gets the larger of these: some seconds, and a share of the time so far.
_BRIEF_SECONDS, _BRIEF_SHARE = 2.5, 1 / 20


class RootSearch(Result):
    """A search from one state. Its results are filled in as it runs, so they can be shown after Ctrl-C."""

    def __init__(
        self,
        prover: Prover,
        wants_margin: bool,
        wants_moves: bool,
        state: State = START,
        wants_remoteness: bool = False,
    ) -> None:
        self._prover, self._view, self._wants_moves = prover, prover.view, wants_moves
        origin = self._view.start() if state is START else state
        self._root = ProvedBounds(origin, wants_margin, wants_remoteness=wants_remoteness)
        self._has_moves = bool(self._view.moves(self._root.state))
        self._moves = legal_moves(self._view, self._root.state) if wants_moves else []
        self._children: list[ProvedBounds] = []
        self._began, self._cause_of_stop = time.monotonic(), "interrupted"

    def run(self, seconds: float, monitor: Monitor) -> None:
        """Prove the state, then each move with an equal share of the time left, and then that the best makes progress.

        Most games have no cycle, and to prove progress can cost many times the proof. So with no limit on the time
        and no cycle in sight, it gets only a little, and may then be left unproved.
        """
        root, moves = self._root, self._moves
        self._began = began = time.monotonic()
        self._prover.prove(root, seconds, monitor)
        for place, move in enumerate(moves):
            moves[place] = self._proved(move, (began + seconds - time.monotonic()) / (len(moves) - place), monitor)
        used = time.monotonic() - began
        is_brief = seconds == math.inf and not root.has_cycle
        with suppress(LimitError):
            self._prover.prove_progress(
                root, max(_BRIEF_SECONDS, used * _BRIEF_SHARE) if is_brief else seconds - used, monitor
            )
        self._cause_of_stop = "out of time"

    def _proved(self, move: MoveReport, seconds: float, monitor: Monitor) -> MoveReport:
        view, state = self._view, self._root.state
        option, mover = view.option(state, move.move), view.turn(state)
        wants_margin, wants_remoteness = self._root.wants_margin, self._root.wants_remoteness
        child = ProvedBounds(option.states[0], wants_margin, wants_move=False, wants_remoteness=wants_remoteness)
        sign = 1 if view.seat_of(view.turn(child.state), moves_made=1) == mover else -1
        gain = sum(margin_in(view.numbers.vectors[reward], mover) for reward in option.rewards)
        child.lead = sign * gain
        self._children.append(child)
        self._prover.prove(child, seconds, monitor)
        low, high = sorted(gain + sign * bound for bound in (child.low, child.high))
        if gain == 0:
            outcome = outcome_of(sign * child.least_sign) if child.outcome else None
        else:
            outcome = outcome_within(low, high)
        remoteness = None if child.remoteness is None else child.remoteness + 1
        return move._replace(outcome=outcome, margin=(low, high), remoteness=remoteness)

    @property
    def _visited(self) -> int:
        return sum(each.visited for each in (self._root, *self._children))

    @property
    def _is_finished(self) -> bool:
        has_begun_all = len(self._children) == len(self._moves)
        proofs = (self._root, *self._children)
        return has_begun_all and all(each.is_complete and not each.is_remoteness_unproved for each in proofs)

    def _report(self, opening: Opening) -> StateReport:
        """Return what is proved, with the moves in listed order. Its outcomes count what the opening paid.

        If that changes an outcome, there is no remoteness.
        """
        root, mover = self._root, self._view.turn(self._root.state)
        margin = root.low, root.high
        outcome = proved_outcome(opening, mover, root.outcome, margin)

        def in_whole_game(move: MoveReport) -> MoveReport:
            whole = proved_outcome(opening, mover, move.outcome, move.margin)
            return move._replace(outcome=whole, remoteness=move.remoteness if whole == move.outcome else None)

        return StateReport(
            root.state,
            self._view.show(root.state),
            mover,
            outcome=outcome,
            remoteness=root.remoteness if outcome == root.outcome else None,
            best_moves=[self._view.describe(root.state, root.move)] if self._has_moves else [],
            moves=list(map(in_whole_game, self._moves)),
            margin=margin,
            is_complete=self._is_finished and not root.is_progress_unproved,
        )

    def full_report(self) -> StateReport:
        """Return what is proved, with the moves best first. A value is the margin if wanted, or else its sign."""
        root, report = self._root, self._report(Opening())

        def score(each: StateReport | MoveReport) -> Number | None:
            if root.wants_margin:
                return each.margin[0] if each.margin[0] == each.margin[1] else None
            return {WIN: 1, DRAW: 0, LOSS: -1, None: None}[each.outcome]

        def value(score: Number | None) -> tuple[Number, ...]:
            return () if score is None else (-score, score) if report.mover else (score, -score)

        best, ranked = score(report), []
        for move in report.moves:
            is_chosen = move.move == root.move
            if is_chosen and root.is_complete:  # There may have been no time left to prove this move by itself.
                move = move._replace(outcome=report.outcome, margin=report.margin)
            own = score(move)
            is_best = None if best is None or own is None else own == best
            # Moves that are not proved go between the best and the rest.
            rank = not is_chosen, not is_best, -math.inf if own is None else -own
            ranked.append((rank, move._replace(value=value(own), is_best=is_best, probability=int(is_chosen))))
        ranked.sort(key=lambda entry: entry[0])
        return report._replace(value=value(best), moves=[move for _, move in ranked])

    def _json(self, request: Request) -> Document:
        root, report = self._root, self._report(request.opening)
        best, is_unproved = next(iter(report.best_moves), None), root.is_complete and root.is_remoteness_unproved

        def margin_keys(margin: Margin) -> Document:
            texts = [
                exact_text(bound if root.is_exact else to_float(bound)) if abs(bound) < math.inf else None
                for bound in margin
            ]
            return {"margin": texts[0] if root.wants_margin and margin[0] == margin[1] else None, "bounds": texts}

        moves = [
            {"move": move.text, "outcome": move.outcome, "remoteness": move.remoteness, **margin_keys(move.margin)}
            for move in report.moves
        ]
        return {
            **request.heading(),
            **request.opening.paid_keys(),
            "mover": report.mover,
            "outcome": report.outcome,
            "remoteness": report.remoteness,
            "best_move": None if root.is_progress_unproved or is_unproved else best,
            "safe_move": best if root.is_complete else None,
            **margin_keys(report.margin),
            "visited": self._visited,
            "complete": self._is_finished,
            "moves": moves if self._wants_moves else None,
        }

    def _text(self, request: Request) -> Iterator[str]:
        root, opening, report = self._root, request.opening, self._report(request.opening)
        lead, is_exact = opening.lead(report.mover), root.is_exact and opening.is_exact

        def margin_text(margin: Margin) -> str:
            whole = _interval_text(lead + margin[0], lead + margin[1], is_exact)
            return f"{whole} (still to come: {_interval_text(*margin, is_exact)})" if lead else whole

        work = f"{plural(self._visited, 'state')} visited in {time.monotonic() - self._began:.1f} s"
        yield f"{request.title(shows_origin=False)}: {work}{'' if self._is_finished else f', {self._cause_of_stop}'}"
        yield labelled("Start: ", report.text) + "\n"
        yield self._outcome_text(report, lead)
        if root.outcome and root.is_remoteness_unproved:
            yield "The remoteness is not proved."
        elif root.length == math.inf and root.outcome != DRAW:
            yield "There is no remoteness, since perfect play never ends."
        if root.wants_margin or lead:
            yield f"The margin for the player to move is {margin_text(report.margin)}."
        if opening.changes_totals:
            yield opening.paid_text()
        if report.best_moves and (report.outcome != LOSS or root.wants_margin or report.remoteness):
            yield self._move_text(report.best_moves[0])
        if report.moves:
            columns = [["move", *(move.text for move in report.moves)]]
            columns.append(["result", *(move.outcome or "not proved" for move in report.moves)])
            if root.wants_margin:
                columns.append(["margin", *(margin_text(move.margin) for move in report.moves)])
            if root.wants_remoteness:
                columns.append(["remoteness", *map(self._remoteness_text, range(len(report.moves)), report.moves)])
            yield ""
            yield from aligned(map(list, zip(*columns, strict=True)))

    def _remoteness_text(self, place: int, move: MoveReport) -> str:
        if place >= len(self._children) or self._children[place].is_remoteness_unproved:
            return "not proved"
        return "" if move.remoteness is None else str(move.remoteness)

    def _outcome_text(self, report: StateReport, lead: Number) -> str:
        """Return a sentence that holds even if the game is not constant-sum, where a player may not want the lead."""
        root, outcome = self._root, report.outcome
        if outcome and self._view.is_won_or_lost:
            return f"{winner_text(self._view, report.mover, outcome, report.remoteness)}."
        if outcome:
            leader = ("The first player", "The second player")[report.mover if outcome == WIN else 1 - report.mover]
            when = "" if report.remoteness is None else f", in {plural(report.remoteness, 'move')}"
            return f"{'Neither player' if outcome == DRAW else leader} can force the higher total{when}."
        least, greatest = (lead + root.low, lead + root.high) if lead else (root.least_sign, root.greatest_sign)
        if least == 0:
            return "Not proved, but the player to move can force at least a draw."
        return "Not proved, but the player to move cannot force a win." if greatest == 0 else "Not proved."

    def _move_text(self, move: str) -> str:
        if not self._root.is_complete:
            return f"The best move so far: {move}"
        if self._root.is_remoteness_unproved:
            return f"A move that keeps this result: {move}"
        if self._root.is_progress_unproved:
            return (
                f"A move that keeps this result: {move}\n"
                "It is not proved to come nearer to the end. For one that is, allow more --seconds, or define layer()."
            )
        return f"A best move: {move}"


def _interval_text(low: Number, high: Number, is_exact: bool) -> str:
    least, most = (number_text(bound if is_exact else to_float(bound)) for bound in (low, high))
    if low == high:
        return least
    if low == -math.inf:
        return "unknown" if high == math.inf else f"at most {most}"
    return f"at least {least}" if high == math.inf else f"from {least} to {most}"
