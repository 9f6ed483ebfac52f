"""Taking people's photos through a model, a batch at a time, with a bad file's error in its place."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from cropcap.core.devices import pick_device
from cropcap.data.features import compute_maps
from cropcap.data.photos import PhotoError, blaming, flattened, read_picture, squashed, upright
from cropcap.product.inputs import Input, PathLike
from cropcap.product.margins import inside_margins
from cropcap.product.opacity import subject_map
from cropcap.product.shapes import PixelBox, Size
from cropcap.settings import BackboneSpec

DECODED_AT_ONCE = 32
BATCH = 16  # every batch is padded to one size, so that a photo's map does not depend on its company

Answer = TypeVar("Answer")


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


def see(photo: PathLike | Image.Image, side: int, trim: bool = False, close_up: int = 0) -> Seen:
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
    picture = read_picture(path := Path(os.path.expanduser(photo)), max(side, close_up))
    with blaming(path):
        return look(path, picture.image, picture.size, picture.later_frames)


def padded_maps(photos: Sequence[Seen], spec: BackboneSpec, grid: int | None = None) -> Tensor:
    """[BATCH, H, W, C], with the first photo's map in the spare rows."""
    pixels = torch.from_numpy(np.stack([photo.pixels for photo in photos]))
    if pick_device().type == "cpu" and spec.size >= 200:
        at_once = 4 if spec.name == "clip" else 1  # some 200 patches keep a CPU busy
        parts = padded(pixels).split(at_once)[: math.ceil(len(photos) / at_once)]
        return padded(torch.cat([compute_maps(part, spec, grid) for part in parts]))
    return compute_maps(padded(pixels), spec, grid)


def padded(rows: Tensor) -> Tensor:
    return torch.cat([rows, rows[:1].expand(BATCH - len(rows), *rows.shape[1:])])


def in_batches(
    inputs: Sequence[Input], side: int, answer: Callable[[list[Seen]], Sequence[Answer]], **how: Any
) -> Iterator[tuple[Path, Answer | None, str | None]]:
    """Each input's path with either its answer or its error, in order. `how` is for `see`."""

    def attempt(item: Input) -> Seen | str:
        try:
            return item.error or see(item.path, side, **how)
        except PhotoError as error:
            return error.cause

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for start in range(0, len(inputs), DECODED_AT_ONCE):
            items = inputs[start : start + DECODED_AT_ONCE]
            attempts = list(pool.map(attempt, items))
            seen = [outcome for outcome in attempts if isinstance(outcome, Seen)]
            answers = (one for i in range(0, len(seen), BATCH) for one in answer(seen[i : i + BATCH]))
            for item, outcome in zip(items, attempts, strict=True):
                yield (
                    (item.path, None, outcome)
                    if isinstance(outcome, str)
                    else (item.path, next(answers), None)
                )
