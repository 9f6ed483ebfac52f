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
VALIDATION_SHARE = 0.1  # of the training photos, without Karpathy's file
_KARPATHY_SPLITS = {"train": "train", "restval": "train", "val": "validation", "test": "test"}


class _Entry(NamedTuple):
    image_id: int
    file_name: str
    captions: list[str]


def open_coco(folder: Path) -> Download:
    return Download(folder, "Download COCO with: cropcap fetch coco --data DATA_FOLDER")


def read_coco(folder: Path) -> Dataset[Captioned]:
    """Karpathy's splits if `dataset_coco.json` is there.

    Otherwise COCO's validation photos only test, and a tenth of its training photos validate.
    With no training annotations, the validation photos are split 60/20/20.
    """
    download = open_coco(folder)
    year = "2014" if download.find("captions_val2014.json") else "2017"
    held_out = _read_annotations(download.require(f"captions_val{year}.json"))
    training_path = download.find(f"captions_train{year}.json")
    training = _read_annotations(training_path) if training_path else []
    in_both = {e.file_name.lower() for e in training} & {e.file_name.lower() for e in held_out}

    def written(entry: _Entry, part: str) -> str:
        """A name that both parts use means the photo in its own part's folder."""
        name, namesakes = entry.file_name, download.namesakes(entry.file_name)
        at_home = len(namesakes) > 1 and any(path.parent.name.lower() == part for path in namesakes)
        return f"{part}/{name}" if at_home or (name.lower() in in_both and namesakes) else name

    entries = training + held_out
    names = [written(e, f"train{year}") for e in training] + [written(e, f"val{year}") for e in held_out]
    found: list[tuple[str, Captioned | str]] = []
    if karpathy := download.find(KARPATHY):
        by_id = _read_splits(karpathy)
        splits = [by_id.get(entry.image_id) for entry in entries]
        for image_id in by_id.keys() - {entry.image_id for entry in entries}:
            found.append((by_id[image_id], f"{karpathy}: photo {image_id} is in no caption file"))
    elif training:
        splits = [split_by_name(entry.file_name, VALIDATION_SHARE) for entry in training]
        splits += ["test"] * len(held_out)
    else:
        splits = [split_by_name(entry.file_name, 0.2, 0.2) for entry in held_out]

    used = [(split, entry, name) for split, entry, name in zip(splits, entries, names, strict=True) if split]
    for (split, entry, _), photo in zip(used, download.photos([name for _, _, name in used]), strict=True):
        found.append((split, captioned(photo, entry.captions, entry.image_id)))
    # Karpathy's splits stay as published, copies and all, so that figures compare with other papers'.
    return gather("COCO (Karpathy splits)" if karpathy else "COCO", folder, found, keep_copies=bool(karpathy))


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
        for image in coco.dataset["images"]:
            if (other := coco.imgs[image["id"]]["file_name"]) != image["file_name"]:
                raise ValueError(f"{image['file_name']} and {other} share the id {image['id']}")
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
