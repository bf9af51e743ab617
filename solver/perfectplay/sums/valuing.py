"""Solves a partizan game: each part gets its form once."""

import functools
from typing import cast

import numpy as np

from perfectplay.answers.settings import Settings
from perfectplay.engine.order import Order, labels_in, solving_order
from perfectplay.errors import UnsolvableError
from perfectplay.explore.backends import explore
from perfectplay.explore.exploration import States, describe_cycle
from perfectplay.explore.state_list import StateList
from perfectplay.graph import Edges, first_edges
from perfectplay.jit import Array
from perfectplay.progress import Monitor
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import OptionsView, PartizanView, as_turn, without_turn
from perfectplay.sums.checking import SMALL_PARTS, check_sum
from perfectplay.sums.forms.arithmetic import plus
from perfectplay.sums.forms.canonical import ZERO, Canonical
from perfectplay.sums.forms.simplifying import of_options
from perfectplay.sums.partizan import PartizanOracle

_SUMS_KEPT = 100_000  # In front of the memo of `plus`, which is slower to reach.


def solve_partizan(view: PartizanView, starts: list[State], settings: Settings) -> PartizanOracle:
    """`starts` are states or turns."""
    options, turns = OptionsView(view.game, by_parts=True), [cast("State", as_turn(start)) for start in starts]
    options.dependencies = view.dependencies
    parts = [part for start in starts for part in options.parts(without_turn(start))]
    oracle, small_parts = PartizanOracle(view, turns, settings, StateList(), []), []
    if parts:
        explored = explore(options, parts, settings.backend, settings.limits)
        edges = explored.graph.edges
        order = order_without_cycles(options, explored.states, first_edges(edges), edges.target)
        oracle = PartizanOracle(view, turns, settings, explored.states, _forms_in(edges, order, settings.monitor))
        small_parts = [explored.states[number] for number in order.states[:SMALL_PARTS].tolist()]
    if options.methods.parts or options.methods.canonical or view.dependencies.tells_equal_values_apart:
        whole = OptionsView(view.game, by_parts=False)
        whole.dependencies = view.dependencies
        check_sum(whole, options, list(map(without_turn, starts)), small_parts, oracle.require_follows_from_moves)
    return oracle


def _forms_in(edges: Edges, order: Order, monitor: Monitor) -> list[Canonical]:
    """By state, in a graph of an `OptionsView`."""
    forms, added = [ZERO] * len(order.states), functools.lru_cache(_SUMS_KEPT)(plus)
    left_moves, first_move, first_branch, target = (
        column.data for column in (edges.mover, edges.first_move, edges.first_branch, edges.target)
    )

    def form_after(move: int) -> Canonical:
        if not first_branch:
            return forms[target[move]]
        first, end = first_branch[move], first_branch[move + 1]
        form = forms[target[first]] if first < end else ZERO
        for branch in range(first + 1, end):
            form = added(form, forms[target[branch]])
        return form

    for done, state in enumerate(order.states.data):
        first, end = first_move[state], first_move[state + 1]
        middle = first + left_moves[state]
        forms[state] = of_options(map(form_after, range(first, middle)), map(form_after, range(middle, end)))
        monitor.tick("finding forms", done, len(forms))
    return forms


def order_without_cycles(view: View, states: States, first_edge: Array, target: Array) -> Order:
    """Successors first. Raises UnsolvableError, with a cycle, if there is one. Later targets are ignored."""
    order = solving_order(first_edge, target)
    if not order.has_cycles:
        return order
    labels, places = labels_in(order), dict[int, int]()
    number = int(np.flatnonzero(labels >= 0)[0])
    while number not in places:
        places[number] = len(places)
        targets = target[first_edge[number] : first_edge[number + 1]].tolist()
        number = min(each for each in targets if each < len(labels) and labels[each] == labels[number])
    cycle = [states[each] for each in list(places)[places[number] :]]
    raise UnsolvableError(
        f"{type(view.game).__name__} has no form, since a state can come round again. To solve it with draws, "
        f"derive it from pp.Game, and keep the turn in the state.\n{describe_cycle(view, cycle)}"
    )
