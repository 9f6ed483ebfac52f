"""Playing episodes: many at once, as tensors on the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from cropcap.core.devices import batch_size, can_stop_early, repeatable
from cropcap.cropping.agent import Agent, Seen
from cropcap.cropping.environment import GRID, badly_shaped, move, reward, whole_windows
from cropcap.cropping.scorer import Score, score_views
from cropcap.data.photos import Photo
from cropcap.settings import AgentSettings, RewardSettings

Policy = Literal["greedy", "sampled", "random"]


class State(NamedTuple):
    windows: Tensor  # [B, 4]
    memory: Tensor  # [B, 2, width]: the LSTM's hidden state and cell
    t: Tensor  # [B]: steps taken
    ended: Tensor  # [B]


@dataclass(frozen=True)
class Rollout:
    """T steps of B episodes. After an episode ends, its window stays and `active` is false."""

    windows: Tensor  # [B, T + 1, 4]
    actions: Tensor  # [B, T]
    log_probs: Tensor  # [B, T, actions]
    values: Tensor  # [B, T]
    t: Tensor  # [B, T]
    active: Tensor  # [B, T]

    @property
    def boxes(self) -> Tensor:
        """[B, 4]: where the episodes ended, in shares of the photo."""
        return self.windows[:, -1] / GRID

    @property
    def steps(self) -> Tensor:
        return self.active.sum(1)

    @property
    def looped(self) -> Tensor:
        """[B]: whether an episode came back to a window that it had left."""
        return self._loops().any((1, 2))

    def farmed(self, scores: Tensor) -> Tensor:
        """[B]: whether one of its loops had more steps up than down, which the sign reward pays for."""
        moved = (self.windows.diff(dim=1) != 0).any(-1)
        signs = scores.diff(dim=1).sign() * moved
        after = signs.cumsum(1)
        return (self._loops() & (after[:, :, None] > (after - signs)[:, None])).any((1, 2))

    def _loops(self) -> Tensor:
        """[B, T, T]: whether step i moved onto the window that an earlier step j began from."""
        before, after = self.windows[:, :-1], self.windows[:, 1:]
        return (after[:, :, None] == before[:, None]).all(-1).tril() & (after != before).any(-1)[:, :, None]


Rewards = Callable[[Rollout, Tensor, Tensor, RewardSettings], Tensor]  # as `rewards_of`


def first_state(count: int, width: int, device: torch.device) -> State:
    t = torch.zeros(count, dtype=torch.long, device=device)
    return State(whole_windows(count, device), torch.zeros(count, 2, width, device=device), t, t > 0)


def roll_out(
    agent: Agent, seen: Seen, state: State, steps: int, max_steps: int, policy: Policy
) -> tuple[Rollout, State]:
    """Advance every episode by `steps`. The result may be shorter if they all end sooner."""
    start, stop, history = state.windows, agent.action_names.index("stop"), []
    for _ in range(steps):
        log_probs, values, memory = agent(seen, state.windows, state.memory)
        actions = torch.where(state.ended, stop, _choose(log_probs.detach(), policy))
        windows, ended = move(state.windows, actions, agent.moves)
        history.append((windows, actions, log_probs, values, state.t, ~state.ended))
        t = state.t + ~state.ended
        state = State(windows, memory, t, ended | (t >= max_steps))
        if can_stop_early(state.ended):
            break
    visited, *rest = (torch.stack(column, 1) for column in zip(*history, strict=True))
    return Rollout(torch.cat([start[:, None], visited], 1), *rest), state


def whole_episodes(agent: Agent, views: Tensor, max_steps: int, policy: Policy = "greedy") -> Rollout:
    start = first_state(len(views), agent.width, views.device)
    return roll_out(agent, agent.look(views), start, max_steps, max_steps, policy)[0]


def _choose(log_probs: Tensor, policy: Policy) -> Tensor:
    if policy == "greedy":
        return log_probs.argmax(-1)
    gumbel = -torch.empty_like(log_probs).exponential_().log()  # unlike `multinomial`, this never waits
    return (gumbel if policy == "random" else log_probs + gumbel).argmax(-1)


def rewards_of(rollout: Rollout, scores: Tensor, aspects: Tensor, settings: RewardSettings) -> Tensor:
    """scores [B, T + 1] of the rollout's windows, photo aspects [B] -> rewards [B, T]."""
    # An unmoved window must score no change, even if the hardware rounds its two passes differently.
    moved = (rollout.windows.diff(dim=1) != 0).any(-1)
    out_of_bounds = badly_shaped(rollout.windows[:, 1:], aspects[:, None], settings)
    return reward(scores.diff(dim=1) * moved, rollout.t, out_of_bounds, settings) * rollout.active


@torch.no_grad()
def play(
    agent: Agent, photos: Sequence[Photo], settings: AgentSettings, policy: Policy = "greedy"
) -> Rollout:
    """An episode per photo, on the CPU and padded to `max_steps`. The same call gives the same episodes."""
    views, parts = agent.reader.views(photos), []
    with repeatable():
        for index in views.batches(batch_size(128, 512)):
            rollout = whole_episodes(agent, views[index], settings.max_steps, policy)
            parts.append(_padded(rollout, settings.max_steps))
    return Rollout(*(torch.cat(column).cpu() for column in zip(*parts, strict=True)))


def _padded(rollout: Rollout, steps: int) -> list[Tensor]:
    missing = steps - rollout.actions.shape[1]
    columns = [getattr(rollout, item.name) for item in fields(rollout)]
    columns = [torch.cat([c, c[:, -1:].repeat_interleave(missing, 1)], 1) for c in columns]
    columns[-1][:, steps - missing :] = False
    return columns


def judge(
    rollout: Rollout,
    agent: Agent,
    score: Score,
    photos: Sequence[Photo],
    settings: RewardSettings,
    rewards: Rewards = rewards_of,
) -> tuple[Tensor, Tensor]:
    """The scores [N, T + 1] and rewards [N, T] of episodes from `play`."""
    scores = score_views(score, agent.reader.views(photos), rollout.windows / GRID, 256)
    aspects = torch.tensor([photo.aspect for photo in photos])
    return scores, rewards(rollout, scores, aspects, settings) * rollout.active
