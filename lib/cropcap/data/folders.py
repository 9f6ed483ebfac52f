"""Finding files in a download, and reading a plain folder of photos."""

import filecmp
import os
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from pathlib import Path, PureWindowsPath

from cropcap.core.errors import CropcapError
from cropcap.data.examples import Dataset, Example, gather, split_by_name
from cropcap.data.listing import list_files, walk
from cropcap.data.photos import SUFFIXES, Photo, identify_all

Parts = tuple[str, ...]  # of a path, folded


class Download:
    """A data set's folder, whose files are found at any depth, in any letter case or Unicode form."""

    def __init__(self, folder: Path, instructions: str) -> None:
        self.folder, self.instructions = folder, instructions
        self._by_name: dict[str, list[Path]] = {}
        listing = walk(folder)
        self._folders = listing.folders
        self._top_folders = {folded(path.name) for path in listing.folders if path.parent == folder}
        for path in listing.files:
            self._by_name.setdefault(folded(path.name), []).append(path)
        self._moved: dict[Path, Parts] = {}  # the path on another machine that each file was taken for

    def namesakes(self, name: str) -> list[Path]:
        return self._by_name.get(folded(name), [])

    def find(self, written: str, place: str = "") -> Path | None:
        """The one file that a name or path can mean. `place` says where it was written."""
        if not (fitting := self._fitting(written.replace("\\", "/"))):
            return None
        for other in fitting[1:]:
            if not filecmp.cmp(fitting[0], other, shallow=False):
                raise CropcapError(
                    f"{place or self.folder}: {written} could be {fitting[0]} or {other}. "
                    f"Move one away, or name it by its path, such as ./{other.relative_to(self.folder)}"
                )
        return fitting[0]

    def require(self, name: str) -> Path:
        if path := self.find(name):
            return path
        raise CropcapError(f"{self.folder} has no {name}. {self.instructions}")

    def photos(self, names: Sequence[str], places: Sequence[str] = ()) -> list[Photo | str]:
        """Each named photo, or the reason why it cannot be used."""
        paths: dict[str, Path | None] = {}
        for name, place in zip_longest(names, places, fillvalue=""):
            if name not in paths:
                paths[name] = self.find(name, place)
        distinct = list(dict.fromkeys(filter(None, paths.values())))
        photos = dict(zip(distinct, identify_all(distinct), strict=True))
        return [photos[path] if (path := paths[name]) else self._absent(name) for name in names]

    def _absent(self, written: str) -> str:
        elsewhere = self.namesakes(re.split(r"[/\\]", written)[-1])
        hint = f"; {elsewhere[0]} has that name, but is in another folder" if elsewhere else ""
        return f"{written}: No such file in {self.folder}{hint}"

    def _fitting(self, written: str) -> list[Path]:
        named = self.namesakes(written.rpartition("/")[2])
        if "/" not in written:
            if len(named) > 1 and len({path.parent for path in named}) == 1:  # such as a.jpg and A.jpg
                return [path for path in named if path.name == written] or named
            return named
        literal = self.folder / os.path.expanduser(written)
        if os.path.isfile(literal):  # in the listing's spelling, so that each file has one path
            return [path for path in named if path.is_file() and path.samefile(literal)][:1] or [
                literal.resolve()
            ]

        whole, parts = _parts(os.path.abspath(literal)), _parts(written)
        found = {path: _parts(os.path.abspath(path)) for path in named}
        if same := [path for path in named if found[path] == whole]:
            return same
        if len(parts) < 2:
            return []
        if written.startswith("/") or PureWindowsPath(written).drive:
            top = _parts(os.path.abspath(self.folder))
            is_of_this_machine = parts[: len(top)] == top or os.path.isdir(literal.parent)
            return [] if is_of_this_machine else self._moved_here(written, found)
        # "2024/a.jpg" may be "photos/2024/a.jpg", unless there is another 2024 from which it has gone.
        fitting = [path for path in named if found[path][-len(parts) :] == parts]
        has_rival = len(fitting) == 1 and self._folder_endings[parts[:-1]] > 1
        return [] if has_rival or parts[0] in self._top_folders else fitting

    def _moved_here(self, written: str, found: dict[Path, Parts]) -> list[Path]:
        """A path from another machine must end in a file's whole path here, with at least one folder."""
        parts, fitting = _parts(written), []
        for path, own in found.items():
            depth = max(2, len(path.relative_to(self.folder).parts))
            lay_deeper = not self._top_folders.isdisjoint(parts[-depth - 1 : -depth])
            if own[-depth:] == parts[-depth:] and not lay_deeper:
                if (earlier := self._moved.setdefault(path, parts)) != parts:
                    raise CropcapError(
                        f"{path} could be {written} or {'/'.join(earlier)}. Write its path here."
                    )
                fitting.append(path)
        return fitting

    @cached_property
    def _folder_endings(self) -> Counter[Parts]:
        folders = [_parts(os.path.abspath(folder)) for folder in self._folders]
        return Counter(parts[start:] for parts in folders for start in range(len(parts)))


def folded(name: str) -> str:
    """macOS writes é as two characters, and other systems as one."""
    return unicodedata.normalize("NFC", name).casefold()


def _parts(path: str) -> Parts:
    return tuple(posixpath.normpath(folded(path).replace("\\", "/")).split("/"))


def read_photo_folder(folder: Path) -> Dataset[Example]:
    """Finished photos, split 80/10/10. Copies of one photo count once, so that none spans two splits."""
    paths = [path for path in list_files(folder) if path.suffix.lower() in SUFFIXES]
    if not paths:
        raise CropcapError(
            f"{folder} has no photos. Put a few hundred well-composed ones there (JPEG, PNG or the like), "
            "or name another folder with --set data.finished=NAME."
        )
    seen: dict[Photo, Path] = {}

    def example(photo: Photo | str) -> Example | str:
        if isinstance(photo, str):
            return photo
        first = seen.setdefault(photo, photo.path)
        return Example(photo) if first == photo.path else f"{photo.path}: a copy of {first}"

    splits = [split_by_name(path.name, 0.1, 0.1) for path in paths]
    return gather("finished photos", folder, zip(splits, map(example, identify_all(paths)), strict=True))
