"""A real process is killed, or cannot write, and the next one carries on."""

import os
import signal
import subprocess
import sys

import pytest

from cropcap.core.checkpoints import read_header
from cropcap.core.devices import pick_device

pytestmark = pytest.mark.skipif(
    sys.platform == "win32" or pick_device().type != "cpu", reason="needs signals, and a repeatable device"
)

# Trains the agent and all before it, and dies with the victim half written.
TRAIN = """
import os, pathlib, resource, signal, sys
from cropcap.experiments.cropping.agent_arms import AgentArm
from cropcap.runs import open_run

victim, limit, rename = sys.argv[1], int(sys.argv[2]), pathlib.Path.replace

def rename_or_die(scratch, target):
    if victim and target.name.endswith(victim):
        os.truncate(scratch, scratch.stat().st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)
    return rename(scratch, target)

pathlib.Path.replace = rename_or_die
resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
AgentArm().trained(open_run("smoke", out="run"))
"""


def start(folder, victim="", limit=-1, cache="cache"):
    folder.mkdir(exist_ok=True)
    environment = os.environ | {"CROPCAP_CACHE": str(folder / cache), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-Bc", TRAIN, victim, str(limit)]
    return subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True)


def weights(folder):
    return {path.name: read_header(path)["weights"] for path in folder.glob("run/checkpoints/*.safetensors")}


def test_killed_or_full_or_sharing_a_cache_it_ends_with_the_same_weights(tmp_path):
    sharing = [start(tmp_path / name, cache="../shared") for name in ("one", "other")]
    assert [process.communicate()[1] for process in sharing] == ["", ""]

    broken = tmp_path / "broken"
    assert (
        "File too large: '" in (error := start(broken, limit=100_000).communicate()[1]) and ".shard" in error
    )
    for victim in (".shard", "vfn.safetensors", "a2rl.safetensors"):
        process = start(broken, victim)
        process.communicate()
        assert process.returncode == -signal.SIGKILL
    assert len(list(broken.rglob("a2rl.*.resume"))) == 1
    assert start(broken).communicate()[1] == ""

    assert len(weights(broken)) == 3 and weights(broken) == weights(tmp_path / "one") == weights(
        tmp_path / "other"
    )
    assert not list(broken.rglob("*.shard.*.part"))
