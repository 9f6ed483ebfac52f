import pytest

from cropcap.core.checkpoints import checkpoint_path
from cropcap.core.locations import SHIPPED_RUN
from cropcap.experiments.stored_figures import read_study
from cropcap.experiments.studies import STUDIES
from cropcap.product.cli import main
from cropcap.product.shipping import CAPTIONING_STAGES, CROPPING_STAGES


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("studies")


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_measures_the_rows_that_the_package_reports(name, folder):
    assert main(["study", name, "--profile", "smoke", "--out", str(folder), "--seeds", "1"]) == 0
    fresh, shipped = read_study(name, folder), read_study(name)
    assert (shipped["profile"], shipped["overrides"]) == ("laptop", [])
    assert {claim["id"] for claim in fresh["claims"]} <= {claim["id"] for claim in shipped["claims"]}
    assert all(claim["seeds"] == STUDIES[name].seeds for claim in shipped["claims"])
    if name == "captioner":  # it has a table for each data set
        fresh["tables"] = {"COCO": next(iter(fresh["tables"].values()))}
    titles = fresh["tables"].keys() & shipped["tables"].keys()  # some tables need real data
    assert titles and all(fresh["tables"][t].keys() == shipped["tables"][t].keys() for t in titles)


def test_seeds_differ_and_a_study_resumes(folder, capsys):
    command = ["study", "vfn", "--profile", "smoke", "--out", str(folder), "--seeds", "2"]
    assert main(command) == 0
    study = read_study("vfn", folder)
    cell = study["tables"]["crops"]["VFN windows on pixels"]["IoU"]
    assert len(set(cell["per_seed"])) == 2 and cell["value"] == pytest.approx(sum(cell["per_seed"]) / 2)
    capsys.readouterr()
    assert main(command) == 0 and "training" not in capsys.readouterr().out
    assert read_study("vfn", folder) == study


@pytest.mark.parametrize(("stages", "megabytes"), [(CROPPING_STAGES, 7), (CAPTIONING_STAGES, 28)])
def test_the_shipped_weights_fit_their_budget(stages, megabytes):
    assert sum(checkpoint_path(SHIPPED_RUN, stage).stat().st_size for stage in stages) < megabytes * 1e6
