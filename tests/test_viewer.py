import base64
import re
from xml.etree import ElementTree

import pytest

from cropcap.data.demo import sample_photos
from cropcap.experiments.cropping.agent_arms import AgentArm
from cropcap.experiments.cropping.scorings import by_the_vfn
from cropcap.widgets.trajectory import trace
from cropcap.widgets.viewer import trajectory_viewer


def test_every_step_has_a_frame_that_shows_its_action_and_window(smoke):
    agent, scorer = AgentArm().trained(smoke).model, by_the_vfn(smoke).score
    episodes = trace(agent, scorer, sample_photos()[:2], smoke.profile.agent, "random")
    page = trajectory_viewer(episodes).data
    assert re.findall(r"<summary.*?>(.*?):", page) == ["chelsea.png", "coffee.png"]

    for episode, picture in zip(episodes, re.findall(r'src="data:.*?,(.*?)"', page), strict=True):
        *frames, last = ElementTree.fromstring(base64.b64decode(picture)).findall("{*}g")
        for step, frame in zip(episode.frames, frames, strict=True):
            assert f"Action: {step.action}" in frame.itertext()
            assert float(frame.find("{*}svg/{*}rect").get("y")) == pytest.approx(step.box[1])
        assert "Finished" in last.itertext()
