"""What the cache holds, which of it running processes need, and removing the rest."""

import atexit
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from cropcap.core.errors import CropcapError
from cropcap.core.locations import cache_folder

DEFAULT_GB = 20
_HASH, _UUID = "[0-9a-f]{16}", "[0-9a-f]{32}"
# CROPCAP_CACHE may name a folder with other things in it, so only folders and files named thus are ours.
_OURS = {
    "rows": (rf".+-{_HASH}", rf"{_HASH}-{_HASH}\.shard|{_HASH}\.lock|windows\.sqlite(-journal)?"),
    "scenes": (rf"(finished|loose)-{_HASH}-{_HASH}", r"\d{5,}\.jpg|digests\.txt"),
}
_CLAIMS = "in-use"


class Entry(NamedTuple):
    """What is kept or removed as one: a shard, or a folder's other files."""

    last_used: float
    path: Path
    kind: str
    size: int
    files: list[Path]


class _Claim:
    """A list of what this process uses. It counts while its lock is held, so a crash ends it."""

    def __init__(self, root: Path) -> None:
        self.file = root / _CLAIMS / f"{uuid.uuid4().hex}.txt"
        self.lock = FileLock(self.file.with_suffix(".lock"), thread_local=False)
        self.paths: set[Path] = set()
        atexit.register(self.end)

    def end(self) -> None:
        self.paths.clear()
        self.lock.release(force=True)
        with suppress(OSError):
            _remove([self.file, self.file.with_suffix(".lock")])


_own_claim = cache(_Claim)


def claim(paths: Iterable[Path]) -> None:
    """Mark shards or folders as used now, and keep them for as long as this process runs."""
    root = cache_folder()
    own = _own_claim(root)
    if new := {path for path in paths if path.is_relative_to(root)} - own.paths:
        with suppress(OSError), _one_at_a_time(root):  # a cache that cannot be written can still be read
            own.lock.acquire()
            with own.file.open("a", encoding="utf-8") as file:
                file.writelines(f"{path.relative_to(root).as_posix()}\n" for path in new)
            for path in filter(Path.exists, new):
                os.utime(path)
        own.paths |= new


def bound() -> float:
    """In bytes."""
    written = os.environ.get("CROPCAP_CACHE_GB") or DEFAULT_GB
    with suppress(ValueError):
        if float(written) >= 0:
            return float(written) * 1e9
    raise CropcapError(f"CROPCAP_CACHE_GB is {written!r}. Expected a number of gigabytes, such as 20.")


def entries() -> list[Entry]:
    """The least recently used comes first."""
    found = []
    for top, (folder_name, file_name) in _OURS.items():
        for folder in _named(cache_folder() / top, folder_name):
            kind = "drawn scenes" if top == "scenes" else folder.name.rpartition("-")[0].replace("-", " ")
            groups: dict[Path, list[Path]] = {folder: []} if folder.is_dir() else {}
            for file in _named(folder, rf"{file_name}|\.({file_name})\.{_UUID}\.part"):
                groups.setdefault(file if file.suffix == ".shard" else folder, []).append(file)
            for path, files in groups.items():
                with suppress(FileNotFoundError):  # another process has just renamed or removed it
                    size = sum(file.stat().st_size for file in files)
                    found.append(Entry(path.stat().st_mtime, path, kind, size, files))
    return sorted(found)


def make_room(incoming: int) -> None:
    """Remove the least recently used entries until `incoming` more bytes fit, or all the rest is in use."""
    root = cache_folder()
    with _one_at_a_time(root):
        held, needed = entries(), _claimed(root)
        excess = sum(entry.size for entry in held) + incoming - bound()
        for entry in held:
            # Releases up to 0.2.0 cached pixels, which are private and are never read again.
            if entry.path not in needed and (excess > 0 or entry.kind == "pixels"):
                _evict(entry, needed)
                excess -= entry.size


def clear() -> int:
    """Remove all that no other running process needs. Returns the bytes removed."""
    root = cache_folder()
    if not entries():
        return 0
    _own_claim(root).end()
    with _one_at_a_time(root):
        needed = _claimed(root)
        unneeded = [entry for entry in entries() if entry.path not in needed]
        for entry in unneeded:
            _evict(entry, needed)
    return sum(entry.size for entry in unneeded)


@contextmanager
def _one_at_a_time(root: Path) -> Iterator[None]:
    (root / _CLAIMS).mkdir(parents=True, exist_ok=True)
    with FileLock(root / _CLAIMS / "cropcap.lock"):
        yield


def _claimed(root: Path) -> set[Path]:
    paths = set()
    for file in _named(root / _CLAIMS, rf"{_UUID}\.txt"):
        try:
            with FileLock(file.with_suffix(".lock"), blocking=False):
                pass
            _remove([file, file.with_suffix(".lock")])
        except (Timeout, PermissionError):  # its process is running, or is another user's
            with suppress(OSError):
                paths |= {root / line for line in file.read_text("utf-8", "replace").splitlines()}
    return paths


def _named(folder: Path, pattern: str) -> list[Path]:
    """Without links, which we never make."""
    with suppress(OSError), os.scandir(folder) as listing:
        return [Path(item) for item in listing if re.fullmatch(pattern, item.name) and not item.is_symlink()]
    return []


def _evict(entry: Entry, needed: set[Path]) -> None:
    _remove(entry.files)
    if (folder := entry.path.parent if entry.path in entry.files else entry.path) not in needed:
        with suppress(OSError):  # unless it is empty
            folder.rmdir()


def _remove(files: Iterable[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
