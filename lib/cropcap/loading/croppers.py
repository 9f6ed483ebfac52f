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
from cropcap.cropping.methods import Method, Player, by_agent, by_forecast, by_vfn
from cropcap.cropping.readers import MapReader
from cropcap.cropping.scorer import map_scorer
from cropcap.data.features import compute_maps
from cropcap.settings import CROP_METHODS, AgentSettings, BackboneSpec, DistilSettings, ForecastSettings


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


def open_method(name: str, run: Path = SHIPPED_RUN) -> Method:
    if name not in CROP_METHODS:
        raise CropcapError(f"Unknown method {name!r}. Choose from: {', '.join(CROP_METHODS)}.")
    if not (paths := _checkpoints(name, run)):
        command = "reproduce" if name in ("vfn", "a2rl") else "train cropper"
        raise CropcapError(
            f"{run} has no trained {name!r} method. Make it with: cropcap {command} --out {run}"
        )
    with torch.random.fork_rng(devices=[]):  # building a model draws numbers that the caller may count on
        if name in ("forecast", "fast"):
            return by_forecast(_forecaster(paths[0], name))
        if paths[0].stem == "forecast":
            return _forecast_agent(paths[0], paths[1], "forecast_agent" if name == "agent" else "agent")
        return _on_the_map(*paths)


def _forecaster(path: Path, section: str) -> Forecaster:
    settings = _settings(path, section, ForecastSettings)
    return _loaded(Forecaster(settings, *_map_shape(settings.backbone)), path)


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
    spec, channels = distilled.backbone, _map_shape(distilled.backbone)[1]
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


def _map_shape(spec: BackboneSpec) -> tuple[int, int]:
    """The side and the channels of a backbone's map."""
    _, side, _, channels = compute_maps(
        torch.zeros(1, spec.size, spec.size, 3, dtype=torch.uint8), spec
    ).shape
    return side, channels


def _loaded(model: Model, path: Path) -> Model:
    return with_weights(model, load_checkpoint(path)[0]).requires_grad_(False)


def _settings(path: Path, section: str, kind: Any) -> Any:
    return restored(kind, read_header(path)["settings"][section])
