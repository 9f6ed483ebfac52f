"""The time to crop one photo with a backbone pass for each window, as the papers do."""

import time
from collections.abc import Callable

import torch
from torch import Tensor

from cropcap.core.devices import pick_device
from cropcap.cropping.agent import Agent
from cropcap.cropping.episodes import first_state, play
from cropcap.cropping.readers import PixelReader
from cropcap.cropping.scorer import Scorer
from cropcap.cropping.windows import candidates
from cropcap.data.examples import photos_of
from cropcap.experiments.cropping import stages
from cropcap.experiments.cropping.agent_arms import UNDER_THE_FORECAST
from cropcap.experiments.measures import Measure, Row
from cropcap.experiments.sources import cropped_photos
from cropcap.runs import Run

PHOTOS = 10


def timed_search(run: Run) -> dict[str, Row]:
    """Untrained layers cost what trained ones do."""
    scorer = Scorer(PixelReader(run.profile.vfn, run.profile.vfn.width, remembers=False)).to(pick_device())
    windows = candidates(cropped_photos(run).test[:PHOTOS])
    return _timed(run, lambda i, view: scorer(view, windows[i][None].to(view.device)).argmax())


def timed_agent(run: Run) -> dict[str, Row]:
    """An agent that stops at once would win by doing nothing. So one that crops is replayed on pixels."""
    settings, photos = run.profile.agent, photos_of(cropped_photos(run).test[:PHOTOS])
    episodes = play(UNDER_THE_FORECAST.trained(run).model, photos, settings, settings.policy)
    agent = Agent(PixelReader(run.profile.vfn, settings.features, remembers=False), settings).to(
        pick_device()
    )

    def replay(i: int, view: Tensor) -> Tensor:
        seen, memory = agent.look(view), first_state(1, agent.width, view.device).memory
        for window in episodes.windows[i, : episodes.steps[i]].to(view.device):
            memory = agent(seen, window[None], memory)[2]
        return memory

    return _timed(run, replay)


@torch.no_grad()
def _timed(run: Run, crop: Callable[[int, Tensor], Tensor]) -> dict[str, Row]:
    """One photo at a time, after one untimed photo. On a CPU it is processor time, however busy that is."""
    photos, times = photos_of(cropped_photos(run).test[:PHOTOS]), []
    views = stages.pixel_reader(run, 1).views(photos)[torch.arange(len(photos))]
    clock = time.process_time if views.device.type == "cpu" else time.perf_counter
    for i in (0, *range(len(photos))):
        started = clock()
        crop(i, views[i, None]).cpu()
        times.append(1000 * (clock() - started))
    return {"timing": {"Milliseconds": Measure(times[1:])}}
