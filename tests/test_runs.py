import sys
from pathlib import Path

import pytest
import torch

from cropcap.core import checkpoints
from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic
from cropcap.core.locations import SHIPPED_RUN
from cropcap.core.overrides import flatten
from cropcap.experiments.cropping.agent_arms import AgentArm
from cropcap.experiments.cropping.stages import map_vfn, pixel_vfn
from cropcap.profiles import PROFILES, get_profile
from cropcap.runs import open_run


def reopened(run, *overrides, **options):
    return open_run("smoke", out=run.folder, overrides=overrides, **options)


@pytest.mark.parametrize(
    ("overrides", "vfn", "on_map"),
    [
        ([], "loaded", "loaded"),
        (["agent.gamma=0.5"], "loaded", "loaded"),
        (["distil.width=8"], "loaded", "training (distil.width changed from 16 to 8)"),
        (
            ["vfn.margin=0.01"],
            "training (vfn.margin changed from 1.0 to 0.01)",
            "training (vfn.margin changed from 1.0 to 0.01; upstream checkpoints changed)",
        ),
        (["seed=1"], "training (seed changed from 0 to 1)", "training (seed"),
        (
            ["data.scenes=30"],
            "training (data changed)",
            "training (data changed; upstream checkpoints changed)",
        ),
    ],
)
def test_a_checkpoint_is_reused_only_when_everything_behind_it_matches(smoke, capsys, overrides, vfn, on_map):
    map_vfn(smoke)
    capsys.readouterr()
    map_vfn(reopened(smoke, *overrides))
    printed = capsys.readouterr().out
    assert f"vfn: {vfn}" in printed and f"vfn_on_map: {on_map}" in printed


def test_retraining_keeps_the_weights_that_it_replaces(smoke):
    first = pixel_vfn(smoke)
    pixel_vfn(reopened(smoke, "seed=1"))
    (kept,) = (smoke.folder / "checkpoints" / "superseded").iterdir()
    assert checkpoints.read_header(kept)["weights"] == first.weights


def test_retrain_applies_to_the_notebooks_own_stages(smoke, capsys):
    AgentArm().trained(smoke)
    capsys.readouterr()
    AgentArm().trained(reopened(smoke, retrain=True, notebook="02"))
    printed = capsys.readouterr().out
    assert "a2rl: training (asked to retrain)" in printed and "vfn" not in printed


def test_a_missing_earlier_step_is_named_with_its_command(smoke):
    with pytest.raises(CropcapError, match=r"'vfn' from notebook 01 \(no checkpoint yet\)") as error:
        AgentArm().trained(reopened(smoke, "seed=2", notebook="02"))
    assert f"cropcap reproduce --profile smoke --out {smoke.folder} --set seed=2 --only 01" in str(
        error.value
    )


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


@pytest.mark.parametrize(("override", "cause"), [("vfn.width=4", "from 4 to 16"), ("data.scenes=30", "data")])
def test_a_setting_left_in_an_earlier_notebook_is_named_with_the_way_out(smoke, override, cause):
    pixel_vfn(reopened(smoke, override, notebook="01"))
    with pytest.raises(CropcapError, match=cause) as error:
        pixel_vfn(reopened(smoke, notebook="02"))
    assert f'Notebook 01 ran with overrides = ["{override}"], and this one has []' in str(error.value)
    assert error.value._render_traceback_() == [f"CropcapError: {error.value}"]
    assert pixel_vfn(reopened(smoke, override, notebook="02")).weights


DAMAGE = {
    "cut": lambda content: content[:-100],
    "zeroed": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
    "flipped": lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
    "empty": lambda content: b"",
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_checkpoint_is_named_and_left_alone_and_retrain_replaces_it(smoke, damage):
    weights, path = pixel_vfn(smoke).weights, smoke.checkpoint("vfn")
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(CropcapError, match=r"vfn\.safetensors is damaged"):
        pixel_vfn(reopened(smoke))
    assert path.read_bytes() == damaged
    assert pixel_vfn(reopened(smoke, retrain=True)).weights == weights
    assert [kept.read_bytes() for kept in path.parent.glob("superseded/*")] == [damaged]


@pytest.mark.parametrize(
    "path",
    [Path(__file__).with_name("format_1.safetensors"), *sorted(SHIPPED_RUN.glob("checkpoints/*"))],
    ids=lambda path: path.stem,
)
def test_damage_to_an_older_or_shipped_checkpoint_is_noticed(path, tmp_path):
    assert checkpoints.load_checkpoint(path)[0]
    (copy := tmp_path / "copy").write_bytes(DAMAGE["flipped"](path.read_bytes()))
    with pytest.raises(CropcapError, match="damaged"):
        checkpoints.load_checkpoint(copy)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_loaded_tensors_do_not_keep_their_file_mapped(tmp_path):
    checkpoints.save_checkpoint(path := tmp_path / "resume", {"a": torch.ones(9999)}, {})
    tensors, _ = checkpoints.load_checkpoint(path)
    assert str(path) not in Path("/proc/self/maps").read_text() and tensors["a"].sum() == 9999
