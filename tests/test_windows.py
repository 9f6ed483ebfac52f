"""Cutting windows from pixels, and remembering their features."""

import sqlite3
from dataclasses import replace

import pytest
import torch
from torch.nn.functional import interpolate

from cropcap.core.errors import CropcapError
from cropcap.cropping.preferences import preference_hinge
from cropcap.cropping.readers import PixelReader
from cropcap.data import cache_space
from cropcap.data.pooling import cut_windows
from cropcap.profiles import SMOKE

BOXES = torch.tensor([[0, 0, 1, 1], [0.25, 0, 1, 0.5], [0.5, 0.5, 0.75, 0.75]]).expand(2, 3, 4)


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """It lists how many windows each backbone pass was given."""
    monkeypatch.setenv("CROPCAP_CACHE", str(tmp_path))
    reader = PixelReader(SMOKE.vfn, 8)
    reader.passes = []
    hook = reader.backbone.register_forward_hook(lambda _, pixels, __: reader.passes.append(len(pixels[0])))
    yield reader
    hook.remove()


def photos(seed):
    return torch.randint(
        256, (2, 48, 48, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(seed)
    )


def read(reader, views, boxes=BOXES):
    return reader(reader.prepare(views), boxes)


def test_a_window_is_what_slicing_and_an_antialiased_resize_give():
    pixels = torch.rand(2, 3, 48, 48)
    for k, (x0, y0, x1, y1) in enumerate((48 * BOXES[0]).long().tolist()):
        expected = interpolate(pixels[..., y0:y1, x0:x1], 20, mode="bilinear", antialias=True)
        torch.testing.assert_close(cut_windows(pixels, BOXES, 20)[:, k], expected)


def test_a_window_passes_the_backbone_once_whoever_asks(reader):
    first = read(reader, photos(0))
    assert reader.passes == [6]
    assert torch.equal(read(reader, photos(0).flip(0), BOXES.flip(1)), first.flip(0, 1))
    read(PixelReader(SMOKE.vfn, 4), photos(0))
    assert reader.passes == [6]
    reader.remembers = False
    torch.testing.assert_close(read(reader, photos(0)), first, atol=1e-2, rtol=1e-2)


def test_another_photo_window_or_pooling_is_not_taken_for_it(reader):
    read(reader, photos(0))
    read(reader, photos(1))
    read(reader, photos(0), 0.9 * BOXES)
    read(PixelReader(replace(SMOKE.vfn, bins=2), 8), photos(0))
    assert reader.passes == [6] * 4


def test_damaged_features_are_computed_again(reader, tmp_path):
    first = read(reader, photos(0))
    with sqlite3.connect(next(tmp_path.rglob("windows.sqlite"))) as database:
        database.execute("UPDATE windows SET features = zeroblob(length(features))")
    database.close()
    assert torch.equal(read(reader, photos(0)), first)


def test_a_ruined_file_says_what_to_do_and_that_works(reader, tmp_path):
    first = read(reader, photos(0))
    next(tmp_path.rglob("windows.sqlite")).write_bytes(b"not a database" * 99)
    with pytest.raises(CropcapError, match="cropcap cache --clear"):
        read(reader, photos(0))
    assert cache_space.clear() > 0
    assert torch.equal(read(reader, photos(0)), first)


def test_the_preference_hinge_on_paper():
    leads, counted = torch.tensor([2.0, 0.5, -1.0, -9.0]), torch.tensor([True, True, True, False])
    assert preference_hinge(leads, counted, margin=1).item() == pytest.approx(2.5 / 3)
    assert preference_hinge(leads, counted & False, margin=1).item() == 0
