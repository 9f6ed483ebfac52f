"""Decoding a photo once, for all that look at it and for the files that are cut from it.

A JPEG can be decoded at 1/2, 1/4 or 1/8 scale, in much less time. The scale that a model's view is made from
depends on that model and the photo alone. If it followed the files asked for, so would the crop.
"""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from cropcap.data.formats import open_image
from cropcap.data.photos import Picture, read_picture

WORKING_SIDE = 640  # pixels left on a JPEG's short side: enough for most web sizes to be cut from
SLOW_MODEL = 200  # the side from which a model's pass costs far more than decoding a small JPEG whole


class PhotoFile:
    def __init__(self, path: Path) -> None:
        self.path, self._state = path, _state(path)
        self._pictures: dict[int, Picture] = {}

    def view(self, side: int, close_up: int = 0) -> Picture:
        """For a model that takes a square of this side."""
        short = self._short_side
        shrink = most_shrink(short / (max(side, WORKING_SIDE)))
        if shrink == 1 and side < SLOW_MODEL and not close_up:
            shrink = most_shrink(short / side)
        picture = self.decoded(shrink)
        # This gives what decoding at the smallest scale would, as in training, but for rounding.
        further = most_shrink(short / max(side, close_up)) // shrink
        return picture._replace(image=picture.image.reduce(further)) if further > 1 else picture

    def decoded(self, shrink: int) -> Picture:
        if shrink not in self._pictures:
            self._pictures[shrink] = read_picture(self.path, self._short_side // shrink)
        return self._pictures[shrink]

    def sharpest(self) -> Picture | None:
        """Of what has been decoded, unless the file has changed since."""
        is_current = self._pictures and _state(self.path) == self._state
        return self._pictures[min(self._pictures)] if is_current else None

    @cached_property
    def _short_side(self) -> int:
        """0 for all but a JPEG."""
        with suppress(Exception):  # decoding will say what is wrong
            if self.path.is_file():
                with self.path.open("rb") as file:
                    return min(open_image(file).size) if file.read(2) == b"\xff\xd8" else 0
        return 0


def most_shrink(room: float) -> int:
    return next((shrink for shrink in (8, 4, 2) if shrink <= room), 1)


def _state(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError, ValueError):
        found = path.stat()
        return found.st_size, found.st_mtime_ns, found.st_ino
    return None
