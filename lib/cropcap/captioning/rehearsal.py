"""Made-up feature maps. With no data set at hand, they stand in for the photos that a captioner knows."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from cropcap.data.cache import Rows

PHOTOS_PER_THEME, MOST_THEMES, REGIONS_PER_THEME, MOST_PHOTOS = 12, 400, 8, 6000
MOST_NUMBERS = 1_250_000  # in all its themes, so that it fits in the package
SHARED_NOISE = 1.0  # a real photo's regions stray from its theme together


class Rehearsal(nn.Module):
    """A mixture: pick a theme, then draw each region from around one of that theme's typical regions."""

    centres: Tensor  # [themes, regions, channels]
    shares: Tensor  # [themes, regions]
    spread: Tensor  # [channels]

    def __init__(self, themes: int, channels: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(themes, REGIONS_PER_THEME, channels))
        self.register_buffer("shares", torch.ones(themes, REGIONS_PER_THEME))
        self.register_buffer("spread", torch.zeros(channels))

    def sample(self, count: int, grid: int) -> Tensor:
        """[count, grid, grid, channels]."""
        themes = torch.randint(len(self.centres), (count,), device=self.centres.device)
        # Each draw has its own proportions, as one photo of a theme is mostly sky and the next mostly dog.
        shares = self.shares[themes] * torch.empty_like(self.shares[themes]).exponential_()
        regions = self.centres[themes[:, None], shares.multinomial(grid * grid, replacement=True)]
        noise = torch.randn_like(regions) + SHARED_NOISE * torch.randn_like(regions[:, :1])
        return (regions + self.spread * noise).unflatten(1, (grid, grid))

    def average(self) -> Tensor:
        """[channels]."""
        return (self.centres * self.shares[..., None]).sum((0, 1)) / self.shares.sum()

    def fit(self, maps: Rows) -> None:
        index = torch.randperm(len(maps))[:MOST_PHOTOS]
        summaries = torch.cat([maps[part].float().mean((1, 2)) for part in index.split(256)]).cpu()
        themes = _k_means(normalize(summaries - summaries.mean(0), dim=1), len(self.centres))
        # A theme of a few photos would be a copy of them, so each is made from its nearest dozen or more.
        closeness = normalize(themes, dim=1) @ normalize(summaries - summaries.mean(0), dim=1).T
        members = closeness.topk(min(PHOTOS_PER_THEME, len(index))).indices
        variances = []
        for theme, photos in enumerate(members):
            regions = maps[index[photos]].float().flatten(0, 2).cpu()
            centres = _k_means(regions, REGIONS_PER_THEME)
            nearest = torch.cdist(regions, centres).argmin(1)
            self.centres[theme], self.shares[theme] = centres, nearest.bincount(minlength=REGIONS_PER_THEME)
            variances.append((regions - centres[nearest]).square().mean(0))
        self.spread.copy_(torch.stack(variances).mean(0).sqrt())


def themes_for(photos: int, channels: int) -> int:
    return min(
        MOST_THEMES, MOST_NUMBERS // (REGIONS_PER_THEME * channels), max(1, photos // PHOTOS_PER_THEME)
    )


def _k_means(points: Tensor, count: int, rounds: int = 8) -> Tensor:
    centres = points[torch.randperm(len(points))[:count]]
    for _ in range(rounds):
        nearest = torch.cdist(points, centres).argmin(1)[:, None].expand_as(points)
        centres = centres.scatter_reduce(0, nearest, points, "mean", include_self=False)
    return centres
