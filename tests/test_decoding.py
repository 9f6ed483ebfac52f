"""Awkward files are seen as they are meant to be, and their crops show the same."""

import io
import os
import struct
import warnings

import numpy as np
import pytest
import pyvips
import tifffile
from PIL import ExifTags, Image, PngImagePlugin

from cropcap.data.demo import sample_photos
from cropcap.data.formats import SUFFIXES
from cropcap.data.photos import PhotoError, decode, identify, read_picture
from cropcap.product.batches import see
from cropcap.product.export import Original

CAT = Image.open(sample_photos()[0].path).convert("RGB").resize((150, 100))
CAT.info.clear()
RGB, GREY = np.asarray(CAT), np.asarray(CAT.convert("L"))
DEEP = GREY.astype(np.uint16) * 257
BOX = (10, 20, 90, 90)


def assert_seen_and_cropped_as(path, expected, within=1):
    expected, (seen, size) = expected.convert("RGB"), decode(path)
    assert size == expected.size == identify(path).size
    assert np.abs(np.asarray(seen, int) - np.asarray(expected)).mean() <= within
    original = Original(path)
    original.save(target := path.with_name("crop" + original.suffix()), BOX)
    assert np.abs(np.asarray(decode(target)[0], int) - np.asarray(expected.crop(BOX))).mean() <= within + 1
    return target


def jpeg(**options):
    CAT.save(file := io.BytesIO(), "JPEG", quality=95, **options)
    return file.getvalue()


def exif_with_text_for_a_latitude():
    """Orientation 6, a copyright, and a position that Pillow can read but not write."""
    main = struct.pack("<H" + "HHII" * 3 + "I", 3, 274, 3, 1, 6, 33432, 2, 4, 0x616441, 34853, 4, 1, 50, 0)
    position = struct.pack("<H" + "HHI4s" * 2 + "I", 2, 1, 2, 2, b"N", 2, 2, 4, b"48N", 0)
    return b"Exif\0\0II*\0\x08\0\0\0" + main + position


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_a_tag_of_the_wrong_type_costs_only_itself(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    CAT.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif_with_text_for_a_latitude(), quality=98)
    assert_seen_and_cropped_as(path, CAT, 3)
    assert see(Image.open(path), 8).size == CAT.size
    Original(path, keep_gps=True).save(target := tmp_path / "placed.jpg", BOX)
    tags = Image.open(target).getexif()
    assert tags[33432] == "Ada" and tags.get_ifd(ExifTags.IFD.GPSInfo) == {1: "N"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_damaged_exif_never_costs_the_photo(tmp_path, suffix):
    random = np.random.default_rng(0)
    for n in range(40):
        exif = np.frombuffer(exif_with_text_for_a_latitude(), np.uint8).copy()
        exif[random.integers(6, len(exif), 3)] = random.choice([0, 1, 2, 5, 7, 12, 255], 3)
        CAT.save(path := tmp_path / f"{n}{suffix}", exif=exif.tobytes())
        size = decode(path)[1]
        Original(path, keep_gps=True).save(target := tmp_path / f"crop{n}{suffix}", (0, 0, *size))
        assert decode(target)[1] == size


@pytest.mark.parametrize(
    "suffix", [".jfif", ".jpe", ".avif", ".gif", ".bmp", ".jp2", ".ppm", ".tga", ".qoi", ".pcx", ".apng"]
)
def test_other_formats_and_suffixes(tmp_path, suffix):
    CAT.save(path := tmp_path / f"a{suffix}", quality=95)
    assert suffix in SUFFIXES
    assert_seen_and_cropped_as(path, Image.open(path), 2)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("cut", [1, 2])
def test_a_jpeg_needs_no_end_marker(tmp_path, options, cut):
    (path := tmp_path / "a.jpg").write_bytes(jpeg(**options)[:-cut])
    assert_seen_and_cropped_as(path, Image.open(io.BytesIO(jpeg(**options))), 1.5)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_that_lacks_pixels_is_refused(tmp_path, progressive):
    content = jpeg(progressive=progressive)
    last_scan = content.rindex(b"\xff\xda")
    for stop in (
        *range(700, len(content) - 20, 211),
        len(content) - 12,
        last_scan,
        content.rindex(b"\xff\xc4"),
    ):
        (path := tmp_path / "a.jpg").write_bytes(content[:stop])
        with pytest.raises(PhotoError):
            identify(path)


def test_an_early_end_marker_is_told_from_a_grey_picture(tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(jpeg()[:3000] + b"\xff\xd9")
    with pytest.raises(PhotoError, match="truncated"):
        identify(path)
    Image.new("RGB", (150, 100), "grey").save(path)
    for trailer in (b"", b"\0\0\0\x18ftypmp42\xff\xda\0\2 and so on"):
        path.write_bytes(path.read_bytes() + trailer)
        assert decode(path, 8)[1] == (150, 100)


def test_a_tiff_in_luma_and_chroma(tmp_path):
    CAT.convert("YCbCr").save(tmp_path / "a.tif", compression="tiff_lzw")
    assert_seen_and_cropped_as(tmp_path / "a.tif", CAT, 2)


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tif", ".gif", ".bmp", ".avif", ".heic"])
def test_other_truncated_files_are_refused(tmp_path, suffix):
    CAT.save(path := tmp_path / f"a{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(PhotoError):
        identify(path)


@pytest.mark.parametrize("key", ["XML:com.adobe.xmp", "Comment"])
def test_a_png_with_a_long_text(tmp_path, key):
    texts = PngImagePlugin.PngInfo()
    texts.add_itxt(key, "<a>" + " " * 3_000_000 + "</a>", zip=True)
    texts.add_text("Copyright", "Ada")
    (exif := Image.Exif())[274] = 6
    CAT.transpose(Image.Transpose.ROTATE_90).save(path := tmp_path / "a.png", pnginfo=texts, exif=exif)
    assert Image.open(assert_seen_and_cropped_as(path, CAT, 0)).info["Copyright"] == "Ada"


def test_a_png_with_an_accented_key_and_a_damaged_text(tmp_path):
    (texts := PngImagePlugin.PngInfo()).add_text("Légende", "salut")
    texts.add_text("Comment", "hello")
    CAT.save(path := tmp_path / "a.png", pnginfo=texts)
    path.write_bytes(path.read_bytes().replace(b"hello", b"jello"))
    assert_seen_and_cropped_as(path, CAT, 0)


NOTHING = np.zeros_like(GREY)
TIFFS = {
    "spare channel": (np.dstack([RGB, NOTHING]), {"photometric": "rgb", "extrasamples": [0]}),
    "two spare channels": (
        np.dstack([RGB, NOTHING, NOTHING]),
        {"photometric": "rgb", "extrasamples": [0, 0]},
    ),
    "deep spare channel": (
        np.dstack([RGB, NOTHING]) * np.uint16(257),
        {"photometric": "rgb", "extrasamples": [0]},
    ),
    "grey spare channel": (np.dstack([DEEP, NOTHING]), {"photometric": "minisblack", "extrasamples": [0]}),
    "white is zero": (~GREY, {"photometric": "miniswhite"}),
    "deep white is zero": (~DEEP, {"photometric": "miniswhite"}),
    "deep white is zero, big end first": (~DEEP, {"photometric": "miniswhite", "byteorder": ">"}),
    "deep white is zero, packed": (~DEEP, {"photometric": "miniswhite", "compression": "zlib"}),
    "deep planes": (
        RGB.transpose(2, 0, 1) * np.uint16(257),
        {"photometric": "rgb", "planarconfig": "separate"},
    ),
    "big": (RGB, {"bigtiff": True, "tile": (32, 32)}),
    "lzma": (RGB, {"compression": "lzma"}),
}


@pytest.mark.parametrize("name", TIFFS)
def test_tiff_layouts(tmp_path, name):
    samples, options = TIFFS[name]
    tifffile.imwrite(path := tmp_path / "a.tif", samples, **options)
    expected = CAT.convert("L") if "photometric" in options and options["photometric"] != "rgb" else CAT
    assert not Image.open(assert_seen_and_cropped_as(path, expected)).has_transparency_data


def test_200_megapixels_are_read_without_a_word_and_more_are_refused_unread(tmp_path):
    pyvips.Image.black(16_384, 12_288).jpegsave(path := tmp_path / "a.jpg")
    with warnings.catch_warnings(action="error"):
        assert see(path, 128).size == (16_384, 12_288)
    path.write_bytes(jpeg().replace(struct.pack(">2H", 100, 150), struct.pack(">2H", 60_000, 60_000)))
    with pytest.raises(PhotoError, match="60000x60000 is more than 220 megapixels"):
        identify(path)


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp", ".tif", ".avif", ".heic"])
def test_later_frames_are_counted_and_the_first_is_used(tmp_path, suffix):
    others = [CAT.rotate(180), CAT.rotate(90)]
    CAT.save(path := tmp_path / f"a{suffix}", save_all=True, append_images=others, quality=95)
    assert read_picture(path).later_frames == 2
    assert_seen_and_cropped_as(path, CAT, 4)


def test_a_preview_is_not_a_frame(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(RGB), file.write(RGB[::4, ::4], subfiletype=1)
    CAT.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[CAT.rotate(180)], quality=95)
    for path in (tmp_path / "a.tif", tmp_path / "a.jpg"):
        assert read_picture(path).later_frames == 0
        assert_seen_and_cropped_as(path, CAT, 3)


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    with pytest.raises(PhotoError, match="not a file"):
        identify(tmp_path / "a.jpg")
