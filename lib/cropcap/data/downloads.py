"""Fetching the data sets whose publishers offer a download. A stopped fetch keeps the files it finished."""

import json
from pathlib import Path
from zipfile import BadZipFile

import pooch

from cropcap.core.errors import CropcapError
from cropcap.core.files import reading
from cropcap.core.progress import progress
from cropcap.data import fcdb
from cropcap.data.coco import read_coco
from cropcap.data.examples import Captioned, Cropped, Dataset

FCDB_LABELS = "https://raw.githubusercontent.com/yiling-chen/flickr-cropping-dataset/master"
COCO_ARCHIVES = (
    "http://images.cocodataset.org/annotations/annotations_trainval2017.zip",
    "https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip",
    "http://images.cocodataset.org/zips/val2017.zip",
    "http://images.cocodataset.org/zips/train2017.zip",
)
GONE = (403, 404, 410)


def fetch_fcdb(folder: Path, labels: str = FCDB_LABELS) -> Dataset[Cropped]:
    """The labels from the authors' repository, and each photo that Flickr still has."""
    urls = []
    for name in (fcdb.TRAINING_LIST, fcdb.TEST_LIST):
        with reading(_download(f"{labels}/{name}", folder), "FCDB's list of photos") as text:
            urls += [entry["url"] for entry in json.loads(text)]
    _download(f"{labels}/{fcdb.WINDOWS}", folder)
    _download(f"{labels}/{fcdb.VOTES}", folder, may_be_gone=True)
    for url in progress(urls, "FCDB photos"):
        _download(url, folder / "data", may_be_gone=True)
    return fcdb.read_fcdb(folder)


def fetch_coco(folder: Path, archives: tuple[str, ...] = COCO_ARCHIVES) -> Dataset[Captioned]:
    """COCO 2017 and Karpathy's splits: about 20 GB of archives, and as much again unpacked."""
    for url in archives:
        print(f"Fetching {url}", flush=True)
        _download(url, folder, unzip=True)
    return read_coco(folder)


def _download(url: str, folder: Path, may_be_gone: bool = False, unzip: bool = False) -> Path:
    name = fcdb.file_name(url)
    pooch.get_logger().setLevel("WARNING")
    try:
        processor = pooch.Unzip(extract_dir=".") if unzip else None
        pooch.retrieve(url, known_hash=None, fname=name, path=folder, processor=processor, progressbar=unzip)
    except (OSError, BadZipFile) as error:  # the HTTP client's errors are OSErrors too
        status = getattr(getattr(error, "response", None), "status_code", None)
        if not (may_be_gone and status in GONE):
            raise CropcapError(
                f"Cannot fetch {url}: {error}. You can also save it as {folder / name}."
            ) from error
    return folder / name
