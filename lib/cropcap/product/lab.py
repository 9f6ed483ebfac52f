"""Opening the notebooks in JupyterLab."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from cropcap.core.locations import NOTEBOOK_FOLDERS, workbook_folder

START = "--LabApp.default_url=/lab/tree/notebooks/01_vfn_scorer.ipynb"


def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks that `folder` lacks. One that is there may hold the user's edits, and stays."""
    for name in NOTEBOOK_FOLDERS:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for notebook in (workbook_folder() / name).glob("*.ipynb"):
            if not (folder / name / notebook.name).exists():
                shutil.copyfile(notebook, folder / name / notebook.name)


def open_lab(folder: Path, jupyter_options: Sequence[str] = ()) -> int:
    copy_notebooks(folder)
    start = [] if any("default_url" in option for option in jupyter_options) else [START]
    return subprocess.call([sys.executable, "-m", "jupyterlab", *start, *jupyter_options], cwd=folder)
