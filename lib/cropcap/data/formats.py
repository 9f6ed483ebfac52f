"""The kinds of photo file that are read, and opening one with Pillow."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from typing import IO

from PIL import ExifTags, Image, ImageFile, ImageSequence

# Pillow's name for each kind, and its plugin. Those that it hands to other programs are not read.
_PLUGINS = {
    "JPEG": "Jpeg", "PNG": "Png", "WEBP": "WebP", "TIFF": "Tiff", "AVIF": "Avif", "HEIF": None, "GIF": "Gif",
    "BMP": "Bmp", "DIB": "Bmp", "JPEG2000": "Jpeg2K", "PPM": "Ppm", "PSD": "Psd", "QOI": "Qoi", "DDS": "Dds",
    "ICO": "Ico", "PCX": "Pcx", "SGI": "Sgi", "SUN": "Sun", "TGA": "Tga",
}  # fmt: skip
for _plugin in filter(None, _PLUGINS.values()):
    with suppress(ModuleNotFoundError):  # the GPU checks may meet an older Pillow
        import_module(f"PIL.{_plugin}ImagePlugin")
with suppress(ModuleNotFoundError):  # and run without this
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False)

SUFFIXES = {suffix for suffix, kind in Image.EXTENSION.items() if kind in _PLUGINS}
SUFFIXES |= {".mpo", ".jif", ".jfi", ".pjp", ".pjpeg"}  # more names for a JPEG
MOST_PIXELS = 220_000_000  # a "200 megapixel" phone takes up to 201.3
TOO_DEEP = "its samples are signed or 32-bit; save it with 8 or 16 bits"


class Refused(Exception):
    """A photo that no decoder should go on to try."""


def kinds_of(start: bytes) -> Iterator[str]:
    """The kinds that a file with these first 16 bytes may be."""
    for kind in filter(Image.OPEN.__contains__, _PLUGINS):
        accepts = Image.OPEN[kind][1]
        if accepts is None or accepts(start.ljust(16)) is True:
            yield kind


def open_image(file: IO[bytes]) -> ImageFile.ImageFile:
    """`Image.open` with our limit on pixels. Pillow's own is one setting for the whole program."""
    file.seek(0)
    for kind in kinds_of(file.read(16)):
        file.seek(0)
        try:
            image = Image.OPEN[kind][0](file, "")
        except Exception:  # a plugin's way of saying that it cannot
            continue
        check_size(*image.size)
        return image
    raise ValueError("not a readable photo: it is damaged, or not JPEG, PNG, WebP, TIFF, HEIC or the like")


def check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise Refused(
            f"{width}x{height} is more than {MOST_PIXELS // 10**6} megapixels; make it smaller first"
        )


def orientation_of(image: Image.Image) -> int:
    """EXIF's 1 to 8. A tag that cannot be read leaves the photo as it is stored."""
    with suppress(Exception):
        return range(9).index(image.getexif()[ExifTags.Base.Orientation]) or 1
    return 1


def later_frames(image: Image.Image) -> int:
    """Frames or pages after the first, not counting previews, depth maps or layers. May seek."""
    with suppress(Exception):
        if image.format == "MPO":
            entries = getattr(image, "mpinfo")[0xB002][1:]  # noqa: B009
            return sum(entry["Attribute"]["MPType"].startswith("Multi-Frame") for entry in entries)
        if image.format == "TIFF":
            kinds = [
                page.getexif().get(ExifTags.Base.NewSubfileType, 0) for page in ImageSequence.Iterator(image)
            ]
            return sum(not kind & 0b101 for kind in kinds[1:])  # neither a reduced copy nor a mask
        if image.format != "PSD":
            return getattr(image, "n_frames", 1) - 1
    return 0


def looks_filled_in(jpeg: Image.Image) -> bool:
    """Where a JPEG's end marker comes too early, the decoder paints the rest middle grey without a word."""
    return jpeg.getpixel((-1, -1)) in (128, (128, 128, 128))


def whole_jpeg(content: bytes) -> Image.Image | None:
    """The picture in a JPEG, with or without its end marker, if none of it is missing."""
    data = content.removesuffix(b"\xff\xd9").removesuffix(b"\xff")
    with suppress(OSError):
        one, other = (
            open_image(io.BytesIO(data + filler * 512 + b"\xff\xd9")) for filler in (b"\0", b"\xb6")
        )
        # A decoder that runs out of picture goes on into the filler, and so the two differ.
        if _has_every_scan(data, one) and one.tobytes() == other.tobytes():
            return one
    return None


def _has_every_scan(data: bytes, image: Image.Image) -> bool:
    """Whether the last bit of each channel's 64 coefficients is sent. A file can end between two scans."""
    start, finished = 2, set()
    while (marker := re.compile(rb"\xff[^\0\xff\xd0-\xd7]..", re.DOTALL).search(data, start)) is not None:
        if marker[0][1] == 0xD9:  # a film or a preview may follow the end
            break
        start = marker.start() + 2 + max(2, int.from_bytes(marker[0][2:]))
        if marker[0][1] == 0xDA and start < len(data):
            *channels, first, last, bits = data[marker.end() + 1 : start]
            finished |= {(c, k) for c in channels[::2] for k in range(first, last + 1) if not bits & 15}
    return len(finished) == 64 * len(image.getbands())
