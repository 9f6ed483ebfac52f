"""Run the GPU tests, then the benchmarks. Needs torch, torchvision and timm: no install, and no network."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STEPS = (
    ["-c", "from cropcap.core.devices import pick_device; print('Running on', pick_device())"],
    ["-m", "unittest", "discover", "--start-directory", "tests/gpu", "--verbose"],
    ["benchmarks/run.py", "--offline"],
)

with tempfile.TemporaryDirectory() as cache:
    path = os.pathsep.join(filter(None, [str(ROOT / "lib"), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "CROPCAP_CACHE": cache, "HF_HUB_OFFLINE": "1"}
    statuses = [subprocess.call([sys.executable, "-u", *step], cwd=ROOT, env=environment) for step in STEPS]
sys.exit(any(statuses))
