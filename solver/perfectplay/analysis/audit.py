"""Lists the states in which a strategy falls short of perfect play.

`auditor.py` finds them for games of turns, and `simultaneous_auditor.py` does for simultaneous games. `costs.py`
weighs them by how often play meets them.
"""

import functools
import itertools
import math
import operator
import textwrap
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, Literal, cast, overload

from perfectplay.analysis.auditor import Auditor
from perfectplay.analysis.context import AnalysisContext, GivenStrategy
from perfectplay.analysis.costs import error_allowed_in
from perfectplay.analysis.simultaneous_auditor import SimultaneousAuditor
from perfectplay.errors import ParameterError, brief
from perfectplay.results.output import DisplayTable, Document, Request, TabularResult, are_exact, labelled, number_keys
from perfectplay.rules.base import AnyRules, Move
from perfectplay.rules.changes import SolvedRules
from perfectplay.rules.views.base import View
from perfectplay.runtime.formatting import bound_text, number_text, plural, printable, proved_text
from perfectplay.runtime.numbers import Exactness, UserNumber
from perfectplay.runtime.progress import Progress, monitoring
from perfectplay.solution import Solution
from perfectplay.statespace.exploration import describe_step, shortened

_MISTAKES_SHOWN = 10  # By the command, unless it is given a limit.
_READ_AT_ONCE = 300  # The worst mistakes, whose moves are listed before the caller can change the rules.
_NO_COSTS = (
    "a game with simultaneous moves has no audit by cost, since its losses are to a best response and not to perfect "
    'play; with by="loss" (--by loss), the audit gives the whole loss as its exploitability'
)


class Mistake:
    """A state in which an audited strategy falls short of perfect play.

    `move`, `best_moves` and `path` are worked out from the rules when they are read, except that the first two are
    ready for the worst 300 mistakes. That raises `RulesError` if anything that the rules read has changed since the
    audit. You may still set the game's own attributes, unless you gave `audit` a solution.

    Attributes:
        state: The state, as it arises in play.
        move: The move that the strategy plays. If it mixes several, this is the worst of them.
        best_moves: The optimal moves. For a `"stall"`, these are the ones that make progress.
        loss: What the strategy's choice here costs the mover, if play is perfect afterwards. For a `"stall"`, it is
            what endless play costs.
        kind: `"value"` if the choice gives up value at once, or `"stall"` if it keeps the value but lets play go on for
            ever.
        visits: In an audit by cost, the expected number of times that play meets the mistake against perfect
            opponents, discounted as rewards are. A `"stall"` counts once, and only if play then goes on for ever. In
            other audits, it is `None`.
        cost: `loss` times `visits`, which is 0 if play never gets here. It is `None` unless the audit is by cost.

    Example:
        >>> mistake = pp.audit(pp.make("subtraction", n=7, takes=(1, 2)), "first")[0]
        >>> mistake.state, mistake.move, mistake.best_moves, mistake.loss
        ((5,), (4,), [(3,)], 2)
        >>> mistake.path
        [((7,), (5,))]
    """

    __match_args__: ClassVar[tuple[str, ...]] = ("state", "move", "best_moves", "loss", "kind")

    def __init__(self, auditor: Auditor | SimultaneousAuditor | SimpleNamespace, rank: int) -> None:
        self._auditor, self._rank = auditor, rank

    @property
    def state(self) -> Any:
        return self._auditor.state(self._rank)

    @property
    def move(self) -> Any:
        return self._move

    @property
    def best_moves(self) -> list[Any]:
        return self._best_moves

    # These are private, because a cached property can be assigned to.
    @functools.cached_property
    def _move(self) -> Move:
        return self._auditor.move(self._rank)

    @functools.cached_property
    def _best_moves(self) -> list[Move]:
        return self._auditor.best_moves(self._rank)

    @property
    def loss(self) -> UserNumber:
        return self._auditor.loss(self._rank)

    @property
    def kind(self) -> Literal["value", "stall"]:
        return self._auditor.kind(self._rank)

    @property
    def visits(self) -> UserNumber | None:
        return self._auditor.visits(self._rank)

    @property
    def cost(self) -> UserNumber | None:
        return self._auditor.cost(self._rank)

    @property
    def path(self) -> list[tuple[Any, Any]]:
        """A shortest path here from the start, as (state, move) pairs. The move is `None` on chance's turn."""
        return self._auditor.path(self._rank)

    def __reduce__(self) -> tuple[object, ...]:
        """Have a copy hold only this mistake's fields, and not the strategy and the whole state graph."""
        # This stands in for an auditor with one mistake: each field is a function of the rank, which is 0.
        names = *self.__match_args__, "visits", "cost", "path"
        fields = {name: [getattr(self, name)].__getitem__ for name in names}
        return type(self), (SimpleNamespace(**fields), 0)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in self.__match_args__)

    def __repr__(self) -> str:
        names = self.__match_args__ + (() if self.cost is None else ("visits", "cost"))
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


class SimultaneousMistake(Mistake):
    """A `Mistake` in a simultaneous game: a state in which one player's mixed strategy can be exploited.

    `loss` is what the other player's best response costs there. `move` is the worst against that response of the moves
    that the strategy plays, and `best_moves` is the support of an optimal mixed strategy.

    Attributes:
        player: The player who makes the mistake, counted from 0.
        reply: The other player's best response, or `None` if they have no moves.

    Example:
        >>> (mistake,) = pp.audit(pp.make("matrix", table=((1, -1), (-1, 1))), "first", player=0)
        >>> mistake.player, mistake.move, mistake.reply, mistake.loss
        (0, 0, 1, 1)
    """

    __match_args__ = ("state", "move", "best_moves", "loss", "kind", "player", "reply")

    @property
    def player(self) -> int:
        return cast("SimultaneousAuditor", self._auditor).player(self._rank)

    @property
    def reply(self) -> Any:
        return cast("SimultaneousAuditor", self._auditor).reply(self._rank)


class Audit(TabularResult, Sequence[Mistake]):
    """A read-only sequence of a strategy's mistakes, worst first, which `audit` returns.

    There may be millions, so each `Mistake` is made only when it is asked for. A slice is a list, and an audit is equal
    to a list of the same mistakes. `print` and notebooks show it as a table.

    Attributes:
        exploitability: In a simultaneous game, a dict from each audited player to all that a best response takes from
            them over the whole game. In other games, it is empty.
        cost_by_player: In an audit by cost, a dict from each audited player to the sum of their mistakes' costs. That
            is the game's value to them, less what the strategy gets in their seat against perfect opponents. In other
            audits, it is empty.
        cost: The sum of all the mistakes' costs, and so of `cost_by_player`. It is `None` unless the audit is by cost.
        error_bound: A proved bound on the error of those sums and of each mistake's `cost`, which is 0 if they are
            exact. It is `None` unless the audit is by cost.

    Example:
        >>> game = pp.make("subtraction", n=7, takes=(1, 2))
        >>> print(pp.audit(game, "first"))
        2 mistakes in 7 states with a move to make.
        state  plays   better  loss  kind   reached by
        5      take 1  take 2  2     value  take 2
        2      take 1  take 2  2     value  take 1, take 2, take 2
        >>> pp.audit(game, "optimal") == []
        True
    """

    def __init__(
        self, view: View, rules: SolvedRules, count: int, mistake_at: Callable[[int], Mistake], states_checked: int
    ) -> None:
        self._view, self._rules, self._checked = view, rules, states_checked
        self._ranks, self._mistake_at = range(count), mistake_at
        self.exploitability: dict[int, UserNumber] = {}
        self.cost_by_player: dict[int, UserNumber] = {}
        self.cost: UserNumber | None = None
        self.error_bound: float | None = None

    def __len__(self) -> int:
        return len(self._ranks)

    @overload
    def __getitem__(self, index: int) -> Mistake: ...

    @overload
    def __getitem__(self, index: slice) -> list[Mistake]: ...

    def __getitem__(self, index: int | slice) -> Mistake | list[Mistake]:
        if isinstance(index, slice):
            return list(map(self._mistake_at, self._ranks[index]))
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"the audit has {plural(len(self), 'mistake')}, so none has the index {index}")
        return self._mistake_at(self._ranks[index])

    def __iter__(self) -> Iterator[Mistake]:
        return map(self._mistake_at, self._ranks)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Audit | list):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __repr__(self) -> str:
        return repr(list(self))

    def __reduce__(self) -> tuple[object, ...]:
        """Have a copy hold every mistake, and not the strategy and the state graph from which they are made."""
        arguments = self._view, self._rules, len(self), list(self).__getitem__, self._checked
        return Audit, arguments, {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _steps(self, mistake: Mistake) -> Iterator[str]:
        view, path = self._view, mistake.path
        for (state, move), (after, _) in itertools.pairwise([*path, (mistake.state, None)]):
            yield describe_step(view, state, view.option(state, move), after)

    def _tables(self, request: Request) -> list[DisplayTable]:
        self._rules.require_unchanged()  # The rules put the moves in words.
        view, shown = self._view, self[: request.limit]
        rows = [
            [
                view.show(mistake.state),
                view.describe_own(mistake.state, mistake.move),
                "; ".join(view.describe_own(mistake.state, move) for move in mistake.best_moves),
                mistake.loss,
                mistake.kind,
                shortened(list(self._steps(mistake))) or "(the start)",
                *([mistake.player + 1, _reply_text(view, mistake)] if isinstance(mistake, SimultaneousMistake) else []),
                *([] if self.cost is None else self._cost_cells(mistake, request)),
            ]
            for mistake in shown
        ]
        count = plural(len(self), "mistake") if self else "No mistakes"
        caption = f"{count} in {plural(self._checked, 'state')} with a move to make."
        for player, loss in self.exploitability.items():
            caption += f" In seat {player + 1}, a best response takes {number_text(loss)} from it."
        columns = ["state", "plays", "better", "loss", "kind", "reached by"]
        columns += ["seat", "reply"] if self.exploitability else []
        if self.cost is not None:
            caption += f" {self._total_text(self.cost)}" if self else ""
            columns += ["visits", "cost"]
        return [DisplayTable(caption, columns, rows, len(self) - len(shown))]

    def _cost_cells(self, mistake: Mistake, request: Request) -> list[object]:
        """Return a mistake's visits and cost. People are shown only the proved digits of floats."""
        visits, cost = mistake.visits, mistake.cost
        if request.format == "csv" or not (isinstance(visits, float) and isinstance(cost, float)):
            return [visits, cost]
        return [proved_text(visits, error_allowed_in(visits)), proved_text(cost, self.error_bound or 0)]

    def _total_text(self, total: UserNumber) -> str:
        bound = self.error_bound or 0
        text = f"Against perfect play, the total cost is {proved_text(total, bound)}"
        text += f" (to within {bound_text(bound)})" if 0 < bound < math.inf and total != math.inf else ""
        if len(self.cost_by_player) > 1:
            shares = (f"{proved_text(cost, bound)} in seat {seat + 1}" for seat, cost in self.cost_by_player.items())
            text += ": " + ", ".join(shares)
        return f"{text}."

    def _json(self, request: Request) -> Document:
        view = self._view
        totals = [{"player": player, **number_keys("loss", loss)} for player, loss in self.exploitability.items()]

        def entry(mistake: Mistake) -> Document:
            keys = {
                "state": view.show(mistake.state),
                "move": view.describe_own(mistake.state, mistake.move),
                "best_moves": [view.describe_own(mistake.state, move) for move in mistake.best_moves],
                "kind": mistake.kind,
                **number_keys("loss", mistake.loss),
                "path": [view.describe(*step) for step in mistake.path],
            }
            if isinstance(mistake, SimultaneousMistake):
                keys |= {"player": mistake.player, "reply": _reply_text(view, mistake)}
            if self.cost is not None:
                keys |= {"visits": number_keys("value", mistake.visits), "cost": number_keys("value", mistake.cost)}
            return keys

        return {
            **request.heading(),
            "strategy": request.strategies[0],
            "count": len(self),
            "mistakes": list(map(entry, self[: request.limit])),
            **({"exploitability": totals} if totals else {}),
            **self._cost_keys(),
        }

    def _cost_keys(self) -> Document:
        if self.cost is None:
            return {}
        by_player = [{"player": player, **number_keys("value", cost)} for player, cost in self.cost_by_player.items()]
        return {"cost": number_keys("value", self.cost), "cost_by_player": by_player, "error_bound": self.error_bound}

    def _text(self, request: Request) -> Iterator[str]:
        (table,) = self._tables(request._replace(limit=_MISTAKES_SHOWN) if request.limit is None else request)
        totals = *self.exploitability.values(), *self.cost_by_player.values()
        is_exact = are_exact([*(mistake.loss for mistake in self[:1]), *totals])
        yield f"{request.title()}, strategy {request.strategies[0]}{'' if is_exact else ', in floats'}\n{table.caption}"
        for rank, (state, move, better, loss, kind, path, *more) in enumerate(list(table.cells())[1:], 1):
            harm = f"may never finish, which loses {loss}" if kind == "stall" else f"loses {loss}"
            lines = [f"   plays:      {move} ({harm})"]
            if self.cost is not None:
                visits, cost = more
                lines.append(f"   costs:      {cost} (expected visits: {visits})")
            elif more:
                seat, response = more
                lines = [
                    f"   plays:      {move}, in seat {seat}",
                    f"   response:   {response or '(no move)'} (then the mixed strategy {harm})",
                ]
            lines.append(f"   better:     {better}")
            lines += textwrap.wrap(path, 120, initial_indent="   reached by: ", subsequent_indent=" " * 15)
            yield "\n" + labelled(f"{rank}. ", state)
            yield from map(printable, lines)
        if table.omitted:
            yield f"\n{table.footer()} (--limit shows more)"


def audit(
    game: AnyRules,
    strategy: GivenStrategy,
    player: int | None = None,
    *,
    by: Literal["loss", "cost"] = "loss",
    exact: Exactness = True,
    solution: Solution | None = None,
    progress: Progress | bool | None = None,
) -> Audit:
    """List a strategy's mistakes, by comparing it with perfect play in every state that any play can reach.

    Args:
        game: The rules.
        strategy: A function, a name or a `Solution`, as for `evaluate`.
        player: Audit only this player's moves. Players are counted from 0, and by default all are audited.
        by: The order of the mistakes. `"loss"` goes by what each loses when it is made. `"cost"` multiplies that by the
            expected number of times that it is made, with the strategy in the mover's seat and `"optimal"` in the
            others. The costs add up to all that the strategy loses so, over the audited seats.
        exact: `True` for fractions, `False` for floats, or `"auto"`, as for `solve`.
        solution: The game's solution, if you have it, which saves solving the game again.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).

    Returns:
        An `Audit`, which is a sequence of the mistakes, worst first. It is empty if the strategy is perfect.

    Raises:
        RulesError: The rules break their contract, or the strategy raises or plays an illegal move.
        ParameterError: There is no such strategy or player, or `solution` is not perfect play in this game. Or the
            audit is by cost, and the game has simultaneous moves.
        UnsolvableError: The audit is by cost, and the strategy's whole loss is not defined.

    Example:
        >>> mistakes = pp.audit(pp.make("subtraction", n=7, takes=(1, 2)), "first")
        >>> len(mistakes)
        2
        >>> mistakes[0]
        Mistake(state=(5,), move=(4,), best_moves=[(3,)], loss=2, kind='value')
        >>> mistakes = pp.audit(pp.make("subtraction", n=7, takes=(1, 2)), "random", player=0, by="cost")
        >>> [(mistake.state, mistake.visits, mistake.cost) for mistake in mistakes[:2]], mistakes.cost
        ([((7,), 1, 1), ((5,), 1/2, 1/2)], 7/4)
    """
    if by not in ("loss", "cost"):
        raise ParameterError(f'by must be "loss" or "cost", not {brief(by)}')
    with monitoring(progress) as monitor:
        context = AnalysisContext(game, exact, monitor, solution, outlives_the_call=True, takes_floats=True)
        audited, seat = context.strategy(strategy), None if player is None else context.checked_player(player)
        if not context.view.simultaneous:
            return _audit_of(context.view, Auditor(context, audited, seat, by == "cost"), Mistake)
        if by == "cost":
            raise ParameterError(_NO_COSTS)
        players = (0, 1) if seat is None else (seat,)
        auditor = SimultaneousAuditor(context, audited, players)
        exploitability = {each: auditor.exploitability(each) for each in players}
        result = _audit_of(context.view, auditor, SimultaneousMistake)
        result.exploitability = exploitability
        return result


def _reply_text(view: View, mistake: SimultaneousMistake) -> str | None:
    """Return the other player's best response in the game's words, or None if they have no moves."""
    has_moves = view.listed_moves(mistake.state, 1 - mistake.player)
    return view.describe_own(mistake.state, mistake.reply) if has_moves else None


def _audit_of(view: View, auditor: Auditor | SimultaneousAuditor, kind: type[Mistake]) -> Audit:
    worst = [kind(auditor, rank) for rank in range(min(len(auditor), _READ_AT_ONCE))]
    for mistake in worst:
        _ = mistake.move, mistake.best_moves

    def mistake_at(rank: int) -> Mistake:
        return worst[rank] if rank < _READ_AT_ONCE else kind(auditor, rank)

    result = Audit(view, auditor.hand_over(), len(auditor), mistake_at, auditor.states_checked)
    if costs := auditor.costs:
        result.cost, result.cost_by_player, result.error_bound = costs.total, costs.by_player, costs.error_bound
    return result
