"""Opening a trained captioner from its checkpoints alone: the one in the package, or a run folder's."""

from pathlib import Path

import torch

from cropcap.captioning.confidence import Confidence
from cropcap.captioning.grounded import architecture_for
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.phrases import Phrase
from cropcap.captioning.rehearsal import Rehearsal
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.core.checkpoints import checkpoint_path, load_checkpoint, restored, save_checkpoint, with_weights
from cropcap.core.errors import CropcapError
from cropcap.data import clip
from cropcap.feedback.remembering import Example, Memories
from cropcap.settings import CaptionerSettings

STAGES = ("taught_captioner", "captioner", "phrase_captioner")  # the first that a run has is its captioner


def open_captioner(run: Path) -> PhraseCaptioner:
    paths = [path for stage in STAGES if (path := checkpoint_path(run, stage)).exists()]
    if not paths:
        raise CropcapError(
            f"{run} has no trained captioner. Make one with: cropcap train captioner --out {run}"
        )
    tensors, header = load_checkpoint(paths[0])
    if header.get("has_memories") and not (memories := checkpoint_path(run, "memories")).exists():
        raise CropcapError(f"{memories} is missing, and it has what was taught. Restore it, or teach again.")
    settings = restored(CaptionerSettings, header["settings"]["captioner"])
    channels = tensors["attention.project.0.weight"].shape[1]
    with torch.random.fork_rng(devices=[]):  # building a model draws numbers that the caller may count on
        model = architecture_for(settings)(Vocabulary(header["settings"]["vocabulary"]), channels, settings)
    return with_weights(model, tensors)


def open_confidence(run: Path) -> Confidence | None:
    if not (path := checkpoint_path(run, "confidence")).exists():
        return None
    with torch.random.fork_rng(devices=[]):
        return with_weights(Confidence(), load_checkpoint(path)[0])


def open_rehearsal(run: Path) -> Rehearsal:
    if not (path := checkpoint_path(run, "rehearsal")).exists():
        raise CropcapError(f"{path} is missing. Make it with: cropcap train captioner --out {run}")
    tensors = load_checkpoint(path)[0]
    return with_weights(Rehearsal(len(tensors["centres"]), len(tensors["spread"])), tensors)


def save_memories(run: Path, memories: Memories) -> None:
    leans = torch.stack([*memories.leans.values()]) if memories.leans else torch.zeros(0, clip.WIDTH)
    tensors = {"centre": memories.centre, "photos": memories.photos, "leans": leans}
    header = {"stage": "memories", "examples": memories.examples, "swaps": list(memories.leans)}
    save_checkpoint(checkpoint_path(run, "memories"), tensors, header)


def open_memories(run: Path) -> Memories | None:
    if not (path := checkpoint_path(run, "memories")).exists():
        return None
    tensors, header = load_checkpoint(path)
    examples = [
        Example(
            tuple(Phrase(label, tuple(words)) for label, words in caption),
            tuple((tuple(wrong), tuple(right)) for wrong, right in swaps),
        )
        for caption, swaps in header["examples"]
    ]
    swaps = [(tuple(wrong), tuple(right)) for wrong, right in header["swaps"]]
    return Memories(
        tensors["centre"], tensors["photos"], examples, dict(zip(swaps, tensors["leans"], strict=True))
    )
