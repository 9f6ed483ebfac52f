import numpy as np
import pytest

from cropcap.core.errors import CropcapError
from cropcap.experiments.claims import comparison, level
from cropcap.experiments.cropping.stages import pixel_vfn
from cropcap.experiments.measures import Measure
from cropcap.experiments.report import write_report
from cropcap.experiments.results import MEASURING_NOTEBOOKS, gather, record
from cropcap.runs import open_run

PHOTOS = np.linspace(0.3, 0.9, 100)
NOISE = np.resize([0.2, -0.2], 100)


def compared(values, claim="", **options):
    rival = ("rival", Measure(PHOTOS))
    text = {"metric": "", "paper": "", "scope": ""}
    return comparison("id", claim, method=Measure(values), rival=rival, baseline=rival, **text, **options)


def test_the_interval_is_about_two_standard_errors_each_way():
    values = np.random.default_rng(1).normal(size=400)
    estimate = Measure(values).estimate
    assert (estimate.value, estimate.n) == (pytest.approx(values.mean()), 400)
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)


@pytest.mark.parametrize(
    ("values", "options", "verdict"),
    [
        (PHOTOS + 0.001, {}, "reproduced"),  # far inside each one's own interval, but paired
        (PHOTOS + 0.01 + NOISE, {}, "direction only"),
        (PHOTOS, {}, "not reproduced"),
        (PHOTOS - 0.1, {}, "not reproduced"),
        (PHOTOS - 0.1, {"lower_is_better": True}, "reproduced"),
        (PHOTOS - 0.1, {"allowance": 0.2}, "reproduced"),
    ],
)
def test_verdicts_of_comparisons(values, options, verdict):
    assert compared(values, **options).verdict == verdict


@pytest.mark.parametrize(
    ("target", "baseline", "verdict"),
    [(0.61, -0.1, "reproduced"), (0.7, -0.1, "direction only"), (0.7, 0, "not reproduced")],
)
def test_verdicts_of_published_figures(target, baseline, verdict):
    text = {"metric": "", "paper": "", "scope": ""}
    claim = level(
        "", "", method=Measure(PHOTOS), target=target, baseline=("", Measure(PHOTOS + baseline)), **text
    )
    assert claim.verdict == verdict


@pytest.fixture
def recorded(smoke):
    pixel_vfn(smoke)
    for notebook in MEASURING_NOTEBOOKS:
        record(
            smoke,
            notebook,
            [compared(PHOTOS + 1, "<script>a</script>")],
            {"T": {"<b>": {"IoU": Measure([1])}}},
        )
    return smoke


def test_drawn_scenes_never_speak_for_a_paper_and_text_stays_text(recorded):
    claims, _ = write_report(recorded)
    assert {(claim["outcome"], claim["verdict"]) for claim in claims} == {
        ("reproduced", "untested at this scale")
    }
    page = (recorded.folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;a" in page and "<script" not in page and "<b>" not in page


def test_results_of_other_settings_or_older_weights_are_refused(recorded):
    other = open_run("smoke", out=recorded.folder, overrides=["vfn.width=4"])
    with pytest.raises(CropcapError, match=r"(?s)notebook 01 .*other vfn settings.*--only 01"):
        gather(other)
    pixel_vfn(other)
    with pytest.raises(CropcapError, match="'vfn' has changed since"):
        gather(recorded)
