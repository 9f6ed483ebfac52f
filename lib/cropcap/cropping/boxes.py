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


def overlap(a: Tensor, b: Tensor) -> Tensor:
    """The area that they share."""
    return area(torch.cat([a[..., :2].maximum(b[..., :2]), a[..., 2:].minimum(b[..., 2:])], -1))


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union."""
    shared = overlap(a, b)
    return shared / (area(a) + area(b) - shared)


def displacement(a: Tensor, b: Tensor) -> Tensor:
    """The mean distance between matching edges."""
    return (a - b).abs().mean(-1)


def placed(size: Tensor, position: Tensor) -> Tensor:
    """Boxes of `size` [..., 2], at `position` [..., 2]: 0 is flush left or top, 1 flush right or bottom."""
    corner = position * (1 - size)
    return torch.cat([corner, corner + size], -1)


def mirrored(boxes: Tensor) -> Tensor:
    """The same boxes in a photo flipped from left to right."""
    x0, y0, x1, y1 = boxes.unbind(-1)
    return torch.stack([1 - x1, y0, 1 - x0, y1], -1)
