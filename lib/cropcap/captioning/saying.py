"""From photos' maps to what a user is told: captions without flaws or unsure endings."""

from typing import NamedTuple

import torch
from torch import Tensor

from cropcap.captioning.confidence import Confidence, clues_of, sure_phrases
from cropcap.captioning.decoding import decode
from cropcap.captioning.grounded import GroundedCaptioner
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.phrases import Phrase, Phrases, with_right_articles
from cropcap.captioning.wording import best_captions


class Said(NamedTuple):
    phrases: Phrases
    confidences: tuple[float, ...] = ()  # one for each phrase, if the captioner has them


@torch.no_grad()
def say(model: PhraseCaptioner, confidence: Confidence | None, maps: Tensor) -> list[Said]:
    """A captioner without a confidence is greedy, as it was when runs were taught with release 0.2.0."""
    memory = model.attention.remember(maps)
    if confidence is None or not isinstance(model, GroundedCaptioner):
        return list(map(Said, model.vocabulary.decode(decode(model, memory, proper=True, may_wait=True)[0])))
    captions = best_captions(model, memory)
    confidences = confidence(clues_of(model, memory, captions)).tolist()
    return list(map(_finished, model.vocabulary.decode(captions), confidences))


def _finished(caption: Phrases, confidences: list[float]) -> Said:
    kept = sure_phrases(caption, confidences)
    phrases = tuple(Phrase(label, with_right_articles(words)) for label, words in caption[:kept])
    return Said(phrases, tuple(confidences[:kept]))
