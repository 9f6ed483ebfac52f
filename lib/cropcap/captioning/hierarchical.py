"""Ling and Fidler's captioner: a phrase RNN decides what comes next, and a word RNN words it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from cropcap.captioning.layers import (
    Attention,
    DeepOutput,
    Memory,
    State,
    mean_pooled,
    rows_of,
    three_layers,
    with_rows,
)
from cropcap.captioning.phrases import chunk
from cropcap.captioning.vocabulary import PAD, START, STOP, Captions, Vocabulary
from cropcap.core.devices import rows_worth_computing
from cropcap.settings import CaptionerSettings


class Choices(NamedTuple):
    log_probs: Tensor  # [M, options]
    taken: Tensor  # [M]
    real: Tensor  # [M]: not padding


class PhraseCaptioner(nn.Module):
    split = staticmethod(chunk)

    def __init__(self, vocabulary: Vocabulary, channels: int, settings: CaptionerSettings) -> None:
        super().__init__()
        width, dropout = settings.width, settings.dropout
        self.vocabulary, self.max_phrases, self.max_words = (
            vocabulary,
            settings.max_phrases,
            settings.max_words,
        )
        self.channels, self.settings = channels, settings
        self.word_vectors = nn.Embedding(len(vocabulary), width, padding_idx=PAD)
        self.label_vectors = nn.Embedding(STOP + 1, width)
        self.dropout = nn.Dropout(dropout)
        self.attention = Attention(channels, width, 2 * width, dropout)
        self.phrase_rnn = nn.LSTMCell(3 * width, width)
        self.label_head = three_layers(width, width, STOP + 1, dropout)
        self.word_start = three_layers(3 * width, width, 2 * width)
        self.word_rnn = nn.LSTMCell(2 * width, width)
        self.output = DeepOutput(width, len(vocabulary), dropout)
        self.phrase_code = three_layers(width, width, width)

    def begin(self, memory: Memory, per_photo: int) -> State:
        context = memory.regions.mean(1).repeat_interleave(per_photo, 0)
        empty = torch.zeros_like(context)
        return {"h": empty, "cell": empty, "label": empty, "context": context, "code": empty}

    def next_label(self, state: State) -> tuple[Tensor, State]:
        """The log-probabilities of l_t."""
        stepped = self._step_phrases(state)
        return self.label_head(stepped["h"]).float().log_softmax(-1), stepped

    def attend(self, memory: Memory, state: State, labels: Tensor) -> State:
        """c_t = attention(h_t, l_t, a): the label decides where to look."""
        label = self.label_vectors(labels)
        query = torch.cat([state["h"], label * self.settings.label_attention], -1)
        context, weights = self.attention(memory, query)
        return {"label": label, "context": context, "weights": weights}

    def open_phrase(self, memory: Memory, state: State, labels: Tensor) -> State:
        state = state | self.attend(memory, state, labels)
        return state | self._start_words(state)

    def next_word(
        self, memory: Memory, state: State, previous: Tensor, photos: Tensor
    ) -> tuple[Tensor, State]:
        """`photos` has each row's place in `memory`. As in `next_label`, only new state is returned."""
        features, stepped = self._step_words(state, previous)
        return self.output(features).log_softmax(-1), stepped

    def close_phrase(self, state: State, words: Tensor) -> State:
        """e_t = MLP(mean of the phrase's word vectors)."""
        return state | {"code": self._code(words)}

    def forward(self, memory: Memory, captions: Captions) -> tuple[Tensor, Tensor]:
        """The log-probability of each given phrase, label included [N, P], and its attention [N, P, L].

        The place after the last phrase holds the log-probability of stopping, and later places 0.
        """
        count, places = captions.labels.shape
        label_log_probs, decided, weights, (rows, features, targets) = self._follow(memory, captions)
        reached = decided.shape[1]
        word_log_probs = self.output.log_probs(features, targets)
        word_log_probs = word_log_probs.new_zeros(count * reached).index_add(0, rows, word_log_probs)
        labels = label_log_probs.gather(2, captions.labels[:, :reached, None])[..., 0]
        total, spare = labels * decided + word_log_probs.view(count, -1), places - reached
        return nn.functional.pad(total, (0, spare)), nn.functional.pad(weights, (0, 0, 0, spare))

    def choices(self, memory: Memory, captions: Captions) -> tuple[Choices, Choices]:
        """Every choice of a label, and of a word, on the way through the given captions."""
        label_log_probs, decided, _, (_, features, targets) = self._follow(memory, captions)
        labels = captions.labels[:, : decided.shape[1]]
        return (
            Choices(label_log_probs.flatten(0, 1), labels.flatten(), decided.flatten()),
            Choices(self.output(features).log_softmax(-1), targets, targets != PAD),
        )

    def _follow(self, memory: Memory, captions: Captions) -> tuple[Tensor, Tensor, Tensor, list[Tensor]]:
        """At each place reached: the labels' log-probabilities, whether one was chosen, and the attention.

        Then what `_follow_words` returns.
        """
        state = self.begin(memory, len(captions) // len(memory.regions))
        is_first = torch.arange(captions.labels.shape[1], device=captions.labels.device) == 0
        decided = captions.has_phrase.roll(1, 1) | is_first
        codes, states = self._code(captions.words).unbind(1), []
        for labels, is_decided, code in zip(captions.labels.T, decided.T, codes, strict=True):
            if not len(rows := rows_worth_computing(is_decided)):
                break
            state = with_rows(state, rows, self._step_phrases(rows_of(state, rows)))
            attended = self.attend(memory, state, labels)
            states.append(attended | {"h": state["h"]})
            state |= {"label": attended["label"], "context": attended["context"], "code": code}
        phrases = {name: torch.stack([s[name] for s in states], 1) for name in states[0]}
        log_probs, weights = self.label_head(phrases["h"]).float().log_softmax(-1), phrases.pop("weights")
        # Given the phrase RNN's states, the word RNN runs on every phrase at once.
        words = captions.words[:, : len(states)].flatten(0, 1)
        followed = self._follow_words({name: value.flatten(0, 1) for name, value in phrases.items()}, words)
        return log_probs, decided[:, : len(states)], weights, followed

    def _code(self, words: Tensor) -> Tensor:
        return self.phrase_code(mean_pooled(self.word_vectors, words))

    def _step_phrases(self, state: State) -> State:
        """h_t = LSTM(h_{t-1}, l_{t-1}, c_{t-1}, e_{t-1})."""
        inputs = torch.cat([state["label"], state["context"], state["code"]], -1)
        h, cell = self.phrase_rnn(inputs, (state["h"], state["cell"]))
        return {"h": h, "cell": cell}

    def _start_words(self, state: State) -> State:
        """h_{t,0} = MLP(h_t, l_t, c_t)."""
        h, cell = self.word_start(torch.cat([state["h"], state["label"], state["context"]], -1)).chunk(2, -1)
        return {"word h": h.tanh(), "word cell": cell, "context": state["context"]}

    def _step_words(self, state: State, previous: Tensor) -> tuple[Tensor, State]:
        """h_{t,i} = LSTM(h_{t,i-1}, c_t, w_{t,i}), and the deep output's input."""
        inputs = torch.cat([state["context"], self.dropout(self.word_vectors(previous))], -1)
        h, cell = self.word_rnn(inputs, (state["word h"], state["word cell"]))
        return torch.cat([h, inputs], -1), {"word h": h, "word cell": cell}

    def _follow_words(self, phrases: State, words: Tensor) -> list[Tensor]:
        """words [M, W + 1] -> for each word: its phrase's row, the deep output's input, and the word."""
        rows = rows_worth_computing(words[:, 0] != PAD)
        state = self._start_words(rows_of(phrases, rows))
        previous, steps = torch.full_like(rows, START), []
        for column in words.unbind(1):
            alive = rows_worth_computing(column[rows] != PAD)
            if not len(alive):
                break
            rows, state = rows[alive], rows_of(state, alive)
            features, stepped = self._step_words(state, previous[alive])
            previous, state = column[rows], state | stepped
            steps.append((rows, features, previous))
        return [torch.cat(parts) for parts in zip(*steps, strict=True)]
