import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import cropcap
from cropcap.core.fingerprints import code_fingerprint

PLAIN = "import torch\nK = 2\ndef g(x): return K * x\n"
PLAIN += "def f(x, y=1): return torch.sin(g(x)) if y else [g(z) for z in x]"


def fingerprint_of(source):
    exec(source, names := {"__name__": "__main__"})
    return code_fingerprint(names["f"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("K = 2", "K = 3"),
        ("K * x", "K + x"),
        ("y=1", "y=0"),
        ("sin", "cos"),
        ("g(z)", "z"),
        ("if y", "if not y"),
    ],
)
def test_a_change_to_anything_that_a_function_reaches_counts(old, new):
    assert fingerprint_of(PLAIN.replace(old, new)) != fingerprint_of(PLAIN)


def test_names_comments_and_layout_do_not_count():
    reworded = (
        "from torch import sin\nUNUSED = 1\nSCALE = 2\n"
        "def doubled(value: int):\n    'Twice.'\n    return (  # why\n        SCALE * value\n    )\n"
        "def f(a, b=1): return sin(doubled(a)) if b else [doubled(c) for c in a]"
    )
    assert fingerprint_of(reworded) == fingerprint_of(PLAIN)


def test_what_a_function_closes_over_counts():
    def scorer(network):
        return lambda boxes: network(boxes)

    network = torch.nn.Linear(4, 1)
    before = code_fingerprint(scorer(network))
    assert code_fingerprint(scorer(network)) == before
    network.bias.data += 1
    assert code_fingerprint(scorer(network)) != before


def test_moving_code_counts_for_no_stage_and_an_edit_for_those_that_use_it(tmp_path):
    package = shutil.copytree(Path(cropcap.__file__).parent, tmp_path / "cropcap")
    script = (
        "from cropcap.experiments.cropping import agent_arms, stages;"
        "from cropcap.core.fingerprints import code_fingerprint as f;"
        "print(f(stages.pixel_vfn), f(agent_arms.AgentArm.trained), f(agent_arms.rewards_of))"
    )

    def fingerprints_after(*edits):
        for path in package.rglob("*.py"):
            for old, new in edits:
                path.write_bytes(path.read_bytes().replace(old, new))
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path, text=True).split()

    before = fingerprints_after()
    (package / "cropping/environment.py").rename(package / "cropping/rules.py")
    moves = (b"cropping.environment", b"cropping.rules"), (b"badly_shaped", b"out_of_shape")
    assert fingerprints_after(*moves, (b"CURVE_POINTS", b"POINTS"), (b"LINES = 15", b"LINES = 9")) == before
    vfn, agent, _ = fingerprints_after((b"score_change.sign()", b"score_change"))
    assert vfn == before[0] and agent != before[1]
