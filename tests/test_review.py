"""Boxes saved in review reach `crop` and training, and the file that holds them loses nothing."""

import csv
import io
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cropcap import CropcapError, Cropper
from cropcap.data.demo import cropped_scenes, sample_photos
from cropcap.data.folders import Download
from cropcap.data.saved_boxes import SavedBoxes, read_crop_rows, save_box
from cropcap.data.tables import read_crop_table
from cropcap.product.cli import main
from cropcap.product.contact_sheet import ContactSheet
from cropcap.product.reviewed import as_reviewed

BOX = (10, 10, 42, 28)  # 16:9
NAMES = ["a.jpg", "2024/a.jpg", "=SUM(1;2).jpg", "猫 10, 10.jpg"]


@pytest.fixture(scope="module")
def cropper():
    return Cropper(fast=True)


@pytest.fixture
def folder(tmp_path):
    for name, photo in zip(NAMES, sample_photos(), strict=True):
        (path := tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(photo.path).convert("RGB").resize((160, 120)).save(path)
    return tmp_path / "photos"


def boxes(photo):
    return [tuple(row.box) for row in SavedBoxes().rows_of(photo) if row.is_of(photo)]


def reviewed(cropper, path, **options):
    (result,) = as_reviewed(cropper.crop_all(path, **(options or {"ratio": "16:9"})))
    return result


def act(sheet, card, action, **details):
    return sheet.answer({"action": action, "id": card["id"], "version": card["version"], **details})


def test_a_saved_box_leads_its_shape_at_any_size_and_leaves_other_shapes(cropper, folder):
    save_box(photo := folder / "a.jpg", "16x9", BOX, folder)
    own = cropper.crops(photo, ["32:18", "1:1"], top=3)
    crops = reviewed(cropper, photo, ratio=["32:18", "1:1"], top=3).crops
    assert [(c.box, c.rank, c.reviewed) for c in crops[:3]] == [
        (BOX, 1, True),
        (own[0].box, 2, False),
        (own[1].box, 3, False),
    ]
    assert crops[3:] == own[3:]
    sized = reviewed(cropper, photo, size=["64x36", "16x9"]).crops
    assert [(crop.box, crop.enlarged) for crop in sized] == [(BOX, 2), (BOX, None)]
    assert not reviewed(cropper, folder / "2024/a.jpg").crops[0].reviewed


@pytest.mark.parametrize("harm", ["edited", "10,10,43,90", "150,10,182,28", "nan,10,42,28"])
def test_a_box_that_no_longer_fits_is_reported_and_not_used(cropper, folder, caplog, harm):
    save_box(photo := folder / "a.jpg", "16x9", BOX, folder)
    if harm == "edited":
        Image.open(photo).rotate(180).save(photo)
    else:
        (folder / "crops.csv").write_text((folder / "crops.csv").read_text().replace("10,10,42,28", harm))
    assert reviewed(cropper, photo).crops == cropper.crops(photo, "16:9")
    cause = "has changed" if harm == "edited" else "line 2 is outside"
    assert cause in caplog.text and str(photo) in caplog.text
    first = ContactSheet(cropper, folder, "16:9").page()["cards"][0]
    assert first["name"] == "a.jpg" and first["state"] == "open" and cause in first["notes"][0]


def test_only_a_damaged_review_is_an_error(cropper, folder):
    (folder.parent / "crops.csv").write_text("wheat,barley\n1,2,3")
    (table := folder / "crops.csv").write_text("image,x0,y0,x1,y1\n./a.jpg,10,10,42,28\n")
    assert not reviewed(cropper, folder / "a.jpg", top=1).crops[0].reviewed
    save_box(folder / "a.jpg", "16x9", BOX, folder)
    table.write_text(table.read_text().replace("v1-", "v2-"))
    result = reviewed(cropper, folder / "a.jpg")
    assert not result.crops and "line 3" in result.error and "later release" in result.error


def test_a_box_follows_its_photo_however_that_is_reached(folder, tmp_path, monkeypatch):
    save_box(folder / "2024/a.jpg", "16x9", BOX, folder)
    moved = folder.rename(tmp_path / "moved")
    (tmp_path / "link").symlink_to(moved / "2024")
    monkeypatch.chdir(moved / "2024")
    assert boxes(Path("a.jpg")) == boxes(tmp_path / "link/a.jpg") == [BOX]
    Path("a.jpg").rename("b.jpg")
    save_box(tmp_path / "link/b.jpg", "16x9", (0, 0, 16, 9), tmp_path / "link")
    assert [(row.image, row.box) for row in read_crop_rows(moved / "crops.csv")] == [
        ("./2024/b.jpg", [0, 0, 16, 9])
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_the_file_works_after_excel_has_sorted_and_saved_it(folder, encoding, delimiter):
    for name in NAMES:
        save_box(folder / name, "16x9", BOX, folder)
    header, *rows = csv.reader(io.StringIO((table := folder / "crops.csv").read_text("utf-8-sig")))
    assert all(row[0].startswith("./") and ":" not in row[5] for row in rows)  # no formula, and no time
    with table.open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [["Notes", *header], *(["é", *r] for r in rows[::-1])]
        )
    assert [boxes(folder / name) for name in NAMES] == [[BOX]] * 4
    save_box(folder / "a.jpg", "16x9", (0, 0, 16, 9), folder)
    save_box(folder / "2024/a.jpg", "16x9", None, folder)
    assert [boxes(folder / name) for name in NAMES] == [[(0, 0, 16, 9)], [], [BOX], [BOX]]
    assert table.read_text(encoding).count(f"\né{delimiter}") == 4


@given(
    notes=st.lists(st.text('é;," \n=a', max_size=6), max_size=3),
    delimiter=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
)
def test_what_someone_had_in_the_file_stays_byte_for_byte(notes, delimiter, end, encoding):
    rows = [["My crops"], ["Image", "x0", "y0", "x1", "y1", "shape"]]
    rows += [[f"{i}.jpg", 0, 0, 9, 9, note] for i, note in enumerate(notes)]
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=end, quoting=1).writerows(rows)
    with tempfile.TemporaryDirectory() as name:
        (photo := Path(name, "0.jpg")).write_bytes(b"a photo")
        (table := Path(name, "Crops.CSV")).write_bytes(text.getvalue().encode(encoding))
        table.chmod(0o640)
        for box in (BOX, (0, 0, 16, 9), None):
            save_box(photo, "16x9", box, photo.parent)
            assert boxes(photo) == [box] * bool(box)
        added = f'"shape"{delimiter}review_shape{delimiter}review_photo'
        assert table.read_bytes() == text.getvalue().replace('"shape"', added).encode(encoding)
        assert table.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"wheat,barley\n", "none of its first rows"),
        (b"image,x0,y0,x1,y1,notes\nb.jpg,0,0,9,9,caf\xe9\n", "CSV UTF-8"),
        (b'image,x0,y0,x1,y1,notes\nb.jpg,0,0,9,9,"open', "never closed"),
    ],
)
def test_a_file_that_cannot_take_the_row_is_left_alone(folder, content, message):
    (folder / "crops.csv").write_bytes(content)
    with pytest.raises(CropcapError, match=message):
        save_box(folder / NAMES[3], "16x9", BOX, folder)
    assert (folder / "crops.csv").read_bytes() == content


def test_saves_at_the_same_time_all_arrive(folder):
    shapes = [f"{i}x1" for i in range(1, 21)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda shape: save_box(folder / "a.jpg", shape, BOX, folder), shapes))
    assert sorted(row.shape for row in read_crop_rows(folder / "crops.csv")) == sorted(shapes)


def test_a_read_only_folder_is_refused_and_can_be_reviewed_through_a_link(cropper, folder, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, _: Path(path) != folder)  # root may write anywhere
    with pytest.raises(CropcapError, match="photos is read-only"):
        ContactSheet(cropper, folder)
    (mine := folder.with_name("mine")).mkdir()
    (mine / "link").symlink_to(folder)
    sheet = ContactSheet(cropper, mine)
    act(sheet, card := sheet.page()["cards"][0], "accept")
    assert reviewed(cropper, mine / card["name"], top=1).crops[0].reviewed
    assert not (folder / "crops.csv").exists()


def test_doubtful_crops_come_first_and_checked_ones_last(cropper, folder):
    shapes = ["16:9", "9:16"]
    doubts = {(n, c.ratio): c.doubt for n in NAMES for c in cropper.crops(folder / n, shapes)}
    sheet = ContactSheet(cropper, folder, shapes)
    cards = sheet.page()["cards"]
    assert [doubts[card["name"], card["shape"]] for card in cards] == sorted(doubts.values(), reverse=True)
    assert act(sheet, cards[0], "accept")["done"] == 1
    again = ContactSheet(cropper, folder, shapes).page()["cards"]
    assert [(c["name"], c["box"]) for c in again] == [(c["name"], c["box"]) for c in cards[1:] + cards[:1]]


def test_a_tab_that_is_behind_spoils_nothing(cropper, folder):
    sheet = ContactSheet(cropper, photo := folder / "2024/a.jpg", size=["64x36", "32x18"])
    (card,) = sheet.page()["cards"]
    act(sheet, card, "save", box=[10.2, 9.9, 42.3, 28])
    assert act(sheet, card, "accept")["card"]["box"] == BOX and (folder / "2024/crops.csv").exists()
    Image.new("RGB", (90, 200)).save(photo)
    assert "has changed" in act(sheet, card, "save", box=[0, 0, 16, 9])["problem"]
    assert sheet.page()["cards"][0]["size"] == (90, 200)
    assert "has changed" in act(sheet, card, "accept")["problem"] and not boxes(photo)
    photo.unlink()
    assert "No such file" in sheet.page()["cards"][0]["notes"][0]


def test_what_is_typed_is_kept_or_the_box_stays(cropper, folder, monkeypatch):
    def find(_, names):  # in place of the detector
        return {name: torch.tensor([[0.9, 0.1, 1, 0.2]])[: name == "the moon"] for name in names}

    monkeypatch.setattr("cropcap.product.cropper.find", find)
    sheet = ContactSheet(cropper, photo := folder / "a.jpg", "9:16")
    (card,) = sheet.page()["cards"]
    assert "Not found: a yak." in act(sheet, card, "keep", text="the moon, a yak")["problem"]
    assert not boxes(photo) and card["box"][2] < 150
    act(sheet, card, "keep", text="the moon")
    assert boxes(photo)[0][2] > 155


def test_a_cropper_trains_on_a_reviewed_folder(cropper, tmp_path, capsys):
    (inner := (own := tmp_path / "own") / "inner").mkdir(parents=True)
    for i, example in enumerate(cropped_scenes(40).all):
        shutil.copy(example.photo.path, inner if i % 2 else own)
    for place in (inner, own):
        sheet = ContactSheet(cropper, place, ["16:9", "1:1"])
        for card in [card for number in range(4) for card in sheet.page(number)["cards"]]:
            act(sheet, card, "accept")
    assert len(read_crop_rows(own / "crops.csv")) == len(read_crop_rows(inner / "crops.csv")) == 40
    edited, renamed, *_ = sorted(inner.glob("*.jpg"))
    Image.open(edited).rotate(180).save(edited)
    renamed.rename(inner / "renamed.jpg")
    data = read_crop_table(Download(own, ""), own / "crops.csv")
    assert ["has changed" in cause for cause in data.skipped] == [True, True]
    assert len(data.train) + len(data.validation) + 2 * len(data.test) == 78
    assert main(["train", "cropper", "--profile=smoke", f"--data={own}", f"--out={tmp_path}"]) == 0
    assert f"{len({e.photo for e in data.test})} photos" in capsys.readouterr().out
