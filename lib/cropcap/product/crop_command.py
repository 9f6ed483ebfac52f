"""`cropcap crop`: naming the outputs, writing them, and a row for each."""

import argparse
import os
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from cropcap.core.errors import CropcapError
from cropcap.data.photos import PhotoError
from cropcap.product.cropper import Crop, Cropper, Result, checked_shapes
from cropcap.product.export import Original
from cropcap.product.inputs import Input, find_photos
from cropcap.product.rows import Row, print_rows


def crop_command(arguments: argparse.Namespace) -> int:
    ratios, sizes = (
        [part for text in given for part in text.split(",")] for given in (arguments.ratio, arguments.size)
    )
    shapes = checked_shapes(ratios, list(sizes), arguments.top)
    out = arguments.out or (None if arguments.json else Path("crops"))
    if out and out.exists() and not out.is_dir():
        raise CropcapError(f"{out} is a file. --out names the folder that the crops go in.")
    inputs = find_photos(arguments.paths, skip=out)
    cropper = Cropper(arguments.method, arguments.run, arguments.fast)
    writer = _Writer(out, inputs, arguments) if out else None

    results = zip(inputs, cropper.crop_inputs(inputs, shapes, arguments.top), strict=True)
    ranked = len(shapes) > 1 or arguments.top > 1
    rows = (list(_rows(item, result, writer, ranked)) for item, result in results)
    return print_rows(rows, len(inputs), arguments.json, lambda row: f"{row['path']} -> {row['out']}")


class _Writer:
    def __init__(self, folder: Path, inputs: Sequence[Input], arguments: argparse.Namespace) -> None:
        self.folder, self.arguments = folder, arguments
        self._originals = {_same_on_any_disk(item.path) for item in inputs}
        self._taken: set[str] = set()

    def write(self, item: Input, original: Original, crop: Crop) -> Path:
        label = (
            "{}x{}".format(*crop.output_size)
            if crop.output_size
            else (crop.ratio or "crop").replace(":", "x")
        )
        stem = f"{item.name.stem}_{label}" + (f"_{crop.rank}" if self.arguments.top > 1 else "")
        names = (f"{stem}{f'-{n}' if n > 1 else ''}{original.suffix}" for n in count(1))
        targets = (self.folder / item.name.parent / name for name in names)
        target = next(target for target in targets if _same_on_any_disk(target) not in self._taken)
        self._taken.add(_same_on_any_disk(target))
        if _same_on_any_disk(target) in self._originals:
            raise PhotoError(
                item.path, f"{target} is one of the inputs, and is left alone. Choose another --out"
            )
        original.save(target, crop.box, crop.output_size, self.arguments.overwrite)
        return target


def _same_on_any_disk(path: Path) -> str:
    """Some file systems take names that differ in case or in how an accent is encoded for one file."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


def _rows(item: Input, result: Result, writer: _Writer | None, ranked: bool) -> Iterator[Row]:
    where: Row = {"path": str(item.path)}
    if result.error:
        yield where | {"error": result.error}
    original = None
    for crop in result.crops:
        which = {"ratio": crop.ratio, "rank": crop.rank} if ranked or crop.ratio else {}
        row = where | {"size": crop.size, "box": crop.box, "score": crop.score} | which
        try:
            if writer:
                original = original or Original(item.path, writer.arguments.keep_gps)
                row["out"] = str(writer.write(item, original, crop))
            yield row
        except PhotoError as error:
            yield where | which | {"error": error.cause}
