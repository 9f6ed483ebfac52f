"""How far each phrase can be trusted: the share of its words that people would use of the photo too."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from cropcap.captioning.flaws import NEEDS_MORE, telling_words
from cropcap.captioning.grounded import GroundedCaptioner
from cropcap.captioning.layers import Memory
from cropcap.captioning.phrases import Phrases, words_of
from cropcap.captioning.vocabulary import Captions

CLUES = 8
UNSURE, FEWEST_WORDS = 0.4, 4


@torch.no_grad()
def clues_of(model: GroundedCaptioner, memory: Memory, captions: Captions) -> Tensor:
    """[B, P, CLUES]: how likely, how like the photo and how common each phrase is, and its place."""
    words = captions.words
    telling = telling_words(model.vocabulary, words.device)[words]
    count = telling.sum(-1).clamp(min=1)
    likeness = torch.einsum("bpwc,bc->bpw", model.word_vectors(words), memory.regions[:, -1]) * telling
    log_probs = model(memory, captions)[0] * captions.has_phrase
    place = torch.arange(words.shape[1], device=words.device).expand_as(count)
    clues = [
        log_probs / count,
        (log_probs.sum(1) / telling.sum((1, 2)).clamp(min=1))[:, None].expand_as(count),
        likeness.sum(-1) / count,
        likeness.amax(-1),
        (model.output.output.bias[words] * telling).sum(-1) / count,
        count,
        place == 0,
        captions.labels == 1,  # a verb has many synonyms
    ]
    return torch.stack([clue.float() for clue in clues], -1)


class Confidence(nn.Linear):
    """A logistic regression on those clues."""

    def __init__(self) -> None:
        super().__init__(CLUES, 1)

    def forward(self, clues: Tensor) -> Tensor:
        return super().forward(clues)[..., 0].sigmoid()

    def fit(self, clues: Tensor, shares: Tensor) -> None:
        """clues [N, CLUES] of phrases, and the share [N] of each one's words that people used."""
        optimizer = torch.optim.LBFGS(self.parameters(), max_iter=200, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            total = (
                nn.functional.binary_cross_entropy(self(clues), shares) + 1e-4 * self.weight.square().sum()
            )
            total.backward()
            return total

        optimizer.step(loss)


def sure_phrases(caption: Phrases, confidences: Sequence[float]) -> int:
    """How many phrases to say: the unsure ones at the end go, where the sentence can stop without them."""
    kept = len(caption)
    for cut in reversed(range(1, len(caption))):
        if confidences[cut] >= UNSURE:
            break
        said, following = words_of(caption[:cut]), caption[cut].words[0]
        hangs = said[-1] in NEEDS_MORE or said[-1].endswith(("ed", "ing")) or following in ("of", "to", "up")
        if len(said) >= FEWEST_WORDS and not hangs:
            kept = cut
    return kept
