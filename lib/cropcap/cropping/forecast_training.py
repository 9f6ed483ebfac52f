"""Training the forecaster on people's crops and on their votes between crops."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from cropcap.cropping.boxes import WHOLE, mirrored
from cropcap.cropping.evaluation import aspects_of, true_boxes
from cropcap.cropping.forecast import Forecast, Forecaster
from cropcap.data.cache import Rows
from cropcap.data.examples import Cropped, Vote, photos_of
from cropcap.data.features import feature_maps
from cropcap.devices import pick_device
from cropcap.training import Curve, Job, Logs, Step, fit

VOTERS = 5
PHOTOS_FOR_COMPONENTS = 150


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
def fit_components(layer: nn.Linear, maps: Rows) -> None:
    """Set the layer to standardise the channels and keep their principal components."""
    cells = (
        maps[torch.arange(0, len(maps), max(1, len(maps) // PHOTOS_FOR_COMPONENTS))]
        .flatten(0, 2)
        .float()
        .cpu()
    )
    deviation, mean = torch.std_mean(cells, 0)
    deviation = deviation.clamp(min=1e-3)
    variances, axes = torch.linalg.eigh(((cells - mean) / deviation).T.cov())
    kept = slice(-layer.out_features, None)
    weight = axes[:, kept].T / deviation / variances[kept].mean().sqrt()
    layer.weight.copy_(weight)
    layer.bias.copy_(-weight @ mean)


def train_forecaster(model: Forecaster, examples: Sequence[Cropped], job: Job) -> Curve:
    """Each head takes its own share of every batch. The schedule is fixed, so no photo is held back."""
    settings, device = model.settings, pick_device()
    maps = feature_maps(photos_of(examples), settings.backbone)
    fit_components(model.components, maps)
    reduced = torch.cat([model.components(maps[index].float()) for index in maps.batches(32)])
    truth, aspects = true_boxes(examples).to(device), aspects_of(examples).to(device)
    pairs, margins = (tensor.to(device) for tensor in vote_tensors(examples))

    def loss(step: Step) -> Logs:
        shares = step.sample(len(examples)).to(device, non_blocking=True).chunk(settings.heads)
        crops, votes = [], []
        for head, sharpness, index in zip(model.heads, model.vote_sharpness, shares, strict=False):
            seen, box, pair = reduced[index], truth[index], pairs[index]
            if step.number % 2:
                seen, box, pair = seen.flip(2), mirrored(box), mirrored(pair)
            forecast = head(seen, aspects[index])
            scores = forecast.score(pair)
            crops.append(iou_kernel_loss(forecast, box))
            votes.append(vote_loss(10 * sharpness * (scores[:, ::2] - scores[:, 1::2]), margins[index]))
        crop, vote = torch.stack(crops).mean(), torch.stack(votes).mean()
        return {"loss": crop + settings.vote_weight * vote, "crop loss": crop, "vote loss": vote}

    return fit(model, loss, settings.train, job, bfloat16=False)  # box edges need more than 8 bits
