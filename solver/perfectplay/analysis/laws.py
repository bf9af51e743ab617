"""The law of a game's length, or of its totals."""

import math
from collections import defaultdict
from typing import Any, Literal, cast

from perfectplay.analysis.markov.links import (
    counting_moves,
    links_of,
    with_balanced_cycles_quiet,
    with_endless_play_ended,
)
from perfectplay.analysis.markov.reach import Reach
from perfectplay.analysis.markov.totals import Totals, totals_of
from perfectplay.analysis.opening import Opening
from perfectplay.engine.arithmetic import Arithmetic
from perfectplay.engine.effort import Effort
from perfectplay.rules.numbers import Number, UserNumber, Vector, for_users
from perfectplay.rules.wrappers.fixed import FixedView

Measure = Literal["length", "total"]


class Law(dict[Any, UserNumber]):
    """{length or totals: probability}, in rising order. With `cut` and `endless`, its probabilities add up to 1."""

    cut: UserNumber
    """The probability of the endless tail that was left out. It is below 1e-12."""
    endless: UserNumber
    """The probability that play never ends; for totals, that rewards never stop."""

    def __repr__(self) -> str:
        notes = [f"{name} {float(rest):.3g}" for name, rest in (("cut:", self.cut), ("endless:", self.endless)) if rest]
        return super().__repr__() + (f" ({', '.join(notes)})" if notes else "")


def with_opening(law: Law, opening: Opening, is_alternating: bool) -> Law:
    """Return the law of the whole game's totals, by seat. In an alternating game, `law` has the mover's first."""
    by_totals: dict[Any, UserNumber] = defaultdict(int)
    for totals, probability in law.items():
        by_totals[opening.totals(totals[::-1] if is_alternating and opening.moves % 2 else totals)] += probability
    whole = Law((totals, by_totals[totals]) for totals in sorted(by_totals))
    whole.cut, whole.endless = law.cut, law.endless
    return whole


def law_of(
    measure: Measure, view: FixedView, reach: Reach, arithmetic: Arithmetic, effort: Effort
) -> tuple[Law, float]:
    """With a bound on the sum of its errors."""
    links = links_of(reach.graph, reach.states, arithmetic.dtype)
    is_exact = not arithmetic.is_float and view.numbers.exact
    if measure == "length":
        found = totals_of(counting_moves(links), (0,), 1, effort)
        return _law({int(length): each for ((length,), _), each in found.law.items()}, found, is_exact), found.error
    endless = len(links.numbers.vectors)  # An index that no final payoffs share, so that infinite ones can be put in.
    links.numbers.vectors.append(links.numbers.vectors[view.endless])
    links, opening = with_endless_play_ended(links, endless, view.discount != 1), cast("Vector", (0,) * view.players)
    if view.discount == 1:
        links, opening = with_balanced_cycles_quiet(links)
    found = totals_of(links, opening, view.discount, effort)
    by_totals: dict[Vector, Number] = defaultdict(int)
    for (totals, end), probability in found.law.items():
        if end == endless and view.endless_signs:
            totals = tuple(
                sign * math.inf if sign else each for sign, each in zip(view.endless_signs, totals, strict=True)
            )
        by_totals[totals if is_exact else for_users(totals, exact=False)] += probability
    return _law(by_totals, found, is_exact), found.error


def _law(probabilities: dict[Any, Number], found: Totals, is_exact: bool) -> Law:
    keys = sorted(probabilities)
    shown = [for_users(key, is_exact) if isinstance(key, tuple) else key for key in keys]
    law = Law(zip(shown, for_users(tuple(probabilities[key] for key in keys), is_exact), strict=True))
    law.cut, law.endless = for_users((found.cut, found.never_settles), is_exact)
    return law
