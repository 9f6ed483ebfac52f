"""Opening a trained method from its checkpoints alone: those in the package, or a run folder's."""

from pathlib import Path
from typing import Any

import torch

from cropcap.core.checkpoints import (
    Model,
    checkpoint_path,
    load_checkpoint,
    read_header,
    restored,
    with_weights,
)
from cropcap.core.errors import CropcapError
from cropcap.core.fingerprints import fingerprint
from cropcap.core.locations import SHIPPED_RUN
from cropcap.cropping.agent import Agent
from cropcap.cropping.forecast import Forecaster
from cropcap.cropping.forecast_reader import ForecastReader
from cropcap.cropping.methods import Method, Player, by_agent, by_forecast, by_vfn, minding_subjects
from cropcap.cropping.readers import MapReader
from cropcap.cropping.scorer import map_scorer
from cropcap.cropping.subjects import SubjectFinder
from cropcap.data.features import frozen_backbone
from cropcap.settings import (
    CROP_METHODS,
    FINDERS,
    AgentSettings,
    BackboneSpec,
    DistilSettings,
    ForecastSettings,
    SubjectSettings,
)


def available_methods(run: Path = SHIPPED_RUN) -> list[str]:
    """Best first."""
    return [name for name in CROP_METHODS if _checkpoints(name, run)]


def _checkpoints(name: str, run: Path) -> list[Path]:
    """None unless the run has them all. Up to 0.2.0, `a2rl` was the agent that the distilled VFN rewarded."""
    for stages in [CROP_METHODS[name]] + [("vfn_on_map", "a2rl")] * (name == "a2rl"):
        paths = [checkpoint_path(run, stage) for stage in stages]
        if all(path.exists() for path in paths):
            return paths
    return []


def open_method(name: str, run: Path = SHIPPED_RUN, subjects: bool = True) -> Method:
    """With `subjects`, it minds them if the run has a finder."""
    if name not in CROP_METHODS:
        raise CropcapError(f"Unknown method {name!r}. Choose from: {', '.join(CROP_METHODS)}.")
    if not (paths := _checkpoints(name, run)):
        command = "reproduce" if name in ("vfn", "a2rl") else "train cropper"
        raise CropcapError(
            f"{run} has no trained {name!r} method. Make it with: cropcap {command} --out {run}"
        )
    with torch.random.fork_rng(devices=[]):  # building a model draws numbers that the caller may count on
        if name in ("forecast", "fast"):
            method = by_forecast(_forecaster(paths[0], name))
        elif paths[0].stem == "forecast":
            method = _forecast_agent(paths[0], paths[1], "forecast_agent" if name == "agent" else "agent")
        else:
            return _on_the_map(*paths)
        finder = open_finder(paths[0].stem, run, method.backbone) if subjects else None
        return minding_subjects(method, finder) if finder else method


def open_finder(forecaster: str, run: Path, backbone: BackboneSpec) -> SubjectFinder | None:
    """The one beside that forecaster, if the run has one for this backbone."""
    path = checkpoint_path(run, FINDERS[forecaster])
    if not path.exists() or _settings(path, "backbone", BackboneSpec) != backbone:
        return None
    tensors = load_checkpoint(path)[0]
    finder = SubjectFinder(
        _settings(path, "subjects", SubjectSettings), tensors["components.weight"].shape[1]
    )
    return with_weights(finder, tensors).requires_grad_(False)


def _forecaster(path: Path, section: str) -> Forecaster:
    tensors = load_checkpoint(path)[0]
    forecaster = Forecaster(_settings(path, section, ForecastSettings), *Forecaster.map_shape(tensors))
    return with_weights(forecaster, tensors).requires_grad_(False)


def _forecast_agent(scorer_path: Path, path: Path, section: str) -> Method:
    _check_trained_together(scorer_path, path)
    forecaster, settings = (
        _forecaster(scorer_path, "forecast"),
        _settings(path, section, AgentSettings),
    )
    reader = ForecastReader(forecaster, settings.features)
    agent = _loaded(Agent(reader, settings), path)
    return by_agent(Player(agent, forecaster.score, settings), forecaster.settings.backbone, forecaster)


def _on_the_map(scorer_path: Path, agent_path: Path | None = None) -> Method:
    distilled = _settings(scorer_path, "distil", DistilSettings)
    spec, channels = distilled.backbone, frozen_backbone(distilled.backbone).channels
    scorer = _loaded(map_scorer(distilled, channels), scorer_path)
    if agent_path is None:
        return by_vfn(scorer, spec)
    settings = _settings(agent_path, "agent", AgentSettings)
    if settings.observe == "pixels":
        raise CropcapError(
            f"{agent_path} observes pixels. Finish notebook 02, which trains the agent to crop with."
        )
    _check_trained_together(scorer_path, agent_path)
    agent = Agent(MapReader(spec, channels, settings.features), settings)
    return by_agent(Player(_loaded(agent, agent_path), scorer, settings), spec)


def _check_trained_together(scorer: Path, agent: Path) -> None:
    upstream = [{"weights": read_header(scorer)["weights"]}]
    if read_header(agent)["recipe"]["upstream checkpoints"] != fingerprint(upstream):
        raise CropcapError(f"{agent} was trained against another {scorer.name}. Train it again.")


def _loaded(model: Model, path: Path) -> Model:
    return with_weights(model, load_checkpoint(path)[0]).requires_grad_(False)


def _settings(path: Path, section: str, kind: Any) -> Any:
    return restored(kind, read_header(path)["settings"][section])
