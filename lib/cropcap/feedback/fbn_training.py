"""Training a feedback network, on the labels that corrections give to phrases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from cropcap.captioning.phrases import Phrases, Words, words_of
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.core.devices import pick_device, sent_to
from cropcap.feedback.fbn import CORRECT, NOT_RELEVANT, WRONG, FeedbackNetwork, Remark
from cropcap.feedback.matcher import Matcher
from cropcap.feedback.record import MistakeType, Record, Span, phrase_spans
from cropcap.feedback.words import gone_and_new, stem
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


def classes_elsewhere(caption: Phrases, wrong: Words, fix: str) -> tuple[int, ...]:
    """What a correction says of another caption of its photo. The marks follow the words."""
    gone, new = gone_and_new(wrong, fix)
    stems = [set(map(stem, phrase.words)) for phrase in caption]
    return tuple(WRONG if own & gone else CORRECT if own & new else NOT_RELEVANT for own in stems)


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
    schedule: Schedule,
    job: Job,
    validate: Callable[[], float] | None = None,
) -> Curve:
    logits_of, places = _logits_of(network, train), max(len(example.caption) for example in train)
    rows = [[*e.classes, *[NO_PHRASE] * (places - len(e.classes))] for e in train]
    classes = torch.tensor(rows, device=pick_device())

    def loss(step: Step) -> Logs:
        index = sent_to(classes.device, step.sample(len(train)))
        return {"loss": cross_entropy(logits_of(index).mT, classes[index], ignore_index=NO_PHRASE)}

    return fit(network, loss, schedule, job, validate)


@torch.no_grad()
def predict(network: Network, examples: Sequence[Labelled]) -> list[list[int]]:
    """A class for each phrase of each example."""
    logits_of = _logits_of(network, examples)
    batches = torch.arange(len(examples), device=pick_device()).split(256)
    classes = torch.cat([logits_of(index).argmax(-1) for index in batches])
    return [row[: len(example.caption)] for row, example in zip(classes.tolist(), examples, strict=True)]
