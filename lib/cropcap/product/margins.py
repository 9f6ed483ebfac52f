"""Letterbox bars and blank margins: bands of one colour that end at a straight edge."""

from functools import reduce

import numpy as np
from PIL import Image

from cropcap.product.shapes import PixelBox

LOOKED_AT = 800  # pixels along the longer side, at most
TOLERANCE = 10  # grey levels; compression and scanning leave a bar a little uneven
BLUR = 2  # rows over which a bar may fade into the picture
RINGING = 8  # rows: a JPEG's block
# The share of an edge along which the picture must show. A moon's or a head's outline touches it briefly.
ALONE = 0.97
FACING = 0.5  # with a bar on the opposite side
TWIN = 0.2  # and of the same thickness, as around a dark film
LEAST_PICTURE = 0.12  # of the area. A smaller rectangle is a thing on a plain background


def inside_margins(image: Image.Image) -> PixelBox:
    """The part of an RGB image that is picture."""
    width, height = image.size
    box = (0, 0, width, height)
    for _ in range(2):  # a letterboxed frame may lie on a page
        x0, y0, x1, y1 = _inside(image if box == (0, 0, width, height) else image.crop(box))
        if (x1 - x0, y1 - y0) == (box[2] - box[0], box[3] - box[1]):
            break
        if (x1 - x0) * (y1 - y0) < LEAST_PICTURE * width * height:
            break
        box = (box[0] + x0, box[1] + y0, box[0] + x1, box[1] + y1)
    return box


def _inside(image: Image.Image) -> PixelBox:
    width, height = image.size
    rims = [
        (0, 0, 1, height),
        (0, 0, width, 1),
        (width - 1, 0, width, height),
        (0, height - 1, width, height),
    ]
    colours = [_one_colour(image.crop(rim)) for rim in rims]
    if min(width, height) < 8 * BLUR or all(colour is None for colour in colours):
        return 0, 0, width, height

    scale = -(-max(width, height) // LOOKED_AT)
    pixels = np.asarray(image.reduce(scale), np.int16)
    # Each side is turned to the top, in the order left, top, right, bottom.
    views = [pixels.swapaxes(0, 1), pixels, pixels.swapaxes(0, 1)[::-1], pixels[::-1]]
    found = [_band(view, colour) for view, colour in zip(views, colours, strict=True)]
    depths = [depth for depth, _ in found]

    def is_bar(side: int) -> bool:
        shows, beside, opposite = found[side][1], 1 - side % 2, depths[side - 2]
        along = shows[depths[beside] : len(shows) - depths[beside + 2]]
        is_twin = abs(depths[side] - opposite) <= 1 and len(along) == len(shows)
        return len(along) > 0 and along.mean() >= (TWIN if is_twin else FACING if opposite else ALONE)

    for _ in depths:  # once a band is known as picture, the others are judged again
        depths = [depth if depth and is_bar(side) else 0 for side, depth in enumerate(depths)]
    # The first row of picture is partly bar.
    left, top, right, bottom = ((depth + 1) * scale if depth else 0 for depth in depths)
    return left, top, max(left, width - right), max(top, height - bottom)


def _one_colour(rim: Image.Image) -> np.ndarray | None:
    lowest, highest = np.array(rim.getextrema()).T
    return (lowest + highest) // 2 if (highest - lowest).max() <= TOLERANCE else None


def _band(rows: np.ndarray, colour: np.ndarray | None) -> tuple[int, np.ndarray]:
    """How many of the first rows are blank, and where the picture shows just after them."""
    if colour is None:
        return 0, np.zeros(rows.shape[1], bool)
    # Channel by channel, which is many times faster than a maximum along the last axis.
    apart = reduce(np.maximum, (np.abs(rows[..., c] - np.int16(colour[c])) for c in range(3)))
    depth = int(((apart > TOLERANCE).mean(1) > 0.004).argmax())  # a speck of dust is not picture
    if depth:  # compression rings for a few rows before an edge
        depth += int(np.diff(apart[depth - 1 : depth + RINGING].mean(1)).argmax())
    before, after = apart[max(depth - BLUR, 0)], apart[min(depth + BLUR - 1, len(rows) - 1)]
    return depth, after - before > TOLERANCE  # a sky fades; a bar ends at once
