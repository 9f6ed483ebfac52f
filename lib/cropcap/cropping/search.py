"""Finding the box that a scorer likes best: a coarse grid, then ever finer steps around the leader."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from cropcap.cropping.boxes import iou, placed

BoxScore = Callable[[Tensor], Tensor]  # boxes [B, K, 4] -> scores [B, K]

SMALLEST = 0.4  # of the largest box that fits
GRID_POINTS = 4
REFINEMENTS = 4
MOST_OVERLAP = 0.7  # IoU between two crops that look different


def largest_sides(ratios: Tensor, aspects: Tensor) -> Tensor:
    """[B, 2]: width and height, as shares, of the largest box of each ratio in each photo."""
    return torch.stack([ratios / aspects, aspects / ratios], -1).clamp(max=1)


def best_boxes(
    score: BoxScore, largest: Tensor, free_shape: bool, smallest: Tensor | float = SMALLEST
) -> Tensor:
    """[B, 4]: `largest` [B, 2] scaled by `smallest` [B, 1, 1] to 1, each side alone if the shape is free."""
    scales = 2 if free_shape else 1

    def boxes(points: Tensor) -> Tensor:  # [B, K, scales + 2] in 0..1
        return placed(
            largest[:, None] * (smallest + (1 - smallest) * points[..., :scales]), points[..., scales:]
        )

    grid, neighbours = _patterns(scales + 2, largest.device)
    points, rows = grid.expand(len(largest), -1, -1), torch.arange(len(largest), device=largest.device)
    for halvings in range(1, REFINEMENTS + 2):
        leader = points[rows, score(boxes(points)).argmax(1)][:, None]
        points = (leader + neighbours / (GRID_POINTS - 1) / 2**halvings).clamp(0, 1)
    return boxes(leader)[:, 0]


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
