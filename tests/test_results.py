"""What notebook 07 gathers, and what it refuses."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest

from cropcap.core.errors import CropcapError
from cropcap.cropping import vfn
from cropcap.experiments import results
from cropcap.experiments.cropping.stages import pixel_vfn
from cropcap.experiments.cropping.studies import RANKINGS, VFN
from cropcap.experiments.report import write_report
from cropcap.experiments.stored_figures import read_study
from cropcap.runs import open_run
from cropcap.widgets.study_figures import study_rows

HERE = Path(__file__).parent


@pytest.fixture
def recorded(smoke):
    claim = replace(VFN.claims[0], text="<script>a</script>", kind="central")
    study = replace(VFN, arms=RANKINGS | {"<i>": RANKINGS["Chance"]}, claims=[claim])
    with patch.dict(results.NOTEBOOKS, {"01": study}, clear=True):
        results.record(smoke, "01")
        yield smoke


def reopened(run, *overrides, **options):
    return open_run("smoke", out=run.folder, overrides=overrides, **options)


def test_one_run_gives_no_verdict_and_cites_the_studys(recorded):
    (claim,), _ = write_report(reopened(recorded))
    cited = next(c for c in read_study("vfn")["claims"] if c["id"] == claim["id"])
    assert claim["verdict"] == "untested" and claim["study"]["verdict"] == cited["verdict"] == "reproduced"
    page = (recorded.folder / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;a" in page and "<script" not in page and "<i>" not in page


def test_results_of_other_settings_or_older_weights_are_refused(recorded):
    other = reopened(recorded, "vfn.width=4")
    with pytest.raises(CropcapError, match=r"(?s)notebook 01 \(vfn.width changed from 16 to 4\).*--only 01"):
        results.gather(other)
    pixel_vfn(other)
    with pytest.raises(CropcapError, match="'vfn' has changed since"):
        results.gather(recorded)


def test_results_of_other_code_are_refused(recorded, monkeypatch):
    monkeypatch.setattr(vfn, "ranking_hinge", lambda scores, margin: scores.mean())
    with pytest.raises(CropcapError, match="code changed"):
        results.gather(reopened(recorded))


def test_results_of_other_data_are_refused(recorded, stand_in):
    folder = stand_in("unsplash")
    results.record(reopened(recorded, data=folder.parent), "01")
    assert results.gather(reopened(recorded, data=folder.parent))[0]
    next(folder.glob("*.jpg")).unlink()
    with pytest.raises(CropcapError, match=r"\(data changed\)"):
        results.gather(reopened(recorded, data=folder.parent))


def test_a_setting_that_was_added_since_counts_only_away_from_its_default(recorded):
    path = recorded.folder / "results" / "01.json"
    stored = json.loads(path.read_bytes())
    del stored["settings"]["vfn"]["margin"], stored["settings"]["vfn"]["train"]["weight_decay"]
    path.write_text(json.dumps(stored))
    assert results.gather(reopened(recorded))[0]
    with pytest.raises(CropcapError, match=r"vfn\.margin changed from 1\.0 to 2\.0"):
        results.gather(reopened(recorded, "vfn.margin=2"))


def test_results_of_format_1_open_whole_and_are_marked(recorded):
    shutil.copy(HERE / "format_1.results.json", recorded.folder / "results" / "01.json")
    stored, (claims, tables) = (
        json.loads((HERE / "format_1.results.json").read_bytes()),
        write_report(recorded),
    )
    assert [c["interval"] for c in claims] == [c["interval"] for c in stored["claims"]]
    assert list(tables.values()) == list(stored["tables"].values())
    assert all("earlier release" in title for title in tables)
    with pytest.raises(CropcapError, match="data settings changed"):
        results.gather(open_run("demo", out=recorded.folder))


def test_a_study_of_format_1_opens_whole_and_its_verdicts_are_only_quoted(tmp_path):
    (tmp_path / "studies").mkdir()
    stored = json.loads(
        Path(shutil.copy(HERE / "format_1.study.json", tmp_path / "studies/vfn.json")).read_bytes()
    )
    study = read_study("vfn", tmp_path)
    assert study["tables"] == stored["tables"] and len(study_rows(study, "crops")) == 5
    assert (
        study["claims"][0]["verdict"] == "untested" and "called it 'reproduced'" in study["claims"][0]["why"]
    )
