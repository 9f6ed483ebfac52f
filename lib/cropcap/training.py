"""The one training loop: every trainer gives it a loss and gets stepping, logging, saving and resuming."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor, nn

from cropcap.core.checkpoints import load_learned_state
from cropcap.core.devices import mixed_precision, pick_device
from cropcap.core.errors import CropcapError
from cropcap.core.fingerprints import seed_from
from cropcap.core.processes import from_each, kept_in_step, own_share, process_count, process_index
from cropcap.core.progress import progress
from cropcap.core.training_state import Curve, TrainingState
from cropcap.settings import Schedule

Logs = dict[str, Tensor]  # scalars; "loss" is the one minimised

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
    batch: int  # this process's share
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
        return {name: value if name == "loss" else value.detach() for name, value in self.loss(step).items()}


def fit(
    model: nn.Module,
    loss: Callable[[Step], Logs],
    schedule: Schedule,
    job: Job,
    validate: Callable[[], float] | None = None,
    bfloat16: bool = True,
    carried: nn.Module | None = None,
) -> Curve:
    """Train `model` in place. With `validate`, keep the weights for which it returned the most.

    Each step seeds itself, so a resumed run draws what an unbroken one would have. What a process carries
    from one step to the next belongs in the buffers of `carried`, which are saved with the weights.
    """
    device, batch = pick_device(), own_share(schedule.batch)
    objective = kept_in_step(_Objective(model, loss))
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = _optimizer(parameters, schedule)
    state = TrainingState(model, optimizer, carried or nn.Module())
    if job.resume_path:
        state.resume(job.resume_path)
    checks = _spread(schedule.checks, schedule.steps)
    points = _spread(CURVE_POINTS, schedule.steps) | checks

    recent: dict[str, list[Tensor]] = defaultdict(list)
    model.train()
    for number in progress(range(state.steps_done, schedule.steps), job.name):
        turn = number * process_count() + process_index()
        torch.manual_seed(seed_from(job.seed, "step", turn))
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(schedule, number)
        logs = _update(objective, Step(number, turn * batch, batch, job.seed), optimizer, device, bfloat16)
        for name, value in logs.items():
            recent[name].append(value.detach())

        if number + 1 in points:  # the only moments at which the host waits for the device
            state.curve.append({"step": number + 1} | _means(recent))
            recent.clear()
            if not math.isfinite(state.curve[-1]["loss"]):
                raise CropcapError(f"{job.name} diverged by step {number + 1}. Lower its learning rate.")
        if number + 1 in checks:
            if validate:
                state.keep_if_best(validate)
            if job.resume_path:
                state.save(job.resume_path)

    if state.best:
        load_learned_state(model, state.best)
    model.eval()
    return state.curve


def _update(
    objective: nn.Module, step: Step, optimizer: torch.optim.Optimizer, device: torch.device, bfloat16: bool
) -> Logs:
    with mixed_precision(device, bfloat16):
        logs = objective(step)
    logs["loss"].backward()
    nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], MAX_GRADIENT_NORM)
    optimizer.step()
    optimizer.zero_grad()
    return logs


def _means(recent: dict[str, list[Tensor]]) -> dict[str, float]:
    """Over the steps and the processes."""
    each = from_each({name: torch.stack(values).float().mean().item() for name, values in recent.items()})
    return {name: sum(point[name] for point in each) / len(each) for name in recent}


def check_shape(values: Tensor, shape: torch.Size, rule: str) -> None:
    """For what a user's function returns, where broadcasting would hide a mistake."""
    found = list(values.shape) if isinstance(values, Tensor) else type(values).__name__
    if found != list(shape):
        raise CropcapError(f"{rule}: here a tensor of {list(shape)}, not {found}.")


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
