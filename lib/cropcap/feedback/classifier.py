"""Training and scoring the feedback network on the teacher's records."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from cropcap.captioning.phrases import Phrases, tokenize
from cropcap.captioning.vocabulary import Captions, Vocabulary
from cropcap.devices import pick_device
from cropcap.feedback.network import CLASSES, CORRECT, MISTAKE_TYPES, NOT_RELEVANT, WRONG, FeedbackNetwork
from cropcap.feedback.record import MistakeType, Record, Span, phrase_spans
from cropcap.measures import Array, Measure
from cropcap.settings import Schedule
from cropcap.training import Curve, Job, Logs, Step, fit

NO_PHRASE = -100


@dataclass(frozen=True)
class Labelled:
    """A caption, one sentence of feedback, and what that sentence says about each phrase."""

    photo: str
    caption: Phrases
    feedback: str
    mistake_type: MistakeType
    classes: tuple[int, ...]


def label_phrases(records: Sequence[Record]) -> list[Labelled]:
    """Two examples per correction: before it the marked phrase is wrong, and after it the fix is correct."""
    examples = []
    for record in records:
        versions = record.versions()
        for correction, before, after in zip(record.corrections, versions, versions[1:], strict=False):
            for caption, span, verdict in (
                (before, correction.marked, WRONG),
                (after, correction.fixed, CORRECT),
            ):
                classes = tuple(verdict if _overlap(span, s) else NOT_RELEVANT for s in phrase_spans(caption))
                examples.append(
                    Labelled(record.photo, caption, correction.feedback, correction.mistake_type, classes)
                )
    return [example for example in examples if example.caption]


def _overlap(a: Span, b: Span) -> bool:
    return max(a[0], b[0]) < min(a[1], b[1])


def _encode(vocabulary: Vocabulary, examples: Sequence[Labelled]) -> tuple[Captions, Tensor, Tensor, Tensor]:
    """The network's three inputs, and the classes [N, P]."""
    places = max(len(example.caption) for example in examples)
    longest = max(len(phrase.words) for example in examples for phrase in example.caption)
    device = pick_device()
    return (
        vocabulary.encode([example.caption for example in examples], places, longest).to(device),
        vocabulary.encode_sentences([[tokenize(example.feedback)] for example in examples]).to(device),
        torch.tensor([[MISTAKE_TYPES.index(example.mistake_type)] for example in examples], device=device),
        torch.tensor(
            [[*e.classes, *[NO_PHRASE] * (places - len(e.classes))] for e in examples], device=device
        ),
    )


def train_network(
    network: FeedbackNetwork,
    train: Sequence[Labelled],
    validation: Sequence[Labelled],
    schedule: Schedule,
    job: Job,
) -> Curve:
    captions, feedback, mistake_types, classes = _encode(network.vocabulary, train)

    def loss(step: Step) -> Logs:
        index = step.sample(len(train))
        logits = network(captions[index], feedback[index], mistake_types[index])
        return {"loss": cross_entropy(logits.flatten(0, 2), classes[index].flatten(), ignore_index=NO_PHRASE)}

    return fit(
        network,
        loss,
        schedule,
        job,
        lambda: score(predict(network, validation), validation)["Macro-F1"].value,
    )


@torch.no_grad()
def predict(network: FeedbackNetwork, examples: Sequence[Labelled]) -> list[list[int]]:
    """A class for each phrase of each example."""
    captions, feedback, mistake_types, _ = _encode(network.vocabulary, examples)
    batches = torch.arange(len(examples)).split(512)
    classes = torch.cat(
        [network(captions[i], feedback[i], mistake_types[i])[:, 0].argmax(-1) for i in batches]
    )
    return [row[: len(example.classes)] for row, example in zip(classes.tolist(), examples, strict=True)]


def majority_class(examples: Sequence[Labelled]) -> list[list[int]]:
    """The trivial baseline: feedback is about one phrase, so most are not relevant."""
    return [[NOT_RELEVANT] * len(example.classes) for example in examples]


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
