"""A2-RL photo cropping and captioning taught by written feedback, rebuilt from their papers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cropcap.core.errors import CropcapError

if TYPE_CHECKING:
    from cropcap.product.captioner import Captioner
    from cropcap.product.cropper import Cropper

__all__ = ["Captioner", "CropcapError", "Cropper"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `cropcap --help` needs no torch."""
    if name not in __all__:
        raise AttributeError(f"module 'cropcap' has no attribute {name!r}")
    return getattr(import_module(f"cropcap.product.{name.lower()}"), name)
