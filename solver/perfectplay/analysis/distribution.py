"""The distribution of the state, of the length of play, or of the totals, once every strategy is fixed."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, cast, get_args

import numpy as np

from perfectplay.analysis.context import AnalysisContext, GivenStrategy, warn_if_imprecise
from perfectplay.analysis.markov_chain import StateDistribution, at_the_end, in_the_long_run
from perfectplay.analysis.markov_exploration import ExploredChain, HorizonExplorer, explore_chain, explore_whole
from perfectplay.analysis.markov_lengths import length_distribution
from perfectplay.analysis.markov_rewards import (
    RewardDistribution,
    reward_distribution,
    with_closed_classes_ended,
    with_cycle_rewards_removed,
    with_endless_play_ended,
)
from perfectplay.analysis.markov_steps import USELESS_BOUND, after_moves
from perfectplay.errors import LimitError, NotExactError, ParameterError, brief
from perfectplay.results.output import DisplayTable, Document, Request, Result, are_exact, number_keys
from perfectplay.results.reports import value_columns
from perfectplay.rules.base import AnyRules, State
from perfectplay.rules.views import view_of
from perfectplay.rules.views.strategies import FixedView
from perfectplay.runtime.formatting import decimal_text, exact_text, number_text
from perfectplay.runtime.numbers import Exactness, Number, UserNumber, Vector, for_users, to_float
from perfectplay.runtime.progress import Progress, monitoring
from perfectplay.runtime.resources import one_blas_thread
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solution import Solution
from perfectplay.solvers.arithmetic import Arithmetic, Needs, candidates, in_first_that_works

Measure = Literal["length", "total"]
_Convert = Callable[[Vector, bool], tuple[Any, ...]]
"""A function such as `for_users`, from some numbers and whether they are exact."""

_MOST_EXACT_WORK = 2e8


class Distribution(dict[Any, UserNumber]):
    """A dict from each length, or each tuple of totals, to its probability, in rising order.

    `distribution` returns it for `of="length"` and `of="total"`. Together with `cut` and `endless`, its probabilities
    add up to 1.

    Attributes:
        cut: The probability of the infinite tail that was left out, which is below 1e-12.
        endless: The probability that play never ends, or for totals, that rewards never stop.

    Example:
        >>> lengths = pp.distribution(pp.make("subtraction", n=3, takes=(1, 2)), ["random", "random"], of="length")
        >>> lengths, lengths.cut, lengths.endless
        ({2: 3/4, 3: 1/4}, 0, 0)
    """

    cut: UserNumber
    endless: UserNumber

    def __repr__(self) -> str:
        notes = [f"{name} {float(rest):.3g}" for name, rest in (("cut:", self.cut), ("endless:", self.endless)) if rest]
        return super().__repr__() + (f" ({', '.join(notes)})" if notes else "")


def distribution(
    game: AnyRules,
    strategies: Sequence[GivenStrategy] | None = None,
    steps: float | None = None,
    *,
    of: Literal["state"] | Measure = "state",
    exact: Exactness = True,
    progress: Progress | bool | None = None,
) -> dict[Any, UserNumber]:
    """Return the probability distribution of the state, of the number of moves, or of the totals.

    With every strategy fixed, a game is a Markov chain, in which a finished game stays where it is. A result in floats
    warns if its proved error bound is above 1e-9.

    Args:
        game: The rules.
        strategies: A list with a strategy for each player, as for `evaluate`. By default, all play optimally.
        steps: When to look at the state. A whole number means after that many moves, and any turns of chance that
            follow them. `None` means at the end, where the probabilities add up to less than 1 if play may not end.
            `math.inf` gives the long-run share of the moves that are made from each state, which for an irreducible
            chain is its stationary distribution.
        of: `"state"`; or `"length"`, for the number of moves without chance's turns; or `"total"`, for the tuple of the
            players' totals. The last two are of whole games, and take no `steps`.
        exact: `True` for fractions, `False` for floats, or `"auto"`, as for `solve`.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).

    Returns:
        A dict `{state: probability}`. For lengths and totals it is a `Distribution`, in which an infinite tail is cut
        where its probability falls below 1e-12.

    Raises:
        LimitError: The fractions have too many digits, rounding would swamp the floats, or there are too many lengths
            or totals to list. A very large `steps` needs a matrix of at most 4,000 states, and above 128 states
            rounding limits how large it can be.
        UnsolvableError: Chance may keep the turn for ever, or discounted rewards may never stop.

    Example:
        >>> game, strategies = pp.make("subtraction", n=7, takes=(1, 2)), ["random", "random"]
        >>> pp.distribution(game, strategies, steps=2)
        {(5,): 1/4, (4,): 1/2, (3,): 1/4}
        >>> pp.distribution(game, strategies, of="total")
        {(-1, 1): 31/64, (1, -1): 33/64}
    """
    found, error = _distribution(game, strategies, steps, of, exact, progress, for_users)
    warn_if_imprecise(error)
    return found


def _distribution(
    game: AnyRules,
    strategies: Sequence[GivenStrategy] | None,
    steps: float | None,
    of: Literal["state"] | Measure,
    exact: Exactness,
    progress: Progress | bool | None,
    convert: _Convert,
) -> tuple[dict[Any, Any], float]:
    """Return what `distribution` does, in the numbers that `convert` gives, and a bound on the sum of the errors."""
    is_counted = steps is not None and steps != math.inf
    if steps is not None and is_counted and (not hasattr(steps, "__index__") or steps < 0):
        raise ParameterError(f"steps must be a whole number from 0 up, or math.inf, not {brief(steps)}")
    if of not in ("state", *get_args(Measure)):
        raise ParameterError(f'of must be "state", "length" or "total", not {brief(of)}')
    if of != "state" and steps is not None:
        raise ParameterError(f"the distribution of the {of} is that of whole games, so it takes no steps")
    with monitoring(progress) as monitor:
        context = AnalysisContext(game, exact, monitor, needs_values=of not in ("state", "length"))
        view = context.following(strategies)
        explored = None
        if is_counted:
            horizon = HorizonExplorer(view, context.settings_for_strategies)
        else:
            explored = explore_whole(view, context) if of == "state" else explore_chain(view, context)

        def found_in(arithmetic: Arithmetic) -> tuple[dict[Any, UserNumber], float]:
            is_limited = (is_counted or of != "state") and not arithmetic.is_float  # Digits may grow with every step.
            work_limit = WorkLimit(monitor, min(arithmetic.most_work, _MOST_EXACT_WORK if is_limited else math.inf))
            if explored is None:
                return _by_state(view, *after_moves(horizon, int(steps or 0), arithmetic.dtype, work_limit), convert)
            if of != "state":
                return _of_length_or_totals(of, view, explored, arithmetic, work_limit, convert)
            method = at_the_end if steps is None else in_the_long_run
            return _by_state(view, explored, method(explored.arrays(arithmetic.dtype), work_limit), convert)

        needs = Needs(has_chance=True, is_rounded=of != "state" and not view.numbers.exact)
        try:
            with one_blas_thread():
                found, error = in_first_that_works(candidates(exact, needs), found_in, monitor)
        except np.linalg.LinAlgError:
            raise LimitError("some chance of moving on is too small for floats; use exact=True (--exact)") from None
        except NotExactError:
            raise LimitError("the exact probabilities have too many digits; use exact=False (--float)") from None
    if not error <= USELESS_BOUND:
        advice = " after so many steps" if is_counted else "; use exact=True (--exact)"
        raise LimitError(f"rounding would swamp the probabilities{advice}")
    return found, error


def _of_length_or_totals(
    measure: Measure,
    view: FixedView,
    explored: ExploredChain,
    arithmetic: Arithmetic,
    work_limit: WorkLimit,
    convert: _Convert,
) -> tuple[Distribution, float]:
    """Return the distribution of the length or of the totals, and a bound on the sum of its errors."""
    chain = explored.arrays(arithmetic.dtype)
    is_exact = not arithmetic.is_float and view.numbers.exact
    if measure == "length":
        found = length_distribution(with_closed_classes_ended(chain), work_limit)
        by_length = {int(length): each for ((length,), _), each in found.probabilities.items()}
        return _in_order(by_length, found, is_exact, convert), found.error
    endless = len(chain.numbers.vectors)  # An index that no final payoffs share, so that infinite ones can be put in.
    chain.numbers.vectors.append(chain.numbers.vectors[view.endless])
    chain, initial = with_endless_play_ended(chain, endless, view.discount != 1), cast("Vector", (0,) * view.players)
    if view.discount == 1:
        chain, initial = with_cycle_rewards_removed(chain)
    found = reward_distribution(chain, initial, view.discount, work_limit)
    by_totals: dict[Vector, Number] = defaultdict(int)
    for (totals, end), probability in found.probabilities.items():
        if end == endless and view.endless_signs:
            signs = view.endless_signs
            totals = tuple(sign * math.inf if sign else each for sign, each in zip(signs, totals, strict=True))
        by_totals[totals if is_exact else for_users(totals, exact=False)] += probability
    return _in_order(by_totals, found, is_exact, convert), found.error


def _in_order(
    probabilities: dict[Any, Number], found: RewardDistribution, is_exact: bool, convert: _Convert
) -> Distribution:
    keys = sorted(probabilities)
    shown = [convert(key, is_exact) if isinstance(key, tuple) else key for key in keys]
    result = Distribution(zip(shown, convert(tuple(probabilities[key] for key in keys), is_exact), strict=True))
    result.cut, result.endless = convert((found.cut, found.never_settles), is_exact)
    return result


def _by_state(
    view: FixedView, explored: ExploredChain, found: StateDistribution, convert: _Convert
) -> tuple[dict[State, UserNumber], float]:
    """Return the probabilities by the game's own states, and a bound on the sum of their errors."""
    is_possible, by_state = found.probability > 0, defaultdict[State, Number](int)
    states = explored.states_at(found.states[is_possible])
    for state, probability in zip(states, found.probability[is_possible].tolist(), strict=True):
        by_state[view.game_state(state)] += probability
    is_exact = found.probability.dtype == object and view.numbers.exact and explored.graph.numbers.exact
    return dict(zip(by_state, convert(tuple(by_state.values()), is_exact), strict=True)), found.error


def distribution_result(
    request: Request, of: Literal["state"] | Measure, steps: float | None, exact: Exactness, solution: Solution | None
) -> Result:
    """Answer the `distribution` command. If a solution is given, it plays the seats whose strategy is "optimal"."""
    names, optimal = request.strategies or ["optimal"] * view_of(request.game).players, solution or "optimal"
    strategies: list[GivenStrategy] = [optimal if name == "optimal" else name for name in names]
    found, error = _distribution(request.game, strategies, steps, of, exact, True, _for_printing)
    warn_if_imprecise(error)
    if not isinstance(found, Distribution):
        return _StateDistributionResult(found, steps)
    return _MeasureDistributionResult(found, of, request)


def _for_printing(numbers: Vector, exact: bool) -> tuple[Any, ...]:
    """Leave ints and fractions as they are, since loading SymPy takes longer than most commands do."""
    return numbers if exact and are_exact(numbers) else for_users(numbers, exact)


class _StateDistributionResult(Result):
    def __init__(self, probabilities: dict[State, UserNumber], steps: float | None) -> None:
        self._probabilities, self._steps, self._is_exact = probabilities, steps, are_exact(probabilities.values())

    def _rows(self, request: Request) -> list[tuple[str, UserNumber]]:
        view = view_of(request.game)
        return [(view.show(state), chance) for state, chance in self._probabilities.items()]

    def _tables(self, request: Request) -> list[DisplayTable]:
        return [DisplayTable("", ["state", "probability"], self._rows(request))]

    def _json(self, request: Request) -> Document:
        rows = [{"state": state, **number_keys("probability", chance)} for state, chance in self._rows(request)]
        steps = "inf" if self._steps == math.inf else self._steps
        return {**request.heading(), "steps": steps, "exact": self._is_exact, "rows": rows}

    def _text(self, request: Request) -> Iterator[str]:
        steps = self._steps
        when = "at the end" if steps is None else "in the long run" if steps == math.inf else f"after {steps:,} moves"
        yield f"{request.title()}: {when}, {'exact' if self._is_exact else 'in floats'}"
        yield from filter(None, super()._text(request))
        if (rest := 1 - sum(self._probabilities.values())) > (0 if self._is_exact else 1e-9):
            yield f"Play never ends, with probability {number_text(rest)}. Try --steps inf."


class _MeasureDistributionResult(Result):
    """The distribution of the length that is still to come, or of the whole game's totals by seat."""

    def __init__(self, found: Distribution, of: str, request: Request) -> None:
        self._of, self._is_length, self._view = of, of == "length", view_of(request.game)
        self._cut, self._endless = found.cut, found.endless
        self._probabilities: dict[Any, UserNumber] = found
        if not self._is_length and request.has_origin:
            opening, by_totals = request.opening, defaultdict[Any, UserNumber](int)
            for to_come, probability in found.items():
                by_totals[opening.totals(to_come[self._view.seat_order(opening.moves)])] += probability
            self._probabilities = {totals: by_totals[totals] for totals in sorted(by_totals)}

    def _tables(self, request: Request) -> list[DisplayTable]:
        columns = ["moves"] if self._is_length else value_columns(self._view, first=int(request.format != "csv"))
        rows = [[*([key] if self._is_length else key), chance] for key, chance in self._probabilities.items()]
        return [DisplayTable("", [*columns, "probability"], rows)]

    def _json(self, request: Request) -> Document:
        rows = [
            {self._of: key if self._is_length else list(map(exact_text, key)), **number_keys("probability", chance)}
            for key, chance in self._probabilities.items()
        ]
        return {
            **request.heading(),
            **request.opening.paid_keys(),
            "of": self._of,
            "exact": are_exact([self._cut]),
            "rows": rows,
            "cut": number_keys("probability", self._cut),
            "endless": number_keys("probability", self._endless),
        }

    def _text(self, request: Request) -> Iterator[str]:
        what = self._of + " still to come" * (self._is_length and request.has_origin)
        yield f"{request.title()}: the distribution of the {what}, {'exact' if are_exact([self._cut]) else 'in floats'}"
        yield from filter(None, super()._text(request))
        yield from self._remarks(request)

    def _notes(self, request: Request) -> list[str]:
        return list(self._remarks(request)) if request.format == "csv" else []

    def _remarks(self, request: Request) -> Iterator[str]:
        if self._endless:
            endless = "Play never ends" if self._is_length else "Rewards never stop"
            yield f"{endless}, with probability {number_text(self._endless)}."
        if self._cut:
            yield f"The tail is cut: it has a probability of {decimal_text(self._cut, 2)}."
        if not self._is_length and request.opening.changes_totals:
            yield f"These are the whole game's totals. {request.opening.paid_text()}"

    def _save(self, request: Request, path: Path) -> None:
        from perfectplay.results.plots import distribution_bars

        bars = [(to_float(key if self._is_length else key[0]), to_float(p)) for key, p in self._probabilities.items()]
        about = "number of moves" if self._is_length else "total" if self._view.players == 1 else "total of player 1"
        distribution_bars(bars, about, f"{request.caption()}: the distribution of the {self._of}", path)
