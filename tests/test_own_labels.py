"""People's own labels reach the right photo, or the run stops."""

import shutil
import unicodedata

import pytest
from PIL import Image

from cropcap.core.errors import CropcapError
from cropcap.data.examples import split_by_name
from cropcap.data.folders import Download
from cropcap.data.spreadsheets import read_rows
from cropcap.data.tables import own_table, read_caption_table, read_crop_table

NAMES = [f"P{i}.jpg" for i in range(30)]
DECOMPOSED = unicodedata.normalize("NFD", "été/café.jpg")
OTHERS = ["2023/IMG_1.jpg", "2024/IMG_1.jpg", "2023/only.jpg", "all/raw/deep.jpg", "all/2024/gone.jpg"]
OTHERS += ["all/x/one.jpg", "backup/x/two.jpg", DECOMPOSED, "../outside.jpg"]


@pytest.fixture
def folder(tmp_path):
    for i, name in enumerate(NAMES + OTHERS):
        (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (100, 50), (6 * i, 0, 0)).save(path, comment=name)
    return tmp_path / "data"


def captions(folder, rows, header="image,caption", usual="{},a photo"):
    """`rows` start on line 2."""
    table = folder / "captions.csv"
    table.write_text("\n".join([header, *rows, *map(usual.format, NAMES)]), encoding="utf-8")
    return read_caption_table(Download(folder, ""), table)


def crops(folder, rows, delimiter=";"):
    lines = ["image;x0;y0;x1;y1", *rows, *(f"{name};0;0;50;50" for name in NAMES)]
    (table := folder / "crops.csv").write_text("\n".join(lines).replace(";", delimiter))
    return read_crop_table(Download(folder, ""), table)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2024/IMG_1.jpg", "2024/IMG_1.jpg"),
        (".\\2024\\img_1.JPG", "2024/IMG_1.jpg"),
        ("2023/../2024//IMG_1.jpg", "2024/IMG_1.jpg"),
        ("{}/2024/IMG_1.jpg", "2024/IMG_1.jpg"),
        ("{}/2024/img_1.jpg", "2024/IMG_1.jpg"),
        ("data/2024/IMG_1.jpg", "2024/IMG_1.jpg"),
        ("C:\\Users\\me\\2024\\IMG_1.jpg", "2024/IMG_1.jpg"),
        ("D:\\all\\2023\\only.jpg", None),
        ("ONLY.jpg", "2023/only.jpg"),
        ("raw/deep.jpg", "all/raw/deep.jpg"),
        ("Été/Café.jpg", DECOMPOSED),
        ("café.jpg", DECOMPOSED),
        ("../outside.jpg", "../outside.jpg"),
        *[(path, None) for path in ("2024/only.jpg", "2025/only.jpg", "./only.jpg", "{}/2024/only.jpg")],
        *[(path, None) for path in ("2024/gone.jpg", "x/two.jpg", "old/2023/only.jpg", "2024/P1.jpg")],
        *[(path, None) for path in ("C:\\2024\\only.jpg", "/elsewhere/P1.jpg", "{}/all/2023/only.jpg")],
    ],
)
def test_a_label_reaches_the_photo_at_its_path_or_none(folder, written, meant):
    written, expected = written.format(folder), [(folder / meant).resolve()] if meant else []
    captioned, cropped = (
        captions(folder, [f"{written},this"]),
        crops(folder, [f"{written};0;0;100;50"] * bool(meant)),
    )
    assert [e.photo.path for e in captioned.all if "this" in e.captions] == expected
    assert [e.photo.path for e in cropped.all if e.box == (0, 0, 1, 1)] == expected
    assert [f"line 2: {written}: No such file" in cause for cause in captioned.skipped] == [True] * (
        not meant
    )


def test_namesakes_keep_their_own_labels_and_ids(folder):
    data = captions(folder, ["2023/IMG_1.jpg,old", "2024/IMG_1.jpg,new", "2024\\img_1.jpg,newer"])
    by_id = {example.image_id: example.captions for example in data.all}
    assert (by_id["2023/IMG_1.jpg"], by_id["2024/IMG_1.jpg"]) == (("old",), ("new", "newer"))


def test_copies_share_a_split_and_other_photos_keep_theirs(folder):
    copies = [shutil.copy(folder / "P0.jpg", folder / f"z{i}.jpg").name for i in range(30)]
    for data in (
        captions(folder, [f"{n},a copy" for n in copies]),
        crops(folder, [f"{n};0;0;9;9" for n in copies]),
    ):
        splits = {e.photo.path.name: split for split, examples in data.splits().items() for e in examples}
        before = {name: split_by_name(name.lower(), 0.1, 0.1) for name in NAMES}
        assert splits == before | dict.fromkeys(copies, before["P0.jpg"])


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("image,text", [], "none of its first rows"),
        ("image,caption", ["img_1.jpg,a cat"], r"line 2: img_1\.jpg could be .*2023.* or .*2024"),
        ("image,caption", ['only.jpg,"Stop sign on a road'], "line 2 opens a quote"),
        ("image,caption", ['only.jpg,"Stop', 'P1.jpg,"a cat"'], "line 2 opens a quote"),
        ("image,caption", ['only.jpg,"Stop', 'P1.jpg,a nail of 5"'], "line 2 opens a quote"),
        ("image,caption,notes", ['only.jpg,a cat,"see'], "line 2 opens a quote"),
        ("image,caption", ["only.jpg,a cat", ",a kitten"], "line 3 names no photo"),
        ("image,caption,Caption", [], "line 1 has two caption columns"),
        ("image,caption,caption_2", [], "line 1 has two caption columns"),
        ("image,caption,caption (2)", [], "line 1 has two caption columns"),
        ("image,caption,caption_b", [], "line 1 has two caption columns"),
        ("image,author,caption,notes", ["only.jpg,Smith, John,a dog"], "line 2 has more cells"),
        ("image,image,caption", [], "line 1 has two image columns"),
        ("image,caption", ["only.jpg,a cat, sitting"], "line 2 has more cells"),
        ("image,caption,", ["only.jpg,a cat,sitting"], "line 2 has more cells"),
        ("image,caption,notes", ["only.jpg,a cat,sitting,"], "line 2 has more cells"),
        ("image,caption,notes", ["only.jpg,a cat, sitting"], "line 2 has more cells"),
        ("image,caption", ["C:/a/2023/only.jpg,a", "C:/b/2023/only.jpg,b"], r"only\.jpg could be"),
    ],
)
def test_what_could_be_read_in_two_ways_is_refused(folder, header, rows, message):
    with pytest.raises(CropcapError, match=message):
        captions(folder, rows, header)


@pytest.mark.parametrize(
    ("header", "row", "caption"),
    [
        ("image,caption", 'only.jpg,"a cat,\nsitting"', "a cat, sitting"),
        ("image,caption", 'only.jpg,a 5" nail,', 'a 5" nail'),
        ("image,caption,notes", 'only.jpg,"a cat, sitting", blurred', "a cat, sitting"),
        ("image, caption, notes", "only.jpg, a cat, blurred", "a cat"),
        ("image,caption,notes", "only.jpg,a cat,blurred", "a cat"),
    ],
)
def test_what_is_plain_is_read(folder, header, row, caption):
    assert (caption,) in [example.captions for example in captions(folder, [row], header).all]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("caption", ["é", "naïve “œuf” at €5", "Größe", "año", "smørrebrød"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_excels_encodings_are_read_however_short_the_file(tmp_path, encoding, caption, end):
    text = "\ufeff" * (encoding == "utf-16-be") + f"image\tcaption{end}a.jpg\t{caption}{end}"
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert read_rows(tmp_path / "a.csv", ["image", "caption"])[0][:2] == (2, ["a.jpg", caption])


@pytest.mark.parametrize(
    ("delimiter", "edges", "x0"),
    [
        (",", "1.020;0;50;50", 1.02),
        (";", "1.020;0.5;50;50", 1.02),
        (";", "1,5;0;50;50", 1.5),
        (";", "-1;-1;101;51", 0),
    ],
)
def test_numbers_and_a_box_just_over_the_edge(folder, delimiter, edges, x0):
    (box,) = [
        e.box for e in crops(folder, [f"only.jpg;{edges}"], delimiter).all if "only" in e.photo.path.name
    ]
    assert box[0] == x0 / 100 and max(box) == 1


@pytest.mark.parametrize(
    ("delimiter", "row", "message"),
    [
        (";", "only.jpg;0;0;1.020;50", r"line 2: the mark in '1\.020'"),
        ("\t", "only.jpg;1.020;0,5;50.5;50", r"line 2: the mark in '1\.020'"),
        (";", "only.jpg;0;0;;50", "line 2: '' is not a number"),
        (";", "p0.JPG;0;0;9;9", r"line 3 gives P0\.jpg a second crop"),
    ],
)
def test_a_doubtful_crop_is_refused(folder, delimiter, row, message):
    with pytest.raises(CropcapError, match=message):
        crops(folder, [row], delimiter)


def test_each_skipped_row_is_listed_with_its_line_and_cause(folder):
    (folder / "broken.jpg").write_text("<html>")
    skipped = captions(folder, ["lost.jpg,a", "", "lost.jpg,b", "P1.jpg,", "broken.jpg,c"]).skipped
    skipped += crops(
        folder, ["only.jpg;0;0;110;50", "only.jpg;0;0;1;1", "only.jpg;nan;0;9;9", "only.jpg"]
    ).skipped
    expected = [(2, "No such"), (4, "No such"), (5, "no caption"), (6, "not a readable")]
    expected += [(2, "100 x 50"), (3, "not a box"), (4, "not a box"), (5, "no crop")]
    for listed, (line, cause) in zip(skipped, expected, strict=True):
        assert f".csv, line {line}: " in listed and cause in listed


def test_the_table_is_found_in_any_letter_case(tmp_path):
    assert own_table(tmp_path, "captions.csv") is None is own_table(tmp_path / "absent", "captions.csv")
    (tmp_path / "Captions.CSV").touch()
    assert own_table(tmp_path, "captions.csv") == tmp_path / "Captions.CSV"
    (tmp_path / "captions.csv").touch()
    with pytest.raises(CropcapError, match="has both"):
        own_table(tmp_path, "captions.csv")


def test_a_file_of_two_encodings_is_not_guessed_at(tmp_path):
    (path := tmp_path / "captions.csv").write_bytes("image,caption\na.jpg,कुत्ता\n".encode() + b"b.jpg,caf\xe9")
    with pytest.raises(CropcapError, match=r"captions\.csv: .* save it as UTF-8"):
        read_rows(path, ["image", "caption"])
