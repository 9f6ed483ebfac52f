"""The improved scorer: a forecast of how a person would crop a photo, against which any box is scored."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from cropcap.core.devices import full_precision
from cropcap.cropping.boxes import mirrored, placed
from cropcap.settings import ForecastSettings

TAPER = 0.15  # of a box's side: interest this near its edge counts less
SMALLEST_GUESS = 0.15  # of the photo's side
MOST_STRETCH = 0.8  # log aspect ratio; training photos go no further, so a panorama is treated as this


class Forecast(NamedTuple):
    guesses: Tensor  # [B, M, 4]: crops that a person might make
    weights: Tensor  # [B, M]: their probabilities
    interest: Tensor  # [B, H, W]: how much each cell is worth keeping, zero on average

    def score(self, boxes: Tensor) -> Tensor:
        """boxes [B, K, 4] -> [B, K]."""
        return self.expected_iou(boxes) + self.kept_interest(boxes)

    def expected_iou(self, boxes: Tensor) -> Tensor:
        # `boxes.iou` edge by edge, which is several times faster on [B, K, M].
        ax0, ay0, ax1, ay1 = boxes.movedim(-1, 0).contiguous()[..., None]
        bx0, by0, bx1, by1 = self.guesses.movedim(-1, 0).contiguous()[:, :, None]
        shared = (ax1.minimum(bx1) - ax0.maximum(bx0)).relu() * (ay1.minimum(by1) - ay0.maximum(by0)).relu()
        union = (ax1 - ax0) * (ay1 - ay0) + (bx1 - bx0) * (by1 - by0) - shared
        return (shared / union * self.weights[:, None]).sum(-1)

    def kept_interest(self, boxes: Tensor) -> Tensor:
        down = _tapered_shares(boxes[..., 1], boxes[..., 3], self.interest.shape[1])
        across = _tapered_shares(boxes[..., 0], boxes[..., 2], self.interest.shape[2])
        return ((down @ self.interest) * across).sum(-1)

    def mirrored(self) -> "Forecast":
        return Forecast(mirrored(self.guesses), self.weights, self.interest.flip(-1))

    def packed(self) -> Tensor:
        """One row for each photo, which `Forecaster.unpack` reads."""
        return torch.cat([part.flatten(1) for part in self], 1)


def _tapered_shares(start: Tensor, stop: Tensor, cells: int) -> Tensor:
    """[..., cells]: each cell's integral of a trapezoid over start..stop whose area is stop - start."""
    length = (stop - start)[..., None].clamp(min=1e-6)
    u = ((torch.linspace(0, 1, cells + 1, device=start.device) - start[..., None]) / length).clamp(0, 1)
    ramps = (u.clamp(max=TAPER).square() - (1 - u).clamp(max=TAPER).square()) / (2 * TAPER)
    return (ramps + u.clamp(TAPER, 1 - TAPER)).diff(dim=-1) * (length / (1 - TAPER))


def with_headroom(interest: Tensor, weight: float) -> Tensor:
    """Add interest where a subject begins, seen from the top: a cut head is worse than cut feet."""
    seen_so_far = interest.relu().cummax(1).values
    tops = seen_so_far.diff(dim=1, prepend=torch.zeros_like(interest[:, :1]))
    return interest + weight * (tops - tops.mean((1, 2), keepdim=True))


class Head(nn.Module):
    """With a thousand labelled photos it must be small: it sees only row and column means of a few maps."""

    def __init__(self, settings: ForecastSettings, side: int, width: int = 32, profiles: int = 4) -> None:
        super().__init__()
        self.drop_channels = nn.Dropout(settings.dropout)
        self.cells = nn.Linear(settings.components, width)
        self.interest = nn.Linear(width, 1, bias=False)
        self.profiles = nn.Linear(width, profiles)
        self.layout = nn.Sequential(
            nn.Dropout(settings.dropout / 2), nn.Linear(2 * side * profiles + width, 128), nn.GELU()
        )
        self.aspect = nn.Linear(1, 128)
        self.hidden = nn.Sequential(nn.Linear(128, 128), nn.GELU())
        self.guess = nn.Linear(128, settings.guesses * 5)  # width, height, x, y and weight of each
        with torch.no_grad():  # the guesses start large and apart
            self.interest.weight.zero_()
            self.guess.weight.mul_(0.3)
            spread, mean = torch.tensor([[0.8, 0.8, 1, 1, 0], [1.3, 1.3, 0, 0, 0]])
            self.guess.bias.copy_((torch.randn(settings.guesses, 5) * spread + mean).flatten())

    def forward(self, maps: Tensor, aspects: Tensor) -> Forecast:
        """maps [B, H, W, components], aspects [B]."""
        cells = gelu(self.cells(maps * self.drop_channels(torch.ones_like(maps[:, :1, :1]))))
        profiles, interest = self.profiles(cells), self.interest(cells)[..., 0]
        layout = torch.cat([profiles.mean(1).flatten(1), profiles.mean(2).flatten(1), cells.mean((1, 2))], 1)
        stretch = aspects.log().clamp(-MOST_STRETCH, MOST_STRETCH)[:, None]
        raw = self.guess(self.hidden(self.layout(layout) + self.aspect(stretch))).unflatten(1, (-1, 5))
        # The sigmoids overshoot, so that a guess can lie exactly on the photo's edge.
        size = SMALLEST_GUESS + (1 - SMALLEST_GUESS) * (1.05 * raw[..., :2].sigmoid()).clamp(max=1)
        guesses = placed(size, (1.1 * raw[..., 2:4].sigmoid() - 0.05).clamp(0, 1))
        return Forecast(guesses, raw[..., 4].softmax(-1), interest - interest.mean((1, 2), keepdim=True))


class Forecaster(nn.Module):
    """Several heads on the main components of a frozen backbone's map."""

    def __init__(self, settings: ForecastSettings, side: int, channels: int) -> None:
        super().__init__()
        self.settings, self.side = settings, side
        self.components = nn.Linear(channels, settings.components).requires_grad_(False)
        self.heads = nn.ModuleList(Head(settings, side) for _ in range(settings.heads))
        self.vote_sharpness = nn.Parameter(torch.ones(settings.heads))  # only training uses it

    @staticmethod
    def map_shape(weights: dict[str, Tensor]) -> tuple[int, int]:
        """The side and the channels of the map that these weights were trained on."""
        profiles, width = weights["heads.0.profiles.weight"].shape
        side = (weights["heads.0.layout.1.weight"].shape[1] - width) // (2 * profiles)
        return side, weights["components.weight"].shape[1]

    def forward(self, maps: Tensor, aspects: Tensor) -> Forecast:
        """maps [B, H, W, channels]."""
        guesses, weights, interest = self.plain(maps, aspects)
        interest = self.settings.interest_weight * with_headroom(interest, self.settings.headroom)
        return Forecast(guesses, weights, interest)

    def plain(self, maps: Tensor, aspects: Tensor) -> Forecast:
        """With the interest as it was learned. Every head sees the map and its mirror image."""
        reduced = self.components(maps.float())
        parts = [head(reduced, aspects) for head in self.heads]
        parts += [head(reduced.flip(2), aspects).mirrored() for head in self.heads]
        guesses, weights, interest = zip(*parts, strict=True)
        return Forecast(
            torch.cat(guesses, 1), torch.cat(weights, 1) / len(parts), torch.stack(interest).mean(0)
        )

    def score(self, rows: Tensor, boxes: Tensor) -> Tensor:
        """Packed forecasts [B, ...], boxes [B, K, 4] -> [B, K]."""
        with full_precision(rows.device):
            return self.unpack(rows).score(boxes)

    def unpack(self, rows: Tensor) -> Forecast:
        count = 2 * self.settings.heads * self.settings.guesses
        guesses, weights, interest = rows.split([4 * count, count, self.side**2], 1)
        return Forecast(guesses.unflatten(1, (-1, 4)), weights, interest.unflatten(1, (self.side, -1)))
