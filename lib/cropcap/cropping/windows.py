"""Cropping by search: score every candidate window and take the best."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from cropcap.cropping.boxes import placed
from cropcap.data.examples import Cropped, photos_of
from cropcap.data.photos import Photo

PhotoScore = Callable[[list[Photo], Tensor], Tensor]  # photos and boxes [N, K, 4] -> scores [N, K] on the CPU


def sliding_windows() -> Tensor:
    """[125, 4]: the photo's shape at five scales and 5 x 5 positions."""
    positions = torch.linspace(0, 1, 5)
    grid = torch.cartesian_prod(torch.linspace(0.5, 0.9, 5), positions, positions)
    return placed(grid[:, :1].expand(-1, 2), grid[:, 1:])


def candidates(examples: Sequence[Cropped]) -> list[Tensor]:
    """The publisher's windows where the data set has them, and `sliding_windows` elsewhere."""
    return [torch.tensor(example.windows) if example.windows else sliding_windows() for example in examples]


def search(
    score: PhotoScore, examples: Sequence[Cropped], windows: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    """The best of each photo's windows [N, 4], and its score [N]. Photos may differ in how many they have."""
    best, best_scores = torch.empty(len(examples), 4), torch.empty(len(examples))
    for count in sorted({len(boxes) for boxes in windows}):
        index = [i for i, boxes in enumerate(windows) if len(boxes) == count]
        boxes = torch.stack([windows[i] for i in index])
        scores = score(photos_of([examples[i] for i in index]), boxes)
        best_scores[index], chosen = scores.max(1)
        best[index] = boxes[torch.arange(len(index)), chosen]
    return best, best_scores
