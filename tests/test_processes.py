"""Several CPU processes as one job."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import torch

from cropcap.core.checkpoints import read_header
from cropcap.core.devices import pick_device
from cropcap.core.errors import CropcapError
from cropcap.core.launching import together
from cropcap.core.processes import from_each, process_index
from cropcap.core.training_state import TrainingState
from cropcap.data.cache import cached_rows
from cropcap.data.demo import finished_scenes
from cropcap.data.examples import photos_of
from cropcap.experiments.cropping.agent_arms import AgentArm
from cropcap.product.cli import main
from cropcap.runs import open_run

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or pick_device().type != "cpu", reason="for CPU processes on Linux"
)


def test_under_torchrun_trainers_learn_and_the_weights_stay_identical():
    """All go through one loop. The agent also keeps episodes, and self-critical training draws samples."""
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [
            sys.executable,
            *launch,
            "-m",
            "unittest",
            "test_trainers",
            "-k",
            "the_agent",
            "-k",
            "self_critical",
        ],
        cwd=Path(__file__).with_name("gpu"),
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0 and done.stderr.count("Ran 2 tests") == 2, done.stderr[-6000:]


def share_features():
    def compute(photos):
        time.sleep(0.3)
        return torch.full((len(photos), 1), process_index())

    photos = photos_of(finished_scenes(24).all)
    from_each(None)  # start level
    owners = cached_rows("owners", 0, photos, compute, batch=4)[torch.arange(24)]
    assert owners.flatten().bincount().tolist() == [12, 12]
    assert from_each(owners.tolist()) == [owners.tolist()] * 2


def stop_and_resume(folder):
    save = TrainingState.save

    def stop(state, path):
        save(state, path)
        if path.name.startswith("a2rl."):
            raise KeyboardInterrupt

    unbroken = AgentArm().trained(open_run("smoke", out=folder / "unbroken"))
    for name in ("resumed", "left"):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(TrainingState, "save", stop)
            AgentArm().trained(open_run("smoke", out=folder / name))
    assert AgentArm().trained(open_run("smoke", out=folder / "resumed")).weights == unbroken.weights


def share_stop_and_fail(folder):
    share_features()
    stop_and_resume(folder)
    if process_index():
        raise CropcapError("photo.jpg: only one process met this")
    from_each(None)


def test_processes_share_features_resume_alike_and_report_the_first_error(tmp_path):
    """All in one launch, since starting processes is the slow part."""
    with pytest.raises(CropcapError, match=r"^photo\.jpg: only one process met this$"):
        together(partial(share_stop_and_fail, tmp_path), 2)
    (stopped,) = (tmp_path / "left").rglob("*.resume")
    so_far = read_header(stopped)["curve"]
    alone = AgentArm().trained(open_run("smoke", out=tmp_path / "left")).curve
    assert alone[:3] == so_far and alone[-1]["step"] == 6


def test_reproduce_trains_ahead_so_that_the_notebooks_only_load(tmp_path, capfd):
    command = ["reproduce", "--profile=smoke", f"--out={tmp_path}", "--only=01,04", "--processes=2"]
    assert main([*command, "--retrain"]) == 0
    ahead, notebooks = capfd.readouterr().out.split("[1/2]")
    assert ahead.count("vfn_on_map: training") == ahead.count("phrase_captioner: training") == 1
    assert "vfn_on_map: loaded" in notebooks and "training (" not in notebooks
