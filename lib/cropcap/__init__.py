"""A2-RL photo cropping and captioning taught by written feedback, rebuilt from their papers."""

from typing import TYPE_CHECKING, Any

from cropcap.errors import CropcapError

if TYPE_CHECKING:
    from cropcap.product.cropper import Cropper

__all__ = ["CropcapError", "Cropper"]


def __getattr__(name: str) -> Any:
    if name != "Cropper":
        raise AttributeError(f"module 'cropcap' has no attribute {name!r}")
    from cropcap.product.cropper import Cropper  # on first use, so that `cropcap --help` needs no torch

    return Cropper
