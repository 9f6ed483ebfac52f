"""From a method's opinion of a batch of photos to their crops, in pixels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from cropcap.cropping.boxes import iou
from cropcap.cropping.methods import Opinion
from cropcap.cropping.search import MOST_OVERLAP, NOTHING, SMALLEST, largest_sides
from cropcap.product.batches import Seen
from cropcap.product.crop import Crop
from cropcap.product.keeping import Found, Kept, kept
from cropcap.product.opacity import CELLS, with_subjects
from cropcap.product.shapes import Shape, Size, to_pixels

TOLERANCE = 0.05  # by which rounding to pixels may raise two crops' overlap


def picture_size(photo: Seen) -> Size:
    x0, y0, x1, y1 = photo.picture
    return x1 - x0, y1 - y0


def crops_of_shape(
    opinion: Opinion, photos: Sequence[Seen], named: Sequence[Found], sizes: Tensor, shape: Shape, top: int
) -> list[list[Crop]]:
    """`sizes` [B, 2] are the pictures'. Rows past the photos only fill the batch."""
    aspects, spare = sizes[:, 0] / sizes[:, 1], len(sizes) - len(photos)
    ratios = torch.full_like(aspects, float(shape.ratio)) if shape.ratio else None
    # A crop is not made smaller than its output, where the photo is large enough.
    smallest = (sizes.new_tensor(shape.size or (0, 0)) / sizes).amax(1).clamp(SMALLEST, 1)[:, None, None]
    largest = largest_sides(aspects if ratios is None else ratios, aspects)
    keeps = [kept(things, room) for things, room in zip(named, largest.cpu(), strict=False)]

    found = opinion.crops(aspects, ratios, top, smallest)
    score = opinion.score_within(largest)
    is_special = [p.subject is not None or k.hold is not None for p, k in zip(photos, keeps, strict=True)]
    if any(is_special):
        blank = np.zeros((CELLS, CELLS), np.float32)
        opaque = np.stack([blank if p.subject is None else p.subject for p in photos] + [blank] * spare)
        holds = [NOTHING if keep.hold is None else keep.hold.tolist() for keep in keeps] + [NOTHING] * spare
        score = with_subjects(score, sizes.new_tensor(opaque))
        # An agent's own crop cannot heed these, so its score is searched.
        special = Opinion(score).crops(aspects, ratios, top, smallest, sizes.new_tensor(holds))
        chosen = sizes.new_tensor(is_special + [False] * spare).bool()
        found = torch.where(chosen[:, None, None], special, found)

    rows = zip(photos, found.tolist(), strict=False)
    boxes = [[to_pixels(box, picture_size(p), shape.ratio, shape.size) for box in row] for p, row in rows]
    shares = sizes.new_tensor(boxes + boxes[:1] * spare) / sizes.repeat(1, 2)[:, None]
    centres: Sequence[list[float] | None] = opinion.centres() or [None for _ in photos]
    judged = zip(score(shares).tolist(), opinion.doubt(shares).tolist(), centres, strict=False)

    crops = []
    for photo, keep, row, (scores, doubts, centre) in zip(photos, keeps, boxes, judged, strict=False):
        left, upper = photo.picture[:2]
        each = [
            Crop(
                photo.path,
                photo.size,
                (x0 + left, y0 + upper, x1 + left, y1 + upper),
                round(value, 4),
                shape.name,
                output_size=shape.size,
                dropped_frames=photo.dropped_frames,
                doubt=1.0 if keep.not_found or keep.cannot_fit else round(doubt, 3),
                centre=_centre(photo, keep, centre),
                not_found=keep.not_found,
                cannot_fit=keep.cannot_fit,
            )
            for (x0, y0, x1, y1), value, doubt in zip(row, scores, doubts, strict=True)
        ]
        crops.append([replace(crop, rank=rank) for rank, crop in enumerate(_different(each), start=1)])
    return crops


def _centre(photo: Seen, keep: Kept, found: list[float] | None) -> tuple[float, float] | None:
    """From shares of the picture to shares of the photo."""
    centre = found if keep.hold is None else keep.hold.view(2, 2).mean(0).tolist()
    if centre is None:
        return None
    x, y = (np.array(centre) * picture_size(photo) + photo.picture[:2]) / photo.size
    return round(float(x), 3), round(float(y), 3)


def _different(crops: list[Crop]) -> list[Crop]:
    """The first, then the rest by score. A small photo may have room for fewer crops than were asked for."""
    taken = crops[:1]
    for crop in crops[1:]:
        if (
            iou(torch.tensor(crop.box), torch.tensor([c.box for c in taken])).max()
            <= MOST_OVERLAP + TOLERANCE
        ):
            taken.append(crop)
    return taken[:1] + sorted(taken[1:], key=lambda crop: -crop.score)
