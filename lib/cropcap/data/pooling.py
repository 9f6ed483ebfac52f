"""Reading rectangles from a feature map or from pixels."""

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


def cut_windows(pixels: Tensor, boxes: Tensor, size: int) -> Tensor:
    """pixels [B, 3, S, S], boxes [B, K, 4] -> [B, K, 3, size, size], resized with antialiasing."""
    across = _tent_filters(boxes[..., 0], boxes[..., 2], size, pixels.shape[-1])  # [B, K, size, S]
    down = _tent_filters(boxes[..., 1], boxes[..., 3], size, pixels.shape[-2])
    return torch.einsum("bkcyw,bkxw->bkcyx", torch.einsum("bkyh,bchw->bkcyw", down, pixels), across)


def _tent_filters(start: Tensor, stop: Tensor, size: int, pixels: int) -> Tensor:
    """Bilinear weights, widened where a window is reduced. No pixel outside the window has any."""
    start, stop = pixels * start[..., None, None], pixels * stop[..., None, None]
    stride, sources = (stop - start) / size, torch.arange(pixels, device=start.device) + 0.5
    targets = start + stride * (torch.arange(size, device=start.device)[:, None] + 0.5)
    inside = (sources > start - 0.499) & (sources < stop + 0.499)
    weights = (1 - (sources - targets).abs() / stride.clamp(min=1)).relu() * inside
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-6)


def _overlaps(start: Tensor, stop: Tensor, bins: int, cells: int) -> Tensor:
    """The share of each bin that lies in each cell of one axis: [..., bins, cells]."""
    fractions = torch.linspace(0, 1, bins + 1, device=start.device)
    edges = (start[..., None] + (stop - start)[..., None] * fractions) * cells
    covered = (edges[..., None] - torch.arange(cells, device=start.device)).clamp(0, 1)
    overlap = covered.diff(dim=-2)
    return overlap / overlap.sum(-1, keepdim=True).clamp(min=1e-6)
