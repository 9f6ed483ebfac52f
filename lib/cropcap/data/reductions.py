"""Turning a full download into the smaller copy that the published figures were measured on."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic
from cropcap.core.progress import progress
from cropcap.data.coco import VALIDATION_SHARE
from cropcap.data.examples import SPLITS, Dataset, Example, split_by_name
from cropcap.data.layouts import COCO_TRAINING, LABEL_WRITERS, PHOTO_FOLDERS, READERS
from cropcap.data.manifests import Entry, read_manifest
from cropcap.data.photos import identify, open_rgb

SQUASHED_SIDE = {"flickr8k": 224, "coco": 256}
LONG_SIDE = 448  # for the cropping sets, which keep their shape
COCO_TRAINING_SIDE = 320  # likewise


def reduce(name: str, source: Path, target: Path) -> Dataset[Any]:
    """Copy the manifest's photos from `source`, resized, with their labels to match."""
    if target.exists():
        raise CropcapError(f"{target} already exists. Choose another --out, so that nothing is overwritten.")
    full = READERS[name](source)
    examples, manifest = (
        {example.photo.path.name.lower(): example for example in full.all},
        read_manifest(name),
    )
    wanted = [entry for entry in manifest if entry.name.lower() in examples]
    if name == "coco" and {entry.split for entry in wanted} == {"test"}:
        wanted += _other_training_photos(full, manifest)
    uses = Counter(example.photo.path.name.lower() for example in full.all)
    if twice := [entry.name for entry in wanted if uses[entry.name.lower()] > 1]:
        raise CropcapError(f"{source} has two photos called {twice[0]}. Move one away.")
    if {entry.split for entry in wanted} != set(SPLITS):
        raise CropcapError(f"{source} has too few of the photos in the {name} manifest: {len(wanted)}.")

    unfinished = target.with_name(f".{target.name}.part")
    shutil.rmtree(unfinished, ignore_errors=True)
    splits: dict[str, list[Example]] = {split: [] for split in SPLITS}
    for entry in progress(wanted, f"reducing {name}"):
        part = COCO_TRAINING if name == "coco" and entry.split != "test" else PHOTO_FOLDERS[name]
        example, path = examples[entry.name.lower()], unfinished / part / entry.name
        size = reduced_size(name, entry.split, example.photo.size)
        with atomic(path) as scratch:
            if size == example.photo.size:
                shutil.copyfile(example.photo.path, scratch)
            else:
                image = open_rgb(example.photo.path).resize(size, Image.Resampling.LANCZOS)
                image.save(scratch, "JPEG", quality=75 if name in SQUASHED_SIDE else 78)
        splits[entry.split].append(replace(example, photo=identify(path)))  # boxes are shares, so they follow
    LABEL_WRITERS[name](unfinished, Dataset(full.name, splits["train"], splits["validation"], splits["test"]))
    unfinished.rename(target)
    return READERS[name](target)


def reduced_size(name: str, split: str, size: tuple[int, int]) -> tuple[int, int]:
    if name == "flickr8k" or (name, split) == ("coco", "test"):
        return SQUASHED_SIDE[name], SQUASHED_SIDE[name]
    longest = COCO_TRAINING_SIDE if name == "coco" else LONG_SIDE
    scale = 1 if (name, split) == ("fcdb", "test") else min(1, longest / max(size))
    return round(size[0] * scale), round(size[1] * scale)


def _other_training_photos(full: Dataset[Any], manifest: list[Entry]) -> list[Entry]:
    """Our COCO training photos were renamed, so an official download gives as many of its own instead."""
    listed, count = {entry.name.lower() for entry in manifest}, sum(e.split != "test" for e in manifest)
    names = [
        e.photo.path.name for e in full.train + full.validation if e.photo.path.name.lower() not in listed
    ]
    return [Entry(name, "", split_by_name(name, VALIDATION_SHARE)) for name in sorted(names)[:count]]
