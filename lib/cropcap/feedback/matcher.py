"""The improved feedback network: it finds each caption word in the feedback, and reads what is said of it.

Words are matched by stem and by meaning, not by number, so it has no vocabulary of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from cropcap.captioning.layers import three_layers
from cropcap.captioning.metrics import trimmed
from cropcap.captioning.vocabulary import END, PAD, Captions, Vocabulary
from cropcap.core.devices import pick_device
from cropcap.feedback.fbn import CLASSES, MISTAKE_TYPES, Judge, Remark, one_hot_types
from cropcap.feedback.text_encoder import LAYERS, text_encoder, words_and_marks
from cropcap.feedback.words import is_content, stem
from cropcap.settings import MatcherSettings

ENCODER_WIDTH = 384


class Words(NamedTuple):
    """Word by word, for a batch of sentences."""

    real: Tensor  # [B, L]: not padding
    meanings: Tensor  # [B, L, encoder width]
    stems: Tensor  # [B, L]
    content: Tensor  # [B, L]: not a word such as "the"


class _BothWays(nn.Module):
    """Context from either side, by convolutions: unlike an LSTM's, their result ignores padding."""

    def __init__(self, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(3 * width, width), nn.GELU(), nn.Dropout(dropout)) for _ in range(layers)
        )

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        for depth, layer in enumerate(self.layers):
            states, reach = states * real[..., None], 2 ** (depth % 3)
            padded = nn.functional.pad(states, (0, 0, reach, reach))
            states = states + layer(torch.cat([padded[:, : -2 * reach], states, padded[:, 2 * reach :]], -1))
        return states * real[..., None]


class Matcher(nn.Module):
    def __init__(self, settings: MatcherSettings) -> None:
        super().__init__()
        self.settings, width, dropout = settings, settings.width, settings.dropout
        self.states = nn.Sequential(nn.Dropout(dropout), nn.Linear(len(LAYERS) * ENCODER_WIDTH, width))
        self.content = nn.Linear(1, width)
        self.stance = _BothWays(width, 3, dropout / 3)
        self.sharpness = nn.Parameter(torch.tensor([8.0, 4.0, 2.0, 2.0]))
        self.word = nn.Linear(2 * width + 5, width)
        self.caption = _BothWays(width, 2, dropout / 3)
        self.classify = three_layers(3 * width + len(MISTAKE_TYPES) + 1, width, len(CLASSES), dropout / 3)

    def forward(
        self, caption: Words, in_phrase: Tensor, said: Words, states: Tensor, types: Tensor
    ) -> Tensor:
        """in_phrase [B, P, C] of the C caption words, the feedback's states [B, L, D] -> [B, P, 3]."""
        stance = self.stance(self.states(states.float()) + self.content(said.content[..., None]), said.real)
        pairs = caption.real[:, :, None] & said.real[:, None]  # [B, C, L]
        same = ((caption.stems[:, :, None] == said.stems[:, None]) & pairs).float()
        # Matching neighbours tell the "red" of "red hat" from the "red" of "red coat".
        before, after = (nn.functional.pad(same, (s, -s, s, -s)) * same for s in (1, -1))
        clues = torch.stack([(caption.meanings @ said.meanings.mT).float() * pairs, same, before, after], -1)
        weights = (clues * self.sharpness).sum(-1).masked_fill(~said.real[:, None], -1e4).softmax(-1)
        heard, strength = weights @ stance, clues.amax(2)
        about = [
            heard * strength[..., :1].square(),
            heard * strength[..., 1:2],
            strength,
            caption.content[..., None],
        ]
        words = self.caption(self.word(torch.cat(about, -1)).relu(), caption.real)

        phrases = (words[:, None] * in_phrase[..., None]).amax(2).relu()
        if self.training:  # people's sentences come without a type
            types = types * (torch.rand_like(types[:, :1]) < 0.5)
        shared = torch.cat(
            [stance.amax(1).relu(), phrases.amax(1), types * self.settings.use_mistake_type], -1
        )
        is_first = (torch.arange(phrases.shape[1], device=types.device) == 0).expand(len(types), -1)[
            ..., None
        ]
        shared = shared[:, None].expand(-1, phrases.shape[1], -1)
        return self.classify(torch.cat([phrases, shared, is_first], -1)).float()

    def read(self, remarks: Sequence[Remark], vocabulary: Vocabulary) -> Judge:
        """Prepare to judge captions that are numbered in `vocabulary`. The encoder runs here, once."""
        encoder, device, types = text_encoder(self.settings.encoder), pick_device(), one_hot_types(remarks)
        sentences = [words_and_marks(remark.feedback) for remark in remarks]
        known = vocabulary.extended(sentences)
        meanings, stems = encoder.alone(known.words), Vocabulary(map(stem, known.words))
        stem_numbers = torch.tensor(stems.ids([stem(word) for word in known.words]), device=device)
        content = torch.tensor([float(is_content(word)) for word in known.words], device=device)
        said = known.encode_sentences([[words] for words in sentences])[:, 0].to(device)
        in_context = encoder.in_context(sentences)
        states = torch.cat(in_context)
        rows = pad_sequence(list(torch.arange(len(states)).split(list(map(len, in_context)))), True).to(
            device
        )

        def words(numbers: Tensor) -> Words:
            return Words(numbers != PAD, meanings[numbers], stem_numbers[numbers], content[numbers])

        def judge(captions: Captions, index: Tensor) -> Tensor:
            caption, feedback = trimmed(captions.sentences()), trimmed(said[index])
            counts = ((captions.words != PAD) & (captions.words != END)).sum(-1, keepdim=True)
            ends, position = counts.cumsum(1), torch.arange(caption.shape[1], device=caption.device)
            in_phrase = (position >= ends - counts) & (position < ends)
            heard = states[rows[index, : feedback.shape[1]]]
            return self(words(caption), in_phrase, words(feedback), heard, types[index])

        return judge
