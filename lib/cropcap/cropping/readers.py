"""Two ways to look at a window, behind one interface.

`views(photos)` gives what is cached for each photo, `prepare` does the work that a photo's windows share,
and calling the reader turns boxes [B, K, 4] into features [B, K, width].
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torchvision.ops import roi_align

from cropcap.backbones import Backbone
from cropcap.cropping.boxes import sides
from cropcap.data.cache import Rows
from cropcap.data.features import feature_maps, frozen_backbone, square_pixels
from cropcap.data.photos import Photo, to_unit_range
from cropcap.pooling import pool_maps, pool_windows
from cropcap.settings import BackboneSpec


class PixelReader(nn.Module):
    """The papers' way: cut the window from the pixels, squash it, and run the backbone on it."""

    def __init__(self, spec: BackboneSpec, width: int, bins: int, tune_backbone: bool) -> None:
        super().__init__()
        self.spec, self.bins, self.width = spec, bins, width
        self.backbone = Backbone(spec, frozen=False) if tune_backbone else frozen_backbone(spec)
        self.embed = nn.Sequential(nn.Linear(bins * bins * self.backbone.channels, width), nn.ReLU())

    def views(self, photos: Sequence[Photo]) -> Rows:
        return square_pixels(photos, 2 * self.spec.size)  # so that a half-size window still fills the input

    def prepare(self, views: Tensor) -> Tensor:
        return to_unit_range(views)

    def backbone_features(self, pixels: Tensor, boxes: Tensor) -> Tensor:
        """pixels [B, 3, S, S], boxes [B, K, 4] -> [B, K, bins * bins * channels]."""
        with torch.autocast(pixels.device.type, enabled=False):
            crops = roi_align(pixels, list(boxes * pixels.shape[-1]), self.spec.size, 1.0, 2, aligned=True)
        return pool_maps(self.backbone(crops), self.bins).view(*boxes.shape[:2], -1)

    def forward(self, pixels: Tensor, boxes: Tensor) -> Tensor:
        return self.embed(self.backbone_features(pixels, boxes))


class MapReader(nn.Module):
    """The fast way: read the window from the map that the backbone made of the whole photo."""

    def __init__(self, spec: BackboneSpec, channels: int, width: int, depth: int = 32, bins: int = 4) -> None:
        super().__init__()
        self.spec, self.bins, self.width = spec, bins, width
        self.reduce = nn.Sequential(nn.Linear(channels, depth), nn.GELU())
        self.content = nn.Linear(bins * bins * depth, width)
        # A pixel crop shows how far it is zoomed and squashed. Pooled features do not: add the box.
        self.geometry = nn.Linear(6, width, bias=False)

    def views(self, photos: Sequence[Photo]) -> Rows:
        return feature_maps(photos, self.spec)

    def prepare(self, views: Tensor) -> Tensor:
        """[B, H, W, channels] -> [B, H, W, depth]."""
        return self.reduce(views.float())

    def forward(self, maps: Tensor, boxes: Tensor) -> Tensor:
        content = self.content(pool_windows(maps, boxes, self.bins).flatten(2))
        geometry = self.geometry(2 * torch.cat([boxes, sides(boxes)], -1) - 1)
        return torch.relu(content + geometry)


Reader = PixelReader | MapReader
