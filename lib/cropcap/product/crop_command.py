"""`cropcap crop`: writing the crops, and a row for each."""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

from cropcap.core.errors import CropcapError
from cropcap.data.photos import PhotoError
from cropcap.product.cropper import Crop, Cropper, Result, checked_shapes
from cropcap.product.inputs import Input, find_photos
from cropcap.product.rows import Row, print_rows, remarks

Write = Callable[[Input, Crop], tuple[Path, bool]]


def crop_command(arguments: argparse.Namespace) -> int:
    ratios, sizes = (
        [part for text in given for part in text.split(",")] for given in (arguments.ratio, arguments.size)
    )
    shapes = checked_shapes(ratios, list(sizes), arguments.top)
    out = arguments.out or (None if arguments.json else Path("crops"))
    if out and out.exists() and not out.is_dir():
        raise CropcapError(f"{out} is a file. --out names the folder that the crops go in.")
    inputs = find_photos(arguments.paths, skip_crops=True)
    write = None
    if out:
        from cropcap.product.outputs import Outputs, leave_out_crops  # boxes alone do not need libvips

        leave_out_crops(inputs, out)
        write = Outputs(out, inputs, arguments.top > 1, arguments.overwrite, arguments.keep_gps).write
    cropper = Cropper(arguments.method, arguments.run, arguments.fast)

    results = zip(inputs, cropper.crop_inputs(inputs, shapes, arguments.top), strict=True)
    ranked = len(shapes) > 1 or arguments.top > 1
    rows = (list(_rows(item, result, write, ranked)) for item, result in results)
    return print_rows(
        rows, len(inputs), arguments.json, lambda row: f"{row['path']} -> {row['out']}", inputs.left_out
    )


def _rows(item: Input, result: Result, write: Write | None, ranked: bool) -> Iterator[Row]:
    where: Row = {"path": str(item.path)}
    if result.error:
        yield where | {"error": result.error}
    for crop in result.crops:
        which = {"ratio": crop.ratio, "rank": crop.rank} if ranked or crop.ratio else {}
        row = where | {"size": crop.size, "box": crop.box, "score": crop.score} | which
        row |= remarks(enlarged=crop.enlarged, dropped_frames=crop.dropped_frames)
        try:
            if write:
                target, already_done = write(item, crop)
                row |= {"out": str(target)} | remarks(already_done=already_done)
            yield row
        except PhotoError as error:
            yield where | which | {"error": error.cause}
