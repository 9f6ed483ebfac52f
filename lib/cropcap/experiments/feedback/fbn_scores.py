"""Scoring a feedback network, beside two rules that it has to beat."""

from collections.abc import Callable, Sequence

import numpy as np

from cropcap.captioning.phrases import Phrases, tokenize
from cropcap.experiments.measures import Array, Measure
from cropcap.experiments.simulated_teacher.lexicon import DENIALS
from cropcap.feedback.fbn import CLASSES, CORRECT, NOT_RELEVANT, WRONG
from cropcap.feedback.fbn_training import Labelled, Network, predict
from cropcap.feedback.words import is_content, stem


def majority_class(examples: Sequence[Labelled]) -> list[list[int]]:
    """The trivial baseline: feedback is about one phrase, so most are not relevant."""
    return [[NOT_RELEVANT] * len(example.caption) for example in examples]


def mentioned(caption: Phrases, feedback: str) -> list[bool]:
    """Whether each phrase shares a content word with the feedback."""
    said = {stem(word) for word in tokenize(feedback) if is_content(word)}
    return [any(stem(word) in said for word in phrase.words) for phrase in caption]


def word_overlap(examples: Sequence[Labelled]) -> list[list[int]]:
    """A rule to beat: a mentioned phrase is wrong if the sentence denies anything, and correct if not."""

    def classes(example: Labelled) -> list[int]:
        denies = any(word in DENIALS or word.endswith("n't") for word in tokenize(example.feedback))
        verdict = WRONG if denies else CORRECT
        return [verdict if named else NOT_RELEVANT for named in mentioned(example.caption, example.feedback)]

    return list(map(classes, examples))


def confusions(predicted: Sequence[Sequence[int]], examples: Sequence[Labelled]) -> Array:
    """[photos, true class, predicted class]. One photo's examples are alike, so intervals resample photos."""
    photos = {photo: row for row, photo in enumerate(dict.fromkeys(example.photo for example in examples))}
    counts = np.zeros((len(photos), len(CLASSES), len(CLASSES)))
    for guesses, example in zip(predicted, examples, strict=True):
        for truth, guess in zip(example.classes, guesses, strict=True):
            counts[photos[example.photo], truth, guess] += 1
    return counts


def score(predicted: Sequence[Sequence[int]], examples: Sequence[Labelled]) -> dict[str, Measure]:
    def tallies(means: Array) -> tuple[Array, Array]:
        """For each class, its hits, and how often it is either true or predicted."""
        table = means.reshape(*means.shape[:-1], len(CLASSES), len(CLASSES))
        return table.diagonal(axis1=-2, axis2=-1), table.sum(-1) + table.sum(-2)

    def accuracy(means: Array) -> Array:
        return 100 * tallies(means)[0].sum(-1) / means.sum(-1)

    def macro_f1(means: Array) -> Array:
        hits, mentions = tallies(means)
        return (2 * hits / np.maximum(mentions, 1e-12)).mean(-1)

    counts = confusions(predicted, examples)
    return {"Accuracy": Measure(counts, accuracy), "Macro-F1": Measure(counts, macro_f1)}


def validator(network: Network, parts: Sequence[Sequence[Labelled]]) -> Callable[[], float]:
    """The mean macro-F1 over some validation sets."""
    return lambda: sum(score(predict(network, part), part)["Macro-F1"].value for part in parts) / len(parts)
