"""The arrays that the algorithms read besides the graph, the results that they write, and the tie rule.

Of two moves, the mover prefers the one that is

1. better for the mover; or else,
2. with two players, worse for the opponent; or else,
3. in a win or a loss without chance, quicker for the winner and slower for the loser; or else,
4. listed first.

The functions at the end give that rule to the kernels. They take comparisons of a move with the best so far: 1 for
more, 0 for as much and -1 for less. Which move is best cannot be foreseen, so they do not branch. For many
states at once, `are_highest` narrows the moves down by one step of the rule. On a cycle,
`strategy_iteration.improvement.settle_ties` applies the rule to a whole policy.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar, cast

import numpy as np
from attrs import Factory, define
from numpy.typing import DTypeLike

from perfectplay.runtime.kernels import Array, helper
from perfectplay.runtime.numbers import Exact, Number, Vector, fraction, to_float
from perfectplay.runtime.progress import pulse
from perfectplay.runtime.resources import require_memory
from perfectplay.statespace.graph import Edges, Graph, branch_start, edges_of, final_sums, owners, runs

Floats = TypeVar("Floats", float, Array)

Show = Callable[[int], str]
"""A function that gives the state with some number in the game's words, for errors."""

ENDLESS = 2**31 - 1  # The length of play that does not end.

# A state's marks.
CYCLIC = 1  # It lies on a cycle.
TIED = 2  # Its mover has best moves that differ for somebody else.
UNBOUNDED = 4  # Its total is infinite or undefined.

# What play may do to a player's total.
RISES, FALLS, SWINGS = 1, 2, 4

EPSILON = 2.0**-52  # Twice the unit of rounding, which leaves room for second-order terms.
TINY = 1e-300  # More than any loss to underflow.
TIE = 2.0**-44  # Floats this close, relative to the terms that made them, are tied.

# A component this small is solved again in fractions, if rounding in it would add more than this to the bound.
SMALL, NOTICEABLE = 300, 1e-11

_REDUCED_AT_ONCE = 1024  # States.


class NumberArrays(NamedTuple):
    """A game's numbers, in the arithmetic in use."""

    vectors: Array  # By payoff vector and player.
    probability: Array  # The probabilities of every distribution, end to end.
    first_probability: Array
    endless: int
    flip: int  # 1 if values swap across a move.
    players: int


class ResultArrays(NamedTuple):
    """The arrays that the kernels write, which are by state, boundary states included."""

    value: Array  # By state and player.
    length: Array  # The moves that the policy takes to the end, in a game without chance.
    choice: Array  # The policy's move, counted from the state's first.
    marks: Array
    error: Array  # In floats, a bound on the value's error and on half of what a deviation gains. Else empty.


class Unbounded(NamedTuple):
    """A total that does not converge, as the limit of light discounting: `gain` per move, and `bias` once."""

    gain: Vector
    bias: Vector
    drift: tuple[int, ...]  # RISES, FALLS and SWINGS, by player.
    cycle: tuple[int, ...]  # States of a cycle that is to blame.


MixedProfile = tuple[dict[int, Exact], dict[int, Exact]]
"""A mixed strategy for each of two players. Each maps a name for a move, such as its place, to a probability."""


class StateResult(NamedTuple):
    """The results of one state, with its value no longer scaled."""

    value: Vector
    length: int
    moves: dict[int, Number]  # The policy: from a move's place in the list to its probability.
    marks: int
    error: float
    unbounded: Unbounded | None


class Denominators(NamedTuple):
    """The denominators of exact values that have not been reduced, and are still whole numerators."""

    index_of: Array  # By state: an index into `distinct`.
    distinct: list[int]

    def divide(self, numerators: Array, states: Array | slice) -> Array:
        """Return the values of these states as fractions. Any that is one already has been reduced, and is kept."""
        from gmpy2 import mpq

        def reduced(numerator: Exact, index: int) -> Exact:
            return numerator if type(numerator) is mpq else mpq(numerator, self.distinct[index])

        return np.asarray(np.frompyfunc(reduced, 2, 1)(numerators[states], self.index_of[states, None]))

    def divide_one(self, numerators: Array, state: int) -> Vector:
        """Return what `divide` gives for one state, with less overhead."""
        import gmpy2

        mpq, denominator = gmpy2.mpq, self.distinct[self.index_of.item(state)]
        return tuple([each if type(each) is mpq else mpq(each, denominator) for each in numerators[state].tolist()])

    def extremes(self, numerators: Array) -> Array:
        """Return, for each denominator, the largest absolute value that is over it."""
        from gmpy2 import mpq

        def size(numerator: Exact, index: int) -> Exact:
            return abs(numerator * self.distinct[index] if type(numerator) is mpq else numerator)

        tops = np.zeros(len(self.distinct), object)
        for first in range(0, len(numerators), _REDUCED_AT_ONCE):
            rows, indices = (each[first : first + _REDUCED_AT_ONCE] for each in (numerators, self.index_of))
            np.maximum.at(tops, indices, np.frompyfunc(size, 2, 1)(rows, indices[:, None]).max(axis=1))
        return np.array(list(map(mpq, tops, self.distinct)), object)


@define(eq=False)
class GraphResults:
    """All the results of solving a graph. Its values are `arrays.value / scale`.

    To reduce every exact value can take longer than the solve did, so it is put off until `arrays` is read. The other
    ways to read results reduce only the values that they return.
    """

    _arrays: ResultArrays
    scale: int = 1
    mixed: dict[int, dict[int, Number]] = Factory(dict)  # State, then move, to probability.
    unbounded: dict[int, Unbounded] = Factory(dict)
    # By row and by column, on the cycles that have a matrix. Elsewhere, mixed strategies follow from the values.
    cycle_strategies: dict[int, MixedProfile] = Factory(dict)
    # Those of the large matrices off cycles, which would be slow to solve again.
    large_strategies: dict[int, MixedProfile] = Factory(dict)
    methods: set[str] = Factory(set)  # The names of the algorithms that found these results.
    denominators: Denominators | None = None

    @property
    def arrays(self) -> ResultArrays:
        self.reduce()
        return self._arrays

    @arrays.setter
    def arrays(self, arrays: ResultArrays) -> None:
        self._arrays, self.denominators = arrays, None

    def reduce(self) -> None:
        """Make a fraction of every value that is still a numerator. This may be interrupted, and begun again."""
        if denominators := self.denominators:
            value = self._arrays.value
            for first in range(0, len(value), _REDUCED_AT_ONCE):
                states = slice(first, first + _REDUCED_AT_ONCE)
                value[states] = denominators.divide(value, states)
                pulse()
            self.denominators = None

    def values_at(self, states: Array | slice) -> Array:
        """Return these states' rows of `arrays.value`."""
        denominators, value = self.denominators, self._arrays.value
        return denominators.divide(value, states) if denominators else value[states]

    @property
    def choice(self) -> Array:
        return self._arrays.choice

    @property
    def marks(self) -> Array:
        return self._arrays.marks

    @property
    def in_floats(self) -> bool:
        return len(self._arrays.error) > 0

    @property
    def in_fractions(self) -> bool:
        return bool(self._arrays.value.dtype == object)

    def value_at(self, index: int) -> Vector | None:
        """Return the value of the state with this number, no longer scaled, or None if its total is not finite."""
        arrays, denominators = self._arrays, self.denominators
        if self.unbounded and arrays.marks.item(index) & UNBOUNDED:
            return None
        value = denominators.divide_one(arrays.value, index) if denominators else tuple(arrays.value[index].tolist())
        return value if self.scale == 1 else _divided(value, self.scale)

    def of_state(self, index: int) -> StateResult:
        """Return the results of the state with this number. If its total is not finite, its value is the bias."""
        _, length, choice, marks, error = self._arrays
        unbounded = None
        if (value := self.value_at(index)) is None:
            unbounded = self.unbounded[index]
            value = unscaled(unbounded.bias, self.scale)
        moves = self.mixed.get(index) or {choice.item(index): 1}
        bound = error.item(index) if len(error) else 0.0
        return StateResult(value, length.item(index), moves, marks.item(index), bound, unbounded)

    def of_states(self, numbers: Array) -> "GraphResults":
        """Return a copy of the results of these states, which are numbered anew from 0."""
        arrays = ResultArrays(*(array.take(numbers, axis=0) if len(array) else array for array in self._arrays))
        denominators = self.denominators
        if denominators:
            denominators = denominators._replace(index_of=denominators.index_of.take(numbers))
        mixing = np.flatnonzero(np.isin(numbers, list(self.mixed))).tolist() if self.mixed else []
        diverging = np.flatnonzero(arrays.marks & UNBOUNDED).tolist()
        mixed = {place: self.mixed[int(numbers[place])] for place in mixing}
        unbounded = {place: self.unbounded[int(numbers[place])] for place in diverging}
        return GraphResults(arrays, self.scale, mixed, unbounded, denominators=denominators)

    def blamed_cycles(self, successor: Mapping[int, int]) -> dict[int, tuple[int, ...]]:
        """Return, for each state in `successor`, the cycle that following it comes to. None has a finite total.

        A path may instead end at a state that is in `unbounded` already, and then has that state's cycle.
        """
        cycles: dict[int, tuple[int, ...]] = {}
        for origin in successor:
            path, state = dict[int, int](), origin
            while state in successor and state not in cycles and state not in path:
                path[state] = len(path)
                state = successor[state]
            if state in path:
                cycle = tuple(path)[path[state] :]
            else:
                cycle = cycles[state] if state in cycles else self.unbounded[state].cycle
            cycles |= dict.fromkeys(path, cycle)
        return cycles

    def float_error(self) -> float:
        """Return a bound on the error of every value, once it is a float."""
        if self.in_floats:
            return float(self.arrays.error.max())
        denominators = self.denominators
        value = denominators.extremes(self._arrays.value) if denominators else self._arrays.value
        largest = max(to_float(value.max()), -to_float(value.min()))
        if not self.in_fractions and largest <= 2**53 and self.scale.bit_count() == 1:
            return 0.0
        return EPSILON * largest / self.scale + TINY


def unscaled(value: Vector, scale: int) -> Vector:
    """Return a value that was kept multiplied by `scale`."""
    return value if scale == 1 else _divided(value, scale)


@functools.lru_cache(maxsize=1 << 14)
def _divided(value: Vector, scale: int) -> Vector:
    return tuple(fraction(number) / scale for number in value)


def blank_arrays(states: int, players: int, dtype: DTypeLike) -> ResultArrays:
    """Return result arrays of zeros for so many states. Only floats get an array of errors."""
    require_memory(states * (players * np.dtype(dtype).itemsize + 17))
    return ResultArrays(
        value=np.zeros((states, players), dtype),
        length=np.zeros(states, np.int32),
        choice=np.zeros(states, np.int32),
        marks=np.zeros(states, np.uint8),
        error=np.zeros(states if dtype == np.float64 else 0),
    )


def number_arrays_of(graph: Graph, dtype: DTypeLike, scale: int = 1) -> NumberArrays:
    """Return a graph's payoffs, rewards and probabilities as arrays of this type, with payments times `scale`."""
    numbers = graph.numbers
    vectors = [number * scale if scale > 1 else number for vector in numbers.vectors for number in vector]
    probabilities = [probability for each in numbers.probabilities for probability in each] if graph.has_chance else [1]
    return NumberArrays(
        vectors=number_array(vectors, dtype).reshape(-1, graph.players),
        probability=number_array(probabilities, dtype),
        first_probability=np.array([0, *accumulate(map(len, numbers.probabilities))], np.int32),
        endless=graph.endless,
        flip=int(graph.alternating),
        players=graph.players,
    )


def number_array(numbers: Sequence[Exact], dtype: DTypeLike) -> Array:
    """Return exact numbers as an array of objects, floats or ints. For ints, they must be whole."""
    if np.dtype(dtype) == object:
        return np.fromiter(numbers, object, len(numbers))
    if dtype == np.float64:
        return as_floats(number_array(numbers, object))
    return np.fromiter(map(int, numbers), dtype, len(numbers))


def move_worths(graph: Graph, numbers: NumberArrays, values: Array, state: int, player: int) -> Array:
    """Return what each move of a state is worth to a player. The graph has chance, and a player moves in the state."""
    edges = edges_of(graph.edges, np.array([state]))
    discount = number_array([graph.discount], values.dtype)
    by_branch: Array = numbers.vectors[edges.reward, player] + discount * values[edges.target, player]
    if not edges.probabilities.any():
        return by_branch
    first = numbers.first_probability[edges.probabilities]
    probability = numbers.probability[runs(first, first + np.diff(edges.first_branch))]
    worths = np.zeros(len(edges.probabilities), values.dtype)
    np.add.at(worths, owners(edges.first_branch), probability * by_branch)
    return worths


def constant_sum(graph: Graph, beyond: Array) -> Exact | None:
    """Return what two players' exact values add up to if play ends, given the boundary's; or None if that varies."""
    if graph.players != 2 or (sums := final_sums(graph)) is None:
        return None
    sums.update(beyond.sum(axis=1))
    return cast("Exact", sums.pop()) if len(sums) == 1 else None


def tie_width(error: Floats, value: Floats) -> Floats:
    """Return how much less than a state's value in floats a move may be worth, and still count as a best one."""
    width: Floats = 4 * error + 4 * TIE * abs(value)
    return width


def as_floats(numbers: Array) -> Array:
    """Return an array's numbers as floats. One that is too large becomes infinite."""
    try:
        return numbers.astype(float)
    except OverflowError:
        return np.array(np.frompyfunc(to_float, 1, 1)(numbers), float)


def as_fractions(numbers: Array) -> Array:
    """Return an array's numbers as fractions. Floats are taken at their binary values."""
    return np.asarray(np.frompyfunc(fraction, 1, 1)(numbers.astype(object)))


@helper
def largest(numbers: Array) -> float:
    """Return the largest absolute value."""
    size = 0.0
    for number in numbers:
        size = max(size, abs(number))
    return size


@helper
def probability_shift(edges: Edges, numbers: NumberArrays, move: int) -> int:
    """Return what to add to the index of a branch of this move, to get its place in `numbers.probability`."""
    distribution = edges.probabilities[move] if len(edges.probabilities) else 0
    shift: int = numbers.first_probability[distribution] - branch_start(edges, move)
    return shift


# The tie rule.


def are_highest(score: Array, owner: Array, tie: Array | int = 0) -> Array:
    """Return by move whether it is within `tie` of the highest score in its state. `owner` is in rising order."""
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    highest = np.repeat(np.maximum.reduceat(score, starts), np.diff(starts, append=len(owner)))
    is_highest: Array = score >= (highest - tie if np.any(tie) else highest)
    return is_highest


@helper
def compared(this: Number, that: Number) -> int:
    """Return 1, 0 or -1, as the first number is more than, equal to or less than the second."""
    return int(this > that) - int(this < that)


@helper
def compared_within(this: float, that: float, tie: float) -> int:
    """Compare two floats as `compared` does, but count them as equal if they are no further apart than `tie`."""
    return int(this - that > tie) - int(this - that < -tie)


@helper
def delay_of(own: Number, rival: Number, length: int) -> int:
    """Return the length of play if the mover wins it, minus that if the mover loses, and else 0. Less is better."""
    return length * compared(own, rival)


@helper
def is_preferred(own: int, rival: int, delay: int) -> bool:
    """Return whether a move beats the best so far, given how it compares for the mover, for the rival and in delay."""
    return (own > 0) | (own == 0) & ((rival < 0) | (rival == 0) & (delay < 0))


@helper
def tie_matters(so_far: bool, own: int, differs_for_others: bool) -> bool:
    """Return whether the mover's best moves, now that one more has been seen, differ for some other player."""
    return (own <= 0) & (so_far | (own == 0) & differs_for_others)
