"""Reading rectangles from a feature map."""

import torch
from torch import Tensor


def pool_windows(maps: Tensor, boxes: Tensor, bins: int) -> Tensor:
    """Split each box into bins x bins cells and average the map over each cell's exact area.

    maps [B, H, W, C], boxes [B, K, 4] as (x0, y0, x1, y1) in 0..1 -> [B, K, bins * bins, C].
    This is what `roi_align` samples its way towards, as one matrix product that is fast on every device.
    """
    batch, height, width, channels = maps.shape
    across = _overlaps(boxes[..., 0], boxes[..., 2], bins, width).to(maps.dtype)  # [B, K, bins, W]
    down = _overlaps(boxes[..., 1], boxes[..., 3], bins, height).to(maps.dtype)  # [B, K, bins, H]
    weights = down[:, :, :, None, :, None] * across[:, :, None, :, None, :]  # [B, K, bins, bins, H, W]
    pooled = weights.reshape(batch, -1, height * width) @ maps.reshape(batch, height * width, channels)
    return pooled.view(batch, -1, bins * bins, channels)


def pool_maps(maps: Tensor, bins: int) -> Tensor:
    """[B, H, W, C] -> [B, bins, bins, C]."""
    whole = (torch.arange(4, device=maps.device) >= 2).float().expand(len(maps), 1, 4)
    return pool_windows(maps, whole, bins).view(len(maps), bins, bins, -1)


def _overlaps(start: Tensor, stop: Tensor, bins: int, cells: int) -> Tensor:
    """The share of each bin that lies in each cell of one axis: [..., bins, cells]."""
    fractions = torch.linspace(0, 1, bins + 1, device=start.device)
    edges = (start[..., None] + (stop - start)[..., None] * fractions) * cells
    covered = (edges[..., None] - torch.arange(cells, device=start.device)).clamp(0, 1)
    overlap = covered.diff(dim=-2)
    return overlap / overlap.sum(-1, keepdim=True).clamp(min=1e-6)
