import re
import subprocess
import sys

import nbformat
import pytest

from cropcap.product.chain import all_notebooks, select_notebooks
from cropcap.product.cli import main
from cropcap.product.lab import copy_notebooks

each_notebook = pytest.mark.parametrize("path", all_notebooks(), ids=lambda path: path.stem)


def test_a_failing_notebook_is_named_with_its_cell_and_the_way_out(tmp_path, capsys):
    assert main(["reproduce", "--profile", "smoke", "--out", str(tmp_path), "--only", "02"]) == 1
    assert re.search(r"(?s)02_a2rl_training.ipynb failed in cell \[3\].*--only 01", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--only", "09"], "Choose from: coco, fcdb"),
        (["--set", "steps=1"], "Unknown setting 'steps'"),
        (["--profile", "laptop"], "--data"),
        (["--profile", "laptop", "--data", "nowhere"], "nowhere: no such folder"),
    ],
)
def test_bad_options_fail_before_anything_is_written(tmp_path, capsys, options, message):
    assert main(["reproduce", "--out", str(tmp_path / "run"), *options]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_chosen_notebooks_run_in_chain_order():
    assert [path.stem[:4] for path in select_notebooks(["3", "01", "fcdb"])] == ["fcdb", "01_v", "03_c"]


def test_lab_never_overwrites_an_edited_notebook(tmp_path):
    copy_notebooks(tmp_path)
    (edited := tmp_path / "notebooks" / "01_vfn_scorer.ipynb").write_text("mine")
    copy_notebooks(tmp_path)
    assert edited.read_text() == "mine" and len(list(tmp_path.glob("*/*.ipynb"))) == 12


def test_help_does_not_wait_for_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, cropcap.product.cli; assert 'torch' not in sys.modules"],
        check=True,
    )


@each_notebook
def test_every_notebook_has_stored_outputs_that_nbval_compares(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    checked = [cell for cell in cells if cell.source.startswith("# NBVAL_CHECK_OUTPUT")]
    assert checked and all(cell.execution_count and cell.outputs for cell in checked)
    assert cells[0].metadata.tags == ["parameters"] and 'profile = "demo"' in cells[0].source


@each_notebook
def test_stored_outputs_come_from_the_demo_and_name_no_local_path(path):
    outputs = [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert not re.search(r"(^|\s)/\w+/|behind the published figures|(?<!ended): False", printed)
