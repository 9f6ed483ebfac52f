"""A crop is the original's own pixels, with its depth, transparency and colour profile."""

import numpy as np
import pillow_heif
import pytest
import pyvips
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps

from cropcap.data.demo import sample_photos
from cropcap.data.photos import decode
from cropcap.product.export import Original
from cropcap.product.scaling import Reduction, cut

CAT = Image.open(sample_photos()[0].path).convert("RGB")
BOX = (20, 10, 200, 250)
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def cropped(path, size=None, **options):
    Original(path, **options).save(target := path.with_stem("crop"), BOX, size)
    return target


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def see_through():
    image = CAT.copy()
    image.putalpha(Image.linear_gradient("L").resize(CAT.size).point(lambda v: max(v, 1)))
    return image


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *[(mode, ".png") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        *[(mode, ".tif") for mode in ("L", "RGB", "RGBA", "CMYK")],
        ("RGBA", ".webp"),
    ],
)
def test_lossless_formats_keep_their_pixels_and_mode(tmp_path, mode, suffix):
    image = (see_through() if "A" in mode else CAT).convert(mode)
    image.save(path := tmp_path / f"a{suffix}", lossless=True)
    crop = Image.open(cropped(path))
    assert crop.mode == mode and difference(crop.convert("RGBA"), image.crop(BOX).convert("RGBA")) == 0


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_keeps_its_mode(tmp_path, mode):
    CAT.convert(mode).save(path := tmp_path / "a.JPG")
    crop = Image.open(cropped(path))
    assert crop.mode == mode and difference(crop, Image.open(path).crop(BOX)) < 2


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bands", [1, 3, 4])
def test_sixteen_bits_stay_sixteen(tmp_path, suffix, bands):
    values = np.random.default_rng(0).integers(0, 2**16, (300, 300, bands), dtype=np.uint16)
    pyvips.Image.new_from_array(values, interpretation="auto").write_to_file(path := tmp_path / f"a{suffix}")
    assert decode(path)[1] == (300, 300)
    crop = pyvips.Image.new_from_file(cropped(path)).numpy()
    assert np.array_equal(crop, values[10:250, 20:200].squeeze())


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".heic", ".avif"])
def test_sixteen_bits_can_be_saved_in_a_format_that_holds_fewer(tmp_path, suffix):
    Image.fromarray(np.asarray(CAT.convert("L")) * np.uint16(257)).save(path := tmp_path / "a.png")
    Original(path).save(target := tmp_path / f"crop{suffix}", BOX)
    assert difference(decode(target)[0], decode(path)[0].crop(BOX)) < 3


def test_a_ten_bit_heic_stays_ten_bit(tmp_path):
    deep = np.asarray(CAT).astype(np.uint16) * 257
    pillow_heif.from_bytes("RGB;16", CAT.size, deep.tobytes()).save(path := tmp_path / "a.heic")
    crop = cropped(path)
    assert (
        pillow_heif.open_heif(crop).info["bit_depth"] == 10 and difference(decode(crop)[0], CAT.crop(BOX)) < 5
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".heic", ".avif"])
@pytest.mark.parametrize("orientation", [1, 2, 3, 5, 6, 8])
def test_crops_are_upright_and_keep_the_colour_profile(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    CAT.save(path := tmp_path / f"a{suffix}", exif=exif.tobytes(), icc_profile=PROFILE, quality=95)
    upright, size = decode(path)
    assert size == (CAT.size[::-1] if orientation > 4 else CAT.size)
    crop = Image.open(cropped(path))
    assert crop.info["icc_profile"] == PROFILE
    assert difference(ImageOps.exif_transpose(crop).convert("RGB"), upright.crop(BOX)) < 3


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".heic"])
@pytest.mark.parametrize("keep_gps", [False, True])
def test_the_position_is_copied_only_when_asked(tmp_path, suffix, keep_gps):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "Ada"
    exif[ExifTags.IFD.GPSInfo] = {
        ExifTags.GPS.GPSLatitudeRef: "N",
        ExifTags.GPS.GPSLatitude: (48.0, 51.0, 30.0),
    }
    CAT.save(path := tmp_path / f"a{suffix}", exif=exif, xmp=b"<x exif:GPSLatitude='48,51N'/>")
    target = cropped(path, keep_gps=keep_gps)
    tags = Image.open(target).getexif()
    assert tags[ExifTags.Base.Artist] == "Ada" and b"GPSLatitude" not in target.read_bytes()
    assert tags.get_ifd(ExifTags.IFD.GPSInfo).get(ExifTags.GPS.GPSLatitude) == (
        (48, 51, 30) if keep_gps else None
    )


def test_a_thumbnail_has_the_size_asked_and_stays_transparent(tmp_path):
    see_through().save(path := tmp_path / "a.png")
    crop = Image.open(cropped(path, (45, 60)))
    expected = see_through().crop(BOX).resize((45, 60)).getchannel("A")
    assert crop.size == (45, 60) and difference(crop.getchannel("A"), expected) < 2


@given(st.integers(0, 900), st.integers(0, 500), st.integers(1, 120), st.integers(1, 60), st.floats(4.4, 300))
def test_a_reduced_picture_is_cut_within_a_quarter_of_its_pixel(left, top, width, height, step):
    """A ramp's values say where they were taken from."""
    x1, y1 = (min(3000, start + round(side * step)) for start, side in ((left, width), (top, height)))
    ramps = ((pyvips.Image.xyz(750, 750) + 0.5) * 4).cast("float")
    made = cut(ramps, (left, top, x1, y1), (width, height), Reduction(4)).numpy()
    assert made.shape == (height, width, 2)
    if step < 40 and min(left, top) > 3 * step and max(x1, y1) < 3000 - 3 * step:
        assert np.abs(made.mean((0, 1)) - [(left + x1) / 2, (top + y1) / 2]).max() < 1.1
