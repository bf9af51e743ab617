"""Lists the states in which a strategy falls short of perfect play.

`auditor.py` finds them for games of turns. For simultaneous games, they are found here, a state at a time.
"""

import functools
import itertools
import math
import operator
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, Literal, NamedTuple, cast, overload

import numpy as np

from perfectplay.analysis.auditor import Auditor
from perfectplay.analysis.context import AnalysisContext, GivenStrategy
from perfectplay.results.matrix import Matrix
from perfectplay.results.output import DisplayTable, Document, Request, TabularResult, are_exact, labelled, number_keys
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.changes import SolvedRules
from perfectplay.rules.views.base import View
from perfectplay.rules.views.choices import Strategy, Weights
from perfectplay.rules.views.strategies import FixedSimultaneousView
from perfectplay.rules.views.turns import joint_move, simultaneous_view
from perfectplay.runtime.formatting import number_text, plural, printable
from perfectplay.runtime.numbers import Exactness, Number, UserNumber, for_users, to_float
from perfectplay.runtime.progress import Progress, monitoring
from perfectplay.solution import Solution
from perfectplay.solvers.components import end_components
from perfectplay.solving import solve_by_states
from perfectplay.statespace.exploration import describe_step, shortened
from perfectplay.statespace.graph import offsets
from perfectplay.statespace.interpreted import Visit, Walk

_MISTAKES_SHOWN = 10  # By the command, unless it is given a limit.
_READ_AT_ONCE = 300  # The worst mistakes, whose moves are listed before the caller can change the rules.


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

    Example:
        >>> mistake = pp.audit(pp.make("subtraction", n=7, takes=(1, 2)), "first")[0]
        >>> mistake.state, mistake.move, mistake.best_moves, mistake.loss
        ((5,), (4,), [(3,)], 2)
        >>> mistake.path
        [((7,), (5,))]
    """

    __match_args__: ClassVar[tuple[str, ...]] = ("state", "move", "best_moves", "loss", "kind")

    def __init__(self, auditor: "Auditor | _SimultaneousAuditor | SimpleNamespace", rank: int) -> None:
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
    def path(self) -> list[tuple[Any, Any]]:
        """A shortest path here from the start, as (state, move) pairs. The move is `None` on chance's turn."""
        return self._auditor.path(self._rank)

    def __reduce__(self) -> tuple[object, ...]:
        """Have a copy hold only this mistake's fields, and not the strategy and the whole state graph."""
        # This stands in for an auditor with one mistake: each field is a function of the rank, which is 0.
        fields = {name: [getattr(self, name)].__getitem__ for name in (*self.__match_args__, "path")}
        return type(self), (SimpleNamespace(**fields), 0)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in self.__match_args__)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in self.__match_args__)})"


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
        return cast("_SimultaneousAuditor", self._auditor).player(self._rank)

    @property
    def reply(self) -> Any:
        return cast("_SimultaneousAuditor", self._auditor).reply(self._rank)


class Audit(TabularResult, Sequence[Mistake]):
    """A read-only sequence of a strategy's mistakes, worst first, which `audit` returns.

    There may be millions, so each `Mistake` is made only when it is asked for. A slice is a list, and an audit is equal
    to a list of the same mistakes. `print` and notebooks show it as a table.

    Attributes:
        exploitability: In a simultaneous game, a dict from each audited player to all that a best response takes from
            them over the whole game. In other games, it is empty.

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
        return Audit, arguments, {"exploitability": self.exploitability}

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
            ]
            for mistake in shown
        ]
        count = plural(len(self), "mistake") if self else "No mistakes"
        caption = f"{count} in {plural(self._checked, 'state')} with a move to make."
        for player, loss in self.exploitability.items():
            caption += f" In seat {player + 1}, a best response takes {number_text(loss)} from it."
        columns = ["state", "plays", "better", "loss", "kind", "reached by"]
        columns += ["seat", "reply"] if self.exploitability else []
        return [DisplayTable(caption, columns, rows, len(self) - len(shown))]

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
            return keys

        return {
            **request.heading(),
            "strategy": request.strategies[0],
            "count": len(self),
            "mistakes": list(map(entry, self[: request.limit])),
            **({"exploitability": totals} if totals else {}),
        }

    def _text(self, request: Request) -> Iterator[str]:
        (table,) = self._tables(request._replace(limit=_MISTAKES_SHOWN) if request.limit is None else request)
        is_exact = are_exact([*(mistake.loss for mistake in self[:1]), *self.exploitability.values()])
        yield f"{request.title()}, strategy {request.strategies[0]}{'' if is_exact else ', in floats'}\n{table.caption}"
        for rank, (state, move, better, loss, kind, path, *simultaneous) in enumerate(list(table.cells())[1:], 1):
            harm = f"may never finish, which loses {loss}" if kind == "stall" else f"loses {loss}"
            lines = [f"   plays:      {move} ({harm})"]
            if simultaneous:
                seat, response = simultaneous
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
    exact: Exactness = True,
    solution: Solution | None = None,
    progress: Progress | bool | None = None,
) -> Audit:
    """List a strategy's mistakes, by comparing it with perfect play in every state that any play can reach.

    Args:
        game: The rules.
        strategy: A function, a name or a `Solution`, as for `evaluate`.
        player: Audit only this player's moves. Players are counted from 0, and by default all are audited.
        exact: `True` for fractions, `False` for floats, or `"auto"`, as for `solve`.
        solution: The game's solution, if you have it, which saves solving the game again.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).

    Returns:
        An `Audit`, which is a sequence of the mistakes, worst first. It is empty if the strategy is perfect.

    Raises:
        RulesError: The rules break their contract, or the strategy raises or plays an illegal move.
        ParameterError: There is no such strategy or player, or `solution` is not perfect play in this game.

    Example:
        >>> mistakes = pp.audit(pp.make("subtraction", n=7, takes=(1, 2)), "first")
        >>> len(mistakes)
        2
        >>> mistakes[0]
        Mistake(state=(5,), move=(4,), best_moves=[(3,)], loss=2, kind='value')
    """
    with monitoring(progress) as monitor:
        context = AnalysisContext(game, exact, monitor, solution, outlives_the_call=True, takes_floats=True)
        audited, seat = context.strategy(strategy), None if player is None else context.checked_player(player)
        if context.view.simultaneous:
            return _simultaneous_audit(context, audited, (0, 1) if seat is None else (seat,))
        return _turn_based_audit(context, audited, seat)


def _reply_text(view: View, mistake: SimultaneousMistake) -> str | None:
    """Return the other player's best response in the game's words, or None if they have no moves."""
    has_moves = view.listed_moves(mistake.state, 1 - mistake.player)
    return view.describe_own(mistake.state, mistake.reply) if has_moves else None


def _turn_based_audit(context: AnalysisContext, strategy: Strategy, player: int | None) -> Audit:
    auditor = Auditor(context, strategy, player)
    worst = [Mistake(auditor, rank) for rank in range(min(len(auditor), _READ_AT_ONCE))]
    for mistake in worst:
        _ = mistake.move, mistake.best_moves
    auditor.is_handed_over = True

    def mistake_at(rank: int) -> Mistake:
        return worst[rank] if rank < _READ_AT_ONCE else Mistake(auditor, rank)

    return Audit(context.view, auditor.rules, len(auditor), mistake_at, auditor.states_checked)


def _simultaneous_audit(context: AnalysisContext, strategy: Strategy, players: tuple[int, ...]) -> Audit:
    auditor = _SimultaneousAuditor(context, strategy, players)
    # The interpreter has visited each of these states already, so there are never too many to list.
    mistakes = [SimultaneousMistake(auditor, rank) for rank in range(len(auditor.found))]
    for mistake in mistakes:
        _ = mistake.best_moves
    rules = SolvedRules(context.view, context.view.start(), "audit")
    result = Audit(context.view, rules, len(mistakes), mistakes.__getitem__, auditor.states_checked)
    result.exploitability = {player: auditor.exploitability(player) for player in players}
    return result


class _Finding(NamedTuple):
    """A mistake in a simultaneous game, in the solvers' own numbers."""

    number: int  # The state's number in the walk.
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


class _SimultaneousAuditor:
    """A walk over the concrete states of a simultaneous game that finds where a strategy can be exploited.

    In each state, the strategy meets each pure response in the matrix of optimal values. Where none gains, the opponent
    may still keep play going for ever, which shows as an end component of the tight responses.

    As in `Auditor`, each method that takes a rank returns one field of that `Mistake`.
    """

    def __init__(self, context: AnalysisContext, strategy: Strategy, players: Iterable[int]) -> None:
        self._context, self._strategy, self._optimum = context, strategy, context.optimum
        self._view, self._seated = simultaneous_view(context.view), {each: strategy.in_seat(each) for each in players}
        self._tight: dict[int, list[_TightResponse]] = {player: [] for player in self._seated}
        self._may_be_endless = self._optimum.may_be_endless() and self._view.discount == 1
        self._walk, self.states_checked = Walk(self._view, [self._view.start()], merged=False), 0
        found: list[_Finding] = []
        for visit in self._walk:
            own_moves = self._view.moves_by_player(visit.state)
            self.states_checked += any(own_moves[player] for player in self._seated)
            found += self._findings_in(visit)
            context.settings.limits.check(self._view, self._walk.states, 0, need=300 * len(self._walk.states))
        found += (endless_loss for player in self._seated for endless_loss in self._endless_play_losses(player))
        self.found = sorted(found, key=lambda each: (-each.loss, each.number))

    def state(self, rank: int) -> State:
        return self._walk.states[self.found[rank].number]

    def move(self, rank: int) -> Move:
        return self.found[rank].move

    def best_moves(self, rank: int) -> list[Move]:
        return list(self._optimum.mixed_strategies(self.state(rank))[self.found[rank].player])

    def loss(self, rank: int) -> UserNumber:
        return for_users((self.found[rank].loss,), self._optimum.exact)[0]

    def kind(self, rank: int) -> Literal["value", "stall"]:
        return self.found[rank].kind

    def path(self, rank: int) -> list[tuple[State, Move]]:
        return self._walk.path_to(self.found[rank].number)

    def player(self, rank: int) -> int:
        return self.found[rank].player

    def reply(self, rank: int) -> Move:
        return self.found[rank].reply

    def exploitability(self, player: int) -> UserNumber:
        """Return the game's value to the player, less what the strategy gets against a best response."""
        view = FixedSimultaneousView(self._view, [self._strategy if seat == player else None for seat in (0, 1)])
        start, optimum = view.start(), self._optimum
        response = solve_by_states(view, [start], self._context.settings_for_strategies)
        is_exact = optimum.exact and response.exact
        if not response.is_finite(start):
            return for_users((math.inf,), is_exact)[0]
        (best,), (least,) = (for_users((each.value(start)[player],), is_exact) for each in (optimum, response))
        return best - least if is_exact or best - least > 2 * optimum.float_error + response.float_error else 0.0

    def _findings_in(self, visit: Visit) -> list[_Finding]:
        """Return the players' mistakes in this state, and record the tight responses to those who make none."""
        options = visit.expansion.options
        if not options or not self._optimum.is_finite(visit.state):
            return []
        targets = {option.move: each for option, each in zip(options, visit.targets, strict=True)}
        if None in targets:
            for tight in self._tight.values() if self._may_be_endless else ():
                tight.append(_TightResponse(visit.number, targets[None], None))
            return []
        matrix = self._optimum.matrix(visit.state)
        return list(filter(None, (self._finding_in(visit, player, matrix, targets) for player in self._seated)))

    def _finding_in(self, visit: Visit, player: int, matrix: Matrix, targets: dict[Move, list[int]]) -> _Finding | None:
        state, own = visit.state, matrix.moves[player]
        value, tolerance = self._optimum.value(state), self._optimum.tolerance(state)
        weights: Weights = self._seated[player].weights(state, own, self._view.numbers) if own else {None: 1}
        played, means = list(weights), matrix.means(player, weights, player)
        worst_places = matrix.lines(player, played)[..., player].argmin(axis=0)
        findings = [
            _Finding(visit.number, player, played[place], reply, value[player] - mean, "value")
            for reply, mean, place in zip(matrix.moves[1 - player] or (None,), means, worst_places, strict=True)
        ]
        worst = max(findings, key=lambda each: each.loss)
        if own and worst.loss > tolerance:
            return worst
        for each in findings if self._may_be_endless else ():
            if each.loss >= -tolerance:
                after = [target for move in weights for target in targets[joint_move(player, move, each.reply)]]
                self._tight[player].append(_TightResponse(visit.number, after, each if len(own) > 1 else None))
        return None

    def _endless_play_losses(self, player: int) -> Iterator[_Finding]:
        """Yield the states where the opponent can force endless play, and that is worth less than the value."""
        if not (tight := self._tight[player]):
            return
        view, optimum = self._view, self._optimum
        owner = np.array([each.number for each in tight])
        first = offsets(np.array([len(each.targets) for each in tight]))
        after = np.array([target for each in tight for target in each.targets])
        _, staying = end_components(len(self._walk.states), owner, first, after, np.ones(len(tight), bool))
        endless = (
            view.endless_signs[player] * math.inf if view.endless_signs else view.numbers.vectors[view.endless][player]
        )
        losses = {
            each.number: each.endless_loss
            for each, stays in zip(reversed(tight), staying[::-1], strict=True)
            if stays and each.endless_loss
        }
        for number, endless_loss in losses.items():
            state = self._walk.states[number]
            value = optimum.value(state)[player]
            loss = to_float(value) - to_float(endless) if optimum.in_floats or view.endless_signs else value - endless
            if loss > optimum.tolerance(state):
                yield endless_loss._replace(loss=loss, kind="stall")
