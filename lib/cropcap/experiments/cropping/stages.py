"""The trained cropping models of a run. Each call loads a matching checkpoint, or trains one."""

from dataclasses import replace

import torch

from cropcap.core.devices import pick_device
from cropcap.core.fingerprints import fingerprint, seed_from
from cropcap.cropping.a2c import train_agent
from cropcap.cropping.agent import Agent
from cropcap.cropping.distil import distil, random_windows
from cropcap.cropping.readers import MapReader, PixelReader
from cropcap.cropping.scorer import Score, Scorer, score_views
from cropcap.cropping.vfn import train_vfn
from cropcap.data.examples import photos_of
from cropcap.data.features import feature_maps
from cropcap.data.photos import Photo
from cropcap.experiments.sources import cropped_photos, finished_photos
from cropcap.runs import Run, Trained
from cropcap.settings import AgentSettings


def pixel_reader(run: Run, width: int) -> PixelReader:
    settings = run.profile.vfn
    return PixelReader(settings.backbone, width, settings.bins, settings.tune_backbone)


def map_reader(run: Run, width: int) -> MapReader:
    spec = run.profile.distil.backbone
    return MapReader(spec, feature_maps(unlabelled_photos(run)[1], spec).shape[-1], width)


def unlabelled_photos(run: Run) -> tuple[list[Photo], list[Photo]]:
    """Training and validation photos of the kind that need cropping. Their boxes are not used."""
    data = cropped_photos(run)
    return photos_of(data.train), photos_of(data.validation)


def untrained_vfn(run: Run) -> Scorer:
    torch.manual_seed(seed_from(run.profile.seed, "untrained"))
    return Scorer(pixel_reader(run, run.profile.vfn.width)).to(pick_device()).eval()


def pixel_vfn(run: Run) -> Trained[Scorer]:
    settings, data = run.profile.vfn, finished_photos(run)
    train, validation = photos_of(data.train), photos_of(data.validation)
    return run.load_or_train(
        "vfn",
        notebook="01",
        code=pixel_vfn,
        settings={"vfn": settings},
        data=[train, validation],
        build=lambda: Scorer(pixel_reader(run, settings.width)),
        train=lambda scorer, job: train_vfn(scorer, train, validation, settings, job),
    )


def map_vfn(run: Run) -> Trained[Scorer]:
    settings, teacher = run.profile.distil, pixel_vfn(run)
    train, validation = unlabelled_photos(run)
    return run.load_or_train(
        "vfn_on_map",
        notebook="01",
        code=map_vfn,
        settings={"distil": settings, "vfn": run.profile.vfn},
        data=[train, validation],
        upstream=[teacher],
        build=lambda: Scorer(map_reader(run, settings.width), hidden_layers=1),
        train=lambda student, job: distil(student, teacher.model, train, validation, settings, job),
    )


def reward_scorer(run: Run) -> Trained[Scorer]:
    """The scorer that rewards the agent, and that the window search it is compared with uses too."""
    return pixel_vfn(run) if run.profile.agent.observe == "pixels" else map_vfn(run)


def agent_variants(run: Run) -> dict[str, AgentSettings]:
    """The agent as published, and with one part changed at a time."""
    settings = run.profile.agent
    return {
        "a2rl": settings,
        "a2rl_without_lstm": replace(settings, recurrent=False),
        "a2rl_without_aspect_penalty": replace(settings, reward=replace(settings.reward, aspect_penalty=0.0)),
        "a2rl_without_critic": replace(settings, critic=False),
        "a2rl_without_entropy": replace(settings, entropy_weight=0.0, early_entropy=0.0),
        "a2rl_wider_bounds": replace(settings, reward=replace(settings.reward, min_aspect=0.2)),
    }


def trained_agent(run: Run, variant: str = "a2rl") -> Trained[Agent]:
    settings, scorer = agent_variants(run)[variant], reward_scorer(run)
    train, validation = unlabelled_photos(run)
    reader = pixel_reader if settings.observe == "pixels" else map_reader
    return run.load_or_train(
        variant,
        notebook="02",
        code=trained_agent,
        settings={"agent": settings, "backbone": scorer.model.reader.spec},
        data=[train, validation],
        upstream=[scorer],
        build=lambda: Agent(reader(run, settings.features), settings.width, settings.recurrent),
        train=lambda agent, job: train_agent(agent, scorer.model, train, validation, settings, job),
    )


def agent_rewarded_by(run: Run, score: Score, settings: AgentSettings) -> Trained[Agent]:
    """An agent for a scorer of one's own. It is trained again when that gives sample windows other scores."""
    (train, validation), spec = unlabelled_photos(run), run.profile.distil.backbone
    samples = score_views(score, feature_maps(validation, spec), random_windows(validation, 64))
    return run.load_or_train(
        "own_reward",
        notebook="02",
        code=agent_rewarded_by,
        settings={"own agent": settings, "backbone": spec, "scores": fingerprint(samples.float())},
        data=[train, validation],
        build=lambda: Agent(map_reader(run, settings.features), settings.width, settings.recurrent),
        train=lambda agent, job: train_agent(agent, score, train, validation, settings, job),
    )
