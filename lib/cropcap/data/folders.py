"""Finding files in a download, and reading a plain folder of photos."""

from collections.abc import Sequence
from pathlib import Path

from cropcap.core.errors import CropcapError
from cropcap.data.examples import Dataset, Example, gather, split_by_name
from cropcap.data.listing import list_files
from cropcap.data.photos import SUFFIXES, Photo, identify_all


class Download:
    """A data set's folder, whose files are found by name at any depth and in any letter case."""

    def __init__(self, folder: Path, instructions: str) -> None:
        self.folder, self.instructions = folder, instructions
        self._paths = {path.name.lower(): path for path in reversed(list_files(folder))}

    def find(self, name: str) -> Path | None:
        return self._paths.get(name.lower())

    def require(self, name: str) -> Path:
        if path := self.find(name):
            return path
        raise CropcapError(f"{self.folder} has no {name}. {self.instructions}")

    def photos(self, names: Sequence[str]) -> list[Photo | str]:
        """Each named photo, or the reason why it cannot be used."""
        return identify_all([self.find(name) or self.folder / name for name in names])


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
