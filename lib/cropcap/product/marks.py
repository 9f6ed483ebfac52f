"""The mark inside every crop that we write, by which a later command knows whose crop it is."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

REACH = 2**16  # bytes: the mark lies this near to the start or the end of its file
_MARK = re.compile(rb"cropcap-(\w{16})-(\w{8})-(\w{8})")


class Mark(NamedTuple):
    """Hashes, so that a shared crop gives away no name or path."""

    content: str  # of the original, which still holds if that is moved
    origin: str  # its path and when it was taken, which still hold if it is edited
    recipe: str  # the box, the size and what is kept

    def __str__(self) -> str:
        return "-".join(("cropcap", *self))

    def is_of_same_photo(self, other: "Mark") -> bool:
        return self.content == other.content or self.origin == other.origin

    def is_of_same_crop(self, other: "Mark") -> bool:
        return (self.content, self.recipe) == (other.content, other.recipe)


def short_hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]


def read_mark(path: Path) -> Mark | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb", buffering=0) as file:
                ends = file.read(REACH)
                file.seek(max(len(ends), os.fstat(file.fileno()).st_size - REACH))
                ends += file.read(REACH)
            if b"cropcap-" in ends and (found := _MARK.search(ends)):
                return Mark(*map(bytes.decode, found.groups()))
    return None
