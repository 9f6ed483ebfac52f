"""The three backbones of the shipped models, run straight from their weights.

Importing timm takes longer than importing torch, which would double the wait for one photo. Training and all
other backbones go through `features.compute_maps`, and tests/test_backbones.py holds the two ways equal.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from math import isqrt

import torch
from torch import Tensor
from torch.nn import functional as F

from cropcap.core.devices import full_precision, has_fast_bfloat16, mixed_precision, pick_device
from cropcap.core.model_hub import fetched_tensors
from cropcap.data import clip
from cropcap.data.backbones import IMAGENET
from cropcap.data.features import compute_maps
from cropcap.data.pooling import pool_maps
from cropcap.settings import BackboneSpec

DINO, MOBILENET = "vit_small_patch14_dinov2.lvd142m", "mobilenetv3_small_100.lamb_in1k"
CLIP_COLOURS = {"mean": (0.48145466, 0.4578275, 0.40821073), "std": (0.26862954, 0.26130258, 0.27577711)}
DEPTH, HEAD_WIDTH = 12, 64  # of both transformers
# MobileNetV3-small's blocks up to each of timm's maps, after the stem's. Each stage begins by halving.
STAGES = (["0.0"], ["1.0", "1.1"], ["2.0", "2.1", "2.2", "3.0", "3.1"], ["4.0", "4.1", "4.2"])

Weights = dict[str, Tensor]
Network = Callable[[Tensor], Tensor]  # normalised pixels [B, 3, size, size] -> [B, H, W, C]


@torch.no_grad()
def quick_maps(pixels: Tensor, spec: BackboneSpec, grid: int | None = None) -> Tensor:
    """As `compute_maps`."""
    if (network := _shipped(spec)) is None:
        return compute_maps(pixels, spec, grid)
    device, colours = pick_device(), CLIP_COLOURS if spec.name == "clip" else IMAGENET
    # A whole row of each, since broadcasting over three channels is slow.
    mean, std = torch.tensor([[colours["mean"]] * spec.size, [colours["std"]] * spec.size], device=device)
    with mixed_precision(device):
        maps = network(pixels.to(device).float().div_(255).sub_(mean).div_(std).permute(0, 3, 1, 2)).float()
    return (pool_maps(maps, grid) if grid else maps).half()


@lru_cache(maxsize=3)
def _shipped(spec: BackboneSpec) -> Network | None:
    depth = {DINO: DEPTH, MOBILENET: 1 + len(STAGES)}.get(spec.name, 0)
    layers = [spec.layer - spec.tap_spacing * back for back in reversed(range(spec.taps))]
    if not spec.pretrained:
        return None
    if (spec.name, spec.size) == ("clip", 224):
        return _clip(fetched_tensors(clip.REPOSITORY, "open_clip_model.safetensors", "visual."))
    if not -depth <= layers[0] <= layers[-1] < 0 or spec.size < 32:
        return None
    build = _dino if spec.name == DINO else _mobilenet
    return build(fetched_tensors(f"timm/{spec.name}", "model.safetensors"), spec.size, layers)


def _dino(weights: Weights, size: int, layers: list[int]) -> Network:
    first, places = weights["pos_embed"][:, :1], weights["pos_embed"][:, 1:]
    side = size // weights["patch_embed.proj.weight"].shape[-1]
    places = places.unflatten(1, (isqrt(places.shape[1]), -1)).permute(0, 3, 1, 2)
    places = F.interpolate(places, (side, side), mode="bicubic", antialias=True).flatten(2).mT
    w = _on_device(weights | {"pos_embed": torch.cat([first, places], 1)})

    def network(pixels: Tensor) -> Tensor:
        x, taps = _tokens(pixels, w, "patch_embed.proj", "cls_token", "pos_embed"), []
        for n in range(DEPTH + layers[-1] + 1):
            at = f"blocks.{n}."
            seen = _attended(_linear(_norm(x, w, at + "norm1", 1e-6), w, at + "attn.qkv."))
            x = x + _linear(seen, w, at + "attn.proj.") * w[at + "ls1.gamma"]
            hidden = F.gelu(_linear(_norm(x, w, at + "norm2", 1e-6), w, at + "mlp.fc1."))
            x = x + _linear(hidden, w, at + "mlp.fc2.") * w[at + "ls2.gamma"]
            if n - DEPTH in layers:
                taps.append(x)
        return torch.cat(taps, -1)[:, 1:].unflatten(1, (side, side))

    return network


def _clip(weights: Weights) -> Network:
    w = _on_device(weights)

    def network(pixels: Tensor) -> Tensor:
        x = _norm(_tokens(pixels, w, "conv1", "class_embedding", "positional_embedding"), w, "ln_pre")
        for n in range(DEPTH):
            at = f"transformer.resblocks.{n}."
            seen = _attended(_linear(_norm(x, w, at + "ln_1"), w, at + "attn.in_proj_"))
            x = x + _linear(seen, w, at + "attn.out_proj.")
            hidden = _linear(_norm(x, w, at + "ln_2"), w, at + "mlp.c_fc.")
            x = x + _linear(hidden * torch.sigmoid(1.702 * hidden), w, at + "mlp.c_proj.")
        tokens = F.normalize((_norm(x, w, "ln_post") @ w["proj"]).float(), dim=-1)
        cells = torch.cat([tokens[:, :1].expand_as(tokens[:, 1:]), tokens[:, 1:]], -1)
        return cells.unflatten(1, (isqrt(cells.shape[1]), -1))

    return network


def _on_device(weights: Weights) -> Weights:
    """Matrices are cast now, or mixed precision would cast them in every pass."""
    device = pick_device()
    kind = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
    return {
        name: tensor.to(kind if tensor.ndim == 2 and "embed" not in name else torch.float32).to(device)
        for name, tensor in weights.items()
    }


def _tokens(pixels: Tensor, w: Weights, patch: str, first: str, places: str) -> Tensor:
    """[B, 1 + patches, width]."""
    kernel = w[f"{patch}.weight"]
    x = F.conv2d(pixels, kernel, w.get(f"{patch}.bias"), kernel.shape[-1]).flatten(2).mT
    return torch.cat([w[first].expand(len(x), 1, -1), x], 1) + w[places]


def _linear(x: Tensor, w: Weights, prefix: str) -> Tensor:
    return F.linear(x, w[prefix + "weight"], w[prefix + "bias"])


def _norm(x: Tensor, w: Weights, name: str, eps: float = 1e-5) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], w[f"{name}.weight"], w[f"{name}.bias"], eps)


def _attended(qkv: Tensor) -> Tensor:
    """[B, T, 3 * width] -> [B, T, width]."""
    queries, keys, values = qkv.unflatten(2, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)


def _mobilenet(weights: Weights, size: int, layers: list[int]) -> Network:
    w = {name: tensor.to(pick_device()) for name, tensor in _folded(weights)}

    def conv(x: Tensor, name: str, stride: int = 1) -> Tensor:
        """[B, H, W, C] in and out, so that a 1 x 1 convolution is one matrix product."""
        kernel = w[f"{name}.weight"]
        if kernel.shape[-1] == 1:
            return F.linear(x, kernel.flatten(1), w[f"{name}.bias"])
        padding, groups = kernel.shape[-1] // 2, x.shape[-1] // kernel.shape[1]
        x = F.conv2d(x.permute(0, 3, 1, 2), kernel, w[f"{name}.bias"], stride, padding, groups=groups)
        return x.permute(0, 2, 3, 1)

    def block(x: Tensor, name: str, stride: int) -> Tensor:
        at, act = f"blocks.{name}.", F.relu if name < "2" else F.hardswish
        y = x if name == "0.0" else act(conv(x, at + "conv_pw"), inplace=True)
        y = act(conv(y, at + "conv_dw", stride), inplace=True)
        if at + "se.conv_reduce.weight" in w:
            squeezed = conv(y.mean((1, 2), keepdim=True), at + "se.conv_reduce").relu()
            y *= F.hardsigmoid(conv(squeezed, at + "se.conv_expand"))
        y = conv(y, at + ("conv_pw" if name == "0.0" else "conv_pwl"))
        return y.add_(x) if y.shape == x.shape else y

    def network(pixels: Tensor) -> Tensor:
        with full_precision(pixels.device):  # so small a network gains nothing from bfloat16
            maps = [F.hardswish(conv(pixels.permute(0, 2, 3, 1), "conv_stem", 2), inplace=True)]
            for names in STAGES:
                maps.append(block(maps[-1], names[0], 2))
                for name in names[1:]:
                    maps[-1] = block(maps[-1], name, 1)
            maps[-1] = F.hardswish(conv(maps[-1], "blocks.5.0.conv"))
        taps = [maps[layer].permute(0, 3, 1, 2) for layer in layers]
        return torch.cat([F.interpolate(tap, taps[0].shape[2:]) for tap in taps], 1).permute(0, 2, 3, 1)

    return network


def _folded(weights: Weights) -> Iterator[tuple[str, Tensor]]:
    """The convolutions, with the batch norm that follows each worked into it."""
    for name in (name.removesuffix(".weight") for name, tensor in weights.items() if tensor.ndim == 4):
        kernel, bias = weights[f"{name}.weight"], weights.get(f"{name}.bias")
        if bias is None:
            block, dot, kind = name.rpartition(".")
            order = ["conv_dw", "conv_pw"] if block == "blocks.0.0" else ["conv_pw", "conv_dw", "conv_pwl"]
            norm = f"{block}{dot}bn{order.index(kind) + 1 if kind in order else 1}."
            scale = weights[norm + "weight"] * (weights[norm + "running_var"] + 1e-5).rsqrt()
            kernel = kernel * scale[:, None, None, None]
            bias = weights[norm + "bias"] - weights[norm + "running_mean"] * scale
        yield f"{name}.weight", kernel
        yield f"{name}.bias", bias
