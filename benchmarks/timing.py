"""Timing two ways of doing one job, side by side."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import torch

from cropcap.core.devices import pick_device

SLOW_SECONDS, SLOW_ROUNDS = 8, 3  # a row that takes longer than this a round has fewer


class Race(NamedTuple):
    work: str
    against: str
    ours: Callable[[], object]
    theirs: Callable[[], object] | None  # None for a peer that is not installed
    target: float | None  # the least speed, as a multiple of theirs
    units: tuple[float, float] = (1, 1)  # how many photos or steps one call of each does

    def row(self, count: int) -> str:
        """The two take turns, after a call of each to warm up. The range is over the rounds."""
        if self.theirs is None:
            ours = 1000 * statistics.median(_seconds(self.ours) for _ in range(count)) / self.units[0]
            return f"| {self.work} | {self.against} | {ours:.4g} | not installed | | |"
        if _seconds(self.ours) + _seconds(self.theirs) > SLOW_SECONDS:
            count = min(count, SLOW_ROUNDS)
        rounds = [
            (_seconds(self.ours) / self.units[0], _seconds(self.theirs) / self.units[1]) for _ in range(count)
        ]
        ours, theirs = (1000 * statistics.median(column) for column in zip(*rounds, strict=True))
        ratios = [slow / fast for fast, slow in rounds]
        target = (
            f"{self.target:.3g}x, {'met' if theirs / ours >= self.target else 'missed'}"
            if self.target
            else ""
        )
        speed = f"{theirs / ours:.3g}x ({min(ratios):.3g} to {max(ratios):.3g})"
        return f"| {self.work} | {self.against} | {ours:.4g} | {theirs:.4g} | {speed} | {target} |"


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    torch.get_device_module(pick_device()).synchronize()
    return time.perf_counter() - started
