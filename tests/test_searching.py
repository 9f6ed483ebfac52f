"""Which files a folder or a pattern means."""

import os
from collections import Counter
from pathlib import Path

import pytest

from cropcap.data.listing import list_files
from cropcap.product.inputs import find_photos


@pytest.fixture(autouse=True)
def album(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = (
        "a/1.jpg a/b.JFIF a/x/2.jpg a/crops/3.jpg a/notes.txt a/.4.jpg a/@eaDir/1.jpg/T.jpg a/#recycle/5.jpg"
    )
    for path in map(Path, [*names.split(), "beside.jpg", "far/6.jpg"]):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    for link, target in {
        "a/x/up": "..",
        "a/x/up2": "..",
        "a/out": "..",
        "a/alias": "x",
        "a/far": "../far",
    }.items():
        Path(link).symlink_to(target)
    Path("far/back").symlink_to("../a")


def found(*paths):
    return [str(item.path) for item in find_photos(paths)]


def test_a_folder_gives_each_photo_once_and_counts_the_rest():
    assert found("a") == ["a/1.jpg", "a/b.JFIF", "a/crops/3.jpg", "a/far/6.jpg", "a/x/2.jpg"]
    assert Counter(find_photos("a").left_out.values()) == {
        "looping link": 4,
        "system folder": 2,
        "repeated folder": 1,
        "hidden file": 1,
        ".txt file": 1,
    }
    assert len(list_files(Path("a"))) == 6


@pytest.mark.parametrize("pattern", ["a/**/*.jpg", "a/**/**/*.jpg", "a/**", "a/**/*", "a/**/"])
def test_a_pattern_does_not_go_round_links_or_into_thumbnails(pattern):
    photos = sorted(
        os.path.relpath(os.path.realpath(path)) for path in found(pattern) if path.endswith("jpg")
    )
    assert photos == ["a/1.jpg", "a/crops/3.jpg", "a/x/2.jpg", "far/6.jpg"]


def test_what_is_asked_for_by_name_is_taken():
    assert found("a/@eaDir", "a/.*.jpg", "*/#recycle/*") == [
        "a/@eaDir/1.jpg/T.jpg",
        "a/.4.jpg",
        "a/#recycle/5.jpg",
    ]
    assert found("*.jpg", "a/c*/?.jpg") == ["beside.jpg", "a/crops/3.jpg"]


def test_a_folder_that_cannot_be_read_gets_an_error(monkeypatch):
    def listdir(folder, real=os.listdir):
        if folder.name == "crops":
            raise PermissionError(13, "Permission denied")
        return real(folder)

    monkeypatch.setattr(os, "listdir", listdir)
    assert [(str(i.path), i.error) for i in find_photos("a") if i.error] == [("a/crops", "Permission denied")]
