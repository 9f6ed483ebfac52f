"""Giving a peer every core: it runs in as many processes, which are started before any timing."""

from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import torch
from PIL import Image


@cache
def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(torch.get_num_threads(), get_context("spawn"))


def on_every_core(work: Callable[[Path], object], paths: Sequence[Path]) -> None:
    share = max(1, len(paths) // (8 * torch.get_num_threads()))
    list(_pool().map(work, paths, chunksize=share))


def thumbnail(path: Path, folder: Path, size: tuple[int, int]) -> None:
    import pyvips

    pyvips.cache_set_max(0)  # or a later round could be answered from memory
    small = pyvips.Image.thumbnail(str(path), size[0], height=size[1], crop="attention")
    small.jpegsave(str(folder / path.name), Q=95)


def decode(path: Path, shrink: int) -> None:
    with Image.open(path) as image:
        image.draft("RGB", (image.width // shrink, image.height // shrink))
        image.load()
