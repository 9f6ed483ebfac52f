"""The trajectory viewer. Frames are drawn in advance and linked in the browser, so it needs no kernel."""

import base64
import io
from collections.abc import Sequence
from importlib import resources
from typing import Any

import ipywidgets
import jinja2

from cropcap.cropping.environment import ACTION_NAMES
from cropcap.widgets.display import METHOD_COLOUR, thumbnail
from cropcap.widgets.pictures import MILLISECONDS_PER_STEP
from cropcap.widgets.trajectory import Trajectory


def trajectory_viewer(trajectories: Sequence[Trajectory]) -> ipywidgets.VBox:
    source = (resources.files("cropcap.widgets") / "viewer.svg.jinja").read_text(encoding="utf-8")
    drawing = jinja2.Template(
        source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    ).module
    names = [(trajectory.photo.path.name, i) for i, trajectory in enumerate(trajectories)]
    picker = ipywidgets.Dropdown(options=names, description="Photo")
    players = ipywidgets.Stack(
        [_player(trajectory, drawing) for trajectory in trajectories], selected_index=0
    )
    ipywidgets.jslink((picker, "index"), (players, "selected_index"))
    return ipywidgets.VBox([picker, players])


def _player(trajectory: Trajectory, drawing: Any) -> ipywidgets.VBox:
    last = len(trajectory.frames)  # the frame after the last action shows the result
    charts = {
        "score": _chart([*(frame.score for frame in trajectory.frames), trajectory.score]),
        "value": _chart([frame.value for frame in trajectory.frames]),
        "reward": _chart([frame.reward for frame in trajectory.frames]),
    }
    pages = [drawing.frame(trajectory, t, charts, ACTION_NAMES, METHOD_COLOUR) for t in range(last + 1)]
    frames = ipywidgets.Stack([ipywidgets.HTML(str(page)) for page in pages], selected_index=0)
    play = ipywidgets.Play(max=last, interval=MILLISECONDS_PER_STEP)
    slider = ipywidgets.IntSlider(max=last, description="Steps taken", style={"description_width": "initial"})
    ipywidgets.jslink((play, "value"), (slider, "value"))
    ipywidgets.jslink((slider, "value"), (frames, "selected_index"))

    jpeg = io.BytesIO()
    thumbnail(trajectory.photo, 400).save(jpeg, "JPEG", quality=80)
    photo = ipywidgets.HTML(str(drawing.photo(trajectory, base64.b64encode(jpeg.getvalue()).decode())))
    return ipywidgets.VBox([ipywidgets.HBox([play, slider, photo]), frames])


def _chart(values: list[float]) -> dict[str, Any]:
    """The values, and their heights from 0 at the top to 1 at the bottom."""
    low, high = min(values), max(values)
    heights = [(high - value) / (high - low) if high > low else 0.5 for value in values]
    return {"numbers": values, "heights": heights, "low": low, "high": high}
