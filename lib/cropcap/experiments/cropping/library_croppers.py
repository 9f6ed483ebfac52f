"""Two croppers in wide use, called as their documentation shows. Both need to be told the shape."""

from pathlib import Path

import pyvips
from PIL import Image

from cropcap.core.errors import CropcapError
from cropcap.data.examples import Box

THUMBNAIL = 100  # pixels on the short side, as in smartcrop's own examples


def _thumbnail_size(ratio: float) -> tuple[int, int]:
    return round(THUMBNAIL * max(ratio, 1)), round(THUMBNAIL * max(1 / ratio, 1))


def smartcrop_box(path: Path, ratio: float) -> Box:
    try:
        from smartcrop import SmartCrop
    except ImportError as error:
        raise CropcapError("This comparison needs smartcrop: pip install smartcrop") from error
    with Image.open(path) as file:
        image = file.convert("RGB")
    crop = SmartCrop().crop(image, *_thumbnail_size(ratio))["top_crop"]
    return _as_shares(crop["x"], crop["y"], crop["width"], crop["height"], image.size)


def libvips_box(path: Path, ratio: float) -> Box:
    """What `thumbnail(crop="attention")` does, in its two steps so that the position can be read."""
    width, height = _thumbnail_size(ratio)
    header = pyvips.Image.new_from_file(str(path))
    scale = max(width / header.width, height / header.height)
    small = pyvips.Image.thumbnail(
        str(path), round(header.width * scale), height=round(header.height * scale), size="force"
    ).copy_memory()
    crop = small.smartcrop(width, height, interesting="attention")
    return _as_shares(-crop.xoffset, -crop.yoffset, width, height, (small.width, small.height))


def _as_shares(x: int, y: int, width: int, height: int, size: tuple[int, int]) -> Box:
    return x / size[0], y / size[1], min((x + width) / size[0], 1), min((y + height) / size[1], 1)
