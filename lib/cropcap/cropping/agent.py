"""The A2-RL agent: the whole photo and the current window, through an LSTM, to an actor and a critic."""

from typing import Any

import torch
from torch import Tensor, nn

from cropcap.cropping.environment import ACTIONS, GRID, Actions, moves_of, whole_windows
from cropcap.cropping.readers import Reader
from cropcap.settings import AgentSettings

Seen = tuple[Any, Tensor]  # the photos as the reader prepared them, and their global features [B, F]

VALUE_SCALE = 10  # returns reach tens; an unscaled critic would saturate the LSTM to get there


class Agent(nn.Module):
    moves: Tensor

    def __init__(self, reader: Reader, settings: AgentSettings, actions: Actions = ACTIONS) -> None:
        super().__init__()
        self.reader, self.recurrent, self.action_names = reader, settings.recurrent, tuple(actions)
        self.width = width = settings.width
        self.register_buffer("moves", moves_of(actions), persistent=False)
        self.trunk = nn.Sequential(
            nn.LayerNorm(2 * reader.width),
            nn.Linear(2 * reader.width, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.LayerNorm(width),
        )
        for layer in self.trunk:
            if isinstance(layer, nn.Linear):  # the default scale fades the signal over three layers
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        self.lstm = nn.LSTMCell(width, width)
        self.actor = nn.Linear(width, len(actions))
        self.critic = nn.Linear(width, 1)
        nn.init.zeros_(self.critic.weight)
        nn.init.zeros_(self.critic.bias)

    def look(self, views: Tensor) -> Seen:
        """What stays fixed during an episode."""
        prepared = self.reader.prepare(views)
        return prepared, self.reader(prepared, whole_windows(len(views), views.device)[:, None] / GRID)[:, 0]

    def forward(self, seen: Seen, windows: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """windows [B, 4], memory [B, 2, width] -> log-probabilities [B, A], values [B], the next memory."""
        prepared, whole = seen
        local = self.reader(prepared, windows[:, None] / GRID)[:, 0]
        if not self.recurrent:  # the same layers with nothing remembered
            memory = torch.zeros_like(memory)
        hidden, cell = self.lstm(self.trunk(torch.cat([whole, local], -1)), memory.unbind(1))
        log_probs = self.actor(hidden).float().log_softmax(-1)
        return (
            log_probs,
            VALUE_SCALE * self.critic(hidden).float().squeeze(-1),
            torch.stack([hidden, cell], 1).float(),
        )
