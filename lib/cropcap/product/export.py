"""Cutting crops from the original file."""

import os
from pathlib import Path

import pyvips
from PIL import ImageChops, ImageStat

from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic
from cropcap.data.headers import read_header
from cropcap.data.originals import Loaded, from_pillow, load_original, to_pillow
from cropcap.data.photos import PhotoError, backdrop, blaming, digest_of, read_picture
from cropcap.product import encoders
from cropcap.product.marks import Mark, short_hash
from cropcap.product.metadata import kept_metadata, resolution, time_taken
from cropcap.product.shapes import PixelBox, Size

FORMAT_SUFFIXES = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "WEBP": (".webp",),
    "TIFF": (".tif", ".tiff"),
    "HEIF": (".heic", ".heif", ".hif"),
    "AVIF": (".avif",),
}


class Original:
    """A photo at full resolution and upright, decoded once for all of its crops."""

    def __init__(self, path: Path, keep_gps: bool = False) -> None:
        self.path, self.keep_gps = path, keep_gps
        with blaming(path):
            content = path.read_bytes()
            loaded = load_original(content) or _by_pillow(path, content)
            self._pixels, self.format, self._header, self._coding, _ = loaded
            self._digest = digest_of(path)
            self._origin = short_hash(os.path.realpath(path), time_taken(self._header))
            self._is_lossless = self.format != "WEBP" or b"VP8L" in content

    @property
    def suffix(self) -> str:
        """The file's own, unless that belongs to another format. Formats that we do not write become PNG."""
        suffixes = FORMAT_SUFFIXES.get(self.format, FORMAT_SUFFIXES["PNG"])
        return self.path.suffix if self.path.suffix.lower() in suffixes else suffixes[0]

    def mark(self, box: PixelBox, size: Size | None) -> Mark:
        return Mark(self._digest, self._origin, short_hash(box, size, self.keep_gps))

    def save(self, target: Path, box: PixelBox, size: Size | None = None, overwrite: bool = False) -> None:
        """Write in the format that `target`'s suffix names."""
        kind = _kind_named_by(target)
        with blaming(self.path, f"cannot write {target}: "):
            if target.exists() and target.samefile(self.path):
                raise PhotoError(self.path, "a crop never replaces its original")
            if target.exists() and not overwrite:
                raise PhotoError(self.path, f"{target} exists already, and overwriting was not asked for")
            content = self._encoded(kind, box, size)
            with atomic(target) as scratch:
                scratch.write_bytes(content)

    def is_shown_in(self, target: Path, box: PixelBox, size: Size | None) -> bool:
        """Whether a file has the very picture that `save` would write there."""
        theirs = load_original(target.read_bytes()) if target.is_file() else None
        ours = theirs and load_original(self._encoded(_kind_named_by(target), box, size))
        if not (theirs and ours):
            return False
        a, b = (to_pillow(loaded.pixels).convert("RGB") for loaded in (ours, theirs))
        return a.size == b.size and max(ImageStat.Stat(ImageChops.difference(a, b)).mean) <= 1

    def _encoded(self, kind: str, box: PixelBox, size: Size | None) -> bytes:
        crop = self._pixels.crop(box[0], box[1], box[2] - box[0], box[3] - box[1])
        crop = _with_resolution(_resized(crop, size) if size else crop, resolution(self._header))
        kept = kept_metadata(self._header, kind, str(self.mark(box, size)), self.keep_gps)
        if kind == "TIFF":
            return encoders.encode_tiff(crop, kept)
        if crop.interpretation.startswith("lab") or (crop.interpretation == "cmyk" and kind != "JPEG"):
            crop = crop.colourspace("srgb").copy()
            crop.remove("icc-profile-data")
        if kind == "JPEG":
            return encoders.encode_jpeg(_flattened(crop) if crop.hasalpha() else crop, kept)
        if kind == "WEBP":
            return encoders.encode_webp(crop, kept, self._is_lossless)
        if kind == "PNG":
            if codes := encoders.colour_codes(self._coding):
                kept.chunks[b"cICP"] = bytes([*codes, 0, 1])
            mode = "" if size else self._header.mode  # scaling makes new colours
            depth = {"bitdepth": 1} if mode == "1" else {}
            return encoders.encode_png(crop, kept, palette=mode == "P", **depth)
        return (encoders.encode_heic if kind == "HEIF" else encoders.encode_avif)(crop, kept, self._coding)


def _by_pillow(path: Path, content: bytes) -> Loaded:
    picture = read_picture(path)
    return Loaded(from_pillow(picture.image), picture.format, read_header(content, picture.format, {}), {})


def _with_resolution(crop: pyvips.Image, dpi: tuple[float, float] | None) -> pyvips.Image:
    dpi = dpi or ((72, 72) if crop.xres == 1 else None)  # a pixel to the millimetre is libvips's "unknown"
    return crop.copy(xres=dpi[0] / 25.4, yres=dpi[1] / 25.4) if dpi else crop


def _kind_named_by(target: Path) -> str:
    for kind, suffixes in FORMAT_SUFFIXES.items():
        if target.suffix.lower() in suffixes:
            return kind
    raise CropcapError(f"{target}: name it .jpg, .png, .webp, .tif, .heic or .avif.")


def _flattened(crop: pyvips.Image) -> pyvips.Image:
    grey = backdrop(to_pillow(crop).convert("RGBA")) * (257 if crop.format == "ushort" else 1)
    return crop if crop.interpretation == "cmyk" else crop.flatten(background=[grey])


def _resized(crop: pyvips.Image, size: Size) -> pyvips.Image:
    scales = {"scale": size[0] / crop.width, "vscale": size[1] / crop.height}
    if not crop.hasalpha():
        return crop.resize(scales["scale"], vscale=scales["vscale"])
    # Without this, the colour of invisible pixels would bleed into their neighbours.
    scaled = crop.premultiply().resize(scales["scale"], vscale=scales["vscale"])
    return scaled.unpremultiply().rint().cast(crop.format)
