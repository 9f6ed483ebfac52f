import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from filelock import FileLock

from cropcap.product.chain import select_notebooks
from cropcap.product.cli import main
from cropcap.product.lab import copy_notebooks, folder_and_options
from cropcap.product.notebook_copies import all_notebooks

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


def edit(path, **metadata):
    notebook = nbformat.read(path, 4)
    notebook.cells.append(nbformat.v4.new_markdown_cell("My notes"))
    notebook.metadata.update(metadata)
    nbformat.write(notebook, path)
    return path.read_bytes()


def test_lab_keeps_every_edit_and_offers_a_newer_notebook_once(tmp_path):
    *_, edited, older, broken = copy_notebooks(tmp_path)
    broken.write_text("mine")
    contents = edit(edited), edit(older, cropcap="another release"), b"mine"
    for _ in range(2):
        offered = copy_notebooks(tmp_path)[-3:]
        assert offered == [edited, older.with_suffix(".new.ipynb"), broken.with_suffix(".new.ipynb")]
    assert tuple(path.read_bytes() for path in (edited, older, broken)) == contents
    assert len(list(tmp_path.glob("*/*.ipynb"))) == len(all_notebooks()) + 2


@pytest.mark.parametrize(
    ("words", "folder"),
    [
        ("--port 18933", "."),
        ("--port 18933 mine", "mine"),
        ("mine --ip localhost --no-browser", "mine"),
        ("--no-browser mine", "mine"),
        ("--port=1 mine --ServerApp.token abc", "mine"),
    ],
)
def test_an_options_value_is_not_labs_folder(words, folder):
    assert folder_and_options(words.split()) == (Path(folder), [w for w in words.split() if w != "mine"])


def test_reproduce_replaces_only_its_own_unedited_output(tmp_path):
    command = ["reproduce", "--profile", "smoke", "--only", "scenes", "--out", str(tmp_path)]
    mine = next(path for path in copy_notebooks(tmp_path) if path.stem == "scenes")
    content = edit(mine)
    assert main(command) == main(command) == 0
    (executed,) = tmp_path.glob("executed/**/*.ipynb")
    annotated = edit(executed)
    assert main(command) == 0 and (mine.read_bytes(), executed.read_bytes()) == (content, annotated)


@pytest.mark.parametrize("command", [["reproduce"], ["study", "vfn"], ["train", "cropper"]])
def test_a_run_folder_takes_one_command_at_a_time(smoke, capsys, command):
    smoke.folder.mkdir()
    with FileLock(smoke.folder / ".lock"):
        assert main([*command, "--profile", "smoke", "--out", str(smoke.folder)]) == 1
    assert "Another run is writing" in capsys.readouterr().err
