"""Self-critical sequence training, phrase by phrase. The reward is an argument."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from cropcap.captioning.decoding import Captioner, decode
from cropcap.captioning.evaluation import Words
from cropcap.captioning.likelihood import encode_for
from cropcap.captioning.metrics import bleu_counts, weighted_bleu, with_end
from cropcap.captioning.vocabulary import Captions, Vocabulary
from cropcap.data.cache import Rows
from cropcap.devices import pick_device
from cropcap.settings import ScstSettings
from cropcap.training import Curve, Job, Logs, Step, fit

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
    groups = [lesson.references for lesson in lessons]
    # Rare words get numbers of their own here, so that writing the unknown token matches nothing.
    vocabulary = vocabulary.extended(words for group in groups for words in group)
    references = with_end(vocabulary.encode_sentences(groups)).to(pick_device())
    quality = torch.tensor([lesson.quality for lesson in lessons], device=pick_device())

    def reward(index: Tensor, captions: Captions) -> Tensor:
        counts = bleu_counts(with_end(captions.sentences()), references[index])
        return (quality[index] * weighted_bleu(counts.float()))[:, None].expand_as(captions.labels)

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
) -> Curve:
    """With no reward, the same updates are all made by likelihood: the control for the other arms."""
    guides = encode_for(model, [lesson.guide for lesson in lessons])
    photos = torch.tensor([lesson.photo for lesson in lessons])

    def loss(step: Step) -> Logs:
        model.eval()  # with dropout, the policy that is updated would not be the one that sampled
        index = step.sample(len(lessons))
        memory, guide = model.attention.remember(maps[photos[index]]), guides[index]
        if reward is None:
            return {"loss": -model(memory, guide)[0].sum(1).mean()}
        guided = guided_places(guide, step.number // settings.anneal_steps)
        sample, _ = decode(model, memory, sample=True, prefix=(guide, guided))
        greedy, _ = decode(model, memory, prefix=(guide, guided))
        index = index.to(guided.device, non_blocking=True)
        with torch.no_grad():
            sample_reward, greedy_reward = reward(index, sample), reward(index, greedy)
        return {
            "loss": self_critical_loss(model(memory, sample)[0], sample_reward, greedy_reward, guided),
            "sampled reward": sample_reward[:, 0].mean(),
            "greedy reward": greedy_reward[:, 0].mean(),
        }

    return fit(model, loss, settings.train, job, validate)
