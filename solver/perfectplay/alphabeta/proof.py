"""What a search has proved, as the driver records it and as users see it."""

import math
from collections.abc import Callable
from typing import Any

from perfectplay.alphabeta.kernel.words import NEVER
from perfectplay.errors import ParameterError, RulesError
from perfectplay.results.oracle import DRAW, LOSS, WIN, Outcome
from perfectplay.rules.base import Move, State
from perfectplay.runtime.numbers import Number, UserNumber, Vector, for_users
from perfectplay.solvers.results import compared

_USUAL_RESISTANCE = 5_000


class ProvedBounds:
    """What is proved so far of one state, for its mover. The search fills it in as it goes, so it outlasts Ctrl-C."""

    def __init__(
        self, state: State, wants_margin: bool = False, wants_move: bool = True, wants_remoteness: bool = False
    ) -> None:
        self.state, self.wants_margin, self.wants_move = state, wants_margin, wants_move
        self.wants_remoteness = wants_remoteness
        self.lead: Number = 0  # What the mover is ahead by already. Play that ends level has no remoteness.
        self.length: float | None = None  # Of perfect play, once that is proved. It is infinite for endless play.
        self.most_moves = NEVER  # A bound on it that a probe of the margin has given. `move` keeps within it.
        self.low: Number = -math.inf  # Bounds on the margin,
        self.high: Number = math.inf
        self.least_sign, self.greatest_sign = -1, 1  # and on its sign, which may be known better.
        self.is_exact = True  # False if the game has floats that mean no fraction.
        self.move: Move = None  # It achieves the lower bounds. Without any, it is the most promising move.
        self.is_move_proved = False  # Whether `move` is proved to achieve anything.
        self.makes_progress = False  # Whether it is also known to lead on to that, and not round a cycle.
        self.is_solved = False  # Whether every state has been solved.
        self.is_complete = False  # Whether the outcome is known, and the margin if that is needed.
        self.must_make_progress = False  # Whether a move that only keeps that result might go round a cycle.
        self.deferred_search: Callable[[ProvedBounds], None] | None = None  # For a caller who has no prover.
        self.has_cycle = False  # Whether one has been met.
        self.resistance = _USUAL_RESISTANCE  # States that may be visited to find a loser's longest way to the end.
        self.has_unequal_totals = False  # Whether the game has turned out not to be zero-sum.
        self.visited = 0

    @property
    def outcome(self) -> Outcome | None:
        return (DRAW, WIN, LOSS)[self.least_sign] if self.least_sign == self.greatest_sign else None

    @property
    def margin(self) -> Number | None:
        return self.low if self.low == self.high else None

    @property
    def is_remoteness_unproved(self) -> bool:
        """Whether the remoteness is wanted, and neither it nor that there is none has been proved."""
        is_level = self.margin is not None and self.margin + self.lead == 0
        return self.wants_remoteness and self.length is None and not is_level

    @property
    def remoteness(self) -> int | None:
        """The length of a win or a loss that ends, if that is wanted and proved."""
        if self.length is None or self.length == math.inf or not self.wants_remoteness:
            return None
        return int(self.length) if self.low + self.lead else None

    @property
    def is_progress_unproved(self) -> bool:
        """Whether the move keeps the result, but might do so by going round a cycle for ever."""
        return self.must_make_progress and not self.makes_progress

    def note_totals(self, are_unequal: bool) -> None:
        """Record whether plays were seen to pay different totals. Raise ParameterError if that bars the remoteness."""
        self.has_unequal_totals |= are_unequal
        if are_unequal and self.wants_remoteness:
            raise ParameterError(
                "search finds the remoteness only in a constant-sum game, but here the players' totals do not always "
                "add up to the same, counting endless play too; use solve"
            )

    def note_at_least(self, margin: Number, is_exact: bool = True) -> None:
        """Record a lower bound on the margin. Unless it `is_exact`, only its sign is trusted."""
        self.least_sign = max(self.least_sign, compared(margin, 0))
        if is_exact or margin >= 0:
            self.low = max(self.low, margin if is_exact else 0)
        self._require_consistent()

    def note_at_most(self, margin: Number, is_exact: bool = True) -> None:
        """Record an upper bound on the margin. Unless it `is_exact`, only its sign is trusted."""
        self.greatest_sign = min(self.greatest_sign, compared(margin, 0))
        if is_exact or margin <= 0:
            self.high = min(self.high, margin if is_exact else 0)
        self._require_consistent()

    def _require_consistent(self) -> None:
        if self.low > self.high or self.least_sign > self.greatest_sign:
            raise RulesError("search proved two results that contradict each other; do the rules always give the same?")

    def note_exactly(self, margin: Number) -> None:
        self.note_at_least(margin)
        self.note_at_most(margin)

    def note_move(self, move: Move, makes_progress: bool) -> None:
        self.move, self.is_move_proved, self.makes_progress = move, True, makes_progress


def margin_in(totals: Vector, player: int) -> Number:
    """Return a player's total less the other player's."""
    return totals[player] - totals[1 - player]


class Proof:
    """The result of `search`, for the player who is to move.

    The margin is the minimax value: that player's total less the other's.

    Example:
        >>> proof = pp.search(pp.make("tic-tac-toe"), margin=True)
        >>> proof.outcome, proof.margin, proof.bounds
        ('draw', 0, (0, 0))
    """

    def __init__(self, proved: ProvedBounds) -> None:
        self._proved = proved

    @property
    def outcome(self) -> Outcome | None:
        """The mover's result by the sign of the margin: `"win"`, `"loss"` or `"draw"`. It is None if time ran out."""
        return self._proved.outcome

    @property
    def best_move(self) -> Any:
        """A move that achieves the outcome, or the margin, and makes progress to it. It is None if the game is over.

        It also keeps the `remoteness`, if there is one. If the time ran out, it is the best move that was found. In a
        game without `layer`, reading it for the first time may take more search.
        """
        if search := self._proved.deferred_search:
            search(self._proved)
            self._proved.deferred_search = None
        return self._proved.move

    @property
    def margin(self) -> UserNumber | None:
        """The mover's total less the other's with perfect play, or None unless that was asked for and proved."""
        is_known = self._proved.wants_margin and self._proved.margin is not None
        return self.bounds[0] if is_known else None

    @property
    def remoteness(self) -> int | None:
        """The number of moves to the end if the winner hurries and the loser delays, as `Solution.remoteness` has it.

        It is None unless that was asked for and proved, and for a draw or a result that needs endless play.
        """
        return self._proved.remoteness

    @property
    def bounds(self) -> tuple[UserNumber, UserNumber]:
        """The least and the most that the margin can be. Either may be infinite."""
        low, high = for_users((self._proved.low, self._proved.high), self._proved.is_exact)
        return low, high

    @property
    def visited(self) -> int:
        """The number of states that were expanded, with each counted as often as it was."""
        return self._proved.visited

    def __repr__(self) -> str:
        margin = "" if self.margin is None else f", margin={self.margin}"
        remoteness = "" if self.remoteness is None else f", remoteness={self.remoteness}"
        move = "" if self._proved.deferred_search else f", best_move={self.best_move!r}"
        return f"<Proof: outcome={self.outcome!r}{margin}{remoteness}{move}, visited={self.visited:,}>"

    def __reduce__(self) -> tuple[object, ...]:
        """Settle the move first, since a copy in another process has no rules to search."""
        _ = self.best_move
        return Proof, (self._proved,)
