"""Where tensors live and at what precision they are computed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

from cropcap.core.errors import CropcapError


@cache
def pick_device() -> torch.device:
    """The device that `CROPCAP_DEVICE` names. By default this process's GPU, else the CPU."""
    devices = {"cpu": torch.device("cpu")}
    if accelerator := torch.accelerator.current_accelerator(check_available=True):
        cards = [torch.device(accelerator.type, i) for i in range(torch.accelerator.device_count())]
        own = cards[int(os.environ.get("LOCAL_RANK", 0)) % len(cards)]
        devices = {accelerator.type: own} | {str(card): card for card in cards} | devices
    name = os.environ.get("CROPCAP_DEVICE") or next(iter(devices))
    if name not in devices:
        raise CropcapError(f"CROPCAP_DEVICE cannot be {name!r}. This machine has: {', '.join(devices)}.")
    return devices[name]


def sent_to(device: torch.device, tensor: Tensor) -> Tensor:
    """Copy from the CPU without waiting for the device. MPS has to wait, or it may read freed memory."""
    return tensor.to(device, non_blocking=device.type not in ("cpu", "mps"))


def batch_size(on_cpu: int, on_gpu: int) -> int:
    """A CPU is fastest on what fits its caches, and a GPU on as much as keeps it busy."""
    return on_cpu if pick_device().type == "cpu" else on_gpu


@contextmanager
def one_thread() -> Iterator[None]:
    """For small operations beside other work: each would wait for threads that have no core to run on."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def repeatable() -> Iterator[None]:
    """The block draws the same random numbers every time, and the caller's are left as they were."""
    device = pick_device()
    with torch.random.fork_rng([] if device.type == "cpu" else [device.index], device_type=device.type):
        torch.manual_seed(0)
        yield


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    """bfloat16 where the hardware has it. It has float32's range, so no loss scaling is needed."""
    if enabled and has_fast_bfloat16(device):
        return torch.autocast(device.type, torch.bfloat16)
    return torch.autocast("cpu", enabled=False)


def full_precision(device: torch.device) -> torch.autocast:
    """Leave `mixed_precision` for a block."""
    return torch.autocast(device.type if has_fast_bfloat16(device) else "cpu", enabled=False)


def can_stop_early(finished: Tensor, may_wait: bool = False) -> bool:
    """Whether a batched loop may end. Asking stalls an accelerator, so there it needs `may_wait`."""
    return (may_wait or finished.device.type == "cpu") and bool(finished.all())


def rows_worth_computing(needed: Tensor) -> Tensor:
    """Rising indices that include every needed row. Only the CPU can skip the rest without stalling."""
    if needed.device.type != "cpu":
        return torch.arange(len(needed), device=needed.device)
    if not torch.is_autocast_enabled("cpu"):
        return needed.nonzero()[:, 0]
    # In bfloat16 it compiles a kernel for each new shape, so spare rows round the count to one that recurs.
    count = int(needed.sum())
    spare = -count % 2 ** max(3, count.bit_length() - 4)
    return (needed | ((~needed).cumsum(0) <= spare)).nonzero()[:, 0]
