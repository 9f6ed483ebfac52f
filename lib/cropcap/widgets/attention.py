"""Where the captioner looked for each phrase."""

import math
from collections.abc import Sequence

import torch

from cropcap.captioning.decoding import Captioner, decode
from cropcap.data.cache import Rows
from cropcap.data.photos import Photo
from cropcap.widgets.display import draw_photo, panels, show_panels
from cropcap.widgets.saving import Targets


@torch.no_grad()
def show_attention(
    model: Captioner, photos: Sequence[Photo], maps: Rows, beams: int = 1, save: Targets = ()
) -> None:
    """A row for each photo: the photo, then each phrase with the regions that it ignored darkened."""
    memory = model.attention.remember(maps[torch.arange(len(maps))])
    captions, _ = decode(model, memory, beams)
    weights = model(memory, captions)[1].cpu()  # [N, P, L]
    phrased, side = model.vocabulary.decode(captions), math.isqrt(weights.shape[-1])
    columns = 1 + max(4, *map(len, phrased))
    grid = panels(len(photos) * columns, columns, height=1.9)
    for row, (photo, caption) in enumerate(zip(photos, phrased, strict=True)):
        draw_photo(grid[row * columns], photo)
        for place, phrase in enumerate(caption):
            panel, heat = grid[row * columns + 1 + place], weights[row, place].view(side, side)
            draw_photo(panel, photo, f"{phrase.label}: {' '.join(phrase.words)}", wrap=150 // columns)
            shade = torch.zeros(side, side, 4)
            shade[..., 3] = 0.85 * (1 - heat / heat.max())
            panel.imshow(shade, extent=(0, 1, 1, 0), aspect=panel.get_aspect(), interpolation="bilinear")
    show_panels(grid, save)
