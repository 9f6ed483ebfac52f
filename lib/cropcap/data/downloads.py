"""Fetching the data sets whose publishers offer a download. A stopped fetch keeps the files it finished."""

import glob
import json
import shutil
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import requests
from tqdm import tqdm
from urllib3.util import Retry

from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic, reading
from cropcap.core.progress import progress
from cropcap.data import fcdb
from cropcap.data.coco import read_coco
from cropcap.data.examples import Captioned, Cropped, Dataset
from cropcap.data.photos import identify

FCDB_LABELS = "https://raw.githubusercontent.com/yiling-chen/flickr-cropping-dataset/master"
COCO_ARCHIVES = (
    "http://images.cocodataset.org/annotations/annotations_trainval2017.zip",
    "https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip",
    "http://images.cocodataset.org/zips/val2017.zip",
    "http://images.cocodataset.org/zips/train2017.zip",
)
GONE = (403, 404, 410)
RETRY = Retry(
    total=6,
    connect=1,
    backoff_factor=1,  # 0, 2, 4 ... 32 seconds, unless the server says how long to wait
    retry_after_max=600,
    status_forcelist=[429, *range(500, 600)],
    raise_on_status=False,
)
TIMEOUT = 30  # seconds of silence


class _BadFile(Exception):
    """It is not what its name says."""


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
        _download(url, folder)
    return read_coco(folder)


def _download(url: str, folder: Path, may_be_gone: bool = False) -> Path:
    """A file is checked before it gets its name, and again by each later run."""
    path = folder / fcdb.file_name(url)
    if path.exists() and _is_sound(path):
        return path
    for leftover in folder.glob(f".{glob.escape(path.name)}.*.part"):  # of a process that was killed
        leftover.unlink()
    try:
        with atomic(path) as scratch:
            _get(url, scratch, show_progress=path.suffix == ".zip")
            _accept(scratch, path.suffix)
    except (OSError, _BadFile) as error:  # the HTTP client's errors are OSErrors too
        status = getattr(getattr(error, "response", None), "status_code", None)
        no_photo = isinstance(error, _BadFile) and path.suffix != ".json"
        if not (may_be_gone and (status in GONE or no_photo)):
            raise CropcapError(f"Cannot fetch {url}: {error}. You can also save it as {path}.") from error
    return path


def _get(url: str, path: Path, show_progress: bool) -> None:
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=RETRY))
        with session.get(url, stream=True, timeout=TIMEOUT) as response, path.open("wb") as file:
            response.raise_for_status()
            size, hidden = int(response.headers.get("Content-Length", 0)), None if show_progress else True
            with tqdm.wrapattr(file, "write", size, disable=hidden) as counted:
                for chunk in response.iter_content(2**20):
                    counted.write(chunk)


def _is_sound(path: Path) -> bool:
    try:
        _accept(path, path.suffix)
    except _BadFile:
        return False
    return True


def _accept(path: Path, suffix: str) -> None:
    """Check a list of labels or a photo. An archive is checked by unpacking it."""
    try:
        if suffix == ".zip":
            _unpack(path)
        elif suffix != ".json":
            identify(path)
        elif not isinstance(json.loads(path.read_bytes()), list):
            raise ValueError("it holds no list")
    except (ValueError, EOFError, NotImplementedError, BadZipFile, zlib.error, CropcapError) as error:
        raise _BadFile(f"what came is not a sound {suffix} file ({error})") from error


def _unpack(path: Path) -> None:
    """Only the members that are missing or damaged. Labels that someone has edited stay."""
    with ZipFile(path) as archive:
        for member in archive.infolist():
            target = path.parent / member.filename
            if Path(member.filename).anchor or ".." in Path(member.filename).parts:
                raise ValueError(f"{member.filename} lies outside the archive's folder")
            if member.is_dir() or (target.exists() and _is_whole(target, member.CRC)):
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            try:  # not by `atomic`, which would wait for the disk after each of 120,000 photos
                with archive.open(member) as packed, target.open("wb") as file:
                    shutil.copyfileobj(packed, file)
            except BaseException:
                target.unlink(missing_ok=True)
                raise


def _is_whole(path: Path, crc: int) -> bool:
    if zlib.crc32(content := path.read_bytes()) == crc:
        return True
    try:
        return path.suffix == ".json" and bool(json.loads(content))
    except ValueError:
        return False
