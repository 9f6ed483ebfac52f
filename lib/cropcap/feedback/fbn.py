"""The feedback network (FBN): does a sentence of feedback call a phrase correct, wrong, or neither?"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cropcap.captioning.layers import mean_pooled, three_layers
from cropcap.captioning.metrics import lengths, trimmed
from cropcap.captioning.phrases import tokenize
from cropcap.captioning.vocabulary import PAD, Captions, Vocabulary
from cropcap.core.devices import full_precision, pick_device
from cropcap.feedback.record import MistakeType
from cropcap.settings import FbnSettings

CLASSES = ("correct", "wrong", "not relevant")
CORRECT, WRONG, NOT_RELEVANT = range(len(CLASSES))
MISTAKE_TYPES = tuple(MistakeType)

Judge = Callable[
    [Captions, Tensor], Tensor
]  # captions, and for each a remark's index [B] -> logits [B, P, 3]


class Remark(NamedTuple):
    feedback: str
    mistake_type: MistakeType | None  # None where it is not known


def one_hot_types(remarks: Sequence[Remark]) -> Tensor:
    rows = [[float(remark.mistake_type is kind) for kind in MISTAKE_TYPES] for remark in remarks]
    return torch.tensor(rows, device=pick_device())


class FeedbackNetwork(nn.Module):
    """The paper's. It never sees the photo."""

    def __init__(self, vocabulary: Vocabulary, settings: FbnSettings) -> None:
        super().__init__()
        width = settings.width
        self.vocabulary, self.settings = vocabulary, settings
        self.word_vectors = nn.Embedding(len(vocabulary), width, padding_idx=PAD)
        self.lstm = nn.LSTM(width, width, batch_first=True)  # shared by captions and feedback
        with torch.no_grad():  # the forget gates start open, so that a word lasts until its "not" comes
            self.lstm.get_parameter("bias_ih_l0")[width : 2 * width] = 2.0
        self.classify = three_layers(3 * width + len(MISTAKE_TYPES), width, len(CLASSES), settings.dropout)

    def encode(self, sentences: Tensor) -> Tensor:
        """[B, L] -> the LSTM's state after each sentence's last word [B, width]."""
        # cuDNN answers any autocast with float16, whose gradients would need loss scaling.
        with full_precision(sentences.device) if sentences.is_cuda else nullcontext():
            states, _ = self.lstm(self.word_vectors(trimmed(sentences)))
        return states[torch.arange(len(states), device=states.device), (lengths(sentences) - 1).clamp(min=0)]

    def forward(self, captions: Captions, feedback: Tensor, mistake_types: Tensor) -> Tensor:
        """feedback [B, L] and one-hot mistake types [B, 6] -> logits [B, P, 3]."""
        caption = self.encode(captions.sentences())
        said = self.encode(feedback) if self.settings.use_feedback else torch.zeros_like(caption)
        phrases = mean_pooled(self.word_vectors, captions.words)
        shared = torch.cat([caption, said, mistake_types * self.settings.use_mistake_type], -1)
        return self.classify(
            torch.cat([shared[:, None].expand(-1, phrases.shape[1], -1), phrases], -1)
        ).float()

    def read(self, remarks: Sequence[Remark], vocabulary: Vocabulary) -> Judge:
        """Prepare to judge captions that are numbered in `vocabulary`."""
        device, types = pick_device(), one_hot_types(remarks)
        own_numbers = torch.tensor(self.vocabulary.ids(vocabulary.words), device=device)
        said = self.vocabulary.encode_sentences([[tokenize(r.feedback)] for r in remarks])[:, 0].to(device)
        return lambda captions, i: self(
            Captions(captions.labels, own_numbers[captions.words]), said[i], types[i]
        )
