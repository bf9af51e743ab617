"""What a check of every state shows of the whole game. A change to the rules can alter that, and no value."""

from collections.abc import Iterable

from attrs import evolve, frozen

from perfectplay.engine.end_components import can_last
from perfectplay.engine.uniqueness import (
    UNIQUE,
    Uniqueness,
    endless_sums,
    final_sums,
    has_one_value,
    search_uniqueness,
    weaker,
)
from perfectplay.graph import Graph
from perfectplay.rules.numbers import to_text
from perfectplay.store.records import NO_CONSTANT_SUM, Summary
from perfectplay.verifying.resolving import Resolution


@frozen
class Findings:
    has_chance: bool = False
    may_be_endless: bool = False
    sums: frozenset[str] = frozenset()  # Some of the different totals of the players' payoffs.
    uniqueness: Uniqueness = UNIQUE  # If interests prove not to be opposed.
    is_as_solved: bool = True  # Whether the values are those of a fresh solve, and not of another equilibrium.
    float_gap: float = 0.0  # How far stored floats are from fresh ones.
    float_error: float = 0.0  # Of the fresh ones.

    def __or__(self, other: "Findings") -> "Findings":
        """Of two pieces, neither of which leads to the other."""
        return Findings(
            has_chance=self.has_chance or other.has_chance,
            may_be_endless=self.may_be_endless or other.may_be_endless,
            sums=frozenset(sorted(self.sums | other.sums)[:2]),
            uniqueness=weaker(self.uniqueness, other.uniqueness),
            is_as_solved=self.is_as_solved and other.is_as_solved,
            float_gap=max(self.float_gap, other.float_gap),
            float_error=max(self.float_error, other.float_error),
        )

    def after(self, later: "Findings") -> "Findings":
        """Of a layer, with those that it leads to. It was solved from their stored floats, so the gaps add up."""
        return evolve(self | later, float_gap=self.float_gap + later.float_gap)


def findings_of(resolution: Resolution, first: int, known_sums: Iterable[str]) -> Findings:
    """Checks a piece whose first state has this number. `known_sums` are some that other pieces have."""
    is_as_solved, graph, order, fresh = resolution.check(), resolution.graph, resolution.order, resolution.fresh
    may_be_endless = order.has_cycles and can_last(graph)
    sums = set() if graph.players != 2 else _sums_of(graph, may_be_endless)
    if not fresh or not is_as_solved:
        return Findings(resolution.shows_chance, may_be_endless, frozenset(sums), is_as_solved=False)
    if order.has_cycles and not graph.simultaneous and has_one_value(graph.players, sums.union(known_sums)):
        uniqueness = Uniqueness(None)  # It is not worth a search.
    else:
        uniqueness = search_uniqueness(graph, order, fresh)
    if uniqueness.state is not None:
        uniqueness = uniqueness._replace(state=first + uniqueness.state)
    float_error = fresh.float_error() if fresh.in_floats else 0.0
    return Findings(
        resolution.shows_chance, may_be_endless, frozenset(sums), uniqueness, True, resolution.float_gap(), float_error
    )


def _sums_of(graph: Graph, may_be_endless: bool) -> set[str]:
    sums = final_sums(graph)
    if sums is None:
        return set(NO_CONSTANT_SUM)
    if may_be_endless:
        sums |= endless_sums(graph.numbers.vectors[graph.endless], graph.endless_signs)
    return set(map(to_text, sums))


def amend(summary: Summary, findings: Findings, players: int, *, are_rules_edited: bool) -> None:
    """Bring a summary up to date. If the rules were edited, any gap from fresh values widens the error bound."""
    summary.has_chance |= findings.has_chance
    summary.may_be_endless = findings.may_be_endless
    if findings.is_as_solved:
        summary.unique = UNIQUE if has_one_value(players, findings.sums) else findings.uniqueness
    # The rules may have changed by less than any one state could show.
    if findings.float_gap > (0 if are_rules_edited else summary.float_error):
        summary.float_error = max(summary.float_error, findings.float_error + findings.float_gap)
