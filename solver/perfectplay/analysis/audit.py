"""Finds the states in which a strategy falls short of perfect play."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Literal

from attrs import field, frozen

from perfectplay.analysis.auditing.auditor import Auditor
from perfectplay.analysis.auditing.exploits import ExploitFinder
from perfectplay.analysis.study import GivenStrategy, Study
from perfectplay.explore.exploration import describe_step, shortened
from perfectplay.formatting import number_text, plural
from perfectplay.progress import Progress, monitoring
from perfectplay.report import Report, Sheet
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.numbers import Exactness, UserNumber, for_users
from perfectplay.rules.strategies import Strategy
from perfectplay.rules.views.base import View
from perfectplay.solution import Solution

_FIELDS = ("state", "move", "best_moves", "loss", "kind")  # `Auditor` has a method for each.
_FILLED_AT_ONCE = 300


class _FilledWhenRead:
    """There may be millions of mistakes, so most of them get each field from the auditor when it is first read."""

    __slots__ = ("_auditor", "_rank")

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if name not in (*_FIELDS, "_route"):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            auditor, rank = self._auditor, self._rank
            # A plain function, so that a deep copy does not take the whole game with it.
            value = (lambda: auditor.path(rank)) if name == "_route" else getattr(auditor, name)(rank)
            object.__setattr__(self, name, value)
            return value


@frozen
class Mistake(_FilledWhenRead):
    """`loss` is what the strategy's choice here costs its mover, if play is perfect afterwards.

    A mistake of the kind "stall" is a move that keeps the value, but with which play may never end; its loss is
    what endless play costs, and its `best_moves` make progress. Of a mixed choice, `move` is the worst.
    """

    state: Any
    move: Any
    best_moves: list[Any]
    loss: UserNumber
    kind: Literal["value", "stall"]
    _route: Callable[[], list[tuple[State, Move]]] = field(repr=False, eq=False)

    @property
    def path(self) -> list[tuple[Any, Any]]:
        """A shortest way here from the start, as (state, move) pairs. The move is None on chance's turn."""
        return self._route()


@frozen
class Exploit(Mistake):
    """A mistake of `player`'s in a simultaneous game. The other's best `reply` to their mix costs them the `loss`.

    `move` is the worst against it of those that are played, and `best_moves` are those of an optimal mix.
    """

    player: int
    reply: Any


def reply_text(view: View, exploit: Exploit) -> str | None:
    """None if the other player has no moves."""
    has_moves = view.listed_moves(exploit.state, 1 - exploit.player)
    return view.describe_own(exploit.state, exploit.reply) if has_moves else None


def _exploits_of(study: Study, finder: ExploitFinder) -> Iterator[Exploit]:
    optimum = study.optimum
    for number, player, move, reply, loss, kind in finder.findings:
        state, route = finder.walk.states[number], functools.partial(finder.walk.path_to, number)
        (cost,) = for_users((loss,), optimum.exact)
        yield Exploit(state, move, list(optimum.mixes(state)[player]), cost, kind, route, player, reply)


def _mistakes_of(auditor: Auditor) -> list[Mistake]:
    # The slots' own setters are several times as quick as a frozen class's way round itself.
    set_auditor, set_rank = (vars(_FilledWhenRead)[name].__set__ for name in _FilledWhenRead.__slots__)
    mistakes = list(map(object.__new__, itertools.repeat(Mistake, len(auditor))))
    for rank, mistake in enumerate(mistakes):
        set_auditor(mistake, auditor)
        set_rank(mistake, rank)
    for mistake, name in itertools.product(mistakes[:_FILLED_AT_ONCE], _FIELDS):
        getattr(mistake, name)
    return mistakes


class Audit(Report, list[Mistake]):
    """A list of mistakes, worst first.

    In a simultaneous game, `exploitability` has all that a best response takes from the strategy, by audited seat.
    """

    def __init__(self, view: View, mistakes: list[Mistake], checked: int) -> None:
        list.__init__(self, mistakes)
        self._view, self._checked = view, checked
        self.exploitability: dict[int, UserNumber] = {}

    def _steps(self, mistake: Mistake) -> Iterator[str]:
        view, path = self._view, mistake.path
        for (state, move), (after, _) in itertools.pairwise([*path, (mistake.state, None)]):
            yield describe_step(view, state, view.option(state, move), after)

    def _sheets(self, most_rows: int) -> list[Sheet]:
        view, shown = self._view, self[:most_rows]
        rows = [
            [
                view.show(mistake.state),
                view.describe_own(mistake.state, mistake.move),
                "; ".join(view.describe_own(mistake.state, move) for move in mistake.best_moves),
                mistake.loss,
                mistake.kind,
                shortened(list(self._steps(mistake))) or "(the start)",
                *([mistake.player + 1, reply_text(view, mistake)] if isinstance(mistake, Exploit) else []),
            ]
            for mistake in shown
        ]
        count = plural(len(self), "mistake") if self else "No mistakes"
        caption = f"{count} in {plural(self._checked, 'state')} with a move to make."
        for player, loss in self.exploitability.items():
            caption += f" In seat {player + 1}, a best response takes {number_text(loss)} from it."
        columns = ["state", "plays", "better", "loss", "kind", "reached by"]
        columns += ["seat", "reply"] if view.simultaneous else []
        return [Sheet(caption, columns, rows, len(self) - len(shown))]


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
        study = Study(game, exact, monitor, solution, outlives_the_call=True)
        audited, seat = study.strategy(strategy), None if player is None else study.checked_player(player)
        if study.view.simultaneous:
            return _simultaneous_audit(study, audited, (0, 1) if seat is None else (seat,))
        auditor = Auditor(study, audited, seat)
        return Audit(study.view, _mistakes_of(auditor), auditor.states_checked)


def _simultaneous_audit(study: Study, strategy: Strategy, players: tuple[int, ...]) -> Audit:
    finder = ExploitFinder(study, strategy, players)
    found = Audit(study.view, list(_exploits_of(study, finder)), finder.states_checked)
    found.exploitability = {player: finder.exploitability(player) for player in players}
    return found
