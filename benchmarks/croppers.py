"""Cropping: the shared map against the papers' pass per window, and the product against its backbone."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch
from inputs import Inputs
from timing import Race

from cropcap import Cropper
from cropcap.core.devices import mixed_precision, pick_device
from cropcap.cropping.a2c import train_agent
from cropcap.cropping.agent import Agent
from cropcap.cropping.environment import STOP
from cropcap.cropping.episodes import whole_episodes
from cropcap.cropping.readers import MapReader, PixelReader
from cropcap.cropping.scorer import Scorer
from cropcap.cropping.windows import sliding_windows
from cropcap.data.features import compute_maps
from cropcap.data.photos import identify, load_pixels
from cropcap.product.batches import in_batches, padded_maps
from cropcap.product.inputs import find_photos
from cropcap.profiles import LAPTOP
from cropcap.settings import BackboneSpec, Schedule
from cropcap.training import Job

SPEC, STEPS = LAPTOP.forecast.backbone, 14


def one_photo(inputs: Inputs) -> Iterator[Race]:
    """From the file to a box. Untrained heads cost what trained ones do."""
    path, spec = inputs.small[0], inputs.backbone(replace(SPEC, taps=1))
    device, photos = pick_device(), [identify(path)]
    on_map, on_pixels = _agent(MapReader(spec, 384, 128)), _agent(_pixel_reader(spec))
    scorer, cropper = Scorer(on_pixels.reader).to(device), Cropper(run=inputs.run)

    @torch.no_grad()
    def episode(agent: Agent) -> None:
        if agent is on_map:
            rollout = whole_episodes(agent, compute_maps(load_pixels(photos, spec.size), spec), STEPS)
        else:
            with mixed_precision(device):
                rollout = whole_episodes(agent, load_pixels(photos, 2 * spec.size).to(device), STEPS)
        assert rollout.steps.item() == STEPS

    @torch.no_grad()
    def search() -> None:
        pixels = load_pixels(photos, 2 * spec.size).to(device)
        with mixed_precision(device):
            torch.cat(
                [scorer(pixels, part[None].to(device)) for part in sliding_windows()[::5].split(5)], 1
            ).argmax()

    yield Race(
        "Crop a photo with the agent, 14 steps",
        "a backbone pass per step",
        lambda: episode(on_map),
        lambda: episode(on_pixels),
        10,
    )
    yield Race(
        "Crop a photo, best method",
        "VFN, a pass for each of 125 windows",
        lambda: cropper.crop(path),
        search,
        50,
        (1, 1 / 5),  # every fifth window
    )


def training(inputs: Inputs) -> Iterator[Race]:
    """Both ways run the same trainer at batch 32, on DINOv2-small at 84 px, with the maps cached."""
    spec, photos = inputs.backbone(replace(SPEC, size=84, taps=1)), inputs.originals

    def train(reader: MapReader | PixelReader, updates: int) -> None:
        settings = replace(
            LAPTOP.agent, train=Schedule(updates, 32, 1e-9, checks=1), max_steps=LAPTOP.agent.unroll
        )
        train_agent(_agent(reader), Scorer(reader).to(pick_device()), photos, photos[:1], settings, Job())

    on_map, on_pixels = MapReader(spec, 384, 128), _pixel_reader(spec)
    yield Race(
        "An A2-RL update, 32 x 10 steps",
        "passes for the agent and the reward",
        lambda: train(on_map, 100),
        lambda: train(on_pixels, 1),
        100,
        (100, 1),
    )


def folders(inputs: Inputs) -> Iterator[Race]:
    best, small = Cropper(run=inputs.run), inputs.few
    yield Race(
        "`crop`, 1 MP JPEGs",
        "decoding and the backbone alone",
        lambda: list(best.crop_all(small)),
        lambda: backbone_alone(small, inputs.backbone(SPEC)),
        1 / 1.2,
        (len(small), len(small)),
    )


@torch.inference_mode()
def backbone_alone(paths: list[Path], spec: BackboneSpec) -> None:
    list(in_batches(find_photos(paths), spec.size, lambda seen: list(padded_maps(seen, spec))[: len(seen)]))


def _pixel_reader(spec: BackboneSpec) -> PixelReader:
    """As the papers read windows: a pass for each, with nothing remembered."""
    return PixelReader(replace(LAPTOP.vfn, backbone=spec), 128, remembers=False)


def _agent(reader: MapReader | PixelReader) -> Agent:
    """One that only widens its window, so that every episode runs its full length."""
    agent = Agent(reader, LAPTOP.agent)
    agent.actor.bias.data[STOP - 1] = 100
    return agent.to(pick_device()).eval()
