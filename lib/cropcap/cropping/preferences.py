"""The VFN's network and hinge, trained on people's crops and votes in place of mined pairs."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from cropcap.core.devices import pick_device, sent_to
from cropcap.cropping.boxes import iou
from cropcap.cropping.distil import random_windows
from cropcap.cropping.forecast_training import CLEAR_MARGIN, vote_tensors
from cropcap.cropping.scorer import Scorer
from cropcap.cropping.vfn import window_scores
from cropcap.data.examples import Cropped, photos_of, true_boxes
from cropcap.settings import VfnSettings
from cropcap.training import Curve, Job, Logs, Step, fit

RANDOM_WINDOWS = 16
CLEAR_LEAD = 0.1  # in IoU with the person's crop, for one window to count as better than another


def preference_hinge(leads: Tensor, counted: Tensor, margin: float) -> Tensor:
    """`leads` are scores of better windows less those of worse ones. The mean over the `counted` pairs."""
    return ((margin - leads).clamp(min=0) * counted).sum() / counted.sum().clamp(min=1)


def train_on_preferences(
    scorer: Scorer, train: Sequence[Cropped], validation: Sequence[Cropped], settings: VfnSettings, job: Job
) -> Curve:
    train_loss = _loss_on(scorer, train, settings.margin, settings.dropout)
    validation_loss = _loss_on(scorer, validation, settings.margin)

    def loss(step: Step) -> Logs:
        return {"loss": train_loss(step.sample(len(train)))}

    def validate() -> float:
        return (
            -torch.stack([validation_loss(i) for i in torch.arange(len(validation)).split(8)]).mean().item()
        )

    return fit(scorer, loss, settings.train, job, validate)


def _loss_on(
    scorer: Scorer, examples: Sequence[Cropped], margin: float, dropout: float = 0
) -> Callable[[Tensor], Tensor]:
    """A function from photo indices [B] to their loss."""
    photos, truth, (pairs, votes) = photos_of(examples), true_boxes(examples)[:, None], vote_tensors(examples)
    boxes = torch.cat([pairs, truth, random_windows(photos, RANDOM_WINDOWS)], 1)
    score, device = window_scores(scorer, photos, boxes, dropout), pick_device()
    overlaps, is_clear = iou(boxes, truth).to(device), (votes >= CLEAR_MARGIN).to(device)

    def loss(index: Tensor) -> Tensor:
        scores, rows = score(index), sent_to(device, index)
        is_nearer = overlaps[rows, :, None] - overlaps[rows, None] > CLEAR_LEAD  # [B, K, K]
        winners, losers = scores[:, : pairs.shape[1]].unflatten(1, (-1, 2)).unbind(-1)
        by_crops = preference_hinge(scores[:, :, None] - scores[:, None], is_nearer, margin)
        return by_crops + preference_hinge(winners - losers, is_clear[rows], margin)

    return loss
