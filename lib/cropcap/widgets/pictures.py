"""Pictures for the studio and for export: a box on a photo, a scorer's heat map, an episode as a GIF."""

import io
from collections.abc import Sequence

import matplotlib
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageEnhance

from cropcap.core.devices import pick_device
from cropcap.cropping.boxes import placed
from cropcap.cropping.search import BoxScore
from cropcap.experiments.plots import METHOD_COLOUR
from cropcap.widgets.thumbnails import thumbnail
from cropcap.widgets.trajectory import Trajectory

MILLISECONDS_PER_STEP = 500
PROBE_SIDE, PROBE_POSITIONS, HEAT_CELLS = 0.3, 15, 20
CAPTION_HEIGHT = 26


def with_box(image: Image.Image, box: Sequence[float], colour: str = METHOD_COLOUR) -> Image.Image:
    """What the box, in shares, would cut away is dimmed."""
    x0, y0, x1, y1 = (round(float(share) * side) for share, side in zip(box, image.size * 2, strict=True))
    shown = ImageEnhance.Brightness(image).enhance(0.4)
    shown.paste(image.crop((x0, y0, x1, y1)), (x0, y0))
    ImageDraw.Draw(shown).rectangle((x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)), outline=colour, width=2)
    return shown


@torch.no_grad()
def heat(score: BoxScore) -> np.ndarray:
    """[cells, cells] in 0..1: the mean score of the small windows that cover each cell of one photo."""
    positions = torch.linspace(0, 1, PROBE_POSITIONS)
    probes = placed(torch.tensor(PROBE_SIDE), torch.cartesian_prod(positions, positions))
    scores = score(probes[None].to(pick_device())).cpu().view(PROBE_POSITIONS, PROBE_POSITIONS).T  # [y, x]
    offsets = (torch.arange(HEAT_CELLS)[:, None] + 0.5) / HEAT_CELLS - positions * (1 - PROBE_SIDE)
    covers = ((offsets > 0) & (offsets < PROBE_SIDE)).float()
    covers /= covers.sum(1, keepdim=True)
    means = covers @ scores @ covers.T
    return ((means - means.min()) / (means.max() - means.min()).clamp(min=1e-9)).numpy()


def with_heat(image: Image.Image, score: BoxScore) -> Image.Image:
    colours = Image.fromarray(matplotlib.colormaps["inferno"](heat(score), bytes=True)[..., :3])
    return Image.blend(image, colours.resize(image.size, Image.Resampling.BICUBIC), 0.6)


def episode_gif(trajectory: Trajectory, side: int = 400) -> bytes:
    """A frame for each step, then the crop."""
    image = thumbnail(trajectory.photo.path, side)
    steps = [(frame.box, f"{t}. {frame.action}") for t, frame in enumerate(trajectory.frames, start=1)]
    pages = []
    for box, title in [*steps, (trajectory.box, "the crop")]:
        page = Image.new("RGB", (max(image.width, 200), image.height + CAPTION_HEIGHT), "white")
        page.paste(with_box(image, box))
        ImageDraw.Draw(page).text((6, image.height + 4), title, "black", font_size=15)
        pages.append(page)
    durations = [MILLISECONDS_PER_STEP] * len(steps) + [3 * MILLISECONDS_PER_STEP]
    pages[0].save(file := io.BytesIO(), "GIF", append_images=pages[1:], duration=durations, loop=0)
    return file.getvalue()
