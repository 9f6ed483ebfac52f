"""From the files, folders and patterns that someone names, to the photos that they mean."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from cropcap.data.formats import SUFFIXES
from cropcap.data.listing import Listing, reason_to_skip, walk
from cropcap.product.marks import read_mark

PathLike = str | os.PathLike[str]
EARLIER_CROP = "earlier crop"


class Input(NamedTuple):
    path: Path
    name: Path  # its path inside the folder that was named, or its file name
    error: str | None = None
    was_named: bool = False  # rather than found by a search


class Inputs(list[Input]):
    """The photos, and what the search for them passed over."""

    left_out: dict[Path, str]  # what each is, such as "hidden file"


def find_photos(paths: PathLike | Iterable[PathLike], skip_crops: bool = False) -> Inputs:
    """Each file once, in the order named. With `skip_crops`, a search leaves out the crops that we wrote."""
    found: dict[str, Input] = {}
    left_out: dict[Path, str] = {}
    named = [paths] if isinstance(paths, str | os.PathLike) else paths
    for path in (Path(os.path.expanduser(path)) for path in named):
        for item in _expand(path, skip_crops, left_out):
            if found.setdefault(os.path.realpath(item.path), item).path != item.path:
                left_out[item.path] = "repeated photo"
    inputs = Inputs(found.values())
    taken = {item.path for item in inputs}
    inputs.left_out = {path: what for path, what in left_out.items() if path not in taken}
    return inputs


def _expand(path: Path, skip_crops: bool, left_out: dict[Path, str]) -> Iterator[Input]:
    is_pattern = not os.path.lexists(path) and glob.has_magic(str(path))
    if not is_pattern and not os.path.isdir(path):
        yield Input(path, Path(path.name), was_named=True)
        return
    fixed = [glob.has_magic(part) for part in path.parts].index(True) if is_pattern else len(path.parts)
    top = Path(*path.parts[:fixed])
    listing, photos = _search(top, path.parts[fixed:]), []
    for file in listing.files:
        if file.suffix.lower() not in SUFFIXES:
            listing.left_out[file] = f"{file.suffix.lower() or 'suffixless'} file"
        elif skip_crops and read_mark(file):
            listing.left_out[file] = EARLIER_CROP
        else:
            photos.append(Input(file, file.relative_to(top)))
    left_out |= listing.left_out
    photos += [Input(folder, Path(folder.name), cause) for folder, cause in listing.unreadable.items()]
    hint = ", only earlier crops. To crop those again, name the files" * (
        EARLIER_CROP in listing.left_out.values()
    )
    yield from photos or [Input(path, Path(path.name), "no photos found" + hint)]


def _search(top: Path, pattern: tuple[str, ...]) -> Listing:
    """The files that match, and those below folders that do. `glob`'s own ** never leaves a loop."""
    found, matches = Listing(), [top] if os.path.isdir(top) else []

    def below(folder: Path) -> Listing:
        listing = walk(folder)
        found.left_out |= listing.left_out
        found.unreadable |= listing.unreadable
        return listing

    def matching(folder: Path, part: str) -> Iterator[Path]:
        for path in (folder / name for name in glob.glob(part, root_dir=folder, include_hidden=True)):
            is_guess = glob.has_magic(part) and not part.startswith(".")
            if is_guess and (reason := reason_to_skip(path, os.path.isdir(path), top)):
                found.left_out[path] = reason
            else:
                yield path

    for part in pattern[:-1] if pattern[-1:] == ("**",) else pattern:
        folders = filter(os.path.isdir, matches)
        steps = (below(folder).folders if part == "**" else matching(folder, part) for folder in folders)
        matches = sorted({path for step in steps for path in step}, key=str)
    found.files = [
        file for path in matches for file in (below(path).files if os.path.isdir(path) else [path])
    ]
    return found
