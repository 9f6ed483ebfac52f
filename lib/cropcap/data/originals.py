"""A photo's own pixels, through libvips: it keeps 16-bit colour, and reads files that Pillow refuses."""

import io
import logging
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pillow_heif
import pyvips
from PIL import ExifTags, Image

from cropcap.data.formats import Refused, check_size, kinds_of
from cropcap.data.headers import Header, read_header

_LOADERS = {"JPEG": "jpeg", "PNG": "png", "WEBP": "webp", "TIFF": "tiff", "AVIF": "heif"}

logging.getLogger("pyvips").setLevel(logging.ERROR)  # it remarks on every unusual tag
pyvips.cache_set_max(0)  # no photo is loaded twice, and the cache would keep whole photos in memory


class Loaded(NamedTuple):
    pixels: pyvips.Image  # upright
    format: str
    header: Header
    coding: dict[str, Any]  # a HEIC's or an AVIF's "bit_depth" and "nclx_profile"


def load_original(content: bytes) -> Loaded | None:
    """None where neither libvips nor libheif reads the whole file."""
    for kind in kinds_of(content[:16]):
        with suppress(pyvips.Error, ValueError, RuntimeError, EOFError):
            if kind == "HEIF":
                return _heic(content)
            if kind in _LOADERS:
                return _by_libvips(content, kind)
    return None


def rescued(content: bytes) -> tuple[Image.Image, str, int] | None:
    """The upright picture in 8 bits, its format and its later frames, if all of it can be read."""
    if (loaded := load_original(content)) is None:
        return None
    pages = loaded.pixels.get("n-pages") if loaded.pixels.get_typeof("n-pages") else 1
    return to_pillow(loaded.pixels), loaded.format, pages - 1


def to_pillow(pixels: pyvips.Image) -> Image.Image:
    return Image.fromarray(
        pixels.colourspace("srgb").cast("uchar").numpy().reshape(pixels.height, pixels.width, -1)
    )


def from_pillow(image: Image.Image) -> pyvips.Image:
    profile = image.info.get("icc_profile")
    if image.mode not in ("L", "LA", "RGB", "RGBA", "CMYK", "I;16"):
        image = image.convert("RGBA" if image.has_transparency_data else "L" if image.mode == "1" else "RGB")
    return _from_array(np.asarray(image), profile, "cmyk" if image.mode == "CMYK" else "auto")


def _from_array(array: np.ndarray, profile: bytes | None, interpretation: str = "auto") -> pyvips.Image:
    pixels = pyvips.Image.new_from_array(np.ascontiguousarray(array), interpretation=interpretation).copy()
    if profile:
        pixels.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    return pixels


def _heic(content: bytes) -> Loaded:
    file = pillow_heif.open_heif(io.BytesIO(content), convert_hdr_to_8bit=False)
    check_size(*file.size)
    coding = {key: file.info[key] for key in ("nclx_profile", "bit_depth") if key in file.info}
    pixels = _from_array(np.asarray(file), file.info.get("icc_profile"))
    return Loaded(pixels, "HEIF", read_header(content, "HEIF", {}), coding)


def _by_libvips(content: bytes, kind: str) -> Loaded:
    limits = {"unlimited": True} if kind in ("JPEG", "PNG", "TIFF") else {}  # on metadata; pixels have ours
    load = getattr(pyvips.Image, f"{_LOADERS[kind]}load_buffer")
    pixels = load(content, access="sequential", fail_on="error", **limits)  # or what it cannot read is black
    check_size(pixels.width, pixels.height)
    if pixels.format not in ("uchar", "ushort") and not pixels.interpretation.startswith("lab"):
        raise Refused("its samples are signed or 32-bit; save it with 8 or 16 bits")
    blocks = {
        name: pixels.get(f"{name}-data")
        for name in ("exif", "xmp", "iptc")
        if pixels.get_typeof(f"{name}-data")
    }
    header, pixels = read_header(content, kind, blocks), pixels.copy_memory()  # decoding, which can fail
    if kind == "AVIF":  # which is turned as it is decoded
        return Loaded(pixels, kind, header, _avif_coding(content, pixels))
    if kind == "TIFF":
        pixels = _without_spare_channels(pixels, header.exif.get(ExifTags.Base.ExtraSamples, ()))
    pixels = pixels.copy()
    pixels.set_type(pyvips.GValue.gint_type, "orientation", header.orientation)
    return Loaded(pixels.autorot(), kind, header, {})


def _without_spare_channels(pixels: pyvips.Image, extras: int | tuple[int, ...]) -> pyvips.Image:
    """A TIFF says which of its extra channels is opacity. libvips takes any for it."""
    extras = extras if isinstance(extras, tuple) else (extras,)
    colours = pixels.bands - len(extras)
    if not extras or pixels.coding != "none" or colours < 1:
        return pixels
    opacity = [pixels[colours + i] for i, meaning in enumerate(extras) if meaning][:1]
    return pixels[:colours].bandjoin(opacity) if opacity else pixels[:colours]


def _avif_coding(content: bytes, pixels: pyvips.Image) -> dict[str, Any]:
    coding = {"bit_depth": pixels.get("bits-per-sample")}
    with suppress(ValueError, RuntimeError):  # this libheif cannot decode an AVIF, but it reads its header
        info = pillow_heif.open_heif(io.BytesIO(content)).info
        coding |= {key: info[key] for key in ("nclx_profile",) if key in info}
    return coding
