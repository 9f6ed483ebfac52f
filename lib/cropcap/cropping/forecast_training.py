"""Training the forecaster on people's crops and on their votes between crops."""

from collections.abc import Callable, Sequence
from itertools import cycle

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from cropcap.core.devices import pick_device, sent_to
from cropcap.core.fingerprints import code_fingerprint
from cropcap.core.processes import on_main
from cropcap.cropping.boxes import WHOLE, mirrored, placed
from cropcap.cropping.forecast import Forecast, Forecaster, Head
from cropcap.data.cache import Rows, cached_rows
from cropcap.data.examples import Cropped, Vote, aspects_of, photos_of, true_boxes
from cropcap.data.features import feature_maps
from cropcap.data.photos import Photo
from cropcap.settings import BackboneSpec
from cropcap.training import Curve, Job, Logs, Step, fit

VOTERS = 5
CLEAR_MARGIN = 3  # of their votes
PHOTOS_FOR_COMPONENTS = 150
IMITATED, IMITATION_WEIGHT = 72, 2.0  # unlabelled photos for each head and step, and their weight


def iou_kernel_loss(forecast: Forecast, truth: Tensor) -> Tensor:
    """E IoU(guess, guess') - 2 E IoU(guess, truth) + 1, for truth [B, 4].

    IoU is a positive definite kernel, so this is least when the guesses are spread as people's crops are.
    """
    among_guesses = (forecast.expected_iou(forecast.guesses) * forecast.weights).sum(1)
    return (among_guesses - 2 * forecast.expected_iou(truth[:, None])[:, 0] + 1).mean()


def vote_loss(leads: Tensor, margins: Tensor) -> Tensor:
    """leads [B, V] are the log-odds that a voter prefers the winner. A margin of 0 marks padding."""
    share = 0.5 + margins / (2 * VOTERS)
    return (
        binary_cross_entropy_with_logits(leads, share.clamp(max=1), reduction="none") * (margins > 0)
    ).mean()


def vote_tensors(examples: Sequence[Cropped]) -> tuple[Tensor, Tensor]:
    """Boxes [N, 2 V, 4], each winner followed by its loser, and margins [N, V]."""
    most = max(1, *(len(example.votes) for example in examples))
    votes = [[*e.votes, *[Vote(WHOLE, WHOLE, 0)] * (most - len(e.votes))] for e in examples]
    boxes = torch.tensor([[box for vote in row for box in (vote.better, vote.worse)] for row in votes])
    return boxes, torch.tensor([[float(vote.margin) for vote in row] for row in votes])


@torch.no_grad()
def principal_components(maps: Rows, count: int) -> dict[str, Tensor]:
    """The weights of a linear layer that standardises the channels and keeps their main components."""
    cells = (
        maps[torch.arange(0, len(maps), max(1, len(maps) // PHOTOS_FOR_COMPONENTS))]
        .flatten(0, 2)
        .float()
        .cpu()
    )
    deviation, mean = torch.std_mean(cells, 0)
    deviation = deviation.clamp(min=1e-3)
    variances, axes = torch.linalg.eigh(((cells - mean) / deviation).T.cov())
    kept = slice(-count, None)
    weight = axes[:, kept].T / deviation / variances[kept].mean().sqrt()
    return {"weight": weight, "bias": -weight @ mean}


def fitted_components(layer: nn.Linear, photos: list[Photo], spec: BackboneSpec) -> Rows:
    """Set `layer` to the maps' main components. They then stay fixed, so each photo's are taken once."""
    maps = feature_maps(photos, spec)
    # Machines may differ on the sign of a component, so one of them decides.
    layer.load_state_dict(on_main(lambda: principal_components(maps, layer.out_features)))
    return _components(layer, photos, spec)


def _components(layer: nn.Linear, photos: list[Photo], spec: BackboneSpec) -> Rows:
    feature_maps(photos, spec)  # in one go, not a batch at a time

    def compute(some: list[Photo]) -> Tensor:
        return layer(feature_maps(some, spec)[torch.arange(len(some))].float())

    recipe = [layer.state_dict(), spec, code_fingerprint(feature_maps)]
    return cached_rows("components", recipe, photos, compute, batch=32)


def _imitation(model: Forecaster, teacher: Forecaster, photos: list[Photo]) -> Callable[[Head, bool], Tensor]:
    """A head's loss on a draw of unlabelled photos, mirrored or not, against the teacher's forecasts."""
    device, spec = pick_device(), teacher.settings.backbone
    aspects, maps = (
        torch.tensor([photo.aspect for photo in photos], device=device),
        feature_maps(photos, spec),
    )
    with torch.no_grad():
        parts = [teacher.plain(maps[index], aspects[index]).packed() for index in maps.batches(64)]
    taught, reduced = torch.cat(parts), _components(model.components, photos, model.settings.backbone)

    def loss(head: Head, mirror: bool) -> Tensor:
        index = torch.randint(len(photos), (IMITATED,))
        seen, index = reduced[index], sent_to(device, index)
        theirs = teacher.unpack(taught[index])
        seen, theirs = (seen.flip(2), theirs.mirrored()) if mirror else (seen, theirs)
        ours = head(seen, aspects[index])
        # `iou_kernel_loss`, with a whole forecast for the truth.
        apart = (ours.expected_iou(ours.guesses) - 2 * theirs.expected_iou(ours.guesses)) * ours.weights
        size, position = torch.rand(2, IMITATED, 24, 2, device=device)
        boxes = placed(0.4 + 0.6 * size, position)
        return apart.sum(1).mean() + 10 * mse_loss(ours.kept_interest(boxes), theirs.kept_interest(boxes))

    return loss


def train_forecaster(
    model: Forecaster,
    examples: Sequence[Cropped],
    job: Job,
    teacher: Forecaster | None = None,
    unlabelled: Sequence[Photo] = (),
) -> Curve:
    """Each head takes its own share of every batch. The schedule is fixed, so no photo is held back."""
    settings, device = model.settings, pick_device()
    reduced = fitted_components(model.components, photos_of(examples), settings.backbone)
    truth, aspects = true_boxes(examples).to(device), aspects_of(examples).to(device)
    pairs, margins = (tensor.to(device) for tensor in vote_tensors(examples))
    imitation = _imitation(model, teacher, list(unlabelled)) if teacher else None

    def loss(step: Step) -> Logs:
        # Where a process has fewer photos than heads, each head still needs one.
        shares = cycle(step.sample(len(examples)).chunk(settings.heads))
        crops, votes = [], []
        for head, sharpness, index in zip(model.heads, model.vote_sharpness, shares, strict=False):
            seen, index = reduced[index], sent_to(device, index)
            box, pair = truth[index], pairs[index]
            if step.number % 2:
                seen, box, pair = seen.flip(2), mirrored(box), mirrored(pair)
            forecast = head(seen, aspects[index])
            scores = forecast.score(pair)
            crops.append(iou_kernel_loss(forecast, box))
            votes.append(vote_loss(10 * sharpness * (scores[:, ::2] - scores[:, 1::2]), margins[index]))
        crop, vote = torch.stack(crops).mean(), torch.stack(votes).mean()
        total = crop + settings.vote_weight * vote
        if imitation:
            each = [imitation(head, step.number % 2 == 1) for head in model.heads]  # type: ignore[arg-type]
            total = total + IMITATION_WEIGHT * torch.stack(each).mean()
        return {"loss": total, "crop loss": crop, "vote loss": vote}

    return fit(model, loss, settings.train, job, bfloat16=False)  # box edges need more than 8 bits
