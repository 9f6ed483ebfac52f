"""Which data set each part of a run learns from."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from cropcap.core.errors import CropcapError
from cropcap.data import demo
from cropcap.data.coco import read_coco
from cropcap.data.examples import Captioned, Cropped, Dataset, Example, Item
from cropcap.data.fcdb import read_fcdb
from cropcap.data.flickr8k import read_flickr8k
from cropcap.data.folders import Download, read_photo_folder
from cropcap.data.subjects import SUBJECTS, WithSubjects, read_subjects
from cropcap.data.tables import CAPTIONS, CROPS, own_table, read_caption_table, read_crop_table
from cropcap.runs import Run


def finished_photos(run: Run) -> Dataset[Example]:
    """Well-composed photos, which the VFN learns to rank above their own crops."""
    return _read(run, "finished", demo.finished_scenes, read_photo_folder, run.profile.data.finished)


def cropped_photos(run: Run) -> Dataset[Cropped]:
    """Photos with a known best crop. The methods as published never see the boxes."""
    return _read(run, "cropped", demo.cropped_scenes, read_fcdb, "fcdb", CROPS)


def captioned_photos(run: Run) -> Dataset[Captioned]:
    name = run.profile.data.captions
    read = read_coco if name == "coco" else read_flickr8k
    return _read(run, "captioned", demo.captioned_scenes, read, name, CAPTIONS)


def subject_photos(run: Run) -> Dataset[WithSubjects]:
    if run.data is None:
        return demo.scenes_with_subjects(run.profile.data.scenes)
    if not (table := own_labels(run, SUBJECTS)):
        raise CropcapError(f"The data folder has no {SUBJECTS}. tools/label_subjects.py writes it.")
    return run.first_seed.remembered("subjects", lambda: read_subjects(table))


SOURCES: dict[str, Callable[[Run], Dataset[Any]]] = {
    "finished": finished_photos,
    "cropped": cropped_photos,
    "captioned": captioned_photos,
}
_TABLE_READERS: dict[str, Callable[[Download, Path], Dataset[Any]]] = {
    CROPS: read_crop_table,
    CAPTIONS: read_caption_table,
}


def own_labels(run: Run, table: str) -> Path | None:
    """A CSV file at the top of the data folder takes the place of the public data set."""
    return own_table(run.data, table) if run.data and table else None


def _read(
    run: Run,
    source: str,
    draw: Callable[[int], Dataset[Item]],
    read: Callable[[Path], Dataset[Item]],
    folder: str,
    table: str = "",
) -> Dataset[Item]:
    run = run.first_seed
    run.used.sources.add(source)

    def make() -> Dataset[Item]:
        if run.data is None:
            return draw(run.profile.data.scenes)
        if path := own_labels(run, table):
            dataset = _TABLE_READERS[table](Download(run.data, ""), path)
            print(f"{path.name}, {dataset}", *(f"  skipped {row}" for row in dataset.skipped), sep="\n")
            return dataset
        if table and not (run.data / folder).is_dir():
            raise CropcapError(f"{run.data} has neither {table} nor a folder {folder}. See docs/data.md.")
        return read(run.data / folder)

    return run.remembered(source, make)
