"""Features of single windows, kept on disk. An agent's windows are not known ahead, so shards do not suit."""

import sqlite3
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from cropcap.core.errors import CropcapError
from cropcap.core.locations import cache_folder
from cropcap.data.cache_space import claim, make_room

FILE = "windows.sqlite"


def cached_windows(recipe: str, keys: Sequence[bytes], compute: Callable[[list[int]], Tensor]) -> Tensor:
    """[keys, features] in float16. `compute` gets the index of each key that is new, or whose row is damaged.

    `recipe` is a fingerprint of all that the features depend on besides the key.
    """
    folder, index_of = (
        cache_folder() / "rows" / f"window-features-{recipe}",
        {k: i for i, k in enumerate(keys)},
    )
    claim([folder])
    if not (folder / FILE).exists():  # such as after the cache was cleared
        _database.cache_clear()
    try:
        with _database(folder) as database:
            query = "SELECT features, checksum FROM windows WHERE key = ?"
            stored = ((key, database.execute(query, [key]).fetchone()) for key in index_of)
            found = {key: row[0] for key, row in stored if row and zlib.crc32(row[0]) == row[1]}
            if new := [key for key in index_of if key not in found]:
                computed = compute([index_of[key] for key in new]).half().numpy()
                found |= {key: row.tobytes() for key, row in zip(new, computed, strict=True)}
                rows = [(key, found[key], zlib.crc32(found[key])) for key in new]
                database.executemany("REPLACE INTO windows VALUES (?, ?, ?)", rows)
    except sqlite3.DatabaseError as error:
        raise CropcapError(f"{folder}: {error}. Run `cropcap cache --clear`.") from error
    joined = bytearray().join(found[key] for key in keys)
    return torch.frombuffer(joined, dtype=torch.float16).view(len(keys), -1)


@cache
def _database(folder: Path) -> sqlite3.Connection:
    make_room(0)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    database = sqlite3.connect(folder / FILE, timeout=600, check_same_thread=False)
    database.execute("PRAGMA synchronous = OFF")  # every step writes, and all of it can be computed again
    database.execute(
        "CREATE TABLE IF NOT EXISTS windows (key BLOB PRIMARY KEY, features BLOB, checksum INTEGER)"
    )
    return database
