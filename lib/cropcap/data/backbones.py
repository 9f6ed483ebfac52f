"""Pretrained image networks behind one interface: pixels in, a feature map out."""

import logging
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from cropcap.core.errors import CropcapError
from cropcap.core.model_hub import (
    cached_weights,
    drop_if_damaged,
    from_the_hub,
    from_torchvision,
    revision_of,
)
from cropcap.data import clip
from cropcap.settings import BackboneSpec

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
# timm's families have each their own way to refuse a size or a layer.
_REFUSALS = (
    RuntimeError,
    AssertionError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    ZeroDivisionError,
)


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, spec: BackboneSpec, frozen: bool = True) -> None:
        super().__init__()
        self.spec, self.frozen = spec, frozen
        # Cached features must not depend on the run's seed, so random weights get a seed of their own.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            try:
                self.network, self.channels = _build(spec)
            except (OSError, SafetensorError, *_REFUSALS) as error:
                raise CropcapError(
                    f"Cannot load the backbone {spec.name!r}: {error}\n{_advice(spec, error)}"
                ) from error
        config = getattr(self.network, "pretrained_cfg", {})
        for name, default in IMAGENET.items():
            self.register_buffer(
                name, torch.tensor(config.get(name, default)).view(3, 1, 1), persistent=False
            )
        self.requires_grad_(not frozen)
        self.train(not frozen)

    def train(self, mode: bool = True) -> "Backbone":
        return super().train(mode and not self.frozen)

    def forward(self, pixels: Tensor) -> Tensor:
        """[B, 3, size, size] in 0..1 -> [B, H, W, channels]."""
        try:
            maps = self.network((pixels - self.mean) / self.std)
            maps = self._stacked(maps) if isinstance(maps, list) else maps
        except torch.OutOfMemoryError:
            raise
        except _REFUSALS as error:
            raise CropcapError(
                f"The backbone {self.spec.name!r} gives no feature map at a size of {self.spec.size}: {error}"
            ) from error
        return maps.permute(0, 2, 3, 1)

    def _stacked(self, taps: list[Tensor]) -> Tensor:
        """timm's maps, of which the first is the finest -> [B, channels, H, W]."""
        if getattr(self.network, "output_fmt", None) == "NHWC":
            taps = [tap.permute(0, 3, 1, 2) for tap in taps]
        if any(tap.ndim != 4 for tap in taps) or sum(tap.shape[1] for tap in taps) != self.channels:
            raise ValueError(f"its outputs have the shapes {[list(tap.shape) for tap in taps]}")
        return torch.cat([nn.functional.interpolate(tap, taps[0].shape[2:]) for tap in taps], 1)


def _advice(spec: BackboneSpec, error: Exception) -> str:
    import timm
    import torchvision

    if spec.name == "alexnet":
        return from_torchvision(torchvision.models.AlexNet_Weights.DEFAULT.url)
    if spec.pretrained and isinstance(error, OSError | SafetensorError):
        config = timm.models.get_pretrained_cfg(spec.name)
        if config and config.hf_hub_id:
            return from_the_hub(config.hf_hub_id)
    return 'A backbone is "alexnet", or a model in `timm.list_pretrained()` with maps at this size and layer.'


def _build(spec: BackboneSpec) -> tuple[nn.Module, int]:
    if spec.name == "tiny":
        return nn.Sequential(nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.Conv2d(16, 32, 2, 2), nn.ReLU()), 32
    if spec.name == "clip":
        return clip.ClipMaps(spec.pretrained), 2 * clip.WIDTH
    import timm  # slow to import, and not needed once the features are cached
    import torchvision

    if spec.name == "alexnet":
        if spec.pretrained:
            drop_if_damaged(torchvision.models.AlexNet_Weights.DEFAULT.url)
        return torchvision.models.alexnet(weights="DEFAULT" if spec.pretrained else None).features, 256
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the classifier's weights go unused
    is_vit, config = spec.name.startswith("vit"), timm.models.get_pretrained_cfg(spec.name)
    options: dict[str, Any] = (
        {"img_size": spec.size} if is_vit or (config and config.fixed_input_size) else {}
    )
    if spec.pretrained and config and (repository := config.hf_hub_id):
        options["pretrained_cfg_overlay"] = (
            {"file": str(weights), "custom_load": False}
            if (weights := cached_weights(repository))
            else {"hf_hub_id": f"{repository}@{revision_of(repository)}"}
        )
    layers = [spec.layer - spec.tap_spacing * back for back in reversed(range(spec.taps))]
    network: Any = timm.create_model(
        spec.name, pretrained=spec.pretrained, features_only=True, out_indices=layers, **options
    )
    return network, sum(network.feature_info.channels())
