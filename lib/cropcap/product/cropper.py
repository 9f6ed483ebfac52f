"""`cropcap.Cropper`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image

from cropcap.core.devices import one_thread, pick_device
from cropcap.core.errors import CropcapError
from cropcap.core.locations import SHIPPED_RUN
from cropcap.data import detector
from cropcap.loading.croppers import available_methods, open_method
from cropcap.product.batches import Seen, in_batches, padded, padded_maps, see
from cropcap.product.choosing import crops_of_shape, picture_size
from cropcap.product.crop import Crop as Crop
from cropcap.product.inputs import Input, PathLike, find_photos
from cropcap.product.keeping import checked_names, find
from cropcap.product.shapes import RatioLike, Shape, SizeLike, shapes_for

MOST_CROPS = 20  # of one shape
Names = str | Sequence[str] | None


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
        self,
        photo: PathLike | Image.Image,
        ratio: RatioLike | None = None,
        size: SizeLike | None = None,
        keep: Names = None,
    ) -> Crop:
        """The best crop of one photo, holding what `keep` names. With no ratio or size, its shape is free."""
        return self.crops(photo, ratio, size, keep=keep)[0]

    def crops(
        self,
        photo: PathLike | Image.Image,
        ratio: RatioLike | list[RatioLike] | None = None,
        size: SizeLike | list[SizeLike] | None = None,
        top: int = 1,
        keep: Names = None,
    ) -> list[Crop]:
        """Up to `top` different crops of one photo, for each ratio or size."""
        shapes, names = checked_shapes(ratio, size, top), checked_names(keep)
        return self.crop_seen([see(photo, **self.way_of_seeing(names))], shapes, top, names)[0]

    def crop_all(
        self,
        paths: PathLike | Iterable[PathLike],
        ratio: RatioLike | list[RatioLike] | None = None,
        size: SizeLike | list[SizeLike] | None = None,
        top: int = 1,
        keep: Names = None,
    ) -> Iterator[Result]:
        """A result for each photo in the files, folders and patterns. A bad file's has its `error`."""
        shapes = checked_shapes(ratio, size, top)
        return self.crop_inputs(find_photos(paths, skip_crops=True), shapes, top, keep)

    def crop_inputs(
        self, inputs: Sequence[Input], shapes: Sequence[Shape], top: int, keep: Names = None
    ) -> Iterator[Result]:
        crop = partial(self.crop_seen, shapes=shapes, top=top, keep=checked_names(keep))
        outcomes = in_batches(
            inputs, answer=crop, side_by_side=self.uses_one_thread(keep), **self.way_of_seeing(keep)
        )
        return (Result(path, crops or [], error) for path, crops, error in outcomes)

    def uses_one_thread(self, keep: Names = None) -> bool:
        return self.method == "fast" and not keep and pick_device().type == "cpu"

    def way_of_seeing(self, keep: Names = None) -> dict[str, Any]:
        """The arguments of `see`, for photos that go to `crop_seen`."""
        return {"side": self._method.backbone.size, "trim": True, "close_up": detector.SIDE if keep else 0}

    @torch.inference_mode()
    def crop_seen(
        self, photos: list[Seen], shapes: Sequence[Shape], top: int, keep: Names = None
    ) -> list[list[Crop]]:
        names = checked_names(keep)
        named = [{} if photo.close_up is None else find(photo.close_up, names) for photo in photos]
        with one_thread() if self.uses_one_thread() else nullcontext():
            maps = padded_maps(photos, self._method.backbone)
            sizes = padded(torch.tensor(list(map(picture_size, photos)), dtype=torch.float32)).to(maps.device)
            opinion = self._method.consider(maps, sizes[:, 0] / sizes[:, 1])
            by_shape = [crops_of_shape(opinion, photos, named, sizes, shape, top) for shape in shapes]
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
