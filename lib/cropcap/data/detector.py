"""OWL-ViT, which finds whatever a few words name."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cropcap.core.devices import mixed_precision, pick_device
from cropcap.core.errors import CropcapError
from cropcap.data.photos import to_unit_range
from cropcap.data.pretrained import pretrained_with_tokenizer

REPOSITORY = "google/owlvit-base-patch32"
SIDE = 768
MOST_TOKENS = 16
WORDINGS = ("{}", "the {}", "a photo of a {}")
MEAN, STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class Detections(NamedTuple):
    boxes: Tensor  # [M, 4], as shares of the sides
    scores: Tensor  # [names, M], in 0..1


@torch.no_grad()
def detect(pixels: Tensor, names: Sequence[str]) -> Detections:
    """pixels [SIDE, SIDE, 3] uint8."""
    device, model = pick_device(), _opened()[1]
    mean, std = torch.tensor([MEAN, STD], device=device)[..., None, None]
    queries = torch.cat([query_for(name) for name in names])[None]
    with mixed_precision(device):
        maps = model.image_embedder((to_unit_range(pixels[None].to(device)) - mean) / std)[0].float()
    cells = maps.flatten(1, 2)
    middles, sizes = model.box_predictor(cells, maps)[0].chunk(2, -1)
    boxes = torch.cat([middles - sizes / 2, middles + sizes / 2], -1).clamp(0, 1)
    return Detections(boxes.cpu(), model.class_predictor(cells, queries)[0][0].T.sigmoid().cpu())


@lru_cache(maxsize=256)
@torch.no_grad()
def query_for(name: str) -> Tensor:
    """[1, width]: the mean of a few wordings, so that an article more or less changes nothing."""
    (tokenizer, model), bare = _opened(), re.sub(r"^(the|an?) ", "", name.lower())
    tokens = tokenizer([w.format(bare) for w in WORDINGS], padding=True, return_tensors="pt").to(
        pick_device()
    )
    if tokens.input_ids.shape[1] > MOST_TOKENS:
        raise CropcapError(f"{name!r} is too long to look for. Name one thing in a few words.")
    vectors = model.owlvit.text_projection(model.owlvit.text_model(**tokens).pooler_output)
    return normalize(vectors, dim=1).mean(0, keepdim=True)


@cache
def _opened() -> tuple[Any, Any]:
    return pretrained_with_tokenizer(REPOSITORY, "OwlViTForObjectDetection")
