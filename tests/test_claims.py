from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropcap.experiments.claims import Claim, judge, verdict_of
from cropcap.experiments.measures import Estimate, Measure, over_seeds
from cropcap.runs import open_run

PHOTOS = np.linspace(0.3, 0.9, 100)
NOISE = np.resize([0.2, -0.2], 100)
CLAIM = Claim("id", "", "T", "IoU", "ours", "theirs", "theirs")


@pytest.fixture
def real(tmp_path):
    return open_run("laptop", data=tmp_path)


def judged(run, leads, **changes):
    ours, theirs = (over_seeds([Measure(PHOTOS + lead) for lead in row]) for row in (leads, [0] * len(leads)))
    return judge(replace(CLAIM, **changes), {"T": {"ours": {"IoU": ours}, "theirs": {"IoU": theirs}}}, run)


def test_the_interval_is_about_two_standard_errors_each_way():
    values = np.random.default_rng(1).normal(size=400)
    estimate = Measure(values).estimate
    assert (estimate.value, estimate.n) == (pytest.approx(values.mean()), 400)
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


def test_three_seeds_get_students_t():
    estimate = over_seeds([Measure([value] * 10) for value in (1, 2, 3)]).estimate
    assert estimate.high - 2 == pytest.approx(4.303 / 3**0.5, abs=1e-3)


def share_called_real(seeds, by_seed, by_photo, by_both, effect=0.0, trials=1500):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(trials):
        luck = by_seed * rng.normal(size=(seeds, 1)) + by_photo * rng.normal(size=60)
        differences = effect + luck + by_both * rng.normal(size=(seeds, 60))
        verdicts.append(verdict_of(over_seeds(list(map(Measure, differences))).estimate))
    return 1 - verdicts.count("inconclusive") / trials


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("luck", [(0.3, 0.5, 1), (0.1, 1, 1), (0, 0, 1)])
def test_at_most_one_null_difference_in_twenty_is_called_real(seeds, luck):
    assert share_called_real(seeds, *luck) <= 0.05


@pytest.mark.parametrize("luck", [(1, 0, 0), (0, 1, 0)])
def test_one_source_of_luck_alone_is_the_worst_case_at_one_in_twenty(luck):
    assert share_called_real(3, *luck, trials=4000) == pytest.approx(0.05, abs=0.01)  # three standard errors


def test_a_real_difference_is_found():
    assert share_called_real(3, 0.1, 1, 1, effect=0.8, trials=200) > 0.85


@pytest.mark.parametrize(
    ("leads", "changes", "verdict"),
    [
        ([0.001] * 3, {}, "reproduced"),  # far inside each one's own interval, but paired
        ([0.01 + NOISE] * 3, {}, "inconclusive"),
        ([0.1, 0.02, 0.01], {}, "inconclusive"),  # each seed alone would look decisive
        ([-0.1] * 3, {}, "contradicted"),
        ([-0.1] * 3, {"lower_is_better": True}, "reproduced"),
        ([0.1] * 3, {"lower_is_better": True, "margin": 0.05}, "contradicted"),
        ([-0.1] * 3, {"margin": 0.2}, "reproduced"),
        ([0] * 3, {"against": 0.55, "margin": 0.02}, "reproduced"),
        ([0] * 3, {"against": 0.62, "margin": 0.02}, "inconclusive"),
        ([0] * 3, {"against": 0.7, "margin": 0.02}, "contradicted"),
        ([0.1], {}, "untested"),
        ([0.1] * 2, {}, "untested"),
        ([0.1] * 3, {"captions": "coco"}, "untested"),
    ],
)
def test_verdicts(real, leads, changes, verdict):
    assert judged(real, leads, **changes)["verdict"] == verdict


def test_an_inconclusive_verdict_says_what_could_have_been_seen(real):
    assert judged(real, [0.1, 0.0, -0.1])["why"] == "a lead of 0.25 would have shown"


def test_a_tie_is_a_tie(real):
    claim = judged(real, [-7e-13] * 3)
    assert (claim["verdict"], claim["why"], claim["difference"]["value"]) == (
        "inconclusive",
        "an exact tie",
        0,
    )


@given(st.floats(-1, 1), st.floats(0, 1), st.floats(0, 1), st.floats(0, 1))
def test_a_wider_interval_never_earns_a_verdict(lead, reach, extra, margin):
    narrow, wide = (verdict_of(Estimate(lead, lead - r, lead + r, 9), margin) for r in (reach, reach + extra))
    assert wide in (narrow, "inconclusive")


def test_drawn_scenes_and_own_labels_never_speak_for_a_paper(smoke, real):
    (real.data / "Crops.csv").touch()
    for run in (smoke, real):
        claim = judged(run, [0.1] * 3)
        assert (claim["outcome"], claim["verdict"]) == ("reproduced", "untested")
