"""The phrase captioner on CLIP, whose words start as CLIP's own, so that it can name rare things."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.layers import Attention, DeepOutput, Memory, State
from cropcap.captioning.vocabulary import PAD, SPECIALS, Vocabulary
from cropcap.data import clip
from cropcap.settings import CaptionerSettings

WORD_SCALE = 2.4  # the length of a word's vector in the output layer
PHOTO_SCALE = 10.0  # and of the photo's


class _Attention(Attention):
    """After the regions, its memory has one more row: the whole photo, in the space of the words."""

    centre: Tensor
    spread: Tensor

    def __init__(self, channels: int, width: int, dropout: float) -> None:
        super().__init__(channels, width, 2 * width, dropout)
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("spread", torch.ones(channels))
        self.as_word = nn.Linear(clip.WIDTH, width, bias=False)

    def remember(self, maps: Tensor) -> Memory:
        centred = maps.float() - self.centre
        regions, keys = super().remember(centred / self.spread)
        whole = normalize(centred[..., : clip.WIDTH].mean((1, 2)), dim=1)
        return Memory(torch.cat([regions, self.as_word(whole)[:, None]], 1), keys)

    def forward(self, memory: Memory, query: Tensor) -> tuple[Tensor, Tensor]:
        return super().forward(Memory(memory.regions[:, :-1], memory.keys), query)


class _Output(DeepOutput):
    """A word's logit also has its likeness to the photo, as far as a gate lets that in."""

    def __init__(self, word_vectors: nn.Embedding, dropout: float) -> None:
        words, width = word_vectors.weight.shape
        super().__init__(width, words, dropout)
        self.gate, self.mix = nn.Linear(width, 1), nn.Linear(width, width)
        del self.output.weight
        self._word_vectors = [word_vectors]  # in a list, so that checkpoints hold the table once

    def forward(self, features: Tensor) -> Tensor:
        """features [N, 4 * width], of which the photo is the last quarter."""
        table, width = self._word_vectors[0].weight, self.mix.in_features
        hidden = self.hidden(features[:, :-width])
        query = self.mix(hidden) + self.gate(hidden).sigmoid() * 2 * PHOTO_SCALE * features[:, -width:]
        return linear(query * WORD_SCALE / width**0.5, table, self.output.bias + self.never).float()


class GroundedCaptioner(PhraseCaptioner):
    attention: _Attention

    def __init__(self, vocabulary: Vocabulary, channels: int, settings: CaptionerSettings) -> None:
        super().__init__(vocabulary, channels, settings)
        self.attention = _Attention(channels, settings.width, settings.dropout)
        self.output = _Output(self.word_vectors, settings.dropout)

    @torch.no_grad()
    def start_from(self, meanings: Tensor, counts: Tensor, maps: Tensor) -> None:
        """Each word's CLIP vector [V, 512] and count [V], and a sample of the training maps."""
        width, first = self.settings.width, len(SPECIALS)
        centred = (meanings - meanings.mean(0))[first:]
        axes = torch.linalg.svd(centred.T @ centred).Vh[:width]  # the directions in which words differ most
        self.word_vectors.weight[first:, : len(axes)] = normalize(centred @ axes.T, dim=1) * width**0.5
        self.word_vectors.weight[PAD] = 0
        self.output.output.bias.copy_(((counts + 1) / counts.sum()).log() / 2)
        self.attention.as_word.weight[: len(axes)] = axes
        self.attention.centre.copy_(maps.float().mean((0, 1, 2)))
        self.attention.spread.copy_(maps.float().std((0, 1, 2)).clamp(min=1e-3))

    def attend(self, memory: Memory, state: State, labels: Tensor) -> State:
        photos = memory.regions[:, -1].repeat_interleave(len(labels) // len(memory.regions), 0)
        return super().attend(memory, state, labels) | {"photo": photos}

    def _start_words(self, state: State) -> State:
        return super()._start_words(state) | {"photo": state["photo"]}

    def _step_words(self, state: State, previous: Tensor) -> tuple[Tensor, State]:
        features, stepped = super()._step_words(state, previous)
        return torch.cat([features, state["photo"]], -1), stepped


def is_grounded(settings: CaptionerSettings) -> bool:
    """Whether its maps share a space with words, as only CLIP's do."""
    return settings.backbone.name == "clip"


def architecture_for(settings: CaptionerSettings) -> type[PhraseCaptioner]:
    return GroundedCaptioner if is_grounded(settings) else PhraseCaptioner
