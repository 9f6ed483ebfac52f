"""Rebuilding a model from what its checkpoint says, with no run and no data set at hand."""

from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

from torch import Tensor, nn

from cropcap.checkpoints import load_learned_state
from cropcap.devices import pick_device

Model = TypeVar("Model", bound=nn.Module)


def checkpoint_path(run: Path, stage: str) -> Path:
    return run / "checkpoints" / f"{stage}.safetensors"


def restored(kind: Any, values: Any) -> Any:
    """Settings from a header. One that was added since takes its default."""
    if not is_dataclass(kind):
        return values
    known = {f.name: restored(f.type, values[f.name]) for f in fields(kind) if f.name in values}
    return kind(**known)  # type: ignore[operator]


def with_weights(model: Model, tensors: dict[str, Tensor]) -> Model:
    load_learned_state(model, tensors)
    return model.to(pick_device()).eval()
