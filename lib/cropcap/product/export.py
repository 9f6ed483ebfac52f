"""Cutting crops from the original file. libvips does it, because Pillow reads 16-bit colour as 8-bit."""

import io
import logging
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
import pyvips
from PIL import ExifTags, Image

from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic
from cropcap.data.photos import PhotoError, opened
from cropcap.product.shapes import PixelBox, Size

FORMAT_SUFFIXES = {
    "JPEG": (".jpg", ".jpeg"),
    "PNG": (".png",),
    "WEBP": (".webp",),
    "TIFF": (".tif", ".tiff"),
    "HEIF": (".heic", ".heif"),
}
QUALITY = 95

# Only these tags are copied. Others can hold a place, a serial number, or a thumbnail of what was cut away.
_MAIN_TAGS = ("Make", "Model", "DateTime", "Artist", "Copyright")
_CAMERA_TAGS = (
    "DateTimeOriginal",
    "ExposureTime",
    "FNumber",
    "ISOSpeedRatings",
    "FocalLength",
    "LensModel",
    "ColorSpace",
)

logging.getLogger("pyvips").setLevel(logging.ERROR)  # it remarks on every unusual tag


class Original:
    """A photo at full resolution and upright, decoded once for all of its crops."""

    def __init__(self, path: Path, keep_gps: bool = False) -> None:
        self.path = path
        with opened(path) as image:
            self.format = "JPEG" if image.format == "MPO" else str(image.format)
            exif, content = image.getexif(), path.read_bytes()
            self._exif = _harmless_exif(exif, keep_gps)
            self._heif: dict[str, Any] = {}
            try:
                pixels = (
                    self._load_heif(content)
                    if self.format == "HEIF"
                    else pyvips.Image.new_from_buffer(content, "")
                )
            except pyvips.Error as error:
                raise PhotoError(path, _one_line(error)) from error
            self._is_palette, self._is_bilevel = image.mode == "P", image.mode == "1"
            self._is_lossless = self.format != "WEBP" or b"VP8L" in content
            pixels = pixels.copy()
            pixels.set_type(pyvips.GValue.gint_type, "orientation", exif.get(ExifTags.Base.Orientation, 1))
        self._pixels = pixels.autorot()

    @property
    def suffix(self) -> str:
        """The file's own, unless that belongs to another format."""
        suffixes = FORMAT_SUFFIXES[self.format]
        return self.path.suffix if self.path.suffix.lower() in suffixes else suffixes[0]

    def save(self, target: Path, box: PixelBox, size: Size | None = None, overwrite: bool = False) -> None:
        """Write in the format that `target`'s suffix names."""
        kind = next((k for k, suffixes in FORMAT_SUFFIXES.items() if target.suffix.lower() in suffixes), None)
        if kind is None:
            raise CropcapError(f"{target}: name it .jpg, .png, .webp, .tif or .heic.")
        if target.exists() and target.samefile(self.path):
            raise PhotoError(self.path, "a crop never replaces its original")
        if target.exists() and not overwrite:
            raise PhotoError(self.path, f"{target} exists already, and overwriting was not asked for")
        try:
            crop = self._pixels.crop(box[0], box[1], box[2] - box[0], box[3] - box[1])
            content = self._encode(_resized(crop, size) if size else crop, kind, same_colours=size is None)
            with atomic(target) as scratch:
                scratch.write_bytes(content)
        except (pyvips.Error, OSError, ValueError, RuntimeError) as error:
            raise PhotoError(self.path, f"cannot write {target}: {_one_line(error)}") from error

    def _load_heif(self, content: bytes) -> pyvips.Image:
        file = pillow_heif.open_heif(io.BytesIO(content), convert_hdr_to_8bit=False)
        pixels = pyvips.Image.new_from_array(np.ascontiguousarray(file), interpretation="auto")
        self._heif = {key: file.info[key] for key in ("nclx_profile", "bit_depth") if key in file.info}
        if file.info.get("icc_profile"):
            pixels = pixels.copy()
            pixels.set_type(pyvips.GValue.blob_type, "icc-profile-data", file.info["icc_profile"])
        return pixels

    def _encode(self, crop: pyvips.Image, kind: str, same_colours: bool) -> bytes:
        if kind == "HEIF":
            return self._encode_heif(crop)
        crop = crop.copy()
        for name in crop.get_fields():
            if name != "icc-profile-data":
                crop.remove(name)
        if len(self._exif):  # libvips writes only the tags that it has parsed itself
            Image.new("L", (1, 1)).save(carrier := io.BytesIO(), "JPEG", exif=self._exif)
            parsed = pyvips.Image.new_from_buffer(carrier.getvalue(), "")
            for name in (name for name in parsed.get_fields() if name.startswith("exif-")):
                crop.set_type(parsed.get_typeof(name), name, parsed.get(name))
        options: dict[str, dict[str, Any]] = {
            "JPEG": {"Q": QUALITY},
            "PNG": {"palette": self._is_palette and same_colours, "dither": 0}
            | ({"bitdepth": 1} if self._is_bilevel and same_colours else {}),
            "WEBP": {"Q": QUALITY, "lossless": self._is_lossless},
            "TIFF": {"compression": "deflate"},
        }
        return crop.write_to_buffer(
            FORMAT_SUFFIXES[kind][0], keep="exif:icc" if len(self._exif) else "icc", **options[kind]
        )

    def _encode_heif(self, crop: pyvips.Image) -> bytes:
        is_deep = crop.format == "ushort"
        crop = crop.colourspace("srgb") if crop.interpretation == "cmyk" else crop
        mode = ("L", "LA", "RGB", "RGBA")[crop.bands - 1] + ";16" * is_deep
        file = pillow_heif.from_bytes(mode, (crop.width, crop.height), bytes(crop.write_to_memory()))
        file.info.update(self._heif)
        if crop.get_typeof("icc-profile-data"):
            file.info["icc_profile"] = crop.get("icc-profile-data")
        exif = self._exif.tobytes() if len(self._exif) else None
        file.save(content := io.BytesIO(), quality=80, exif=exif, bit_depth=self._heif.get("bit_depth"))
        return content.getvalue()


def _harmless_exif(exif: Image.Exif, keep_gps: bool) -> Image.Exif:
    def chosen(tags: Any, names: tuple[str, ...]) -> dict[int, Any]:
        return {
            ExifTags.Base[name]: tags[ExifTags.Base[name]] for name in names if ExifTags.Base[name] in tags
        }

    kept = Image.Exif()
    kept.update(chosen(exif, _MAIN_TAGS))
    if camera := chosen(exif.get_ifd(ExifTags.IFD.Exif), _CAMERA_TAGS):
        kept[ExifTags.IFD.Exif] = camera
    if keep_gps and (position := exif.get_ifd(ExifTags.IFD.GPSInfo)):
        kept[ExifTags.IFD.GPSInfo] = position
    return kept


def _resized(crop: pyvips.Image, size: Size) -> pyvips.Image:
    scales = {"scale": size[0] / crop.width, "vscale": size[1] / crop.height}
    if not crop.hasalpha():
        return crop.resize(scales["scale"], vscale=scales["vscale"])
    # Without this, the colour of invisible pixels would bleed into their neighbours.
    scaled = crop.premultiply().resize(scales["scale"], vscale=scales["vscale"])
    return scaled.unpremultiply().rint().cast(crop.format)


def _one_line(error: Exception) -> str:
    return getattr(error, "strerror", None) or " ".join(str(error).split())
