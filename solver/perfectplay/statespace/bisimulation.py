"""Tests that states which are solved as one really play alike: that merging them is a bisimulation.

Two states are merged if `canonical` gives the same for both, or just because they compare equal. `MergeTest` compares
them one move ahead. The matrices of simultaneous moves are compared by colour refinement, so that the order of their
rows and columns does not matter.
"""

import bisect
import math
import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from perfectplay.errors import RulesError, brief
from perfectplay.rules.base import State
from perfectplay.rules.states import EQUAL_VALUES_ADVICE, are_identical, typed_key
from perfectplay.rules.views.base import View
from perfectplay.rules.views.flat import flat_expander
from perfectplay.rules.views.partizan import OptionsView, without_turn
from perfectplay.rules.views.turns import moves_or_none, simultaneous_view
from perfectplay.runtime.numbers import Exact, Number, to_float
from perfectplay.statespace.exploration import StateList

Line = tuple[int, ...]  # A row or a column of a matrix.

SWAPS_THE_PLAYERS = "a symmetry that swaps the players negates the value, so keep to those that leave Left as Left"
_KEEP_ALL = "keep in the result all that affects play"

SMALL_GAME = 40_000  # Concrete states and branches. A game with no more has every merged state tested.
_ROUNDING = 1e-12  # The relative difference within which two floats count as equal.


class _Behaviour(NamedTuple):
    """All that matters to play in a state, with its successors as canonical states."""

    mover: int | None  # None if the game is over, or if both players have moves.
    payoffs: Hashable
    moves: tuple[frozenset[Hashable], ...]  # One set of effects; or one for each player, if both have moves.


class MergeTest:
    """A test that concrete states have the same mover, payoffs and moves as the representatives they are solved as."""

    def __init__(self, view: View, states: StateList) -> None:
        self._view, self._states, self._expand = view, states, flat_expander(view)
        self._is_typed = view.dependencies.tells_equal_values_apart
        self._tested: set[Hashable] = set()
        self._keys: dict[Hashable, State] = {}
        self._representatives: dict[State, State] = {}
        self._behaviours: dict[State, _Behaviour] = {}
        self._effects: dict[Hashable, int] = {}
        self._distributions: dict[Hashable, Hashable] = {}
        self._floats: list[float] = []
        self._rng, self._ends = random.Random(0), 0
        self.waiting: list[State] = []  # The successors of tested states, which play reaches too.
        self.culprit: State = None  # The state that an error is about.
        self.work = 0  # The states and branches that have been expanded.

    def require_alike(self, state: State) -> None:
        """Raise RulesError unless the state plays as its representative does."""
        fault = self._fault(state)
        while fault and self._view.methods.canonical and state != self._key(state):
            # One wrong state makes the moves that lead to it differ too, so the last wrong one is to blame.
            later = (after for option in self._view.expand(state).options for after in option.states)
            if not (found := next(((after, each) for after in later if (each := self._fault(after))), None)):
                break
            state, fault = found
        if fault:
            self.culprit = state
            raise fault

    def _fault(self, state: State) -> RulesError | None:
        view, name = self._view, self._name(state)
        if name in self._tested:
            return None
        self._tested.add(name)
        key = self._key(state)
        representative = self._representative(key)
        is_equal = state == representative
        if is_equal and (not self._is_typed or are_identical(state, representative)):
            return None
        if not is_equal and (again := self._key(key)) != key:
            given, repeated = brief(without_turn(key)), brief(without_turn(again))
            problem = f"gave {given}, and for that it gives {repeated}; a representative must be its own"
            return view.calls.breach("canonical", (without_turn(state),), problem)
        own = self._behaviour(state)
        if own != self._behaviours.get(key):  # Its numbers may have been taken for exact when it was kept.
            self._behaviours[key] = self._behaviour(representative)
            own = own if view.numbers.exact else self._behaviour(state)
        if own == (others := self._behaviours[key]):
            return None
        first, second = (without_turn(view.game_state(each)) for each in (state, representative))
        difference = self._difference(own, others)
        if is_equal or not are_identical(key, representative):
            merged = first if is_equal else without_turn(view.game_state(key))
            return RulesError(
                f"the states {brief(merged)} and {brief(second)} of {type(view.game).__name__} compare equal, so they "
                f"would be solved as one, but {difference}; {EQUAL_VALUES_ADVICE}"
            )
        fix = SWAPS_THE_PLAYERS if isinstance(view, OptionsView) and own.moves == others.moves[::-1] else _KEEP_ALL
        problem = f"wrongly merges the states {brief(first)} and {brief(second)}: {difference}; {fix}"
        return view.calls.breach("canonical", (first,), problem)

    def follow(self, most_work: float) -> None:
        """Test the states that those tested so far lead to, depth first, until this much work is done in all."""
        while self.waiting and self.work < most_work:
            if (state := self.waiting.pop()) not in self._tested or self._is_typed:
                self.require_alike(state)

    def follow_to_an_end(self, most_work: float) -> None:
        """Follow one line of play through merged states, since a fault may show only in what its end pays."""
        ends = self._ends
        while self.waiting and self.work < most_work and self._ends == ends:
            self.require_alike(self.waiting.pop())

    def add(self, state: State) -> int:
        """Return a state's number among the representatives. If it only equals one of them, it is tested at once."""
        number = self._states.add(state)
        if self._is_typed and not are_identical(state, self._states[number]):
            self.require_alike(state)
            self.follow(SMALL_GAME + len(self._states))
        return number

    def _name(self, state: State) -> Hashable:
        return typed_key(state) if self._is_typed else state

    def _key(self, state: State) -> State:
        if not self._view.methods.canonical:
            return state
        if (name := self._name(state)) not in self._keys:
            self._keys[name] = self._view.canonical_state(state)
        return self._keys[name]

    def _keys_of(self, states: list[State]) -> list[State]:
        if self._is_typed:
            return list(map(self._key, states))
        known = self._keys
        return [key if (key := known.get(state)) is not None else self._key(state) for state in states]

    def _representative(self, key: State) -> State:
        number = self._states.find(key)
        return self._representatives.setdefault(key, key) if number is None else self._states[number]

    def _behaviour(self, state: State) -> _Behaviour:
        view = self._view
        mover, payoff, successors, rewards, sizes, probabilities = self._expand(state, True)
        self.work += 1 + len(successors)
        if not successors and not sizes:
            self._ends += 1
            return _Behaviour(None, tuple(map(self._rounded, view.numbers.vectors[payoff])), ())
        effects = self._keys_of(successors)
        if not view.methods.is_plain:
            effects = self._effects_of(
                effects, rewards, sizes or [1] * len(effects), probabilities or [0] * len(effects)
            )
        self._rng.shuffle(successors)
        self.waiting += successors
        if isinstance(view, OptionsView):  # Its mover is the number of Left's moves.
            return _Behaviour(None, None, (frozenset(effects[:mover]), frozenset(effects[mover:])))
        if not view.simultaneous or mover < 0:
            return _Behaviour(mover, None, (frozenset(effects),))
        cells = [self._effects.setdefault(effect, len(self._effects)) for effect in effects]
        columns = len(moves_or_none(simultaneous_view(view).listed_moves(state, 1)))
        return _Behaviour(None, None, tuple(map(frozenset, refined_colours(*lines_of(cells, columns)))))

    def _effects_of(
        self, keys: list[State], rewards: list[int], sizes: Sequence[int], probabilities: Sequence[int]
    ) -> list[Hashable]:
        """Return each move's distribution. Merged states mostly have the very same branches, so those are kept."""
        effects, end, is_exact = [], 0, self._view.numbers.exact
        for size, index in zip(sizes, probabilities, strict=True):
            first, end = end, end + size
            branches = index, tuple(keys[first:end]), tuple(rewards[first:end]), is_exact
            if (effect := self._distributions.get(branches)) is None:
                effect = self._distributions[branches] = self._distribution(*branches[:3])
            effects.append(effect)
        return effects

    def _distribution(self, probabilities: int, keys: Sequence[State], rewards: Sequence[int]) -> Hashable:
        """Return the probability of each canonical next state with each reward."""
        numbers = self._view.numbers
        chances: dict[Hashable, Exact] = defaultdict(int)
        for branch, chance in enumerate(numbers.probabilities[probabilities]):
            reward = numbers.vectors[rewards[branch] if rewards else 0]
            chances[keys[branch], reward if numbers.exact else tuple(map(self._rounded, reward))] += chance
        return frozenset((outcome, self._rounded(chance)) for outcome, chance in chances.items())

    def _rounded(self, number: Exact) -> Number:
        """Return an earlier float that is near this number, if any, since symmetric states may round differently."""
        if self._view.numbers.exact:
            return number
        rough = to_float(number)
        place = bisect.bisect(self._floats, rough)
        for near in self._floats[max(place - 1, 0) : place + 1]:
            if math.isclose(near, rough, rel_tol=_ROUNDING, abs_tol=_ROUNDING**2):
                return near
        self._floats.insert(place, rough)
        return rough

    def _difference(self, own: _Behaviour, others: _Behaviour) -> str:
        if bool(own.moves) != bool(others.moves):
            return "their moves do not match, as the game is over in just one"
        if own.payoffs != others.payoffs:
            return "their payoffs differ"
        if self._view.simultaneous:
            return "their matrices do not match"
        if own.mover != others.mover:
            return f"{_mover_text(own.mover)} moves in one, and {_mover_text(others.mover)} in the other"
        if len(own.moves) == 1:
            return "their moves do not match"
        if own.moves == others.moves[::-1]:
            return "Left's moves in one are Right's in the other"
        return f"{'Right' if own.moves[0] == others.moves[0] else 'Left'}'s moves do not match"


def _mover_text(mover: int | None) -> str:
    return "chance" if mover is None or mover < 0 else f"player {mover}"


def digest(items: Iterable[object]) -> int:
    """Return a 48-bit hash of texts, ints and tuples of them, in any order. It is part of the store's format."""
    import hashlib  # It loads OpenSSL, which most solves do without.

    return int.from_bytes(hashlib.blake2b(" ".join(sorted(map(repr, items))).encode(), digest_size=6).digest())


def lines_of(cells: Sequence[int], columns: int) -> tuple[list[Line], list[Line]]:
    """Split a matrix's cells, listed row by row, into its rows, and the columns of its distinct rows."""
    rows = [tuple(cells[first : first + columns]) for first in range(0, len(cells), columns)]
    return rows, list(zip(*dict.fromkeys(rows), strict=True))


def refined_colours(all_rows: list[Line], all_columns: list[Line]) -> tuple[list[int], list[int]]:
    """Return the colour class of each row and each column of a matrix, by colour refinement.

    A class is a hash of what its lines hold, so it does not depend on their order or on repeated lines. Two matrices
    with the same sets of classes are the same game. On the method, see Grohe, Kersting, Mladenov and Selman, "Dimension
    Reduction via Colour Refinement", 2013.
    """
    rows, columns = list(dict.fromkeys(all_rows)), list(dict.fromkeys(all_columns))
    across = list(zip(*columns, strict=True))
    first, second, kinds = [0] * len(rows), [0] * len(columns), 0
    while kinds < (kinds := len(set(first)) + len(set(second))):
        first, second = _refined(first, across, second), _refined(second, columns, first)
    by_row, by_column = dict(zip(rows, first, strict=True)), dict(zip(columns, second, strict=True))
    return [by_row[row] for row in all_rows], [by_column[column] for column in all_columns]


def _refined(own: list[int], lines: list[Line], others: list[int]) -> list[int]:
    return [digest([colour, *zip(line, others, strict=True)]) for colour, line in zip(own, lines, strict=True)]
