"""Writing labels as each publisher lays them out, for reduced copies and for stand-ins."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cropcap.core.files import write_json, write_text
from cropcap.data import demo, fcdb, flickr8k
from cropcap.data.coco import read_coco
from cropcap.data.examples import Box, Captioned, Cropped, Dataset
from cropcap.data.folders import read_photo_folder

PHOTO_FOLDERS = {"fcdb": "data", "flickr8k": "images", "coco": "val2017", "unsplash": ""}
COCO_TRAINING = "train2017"


def write_fcdb_labels(folder: Path, data: Dataset[Cropped]) -> None:
    def in_pixels(box: Box, example: Cropped) -> list[int]:
        x0, y0, x1, y1 = (
            round(share * side) for share, side in zip(box, example.photo.size * 2, strict=True)
        )
        return [x0, y0, x1 - x0, y1 - y0]

    def crops(examples: Sequence[Cropped]) -> list[object]:
        return [{"url": e.photo.path.name, "crop": in_pixels(e.box, e)} for e in examples]

    def pairs(example: Cropped) -> list[object]:
        return [
            {
                "crop_0": in_pixels(vote.better, example),
                "crop_1": in_pixels(vote.worse, example),
                "vote_for_0": (5 + vote.margin) // 2,
                "vote_for_1": (5 - vote.margin) // 2,
            }
            for vote in example.votes
        ]

    write_json(folder / fcdb.TRAINING_LIST, crops(data.train + data.validation))
    write_json(folder / fcdb.TEST_LIST, crops(data.test))
    write_json(
        folder / fcdb.VOTES, [{"url": e.photo.path.name, "crops": pairs(e)} for e in data.all if e.votes]
    )
    write_json(
        folder / fcdb.WINDOWS,
        [
            {"filename": e.photo.path.name, "crops": [in_pixels(box, e) for box in (e.box, *e.windows)]}
            for e in data.all
            if e.windows
        ],
    )


def write_flickr8k_labels(folder: Path, data: Dataset[Captioned]) -> None:
    lines = [
        f"{e.photo.path.name}#{i}\t{caption}\n" for e in data.all for i, caption in enumerate(e.captions)
    ]
    write_text(folder / flickr8k.CAPTIONS, "".join(lines))
    for split, examples in data.splits().items():
        write_text(folder / flickr8k.LISTS[split], "".join(f"{e.photo.path.name}\n" for e in examples))


def write_coco_labels(folder: Path, data: Dataset[Captioned]) -> None:
    """Each photo is described in the file for the folder that it lies in."""
    training = [example for example in data.all if example.photo.path.parent.name == COCO_TRAINING]
    held_out = [example for example in data.all if example.photo.path.parent.name != COCO_TRAINING]
    for part, examples in ((COCO_TRAINING, training), (PHOTO_FOLDERS["coco"], held_out)):
        captions = [(example.image_id, caption) for example in examples for caption in example.captions]
        images = [{"id": e.image_id, "file_name": e.photo.path.name} for e in examples]
        notes = [{"id": i, "image_id": photo, "caption": text} for i, (photo, text) in enumerate(captions)]
        if examples:
            labels = {"info": {}, "images": images, "annotations": notes}
            write_json(folder / "annotations" / f"captions_{part}.json", labels)


LABEL_WRITERS: dict[str, Callable[[Path, Any], None]] = {
    "fcdb": write_fcdb_labels,
    "flickr8k": write_flickr8k_labels,
    "coco": write_coco_labels,
    "unsplash": lambda folder, data: None,
}
READERS: dict[str, Callable[[Path], Dataset[Any]]] = {
    "fcdb": fcdb.read_fcdb,
    "flickr8k": flickr8k.read_flickr8k,
    "coco": read_coco,
    "unsplash": read_photo_folder,
}


def write_stand_in(name: str, folder: Path, count: int = 40) -> Path:
    """Drawn scenes in a publisher's layout, to try its reader on without the download."""
    data: Dataset[Any] = demo.cropped_scenes(count) if name == "fcdb" else demo.captioned_scenes(count)
    (folder / PHOTO_FOLDERS[name]).mkdir(parents=True, exist_ok=True)
    for example in data.all:
        shutil.copy(example.photo.path, folder / PHOTO_FOLDERS[name])
    LABEL_WRITERS[name](folder, data)
    return folder
