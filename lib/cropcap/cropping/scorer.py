"""The View Finding Network: a score for how well a window is composed."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cropcap.cropping.readers import PixelReader, Reader
from cropcap.data.photos import Photo
from cropcap.devices import mixed_precision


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
        with torch.autocast(features.device.type, enabled=False):
            return self.output(features.float()).squeeze(-1)

    def forward(self, views: Tensor, boxes: Tensor) -> Tensor:
        """views [B, ...] from `reader.views`, boxes [B, K, 4] -> scores [B, K]."""
        return self.head(self.reader(self.reader.prepare(views), boxes))


@torch.no_grad()
def score_windows(scorer: Scorer, photos: Sequence[Photo], boxes: Tensor) -> Tensor:
    """boxes [N, K, 4] -> scores [N, K] on the CPU, a few photos at a time."""
    views = scorer.reader.views(photos)
    on_pixels = isinstance(scorer.reader, PixelReader)
    windows_at_once = 64 if on_pixels else 1024
    scores = []
    for index in views.batches(max(1, windows_at_once // boxes.shape[1])):
        batch = views[index]
        with mixed_precision(batch.device, enabled=on_pixels):
            parts = boxes[index].to(batch.device).split(windows_at_once, dim=1)
            scores.append(torch.cat([scorer(batch, part) for part in parts], 1))
    return torch.cat(scores).cpu()
