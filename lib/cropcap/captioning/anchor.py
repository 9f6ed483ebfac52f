"""Holding a captioner in place: a penalty for drifting from what it would have said of other photos."""

from collections.abc import Callable, Sequence
from copy import deepcopy

import torch
from torch import Tensor

from cropcap.captioning.hierarchical import Choices, PhraseCaptioner
from cropcap.captioning.likelihood import encode_for
from cropcap.captioning.phrases import Words
from cropcap.captioning.vocabulary import Captions
from cropcap.data.cache import Rows

Anchor = Callable[[int], Tensor]  # how many photos to draw -> the mean drift on them


def kl_divergence(old: Choices, new: Choices) -> Tensor:
    """KL(old || new), summed over the choices."""
    return ((old.log_probs.exp() * (old.log_probs - new.log_probs)).sum(1) * old.real).sum()


def drift(old: PhraseCaptioner, new: PhraseCaptioner, maps: Tensor, captions: Captions) -> Tensor:
    """The KL divergence over every choice of a label or a word along a caption. The mean over photos."""
    before, after = (model.choices(model.attention.remember(maps), captions) for model in (old, new))
    return torch.stack(list(map(kl_divergence, before, after))).sum() / len(captions)


def anchored(model: PhraseCaptioner, maps: Rows, captions: Sequence[Words]) -> Anchor:
    """Ties the model to itself as it is now, along one caption for each of the maps."""
    old, encoded = deepcopy(model).eval().requires_grad_(False), encode_for(model, captions)

    def anchor(photos: int) -> Tensor:
        index = torch.randint(len(maps), (photos,))
        return drift(old, model, maps[index], encoded[index])

    return anchor
