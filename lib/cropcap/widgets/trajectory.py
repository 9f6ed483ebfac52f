"""One episode in plain numbers, and as a filmstrip."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from cropcap.cropping.agent import Agent
from cropcap.cropping.environment import GRID
from cropcap.cropping.episodes import Policy, judge, play
from cropcap.cropping.scorer import Score
from cropcap.data.photos import Photo
from cropcap.settings import AgentSettings
from cropcap.widgets.display import draw_photo, panels, show_panels
from cropcap.widgets.saving import Targets


@dataclass(frozen=True)
class Frame:
    """The window that the agent sees, what it does about it, and the reward for that."""

    box: list[float]
    score: float
    value: float
    probabilities: list[float]
    action: str
    reward: float


@dataclass(frozen=True)
class Trajectory:
    photo: Photo
    frames: list[Frame]
    box: list[float]  # the final crop
    score: float


def trace(
    agent: Agent, scorer: Score, photos: Sequence[Photo], settings: AgentSettings, policy: Policy = "greedy"
) -> list[Trajectory]:
    rollout = play(agent, photos, settings, policy)
    scores, rewards = judge(rollout, agent, scorer, photos, settings.reward)
    boxes = (rollout.windows / GRID).tolist()

    def frame(i: int, t: int) -> Frame:
        probabilities, action = (
            rollout.log_probs[i, t].exp().tolist(),
            agent.action_names[rollout.actions[i, t]],
        )
        value = float(rollout.values[i, t])
        return Frame(boxes[i][t], float(scores[i, t]), value, probabilities, action, float(rewards[i, t]))

    return [
        Trajectory(photo, [frame(i, t) for t in range(steps)], boxes[i][-1], float(scores[i, -1]))
        for i, (photo, steps) in enumerate(zip(photos, rollout.steps.tolist(), strict=True))
    ]


def show_filmstrips(trajectories: Sequence[Trajectory], columns: int = 6, save: Targets = ()) -> None:
    """A row for each episode: evenly spaced steps, then the final crop."""
    grid = panels(len(trajectories) * columns, columns, height=1.85)
    for row, trajectory in enumerate(trajectories):
        steps = len(trajectory.frames)
        shown = torch.linspace(0, steps - 1, min(steps, columns - 1)).round().long().tolist()
        for column, t in enumerate(shown):
            frame = trajectory.frames[t]
            title = f"{t + 1}. {frame.action}\nscore {frame.score:.2f}"
            draw_photo(grid[row * columns + column], trajectory.photo, title, [frame.box])
        last = grid[row * columns + len(shown)]
        draw_photo(last, trajectory.photo, f"the crop\nscore {trajectory.score:.2f}")
        x0, y0, x1, y1 = trajectory.box
        last.set(xlim=(x0, x1), ylim=(y1, y0))
    show_panels(grid, save)
