"""The subject finders of a run, and what each cropper keeps when a photo is cropped against its grain."""

from collections.abc import Sequence
from functools import partial
from shutil import copyfile

import torch
from torch import Tensor

from cropcap.core.checkpoints import checkpoint_path
from cropcap.core.devices import pick_device
from cropcap.core.files import atomic
from cropcap.core.locations import SHIPPED_RUN
from cropcap.core.processes import on_main
from cropcap.cropping.boxes import WHOLE, area, iou, overlap, placed, sides
from cropcap.cropping.methods import Method, by_forecast, minding_subjects
from cropcap.cropping.search import largest_sides
from cropcap.cropping.subject_training import train_finder
from cropcap.cropping.subjects import SubjectFinder
from cropcap.data.examples import Example, aspects_of, photos_of, true_boxes
from cropcap.data.features import feature_maps
from cropcap.data.subjects import SUBJECTS, WithSubjects
from cropcap.experiments.comparisons import Arm
from cropcap.experiments.cropping.forecast_stages import trained_forecaster
from cropcap.experiments.cropping.three_tests import centred_box, method_answers, true_ratios
from cropcap.experiments.measures import Measure, Row
from cropcap.experiments.sources import cropped_photos, own_labels, subject_photos
from cropcap.loading.croppers import open_finder
from cropcap.runs import Run, Trained
from cropcap.settings import FINDERS

WHOLE_SUBJECT, WHOLE_FACE = 0.9, 0.99  # of a box's area
UNRIVALLED = 0.5  # the next thing's prominence, as a share of the main one's
FAR = 0.5  # in IoU
TURNED = "against the grain"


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
    for forecaster in FINDERS:
        if own_labels(run, SUBJECTS):
            trained_finder(run, forecaster)
        else:
            on_main(partial(_borrow_finder, run, forecaster))  # only it reads and writes the run folder


def _borrow_finder(run: Run, forecaster: str) -> None:
    stage, backbone = FINDERS[forecaster], getattr(run.profile, forecaster).backbone
    if not run.checkpoint(stage).exists() and open_finder(forecaster, SHIPPED_RUN, backbone):
        with atomic(run.checkpoint(stage)) as scratch:
            copyfile(checkpoint_path(SHIPPED_RUN, stage), scratch)


def turned_ratios(examples: Sequence[Example]) -> Tensor:
    return torch.where(aspects_of(examples) >= 1, 9 / 16, 16 / 9)


@torch.no_grad()
def crops_and_doubts(
    method: Method, examples: Sequence[Example], ratios: Tensor, top: int = 1
) -> tuple[Tensor, Tensor]:
    """Boxes [N, top, 4], and the doubt of each first one [N]. With no finder, that is a low score."""
    maps, parts = feature_maps(photos_of(examples), method.backbone), []
    aspects, ratios = aspects_of(examples).to(pick_device()), ratios.to(pick_device())
    for index in maps.batches(16):
        opinion = method.consider(maps[index], aspects[index])
        found = opinion.crops(aspects[index], ratios[index], top)
        parts.append((found, (opinion.doubt(found) if opinion.whereabouts else -opinion.score(found))[:, 0]))
    boxes, doubts = (torch.cat(column).cpu() for column in zip(*parts, strict=True))
    return boxes, doubts


def whole_and_fitting(crops: Tensor, examples: Sequence[WithSubjects], faces: bool) -> tuple[Tensor, Tensor]:
    """Whether crops [N, K, 4] have the main subject or largest face [N, K], and whether any could [N]."""
    kinds = [example.faces if faces else example.things for example in examples]
    boxes = torch.tensor([kind[0].box if kind else WHOLE for kind in kinds])  # which never fits
    fits = (sides(boxes) <= largest_sides(turned_ratios(examples), aspects_of(examples))).all(1)
    share = overlap(crops, boxes[:, None]) / area(boxes)[:, None]
    return share >= (WHOLE_FACE if faces else WHOLE_SUBJECT), fits


def marked(crops: Tensor, examples: Sequence[WithSubjects]) -> Row:
    (subject, fits), (face, has_face) = (whole_and_fitting(crops, examples, faces) for faces in (False, True))
    rivals = [e.things[1].prominence / e.things[0].prominence if e.things[1:] else 0 for e in examples]
    columns = {
        "Main subject": subject[fits, 0],
        "An unrivalled one": subject[fits & (torch.tensor(rivals) < UNRIVALLED), 0],
        "Largest face": face[has_face, 0],
        "Main subject, in the top 3": subject[fits].any(1),
    }
    return {name: Measure(column) for name, column in columns.items() if len(column)}


def _found_first(doubts: Tensor, is_bad: Tensor) -> Measure:
    """The share of pairs of a bad and a good crop in which the bad one has more doubt. Chance gives 0.5."""
    return Measure((doubts[is_bad, None] - doubts[~is_bad]).sign().mean(1) / 2 + 0.5)


def centred(run: Run) -> dict[str, Row]:
    """Its top 3 are the middle and the two ends."""
    turned, test = subject_photos(run).test, cropped_photos(run).test
    largest = largest_sides(turned_ratios(turned), aspects_of(turned))[:, None].expand(-1, 3, -1)
    crops = placed(largest, torch.tensor([[0.5], [0], [1]]))
    return {TURNED: marked(crops, turned), "crops": centred_box(test).marked(test)}


def cropper(forecaster: str, with_finder: bool) -> Arm:
    def arm(run: Run) -> dict[str, Row]:
        turned, test = subject_photos(run).test, cropped_photos(run).test
        method = by_forecast(trained_forecaster(run, forecaster == "fast").model)
        method = minding_subjects(method, trained_finder(run, forecaster).model) if with_finder else method
        crops, doubts = crops_and_doubts(method, turned, turned_ratios(turned), top=3)
        whole, fits = whole_and_fitting(crops, turned, faces=False)
        shaped, shaped_doubts = crops_and_doubts(method, test, true_ratios(test))
        bad = {
            "A cut subject": (doubts[fits], ~whole[fits, 0]),
            "Far from the person's crop": (shaped_doubts, iou(shaped[:, 0], true_boxes(test)) < FAR),
        }
        return {
            TURNED: marked(crops, turned),
            "crops": method_answers(method, test).marked(test),
            "doubt": {name: _found_first(*pair) for name, pair in bad.items() if len(pair[1].unique()) == 2},
        }

    return arm
