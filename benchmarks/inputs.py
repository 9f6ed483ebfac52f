"""What the benchmarks run on: generated photos, and the shipped models."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from cropcap.core.checkpoints import load_checkpoint, save_checkpoint
from cropcap.core.devices import batch_size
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
    medium: list[Path]  # 12 MP
    large: list[Path]  # 24 MP
    run: Path
    pretrained: bool
    scratch: Path

    @property
    def few(self) -> list[Path]:
        """For the large backbones: a batch on the CPU, and enough to keep a GPU busy."""
        return self.small[: batch_size(16, 64)]

    def backbone(self, spec: BackboneSpec) -> BackboneSpec:
        return replace(spec, pretrained=self.pretrained)


def write_inputs(folder: Path, offline: bool) -> Inputs:
    """Offline, the photos are drawn scenes and the backbones are random. They cost the same to run."""
    originals = photos_of(finished_scenes(24).all)[:4] if offline else sample_photos()
    return Inputs(
        originals,
        _enlarged(originals, folder, (1224, 816), 256),
        _enlarged(originals, folder, (4000, 3000), 32),
        _enlarged(originals, folder, (6000, 4000), 8),
        _with_random_backbones(folder / "run") if offline else SHIPPED_RUN,
        pretrained=not offline,
        scratch=folder,
    )


def _enlarged(photos: list[Photo], folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    grain = np.random.default_rng(0).normal(0, GRAIN, (size[1], size[0], 1)).astype(np.int16)
    paths = [folder / str(size[0]) / f"{i:03}.jpg" for i in range(count)]
    paths[0].parent.mkdir()
    for path, photo in zip(paths, photos, strict=False):
        pixels = np.asarray(Image.open(photo.path).convert("RGB").resize(size)) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=90)
    for path, earlier in zip(paths[len(photos) :], paths, strict=False):
        shutil.copy(earlier, path)
    return paths


def _with_random_backbones(run: Path) -> Path:
    for path in SHIPPED_RUN.glob("checkpoints/*"):
        tensors, header = load_checkpoint(path)
        header = json.loads(json.dumps(header).replace('"pretrained": true', '"pretrained": false'))
        save_checkpoint(run / path.relative_to(SHIPPED_RUN), tensors, header)
    return run
