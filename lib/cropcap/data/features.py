"""Two views of a photo: the backbone's map, which is cached, and its pixels, which are not."""

from collections.abc import Sequence
from functools import lru_cache

from torch import Tensor

from cropcap.core.devices import batch_size, mixed_precision, pick_device
from cropcap.core.fingerprints import code_fingerprint
from cropcap.data.backbones import Backbone
from cropcap.data.cache import Rows, cached_rows, private_rows
from cropcap.data.photos import Photo, load_pixels, to_unit_range
from cropcap.data.pooling import pool_maps
from cropcap.settings import BackboneSpec


@lru_cache(maxsize=2)
def frozen_backbone(spec: BackboneSpec) -> Backbone:
    return Backbone(spec).to(pick_device())


def compute_maps(pixels: Tensor, spec: BackboneSpec, grid: int | None = None) -> Tensor:
    """pixels [B, size, size, 3] uint8 -> [B, H, W, C] in float16, pooled to grid x grid if asked."""
    device = pick_device()
    with mixed_precision(device):
        maps = frozen_backbone(spec)(to_unit_range(pixels.to(device))).float()
    return (pool_maps(maps, grid) if grid else maps).half()


def feature_maps(photos: Sequence[Photo], spec: BackboneSpec, grid: int | None = None) -> Rows:
    recipe = [spec, grid, code_fingerprint(compute_maps, load_pixels)]
    return cached_rows(
        "feature maps",
        recipe,
        photos,
        lambda some: compute_maps(load_pixels(some, spec.size), spec, grid),
        batch=batch_size(4, 64),
    )


def square_pixels(photos: Sequence[Photo], size: int) -> Rows:
    """[N, size, size, 3] uint8."""
    return private_rows("pixels", size, photos, lambda some: load_pixels(some, size), batch=64)
