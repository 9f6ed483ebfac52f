"""The cache notices damage, stays within its bound, and keeps no pixels."""

import os
import subprocess
import sys

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cropcap.core.errors import CropcapError
from cropcap.data import cache, cache_space
from cropcap.data.demo import finished_scenes
from cropcap.data.examples import photos_of
from cropcap.data.features import square_pixels
from cropcap.data.photos import Photo, load_pixels
from cropcap.product.cli import main

PHOTOS = [Photo(None, f"{i:016x}", (i + 1, 1)) for i in range(10)]
ALL = torch.arange(10)
SET_BYTES = 10 * 1000 * 8
HOLD = """
import sys, pathlib
from cropcap.data.cache_space import claim
claim(map(pathlib.Path, sys.argv[1:]))
print(flush=True)
input()
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CROPCAP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def values(photos):
    return torch.tensor([photo.size[0] for photo in photos])[:, None] + torch.arange(1000)


def rows(name, photos=PHOTOS, compute=values):
    return cache.cached_rows(name, 0, photos, compute, batch=4)


def as_an_earlier_process(root, name, when):
    rows(name)
    cache_space._own_claim(root).end()
    (shard,) = root.glob(f"rows/{name}-*/*.shard")
    os.utime(shard, (when, when))
    return shard


def kinds(root):
    return sorted({shard.parent.name.split("-")[0] for shard in root.rglob("*.shard")})


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["zeroed", "flipped", "cut", "shifted", "gone"]),
    st.integers(0, SET_BYTES) | st.integers(-400, -1),  # the index is at the end
    st.booleans(),
    st.booleans(),
)
def test_damage_anywhere_is_mended(root, monkeypatch, how, at, in_use, streams):
    monkeypatch.setattr(cache, "RESIDENT_BYTES", 0 if streams else 2**30)
    cache_space.clear()
    opened = rows("a")
    (shard,) = root.rglob("*.shard")
    whole = shard.read_bytes()
    before, after = whole[:at], whole[at:]
    endings = {
        "zeroed": bytes(len(after)),
        "flipped": bytes([after[0] ^ 4]) + after[1:],
        "shifted": after[1:],
    }
    shard.unlink()
    if how != "gone":  # under a new name, this process does not remember its index
        (shard if in_use else shard.with_stem(f"{0:016x}-{shard.stem[-16:][::-1]}")).write_bytes(
            before + endings.get(how, b"")
        )
    assert torch.equal((opened if in_use else rows("a"))[ALL].cpu(), values(PHOTOS))
    rows("a")
    assert torch.equal(rows("a", compute=None)[ALL].cpu(), values(PHOTOS))


def test_a_shard_of_another_recipe_is_not_read(root):
    rows("a"), rows("b", compute=lambda photos: -values(photos))
    ours, theirs = sorted(root.rglob("*.shard"))
    ours.unlink()
    theirs.rename(ours.with_name(theirs.name))
    assert torch.equal(rows("a")[ALL].cpu(), values(PHOTOS))


def test_the_least_recently_used_goes_first(root, monkeypatch):
    for when, name in enumerate("abc"):
        as_an_earlier_process(root, name, when)
    rows("a", compute=None)
    cache_space._own_claim(root).end()
    monkeypatch.setenv("CROPCAP_CACHE_GB", str(3.5 * SET_BYTES / 1e9))
    rows("d")
    assert kinds(root) == ["a", "c", "d"]


def test_a_set_larger_than_the_bound_is_computed_once_and_evicted_later(root, monkeypatch):
    monkeypatch.setenv("CROPCAP_CACHE_GB", "0")
    monkeypatch.setattr(cache, "SHARD_PHOTOS", 4)
    rows("a"), rows("b")
    assert torch.equal(rows("a", compute=None)[ALL].cpu(), values(PHOTOS))
    cache_space._own_claim(root).end()
    rows("a", [Photo(None, "f" * 16, (1, 1))])
    assert len(list(root.rglob("*.shard"))) == 1


def test_what_another_process_needs_stays_until_it_dies(root, monkeypatch, capsys):
    held = as_an_earlier_process(root, "a", 0)
    as_an_earlier_process(root, "b", 1)
    monkeypatch.setenv("CROPCAP_CACHE_GB", "0")
    command = [sys.executable, "-c", HOLD, held]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        rows("c")
        assert kinds(root) == ["a", "c"]
        assert main(["cache", "--clear"]) == 0 and kinds(root) == ["a"]
        assert "running process" in capsys.readouterr().out
        other.kill()
    assert main(["cache", "--clear"]) == 0 and kinds(root) == []


def test_clearing_removes_only_what_we_wrote(root, tmp_path, capsys):
    rows("a"), finished_scenes(20)
    (folder,), (scenes,) = root.glob("rows/*"), root.glob("scenes/*")
    elsewhere = tmp_path / "elsewhere" / f"{0:016x}-{0:016x}.shard"
    theirs = [root / "a.jpg", root / "rows/a.shard", root / "scenes/beach/00001.jpg", root / "in-use/a.txt"]
    theirs += [folder / "notes.txt", scenes / "mine.jpg", elsewhere]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    (root / "rows" / f"link-{0:016x}").symlink_to(elsewhere.parent)
    assert main(["cache"]) == 0 and "0.1 MB  a\n" in capsys.readouterr().out
    assert main(["cache", "--clear"]) == 0
    assert {path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size} == set(theirs)


def test_showing_an_absent_cache_makes_nothing(root):
    assert main(["cache"]) == main(["cache", "--clear"]) == 0 and not root.exists()


@pytest.mark.parametrize("bound", ["lots", "-1", "nan"])
def test_a_bound_must_be_a_size(monkeypatch, bound):
    monkeypatch.setenv("CROPCAP_CACHE_GB", bound)
    with pytest.raises(CropcapError, match="CROPCAP_CACHE_GB"):
        rows("a")


@pytest.mark.parametrize("resident_bytes", [0, 2**30])
def test_pixels_are_never_cached_and_features_are_private(root, monkeypatch, resident_bytes):
    monkeypatch.setattr(cache, "RESIDENT_BYTES", resident_bytes)
    photos = photos_of(finished_scenes(20).all)[:10]
    square_pixels(photos[3:6], 8)
    assert torch.equal(square_pixels(photos, 8)[ALL].cpu(), load_pixels(photos, 8))
    assert {path.name for path in root.iterdir()} == {"scenes", "in-use"}

    as_an_earlier_process(root, "pixels", 0)  # as 0.2.0 left them
    rows("a")
    (shard,) = root.rglob("*.shard")
    assert kinds(root) == ["a"] and not (shard.stat().st_mode | shard.parent.stat().st_mode) & 0o077


def test_damaged_scenes_are_drawn_again():
    before = finished_scenes(20)
    flipped, cut, gone = (example.photo.path for example in before.all[:3])
    flipped.write_bytes((content := flipped.read_bytes())[:-40] + bytes([content[-40] ^ 1]) + content[-39:])
    cut.write_bytes(b"")
    gone.unlink()
    untouched = before.all[3].photo.path.stat().st_ino
    assert finished_scenes(20) == before and before.all[3].photo.path.stat().st_ino == untouched
    (gone.parent / "digests.txt").write_bytes(b"\xff\0")
    assert finished_scenes(20) == before
