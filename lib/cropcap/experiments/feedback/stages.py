"""The feedback network of a run, and the captioners trained on from likelihood with and without it."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from cropcap.captioning.decoding import Captioner, write_captions
from cropcap.captioning.phrases import words_of
from cropcap.captioning.scst import SENTENCE_REWARDS, Lesson, lessons_from, train_scst
from cropcap.core.errors import CropcapError
from cropcap.data.examples import Captioned
from cropcap.experiments.captioning.evaluation import reference_words
from cropcap.experiments.captioning.stages import caption_maps, trained_captioner, training_parts
from cropcap.experiments.feedback.fbn_scores import validator
from cropcap.experiments.simulated_teacher.reviews import review
from cropcap.experiments.simulated_teacher.wordings import TRAINING_WORDS, Split
from cropcap.experiments.sources import captioned_photos
from cropcap.feedback.fbn import FeedbackNetwork
from cropcap.feedback.fbn_training import Labelled, label_phrases, train_network
from cropcap.feedback.record import QUALITY, Record
from cropcap.feedback.rewards import feedback_reward, with_feedback
from cropcap.runs import Run, Trained
from cropcap.training import Curve, Job

NETWORKS: dict[str, dict[str, Any]] = {  # how each differs from the profile's settings
    "fbn": {},
    "fbn_without_mistake_type": {"use_mistake_type": False},
    "fbn_without_feedback": {"use_feedback": False},
}
ARMS = {
    "likelihood": "Likelihood alone",
    "likelihood_corrections": "Likelihood with corrections",
    "rl": "RL without feedback",
    "rl_feedback": "RL with feedback",
    "rl_one_caption": "RL on one caption a photo",
    "rl_corrections": "RL on corrections alone",
    "rl_corrections_feedback": "RL on corrections, with feedback",
}
STUDY_ARMS = {
    "rl_shuffled_feedback": "RL with other photos' feedback",
    "rl_matched_feedback": "RL with feedback, improved FBN",
}


def reviewed(run: Run, model: Captioner, examples: Sequence[Captioned], sample: bool = False) -> list[Record]:
    """The simulated teacher's record for the model's caption of each photo."""
    captions = write_captions(model, caption_maps(run, examples), sample=sample)
    return [
        review(caption, example, run.profile.seed)
        for caption, example in zip(captions, examples, strict=True)
    ]


def feedback_records(run: Run) -> list[Record]:
    """Feedback on the greedy captions of the photos that likelihood training never saw."""
    return run.once("records", lambda: reviewed(run, trained_captioner(run).model, training_parts(run)[1]))


def labelled_phrases(run: Run) -> dict[str, list[Labelled]]:
    """The FBN's examples, split 80/10/10 by photo. They all come from the captioner's training split.

    As a reward the FBN reads sampled captions, so the teacher reviews those as well as greedy ones. For
    training it also reviews each photo's caption against the next photo, a rich source of wrong words.
    Validation and test captions are reviewed twice: in training's wordings, and in ones kept from it.
    """

    def make() -> dict[str, list[Labelled]]:
        model, settings = trained_captioner(run).model, run.profile.reviews
        photos = captioned_photos(run).train[: settings.photos]
        tenth = max(1, len(photos) // 10)
        examples: dict[str, list[Labelled]] = {}
        parts: dict[Split, list[Captioned]] = {
            "validation": photos[:tenth],
            "test": photos[tenth : 2 * tenth],
            "train": photos[2 * tenth :],
        }
        for split, part in parts.items():
            maps, seed = caption_maps(run, part), run.profile.seed
            greedy, sampled = (write_captions(model, maps, sample=sample) for sample in (False, True))
            pairs = list(zip(greedy + sampled, 2 * part, strict=True))
            borrowed = settings.borrowed if split == "train" else settings.borrowed_held_out
            for shift in range(1, borrowed + 1):
                pairs += zip(greedy, part[shift:], strict=False)
            examples[split] = label_phrases([review(*pair, seed) for pair in pairs])
            if split != "train":
                examples[f"{split}, new wordings"] = label_phrases([review(*p, seed, split) for p in pairs])
            if not examples[split]:
                raise CropcapError(
                    f"The teacher found no mistakes in the FBN's {split} photos. Use more photos."
                )
        return examples

    return run.once("labelled phrases", make)


def trained_network(run: Run, variant: str = "fbn") -> Trained[FeedbackNetwork]:
    captioner, settings = trained_captioner(run), replace(run.profile.fbn, **NETWORKS[variant])
    train = captioned_photos(run).train
    vocabulary = captioner.model.vocabulary.extended([TRAINING_WORDS])
    vocabulary = vocabulary.extended(
        (words for group in reference_words(train) for words in group), min_count=3
    )

    def train_model(network: FeedbackNetwork, job: Job) -> Curve:
        examples = labelled_phrases(run)
        return train_network(
            network, examples["train"], settings.train, job, validator(network, [examples["validation"]])
        )

    return run.load_or_train(
        variant,
        notebook="05",
        code=trained_network,
        settings={"fbn": settings, "reviews": run.profile.reviews, "vocabulary": vocabulary.words},
        data=train,
        upstream=[captioner],
        build=lambda: FeedbackNetwork(vocabulary, settings),
        train=train_model,
    )


def arm_lessons(run: Run, arm: str) -> list[Lesson]:
    references = reference_words(training_parts(run)[1])
    if arm == "rl_one_caption":
        return lessons_from([group[:1] for group in references])
    if "corrections" not in arm:
        return lessons_from(references)
    corrected = [(words_of(record.versions()[-1]), record.final_rating) for record in feedback_records(run)]
    lessons = [
        Lesson(photo, words, [words], QUALITY[rating])
        for photo, (words, rating) in enumerate(corrected)
        if rating in QUALITY
    ]
    return lessons_from(references) + lessons if arm == "likelihood_corrections" else lessons


def trained_arm(run: Run, arm: str, network: Trained[Any] | None = None) -> Trained[Captioner]:
    """Every arm starts from one captioner, and makes as many updates on the feedback photos.

    `network` takes the place of the paper's FBN.
    """
    if arm not in ARMS | STUDY_ARMS:
        raise CropcapError(f"Unknown arm {arm!r}. Choose from: {', '.join(ARMS | STUDY_ARMS)}.")
    settings, start = run.profile.scst, trained_captioner(run)
    networks = [network or trained_network(run)] if arm.endswith("_feedback") else []
    photos = training_parts(run)[1]

    def train_model(model: Captioner, job: Job) -> Curve:
        lessons = arm_lessons(run, arm)
        reward = (
            None
            if arm.startswith("likelihood")
            else SENTENCE_REWARDS[settings.metric](model.vocabulary, lessons)
        )
        if reward and networks:
            shift = "shuffled" in arm  # the photos are in a random order, so the one before is any other
            theirs = [feedback_records(run)[lesson.photo - shift] for lesson in lessons]
            feedback = feedback_reward(networks[0].model, model.vocabulary, theirs)
            reward = with_feedback(reward, feedback, settings.feedback_weight)
        return train_scst(model, caption_maps(run, photos), lessons, reward, settings, job)

    return run.load_or_train(
        arm,
        notebook="06",
        code=trained_arm,
        settings={"scst": settings},
        data=photos,
        upstream=[start, *networks],
        build=lambda: deepcopy(start.model),
        train=train_model,
    )
