"""Training a captioner by maximum likelihood."""

from collections.abc import Callable, Sequence
from itertools import cycle, islice

import torch
from torch import Tensor

from cropcap.captioning.decoding import Captioner
from cropcap.captioning.phrases import Words
from cropcap.captioning.vocabulary import PAD, Captions
from cropcap.core.devices import pick_device
from cropcap.data.cache import Rows
from cropcap.settings import Schedule
from cropcap.training import Curve, Job, Logs, Step, fit

CAPTIONS_PER_PHOTO = 5


def encode_for(model: Captioner, sentences: Sequence[Words]) -> Captions:
    phrased = [model.split(words) for words in sentences]
    return model.vocabulary.encode(phrased, model.max_phrases, model.max_words).to(pick_device())


def _loss(model: Captioner, maps: Tensor, captions: Captions) -> Logs:
    log_probs, _ = model(model.attention.remember(maps), captions)
    return {"loss": -log_probs.sum() / (captions.words != PAD).sum()}


def train_likelihood(
    model: Captioner,
    maps: Rows,
    references: Sequence[Sequence[Words]],
    schedule: Schedule,
    job: Job,
    validate: Callable[[], float] | None = None,
) -> Curve:
    """A batch takes each photo with five captions, which share the work done on its map."""
    per_photo = min(CAPTIONS_PER_PHOTO, max(map(len, references)))
    captions = encode_for(model, [words for group in references for words in islice(cycle(group), per_photo)])

    def loss(step: Step) -> Logs:
        index = step.sample(len(maps))
        batch = captions[(per_photo * index[:, None] + torch.arange(per_photo)).flatten()]
        return _loss(model, maps[index], batch)

    return fit(model, loss, schedule, job, validate)


def train_on_pairs(
    model: Captioner,
    maps_of: Callable[[Tensor], Tensor],
    sentences: Sequence[Words],
    order: Tensor,
    schedule: Schedule,
    job: Job,
    validate: Callable[[], float] | None = None,
) -> Curve:
    """One map for each caption. `order` numbers the sentences of an epoch, as `maps_of` takes them."""
    captions = encode_for(model, sentences)

    def loss(step: Step) -> Logs:
        index = order[step.sample(len(order))].sort().values
        return _loss(model, maps_of(index), captions[index])

    return fit(model, loss, schedule, job, validate)
