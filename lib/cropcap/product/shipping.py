"""Training the models that the package ships, and copying them into it."""

import shutil
from pathlib import Path

from cropcap.core.checkpoints import checkpoint_path, load_checkpoint, save_checkpoint
from cropcap.core.locations import SHIPPED_RUN
from cropcap.experiments.captioning.cider_stages import improved_captioner
from cropcap.experiments.captioning.stages import fitted_rehearsal
from cropcap.experiments.cropping.forecast_stages import trained_forecast_agent, trained_forecaster
from cropcap.experiments.feedback.matcher_stages import trained_matcher
from cropcap.runs import Run
from cropcap.settings import CROP_METHODS

CROPPING_STAGES = sorted({stage for stages in CROP_METHODS.values() for stage in stages})
CAPTIONING_STAGES = ["captioner", "matcher", "rehearsal"]  # stored as float16, to fit


def train_cropper(run: Run) -> None:
    trained_forecaster(run, fast=True)
    trained_forecast_agent(run)


def train_captioner(run: Run) -> None:
    improved_captioner(run)
    fitted_rehearsal(run, run.profile.improved_captioner)
    trained_matcher(run)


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
