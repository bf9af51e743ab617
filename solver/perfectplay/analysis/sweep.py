"""Solves a game at each of many settings of its parameters."""

import itertools
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from perfectplay.analysis.position import starting_after
from perfectplay.errors import Error, ParameterError, brief
from perfectplay.results.output import (
    DisplayTable,
    Document,
    Opening,
    Request,
    TabularResult,
    parameter_keys,
    value_keys,
)
from perfectplay.results.reports import start_report, strategy_columns, strategy_keys, strategy_text
from perfectplay.rules.adjusted import discounted
from perfectplay.rules.base import AnyRules
from perfectplay.rules.parameters.fields import build, values_of
from perfectplay.rules.parameters.values import is_number, read_number
from perfectplay.rules.registry import find_game, is_game_class
from perfectplay.runtime.formatting import exact_text, parameter_text, printable
from perfectplay.runtime.numbers import Exactness, UserNumber, for_users
from perfectplay.runtime.progress import Monitor, Progress, monitoring
from perfectplay.solution import Solution, oracle_of
from perfectplay.solving import solve
from perfectplay.statespace.series import expect_many

if TYPE_CHECKING:
    from perfectplay.cgt.form import Form

MOST_SETTINGS = 100_000


@frozen
class Setting:
    """The result at the start of a game, for one setting of its parameters. It is a row of a `Sweep`.

    Attributes:
        parameters: A dict with the value of each parameter that is swept.
        states: The number of states that were solved, or for a sum the number of parts.
        value: Each player's value, as a tuple.
        outcome: `"win"`, `"loss"` or `"draw"` for the mover, or `None`, as `Solution.outcome` gives it.
        remoteness: The number of moves to the end of a win or a loss. It is `None` if there is no such number, or if it
            would take long to find.
        grundy: The nim-value of an impartial game, or `None`.
        best_moves: The best first moves, as text in the game's words.
        unique: Whether the game has no other values, as `Solution.unique` says.
        exact: Whether the value is exact.
        error_bound: A proved bound on the error in the value, which is 0 if it is exact.
        mixes: In a simultaneous game, each player's optimal mixed strategy, as a list of (move in words, probability)
            pairs. In other games, it is `None`.
        form: The canonical form of a partizan game, or `None`. The other results are then those for the player to move.
        total: The whole game's totals, if moves made with `--after` make them differ from `value`, which is what is
            still to come. Otherwise, it is `None`.

    Example:
        >>> (setting,) = pp.sweep("divisor", n=[4])
        >>> setting.parameters, setting.value, setting.outcome
        ({'n': 4}, (1, -1), 'win')
    """

    parameters: dict[str, Any]
    states: int
    value: tuple[UserNumber, ...]
    outcome: str | None
    remoteness: int | None
    grundy: int | None
    best_moves: list[str]
    unique: bool | None
    exact: bool
    error_bound: float
    mixes: list[list[tuple[str, UserNumber]]] | None = field(default=None, repr=False)
    form: "Form | None" = field(default=None, repr=False)
    total: tuple[UserNumber, ...] | None = field(default=None, repr=False)


class Sweep(TabularResult, list[Setting]):
    """A list with a `Setting` for each combination of parameters, which `sweep` returns.

    The last parameter varies fastest. `print` and notebooks show it as a table.

    Example:
        >>> print(pp.sweep("subtraction", n="2..3", takes=(1, 2)))
        n  states  value 1  value 2  outcome  remoteness  grundy  best moves
        2  2       1        -1       win      1           2       take 2
        3  3       -1       1        loss     2           0       take 1; take 2
    """

    def _tables(self, request: Request) -> list[DisplayTable]:
        players, shown = max(len(row.value) for row in self), self[: request.limit]
        facts = [
            name
            for name in ("form", "outcome", "remoteness", "grundy")
            if any(getattr(row, name) is not None for row in self)
        ]
        if any(row.unique is not True for row in self):
            facts.append("unique")
        has_floats = any(not row.exact for row in self)
        has_totals = any(row.total is not None for row in self)

        def cells(row: Setting) -> list[object]:
            missing = [None] * (players - len(row.value))
            total = [*(row.total or row.value), *missing] if has_totals else []
            bound = ["exact" if row.exact else f"{row.error_bound:.1e}"] if has_floats else []
            known = [getattr(row, name) for name in facts]
            return [
                *map(parameter_text, row.parameters.values()),
                row.states,
                *total,
                *row.value,
                *missing,
                *known,
                *(["; ".join(row.best_moves)] if row.mixes is None else map(strategy_text, row.mixes)),
                *bound,
            ]

        kinds = ["total", "to come"] if has_totals else ["value"]
        values = [f"{kind} {seat + 1}" for kind in kinds for seat in range(players)]
        columns = [
            *self[0].parameters,
            "states",
            *values,
            *facts,
            *(["best moves"] if self[0].mixes is None else strategy_columns(request)),
            *(["error bound"] if has_floats else []),
        ]
        return [DisplayTable("", columns, list(map(cells, shown)), omitted=len(self) - len(shown))]

    def _json(self, request: Request) -> Document:
        keys = ("states", "exact", "error_bound", "unique", "outcome", "remoteness", "grundy", "best_moves")
        rows = [
            {
                **parameter_keys(row.parameters),
                **value_keys(row.value),
                **({} if row.total is None else {"total": value_keys(row.total)}),
                **{key: getattr(row, key) for key in keys},
                **strategy_keys(row.mixes),
                **({} if row.form is None else {"form": str(row.form)}),
            }
            for row in self
        ]
        return {"game": request.name, "rows": rows}

    def _save(self, request: Request, path: Path) -> None:
        """Draw values against the first swept parameter: each player's, or the first player's at each other setting."""
        from perfectplay.results.plots import line_chart

        across, *others = self[0].parameters
        has_one_player = bool(others) or all(len(row.value) == 2 and row.value[0] == -row.value[1] for row in self)
        lines: dict[str, list[tuple[float | str, float]]] = {}
        for row in self:
            x = _coordinate(row.parameters[across])
            setting = printable(" ".join(f"{name}={parameter_text(row.parameters[name])}" for name in others))
            for player, value in enumerate(row.value[: 1 if has_one_player else None], 1):
                lines.setdefault(setting or f"player {player}", []).append((x, float(value)))
        line_chart(lines, across, "value to player 1" if has_one_player else "value", request.as_typed(), path)


def _coordinate(parameter: Any) -> float | str:
    if isinstance(parameter, tuple) and len(parameter) == 1:
        (parameter,) = parameter
    is_real = isinstance(parameter, numbers.Real) and not isinstance(parameter, bool)
    return float(parameter) if is_real else printable(parameter_text(parameter))


def sweep(
    game: str | type[AnyRules],
    /,
    *,
    exact: Exactness = True,
    progress: Progress | bool | None = None,
    **parameters: object,
) -> Sweep:
    """Solve a game at every combination of the parameters that are swept.

    Args:
        game: The name of a registered game, or a game's class.
        exact: `True` for fractions, `False` for floats, or `"auto"`, as for `solve`.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).
        **parameters: The game's parameters. One is swept if it is a range, a list, or text such as `"2..8"`,
            `"0..1..1/4"` (with a step) or `"a|b"`. Any other value, such as a tuple, is the same in every setting.

    Returns:
        A `Sweep`, which is a list with a `Setting` for each combination.

    Raises:
        ParameterError: A parameter is wrong, nothing is swept, or there are more than 100,000 settings.
        Error: One setting cannot be solved. The error is the one that `solve` raises, and it names the setting.

    Example:
        >>> [setting.outcome for setting in pp.sweep("subtraction", n=range(1, 7), takes=(1, 2))]
        ['win', 'win', 'loss', 'win', 'win', 'loss']
    """
    return sweep_over(game, parameters, exact, progress)


def sweep_over(
    game: str | type[AnyRules],
    parameters: Mapping[str, object],
    exact: Exactness,
    progress: Progress | bool | None,
    discount: object = 1,
    after: str | None = None,
) -> Sweep:
    """Do the work of `sweep`, with the command line's `discount`, and its moves to make first in `after`."""
    with monitoring(progress) as monitor:
        return Sweep(itertools.starmap(_setting, solved_settings(game, parameters, exact, monitor, discount, after)))


def swept_among(parameters: Mapping[str, object]) -> dict[str, Sequence[object]]:
    """Return the values that each swept parameter runs through."""
    return {name: values for name, given in parameters.items() if (values := _swept_values(name, given)) is not None}


def solved_settings(
    game: str | type[AnyRules],
    parameters: Mapping[str, object],
    exact: Exactness,
    monitor: Monitor,
    discount: object = 1,
    after: str | None = None,
    max_states: int | None = None,
) -> Iterator[tuple[dict[str, object], Solution, Opening]]:
    """Solve a game at each setting in turn. Yield the swept parameters, the solution and the moves made first."""
    cls = find_game(game) if isinstance(game, str) else game
    if not is_game_class(cls):
        raise ParameterError(f"sweep takes a game's name or its class, not {brief(game)}")
    swept = swept_among(parameters)
    if not swept:
        raise ParameterError("nothing is swept; give a parameter a range, as in n=2..8")
    if math.prod(map(len, swept.values())) > MOST_SETTINGS:
        raise ParameterError(f"a sweep has at most {MOST_SETTINGS:,} settings")
    games = [
        build(cls, {**parameters, **dict(zip(swept, each, strict=True))}) for each in itertools.product(*swept.values())
    ]
    done = 0
    expect_many(cls)

    def tick(*_: object) -> None:
        monitor.tick("sweeping", done, len(games))

    for each in games:
        rules = discounted(each, discount)
        setting = {name: values_of(each)[name.replace("-", "_")] for name in swept}
        try:
            rules, opening = starting_after(rules, after)
            solution = solve(rules, exact=exact, max_states=max_states, progress=tick)
        except Error as error:
            where = " ".join(f"{name}={parameter_text(value)}" for name, value in setting.items())
            raise type(error)(f"at {where}: {error}") from error.__cause__
        yield setting, solution, opening
        done += 1
        tick()


def _setting(parameters: dict[str, object], solution: Solution, opening: Opening) -> Setting:
    start = start_report(oracle_of(solution), opening)
    mixes = [[(move, for_users((chance,), solution.exact)[0]) for move, chance in each] for each in start.strategies]
    return Setting(
        parameters=parameters,
        states=len(solution),
        value=solution.value(),
        outcome=start.outcome,
        remoteness=start.remoteness,
        grundy=start.grundy,
        best_moves=list(start.best_moves),
        unique=solution.unique,
        exact=solution.exact,
        error_bound=solution.error_bound,
        mixes=mixes or None,
        form=solution.form() if start.form else None,
        total=opening.totals(solution.value()) if opening.changes_totals else None,
    )


def _swept_values(name: str, given: object) -> Sequence[object] | None:
    """Return the values that a parameter runs through, or None if it is not swept."""
    values: Sequence[object]
    if isinstance(given, range | list):
        values = given[: MOST_SETTINGS + 1]
    elif isinstance(given, str) and "|" in given:
        values = given.split("|")
    elif isinstance(given, str) and 2 <= len(ends := given.split("..")) <= 3 and all(map(is_number, ends)):
        first, last, step = [*map(read_number, ends), 1][:3]
        count = int((last - first) // step) + 1 if step else 0
        values = [exact_text(first + step * index) for index in range(min(count, MOST_SETTINGS + 1))]
    else:
        return None
    if not values:
        raise ParameterError(f"{name}: {brief(given)} holds no values")
    return values
