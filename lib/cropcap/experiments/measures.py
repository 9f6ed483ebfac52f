"""Figures with their uncertainty: 95% bootstrap intervals over photos."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 1000

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        digits = 3 if max(abs(self.low), abs(self.high)) < 5 else 1
        return f"{self.value:.{digits}f} ({self.low:.{digits}f} to {self.high:.{digits}f})"


def first_column(means: Array) -> Array:
    return means[..., 0]


def ratio(means: Array) -> Array:
    """For rows of (hits, tries), where photos have different numbers of tries."""
    return means[..., 0] / np.maximum(means[..., 1], 1e-12)


class Measure:
    """A figure that is a function of column means, with a row per photo.

    Measures over the same photos are resampled alike, so their difference has a paired interval.
    """

    def __init__(self, rows: ArrayLike, statistic: Callable[[Array], Array] = first_column) -> None:
        table = np.asarray(rows, dtype=np.float64)
        self.n = len(table)
        table = table.reshape(self.n, -1)
        counts = np.random.default_rng(0).multinomial(self.n, np.full(self.n, 1 / self.n), size=RESAMPLES)
        self.value = float(statistic(table.mean(0)))
        self.resampled = statistic(counts @ table / self.n)
        self.per_seed: list[float] = []

    @property
    def estimate(self) -> Estimate:
        return _estimate(self.value, self.resampled, self.n)

    def minus(self, other: "Measure") -> Estimate:
        if self.n != other.n:
            raise ValueError(f"A paired difference needs the same photos, not {self.n} and {other.n}")
        return _estimate(self.value - other.value, self.resampled - other.resampled, self.n)

    def beats(self, other: "Measure") -> bool:
        """Whether it is higher by more than chance in the choice of photos would explain."""
        return self.minus(other).low > 0

    def __repr__(self) -> str:
        return str(self.estimate)


def over_seeds(measures: Sequence[Measure]) -> Measure:
    """The mean over training runs. Its interval resamples the seeds as well as the photos."""
    pooled, seeds = copy(measures[0]), len(measures)
    shares = np.random.default_rng(1).multinomial(seeds, np.full(seeds, 1 / seeds), size=RESAMPLES) / seeds
    pooled.per_seed = [measure.value for measure in measures]
    pooled.value = float(np.mean(pooled.per_seed))
    pooled.resampled = (shares * np.stack([measure.resampled for measure in measures], 1)).sum(1)
    return pooled


Table = dict[str, dict[str, Measure]]  # method -> metric -> measure


def _estimate(value: float, resampled: Array, n: int) -> Estimate:
    low, high = np.quantile(resampled, [0.025, 0.975])
    return Estimate(value, float(low), float(high), n)
