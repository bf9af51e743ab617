"""Matches the moves that the rules give a batch's states with their edges, and with their values.

Edges do not say which move each one is. Machine code can record that as it expands the states. Or the edges may be
those of the solved graph, and then the interpreter need only list the moves.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from perfectplay.results.batch import UNKNOWN, Branches
from perfectplay.results.columns import Coded, distinct_rows, object_array
from perfectplay.results.move_values import MoveValues, move_values_of
from perfectplay.results.table import GraphTable
from perfectplay.rules.base import CHANCE, Move, State
from perfectplay.rules.views.base import View
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.progress import pulsing
from perfectplay.statespace.graph import Edges, edges_of, first_branches, probability_places, runs, simplified

if TYPE_CHECKING:
    from perfectplay.results.listing import Listing


class ValuedMoves(NamedTuple):
    """The edges of some states, with their values. Each distinct move of a player is a choice, as in `Choices`."""

    edges: Edges
    view: View  # Whose numbers the edges use.
    values: MoveValues
    places: Array  # By choice: its index among the moves of the edges.
    moves_at: Callable[[Array], Coded]  # Gives the moves of the choices that an array picks.

    def owners(self) -> Array:
        """Return the place of each choice's state."""
        return self.values.owner.take(self.places)

    def branches(self) -> Branches:
        """Return the branches of the choices, and of chance's turns."""
        edges, numbers, owner = self.edges, self.view.numbers, self.values.owner
        by_chance = np.flatnonzero(edges.mover.take(owner) == CHANCE)
        moves = np.concatenate([self.places, by_chance])
        choices = np.concatenate([np.arange(len(self.places)), np.full(len(by_chance), UNKNOWN)])
        order = np.argsort(owner.take(moves), kind="stable")
        moves, choices = moves.take(order), choices.take(order)
        first, end = first_branches(edges, moves), first_branches(edges, moves + 1)
        branches, sizes = runs(first, end), end - first
        codes = probability_places(edges, numbers) if len(edges.probabilities) else np.zeros(len(edges.target), int)
        chances = Coded(codes, object_array(chain.from_iterable(numbers.probabilities))).at(branches)
        return Branches(owner.take(moves).repeat(sizes), choices.repeat(sizes), edges.target.take(branches), chances)


def moves_in_graph(view: View, table: GraphTable, numbers: Array, states: Sequence[State]) -> ValuedMoves | None:
    """Return the moves of some states of a graph that keeps their order, or None if the rules now give others."""
    edges = simplified(edges_of(table.graph.edges, numbers))
    listed = _interpreted(view, edges, states)
    if not np.array_equal(list(map(len, listed)), np.diff(edges.first_move) * (edges.mover != CHANCE)):
        return None
    values, moves = move_values_of(view, edges, table), Coded.of(chain.from_iterable(listed))
    places, owner = _players_moves(edges, values)
    if sum(map(len, map(set, listed))) < len(places):
        keys = zip(owner.tolist(), moves.distinct, strict=True)
        kept = np.fromiter({key: row for row, key in enumerate(keys)}.values(), int)
        places, moves = places.take(kept), moves.at(kept)
    return ValuedMoves(edges, view, values, places, moves.at)


def moves_as_recorded(listing: "Listing", values: MoveValues) -> ValuedMoves:
    """Return the moves of a listing that `has_moves_as_listed`. Only those that are read are unpacked."""
    places, owner = _players_moves(listing.edges, values)
    keys = owner * np.int64(len(places)) + distinct_rows(listing.move_rows(places))[1]
    if not np.diff(np.sort(keys)).all():  # A repeated move counts once.
        places = places.take(np.sort(np.unique(keys, return_index=True)[1]))
    return ValuedMoves(listing.edges, listing.view, values, places, lambda picked: listing.moves(places[picked]))


def moves_relisted(view: View, listing: "Listing", values: MoveValues, states: Sequence[State]) -> ValuedMoves | None:
    """Return the moves of any listing just as the interpreter gives them, or None if it gives others."""
    places, owner = _players_moves(listing.edges, values)
    keys = zip(owner.tolist(), listing.moves(places).tolist(), strict=True)
    place_of = dict(zip(keys, places.tolist(), strict=True))
    own = {(at, move): move for at, moves in enumerate(_interpreted(view, listing.edges, states)) for move in moves}
    if own.keys() != place_of.keys():
        return None
    places = np.fromiter(map(place_of.__getitem__, own), int)
    return ValuedMoves(listing.edges, listing.view, values, places, Coded.of(own.values()).at)


def _players_moves(edges: Edges, values: MoveValues) -> tuple[Array, Array]:
    """Return the indices of the moves that are not chance's, and the places of their states."""
    places = np.flatnonzero(edges.mover.take(values.owner) != CHANCE)
    return places, values.owner.take(places)


def _interpreted(view: View, edges: Edges, states: Sequence[State]) -> list[tuple[Move, ...]]:
    """Return the moves that the rules list in each state, or none on chance's turn."""
    by_state = zip(states, (edges.mover != CHANCE).tolist(), strict=True)
    return [view.moves(state) if chooses else () for state, chooses in pulsing(by_state)]
