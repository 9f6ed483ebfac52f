import pytest
import torch
from torch import nn

from cropcap.core.devices import pick_device
from cropcap.core.errors import CropcapError
from cropcap.core.overrides import flatten
from cropcap.core.training_state import TrainingState
from cropcap.experiments.captioning.stages import trained_captioner
from cropcap.experiments.cropping.agent_arms import AgentArm
from cropcap.experiments.cropping.stages import map_vfn, pixel_vfn
from cropcap.experiments.feedback.stages import trained_network
from cropcap.experiments.feedback.studies import ARMS
from cropcap.profiles import PAPER
from cropcap.runs import open_run
from cropcap.settings import Schedule
from cropcap.training import Job, Step, fit

STAGES = {
    "vfn": pixel_vfn,
    "vfn_on_map": map_vfn,
    "a2rl": AgentArm().trained,
    "phrase_captioner": trained_captioner,
    "fbn": trained_network,
    "rl_feedback": lambda run: ARMS["RL with feedback"].trained(run),
}


@pytest.mark.parametrize(("examples", "batch"), [(10, 4), (3, 6)])
def test_each_epoch_takes_each_example_once(examples, batch):
    drawn = torch.cat([Step(n, n * batch, batch, seed=0).sample(examples) for n in range(15)])
    epochs = drawn.view(-1, examples)
    assert (epochs.sort(1).values == torch.arange(examples)).all()
    assert len(epochs.unique(dim=0)) > 1


def test_the_weights_that_validate_best_are_kept():
    model, seen = nn.Linear(1, 1).to(pick_device()), []

    def validate():
        seen.append(model.bias.item())
        return [0.0, 3.0, 1.0, 2.0][len(seen) - 1]

    curve = fit(
        model, lambda step: {"loss": model.bias.sum()}, Schedule(8, 1, 0.1, checks=4), Job(), validate
    )
    assert model.bias.item() == seen[1] != seen[-1]
    assert [point["step"] for point in curve if "validation" in point] == [2, 4, 6, 8]


def test_divergence_is_an_error_and_not_a_checkpoint(tmp_path):
    model, job = nn.Linear(1, 1).to(pick_device()), Job("toy", 0, tmp_path / "resume")
    with pytest.raises(CropcapError, match="toy diverged"):
        fit(model, lambda step: {"loss": model.bias.sum() * torch.nan}, Schedule(4, 1, 0.1), job)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(pick_device().type != "cpu", reason="only the CPU is exactly repeatable")
@pytest.mark.parametrize("stage", STAGES)
def test_a_stopped_stage_resumes_to_the_same_weights(stage, tmp_path, monkeypatch):
    unbroken = STAGES[stage](open_run("smoke", out=tmp_path / "unbroken"))
    checks, save = [], TrainingState.save

    def stop_once(state, path):
        if path.name.startswith(f"{stage}."):
            checks.append(state.steps_done)
            if len(checks) == 2:
                raise KeyboardInterrupt
        save(state, path)

    monkeypatch.setattr(TrainingState, "save", stop_once)
    with pytest.raises(KeyboardInterrupt):
        STAGES[stage](open_run("smoke", out=tmp_path / "broken"))
    resumed = STAGES[stage](open_run("smoke", out=tmp_path / "broken"))
    assert checks == [3, 6, 6]
    assert (resumed.weights, resumed.curve) == (unbroken.weights, unbroken.curve)
    assert not list(tmp_path.rglob("*.resume"))


def test_the_paper_profile_builds_the_papers_networks_and_trains_them(tmp_path):
    names = flatten(PAPER)
    overrides = ["data.source=scenes", "data.scenes=24", "distil.windows=2", "scst.anneal_steps=1"]
    overrides += ["agent.max_steps=4", "captioner.min_count=1"]
    overrides += [f"{name}=false" for name in names if name.endswith("pretrained")]
    overrides += [f"{name}=2" for name in names if name.endswith((".steps", ".batch"))]
    overrides += [f"{name}=1" for name in names if name.endswith(".checks")]
    run = open_run("paper", out=tmp_path, overrides=overrides)
    trained = {name: stage(run) for name, stage in STAGES.items()}
    assert all([point["step"] for point in stage.curve] == [1, 2] for stage in trained.values())

    vfn, agent, captioner = (trained[name].model for name in ("vfn", "a2rl", "phrase_captioner"))
    assert vfn.reader.embed[0].weight.shape == agent.reader.embed[0].weight.shape == (1000, 6 * 6 * 256)
    assert (agent.lstm.hidden_size, agent.actor.out_features) == (1024, 14)
    assert captioner.phrase_rnn.hidden_size == captioner.word_rnn.hidden_size == 256
    assert captioner.attention.project[0].in_features == 512 and run.profile.captioner.grid == 14
    # Both AlexNets start alike, so they differ only if they are tuned.
    assert not torch.equal(vfn.reader.backbone.network[0].weight, agent.reader.backbone.network[0].weight)


def test_a_damaged_point_to_resume_from_is_not_used(tmp_path, capsys):
    def trained():
        torch.manual_seed(0)
        model, job = nn.Linear(99, 9).to(pick_device()), Job("toy", 0, tmp_path / "resume")
        fit(model, lambda step: {"loss": model.weight.square().sum()}, Schedule(4, 1, 0.1), job)
        return model.weight

    whole, content = trained(), (tmp_path / "resume").read_bytes()
    (tmp_path / "resume").write_bytes(content[:-5000] + bytes(5000))
    assert torch.equal(trained(), whole) and "damaged" in capsys.readouterr().out
