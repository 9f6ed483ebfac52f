"""A photo's map and a text's vector, which are cached, and a photo's pixels, which are not."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from cropcap.core.devices import batch_size, mixed_precision, pick_device
from cropcap.core.fingerprints import code_fingerprint, fingerprint
from cropcap.data import clip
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
    return maps_by(frozen_backbone(spec), pixels, grid)


def maps_by(
    network: Callable[[Tensor], Tensor], pixels: Tensor, grid: int | None, bfloat16: bool = True
) -> Tensor:
    device = pick_device()
    with mixed_precision(device, bfloat16):
        maps = network(to_unit_range(pixels.to(device))).float()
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


class _Text(NamedTuple):
    digest: str
    text: str


def text_vectors(texts: Sequence[str]) -> Tensor:
    """CLIP's, [N, 512] in float16."""
    keyed = [_Text(fingerprint(text), text) for text in texts]
    recipe = code_fingerprint(clip.text_vectors)
    rows = cached_rows(
        "text vectors", recipe, keyed, lambda some: clip.text_vectors([t.text for t in some]), 1024
    )
    return rows[torch.arange(len(rows))]


def square_pixels(photos: Sequence[Photo], size: int) -> Rows:
    """[N, size, size, 3] uint8."""
    return private_rows("pixels", size, photos, lambda some: load_pixels(some, size), batch=64)
