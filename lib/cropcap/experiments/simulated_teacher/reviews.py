"""A simulated teacher. It cannot see the photo: it fills in the form from people's captions of it."""

import random
from collections.abc import Sequence

from cropcap.captioning.phrases import Phrases, chunk, sentence, tokenize, words_of
from cropcap.data.examples import Captioned
from cropcap.experiments.simulated_teacher.mistakes import Evidence, Mistake, find_mistakes, mentions, verbs
from cropcap.experiments.simulated_teacher.wordings import Split, explain
from cropcap.feedback.record import (
    QUALITY,
    Correction,
    MistakeType,
    Rating,
    Record,
    apply_fix,
)

MAX_CORRECTIONS = 4


def review(caption: Phrases, example: Captioned, seed: int = 0, wordings: Split = "train") -> Record:
    """Rate the caption, and if it has minor or major errors, correct one mistake at a time."""
    evidence = Evidence([chunk(tokenize(reference)) for reference in example.captions])
    rng = random.Random(f"{seed} {example.photo.digest} {sentence(caption)}")
    current, mistakes = caption, find_mistakes(caption, evidence)
    first_rating = rating = _rate(caption, mistakes, evidence)
    corrections: list[Correction] = []
    while mistakes and first_rating not in QUALITY and len(corrections) < MAX_CORRECTIONS:
        mistake = mistakes[0]
        wrong = " ".join(words_of(current)[slice(*mistake.marked)])
        correction_type, feedback = explain(wrong, mistake.fix, mistake.about, mistake.kind, rng, wordings)
        current = apply_fix(current, mistake.marked, mistake.fix)
        mistakes = find_mistakes(current, evidence)
        rating = _rate(current, mistakes, evidence)
        corrections.append(
            Correction(correction_type, feedback, mistake.kind, mistake.marked, mistake.fix, rating)
        )
    return Record(example.photo.digest, caption, first_rating, tuple(corrections), "simulated")


def _rate(caption: Phrases, mistakes: Sequence[Mistake], evidence: Evidence) -> Rating:
    errors = sum(mistake.kind is not MistakeType.GRAMMAR for mistake in mistakes)
    if errors:
        return Rating.MINOR_ERRORS if errors == 1 else Rating.MAJOR_ERRORS
    if mistakes:
        return Rating.GRAMMAR_ONLY
    claims = [mention.noun for mention in mentions(caption)] + [verb for _, verb in verbs(caption)]
    claims += [mention.words[i] for mention in mentions(caption) for i in mention.colours]
    return Rating.PERFECT if len(claims) > 1 and all(map(evidence.supports, claims)) else Rating.ACCEPTABLE
