"""Further training of the captioner as an arm. Whatever an experiment varies is a field of `ScstArm`."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from cropcap.captioning.decoding import Captioner, write_captions
from cropcap.captioning.phrases import Phrases, words_of
from cropcap.captioning.scst import SENTENCE_REWARDS, Lesson, Reward, lessons_from, train_scst
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.core.overrides import overridden
from cropcap.experiments.captioning.arms import commonest_captions
from cropcap.experiments.captioning.evaluation import reference_words, score_phrased
from cropcap.experiments.captioning.stages import caption_maps, trained_captioner, training_parts
from cropcap.experiments.comparisons import Arm, variant_stage
from cropcap.experiments.feedback.mistake_rates import share_remaining, wrong_objects
from cropcap.experiments.feedback.stages import feedback_records
from cropcap.experiments.measures import Row
from cropcap.experiments.sources import captioned_photos
from cropcap.feedback.record import QUALITY
from cropcap.feedback.rewards import feedback_reward, with_feedback
from cropcap.runs import Run, Trained
from cropcap.training import Curve, Job

REMAINING, WRONG_OBJECTS = "Criticised mistakes left", "Wrong objects"


def every_caption(run: Run) -> list[Lesson]:
    return lessons_from(reference_words(training_parts(run)[1]))


def one_caption(run: Run) -> list[Lesson]:
    return lessons_from([group[:1] for group in reference_words(training_parts(run)[1])])


def corrections(run: Run) -> list[Lesson]:
    corrected = [(words_of(record.versions()[-1]), record.final_rating) for record in feedback_records(run)]
    return [
        Lesson(photo, words, [words], QUALITY[rating])
        for photo, (words, rating) in enumerate(corrected)
        if rating in QUALITY
    ]


def captions_and_corrections(run: Run) -> list[Lesson]:
    return every_caption(run) + corrections(run)


@dataclass(frozen=True)
class ScstArm:
    """With no arguments, RL without feedback. All start from one captioner, on the photos set aside."""

    reward: Callable[[Vocabulary, Sequence[Lesson]], Reward] | None = None  # in place of the sentence reward
    lessons: Callable[[Run], list[Lesson]] = every_caption
    network: Callable[[Run], Trained[Any]] | None = None  # adds the reward that it reads from the feedback
    shuffled: bool = False  # each photo gets another's feedback
    by_likelihood: bool = False  # the same updates with no reward at all
    changes: Sequence[str] = ()  # to its settings, such as "feedback_weight=1"
    stage: str = ""  # the checkpoint's name, for the project's own variants

    def trained(self, run: Run) -> Trained[Captioner]:
        settings, start = overridden(run.profile.scst, self.changes), trained_captioner(run)
        photos, networks = training_parts(run)[1], [self.network(run)] if self.network else []

        def train_model(model: Captioner, job: Job) -> Curve:
            lessons = self.lessons(run)
            reward = (self.reward or SENTENCE_REWARDS[settings.metric])(model.vocabulary, lessons)
            for network in networks:
                records = feedback_records(run)  # in a random order, so the one before is any other photo's
                theirs = [records[lesson.photo - self.shuffled] for lesson in lessons]
                reward = with_feedback(
                    reward, feedback_reward(network.model, model.vocabulary, theirs), settings.feedback_weight
                )
            maps = caption_maps(run, photos)
            return train_scst(model, maps, lessons, None if self.by_likelihood else reward, settings, job)

        variant = self.reward, self.lessons, self.network, self.shuffled, self.by_likelihood
        stage = "rl" if replace(self, stage="") == ScstArm() else "" if self.reward else self.stage
        return run.load_or_train(
            stage or variant_stage("scst", variant, self.changes),
            notebook=None,
            code=[ScstArm.trained, variant],
            settings={"scst": settings},
            data=photos,
            upstream=[start, *networks],
            build=lambda: deepcopy(start.model),
            train=train_model,
        )

    def __call__(self, run: Run) -> dict[str, Row]:
        return after_training(self.trained)(run)


def after_training(captioner: Callable[[Run], Trained[Any]]) -> Arm:
    """Greedy captions of the test photos, which the teacher never saw, and of those that it criticised."""

    def arm(run: Run) -> dict[str, Row]:
        parts, model = (captioned_photos(run).test, training_parts(run)[1]), captioner(run).model
        unseen, criticised = (write_captions(model, caption_maps(run, part)) for part in parts)
        return _on_test_photos(run, unseen) | {
            "mistakes": {REMAINING: share_remaining(feedback_records(run), criticised)}
        }

    return arm


def commonest_arm(run: Run) -> dict[str, Row]:
    return _on_test_photos(run, commonest_captions(run))


def _on_test_photos(run: Run, captions: list[Phrases]) -> dict[str, Row]:
    test = captioned_photos(run).test
    return {"captions": score_phrased(captions, test) | {WRONG_OBJECTS: wrong_objects(captions, test)}}
