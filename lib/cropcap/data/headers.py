"""What a photo file says about itself, whatever its format. A part that cannot be read is left out."""

import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from PIL import ExifTags, Image, TiffImagePlugin, TiffTags

from cropcap.data.formats import open_image, orientation_of

MOST_TEXT = 2**26  # bytes that a PNG's texts may unpack to, in all
_PHOTOSHOP_IPTC = re.compile(rb"8BIM\x04\x04.*?(?=\x1c[\x01\x02])", re.DOTALL)

_BLOCKS = {
    "xmp": rb"<x:xmpmeta.*?</x:xmpmeta>",
    "exif": rb"(?:(?<=JpgTiffExif->JP2)|(?<=8BIM\x04\x22\0\0....)).{,65536}",
    "iptc": rb"8BIM\x04\x04.{,65536}",
}


@dataclass
class Header:
    exif: Image.Exif = field(default_factory=Image.Exif)
    xmp: bytes = b""
    iptc: bytes = b""
    texts: dict[str, str] = field(default_factory=dict)  # a PNG's
    chunks: dict[bytes, bytes] = field(default_factory=dict)  # a PNG's, by name
    mode: str = ""  # Pillow's, if it can open the file
    dpi: Any = None
    orientation: int = 1


def read_header(content: bytes, kind: str, blocks: dict[str, bytes]) -> Header:
    """`blocks` has the "exif", "xmp" and "iptc" that another decoder found, for files that Pillow refuses."""
    header, info = Header(), dict[Any, Any](blocks)
    with suppress(Exception):
        image = open_image(io.BytesIO(content))
        header.mode, info = image.mode, info | image.info
        info["iptc"] = info["photoshop"][0x0404]
    if kind == "PNG":
        _read_png(content, header, info)
    if kind == "TIFF":
        with suppress(Exception):
            header.exif = _read_tiff(content, info)
    if kind in ("GIF", "JPEG2000", "PSD"):  # whose blocks Pillow passes over
        for block, pattern in _BLOCKS.items():
            info[block] = found[0] if (found := re.search(pattern, content, re.DOTALL)) else None
    xmp, iptc = info.get("xmp") or b"", info.get("iptc") or b""
    header.xmp, header.dpi = xmp.encode() if isinstance(xmp, str) else xmp, info.get("dpi")
    header.iptc = iptc[found.end() :] if (found := _PHOTOSHOP_IPTC.search(iptc)) else iptc
    carrier = Image.Image()  # so that the orientation is found just as it is in decoding
    carrier.info = {"exif": info.get("exif"), "xmp": header.xmp}
    if ExifTags.Base.Orientation in header.exif:
        carrier.getexif()[ExifTags.Base.Orientation] = header.exif[ExifTags.Base.Orientation]
    header.orientation = orientation_of(carrier)
    header.exif = header.exif or carrier.getexif()
    return header


def png_chunks(content: bytes) -> Iterator[tuple[bytes, memoryview]]:
    start, view = 8, memoryview(content)
    while start + 12 <= len(content):
        stop = start + 8 + int.from_bytes(view[start : start + 4])
        yield content[start + 4 : start + 8], view[start + 8 : stop]
        start = stop + 4


def _read_png(content: bytes, header: Header, info: dict[str, Any]) -> None:
    """Pillow reaches the chunks behind the pixels only by decoding, and refuses texts over a megabyte."""
    room = MOST_TEXT
    for name, data in png_chunks(content):
        if name in (b"tEXt", b"zTXt", b"iTXt") and room > 0:
            with suppress(ValueError, IndexError, zlib.error):
                key, text = _png_text(name, bytes(data), room)
                header.texts[key], room = text, room - len(text)
        elif name != b"IDAT":
            header.chunks[name] = bytes(data)
    for block in ("exif", "iptc", "xmp"):  # as ImageMagick and GIMP write them
        with suppress(KeyError, ValueError, IndexError):
            info[block] = bytes.fromhex(header.texts[f"Raw profile type {block}"].split("\n", 3)[3])
    info["exif"] = header.chunks.get(b"eXIf") or info.get("exif")
    info["xmp"] = header.texts.get("XML:com.adobe.xmp") or info.get("xmp")


def _png_text(name: bytes, data: bytes, room: int) -> tuple[str, str]:
    key, text = data.split(b"\0", 1)
    is_packed = name == b"zTXt" or (name == b"iTXt" and text[0] == 1)
    text = text[2:].split(b"\0", 2)[2] if name == b"iTXt" else text[is_packed:]
    text = zlib.decompressobj().decompress(text, room) if is_packed else text
    return key.decode("latin-1"), text.decode("utf-8" if name == b"iTXt" else "latin-1", "replace")


def _read_tiff(content: bytes, info: dict[str, Any]) -> Image.Exif:
    """A TIFF is one EXIF block, with the other blocks among its tags."""
    tags = TiffImagePlugin.ImageFileDirectory_v2(content[: 16 if 43 in content[2:4] else 8])
    (file := io.BytesIO(content)).seek(tags.next)
    tags.load(file)
    for block, tag in (("xmp", ExifTags.Base.XMLPacket), ("iptc", ExifTags.Base.IPTCNAA)):
        if tag in tags.tagtype:
            tags.tagtype[tag] = TiffTags.BYTE  # writers give these all sorts of types
            info[block] = tags[tag]
    exif = Image.Exif()
    exif.bigtiff, exif.endian = 43 in content[2:4], "<" if content[:2] == b"II" else ">"
    exif.load_from_fp(file, tags.offset)
    return exif
