"""The View Finding Network: a score for how well a window is composed."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from cropcap.core.devices import full_precision
from cropcap.cropping.readers import PIXEL_WINDOWS, MapReader, PixelReader, Reader
from cropcap.data.cache import Rows
from cropcap.data.photos import Photo
from cropcap.settings import DistilSettings

Score = Callable[[Tensor, Tensor], Tensor]  # views [B, ...] and boxes [B, K, 4] -> scores [B, K]


class Scorer(nn.Module):
    def __init__(self, reader: Reader, hidden_layers: int = 0) -> None:
        super().__init__()
        self.reader = reader
        hidden = (
            nn.Sequential(nn.Linear(reader.width, reader.width), nn.ReLU()) for _ in range(hidden_layers)
        )
        self.hidden = nn.Sequential(*hidden)
        self.output = nn.Linear(reader.width, 1, bias=False)

    def head(self, features: Tensor) -> Tensor:
        features = self.hidden(features)
        # The reward is the sign of a small difference, which bfloat16 would round to zero.
        with full_precision(features.device):
            return self.output(features.float()).squeeze(-1)

    def forward(self, views: Tensor, boxes: Tensor) -> Tensor:
        """views [B, ...] from `reader.views`, boxes [B, K, 4] -> scores [B, K]."""
        return self.head(self.reader(self.reader.prepare(views), boxes))


def map_scorer(settings: DistilSettings, channels: int) -> Scorer:
    """The VFN's student, which reads the shared map."""
    return Scorer(MapReader(settings.backbone, channels, settings.width), hidden_layers=1)


@torch.no_grad()
def score_windows(scorer: Scorer, photos: Sequence[Photo], boxes: Tensor) -> Tensor:
    """boxes [N, K, 4] -> scores [N, K] on the CPU."""
    reader = scorer.reader
    if not isinstance(reader, PixelReader):
        return score_views(scorer, reader.views(photos), boxes)
    if not reader.backbone.frozen:
        return score_views(scorer, reader.views(photos), boxes, PIXEL_WINDOWS)
    features = reader.remembered_features(photos, boxes)
    return torch.cat([scorer.head(reader.embed(features[i].float())) for i in features.batches(16)]).cpu()


@torch.no_grad()
def score_views(score: Score, views: Rows, boxes: Tensor, windows_at_once: int = 1024) -> Tensor:
    """boxes [N, K, 4] -> scores [N, K] on the CPU, a few photos at a time."""
    scores = []
    for index in views.batches(max(1, windows_at_once // boxes.shape[1])):
        batch = views[index]
        parts = boxes[index].to(batch.device).split(windows_at_once, dim=1)
        scores.append(torch.cat([score(batch, part) for part in parts], 1))
    return torch.cat(scores).cpu()
