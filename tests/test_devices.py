"""The checks in tests/gpu, on the GPU if there is one, and on a stand-in for one anyway."""

import json
import os
import re
import subprocess
import sys
from importlib import metadata, resources
from pathlib import Path

import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cropcap.core.devices import pick_device, rows_worth_computing
from cropcap.core.errors import CropcapError

CHECKS = Path(__file__).with_name("gpu")
ON_STAND_IN = {"CROPCAP_DEVICE": "standin", "CUDA_VISIBLE_DEVICES": ""}


def python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=CHECKS, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-6000:]
    return done.stderr


def unittests(*names, missing=()):
    """Code that runs them as if the `missing` modules were not installed."""
    hide = f"sys.modules |= dict.fromkeys({set(missing)} - sys.modules.keys())"
    return f"import sys, unittest; {hide}; unittest.main(None, argv=['', *{names}])"


def brought_by(*names):
    requirements = [Requirement(line) for name in names for line in metadata.requires(name) or []]
    needed = {r.name for r in requirements if not r.marker or r.marker.evaluate({"extra": ""})}
    return set(map(canonicalize_name, names)) | (brought_by(*needed) if needed else set())


def test_every_trainer_learns_with_only_torch_torchvision_and_timm():
    allowed = brought_by("torch", "torchvision", "timm") | {"cropcap"}
    owners = metadata.packages_distributions()
    missing = [name for name in owners if not allowed & set(map(canonicalize_name, owners[name]))]
    assert {"accelerate", "textblob", "IPython"} < set(missing)
    report = python("-c", unittests("test_trainers", missing=missing), HF_HUB_OFFLINE="1")
    assert "Ran 9 tests" in report and "skipped" not in report


@pytest.mark.parametrize(
    "device", [pytest.param("cuda", marks=pytest.mark.cuda), pytest.param("mps", marks=pytest.mark.mps)]
)
def test_a_gpu_computes_what_the_cpu_does(device):
    if not getattr(torch, device).is_available():
        pytest.skip(f"needs {device}")
    assert "skipped" not in python("-c", unittests("test_like_the_cpu"), CROPCAP_DEVICE=device)


def test_the_stand_in_keeps_a_gpus_rules_and_computes_what_the_cpu_does():
    report = python(
        "-c",
        f"import stand_in; stand_in.install(); {unittests('test_rules', 'test_like_the_cpu')}",
        **ON_STAND_IN,
    )
    assert "Ran 7 tests" in report and "skipped" not in report


def test_the_notebooks_run_on_the_stand_in_without_waiting_and_with_operators_that_mps_has(tmp_path):
    python("stand_in.py", "run_notebooks.py", tmp_path / "used.json", **ON_STAND_IN)
    used = {name.removeprefix("aten::") for name in json.loads((tmp_path / "used.json").read_text())}
    listing = resources.files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    declared = {
        entry["func"].split("(")[0]: entry for entry in yaml.load(listing.read_bytes(), yaml.CSafeLoader)
    }

    def runs_on_mps(name):
        entry = declared[name]
        keys = " ".join(entry.get("dispatch", {}))
        if re.search(r"\bMPS\b|Composite", keys) or "ufunc_inner_loop" in entry:
            return True
        return runs_on_mps(entry["structured_delegate"]) if "structured_delegate" in entry else not keys

    assert len(used) > 100 and not runs_on_mps("cudnn_convolution")
    assert [name for name in used & declared.keys() if not runs_on_mps(name)] == []


def test_a_device_that_is_not_there_is_refused(monkeypatch):
    monkeypatch.setenv("CROPCAP_DEVICE", "gpu")
    with pytest.raises(CropcapError, match=r"cannot be 'gpu'.*cpu"):
        pick_device.__wrapped__()


@given(st.lists(st.booleans(), min_size=1, max_size=300), st.booleans())
def test_the_rows_worth_computing_rise_and_miss_none(needed, bfloat16):
    with torch.autocast("cpu", enabled=bfloat16):
        rows = rows_worth_computing(torch.tensor(needed)).tolist()
    assert rows == sorted({*rows, *(row for row, is_needed in enumerate(needed) if is_needed)})
    assert len(rows) - sum(needed) < (32 if bfloat16 and any(needed) else 1)
