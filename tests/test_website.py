"""From a folder to a site: the manifest, formats, reviewed boxes, and decoding each photo once."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pillow_heif
import pytest
import pyvips
import torch
from PIL import Image, ImageCms

from cropcap import Captioner, Cropper
from cropcap.data.demo import sample_photos
from cropcap.data.saved_boxes import save_box
from cropcap.product.captioner import Caption
from cropcap.product.cli import main
from cropcap.product.export import Original

CAT, COFFEE, ASTRONAUT, ROCKET = (Image.open(photo.path).convert("RGB") for photo in sample_photos())
SHAPES = ("--ratio", "16:9", "--ratio", "1:1", "--ratio", "4:5")


@pytest.fixture
def crop(capsys, tmp_path, monkeypatch):
    """The exit status, the JSON rows, and what went to stderr."""
    monkeypatch.chdir(tmp_path)
    os.mkdir("in")

    def run(*arguments, method="fast"):
        status = main(["crop", "--method", method, "--json", *arguments])
        out, said = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], said

    return run


@pytest.fixture
def no_clip(monkeypatch):
    """Spares the tests of the manifest's file a pass of CLIP."""
    monkeypatch.setattr(Captioner, "caption_seen", lambda _, seen: [Caption("a cat", [], ())] * len(seen))


def read_csv(name):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def test_a_manifest_has_the_rows_and_the_captions_and_paths_that_a_site_can_use(crop):
    CAT.save("in/Chat #1 à 100%.jpg"), Path("in/bad.jpg").write_text("no")
    status, rows, _ = crop(
        "in", *SHAPES, "--size", "200x200", "--out", "site/img", "--manifest", "site/all.json"
    )
    manifest = json.loads(Path("site/all.json").read_text())
    (photo,), (failed,) = manifest["photos"], manifest["failed"]
    assert status == 1 and manifest["cropcap_manifest"] == 1
    assert failed == {"photo": "../in/bad.jpg", "error": rows[-1]["error"]}
    caption = Captioner().caption("in/Chat #1 à 100%.jpg")
    assert (photo["alt"], photo["alt_confidence"]) == (caption.text, caption.confidence)
    assert photo["crops"][0]["url"] == "img/Chat%20%231%20%C3%A0%20100%25_200x112.jpg"
    for entry, row in zip(photo["crops"], rows[:3], strict=True):
        assert unquote(entry["url"]) == entry["file"] and f"site/{entry['file']}" == row["out"]
        assert Image.open(row["out"]).size == (entry["width"], entry["height"])
        assert all(entry[key] == row[key] for key in ("box", "focal_point", "doubt", "ratio"))
        shares = [float(part.removesuffix("%")) / 100 for part in entry["object_position"].split()]
        assert shares == pytest.approx(entry["focal_point"])


def test_in_a_spreadsheet_no_cell_is_a_formula_and_paths_still_open(crop, monkeypatch):
    monkeypatch.setattr(
        "cropcap.product.cropper.find", lambda _, names: dict.fromkeys(names, torch.zeros(0, 4))
    )
    CAT.save("=1+1.jpg"), CAT.save(os.fsdecode(b"-caf\xe9.jpg"))
    options = "--ratio", "16:9", "--keep", "@moon", "--manifest", "site.csv", "--no-alt"
    status, _, said = crop(".", "--out", ".", *options)
    rows = read_csv("site.csv")
    assert status == 0 and "2 of 2 lacked a thing to keep" in said
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]
    assert all(Path(unquote(row["url"], errors="surrogateescape")).is_file() for row in rows)
    assert [rows[1][key] for key in ("file", "ratio", "not_found", "alt")] == [
        "./=1+1_16x9.jpg",
        "16x9",
        "'@moon",
        "",
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("package.json", '{"name": "cropcap_manifest"}'),
        ("list.json", '["cropcap_manifest"]'),
        ("later.json", '{"cropcap_manifest": 2, "photos": [], "failed": []}'),
        ("crops.csv", "image,x0,y0,x1,y1\n"),
        ("notes.txt", ""),
    ],
)
def test_only_a_manifest_is_replaced_and_that_is_known_before_any_work(crop, name, text):
    CAT.save("in/a.jpg"), Path(name).write_text(text)
    status, rows, said = crop("in", "--manifest", name, "--no-alt", "--overwrite")
    assert (status, rows) == (1, []) and name in said and Path(name).read_text() == text


@pytest.mark.parametrize("name", ["site.json", "site.csv"])
def test_alt_text_that_someone_edited_is_never_lost(crop, no_clip, name):
    CAT.save("in/a.jpg"), COFFEE.save("in/b.jpg"), crop("in", *SHAPES, "--manifest", name)
    mine = "- Félix; asleep, at last"
    if name == "site.csv":  # as Excel saves it in France
        rows = read_csv(name)
        rows[1]["alt"] = mine
        with open(name, "w", encoding="cp1252", newline="") as file:
            csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    else:
        Path(name).write_text(Path(name).read_text().replace('"a cat"', json.dumps(mine), 1))

    def alts():
        entries = read_csv(name) if name == "site.csv" else json.loads(Path(name).read_text())["photos"]
        return {entry["photo"]: (entry["alt"] or "").removeprefix("'") for entry in entries}

    assert crop("in", "--manifest", name)[0] == 0 and alts() == {"in/a.jpg": mine, "in/b.jpg": "a cat"}
    assert "your own alt text for in/a.jpg" in crop("in/b.jpg", "--manifest", name)[2]
    assert "left as it was" in crop("mistyped", "--manifest", name, "--overwrite")[2]
    Path("in/a.jpg").write_text("damaged")
    assert crop("in", "--manifest", name)[0] == 1
    CAT.save("in/a.jpg")
    assert crop("in", "--manifest", name, "--no-alt")[0] == 0 and alts() == {"in/a.jpg": mine, "in/b.jpg": ""}


def test_a_reviewed_box_replaces_its_own_crops_and_no_others(crop, capsys):
    CAT.save("in/a.png"), COFFEE.save("in/b.png")
    options = "in", "--ratio", "1:1", "--ratio", "16:9", "--top", "2", "--out", "out"
    before = crop(*options)[1]
    save_box(Path("in/a.png"), "1x1", (5, 5, 105, 105), Path("in"))
    status, rows, said = crop(*options)
    assert status == 0 and "1 of 2 reviewed" in said
    assert [row["box"] for row in rows[:2]] == [[5, 5, 105, 105], before[0]["box"]] and rows[0]["reviewed"]
    assert ["already_done" in row for row in rows] == [False] * 2 + [True] * 6
    assert all(not difference(Image.open(r["out"]), Image.open(r["path"]).crop(r["box"])) for r in rows)
    assert main(["crop", "--fast", *options]) == 0 and "(reviewed; already done)" in capsys.readouterr().out

    COFFEE.save(rows[0]["out"])
    assert "not known as this photo's crop" in crop(*options)[1][0]["error"]


def test_format_and_quality_are_heeded_and_are_part_of_being_done(crop):
    CAT.save("in/a.jpg"), CAT.save("in/a.png")
    options = "in", "--out", "out", "--format", "webp"
    files = [Path(row["out"]) for row in crop(*options)[1]]
    assert [(file.name, b"VP8L" in file.read_bytes()) for file in files] == [
        ("a_crop.webp", False),
        ("a_crop-2.webp", True),
    ]
    assert "--overwrite" in crop(*options, "--quality", "40")[1][0]["error"]
    assert crop(*options, "--quality", "40", "--overwrite")[0] == 0 and b"VP8L" not in files[1].read_bytes()
    assert all(row["already_done"] for row in crop(*options, "--quality", "40")[1])
    for wrong in (["--quality", "0"], ["--quality", "101"], ["--format", "png", "--quality", "80"]):
        status, rows, said = crop("in", "--out", "other", *wrong)
        assert (status, rows) == (1, []) and "quality" in said


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".avif", ".heic"])
def test_a_lower_quality_gives_a_smaller_file(tmp_path, suffix):
    CAT.save(path := tmp_path / "a.png")
    for quality in (20, 70):
        Original(path, quality=quality).save(tmp_path / f"{quality}{suffix}", (0, 0, 200, 200))
    assert (tmp_path / f"20{suffix}").stat().st_size < 0.7 * (tmp_path / f"70{suffix}").stat().st_size


@pytest.mark.parametrize("kind", ["jpeg", "webp", "avif", "png"])
def test_print_and_phone_colours_survive_a_web_format(crop, kind):
    orange = Image.new("RGB", (64, 64), (200, 120, 60))
    pyvips.Image.new_from_array(orange, interpretation="srgb").icc_transform(
        "cmyk", input_profile="srgb"
    ).tiffsave("in/print.tif")
    for name, curve in (("phone", 13), ("hdr", 16)):
        codes = {
            "color_primaries": 12,
            "transfer_characteristics": curve,
            "matrix_coefficients": 6,
            "full_range_flag": 1,
        }
        pillow_heif.from_pillow(orange).save(f"in/{name}.heic", nclx_profile=codes, **codes)
    hdr, phone, printed = crop("in", "--out", "out", "--format", kind)[1]
    image = Image.open(printed["out"])
    assert image.mode == "RGB" and difference(image.getpixel((9, 9)), (200, 120, 60)) < 8
    if kind in ("jpeg", "webp"):
        assert "choose AVIF or PNG" in hdr["error"]
        profile = ImageCms.core.profile_frombytes(Image.open(phone["out"]).info["icc_profile"])
        assert "P3" in profile.profile_description
    else:
        assert {"avif": b"nclx\0\x0c\0\x10", "png": b"cICP\x0c\x10"}[kind] in Path(hdr["out"]).read_bytes()


@pytest.fixture
def decodes(monkeypatch):
    """Counts where Pillow starts a decoder, and where libvips is made to give a file's pixels."""
    calls = []
    for owner, name in ((Image, "_getdecoder"), (pyvips.Image, "write_to_memory")):
        real = getattr(owner, name)

        def counted(*arguments, real=real):
            calls.extend([real] if "raw" not in arguments[1:2] else [])
            return real(*arguments)

        monkeypatch.setattr(owner, name, counted)
    return calls


@pytest.mark.parametrize(
    ("method", "name", "size", "options", "count"),
    [
        ("forecast", "a.jpg", (1224, 816), [], 1),
        ("fast", "a.png", (1600, 1400), [], 1),
        ("fast", "a.jpg", (4000, 3000), ["--size", "320x320"], 1),
        ("fast", "a.jpg", (2000, 1500), [], 2),  # at half scale for the models, and whole for the files
    ],
)
def test_shapes_files_and_alt_text_share_a_decoding(
    crop, no_clip, decodes, method, name, size, options, count
):
    ASTRONAUT.resize(size).save(name, compress_level=1)
    status, rows, _ = crop(name, *SHAPES, *options, "--out", "out", "--manifest", "site.json", method=method)
    assert status == 0 and len(decodes) == count
    alone = Cropper(method).crops(name, ["16:9", "1:1", "4:5"], options[1:])
    assert [(tuple(row["box"]), row["score"]) for row in rows] == [(one.box, one.score) for one in alone]


@pytest.mark.parametrize(  # cut from 1/4, 1/2 and full scale
    ("size", "orientation"), [("320x180", 6), ("320x180", 8), ("640x360", 6), ("1280x720", 6)]
)
def test_a_crop_from_a_reduced_jpeg_shows_what_the_whole_one_does(crop, size, orientation):
    (exif := Image.Exif()).update({0x112: orientation, 0x13B: "Ada"})
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    upright = Image.fromarray(np.tile(np.asarray(ASTRONAUT), (6, 6, 1))[:2601, :3001])
    upright.rotate(90 if orientation == 6 else -90, expand=True).save(
        "in/a.jpg", exif=exif, icc_profile=profile, quality=95
    )
    save_box(Path("in/a.jpg"), "16x9", box := (301, 502, 2381, 1672), Path("in"))
    made = Image.open(crop("in", "--size", size, "--out", "out", "--format", "png")[1][0]["out"])
    assert difference(made, upright.resize(made.size, Image.Resampling.LANCZOS, box)) < 2
    assert made.info["icc_profile"] == profile and made.getexif()[0x13B] == "Ada"


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".heic"])
def test_sharing_a_decoding_changes_no_byte_of_a_file(crop, suffix):
    clear = CAT.resize((90, 60)).convert("RGBA")
    clear.putalpha(Image.linear_gradient("L").resize(clear.size))
    for mode in ("RGB", "RGBA", "L", "LA", "P", "1") if suffix in (".png", ".tif") else ("RGB", "RGBA"):
        clear.convert("RGB" if (mode, suffix) == ("P", ".tif") else "RGBA").convert(mode).save(
            f"in/{mode}{suffix}"
        )
    if suffix in (".png", ".tif"):
        deep = np.random.default_rng(0).integers(0, 2**16, (60, 90, 3), dtype=np.uint16)
        pyvips.Image.new_from_array(deep, interpretation="rgb16").write_to_file(f"in/deep{suffix}")
    for row in crop("in", "--out", "out")[1]:
        Original(Path(row["path"])).save(alone := Path(f"alone{suffix}"), tuple(row["box"]), overwrite=True)
        assert alone.read_bytes() == Path(row["out"]).read_bytes(), row["path"]


def test_rows_keep_their_order_and_crops_when_heavy_photos_close_a_batch(crop, monkeypatch):
    for n in range(20):
        (CAT, COFFEE, ROCKET)[n % 3].resize((60 + n, 50)).save(f"in/{n:02}.png")
    Path("in/07.png").write_text("no"), Path("in/19.png").write_text("no")
    rows = crop("in", "--out", "out")[1]
    shutil.rmtree("out")
    monkeypatch.setattr("cropcap.product.batches.MOST_HELD", 30_000)
    assert crop("in", "--out", "out")[1] == rows
    assert [row.get("box") for row in crop("in")[1]] == [
        row.get("box") for row in rows
    ]  # batches side by side
    assert [row.get("size", [0])[0] for row in rows] == [(60 + n) * (n not in (7, 19)) for n in range(20)]


def test_the_shipped_models_start_without_timm(tmp_path):
    script = (
        "import sys; from cropcap.product.cli import main; "
        "print(main(sys.argv[1:]), {'timm', 'torch._dynamo', 'transformers'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "crop", sample_photos()[0].path, "--manifest", "site.json"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).endswith("0 set()\n")
