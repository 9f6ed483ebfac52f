"""Turning a full download into the smaller copy that the published figures were measured on."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic
from cropcap.core.progress import progress
from cropcap.data.examples import SPLITS, Dataset, Example
from cropcap.data.layouts import LABEL_WRITERS, PHOTO_FOLDERS, READERS
from cropcap.data.manifests import read_manifest
from cropcap.data.photos import identify, open_rgb

SQUASHED_SIDE = {"flickr8k": 224, "coco": 256}
LONG_SIDE = 448  # for the cropping sets, which keep their shape


def reduce(name: str, source: Path, target: Path) -> Dataset[Any]:
    """Copy the manifest's photos from `source`, resized, with their labels to match."""
    if target.exists():
        raise CropcapError(f"{target} already exists. Choose another --out, so that nothing is overwritten.")
    full = READERS[name](source)
    examples = {example.photo.path.name.lower(): example for example in full.all}
    wanted = [entry for entry in read_manifest(name) if entry.name.lower() in examples]
    if {entry.split for entry in wanted} != set(SPLITS):
        raise CropcapError(f"{source} has too few of the photos in the {name} manifest: {len(wanted)}.")

    unfinished = target.with_name(f".{target.name}.part")
    shutil.rmtree(unfinished, ignore_errors=True)
    splits: dict[str, list[Example]] = {split: [] for split in SPLITS}
    for entry in progress(wanted, f"reducing {name}"):
        example, path = examples[entry.name.lower()], unfinished / PHOTO_FOLDERS[name] / entry.name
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
    if name in SQUASHED_SIDE:
        return SQUASHED_SIDE[name], SQUASHED_SIDE[name]
    scale = 1 if (name, split) == ("fcdb", "test") else min(1, LONG_SIDE / max(size))
    return round(size[0] * scale), round(size[1] * scale)
