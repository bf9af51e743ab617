"""Opens a store for a game, and makes an oracle of it. `verifying` decides whether that can be trusted."""

from contextlib import suppress
from pathlib import Path

from perfectplay.answers.oracle import Oracle, TableOracle
from perfectplay.answers.settings import Settings
from perfectplay.compiler.kinds.layout import Layout
from perfectplay.errors import Error, StoreError
from perfectplay.explore.samples import random_states
from perfectplay.explore.walk import Walk
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import State, defines
from perfectplay.rules.views.base import View
from perfectplay.rules.views.heaps import HeapView
from perfectplay.rules.views.impartial import ImpartialView
from perfectplay.store import codec
from perfectplay.store.identity import require_same_game, require_storable
from perfectplay.store.layouts import layout_from_json
from perfectplay.store.manifest import open_store
from perfectplay.store.table import ShardedStates, ShardedTable
from perfectplay.sums.heaps import HeapOracle, largest_heap
from perfectplay.sums.nim_sequence import NimSequence
from perfectplay.sums.parts import SumOracle
from perfectplay.sums.periods import Period

_SAMPLES_FOR_CLASSES = 500


class OpenStore:
    """A store that was made with a game of this name and these parameters. Any other raises StoreError.

    Its view has the store's own origin.
    """

    def __init__(self, view: View, path: Path) -> None:
        require_storable(view)
        self.path = path
        self.manifest, self.storage = open_store(path)
        require_same_game(view, self.manifest, str(path))
        self._reader = codec.Reader([] if isinstance(view, HeapView) else _some_states(view))
        self.view = view = view.starting_at(
            self._reader.state(self.manifest.starts[0]) if self.manifest.has_origin else START
        )
        self.starts: list[State] = [view.start(), *map(self._reader.state, self.manifest.starts[1:])]
        self.layout: Layout | None = None
        if self.manifest.shape:
            self.layout = layout_from_json(self.manifest.shape, self._reader)

    def states(self, view: View) -> ShardedStates:
        return ShardedStates(view, self.manifest, self.storage, self._reader, self.layout)

    def oracle(self, settings: Settings) -> Oracle:
        """Of a finished store: exact if it is, unless the settings ask for floats."""
        view, manifest, states = self.view, self.manifest, self.states(self.view)
        if manifest.kind == "states":
            states.compare_layers()
            return TableOracle(view, self.starts, bool(settings.exact) and manifest.exact, ShardedTable(states))
        nim_values = states.results_of(0)["nim"].copy()
        if manifest.kind == "parts" and isinstance(view, ImpartialView):
            return SumOracle(view, self.starts, settings, states, nim_values.item)
        if manifest.kind == "heaps" and isinstance(view, HeapView):
            sequence = NimSequence(view, settings.backend, settings.monitor)
            sequence.values = nim_values
            sequence.proved = Period(*manifest.period, proved=True) if manifest.period else None
            return HeapOracle(view, self.starts, settings, sequence, largest_heap(self.starts))
        raise StoreError(f"{self.path} was made with other rules: {manifest.game} was then a sum of {manifest.kind}")


def _some_states(view: View) -> list[State]:
    """Near the start and far from it, to show which classes states are made of."""
    starts = [] if view.origin is START else [view.origin]
    starts += [view.starting_at(START).start()] if defines(view.game, "start") else []
    walk = Walk(view, starts, merged=True)
    with suppress(Error):  # Checking the store will meet the fault too.
        for visit in walk:
            if max(len(walk.states), visit.number) > _SAMPLES_FOR_CLASSES:
                break
    far = random_states(view, walk.states[: len(starts)], _SAMPLES_FOR_CLASSES) if starts else []
    return [*starts, *walk.states[:_SAMPLES_FOR_CLASSES], *far]
