"""What a crop keeps of its original's metadata. Only what is listed here is copied: anything else can hold a
place, a serial number, or a thumbnail of what was cut away."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

from cropcap.data.headers import Header
from cropcap.product.xmp import kept_xmp

_MAIN_TAGS = (
    *(Base.Artist, Base.Copyright, Base.XPAuthor, Base.Make, Base.Model, Base.DateTime, Base.TimeZoneOffset),
    *(Base.WhitePoint, Base.PrimaryChromaticities, Base.TransferFunction),
)
_CAMERA_TAGS = (
    *(Base.DateTimeOriginal, Base.DateTimeDigitized, Base.SubsecTime, Base.SubsecTimeOriginal),
    *(Base.SubsecTimeDigitized, Base.OffsetTime, Base.OffsetTimeOriginal, Base.OffsetTimeDigitized),
    *(Base.ExposureTime, Base.FNumber, Base.ISOSpeedRatings, Base.FocalLength, Base.LensModel),
    *(Base.ExifVersion, Base.TimeZoneOffset, Base.ColorSpace, Base.Gamma),
)
_INTEROP_TAGS = (1, 2)  # "R03" means Adobe RGB
# IPTC's datasets and a PNG's texts, with the XMP properties that stand in for them in other formats.
_IPTC_CREDITS = {
    (2, 80): "dc:creator",
    (2, 85): "photoshop:AuthorsPosition",
    (2, 110): "photoshop:Credit",
    (2, 115): "photoshop:Source",
    (2, 116): "dc:rights",
}
_IPTC_OTHERS = (
    (1, 0),
    (1, 90),
    (2, 0),
    (2, 55),
    (2, 60),
)  # versions, character set, date, time with its zone
_PNG_CREDITS = {
    "author": "dc:creator",
    "artist": "dc:creator",
    "copyright": "dc:rights",
    "credit": "photoshop:Credit",
    "license": "xmpRights:UsageTerms",
    "disclaimer": "xmpRights:UsageTerms",
}
_PNG_COLOUR = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI")
MOST_BYTES = 60_000  # of a block, which must fit a JPEG's segment


class Metadata(NamedTuple):
    exif: Image.Exif
    xmp: bytes
    iptc: bytes
    texts: dict[str, str]  # for a PNG
    chunks: dict[bytes, bytes]  # for a PNG


class _Verbatim(str):
    """Pillow reads a tag's bytes as Latin-1, and would write all but ASCII as question marks."""

    def encode(self, encoding: str = "", errors: str = "") -> bytes:
        return super().encode("latin-1")


def kept_metadata(header: Header, kind: str, mark: str, keep_gps: bool) -> Metadata:
    """For a crop in the format `kind`."""
    datasets = [
        (key, data) for key, data in _iptc_datasets(header.iptc) if key in (*_IPTC_CREDITS, *_IPTC_OTHERS)
    ]
    iptc = b""
    for key, data in datasets:
        if len(data) < min(2**15, MOST_BYTES - len(iptc)):
            iptc += struct.pack(">3BH", 0x1C, *key, len(data)) + data
    texts = {
        key: text for key, text in header.texts.items() if key.lower() in (*_PNG_CREDITS, "creation time")
    }
    homeless = []
    if kind not in ("JPEG", "TIFF"):
        homeless += [(_IPTC_CREDITS[key], _text(data)) for key, data in datasets if key in _IPTC_CREDITS]
    if kind != "PNG":
        homeless += [
            (_PNG_CREDITS[key.lower()], text) for key, text in texts.items() if key.lower() in _PNG_CREDITS
        ]
    chunks = {name: header.chunks[name] for name in _PNG_COLOUR if name in header.chunks}
    return Metadata(
        _kept_exif(header, kind, keep_gps),
        kept_xmp(header.xmp, homeless, mark, MOST_BYTES),
        iptc,
        texts,
        chunks,
    )


def time_taken(header: Header) -> Any:
    return _sound_tags(header.exif, IFD.Exif, [Base.DateTimeOriginal]).get(Base.DateTimeOriginal)


def resolution(header: Header, prefer_exif: bool = False) -> tuple[float, float] | None:
    """Dots per inch, across and down the upright photo. A JPEG can state two."""
    tags = _sound_tags(header.exif, None, [Base.XResolution, Base.YResolution, Base.ResolutionUnit])
    per_inch = {2: 1, 3: 2.54}.get(tags.get(Base.ResolutionUnit, 2), 0)
    stated: list[tuple[Any, float]] = [
        (header.dpi, 1),
        ((tags.get(Base.XResolution), tags.get(Base.YResolution)), per_inch),
    ]
    for pair, scale in reversed(stated) if prefer_exif else stated:
        with suppress(TypeError, ValueError, ZeroDivisionError):
            across, down = (float(value) * scale for value in pair)
            if 1 < across < 2**16 and 1 < down < 2**16:  # 1 stands for no resolution
                return (down, across) if header.orientation > 4 else (across, down)
    return None


def _kept_exif(header: Header, kind: str, keep_gps: bool) -> Image.Exif:
    main, camera = (
        _sound_tags(header.exif, None, _MAIN_TAGS),
        _sound_tags(header.exif, IFD.Exif, _CAMERA_TAGS),
    )
    if interop := _sound_tags(header.exif, IFD.Interop, _INTEROP_TAGS):
        camera[IFD.Interop] = interop
    if dpi := resolution(header, prefer_exif=True):
        main |= {
            Base.XResolution: round(dpi[0], 2),
            Base.YResolution: round(dpi[1], 2),
            Base.ResolutionUnit: 2,
        }
    if kind != "PNG" and not header.chunks.keys() & {b"sRGB", b"iCCP"}:  # EXIF's words for a PNG's colour
        if gamma := int.from_bytes(header.chunks.get(b"gAMA", b"")[:4]):
            camera[Base.Gamma] = IFDRational(100_000, gamma)
        if len(header.chunks.get(b"cHRM", b"")) == 32:
            points = tuple(IFDRational(n, 100_000) for n in struct.unpack(">8I", header.chunks[b"cHRM"]))
            main |= {Base.WhitePoint: points[:2], Base.PrimaryChromaticities: points[2:]}
    position = _sound_tags(header.exif, IFD.GPSInfo, range(32)) if keep_gps else {}
    kept = Image.Exif()
    kept.update(main | {ifd: tags for ifd, tags in ((IFD.Exif, camera), (IFD.GPSInfo, position)) if tags})
    return kept


def _sound_tags(exif: Image.Exif, ifd: IFD | None, wanted: Iterable[int]) -> dict[int, Any]:
    """Those of the wanted tags that can be read and written again."""
    sound, room = {}, MOST_BYTES // 4  # for each of four directories
    for tag in wanted:
        with suppress(Exception):  # a tag of the wrong type can raise any kind
            value = (exif.get_ifd(ifd) if ifd else exif)[tag]
            value = _Verbatim(value) if isinstance(value, str) else value
            trial = Image.Exif()
            trial.update({ifd: {tag: value}} if ifd else {tag: value})
            if (size := len(trial.tobytes())) < room:
                sound[tag], room = value, room - size
    return sound


def _iptc_datasets(block: bytes) -> Iterator[tuple[tuple[int, int], bytes]]:
    start = 0
    while block[start : start + 1] == b"\x1c" and start + 5 <= len(block):
        _, record, number, length = struct.unpack_from(">3BH", block, start)
        start += 5
        if length >= 2**15:  # a long dataset says how many bytes its length takes
            digits = length - 2**15
            start, length = start + digits, int.from_bytes(block[start : start + digits])
        if start + length <= len(block):
            yield (record, number), block[start : start + length]
        start += length


def _text(data: bytes) -> str:
    """IPTC is UTF-8 or, in older files, Latin-1, and many files do not say which."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")
