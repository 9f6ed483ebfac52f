"""What a crop holds: subjects, named things and no margins; and its focal point and doubt."""

import io
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from cropcap import CropcapError, Cropper
from cropcap.cropping.boxes import area, iou, overlap, sides
from cropcap.cropping.search import best_boxes
from cropcap.data import detector
from cropcap.data.demo import sample_photos
from cropcap.data.examples import photos_of
from cropcap.data.features import feature_maps
from cropcap.data.subjects import read_subjects
from cropcap.experiments.cropping.subject_arms import provide_finders, subject_photos
from cropcap.loading.croppers import open_finder
from cropcap.product.crop import Crop
from cropcap.product.keeping import kept
from cropcap.product.margins import inside_margins
from cropcap.runs import open_run

CAT, COFFEE, ASTRONAUT, ROCKET = (photo.path for photo in sample_photos())
FACE = (180, 70, 275, 180)  # the astronaut's


@pytest.fixture(scope="module")
def cropper():
    return Cropper()


def holds(box, inner):
    return box[0] <= inner[0] and box[1] <= inner[1] and box[2] >= inner[2] and box[3] >= inner[3]


def spans(least, most):
    return st.tuples(st.floats(least, most), st.floats(0, 1)).map(
        lambda drawn: (drawn[1] * (1 - drawn[0]), drawn[1] * (1 - drawn[0]) + drawn[0])
    )


@given(spans(0.01, 1), spans(0.01, 1), st.floats(0.05, 1), st.booleans())
def test_a_search_has_all_that_it_can_of_what_it_holds(across, down, width, is_free):
    hold, largest = torch.tensor([[across[0], down[0], across[1], down[1]]]), torch.tensor([[width, 1.0]])
    box = best_boxes(lambda boxes: -overlap(boxes, hold) - area(boxes), largest, is_free, hold=hold)
    assert overlap(box, hold).item() == pytest.approx(sides(hold).minimum(largest).prod().item(), abs=1e-4)
    assert holds((-1e-6, -1e-6, 1 + 1e-6, 1 + 1e-6), box[0].tolist())


def test_earlier_names_come_first_and_each_miss_has_its_reason():
    left, right, wide = torch.tensor([[[0.0, 0, 0.2, 0.2]], [[0.8, 0, 1, 0.2]], [[0.1, 0, 0.9, 1]]])
    found = {"wide": wide, "right": right, "ghost": left[:0], "left": left}
    hold, not_found, cannot_fit = kept(found, torch.tensor([0.4, 1]))
    assert holds(hold, right[0]) and (not_found, cannot_fit) == (("ghost",), ("wide", "left"))
    assert kept(found, torch.ones(2)).cannot_fit == ()


def test_a_named_thing_is_kept_and_a_missing_one_is_reported(cropper):
    photo = Image.new("RGB", (1600, 512))
    for path, place in ((ASTRONAUT, (0, 512)), (ROCKET, (512, 1200)), (CAT, (1200, 1600))):
        photo.paste(ImageOps.fit(Image.open(path), (place[1] - place[0], 512)), (place[0], 0))
    crop = cropper.crop(photo, "1:1", keep=["the cat", "a bicycle", "the woman"])
    assert crop.box[0] < 1230 and crop.box[2] > 1570 and crop.focal_point[0] > 0.8
    assert (crop.not_found, crop.cannot_fit, crop.doubt) == (("a bicycle",), ("the woman",), 1)
    with pytest.raises(CropcapError, match="too long"):
        cropper.crop(photo, keep="a b " * 20)


@pytest.mark.parametrize("keep", ["", " ?", [3], ["a"] * 11, "a" * 101])
def test_a_bad_name_is_refused_and_no_name_needs_no_detector(cropper, monkeypatch, keep):
    monkeypatch.delattr(detector, "_opened")
    with pytest.raises(CropcapError, match="Name"):
        cropper.crop(CAT, keep=keep)


@pytest.mark.parametrize("fast", [False, True])
def test_a_face_at_the_side_survives_a_narrow_crop_and_cutting_it_raises_the_doubt(fast):
    cropper, photo = Cropper(fast=fast), Image.open(ASTRONAUT).crop((150, 0, 512, 300))
    crop = cropper.crop(photo, "9:16")
    assert holds(crop.box, (FACE[0] - 150, FACE[1], FACE[2] - 150, FACE[3]))
    assert cropper.crop(photo, "1:8").doubt > crop.doubt


@pytest.mark.parametrize("colour", ["black", "white", "#8fa0b0"])
@pytest.mark.parametrize("bars", [(0, 90, 0, 90), (200, 0, 200, 0), (30, 30, 30, 120)])
def test_bars_and_margins_are_found_in_a_jpeg(colour, bars):
    ImageOps.expand(Image.open(CAT).convert("RGB"), bars, colour).save(file := io.BytesIO(), "JPEG")
    left, top = bars[:2]
    found = inside_margins(Image.open(file))
    assert holds((left, top, left + 451, top + 300), found)
    assert holds(found, (left + 6, top + 6, left + 445, top + 294))


def test_a_plain_sky_or_background_is_picture():
    ImageDraw.Draw(moon := Image.new("RGB", (900, 600))).ellipse((250, 100, 650, 500), "white")
    fading = Image.linear_gradient("L").resize((900, 600)).convert("RGB")
    for image in (moon, fading, Image.new("RGB", (900, 600), "white")):
        assert inside_margins(image) == (0, 0, 900, 600)


def test_no_crop_has_any_of_a_bar(cropper, tmp_path):
    picture = Image.open(COFFEE).resize((2400, 1600))
    ImageOps.expand(picture, (0, 700), "black").save(tmp_path / "a.jpg")
    for crop in [cropper.crop(tmp_path / "a.jpg"), *cropper.crops(tmp_path / "a.jpg", "9:16", top=2)]:
        assert crop.size == (2400, 3000) and holds((0, 700, 2400, 2300), crop.box)


@given(spans(0.1, 1), spans(0.1, 1), st.tuples(st.floats(0, 1), st.floats(0, 1)))
def test_css_shows_the_whole_box_at_the_focal_point(across, down, centre):
    box = tuple(round(e) for e in (900 * across[0], 600 * down[0], 900 * across[1], 600 * down[1]))
    x, y = Crop(None, (900, 600), box, 0, centre=centre).focal_point
    width, height = box[2] - box[0], box[3] - box[1]
    scale = min(900 / width, 600 / height)  # object-fit: cover
    left, top = x * (900 - scale * width), y * (600 - scale * height)
    assert 0 <= min(x, y) <= max(x, y) <= 1
    assert holds((left - 1, top - 1, left + scale * width + 1, top + scale * height + 1), box)


def test_the_focal_point_is_on_the_face_and_follows_a_moved_box(cropper):
    crop = cropper.crop(ASTRONAUT, "1:1")
    x, y = (512 * share for share in crop.focal_point)
    assert holds(FACE, (x, y, x, y))
    assert replace(crop, box=(256, 256, 512, 512)).focal_point == (0.75, 0.75)


def test_the_finder_learns_where_subjects_are(tmp_path):
    rows = ["photo,kind,score,x0,y0,x1,y1"]
    for n, (x, y) in enumerate(
        torch.rand(150, 2, generator=torch.Generator().manual_seed(0)).mul(0.7).tolist()
    ):
        box = (x, y, x + 0.3, y + 0.3)
        ImageDraw.Draw(image := Image.new("RGB", (48, 48), "navy")).ellipse([48 * e for e in box], "gold")
        image.save(tmp_path / f"{n}.png")
        rows.append(f"{n}.png,ball,0.9," + ",".join(f"{edge:.4f}" for edge in box))
    (tmp_path / "subjects.csv").write_text("\n".join(rows))
    small = ["subjects.train.steps=150", "subjects.train.batch=32", "subjects.train.lr=0.004"]
    run = open_run("smoke", tmp_path, tmp_path / "run", small)
    provide_finders(run)

    test, backbone = subject_photos(run).test, run.profile.fast.backbone
    found = open_finder("fast", run.folder, backbone)(
        feature_maps(photos_of(test), backbone)[torch.arange(len(test))]
    )
    truth = torch.tensor([example.things[0].box for example in test])
    assert iou(found.likeliest()[:, 0], truth).mean() > 0.5  # a centred box has under 0.2
    assert found.presence()[:, 1].max() < 0.1  # there are no faces

    (tmp_path / "subjects.csv").write_text(rows[0] + "\n0.png,ball,0.9,10,10,20,20")
    with pytest.raises(CropcapError, match=r"subjects\.csv: line 2 is not a box in shares"):
        read_subjects(tmp_path / "subjects.csv")


def test_a_run_without_subjects_borrows_the_finder_that_fits_its_backbone(tmp_path):
    run = open_run("demo", out=tmp_path)
    provide_finders(run)
    assert open_finder("fast", tmp_path, run.profile.fast.backbone)
    assert not run.checkpoint("subjects").exists()
