"""Solves the cases of a game, over its states or over its parameters, and looks for a rule that fits them."""

import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from perfectplay.analysis.conjectures.answer import Conjecture
from perfectplay.analysis.conjectures.fields import NoRuleError, SmallGameError, Table, table_of
from perfectplay.analysis.conjectures.gaps import solve_from, solved_gaps
from perfectplay.analysis.conjectures.scopes import OverParameters, OverStates, Scope
from perfectplay.analysis.conjectures.sums import OverParts, rule_for_heaps, rule_for_nim, rule_for_parts
from perfectplay.analysis.sweep import solved_settings, swept_among
from perfectplay.errors import LimitError, NoConjectureWarning, ParameterError, UnknownStateError, brief
from perfectplay.results.batch import DRAWN, UNKNOWN, WON
from perfectplay.results.in_memory import Settings, checked_settings
from perfectplay.results.oracle import DRAW, WIN, Oracle
from perfectplay.results.table_batch import batches
from perfectplay.rules.adjusted import adjustments_of
from perfectplay.rules.base import AnyRules
from perfectplay.rules.parameters.fields import build, values_of
from perfectplay.rules.registry import find_game, is_game_class
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import View
from perfectplay.rules.views.impartial import HeapView, ImpartialView
from perfectplay.rules.views.partizan import without_turn
from perfectplay.runtime.formatting import plural
from perfectplay.runtime.progress import Monitor, Progress, monitoring
from perfectplay.solution import oracle_of

MOST_STATES = 1_000_000


def conjecture(
    game: AnyRules | str | type[AnyRules],
    /,
    *,
    of: Literal["outcome", "grundy"] = "outcome",
    max_states: int = MOST_STATES,
    progress: Progress | bool | None = None,
    **parameters: object,
) -> Conjecture | None:
    """Find a short rule for who wins, or for the nim-value, which answers at any size.

    The cases are the states that play reaches or, if a parameter is swept, the start at each setting. A rule is fitted
    on the small cases, and must then hold in all the others. It is still a conjecture, unless it says that it is
    `proved`.

    Args:
        game: A game whose states have int fields. With `parameters`, a game's class or its registered name.
        of: `"outcome"` for who wins, or `"grundy"` for the nim-value of an impartial game.
        max_states: The number of states in one solve beyond which to raise `LimitError`.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).
        **parameters: The game's parameters, as `sweep` takes them.

    Returns:
        A `Conjecture`. If there are too few cases, or no short rule fits, it is `None`, and a warning says which.

    Raises:
        ParameterError: If the cases have no ints, or do not all have a winner, or a nim-value if that is asked for.
        LimitError: If the game has more than `max_states` states.

    Example:
        >>> rule = pp.conjecture(pp.make("divisor", n=200))
        >>> rule(10**18), rule.checked, rule.proved
        ('win', 200, False)
    """
    try:
        return find_conjecture(game, parameters, of, max_states, progress)
    except NoRuleError as reason:
        warnings.warn(f"no conjecture: {reason}", NoConjectureWarning, stacklevel=2)
        return None


def find_conjecture(
    game: Any, parameters: Mapping[str, object], of: str, max_states: int, progress: Progress | bool | None
) -> Conjecture:
    """Do the work of `conjecture`, but raise NoRuleError in place of returning None."""
    if of not in ("outcome", "grundy"):
        raise ParameterError(f'of must be "outcome" or "grundy", not {brief(of)}')
    game, is_outcome = find_game(game) if isinstance(game, str) else game, of == "outcome"
    if parameters and not is_game_class(game):
        raise ParameterError(f"with parameters, conjecture takes a game's name or its class, not {brief(game)}")
    with monitoring(progress) as monitor:
        settings = checked_settings("auto", monitor, max_states=max_states)
        try:
            if swept_among(parameters):
                advice = "sweep wider ranges"
                return _over_parameters(game, parameters, is_outcome, settings)
            view = view_of(build(game, parameters) if is_game_class(game) else game, "auto")
            advice = _how_to_enlarge(view)
            return _over_states(view, is_outcome, settings)
        except SmallGameError as reason:
            raise NoRuleError(f"{reason}; {advice}") from None


def _how_to_enlarge(view: View) -> str:
    """Return advice that names the game's largest int parameter, which is most likely its size."""
    sizes = {name: each for name, each in values_of(adjustments_of(view.game).game).items() if type(each) is int}
    if not sizes:
        return "make the game larger"
    name = max(sizes, key=sizes.__getitem__)
    return f"make the game larger, as with {name}={10 * max(sizes[name], 1)}"


def _over_parameters(
    cls: type[AnyRules], parameters: Mapping[str, object], is_outcome: bool, settings: Settings
) -> Conjecture:
    cases, values = [], []
    solved = solved_settings(cls, parameters, "auto", settings.monitor, max_states=settings.limits.max_states)
    for setting, solution, _ in solved:
        oracle = oracle_of(solution)
        _require_results(oracle.view, is_outcome, oracle)
        value = solution.outcome() if is_outcome else solution.grundy()
        if value in (None, DRAW):
            raise _undecided(" ".join(f"{name}={brief(each)}" for name, each in setting.items()), is_outcome)
        cases.append({name.replace("-", "_"): each for name, each in setting.items()})
        values.append(value if isinstance(value, int) else int(value == WIN))
    table = table_of(cases, values, "setting")
    rule = table.rule(is_outcome, settings.monitor)
    given = values_of(adjustments_of(oracle.view.game).game)
    scope = OverParameters(rule, table.fields, {name: each for name, each in given.items() if name not in cases[0]})
    checked = f"the start at {plural(table.checked, 'setting')}{_ranges(table)}"
    sentence, source = table.fields.qualified(str(rule)), table.fields.documented(rule.source)
    return Conjecture(scope, is_outcome, sentence, source, table.checked, checked)


def _over_states(view: View, is_outcome: bool, settings: Settings) -> Conjecture:
    _require_results(view, is_outcome)
    if isinstance(view, HeapView) and view.heap_game.take_any:
        return rule_for_nim(view, is_outcome, settings)
    if isinstance(view, HeapView) and view.has_nim_values:
        return rule_for_heaps(view, is_outcome, settings)
    try:
        oracle = solve_from(view, [view.start()], settings)
    except LimitError as error:
        advice = "A rule is found from small cases and then answers at any size, so give conjecture a smaller game."
        raise LimitError(f"{error}\n{advice}") from None
    _require_results(view, is_outcome, oracle)
    states, values = _cases(oracle, is_outcome and not oracle.is_by_parts, settings.monitor)
    is_lone_heap = isinstance(view, HeapView) and all(len(heaps) <= 1 for heaps in states)
    start = None if oracle.is_by_parts else without_turn(view.game_state(view.canonical_state(view.start())))
    table = table_of(list(map(sum, states)) if is_lone_heap else states, values, _name_of_state(view), start)
    noun = "canonical " * bool(view.methods.canonical and not is_lone_heap) + oracle.unit
    checked = plural(table.checked, noun) + " with Left to move" * view.partizan + _ranges(table)
    if others := len(states) - table.checked:
        checked += f", leaving out {others:,} of another shape"
    if not isinstance(view, HeapView):
        table = _with_gaps(table, view, states, is_outcome and not oracle.is_by_parts, settings)
        if table.gaps:
            checked += f", and on {len(table.gaps):,} more that play does not reach"
    if oracle.is_by_parts:
        assert isinstance(view, ImpartialView)
        return rule_for_parts(view, table, is_outcome, checked, settings.monitor)
    rule = table.rule(is_outcome, settings.monitor)
    scope: Scope = OverStates(rule, table.fields, view)
    if is_lone_heap:
        assert isinstance(view, HeapView)
        scope = OverParts(view, table.fields, None, rule)
    sentence, source = table.fields.qualified(str(rule)), table.fields.documented(rule.source)
    return Conjecture(scope, is_outcome, sentence, source, table.checked, checked)


def _with_gaps(table: Table, view: View, states: list[Any], is_outcome: bool, settings: Settings) -> Table:
    """Return the table with its gaps: solved states that play does not reach and that a rule would cover."""
    values = dict(table.values)
    for oracle in solved_gaps(view, states, table, settings):
        for state, value in _results(oracle, is_outcome, settings.monitor):
            case = without_turn(view.game_state(state))
            try:
                row = table.fields.row(case)
            except UnknownStateError:
                continue
            if view.partizan and view.turn(state):
                continue
            if value is None or values.setdefault(row, value) != value:
                raise NoRuleError(f"no short rule also fits {brief(case)}, which play does not reach")
    return table._replace(gaps={row: value for row, value in values.items() if row not in table.values})


def _results(oracle: Oracle, is_outcome: bool, monitor: Monitor) -> Iterator[tuple[Any, int | None]]:
    """Yield each solved state with its nim-value, or with 1 for a win and 0 for a loss, or else with None."""
    for batch in batches(oracle, monitor):
        results = batch.outcomes if is_outcome else batch.nim_values
        for state, result in zip(batch.states, results.tolist(), strict=True):
            if result == UNKNOWN or (is_outcome and result == DRAWN):
                yield state, None
            else:
                yield state, int(result == WON) if is_outcome else result


def _cases(oracle: Oracle, is_outcome: bool, monitor: Monitor) -> tuple[list[Any], list[int]]:
    """Return the solved states, each with its nim-value, or with 1 for a win and 0 for a loss."""
    view, states, values = oracle.view, [], []
    for state, value in _results(oracle, is_outcome, monitor):
        if value is None:
            raise _undecided(view.show_in_a_line(state), is_outcome)
        if not view.partizan or view.turn(state) == 0:
            states.append(without_turn(view.game_state(state)))
            values.append(value)
    if not states:
        raise SmallGameError("there are too few cases to trust any rule")
    return states, values


def _require_results(view: View, is_outcome: bool, oracle: Oracle | None = None) -> None:
    """Raise ParameterError unless the game has what is asked for. Only an oracle can tell whether it has chance."""
    name = type(view.game).__name__
    if view.players != 2 or view.simultaneous or view.discount != 1 or (oracle and not oracle.has_outcomes):
        raise ParameterError(
            f"{name} has no wins and losses to explain, since those need two players who move in turns, with no chance "
            "or discount; use rule_of_thumb for how to play, or sweep or formula for its values"
        )
    if not is_outcome and not view.has_nim_values:
        raise ParameterError(
            f"{name} has no nim-values, since only an impartial game under normal play does; ask for the outcome"
        )


def _undecided(case: str, is_outcome: bool) -> ParameterError:
    if not is_outcome:
        return ParameterError(f"there is no finite nim-value at {case}, since play can cycle; ask for the outcome")
    return ParameterError(
        f"a rule tells wins from losses, but the game is a draw at {case}; count a draw as a loss for one player, "
        "or sweep parameters at which the start is no draw, or use table or chart to see all three outcomes"
    )


def _ranges(table: Table) -> str:
    """Return a phrase that says how far the ints of the cases go."""

    def span(ints: Sequence[int]) -> str:
        return f"from {min(ints):,} to {max(ints):,}"

    if table.fields.is_tuple or len(table.fields.names) > 4:
        return f", with ints {span([item for row in table.values for item in row])}"
    columns = zip(table.fields.names, zip(*table.values, strict=True), strict=True)
    return ", with " + " and ".join(f"{name} {span(column)}" for name, column in columns)


def _name_of_state(view: View) -> str:
    """Return the name that the game's `moves` has for a state."""
    try:
        return next(iter(inspect.signature(view.game.moves).parameters))
    except (AttributeError, StopIteration, ValueError):
        return "state"
