"""Training the VFN on pixel crops, with the ranking hinge loss."""

from collections.abc import Callable

import torch
from torch import Tensor

from cropcap.core.devices import sent_to
from cropcap.cropping.pairs import augment, fixed_windows, mine_windows
from cropcap.cropping.readers import PixelReader
from cropcap.cropping.scorer import Scorer, score_windows
from cropcap.data.cache import Rows
from cropcap.data.photos import Photo
from cropcap.settings import VfnSettings
from cropcap.training import Curve, Job, Logs, Step, fit

MINING_SEED = 0


def ranking_hinge(scores: Tensor, margin: float = 1.0) -> Tensor:
    """scores [B, 1 + K]: each photo, then its crops. Zero once every crop trails by the margin."""
    photo, crops = scores[:, :1], scores[:, 1:]
    return (margin + crops - photo).clamp(min=0).mean()


def pair_accuracy(scores: Tensor) -> Tensor:
    """[B]: the share of its crops that each photo outranks. A tie counts half."""
    return ((scores[:, :1] - scores[:, 1:]).sign().mean(1) + 1) / 2


def train_vfn(
    scorer: Scorer, train: list[Photo], validation: list[Photo], settings: VfnSettings, job: Job
) -> Curve:
    score_train = _pair_scores(scorer, train)
    score_validation = _pair_scores(scorer, validation)

    def loss(step: Step) -> Logs:
        scores = score_train(step.sample(len(train)))
        return {"loss": ranking_hinge(scores, settings.margin), "pair accuracy": pair_accuracy(scores).mean()}

    def validate() -> float:
        scores = torch.cat([score_validation(index) for index in torch.arange(len(validation)).split(8)])
        return -ranking_hinge(scores, settings.margin).item()

    return fit(scorer, loss, settings.train, job, validate)


def score_mined_windows(scorer: Scorer, photos: list[Photo]) -> Tensor:
    """[N, 15]: the scores of each photo and its mined crops."""
    return score_windows(scorer, photos, fixed_windows(photos, MINING_SEED))


def _pair_scores(scorer: Scorer, photos: list[Photo]) -> Callable[[Tensor], Tensor]:
    """A function from photo indices [B] to scores [B, 15]."""
    reader = scorer.reader
    assert isinstance(reader, PixelReader), "On the shared map, the loss is solved by where a window lies"
    if reader.backbone.frozen:
        features = mined_features(reader, photos)
        return lambda index: scorer.head(reader.embed(features[index].float()))

    views, aspects = reader.views(photos), torch.tensor([photo.aspect for photo in photos])

    def score(index: Tensor) -> Tensor:
        pixels = reader.prepare(views[index])
        if scorer.training:
            pixels, boxes = augment(pixels), mine_windows(aspects[index])
        else:
            boxes = fixed_windows([photos[i] for i in index.tolist()], MINING_SEED)
        return scorer.head(reader(pixels, sent_to(pixels.device, boxes)))

    return score


def mined_features(reader: PixelReader, photos: list[Photo]) -> Rows:
    """[N, 15, features]: a frozen backbone sees each photo and its crops once."""
    return reader.remembered_features(photos, fixed_windows(photos, MINING_SEED))
