"""The checkpoint format: one safetensors file with a versioned JSON header. See docs/runs.md."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor, nn

from cropcap.core.devices import pick_device
from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic
from cropcap.core.fingerprints import fingerprint

FORMAT_VERSION = 1


def save_checkpoint(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    header = {"format": FORMAT_VERSION} | header | {"checksum": fingerprint(tensors)}
    with atomic(path) as scratch:
        scratch.write_bytes(save(tensors, {"cropcap": json.dumps(header)}))


def read_header(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["cropcap"])
        is_newer = header["format"] > FORMAT_VERSION
    except (SafetensorError, KeyError, ValueError) as error:
        raise _damaged(path, str(error)) from error
    if is_newer:
        raise CropcapError(
            f"{path} has format {header['format']}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade cropcap."
        )
    return header


def load_checkpoint(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    header = read_header(path)
    tensors = load(path.read_bytes())  # not mapped, or Windows would refuse to replace the file
    # Without a checksum, `weights` is one, unless the tensors were rounded for the package afterwards.
    rounded = any(tensor.dtype == torch.float16 for tensor in tensors.values())
    expected = header.get("checksum", None if rounded else header.get("weights"))
    if expected and expected != fingerprint(tensors):
        raise _damaged(path, "its weights are not the ones that were saved")
    return tensors, header


def _damaged(path: Path, cause: str) -> CropcapError:
    return CropcapError(
        f"{path} is damaged or is not a cropcap checkpoint ({cause}). "
        "Restore it, or move it away to train anew."
    )


def learned_state(model: nn.Module) -> dict[str, Tensor]:
    """A copy of the model's weights, without frozen backbones: those are loaded by name."""
    frozen = tuple(f"{name}." for name, module in model.named_modules() if getattr(module, "frozen", False))
    return {name: t.clone() for name, t in model.state_dict().items() if not name.startswith(frozen)}


def load_learned_state(model: nn.Module, state: dict[str, Tensor]) -> None:
    if missing := learned_state(model).keys() - state.keys():
        raise CropcapError(f"The checkpoint lacks weights that the model needs: {sorted(missing)}")
    model.load_state_dict(model.state_dict() | state)


Model = TypeVar("Model", bound=nn.Module)


def checkpoint_path(run: Path, stage: str) -> Path:
    return run / "checkpoints" / f"{stage}.safetensors"


def store_stage(run: Path, stage: str, model: nn.Module, header: dict[str, Any]) -> None:
    path, tensors = checkpoint_path(run, stage), learned_state(model)
    if path.exists():  # hours of training should not be lost to a changed setting, and it may be damaged
        content = path.read_bytes()
        kept = path.parent / "superseded" / f"{stage}.{hashlib.sha256(content).hexdigest()[:16]}{path.suffix}"
        with atomic(kept) as scratch:
            scratch.write_bytes(content)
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
