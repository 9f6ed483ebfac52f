"""The feedback network (FBN): does a sentence of feedback call a phrase correct, wrong, or neither?"""

import torch
from torch import Tensor, nn

from cropcap.captioning.layers import mean_pooled, three_layers
from cropcap.captioning.metrics import lengths, trimmed
from cropcap.captioning.vocabulary import PAD, Captions, Vocabulary
from cropcap.feedback.record import MistakeType
from cropcap.settings import FbnSettings

CLASSES = ("correct", "wrong", "not relevant")
CORRECT, WRONG, NOT_RELEVANT = range(len(CLASSES))
MISTAKE_TYPES = tuple(MistakeType)


class FeedbackNetwork(nn.Module):
    """It never sees the photo. Its vocabulary extends the captioner's, so it can read sampled tokens."""

    def __init__(self, vocabulary: Vocabulary, settings: FbnSettings) -> None:
        super().__init__()
        width = settings.width
        self.vocabulary, self.settings = vocabulary, settings
        self.word_vectors = nn.Embedding(len(vocabulary), width, padding_idx=PAD)
        self.lstm = nn.LSTM(width, width, batch_first=True)  # shared by captions and feedback
        self.classify = three_layers(3 * width + len(MISTAKE_TYPES), width, len(CLASSES), settings.dropout)

    def encode(self, sentences: Tensor) -> Tensor:
        """[B, L] -> the LSTM's state after each sentence's last word [B, width]."""
        states, _ = self.lstm(self.word_vectors(trimmed(sentences)))
        return states[torch.arange(len(states), device=states.device), (lengths(sentences) - 1).clamp(min=0)]

    def forward(self, captions: Captions, feedback: Tensor, mistake_types: Tensor) -> Tensor:
        """feedback [B, F, L] and mistake types [B, F], F for each caption -> logits [B, F, P, 3]."""
        caption = self.encode(captions.sentences())
        said = (
            self.encode(feedback.flatten(0, 1)).unflatten(0, feedback.shape[:2]) * self.settings.use_feedback
        )
        phrases = mean_pooled(self.word_vectors, captions.words)
        kinds = torch.arange(len(MISTAKE_TYPES), device=feedback.device)
        mistake = (mistake_types[..., None] == kinds) * float(self.settings.use_mistake_type)
        parts = [caption[:, None, None], said[:, :, None], phrases[:, None], mistake[:, :, None]]
        shape = (*feedback.shape[:2], phrases.shape[1], -1)
        return self.classify(torch.cat([part.expand(shape) for part in parts], -1)).float()
