"""Short hashes of settings, data, weights and code, which decide when stored work may be reused."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from typing import Any

import torch
from torch import Tensor

from cropcap.core.running_code import described


def fingerprint(value: Any) -> str:
    """Hash JSON-like values, tensors and dataclasses. Fields with `compare=False` do not count."""
    return hashlib.sha256(json.dumps(value, default=_plain, sort_keys=True).encode()).hexdigest()[:16]


def seed_from(*parts: Any) -> int:
    return int(fingerprint(parts)[:15], 16)


def code_fingerprint(*code: Any) -> str:
    """Hash functions or other objects as they are in memory, with the code and values that they name."""
    return fingerprint([entry for _, entry in described(code)])


def _plain(value: Any) -> Any:
    if isinstance(value, Tensor):
        return hashlib.sha256(
            value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data
        ).hexdigest()
    if is_dataclass(value):
        return {item.name: getattr(value, item.name) for item in fields(value) if item.compare}
    raise TypeError(f"Cannot fingerprint a {type(value).__name__}")
