"""Teaching a captioner from a few corrections, with no reference captions and no data set at hand.

A reward can only reinforce what the model samples, and it never samples a word that it does not know. So
the corrected captions are learned directly, while a KL term holds the rest of the model in place.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor

from cropcap.captioning.anchor import drift
from cropcap.captioning.decoding import decode
from cropcap.captioning.hierarchical import Choices, PhraseCaptioner
from cropcap.captioning.likelihood import encode_for
from cropcap.captioning.phrases import words_of
from cropcap.captioning.rehearsal import Rehearsal
from cropcap.captioning.scst import self_critical_loss
from cropcap.captioning.vocabulary import UNKNOWN, Captions, Vocabulary
from cropcap.core.devices import sent_to
from cropcap.data.cache import Rows
from cropcap.feedback.fbn_training import Network
from cropcap.feedback.record import QUALITY, Record
from cropcap.feedback.rewards import feedback_reward
from cropcap.settings import TeachSettings
from cropcap.training import Curve, Job, Logs, Step, fit

NEW_WORD_BIAS = -4.0


def is_teachable(record: Record) -> bool:
    """A bad rating with no correction says nothing about what to write in its place."""
    return bool(record.versions()[-1]) and (bool(record.corrections) or record.rating in QUALITY)


def with_words_of(model: PhraseCaptioner, records: Sequence[Record]) -> PhraseCaptioner:
    """A copy that also knows the corrections' words. Each starts as a less likely unknown token."""
    vocabulary: Vocabulary = model.vocabulary.extended(words_of(record.versions()[-1]) for record in records)
    state, added = model.state_dict(), len(vocabulary) - len(model.vocabulary)
    for name in ("word_vectors.weight", "output.output.weight", "output.output.bias"):
        if name not in state:  # one table serves as both
            continue
        rows = state[name][UNKNOWN].expand(added, *state[name].shape[1:])
        state[name] = torch.cat([state[name], rows + NEW_WORD_BIAS * name.endswith("bias")])
    grown = type(model)(vocabulary, model.channels, model.settings)
    grown.load_state_dict(state)
    return grown.to(model.word_vectors.weight.device).eval()


def schedule_for(settings: TeachSettings, records: int) -> TeachSettings:
    """More steps for more than a batch of records: by the square root, as they help one another."""
    steps = round(settings.train.steps * max(1, records / settings.train.batch) ** 0.5)
    return replace(settings, train=replace(settings.train, steps=steps))


def shortfall(choices: Choices, margin: float) -> Tensor:
    """How far the right choices are from leading their rivals by `margin`. One that does is left alone."""
    taken = choices.taken[:, None]
    lead = choices.log_probs.gather(1, taken)[:, 0] - choices.log_probs.scatter(1, taken, -1e4).amax(1)
    return ((margin - lead).relu() * choices.real).sum()


def teach(
    model: PhraseCaptioner,
    maps: Rows | Tensor,
    records: Sequence[Record],
    rehearsal: Rehearsal,
    settings: TeachSettings,
    job: Job,
    network: Network | None = None,
) -> Curve:
    """Train a model from `with_words_of`. `maps` has each record's photo. `network` adds its reward."""
    old, grid = deepcopy(model).requires_grad_(False), model.settings.grid
    targets = encode_for(model, [words_of(record.versions()[-1]) for record in records])
    reward = feedback_reward(network, model.vocabulary, records) if network else None
    torch.manual_seed(job.seed)
    with torch.no_grad():
        imagined = rehearsal.sample(settings.rehearsed, grid)
        memories = (old.attention.remember(part) for part in imagined.split(512))
        said = Captions.join([decode(old, memory, sample=True)[0] for memory in memories])

    def loss(step: Step) -> Logs:
        model.eval()  # dropout would count as a change from the old model
        index = sent_to(imagined.device, step.sample(len(records))[: len(records)])
        held = torch.randint(len(imagined), (settings.held,), device=imagined.device)
        memory = model.attention.remember(maps[index])
        lacking = [shortfall(part, settings.margin) for part in model.choices(memory, targets[index])]
        logs = {
            "corrections": torch.stack(lacking).sum() / len(index),
            "KL": drift(old, model, imagined[held], said[held]),
        }
        total = logs["corrections"] + settings.kl_weight / len(records) * logs["KL"]
        if reward:
            sample, greedy = decode(model, memory, sample=True)[0], decode(model, memory)[0]
            with torch.no_grad():
                rewards = reward(index, sample), reward(index, greedy)
            policy = self_critical_loss(model(memory, sample)[0], *rewards, torch.zeros_like(index))
            total = total + settings.feedback_weight * policy
        return logs | {"loss": total}

    return fit(model, loss, settings.train, job)
