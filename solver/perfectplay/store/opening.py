"""Opens a store for a game, and makes an oracle of it."""

from pathlib import Path

from perfectplay.answers.oracle import Oracle, TableOracle
from perfectplay.answers.settings import Settings
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View
from perfectplay.rules.views.heaps import HeapView
from perfectplay.rules.views.impartial import ImpartialView
from perfectplay.store import codec
from perfectplay.store.fingerprint import Identity
from perfectplay.store.layouts import layout_from_json
from perfectplay.store.manifest import open_store
from perfectplay.store.table import ShardedStates, ShardedTable
from perfectplay.sums.heaps import HeapOracle, largest_heap
from perfectplay.sums.nim_sequence import NimSequence
from perfectplay.sums.parts import SumOracle
from perfectplay.sums.periods import Period

_SAMPLES_FOR_CLASSES = 2000


class OpenStore:
    """A store that was made with this game. Any other raises StoreError."""

    def __init__(self, view: View, path: Path) -> None:
        self._view = view
        self.manifest, self._storage = open_store(path)
        identity = Identity(view.game, [view.start()] * len(self.manifest.starts))
        identity.require_same(self.manifest, str(path))
        self._reader = codec.Reader([view.start(), *identity.samples[:_SAMPLES_FOR_CLASSES]])
        self.starts: list[State] = [view.start(), *map(self._reader.state, self.manifest.starts[1:])]

    def oracle(self, settings: Settings) -> Oracle:
        """Of a finished store: exact if it is, unless the settings ask for floats."""
        view, manifest = self._view, self.manifest
        layout = layout_from_json(manifest.shape, self._reader) if manifest.shape else None
        states = ShardedStates(view, manifest, self._storage, self._reader, layout)
        if manifest.kind == "states":
            return TableOracle(view, self.starts, bool(settings.exact) and manifest.exact, ShardedTable(states))
        nim_values = states.results_of(0)["nim"]
        if manifest.kind == "parts":
            assert isinstance(view, ImpartialView)
            return SumOracle(view, self.starts, settings, states, nim_values.item)
        assert isinstance(view, HeapView)
        sequence = NimSequence(view, settings.backend, settings.monitor)
        sequence.values = nim_values
        sequence.proved = Period(*manifest.period, proved=True) if manifest.period else None
        return HeapOracle(view, self.starts, settings, sequence, largest_heap(self.starts))
