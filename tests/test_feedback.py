from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropcap.captioning.phrases import chunk, sentence, tokenize
from cropcap.data.examples import Captioned
from cropcap.data.photos import Photo
from cropcap.experiments.captioning.stages import training_parts
from cropcap.experiments.feedback import fbn_scores, stages
from cropcap.experiments.simulated_teacher.reviews import review
from cropcap.experiments.sources import captioned_photos
from cropcap.feedback import fbn_training
from cropcap.feedback.fbn import CORRECT, NOT_RELEVANT, WRONG
from cropcap.feedback.record import QUALITY, Correction, CorrectionType, MistakeType, Rating, Record

REFERENCES = (
    "A brown dog is running on the grass.",
    "A brown dog running on the grass.",
    "A dog runs on a lawn.",
    "A puppy on the grass.",
)
EXAMPLE = Captioned(Photo(Path("dog.jpg"), "digest", (4, 3)), REFERENCES, 0)
RIGHT = "a brown dog running on the grass"


def reviewed(text):
    return review(chunk(tokenize(text)), EXAMPLE)


@pytest.mark.parametrize(
    ("caption", "correction_type", "mistake_type"),
    [
        ("a brown cat running on the grass", "replace", "object"),
        ("a brown dog swimming on the grass", "replace", "action"),
        ("a black dog running on the grass", "replace", "attribute"),
        ("a brown dog running under the grass", "replace", "preposition"),
        ("two brown dogs running on the grass", "replace", "counting"),
        ("a brown dog running on the grass with a hat", "remove", "object"),
        ("a brown dog running", "missing", "object"),
    ],
)
def test_the_teacher_finds_and_fixes_each_kind_of_mistake(caption, correction_type, mistake_type):
    record = reviewed(caption)
    (correction,) = record.corrections
    assert (correction.correction_type, correction.mistake_type) == (correction_type, mistake_type)
    assert (record.rating, correction.rating) == (Rating.MINOR_ERRORS, Rating.PERFECT)
    assert sentence(record.versions()[-1]) == RIGHT
    assert record.teacher == "simulated"


@pytest.mark.parametrize("caption", [RIGHT, "a tan puppy racing across a field", "an animal on the grass"])
def test_other_words_for_the_same_thing_are_not_mistakes(caption):
    assert reviewed(caption).rating == Rating.PERFECT


@pytest.mark.parametrize(
    "caption", [f"{RIGHT} on the grass", f"{RIGHT} with a", "a dog are running on the grass"]
)
def test_grammar_alone_is_rated_but_does_not_go_to_round_two(caption):
    record = reviewed(caption)
    assert (record.rating, record.corrections) == (Rating.GRAMMAR_ONLY, ())


def test_several_mistakes_take_a_pass_each():
    record = reviewed("a black dog running on the snow on the snow")
    assert [c.mistake_type for c in record.corrections] == ["grammar", "object", "attribute"]
    assert (record.rating, record.final_rating) == (Rating.MAJOR_ERRORS, Rating.PERFECT)


@given(
    st.lists(st.sampled_from(tokenize(f"{RIGHT} two cats black is are and with of snow under")), max_size=12)
)
def test_any_caption_gets_a_whole_record(words):
    record = review(chunk(words), EXAMPLE)
    assert bool(record.corrections) == (record.rating not in QUALITY)
    for example in fbn_training.label_phrases([record]):
        assert len(example.classes) == len(example.caption)


@pytest.mark.parametrize(
    ("caption", "before", "after"),
    [
        (
            "a brown cat running on the grass",
            [WRONG, NOT_RELEVANT, NOT_RELEVANT],
            [CORRECT, NOT_RELEVANT, NOT_RELEVANT],
        ),
        ("a dog on the grass with a hat", [NOT_RELEVANT, NOT_RELEVANT, WRONG], [NOT_RELEVANT] * 2),
        ("a dog running", [NOT_RELEVANT] * 2, [NOT_RELEVANT, NOT_RELEVANT, CORRECT]),
    ],
)
def test_marks_become_phrase_labels(caption, before, after):
    assert [list(e.classes) for e in fbn_training.label_phrases([reviewed(caption)])] == [before, after]


@pytest.mark.parametrize(
    ("correction_type", "feedback", "marked", "fix", "message"),
    [
        ("replace", " ", (0, 1), "dog", "sentence of feedback"),
        ("replace", "no", (1, 1), "dog", "Mark words"),
        ("replace", "no", (0, 1), "", "Give new words"),
        ("remove", "no", (0, 1), "dog", "Give new words"),
        ("replace", "no", (1, 3), "dog", "has only 2"),
    ],
)
def test_an_incomplete_record_is_refused(correction_type, feedback, marked, fix, message):
    with pytest.raises(ValueError, match=message):
        fix = Correction(
            CorrectionType(correction_type), feedback, MistakeType.OBJECT, marked, fix, Rating.PERFECT
        )
        Record("photo", chunk(["a", "cat"]), Rating.MINOR_ERRORS, (fix,), "test")


def test_accuracy_and_macro_f1_on_paper():
    examples = fbn_training.label_phrases([reviewed("a brown cat running on the grass")])
    scores = fbn_scores.score([[WRONG, WRONG, NOT_RELEVANT], [NOT_RELEVANT] * 3], examples)
    assert scores["Accuracy"].value == pytest.approx(100 * 4 / 6)
    assert scores["Macro-F1"].value == pytest.approx((0 + 2 / 3 + 6 / 8) / 3)


def test_the_teacher_sees_training_photos_only_and_the_fbn_is_tested_on_other_photos(smoke):
    photos = {
        split: {e.photo for e in examples} for split, examples in stages.labelled_phrases(smoke).items()
    }
    trained_on = photos["train"] | photos["train, carried over"] | photos["train, mirrored"]
    assert not trained_on & (photos["validation"] | photos["test"] | photos["test, carried over"])
    assert set.union(*photos.values()) <= {e.photo.digest for e in captioned_photos(smoke).train}
    learned = {example.photo.digest for example in training_parts(smoke)[0]}
    assert not learned & {record.photo for record in stages.feedback_records(smoke)}
