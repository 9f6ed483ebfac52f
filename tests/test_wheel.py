import json
import os
import subprocess
import sys
from pathlib import Path

from cropcap.data.demo import sample_photos


def test_the_wheel_works_outside_the_checkout(tmp_path):
    checkout, site = Path(__file__).parents[1], tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, checkout], check=True
    )

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment, text=True)

    assert python("-c", "from cropcap.locations import workbook_folder as f; print(f())").startswith(
        str(site)
    )
    photo = sample_photos()[0].path
    assert json.loads(python("-m", "cropcap", "crop", photo, "--json"))["size"] == [451, 300]
    assert json.loads(python("-m", "cropcap", "caption", photo, "--json"))["caption"]
    python("-m", "cropcap", "reproduce", "--profile", "smoke", "--only", "scenes,01", "--out", "run")
    assert (tmp_path / "run" / "results" / "01.json").exists()
