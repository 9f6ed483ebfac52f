"""A model's checkpoint in a run folder: writing it, and rebuilding the model from what it says."""

import shutil
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

from torch import Tensor, nn

from cropcap.checkpoints import learned_state, load_learned_state, read_header, save_checkpoint
from cropcap.devices import pick_device
from cropcap.files import atomic
from cropcap.fingerprints import fingerprint

Model = TypeVar("Model", bound=nn.Module)


def checkpoint_path(run: Path, stage: str) -> Path:
    return run / "checkpoints" / f"{stage}.safetensors"


def store_stage(run: Path, stage: str, model: nn.Module, header: dict[str, Any]) -> None:
    path, tensors = checkpoint_path(run, stage), learned_state(model)
    if path.exists():  # hours of training should not be lost to a changed setting
        kept = path.parent / "superseded" / f"{path.stem}.{read_header(path)['weights']}{path.suffix}"
        with atomic(kept) as scratch:
            shutil.copyfile(path, scratch)
    save_checkpoint(path, tensors, {"stage": stage, "recipe": {}, "weights": fingerprint(tensors)} | header)


def restored(kind: Any, values: Any) -> Any:
    """Settings from a header. One that was added since takes its default."""
    if not is_dataclass(kind):
        return values
    known = {f.name: restored(f.type, values[f.name]) for f in fields(kind) if f.name in values}
    return kind(**known)  # type: ignore[operator]


def with_weights(model: Model, tensors: dict[str, Tensor]) -> Model:
    load_learned_state(model, tensors)
    return model.to(pick_device()).eval()
