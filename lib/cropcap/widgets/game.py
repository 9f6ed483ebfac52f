"""One episode in which a person chooses the actions, under the agent's rules and reward."""

import torch

from cropcap.core.devices import pick_device
from cropcap.cropping.environment import ACTION_NAMES, GRID, badly_shaped, move, reward, whole_windows
from cropcap.cropping.search import BoxScore
from cropcap.settings import AgentSettings


class Game:
    def __init__(self, score: BoxScore, aspect: float, settings: AgentSettings) -> None:
        self._score, self._aspect, self._settings = score, torch.tensor(aspect), settings
        self.restart()

    def restart(self) -> None:
        self._window, self.ended = whole_windows(1), False
        self.rewards: list[float] = []
        self.score = self._scored()

    @property
    def box(self) -> list[float]:
        return (self._window[0] / GRID).tolist()

    def act(self, action: str) -> float:
        """Take one of `ACTION_NAMES`, and return its reward."""
        self._window, ended = move(self._window, torch.tensor([ACTION_NAMES.index(action)]))
        before, self.score, rules = self.score, self._scored(), self._settings.reward
        out_of_bounds = badly_shaped(self._window[0], self._aspect, rules)
        earned = reward(
            torch.tensor(self.score - before), torch.tensor(len(self.rewards)), out_of_bounds, rules
        )
        self.rewards.append(float(earned))
        self.ended = bool(ended) or len(self.rewards) >= self._settings.max_steps
        return self.rewards[-1]

    @torch.no_grad()
    def _scored(self) -> float:
        return float(self._score((self._window[None] / GRID).to(pick_device())))
