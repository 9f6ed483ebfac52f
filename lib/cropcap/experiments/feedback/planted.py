"""A controlled test of feedback: teach the captioner a wrong word, then see whether feedback removes it.

During the cure the sentence reward leans towards the wrong word, so only the feedback knows the truth.
"""

import random
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace

from cropcap.captioning.decoding import Captioner, write_captions
from cropcap.captioning.likelihood import train_likelihood
from cropcap.captioning.phrases import Words, words_of
from cropcap.captioning.scst import lessons_from, sentence_reward
from cropcap.core.errors import CropcapError
from cropcap.data.examples import Captioned
from cropcap.experiments.captioning.evaluation import reference_words
from cropcap.experiments.captioning.stages import caption_maps, trained_captioner, training_parts
from cropcap.experiments.comparisons import Arm
from cropcap.experiments.feedback.scst_arms import train_further
from cropcap.experiments.feedback.stages import criticised_first, focus_on, reviewed, trained_network
from cropcap.experiments.measures import Measure, Row
from cropcap.experiments.sources import captioned_photos
from cropcap.feedback.rewards import feedback_reward, with_feedback
from cropcap.runs import Run, Trained
from cropcap.settings import PlantedSettings
from cropcap.training import Curve, Job


def corrupted(examples: Sequence[Captioned], settings: PlantedSettings, seed: int) -> list[list[Words]]:
    rng = random.Random(seed)

    def spoil(words: Words) -> Words:
        swap = rng.random() < settings.share
        return tuple(settings.wrong if swap and word == settings.right else word for word in words)

    return [[spoil(words) for words in group] for group in reference_words(examples)]


def affected(examples: Sequence[Captioned], settings: PlantedSettings) -> list[Captioned]:
    """The photos whose captions mostly use the right word, and never the wrong one."""
    return [
        example
        for example, group in zip(examples, reference_words(examples), strict=True)
        if sum(settings.right in words for words in group) > len(group) / 2
        and not any(settings.wrong in words for words in group)
    ]


def planted_captioner(run: Run) -> Trained[Captioner]:
    run = run.first_seed
    settings, start, train = run.profile.planted, trained_captioner(run), training_parts(run)[0]
    for word in (settings.right, settings.wrong):
        if word not in start.model.vocabulary.words:
            raise CropcapError(f"The captioner does not know {word!r}. Set planted.right and planted.wrong.")

    def train_model(model: Captioner, job: Job) -> Curve:
        references = corrupted(train, settings, job.seed)
        return train_likelihood(model, caption_maps(run, train), references, settings.plant, job)

    return run.load_or_train(
        "planted",
        notebook="06",
        code=planted_captioner,
        settings={"planted": replace(settings, cure=settings.plant, kl_weight=0.0)},  # the cure plays no part
        data=train,
        upstream=[start],
        build=lambda: deepcopy(start.model),
        train=train_model,
    )


def treated_captioner(run: Run, feedback: bool) -> Trained[Captioner]:
    """SCST on the planted captioner, with or without the feedback reward and otherwise alike."""
    settings, focus, photos = run.profile.planted, run.profile.focus, training_parts(run)[1]
    start, network = planted_captioner(run), trained_network(run.first_seed)
    scst = replace(focus.scst, train=settings.cure, kl_weight=settings.kl_weight)

    def train_model(model: Captioner, job: Job) -> Curve:
        spoiled = corrupted(photos, replace(settings, share=1.0), job.seed)
        either = [[*a, *b] for a, b in zip(reference_words(photos), spoiled, strict=True)]
        records = reviewed(run.first_seed, start.model, photos)
        lessons = lessons_from(either) + lessons_from(spoiled)[::2]
        lessons = focus_on(criticised_first(records, focus.photos), lessons)
        reward = sentence_reward(model.vocabulary, lessons)
        if feedback:
            said = feedback_reward(network.model, model.vocabulary, [records[x.photo] for x in lessons])
            reward = with_feedback(reward, said, scst.feedback_weight)
        return train_further(run, model, lessons, reward, scst, job)

    return run.load_or_train(
        "planted_rl_feedback" if feedback else "planted_rl",
        notebook="06",
        code=treated_captioner,
        settings={"planted": settings, "focus": replace(focus, scst=scst)},
        data=photos,
        upstream=[start, network],
        build=lambda: deepcopy(start.model),
        train=train_model,
    )


def word_rates(captioner: Callable[[Run], Trained[Captioner]]) -> Arm:
    """How often each word is written for the affected test photos. Saying neither is not a cure."""

    def arm(run: Run) -> dict[str, Row]:
        settings = run.profile.planted
        if not (photos := affected(captioned_photos(run).test, settings)):
            raise CropcapError(f"No held-out photo is described with {settings.right!r}. Set planted.right.")
        captions = list(map(words_of, write_captions(captioner(run).model, caption_maps(run, photos))))
        words = {"Says the wrong word": settings.wrong, "Says the right word": settings.right}
        return {"planted": {name: Measure([word in c for c in captions]) for name, word in words.items()}}

    return arm
