"""The parts that the captioners and the feedback network share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear

from cropcap.captioning.vocabulary import END, PAD, START
from cropcap.core.devices import rows_worth_computing


class Memory(NamedTuple):
    """What is computed once per photo, however many captions or beams it has."""

    regions: Tensor  # [B, L, width]
    keys: Tensor  # [B, L, width / 2]


State = dict[str, Tensor]  # each [B * k, width], for k captions or beams per photo


def rows_of(state: State, rows: Tensor) -> State:
    """`rows` are in order, so as many as there are means all of them."""
    return {
        n: value if len(rows) == len(value) else value.index_select(0, rows) for n, value in state.items()
    }


def with_rows(state: State, rows: Tensor, changed: State) -> State:
    return state | {
        name: new if len(rows) == len(state[name]) else state[name].index_copy(0, rows, new.to(state[name]))
        for name, new in changed.items()
    }


def three_layers(inputs: int, width: int, outputs: int, dropout: float = 0.0) -> nn.Sequential:
    """The paper's three-layer MLP."""
    first, second = nn.Linear(inputs, width), nn.Linear(width, width)
    for layer in (first, second):  # the default scale fades the signal over three layers
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, outputs))


def mean_pooled(embedding: nn.Embedding, words: Tensor) -> Tensor:
    """words [..., W] of a phrase -> the mean of their vectors [..., width]."""
    words = words.masked_fill(words == END, PAD)
    rows = words.flatten(0, -2)
    pooled = nn.functional.embedding_bag(rows, embedding.weight, mode="mean", padding_idx=PAD)
    return pooled.view(*words.shape[:-1], -1)


class Attention(nn.Module):
    """Soft attention over a photo's regions, scored by a two-layer MLP."""

    def __init__(self, channels: int, width: int, query_width: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Linear(channels, width), nn.LayerNorm(width), nn.Dropout(dropout / 3))
        self.key = nn.Linear(width, width // 2)
        self.query = nn.Linear(query_width, width // 2, bias=False)
        self.score = nn.Linear(width // 2, 1, bias=False)

    def remember(self, maps: Tensor) -> Memory:
        """maps [B, H, W, channels]."""
        regions = self.project(maps.flatten(1, 2).float())
        return Memory(regions, self.key(regions))

    def forward(self, memory: Memory, query: Tensor) -> tuple[Tensor, Tensor]:
        """query [B * k, Q], k in a row for each photo -> context [B * k, width], weights [B * k, L]."""
        queries = self.query(query).view(len(memory.keys), -1, 1, memory.keys.shape[-1])
        weights = self.score(torch.tanh(memory.keys[:, None] + queries)).squeeze(-1).softmax(-1)  # [B, k, L]
        return (weights @ memory.regions).flatten(0, 1), weights.flatten(0, 1)


class DeepOutput(nn.Module):
    """The next word, from the LSTM's state, the context and the previous word."""

    never: Tensor

    def __init__(self, width: int, words: int, dropout: float) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(3 * width, width), nn.Tanh(), nn.Dropout(dropout))
        self.output = nn.Linear(width, words)
        self.register_buffer(
            "never", torch.zeros(words).index_fill(0, torch.tensor([PAD, START]), -1e4), False
        )

    def forward(self, features: Tensor) -> Tensor:
        """features [N, 3 * width] -> logits [N, words]."""
        return linear(self.hidden(features), self.output.weight, self.output.bias + self.never).float()

    def log_probs(self, features: Tensor, targets: Tensor) -> Tensor:
        """[N]: the log-probability of each target word, and 0 for padding."""
        rows = rows_worth_computing(targets != PAD)
        losses = cross_entropy(
            self(features.index_select(0, rows)), targets[rows], ignore_index=PAD, reduction="none"
        )
        return losses.new_zeros(len(targets)).index_copy(0, rows, -losses)
