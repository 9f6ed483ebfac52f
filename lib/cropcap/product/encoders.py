"""Encoding a crop with its metadata. libvips rewrites EXIF as ASCII and gives a TIFF none, so we add it."""

import io
import struct
import zlib
from typing import Any

import pillow_heif
import pyvips
from PIL import TiffImagePlugin, TiffTags
from PIL.ExifTags import Base

from cropcap.data.headers import Header
from cropcap.product.metadata import Metadata

QUALITY = 95
HEIF_QUALITY = 80


def encode_jpeg(crop: pyvips.Image, kept: Metadata, quality: int | None) -> bytes:
    content = crop.jpegsave_buffer(Q=quality or QUALITY, keep="icc")
    has_density = Base.XResolution in kept.exif and crop.interpretation != "cmyk"  # JFIF knows no CMYK
    dpi = (round(per_mm * 25.4) for per_mm in (crop.xres, crop.yres))
    segments = [(0xE0, b"JFIF\0\1\2\1" + struct.pack(">2H2x", *dpi))] if has_density else []
    segments += [(0xE1, kept.exif.tobytes())] if kept.exif else []
    segments += [(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + kept.xmp)]
    if kept.iptc:
        resource = b"8BIM\x04\x04\0\0" + len(kept.iptc).to_bytes(4) + _padded(kept.iptc, 2)
        segments += [(0xED, b"Photoshop 3.0\0" + resource)]
    added = b"".join(struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data for marker, data in segments)
    return content[:2] + added + content[2:]


def encode_png(crop: pyvips.Image, kept: Metadata, **options: Any) -> bytes:
    content = crop.pngsave_buffer(keep="icc", dither=0, **options)
    chunks = [(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + kept.xmp), *kept.chunks.items()]
    chunks += [(b"eXIf", kept.exif.tobytes()[6:])] if kept.exif else []
    for key, text in kept.texts.items():
        is_plain = max(text, default="") <= "\xff"
        data = text.encode("latin-1") if is_plain else b"\0\0\0\0" + text.encode()
        chunks += [(b"tEXt" if is_plain else b"iTXt", key.encode("latin-1") + b"\0" + data)]
    added = b"".join(
        len(data).to_bytes(4) + name + data + zlib.crc32(name + data).to_bytes(4) for name, data in chunks
    )
    return content[:33] + added + content[33:]  # after IHDR


def encode_webp(crop: pyvips.Image, kept: Metadata, quality: int | None, lossless: bool) -> bytes:
    options = {"Q": quality or QUALITY, "lossless": lossless and not quality}
    content = bytearray(_with_xmp(crop, kept).webpsave_buffer(keep="icc:xmp", **options))
    if kept.exif:
        exif, start = kept.exif.tobytes()[6:], content.rindex(kept.xmp) - 8
        content[start:start] = b"EXIF" + struct.pack("<I", len(exif)) + _padded(exif, 2)
        content[20] |= 0x08  # VP8X's flag for it
        struct.pack_into("<I", content, 4, len(content) - 8)
    return bytes(content)


def encode_tiff(crop: pyvips.Image, kept: Metadata) -> bytes:
    content = crop.tiffsave_buffer(compression="deflate", keep="icc", resunit="inch")
    iptc = {Base.IPTCNAA: _padded(kept.iptc, 4)} if kept.iptc else {}
    # XMP goes last, where a search looks for the mark.
    return _with_tags(_with_tags(content, {**kept.exif, **iptc}), {Base.XMLPacket: kept.xmp})


def _with_tags(tiff: bytes, tags: dict[Any, Any]) -> bytes:
    """Append the tags' values, then a directory of the old entries and the new, and make that the first."""
    order, tiff = "<" if tiff[:2] == b"II" else ">", _padded(tiff, 2)
    added = TiffImagePlugin.ImageFileDirectory_v2(tiff[:8])
    added.tagtype[Base.IPTCNAA] = TiffTags.UNDEFINED
    added.update(tags)
    starts, entries = (struct.unpack_from(f"{order}I", tiff, 4)[0], len(tiff)), dict[int, bytes]()
    tiff += added.tobytes(len(tiff))
    for start in starts:
        (count,) = struct.unpack_from(f"{order}H", tiff, start)
        entries |= dict(struct.iter_unpack(f"{order}H10s", tiff[start + 2 : start + 2 + 12 * count]))
    rows = b"".join(struct.pack(f"{order}H10s", *entry) for entry in sorted(entries.items()))
    directory = struct.pack(f"{order}H", len(entries)) + rows + bytes(4)
    return b"".join([tiff[:4], struct.pack(f"{order}I", len(tiff)), memoryview(tiff)[8:], directory])


def encode_heic(crop: pyvips.Image, kept: Metadata, quality: int | None, coding: dict[str, Any]) -> bytes:
    mode = ("L", "LA", "RGB", "RGBA")[crop.bands - 1] + ";16" * (crop.format == "ushort")
    file = pillow_heif.from_bytes(mode, (crop.width, crop.height), bytes(crop.write_to_memory()))
    file.info.update(coding)
    if crop.get_typeof("icc-profile-data"):
        file.info["icc_profile"] = crop.get("icc-profile-data")
    exif, content = kept.exif.tobytes() if kept.exif else None, io.BytesIO()
    # Six times as fast as the usual preset, and as faithful, in a file some 6% larger.
    options = {"quality": quality or HEIF_QUALITY, "enc_params": {"preset": "ultrafast"}}
    file.save(content, exif=exif, xmp=kept.xmp, bit_depth=_depth(crop, coding), **options)
    return content.getvalue()


def encode_avif(crop: pyvips.Image, kept: Metadata, quality: int | None, coding: dict[str, Any]) -> bytes:
    """An AVIF is full of offsets, so we write the EXIF and the colour codes over stand-ins."""
    crop, exif = _with_xmp(crop, kept), kept.exif.tobytes()[6:]
    room = "~" * (len(exif) + 64)
    crop.set_type(pyvips.GValue.gstr_type, "exif-ifd0-ImageDescription", room)
    codes = None if crop.get_typeof("icc-profile-data") else colour_codes(coding)
    options = {"Q": quality or HEIF_QUALITY, "bitdepth": _depth(crop, coding)} | (
        {"profile": "srgb"} if codes else {}
    )
    content = bytearray(crop.heifsave_buffer(compression="av1", effort=2, keep="exif:icc:xmp", **options))
    stop = content.index(room.encode()) + len(room)
    start = content.rindex(b"Exif\0\0", 0, stop) + 6
    content[start:stop] = exif.ljust(stop - start, b"\0")
    if codes:  # libvips encodes with matrix 6, at full range
        struct.pack_into(">4s3HB", content, content.index(b"colr") + 4, b"nclx", *codes, 6, 0x80)
    return bytes(content)


def colour_codes(coding: dict[str, Any]) -> tuple[int, int] | None:
    """A HEIC's or an AVIF's primaries and transfer curve, unless those are sRGB's or unknown."""
    stated = coding.get("nclx_profile", {})
    codes = stated.get("color_primaries", 2), stated.get("transfer_characteristics", 2)
    return None if 2 in codes or codes == (1, 13) else codes


def stated_colours(coding: dict[str, Any], header: Header) -> dict[str, Any]:
    """`coding`, with the colour codes of a PNG that has them."""
    if len(codes := header.chunks.get(b"cICP", b"")) != 4:
        return coding
    stated = {"color_primaries": codes[0], "transfer_characteristics": codes[1]}
    return {"nclx_profile": stated | {"matrix_coefficients": 6, "full_range_flag": 1}}


def _depth(crop: pyvips.Image, coding: dict[str, Any]) -> int:
    return coding.get("bit_depth", 10 if crop.format == "ushort" else 8)


def _with_xmp(crop: pyvips.Image, kept: Metadata) -> pyvips.Image:
    crop = crop.copy()
    crop.set_type(pyvips.GValue.blob_type, "xmp-data", kept.xmp)
    return crop


def _padded(data: bytes, multiple: int) -> bytes:
    return data + bytes(-len(data) % multiple)
