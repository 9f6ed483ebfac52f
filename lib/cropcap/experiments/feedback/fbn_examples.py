"""Examples beyond the paper's, without which its feedback network does not learn to read."""

import random
from collections.abc import Iterator
from dataclasses import replace

from cropcap.captioning.phrases import Phrases, Words, words_of
from cropcap.experiments.simulated_teacher.wordings import explain
from cropcap.feedback.fbn import CORRECT, NOT_RELEVANT, WRONG
from cropcap.feedback.fbn_training import Labelled, before_and_after, classes_elsewhere
from cropcap.feedback.record import Correction, MistakeType, Record

_OPPOSITE = {CORRECT: WRONG, WRONG: CORRECT, NOT_RELEVANT: NOT_RELEVANT}


def _about_the_photo(record: Record) -> Iterator[tuple[Correction, Words, list[Phrases]]]:
    """Each correction but those of grammar, with its wrong words and the caption before and after."""
    versions = record.versions()
    for i, c in enumerate(record.corrections):
        if c.mistake_type is not MistakeType.GRAMMAR:
            yield c, words_of(versions[i])[slice(*c.marked)], versions[i : i + 2]


def carried_over(record: Record, other: Phrases) -> list[Labelled]:
    """The feedback, held against another caption of the same photo. As a reward, that is all the FBN does."""
    return [
        Labelled(record.photo, other, c.feedback, c.mistake_type, classes_elsewhere(other, wrong, c.fix))
        for c, wrong, _ in _about_the_photo(record)
    ]


def mirrored(record: Record, other: Phrases, rng: random.Random) -> list[Labelled]:
    """Each correction in new words, both ways round, so that no word is more often wrong than right."""
    examples = []
    for c, wrong, captions in _about_the_photo(record):
        marked = before_and_after(record.photo, captions, (c.marked, c.fixed), c.feedback, c.mistake_type)
        carried = Labelled(record.photo, other, "", c.mistake_type, classes_elsewhere(other, wrong, c.fix))
        for example in (*marked, carried):
            pair, opposite = (" ".join(wrong), c.fix), tuple(_OPPOSITE[kind] for kind in example.classes)
            for (untrue, true), classes in ((pair, example.classes), (pair[::-1], opposite)):
                _, feedback = explain(untrue, true, "", c.mistake_type, rng)
                examples.append(replace(example, feedback=feedback, classes=classes))
    return examples
