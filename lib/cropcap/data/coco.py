"""COCO captions (Chen et al., 2015) through pycocotools, and COCO's format for results."""

import contextlib
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cropcap.core.errors import CropcapError
from cropcap.core.files import reading, write_json
from cropcap.data.examples import Captioned, Dataset, captioned, gather, split_by_name
from cropcap.data.folders import Download

KARPATHY = "dataset_coco.json"
_KARPATHY_SPLITS = {"train": "train", "restval": "train", "val": "validation", "test": "test"}


class _Entry(NamedTuple):
    image_id: int
    file_name: str
    captions: list[str]


def open_coco(folder: Path) -> Download:
    return Download(folder, "Download COCO with: cropcap fetch coco --data DATA_FOLDER")


def read_coco(folder: Path) -> Dataset[Captioned]:
    """Karpathy's splits if `dataset_coco.json` is there.

    Otherwise COCO's training photos train, and its validation photos are halved into validation and test.
    With no training annotations, the validation photos are split 60/20/20.
    """
    download = open_coco(folder)
    year = "2014" if download.find("captions_val2014.json") else "2017"
    held_out = _read_annotations(download.require(f"captions_val{year}.json"))
    training_path = download.find(f"captions_train{year}.json")
    training = _read_annotations(training_path) if training_path else []

    if karpathy := download.find(KARPATHY):
        splits = _read_splits(karpathy)
    else:
        share = 0.5 if training else 0.2
        splits = {entry.image_id: split_by_name(entry.file_name, share, share) for entry in held_out}
        splits |= {entry.image_id: "train" for entry in training}

    entries = [entry for entry in training + held_out if entry.image_id in splits]
    photos = download.photos([entry.file_name for entry in entries])
    found = [
        (splits[entry.image_id], captioned(photo, entry.captions, entry.image_id))
        for entry, photo in zip(entries, photos, strict=True)
    ]
    for image_id in splits.keys() - {entry.image_id for entry in entries}:
        found.append((splits[image_id], f"{karpathy}: photo {image_id} is in no caption file"))
    return gather("COCO (Karpathy splits)" if karpathy else "COCO", folder, found)


def export_results(path: Path, examples: Sequence[Captioned], captions: Sequence[str]) -> None:
    """Write captions in COCO's results format, and check that pycocotools' `loadRes` takes the file."""
    pairs = zip(examples, captions, strict=True)
    write_json(path, [{"image_id": example.image_id, "caption": caption} for example, caption in pairs])
    truth = _index(
        {"info": {}, "images": [{"id": example.image_id} for example in examples], "annotations": []}
    )
    with contextlib.redirect_stdout(io.StringIO()):
        loaded = truth.loadRes(json.loads(path.read_text(encoding="utf-8")))
    if len(loaded.getImgIds()) != len(examples):
        raise CropcapError(f"{path}: some photos share an image id.")


def _index(annotations: dict[str, Any]) -> Any:
    from pycocotools.coco import COCO  # the GPU checks run without it

    coco = COCO()
    coco.dataset = annotations
    with contextlib.redirect_stdout(io.StringIO()):  # it prints timings
        coco.createIndex()
    return coco


def _read_annotations(path: Path) -> list[_Entry]:
    with reading(path, "COCO caption annotations") as text:
        coco = _index(json.loads(text))
        return [
            _Entry(
                int(image["id"]),
                str(image["file_name"]),
                [str(note["caption"] or "") for note in coco.imgToAnns[image["id"]]],
            )
            for image in coco.dataset["images"]
        ]


def _read_splits(path: Path) -> dict[int, str]:
    with reading(path, "Karpathy's list of images, each with a cocoid and a split") as text:
        named = {
            int(image["cocoid"]): str(image["split"]).strip().lower() for image in json.loads(text)["images"]
        }
        if unknown := set(named.values()) - _KARPATHY_SPLITS.keys():
            raise ValueError(f"the split {min(unknown)!r} is none of {', '.join(_KARPATHY_SPLITS)}")
    return {image_id: _KARPATHY_SPLITS[split] for image_id, split in named.items()}
