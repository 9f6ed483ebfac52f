"""Photos labelled in a CSV file: one's own captions or crops, and Kaggle's copy of Flickr8k."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path, PureWindowsPath

from cropcap.core.errors import CropcapError
from cropcap.core.files import reading
from cropcap.data.examples import Captioned, Cropped, Dataset, captioned, gather, split_by_name
from cropcap.data.folders import Download
from cropcap.data.photos import Photo

CAPTIONS, CROPS = "captions.csv", "crops.csv"
EDGES = ("x0", "y0", "x1", "y1")
MOST_TITLE_ROWS = 10
DECIMAL_COMMA = re.compile(r",(?!\d{3}$)")  # "1,234" could be either, so it stays an error


def own_table(folder: Path, name: str) -> Path | None:
    """The file of that name at the top of the folder, in any letter case."""
    found = sorted(path for path in folder.glob("*") if path.name.lower() == name.lower() and path.is_file())
    if len(found) > 1:
        raise CropcapError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one of them.")
    return found[0] if found else None


def read_caption_table(download: Download, path: Path, name: str = "captioned photos") -> Dataset[Captioned]:
    """A row for each caption. Photos are split 80/10/10 by name."""
    captions = defaultdict(list)
    with reading(path, "the columns image and caption") as text:
        for _, (photo, caption) in _rows(text, ["caption"]):
            captions[photo].append(caption)
    found = zip(captions, download.photos(list(captions)), strict=True)
    return gather(name, path, ((_split(key), captioned(photo, captions[key], key)) for key, photo in found))


def read_crop_table(download: Download, path: Path) -> Dataset[Cropped]:
    """A row for each photo, in pixels of the upright photo."""
    boxes: dict[str, list[float]] = {}
    with reading(path, f"the columns image, {', '.join(EDGES)}") as text:
        for line, (photo, *edges) in _rows(text, EDGES):
            try:
                box = [float(DECIMAL_COMMA.sub(".", edge)) for edge in edges]
            except ValueError as error:
                raise ValueError(f"line {line}: {error}") from error
            if boxes.setdefault(photo, box) != box:
                raise ValueError(f"line {line} gives {photo} a second crop")

    def example(photo: Photo | str, box: list[float]) -> Cropped | str:
        if isinstance(photo, str):
            return photo
        x0, y0, x1, y1 = (edge / side for edge, side in zip(box, photo.size * 2, strict=True))
        if not (0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1 and box[2] - box[0] > 1):
            return f"{photo.path}: {box} is not a box in pixels inside the photo"
        return Cropped(photo, (x0, y0, x1, y1))

    found = zip(boxes, download.photos(list(boxes)), strict=True)
    return gather("cropped photos", path, ((_split(key), example(photo, boxes[key])) for key, photo in found))


def _split(name: str) -> str:
    return split_by_name(name, 0.1, 0.1)


def _rows(text: str, columns: Sequence[str]) -> list[tuple[int, list[str]]]:
    """Each row's line, then its photo's file name and the cells of `columns`."""
    header, rows = _below_header(text, ["image", *columns])
    table = []
    seen: dict[str, PureWindowsPath] = {}
    for line, row in rows:
        if any(row[len(header) :]):
            raise ValueError(
                f"line {line} has more cells than the header; put quotes round a cell with a comma"
            )
        cells = dict(zip(header, row + [""] * len(header), strict=False))
        written = PureWindowsPath(cells["image"].lower())  # takes either kind of slash
        if seen.setdefault(written.name, written) != written:
            raise ValueError(
                f"line {line}: two photos are called {written.name}, and photos are found by name"
            )
        table.append((line, [written.name, *(cells[column] for column in columns)]))
    return table


def _below_header(text: str, columns: Sequence[str]) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The first row that names the columns, and those below it. A spreadsheet may have a title above."""
    for delimiter in ",;\t":  # spreadsheets differ by country
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip())
        try:
            for _, row in islice(rows, MOST_TITLE_ROWS + 1):
                if set(columns) <= set(header := [cell.lower() for cell in row]):
                    return header, list(rows)
        except csv.Error as error:
            raise ValueError(f"line {reader.line_num}: {error}") from error
    raise ValueError("none of its first rows names all the columns")
