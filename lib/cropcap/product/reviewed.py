"""Putting the boxes that a person saved with `cropcap review` in place of the model's."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import groupby
from pathlib import Path

from cropcap.core.errors import CropcapError
from cropcap.data.saved_boxes import CropRow, SavedBoxes, shape_name
from cropcap.product.cropper import Crop, Result
from cropcap.product.shapes import PixelBox, Size, shapes_for


def as_reviewed(results: Iterable[Result]) -> Iterator[Result]:
    """A saved box takes first place among the crops of its shape. One that no longer fits is reported."""
    saved = SavedBoxes()
    for result in results:
        try:
            if result.crops and (rows := saved.rows_of(result.path)):
                by_shape = groupby(result.crops, lambda crop: (crop.ratio, crop.output_size))
                crops = [crop for _, some in by_shape for crop in _led_by(rows, result.path, list(some))]
                result = result._replace(crops=crops)
        except CropcapError as error:
            result = result._replace(crops=[], error=str(error))
        yield result


def saved_box(
    rows: Sequence[CropRow], photo: Path, size: Size, ratio: Fraction | None
) -> tuple[PixelBox | None, str]:
    """The saved box if it lies in the photo and has the shape, and why it is not to be used, if so."""
    rows = [row for row in rows if row.shape == shape_name(ratio) and row.box]
    if not rows:
        return None, ""
    row = next((row for row in rows if row.is_of(photo)), rows[0])
    x0, y0, x1, y1 = row.box
    fits = 0 <= x0 <= x1 - 1 < size[0] >= x1 and 0 <= y0 <= y1 - 1 < size[1] >= y1
    if fits and ratio:  # to the nearest pixel
        fits = abs(x1 - x0 - (y1 - y0) * ratio) <= max(1.0, float(ratio))
    box = (int(x0), int(y0), int(x1), int(y1)) if fits else None
    if not row.is_of(photo):
        return box, "the photo has changed since its box was saved"
    return box, "" if box else f"the box in {row.place} is outside the photo, or not of its shape"


def _led_by(rows: Sequence[CropRow], photo: Path, crops: list[Crop]) -> list[Crop]:
    best = crops[0]
    box, objection = saved_box(rows, photo, best.size, shapes_for(filter(None, [best.ratio]))[0].ratio)
    if objection:
        logging.getLogger(__name__).warning(
            "%s: %s, so the model's %s is used. Review it again.", photo, objection, best.ratio or "crop"
        )
    if objection or box is None:
        return crops
    chosen = [replace(best, box=box, reviewed=True, doubt=0.0), *(crop for crop in crops if crop.box != box)]
    return [replace(crop, rank=rank) for rank, crop in enumerate(chosen[: len(crops)], start=1)]
