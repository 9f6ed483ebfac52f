"""Pretrained image networks behind one interface: pixels in, a feature map out."""

import logging
from typing import Any

import torch
from torch import Tensor, nn

from cropcap.core.errors import CropcapError
from cropcap.core.model_hub import from_the_hub, from_torchvision
from cropcap.settings import BackboneSpec

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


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
            except (OSError, RuntimeError) as error:
                raise CropcapError(
                    f"Cannot load the backbone {spec.name!r}: {error}\n{_advice(spec)}"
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
        maps = self.network((pixels - self.mean) / self.std)
        if isinstance(maps, list):  # the first is the finest
            maps = torch.cat([nn.functional.interpolate(tap, maps[0].shape[2:]) for tap in maps], 1)
        return maps.permute(0, 2, 3, 1)


def _advice(spec: BackboneSpec) -> str:
    import timm
    import torchvision

    if spec.name == "alexnet":
        return from_torchvision(torchvision.models.AlexNet_Weights.DEFAULT.url)
    if spec.name in timm.list_pretrained() or (timm.is_model(spec.name) and "." not in spec.name):
        config = timm.models.get_pretrained_cfg(spec.name)
        if spec.pretrained and config and config.hf_hub_id:
            return from_the_hub(config.hf_hub_id)
    return 'A backbone is "alexnet", or a model in `timm.list_pretrained()` that has feature maps.'


def _build(spec: BackboneSpec) -> tuple[nn.Module, int]:
    if spec.name == "tiny":
        return nn.Sequential(nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.Conv2d(16, 32, 2, 2), nn.ReLU()), 32
    import timm  # slow to import, and not needed once the features are cached
    import torchvision

    if spec.name == "alexnet":
        return torchvision.models.alexnet(weights="DEFAULT" if spec.pretrained else None).features, 256
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the classifier's weights go unused
    is_transformer = spec.name.startswith("vit")
    options: dict[str, Any] = {"img_size": spec.size} if is_transformer else {}
    layers = [spec.layer - spec.tap_spacing * back for back in reversed(range(spec.taps))]
    network: Any = timm.create_model(
        spec.name, pretrained=spec.pretrained, features_only=True, out_indices=layers, **options
    )
    if is_transformer:
        network.norm = True  # end with the model's own last LayerNorm
    return network, sum(network.feature_info.channels())
