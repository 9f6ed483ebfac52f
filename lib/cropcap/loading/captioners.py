"""Opening a trained captioner from its checkpoint alone: the one in the package, or a run folder's."""

from pathlib import Path

import torch

from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.rehearsal import Rehearsal
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.core.checkpoints import checkpoint_path, load_checkpoint, restored, with_weights
from cropcap.core.errors import CropcapError
from cropcap.settings import CaptionerSettings

STAGES = ("taught_captioner", "captioner", "phrase_captioner")  # the first that a run has is its captioner


def open_captioner(run: Path) -> PhraseCaptioner:
    paths = [path for stage in STAGES if (path := checkpoint_path(run, stage)).exists()]
    if not paths:
        raise CropcapError(
            f"{run} has no trained captioner. Make one with: cropcap train captioner --out {run}"
        )
    tensors, header = load_checkpoint(paths[0])
    settings = restored(CaptionerSettings, header["settings"]["captioner"])
    channels = tensors["attention.project.0.weight"].shape[1]
    with torch.random.fork_rng(devices=[]):  # building a model draws numbers that the caller may count on
        model = PhraseCaptioner(Vocabulary(header["settings"]["vocabulary"]), channels, settings)
    return with_weights(model, tensors)


def open_rehearsal(run: Path) -> Rehearsal:
    if not (path := checkpoint_path(run, "rehearsal")).exists():
        raise CropcapError(f"{path} is missing. Make it with: cropcap train captioner --out {run}")
    tensors = load_checkpoint(path)[0]
    return with_weights(Rehearsal(len(tensors["centres"]), len(tensors["spread"])), tensors)
