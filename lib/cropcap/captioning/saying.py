"""From photos' maps to what a user is told: greedy captions without flaws or unsure endings."""

import re
from typing import NamedTuple

import torch
from torch import Tensor

from cropcap.captioning.confidence import Confidence, clues_of, sure_phrases
from cropcap.captioning.decoding import decode
from cropcap.captioning.flaws import NEEDS_MORE
from cropcap.captioning.grounded import GroundedCaptioner
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.phrases import Phrase, Phrases


class Said(NamedTuple):
    phrases: Phrases
    confidences: tuple[float, ...] = ()  # one for each phrase, if the captioner has them


@torch.no_grad()
def say(model: PhraseCaptioner, confidence: Confidence | None, maps: Tensor) -> list[Said]:
    memory = model.attention.remember(maps)
    captions, _ = decode(model, memory, proper=True, may_wait=True)
    written = model.vocabulary.decode(captions)
    if confidence is None or not isinstance(model, GroundedCaptioner):
        return list(map(Said, written))
    rated = zip(written, confidence(clues_of(model, memory, captions)).tolist(), strict=True)
    tidy = [without_repeats(Said(phrases, tuple(values[: len(phrases)]))) for phrases, values in rated]
    cuts = [(said, sure_phrases(*said)) for said in tidy]
    return [Said(said.phrases[:kept], said.confidences[:kept]) for said, kept in cuts]


def without_repeats(said: Said) -> Said:
    """A word that is very like the photo tends to come twice: "a moon moon", "a lake with a lake"."""
    kept: list[tuple[Phrase, float]] = []
    dropped = False
    for (label, words), value in zip(*said, strict=True):
        earlier = {word.removesuffix("s") for phrase, _ in kept for word in phrase.words}
        if words[0] != "of":  # which goes or stays with the phrase before it
            dropped = label in ("PP", "CP") and words[-1].removesuffix("s") in earlier - NEEDS_MORE
        if not dropped:
            text = re.sub(r"(?<!\S)(\S+)(?: (?:and )?\1(?!\S))+", r"\1", " ".join(words))
            text = re.sub(r"(?<!\S)a (?=[aio]|e[^u])", "an ", text)
            kept.append((Phrase(label, tuple(text.split())), value))
    return Said(*zip(*kept, strict=True))
