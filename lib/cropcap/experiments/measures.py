"""Figures with their uncertainty: 95% intervals over the choice of photos, and over seeds."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 1000
TIE = 1e-9  # a smaller difference is rounding

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    n: int

    def __str__(self) -> str:
        digits = 3 if max(abs(self.low), abs(self.high)) < 5 else 1
        value, low, high = (f"{number:z.{digits}f}" for number in (self.value, self.low, self.high))
        return f"{value} ({low} to {high})"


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
        self.per_seed = np.atleast_1d(statistic(table.mean(0)))
        self.resampled = statistic(_draws(self.n) @ table / self.n)

    @property
    def value(self) -> float:
        return float(self.per_seed.mean())

    @property
    def estimate(self) -> Estimate:
        """For one training, the middle 95% of the resamples. For several, that and the seeds' spread.

        Each source of chance gets Student's t for its own sample size, and the two add in squares (Banerjee's
        interval). Resampling three seeds instead would give intervals that are far too narrow.
        """
        if (seeds := len(self.per_seed)) == 1:
            low, high = np.quantile(self.resampled, [0.025, 0.975])
            return Estimate(self.value, float(low), float(high), self.n)
        from scipy.special import stdtrit  # the GPU checks run without it

        photos = max(2, self.n)
        by_seeds = stdtrit(seeds - 1, 0.975) * self.per_seed.std(ddof=1) / seeds**0.5
        by_photos = stdtrit(photos - 1, 0.975) * self.resampled.std() * (photos / (photos - 1)) ** 0.5
        reach = float(np.hypot(by_seeds, by_photos))
        return Estimate(self.value, self.value - reach, self.value + reach, self.n)

    def __sub__(self, other: "Measure | float") -> "Measure":
        """Paired by photo and by seed."""
        theirs = other if isinstance(other, Measure) else Measure(np.full(self.n, other))
        if self.n != theirs.n:
            raise ValueError(f"A paired difference needs the same photos, not {self.n} and {theirs.n}")
        difference = copy(self)
        difference.per_seed = _rounded(self.per_seed - theirs.per_seed)
        difference.resampled = _rounded(self.resampled - theirs.resampled)
        return difference

    def beats(self, other: "Measure") -> bool:
        """Whether it is higher by more than chance would explain."""
        return (self - other).estimate.low > 0

    def __repr__(self) -> str:
        return str(self.estimate)


Row = dict[str, Measure]  # by metric
Table = dict[str, Row]  # by method


def over_seeds(measures: Sequence[Measure]) -> Measure:
    """The mean over training runs."""
    pooled = copy(measures[0])
    pooled.per_seed = np.array([measure.value for measure in measures])
    pooled.resampled = np.mean([measure.resampled for measure in measures], 0)
    return pooled


@lru_cache(maxsize=4)
def _draws(photos: int) -> Array:
    """[resamples, photos]: how often each photo is drawn."""
    return np.random.default_rng(0).multinomial(photos, np.full(photos, 1 / photos), RESAMPLES).astype(float)


def _rounded(differences: Array) -> Array:
    return np.where(abs(differences) < TIE, 0.0, differences)
