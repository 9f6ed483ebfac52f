"""Training and scoring a feedback network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from cropcap.captioning.phrases import Phrases, tokenize, words_of
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.devices import pick_device, sent_to
from cropcap.feedback.lexicon import DENIALS, is_content, stem
from cropcap.feedback.matcher import Matcher
from cropcap.feedback.network import CLASSES, CORRECT, NOT_RELEVANT, WRONG, FeedbackNetwork, Remark
from cropcap.feedback.record import MistakeType, Record, Span, phrase_spans
from cropcap.measures import Array, Measure
from cropcap.settings import Schedule
from cropcap.training import Curve, Job, Logs, Step, fit

NO_PHRASE = -100

Network = FeedbackNetwork | Matcher


@dataclass(frozen=True)
class Labelled:
    """A caption, one sentence of feedback, and what that sentence says about each phrase."""

    photo: str
    caption: Phrases
    feedback: str
    mistake_type: MistakeType | None = None
    classes: tuple[int, ...] = ()


def label_phrases(records: Sequence[Record]) -> list[Labelled]:
    examples = []
    for record in records:
        versions = record.versions()
        for i, c in enumerate(record.corrections):
            spans = c.marked, c.fixed
            examples += before_and_after(record.photo, versions[i : i + 2], spans, c.feedback, c.mistake_type)
    return examples


def before_and_after(
    photo: str, captions: Sequence[Phrases], spans: Sequence[Span], feedback: str, kind: MistakeType | None
) -> list[Labelled]:
    """Two examples per correction: before it the marked phrase is wrong, and after it the fix is correct."""
    examples = []
    for caption, (start, end), verdict in zip(captions, spans, (WRONG, CORRECT), strict=True):
        classes = [verdict if max(start, a) < min(end, b) else NOT_RELEVANT for a, b in phrase_spans(caption)]
        examples.append(Labelled(photo, caption, feedback, kind, tuple(classes)))
    return [example for example in examples if example.caption]


def _logits_of(network: Network, examples: Sequence[Labelled]) -> Callable[[Tensor], Tensor]:
    """From indices into the examples, on the device, to logits [B, P, 3]."""
    places = max(len(example.caption) for example in examples)
    longest = max(len(phrase.words) for example in examples for phrase in example.caption)
    vocabulary = Vocabulary.count((words_of(example.caption) for example in examples), 1)
    captions = vocabulary.encode([example.caption for example in examples], places, longest).to(pick_device())
    judge = network.read([Remark(e.feedback, e.mistake_type) for e in examples], vocabulary)
    return lambda index: judge(captions[index], index)


def train_network(
    network: Network,
    train: Sequence[Labelled],
    validation: Sequence[Sequence[Labelled]],
    schedule: Schedule,
    job: Job,
) -> Curve:
    """Keeps the weights with the best mean macro-F1 over the validation sets."""
    logits_of, places = _logits_of(network, train), max(len(example.caption) for example in train)
    rows = [[*e.classes, *[NO_PHRASE] * (places - len(e.classes))] for e in train]
    classes = torch.tensor(rows, device=pick_device())

    def loss(step: Step) -> Logs:
        index = sent_to(classes.device, step.sample(len(train)))
        return {"loss": cross_entropy(logits_of(index).mT, classes[index], ignore_index=NO_PHRASE)}

    def validate() -> float:
        return sum(score(predict(network, part), part)["Macro-F1"].value for part in validation) / len(
            validation
        )

    return fit(network, loss, schedule, job, validate)


@torch.no_grad()
def predict(network: Network, examples: Sequence[Labelled]) -> list[list[int]]:
    """A class for each phrase of each example."""
    logits_of = _logits_of(network, examples)
    batches = torch.arange(len(examples), device=pick_device()).split(256)
    classes = torch.cat([logits_of(index).argmax(-1) for index in batches])
    return [row[: len(example.caption)] for row, example in zip(classes.tolist(), examples, strict=True)]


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
