"""OpenAI's CLIP ViT-B/32, which puts photos and texts in one space."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn.functional import normalize

from cropcap.core.devices import has_fast_bfloat16, mixed_precision, pick_device
from cropcap.core.model_hub import CLIP as REPOSITORY
from cropcap.core.model_hub import fetched_weights

WIDTH = 512


class ClipMaps(nn.Module):
    """Each cell of the map has the whole photo's vector and then its own patch's, both of unit length."""

    def __init__(self, pretrained: bool) -> None:
        import timm  # slow to import

        super().__init__()
        with torch.device("meta" if pretrained else "cpu"):  # random weights would take a second to draw
            self.vit: Any = timm.create_model("vit_base_patch32_clip_quickgelu_224.openai")
        if pretrained:
            stored = timm.models.vision_transformer.checkpoint_filter_fn(_tensors(visual=True), self.vit)  # type: ignore[arg-type]
            self.vit.load_state_dict(stored, assign=True)
        self.pretrained_cfg = self.vit.pretrained_cfg
        _cast_once(self.vit)

    def forward(self, pixels: Tensor) -> Tensor:
        """[B, 3, 224, 224] -> [B, 2 * WIDTH, 7, 7]."""
        tokens = normalize(self.vit.head(self.vit.forward_features(pixels)).float(), dim=-1)
        cells = torch.cat([tokens[:, :1].expand_as(tokens[:, 1:]), tokens[:, 1:]], -1)
        return cells.mT.unflatten(2, self.vit.patch_embed.grid_size)


@torch.no_grad()
def text_vectors(texts: Sequence[str]) -> Tensor:
    """[N, WIDTH] of unit length, in float16 on the CPU."""
    import open_clip  # slow to import, and only training and teaching need it

    device, tower = pick_device(), _text_tower()
    tokens = open_clip.tokenize(list(texts))
    lengths, vectors = tokens.argmax(1) + 1, torch.empty(len(texts), WIDTH, dtype=torch.half)
    for index in lengths.argsort().split(64):
        length = int(lengths[index].max())  # attention looks only backwards, so the padding can go
        with mixed_precision(device):
            states = tower.token_embedding(tokens[index, :length].to(device))
            states = tower.transformer(
                states + tower.positional_embedding[:length], attn_mask=tower.attn_mask[:length, :length]
            )
            ends = tower.ln_final(states[torch.arange(len(index)), lengths[index] - 1])
            vectors[index] = normalize((ends @ tower.text_projection).float(), dim=1).half().cpu()
    return vectors


@cache
def _text_tower() -> Any:
    from open_clip.transformer import QuickGELU, TextTransformer

    with torch.random.fork_rng(devices=[]):
        tower = TextTransformer(act_layer=QuickGELU)
    tower.load_state_dict(_tensors(visual=False))
    return _cast_once(tower).to(pick_device()).eval()


def _tensors(visual: bool) -> dict[str, Tensor]:
    with safe_open(fetched_weights(REPOSITORY, "open_clip_model.safetensors"), "pt") as file:
        names = [n for n in list(file.keys()) if n.startswith("visual.") == visual and n != "logit_scale"]
        return {name: file.get_tensor(name) for name in names}


def _cast_once(network: nn.Module) -> nn.Module:
    """With so few tokens, mixed precision would spend a third of its time casting the weights."""
    if has_fast_bfloat16(pick_device()):
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                layer.bfloat16()
    return network
