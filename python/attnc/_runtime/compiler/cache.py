"""The disk cache: one zip for each job or cubin, named by a hash of all that shapes the result."""

import hashlib
import io
import os
import re
import threading
import time
import zipfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from attn_passes.targets import TARGETS
from attnc._runtime import machine
from attnc._runtime.compiler.job import Files, Job
from attnc._runtime.files import write_atomically

MAX_BYTES = 2**30
_ENTRY = re.compile(r"[0-9a-f]{64}\.zip|\.[0-9a-f]{32}\.tmp")
"""Nothing else in the directory is ours to delete. The second form is what a kill in mid-write leaves."""

_counts: Counter[str] = Counter()
_entry_locks: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
os.register_at_fork(after_in_child=_entry_locks.clear)


class CacheInfo(NamedTuple):
    directory: Path
    compilations: int
    disk_hits: int


def cache_info() -> CacheInfo:
    """Where the disk cache is, and how many times this process has compiled or has read the cache instead."""
    return CacheInfo(_directory(), _counts["compilations"], _counts["disk_hits"])


def files_for(job: Job, meanwhile: Callable[[], object] | None = None) -> Files:
    """From the cache, or else from the compiler."""
    outcome = "disk_hits"

    def compile_it() -> Files:
        from attnc._runtime.compiler.process import compile_in_subprocess

        nonlocal outcome
        outcome = "compilations"
        return compile_in_subprocess(job, meanwhile)

    files = stored(_key(job), compile_it)
    _counts[outcome] += 1
    return files


def stored(key: str, make: Callable[[], Files]) -> Files:
    """The entry under a SHA-256, which is made if there is none. Threads that want the same one wait for the first."""
    path = _directory() / f"{key}.zip"
    with _entry_locks.setdefault(key, threading.Semaphore()):
        if not (files := _read(path, key)):
            files = make()
            with suppress(OSError):  # A full or read-only disk only costs time.
                _write(path, key, files)
        return files


def _directory() -> Path:
    if chosen := os.environ.get("ATTNC_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("attnc")


def _key(job: Job) -> str:
    target = TARGETS[job.target]
    cores = machine.core_count() if target.cpu else None
    return hashlib.sha256(repr((_toolchain(), target, cores, job)).encode()).hexdigest()


@cache
def _toolchain() -> str:
    """A hash of attnc's source and of the libraries' versions, found without importing any of them."""
    digest = hashlib.sha256(repr(machine.library_versions()).encode())
    for package in ("attn_dialect", "attn_passes", "attnc"):
        spec = find_spec(package)
        assert spec and spec.origin
        # pathlib would take twice as long, in every process.
        for folder, _, names in sorted(os.walk(os.path.dirname(spec.origin))):
            for name in sorted(name for name in names if name.endswith(".py")):
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    digest.update(name.encode() + file.read())
    return digest.hexdigest()


def _read(path: Path, key: str) -> Files | None:
    """None for an entry that is missing or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
            if archive.comment != _seal(key, files):
                return None
    except Exception:  # Damage shows as a dozen kinds of error, and each means the same: compile again.
        return None
    with suppress(OSError):
        # The file system's own clock is coarse, and could tie this read with the write before it.
        os.utime(path, ns=(time.time_ns(),) * 2)
    return files


def _seal(key: str, files: Files) -> bytes:
    """The zip's own checksums cover each file's contents, but not which files there are."""
    return f"{key} {' '.join(files)}".encode()


def _write(path: Path, key: str, files: Files) -> None:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.comment = _seal(key, files)
        for name, content in files.items():
            archive.writestr(name, content)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path, data.getvalue())
    _evict(path.parent)


def _evict(directory: Path) -> None:
    """Keeps the entries that were used last."""
    entries = [(path.stat(), path) for path in directory.iterdir() if _ENTRY.fullmatch(path.name)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
