"""Pretrained weights: which revision, whether the cached copy is whole, and what to do without a network."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

import huggingface_hub as hub  # its parts load on first use, and a recorded backbone needs none
import torch
from huggingface_hub import constants

from cropcap.core.errors import CropcapError


class Pin(NamedTuple):
    revision: str
    sha256: str  # of the weights


CLIP = "timm/vit_base_patch32_clip_224.openai"
# What the shipped heads and the demo were trained on.
PINS = {
    "timm/vit_small_patch14_dinov2.lvd142m": Pin(
        "4610ca143709d58a633b6397a74412c2c3842454",
        "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    ),
    "timm/mobilenetv3_small_100.lamb_in1k": Pin(
        "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
        "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
    ),
    "timm/resnet18.a1_in1k": Pin(
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "sentence-transformers/all-MiniLM-L6-v2": Pin(
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    ),
    CLIP: Pin(
        "a6f597a30f7b82c51704746581f9a4e41421e878",
        "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31",
    ),
    "google/flan-t5-base": Pin(
        "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
        "1dfb70afdcedceb9f9fae2f9b68e004ad934361fb35b9b2bd50b45ea90790fc8",
    ),
    "google/owlvit-base-patch32": Pin(
        "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
        "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b",
    ),
}
_WEIGHTS = ("model.safetensors", "open_clip_model.safetensors", "pytorch_model.bin")


def revision_of(repository: str) -> str:
    return PINS[repository].revision if repository in PINS else "main"


def cached_weights(repository: str) -> Path | None:
    """The weights in the hub's cache, beside their other files. Only damage makes this use the network."""
    pin = PINS.get(repository)
    for revision in (revision_of(repository), "main"):
        for name in _WEIGHTS:
            if not isinstance(found := hub.try_to_load_from_cache(repository, name, revision=revision), str):
                continue
            weights = Path(found)
            # An earlier release cached "main". Its revision may differ from ours while its weights do not.
            if pin and revision == "main" and (_hub_hash(weights) or _hash(weights)) != pin.sha256:
                continue
            _mend(repository, weights, pin.sha256 if pin else _hub_hash(weights))
            for file in weights.parent.iterdir():
                if file.suffix in (".json", ".txt", ".model"):
                    _mend(repository, file, _hub_hash(file))
            return weights
    return None


def fetched_weights(repository: str, name: str) -> Path:
    """From the cache, or else from the hub."""
    if weights := cached_weights(repository):
        return weights
    try:
        return Path(hub.hf_hub_download(repository, name, revision=revision_of(repository)))
    except Exception as error:  # each release of the hub's client raises other kinds
        raise CropcapError(f"Cannot download {repository}: {error}\n{from_the_hub(repository)}") from error


def drop_if_damaged(url: str) -> None:
    """torchvision checks a file against the hash in its name only while downloading it."""
    file = _torchvision_folder() / url.rpartition("/")[2]
    if file.exists() and not _hash(file).startswith(file.stem.rpartition("-")[2]):
        file.unlink()


def from_the_hub(repository: str) -> str:
    folder = "models--" + repository.replace("/", "--")
    command = f"hf download {repository} --revision {revision_of(repository)} --cache-dir models"
    return (
        f"It downloads on first use. Without a network, run `{command}` "
        f"on another machine, and copy models/{folder} into {constants.HF_HUB_CACHE} here."
    )


def from_torchvision(url: str) -> str:
    folder = _torchvision_folder()
    return f"It downloads on first use. Without a network, get {url} elsewhere, and put it in {folder}."


def _torchvision_folder() -> Path:
    return Path(torch.hub.get_dir(), "checkpoints")


def _mend(repository: str, file: Path, expected: str | None) -> None:
    def whole() -> bool:
        return not expected or (file.exists() and _hash(file, as_git=len(expected) == 40) == expected)

    if whole():
        return
    try:
        hub.hf_hub_download(repository, file.name, revision=file.parent.name, force_download=True)
        if not whole():
            raise ValueError("the new copy is damaged too")
    except Exception as error:  # each release of the hub's client raises other kinds
        raise CropcapError(
            f"{file} is damaged, and fetching it again failed: {error}\n{from_the_hub(repository)}"
        ) from error


def _hub_hash(file: Path) -> str | None:
    """The hub links each name to a file that is called by its hash, unless the disk has no links."""
    name = file.resolve().name
    return name if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", name) else None


def _hash(path: Path, as_git: bool = False) -> str:
    digest = hashlib.sha1(b"blob %d\0" % path.stat().st_size) if as_git else hashlib.sha256()
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest()
