"""The shapes that people ask for, and boxes of those shapes in whole pixels."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from cropcap.core.errors import CropcapError

Size = tuple[int, int]
PixelBox = tuple[int, int, int, int]  # x0, y0, x1, y1, as Pillow's `crop` takes them
RatioLike = str | float | Fraction
SizeLike = str | Size

MOST_STRETCH = 100
LONGEST_SIDE = 16_000  # of an output; WebP holds no more
EXACT_TERMS = 32  # a ratio in larger numbers is met to the nearest pixel: whole multiples would cost too much
_NUMBER = r"\s*(\d{1,9}(?:\.\d{0,20})?|\.\d{1,20})\s*"


class Shape(NamedTuple):
    name: str | None = None  # the ratio as it was asked for; None leaves the shape free
    ratio: Fraction | None = None
    size: Size | None = None  # to scale the crop to


def shapes_for(ratios: Iterable[RatioLike] = (), sizes: Iterable[SizeLike] = ()) -> list[Shape]:
    """A size alone sets the ratio too. Beside ratios, it is a frame that each crop is scaled to fit."""
    shapes, frames = [_parse_ratio(ratio) for ratio in ratios], [_parse_size(size) for size in sizes]
    if shapes and frames:
        shapes = [Shape(name, r, _fitted(r, frame)) for name, r, _ in shapes if r for frame in frames]
    elif frames:
        shapes = [_parse_ratio(Fraction(*frame))._replace(size=frame) for frame in frames]
    return list({shape[1:]: shape for shape in shapes}.values()) or [Shape()]


def _parse_ratio(ratio: RatioLike) -> Shape:
    if match := re.fullmatch(rf"{_NUMBER}(?:[:x/\N{{MULTIPLICATION SIGN}}]{_NUMBER})?", str(ratio).lower()):
        width, height = match[1], match[2] or "1"
        with suppress(ZeroDivisionError):
            # 16 / 9 as a float is still 16:9.
            value = (Fraction(width) / Fraction(height)).limit_denominator(100_000)
            if 1 / value <= MOST_STRETCH and value <= MOST_STRETCH:
                simple = not match[2] and max(value.as_integer_ratio()) <= EXACT_TERMS
                return Shape("{}:{}".format(*value.as_integer_ratio() if simple else (width, height)), value)
    raise CropcapError(
        f"{ratio!r} is not a ratio. Write width:height, such as 16:9 or 1.91:1, "
        f"within 1:{MOST_STRETCH} to {MOST_STRETCH}:1."
    )


def _parse_size(size: SizeLike) -> Size:
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    match = re.fullmatch(r"\s*(\d{1,9})\s*[x\N{MULTIPLICATION SIGN}]\s*(\d{1,9})\s*", text.lower())
    if not match or not all(1 <= int(side) <= LONGEST_SIDE for side in match.groups()):
        raise CropcapError(
            f"{size!r} is not a size. Write it as 640x360, with sides of 1 to {LONGEST_SIDE} pixels."
        )
    return int(match[1]), int(match[2])


def _fitted(ratio: Fraction, frame: Size) -> Size:
    width = min(Fraction(frame[0]), frame[1] * ratio)
    return max(1, round(width)), max(1, round(width / ratio))


def to_pixels(
    box: Sequence[float], size: Size, ratio: Fraction | None = None, output: Size | None = None
) -> PixelBox:
    """The box of whole pixels, inside a photo of `size`, that is nearest to one given in shares.

    It is no smaller than `output`, if the photo has room for that.
    """
    x0, y0, x1, y1 = (share * side for share, side in zip(box, size * 2, strict=True))
    width, height = max(1, round(x1 - x0)), max(1, round(y1 - y0))
    if ratio:
        across, down = ratio.as_integer_ratio()
        most = min(size[0] // across, size[1] // down)
        if most and max(across, down) <= EXACT_TERMS:
            units = min(max(1, round((x1 - x0) / across)), most)
            width, height = units * across, units * down
        else:
            width, height = _fitted(ratio, (width, size[1]) if ratio >= 1 else (size[0], height))
    if output and (width < output[0] or height < output[1]) and output[0] <= size[0] and output[1] <= size[1]:
        width, height = output
    left = min(max(0, round((x0 + x1 - width) / 2)), size[0] - width)
    top = min(max(0, round((y0 + y1 - height) / 2)), size[1] - height)
    return left, top, left + width, top + height
