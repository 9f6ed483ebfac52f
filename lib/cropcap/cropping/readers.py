"""Ways to look at a window, behind one interface."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cropcap.core.devices import full_precision, mixed_precision, pick_device
from cropcap.core.fingerprints import code_fingerprint, fingerprint
from cropcap.cropping.boxes import sides
from cropcap.data.backbones import Backbone
from cropcap.data.cache import Rows, cached_rows
from cropcap.data.features import feature_maps, frozen_backbone, square_pixels
from cropcap.data.photos import Photo, load_pixels, to_unit_range
from cropcap.data.pooling import cut_windows, pool_maps, pool_windows
from cropcap.data.window_cache import cached_windows
from cropcap.settings import BackboneSpec, VfnSettings

PIXEL_WINDOWS = 48  # in one backbone pass


class Reader(nn.Module, ABC):
    """Calling a reader turns prepared views and boxes [B, K, 4] into features [B, K, width]."""

    width: int

    @abstractmethod
    def views(self, photos: Sequence[Photo]) -> Rows:
        """What is cached for each photo."""

    def prepare(self, views: Tensor) -> Any:
        """The work that all of a photo's windows share."""
        return views


class Recognised(NamedTuple):
    """Photos whose windows are looked up before they are computed."""

    views: Tensor  # [B, S, S, 3]
    digests: list[bytes]


class PixelReader(Reader):
    """The papers' way: cut the window from the pixels, squash it, and run the backbone on it.

    With `remembers`, a frozen backbone on a CPU sees each window of a photo once, whoever asks for it.
    A GPU would have to wait for each look-up, so it computes them all.
    """

    def __init__(self, settings: VfnSettings, width: int, remembers: bool = True) -> None:
        super().__init__()
        self.spec, self.bins, self.width, self.remembers = settings.backbone, settings.bins, width, remembers
        tuned = settings.tune_backbone
        self.backbone = Backbone(self.spec, frozen=False) if tuned else frozen_backbone(self.spec)
        self.embed = nn.Sequential(nn.Linear(self.bins**2 * self.backbone.channels, width), nn.ReLU())

    def views(self, photos: Sequence[Photo]) -> Rows:
        return square_pixels(photos, 2 * self.spec.size)  # so that a half-size window still fills the input

    def prepare(self, views: Tensor) -> Tensor | Recognised:
        if self.remembers and self.backbone.frozen and views.device.type == "cpu":
            return Recognised(views, [hashlib.sha256(view).digest()[:16] for view in views.numpy()])
        return to_unit_range(views)

    def forward(self, photos: Tensor | Recognised, boxes: Tensor) -> Tensor:
        if isinstance(photos, Recognised):
            return self.embed(self._recalled(photos, boxes).float())
        return self.embed(self.backbone_features(photos, boxes))

    def backbone_features(self, pixels: Tensor, boxes: Tensor) -> Tensor:
        """pixels [B, 3, S, S], boxes [B, K, 4] -> [B, K, bins * bins * channels]."""
        with full_precision(pixels.device):
            crops = cut_windows(pixels, boxes, self.spec.size).flatten(0, 1)
        with mixed_precision(pixels.device):
            maps = self.backbone(crops.contiguous(memory_format=torch.channels_last))  # a fifth faster
        with full_precision(pixels.device):  # a step's reward is the sign of a small difference
            return pool_maps(maps.float(), self.bins).view(*boxes.shape[:2], -1)

    @cached_property
    def _recipe(self) -> str:
        return fingerprint([self.spec, self.bins, code_fingerprint(PixelReader.backbone_features, Backbone)])

    def _recalled(self, photos: Recognised, boxes: Tensor) -> Tensor:
        each, windows = boxes.shape[1], boxes.flatten(0, 1)
        keys = [photos.digests[i // each] + window.tobytes() for i, window in enumerate(windows.numpy())]

        def compute(new: list[int]) -> Tensor:
            # A CPU compiles its kernels anew for each batch size, so spare rows keep the sizes few.
            parts = torch.tensor(new + new[:1] * (-len(new) % 2)).split(16)
            pixels = (to_unit_range(photos.views[part // each]) for part in parts)
            features = map(self.backbone_features, pixels, (windows[part, None] for part in parts))
            return torch.cat(list(features))[: len(new), 0]

        return cached_windows(self._recipe, keys, compute).unflatten(0, boxes.shape[:2])

    def remembered_features(self, photos: Sequence[Photo], boxes: Tensor) -> Rows:
        """A frozen backbone's features of boxes [N, K, 4] that are known ahead, cached on any device."""
        keyed = [replace(p, digest=fingerprint([p.digest, b])) for p, b in zip(photos, boxes, strict=True)]
        boxes_of, device = dict(zip(keyed, boxes, strict=True)), pick_device()

        def compute(some: list[Photo]) -> Tensor:
            pixels = to_unit_range(load_pixels(some, 2 * self.spec.size).to(device))
            parts = torch.stack([boxes_of[photo] for photo in some]).to(device).split(PIXEL_WINDOWS, dim=1)
            return torch.cat([self.backbone_features(pixels, part) for part in parts], 1).half()

        recipe = [self._recipe, code_fingerprint(load_pixels)]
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
