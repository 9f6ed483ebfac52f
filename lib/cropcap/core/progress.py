"""Progress as plain lines, which read the same in a notebook, a terminal and a log."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")

SECONDS_BETWEEN_LINES = 15


def progress(items: Sequence[Item], name: str) -> Iterator[Item]:
    """Yield the items. Work that ends quickly prints nothing."""
    started = reported = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        now = time.monotonic()
        if now - reported > SECONDS_BETWEEN_LINES and done < len(items):
            left = (now - started) / done * (len(items) - done)
            print(f"{name}: {done / len(items):.0%}, about {left:.0f} s left", flush=True)
            reported = now
