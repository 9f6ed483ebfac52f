"""Tensors computed once per photo and kept on disk, in shards that any number of processes fill together."""

import math
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor

from cropcap.core.devices import pick_device, sent_to
from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic
from cropcap.core.fingerprints import fingerprint
from cropcap.core.locations import cache_folder
from cropcap.core.processes import process_count
from cropcap.core.progress import progress
from cropcap.data.photos import Photo

SHARD_PHOTOS = 1024
RESIDENT_BYTES = 2**28  # a smaller set stays in memory; a larger one streams from disk
RESIDENT_SHARE = 1 / 8  # of a CUDA card's memory, likewise

Compute = Callable[[list[Photo]], Tensor]


class Place(NamedTuple):
    """Where one photo's tensor is. A shard is two arrays in NumPy's format: the digests, then the values."""

    shard: Path
    offset: int
    layout: np.dtype  # with the tensor's shape


class Rows:
    """One tensor per photo, all of one shape. Indexing gives a batch on the device."""

    def __init__(self, places: list[Place]) -> None:
        self._places, self._layout = places, places[0].layout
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
        """By plain reads: the pages of a memory map would pile up in the process."""
        rows = np.empty(len(index), self._layout)
        for row, place in zip(rows, (self._places[i] for i in index), strict=True):
            with place.shard.open("rb", buffering=0) as file:
                file.seek(place.offset)
                if file.readinto(row) < row.nbytes:
                    raise CropcapError(f"{place.shard} was cut short while in use. Run this again.")
        return sent_to(pick_device(), torch.from_numpy(rows))


def cached_rows(name: str, recipe: Any, photos: Sequence[Photo], compute: Compute, batch: int = 16) -> Rows:
    """`compute`'s result for each photo. `recipe` must hold all that it depends on besides the photo."""
    folder = cache_folder() / "rows" / f"{name.replace(' ', '-')}-{fingerprint(recipe)}"
    folder.mkdir(parents=True, exist_ok=True)
    places = _places_in(folder)
    if any(photo.digest not in places for photo in photos):
        _fill(folder, name, list({photo.digest: photo for photo in photos}.values()), compute, batch)
        places = _places_in(folder)
    return Rows([places[photo.digest] for photo in photos])


def _resident_bytes() -> float:
    if (device := pick_device()).type == "cuda":
        return RESIDENT_SHARE * torch.cuda.get_device_properties(device).total_memory
    return RESIDENT_BYTES


def _places_in(folder: Path) -> dict[str, Place]:
    places: dict[str, Place] = {}
    for shard in sorted(folder.glob("*.shard")):
        places |= _places_of(shard, shard.stat().st_size)
    return places


@lru_cache(maxsize=1024)
def _places_of(shard: Path, size: int) -> dict[str, Place]:
    """A shard that was damaged after it was written has none, so its photos are computed again."""
    try:
        with shard.open("rb") as file:
            digests = np.load(file).tolist()
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            start, layout = file.tell(), np.dtype((dtype, shape[1:]))
    except (ValueError, EOFError):
        return {}
    if size != start + len(digests) * layout.itemsize:
        return {}
    return {digest: Place(shard, start + i * layout.itemsize, layout) for i, digest in enumerate(digests)}


def _fill(folder: Path, name: str, photos: list[Photo], compute: Compute, batch: int) -> None:
    """Processes share the work by locking a part each, and then wait for the parts that others took."""
    size = min(SHARD_PHOTOS, batch * math.ceil(len(photos) / batch / process_count()))
    starts = range(0, len(photos), size)
    for wait in (False, True):
        for start in progress(starts, name):
            part = photos[start : start + size]
            key = fingerprint(part)
            with suppress(Timeout), FileLock(folder / f"{key}.lock", blocking=wait):
                places = _places_in(folder)
                if missing := [photo for photo in part if photo.digest not in places]:
                    for leftover in folder.glob(f".{key}-*.part"):  # of a process that was killed
                        leftover.unlink()
                    title = f"{name}, part {start // size + 1} of {len(starts)}" if len(starts) > 1 else name
                    batches = (missing[i : i + batch] for i in progress(range(0, len(missing), batch), title))
                    photos_left = sum(photo.digest not in places for photo in photos)
                    shard = folder / f"{key}-{fingerprint(missing)}.shard"
                    _write_shard(shard, missing, map(compute, batches), photos_left)


@torch.no_grad()
def _write_shard(shard: Path, photos: list[Photo], batches: Iterable[Tensor], photos_left: int) -> None:
    with atomic(shard) as scratch, scratch.open("wb") as file:
        np.save(file, [photo.digest for photo in photos])
        for number, batch in enumerate(batches):
            values = batch.cpu().numpy()
            if number == 0:
                _check_space(shard.parent, photos_left, values[0].nbytes)
                shape = (len(photos), *values.shape[1:])
                header = {"descr": values.dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(values.tobytes())


def _check_space(folder: Path, photos: int, bytes_each: int) -> None:
    if photos * bytes_each > (free := shutil.disk_usage(folder).free):
        raise CropcapError(
            f"{photos} more photos need {photos * bytes_each / 1e9:.1f} GB in {folder}, and "
            f"{free / 1e9:.1f} GB is free. Set CROPCAP_CACHE to a folder with room."
        )
