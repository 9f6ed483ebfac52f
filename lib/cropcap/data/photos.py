"""Opening photos as people have them, and knowing each by its content."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps
from torch import Tensor

from cropcap.core.errors import CropcapError

with suppress(ModuleNotFoundError):  # the GPU checks run without it
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False)

SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif"}
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "HEIF")
_UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError)


class PhotoError(CropcapError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.cause = cause


@dataclass(frozen=True)
class Photo:
    path: Path = field(compare=False)
    digest: str  # of the file's bytes
    size: tuple[int, int]  # width and height, upright
    format: str = field(default="JPEG", compare=False)

    @property
    def aspect(self) -> float:
        return self.size[0] / self.size[1]


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """A failure to decode inside the block names the file. Pillow refuses over 178 megapixels unread."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.mode in ("I", "F"):
                raise ValueError("its samples are signed or 32-bit; save it with 8 or 16 bits")
            yield image
    except Image.UnidentifiedImageError as error:
        raise PhotoError(path, "not a readable JPEG, PNG, WebP, TIFF or HEIC photo") from error
    except _UNREADABLE as error:
        raise PhotoError(path, getattr(error, "strerror", None) or str(error).strip()) from error


def decode(path: Path, at_least: int | None = None) -> tuple[Image.Image, tuple[int, int]]:
    """The upright photo in 8-bit RGB, and its full size. `at_least` lets a large JPEG decode smaller."""
    with opened(path) as image:
        width, height = image.size
        reduced = at_least and image.draft("RGB", (at_least, at_least))
        if reduced and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
            width, height = height, width
        ImageOps.exif_transpose(image, in_place=True)
        return plain_rgb(image), (width, height) if reduced else image.size


def plain_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # `convert` would clip these at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def identify(path: Path) -> Photo:
    """Hash a photo and check that it decodes."""
    with opened(path) as image, path.open("rb") as file:
        digest, kind = hashlib.file_digest(file, "sha256").hexdigest()[:16], image.format or ""
    return Photo(path, digest, decode(path, 1)[1], kind)  # the smallest decode still meets a truncation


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
    return decode(path, at_least)[0]


def squashed(image: Image.Image, size: int) -> np.ndarray:
    """[size, size, 3] uint8: both papers take a photo as a square, whatever its shape."""
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3))


def load_pixels(photos: Sequence[Photo], size: int) -> Tensor:
    """[B, size, size, 3] uint8."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        squares = pool.map(lambda photo: squashed(open_rgb(photo.path, size), size), photos)
        return torch.from_numpy(np.stack(list(squares)))


def to_unit_range(pixels: Tensor) -> Tensor:
    """[B, H, W, 3] in 0..255 -> [B, 3, H, W] in 0..1."""
    return pixels.permute(0, 3, 1, 2).float() / 255
