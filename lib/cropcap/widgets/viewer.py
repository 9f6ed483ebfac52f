"""The trajectory viewer. An episode is one animated SVG, so it needs neither a kernel nor widget state.

Jupyter takes all script out of an untrusted notebook, and there the picture plays by itself. Elsewhere
viewer.js gives it a play button and a slider.
"""

import html
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from IPython.display import HTML

from cropcap.cropping.environment import ACTION_NAMES
from cropcap.experiments.plots import METHOD_COLOUR
from cropcap.widgets.pictures import MILLISECONDS_PER_STEP
from cropcap.widgets.thumbnails import data_address, jpeg_address, thumbnail
from cropcap.widgets.trajectory import Trajectory

HERE = Path(__file__)


def trajectory_viewer(trajectories: Sequence[Trajectory]) -> HTML:
    """A fold for each photo. The first is open."""
    return HTML(
        "".join(
            f'<details{" open" * (not i)}><summary style="cursor: pointer">'
            f"{html.escape(trajectory.photo.path.name)}: {len(trajectory.frames)} steps</summary>"
            f"{player(trajectory)}</details>"
            for i, trajectory in enumerate(trajectories)
        )
    )


def player(trajectory: Trajectory) -> str:
    script = html.escape(HERE.with_suffix(".js").read_text(encoding="utf-8"))
    address = data_address(animation(trajectory).encode(), "svg+xml")
    return (
        f'<div><img src="{address}" alt="The episode, step by step" onload="{script}">'
        "<p><small>Trust the notebook, or run this cell, for a play button and a slider.</small></p></div>"
    )


def animation(trajectory: Trajectory) -> str:
    source = HERE.with_suffix(".svg.jinja").read_text(encoding="utf-8")
    drawing = jinja2.Template(source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    charts = {
        "score": _chart([*(frame.score for frame in trajectory.frames), trajectory.score]),
        "value": _chart([frame.value for frame in trajectory.frames]),
        "reward": _chart([frame.reward for frame in trajectory.frames]),
    }
    return drawing.render(
        trajectory=trajectory,
        photo=jpeg_address(thumbnail(trajectory.photo.path, 400)),
        charts=charts,
        actions=ACTION_NAMES,
        colour=METHOD_COLOUR,
        seconds=MILLISECONDS_PER_STEP / 1000,
    )


def _chart(values: list[float]) -> dict[str, Any]:
    """The values, and their heights from 0 at the top to 1 at the bottom."""
    low, high = min(values), max(values)
    heights = [(high - value) / (high - low) if high > low else 0.5 for value in values]
    return {"numbers": values, "heights": heights, "low": low, "high": high}
