"""The files below a folder."""

import os
from pathlib import Path


def list_files(folder: Path) -> list[Path]:
    """Every file at any depth, without hidden ones and the copies that macOS adds to archives."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        found += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
    return found
