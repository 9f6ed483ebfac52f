"""From the files, folders and patterns that someone names, to the photos that they mean."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from cropcap.data.listing import list_files
from cropcap.data.photos import SUFFIXES

PathLike = str | os.PathLike[str]


class Input(NamedTuple):
    path: Path
    name: Path  # its path inside the folder that was named, or its file name
    error: str | None = None


def find_photos(paths: PathLike | Iterable[PathLike], skip: Path | None = None) -> list[Input]:
    """Each file once, in the order named. A search does not enter `skip`, which holds earlier outputs."""
    found: dict[str, Input] = {}
    named = [paths] if isinstance(paths, str | os.PathLike) else paths
    for path in (Path(os.path.expanduser(path)) for path in named):
        for item in _expand(path, skip.resolve() if skip else None):
            found.setdefault(os.path.realpath(item.path), item)
    return list(found.values())


def _expand(path: Path, skip: Path | None) -> Iterator[Input]:
    is_pattern = not os.path.lexists(path) and glob.has_magic(str(path))
    if not is_pattern and not os.path.isdir(path):
        yield Input(path, Path(path.name))
        return
    top = (
        Path(*path.parts[: [glob.has_magic(part) for part in path.parts].index(True)]) if is_pattern else path
    )
    matches = map(Path, sorted(glob.glob(str(path), recursive=True))) if is_pattern else [path]
    files = [file for match in matches for file in (list_files(match) if match.is_dir() else [match])]
    if skip and not top.resolve().is_relative_to(skip):
        files = [file for file in files if not file.parent.resolve().is_relative_to(skip)]
    photos = [Input(file, file.relative_to(top)) for file in files if file.suffix.lower() in SUFFIXES]
    yield from photos or [Input(path, Path(path.name), "no JPEG, PNG, WebP, TIFF or HEIC photos found")]
