"""Where a photo's main subject and largest face lie, read from the map that the forecaster sees."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, logsigmoid

from cropcap.cropping.boxes import sides
from cropcap.settings import SubjectSettings

KINDS = ("subject", "face")
DRAWS = 16  # cells that stand for one distribution
# The share of a box's side by which a crop may cut into its left, top, right and bottom. Below 0 is room.
Slack = tuple[tuple[float, ...], ...]
WHOLE: Slack = ((0.04, 0, 0.04, 0.06), (-0.1, -0.2, -0.1, -0.1))
AS_A_PORTRAIT: Slack = ((0.15, 0, 0.15, 0.6), WHOLE[1])  # a head and shoulders is a fair crop


class Whereabouts(NamedTuple):
    """For each kind, a mixture of boxes whose edges are logistic."""

    boxes: Tensor  # [B, kinds, M, 4]
    spreads: Tensor  # [B, kinds, M, 4]: the scale of each edge's error
    log_weights: Tensor  # [B, kinds, M]; what the weights lack of 1 is the chance that there is none

    def drawn(self) -> "Whereabouts":
        """The same mixtures in few boxes, taken at even quantiles so that a second candidate is kept."""
        present = self.log_weights.logsumexp(-1, keepdim=True)
        quantiles = (torch.arange(DRAWS, device=present.device) + 0.5) / DRAWS
        cumulative = self.log_weights.softmax(-1).cumsum(-1)
        picked = (cumulative[..., None, :] < quantiles[:, None]).sum(-1)[..., None].expand(-1, -1, -1, 4)
        log_weights = (present.exp() / DRAWS).log().expand(-1, -1, DRAWS)
        return Whereabouts(self.boxes.gather(2, picked), self.spreads.gather(2, picked), log_weights)

    def chance_of_cutting(self, crops: Tensor, slack: Slack = WHOLE) -> Tensor:
        """crops [B, K, 4] -> [B, K, kinds]."""
        return (self._cut(crops, slack) * self.log_weights.exp()[:, None]).sum(-1)

    def missed_by(self, crops: Tensor) -> "Whereabouts":
        """The part of each mixture that all of crops [B, K, 4] cut."""
        return self._replace(log_weights=self.log_weights + self._cut(crops, WHOLE).amin(1).log())

    def _cut(self, crops: Tensor, slack: Slack) -> Tensor:
        """[B, K, kinds, M]."""
        allowed = sides(self.boxes).repeat(1, 1, 1, 2) * _on(crops.device, slack)[:, None]
        needed = torch.cat([self.boxes[..., :2], 1 - self.boxes[..., 2:]], -1) + allowed
        lost = torch.cat([crops[..., :2], 1 - crops[..., 2:]], -1)  # as `needed`, from each side of the photo
        lost = lost - 0.3 * (1 - lost / 0.01).relu()  # the photo's own edge cuts nothing
        room = needed.movedim(-1, 0)[:, :, None] - lost.movedim(-1, 0)[..., None, None]  # [4, B, K, kinds, M]
        return 1 - (room / self.spreads.movedim(-1, 0)[:, :, None]).sigmoid().prod(0)

    def presence(self) -> Tensor:
        """[B, kinds]."""
        return self.log_weights.exp().sum(-1)

    def likeliest(self) -> Tensor:
        """[B, kinds, 4]: the box that is nearest to the others of its mixture."""
        distances = (self.boxes[:, :, None] - self.boxes[:, :, :, None]).abs().sum((-1, -2))
        return self.boxes.take_along_dim(distances.argmin(-1)[..., None, None], 2)[:, :, 0]

    def log_likelihood(self, truth: Tensor) -> Tensor:
        """truth [B, kinds, M, 4] -> [B, kinds, M]."""
        errors = (truth - self.boxes) / self.spreads
        return (logsigmoid(errors) + logsigmoid(-errors) - self.spreads.log()).sum(-1)


@cache
def _on(device: torch.device, slack: Slack) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor(slack, device=device)


def cell_centres(side: int, device: torch.device) -> Tensor:
    """[side * side, 2] of x and y."""
    steps = (torch.arange(side, device=device) + 0.5) / side
    return torch.stack([steps.repeat(side), steps.repeat_interleave(side)], 1)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.near = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.mix = nn.TransformerEncoderLayer(width, 2, 2 * width, 0, gelu, batch_first=True, norm_first=True)

    def forward(self, cells: Tensor) -> Tensor:
        """[B, H, W, width]. Attention tells a cell how far its object reaches, and if another is larger."""
        cells = cells + self.near(cells.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return self.mix(cells.flatten(1, 2)).view_as(cells)


class SubjectFinder(nn.Module):
    """Each cell says how likely it is to be the middle of each kind, and where the edges then are."""

    def __init__(self, settings: SubjectSettings, channels: int) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.components = nn.Linear(channels, settings.components).requires_grad_(False)
        self.drop_channels = nn.Dropout(settings.dropout)
        self.cells, self.place = nn.Linear(settings.components, width), nn.Linear(2, width)
        self.blocks = nn.Sequential(*(_Block(width) for _ in range(settings.blocks)), nn.LayerNorm(width))
        self.answer = nn.Linear(width, len(KINDS) * 9)  # a logit, a middle, a size and four spreads

    def forward(self, maps: Tensor) -> Whereabouts:
        """maps [B, H, W, channels]."""
        return self.of_components(self.components(maps.float())).drawn()

    def of_components(self, reduced: Tensor) -> Whereabouts:
        centres = cell_centres(reduced.shape[1], reduced.device)
        cells = self.cells(reduced * self.drop_channels(torch.ones_like(reduced[:, :1, :1])))
        cells = self.blocks(cells + self.place(4 * centres - 2).view_as(cells[0]))
        raw = self.answer(cells).flatten(1, 2).unflatten(2, (len(KINDS), -1)).transpose(1, 2)
        logits, shifts, sizes, spreads = raw.split([1, 2, 2, 4], -1)
        size = (sizes - 1).sigmoid() * 1.1
        middle = centres + shifts * (0.2 * size + 0.02)
        boxes = torch.cat([middle - size / 2, middle + size / 2], -1)
        logits = 3 * logits[..., 0] + size.detach().log().sum(-1) - 3  # the larger, the likelier the main one
        total = nn.functional.softplus(logits.logsumexp(-1, keepdim=True))  # "there is none" has a logit of 0
        return Whereabouts(
            boxes, 0.003 + (spreads - 2).sigmoid() * size.repeat(1, 1, 1, 2) / 2, logits - total
        )
