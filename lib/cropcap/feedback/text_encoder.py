"""A frozen pretrained text encoder: a vector for each word of a sentence, and for a word on its own."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

import torch
from torch import Tensor

from cropcap.captioning.phrases import tokenize
from cropcap.core.devices import mixed_precision, pick_device
from cropcap.data.pretrained import pretrained_with_tokenizer

MOST_WORDS = 48  # of a sentence; the rest is not read
LAYERS = (3, 6)  # the middle knows most about grammar, and the end about meaning


def words_and_marks(text: str) -> tuple[str, ...]:
    """As `tokenize`, with punctuation kept: it says where a "not" stops applying."""
    parts = re.split(r"([.,;:?!])", text)
    return tuple(w for i, part in enumerate(parts) for w in ([part] if i % 2 else tokenize(part)))[
        :MOST_WORDS
    ]


class TextEncoder:
    def __init__(self, name: str) -> None:
        self._tokenizer, self._model = pretrained_with_tokenizer(name)
        self._states: dict[tuple[str, ...], Tensor] = {}

    def in_context(self, sentences: Sequence[tuple[str, ...]]) -> list[Tensor]:
        """[words, layers * width] for each sentence."""
        new = sorted(set(sentences) - self._states.keys(), key=lambda words: (len(words), words))
        for start in range(0, len(new), 128):
            self._encode(new[start : start + 128])
        return [self._states[words] for words in sentences]

    def alone(self, words: Iterable[str]) -> Tensor:
        """[words, width], of unit length."""
        states = torch.cat(self.in_context([(word,) for word in words])).float()
        return torch.nn.functional.normalize(states.chunk(len(LAYERS), 1)[-1], dim=1)

    @torch.no_grad()
    def _encode(self, sentences: list[tuple[str, ...]]) -> None:
        device = pick_device()
        pieces = self._tokenizer(
            list(map(list, sentences)),
            is_split_into_words=True,
            padding=True,
            truncation=True,
            return_tensors="pt",
        )
        with mixed_precision(device):
            hidden = self._model(**pieces.to(device), output_hidden_states=True).hidden_states
        owners = torch.tensor(
            [[-1 if w is None else w for w in pieces.word_ids(i)] for i in range(len(sentences))]
        )
        belongs = (torch.arange(max(map(len, sentences)))[:, None] == owners[:, None]).float().to(device)
        states = torch.cat([hidden[layer] for layer in LAYERS], -1).float()
        means = (belongs @ states / belongs.sum(-1, keepdim=True).clamp(min=1)).half()
        self._states |= {words: row[: len(words)] for words, row in zip(sentences, means, strict=True)}


@cache
def text_encoder(name: str) -> TextEncoder:
    return TextEncoder(name)
