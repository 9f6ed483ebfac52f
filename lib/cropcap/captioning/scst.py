"""Self-critical sequence training, phrase by phrase. The reward is an argument."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from cropcap.captioning.anchor import Anchor
from cropcap.captioning.decoding import Captioner, decode
from cropcap.captioning.layers import Memory
from cropcap.captioning.likelihood import encode_for
from cropcap.captioning.metrics import CiderD, bleu_counts, weighted_bleu, with_end
from cropcap.captioning.phrases import Words
from cropcap.captioning.vocabulary import Captions, Vocabulary
from cropcap.core.devices import pick_device, sent_to
from cropcap.core.errors import CropcapError
from cropcap.data.cache import Rows
from cropcap.settings import ScstSettings
from cropcap.training import Curve, Job, Logs, Step, check_shape, fit

Reward = Callable[[Tensor, Captions], Tensor]  # lesson indices [B], captions -> a reward per place [B, P]


@dataclass(frozen=True)
class Lesson:
    """One training example."""

    photo: int  # its row in the maps
    guide: Words  # the caption whose first phrases are learned by likelihood
    references: Sequence[Words]  # what the sentence reward compares with
    quality: float = 1.0  # beta: how far the references can be trusted


def lessons_from(references: Sequence[Sequence[Words]]) -> list[Lesson]:
    """Each of a photo's captions takes a turn as the guide."""
    return [Lesson(photo, guide, group) for photo, group in enumerate(references) for guide in group]


def sentence_reward(vocabulary: Vocabulary, lessons: Sequence[Lesson]) -> Reward:
    """r = beta * sum of lambda_n * BLEU_n, the same for every phrase of a caption."""
    references, rows = _references(vocabulary, lessons)
    return _reward(lambda *pair: weighted_bleu(bleu_counts(*pair).float()), references, rows, lessons)


def cider_reward(vocabulary: Vocabulary, lessons: Sequence[Lesson]) -> Reward:
    """r = beta * CIDEr-D. An n-gram's rarity is counted over the lessons' photos."""
    references, rows = _references(vocabulary, lessons)
    one_for_each_photo = list({lesson.photo: row for row, lesson in enumerate(lessons)}.values())
    return _reward(CiderD(references[rows[one_for_each_photo]]), references, rows, lessons)


SENTENCE_REWARDS = {"bleu": sentence_reward, "cider": cider_reward}


def _references(vocabulary: Vocabulary, lessons: Sequence[Lesson]) -> tuple[Tensor, Tensor]:
    """The different groups of references [G, R, L], and each lesson's row among them."""
    groups: dict[tuple[Words, ...], int] = {}
    rows = [groups.setdefault(tuple(map(tuple, lesson.references)), len(groups)) for lesson in lessons]
    # Rare words get numbers of their own here, so that writing the unknown token matches nothing.
    vocabulary = vocabulary.extended(words for group in groups for words in group)
    references = with_end(vocabulary.encode_sentences(list(groups)))
    return references.to(pick_device()), torch.tensor(rows, device=pick_device())


def _reward(
    metric: Callable[[Tensor, Tensor], Tensor], references: Tensor, rows: Tensor, lessons: Sequence[Lesson]
) -> Reward:
    quality = torch.tensor([lesson.quality for lesson in lessons], device=pick_device())

    def reward(index: Tensor, captions: Captions) -> Tensor:
        scores = metric(with_end(captions.sentences()), references[rows[index]])
        return (quality[index] * scores)[:, None].expand_as(captions.labels)

    return reward


def guided_places(guides: Captions, free_phrases: int) -> Tensor:
    """[B]: how many places are copied from each guide when its last `free_phrases` are left to the policy."""
    phrases = guides.has_phrase.sum(1)
    return (phrases - free_phrases).clamp(min=0) if free_phrases else phrases + 1  # + 1: stopping too


def self_critical_loss(log_probs: Tensor, sampled: Tensor, greedy: Tensor, guided: Tensor) -> Tensor:
    """Likelihood on the guided places, and the policy gradient on the rest.

    log_probs and both rewards are [B, P], and guided is [B]. Phrases pair by position: the sample's third
    phrase is measured against the reward at the greedy caption's third place, phrase or no phrase.
    """
    is_guided = torch.arange(log_probs.shape[1], device=guided.device) < guided[:, None]
    return -(torch.where(is_guided, 1.0, sampled - greedy) * log_probs).sum(1).mean()


def train_scst(
    model: Captioner,
    maps: Rows,
    lessons: Sequence[Lesson],
    reward: Reward | None,
    settings: ScstSettings,
    job: Job,
    validate: Callable[[], float] | None = None,
    anchor: Anchor | None = None,
) -> Curve:
    """With no reward, the same updates are all made by likelihood: the control for the other arms."""
    if settings.baseline == "mean" and settings.samples == 1:
        raise CropcapError("One sample is its own mean, and would teach nothing. Draw two or more.")
    guides = encode_for(model, [lesson.guide for lesson in lessons])
    photos = torch.tensor([lesson.photo for lesson in lessons])

    def self_critical(step: Step) -> Logs:
        model.eval()  # with dropout, the policy that is updated would not be the one that sampled
        index = step.sample(len(lessons))
        memory, guide = model.attention.remember(maps[photos[index]]), guides[index]
        if reward is None:
            return {"loss": -model(memory, guide)[0].sum(1).mean()}
        free = step.number // settings.anneal_steps if settings.anneal_steps else model.max_phrases
        guided = guided_places(guide, free)
        index = sent_to(guided.device, index)
        rows = torch.arange(len(index) * settings.samples, device=index.device) // settings.samples
        repeated = Memory(*(part.detach()[rows] for part in memory))
        sample, _ = decode(model, repeated, sample=True, prefix=(guide[rows], guided[rows]))
        with torch.no_grad():
            sample_reward = reward(index[rows], sample)
            check_shape(
                sample_reward, sample.labels.shape, "A reward returns [B, P], a number for each phrase"
            )
            if settings.baseline == "greedy":
                baseline = reward(index, decode(model, memory, prefix=(guide, guided))[0])
            else:
                baseline = sample_reward.unflatten(0, (-1, settings.samples)).mean(1)
        return {
            "loss": self_critical_loss(model(memory, sample)[0], sample_reward, baseline[rows], guided[rows]),
            "sampled reward": sample_reward[:, 0].mean(),
        }

    def loss(step: Step) -> Logs:
        logs = self_critical(step)
        if anchor:
            logs["KL"] = anchor(settings.held)
            logs["loss"] = logs["loss"] + settings.kl_weight * logs["KL"]
        return logs

    return fit(model, loss, settings.train, job, validate)
