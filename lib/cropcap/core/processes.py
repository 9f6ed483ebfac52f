"""Several processes working as one, on one machine or many. A process on its own needs no accelerate."""

import math
import os
from collections.abc import Callable
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
from torch import distributed, nn

from cropcap.core.devices import pick_device

Value = TypeVar("Value")

PATIENCE = timedelta(days=1)  # the others wait while the main process validates, or runs the notebooks
MEETING_POINT = "CROPCAP_MEETING_POINT"  # set by `--processes`; torchrun sets an address and a port instead
LAUNCH_VARIABLES = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def process_index() -> int:
    return int(os.environ.get("RANK", 0)) if process_count() > 1 else 0


def own_share(batch: int) -> int:
    return math.ceil(batch / process_count())


def on_main(work: Callable[[], Value]) -> Value:
    """Only the main process does the work, and all get its result. So machines need not share a disk."""
    if process_count() == 1:
        return work()
    group = _join()
    result: list[Any] = [work() if process_index() == 0 else None]
    distributed.broadcast_object_list(result, 0, group)
    return result[0]


def from_each(value: Value) -> list[Value]:
    """Every process's value, in order."""
    values = [value] * process_count()
    if process_count() > 1:
        distributed.all_gather_object(values, value, _join())
    return values


def kept_in_step(module: nn.Module) -> nn.Module:
    """The module, wrapped so that every process starts from one set of weights and gets the mean gradient."""
    if process_count() == 1:
        return module
    from accelerate import Accelerator, DistributedDataParallelKwargs

    _join()
    # A backbone that is tuned may have layers beyond the one that is read.
    tuned = any(not getattr(part, "frozen", True) for part in module.modules())
    sharing = DistributedDataParallelKwargs(find_unused_parameters=tuned)
    # Without cpu=True, CPU processes would each train alone.
    return Accelerator(cpu=pick_device().type == "cpu", kwargs_handlers=[sharing]).prepare(module)


def leave() -> None:
    if _join.cache_info().currsize:
        distributed.barrier(_join())
        distributed.destroy_process_group()
        _join.cache_clear()


@cache
def _join() -> Any:
    """Meet the other processes. Returns a group for Python objects, which has no use for the GPUs."""
    if (device := pick_device()).type != "cpu":
        torch.accelerator.set_device_index(device)
    if not distributed.is_initialized():
        backend = distributed.get_default_backend_for_device(device)
        distributed.init_process_group(
            backend, os.environ.get(MEETING_POINT), PATIENCE, process_count(), process_index()
        )
    return distributed.new_group(backend="gloo", timeout=PATIENCE)
