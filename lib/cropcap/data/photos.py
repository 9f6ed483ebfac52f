"""Opening photos as people have them, and knowing each by its content."""

import hashlib
import stat
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import torch
from PIL import ExifTags, Image, ImageStat
from torch import Tensor

from cropcap.core.errors import CropcapError
from cropcap.data.formats import SUFFIXES as SUFFIXES
from cropcap.data.formats import (
    TOO_DEEP,
    Refused,
    later_frames,
    looks_filled_in,
    open_image,
    orientation_of,
    whole_jpeg,
)

_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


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


class Picture(NamedTuple):
    image: Image.Image  # upright, with its transparency
    size: tuple[int, int]  # at full resolution, upright
    format: str
    later_frames: int = 0


@contextmanager
def blaming(path: Path, doing: str = "") -> Iterator[None]:
    """Whatever goes wrong inside the block is this file's own error. Decoders raise every kind."""
    try:
        yield
    except PhotoError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise PhotoError(path, doing + cause) from error


def read_picture(path: Path, at_least: int | None = None) -> Picture:
    """The first frame. `at_least` lets a large JPEG decode smaller."""
    with blaming(path):
        if not stat.S_ISREG(path.stat().st_mode):  # reading a pipe would wait for ever
            raise Refused("not a file")
        with path.open("rb") as file:
            try:
                return _by_pillow(file, at_least)
            except Refused:
                raise
            except Exception:
                from cropcap.data.originals import rescued  # the GPU checks run without libvips

                if found := rescued(path.read_bytes()):
                    return Picture(found[0], found[0].size, *found[1:])
                raise


def _by_pillow(file: IO[bytes], at_least: int | None) -> Picture:
    image: Image.Image = open_image(file)
    kind, size, tags = str(image.format), image.size, getattr(image, "tag_v2", {})
    if tags.get(ExifTags.Base.NewSubfileType) == 1 and ExifTags.Base.SubIFDs in tags:
        raise Refused("a camera's raw file, of which only the preview can be read; develop it first")
    if image.mode == "F" or (image.mode == "I" and kind != "PPM"):
        raise Refused(TOO_DEEP)
    reduced = at_least and image.draft("RGB", (at_least, at_least))
    image = _complete(image, file) if kind in ("JPEG", "MPO") else image
    image.load()
    size = image.size if not reduced else size[::-1] if orientation_of(image) > 4 else size
    first = upright(image)
    if getattr(image, "is_animated", False):
        first = first.copy()  # counting the frames moves on from this one
    return Picture(first, size if reduced else first.size, kind, later_frames(image))


def _complete(jpeg: Image.Image, file: IO[bytes]) -> Image.Image:
    with suppress(OSError):
        if not looks_filled_in(jpeg):
            return jpeg
    file.seek(0)
    if (whole := whole_jpeg(file.read())) is None:
        raise Refused("the file is truncated or damaged: part of the picture is missing")
    return whole


def upright(image: Image.Image) -> Image.Image:
    """The picture as it is meant to be seen: turned, and with 16-bit grey running from black to white."""
    tags = getattr(image, "tag_v2", {})
    image.load()  # which turns a TIFF
    turn = _TO_UPRIGHT.get(orientation_of(image))
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
        bits = tags.get(ExifTags.Base.BitsPerSample, (16,))[0]
        grey, info = np.asarray(image).astype(np.uint16) << (16 - bits), image.info
        image = Image.fromarray(~grey if tags.get(ExifTags.Base.PhotometricInterpretation) == 0 else grey)
        image.info = info
    return image if turn is None else image.transpose(turn)


def decode(path: Path, at_least: int | None = None) -> tuple[Image.Image, tuple[int, int]]:
    """The upright photo in 8-bit RGB, and its full size."""
    picture = read_picture(path, at_least)
    with blaming(path):
        return plain_rgb(picture.image), picture.size


def plain_rgb(image: Image.Image) -> Image.Image:
    return flattened(image)[0].copy()  # which is no longer tied to its file


def flattened(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """The picture in 8-bit RGB on a backdrop that it shows against, and its opacity if it is not solid."""
    if image.mode.startswith("I;16"):  # `convert` would clip these at 255
        grey, clear = np.asarray(image), image.info.get("transparency")
        image = Image.fromarray((grey >> 8).astype(np.uint8))
        if clear is not None:
            image.putalpha(Image.fromarray(grey != clear))
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB"), None
    image = image.convert("RGBA")
    opacity = image.getchannel("A")
    if opacity.getextrema() == (255, 255):
        return image.convert("RGB"), None
    behind = Image.new("RGBA", image.size, (backdrop(image),) * 3)
    return Image.alpha_composite(behind, image).convert("RGB"), opacity


def backdrop(image: Image.Image) -> int:
    """The grey to put behind an RGBA picture: white, unless the picture would vanish into it."""
    with suppress(ZeroDivisionError):
        if min(ImageStat.Stat(image, image.getchannel("A")).mean[:3]) > 230:
            return 128
    return 255


def identify(path: Path) -> Photo:
    """Hash a photo and check that it decodes."""
    picture = read_picture(path, 1)  # the smallest decode still meets a truncation
    return Photo(path, digest_of(path), picture.size, picture.format)


def digest_of(path: Path) -> str:
    with blaming(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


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
