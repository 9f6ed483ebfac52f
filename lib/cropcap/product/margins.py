"""Letterbox bars and blank margins: bands of one colour that end at a straight edge."""

import numpy as np
from PIL import Image

from cropcap.product.shapes import PixelBox

LOOKED_AT = 800  # pixels along the longer side, at most
TOLERANCE = 10  # grey levels; compression and scanning leave a bar a little uneven
BLUR = 2  # rows over which a bar may fade into the picture
STRAIGHT = 0.6  # the share of an edge that must show. A moon's or a head's outline touches it only briefly
STRAIGHT_IN_A_PAIR = 0.2  # for bars of one thickness on opposite sides, as around a dark film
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
    depths = []
    for side, (depth, shows) in enumerate(found):
        along = shows[found[side - 1 & 1][0] : len(shows) - found[(side - 1 & 1) + 2][0]]
        is_paired = abs(depth - found[side - 2][0]) <= 1 and len(along) == len(shows)
        is_bar = depth and len(along) and along.mean() >= (STRAIGHT_IN_A_PAIR if is_paired else STRAIGHT)
        depths.append((depth + 1) * scale if is_bar else 0)  # the first row of picture is partly bar
    left, top, right, bottom = depths
    return left, top, max(left, width - right), max(top, height - bottom)


def _one_colour(rim: Image.Image) -> np.ndarray | None:
    lowest, highest = np.array(rim.getextrema()).T
    return (lowest + highest) // 2 if (highest - lowest).max() <= TOLERANCE else None


def _band(rows: np.ndarray, colour: np.ndarray | None) -> tuple[int, np.ndarray]:
    """How many of the first rows are blank, and where the picture shows just after them."""
    if colour is None:
        return 0, np.zeros(rows.shape[1], bool)
    differs = np.abs(rows - colour.astype(np.int16)).max(2) > TOLERANCE
    depth = int((differs.mean(1) > 0.004).argmax())  # a speck of dust is not picture
    # Compression rings for a few rows before a sharp edge, so the edge is where most of it first shows.
    strong = np.abs(rows[depth : depth + 8] - colour).max(2) > 4 * TOLERANCE
    depth += int(strong.any(1).argmax()) if depth else 0
    return depth, differs[min(depth + BLUR, len(rows) - 1)]
