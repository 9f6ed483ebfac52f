"""Opening the notebooks in JupyterLab."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from cropcap.locations import NOTEBOOK_FOLDERS, workbook_folder


def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks that `folder` lacks. One that is there may hold the user's edits, and stays."""
    for name in NOTEBOOK_FOLDERS:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for notebook in (workbook_folder() / name).glob("*.ipynb"):
            if not (folder / name / notebook.name).exists():
                shutil.copyfile(notebook, folder / name / notebook.name)


def open_lab(folder: Path, jupyter_options: Sequence[str] = ()) -> int:
    copy_notebooks(folder)
    return subprocess.call([sys.executable, "-m", "jupyterlab", *jupyter_options], cwd=folder)
