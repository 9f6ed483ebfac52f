"""Further training of the captioner as an arm. Whatever an experiment varies is a field of `ScstArm`.

A study's seeds share the first seed's captioner, feedback and feedback network, and differ in what follows.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from cropcap.captioning.anchor import anchored
from cropcap.captioning.decoding import Captioner, write_captions
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.phrases import Phrases, tokenize, words_of
from cropcap.captioning.scst import SENTENCE_REWARDS, Lesson, Reward, lessons_from, train_scst
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.core.overrides import overridden
from cropcap.experiments.captioning.arms import commonest_captions
from cropcap.experiments.captioning.evaluation import reference_words, score_phrased
from cropcap.experiments.captioning.stages import caption_maps, trained_captioner, training_parts
from cropcap.experiments.comparisons import Arm, variant_stage
from cropcap.experiments.feedback.mistake_rates import share_remaining, wrong_objects
from cropcap.experiments.feedback.stages import feedback_records, focus_on, focused_photos
from cropcap.experiments.measures import Row
from cropcap.experiments.sources import captioned_photos
from cropcap.feedback.record import QUALITY, Record
from cropcap.feedback.rewards import feedback_reward, with_feedback
from cropcap.runs import Run, Trained
from cropcap.settings import ScstSettings
from cropcap.training import Curve, Job

REMAINING, WRONG_OBJECTS = "Criticised mistakes left", "Wrong objects"


def every_caption(run: Run) -> list[Lesson]:
    return lessons_from(reference_words(training_parts(run)[1]))


def one_caption(run: Run, second: int = 0) -> list[Lesson]:
    """The first `second` of the focused photos get a second."""
    groups, lucky = reference_words(training_parts(run)[1]), focused_photos(run)[:second]
    return [Lesson(photo, group[0], group[: 1 + (photo in lucky)]) for photo, group in enumerate(groups)]


def corrections(run: Run) -> list[Lesson]:
    corrected = [(words_of(record.versions()[-1]), record.final_rating) for record in feedback_records(run)]
    return [
        Lesson(photo, words, [words], QUALITY[rating])
        for photo, (words, rating) in enumerate(corrected)
        if rating in QUALITY
    ]


def captions_and_corrections(run: Run) -> list[Lesson]:
    return every_caption(run) + corrections(run)


def shuffled_records(run: Run) -> list[Record]:
    """Each focused photo gets the feedback of the one before it. They are in a random order."""
    records, photos = feedback_records(run), focused_photos(run)
    before = dict(zip(photos[1:] + photos[:1], photos, strict=True))
    return [records[before.get(photo, photo)] for photo in range(len(records))]


def first_corrections(run: Run, count: int) -> list[Record]:
    """One correction for each of the first `count` focused photos, and no other feedback."""
    told = focused_photos(run)[:count]
    return [
        replace(record, corrections=record.corrections[: photo in told])
        for photo, record in enumerate(feedback_records(run))
    ]


def train_further(
    run: Run,
    model: Captioner,
    lessons: Sequence[Lesson],
    reward: Reward | None,
    settings: ScstSettings,
    job: Job,
) -> Curve:
    """On the photos set aside, anchored on those that the captioner learned from."""
    (learned, set_aside), anchor = training_parts(run), None
    if settings.kl_weight:
        assert isinstance(model, PhraseCaptioner)
        anchor = anchored(model, caption_maps(run, learned), [tokenize(e.captions[0]) for e in learned])
    return train_scst(model, caption_maps(run, set_aside), lessons, reward, settings, job, anchor=anchor)


@dataclass(frozen=True)
class ScstArm:
    """With no arguments, RL without feedback. All start from one captioner, on the photos set aside."""

    reward: Callable[[Vocabulary, Sequence[Lesson]], Reward] | None = None  # in place of the sentence reward
    lessons: Callable[[Run], list[Lesson]] = every_caption
    network: Callable[[Run], Trained[Any]] | None = None  # adds the reward that it reads from the feedback
    records: Callable[[Run], list[Record]] = feedback_records  # that feedback, for each photo set aside
    by_likelihood: bool = False  # the same updates with no reward at all
    focused: bool = False  # on a few criticised photos alone, with the settings of `focus`
    changes: Sequence[str] = ()  # to its settings, such as "feedback_weight=1"
    stage: str = ""  # the checkpoint's name, for the project's own variants

    def trained(self, run: Run) -> Trained[Captioner]:
        shared, focus = run.first_seed, run.profile.focus
        settings = overridden(focus.scst if self.focused else run.profile.scst, self.changes)
        start, networks = trained_captioner(shared), [self.network(shared)] if self.network else []

        def train_model(model: Captioner, job: Job) -> Curve:
            lessons = self.lessons(shared)
            lessons = focus_on(focused_photos(shared), lessons) if self.focused else lessons
            reward = (self.reward or SENTENCE_REWARDS[settings.metric])(model.vocabulary, lessons)
            for network in networks:
                records = self.records(shared)
                said = feedback_reward(network.model, model.vocabulary, [records[x.photo] for x in lessons])
                reward = with_feedback(reward, said, settings.feedback_weight)
            return train_further(run, model, lessons, None if self.by_likelihood else reward, settings, job)

        variant = self.reward, self.lessons, self.network, self.records, self.by_likelihood, self.focused
        stage = "rl" if replace(self, stage="") == ScstArm() else "" if self.reward else self.stage
        return run.load_or_train(
            stage or variant_stage("scst", variant, self.changes),
            notebook=None,
            code=[ScstArm.trained, variant],
            settings={"focus": replace(focus, scst=settings)} if self.focused else {"scst": settings},
            data=training_parts(run),
            upstream=[start, *networks],
            build=lambda: deepcopy(start.model),
            train=train_model,
        )

    def __call__(self, run: Run) -> dict[str, Row]:
        return after_training(self.trained, self.focused)(run)


def starting_captioner(run: Run) -> Trained[Captioner]:
    return trained_captioner(run.first_seed)


def after_training(captioner: Callable[[Run], Trained[Any]], focused: bool = False) -> Arm:
    """Greedy captions of the test photos, which the teacher never saw, and of those that it reviewed."""

    def arm(run: Run) -> dict[str, Row]:
        model, set_aside, records = (
            captioner(run).model,
            training_parts(run)[1],
            feedback_records(run.first_seed),
        )
        photos = focused_photos(run.first_seed) if focused else range(len(records))
        parts = captioned_photos(run).test, [set_aside[photo] for photo in photos]
        unseen, reviewed = (write_captions(model, caption_maps(run, part)) for part in parts)
        left = share_remaining([records[photo] for photo in photos], reviewed)
        if focused:
            return {"focused mistakes": {REMAINING: left}, "focused captions": _on_test_photos(run, unseen)}
        return {"captions": _on_test_photos(run, unseen), "mistakes": {REMAINING: left}}

    return arm


def commonest_arm(run: Run) -> dict[str, Row]:
    return {"captions": _on_test_photos(run, commonest_captions(run))}


def _on_test_photos(run: Run, captions: list[Phrases]) -> Row:
    test = captioned_photos(run).test
    return score_phrased(captions, test) | {WRONG_OBJECTS: wrong_objects(captions, test)}
