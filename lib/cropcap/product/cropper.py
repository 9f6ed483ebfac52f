"""`cropcap.Cropper`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps

from cropcap.cropping.boxes import iou
from cropcap.cropping.methods import Opinion
from cropcap.cropping.search import MOST_OVERLAP, SMALLEST
from cropcap.cropping.weights import available_methods, open_method
from cropcap.data.features import compute_maps
from cropcap.data.photos import PhotoError, decode, plain_rgb, squashed
from cropcap.devices import pick_device
from cropcap.errors import CropcapError
from cropcap.locations import SHIPPED_RUN
from cropcap.product.export import Original
from cropcap.product.inputs import Input, PathLike, find_photos
from cropcap.product.shapes import PixelBox, RatioLike, Shape, Size, SizeLike, shapes_for, to_pixels

MOST_CROPS = 20  # of one shape
DECODED_AT_ONCE = 32


@dataclass(frozen=True)
class Crop:
    path: Path | None  # None for a Pillow image
    size: Size  # of the upright photo
    box: PixelBox
    score: float  # comparable between crops of one photo
    ratio: str | None = None
    rank: int = 1
    output_size: Size | None = None

    def save(self, target: PathLike, overwrite: bool = False, keep_gps: bool = False) -> None:
        """Cut the crop from the original file, in the format that `target`'s suffix names."""
        if self.path is None:
            raise CropcapError("This crop has no file. Use ImageOps.exif_transpose(image).crop(crop.box).")
        Original(self.path, keep_gps).save(Path(target), self.box, self.output_size, overwrite)


class Result(NamedTuple):
    path: Path
    crops: list[Crop]  # by shape, then best first
    error: str | None = None


class _Seen(NamedTuple):
    path: Path | None
    size: Size
    pixels: np.ndarray  # [side, side, 3]


class Cropper:
    """Finds crops with the weights in the package, or with those of a `run` folder."""

    def __init__(self, method: str | None = None, run: PathLike | None = None, fast: bool = False) -> None:
        if fast and method not in (None, "fast"):
            raise CropcapError(f"Choose either fast or the {method!r} method.")
        folder = SHIPPED_RUN if run is None else Path(run).expanduser()
        if not available_methods(folder):
            raise CropcapError(
                f"{folder} has no trained cropper. Make one with: cropcap train --out {folder}"
            )
        self.method = "fast" if fast else method or available_methods(folder)[0]
        self._method = open_method(self.method, folder)
        # Batches are padded to one size, so that a photo's arithmetic does not depend on its company.
        # One large input keeps a CPU busy by itself.
        self._batch = 1 if pick_device().type == "cpu" and self._method.backbone.size >= 200 else 16

    def crop(
        self, photo: PathLike | Image.Image, ratio: RatioLike | None = None, size: SizeLike | None = None
    ) -> Crop:
        """The best crop of one photo. With no ratio or size, its shape is free."""
        return self.crops(photo, ratio, size)[0]

    def crops(
        self,
        photo: PathLike | Image.Image,
        ratio: RatioLike | list[RatioLike] | None = None,
        size: SizeLike | list[SizeLike] | None = None,
        top: int = 1,
    ) -> list[Crop]:
        """Up to `top` different crops of one photo, for each ratio or size."""
        shapes = checked_shapes(ratio, size, top)
        if isinstance(photo, Image.Image):
            upright = plain_rgb(ImageOps.exif_transpose(photo))
            seen = _Seen(None, upright.size, squashed(upright, self._method.backbone.size))
        else:
            seen = self._see(Path(photo).expanduser())
        return self._crop_batch([seen], shapes, top)[0]

    def crop_all(
        self,
        paths: PathLike | Iterable[PathLike],
        ratio: RatioLike | list[RatioLike] | None = None,
        size: SizeLike | list[SizeLike] | None = None,
        top: int = 1,
    ) -> Iterator[Result]:
        """A result for each photo in the files, folders and patterns. A bad file's has its `error`."""
        shapes = checked_shapes(ratio, size, top)
        return self.crop_inputs(
            find_photos([paths] if isinstance(paths, str | os.PathLike) else paths), shapes, top
        )

    def crop_inputs(self, inputs: Sequence[Input], shapes: Sequence[Shape], top: int) -> Iterator[Result]:
        def attempt(item: Input) -> _Seen | str:
            try:
                return item.error or self._see(item.path)
            except PhotoError as error:
                return error.cause

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            for start in range(0, len(inputs), DECODED_AT_ONCE):
                items = inputs[start : start + DECODED_AT_ONCE]
                attempts = list(pool.map(attempt, items))
                seen = [outcome for outcome in attempts if isinstance(outcome, _Seen)]
                batches = (seen[i : i + self._batch] for i in range(0, len(seen), self._batch))
                crops = (found for batch in batches for found in self._crop_batch(batch, shapes, top))
                for item, outcome in zip(items, attempts, strict=True):
                    yield (
                        Result(item.path, [], outcome)
                        if isinstance(outcome, str)
                        else Result(item.path, next(crops))
                    )

    def _see(self, path: Path) -> _Seen:
        side = self._method.backbone.size
        image, size = decode(path, side)
        return _Seen(path, size, squashed(image, side))

    @torch.inference_mode()
    def _crop_batch(self, photos: list[_Seen], shapes: Sequence[Shape], top: int) -> list[list[Crop]]:
        padded = photos + photos[:1] * (self._batch - len(photos))
        maps = compute_maps(torch.from_numpy(np.stack([p.pixels for p in padded])), self._method.backbone)
        sizes = torch.tensor([p.size for p in padded], dtype=torch.float32, device=maps.device)
        opinion = self._method.consider(maps, sizes[:, 0] / sizes[:, 1])
        by_shape = [_crops_of_shape(opinion, padded, sizes, shape, top) for shape in shapes]
        return [[crop for found in by_shape for crop in found[i]] for i in range(len(photos))]


def checked_shapes(
    ratio: RatioLike | Sequence[RatioLike] | None, size: SizeLike | list[SizeLike] | None, top: int
) -> list[Shape]:
    if not (isinstance(top, int) and 1 <= top <= MOST_CROPS):
        raise CropcapError(f"top cannot be {top!r}. Give a whole number from 1 to {MOST_CROPS}.")
    if isinstance(ratio, tuple):  # (16, 9) is one ratio, as (640, 360) is one size
        ratio = ":".join(map(str, ratio))
    ratios, sizes = (
        value if isinstance(value, list) else [] if value is None else [value] for value in (ratio, size)
    )
    return shapes_for(ratios, sizes)


def _crops_of_shape(
    opinion: Opinion, photos: list[_Seen], sizes: torch.Tensor, shape: Shape, top: int
) -> list[list[Crop]]:
    aspects = sizes[:, 0] / sizes[:, 1]
    ratios = torch.full_like(aspects, float(shape.ratio)) if shape.ratio else None
    # A crop is not made smaller than its output, where the photo is large enough.
    smallest = (sizes.new_tensor(shape.size or (0, 0)) / sizes).amax(1).clamp(SMALLEST, 1)[:, None, None]
    found = opinion.crops(aspects, ratios, top, smallest).tolist()
    boxes = [
        [to_pixels(box, p.size, shape.ratio) for box in row] for p, row in zip(photos, found, strict=True)
    ]
    scores = opinion.score(sizes.new_tensor(boxes) / sizes.repeat(1, 2)[:, None]).tolist()
    crops = []
    for photo, row, row_scores in zip(photos, boxes, scores, strict=True):
        ranked = _different(list(zip(row, row_scores, strict=True)))
        crops.append(
            [
                Crop(photo.path, photo.size, box, round(score, 4), shape.name, rank, shape.size)
                for rank, (box, score) in enumerate(ranked, start=1)
            ]
        )
    return crops


def _different(scored: list[tuple[PixelBox, float]]) -> list[tuple[PixelBox, float]]:
    """The first, then the rest by score. A small photo may have room for fewer crops than were asked for."""
    kept = scored[:1]
    for box, score in scored[1:]:
        if iou(torch.tensor(box), torch.tensor([other for other, _ in kept])).max() <= MOST_OVERLAP + 0.05:
            kept.append((box, score))
    return kept[:1] + sorted(kept[1:], key=lambda item: -item[1])
