"""A small component as dense floats, in which every pure policy can be tried at once."""

import math
from collections.abc import Iterator

import numpy as np

from perfectplay.engine.general.component import Component
from perfectplay.engine.results import TIE
from perfectplay.jit import Array

LARGEST = 64  # States.
NEARLY_ZERO = 1e-9  # Relative to the largest payment. Anything nearer 0 is decided by an evaluation of the one policy.

_CHUNK = 1 << 21


class Profiles:
    """Keeps only the moves that an equilibrium can use: of those that go on alike, the mover's best."""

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
        """Chunks of pure policies, in order: their kept moves; whether play is sure to leave; and, where it
        is, what each kept move would add for its mover."""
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
