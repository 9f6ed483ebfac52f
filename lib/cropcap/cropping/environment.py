"""A2-RL's cropping environment, for a whole batch of episodes at once.

A window is (x0, y0, x1, y1) in cells of a 20 x 20 grid over the photo, with y pointing down.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from cropcap.core.errors import CropcapError
from cropcap.cropping.boxes import sides
from cropcap.settings import RewardSettings

Actions = Mapping[str, tuple[int, int, int, int]]  # the cells by which each moves the four edges

GRID = 20
SMALLEST_SIDE = 4  # cells: reaching it ends the episode
ACTIONS = {
    "shrink to centre": (1, 1, -1, -1),
    "shrink to top-left": (0, 0, -1, -1),
    "shrink to top-right": (1, 0, 0, -1),
    "shrink to bottom-left": (0, 1, -1, 0),
    "shrink to bottom-right": (1, 1, 0, 0),
    "right": (1, 0, 1, 0),
    "left": (-1, 0, -1, 0),
    "up": (0, -1, 0, -1),
    "down": (0, 1, 0, 1),
    "shorter": (0, 1, 0, -1),
    "narrower": (1, 0, -1, 0),
    "taller": (0, -1, 0, 1),
    "wider": (-1, 0, 1, 0),
    "stop": (0, 0, 0, 0),
}
ACTION_NAMES = tuple(ACTIONS)
STOP = ACTION_NAMES.index("stop")


def whole_windows(count: int, device: torch.device | None = None) -> Tensor:
    return (GRID * (torch.arange(4, device=device) >= 2)).repeat(count, 1)


def moves_of(actions: Actions) -> Tensor:
    """[actions, 4]."""
    if "stop" not in actions or any(actions["stop"]):
        raise CropcapError('An action set needs "stop": (0, 0, 0, 0).')
    for name, cells in actions.items():
        if len(cells) != 4 or not all(isinstance(cell, int) for cell in cells):
            raise CropcapError(f"{name!r} is {cells}. An action moves x0, y0, x1 and y1 by whole cells.")
    return torch.tensor(list(actions.values()))


def move(windows: Tensor, actions: Tensor, moves: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """windows [B, 4], actions [B] -> the next windows, and whether each episode has ended.

    Each edge is clamped on its own, so moving into a border shrinks the window.
    """
    chosen = (moves_of(ACTIONS).to(windows.device) if moves is None else moves)[actions]
    moved = (windows + chosen).clamp(0, GRID)
    shortest = sides(moved).amin(-1)
    moved = moved.where(shortest[:, None] > 0, windows)  # a larger move than the paper's could leave nothing
    return moved, (chosen == 0).all(-1) | (shortest <= SMALLEST_SIDE)


def badly_shaped(boxes: Tensor, photo_aspect: Tensor, settings: RewardSettings) -> Tensor:
    """Whether a box's width over its height, in pixels, is out of bounds."""
    width, height = sides(boxes).unbind(-1)
    aspect = photo_aspect * width / height
    # A window exactly on a bound is inside it, whichever way float32 rounds.
    return (aspect < settings.min_aspect - 1e-5) | (aspect > settings.max_aspect + 1e-5)


def reward(score_change: Tensor, t: Tensor, out_of_bounds: Tensor, settings: RewardSettings) -> Tensor:
    """The reward for step t, counted from 0."""
    gain = score_change.sign() if settings.signal == "sign" else score_change
    return settings.scale * gain - settings.step_cost * (t + 1) - settings.aspect_penalty * out_of_bounds
