"""A run's simulated feedback, and the feedback network that learns from it."""

import random
from collections.abc import Sequence

from cropcap.captioning.decoding import Captioner, write_captions
from cropcap.captioning.scst import Lesson
from cropcap.core.errors import CropcapError
from cropcap.core.overrides import overridden
from cropcap.data.examples import Captioned
from cropcap.experiments.captioning.evaluation import reference_words
from cropcap.experiments.captioning.stages import caption_maps, trained_captioner, training_parts
from cropcap.experiments.feedback.fbn_examples import carried_over, mirrored
from cropcap.experiments.feedback.fbn_scores import validator
from cropcap.experiments.simulated_teacher.reviews import review
from cropcap.experiments.simulated_teacher.wordings import TRAINING_WORDS, Split
from cropcap.experiments.sources import captioned_photos
from cropcap.feedback.fbn import FeedbackNetwork
from cropcap.feedback.fbn_training import Labelled, label_phrases, train_network
from cropcap.feedback.record import Record
from cropcap.runs import Run, Trained
from cropcap.training import Curve, Job

SAMPLES = 4  # of each held-out photo, that the feedback on its greedy caption is held against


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


def criticised_first(records: Sequence[Record], count: int) -> list[int]:
    """The places of `count` records. Those without a correction only make up the number."""
    return sorted(range(len(records)), key=lambda photo: not records[photo].corrections)[:count]


def focused_photos(run: Run) -> list[int]:
    """Where the few photos that focused arms train on are, among those set aside."""
    return criticised_first(feedback_records(run), run.profile.focus.photos)


def focus_on(photos: Sequence[int], lessons: Sequence[Lesson]) -> list[Lesson]:
    wanted = set(photos)
    return [lesson for lesson in lessons if lesson.photo in wanted]


def labelled_phrases(run: Run) -> dict[str, list[Labelled]]:
    """The FBN's examples, split 80/10/10 by photo. They all come from the captioner's training split.

    As a reward the FBN reads sampled captions, so the teacher reviews those as well as greedy ones. For
    training it also reviews each photo's caption against the next photo, a rich source of wrong words.
    Validation and test captions are reviewed twice: in training's wordings, and in ones kept from it.
    "Carried over" is feedback held against other captions of its photo: on held-out photos, against samples.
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
            others = sampled + greedy
            borrowed = settings.borrowed if split == "train" else settings.borrowed_held_out
            for shift in range(1, borrowed + 1):
                pairs += zip(greedy, part[shift:], strict=False)
                others += sampled[: max(0, len(part) - shift)]
            records = [review(*pair, seed) for pair in pairs]
            examples[split], both = label_phrases(records), list(zip(records, others, strict=True))
            if split == "train":
                rng = random.Random(seed)
                examples["train, mirrored"] = [e for pair in both for e in mirrored(*pair, rng)]
            else:
                samples = write_captions(model, caption_maps(run, SAMPLES * part), sample=True)
                both = list(zip(SAMPLES * records[: len(part)], samples, strict=True))
                examples[f"{split}, new wordings"] = label_phrases([review(*p, seed, split) for p in pairs])
            examples[f"{split}, carried over"] = [e for pair in both for e in carried_over(*pair)]
            if not examples[split]:
                raise CropcapError(
                    f"The simulated teacher found no mistakes in the FBN's {split} photos. It compares a "
                    "photo's captions with one another, so give each photo several, or use more photos."
                )
        return examples

    return run.once("labelled phrases", make)


def trained_network(run: Run, stage: str = "fbn", changes: Sequence[str] = ()) -> Trained[FeedbackNetwork]:
    captioner, settings = trained_captioner(run), overridden(run.profile.fbn, changes)
    train = captioned_photos(run).train
    vocabulary = captioner.model.vocabulary.extended([TRAINING_WORDS])
    vocabulary = vocabulary.extended(
        (words for group in reference_words(train) for words in group), min_count=3
    )

    def train_model(network: FeedbackNetwork, job: Job) -> Curve:
        examples = labelled_phrases(run)
        everything = examples["train"] + examples["train, carried over"] + examples["train, mirrored"]
        held_out = [examples["validation"] + examples["validation, carried over"]]
        return train_network(network, everything, settings.train, job, validator(network, held_out))

    return run.load_or_train(
        stage,
        notebook="05",
        code=trained_network,
        settings={"fbn": settings, "reviews": run.profile.reviews, "vocabulary": vocabulary.words},
        data=train,
        upstream=[captioner],
        build=lambda: FeedbackNetwork(vocabulary, settings),
        train=train_model,
    )
