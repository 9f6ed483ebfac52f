"""Show-Attend-Tell with soft attention (Xu et al., 2015): one LSTM, which looks again before every word.

Its caption is a single long phrase, so it shares the decoders, metrics and trainers of `PhraseCaptioner`.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cropcap.captioning.layers import Attention, DeepOutput, Memory, State
from cropcap.captioning.phrases import Phrase, Phrases
from cropcap.captioning.vocabulary import PAD, START, STOP, Captions, Vocabulary
from cropcap.core.devices import can_stop_early
from cropcap.settings import CaptionerSettings


class ShowAttendTell(nn.Module):
    def __init__(self, vocabulary: Vocabulary, channels: int, settings: CaptionerSettings) -> None:
        super().__init__()
        width, dropout = settings.width, settings.dropout
        self.vocabulary, self.max_phrases, self.max_words = vocabulary, 1, 3 * settings.max_phrases
        self.settings = settings
        self.word_vectors = nn.Embedding(len(vocabulary), width, padding_idx=PAD)
        self.dropout = nn.Dropout(dropout)
        self.attention = Attention(channels, width, width, dropout)
        self.start = nn.Sequential(nn.Linear(width, 2 * width), nn.Tanh())
        self.gate = nn.Sequential(nn.Linear(width, 1), nn.Sigmoid())
        self.rnn = nn.LSTMCell(2 * width, width)
        self.output = DeepOutput(width, len(vocabulary), dropout)

    @staticmethod
    def split(words: Sequence[str]) -> Phrases:
        return (Phrase("NP", tuple(words)),)

    def begin(self, memory: Memory, per_photo: int) -> State:
        h, cell = self.start(memory.regions.mean(1)).repeat_interleave(per_photo, 0).chunk(2, -1)
        return {"h": h, "cell": cell}

    def next_label(self, state: State) -> tuple[Tensor, State]:
        """The one phrase always has the first label."""
        certain = (torch.arange(STOP + 1, device=state["h"].device) == 0).float().log()
        return certain.repeat(len(state["h"]), 1), {}

    def open_phrase(self, memory: Memory, state: State, labels: Tensor) -> State:
        return state

    def next_word(
        self, memory: Memory, state: State, previous: Tensor, photos: Tensor
    ) -> tuple[Tensor, State]:
        features, _, state = self._step(Memory(*(part[photos] for part in memory)), state, previous)
        return self.output(features).log_softmax(-1), state

    def close_phrase(self, state: State, words: Tensor) -> State:
        return state

    def forward(self, memory: Memory, captions: Captions) -> tuple[Tensor, Tensor]:
        """The log-probability of each given caption [N, 1], and its attention summed over words [N, 1, L]."""
        words = captions.words[:, 0]
        state = self.begin(memory, len(words) // len(memory.regions))
        previous, features, attention = torch.full_like(words[:, 0], START), [], []
        for column in words.unbind(1):
            if can_stop_early(column == PAD):
                break
            step_features, weights, state = self._step(memory, state, previous)
            features.append(step_features)
            attention.append(weights * (column != PAD)[:, None])
            previous = column
        log_probs = self.output.log_probs(torch.cat(features), words[:, : len(features)].T.flatten())
        return log_probs.view(-1, len(words)).sum(0)[:, None], torch.stack(attention).sum(0)[:, None]

    def _step(self, memory: Memory, state: State, previous: Tensor) -> tuple[Tensor, Tensor, State]:
        context, weights = self.attention(memory, state["h"])
        inputs = torch.cat([self.gate(state["h"]) * context, self.dropout(self.word_vectors(previous))], -1)
        h, cell = self.rnn(inputs, (state["h"], state["cell"]))
        return torch.cat([h, inputs], -1), weights, {"h": h, "cell": cell}
