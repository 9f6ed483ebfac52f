"""Batched advantage actor-critic, with n-step returns and an entropy bonus."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from cropcap.core.devices import pick_device, sent_to
from cropcap.core.processes import own_share
from cropcap.cropping.agent import Agent
from cropcap.cropping.environment import GRID
from cropcap.cropping.episodes import Rewards, Rollout, State, first_state, play, rewards_of, roll_out
from cropcap.cropping.scorer import Score, score_views
from cropcap.data.photos import Photo
from cropcap.settings import AgentSettings
from cropcap.training import Curve, Job, Logs, Step, check_shape, fit

MOST_INSET = 4  # cells, for each edge of a random start


def n_step_returns(rewards: Tensor, last_value: Tensor, gamma: float) -> Tensor:
    """R_t = r_t + gamma * R_{t+1}, starting from the critic's value of where the rollout stopped.

    rewards [B, T] are zero after an episode's end, and so is its `last_value` [B].
    """
    returns = [last_value]
    for reward in rewards.unbind(1)[::-1]:
        returns.append(reward + gamma * returns[-1])
    return torch.stack(returns[:0:-1], 1)


def actor_critic_loss(rollout: Rollout, returns: Tensor, entropy_weight: float, value_weight: float) -> Logs:
    def mean(values: Tensor) -> Tensor:  # over the steps that really happened
        return (values * rollout.active).sum() / rollout.active.sum()

    advantage = returns - rollout.values
    taken = rollout.log_probs.gather(-1, rollout.actions[..., None]).squeeze(-1)
    policy_loss = mean(-taken * advantage.detach())
    value_loss = mean(advantage**2)
    entropy = mean(-(rollout.log_probs.exp() * rollout.log_probs).sum(-1))
    return {
        "loss": policy_loss + value_weight * value_loss - entropy_weight * entropy,
        "entropy": entropy,
        "value loss": value_loss,
        "explained variance": 1 - value_loss / mean((returns - mean(returns)) ** 2).clamp(min=1e-6),
    }


class _Episodes(nn.Module):
    """The episodes in progress, as buffers, so that a checkpoint resumes in the middle of them."""

    photo: Tensor

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.width = width
        state = first_state(count, width, pick_device())
        self.register_buffer("photo", torch.zeros_like(state.t))
        self.keep(state._replace(ended=~state.ended))

    def keep(self, state: State) -> None:
        for name, value in state._asdict().items():
            self.register_buffer(name, value.detach())

    def restart_ended(self, next_photos: Tensor, random_starts: float = 0) -> State:
        """Ended episodes start again on a new photo, with an empty memory and usually the whole window."""
        kept = State(*(self.get_buffer(name) for name in State._fields))
        self.photo = torch.where(kept.ended, sent_to(self.photo.device, next_photos), self.photo)
        fresh = first_state(len(self.photo), self.width, self.photo.device)
        if random_starts:
            fresh = fresh._replace(windows=_inset(fresh.windows, random_starts))
        ended = [kept.ended.view(-1, *[1] * (value.ndim - 1)) for value in kept]
        return State(*map(torch.where, ended, fresh, kept))


def _inset(whole: Tensor, share: float) -> Tensor:
    """A share of the whole windows [B, 4] get each edge moved inwards at random."""
    cells = torch.randint_like(whole, MOST_INSET + 1) * (
        torch.rand(len(whole), 1, device=whole.device) < share
    )
    return (whole - cells).abs()


def train_agent(
    agent: Agent,
    score: Score,
    train: list[Photo],
    validation: list[Photo],
    settings: AgentSettings,
    job: Job,
    rewards_for: Rewards = rewards_of,
) -> Curve:
    """`score` is given the same views as the agent. Pass `rewards_for` to train on a reward of your own."""
    views = agent.reader.views(train)
    aspects = torch.tensor([photo.aspect for photo in train], device=pick_device())
    episodes = _Episodes(own_share(settings.train.batch), agent.width)

    def loss(step: Step) -> Logs:
        state = episodes.restart_ended(step.sample(len(train)), settings.random_starts)
        batch = views[episodes.photo]
        seen = agent.look(batch)
        rollout, state = roll_out(agent, seen, state, settings.unroll, settings.max_steps, "sampled")
        episodes.keep(state)
        with torch.no_grad():
            # Actions do not depend on rewards, so all the windows are scored in one call.
            scores = score(batch, rollout.windows / GRID)
            check_shape(scores, rollout.windows.shape[:2], "A scorer returns [B, K], a score for each box")
            rewards = rewards_for(rollout, scores, aspects[episodes.photo], settings.reward)
            check_shape(rewards, rollout.actions.shape, "A reward returns [B, T], a number for each step")
            rewards = rewards * rollout.active
            last_value = agent(seen, state.windows, state.memory)[1] * ~state.ended
        if not settings.critic:
            rollout, last_value = replace(rollout, values=0 * rollout.values), 0 * last_value
        returns = n_step_returns(rewards, last_value, settings.gamma)
        # Most random moves lose reward, so an agent that stops exploring too soon learns only to stop.
        early = settings.early_entropy * max(0, 1 - 2 * step.number / settings.train.steps)
        logs = actor_critic_loss(rollout, returns, settings.entropy_weight + early, settings.value_weight)
        return logs | {"reward per step": rewards.sum() / rollout.active.sum()}

    def validate() -> float:
        """The score gained, which no loop can farm. No person's crop plays a part in choosing the weights."""
        rollout = play(agent, validation, settings, settings.policy)
        gains = score_views(score, agent.reader.views(validation), rollout.windows[:, [0, -1]] / GRID).diff()
        return gains.mean().item()

    return fit(agent, loss, settings.train, job, validate, carried=episodes)
