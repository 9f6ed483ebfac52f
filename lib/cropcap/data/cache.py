"""Tensors computed once per photo and kept on disk, in shards that any number of processes fill together."""

import math
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor

from cropcap.core.devices import full_precision, pick_device, sent_to
from cropcap.core.errors import CropcapError
from cropcap.core.fingerprints import fingerprint
from cropcap.core.locations import cache_folder
from cropcap.core.processes import process_count
from cropcap.core.progress import progress
from cropcap.data.cache_space import claim, make_room
from cropcap.data.shards import Place, places_in, write_shard

SHARD_PHOTOS = 1024
RESIDENT_BYTES = 2**28  # a smaller set stays in memory; a larger one streams from disk
RESIDENT_SHARE = 1 / 8  # of a CUDA card's memory, likewise


class Digested(Protocol):
    """A photo, or a text that is cached like one."""

    @property
    def digest(self) -> str: ...


Item = TypeVar("Item", bound=Digested)
Compute = Callable[[list[Item]], Tensor]

_seeking = threading.Lock()


class PrivatePlace(NamedTuple):
    """A place in a file that has no name, and so ends with the process however that ends."""

    file: IO[bytes]
    offset: int
    layout: np.dtype

    def read_into(self, row: np.ndarray) -> bool:
        with _seeking:
            self.file.seek(self.offset)
            row.data.cast("B")[:] = self.file.read(row.nbytes)
        return True


Places = Sequence[Place | PrivatePlace]


class Rows:
    """One tensor per photo, all of one shape. Indexing gives a batch on the device."""

    def __init__(self, places: Places, find_again: Callable[[], Places] | None = None) -> None:
        self._places, self._layout, self._find_again = places, places[0].layout, find_again
        self._resident: Tensor | None = None
        self.shape = (len(places), *self._layout.shape)
        self._fits = len(places) * self._layout.itemsize <= _resident_bytes()

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Tensor) -> Tensor:
        if not self._fits:
            return self._read(index.tolist())
        if self._resident is None:
            self._resident = self._read(range(len(self)))
        return self._resident.index_select(0, sent_to(self._resident.device, index))

    def batches(self, size: int) -> tuple[Tensor, ...]:
        """Indices that cover every photo in order."""
        return torch.arange(len(self)).split(size)

    def _read(self, index: Sequence[int]) -> Tensor:
        rows = np.empty(len(index), self._layout)
        for row, i in zip(rows[:, None], index, strict=True):
            if not self._places[i].read_into(row):
                self._mend(i, row)
        return sent_to(pick_device(), torch.from_numpy(rows))

    def _mend(self, i: int, row: np.ndarray) -> None:
        """Drop the damaged shard and read the row from a new one, or from another that had it too."""
        for _ in range(3):
            place = self._places[i]
            assert isinstance(place, Place) and self._find_again
            place.shard.unlink(missing_ok=True)
            with full_precision(pick_device()):  # this may be inside a training step
                self._places = self._find_again()
            if self._places[i].read_into(row):
                return
        raise CropcapError(f"{cache_folder()} keeps losing data. Set CROPCAP_CACHE to another disk.")


def cached_rows(
    name: str, recipe: Any, photos: Sequence[Item], compute: Compute[Item], batch: int = 16
) -> Rows:
    """`compute`'s result for each photo. `recipe` must hold all that it depends on besides the photo."""
    folder = cache_folder() / "rows" / f"{name.replace(' ', '-')}-{fingerprint(recipe)}"
    distinct = list({photo.digest: photo for photo in photos}.values())
    digests = [photo.digest for photo in photos]

    def find() -> list[Place]:
        claim([folder])
        folder.mkdir(0o700, parents=True, exist_ok=True)
        places = _claimed_places(folder, distinct)
        if len(places) < len(distinct):
            _fill(folder, name, distinct, compute, batch)
            places = _claimed_places(folder, distinct)
        if len(places) < len(distinct):
            raise CropcapError(f"{folder} was emptied while it was being filled. Run this again.")
        return [places[digest] for digest in digests]

    return Rows(find(), find)


@torch.no_grad()
def private_rows(
    name: str, recipe: Any, photos: Sequence[Item], compute: Compute[Item], batch: int = 16
) -> Rows:
    """As `cached_rows`, for what must not outlive this process."""
    file, places = _private_file(fingerprint([name, recipe]))
    missing = list({photo.digest: photo for photo in photos if photo.digest not in places}.values())
    for start in progress(range(0, len(missing), batch), name) if missing else ():
        some = missing[start : start + batch]
        values = compute(some).cpu().numpy()
        _check_space(cache_folder(), len(missing) - start, values[0].nbytes)
        with _seeking:
            for photo, row in zip(some, values, strict=True):
                place = PrivatePlace(file, file.seek(0, 2), np.dtype((row.dtype, row.shape)))
                file.write(row.tobytes())
                places[photo.digest] = place
    return Rows([places[photo.digest] for photo in photos])


@cache
def _private_file(recipe: str) -> tuple[IO[bytes], dict[str, PrivatePlace]]:
    """On the cache's disk, since the system's temporary folder is often small."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=cache_folder()), {}


def _resident_bytes() -> float:
    if (device := pick_device()).type == "cuda":
        return RESIDENT_SHARE * torch.cuda.get_device_properties(device).total_memory
    return RESIDENT_BYTES


def _claimed_places(folder: Path, photos: list[Item]) -> dict[str, Place]:
    stored = places_in(folder)
    places = {photo.digest: stored[photo.digest] for photo in photos if photo.digest in stored}
    claim({place.shard for place in places.values()})
    return places


def _fill(folder: Path, name: str, photos: list[Item], compute: Compute[Item], batch: int) -> None:
    """Processes share the work by locking a part each, and then wait for the parts that others took."""
    size = min(SHARD_PHOTOS, batch * math.ceil(len(photos) / batch / process_count()))
    starts = range(0, len(photos), size)

    @torch.no_grad()
    def computed(missing: list[Item], title: str, photos_left: int) -> Iterator[np.ndarray]:
        for start in progress(range(0, len(missing), batch), title):
            values = compute(missing[start : start + batch]).cpu().numpy()
            if start == 0:
                make_room(photos_left * values[0].nbytes)
                _check_space(folder, photos_left, values[0].nbytes)
            yield values

    for wait in (False, True):
        for start in progress(starts, name):
            part = photos[start : start + size]
            key = fingerprint(part)
            with suppress(Timeout), FileLock(folder / f"{key}.lock", blocking=wait):
                places = _claimed_places(folder, photos)
                if missing := [photo for photo in part if photo.digest not in places]:
                    for leftover in folder.glob(f".{key}-*.part"):  # of a process that was killed
                        leftover.unlink()
                    title = f"{name}, part {start // size + 1} of {len(starts)}" if len(starts) > 1 else name
                    # No name is used twice, so a process with old places cannot blame a new shard.
                    shard = folder / f"{key}-{secrets.token_hex(8)}.shard"
                    claim([shard])
                    digests = [photo.digest for photo in missing]
                    write_shard(shard, digests, computed(missing, title, len(photos) - len(places)))


def _check_space(folder: Path, photos: int, bytes_each: int) -> None:
    if photos * bytes_each > (free := shutil.disk_usage(folder).free):
        raise CropcapError(
            f"{photos} more photos need {photos * bytes_each / 1e9:.1f} GB in {folder}, and "
            f"{free / 1e9:.1f} GB is free. Run `cropcap cache --clear`, "
            "or set CROPCAP_CACHE to a folder with room."
        )
