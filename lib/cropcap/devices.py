"""Where tensors live and at what precision they are computed."""

from functools import cache

import torch
from accelerate import PartialState


@cache
def pick_device() -> torch.device:
    """CUDA, else Apple's MPS, else the CPU. `ACCELERATE_USE_CPU=true` forces the CPU."""
    # Without cpu=True, CPU processes under torchrun would each train alone.
    return PartialState(cpu=not torch.accelerator.is_available()).device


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


def can_stop_early(finished: torch.Tensor) -> bool:
    """Whether a batched loop may end. Asking would stall an accelerator, so there loops run in full."""
    return finished.device.type == "cpu" and bool(finished.all())


def rows_worth_computing(needed: torch.Tensor) -> torch.Tensor:
    """Indices that include every needed row. Only the CPU can skip the rest without stalling."""
    if needed.device.type == "cpu":
        return needed.nonzero()[:, 0]
    return torch.arange(len(needed), device=needed.device)
