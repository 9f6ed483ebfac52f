"""The Flickr Cropping Dataset (Chen et al., WACV 2017), as its authors lay it out."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from cropcap.core.files import reading
from cropcap.data.examples import OVERSHOOT, Box, Cropped, Dataset, Vote, gather, split_by_name
from cropcap.data.folders import Download
from cropcap.data.photos import Photo

TRAINING_LIST = "cropping_training_set.json"
TEST_LIST = "cropping_testing_set.json"
VOTES = "ranking_annotation.json"
WINDOWS = "sliding_window.json"
VALIDATION_SHARE = 1 / 6

PixelBox = tuple[float, ...]  # x, y, width, height


def file_name(url: str) -> str:
    return str(url).rsplit("/", 1)[-1]


def open_fcdb(folder: Path) -> Download:
    return Download(folder, "Download FCDB with: cropcap fetch fcdb --data DATA_FOLDER")


def read_fcdb(folder: Path) -> Dataset[Cropped]:
    """FCDB has no validation list, so a sixth of the training photos become one."""
    download = open_fcdb(folder)
    training, test = (read_crop_list(download.require(name)) for name in (TRAINING_LIST, TEST_LIST))
    boxes = training | test
    windows, votes = _read_windows(download.find(WINDOWS)), _read_votes(download.find(VOTES))

    def example(name: str, photo: Photo | str) -> Cropped | str:
        if isinstance(photo, str):
            return photo
        x, y, width, height = boxes[name]
        if photo.format == "PNG" and name.lower().endswith(".jpg"):
            return f"{photo.path}: Flickr's placeholder for a photo that is gone"
        if x + width > photo.size[0] + OVERSHOOT or y + height > photo.size[1] + OVERSHOOT:
            return f"{photo.path}: smaller than its crop, so not the photo that was annotated"
        return Cropped(
            photo,
            _as_shares(boxes[name], photo),
            tuple(_as_shares(box, photo) for box in windows.get(name, ())),
            tuple(
                Vote(_as_shares(a, photo), _as_shares(b, photo), lead) for a, b, lead in votes.get(name, ())
            ),
        )

    found = (
        ("test" if name in test else split_by_name(name, VALIDATION_SHARE), example(name, photo))
        for name, photo in zip(boxes, download.photos(list(boxes)), strict=True)
    )
    return gather("FCDB", folder, found)


def read_crop_list(path: Path) -> dict[str, PixelBox]:
    with reading(path, 'a JSON list of {"url": ..., "crop": [x, y, width, height]}') as text:
        boxes: dict[str, PixelBox] = {}
        for entry in json.loads(text):
            name, box = file_name(entry["url"]), _checked(entry["crop"])
            if boxes.setdefault(name, box) != box:
                raise ValueError(f"it gives {name} a second crop")
        return boxes


def _read_windows(path: Path | None) -> dict[str, list[PixelBox]]:
    if path is None:
        return {}
    with reading(path, 'a JSON list of {"filename": ..., "crops": [...]}') as text:
        # The first candidate is the person's own crop, which a fair search never sees.
        return {
            entry["filename"]: [_checked(box) for box in entry["crops"][1:]] for entry in json.loads(text)
        }


def _read_votes(path: Path | None) -> dict[str, list[tuple[PixelBox, PixelBox, int]]]:
    if path is None:
        return {}
    votes: dict[str, list[tuple[PixelBox, PixelBox, int]]] = {}
    with reading(path, 'a JSON list of {"url": ..., "crops": [pairs with votes]}') as text:
        for entry in json.loads(text):
            for pair in entry["crops"]:
                lead = int(pair["vote_for_0"]) - int(pair["vote_for_1"])
                better, worse = ("crop_0", "crop_1") if lead > 0 else ("crop_1", "crop_0")
                vote = (_checked(pair[better]), _checked(pair[worse]), abs(lead))
                votes.setdefault(file_name(entry["url"]), []).append(vote)
    return votes


def _checked(box: Sequence[float]) -> PixelBox:
    numbers = tuple(map(float, box))
    if len(numbers) != 4 or not all(map(math.isfinite, numbers)) or min(numbers[2:]) <= 0:
        raise ValueError(f"{box} is not a box with a place, a width and a height")
    return numbers


def _as_shares(box: PixelBox, photo: Photo) -> Box:
    (x, y, width, height), (across, down) = box, photo.size
    return max(x / across, 0), max(y / down, 0), min((x + width) / across, 1), min((y + height) / down, 1)
