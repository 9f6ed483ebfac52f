"""A faster start for the processes that are ours alone: commands, and the chain's kernels."""

import gc
import sys
from importlib import import_module


def preload(module: str, captions: bool = False) -> None:
    """Import it out of the garbage collector's sight. Scanning torch's objects takes a third of a start.

    With `captions`, the weights of the captioner's backbone are checked meanwhile.
    """
    gc.disable()
    try:
        if captions and "torch" not in sys.modules:
            from cropcap.core.model_hub import CLIP, hash_early

            hash_early(CLIP)
        import_module(module)
    finally:
        gc.freeze()
        gc.enable()
