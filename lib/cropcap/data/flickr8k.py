"""Flickr8k (Hodosh, Young and Hockenmaier, JAIR 2013), as its authors lay it out."""

import re
from collections import defaultdict
from pathlib import Path

from cropcap.core.errors import CropcapError
from cropcap.core.files import reading
from cropcap.data.examples import Captioned, Dataset, captioned, gather
from cropcap.data.folders import Download
from cropcap.data.tables import read_caption_table

CAPTIONS = "Flickr8k.token.txt"
LISTS = {
    "train": "Flickr_8k.trainImages.txt",
    "validation": "Flickr_8k.devImages.txt",
    "test": "Flickr_8k.testImages.txt",
}
INSTRUCTIONS = (
    "Flickr8k is given out on request by its authors at the University of Illinois. "
    "Unpack Flickr8k_Dataset.zip and Flickr8k_text.zip into DATA_FOLDER/flickr8k."
)


def read_flickr8k(folder: Path) -> Dataset[Captioned]:
    download = Download(folder, INSTRUCTIONS)
    if not download.find(CAPTIONS) and (kaggle := download.find("captions.txt")):
        return read_caption_table(download, kaggle, "Flickr8k (split by name, not by the official lists)")
    captions = _read_captions(download.require(CAPTIONS))
    splits: dict[str, str] = {}
    for split, list_name in LISTS.items():
        path = download.require(list_name)
        with reading(path, "one photo's file name on each line", any_encoding=True) as text:
            for name in text.lower().split():
                if splits.setdefault(name, split) != split:
                    raise CropcapError(f"{path}: {name} is also in {LISTS[splits[name]]}.")
    found = (
        (split, captioned(photo, captions[name], name))
        for (name, split), photo in zip(splits.items(), download.photos(list(splits)), strict=True)
    )
    return gather("Flickr8k", folder, found)


def _read_captions(path: Path) -> dict[str, list[str]]:
    captions = defaultdict(list)
    with reading(path, "lines of the form NAME.jpg#0<tab>caption", any_encoding=True) as text:
        for number, line in enumerate(text.split("\n"), start=1):
            if match := re.fullmatch(r"\s*(\S+)#\d+(?:\s+([^\t]*))?\s*", line):
                captions[match[1].lower()].append(match[2] or "")
            elif line.strip():
                raise ValueError(f"line {number} is {line[:120]!r}")
        if not any(map(any, captions.values())):
            raise ValueError("it has no captions")
    return captions
