"""The VFNs of a run. Each call loads a matching checkpoint, or trains one."""

import torch

from cropcap.core.devices import pick_device
from cropcap.core.fingerprints import seed_from
from cropcap.cropping.distil import distil
from cropcap.cropping.preferences import train_on_preferences
from cropcap.cropping.readers import MapReader, PixelReader
from cropcap.cropping.scorer import Scorer, map_scorer
from cropcap.cropping.vfn import train_vfn
from cropcap.data.examples import photos_of
from cropcap.data.features import feature_maps
from cropcap.data.photos import Photo
from cropcap.experiments.sources import cropped_photos, finished_photos
from cropcap.runs import Run, Trained


def pixel_reader(run: Run, width: int) -> PixelReader:
    return PixelReader(run.profile.vfn, width)


def map_reader(run: Run, width: int) -> MapReader:
    return MapReader(run.profile.distil.backbone, _map_channels(run), width)


def _map_channels(run: Run) -> int:
    return feature_maps(unlabelled_photos(run)[1], run.profile.distil.backbone).shape[-1]


def unlabelled_photos(run: Run) -> tuple[list[Photo], list[Photo]]:
    """Training and validation photos of the kind that need cropping. Their boxes are not used."""
    data = cropped_photos(run)
    return photos_of(data.train), photos_of(data.validation)


def untrained_vfn(run: Run) -> Scorer:
    torch.manual_seed(seed_from(run.profile.seed, "untrained"))
    return Scorer(pixel_reader(run, run.profile.vfn.width)).to(pick_device()).eval()


def pixel_vfn(run: Run) -> Trained[Scorer]:
    settings, data = run.profile.vfn, finished_photos(run)
    train, validation = photos_of(data.train), photos_of(data.validation)
    return run.load_or_train(
        "vfn",
        notebook="01",
        code=pixel_vfn,
        settings={"vfn": settings},
        data=[train, validation],
        build=lambda: Scorer(pixel_reader(run, settings.width)),
        train=lambda scorer, job: train_vfn(scorer, train, validation, settings, job),
    )


def peoples_vfn(run: Run) -> Trained[Scorer]:
    """The same network and hinge, trained on people's crops and votes."""
    settings, data = run.profile.vfn, cropped_photos(run)
    return run.load_or_train(
        "peoples_vfn",
        notebook=None,
        code=peoples_vfn,
        settings={"vfn": settings},
        data=[data.train, data.validation],
        build=lambda: Scorer(pixel_reader(run, settings.width)),
        train=lambda scorer, job: train_on_preferences(scorer, data.train, data.validation, settings, job),
    )


def map_vfn(run: Run) -> Trained[Scorer]:
    settings, teacher = run.profile.distil, pixel_vfn(run)
    train, validation = unlabelled_photos(run)
    return run.load_or_train(
        "vfn_on_map",
        notebook="01",
        code=map_vfn,
        settings={"distil": settings, "vfn": run.profile.vfn},
        data=[train, validation],
        upstream=[teacher],
        build=lambda: map_scorer(settings, _map_channels(run)),
        train=lambda student, job: distil(student, teacher.model, train, validation, settings, job),
    )
