"""A crop keeps its credits, dates, resolution and colour in every format, but no place or thumbnail."""

import io
import struct

import numpy as np
import pillow_heif
import pytest
import pyvips
from PIL import Image, ImageCms, IptcImagePlugin, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from cropcap.product.export import Original
from cropcap.product.marks import read_mark

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 96, 3), dtype=np.uint8))
SUFFIXES = [".jpg", ".png", ".webp", ".tif", ".heic", ".avif"]
CREDIT = "© Café 写真"
XMP = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:p="http://ns.adobe.com/photoshop/1.0/"
 xmlns:c="http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 p:Credit="Agency &amp; Sons" p:City="SECRET">
<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">{CREDIT}</rdf:li></rdf:Alt></dc:rights>
<c:CreatorContactInfo c:CiAdrCity="SECRET" c:CiUrlWork="example.org"/><c:Location>SECRET</c:Location>
<xmp:Thumbnails>SECRET</xmp:Thumbnails></rdf:Description></rdf:RDF></x:xmpmeta>""".encode()
IPTC = b"".join(
    struct.pack(">3BH", 0x1C, 2, number, len(text)) + text
    for number, text in ((80, b"Ada"), (80, b"Bo"), (90, b"SECRET"), (116, CREDIT.encode()))
)


def exif_of_a_camera():
    exif = Image.Exif()
    exif.update({Base.Copyright: CREDIT.encode(), Base.ImageDescription: "SECRET"})
    exif.update({Base.XResolution: 300, Base.YResolution: 240, Base.ResolutionUnit: 2})
    exif[IFD.Exif] = {Base.OffsetTimeOriginal: "+09:00", Base.ColorSpace: 0xFFFF, IFD.Interop: {1: "R03"}}
    exif[IFD.GPSInfo] = {GPS.GPSAreaInformation: b"SECRET"}
    return exif


def cropped(path, suffix=None, **options):
    Original(path, **options).save(target := path.with_name(f"crop{suffix or path.suffix}"), (0, 0, 64, 64))
    assert read_mark(target) and (options or b"SECRET" not in target.read_bytes())
    return Image.open(target)


@pytest.mark.parametrize(
    ("source", "suffix"), [*((s, s) for s in SUFFIXES), *((".jpg", s) for s in SUFFIXES[1:])]
)
def test_exif_and_xmp(tmp_path, source, suffix):
    exif = exif_of_a_camera()
    exif.update({Base.XMLPacket: XMP} if source == ".tif" else {})
    PHOTO.save(path := tmp_path / f"a{source}", exif=exif.tobytes(), tiffinfo=dict(exif), xmp=XMP)
    crop = cropped(path, suffix)
    tags = crop.getexif()
    assert tags[Base.Copyright].encode("latin-1") == CREDIT.encode()
    assert (tags[Base.XResolution], tags[Base.YResolution]) == (300, 240)
    assert (
        tags.get_ifd(IFD.Exif)[Base.OffsetTimeOriginal] == "+09:00" and tags.get_ifd(IFD.Interop)[1] == "R03"
    )
    if source != ".png":  # to which Pillow gave no XMP
        assert all(text.encode() in crop.info["xmp"] for text in (CREDIT, "Agency &amp; Sons", "example.org"))
    assert b"SECRET" in cropped(path.rename(path.with_stem("b")), ".jpeg", keep_gps=True).info["exif"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("source", [".jpg", ".tif"])
def test_iptc_is_kept_or_becomes_xmp(tmp_path, source, suffix):
    block = b"Photoshop 3.0\08BIM\x04\x0c\0\0\0\0\0\x06SECRET8BIM\x04\x04\0\0" + len(IPTC).to_bytes(4) + IPTC
    segment = b"\xff\xed" + (len(block) + 2).to_bytes(2) + block
    PHOTO.save(path := tmp_path / f"a{source}", extra=segment, tiffinfo={Base.IPTCNAA: IPTC})
    crop = cropped(path, suffix)
    if suffix in (".jpg", ".tif"):
        assert IptcImagePlugin.getiptcinfo(crop) == {(2, 80): [b"Ada", b"Bo"], (2, 116): CREDIT.encode()}
    else:
        assert all(f">{text}</rdf:li>".encode() in crop.info["xmp"] for text in ("Ada", "Bo", CREDIT))


def test_a_pngs_texts_colour_and_resolution(tmp_path):
    extras = PngImagePlugin.PngInfo()
    for key, text in {
        "Author": "Zoë",
        "Copyright": CREDIT,
        "Comment": "SECRET",
        "XML:com.adobe.xmp": XMP,
    }.items():
        extras.add_text(key, text, zip=key == "Author")
    extras.add(b"gAMA", (55_556).to_bytes(4))
    extras.add(b"cHRM", struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000))
    PHOTO.save(path := tmp_path / "a.png", pnginfo=extras, dpi=(300, 300))
    before, after = Image.open(path).info, cropped(path).info
    assert all(after[key] == before[key] for key in ("Author", "Copyright", "gamma", "chromaticity", "dpi"))
    assert b"Agency" in after["xmp"]
    crop = cropped(path, ".jpg")
    assert "Zoë".encode() in crop.info["xmp"] and crop.info["dpi"] == (300, 300)
    assert float(crop.getexif().get_ifd(IFD.Exif)[Base.Gamma]) == pytest.approx(1.8, abs=0.001)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_the_resolution_turns_with_the_photo(tmp_path, suffix):
    (exif := Image.Exif())[Base.Orientation] = 6
    PHOTO.save(path := tmp_path / f"a{suffix}", exif=exif, dpi=(300, 150))
    assert cropped(path).info["dpi"] == pytest.approx((150, 300), abs=0.1)


def test_colour_that_a_heic_states_in_codes_reaches_other_formats(tmp_path):
    codes = {
        "color_primaries": 12,
        "transfer_characteristics": 16,
        "matrix_coefficients": 6,
        "full_range_flag": 1,
    }
    deep = (np.asarray(PHOTO) * np.uint16(257)).tobytes()
    pillow_heif.from_bytes("RGB;16", PHOTO.size, deep).save(
        path := tmp_path / "a.heic", nclx_profile=codes, **codes
    )
    for suffix in (".heic", ".avif", ".png"):
        assert cropped(path, suffix).load()
    cropped((tmp_path / "crop.avif").rename(tmp_path / "b.avif"))
    assert all(b"nclx\0\x0c\0\x10" in (tmp_path / name).read_bytes() for name in ("crop.heic", "crop.avif"))
    assert pyvips.Image.new_from_file(tmp_path / "crop.avif").get("bits-per-sample") == 10
    assert b"cICP\x0c\x10\0\1" in (tmp_path / "crop.png").read_bytes()


def test_a_gifs_credit_reaches_its_png(tmp_path):
    PHOTO.save(path := tmp_path / "a.gif")
    trailer = bytes([1, *range(255, -1, -1), 0])
    path.write_bytes(path.read_bytes()[:-1] + b"\x21\xff\x0bXMP DataXMP" + XMP + trailer + b";")
    assert CREDIT.encode() in cropped(path, ".png").info["xmp"]


def test_the_thumbnail_is_dropped(tmp_path):
    PHOTO.save(small := io.BytesIO(), "JPEG")
    source = pyvips.Image.new_from_array(np.asarray(PHOTO), interpretation="srgb").copy()
    source.set_type(pyvips.GValue.blob_type, "jpeg-thumbnail-data", small.getvalue())
    source.jpegsave(path := tmp_path / "a.jpg")
    assert path.read_bytes().count(b"\xff\xd8\xff") == 2
    cropped(path)
    assert (tmp_path / "crop.jpg").read_bytes().count(b"\xff\xd8\xff") == 1


@pytest.mark.parametrize(
    "xmp", [b"<broken", XMP.replace(b"example.org", b"x" * 70_000)], ids=["broken", "long"]
)
def test_xmp_that_cannot_be_kept_costs_nothing_else(tmp_path, xmp):
    PHOTO.save(path := tmp_path / "a.webp", exif=exif_of_a_camera(), xmp=xmp)
    assert Base.Copyright in cropped(path, ".jpg").getexif()


def test_a_resolution_without_a_unit_is_not_taken_for_one_dot_an_inch(tmp_path):
    exif = Image.Exif()
    exif.update({Base.XResolution: 1, Base.YResolution: 1, Base.ResolutionUnit: 1})
    PHOTO.save(tmp_path / "a.jpg", exif=exif)
    Original(tmp_path / "a.jpg").save(tmp_path / "b.png", (0, 0, 9, 9))
    assert Image.open(tmp_path / "b.png").info.get("dpi", (72,))[0] > 2


@pytest.mark.parametrize(("suffix", "mode"), [(".tif", "LAB"), (".png", "RGB"), (".jpg", "RGB")])
def test_lab_colours_survive_in_any_format(suffix, mode, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    Image.new("LAB", (32, 32), (128, 100, 150)).save(tmp_path / "a.tif", icc_profile=profile)
    Original(tmp_path / "a.tif").save(tmp_path / f"b{suffix}", (0, 0, 9, 9))
    crop = Image.open(tmp_path / f"b{suffix}")
    assert crop.mode == mode and crop.info.get("icc_profile") != profile
    assert crop.getpixel((0, 0)) == pytest.approx(
        Image.open(tmp_path / "a.tif").convert(mode).getpixel((0, 0)), abs=12
    )
