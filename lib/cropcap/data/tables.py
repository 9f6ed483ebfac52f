"""Photos labelled in a CSV file: one's own captions or crops, and Kaggle's copy of Flickr8k."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from cropcap.core.errors import CropcapError
from cropcap.data.examples import (
    OVERSHOOT,
    Captioned,
    Cropped,
    Dataset,
    Item,
    captioned,
    gather,
    split_by_name,
)
from cropcap.data.folders import Download
from cropcap.data.listing import list_files
from cropcap.data.photos import Photo
from cropcap.data.saved_boxes import CROPS as CROPS
from cropcap.data.saved_boxes import CropRow, SavedBoxes, has_reviews, read_crop_rows
from cropcap.data.spreadsheets import read_rows

CAPTIONS = "captions.csv"


def own_table(folder: Path, name: str) -> Path | None:
    """The file of that name at the top of the folder, in any letter case."""
    found = sorted(path for path in folder.glob("*") if path.name.lower() == name.lower() and path.is_file())
    if len(found) > 1:
        raise CropcapError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one of them.")
    return found[0] if found else None


def read_caption_table(download: Download, path: Path, name: str = "captioned photos") -> Dataset[Captioned]:
    """A row for each caption."""
    rows = [(path, line, image, text) for line, (image, text), _ in read_rows(path, ["image", "caption"])]
    photos, skipped = {}, []
    captions: dict[Path, list[str]] = defaultdict(list)
    for (_, line, _, caption), photo in zip(rows, _photos(download, rows), strict=True):
        if isinstance(example := captioned(photo, [caption], ""), str):
            skipped.append(f"{path}, line {line}: {example}")
        else:
            photos[example.photo.path] = example.photo
            captions[example.photo.path] += example.captions
    namesakes = Counter(file.name.lower() for file in photos)

    def image_id(file: Path) -> str:
        if namesakes[file.name.lower()] == 1:
            return file.name.lower()
        return (file.relative_to(path.parent) if file.is_relative_to(path.parent) else file).as_posix()

    examples = [Captioned(photo, tuple(captions[file]), image_id(file)) for file, photo in photos.items()]
    return _split(name, path, examples, skipped)


def read_crop_table(download: Download, path: Path) -> Dataset[Cropped]:
    """A row for each photo and shape, in pixels of the upright photo. Reviews of subfolders count too."""
    rows, skipped = read_crop_rows(path), []
    for table in download.namesakes(CROPS):
        if table.parent != path.parent and has_reviews(table):
            rows += [row for row in read_crop_rows(table) if row.stamp]
    examples: dict[tuple[Path, str], Cropped] = {}
    rows = _as_named_now(download, rows)
    photos = _photos(download, [(row.table, row.line, row.image, row.box) for row in rows])
    for row, photo in zip(rows, photos, strict=True):
        if row.stamp and not isinstance(photo, str) and not row.is_of(photo.path):
            photo = f"{photo.path}: the photo has changed since its box was saved"
        if isinstance(example := photo if isinstance(photo, str) else _cropped(photo, row.box), str):
            skipped.append(f"{row.place}: {example}")
        elif examples.setdefault((example.photo.path, row.shape), example) != example:
            raise CropcapError(
                f"{row.table}: line {row.line} gives {row.image} a second crop. Keep one of them."
            )
    found = _split("cropped photos", path, list(examples.values()), skipped)
    # Intervals take each test example for a photo of its own.
    return replace(found, test=list({example.photo.path: example for example in found.test}.values()))


def _as_named_now(download: Download, rows: list[CropRow]) -> list[CropRow]:
    """Reviewed rows name their photos by whole paths, and follow a photo that was renamed."""

    def key(row: CropRow) -> tuple[str, int]:
        return os.path.abspath(row.table), row.line

    files = {key(row): row.table.parent / row.image for row in rows if row.stamp}
    if not all(map(os.path.exists, files.values())):
        saved = SavedBoxes()
        for file in filter(os.path.isfile, list_files(download.folder)):
            files |= {key(row): file for row in saved.rows_of(file) if row.is_of(file)}
    return [row._replace(image=os.path.abspath(files[key(row)])) if row.stamp else row for row in rows]


def _cropped(photo: Photo, box: list[float]) -> Cropped | str:
    if not box:
        return f"{photo.path}: no crop"
    edges = list(zip(box, photo.size * 2, strict=True))
    x0, y0, x1, y1 = (min(max(edge, 0), side) for edge, side in edges)
    width, height = photo.size
    if not (
        all(-OVERSHOOT <= edge <= side + OVERSHOOT for edge, side in edges) and min(x1 - x0, y1 - y0) > 1
    ):
        return f"{photo.path}: {box} is not a box in pixels inside the photo, which is {width} x {height}"
    return Cropped(photo, (x0 / width, y0 / height, x1 / width, y1 / height))


def _photos(download: Download, rows: Sequence[tuple[Path, int, str, object]]) -> list[Photo | str]:
    """The photo that each (table, line, image, label) names, or why there is none."""
    for table, line, image, label in rows:
        if label and not image:  # the row above may be meant, or the table may have been sorted since
            raise CropcapError(f"{table}: line {line} names no photo. Put the photo's name on every row.")
    places = [f"{table}: line {line}" for table, line, _, _ in rows]
    return download.photos([image for _, _, image, _ in rows], places)


def _split(name: str, table: Path, examples: Sequence[Item], skipped: Iterable[str]) -> Dataset[Item]:
    """80/10/10 by file name. Copies of one photo go where the first of their names does."""
    first_name: dict[Photo, str] = {}
    for photo in sorted((example.photo for example in examples), key=lambda photo: photo.path.name.lower()):
        first_name.setdefault(photo, photo.path.name.lower())
    found = [(split_by_name(first_name[example.photo], 0.1, 0.1), example) for example in examples]
    return gather(name, table, [*found, *(("", cause) for cause in skipped)])
