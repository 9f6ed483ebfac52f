"""The one training loop: every trainer gives it a loss and gets stepping, logging, saving and resuming."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor, nn

from cropcap.checkpoints import learned_state, load_checkpoint, load_learned_state, save_checkpoint
from cropcap.devices import mixed_precision, pick_device
from cropcap.errors import CropcapError
from cropcap.fingerprints import seed_from
from cropcap.progress import progress
from cropcap.settings import Schedule

Logs = dict[str, Tensor]  # scalars; "loss" is the one minimised
Curve = list[dict[str, float]]  # mean logs over each stretch of steps

CURVE_POINTS = 50
MAX_GRADIENT_NORM = 5.0


@dataclass(frozen=True)
class Job:
    """What the loop needs to know about the run around it."""

    name: str = "training"
    seed: int = 0
    resume_path: Path | None = None


@dataclass(frozen=True)
class Step:
    number: int  # from 0
    first: int  # examples that come before this batch, counting all processes
    batch: int
    seed: int

    def sample(self, examples: int) -> Tensor:
        """This step's [batch] indices, from an endless run of shuffled epochs."""
        first_epoch, offset = divmod(self.first, examples)
        epochs = range(first_epoch, (self.first + self.batch - 1) // examples + 1)
        order = torch.cat([_shuffled(examples, seed_from(self.seed, epoch)) for epoch in epochs])
        return order[offset : offset + self.batch]


@lru_cache(maxsize=4)
def _shuffled(examples: int, seed: int) -> Tensor:
    return torch.randperm(examples, generator=torch.Generator().manual_seed(seed))


class _Objective(nn.Module):
    """Gradients are averaged across processes only for work done inside a module's `forward`."""

    def __init__(self, model: nn.Module, loss: Callable[[Step], Logs]) -> None:
        super().__init__()
        self.model, self.loss = model, loss

    def forward(self, step: Step) -> Logs:
        return self.loss(step)


def fit(
    model: nn.Module,
    loss: Callable[[Step], Logs],
    schedule: Schedule,
    job: Job,
    validate: Callable[[], float] | None = None,
    bfloat16: bool = True,
) -> Curve:
    """Train `model` in place. With `validate`, keep the weights for which it returned the most.

    Each step seeds itself, so a resumed run draws what an unbroken one would have. State that lasts
    from step to step belongs in the model's buffers, where it is saved with the weights.
    """
    device = pick_device()
    sharing = DistributedDataParallelKwargs(broadcast_buffers=False, find_unused_parameters=True)
    accelerator = Accelerator(cpu=device.type == "cpu", kwargs_handlers=[sharing])
    objective = accelerator.prepare(_Objective(model, loss))
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = _optimizer(parameters, schedule)
    done, curve, best = _resume(job.resume_path, model, optimizer)
    checks = _spread(schedule.checks, schedule.steps)
    points = _spread(CURVE_POINTS, schedule.steps) | checks

    recent: dict[str, list[Tensor]] = defaultdict(list)
    model.train()
    for number in progress(range(done, schedule.steps), job.name, shown=accelerator.is_main_process):
        turn = number * accelerator.num_processes + accelerator.process_index
        torch.manual_seed(seed_from(job.seed, "step", turn))
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(schedule, number)
        with mixed_precision(device, bfloat16):
            logs = objective(Step(number, turn * schedule.batch, schedule.batch, job.seed))
        accelerator.backward(logs["loss"])
        nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
        optimizer.step()
        optimizer.zero_grad()
        for name, value in logs.items():
            recent[name].append(value.detach())

        if number + 1 in points:  # the only moments at which the host waits for the device
            point = {name: torch.stack(values).float().mean().item() for name, values in recent.items()}
            if not math.isfinite(point["loss"]):
                raise CropcapError(f"{job.name} diverged by step {number + 1}. Lower its learning rate.")
            curve.append({"step": number + 1} | point)
            recent.clear()
        if number + 1 in checks:
            if validate:
                record = max((point.get("validation", -math.inf) for point in curve), default=-math.inf)
                model.eval()
                with torch.no_grad():
                    curve[-1]["validation"] = validate()
                model.train()
                if curve[-1]["validation"] >= record:
                    best = learned_state(model)
            if job.resume_path and accelerator.is_main_process:
                _save_resume_point(job.resume_path, model, optimizer, curve, best)

    if best:
        load_learned_state(model, best)
    model.eval()
    return curve


def learning_rate(schedule: Schedule, step: int) -> float:
    if not schedule.cosine:
        return schedule.lr
    warmup = min(1, (step + 1) / (0.03 * schedule.steps))
    return schedule.lr * warmup * (1 + math.cos(math.pi * step / schedule.steps)) / 2


def _optimizer(parameters: list[nn.Parameter], schedule: Schedule) -> torch.optim.Optimizer:
    if schedule.optimizer == "rmsprop":
        return torch.optim.RMSprop(parameters, schedule.lr, eps=1e-5, weight_decay=schedule.weight_decay)
    return torch.optim.AdamW(parameters, schedule.lr, weight_decay=schedule.weight_decay, fused=True)


def _spread(count: int, steps: int) -> set[int]:
    return {math.ceil(steps * part / count) for part in range(1, count + 1)}


def _save_resume_point(
    path: Path, model: nn.Module, optimizer: torch.optim.Optimizer, curve: Curve, best: dict[str, Tensor]
) -> None:
    groups = {"model": learned_state(model), "best": best} | optimizer.state_dict()["state"]
    tensors = {f"{group}/{name}": tensor for group, state in groups.items() for name, tensor in state.items()}
    save_checkpoint(path, tensors, {"curve": curve})


def _resume(
    path: Path | None, model: nn.Module, optimizer: torch.optim.Optimizer
) -> tuple[int, Curve, dict[str, Tensor]]:
    """Steps done, the curve so far and the best weights so far."""
    if path is None or not path.exists():
        return 0, [], {}
    tensors, header = load_checkpoint(path)
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, tensor in tensors.items():
        group, name = key.split("/")
        groups[group][name] = tensor
    load_learned_state(model, groups.pop("model"))
    best = groups.pop("best", {})
    optimizer.load_state_dict(optimizer.state_dict() | {"state": {int(i): s for i, s in groups.items()}})
    return header["curve"][-1]["step"], header["curve"], best
