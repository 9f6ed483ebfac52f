"""One crop of one photo."""

import math
from dataclasses import dataclass
from pathlib import Path

from cropcap.core.errors import CropcapError
from cropcap.product.inputs import PathLike
from cropcap.product.shapes import PixelBox, Size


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
    doubt: float = 0.0  # 0 to 1, and comparable between photos: the higher, the likelier a bad crop
    centre: tuple[float, float] | None = None  # of what matters most, as shares of the photo's sides
    not_found: tuple[str, ...] = ()  # of the things to keep
    cannot_fit: tuple[str, ...] = ()
    reviewed: bool = False  # a person saved this box

    @property
    def focal_point(self) -> tuple[float, float]:
        """Shares of the photo's sides, for CSS `object-position`. It is the point nearest to the subject
        with which `object-fit: cover`, in a frame of the box's shape, shows all of the box."""
        x0, y0, x1, y1 = self.box
        scale = min(self.size[0] / (x1 - x0), self.size[1] / (y1 - y0))

        def along(start: int, stop: int, side: int, centre: float | None) -> float:
            wanted = centre if centre and start <= centre * side <= stop else (start + stop) / 2 / side
            shown = scale * (stop - start)
            if side - shown >= 1:
                wanted = min(max(wanted, (stop - shown) / (side - shown)), start / (side - shown))
            return round(wanted, 3)

        x, y = self.centre or (None, None)
        return along(x0, x1, self.size[0], x), along(y0, y1, self.size[1], y)

    @property
    def enlarged(self) -> float | None:
        """How many times, if the photo is too small for `output_size`."""
        (x0, y0, x1, y1), (width, height) = self.box, self.output_size or (0, 0)
        scale = max(width / (x1 - x0), height / (y1 - y0))
        return math.ceil(round(scale * 100, 6)) / 100 if scale > 1 else None

    def save(
        self, target: PathLike, overwrite: bool = False, keep_gps: bool = False, quality: int | None = None
    ) -> None:
        """Cut the crop from the original file, in the format that `target`'s suffix names."""
        from cropcap.product.export import Original  # finding crops does not need libvips

        if self.path is None:
            raise CropcapError("This crop has no file. Use ImageOps.exif_transpose(image).crop(crop.box).")
        Original(self.path, keep_gps, quality).save(Path(target), self.box, self.output_size, overwrite)
