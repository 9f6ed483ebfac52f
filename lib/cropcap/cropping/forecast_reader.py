"""How the improved agent observes a window: by where its edges lie among the forecast's guesses."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cropcap.core.checkpoints import learned_state
from cropcap.core.devices import full_precision
from cropcap.core.fingerprints import code_fingerprint
from cropcap.cropping.environment import GRID
from cropcap.cropping.forecast import Forecaster
from cropcap.cropping.readers import Reader
from cropcap.data.cache import Rows, cached_rows
from cropcap.data.features import feature_maps
from cropcap.data.photos import Photo

REACH = 2  # grid cells to either side of an edge


@torch.no_grad()
def forecasts(forecaster: Forecaster, photos: Sequence[Photo]) -> Rows:
    """Each photo's packed forecast."""
    settings = forecaster.settings
    feature_maps(photos, settings.backbone)  # in one go, not a batch at a time

    def compute(some: list[Photo]) -> Tensor:
        maps = feature_maps(some, settings.backbone)[torch.arange(len(some))]
        return forecaster(maps, torch.tensor([photo.aspect for photo in some], device=maps.device)).packed()

    recipe = [learned_state(forecaster), settings, code_fingerprint(Forecaster)]
    return cached_rows("forecasts", recipe, photos, compute, batch=64)


class ForecastReader(Reader):
    def __init__(self, forecaster: Forecaster, width: int) -> None:
        super().__init__()
        self.width = width
        self.unpack, self._forecaster = forecaster.unpack, [forecaster]  # listed, so not saved with the agent
        self.embed = nn.Sequential(nn.Linear(4 * (2 * REACH + 1) + 4 + 4, width), nn.ReLU())

    def views(self, photos: Sequence[Photo]) -> Rows:
        return forecasts(self._forecaster[0], photos)

    def forward(self, views: Tensor, boxes: Tensor) -> Tensor:
        forecast, device = self.unpack(views), boxes.device
        with full_precision(device):
            # For each edge and each offset from it, the share of guesses whose edge lies beyond.
            gaps = forecast.guesses.mT[:, None] - boxes[..., None]  # [B, K, 4, M]
            offsets = torch.arange(-REACH, REACH + 1, device=device)[:, None]
            beyond = (
                (GRID * gaps[:, :, :, None] + offsets).clamp(-0.5, 0.5)
                * forecast.weights[:, None, None, None]
            ).sum(-1)
            # The interest that each edge would add or lose by moving a cell.
            moved = boxes[:, :, None] + torch.eye(5, 4, device=device) / GRID
            kept = forecast.kept_interest(moved.flatten(1, 2)).unflatten(1, (-1, 5))
            pull = (kept[..., :4] - kept[..., 4:]).mul(2 * GRID).tanh()
        return self.embed(torch.cat([4 * beyond.flatten(2), pull, 2 * boxes - 1], -1))
