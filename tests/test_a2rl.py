import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cropcap.core.errors import CropcapError
from cropcap.cropping.a2c import _Episodes, actor_critic_loss, n_step_returns
from cropcap.cropping.agent import Agent
from cropcap.cropping.environment import ACTION_NAMES, STOP, badly_shaped, move, whole_windows
from cropcap.cropping.episodes import Rollout, first_state, play, rewards_of, roll_out
from cropcap.cropping.readers import MapReader
from cropcap.experiments.cropping import stages
from cropcap.experiments.cropping.agent_arms import SHIPPED_A2RL, AgentArm
from cropcap.loading.croppers import open_method
from cropcap.profiles import SMOKE
from cropcap.settings import BackboneSpec, RewardSettings


def rollout_of(*names, active=None):
    """One episode that takes the named actions from the whole photo."""
    actions, windows = torch.tensor([[ACTION_NAMES.index(name) for name in names]]), [whole_windows(1)]
    for action in actions.unbind(1):
        windows.append(move(windows[-1], action)[0])
    steps = len(names)
    uniform = torch.full((1, steps, 14), -math.log(14))
    active = torch.tensor([active or [True] * steps])
    return Rollout(
        torch.stack(windows, 1), actions, uniform, torch.zeros(1, steps), torch.arange(steps)[None], active
    )


def test_the_fourteen_actions_match_the_released_code():
    moved, ended = move(torch.tensor([5, 5, 15, 15]).repeat(14, 1), torch.arange(14))
    assert moved.tolist() == [
        [6, 6, 14, 14], [5, 5, 14, 14], [6, 5, 15, 14], [5, 6, 14, 15], [6, 6, 15, 15],
        [6, 5, 16, 15], [4, 5, 14, 15], [5, 4, 15, 14], [5, 6, 15, 16],
        [5, 6, 15, 14], [6, 5, 14, 15], [5, 4, 15, 16], [4, 5, 16, 15], [5, 5, 15, 15],
    ]  # fmt: skip
    assert ended.tolist() == [False] * 13 + [True]


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60))
def test_windows_stay_on_the_grid_and_end_at_four_cells(actions):
    window = whole_windows(1)
    for action in actions:
        window, ended = move(window, torch.tensor([action]))
        x0, y0, x1, y1 = window[0].tolist()
        assert 0 <= x0 < x1 <= 20 and 0 <= y0 < y1 <= 20
        assert ended.item() == (min(x1 - x0, y1 - y0) <= 4)
        if ended:
            break


def test_aspect_is_measured_in_pixels_and_the_bounds_are_inside():
    windows = torch.tensor([[0, 0, 20, 15], [0, 0, 20, 14], [0, 0, 6, 18], [0, 0, 6, 19]])
    assert badly_shaped(windows, torch.tensor(1.5), RewardSettings()).tolist() == [False, True, False, True]


def test_rewards_on_paper():
    rollout = rollout_of("right", "taller", "shorter", "stop", "stop", active=[True] * 4 + [False])
    scores = torch.tensor([[0.0, 0.4, 0.4001, 0.1, 0.1, 0.1]])  # "taller" cannot move: its gain is rounding
    rewards = rewards_of(rollout, scores, torch.tensor([2.0]), RewardSettings())
    assert rewards[0].tolist() == pytest.approx([1 - 0.001, -0.002, -1 - 0.003 - 5, -0.004 - 5, 0])


def test_a_loop_is_coming_back_and_not_standing_still():
    assert rollout_of("shrink to centre", "taller", "wider").looped.item()
    assert not rollout_of("taller", "right", "stop").looped.item()


@pytest.mark.parametrize(("scores", "farmed"), [([0, -2, -1, 0, 1], True), ([0, 2, 1, 0, 1], False)])
def test_a_loop_is_farmed_if_more_of_its_steps_go_up(scores, farmed):
    rollout = rollout_of("shrink to centre", "taller", "wider", "left")
    assert rollout.farmed(torch.tensor([scores], dtype=torch.float)).item() == farmed


def test_a_share_of_episodes_can_start_from_smaller_windows():
    torch.manual_seed(0)
    windows = _Episodes(1000, 4).restart_ended(torch.arange(1000), random_starts=0.3).windows
    assert (windows != whole_windows(1)).any(1).float().mean() == pytest.approx(0.3, abs=0.05)
    assert windows[:, :2].unique().tolist() == [0, 1, 2, 3, 4]
    assert windows[:, 2:].unique().tolist() == [16, 17, 18, 19, 20]


@pytest.mark.parametrize("policy", ["greedy", "sampled"])
def test_the_weights_kept_gain_most_score_under_the_policy_that_is_evaluated(smoke, policy):
    arm = AgentArm(scorer=lambda views, boxes: boxes[..., 0], changes=[f"policy={policy}", "train.checks=6"])
    agent = arm.trained(smoke)
    gained = play(agent.model, stages.unlabelled_photos(smoke)[1], smoke.profile.agent, policy).boxes[:, 0]
    assert max(point["validation"] for point in agent.curve) == pytest.approx(gained.mean().item())


def test_a2rl_opens_the_agent_under_the_forecast_or_else_that_of_an_older_run(smoke):
    AgentArm().trained(smoke)
    assert isinstance(open_method("a2rl", smoke.folder).player.agent.reader, MapReader)
    trained = SHIPPED_A2RL.trained(smoke).model
    assert torch.equal(open_method("a2rl", smoke.folder).player.agent.actor.weight, trained.actor.weight)


def test_an_unknown_policy_is_refused():
    with pytest.raises(CropcapError, match="greedy, sampled, random"):
        AgentArm(policy="argmax")


def test_returns_on_paper():
    returns = n_step_returns(torch.tensor([[1.0, 0, 1], [2, 0, 0]]), torch.tensor([4.0, 0]), gamma=0.5)
    assert returns.tolist() == [[1.75, 1.5, 3.0], [2.0, 0, 0]]


def test_loss_and_its_gradients_on_paper():
    values = torch.tensor([[1.0, 0.0, 9.0]], requires_grad=True)
    rollout = replace(rollout_of("left", "stop", "stop", active=[True, True, False]), values=values)
    logs = actor_critic_loss(rollout, torch.tensor([[3.0, -1.0, 0.0]]), entropy_weight=0.05, value_weight=0.5)
    # The advantages are 2 and -1, and every action has probability 1/14.
    assert logs["loss"].item() == pytest.approx(math.log(14) * (2 - 1) / 2 + 0.5 * 2.5 - 0.05 * math.log(14))
    logs["loss"].backward()
    assert values.grad[0].tolist() == pytest.approx([-1.0, 0.5, 0.0])  # from the value loss alone


@pytest.mark.parametrize("recurrent", [True, False])
def test_only_the_recurrent_agent_remembers(recurrent):
    agent = Agent(MapReader(BackboneSpec("tiny", 48), 8, 16), replace(SMOKE.agent, recurrent=recurrent))
    seen, windows = agent.look(torch.rand(1, 6, 6, 8)), whole_windows(1)
    first, _, memory = agent(seen, windows, torch.zeros(1, 2, 16))
    assert torch.equal(first, agent(seen, windows, memory)[0]) != recurrent


def test_episodes_end_at_the_cap_and_then_stand_still():
    torch.manual_seed(0)
    agent = Agent(MapReader(BackboneSpec("tiny", 48), 8, 16), SMOKE.agent)
    start = first_state(200, 16, torch.device("cpu"))
    rollout, state = roll_out(agent, agent.look(torch.rand(200, 6, 6, 8)), start, 10, 6, "random")
    assert state.ended.all() and rollout.steps.max() == 6 and rollout.steps.min() == 1
    assert (rollout.actions[~rollout.active] == STOP).all()


def test_an_ended_episode_restarts_with_a_new_photo_and_no_memory():
    episodes = _Episodes(2, 4)
    state = episodes.restart_ended(torch.tensor([7, 8]))
    ended = torch.tensor([True, False], device=state.t.device)
    episodes.keep(
        state._replace(windows=state.windows - 1, memory=state.memory + 1, t=state.t + 5, ended=ended)
    )
    state = episodes.restart_ended(torch.tensor([1, 2]))
    assert episodes.photo.tolist() == [1, 8]
    assert state.t.tolist() == [0, 5] and state.memory.sum((1, 2)).tolist() == [0, 8]
    assert state.windows[:, 2].tolist() == [20, 19]


def test_a_photo_gets_the_same_crop_alone_and_in_a_batch(smoke):
    agent, (photos, _) = AgentArm().trained(smoke).model, stages.unlabelled_photos(smoke)
    together = play(agent, photos, smoke.profile.agent)
    alone = play(agent, photos[3:4], smoke.profile.agent)
    assert torch.equal(together.windows[3], alone.windows[0]) and together.steps[3] == alone.steps[0]
