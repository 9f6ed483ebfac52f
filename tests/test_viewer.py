from xml.etree import ElementTree

import pytest

from cropcap.data.demo import sample_photos
from cropcap.experiments.cropping import stages
from cropcap.widgets.trajectory import trace
from cropcap.widgets.viewer import trajectory_viewer


def test_every_step_has_a_frame_that_shows_its_action_and_window(smoke):
    agent, scorer = stages.trained_agent(smoke).model, stages.reward_scorer(smoke).model
    episodes = trace(agent, scorer, sample_photos()[:2], smoke.profile.agent, "random")
    picker, players = trajectory_viewer(episodes).children
    assert [name for name, _ in picker.options] == ["chelsea.png", "coffee.png"]

    for episode, player in zip(episodes, players.children, strict=True):
        (play, slider, _), frames = player.children[0].children, player.children[1].children
        assert play.max == slider.max == len(episode.frames) == len(frames) - 1
        for step, frame in zip(episode.frames, frames, strict=False):
            drawing = ElementTree.fromstring(frame.value)
            assert f"Action: {step.action}" in [text.text for text in drawing.iter("text")]
            assert float(drawing.find("svg/rect").get("y")) == pytest.approx(step.box[1])
        assert "Finished" in frames[-1].value
