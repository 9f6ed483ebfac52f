"""The time to crop one photo with a backbone pass for each window, as the papers do."""

import time
from collections.abc import Callable

import torch
from torch import Tensor

from cropcap.core.devices import mixed_precision, pick_device
from cropcap.cropping.agent import Agent
from cropcap.cropping.episodes import first_state, play
from cropcap.cropping.windows import candidates
from cropcap.data.examples import photos_of
from cropcap.experiments.cropping import stages
from cropcap.experiments.cropping.agent_arms import AgentArm
from cropcap.experiments.measures import Measure, Row
from cropcap.experiments.sources import cropped_photos
from cropcap.runs import Run

PHOTOS = 10


def timed_search(run: Run) -> dict[str, Row]:
    scorer, windows = stages.pixel_vfn(run).model, candidates(cropped_photos(run).test[:PHOTOS])
    return _timed(run, lambda i, view: scorer(view, windows[i][None].to(view.device)).argmax())


def timed_agent(run: Run) -> dict[str, Row]:
    """Training on pixels is beyond a CPU. So the map agent's episodes are replayed, at a pass a step."""
    settings, photos = run.profile.agent, photos_of(cropped_photos(run).test[:PHOTOS])
    episodes = play(AgentArm().trained(run).model, photos, settings, "sampled")
    agent = Agent(stages.pixel_reader(run, settings.features), settings).to(pick_device())

    def replay(i: int, view: Tensor) -> Tensor:
        seen, memory = agent.look(view), first_state(1, agent.width, view.device).memory
        for window in episodes.windows[i, : episodes.steps[i]].to(view.device):
            memory = agent(seen, window[None], memory)[2]
        return memory

    return _timed(run, replay)


@torch.no_grad()
def _timed(run: Run, crop: Callable[[int, Tensor], Tensor]) -> dict[str, Row]:
    """One photo at a time, after one untimed photo."""
    photos, times = photos_of(cropped_photos(run).test[:PHOTOS]), []
    views = stages.pixel_vfn(run).model.reader.views(photos)[torch.arange(len(photos))]
    with mixed_precision(pick_device()):
        for i in (0, *range(len(photos))):
            started = time.perf_counter()
            crop(i, views[i, None]).cpu()
            times.append(1000 * (time.perf_counter() - started))
    return {"timing": {"Milliseconds": Measure(times[1:])}}
