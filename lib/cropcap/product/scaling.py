"""Scaling a crop to its size, from the whole photo or from a JPEG that was decoded smaller."""

import math
from itertools import product
from typing import NamedTuple

import pyvips

from cropcap.product.shapes import PixelBox, Size

SPARE = range(3, 9)  # pixels taken beyond each edge, for the filter to reach and to choose among


class Reduction(NamedTuple):
    shrink: int = 1
    shift: tuple[int, int] = (0, 0)  # the photo's corner, in its own pixels from the reduced picture's

    @classmethod
    def between(cls, whole: Size, reduced: Size, orientation: int) -> "Reduction":
        shrink = round(max(whole) / max(reduced))
        # The last row and column as stored may stand for fewer pixels, and turning can bring them first.
        x, y = (shrink * part - side for part, side in zip(reduced, whole, strict=True))
        return cls(shrink, (x * (orientation in (2, 3, 6, 7)), y * (orientation in (3, 4, 7, 8))))


def cut(pixels: pyvips.Image, box: PixelBox, size: Size | None, reduction: Reduction) -> pyvips.Image:
    if size and reduction.shrink > 1:
        edges = zip(box, reduction.shift * 2, strict=True)
        return _between_pixels(pixels, [(edge + shift) / reduction.shrink for edge, shift in edges], size)
    crop = pixels.crop(box[0], box[1], box[2] - box[0], box[3] - box[1])
    return _resized(crop, size) if size else crop


def _resized(crop: pyvips.Image, size: Size) -> pyvips.Image:
    scales = {"scale": size[0] / crop.width, "vscale": size[1] / crop.height}
    if not crop.hasalpha():
        return crop.resize(scales["scale"], vscale=scales["vscale"])
    # Without this, the colour of invisible pixels would bleed into their neighbours.
    scaled = crop.premultiply().resize(scales["scale"], vscale=scales["vscale"])
    return scaled.unpremultiply().rint().cast(crop.format)


def _between_pixels(pixels: pyvips.Image, box: list[float], size: Size) -> pyvips.Image:
    """libvips cuts only at whole pixels. Pillow does not, but takes twice as long as this."""
    steps = [(box[axis + 2] - box[axis]) / size[axis] for axis in (0, 1)]
    (left, right, x), (top, bottom, y) = (_span(box[axis], box[axis + 2], steps[axis]) for axis in (0, 1))
    wider = pixels.embed(-left, -top, right - left, bottom - top, extend="copy")
    return wider.reduce(*steps, gap=16).crop(x, y, *size)


def _span(start: float, stop: float, step: float) -> tuple[int, int, int]:
    """The whole pixels to reduce so that one of the result's begins at `start`, and which one that is."""

    def first(span: tuple[int, int]) -> float:  # libvips centres the result on what it is given
        return (start - sum(span) / 2) / step + int((span[1] - span[0]) / step + 0.5) / 2

    spans = product((int(start) - n for n in SPARE), (math.ceil(stop) + n for n in SPARE))
    span = min(spans, key=lambda span: abs(first(span) - round(first(span))))
    return *span, round(first(span))
