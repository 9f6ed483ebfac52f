"""Which photos the published figures were measured on: names, hashes and splits, and no content."""

import csv
import io
from pathlib import Path
from typing import Any, NamedTuple

from cropcap.core.files import write_text
from cropcap.data.examples import Dataset

FOLDER = Path(__file__).parent / "manifests"


class Entry(NamedTuple):
    name: str
    sha256: str  # its first 16 digits
    split: str


def entries(dataset: Dataset[Any]) -> list[Entry]:
    return [
        Entry(e.photo.path.name, e.photo.digest, split)
        for split, items in dataset.splits().items()
        for e in items
    ]


def read_manifest(name: str) -> list[Entry]:
    with (FOLDER / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [Entry(**row) for row in csv.DictReader(file)]


def write_manifest(name: str, dataset: Dataset[Any]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Entry._fields, *entries(dataset)])
    write_text(FOLDER / f"{name}.csv", text.getvalue())


def compare(name: str, dataset: Dataset[Any]) -> str:
    """How a copy of a data set differs from the one behind the published figures."""
    published, here = read_manifest(name), {entry.name.lower(): entry for entry in entries(dataset)}
    found = [(entry, here[entry.name.lower()]) for entry in published if entry.name.lower() in here]
    return (
        f"Of the {len(published)} photos behind the published figures, {len(found)} are here: "
        f"{sum(a.split == b.split for a, b in found)} in the same split, "
        f"{sum(a.sha256 == b.sha256 for a, b in found)} identical byte for byte. "
        f"Other photos: {len(here) - len(found)}."
    )
