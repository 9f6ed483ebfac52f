"""Ways to look at a window, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from cropcap.core.devices import full_precision, mixed_precision, pick_device
from cropcap.core.fingerprints import code_fingerprint, fingerprint
from cropcap.cropping.boxes import sides
from cropcap.data.backbones import Backbone
from cropcap.data.cache import Rows, cached_rows
from cropcap.data.features import feature_maps, frozen_backbone, square_pixels
from cropcap.data.photos import Photo, load_pixels, to_unit_range
from cropcap.data.pooling import pool_maps, pool_windows
from cropcap.settings import BackboneSpec

PIXEL_WINDOWS = 48  # in one backbone pass


class Reader(nn.Module, ABC):
    """Calling a reader turns prepared views and boxes [B, K, 4] into features [B, K, width]."""

    width: int

    @abstractmethod
    def views(self, photos: Sequence[Photo]) -> Rows:
        """What is cached for each photo."""

    def prepare(self, views: Tensor) -> Tensor:
        """The work that all of a photo's windows share."""
        return views


class PixelReader(Reader):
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
        from torchvision.ops import roi_align  # slow to import

        with full_precision(pixels.device):
            crops = roi_align(pixels, list(boxes * pixels.shape[-1]), self.spec.size, 1.0, 2, aligned=True)
        return pool_maps(self.backbone(crops), self.bins).view(*boxes.shape[:2], -1)

    def forward(self, pixels: Tensor, boxes: Tensor) -> Tensor:
        return self.embed(self.backbone_features(pixels, boxes))

    def remembered_features(self, photos: Sequence[Photo], boxes: Tensor) -> Rows:
        """A frozen backbone's features of boxes [N, K, 4], cached: a pass per window is slow to repeat."""
        keyed = [replace(p, digest=fingerprint([p.digest, b])) for p, b in zip(photos, boxes, strict=True)]
        boxes_of, device = dict(zip(keyed, boxes, strict=True)), pick_device()

        def compute(some: list[Photo]) -> Tensor:
            pixels = self.prepare(load_pixels(some, 2 * self.spec.size).to(device))
            parts = torch.stack([boxes_of[photo] for photo in some]).to(device).split(PIXEL_WINDOWS, dim=1)
            with mixed_precision(device):
                return torch.cat([self.backbone_features(pixels, part) for part in parts], 1).half()

        recipe = [self.spec, self.bins, code_fingerprint(PixelReader)]
        return cached_rows("crop features", recipe, keyed, compute, max(1, PIXEL_WINDOWS // boxes.shape[1]))


class MapReader(Reader):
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
