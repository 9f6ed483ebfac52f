"""Photos with a detector's boxes, as `tools/label_subjects.py` lists them."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cropcap.core.errors import CropcapError
from cropcap.data.examples import Box, Dataset, Example, gather, split_by_name
from cropcap.data.photos import Photo, identify_all
from cropcap.data.saved_boxes import EDGES
from cropcap.data.spreadsheets import read_numbers

SUBJECTS = "subjects.csv"
LEAST_SCORE = 0.7
BACKDROPS = {"dining table": 0.25, "bed": 0.25, "couch": 0.25}  # large, and mostly there to hold the subject


class Candidate(NamedTuple):
    prominence: float  # area times the detector's score
    box: Box
    kind: str = ""


@dataclass(frozen=True)
class WithSubjects(Example):
    """Each kind is in order, most prominent first."""

    things: tuple[Candidate, ...]
    faces: tuple[Candidate, ...]


def read_subjects(table: Path) -> Dataset[WithSubjects]:
    """A row for each box, in shares of the upright photo. Split 70/10/20 by file name."""
    found: dict[str, tuple[list[Candidate], list[Candidate]]] = defaultdict(lambda: ([], []))
    for line, name, numbers, (kind,) in read_numbers(table, "photo", ["score", *EDGES], ["kind"]):
        (score, x0, y0, x1, y1), (things, faces) = numbers or [0] * 5, found[name]
        if not (0 <= x0 <= x1 <= 1 and 0 <= y0 <= y1 <= 1):
            raise CropcapError(f"{table}: line {line} is not a box in shares of the photo's sides.")
        if (area := (x1 - x0) * (y1 - y0)) and score >= LEAST_SCORE:
            candidate = Candidate(area * score * BACKDROPS.get(kind, 1), (x0, y0, x1, y1), kind)
            (faces if kind == "face" else things).append(candidate)

    def example(photo: Photo | str, name: str) -> WithSubjects | str:
        things, faces = (tuple(sorted(kind, reverse=True)) for kind in found[name])
        return photo if isinstance(photo, str) else WithSubjects(photo, things, faces)

    examples = map(example, identify_all([table.parent / name for name in found]), found)
    splits = [split_by_name(Path(name).name, 0.1, 0.2) for name in found]
    return gather("photos with subjects", table, zip(splits, examples, strict=True))
