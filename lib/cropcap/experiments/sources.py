"""Which data set each part of a run learns from."""

from pathlib import Path

from cropcap.core.errors import CropcapError
from cropcap.data import demo
from cropcap.data.coco import read_coco
from cropcap.data.examples import Captioned, Cropped, Dataset, Example
from cropcap.data.fcdb import read_fcdb
from cropcap.data.flickr8k import read_flickr8k
from cropcap.data.folders import Download, read_photo_folder
from cropcap.data.tables import CAPTIONS, CROPS, read_caption_table, read_crop_table
from cropcap.runs import Run


def finished_photos(run: Run) -> Dataset[Example]:
    """Well-composed photos, which the VFN learns to rank above their own crops."""
    settings = run.profile.data
    if settings.source == "scenes":
        return run.once("finished", lambda: demo.finished_scenes(settings.scenes))
    return run.once("finished", lambda: read_photo_folder(data_folder(run) / settings.finished))


def cropped_photos(run: Run) -> Dataset[Cropped]:
    """Photos with a known best crop. Only the improved track trains on the boxes."""
    settings = run.profile.data
    if settings.source == "scenes":
        return run.once("cropped", lambda: demo.cropped_scenes(settings.scenes))
    if table := own_table(run, CROPS):
        return run.once("cropped", lambda: read_crop_table(Download(table.parent, ""), table))
    return run.once("cropped", lambda: read_fcdb(data_folder(run) / "fcdb"))


def captioned_photos(run: Run) -> Dataset[Captioned]:
    settings = run.profile.data
    if settings.source == "scenes":
        return run.once("captioned", lambda: demo.captioned_scenes(settings.scenes))
    if table := own_table(run, CAPTIONS):
        return run.once("captioned", lambda: read_caption_table(Download(table.parent, ""), table))
    read = read_coco if settings.captions == "coco" else read_flickr8k
    return run.once("captioned", lambda: read(data_folder(run) / settings.captions))


def own_table(run: Run, name: str) -> Path | None:
    """A CSV file at the top of the data folder takes the place of the public data set."""
    return run.data / name if run.data and (run.data / name).is_file() else None


def data_folder(run: Run) -> Path:
    if run.data is None:
        raise CropcapError(
            f"The {run.profile.name} profile reads real photos. Name their folder with --data."
        )
    return run.data
