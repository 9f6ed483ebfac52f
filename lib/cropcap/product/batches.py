"""Taking people's photos through a model, a batch at a time, with a bad file's error in its place."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from cropcap.core.devices import batch_size
from cropcap.data.photo_file import SLOW_MODEL, PhotoFile
from cropcap.data.photos import PhotoError, blaming, flattened, squashed, upright
from cropcap.data.traced import quick_maps
from cropcap.product.inputs import Input, PathLike
from cropcap.product.margins import inside_margins
from cropcap.product.opacity import subject_map
from cropcap.product.pipeline import on_threads
from cropcap.product.shapes import PixelBox, Size
from cropcap.settings import BackboneSpec

AHEAD = 8  # photos that each thread may decode before they are needed
MOST_HELD = 2**29  # bytes of a batch's originals, past which it is closed early
BATCH = 16  # every batch is padded to one size, so that a photo's map does not depend on its company

Answer = TypeVar("Answer")
Opened = TypeVar("Opened")


class Seen(NamedTuple):
    path: Path | None  # None for a Pillow image
    size: Size  # upright
    pixels: np.ndarray  # [side, side, 3]
    subject: np.ndarray | None = None  # where a picture with transparency is opaque
    dropped_frames: int = 0
    trimmed: PixelBox | None = None  # the part that `pixels` show, if margins were left out
    close_up: np.ndarray | None = None  # `pixels` at a larger side, for the detector

    @property
    def picture(self) -> PixelBox:
        return self.trimmed or (0, 0, *self.size)


def see(photo: PathLike | PhotoFile | Image.Image, side: int, trim: bool = False, close_up: int = 0) -> Seen:
    """`trim` leaves out bars and blank margins. `close_up` is a second side to look at."""

    def look(path: Path | None, image: Image.Image, size: Size, dropped_frames: int = 0) -> Seen:
        (flat, opacity), trimmed = flattened(image), None
        if trim and opacity is None and (inside := inside_margins(flat)) != (0, 0, *flat.size):
            x0, y0, x1, y1 = (
                e * full // part for e, full, part in zip(inside, size * 2, flat.size * 2, strict=True)
            )
            flat, trimmed = flat.crop(inside), (x0, y0, x1, y1)
        subject = None if opacity is None else subject_map(opacity)
        large = squashed(flat, close_up) if close_up else None
        return Seen(path, size, squashed(flat, side), subject, dropped_frames, trimmed, large)

    if isinstance(photo, Image.Image):
        image = upright(photo)
        return look(None, image, image.size)
    file = photo if isinstance(photo, PhotoFile) else PhotoFile(Path(os.path.expanduser(photo)))
    with blaming(file.path):
        picture = file.view(side, close_up)
        return look(file.path, picture.image, picture.size, picture.later_frames)


def padded_maps(photos: Sequence[Seen], spec: BackboneSpec, grid: int | None = None) -> Tensor:
    """[BATCH, H, W, C], with the first photo's map in the spare rows."""
    pixels = torch.from_numpy(np.stack([photo.pixels for photo in photos]))
    # On a CPU, passes that fit its caches: some 200 patches of a transformer, or eight small photos.
    at_once = batch_size(4 if spec.name == "clip" else 1 if spec.size >= SLOW_MODEL else 8, BATCH)
    parts = padded(pixels).split(at_once)[: math.ceil(len(photos) / at_once)]
    return padded(torch.cat([quick_maps(part, spec, grid) for part in parts]))


def padded(rows: Tensor) -> Tensor:
    return torch.cat([rows, rows[:1].expand(BATCH - len(rows), *rows.shape[1:])])


def in_batches(
    inputs: Sequence[Input],
    side: int,
    answer: Callable[[list[Seen]], Sequence[Answer]],
    side_by_side: bool = False,
    **how: Any,
) -> Iterator[tuple[Path, Answer | None, str | None]]:
    """Each input's path with either its answer or its error, in order. `how` is for `see`."""
    return opened_in_batches(inputs, lambda path: see(path, side, **how), answer, side_by_side)


def opened_in_batches(
    inputs: Sequence[Input],
    open_photo: Callable[[Path], Opened],
    answer: Callable[[list[Opened]], Sequence[Answer]],
    side_by_side: bool = False,
    bytes_held: Callable[[Opened], int] | None = None,
) -> Iterator[tuple[Path, Answer | None, str | None]]:
    """`side_by_side` answers several batches at once, for a model that uses one thread."""

    def attempt(item: Input) -> Opened | str:
        try:
            return item.error or open_photo(item.path)
        except PhotoError as error:
            return error.cause

    def batches() -> Iterator[list[Opened | str]]:
        batch, count, held = list[Opened | str](), 0, 0
        for outcome in on_threads(attempt, inputs, 1 if bytes_held else AHEAD):
            batch.append(outcome)
            if not isinstance(outcome, str):
                count, held = count + 1, held + (bytes_held(outcome) if bytes_held else 0)
            if count == BATCH or held > MOST_HELD:
                yield batch
                batch, count, held = [], 0, 0
        yield batch

    def answered(batch: list[Opened | str]) -> list[tuple[Answer | None, str | None]]:
        opened = [outcome for outcome in batch if not isinstance(outcome, str)]
        answers = iter(answer(opened) if opened else ())
        return [(None, one) if isinstance(one, str) else (next(answers), None) for one in batch]

    outcomes = chain.from_iterable(
        on_threads(answered, batches()) if side_by_side else map(answered, batches())
    )
    return ((item.path, *outcome) for item, outcome in zip(inputs, outcomes, strict=True))
