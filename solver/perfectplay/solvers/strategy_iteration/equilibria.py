"""Stationary Nash equilibria of a general-sum component: finding one, and deciding whether their values are unique.

Where best responses go round, pure strategy profiles are enumerated, and then Newton's method is tried on the
complementarity conditions of a mixed equilibrium. Every search is bounded, and may find nothing. Whatever it finds is
verified before it is used.
"""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import fraction, nearest_fraction
from perfectplay.runtime.progress import Monitor, pulse
from perfectplay.runtime.resources import hold_new_blas, one_blas_thread
from perfectplay.runtime.work_limit import WorkLimit
from perfectplay.solvers.components import Order
from perfectplay.solvers.results import TIE, GraphResults, as_floats
from perfectplay.solvers.strategy_iteration.certificate import certify
from perfectplay.solvers.strategy_iteration.component import Component, Components, Policy
from perfectplay.solvers.strategy_iteration.improvement import better_moves, differ, is_equilibrium, tied_moves
from perfectplay.solvers.strategy_iteration.markov_chain import Chain
from perfectplay.statespace.graph import Graph, has_choice

LARGEST = 64  # States.
NEARLY_ZERO = 1e-9  # Relative to the largest payment. Anything nearer 0 is decided by an evaluation of the one policy.
_CHUNK = 1 << 21

# For the searches.
MOST_PROFILES = 1 << 16
_MOST_FULL_TESTS = 600
_RESTARTS = 60
_NEWTON_STEPS = 60
_SOLVED = 1e-13
# Less than this is not mixing. Games with no equilibrium often have near ones, with weights that tend to 0.
_LEAST_WEIGHT = 1e-5

# For uniqueness.
_MOST_FACES = 100_000
_MOST_EVALUATIONS = 3000  # In all the cycles of a game.
_MOST_COMPONENTS = 2500
_MOST_PROFILES_IN_ALL = 200_000
_MIXED_RESTARTS = 10
_OTHER_VALUE = 1e-9  # As a share of the largest payment.


class Profiles:
    """A small component as dense floats, in which every pure strategy profile can be evaluated at once.

    It keeps only the moves that an equilibrium can use: of those that go on alike, the mover's best.
    """

    def __init__(self, component: Component) -> None:
        floats = component.floats if component.exact else component
        size, count = component.size, len(component.owner)
        move_of = np.repeat(np.arange(count), np.diff(component.first_branch))
        onward = np.zeros((count, size + 1))
        np.add.at(onward, (move_of, floats.after), floats.probability)
        paid = np.add.reduceat(floats.probability[:, None] * floats.paid, component.first_branch[:-1])
        self.scale = float(abs(paid).max()) or 1.0
        own = paid[np.arange(count), component.move_mover]
        alike: dict[tuple[int, bytes], list[int]] = {}
        for move, state in enumerate(component.owner.tolist()):
            alike.setdefault((state, onward[move].tobytes()), []).append(move)
        kept: dict[tuple[object, bytes], int] = {}
        for key, moves in alike.items():
            least = own[moves].max() - 16 * TIE * self.scale
            for move in moves:
                if own[move] >= least:
                    kept.setdefault((key, paid[move].tobytes()), move)
        self.moves = np.array(sorted(kept.values()))
        self.size, self.owner = size, component.owner[self.moves]
        self.mover = component.mover[self.owner]
        self.onward, self.paid = onward[self.moves, :size], paid[self.moves] / self.scale
        self.leaves = onward[self.moves, size] > 0
        self.counts = np.bincount(self.owner)
        self.first = np.cumsum(self.counts) - self.counts

    def __len__(self) -> int:
        return min(math.prod(self.counts.tolist()), 2**62)

    def each(self) -> Iterator[tuple[Array, Array, Array]]:
        """Yield the pure profiles in order, a chunk at a time, as three arrays.

        They have each profile's kept moves; whether play is sure to leave under it; and, where it is, what each kept
        move would add for its mover.
        """
        step = max(1, _CHUNK // self.size**2)
        for start in range(0, len(self), step):
            numbers, digits = np.arange(start, min(start + step, len(self))), []
            for count in self.counts[::-1]:
                numbers, digit = np.divmod(numbers, count)
                digits.append(digit)
            picks = self.first + np.column_stack(digits[::-1])
            onward, leaves = self.onward[picks], self.leaves[picks]
            while ((wider := leaves | (np.einsum("pij,pj->pi", onward, leaves) > 0)) != leaves).any():
                leaves = wider
            ends = leaves.all(axis=1)
            onward[~ends] = 0
            values = np.linalg.solve(np.eye(self.size) - onward, self.paid[picks])
            mine = values[:, :, self.mover]
            here = values[:, self.owner, self.mover]
            own = self.paid[np.arange(len(self.moves)), self.mover]
            yield picks, ends, own + np.einsum("mj,pjm->pm", self.onward, mine) - here


def _has_finite_floats(component: Component) -> bool:
    """Return whether all that a component pays, and all that lies beyond it, is finite as a float."""
    floats = component.floats if component.exact else component
    payments = floats.reward, floats.beyond, floats.endless
    return component.gain_beyond is None and all(np.isfinite(each).all() for each in payments)


def pure_equilibria(component: Component, work_limit: WorkLimit) -> Iterator[Chain]:
    """Yield pure equilibria: all if the component is small, or else one that a seeded walk of best responses meets."""
    is_small = component.size <= LARGEST and _has_finite_floats(component)
    if is_small and len(profiles := Profiles(component)) <= MOST_PROFILES:
        with suppress(np.linalg.LinAlgError):  # Floats cannot tell some chance of leaving from none.
            tests = 0
            for picks, ends, gains in profiles.each():
                for pick in picks[~ends | (gains.max(axis=1) <= NEARLY_ZERO)][: max(0, _MOST_FULL_TESTS - tests)]:
                    tests += 1
                    chain = Chain(component, Policy(profiles.moves[pick]), work_limit)
                    if is_equilibrium(chain, work_limit):
                        yield chain
            return
    random = np.random.default_rng(0)
    for step in range(min(_MOST_FULL_TESTS, 10 + 2_000_000 // len(component.after))):
        if step % 100 == 0:
            choice = random.integers(component.first_move[:-1], component.first_move[1:])
        chain = Chain(component, Policy(choice), work_limit)
        better = np.concatenate([better_moves(chain, mover) for mover in np.unique(component.mover)])
        if not len(better):
            yield chain
            return
        choice = component.switched(choice, np.sort(random.choice(better, 1 + len(better) // 3, replace=False)))


def mixed_candidates(component: Component, work_limit: WorkLimit, restarts: int = _RESTARTS) -> Iterator[Policy]:
    """Yield policies in floats, mixed in some state, in which no single move gains. The caller must verify them."""
    if component.size > LARGEST or not _has_finite_floats(component):
        return
    profiles, random = Profiles(component), np.random.default_rng(0)
    if not profiles.size < len(profiles.moves) <= 4 * LARGEST:
        return
    for attempt in range(restarts):
        work_limit.tick()
        start = random.gamma(0.5, size=len(profiles.moves)) + 0.01 if attempt else np.ones(len(profiles.moves))
        try:
            weights = _newton(profiles, start)
        except np.linalg.LinAlgError:
            continue
        if weights is not None and np.count_nonzero(weights) > profiles.size:
            yield Policy(profiles.moves[weights > 0], weights[weights > 0])


def _normalised(profiles: Profiles, weights: Array) -> Array:
    return weights / np.add.reduceat(weights, profiles.first)[profiles.owner]  # type: ignore[no-any-return]


def _gains(profiles: Profiles, weights: Array) -> tuple[Array, Array]:
    """Return what each move would add for its mover, and the derivatives of that by each weight."""
    steps = profiles.onward - np.eye(profiles.size)[profiles.owner]
    inverse = np.linalg.inv(-np.add.reduceat(weights[:, None] * steps, profiles.first))
    gains = profiles.paid + steps @ inverse @ np.add.reduceat(weights[:, None] * profiles.paid, profiles.first)
    slopes = (steps @ inverse)[:, profiles.owner] * gains[:, profiles.mover].T
    return gains[np.arange(len(weights)), profiles.mover], slopes


def _newton(profiles: Profiles, start: Array) -> Array | None:
    """Return weights under which each move is unplayed or gains nothing, or None if it finds none from `start`.

    It solves those conditions in the Fischer-Burmeister form by least squares, and then polishes by Newton's steps.
    """
    from scipy.optimize import least_squares

    hold_new_blas()
    sums = np.eye(profiles.size)[:, profiles.owner]
    emphasis = 30.0  # Gains between sensible moves are small beside weights.

    def residuals(weights: Array) -> Array:
        loss = -emphasis * _gains(profiles, weights)[0]
        return np.concatenate([np.hypot(weights, loss) - weights - loss, sums @ weights - 1])

    def jacobian(weights: Array) -> Array:
        gains, slopes = _gains(profiles, weights)
        norm = np.hypot(weights, emphasis * gains) + 1e-300
        through_gains = (emphasis * (emphasis * gains / norm + 1))[:, None] * slopes
        return np.vstack([np.diag(weights / norm - 1) + through_gains, sums])

    with np.errstate(all="ignore"):
        try:
            fit = least_squares(residuals, _normalised(profiles, start), jacobian, method="lm", max_nfev=_NEWTON_STEPS)
        except ValueError:  # The start is not finite.
            return None
        if not fit.cost < 1e-12:
            return None
        used = fit.x > _LEAST_WEIGHT
        weights = _normalised(profiles, fit.x * used)
        for _ in range(4):
            gains, slopes = _gains(profiles, weights)
            system = np.vstack([slopes[used][:, used], sums[:, used]])
            weights[used] -= np.linalg.lstsq(system, np.concatenate([gains[used], sums @ weights - 1]), rcond=1e-10)[0]
        weights = _normalised(profiles, weights)
        gains = _gains(profiles, weights)[0]
    sound = (weights[used] > _LEAST_WEIGHT).all() and gains.max() < _SOLVED and gains[used].min() > -_SOLVED
    return weights if sound else None


def exact_mixed_equilibrium(component: Component, policy: Policy, work_limit: WorkLimit) -> Chain | None:
    """Round a mixed policy's weights to simple fractions, and return its chain if that is exactly an equilibrium."""
    assert policy.weights is not None
    weights = np.array([nearest_fraction(weight, 10**6) for weight in policy.weights.tolist()], object)
    starts = np.flatnonzero(np.diff(component.owner[policy.moves], prepend=-1))
    if (np.add.reduceat(weights, starts) != fraction(1)).any():
        return None
    chain = Chain(component, Policy(policy.moves, weights), work_limit)
    movers = component.move_mover
    gain = component.advantage(policy.moves, movers[policy.moves], chain.total, component.paid).gain
    if chain.drift.any() or gain.any():
        return None
    tied, played = tied_moves(chain), chain.is_played
    for player in set(movers.tolist()):
        labels, staying = component.end_components(played | (tied & (movers == player)))
        gains_by_staying = (chain.total[labels >= 0, player] < 0).any() or (staying & ~component.is_zero_reward).any()
        if gains_by_staying or len(better_moves(chain, player, towards_staying=False)):
            return None
    return chain


# Uniqueness.


@one_blas_thread()
def search_cycles(graph: Graph, order: Order, results: GraphResults) -> tuple[bool | None, int | None]:
    """Look for an equilibrium with other values in each cycle, the smallest first, within a fixed limit on work.

    Return True if the values are proved unique, False if they are not, or else None; and with False, a state of the
    cycle.
    """
    places = np.flatnonzero(order.size)
    places = places[np.argsort(order.size[places], kind="stable")]
    components, search = Components(graph, results), _EquilibriumSearch(is_proved=len(places) <= _MOST_COMPONENTS)
    for place in places[:_MOST_COMPONENTS].tolist():
        states = order.component_at(place)
        if not has_choice(graph, states):
            continue
        if len(states) > LARGEST or search.profiles_left < 0:
            return None, None
        component = components.of(states, exact=not results.in_floats)
        try:
            if search.finds_another(component, results.arrays.value[states].astype(component.reward.dtype)):
                return False, int(states[0])
        except np.linalg.LinAlgError:  # The search is in floats, and some chance of leaving is too small for them.
            search.is_proved = False
        pulse()
    return (True if search.is_proved else None), None


class _EquilibriumSearch:
    """The search of one game's cycles for a second equilibrium, with the work that it has left."""

    def __init__(self, is_proved: bool) -> None:
        self.is_proved = is_proved  # Whether every cycle so far is proved to have just one value.
        self.profiles_left = _MOST_PROFILES_IN_ALL
        self._work_limit = WorkLimit(Monitor())
        self._prover = FaceProver(self._work_limit)

    def finds_another(self, component: Component, value: Array) -> bool:
        """Return whether it finds an equilibrium with another value. If not, try to prove that there is none.

        Mixed equilibria are slow to find, so they are looked for only in the first cycle whose proof fails.
        """
        floats = component.floats
        if not _has_finite_floats(component) or len(profiles := Profiles(floats)) > MOST_PROFILES:
            self.is_proved = False
            return False
        self.profiles_left -= len(profiles)
        if any(differ(floats, chain.value, as_floats(value)) for chain in pure_equilibria(floats, self._work_limit)):
            return True
        if not self.is_proved or self._prover.proves_only(value, component, profiles):
            return False
        self.is_proved = False
        return self._finds_mixed(floats, as_floats(value))

    def _finds_mixed(self, floats: Component, value: Array) -> bool:
        no_error = np.zeros(len(floats.after))
        for policy in mixed_candidates(floats, self._work_limit, restarts=_MIXED_RESTARTS):
            chain = Chain(floats, policy, self._work_limit)
            certificate = certify(chain, no_error, self._work_limit)
            # A nearly pure strategy has nearly the same values, even where those are 0.
            differs = abs(chain.value - value).max() > _OTHER_VALUE * abs(floats.paid).max()
            if certificate and certificate.is_close(no_error) and differs:
                return True
        return False


class _OutOfEvaluationsError(Exception):
    """An error that ends a proof of uniqueness, which has used up its evaluations of policies."""


class _Pairs(NamedTuple):
    """Every ordered pair of moves of one state, by their places in `Profiles.moves`."""

    used: Array
    other: Array


class FaceProver:
    """A prover that every equilibrium of a small component, mixed ones included, has the same value.

    A *face* is a set of moves for each state, and its *corners* are the pure policies that keep to those. Each policy
    uses the moves of exactly one face. Take a state and two of its moves, `used` and `other`, and let

        gap = (what `other` is worth to the mover) - (what `used` is worth).

    The gap, times the determinant of the policy's linear system, is affine in each state's weights, and the determinant
    is positive where play ends. Where it may not end, play can stay in a closed class. The proof is tried only if those
    pay nothing, and then the values stay bounded near such a corner, so the product there is 0. So:

        if gap >= 0 at every corner of a face, and gap > 0 at one, then gap > 0 throughout the inside of the face.

    If the face has `used`, no equilibrium lies inside it, for its mover would switch. The proof has three steps: find
    the sign of each gap at each corner; rule out the faces that this covers; and see that the corners of those that are
    left all have the solution's value. Values are ratios of such affine functions too, so they have it inside as well.
    If the determinant is 0 on a whole face, the same goes for the states that can leave, and the others have the
    endless payoff.

    Signs come from floats where they are clear. A close call is made in the component's own numbers: exactly, or else
    with the gap that is a tie everywhere in floats.
    """

    def __init__(self, work_limit: WorkLimit) -> None:
        self._work_limit, self._evaluations_left = work_limit, _MOST_EVALUATIONS

    def proves_only(self, value: Array, component: Component, profiles: Profiles) -> bool:
        """Return whether it can prove that each equilibrium has this value. False disproves nothing."""
        counts = [count for count in profiles.counts.tolist() if count > 1]  # Of the states with a choice.
        if math.prod(2**count - 1 for count in counts) > _MOST_FACES:
            return False
        corners, ends, gains = (np.concatenate(parts) for parts in zip(*profiles.each(), strict=True))
        if not ends.all() and (component.lasting & ~component.is_zero_reward).any():
            return False  # A closed class might pay something.
        pairs = _pairs_of(profiles)
        try:
            signs = self._gap_signs(component, profiles, pairs, corners, ends, gains)
            uses = corners[:, profiles.owner[pairs.used]] == pairs.used
            faces = _faces_left(signs, uses, counts)
            return all(self._has_only(value, component, profiles, corners[face]) for face in faces)
        except _OutOfEvaluationsError:
            return False

    def _gap_signs(
        self, component: Component, profiles: Profiles, pairs: _Pairs, corners: Array, ends: Array, gains: Array
    ) -> Array:
        """Return, by corner and pair, the sign of the gap times the determinant."""
        gaps = gains[:, pairs.other] - gains[:, pairs.used]
        signs: Array = np.where(abs(gaps) > NEARLY_ZERO, np.sign(gaps), 0) * ends[:, None]
        for corner in np.flatnonzero(ends & (signs == 0).any(axis=1)):
            chain = self._evaluated(component, profiles, corners[corner])
            gain, tie = component.advantage(profiles.moves, profiles.mover, chain.total, component.paid)
            gap, ties = gain[pairs.other] - gain[pairs.used], np.broadcast_to(tie, gain.shape)
            width = ties[pairs.other] + ties[pairs.used]
            signs[corner] = (gap > width).astype(int) - (gap < -width)
        return signs

    def _has_only(self, value: Array, component: Component, profiles: Profiles, corners: Array) -> bool:
        """Return whether each equilibrium in the face with these corners has this value."""
        for corner in corners:
            chain = self._evaluated(component, profiles, corner)
            if differ(component, chain.value, value) and (len(corners) > 1 or is_equilibrium(chain, self._work_limit)):
                return False
        return True

    def _evaluated(self, component: Component, profiles: Profiles, corner: Array) -> Chain:
        self._evaluations_left -= 1
        if self._evaluations_left <= 0:
            raise _OutOfEvaluationsError
        return Chain(component, Policy(profiles.moves[corner]), self._work_limit)


def _pairs_of(profiles: Profiles) -> _Pairs:
    places = itertools.permutations(range(len(profiles.moves)), 2)
    pairs = [(used, other) for used, other in places if profiles.owner[used] == profiles.owner[other]]
    return _Pairs(*np.array(pairs, int).reshape(-1, 2).T)


def _faces_left(signs: Array, uses: Array, counts: list[int]) -> Iterator[list[int]]:
    """Yield the corners of each face that no pair rules out. `signs` and `uses` are by corner and pair."""
    above, below, used = (_at_some_corner(table, counts) for table in (signs > 0, signs < 0, uses))
    is_ruled_out = (used & above & ~below).any(axis=-1)
    for face in np.argwhere(~is_ruled_out).tolist():
        moves = [_subsets(count)[place] for place, count in zip(face, counts, strict=True)]
        yield [int(np.ravel_multi_index(corner, counts)) if counts else 0 for corner in itertools.product(*moves)]


def _at_some_corner(table: Array, counts: list[int]) -> Array:
    """Turn flags by corner into flags by face, which say whether some corner of the face has one.

    The result has an axis for each state, along which its `_subsets` lie.
    """
    table = table.reshape(*counts, table.shape[-1])
    for axis, count in enumerate(counts):
        table = np.stack([table.take(subset, axis).any(axis) for subset in _subsets(count)], axis)
    return table


def _subsets(count: int) -> list[list[int]]:
    """Return the subsets of so many moves, but for the empty one."""
    return [[move for move in range(count) if mask >> move & 1] for mask in range(1, 2**count)]
