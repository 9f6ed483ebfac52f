"""Taking people's photos through a model, a batch at a time, with a bad file's error in its place."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from cropcap.core.devices import pick_device
from cropcap.data.features import compute_maps
from cropcap.data.photos import PhotoError, decode, plain_rgb, squashed
from cropcap.product.inputs import Input, PathLike
from cropcap.product.shapes import Size
from cropcap.settings import BackboneSpec

DECODED_AT_ONCE = 32
BATCH = 16  # every batch is padded to one size, so that a photo's map does not depend on its company

Answer = TypeVar("Answer")


class Seen(NamedTuple):
    path: Path | None  # None for a Pillow image
    size: Size  # upright
    pixels: np.ndarray  # [side, side, 3]


def see(photo: PathLike | Image.Image, side: int) -> Seen:
    if isinstance(photo, Image.Image):
        upright = plain_rgb(ImageOps.exif_transpose(photo))
        return Seen(None, upright.size, squashed(upright, side))
    image, size = decode(path := Path(photo).expanduser(), side)
    return Seen(path, size, squashed(image, side))


def padded_maps(photos: Sequence[Seen], spec: BackboneSpec, grid: int | None = None) -> Tensor:
    """[BATCH, H, W, C], with the first photo's map in the spare rows."""
    pixels = torch.from_numpy(np.stack([photo.pixels for photo in photos]))
    if pick_device().type == "cpu" and spec.size >= 200:  # one large input keeps a CPU busy by itself
        return padded(torch.cat([compute_maps(one, spec, grid) for one in pixels.split(1)]))
    return compute_maps(padded(pixels), spec, grid)


def padded(rows: Tensor) -> Tensor:
    return torch.cat([rows, rows[:1].expand(BATCH - len(rows), *rows.shape[1:])])


def in_batches(
    inputs: Sequence[Input], side: int, answer: Callable[[list[Seen]], Sequence[Answer]]
) -> Iterator[tuple[Path, Answer | None, str | None]]:
    """Each input's path with either its answer or its error, in order."""

    def attempt(item: Input) -> Seen | str:
        try:
            return item.error or see(item.path, side)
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
