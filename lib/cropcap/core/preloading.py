"""A faster start for the processes that are ours alone: commands, and the chain's kernels."""

import gc
from importlib import import_module


def preload(module: str) -> None:
    """Import it out of the garbage collector's sight. Scanning torch's objects takes a third of a start."""
    gc.disable()
    try:
        import_module(module)
    finally:
        gc.freeze()
        gc.enable()
