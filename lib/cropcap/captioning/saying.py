"""From photos' maps to what a user is told: greedy captions without flaws or unsure endings."""

from typing import NamedTuple

import torch
from torch import Tensor

from cropcap.captioning.confidence import Confidence, clues_of, sure_phrases
from cropcap.captioning.decoding import decode
from cropcap.captioning.grounded import GroundedCaptioner
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.phrases import Phrases


class Said(NamedTuple):
    phrases: Phrases
    confidences: tuple[float, ...] = ()  # one for each phrase, if the captioner has them


@torch.no_grad()
def say(model: PhraseCaptioner, confidence: Confidence | None, maps: Tensor) -> list[Said]:
    memory = model.attention.remember(maps)
    captions, _ = decode(model, memory, proper=True, may_wait=True)  # after SCST, beams gain nothing
    written = model.vocabulary.decode(captions)
    if confidence is None or not isinstance(model, GroundedCaptioner):
        return list(map(Said, written))
    rated = zip(written, confidence(clues_of(model, memory, captions)).tolist(), strict=True)
    cuts = [(phrases, values, sure_phrases(phrases, values)) for phrases, values in rated]
    return [Said(phrases[:kept], tuple(values[:kept])) for phrases, values, kept in cuts]
