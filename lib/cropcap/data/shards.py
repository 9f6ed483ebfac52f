"""The cache's files. A shard is each photo's values, then a JSON index, then the index's length and CRC."""

import json
import os
import struct
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cropcap.core.files import atomic

_FOOTER = struct.Struct("<QI")


class Place(NamedTuple):
    """Where one photo's tensor is."""

    shard: Path
    offset: int
    layout: np.dtype  # with the tensor's shape
    crc: int

    def read_into(self, row: np.ndarray) -> bool:
        """Whether the values came back as written. By a plain read: a memory map's pages would pile up."""
        with suppress(OSError), self.shard.open("rb", buffering=0) as file:
            file.seek(self.offset)
            return file.readinto(row.data) == row.nbytes and zlib.crc32(row.data) == self.crc
        return False


def write_shard(shard: Path, digests: Sequence[str], batches: Iterable[np.ndarray]) -> None:
    crcs = []
    with atomic(shard) as scratch:
        scratch.touch(0o600)
        with scratch.open("wb") as file:
            for values in map(np.ascontiguousarray, batches):
                crcs += [zlib.crc32(row.data) for row in values[:, None]]
                file.write(values.data)
            about = [values.dtype.str, values.shape[1:], dict(zip(digests, crcs, strict=True))]
            index = json.dumps(about).encode()
            file.write(index + _FOOTER.pack(len(index), _index_crc(shard, index)))


def places_in(folder: Path) -> dict[str, Place]:
    """By each photo's digest."""
    places: dict[str, Place] = {}
    for shard in sorted(folder.glob("*.shard")):
        with suppress(OSError):  # another process has just removed it
            places |= _places_of(shard, shard.stat().st_size)
    return places


@lru_cache(maxsize=1024)
def _places_of(shard: Path, size: int) -> dict[str, Place]:
    """A shard with a damaged index has none, so its photos are computed again."""
    if size < _FOOTER.size:
        return {}
    with shard.open("rb") as file:
        file.seek(-_FOOTER.size, os.SEEK_END)
        length, crc = _FOOTER.unpack(file.read())
        if not 0 < length <= size - _FOOTER.size:
            return {}
        file.seek(-_FOOTER.size - length, os.SEEK_END)
        index = file.read(length)
    if _index_crc(shard, index) != crc:
        return {}
    dtype, shape, crcs = json.loads(index)
    layout = np.dtype((dtype, tuple(shape)))
    return {digest: Place(shard, i * layout.itemsize, layout, crcs[digest]) for i, digest in enumerate(crcs)}


def _index_crc(shard: Path, index: bytes) -> int:
    """The folder's name counts, so that a shard of another recipe is not taken for this one's."""
    return zlib.crc32(shard.parent.name.encode() + index)
