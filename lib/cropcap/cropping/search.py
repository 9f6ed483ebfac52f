"""Finding the box that a scorer likes best: a coarse grid, then ever finer steps around the leader."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from cropcap.cropping.boxes import iou, placed, sides

BoxScore = Callable[[Tensor], Tensor]  # boxes [B, K, 4] -> scores [B, K]

NOTHING = (1.0, 1.0, 0.0, 0.0)  # to hold: every box does
SMALLEST = 0.4  # of the largest box that fits
GRID_POINTS = 4
REFINEMENTS = 4
MOST_OVERLAP = 0.7  # IoU between two crops that look different


def largest_sides(ratios: Tensor, aspects: Tensor) -> Tensor:
    """[B, 2]: width and height, as shares, of the largest box of each ratio in each photo."""
    return torch.stack([ratios / aspects, aspects / ratios], -1).clamp(max=1)


def best_boxes(
    score: BoxScore,
    largest: Tensor,
    free_shape: bool,
    smallest: Tensor | float = SMALLEST,
    hold: Tensor | None = None,
    hints: Tensor | None = None,
) -> Tensor:
    """[B, 4]: `largest` [B, 2] scaled by `smallest` [B, 1, 1] to 1, each side alone if the shape is free.

    Each has as much as it can of `hold` [B, 4]. The search also starts from around `hints` [B, H, 4].
    """
    scales, largest = 2 if free_shape else 1, largest[:, None]
    if hold is not None:
        needed = (sides(hold)[:, None] / largest).clamp(0, 1)
        smallest = (needed if free_shape else needed.amax(-1, keepdim=True)).clamp(min=smallest)

    def boxes(points: Tensor) -> Tensor:  # [B, K, scales + 2] in 0..1
        size, position = largest * (smallest + (1 - smallest) * points[..., :scales]), points[..., scales:]
        return placed(size, position if hold is None else _holding(hold[:, None], size, position))

    grid, neighbours = _patterns(scales + 2, largest.device)
    points, rows = grid.expand(len(largest), -1, -1), torch.arange(len(largest), device=largest.device)
    if hints is not None and not free_shape:
        around = ((hints[..., :2] + hints[..., 2:] - largest) / 2 / (1 - largest).clamp(min=1e-6)).clamp(0, 1)
        points = torch.cat([points, torch.cat([torch.ones_like(around[..., :1]), around], -1)], 1)
    for halvings in range(1, REFINEMENTS + 2):
        leader = points[rows, score(boxes(points)).argmax(1)][:, None]
        points = (leader + neighbours / (GRID_POINTS - 1) / 2**halvings).clamp(0, 1)
    return boxes(leader)[:, 0]


def _holding(hold: Tensor, size: Tensor, position: Tensor) -> Tensor:
    """`position`, within the range where a box of `size` has `hold` inside it, or else lies inside it."""
    ends = torch.stack([hold[..., 2:] - size, hold[..., :2].expand_as(size)]) / (1 - size).clamp(min=1e-6)
    return torch.lerp(ends.amin(0).clamp(0, 1), ends.amax(0).clamp(0, 1), position)


def unlike(score: BoxScore, taken: Tensor) -> BoxScore:
    """The same score, but a box too like one of `taken` [B, T, 4] loses to any that is not."""

    def penalised(boxes: Tensor) -> Tensor:
        overlap = iou(boxes[:, :, None], taken[:, None]).amax(-1)
        return torch.where(overlap > MOST_OVERLAP, -1e3 - overlap, score(boxes))

    return penalised


@cache
def _patterns(dimensions: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Ties go to the first point: the largest box on the grid, and the leader among its neighbours."""
    grid = torch.cartesian_prod(*[torch.linspace(1, 0, GRID_POINTS)] * dimensions)
    return grid.to(device), torch.cartesian_prod(*[torch.tensor([0.0, -1, 1])] * dimensions).to(device)
