"""All that a training loop has reached so far, and the file from which it resumes."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cropcap.core.checkpoints import learned_state, load_checkpoint, load_learned_state, save_checkpoint
from cropcap.core.errors import CropcapError
from cropcap.core.processes import from_each, on_main, process_count, process_index

Curve = list[dict[str, float]]  # mean logs over each stretch of steps


@dataclass
class TrainingState:
    model: nn.Module
    optimizer: torch.optim.Optimizer
    carried: nn.Module  # differs from one process to the next
    curve: Curve = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    @property
    def steps_done(self) -> int:
        return int(self.curve[-1]["step"]) if self.curve else 0

    def keep_if_best(self, validate: Callable[[], float]) -> None:
        record = max(point.get("validation", -math.inf) for point in self.curve)
        self.model.eval()
        with torch.no_grad():
            self.curve[-1]["validation"] = on_main(validate)
        self.model.train()
        if self.curve[-1]["validation"] >= record:
            self.best = learned_state(self.model)

    def save(self, path: Path) -> None:
        carried = from_each({name: value.cpu() for name, value in self.carried.state_dict().items()})

        def write() -> None:
            groups = {"model": learned_state(self.model), "best": self.best}
            groups |= {_carried_by(process): state for process, state in enumerate(carried)}
            groups |= self.optimizer.state_dict()["state"]  # under each parameter's number
            tensors = {f"{group}/{name}": t for group, state in groups.items() for name, t in state.items()}
            save_checkpoint(path, tensors, {"curve": self.curve})

        on_main(write)

    def resume(self, path: Path) -> None:
        """With another number of processes, what they carried starts afresh and the rest goes on."""
        if not (saved := on_main(lambda: _saved(path))):
            return
        tensors, header = saved
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            group, name = key.split("/")
            groups[group][name] = tensor
        self.curve, self.best = header["curve"], groups["best"]
        load_learned_state(self.model, groups["model"])
        self.carried.load_state_dict(groups[_carried_by(process_index())], strict=False)
        moments = {int(group): state for group, state in groups.items() if group.isdigit()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})


def _carried_by(process: int) -> str:
    return f"process {process} of {process_count()}"


def _saved(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
    try:
        return load_checkpoint(path) if path.exists() else None
    except CropcapError:
        print(f"{path.name} is damaged, so this stage starts again.", flush=True)
        return None
