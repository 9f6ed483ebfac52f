"""Copies of the package's notebooks. Each is stamped with its cells' hash, so that edits can be told."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from cropcap.core.locations import NOTEBOOK_FOLDERS, workbook_folder

_ADDED_BY_PAPERMILL = {"injected-parameters", "papermill-error-cell-tag"}


def all_notebooks() -> list[Path]:
    return [path for name in NOTEBOOK_FOLDERS for path in sorted((workbook_folder() / name).glob("*.ipynb"))]


def stamped(path: Path) -> NotebookNode:
    notebook = nbformat.read(path, 4)
    notebook.metadata.cropcap = _digest(notebook)
    return notebook


def is_copy_of(path: Path, original: NotebookNode) -> bool:
    """Edited or not."""
    copy = _read(path)
    return copy is not None and original.metadata.cropcap in (copy.metadata.get("cropcap"), _digest(copy))


def is_unedited_output(path: Path, original: NotebookNode) -> bool:
    """Whether the chain wrote it, and nobody has changed a cell since."""
    copy = _read(path)
    digests = (original.metadata.cropcap, copy and copy.metadata.get("cropcap"))
    return copy is not None and "papermill" in copy.metadata and _digest(copy) in digests


def _read(path: Path) -> NotebookNode | None:
    with suppress(OSError, ValueError, AttributeError, nbformat.ValidationError):
        return nbformat.read(path, 4)
    return None


def _digest(notebook: NotebookNode) -> str:
    cells = [c.source for c in notebook.cells if _ADDED_BY_PAPERMILL.isdisjoint(c.metadata.get("tags", ()))]
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:16]
