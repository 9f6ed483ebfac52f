"""What the shipped captioner learns from: each set in the data folder, and captions without photos."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cropcap.core.files import reading
from cropcap.data.coco import read_coco
from cropcap.data.examples import SPLITS, Captioned, Dataset, Example
from cropcap.data.flickr8k import read_flickr8k
from cropcap.data.tables import CAPTIONS
from cropcap.experiments.sources import captioned_photos, cropped_photos, finished_photos, own_labels
from cropcap.runs import Run

LABELS = Path(__file__).with_name("model_labelled")  # see docs/labelling.md
SPARE_CAPTIONS = "coco/captions_without_photos.txt"
COCO, FLICKR8K, SCENERY = "COCO", "Flickr8k", "Unsplash"
VALIDATION_PHOTOS = 500  # of each set


class Mixture(NamedTuple):
    sets: dict[str, Dataset[Captioned]]
    texts: list[str]  # captions whose photos are not looked at


def mixture(run: Run) -> Mixture:
    return run.first_seed.remembered("mixture", lambda: _read(run))


def without_life() -> set[str]:
    """The names of the model-labelled photos that show no person or animal."""
    return {row["photo"] for row in _labels() if row["living"] == "0"}


def _read(run: Run) -> Mixture:
    readers = {COCO: ("coco", read_coco), FLICKR8K: ("flickr8k", read_flickr8k)}
    public = {name: pair for name, pair in readers.items() if run.data and (run.data / pair[0]).is_dir()}
    if run.data is None or own_labels(run, CAPTIONS) or not public:
        return Mixture({captioned_photos(run).name: captioned_photos(run)}, [])

    sets, most = {}, run.profile.mixture.photos
    texts: list[str] = []
    for name, (folder, read) in public.items():
        whole = read(run.data / folder)
        sets[name] = Dataset(name, whole.train[:most], whole.validation[:VALIDATION_PHOTOS], whole.test)
        texts += [caption for example in whole.train[most:] for caption in example.captions]
    if (run.data / SPARE_CAPTIONS).exists():
        with reading(run.data / SPARE_CAPTIONS, "a caption on each line") as text:
            texts += filter(str.strip, text.split("\n"))
    if (run.data / run.profile.data.finished).is_dir():
        train, validation, test = (_labelled(getattr(finished_photos(run), split)) for split in SPLITS)
        if (run.data / "fcdb").is_dir():
            train += _labelled(cropped_photos(run).train + cropped_photos(run).validation)
        if train and validation and test:
            sets[SCENERY] = Dataset(SCENERY, train, validation, test)
    ours = (LABELS / "texts.txt").read_text(encoding="utf-8").splitlines()
    return Mixture(sets, texts[: run.profile.mixture.texts] + ours * run.profile.mixture.repeats)


def _labelled(examples: Sequence[Example]) -> list[Captioned]:
    captions = {row["photo"]: tuple(row["captions"].split("|")) for row in _labels()}
    named = ((example.photo, example.photo.path.name) for example in examples)
    return [Captioned(photo, captions[name], name) for photo, name in named if name in captions]


def _labels() -> list[dict[str, str]]:
    with (LABELS / "photos.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
