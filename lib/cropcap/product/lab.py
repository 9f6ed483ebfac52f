"""Opening the notebooks in JupyterLab."""

import subprocess
import sys
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import nbformat

from cropcap.core.errors import CropcapError
from cropcap.core.files import write_text
from cropcap.product.notebook_copies import all_notebooks, is_copy_of, stamped


def copy_notebooks(folder: Path) -> list[Path]:
    """This release's notebooks in `folder`. A file that is there may hold the user's edits, and stays."""
    copies = []
    for original in all_notebooks():
        notebook, path = stamped(original), folder / original.parent.name / original.name
        names = (path.with_suffix(f".new{n if n > 1 else ''}.ipynb") if n else path for n in count())
        copy = next(name for name in names if not name.exists() or is_copy_of(name, notebook))
        if not copy.exists():
            write_text(copy, nbformat.writes(notebook))
            if copy != path:
                print(f"{path} is from another release, and is left alone. This one's is {copy.name}")
        copies.append(copy)
    return copies


def folder_and_options(words: Sequence[str]) -> tuple[Path, list[str]]:
    """A word after one of JupyterLab's options is its value, unless the option takes none."""
    from jupyterlab.labapp import LabApp  # slow to import

    flags = {name for names in LabApp.flags for name in ([names] if isinstance(names, str) else names)}
    folders: list[str] = []
    options: list[str] = []
    is_value = False
    for word in words:
        (options if is_value or word.startswith("-") else folders).append(word)
        is_value = word.startswith("-") and "=" not in word and word.lstrip("-") not in flags
    if folders[1:]:
        raise CropcapError(f"Name one folder, not {' and '.join(folders)}.")
    if Path(*folders).expanduser().is_file():
        raise CropcapError(f"{folders[0]} is a file. Name the folder that holds `notebooks`.")
    return Path(*folders).expanduser(), options


def open_lab(words: Sequence[str]) -> int:
    folder, options = folder_and_options(words)
    first = next(path for path in copy_notebooks(folder) if path.name.startswith("01"))
    if not any("default_url" in option for option in options):
        options.insert(0, f"--LabApp.default_url=/lab/tree/{first.relative_to(folder).as_posix()}")
    return subprocess.call([sys.executable, "-m", "jupyterlab", *options], cwd=folder)
