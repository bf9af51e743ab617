"""Names the rows and columns of a matrix by what they do, since an equivalent state may list them in another order.

The names are *colours*, which are refined until the cells tell no more apart. Moves that share one can be swapped or
averaged, and a mix guarantees as much as before. So a mix is kept as the probability of each colour.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from perfectplay.answers.signatures import branches_in
from perfectplay.engine.results import Mixes
from perfectplay.graph import Graph, shape_of
from perfectplay.jit import Array
from perfectplay.rules.numbers import Exact, Numbers, fraction, to_text


def _digest(items: Iterable[object]) -> int:
    """Of texts, ints and tuples of them, in any order. It is part of the store's format."""
    return int.from_bytes(hashlib.blake2b(" ".join(sorted(map(repr, items))).encode(), digest_size=6).digest())


def cell_colour(numbers: Numbers, odds: int, states: Iterable[int], rewards: Sequence[int]) -> int:
    """By the probability of each next state with each reward. `rewards` is empty if nothing is paid."""
    chances: dict[tuple[int, str], Exact] = defaultdict(int)
    for branch, (state, chance) in enumerate(zip(states, numbers.odds[odds], strict=True)):
        chances[state, " ".join(map(to_text, numbers.vectors[rewards[branch] if rewards else 0]))] += chance
    return _digest((*outcome, to_text(chance)) for outcome, chance in chances.items())


class Colouring(NamedTuple):
    """Each member is by player, and then by place."""

    colours: tuple[list[int], list[int]]
    is_first: tuple[list[bool], list[bool]]  # False for a move that does just what an earlier one does.

    @classmethod
    def of(cls, cells: Sequence[int], columns: int) -> "Colouring":
        """`cells` are their colours, row by row."""
        all_rows = [tuple(cells[first : first + columns]) for first in range(0, len(cells), columns)]
        rows = list(dict.fromkeys(all_rows))
        all_columns = list(zip(*rows, strict=True))
        lines = list(dict.fromkeys(all_columns))
        across = list(zip(*lines, strict=True))
        first, second, kinds = [0] * len(rows), [0] * len(lines), 0
        while kinds < (kinds := len(set(first)) + len(set(second))):
            first, second = _refined(first, across, second), _refined(second, lines, first)
        by_row, by_column = dict(zip(rows, first, strict=True)), dict(zip(lines, second, strict=True))
        colours = [by_row[row] for row in all_rows], [by_column[column] for column in all_columns]
        return cls(colours, (_are_first(all_rows), _are_first(all_columns)))

    def by_colour(self, mixes: Mixes) -> Mixes:
        gathered: Mixes = {}, {}
        for colours, mix, into in zip(self.colours, mixes, gathered, strict=True):
            for place, weight in mix.items():
                into[colours[place]] = into.get(colours[place], 0) + weight
        return gathered

    def by_place(self, mixes: Mixes) -> Mixes | None:
        """The moves of a colour share its probability. None if there is no move for one."""
        spread: Mixes = {}, {}
        for player, mix in enumerate(mixes):
            distinct = {
                place: colour for place, colour in enumerate(self.colours[player]) if self.is_first[player][place]
            }
            sizes = Counter(distinct.values())
            if not mix.keys() <= sizes.keys():
                return None
            spread[player].update(
                (place, fraction(mix[colour]) / sizes[colour]) for place, colour in distinct.items() if colour in mix
            )
        return spread

    def is_like(self, other: "Colouring") -> bool:
        """If so, the two matrices are the same game."""
        return list(map(set, self.colours)) == list(map(set, other.colours))


def _refined(own: list[int], lines: list[tuple[int, ...]], others: list[int]) -> list[int]:
    return [_digest([colour, *zip(line, others, strict=True)]) for colour, line in zip(own, lines, strict=True)]


def _are_first(lines: list[tuple[int, ...]]) -> list[bool]:
    first = {line: place for place, line in reversed(list(enumerate(lines)))}
    return [first[line] == place for place, line in enumerate(lines)]


def colouring_in(graph: Graph, state: int, state_numbers: Array | None = None) -> Colouring:
    """Of one of a graph's states. `state_numbers` gives each state's number in the whole game, if that differs."""
    moves = range(*graph.edges.first_move[state : state + 2])
    cells = [cell_colour(graph.numbers, *branches_in(graph, move, state_numbers)) for move in moves]
    return Colouring.of(cells, int(shape_of(graph.edges.mover[state], len(cells))[1]))
