"""`cropcap crop` and `Cropper`, with the weights in the package."""

import json
import shutil
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cropcap import CropcapError, Cropper
from cropcap.cropping.boxes import iou
from cropcap.data.demo import sample_photos
from cropcap.product.cli import main
from cropcap.product.shapes import shapes_for, to_pixels
from cropcap.settings import CROP_METHODS

CAT, COFFEE, ASTRONAUT, ROCKET = (photo.path for photo in sample_photos())


@pytest.fixture(scope="module")
def fast():
    return Cropper(fast=True)


@pytest.fixture
def crop(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main(["crop", "--fast", "--json", *map(str, arguments)])
        return status, [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run


@given(
    st.lists(st.floats(0, 1), min_size=4, max_size=4),
    st.tuples(st.integers(1, 9000), st.integers(1, 9000)),
    st.integers(1, 21),
    st.integers(1, 21),
)
def test_a_box_stays_inside_the_photo_and_has_the_exact_ratio_where_one_fits(shares, size, across, down):
    (x0, x1), (y0, y1), ratio = sorted(shares[:2]), sorted(shares[2:]), Fraction(across, down)
    left, top, right, bottom = to_pixels((x0, y0, x1, y1), size, ratio)
    assert 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]
    if size[0] >= ratio.numerator and size[1] >= ratio.denominator:
        assert Fraction(right - left, bottom - top) == ratio


@pytest.mark.parametrize("ratio", ["0:1", "1:0", "-1", "wide", "16:9:1", "1000:1", "nan", ""])
def test_a_bad_ratio_is_refused(ratio):
    with pytest.raises(CropcapError, match="is not a ratio"):
        shapes_for([ratio])


@pytest.mark.parametrize("method", CROP_METHODS)
def test_every_method_gives_a_photo_the_same_crop_alone_and_in_a_batch(method):
    cropper, paths = Cropper(method), [CAT, COFFEE, ASTRONAUT, ROCKET]
    for ratio in (None, "16:9"):
        together = [result.crops[0] for result in cropper.crop_all(paths, ratio)]
        assert together == [cropper.crop(path, ratio) for path in paths]


@pytest.mark.parametrize("method", ["forecast", "agent", "fast"])
def test_a_wide_crop_keeps_the_astronauts_face(method):
    _, top, _, bottom = Cropper(method).crop(ASTRONAUT, "16:9").box
    assert top <= 60 and bottom >= 190  # her forehead and chin; a centred crop starts at 112


@pytest.mark.parametrize("left", [0, 1100])
def test_the_crop_follows_the_subject(left):
    canvas = Image.new("RGB", (1600, 512), "#8fa0b0")
    canvas.paste(Image.open(ASTRONAUT), (left, 0))
    x0, _, x1, _ = Cropper().crop(canvas, "1:1").box
    assert x0 < left + 180 and x1 > left + 280


def test_top_crops_differ_and_come_best_first(fast):
    crops = fast.crops(COFFEE, "1:1", top=3)
    assert [c.rank for c in crops] == [1, 2, 3]
    assert [c.score for c in crops] == sorted((c.score for c in crops), reverse=True)
    assert all(iou(torch.tensor(a.box), torch.tensor(b.box)) <= 0.75 for a, b in combinations(crops, 2))


def test_a_rotated_file_gets_the_crop_of_the_upright_one(fast, tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.open(CAT).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    turned, upright = fast.crop(tmp_path / "turned.png", "1:1"), fast.crop(CAT, "1:1")
    assert (turned.size, turned.box) == (upright.size, upright.box)


def test_json_has_a_row_for_each_crop_and_writes_nothing(crop, tmp_path):
    status, (row,) = crop(CAT)
    assert status == 0 and row.keys() == {"path", "size", "box", "score"} and row["size"] == [451, 300]
    _, rows = crop(CAT, "--ratio", "1:1", "--ratio", "16:9", "--top", "2")
    assert [(r["ratio"], r["rank"]) for r in rows] == [("1:1", 1), ("1:1", 2), ("16:9", 1), ("16:9", 2)]
    assert not list(tmp_path.iterdir())


def test_bad_files_get_their_own_rows_and_the_rest_is_done(crop, tmp_path):
    (folder := tmp_path / "été 2026").mkdir()
    shutil.copy(ROCKET, folder / "Fusée à l'aube.JPG")
    (folder / "cut.jpg").write_bytes(ROCKET.read_bytes()[:20_000])
    (folder / "empty.png").touch()
    Image.new("1", (15_000, 15_000)).save(folder / "huge.png")
    Image.new("RGB", (1, 1)).save(folder / "dot.png")
    Image.open(CAT).resize((6000, 200)).save(folder / "panorama.webp")
    status, rows = crop(folder, "missing.jpg", "--out", "out", "--size", "64x36")
    failed = {row["path"].rsplit("/")[-1] for row in rows if "error" in row}
    assert status == 1 and failed == {"cut.jpg", "empty.png", "huge.png", "missing.jpg"}
    assert [Image.open(path).size for path in (tmp_path / "out").iterdir()] == [(64, 36)] * 3


def test_names_do_not_collide_and_nothing_is_overwritten_unasked(crop, tmp_path):
    for folder, source in (("a", CAT), ("b", COFFEE)):
        (tmp_path / folder).mkdir()
        shutil.copy(source, tmp_path / folder / "photo.png")
    status, rows = crop("a/photo.png", "b/photo.png", "--out", "out")
    assert status == 0
    for row in rows:
        assert np.array_equal(Image.open(row["out"]), Image.open(row["path"]).crop(row["box"]))

    (mine := tmp_path / rows[0]["out"]).write_text("mine")
    status, (row,) = crop("a/*.png", "--out", "out")
    assert status == 1 and "exists already" in row["error"] and mine.read_text() == "mine"
    assert crop("a", "--out", "out", "--overwrite")[0] == 0 and Image.open(mine).format == "PNG"


def test_an_input_is_never_replaced(crop, fast, tmp_path):
    shutil.copy(CAT, "cat.png"), shutil.copy(COFFEE, "cat_crop.png")
    assert crop(".", "--out", ".", "--overwrite")[0] == 1
    assert (tmp_path / "cat_crop.png").read_bytes() == COFFEE.read_bytes()
    with pytest.raises(CropcapError, match="never replaces its original"):
        fast.crop("cat.png").save("cat.png", overwrite=True)


def test_a_run_of_ones_own_is_used(crop, tmp_path, capsys):
    assert main(["crop", str(CAT), "--run", str(tmp_path)]) == 1
    assert "cropcap train" in capsys.readouterr().err
    assert main(["train", "cropper", "--profile", "smoke", "--out", "run"]) == 0
    capsys.readouterr()
    assert crop(CAT, "--run", "run")[1][0]["score"] != crop(CAT)[1][0]["score"]
    assert Cropper("agent", "run").crop(CAT).size == (451, 300)
