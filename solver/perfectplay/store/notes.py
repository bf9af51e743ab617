"""Remembers that a store has been verified against some rules, so that this is done once.

A folder that can be written keeps the note in its manifest. A saved file, a read-only folder and a store of an earlier
format are left as they are, and their notes go in the user's cache.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import platformdirs
from attrs import evolve, frozen

from perfectplay.errors import Error
from perfectplay.output_files import replacing
from perfectplay.store.codec import dumps
from perfectplay.store.manifest import MANIFEST, converter, manifest_bytes, note_verified
from perfectplay.store.records import Fingerprint, Manifest, Summary


@frozen
class _Amendments:
    """The fields of a manifest that verifying may change, as a note in the cache keeps them."""

    summary: Summary | None
    has_unreachable_states: bool


def notes_folder() -> Path:
    return platformdirs.user_cache_path("perfectplay", False) / "verified"


class Note:
    """The note for one store and one fingerprint of the rules. Make it before verifying amends the manifest."""

    def __init__(self, place: Path, manifest: Manifest, rules: Fingerprint) -> None:
        self._place, self._manifest, self._rules = place, manifest, rules
        self._file: Path | None = None  # Rules that have no provenance cannot be known again.
        if rules.provenance and manifest.fingerprint != rules:
            # The manifest has the checksum of every bundle, so a note follows the store's contents, and not its path.
            digest = hashlib.sha256(manifest_bytes(manifest) + dumps(converter().unstructure(rules)))
            self._file = notes_folder() / f"{digest.hexdigest()}.json"

    def recall(self) -> bool:
        """Return whether the cache has this note. If so, amend the manifest as verifying did."""
        if self._file is None:
            return False
        try:
            noted = converter().structure(json.loads(self._file.read_bytes()), _Amendments)
        except (OSError, ValueError, LookupError, TypeError):
            return False
        self._manifest.summary, self._manifest.has_unreachable_states = noted.summary, noted.has_unreachable_states
        return True

    def write(self) -> None:
        """Record that the store was verified. Where nothing can be written, it will just be verified again."""
        if self._file is None or self._write_in_folder():
            return
        noted = _Amendments(self._manifest.summary, self._manifest.has_unreachable_states)
        with suppress(OSError, Error):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._file) as file:
                file.write(dumps(converter().unstructure(noted)))

    def _write_in_folder(self) -> bool:
        if self._manifest.fingerprint.is_of_earlier_format:
            return False
        checked = evolve(self._manifest, fingerprint=self._rules)
        note_verified(self._place, checked)
        try:
            return (self._place / MANIFEST).read_bytes() == manifest_bytes(checked)
        except OSError:
            return False
