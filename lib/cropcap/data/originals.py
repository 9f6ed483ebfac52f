"""A photo's own pixels, through libvips: it keeps 16-bit colour, and reads files that Pillow refuses."""

import io
import logging
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pillow_heif
import pyvips
from PIL import ExifTags, Image

from cropcap.data.formats import TOO_DEEP, Refused, check_size, kinds_of
from cropcap.data.headers import Header, read_header

_LOADERS = {"JPEG": "jpeg", "PNG": "png", "WEBP": "webp", "TIFF": "tiff", "AVIF": "heif"}

logging.getLogger("pyvips").setLevel(logging.ERROR)  # it remarks on every unusual tag
pyvips.cache_set_max(0)  # no photo is loaded twice, and the cache would keep whole photos in memory


class Loaded(NamedTuple):
    pixels: pyvips.Image  # upright, with no metadata but a colour profile and a resolution
    format: str
    header: Header
    coding: dict[str, Any]  # a HEIC's or an AVIF's "bit_depth" and "nclx_profile"
    pages: int = 1


def load_original(content: bytes, decoded: Image.Image | None = None) -> Loaded | None:
    """None where neither libvips nor libheif reads the whole file.

    `decoded` is Pillow's upright picture. It serves if it has lost nothing, such as half of 16 bits.
    """
    for kind in kinds_of(content[:16]):
        with suppress(pyvips.Error, ValueError, RuntimeError, EOFError):
            if kind == "HEIF":
                return _heic(content, decoded)
            if kind in _LOADERS:
                return _by_libvips(content, kind, decoded)
    return None


def rescued(content: bytes) -> tuple[Image.Image, str, int] | None:
    """The upright picture in 8 bits, its format and its later frames, if all of it can be read."""
    if (loaded := load_original(content)) is None:
        return None
    return to_pillow(loaded.pixels), loaded.format, loaded.pages - 1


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
    pixels = pyvips.Image.new_from_array(np.ascontiguousarray(array), interpretation=interpretation)
    return _with_profile(pixels, profile)


def _heic(content: bytes, decoded: Image.Image | None) -> Loaded:
    file = pillow_heif.open_heif(io.BytesIO(content), convert_hdr_to_8bit=False)
    check_size(*file.size)
    coding = {key: file.info[key] for key in ("nclx_profile", "bit_depth") if key in file.info}
    source = decoded if decoded and decoded.mode == file.mode and coding.get("bit_depth") == 8 else file
    pixels = _from_array(np.asarray(source), file.info.get("icc_profile"))
    return Loaded(pixels, "HEIF", read_header(content, "HEIF", {}), coding)


def _by_libvips(content: bytes, kind: str, decoded: Image.Image | None) -> Loaded:
    limits = {"unlimited": True} if kind in ("JPEG", "PNG", "TIFF") else {}  # on metadata; pixels have ours
    load = getattr(pyvips.Image, f"{_LOADERS[kind]}load_buffer")
    file = load(content, access="sequential", fail_on="error", **limits)  # or what it cannot read is black
    check_size(file.width, file.height)
    if file.format not in ("uchar", "ushort") and not file.interpretation.startswith("lab"):
        raise Refused(TOO_DEEP)
    header = read_header(
        content, kind, {name: _field(file, f"{name}-data") for name in ("exif", "xmp", "iptc")}
    )
    tags = header.exif if kind == "TIFF" else Image.Exif()
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 6 and tags.get(ExifTags.Base.Compression) != 7:
        raise ValueError("libvips takes YCbCr for RGB, unless it is compressed as JPEG")
    coding, pages = (_avif_coding(content, file), 1) if kind == "AVIF" else ({}, _field(file, "n-pages") or 1)
    file = _without_spare_channels(file, tags.get(ExifTags.Base.ExtraSamples, ()))
    if decoded and _has_all_of(file, decoded):
        return Loaded(_described_as(file, from_pillow(decoded)), kind, header, coding, pages)
    # A new image, without the metadata that libvips would write again of its own accord.
    memory = file.write_to_memory()
    pixels = _described_as(
        file, pyvips.Image.new_from_memory(memory, file.width, file.height, file.bands, file.format)
    )
    if kind != "AVIF":  # which is turned as it is decoded
        pixels.set_type(pyvips.GValue.gint_type, "orientation", header.orientation)
        pixels = pixels.autorot()
    return Loaded(pixels, kind, header, coding, pages)


def _has_all_of(file: pyvips.Image, decoded: Image.Image) -> bool:
    mode = "RGBA" if decoded.has_transparency_data else "RGB"
    mode = mode if decoded.mode == "P" else decoded.mode
    interpretation = {"L": "b-w", "LA": "b-w", "RGB": "srgb", "RGBA": "srgb"}.get(mode)
    return (file.format, file.interpretation, file.bands) == ("uchar", interpretation, len(mode))


def _described_as(model: pyvips.Image, pixels: pyvips.Image) -> pyvips.Image:
    """The pixels, with the colour space, profile and resolution of `model`."""
    described = pixels.copy(
        **{name: model.get(name) for name in ("interpretation", "coding", "xres", "yres")}
    )
    described.remove("icc-profile-data")
    return _with_profile(described, _field(model, "icc-profile-data"))


def _with_profile(pixels: pyvips.Image, profile: bytes | None) -> pyvips.Image:
    pixels = pixels.copy()
    if profile and profile[16:20] != b"Lab ":  # Lab needs none, and may be written as RGB
        pixels.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    return pixels


def _field(file: pyvips.Image, name: str) -> Any:
    return file.get(name) if file.get_typeof(name) else None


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
