"""Cutting crops from the original file."""

import math
import os
from pathlib import Path

import pyvips
from PIL import ImageChops, ImageStat

from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic
from cropcap.data.headers import read_header
from cropcap.data.originals import Loaded, from_pillow, load_original, to_pillow
from cropcap.data.photo_file import PhotoFile, most_shrink
from cropcap.data.photos import PhotoError, Picture, backdrop, blaming, digest_of, read_picture
from cropcap.product import encoders
from cropcap.product.marks import Mark, short_hash
from cropcap.product.metadata import kept_metadata, resolution, time_taken
from cropcap.product.scaling import Reduction, cut
from cropcap.product.shapes import PixelBox, Size

FORMAT_SUFFIXES = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "WEBP": (".webp",),
    "TIFF": (".tif", ".tiff"),
    "HEIF": (".heic", ".heif", ".hif"),
    "AVIF": (".avif",),
}
LOSSY = ("JPEG", "WEBP", "HEIF", "AVIF")
# Pixels of a reduced JPEG for each of the output's. From the first, reducing costs less than quality 95 does.
LEAST_TO_REUSE, LEAST_TO_DECODE = 1.1, 1.5
_SRGB_PRIMARIES, _P3, _SDR_CURVES = (
    (1, 5, 6, 7),
    12,
    (1, 4, 6, 7, 13, 14, 15),
)  # near enough, in H.273's codes


class Original:
    """A photo, upright, from which all of its crops are cut. What a `PhotoFile` has decoded is used again."""

    def __init__(self, photo: Path | PhotoFile, keep_gps: bool = False, quality: int | None = None) -> None:
        file = photo if isinstance(photo, PhotoFile) else PhotoFile(photo)
        self.path, self.keep_gps, self.quality = file.path, keep_gps, checked_quality(quality)
        with blaming(self.path):
            self._content, self._digest = self.path.read_bytes(), digest_of(self.path)
            self._load(file.sharpest())
            self._origin = short_hash(os.path.realpath(self.path), time_taken(self._header))

    def _load(self, picture: Picture | None) -> None:
        if picture and picture.size != picture.image.size and picture.image.mode != "CMYK":
            loaded = self._by_pillow(picture._replace(format="JPEG"))
            self._reduction = Reduction.between(picture.size, picture.image.size, loaded.header.orientation)
        else:
            whole = picture if picture and picture.size == picture.image.size else None
            loaded = load_original(self._content, whole.image if whole else None) or self._by_pillow(whole)
            self._reduction = Reduction()
        self._pixels, self.format, self._header, coding, _ = loaded
        self._coding = encoders.stated_colours(coding, self._header)
        self.bytes_held = len(self._content) + math.prod(map(self._pixels.get, ("width", "height", "bands")))

    def _by_pillow(self, picture: Picture | None) -> Loaded:
        image, _, kind, _ = picture or read_picture(self.path)
        return Loaded(from_pillow(image), kind, read_header(self._content, kind, {}), {})

    def suffix(self, kind: str | None = None) -> str:
        """The file's own, unless that belongs to another format. Formats that we do not write become PNG."""
        suffixes = FORMAT_SUFFIXES.get(kind or self.format, FORMAT_SUFFIXES["PNG"])
        return self.path.suffix if self.path.suffix.lower() in suffixes else suffixes[0]

    def mark(self, box: PixelBox, size: Size | None, kind: str) -> Mark:
        quality = [self.quality] if self.quality and kind in LOSSY else []  # so older marks still hold
        return Mark(self._digest, self._origin, short_hash(box, size, self.keep_gps, *quality))

    def save(self, target: Path, box: PixelBox, size: Size | None = None, overwrite: bool = False) -> None:
        """Write in the format that `target`'s suffix names."""
        kind = kind_named_by(target)
        with blaming(self.path, f"cannot write {target}: "):
            if target.exists() and target.samefile(self.path):
                raise PhotoError(self.path, "a crop never replaces its original")
            if target.exists() and not overwrite:
                raise PhotoError(self.path, f"{target} exists already, and overwriting was not asked for")
            content = self._encoded(kind, box, size)
            with atomic(target) as scratch:
                scratch.write_bytes(content)

    def is_shown_in(self, target: Path, box: PixelBox, size: Size | None) -> bool:
        """Whether a file has the very picture that cropcap 0.2 would have written there."""
        theirs = load_original(target.read_bytes()) if target.is_file() else None
        ours = theirs and load_original(Original(self.path)._encoded(kind_named_by(target), box, size))
        if not (theirs and ours):
            return False
        a, b = (to_pillow(loaded.pixels).convert("RGB") for loaded in (ours, theirs))
        return a.size == b.size and max(ImageStat.Stat(ImageChops.difference(a, b)).mean) <= 1

    def _cut(self, box: PixelBox, size: Size | None) -> pyvips.Image:
        room = min((box[2] - box[0]) / size[0], (box[3] - box[1]) / size[1]) if size else 1
        if self._reduction.shrink > max(1, room / LEAST_TO_REUSE):
            shrink = most_shrink(room / LEAST_TO_DECODE)
            self._load(PhotoFile(self.path).decoded(shrink) if shrink > 1 else None)
        return cut(self._pixels, box, size, self._reduction)

    def _encoded(self, kind: str, box: PixelBox, size: Size | None) -> bytes:
        crop = _with_resolution(self._cut(box, size), resolution(self._header))
        kept = kept_metadata(self._header, kind, str(self.mark(box, size, kind)), self.keep_gps)
        codes = encoders.colour_codes(self._coding)
        if codes and kind in ("JPEG", "WEBP", "TIFF") and not crop.get_typeof("icc-profile-data"):
            crop = _with_profile_for(crop, *codes)
        if kind == "TIFF":
            return encoders.encode_tiff(crop, kept)
        stays_cmyk = kind == self.format == "JPEG"
        if crop.interpretation.startswith("lab") or (crop.interpretation == "cmyk" and not stays_cmyk):
            crop = crop.colourspace("srgb").copy()
            crop.remove("icc-profile-data")
        if kind == "JPEG":
            return encoders.encode_jpeg(_flattened(crop) if crop.hasalpha() else crop, kept, self.quality)
        if kind == "WEBP":
            is_lossless = b"VP8L" in self._content if self.format == "WEBP" else self.format not in LOSSY
            return encoders.encode_webp(crop, kept, self.quality, is_lossless)
        if kind == "PNG":
            if codes:
                kept.chunks.setdefault(b"cICP", bytes([*codes, 0, 1]))
            mode = "" if size else self._header.mode  # scaling makes new colours
            depth = {"bitdepth": 1} if mode == "1" else {}
            return encoders.encode_png(crop, kept, palette=mode == "P", **depth)
        encode = encoders.encode_heic if kind == "HEIF" else encoders.encode_avif
        return encode(crop, kept, self.quality, self._coding)


def checked_quality(quality: int | None) -> int | None:
    if quality is not None and not (type(quality) is int and 1 <= quality <= 100):
        raise CropcapError(f"quality cannot be {quality!r}. Give a whole number from 1 to 100.")
    return quality


def _with_profile_for(crop: pyvips.Image, primaries: int, curve: int) -> pyvips.Image:
    """For a format that has no place for colour codes. Without them the colours would be shown wrong."""
    if curve not in _SDR_CURVES or primaries not in (*_SRGB_PRIMARIES, _P3):
        raise ValueError("this format cannot hold the photo's HDR or wide-gamut colours; choose AVIF or PNG")
    if primaries == _P3 and crop.bands >= 3:
        crop = crop.copy()
        crop.set_type(pyvips.GValue.blob_type, "icc-profile-data", pyvips.Image.profile_load("p3"))
    return crop


def _with_resolution(crop: pyvips.Image, dpi: tuple[float, float] | None) -> pyvips.Image:
    dpi = dpi or ((72, 72) if crop.xres == 1 else None)  # a pixel to the millimetre is libvips's "unknown"
    return crop.copy(xres=dpi[0] / 25.4, yres=dpi[1] / 25.4) if dpi else crop


def kind_named_by(target: Path) -> str:
    for kind, suffixes in FORMAT_SUFFIXES.items():
        if target.suffix.lower() in suffixes:
            return kind
    raise CropcapError(f"{target}: name it .jpg, .png, .webp, .tif, .heic or .avif.")


def _flattened(crop: pyvips.Image) -> pyvips.Image:
    grey = backdrop(to_pillow(crop).convert("RGBA")) * (257 if crop.format == "ushort" else 1)
    return crop if crop.interpretation == "cmyk" else crop.flatten(background=[grey])
