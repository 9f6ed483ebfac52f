"""The package as users get it: a wheel, installed outside the checkout."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cropcap.data.demo import sample_photos

CLAIM_FIELDS = {"id", "claim", "measured", "interval", "baseline", "paper", "scope", "verdict"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, pip = tmp_path_factory.mktemp("wheel"), [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, Path(__file__).parents[1]], check=True)
    subprocess.run(
        [*pip, "install", "--no-deps", "--target", folder / "site", *folder.glob("*.whl")], check=True
    )
    return folder / "site"


@pytest.fixture
def python(site, tmp_path):
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "encoding": "utf-8"}
    return lambda *arguments: subprocess.check_output([sys.executable, *arguments], **options)


def test_crop_caption_and_lab(python, site, tmp_path):
    assert python("-c", "from cropcap.core.locations import *; print(workbook_folder())").startswith(
        str(site)
    )
    photo = sample_photos()[0].path
    assert json.loads(python("-m", "cropcap", "crop", photo, "--json"))["size"] == [451, 300]
    assert json.loads(python("-m", "cropcap", "caption", photo, "--json"))["caption"]
    assert python("-m", "cropcap", "lab", "mine", "--version").startswith("4.")
    assert len(list(tmp_path.glob("mine/*/*.ipynb"))) == 13


def test_the_whole_chain_runs_and_a_second_run_trains_nothing(python, tmp_path):
    folder = tmp_path / "my run é"
    command = ["-m", "cropcap", "reproduce", "--profile", "smoke", "--out", folder, "--set", "seed=3"]
    assert "[12/13] notebooks/07_results.ipynb" in python(*command)
    assert len(list(folder.glob("*/*.ipynb"))) == 13

    claims = json.loads((folder / "claims.json").read_text(encoding="utf-8"))
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert len({claim["id"] for claim in claims}) == len(claims) > 15
    for claim in claims:
        assert claim.keys() >= CLAIM_FIELDS
        assert claim["verdict"] == "untested" and f'id="{claim["id"]}"' in page
    assert "seed=3" in page and not re.search(r'(src|href)=(?!"data:)|url\(|@import', page)

    printed = python(*command, "--only", "02,06,07,08")
    assert "a2rl: loaded" in printed and "rl_feedback: loaded" in printed and "training (" not in printed
    assert len(list(folder.glob("taught-*"))) == 1
    again = json.loads((folder / "claims.json").read_text(encoding="utf-8"))
    assert [a for a, b in zip(again, claims, strict=True) if a != b and a["metric"] != "milliseconds"] == []
