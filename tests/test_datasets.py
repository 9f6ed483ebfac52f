import json
import re
import shutil
from dataclasses import replace

import pytest
import torch
from PIL import Image
from pycocotools.coco import COCO

from cropcap.core.errors import CropcapError
from cropcap.data import demo, fcdb, flickr8k, manifests
from cropcap.data.coco import export_results, read_coco
from cropcap.data.examples import Dataset
from cropcap.data.folders import read_photo_folder
from cropcap.data.layouts import READERS, write_coco_labels
from cropcap.data.photos import identify
from cropcap.data.reductions import reduce
from cropcap.experiments.sources import captioned_photos, cropped_photos
from cropcap.runs import open_run


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_fcdb_boxes_votes_and_windows_as_the_publisher_writes_them(stand_in):
    folder = stand_in("fcdb")
    Image.new("RGB", (200, 100)).save(folder / "data" / "1_c.jpg")
    url, box = "https://farm1.staticflickr.com/1/1_c.jpg", [20, 10, 182, 40]  # two pixels too wide
    (folder / fcdb.TEST_LIST).write_text(json.dumps([{"url": url, "flickr_photo_id": 1, "crop": box}]))
    (folder / fcdb.WINDOWS).write_text(json.dumps([{"filename": "1_c.jpg", "crops": [box, [0, 0, 100, 50]]}]))
    pair = {"crop_0": [0, 0, 100, 50], "crop_1": [100, 50, 100, 50], "vote_for_0": 1, "vote_for_1": 4}
    (folder / fcdb.VOTES).write_text(json.dumps([{"url": url, "crops": [pair]}]))

    (example,) = fcdb.read_fcdb(folder).test
    assert example.box == (0.1, 0.1, 1, 0.5)
    assert example.windows == ((0, 0, 0.5, 0.5),)  # without the person's crop
    assert (example.votes[0].better, example.votes[0].margin) == ((0.5, 0.5, 1, 1), 3)


def test_fcdb_gaps_are_skipped_and_move_no_other_photo(stand_in):
    folder = stand_in("fcdb")
    whole = fcdb.read_fcdb(folder)
    gone, placeholder, broken, shrunk = (example.photo.path for example in whole.train[:4])
    gone.unlink()
    Image.new("P", (500, 374)).save(placeholder, "PNG")
    broken.write_text("<html>410 Gone</html>")
    Image.new("RGB", (40, 30)).save(shrunk)

    gappy = fcdb.read_fcdb(folder)
    assert (gappy.train, gappy.validation, gappy.test) == (whole.train[4:], whole.validation, whole.test)
    causes = ("No such file", "placeholder", "not a readable", "smaller than its crop")
    for path, cause in zip((gone, placeholder, broken, shrunk), causes, strict=True):
        assert any(path.name in line and cause in line for line in gappy.skipped)


@pytest.mark.parametrize("name", ["fcdb", "flickr8k", "coco"])
def test_windows_text_other_depths_and_letter_case_change_nothing(stand_in, tmp_path, name):
    folder, messy = stand_in(name), tmp_path / "messy"
    for path in folder.rglob("*.*"):
        content = path.read_bytes()
        if path.suffix != ".jpg":
            content = b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n") + b"\r\n"
        for parent, text in ((messy / "archive" / path.suffix[1:], content), (messy / "__MACOSX", b"junk")):
            parent.mkdir(parents=True, exist_ok=True)
            (parent / path.name.upper()).write_bytes(text)
    assert READERS[name](messy) == READERS[name](folder)


@pytest.mark.parametrize(
    ("name", "file", "content", "message"),
    [
        ("fcdb", fcdb.TEST_LIST, "[{", r"cropping_testing_set\.json: Expecting"),
        ("fcdb", fcdb.TEST_LIST, '[{"url": "a.jpg"}]', "has no 'crop'"),
        ("fcdb", fcdb.TEST_LIST, '[{"url": "a.jpg", "crop": [0, 0, 0, 5]}]', "is not a box"),
        ("fcdb", fcdb.TEST_LIST, '[{"url": "a.jpg", "crop": [NaN, 0, 5, 5]}]', "is not a box"),
        ("flickr8k", flickr8k.CAPTIONS, "a.jpg#0\tA dog\tchecked\n", "line 1 is"),
        ("flickr8k", flickr8k.CAPTIONS, "", r"token\.txt: it has no captions"),
        ("coco", "dataset_coco.json", '{"images": [{"cocoid": 1, "split": "dev"}]}', "'dev' is none of"),
        ("coco", "dataset_coco.json", '{"images": [{"cocoid": NaN, "split": "val"}]}', r"coco\.json: .*NaN"),
        (
            "fcdb",
            fcdb.TEST_LIST,
            json.dumps([{"url": "a", "crop": [0, 0, 5, n]} for n in (5, 6)]),
            "second crop",
        ),
        ("fcdb", fcdb.TEST_LIST, "[]", "the test split is empty"),
        ("flickr8k", flickr8k.CAPTIONS, "a.jpg#0\tA dog\nA cat\n", r"token\.txt: line 2 is 'A cat'"),
        ("flickr8k", flickr8k.LISTS["test"], "00039.jpg\n", "00039.jpg is also in Flickr_8k.trainImages"),
        (
            "coco",
            "annotations/captions_val2017.json",
            "{}",
            r"captions_val2017\.json: an entry has no 'images'",
        ),
    ],
)
def test_a_bad_label_file_is_named_with_the_cause(stand_in, name, file, content, message):
    folder = stand_in(name)
    (folder / file).write_text(content)
    with pytest.raises(CropcapError, match=message):
        READERS[name](folder)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("fcdb", "cropcap fetch fcdb"),
        ("coco", "cropcap fetch coco"),
        ("flickr8k", "Unpack"),
        ("unsplash", "Put a few"),
    ],
)
def test_a_missing_data_set_says_how_to_get_it(tmp_path, name, advice):
    with pytest.raises(CropcapError, match=advice):
        READERS[name](tmp_path / name)


def test_flickr8k_keeps_the_publishers_splits_and_ignores_captions_of_no_photo(stand_in):
    folder = stand_in("flickr8k")
    with (folder / flickr8k.CAPTIONS).open("a") as file:
        file.write("2258277193_586949ec62.jpg.1#0\tpeople waiting for the subway\n")
    read, drawn = flickr8k.read_flickr8k(folder), demo.captioned_scenes(40)
    assert [(e.photo, e.captions) for e in read.test] == [(e.photo, e.captions) for e in drawn.test]
    assert (len(read.train), len(read.validation), read.skipped) == (30, 4, [])


def test_karpathy_splits_decide_and_restval_trains(stand_in):
    folder = stand_in("coco")
    shutil.copy(folder / "val2017/00003.jpg", folder / "val2017/00000.jpg")  # even over a copy
    names = ["train", "restval", "val", "test"]
    images = [{"cocoid": i, "split": names[i % 4]} for i in range(8)]
    (folder / "dataset_coco.json").write_text(json.dumps({"images": images}))
    ids = {split: [e.image_id for e in examples] for split, examples in read_coco(folder).splits().items()}
    assert ids == {"train": [0, 1, 4, 5], "validation": [2, 6], "test": [3, 7]}


@pytest.fixture
def coco_in_two_parts(tmp_path):
    """60 training photos called 0.jpg and on, and 20 validation photos."""
    folder, examples = tmp_path / "coco", []
    for i, example in enumerate(demo.captioned_scenes(80).all):
        path = folder / (f"train2017/{i}.jpg" if i < 60 else f"val2017/{i:012d}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        examples.append(replace(example, photo=identify(shutil.copy(example.photo.path, path))))
    write_coco_labels(folder, Dataset("", examples, [], []))
    return folder


def test_cocos_validation_photos_only_test_and_gaps_move_no_other(coco_in_two_parts):
    whole = read_coco(coco_in_two_parts)
    homes = [{e.photo.path.parent.name for e in examples} for examples in whole.splits().values()]
    assert homes == [{"train2017"}, {"train2017"}, {"val2017"}] and len(whole.all) == 80
    whole.train[0].photo.path.unlink()
    gappy = read_coco(coco_in_two_parts)
    assert gappy == replace(whole, train=whole.train[1:]) and len(gappy.skipped) == 1


def test_a_name_in_both_parts_of_coco_means_each_parts_own_photo(coco_in_two_parts):
    before = {example.photo: example.captions for example in read_coco(coco_in_two_parts).all}
    (coco_in_two_parts / f"val2017/{60:012d}.jpg").rename(coco_in_two_parts / "val2017/0.jpg")
    labels = coco_in_two_parts / "annotations/captions_val2017.json"
    edit_json(labels, lambda content: content["images"][0].update(file_name="0.jpg"))
    assert {example.photo: example.captions for example in read_coco(coco_in_two_parts).all} == before
    (coco_in_two_parts / "val2017/0.jpg").unlink()
    assert len(read_coco(coco_in_two_parts).test) == 19


@pytest.mark.parametrize("renamed", [False, True])
def test_reducing_coco_keeps_its_parts_apart(coco_in_two_parts, tmp_path, monkeypatch, renamed):
    monkeypatch.setattr(manifests, "FOLDER", tmp_path)
    monkeypatch.setattr("cropcap.data.reductions.COCO_TRAINING_SIDE", 128)
    full = read_coco(coco_in_two_parts)
    del full.train[:5]
    manifests.write_manifest("coco", full)
    if renamed:  # as an official download is, to our manifest
        (tmp_path / "coco.csv").write_text(
            re.sub(r"\n(\d\d?\.)", r"\nx\1", (tmp_path / "coco.csv").read_text())
        )

    small = reduce("coco", coco_in_two_parts, tmp_path / "small")
    found = 20 if renamed else 75
    assert f"{found} are here: {found} in the same split" in manifests.compare("coco", small)
    assert len(small.all) == 75 and [e.captions for e in small.test] == [e.captions for e in full.test]
    assert {e.photo.size for e in small.test} == {(256, 256)}
    assert {max(e.photo.size) for e in small.train + small.validation} == {128}


@pytest.mark.parametrize("name", ["fcdb", "flickr8k", "coco"])
def test_a_public_set_with_two_photos_of_one_name_or_one_photo_in_two_splits(stand_in, name):
    whole = READERS[name](folder := stand_in(name))
    trained, tested = whole.train[0].photo.path, whole.test[0].photo.path
    (folder / "again").mkdir()
    shutil.copy(trained, folder / "again")
    assert READERS[name](folder) == whole
    shutil.copy(tested, folder / "again" / trained.name)
    if name != "coco":  # whose photos have a folder of their own
        with pytest.raises(CropcapError, match=f"{trained.name} could be"):
            READERS[name](folder)
    shutil.copy(tested, trained)
    data = READERS[name](folder)
    assert (data.train, data.test) == (whole.train[1:], whole.test) and len(data.skipped) == 1


def assert_pycocotools_loads_an_export(folder, tmp_path):
    test = read_coco(folder).test
    export_results(tmp_path / "results.json", test, [f"un café n°{i}" for i in range(len(test))])
    results = COCO(folder / "annotations" / "captions_val2017.json").loadRes(str(tmp_path / "results.json"))
    assert results.imgToAnns[test[1].image_id][0]["caption"] == "un café n°1"


def test_exported_captions_load_against_the_annotations(stand_in, tmp_path):
    assert_pycocotools_loads_an_export(stand_in("coco"), tmp_path)


def test_exported_captions_load_against_real_coco(real_data, tmp_path):
    assert_pycocotools_loads_an_export(real_data / "coco", tmp_path)


def test_a_photo_folder_counts_copies_once_and_skips_what_is_broken(stand_in):
    folder = stand_in("unsplash")
    (folder / "more").mkdir()
    shutil.copy(folder / "00001.jpg", folder / "more" / "copy.JPG")
    (folder / "empty.png").touch()
    (folder / "notes.txt").touch()
    data = read_photo_folder(folder)
    assert len(data.all) == 40 and len(data.skipped) == 2


@pytest.mark.parametrize("name", ["fcdb", "flickr8k", "unsplash"])
def test_reducing_keeps_the_manifests_photos_and_their_labels(stand_in, tmp_path, monkeypatch, name):
    monkeypatch.setattr(manifests, "FOLDER", tmp_path)
    monkeypatch.setattr("cropcap.data.reductions.LONG_SIDE", 128)
    folder = stand_in(name)
    full = READERS[name](folder)
    del full.train[0]
    manifests.write_manifest(name, full)

    small = reduce(name, folder, tmp_path / "small")
    assert "39 are here: 39 in the same split" in manifests.compare(name, small)
    assert max(small.train[0].photo.size) == (224 if name == "flickr8k" else 128)
    if name == "fcdb":
        assert small.test == full.test
        boxes = [torch.tensor([example.box for example in data.train]) for data in (small, full)]
        torch.testing.assert_close(*boxes, atol=0.007, rtol=0)
    elif name != "unsplash":
        assert [example.captions for example in small.all] == [example.captions for example in full.all]
    with pytest.raises(CropcapError, match="already exists"):
        reduce(name, folder, tmp_path / "small")


@pytest.mark.parametrize("name", READERS)
def test_the_real_data_is_what_the_manifest_lists(real_data, name):
    assert manifests.entries(READERS[name](real_data / name)) == manifests.read_manifest(name)


def test_kaggles_flickr8k_and_ones_own_tables(stand_in):
    folder = stand_in("flickr8k")
    official = {example.photo: example.captions for example in flickr8k.read_flickr8k(folder).all}
    rows = "".join(f'{photo.path.name},"{text}"\r\n' for photo, texts in official.items() for text in texts)
    (folder / flickr8k.CAPTIONS).unlink()
    for name in ("captions.txt", "captions.csv"):
        (folder / name).write_text(
            f"Image, Caption\r\n\r\n{rows}gone.jpg,a cat", encoding="utf-8-sig", newline=""
        )
    boxes = "".join(
        f"images\\{photo.path.name.upper()},0,0,{photo.size[0] / 2},{photo.size[1]}\n" for photo in official
    )
    (folder / "crops.csv").write_text(f"image,x0,y0,x1,y1\n{boxes}")

    run = open_run("laptop", data=folder)
    for data in (flickr8k.read_flickr8k(folder), captioned_photos(run)):
        assert {example.photo: example.captions for example in data.all} == official and len(
            data.skipped
        ) == 1
    assert [example.box for example in cropped_photos(run).all] == [(0, 0, 0.5, 1)] * len(official)


def test_a_spreadsheet_with_a_title_and_decimal_commas(stand_in):
    folder = stand_in("unsplash")
    rows = "".join(f"{path.name};0;0;96,0;85,5\n" for path in folder.iterdir())
    (folder / "crops.csv").write_text(f"sep=;\nOur crops, spring\n\nImage;x0;y0;x1;y1\n{rows}")
    examples = cropped_photos(open_run("laptop", data=folder)).all
    assert len(examples) == 40
    assert all(e.box == (0, 0, 96 / e.photo.size[0], 85.5 / e.photo.size[1]) for e in examples)

    (folder / "crops.csv").write_text(f"image;x0;y0;x1;y1\n{rows.replace('96,0', '1,096')}")
    with pytest.raises(CropcapError, match=r"line 2: .*'1,096'"):
        cropped_photos(open_run("laptop", data=folder))


def test_coco_with_a_null_caption_ids_as_text_and_a_photo_that_no_file_describes(stand_in):
    folder = stand_in("coco")
    edit_json(
        folder / "annotations/captions_val2017.json", lambda c: c["annotations"][0].update(caption=None)
    )
    listed = [{"cocoid": str(i), "split": ["Train", "val", "test"][i % 3]} for i in range(41)]
    (folder / "dataset_coco.json").write_text(json.dumps({"images": listed}))
    data = read_coco(folder)
    assert sorted(len(example.captions) for example in data.all) == [4] + [5] * 39
    assert len(data.skipped) == 1 and "photo 40 is in no caption file" in data.skipped[0]
