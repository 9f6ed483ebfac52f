"""What every data set reader returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import torch
from torch import Tensor

from cropcap.core.errors import CropcapError
from cropcap.core.fingerprints import seed_from
from cropcap.data.photos import Photo

Box = tuple[float, float, float, float]  # x0, y0, x1, y1 as shares of the upright photo's sides
SPLITS = ("train", "validation", "test")
OVERSHOOT = 3  # pixels by which a labelled box may pass the photo's edge


@dataclass(frozen=True)
class Example:
    photo: Photo


@dataclass(frozen=True)
class Vote:
    better: Box
    worse: Box
    margin: int  # votes for the better crop, less those for the worse


@dataclass(frozen=True)
class Cropped(Example):
    box: Box
    windows: tuple[Box, ...] = ()  # the publisher's search candidates, without the person's crop
    votes: tuple[Vote, ...] = ()


@dataclass(frozen=True)
class Captioned(Example):
    captions: tuple[str, ...]
    image_id: int | str  # as COCO's results format names the photo


Item = TypeVar("Item", bound=Example)


@dataclass(frozen=True)
class Dataset(Generic[Item]):
    name: str
    train: list[Item]
    validation: list[Item]
    test: list[Item]
    skipped: list[str] = field(default_factory=list, compare=False)  # a file and a cause for each

    @property
    def all(self) -> list[Item]:
        return self.train + self.validation + self.test

    def splits(self) -> dict[str, list[Item]]:
        return {split: getattr(self, split) for split in SPLITS}

    def __str__(self) -> str:
        sizes = ", ".join(f"{len(items)} {split}" for split, items in self.splits().items())
        return f"{self.name}: {sizes}; {len(self.skipped)} skipped"


def gather(
    name: str, folder: Path, found: Iterable[tuple[str, Item | str]], keep_copies: bool = False
) -> Dataset[Item]:
    """Sort (split, example) pairs into a data set. A string in an example's place says why it was skipped.

    A photo that is in several splits stays only in the last, so that nothing is scored on what it learned.
    """
    splits: dict[str, list[Item]] = {split: [] for split in SPLITS}
    skipped = []
    first_met: dict[Photo, tuple[str, Path]] = {}
    for split, item in sorted(found, key=lambda pair: (pair[0] != "test", pair[0] != "validation")):
        if isinstance(item, str):
            skipped.append(item)
            continue
        home, original = first_met.setdefault(item.photo, (split, item.photo.path))
        if home == split or keep_copies:
            splits[split].append(item)
        else:
            skipped.append(f"{item.photo.path}: a copy of {original}, which is in the {home} split")
    for split, items in splits.items():
        if not items:
            example = f" {len(skipped)} were skipped, such as {skipped[0]}" if skipped else ""
            raise CropcapError(f"{folder}: too few usable photos; the {split} split is empty.{example}")
        items.sort(key=lambda item: (item.photo.path.name, item.photo.digest))
    return Dataset(name, splits["train"], splits["validation"], splits["test"], skipped)


def captioned(photo: Photo | str, captions: Iterable[str], image_id: int | str) -> Captioned | str:
    """An example with tidied captions, or the reason why there can be none."""
    if isinstance(photo, str):
        return photo
    tidied = tuple(" ".join(caption.split()) for caption in captions if any(map(str.isalnum, caption)))
    return Captioned(photo, tidied, image_id) if tidied else f"{photo.path}: no caption"


def split_by_name(name: str, validation: float, test: float = 0) -> str:
    """A split that depends on the file's name alone, so that gaps in a download move no other photo."""
    draw = seed_from("split", name) % 10_000 / 10_000
    return "validation" if draw < validation else "test" if draw < validation + test else "train"


def photos_of(examples: Sequence[Example]) -> list[Photo]:
    return [example.photo for example in examples]


def true_boxes(examples: Sequence[Cropped]) -> Tensor:
    return torch.tensor([example.box for example in examples])


def aspects_of(examples: Sequence[Example]) -> Tensor:
    return torch.tensor([example.photo.aspect for example in examples])
