"""What the benchmarks run on: generated photos, and the shipped models."""

import json
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

from cropcap.core.checkpoints import load_checkpoint, save_checkpoint
from cropcap.core.locations import SHIPPED_RUN
from cropcap.data.demo import finished_scenes, sample_photos
from cropcap.data.examples import photos_of
from cropcap.data.photos import Photo
from cropcap.settings import BackboneSpec

GRAIN = 3  # grey levels; an enlarged photo without it would decode unrealistically fast


@dataclass(frozen=True)
class Inputs:
    originals: list[Photo]
    small: list[Path]  # 1 MP
    large: list[Path]  # 24 MP
    run: Path
    pretrained: bool

    def backbone(self, spec: BackboneSpec) -> BackboneSpec:
        return replace(spec, pretrained=self.pretrained)


def write_inputs(folder: Path, offline: bool) -> Inputs:
    """Offline, the photos are drawn scenes and the backbones are random. They cost the same to run."""
    originals = photos_of(finished_scenes(24).all)[:4] if offline else sample_photos()
    return Inputs(
        originals,
        _enlarged(originals, folder, (1224, 816), 64),
        _enlarged(originals, folder, (6000, 4000), 8),
        _with_random_backbones(folder / "run") if offline else SHIPPED_RUN,
        pretrained=not offline,
    )


def _enlarged(photos: list[Photo], folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    grain = np.random.default_rng(0).normal(0, GRAIN, (size[1], size[0], 1)).astype(np.int16)
    paths = [folder / f"{size[0]}-{i}.jpg" for i in range(count)]
    for path, photo in zip(paths, cycle(photos)):
        pixels = np.asarray(Image.open(photo.path).convert("RGB").resize(size)) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=90)
    return paths


def _with_random_backbones(run: Path) -> Path:
    for path in SHIPPED_RUN.glob("checkpoints/*"):
        tensors, header = load_checkpoint(path)
        header = json.loads(json.dumps(header).replace('"pretrained": true', '"pretrained": false'))
        save_checkpoint(run / path.relative_to(SHIPPED_RUN), tensors, header)
    return run
