"""What to tell someone whose machine cannot download a pretrained model."""

from pathlib import Path

import torch
from huggingface_hub import constants


def from_the_hub(repository: str) -> str:
    folder = "models--" + repository.replace("/", "--")
    return (
        f"It downloads on first use. Without a network, run `hf download {repository} --cache-dir models` "
        f"on another machine, and copy models/{folder} into {constants.HF_HUB_CACHE} here."
    )


def from_torchvision(url: str) -> str:
    folder = Path(torch.hub.get_dir(), "checkpoints")
    return f"It downloads on first use. Without a network, get {url} elsewhere, and put it in {folder}."
