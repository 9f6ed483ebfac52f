import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

from cropcap.core.errors import CropcapError
from cropcap.data import cache
from cropcap.data.demo import finished_scenes
from cropcap.data.examples import photos_of
from cropcap.data.features import feature_maps
from cropcap.data.photos import identify, load_pixels
from cropcap.settings import BackboneSpec

GRADIENT = Image.linear_gradient("L").resize((96, 64))
ALL = torch.arange(24)


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setenv("CROPCAP_CACHE", str(tmp_path / "cache"))
    return photos_of(finished_scenes(24).all)


def assert_looks_like_the_gradient(path):
    photo = identify(path)
    expected = np.asarray(GRADIENT.convert("RGB").resize((32, 32)), dtype=int)
    assert photo.size == (96, 64)
    assert np.abs(load_pixels([photo], 32)[0].numpy() - expected).mean() < 3


@pytest.mark.parametrize(
    ("mode", "name"),
    [("L", "a.JPG"), ("CMYK", "a.jpg"), ("P", "a.png"), ("RGBA", "a.webp"), ("LA", "a.tiff")],
)
def test_colour_modes(tmp_path, mode, name):
    GRADIENT.convert(mode).save(tmp_path / name)
    assert_looks_like_the_gradient(tmp_path / name)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bits(tmp_path, name):
    Image.fromarray(np.asarray(GRADIENT).astype(np.uint16) * 257).save(tmp_path / name)
    assert_looks_like_the_gradient(tmp_path / name)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif"])
def test_a_sideways_photo_is_turned_upright(tmp_path, name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    GRADIENT.convert("RGB").transpose(Image.Transpose.ROTATE_90).save(tmp_path / name, exif=exif)
    assert_looks_like_the_gradient(tmp_path / name)


@pytest.mark.parametrize(("keep", "cause"), [(0, "not a readable"), (0.7, "truncated")])
def test_a_broken_photo_is_named_with_the_cause(tmp_path, photos, keep, cause):
    content = photos[0].path.read_bytes()
    (tmp_path / "bad.jpg").write_bytes(content[: int(keep * len(content))])
    with pytest.raises(CropcapError, match=rf"bad\.jpg: .*{cause}"):
        identify(tmp_path / "bad.jpg")


class Widths:
    """Counts the photos that it is asked about."""

    def __init__(self, fail_after=None):
        self.asked, self.fail_after = 0, fail_after

    def __call__(self, photos):
        if self.asked == self.fail_after:
            raise KeyboardInterrupt
        self.asked += len(photos)
        return torch.tensor([[photo.size[0], int(photo.digest[:4], 16)] for photo in photos])


@pytest.mark.parametrize("resident_bytes", [0, 2**30])
def test_each_photo_is_computed_once_in_any_order(photos, monkeypatch, resident_bytes):
    monkeypatch.setattr(cache, "RESIDENT_BYTES", resident_bytes)
    compute = Widths()
    cache.cached_rows("test", 1, photos[:10], compute)
    rows = cache.cached_rows("test", 1, photos[::-1], compute)
    assert compute.asked == 24 and torch.equal(rows[ALL].cpu(), Widths()(photos[::-1]))
    cache.cached_rows("test", 2, photos, compute)
    assert compute.asked == 48


def test_a_stopped_or_damaged_cache_is_completed(tmp_path, photos, monkeypatch):
    monkeypatch.setattr(cache, "SHARD_PHOTOS", 8)
    with pytest.raises(KeyboardInterrupt):
        cache.cached_rows("test", 1, photos, Widths(fail_after=20), batch=4)
    shard = next(tmp_path.rglob("*.shard"))
    shard.write_bytes(shard.read_bytes()[:-10])
    rows = cache.cached_rows("test", 1, photos, compute := Widths(), batch=4)
    assert compute.asked == 16 and torch.equal(rows[ALL].cpu(), Widths()(photos))


def test_a_cache_that_would_not_fit_is_refused_at_once(photos, monkeypatch):
    usage = cache.shutil.disk_usage(".")._replace(free=100)
    monkeypatch.setattr(cache.shutil, "disk_usage", lambda folder: usage)
    with pytest.raises(CropcapError, match="CROPCAP_CACHE"):
        cache.cached_rows("test", 1, photos, compute := Widths(), batch=4)
    assert compute.asked == 4


def test_features_follow_the_content_and_the_resolution_not_the_name(tmp_path, photos):
    def features(source, size):
        (tmp_path / "same name.jpg").write_bytes(source.path.read_bytes())
        return feature_maps([identify(tmp_path / "same name.jpg")], BackboneSpec("tiny", size))[ALL[:1]]

    assert not torch.equal(features(photos[0], 16), features(photos[1], 16))
    assert features(photos[0], 16).shape[1:3] == (2, 2) and features(photos[0], 32).shape[1:3] == (4, 4)
