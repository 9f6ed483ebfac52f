"""Copying a run's models and studies into the package."""

import shutil
from pathlib import Path

from cropcap.core.checkpoints import checkpoint_path, load_checkpoint, save_checkpoint
from cropcap.core.locations import SHIPPED_RUN
from cropcap.settings import CROP_METHODS, FINDERS

CROPPING_STAGES = sorted(
    {stage for stages in CROP_METHODS.values() for stage in stages} | {*FINDERS.values()}
)
CAPTIONING_STAGES = ["captioner", "confidence", "editor", "matcher", "rehearsal"]  # stored as float16, to fit


def ship(run: Path, package: Path = SHIPPED_RUN) -> None:
    """Copy whichever of the shipped checkpoints and studies the run folder has."""
    for stage in CROPPING_STAGES + CAPTIONING_STAGES:
        if checkpoint_path(run, stage).exists():
            tensors, header = load_checkpoint(checkpoint_path(run, stage))
            if stage in CAPTIONING_STAGES:
                tensors = {name: tensor.half() for name, tensor in tensors.items()}
            save_checkpoint(checkpoint_path(package, stage), tensors, header)
    (package / "studies").mkdir(parents=True, exist_ok=True)
    for study in (run / "studies").glob("*.json"):
        shutil.copyfile(study, package / "studies" / study.name)
