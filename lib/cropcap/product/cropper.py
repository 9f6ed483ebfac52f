"""`cropcap.Cropper`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from cropcap.core.errors import CropcapError
from cropcap.core.locations import SHIPPED_RUN
from cropcap.cropping.boxes import iou
from cropcap.cropping.methods import Opinion
from cropcap.cropping.search import MOST_OVERLAP, SMALLEST
from cropcap.loading.croppers import available_methods, open_method
from cropcap.product.batches import BATCH, Seen, in_batches, padded_maps, see
from cropcap.product.inputs import Input, PathLike, find_photos
from cropcap.product.opacity import CELLS, with_subjects
from cropcap.product.shapes import PixelBox, RatioLike, Shape, Size, SizeLike, shapes_for, to_pixels

MOST_CROPS = 20  # of one shape


@dataclass(frozen=True)
class Crop:
    path: Path | None  # None for a Pillow image
    size: Size  # of the upright photo
    box: PixelBox
    score: float  # comparable between crops of one photo
    ratio: str | None = None
    rank: int = 1
    output_size: Size | None = None
    dropped_frames: int = 0  # of an animation, or pages: only the first is cropped

    @property
    def enlarged(self) -> float | None:
        """How many times, if the photo is too small for `output_size`."""
        (x0, y0, x1, y1), (width, height) = self.box, self.output_size or (0, 0)
        scale = max(width / (x1 - x0), height / (y1 - y0))
        return math.ceil(round(scale * 100, 6)) / 100 if scale > 1 else None

    def save(self, target: PathLike, overwrite: bool = False, keep_gps: bool = False) -> None:
        """Cut the crop from the original file, in the format that `target`'s suffix names."""
        from cropcap.product.export import Original  # finding crops does not need libvips

        if self.path is None:
            raise CropcapError("This crop has no file. Use ImageOps.exif_transpose(image).crop(crop.box).")
        Original(self.path, keep_gps).save(Path(target), self.box, self.output_size, overwrite)


class Result(NamedTuple):
    path: Path
    crops: list[Crop]  # by shape, then best first
    error: str | None = None


class Cropper:
    """Finds crops with the weights in the package, or with those of a `run` folder."""

    def __init__(self, method: str | None = None, run: PathLike | None = None, fast: bool = False) -> None:
        if fast and method not in (None, "fast"):
            raise CropcapError(f"Choose either fast or the {method!r} method.")
        folder = SHIPPED_RUN if run is None else Path(run).expanduser()
        if not available_methods(folder):
            raise CropcapError(
                f"{folder} has no trained cropper. Make one with: cropcap train cropper --out {folder}"
            )
        self.method = "fast" if fast else method or available_methods(folder)[0]
        self._method = open_method(self.method, folder)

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
        return self._crop_batch([see(photo, self._method.backbone.size)], shapes, top)[0]

    def crop_all(
        self,
        paths: PathLike | Iterable[PathLike],
        ratio: RatioLike | list[RatioLike] | None = None,
        size: SizeLike | list[SizeLike] | None = None,
        top: int = 1,
    ) -> Iterator[Result]:
        """A result for each photo in the files, folders and patterns. A bad file's has its `error`."""
        shapes = checked_shapes(ratio, size, top)
        return self.crop_inputs(find_photos(paths, skip_crops=True), shapes, top)

    def crop_inputs(self, inputs: Sequence[Input], shapes: Sequence[Shape], top: int) -> Iterator[Result]:
        side, crop = self._method.backbone.size, partial(self._crop_batch, shapes=shapes, top=top)
        return (Result(path, crops or [], error) for path, crops, error in in_batches(inputs, side, crop))

    @torch.inference_mode()
    def _crop_batch(self, photos: list[Seen], shapes: Sequence[Shape], top: int) -> list[list[Crop]]:
        maps, full = padded_maps(photos, self._method.backbone), photos + photos[:1] * (BATCH - len(photos))
        sizes = torch.tensor([photo.size for photo in full], dtype=torch.float32, device=maps.device)
        opinion = self._method.consider(maps, sizes[:, 0] / sizes[:, 1])
        by_shape = [_crops_of_shape(opinion, full, sizes, shape, top) for shape in shapes]
        return [[crop for found in by_shape for crop in found[i]] for i in range(len(photos))]


def checked_shapes(
    ratio: RatioLike | Sequence[RatioLike] | None, size: SizeLike | list[SizeLike] | None, top: int
) -> list[Shape]:
    if not (isinstance(top, int) and 1 <= top <= MOST_CROPS):
        raise CropcapError(f"top cannot be {top!r}. Give a whole number from 1 to {MOST_CROPS}.")
    if isinstance(ratio, tuple):  # (16, 9) is one ratio, as (640, 360) is one size
        ratio = ":".join(map(str, ratio))
    return shapes_for(_listed(ratio), _listed(size))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _crops_of_shape(
    opinion: Opinion, photos: list[Seen], sizes: torch.Tensor, shape: Shape, top: int
) -> list[list[Crop]]:
    aspects = sizes[:, 0] / sizes[:, 1]
    ratios = torch.full_like(aspects, float(shape.ratio)) if shape.ratio else None
    # A crop is not made smaller than its output, where the photo is large enough.
    smallest = (sizes.new_tensor(shape.size or (0, 0)) / sizes).amax(1).clamp(SMALLEST, 1)[:, None, None]
    found = opinion.crops(aspects, ratios, top, smallest)
    if any(photo.subject is not None for photo in photos):
        blank = np.zeros((CELLS, CELLS), np.float32)
        subjects = sizes.new_tensor(np.stack([blank if p.subject is None else p.subject for p in photos]))
        opinion = Opinion(with_subjects(opinion.score, subjects))  # an agent's own crop cannot heed these
        has_subject = subjects.sum((1, 2), keepdim=True) > 0
        found = torch.where(has_subject, opinion.crops(aspects, ratios, top, smallest), found)
    boxes = [
        [to_pixels(box, p.size, shape.ratio, shape.size) for box in row]
        for p, row in zip(photos, found.tolist(), strict=True)
    ]
    scores = opinion.score(sizes.new_tensor(boxes) / sizes.repeat(1, 2)[:, None]).tolist()
    crops = []
    for photo, row, row_scores in zip(photos, boxes, scores, strict=True):
        ranked = _different(list(zip(row, row_scores, strict=True)))
        crops.append(
            [
                Crop(
                    photo.path,
                    photo.size,
                    box,
                    round(score, 4),
                    shape.name,
                    rank,
                    shape.size,
                    photo.dropped_frames,
                )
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
