"""Teaching a reader of the shared map to give the pixel VFN's scores."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from cropcap.core.devices import pick_device, sent_to
from cropcap.cropping.boxes import WHOLE, placed
from cropcap.cropping.pairs import photo_generator
from cropcap.cropping.scorer import Scorer, score_windows
from cropcap.data.photos import Photo
from cropcap.settings import DistilSettings
from cropcap.training import Curve, Job, Logs, Step, fit


def random_windows(photos: list[Photo], count: int) -> Tensor:
    """[N, count, 4]: the whole photo, then windows of any shape. Most are large, as good crops are."""
    noise = torch.stack([torch.rand(count, 5, generator=photo_generator(photo, 1)) for photo in photos])
    scale = 1 - 0.75 * noise[..., :1] ** 1.5
    size = (scale * (0.8 + 0.4 * noise[..., 1:3])).clamp(max=1)
    boxes = placed(size, (1.2 * noise[..., 3:] - 0.1).clamp(0, 1))
    boxes[:, 0] = torch.tensor(WHOLE)
    return boxes


def rank_correlation(a: Tensor, b: Tensor) -> Tensor:
    """Spearman's correlation within each row: [N, K] twice -> [N]."""
    ranks = torch.stack([a, b]).argsort(-1).argsort(-1).float()
    ranks = ranks - ranks.mean(-1, keepdim=True)
    return torch.cosine_similarity(ranks[0], ranks[1], dim=-1)


def distil(
    student: Scorer,
    teacher: Scorer,
    train: list[Photo],
    validation: list[Photo],
    settings: DistilSettings,
    job: Job,
) -> Curve:
    boxes = random_windows(train, settings.windows)
    targets = score_windows(teacher, train, boxes)
    targets = (targets - targets.mean(1, keepdim=True)).to(pick_device())  # only order within a photo matters
    held_out_boxes = random_windows(validation, settings.windows)
    held_out_targets = score_windows(teacher, validation, held_out_boxes)
    views, boxes = student.reader.views(train), boxes.to(pick_device())

    def loss(step: Step) -> Logs:
        index = step.sample(len(train))
        rows = sent_to(boxes.device, index)
        scores = student(views[index], boxes[rows])
        return {"loss": mse_loss(scores - scores.mean(1, keepdim=True), targets[rows])}

    def validate() -> float:
        scores = score_windows(student, validation, held_out_boxes)
        return rank_correlation(scores, held_out_targets).mean().item()

    return fit(student, loss, settings.train, job, validate)
