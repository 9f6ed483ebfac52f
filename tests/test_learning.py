"""Each trainer learns the demo's known truth. The notebooks' tests then reuse these checkpoints."""

import pytest

from cropcap.captioning.decoding import write_captions
from cropcap.captioning.phrases import words_of
from cropcap.data.demo import scene_of
from cropcap.data.scenes import COUNTS
from cropcap.experiments.captioning.stages import caption_maps, trained_captioner
from cropcap.experiments.comparisons import measure
from cropcap.experiments.cropping.studies import A2RL, VFN
from cropcap.experiments.feedback.scst_arms import REMAINING
from cropcap.experiments.feedback.studies import (
    FBN,
    FEEDBACK,
    FOCUSED,
    NO_TEXT,
    PLANTED,
    READING,
    RL,
    SHUFFLED,
)
from cropcap.experiments.sources import captioned_photos
from cropcap.runs import open_run

MOST_SCENES = "captioner.feedback_share=0.2"  # the demo's own captioner learns from few, so that it errs


@pytest.fixture(scope="module")
def demo():
    return open_run("demo")


def test_the_scorer_ranks_and_its_search_beats_the_centred_box(demo):
    ranking, crops, *_ = measure(demo, VFN.arms).values()
    assert ranking["VFN"]["Pair accuracy"].value > 0.95
    assert ranking["VFN"]["Pair accuracy"].beats(ranking["Untrained"]["Pair accuracy"])
    for way in ("on pixels", "on the shared map"):
        assert crops[f"VFN windows {way}"]["IoU"].beats(crops["Centred box"]["IoU"])


def test_the_agent_beats_a_random_policy_and_the_centred_box(demo):
    crops, behaviour = measure(demo, A2RL.arms).values()
    for agent in ("VFN: A2-RL", "Forecast: A2-RL"):
        assert crops[agent]["IoU"].beats(crops["Random policy"]["IoU"])
        assert crops[agent]["IoU"].beats(crops["Centred box"]["IoU"])
    assert behaviour["Forecast: A2-RL"]["Reward"].beats(behaviour["Random policy"]["Reward"])


def test_the_captioner_names_what_is_drawn_given_enough_scenes(tmp_path):
    demo = open_run("demo", out=tmp_path, overrides=[MOST_SCENES, "captioner.train.steps=1000"])
    test = captioned_photos(demo).test
    captions = write_captions(trained_captioner(demo).model, caption_maps(demo, test))
    truths = [{COUNTS[s.count - 1], s.colour, s.noun, s.ground} for s in map(scene_of, test)]
    right = sum(truth <= set(words_of(caption)) for truth, caption in zip(truths, captions, strict=True))
    assert right > 0.9 * len(test)


def test_the_feedback_network_beats_the_majority_class_by_reading(demo):
    table = measure(demo, READING.arms)["wordings seen in training"]
    assert table[FBN]["Accuracy"].beats(table["Majority class"]["Accuracy"])
    assert table[FBN]["Accuracy"].beats(table[NO_TEXT]["Accuracy"])


def test_feedback_fixes_more_of_the_criticised_mistakes_than_either_control(demo):
    left = {name: row[REMAINING] for name, row in measure(demo, FOCUSED)["focused mistakes"].items()}
    assert left[FEEDBACK].value < 0.4
    assert left[RL].value > left[FEEDBACK].value and left[SHUFFLED].beats(left[FEEDBACK])


def test_feedback_removes_a_planted_error_and_puts_the_right_word_back(demo):
    table = measure(demo, PLANTED)["planted"]
    wrong = {name: row["Says the wrong word"] for name, row in table.items()}
    assert wrong["Before planting"].value < 0.1 < 0.5 < wrong["Error planted"].value
    assert wrong["Then RL with feedback"].value < 0.1
    assert wrong["Then RL without feedback"].beats(wrong["Then RL with feedback"])
    assert table["Then RL with feedback"]["Says the right word"].value > 0.8
