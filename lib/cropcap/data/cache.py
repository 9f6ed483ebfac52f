"""Tensors computed once per photo and kept on disk, memory-mapped."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor

from cropcap.data.photos import Photo
from cropcap.devices import pick_device
from cropcap.errors import CropcapError
from cropcap.files import atomic
from cropcap.fingerprints import fingerprint
from cropcap.locations import cache_folder
from cropcap.progress import progress

SHARD_PHOTOS = 1024
RESIDENT_BYTES = 2**30  # smaller sets stay on the device; larger ones stream from disk

Places = dict[str, tuple[np.ndarray, int]]  # photo digest -> a shard's values and the row in it


class Rows:
    """One tensor per photo, all of one shape. Indexing gives a batch on the device."""

    def __init__(self, places: list[tuple[np.ndarray, int]]) -> None:
        self._places = places
        self._resident: Tensor | None = None
        shard = places[0][0]
        self.shape = (len(places), *shard.shape[1:])
        self._fits = len(places) * shard[0].nbytes <= RESIDENT_BYTES

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Tensor) -> Tensor:
        if not self._fits:
            return self._read(index.tolist())
        if self._resident is None:
            self._resident = self._read(range(len(self)))
        return self._resident.index_select(0, index.to(self._resident.device, non_blocking=True))

    def batches(self, size: int) -> tuple[Tensor, ...]:
        """Indices that cover every photo in order."""
        return torch.arange(len(self)).split(size)

    def _read(self, index: Sequence[int]) -> Tensor:
        rows = np.stack([shard[row] for shard, row in (self._places[i] for i in index)])
        return torch.from_numpy(rows).to(pick_device())


def cached_rows(
    name: str, recipe: Any, photos: Sequence[Photo], compute: Callable[[list[Photo]], Tensor], batch: int = 16
) -> Rows:
    """`compute`'s result for each photo. `recipe` must hold all that it depends on besides the photo."""
    folder = cache_folder() / "rows" / f"{name.replace(' ', '-')}-{fingerprint(recipe)}"
    folder.mkdir(parents=True, exist_ok=True)
    places = _read_shards(folder)
    if any(photo.digest not in places for photo in photos):
        with FileLock(folder / "lock"):
            places = _read_shards(folder)  # another run may have done the work while we waited
            for leftover in folder.glob(".*.part"):
                leftover.unlink()
            missing = list({photo.digest: photo for photo in photos if photo.digest not in places}.values())
            _fill(folder, name, missing, compute, batch)
        places = _read_shards(folder)
    return Rows([places[photo.digest] for photo in photos])


def _read_shards(folder: Path) -> Places:
    places: Places = {}
    for path in sorted(folder.glob("*.npy")):
        try:
            shard = np.asarray(np.load(path, mmap_mode="r"))
        except (ValueError, EOFError):  # damaged since it was written: its photos are computed again
            continue
        values = shard["value"]
        places |= {digest.decode(): (values, row) for row, digest in enumerate(shard["photo"])}
    return places


def _fill(
    folder: Path, name: str, photos: list[Photo], compute: Callable[[list[Photo]], Tensor], batch: int
) -> None:
    pending: list[tuple[str, np.ndarray]] = []
    for start in progress(range(0, len(photos), batch), name):
        some = photos[start : start + batch]
        with torch.no_grad():
            values = compute(some).cpu().numpy()
        if start == 0 and (needed := values[0].nbytes * len(photos)) > shutil.disk_usage(folder).free:
            raise CropcapError(
                f"The {name} of {len(photos)} photos need {needed / 1e9:.1f} GB, more than is free in "
                f"{folder}. Set CROPCAP_CACHE to a folder with room."
            )
        pending += zip((photo.digest for photo in some), values, strict=True)
        if len(pending) >= SHARD_PHOTOS or start + batch >= len(photos):
            shard = np.array(pending, dtype=[("photo", "S16"), ("value", values.dtype, values.shape[1:])])
            path = folder / f"{fingerprint([digest for digest, _ in pending])}.npy"
            with atomic(path) as scratch, scratch.open("wb") as file:
                np.save(file, shard)
            pending = []
