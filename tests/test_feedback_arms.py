import random
from dataclasses import replace

import pytest
import torch

from cropcap.captioning.decoding import write_captions
from cropcap.captioning.phrases import chunk, tokenize, words_of
from cropcap.core.checkpoints import read_header
from cropcap.core.errors import CropcapError
from cropcap.experiments.captioning.stages import caption_maps, training_parts
from cropcap.experiments.feedback import scst_arms, stages
from cropcap.experiments.feedback.fbn_examples import carried_over, mirrored
from cropcap.experiments.feedback.matcher_stages import directly_taught
from cropcap.experiments.feedback.scst_arms import ScstArm
from cropcap.experiments.feedback.studies import ARMS, FEEDBACK, FOCUSED, RL
from cropcap.feedback.fbn import CORRECT, NOT_RELEVANT, WRONG
from cropcap.feedback.record import Correction, CorrectionType, MistakeType, Rating, Record
from cropcap.runs import open_run

BRISK = ["train.steps=25", "train.lr=0.01", "anneal_steps=0", "samples=8", "feedback_weight=3", "kl_weight=0"]
GRASS = Correction(
    CorrectionType.REPLACE, "Grass, not snow.", MistakeType.OBJECT, (5, 6), "grass", Rating.PERFECT
)
RECORD = Record("photo", chunk(tokenize("a dog running on the snow")), Rating.MINOR_ERRORS, (GRASS,), "test")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    overrides = ["captioner.train.steps=30", "captioner.train.lr=0.01", "captioner.feedback_share=0.5"]
    return open_run("smoke", out=tmp_path_factory.mktemp("arms"), overrides=overrides)


@pytest.mark.parametrize("arms", [ARMS, FOCUSED])
def test_the_feedback_arm_learns_what_only_the_feedback_network_rewards(run, arms, monkeypatch):
    def likes_blue(network, remarks, vocabulary):
        def judge(captions, index):
            blue = (captions.words == vocabulary.ids(["blue"])[0]).any(-1)
            return torch.stack([blue, torch.zeros_like(blue), ~blue], -1).float()

        return judge

    def blues(arm):
        model = replace(arm, changes=BRISK).trained(run).model
        captions = write_captions(model, caption_maps(run, 10 * training_parts(run)[1]), sample=True)
        return sum("blue" in words_of(caption) for caption in captions) / len(captions)

    network = stages.trained_network(run).model
    monkeypatch.setattr(network, "read", likes_blue.__get__(network))
    assert blues(arms[FEEDBACK]) > blues(arms[RL]) + 0.3


def test_the_anchor_holds_the_captioner(run):
    def drift(weight):
        return ScstArm(focused=True, changes=[*BRISK, f"kl_weight={weight}"]).trained(run).curve[-1]["KL"]

    assert 0 < drift(10) < drift(1e-6) / 3


@pytest.fixture
def half_criticised(smoke, monkeypatch):
    records = [replace(RECORD, photo=str(i), corrections=(GRASS,) * (i % 2 * 2)) for i in range(10)]
    for module in (stages, scst_arms):
        monkeypatch.setattr(module, "feedback_records", lambda run: records)
    return smoke


def test_no_focused_photo_keeps_its_own_feedback_when_shuffled(half_criticised):
    run = half_criticised
    own, shuffled, photos = (
        stages.feedback_records(run),
        scst_arms.shuffled_records(run),
        stages.focused_photos(run),
    )
    assert all(own[photo].corrections and own[photo] != shuffled[photo] for photo in photos)
    assert {own[photo] for photo in photos} == {shuffled[photo] for photo in photos}


def test_feedback_and_captions_are_given_equal_effort(half_criticised):
    run = half_criticised
    sentences = sum(len(record.corrections) for record in scst_arms.first_corrections(run, 3))
    assert sentences == 3 == sum(len(lesson.references) - 1 for lesson in scst_arms.one_caption(run, 3))


def test_direct_learning_has_its_rivals_schedule(run):
    directly_taught(run), FOCUSED[RL].trained(run)
    ours, theirs = (read_header(run.checkpoint(stage))["settings"] for stage in ("taught", "focused_rl"))
    assert ours["teach"]["train"] == theirs["focus"]["scst"]["train"]


def test_one_sample_is_not_measured_against_its_own_mean(run):
    with pytest.raises(CropcapError, match="its own mean"):
        ScstArm(changes=["baseline=mean"]).trained(run)


@pytest.mark.parametrize(
    ("caption", "last"), [("on the snow", WRONG), ("in tall grass", CORRECT), ("on the sand", NOT_RELEVANT)]
)
def test_marks_follow_their_words_to_another_caption(caption, last):
    (example,) = carried_over(RECORD, chunk(tokenize(f"a dog {caption}")))
    assert example.classes == (NOT_RELEVANT, last)


def test_mirrored_examples_call_each_word_wrong_as_often_as_correct():
    examples = mirrored(RECORD, RECORD.caption, random.Random(0))
    for word in ("snow", "grass"):
        verdicts = [e.classes[-1] for e in examples if word in words_of(e.caption)]
        assert verdicts.count(WRONG) == verdicts.count(CORRECT) > 0
