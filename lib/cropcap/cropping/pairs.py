"""VFN's pair mining: a finished photo should outrank each of 14 crops of itself."""

import torch
from torch import Tensor

from cropcap.core.fingerprints import seed_from
from cropcap.cropping.boxes import WHOLE, placed
from cropcap.data.photos import Photo

BORDER_SCALES = (0.5, 0.6)
SQUARE_SCALES = (0.7, 0.8)
JITTER = 0.1  # of the room that a crop has to move in


def photo_generator(photo: Photo, seed: int) -> torch.Generator:
    """Random numbers that depend on the photo alone, not on the batch that it arrives in."""
    return torch.Generator().manual_seed(seed_from(photo.digest, seed))


def mine_windows(aspects: Tensor, generator: torch.Generator | None = None) -> Tensor:
    """aspects [B] -> [B, 15, 4]: the whole photo, eight border crops, then six squares."""
    count = len(aspects)
    corners = torch.tensor([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [1.0, 1.0]]).expand(count, 4, 2)
    square = torch.stack([1 / aspects, aspects], -1).clamp(max=1)[:, None].expand(count, 3, 2)
    along = torch.tensor([[0.0, 0.5], [0.5, 0.5], [1.0, 0.5]])
    along_long_axis = torch.where(aspects[:, None, None] >= 1, along, along.flip(-1))

    sizes = [torch.full_like(corners, scale) for scale in BORDER_SCALES] + [square * s for s in SQUARE_SCALES]
    position = torch.cat([corners] * len(BORDER_SCALES) + [along_long_axis] * len(SQUARE_SCALES), 1)
    jitter = JITTER * (2 * torch.rand(position.shape, generator=generator) - 1)
    crops = placed(torch.cat(sizes, 1), (position + jitter).clamp(0, 1))
    return torch.cat([torch.tensor(WHOLE).expand(count, 1, 4), crops], 1)


def fixed_windows(photos: list[Photo], seed: int) -> Tensor:
    """`mine_windows` with the same jitter every time: [B, 15, 4]."""
    return torch.cat([mine_windows(torch.tensor([p.aspect]), photo_generator(p, seed)) for p in photos])


def augment(pixels: Tensor) -> Tensor:
    """A flip, brightness and contrast, which a photo shares with its crops. [B, 3, H, W] in 0..1."""
    flip, brightness, contrast = torch.rand(3, len(pixels), 1, 1, 1, device=pixels.device)
    pixels = torch.where(flip < 0.5, pixels.flip(-1), pixels) + 0.01 * (2 * brightness - 1)
    mean = pixels.mean((2, 3), keepdim=True)
    return ((pixels - mean) * (0.95 + 0.1 * contrast) + mean).clamp(0, 1)
