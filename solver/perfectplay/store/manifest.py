"""A store's manifest, which says what the store holds, and the folder that a solve writes."""

import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from perfectplay.errors import StoreError
from perfectplay.store.codec import dumps
from perfectplay.store.storage import FolderStorage, Receipt, ZipStorage, replacing

Manifest: TypeAlias = dict[str, Any]

FORMAT = 2
MANIFEST, _LOCK = "perfectplay.json", "perfectplay.lock"

_OWN_FILE = re.compile(r"(perfectplay\.(json|lock)|(keys|results|run)_[-0-9a-z_]+\.bin)(\.[0-9a-f]{8}\.draft)?")
_CHECKED_AT_ONCE = 256 << 20


def manifest_bytes(manifest: Manifest) -> bytes:
    return dumps({"format": FORMAT, "crc": zlib.crc32(dumps(manifest)), "content": manifest})


def open_store(path: Path) -> tuple[Manifest, FolderStorage]:
    """A folder or a saved file. Bundles of a large store are checked for size now, and in full when they are used."""
    try:
        storage = FolderStorage(path) if path.is_dir() else ZipStorage(path)
        if path.is_dir():
            document = json.loads((path / MANIFEST).read_bytes())
        else:
            with zipfile.ZipFile(path) as archive:
                document = json.loads(archive.read(MANIFEST))
        if document["format"] > FORMAT:
            raise StoreError(
                f"{path} has format {document['format']}, which is newer than {FORMAT}; upgrade perfectplay to open it"
            )
        manifest: Manifest = document["content"]
        if document["format"] not in range(1, FORMAT + 1) or zlib.crc32(dumps(manifest)) != document["crc"]:
            raise ValueError("its checksum is wrong")
    except FileNotFoundError:
        raise StoreError(
            f"{path} is not a store: {f'it has no {MANIFEST}' if path.exists() else 'it does not exist'}"
        ) from None
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        RuntimeError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise StoreError(
            f"{path} is truncated or corrupt, or is not a store: {MANIFEST} cannot be read ({error})"
        ) from None
    kept = list(receipts(manifest))
    small = sum(size for _, size, _ in kept) <= _CHECKED_AT_ONCE
    for receipt in kept:
        storage.check(receipt, thoroughly=small)
    return manifest, storage


def is_finished(folder: Path) -> bool:
    try:
        return json.loads((folder / MANIFEST).read_bytes())["content"]["finished"] is True
    except (OSError, ValueError, LookupError, TypeError):
        return False


def receipts(manifest: Manifest) -> Iterator[Receipt]:
    for layer in manifest["layers"]:
        yield from (shard[part] for shard in layer["shards"] for part in ("keys", "results") if shard.get(part))
    yield from (run["keys"] for run in manifest.get("runs", ()))


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Holds a store's folder against other solves. The system lets go of it if this process dies."""
    from filelock import FileLock, Timeout

    if folder.exists() and not folder.is_dir():
        raise StoreError(f"{folder} is a file, but a solve needs a folder; pp.load opens a saved file")
    names = sorted(name for name in os.listdir(folder) if name != ".DS_Store") if folder.exists() else []
    if foreign := [n for n in names if not _OWN_FILE.fullmatch(n) or (n.endswith(".bin") and MANIFEST not in names)]:
        raise StoreError(f"{folder} holds other files ({', '.join(foreign[:3])}); give a new or empty folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / _LOCK, blocking=False)
        lock.acquire()
    except Timeout:
        raise StoreError(f"{folder} is being written by another solve") from None
    except OSError as error:
        raise StoreError(f"{folder} cannot be written: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def commit(folder: Path, manifest: Manifest) -> None:
    """Makes this the state from which a solve resumes, and removes the files that it does not name."""
    with replacing(folder / MANIFEST) as file:
        file.write(manifest_bytes(manifest))
        file.flush()
        os.fsync(file.fileno())
    wanted = {MANIFEST, _LOCK, *(name for name, _, _ in receipts(manifest))}
    for name in os.listdir(folder):
        if name not in wanted and _OWN_FILE.fullmatch(name):
            (folder / name).unlink(missing_ok=True)
