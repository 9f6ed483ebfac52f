"""Small copies of photos, and pictures as addresses that a page can show."""

import base64
import io
from pathlib import Path

from PIL import Image

from cropcap.data.photos import open_rgb


def thumbnail(path: Path, side: int = 320) -> Image.Image:
    image = open_rgb(path, side)
    image.thumbnail((side, side))
    return image


def data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def jpeg_address(image: Image.Image) -> str:
    image.save(jpeg := io.BytesIO(), "JPEG", quality=80)
    return data_address(jpeg.getvalue(), "jpeg")
