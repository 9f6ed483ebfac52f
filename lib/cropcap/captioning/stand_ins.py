"""Learning from captions that have no photo, by way of CLIP's shared space."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cropcap.core.devices import mixed_precision, sent_to
from cropcap.data.cache import Rows

NEIGHBOURS = 16
RIDGE = 3.0


class StandIns:
    """A text's map is that of a photo with a similar caption, moved by how the two texts differ.

    `captions` [N, 512] are the CLIP vectors of one caption for each of `maps`, and `texts` [M, 512] the rest.
    """

    def __init__(self, maps: Rows, captions: Tensor, texts: Tensor) -> None:
        pooled = torch.cat([maps[index].float().mean((1, 2)) for index in maps.batches(1024)])
        pooled, width = pooled - pooled.mean(0), captions.shape[1]
        centre = captions.float().mean(0)
        self.maps, self.photos = maps, normalize(pooled[:, :width], dim=1)
        self.captions, self.texts = (normalize(part.float() - centre, dim=1) for part in (captions, texts))
        # A ridge regression from text to map. Where the pairs say little, a photo moves as its text does.
        prior = torch.eye(width, pooled.shape[1], device=pooled.device)
        prior = prior * (self.captions * pooled[:, :width]).sum(1).mean()
        spread = self.captions.T @ self.captions + RIDGE * torch.eye(width, device=pooled.device)
        self.shift = prior + torch.linalg.solve(spread, self.captions.T @ (pooled - self.captions @ prior))
        self.near = _nearest(self.texts, self.captions, NEIGHBOURS)

    def __call__(self, index: Tensor) -> Tensor:
        """[B, H, W, C] for these texts, from other photos each time."""
        donors = self.near[index, torch.randint(self.near.shape[1], index.shape)]
        texts, captions = (sent_to(self.shift.device, rows) for rows in (index, donors))
        moved = (self.texts[texts] - self.captions[captions]) @ self.shift
        return self.maps[donors].float() + moved[:, None, None]

    def fitting(self, count: int) -> Tensor:
        """[N, count]: the texts that best fit each photo and its own caption."""
        return _nearest(self.photos + self.captions, self.texts, count)


def _nearest(queries: Tensor, keys: Tensor, count: int) -> Tensor:
    with mixed_precision(keys.device):
        return torch.cat(
            [(part @ keys.T).topk(min(count, len(keys))).indices for part in queries.split(1024)]
        ).cpu()
