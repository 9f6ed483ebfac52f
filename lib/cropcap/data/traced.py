"""A backbone's pass, recorded in the cache: importing timm to build it doubles the wait for one photo."""

import io
import threading
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import torch
from torch import Tensor

from cropcap.core.devices import has_fast_bfloat16, mixed_precision, pick_device
from cropcap.core.files import atomic
from cropcap.core.fingerprints import code_fingerprint, fingerprint
from cropcap.core.locations import cache_folder
from cropcap.core.model_hub import CLIP, PINS
from cropcap.data.backbones import Backbone
from cropcap.data.cache_space import claim, make_room
from cropcap.data.features import compute_maps, maps_by
from cropcap.settings import BackboneSpec

SMALL = 200  # pixels; a network that looks at fewer gains nothing from bfloat16
_opening = threading.Lock()


def quick_maps(pixels: Tensor, spec: BackboneSpec, grid: int | None = None) -> Tensor:
    """As `compute_maps`. Only pinned weights are recorded, since others may change under their name."""
    pin = PINS.get(CLIP if spec.name == "clip" else f"timm/{spec.name}")
    if pick_device().type != "cpu" or not (pin and spec.pretrained):
        return compute_maps(pixels, spec, grid)
    with _opening:
        network = _recorded(spec, len(pixels), pin.sha256)
    with torch.jit.optimized_execution(False):  # or later passes would round unlike the first
        return maps_by(network, pixels, grid, spec.size >= SMALL)


@lru_cache(maxsize=3)
def _recorded(spec: BackboneSpec, batch: int, weights: str) -> Callable[[Tensor], Tensor]:
    made_by = [
        code_fingerprint(Backbone),
        torch.__version__,
        version("timm"),
        has_fast_bfloat16(pick_device()),
    ]
    folder = cache_folder() / "rows" / f"recorded-backbones-{fingerprint([spec, batch, weights, made_by])}"
    with warnings.catch_warnings():
        # TorchScript is deprecated, but loading what torch.export saves is as slow as importing timm.
        warnings.simplefilter("ignore")
        for file in folder.glob("*.shard"):
            with suppress(OSError, RuntimeError):
                if file == _named(folder, file.read_bytes()):
                    claim([file])
                    return torch.jit.load(file)
                file.unlink()
        network = _traced(spec, batch)
        with suppress(OSError):  # a cache that cannot be written costs only time
            torch.jit.save(network, content := io.BytesIO())
            make_room(content.tell())
            folder.mkdir(0o700, parents=True, exist_ok=True)
            with atomic(_named(folder, content.getvalue())) as scratch:
                scratch.write_bytes(content.getvalue())
    return network


def _traced(spec: BackboneSpec, batch: int) -> torch.jit.ScriptModule:
    with torch.inference_mode(False), torch.no_grad():
        backbone, example = Backbone(spec), torch.zeros(batch, spec.size, spec.size, 3).permute(0, 3, 1, 2)
        with mixed_precision(pick_device(), spec.size >= SMALL):
            traced = torch.jit.trace(backbone, example, check_trace=False)
        return torch.jit.freeze(traced)  # which also folds the batch norms


def _named(folder: Path, content: bytes) -> Path:
    """By its length and CRC, so that damage shows."""
    return folder / f"{len(content):016x}-{zlib.crc32(content):016x}.shard"
