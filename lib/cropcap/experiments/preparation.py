"""What the data_prep notebooks do for each data set: find it, check it, and cache its features."""

from typing import Any

from cropcap.data.examples import Captioned, Dataset, photos_of
from cropcap.data.features import feature_maps
from cropcap.data.layouts import READERS, write_stand_in
from cropcap.data.manifests import compare
from cropcap.data.tables import CAPTIONS, CROPS
from cropcap.experiments.sources import own_labels
from cropcap.runs import Run

SKIPS_SHOWN = 5


def open_dataset(run: Run, name: str) -> Dataset[Any]:
    """The real data set if this run learns from it. Otherwise a stand-in, read the same way."""
    settings = run.profile.data
    replaced = name != "unsplash" and own_labels(run, CROPS if name == "fcdb" else CAPTIONS)
    if run.data and name in ("fcdb", "unsplash", settings.captions) and not replaced:
        dataset = READERS[name](run.data / (settings.finished if name == "unsplash" else name))
        print(dataset, *dataset.skipped[:SKIPS_SHOWN], compare(name, dataset), sep="\n")
        return dataset
    print("This run does not learn from this data set, so drawn scenes stand in for it, in the same layout.")
    dataset = READERS[name](write_stand_in(name, run.folder / "stand_ins" / name))
    print(dataset)
    return dataset


def cache_features(run: Run, dataset: Dataset[Any]) -> None:
    """Run the backbone over every photo, as the later notebooks will want it."""
    photos, captioner = photos_of(dataset.all), run.profile.captioner
    if isinstance(dataset.train[0], Captioned):
        maps = feature_maps(photos, captioner.backbone, captioner.grid)
    else:
        maps = feature_maps(photos, run.profile.distil.backbone)
    print(f"{len(maps)} feature maps of shape {maps.shape[1:]} are in the cache.")
