"""Opening photos as people have them, and knowing each by its content."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps
from torch import Tensor

from cropcap.errors import CropcapError

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp"}
_UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


@dataclass(frozen=True)
class Photo:
    path: Path = field(compare=False)
    digest: str  # of the file's bytes
    size: tuple[int, int]  # width and height, upright
    format: str = field(default="JPEG", compare=False)

    @property
    def aspect(self) -> float:
        return self.size[0] / self.size[1]


def identify(path: Path) -> Photo:
    """Hash a photo and check that it decodes."""
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
            with Image.open(file) as image:
                (width, height), kind = image.size, image.format or ""
                image.draft("L", (1, 1))  # an eighth-size decode is enough to meet a truncation
                image.load()
                if kind == "TIFF":  # Pillow turns these upright as it loads them
                    width, height = image.size
                sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    except _UNREADABLE as error:
        raise CropcapError(f"{path}: {_cause(error)}") from error
    return Photo(path, digest, (height, width) if sideways else (width, height), kind)


def identify_all(paths: Sequence[Path]) -> list[Photo | str]:
    """Each path's photo, or the reason why it cannot be used."""

    def attempt(path: Path) -> Photo | str:
        try:
            return identify(path)
        except CropcapError as error:
            return str(error)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(attempt, paths))


def open_rgb(path: Path, at_least: int | None = None) -> Image.Image:
    """The upright photo in 8-bit RGB. `at_least` lets a large JPEG decode at a reduced size."""
    try:
        with Image.open(path) as file:
            if at_least:
                file.draft("RGB", (at_least, at_least))
            image = ImageOps.exif_transpose(file)
    except _UNREADABLE as error:
        raise CropcapError(f"{path}: {_cause(error)}") from error
    if image.mode.startswith("I;16"):  # `convert` would clip these at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def load_pixels(photos: Sequence[Photo], size: int) -> Tensor:
    """The photos squashed to squares, as both papers take them: [B, size, size, 3] uint8."""

    def load(photo: Photo) -> np.ndarray:
        return np.asarray(open_rgb(photo.path, size).resize((size, size), Image.Resampling.BICUBIC))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return torch.from_numpy(np.stack(list(pool.map(load, photos))))


def to_unit_range(pixels: Tensor) -> Tensor:
    """[B, H, W, 3] in 0..255 -> [B, 3, H, W] in 0..1."""
    return pixels.permute(0, 3, 1, 2).float() / 255


def _cause(error: Exception) -> str:
    if isinstance(error, Image.UnidentifiedImageError):
        return "not an image"
    return getattr(error, "strerror", None) or str(error)
