"""An experiment of one's own."""

import pytest
import torch

from cropcap.captioning.scst import sentence_reward
from cropcap.core.errors import CropcapError
from cropcap.cropping import episodes
from cropcap.cropping.environment import ACTIONS, move, moves_of
from cropcap.experiments.comparisons import compare, measure
from cropcap.experiments.cropping.agent_arms import AgentArm
from cropcap.experiments.cropping.scorings import by_the_forecast
from cropcap.experiments.feedback.scst_arms import ScstArm
from cropcap.experiments.sources import cropped_photos
from cropcap.experiments.stored_figures import read_study
from cropcap.runs import open_run
from cropcap.widgets.study_figures import show_differences


def in_a_cell(source):
    exec(source, names := {"__name__": "__main__"})
    return names["mine"]


def terse(vocabulary, lessons):
    bleu = sentence_reward(vocabulary, lessons)
    return lambda index, captions: bleu(index, captions) - captions.has_phrase.float()


def test_each_variant_trains_its_own_weights_and_a_second_call_trains_nothing(smoke, capsys):
    arms = {
        "published": AgentArm(),
        "reward": AgentArm(reward=lambda rollout, scores, aspects, settings: -scores.diff(dim=1)),
        "scorer": AgentArm(scorer=lambda views, boxes: boxes[..., 0]),
        "actions": AgentArm(actions=ACTIONS | {"leap": (7, 7, -7, -7)}),
        "setting": AgentArm(changes=["gamma=0.1"]),
    }
    study = compare(smoke, "mine", arms, seeds=2)
    assert len({arm.trained(smoke).weights for arm in arms.values()}) == len(arms)
    assert not list(smoke.folder.rglob("superseded"))
    ours, theirs = (study["tables"]["crops"][name]["IoU"]["per_seed"] for name in ("actions", "published"))
    paired = study["differences"]["crops"]["actions"]["IoU"]["per_seed"]
    assert paired == pytest.approx([a - b for a, b in zip(ours, theirs, strict=True)])
    capsys.readouterr()
    assert compare(open_run("smoke", out=smoke.folder), "mine", arms, seeds=2) == study
    assert "training" not in capsys.readouterr().out and read_study("mine", smoke.folder) == study

    files = [smoke.folder / f"out.{kind}" for kind in ("svg", "pdf", "csv")]
    show_differences(study, "crops", "IoU", save=files)
    assert [file.read_bytes()[:5] for file in files] == [b"<?xml", b"%PDF-", b'\xef\xbb\xbf"n']


def test_a_captioning_reward_of_ones_own_is_what_trains(smoke):
    arms = [ScstArm(), ScstArm(reward=terse), ScstArm(reward=sentence_reward)]
    ours, mine, same = (arm.trained(smoke).weights for arm in arms)
    assert ours == same != mine


def test_a_function_that_is_redefined_in_a_cell_trains_again(smoke):
    source = (
        "SCALE = {}\ndef helper(x): return SCALE * x\ndef mine(r, scores, a, s): return helper(scores.diff())"
    )
    first, second, again = (AgentArm(in_a_cell(source.format(n))).trained(smoke) for n in (1, -1, 1))
    assert first.weights != second.weights and again is first


def test_a_patch_trains_again_even_in_the_same_run(smoke, monkeypatch):
    arms, original = {"agent": AgentArm()}, episodes.reward
    before, weights = measure(smoke, arms), AgentArm().trained(smoke).weights
    monkeypatch.setattr(episodes, "reward", lambda *given: 5 - original(*given))
    assert measure(smoke, arms)["behaviour"]["agent"]["Reward"].beats(before["behaviour"]["agent"]["Reward"])
    assert AgentArm().trained(smoke).weights != weights


def test_an_agent_can_observe_the_single_cell_that_a_large_move_leaves(smoke):
    reader = AgentArm(scoring=by_the_forecast).trained(smoke).model.reader
    views = reader.views([cropped_photos(smoke).test[0].photo])[torch.arange(1)]
    assert reader(views, torch.tensor([[[0.0, 0.0, 0.05, 0.05]]], device=views.device)).isfinite().all()


def test_a_move_that_would_leave_no_window_ends_the_episode_where_it_is():
    moves = moves_of({"leap": (6, 0, -6, 0), "stop": (0, 0, 0, 0)})
    windows, ended = move(torch.tensor([[0, 0, 20, 20], [6, 0, 14, 20]]), torch.tensor([0, 0]), moves)
    assert windows.tolist() == [[6, 0, 14, 20]] * 2 and ended.tolist() == [False, True]


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        (AgentArm(actions={"left": (-1, 0, -1, 0)}), 'needs "stop"'),
        (AgentArm(actions=ACTIONS | {"nudge": (0.5, 0, 0, 0)}), "'nudge' is .* whole cells"),
        (AgentArm(changes=["gama=1"]), "Did you mean gamma"),
        (AgentArm(reward=lambda rollout, scores, *_: scores[:, :1]), r"reward .* \[B, T\]"),
        (AgentArm(scorer=lambda views, boxes: boxes), r"scorer .* \[B, K\]"),
    ],
)
def test_a_bad_variant_says_what_is_wanted(smoke, arm, message):
    with pytest.raises(CropcapError, match=message):
        arm.trained(smoke)


@pytest.mark.parametrize(
    ("name", "arm"),
    [
        ("cropping.environment.reward", AgentArm()),
        ("cropping.episodes.rewards_of", AgentArm()),
        ("captioning.scst.sentence_reward", ScstArm()),
    ],
)
def test_a_patch_that_would_not_run_is_an_error_and_not_the_baseline(smoke, monkeypatch, name, arm):
    monkeypatch.setattr(f"cropcap.{name}", lambda *given: 0)
    with pytest.raises(CropcapError, match=f"{name} was replaced"):
        arm.trained(smoke)
