"""Where play is after some moves, at its end, or in the long run; or how long it takes, or what it pays."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np

from perfectplay.analysis.laws import Measure, law_of
from perfectplay.analysis.markov.chain import MarkovChain, Spread
from perfectplay.analysis.markov.long_run import in_the_long_run
from perfectplay.analysis.markov.powers import after_many_moves
from perfectplay.analysis.markov.reach import reach_of
from perfectplay.analysis.study import GivenStrategy, Study, note_bound
from perfectplay.cores import one_blas_thread
from perfectplay.engine.arithmetic import Arithmetic, Needs, candidates, in_first_that_works
from perfectplay.engine.effort import Effort
from perfectplay.errors import LimitError, NotExactError, ParameterError, brief
from perfectplay.progress import Progress, monitoring
from perfectplay.rules.base import AnyRules, State
from perfectplay.rules.numbers import Exactness, Number, UserNumber, for_users
from perfectplay.rules.wrappers.fixed import FixedView

_MOST_EXACT_EFFORT = 2e8
_USELESS_BOUND = 1e-3


def distribution(
    game: AnyRules,
    strategies: Sequence[GivenStrategy] | None = None,
    steps: float | None = None,
    *,
    of: Literal["state"] | Measure = "state",
    exact: Exactness = True,
    progress: Progress | bool | None = None,
) -> dict[Any, UserNumber]:
    """{state: probability} after `steps` moves and any turns of chance that follow them, or else at the end.

    A finished game stays where it is. If play may not end, the probabilities at the end add up to less than 1.
    With `steps=math.inf`, it is the share of moves that are made from each state in the long run.

    With `of="length"` or `of="total"`, it is the law of the number of moves, or of the tuple of totals. An endless tail
    is cut where it is below 1e-12. The result's `cut` is that probability, and its `endless` that of play with no end.
    """
    is_counted = steps is not None and steps != math.inf
    if steps is not None and is_counted and (not hasattr(steps, "__index__") or steps < 0):
        raise ParameterError(f"steps must be a whole number from 0 up, or math.inf, not {brief(steps)}")
    if of not in ("state", *get_args(Measure)):
        raise ParameterError(f'of must be "state", "length" or "total", not {brief(of)}')
    if of != "state" and steps is not None:
        raise ParameterError(f"the law of the {of} is that of whole games, so it takes no steps")
    with monitoring(progress) as monitor:
        study = Study(game, exact, monitor, needs_values=of not in ("state", "length"))
        view = study.following(strategies)
        reach = None if of == "state" else reach_of(view, study.settings_for_strategies)

        def found_in(arithmetic: Arithmetic) -> tuple[dict[Any, UserNumber], float]:
            is_limited = (is_counted or reach) and not arithmetic.is_float  # Digits may grow with every step.
            effort = Effort(monitor, min(arithmetic.most_effort, _MOST_EXACT_EFFORT if is_limited else math.inf))
            if reach and of != "state":
                return law_of(of, view, reach, arithmetic, effort)
            chain = MarkovChain(view, study.settings.limits, effort, exact=not arithmetic.is_float)
            return _by_state(view, chain, _spread_after(chain, steps)), chain.error

        needs = Needs(has_chance=True, is_rounded=bool(reach) and not view.numbers.exact)
        try:
            with one_blas_thread():
                found, error = in_first_that_works(candidates(exact, needs), found_in, monitor)
        except np.linalg.LinAlgError:
            raise LimitError("some chance of moving on is too small for floats; use exact=True (--exact)") from None
        except NotExactError:
            raise LimitError("the exact probabilities have too many digits; use exact=False (--float)") from None
    if error > _USELESS_BOUND:
        raise LimitError(
            "rounding would swamp the probabilities"
            + (" after so many steps" if is_counted else "; use exact=True (--exact)")
        )
    note_bound(error)
    return found


def _by_state(view: FixedView, chain: MarkovChain, spread: Spread) -> dict[State, UserNumber]:
    by_state: dict[State, Number] = defaultdict(int)
    for number in sorted(spread):
        by_state[view.game_state(chain.walk.states[number])] += spread[number]
    kept = {state: probability for state, probability in by_state.items() if probability > 0}
    return dict(zip(kept, for_users(tuple(kept.values()), chain.exact and view.numbers.exact), strict=True))


def _spread_after(chain: MarkovChain, steps: float | None) -> Spread:
    """Goes a move at a time, until nothing changes any more or squaring a matrix is sure to be quicker."""
    if steps is None:
        return chain.at_the_end()
    if steps == math.inf:
        return in_the_long_run(chain)
    spread, steps, last_look = chain.at_the_start(), int(steps), 0
    for done in range(steps):
        chain.effort.done, chain.effort.total = done, steps
        squaring_cost = len(chain.known_moves) * (steps.bit_length() + 64)
        if done > 2 * last_look + 16 and steps - done > squaring_cost:
            last_look = done
            if chain.is_known_whole():
                return after_many_moves(chain, spread, steps - done)
        before, spread = spread, chain.after_a_move(spread)
        # In floats, a spread may stop changing by rounding alone.
        if spread == before and (chain.exact or all(chain.move_from(number) == {number: 1} for number in spread)):
            break
    return spread
