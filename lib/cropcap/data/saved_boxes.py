"""The boxes that `cropcap review` saves: rows of a crops.csv that is in the photo's folder or above it.

They have two more columns than a row of one's own. `review_shape` is like 16x9, as Excel takes 16:9 for a
time. `review_photo` is the format's version, and the length and hash of the file that was reviewed.
"""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic
from cropcap.data.folders import folded
from cropcap.data.photos import blaming, digest_of
from cropcap.data.spreadsheets import read_numbers, with_row

CROPS = "crops.csv"
IMAGE, EDGES, SHAPE, STAMP = "image", ("x0", "y0", "x1", "y1"), "review_shape", "review_photo"
VERSION = 1
LOCK_SECONDS = 10


class CropRow(NamedTuple):
    table: Path
    line: int
    image: str
    box: list[float]  # pixels of the upright photo; empty if left blank
    shape: str  # blank, like `stamp`, in a row of one's own
    stamp: str

    @property
    def place(self) -> str:
        return f"{self.table}, line {self.line}"

    def is_of(self, photo: Path) -> bool:
        """Whether this file is, byte for byte, the one that was reviewed."""
        with blaming(photo):
            return self.stamp.startswith(_stamp_start(photo)) and self.stamp == stamp_of(photo)


def shape_name(ratio: Fraction | None) -> str:
    return "{}x{}".format(*ratio.as_integer_ratio()) if ratio else "any"


def state_of(path: Path) -> tuple[int, ...]:
    """Differs once the file has been written or replaced."""
    found = path.stat()
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino


def stamp_of(photo: Path) -> str:
    with blaming(photo):
        return _stamp_start(photo) + _digest(photo, state_of(photo))


def _stamp_start(photo: Path) -> str:
    return f"v{VERSION}-{photo.stat().st_size}-"


@lru_cache(2**14)
def _digest(photo: Path, _: tuple[int, ...]) -> str:
    return digest_of(photo)


def read_crop_rows(table: Path) -> list[CropRow]:
    rows = [
        CropRow(table, line, image, box, shape.lower(), stamp.lower())
        for line, image, box, (shape, stamp) in read_numbers(table, IMAGE, EDGES, (SHAPE, STAMP))
    ]
    for row in rows:
        if row.stamp and not re.fullmatch(rf"v{VERSION}-\d+-\w+", row.stamp):
            raise CropcapError(f"{row.place}: its {STAMP} is damaged, or from a later release of cropcap.")
        if row.stamp and not re.fullmatch(r"any|\d+x\d+", row.shape):
            raise CropcapError(f"{row.place}: its {SHAPE} must be any, or like 16x9.")
    return rows


def tables_in(folder: Path) -> list[Path]:
    """The files called crops.csv, in any letter case."""
    with suppress(OSError):
        named = sorted(name for name in os.listdir(folder) if name.lower() == CROPS)
        return [folder / name for name in named if os.path.isfile(folder / name)]
    return []


def has_reviews(table: Path) -> bool:
    """Decided without parsing, so that someone's unrelated file of that name is never an error."""
    with suppress(PermissionError):
        return STAMP.encode() in table.read_bytes().replace(b"\0", b"").lower()
    return False


class _Index:
    """A table's reviewed rows, by the photo's name and by its length."""

    def __init__(self, table: Path) -> None:
        self.table = table
        self._by_name: dict[str, list[CropRow]] = defaultdict(list)
        self._by_length: dict[int, list[CropRow]] = defaultdict(list)
        for row in read_crop_rows(table) if has_reviews(table) else []:
            if row.stamp:
                self._by_name[folded(self._file(row))].append(row)
                self._by_length[int(row.stamp.split("-")[1])].append(row)

    def rows_of(self, photo: Path) -> Iterator[CropRow]:
        """Those with its name, then those that it had before it was renamed."""
        for row in self._by_name.get(folded(str(photo)), []):
            if not os.path.exists(self._file(row)) or photo.samefile(self._file(row)):  # a.jpg is not A.jpg
                yield row
        for row in self._by_length.get(photo.stat().st_size, []):
            if not os.path.exists(self._file(row)) and row.is_of(photo):
                yield row

    def _file(self, row: CropRow) -> str:
        return os.path.normpath(os.path.join(self.table.parent, row.image))


@lru_cache(64)
def _index(table: Path, _: tuple[int, ...]) -> _Index:
    return _Index(table)


class SavedBoxes:
    """What is saved now. Each folder is looked at once, so make a new one to see later changes."""

    def __init__(self) -> None:
        self._folders: dict[Path, list[_Index | CropcapError]] = {}

    def rows_of(self, photo: Path) -> list[CropRow]:
        """Nearest table first. Some may be of the file as it was before an edit: see `CropRow.is_of`."""
        found: list[CropRow] = []
        for path in map(Path, dict.fromkeys([os.path.abspath(photo), os.path.realpath(photo)])):
            for index in self._above(path.parent):
                if isinstance(index, CropcapError):
                    raise CropcapError(str(index))
                with blaming(photo):
                    found += index.rows_of(path)
        return list({(os.path.realpath(row.table), row.line): row for row in found}.values())

    def _above(self, folder: Path) -> list[_Index | CropcapError]:
        if folder not in self._folders:
            here: list[_Index | CropcapError] = []
            for table in tables_in(folder):
                try:
                    here.append(_index(table, state_of(table)))
                except CropcapError as error:
                    here.append(error)
            self._folders[folder] = here + (self._above(folder.parent) if folder != folder.parent else [])
        return self._folders[folder]


def table_for(folder: Path) -> Path:
    """Where the folder's new rows go. Raises if they could not be saved there."""
    table, *others = tables_in(folder) or [folder / CROPS]
    if others:
        raise CropcapError(f"{folder} has both {table.name} and {others[0].name}. Keep one of them.")
    for path in (folder, table) if table.exists() else (folder,):
        if not os.access(path, os.W_OK):
            raise CropcapError(
                f"{path} is read-only, so no box can be saved in {table.name}. "
                "Make it writable, or review a folder of your own that has a link to these photos in it."
            )
    if table.exists() and table.stat().st_size:
        read_crop_rows(table)
    return table


def save_box(photo: Path, shape: str, box: Sequence[int] | None, folder: Path) -> None:
    """Change the photo's row for this shape, wherever it is, or add one in `folder`. None removes it."""

    def rows() -> list[CropRow]:
        return [row for row in SavedBoxes().rows_of(photo) if row.shape == shape]

    from filelock import FileLock, Timeout  # reading needs no lock

    while (found := rows()) or box:
        home = found[0].table.parent if found else Path(os.path.abspath(folder))
        table = table_for(home)
        try:
            with FileLock(home / f".{CROPS}.lock", timeout=LOCK_SECONDS):
                line = next((row.line for row in rows() if row.table == table), None)  # it may have moved
                if box or line:
                    _write(table, line, _cells(photo, home, shape, box))
        except Timeout:
            raise CropcapError(f"{table} is locked by another review. Try again.") from None
        except OSError as error:
            raise CropcapError(
                f"{table}: {error.strerror}. If a spreadsheet has it open, close it."
            ) from error
        if box:
            return


def _cells(photo: Path, home: Path, shape: str, box: Sequence[int] | None) -> dict[str, str]:
    if box is None:  # the row stays if someone has added a note to it
        return dict.fromkeys([*EDGES, SHAPE, STAMP], "")
    path = Path(os.path.abspath(photo))
    name = os.path.relpath(path if path.is_relative_to(home) else photo.resolve(), home)
    # After "./", no name looks like a formula or a number, or means a namesake in another folder.
    image = f"./{Path(name).as_posix()}"
    if re.search(r"[\r\n]|\s$", image):
        raise CropcapError(f"{image!r} cannot be named in {CROPS}. Rename the photo.")
    return {
        IMAGE: image,
        **dict(zip(EDGES, map(str, box), strict=True)),
        SHAPE: shape,
        STAMP: stamp_of(photo),
    }


def _write(table: Path, line: int | None, cells: dict[str, str]) -> None:
    content = with_row(table, [IMAGE, *EDGES], line, cells)
    with atomic(table.resolve()) as scratch:
        scratch.write_bytes(content)
        if table.exists():
            shutil.copymode(table, scratch)
        try:
            read_crop_rows(scratch)
        except CropcapError as error:
            raise CropcapError(
                str(error).replace(str(scratch), f"{table} would become unreadable")
            ) from error
    _index.cache_clear()  # two writes may fall within one tick of the disk's clock
