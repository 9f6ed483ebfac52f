"""The subject finders of a run, and what each cropper keeps when a photo is cropped against its grain."""

from collections.abc import Sequence
from functools import partial
from shutil import copyfile

import torch
from torch import Tensor

from cropcap.core.checkpoints import checkpoint_path
from cropcap.core.devices import pick_device
from cropcap.core.errors import CropcapError
from cropcap.core.locations import SHIPPED_RUN
from cropcap.core.processes import on_main
from cropcap.cropping.boxes import WHOLE, area, overlap, placed, sides
from cropcap.cropping.methods import Method, by_forecast, minding_subjects
from cropcap.cropping.search import largest_sides
from cropcap.cropping.subject_training import train_finder
from cropcap.cropping.subjects import SubjectFinder
from cropcap.data.examples import Dataset, aspects_of, photos_of
from cropcap.data.features import feature_maps
from cropcap.data.subjects import SUBJECTS, Candidate, WithSubjects, read_subjects
from cropcap.experiments.comparisons import Arm
from cropcap.experiments.cropping.forecast_stages import trained_forecaster
from cropcap.experiments.cropping.three_tests import centred_box, method_answers
from cropcap.experiments.measures import Measure, Row
from cropcap.experiments.sources import cropped_photos, own_labels
from cropcap.loading.croppers import open_finder
from cropcap.runs import Run, Trained
from cropcap.settings import FINDERS

WHOLE_SUBJECT, WHOLE_FACE = 0.9, 0.99  # of a box's area
TURNED = "against the grain"


def subject_photos(run: Run) -> Dataset[WithSubjects]:
    if not (table := own_labels(run, SUBJECTS)):
        raise CropcapError(f"The data folder has no {SUBJECTS}. tools/label_subjects.py writes it.")
    return run.first_seed.remembered("subjects", lambda: read_subjects(table))


def trained_finder(run: Run, forecaster: str) -> Trained[SubjectFinder]:
    settings, train = run.profile.subjects, subject_photos(run).train
    backbone = getattr(run.profile, forecaster).backbone
    return run.load_or_train(
        FINDERS[forecaster],
        notebook=None,
        code=trained_finder,
        settings={"subjects": settings, "backbone": backbone},
        data=train,
        build=lambda: SubjectFinder(settings, feature_maps(photos_of(train), backbone).shape[-1]),
        train=lambda model, job: train_finder(model, backbone, train, job),
    )


def provide_finders(run: Run) -> None:
    """Train them if the data has subjects. Otherwise the package's serve, where the backbone is the same."""
    for forecaster, stage in FINDERS.items():
        backbone = getattr(run.profile, forecaster).backbone
        if own_labels(run, SUBJECTS):
            trained_finder(run, forecaster)
        elif open_finder(forecaster, SHIPPED_RUN, backbone) and not run.checkpoint(stage).exists():
            run.checkpoint(stage).parent.mkdir(parents=True, exist_ok=True)
            on_main(partial(copyfile, checkpoint_path(SHIPPED_RUN, stage), run.checkpoint(stage)))


def turned_ratios(aspects: Tensor) -> Tensor:
    return torch.where(aspects >= 1, 9 / 16, 16 / 9)


@torch.no_grad()
def turned_crops(method: Method, examples: Sequence[WithSubjects]) -> tuple[Tensor, Tensor]:
    """Boxes [N, 4] and their doubts [N]."""
    maps, boxes, doubts = feature_maps(photos_of(examples), method.backbone), [], []
    for index in maps.batches(16):
        aspects = aspects_of(examples)[index].to(pick_device())
        opinion = method.consider(maps[index], aspects)
        found = opinion.crops(aspects, turned_ratios(aspects))
        boxes.append(found[:, 0].cpu())
        doubts.append(opinion.doubt(found)[:, 0].cpu())
    return torch.cat(boxes), torch.cat(doubts)


def kept_whole(crops: Tensor, examples: Sequence[WithSubjects]) -> dict[str, Tensor]:
    """For each kind, whether the first is whole and whether it could be: [N, 2]."""
    largest = largest_sides(turned_ratios(aspects_of(examples)), aspects_of(examples))

    def outcome(kinds: list[tuple[Candidate, ...]], enough: float) -> Tensor:
        boxes = torch.tensor([kind[0].box if kind else WHOLE for kind in kinds])
        fits = (sides(boxes) <= largest).all(1) & torch.tensor(list(map(bool, kinds)))
        return torch.stack([fits & (overlap(crops, boxes) >= enough * area(boxes)), fits], 1)

    return {
        "Main subject whole": outcome([example.things for example in examples], WHOLE_SUBJECT),
        "Largest face whole": outcome([example.faces for example in examples], WHOLE_FACE),
    }


def _marked(crops: Tensor, examples: Sequence[WithSubjects]) -> Row:
    return {name: Measure(rows[rows[:, 1], 0]) for name, rows in kept_whole(crops, examples).items()}


def centred(run: Run) -> dict[str, Row]:
    turned, test = subject_photos(run).test, cropped_photos(run).test
    largest = largest_sides(turned_ratios(aspects_of(turned)), aspects_of(turned))
    return {
        TURNED: _marked(placed(largest, torch.tensor(0.5)), turned),
        "crops": centred_box(test).marked(test),
    }


def cropper(forecaster: str, with_finder: bool) -> Arm:
    def arm(run: Run) -> dict[str, Row]:
        turned, test = subject_photos(run).test, cropped_photos(run).test
        method = by_forecast(trained_forecaster(run, forecaster == "fast").model)
        method = minding_subjects(method, trained_finder(run, forecaster).model) if with_finder else method
        crops, _ = turned_crops(method, turned)
        return {TURNED: _marked(crops, turned), "crops": method_answers(method, test).marked(test)}

    return arm
