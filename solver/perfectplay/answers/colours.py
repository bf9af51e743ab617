"""Names the rows and columns of a matrix by what they do, since an equivalent state may list them in another order.

The names are *colours*, which are refined until the cells tell no more apart. Moves that share one can be swapped or
averaged, and a mix guarantees as much as before. So a mix is kept as the probability of each colour.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from perfectplay.answers.signatures import branches_in
from perfectplay.engine.results import Mixes
from perfectplay.graph import Graph, shape_of
from perfectplay.jit import Array
from perfectplay.rules.numbers import Exact, Numbers, fraction, to_text
from perfectplay.rules.refinement import digest, lines_of, refined_colours


def cell_colour(numbers: Numbers, odds: int, states: Iterable[int], rewards: Sequence[int]) -> int:
    """By the probability of each next state with each reward. `rewards` is empty if nothing is paid."""
    chances: dict[tuple[int, str], Exact] = defaultdict(int)
    for branch, (state, chance) in enumerate(zip(states, numbers.odds[odds], strict=True)):
        chances[state, " ".join(map(to_text, numbers.vectors[rewards[branch] if rewards else 0]))] += chance
    return digest((*outcome, to_text(chance)) for outcome, chance in chances.items())


class Colouring(NamedTuple):
    """Each member is by player, and then by place."""

    colours: tuple[list[int], list[int]]
    is_first: tuple[list[bool], list[bool]]  # False for a move that does just what an earlier one does.

    @classmethod
    def of(cls, cells: Sequence[int], columns: int) -> "Colouring":
        """`cells` are their colours, row by row."""
        rows, lines = lines_of(cells, columns)
        return cls(refined_colours(rows, lines), (_are_first(rows), _are_first(lines)))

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


def _are_first(lines: list[tuple[int, ...]]) -> list[bool]:
    first = {line: place for place, line in reversed(list(enumerate(lines)))}
    return [first[line] == place for place, line in enumerate(lines)]


def colouring_in(graph: Graph, state: int, state_numbers: Array | None = None) -> Colouring:
    """Of one of a graph's states. `state_numbers` gives each state's number in the whole game, if that differs."""
    moves = range(*graph.edges.first_move[state : state + 2])
    cells = [cell_colour(graph.numbers, *branches_in(graph, move, state_numbers)) for move in moves]
    return Colouring.of(cells, int(shape_of(graph.edges.mover[state], len(cells))[1]))
