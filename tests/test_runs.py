import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import cropcap
from cropcap.core import checkpoints
from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic
from cropcap.experiments.cropping.stages import map_vfn, pixel_vfn, trained_agent
from cropcap.profiles import PROFILES, flatten, get_profile
from cropcap.runs import open_run


def reopened(run, *overrides, **options):
    return open_run("smoke", out=run.folder, overrides=overrides, **options)


@pytest.mark.parametrize(
    ("overrides", "vfn", "on_map"),
    [
        ([], "loaded", "loaded"),
        (["agent.gamma=0.5"], "loaded", "loaded"),
        (["distil.width=8"], "loaded", "training (settings changed)"),
        (
            ["vfn.margin=0.01"],
            "training (settings changed)",
            "training (settings and upstream checkpoints changed)",
        ),
        (["seed=1"], "training (settings changed)", "training (settings and upstream"),
        (["data.scenes=30"], "training (data changed)", "training (data and upstream checkpoints changed)"),
    ],
)
def test_a_checkpoint_is_reused_only_when_everything_behind_it_matches(smoke, capsys, overrides, vfn, on_map):
    map_vfn(smoke)
    capsys.readouterr()
    map_vfn(reopened(smoke, *overrides))
    printed = capsys.readouterr().out
    assert f"vfn: {vfn}" in printed and f"vfn_on_map: {on_map}" in printed


def test_a_change_of_code_counts_for_the_stages_that_use_it_and_a_comment_does_not(tmp_path):
    package = shutil.copytree(Path(cropcap.__file__).parent, tmp_path / "cropcap")
    script = (
        "from cropcap.experiments.cropping.stages import *;"
        "from cropcap.core.fingerprints import code_fingerprint as f;"
        "print(f(pixel_vfn), f(trained_agent))"
    )

    def fingerprints_after(old, new):
        path = package / "cropping" / "environment.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path, text=True).split()

    before = fingerprints_after("", "")
    assert fingerprints_after("counted from 0.", "counted from zero.") == before
    vfn, agent = fingerprints_after("score_change.sign()", "score_change")
    assert vfn == before[0] and agent != before[1]


def test_retraining_keeps_the_weights_that_it_replaces(smoke):
    first = pixel_vfn(smoke)
    pixel_vfn(reopened(smoke, "seed=1"))
    (kept,) = (smoke.folder / "checkpoints" / "superseded").iterdir()
    assert checkpoints.read_header(kept)["weights"] == first.weights


def test_retrain_applies_to_the_notebooks_own_stages(smoke, capsys):
    trained_agent(smoke)
    capsys.readouterr()
    trained_agent(reopened(smoke, retrain=True, notebook="02"))
    printed = capsys.readouterr().out
    assert "a2rl: training (asked to retrain)" in printed and "vfn" not in printed


def test_a_missing_earlier_step_is_named_with_its_command(smoke):
    with pytest.raises(CropcapError, match=r"'vfn' from notebook 01 \(no checkpoint yet\)") as error:
        trained_agent(reopened(smoke, "seed=2", notebook="02"))
    assert f"cropcap reproduce --profile smoke --out {smoke.folder} --set seed=2 --only 01" in str(
        error.value
    )


def test_a_damaged_checkpoint_is_named_and_left_alone(smoke):
    pixel_vfn(smoke)
    path = smoke.checkpoint("vfn")
    path.write_bytes(half := path.read_bytes()[:-100])
    with pytest.raises(CropcapError, match=r"vfn\.safetensors is damaged"):
        pixel_vfn(reopened(smoke))
    assert path.read_bytes() == half


def test_a_stored_format_1_checkpoint_opens():
    tensors, header = checkpoints.load_checkpoint(Path(__file__).with_name("format_1.safetensors"))
    assert tensors["output.weight"].shape == (1, 2) and (header["format"], header["stage"]) == (1, "vfn")
    assert header["settings"]["vfn"]["width"] == 2 and header["curve"][-1]["step"] == 6


def test_a_newer_format_is_refused(tmp_path):
    checkpoints.save_checkpoint(
        tmp_path / "new", {"a": torch.ones(1)}, {"format": checkpoints.FORMAT_VERSION + 1}
    )
    with pytest.raises(CropcapError, match="Upgrade cropcap"):
        checkpoints.load_checkpoint(tmp_path / "new")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "kept").write_text("old")
    with pytest.raises(OSError, match="full"), atomic(path) as scratch:
        scratch.write_text("ne")
        raise OSError("disk full")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize("name", PROFILES)
def test_every_listed_setting_can_be_set(name):
    listed = [f"{setting}={value}" for setting, value in flatten(PROFILES[name]).items()]
    assert flatten(get_profile("smoke", listed)) == flatten(PROFILES[name])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("agent.gama=0.9", "Did you mean agent.gamma"),
        ("agent=1", "Valid names: data.source"),
        ("agent.gamma", "has no value"),
        ("agent.gamma=2", "number from 0 to 1"),
        ("agent.train.steps=0", "whole number above 0"),
        ("agent.train.steps=1.5", "whole number"),
        ("agent.train.lr=nan", "number above 0"),
        ("agent.recurrent=maybe", "true, false"),
        ("agent.observe=photo", "map, pixels"),
    ],
)
def test_a_bad_setting_says_what_is_valid(override, message):
    with pytest.raises(CropcapError, match=message):
        get_profile("demo", [override])
