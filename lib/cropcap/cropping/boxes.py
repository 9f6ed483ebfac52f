"""Boxes as tensors [..., 4] of (x0, y0, x1, y1), in shares of the photo's sides, and the crop metrics."""

import torch
from torch import Tensor

WHOLE = (0.0, 0.0, 1.0, 1.0)
CENTRED = (0.05, 0.05, 0.95, 0.95)


def sides(boxes: Tensor) -> Tensor:
    """[..., 2] of width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def area(boxes: Tensor) -> Tensor:
    return sides(boxes).clamp(min=0).prod(-1)


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union."""
    shared = area(torch.cat([a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:])], -1))
    return shared / (area(a) + area(b) - shared)


def displacement(a: Tensor, b: Tensor) -> Tensor:
    """The mean distance between matching edges."""
    return (a - b).abs().mean(-1)


def placed(size: Tensor, position: Tensor) -> Tensor:
    """Boxes of `size` [..., 2], at `position` [..., 2]: 0 is flush left or top, 1 flush right or bottom."""
    corner = position * (1 - size)
    return torch.cat([corner, corner + size], -1)


def to_pixels(box: Tensor, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """One box as Pillow's `crop` takes it, rounded down as in A2-RL, and at least a pixel each way."""
    # The small addition keeps float32's 0.35 * 20 from flooring to 6.
    x0, y0, x1, y1 = (int(share * side + 1e-3) for share, side in zip(box.tolist(), size * 2, strict=True))
    return x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)
