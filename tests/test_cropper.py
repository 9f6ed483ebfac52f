"""`cropcap crop` and `Cropper`, with the weights in the package."""

import json
import os
import shutil
import sys
from fractions import Fraction
from itertools import combinations, count
from pathlib import Path
from signal import SIGINT, default_int_handler

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from cropcap import CropcapError, Cropper
from cropcap.cropping.boxes import iou
from cropcap.data.demo import sample_photos
from cropcap.product.cli import main
from cropcap.product.export import Original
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
    cropper, paths = Cropper(method), [CAT, ASTRONAUT]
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
    assert (
        status == 0
        and row.keys() == {"path", "size", "box", "score", "focal_point", "object_position", "doubt"}
        and row["size"] == [451, 300]
    )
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
    assert crop("a", "--out", "out", "--overwrite")[0] == 1 and mine.read_text() == "mine"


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


def put(name, source=CAT):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.open(source).convert("RGB").resize((320, 200)).save(name)


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("method", CROP_METHODS)
def test_what_is_opaque_is_the_subject(method):
    cropper = Cropper(method)
    for size, disc, ratio in [
        ((900, 300), (60, 60, 240, 240), "1:1"),
        ((900, 300), (700, 10, 880, 190), None),
        ((300, 3000), (200, 450, 260, 510), "16:9"),
    ]:
        ImageDraw.Draw(image := Image.new("RGBA", size)).ellipse(disc, "white")
        x0, y0, x1, y1 = cropper.crop(image, ratio).box
        assert x0 <= disc[0] and y0 <= disc[1] and x1 >= disc[2] and y1 >= disc[3]


def test_transparency_changes_no_other_photos_crop(tmp_path):
    ImageDraw.Draw(image := Image.new("RGBA", (900, 300))).ellipse((60, 60, 240, 240), "white")
    image.save(tmp_path / "disc.png"), Image.new("RGBA", (90, 30)).save(tmp_path / "empty.png")
    Image.open(CAT).convert("RGBA").save(tmp_path / "cat.png")
    cropper = Cropper("agent")
    cat, disc, empty = (result.crops[0] for result in cropper.crop_all(tmp_path))
    assert (cat.box, cat.score) == (cropper.crop(CAT).box, cropper.crop(CAT).score) and empty.size == (90, 30)
    disc.save(tmp_path / "disc.jpg")
    assert np.asarray(Image.open(tmp_path / "disc.jpg")).std() > 30  # it shows without transparency too


@pytest.mark.parametrize(
    "step", ["data.photos.upright", "product.export.kept_metadata", "product.export.atomic"]
)
def test_any_exception_costs_one_row(crop, monkeypatch, step):
    put("in/a.png"), put("in/b.png", COFFEE)
    module, name = f"cropcap.{step}".rsplit(".", 1)
    real, calls = getattr(sys.modules[module], name), count()
    monkeypatch.setattr(f"cropcap.{step}", lambda *given: real(*given) if next(calls) else {}["odd"])
    monkeypatch.setattr("cropcap.data.originals.rescued", lambda content: None)
    status, rows = crop("in", "--out", "out")
    assert status == 1 and sorted("error" in row for row in rows) == [False, True] and len(files("out")) == 1


def test_a_stopped_command_carries_on(crop, monkeypatch):
    for name, source in {"a.jpg": CAT, "b.tif": COFFEE, "c.webp": ROCKET, "d.png": ASTRONAUT}.items():
        put(f"in/{name}", source)
    with monkeypatch.context() as patch:
        save = Original.save
        patch.setattr(
            Original,
            "save",
            lambda o, *a, **k: default_int_handler(SIGINT, None) if o.format == "PNG" else save(o, *a, **k),
        )
        assert crop("in", "--out", "out")[0] == 130
    status, rows = crop(Path("in").rename("moved"), "--out", "out")
    assert status == 0 and [row.get("already_done") for row in rows] == [True, True, True, None]
    whole = files("out")
    Path("out/a_crop.jpg").write_bytes(whole["a_crop.jpg"][:-3000])
    assert "already_done" not in crop("moved", "--out", "out")[1][0] and Image.open("out/a_crop.jpg").load()


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_a_crop_never_takes_the_place_of_another_photos(crop, overwrite):
    put("day1/IMG_1.jpg"), put("day2/IMG_1.jpg", COFFEE)
    names = [crop(day, "--out", "out", *overwrite)[1][0]["out"] for day in ("day1", "day2", "day2", "day1")]
    assert names == [
        "out/IMG_1_crop.jpg",
        "out/IMG_1_crop-2.jpg",
        "out/IMG_1_crop-2.jpg",
        "out/IMG_1_crop.jpg",
    ]
    (exif := Image.Exif())[0x8769] = {0x9003: "2026:01:01 00:00:00"}  # the card has been used again
    Image.open(ROCKET).save("day1/IMG_1.jpg", exif=exif)
    assert crop("day1", "--out", "out", *overwrite)[1][0]["out"] == "out/IMG_1_crop-3.jpg"


def test_other_options_or_an_edited_photo_need_overwrite(crop):
    put("a.jpg"), crop("a.jpg", "--out", "out")
    before = files("out")
    assert "--overwrite" in crop("a.jpg", "--out", "out", "--keep-gps")[1][0]["error"]
    Image.open("a.jpg").convert("L").save("a.jpg")
    assert crop("a.jpg", "--out", "out")[0] == 1 and files("out") == before
    assert crop("a.jpg", "--out", "out", "--overwrite")[0] == 0 and Image.open("out/a_crop.jpg").mode == "L"


def test_an_unmarked_file_is_replaced_only_if_it_shows_this_crop(crop):
    put("a.jpg"), os.mkdir("crops")
    old = Image.open("a.jpg").crop(crop("a.jpg")[1][0]["box"])
    old.rotate(180).save("crops/a_crop.jpg", quality=95)
    assert crop(".", "--out", "crops", "--overwrite")[0] == 1
    old.save("crops/a_crop.jpg", quality=95, subsampling=0)
    status, rows = crop(".", "--out", "crops", "--overwrite")
    assert status == 0 and [row["out"] for row in rows] == ["crops/a_crop.jpg"]


def test_our_crops_are_not_cropped_and_originals_are_wherever_they_lie(crop):
    put("a.jpg"), put("crops/wheat_crop.png", COFFEE)
    for out in ("crops", ".", ".", "elsewhere"):
        status, rows = crop(".", "--out", out)
        assert status == 0 and [row["path"] for row in rows] == ["a.jpg", "crops/wheat_crop.png"]
    assert len(crop("a.jpg", "a_crop.jpg", "--out", ".")[1]) == 1  # as a shell's * gives them
    assert crop("a_crop.jpg", "--out", ".")[1][0]["out"] == "a_crop_crop.jpg"
    assert "only earlier crops" in crop("elsewhere")[1][0]["error"]


def test_enlarging_dropped_frames_and_files_left_out_are_reported(crop, capsys):
    put("in/" + "long" * 60 + ".jpg"), Path("in/film.mov").touch()
    Image.open(CAT).resize((700, 400)).save("in/b.gif", save_all=True, append_images=[Image.open(COFFEE)])
    status, (moving, small) = crop("in", "--size", "640x360")
    assert status == 0 and (small["enlarged"], moving["dropped_frames"]) == (2, 1)
    assert "enlarged" not in moving and "dropped_frames" not in small
    assert main(["crop", "in", "--fast", "--size", "640x360"]) == 0
    rows, closing = capsys.readouterr()
    assert "(enlarged 2 times)" in rows and "1 dropped)" in rows
    assert (
        "1 of 2 enlarged, 1 of 2 had frames or pages dropped" in closing and "left out 1 .mov file" in closing
    )


@settings(max_examples=40, deadline=None)
@given(
    st.tuples(st.integers(20, 400), st.integers(20, 400)),
    st.integers(0, 40),
    st.sampled_from([None, "16:9", "1.91"]),
)
def test_a_crop_is_not_enlarged_where_a_wider_one_would_do(fast, frame, spare, ratio):
    width, height = shapes_for([ratio] if ratio else [], [frame])[0].size
    for crop in fast.crops(Image.open(CAT).resize((width + spare, height + 3 * spare)), ratio, frame, top=2):
        assert crop.enlarged is None
