"""Which file each crop goes to, so that it never takes the place of anything but the same photo's crop."""

import os
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from cropcap.data.folders import folded
from cropcap.data.photos import PhotoError, blaming, read_picture
from cropcap.product.cropper import Crop
from cropcap.product.export import Original, kind_named_by
from cropcap.product.inputs import EARLIER_CROP, Input, Inputs
from cropcap.product.marks import read_mark

LONGEST_NAME = 210  # bytes; disks allow 255, and the name is longer while the file is being written
_CROP_NAME = re.compile(r"(.*)_(crop|[\d.]+x[\d.]+)(_\d+)?(-\d+)?")


class Outputs:
    def __init__(self, folder: Path, inputs: Inputs, numbered: bool, kind: str | None = None) -> None:
        self.folder, self.numbered, self.kind = folder, numbered, kind
        self._originals = {_same_on_any_disk(item.path) for item in inputs}
        self._taken: set[str] = set()

    def claim(self, item: Input, original: Original, crop: Crop) -> Path:
        """The first of NAME, NAME-2, NAME-3... that is not another photo's crop. Ask in the photos' order."""
        shape = "{}x{}".format(*crop.output_size) if crop.output_size else crop.ratio or "crop"
        label = "_" + shape.replace(":", "x") + f"_{crop.rank}" * self.numbered
        stem, suffix = item.name.stem, original.suffix(self.kind)
        mark = original.mark(crop.box, crop.output_size, self.kind or original.format)
        while len(os.fsencode(stem + label + suffix)) > LONGEST_NAME:
            stem = stem[:-1]
        for n in count(1):
            target = self.folder / item.name.parent / (stem + label + f"-{n}" * (n > 1) + suffix)
            key, other = _same_on_any_disk(target), read_mark(target)
            if key not in self._taken and (other is None or mark.is_of_same_photo(other)):
                break
        self._taken.add(key)
        return target

    def write(self, target: Path, original: Original, crop: Crop, overwrite: bool, may_update: bool) -> bool:
        """Whether an earlier command had already written it. `may_update` replaces only what differs."""
        with blaming(original.path, f"cannot write in {self.folder}: "):
            if _same_on_any_disk(target) in self._originals:
                raise PhotoError(
                    original.path, f"{target} is one of the inputs, and is left alone. Choose another --out"
                )
            if os.path.lexists(target) and _is_done(target, original, crop, overwrite, may_update):
                return True
            original.save(target, crop.box, crop.output_size, overwrite=True)
            return False


def _is_done(target: Path, original: Original, crop: Crop, overwrite: bool, may_update: bool) -> bool:
    """Whether the file that is there will do. Raises if it will not, and may not be replaced either."""
    found, mark = read_mark(target), original.mark(crop.box, crop.output_size, kind_named_by(target))
    # Crops of cropcap 0.2 and earlier have no mark.
    if not (
        mark.is_of_same_photo(found) if found else original.is_shown_in(target, crop.box, crop.output_size)
    ):
        cause = "exists already, and is not known as this photo's crop. Move it, or choose another --out"
    elif found and found.is_of_same_crop(mark) and not overwrite:
        return _decodes(target)
    elif overwrite or may_update:
        return False
    else:
        cause = "exists already, from other options or another version. --overwrite replaces it"
    raise PhotoError(original.path, f"{target} {cause}")


def leave_out_crops(inputs: Inputs, folder: Path) -> None:
    """Drop what lies in `folder` under the name of another input's crop, and that the search could not know:
    our crops that a shell's * has named, and those of cropcap 0.2 or earlier, which have no mark."""
    sources = {_same_on_any_disk(folder / item.name.parent / item.name.stem): item for item in inputs}
    for item in inputs:
        name = _CROP_NAME.fullmatch(item.path.stem)
        if name and (source := sources.get(_same_on_any_disk(item.path.parent / name[1]))):
            is_apart = source.path.parent.resolve() != item.path.parent.resolve()
            if read_mark(item.path) or (is_apart and not item.was_named):
                inputs.left_out[item.path] = EARLIER_CROP
    inputs[:] = [item for item in inputs if item.path not in inputs.left_out]


def _decodes(path: Path) -> bool:
    with suppress(PhotoError):
        return bool(read_picture(path, 1))
    return False


def _same_on_any_disk(path: Path) -> str:
    """Some file systems take names that differ in case or in how an accent is encoded for one file."""
    return folded(os.path.realpath(path))
