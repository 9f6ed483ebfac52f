"""Words as numbers, and phrased captions as tensors."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from cropcap.captioning.phrases import LABELS, Phrase, Phrases
from cropcap.core.devices import sent_to

SPECIALS = ("<pad>", "<start>", "<end>", "<unk>")
PAD, START, END, UNKNOWN = range(len(SPECIALS))  # START and END open and close each phrase
STOP = len(LABELS)  # the label that ends a sentence, and fills the places after it


@dataclass(frozen=True)
class Captions:
    labels: Tensor  # [B, P]
    words: Tensor  # [B, P, W + 1]: a phrase's words, END, then PAD

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Tensor) -> "Captions":
        index = sent_to(self.labels.device, index)
        return Captions(self.labels[index], self.words[index])

    def to(self, device: torch.device) -> "Captions":
        return Captions(self.labels.to(device), self.words.to(device))

    @property
    def has_phrase(self) -> Tensor:
        """[B, P]."""
        return self.labels != STOP

    def sentences(self) -> Tensor:
        """[B, P * W]: the words alone, moved to the left and padded."""
        words = self.words[..., :-1].flatten(1)
        words = words.masked_fill(words == END, PAD)
        return words.gather(1, (words == PAD).byte().argsort(dim=1, stable=True))

    @staticmethod
    def join(parts: Sequence["Captions"]) -> "Captions":
        return Captions(torch.cat([part.labels for part in parts]), torch.cat([part.words for part in parts]))


class Vocabulary:
    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(dict.fromkeys([*SPECIALS, *words]))
        self._ids = {word: i for i, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    @classmethod
    def count(cls, sentences: Iterable[Sequence[str]], min_count: int) -> "Vocabulary":
        counts = Counter(word for words in sentences for word in words)
        return cls(sorted(word for word, count in counts.items() if count >= min_count))

    def extended(self, sentences: Iterable[Sequence[str]], min_count: int = 1) -> "Vocabulary":
        """More words, with the present ones keeping their numbers."""
        return Vocabulary(self.words + Vocabulary.count(sentences, min_count).words)

    def ids(self, words: Sequence[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words]

    def encode_sentences(self, groups: Sequence[Sequence[Sequence[str]]]) -> Tensor:
        """Several sentences per photo -> [N, most sentences, most words], padded."""
        most = max([1, *map(len, groups)])
        length = max([1, *(len(words) for group in groups for words in group)])
        rows = [[*group, *[()] * (most - len(group))] for group in groups]
        return torch.tensor([[_padded(self.ids(words), length) for words in group] for group in rows])

    def encode(self, captions: Sequence[Phrases], max_phrases: int, max_words: int) -> Captions:
        """A phrase that is too long carries on in the next one. Phrases past the limit are dropped."""
        labels, words = [], []
        for caption in captions:
            pieces = [
                (LABELS.index(phrase.label), self.ids(phrase.words[start : start + max_words]))
                for phrase in caption
                for start in range(0, len(phrase.words), max_words)
            ][:max_phrases]
            spare = max_phrases - len(pieces)
            labels.append([label for label, _ in pieces] + [STOP] * spare)
            rows = [[*ids, END] for _, ids in pieces] + [[]] * spare
            words.append([_padded(row, max_words + 1) for row in rows])
        return Captions(torch.tensor(labels), torch.tensor(words))

    def decode(self, captions: Captions) -> list[Phrases]:
        return [
            tuple(
                Phrase(LABELS[label], tuple(self.words[i] for i in ids if i not in (PAD, END)))
                for label, ids in zip(labels, phrases, strict=True)
                if label != STOP
            )
            for labels, phrases in zip(captions.labels.tolist(), captions.words.tolist(), strict=True)
        ]


def _padded(ids: list[int], length: int) -> list[int]:
    return ids + [PAD] * (length - len(ids))
