"""In a picture with transparency, what is opaque is the subject. The models never saw such pictures."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import avg_pool2d

from cropcap.cropping.search import BoxScore

CELLS = 128
WEIGHT = 20  # of keeping the subject, against a model's scores, which differ by less than 1


def subject_map(opacity: Image.Image) -> np.ndarray | None:
    """[CELLS, CELLS]: what each cell adds to the score of a box that keeps it. None if nothing shows."""
    cells = np.array(opacity.convert("F").resize((CELLS, CELLS), Image.Resampling.BOX))
    if cells.max() == 0:
        return None
    cells /= cells.max()
    clear = 1 - cells.mean()  # so rounded corners hardly count
    # A narrow row counts as much as a wide one, or a tall figure would lose its head for its chest.
    cells *= cells.max(1, keepdims=True) / cells.sum(1, keepdims=True).clip(1e-9)
    spread = avg_pool2d(torch.from_numpy(cells)[None], 7, 1, 3)[0].numpy()  # which leaves a margin
    return WEIGHT * clear * spread / spread.sum()


def with_subjects(score: BoxScore, subjects: Tensor) -> BoxScore:
    """`score`, less the part of `subjects` [B, CELLS, CELLS] that a box loses."""
    edges = torch.linspace(0, 1, CELLS + 1, device=subjects.device)
    columns, rows = subjects.sum(1)[:, None], subjects.sum(2)[:, None]  # [B, 1, CELLS]

    def scored(boxes: Tensor) -> Tensor:
        starts, stops = boxes[..., :2, None], boxes[..., 2:, None]  # [B, K, 2, 1]
        across, down = (edges.clamp(starts, stops).diff(dim=-1) * CELLS).unbind(2)  # [B, K, CELLS]
        kept = ((down @ subjects) * across).sum(-1)
        # A box that misses the subject is led towards it: the search starts from only a few places.
        gap_x, gap_y = (edges[1:] - (starts + stops) / 2).abs().sqrt().unbind(2)
        distance = (gap_x * columns + gap_y * rows).sum(-1)
        return score(boxes) + torch.where(kept > 0, kept, -distance) - rows.sum(-1)

    return scored
