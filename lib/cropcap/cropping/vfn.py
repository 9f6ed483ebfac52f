"""Training the VFN on pixel crops, with the ranking hinge loss."""

from collections.abc import Callable

import torch
from torch import Tensor

from cropcap.core.devices import pick_device, sent_to
from cropcap.cropping.pairs import augment, fixed_windows, mine_windows
from cropcap.cropping.readers import PixelReader
from cropcap.cropping.scorer import Scorer, score_windows
from cropcap.data.cache import Rows
from cropcap.data.photos import Photo, to_unit_range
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
    score_train = _pair_scores(scorer, train, settings.dropout)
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


def mined_features(reader: PixelReader, photos: list[Photo]) -> Rows:
    """[N, 15, features]: what training on a frozen backbone will read from the cache."""
    return reader.remembered_features(photos, fixed_windows(photos, MINING_SEED))


def window_scores(
    scorer: Scorer, photos: list[Photo], boxes: Tensor, dropout: float = 0
) -> Callable[[Tensor], Tensor]:
    """For boxes [N, K, 4], a function from photo indices [B] to scores [B, K] that can be trained on."""
    reader = _pixel_reader(scorer)
    if not reader.backbone.frozen:
        views = reader.views(photos)
        return lambda index: scorer(views[index], sent_to(pick_device(), boxes[index]))
    remembered = reader.remembered_features(photos, boxes)

    def score(index: Tensor) -> Tensor:
        features = remembered[index].float()
        # A photo's windows lose the same features, or the noise would swamp the differences between them.
        kept = torch.dropout(torch.ones_like(features[:, :1]), dropout, train=True) if dropout else 1
        return scorer.head(reader.embed(features * kept))

    return score


def _pair_scores(scorer: Scorer, photos: list[Photo], dropout: float = 0) -> Callable[[Tensor], Tensor]:
    """A tuned backbone sees new crops each time. A frozen one sees each photo and its crops once."""
    reader = _pixel_reader(scorer)
    fixed = window_scores(scorer, photos, fixed_windows(photos, MINING_SEED), dropout)
    if reader.backbone.frozen:
        return fixed
    views, aspects = reader.views(photos), torch.tensor([photo.aspect for photo in photos])

    def augmented(index: Tensor) -> Tensor:
        pixels = augment(to_unit_range(views[index]))
        return scorer.head(reader(pixels, sent_to(pixels.device, mine_windows(aspects[index]))))

    return lambda index: augmented(index) if scorer.training else fixed(index)


def _pixel_reader(scorer: Scorer) -> PixelReader:
    reader = scorer.reader
    assert isinstance(reader, PixelReader), "On the shared map, the loss is solved by where a window lies"
    return reader
