"""Working on several photos at once, while their results still come in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Done = TypeVar("Done")


def on_threads(work: Callable[[Item], Done], items: Iterable[Item], ahead: int = 1) -> Iterator[Done]:
    """`map`, but only `ahead` items for each thread before its reader, which bounds the memory in use."""
    threads, started = torch.get_num_threads(), deque[Future[Done]]()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            started.append(pool.submit(work, item))
            while len(started) > ahead * threads or (started and started[0].done()):
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)  # `one_thread`, on two threads at once, can leave new ones with one
