"""A paper's claim, the evidence measured for it, and the verdict that follows."""

from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any

from cropcap.experiments.measures import Estimate, Measure


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    DIRECTION_ONLY = "direction only"
    NOT_REPRODUCED = "not reproduced"
    UNTESTED = "untested at this scale"


Named = tuple[str, Measure]


@dataclass(frozen=True)
class Claim:
    id: str
    claim: str
    metric: str
    measured: Estimate
    baseline: tuple[str, Estimate]  # the trivial one
    against: str  # what the method has to beat or reach
    difference: Estimate  # the method, less that
    paper: str
    scope: str
    outcome: Verdict  # what the figures say on this run's data
    verdict: Verdict  # what they say about the paper

    def untested(self) -> "Claim":
        """For data that cannot speak for the paper, whatever the figures."""
        return replace(self, verdict=Verdict.UNTESTED)

    def as_json(self) -> dict[str, Any]:
        name, baseline = self.baseline
        return asdict(self) | {
            "measured": self.measured.value,
            "interval": [self.measured.low, self.measured.high],
            "n": self.measured.n,
            "baseline": {"name": name} | asdict(baseline),
        }


def comparison(
    id: str,
    claim: str,
    *,
    metric: str,
    method: Measure,
    rival: Named,
    baseline: Named,
    paper: str,
    scope: str,
    lower_is_better: bool = False,
    allowance: float = 0.0,
) -> Claim:
    """The method beats the rival, or trails it by less than `allowance`.

    Reproduced if the paired interval says so. Direction only if just the mean does.
    """
    difference = method.minus(rival[1])
    lead = rival[1].minus(method) if lower_is_better else difference
    outcome = _verdict(reproduced=lead.low > -allowance, direction=lead.value > -allowance)
    trivial = (baseline[0], baseline[1].estimate)
    return Claim(
        id, claim, metric, method.estimate, trivial, rival[0], difference, paper, scope, outcome, outcome
    )


def level(
    id: str,
    claim: str,
    *,
    metric: str,
    method: Measure,
    target: float,
    baseline: Named,
    paper: str,
    scope: str,
) -> Claim:
    """The method reaches the paper's figure.

    Reproduced if it is no worse than the trivial baseline and its interval reaches the figure. Direction only
    if it falls short, but clearly beats that baseline.
    """
    measured = method.estimate
    difference = Estimate(measured.value - target, measured.low - target, measured.high - target, measured.n)
    outcome = _verdict(
        reproduced=difference.high >= 0 and method.value >= baseline[1].value,
        direction=method.beats(baseline[1]),
    )
    trivial = (baseline[0], baseline[1].estimate)
    return Claim(
        id, claim, metric, measured, trivial, "the paper's figure", difference, paper, scope, outcome, outcome
    )


def _verdict(reproduced: bool, direction: bool) -> Verdict:
    return (
        Verdict.REPRODUCED if reproduced else Verdict.DIRECTION_ONLY if direction else Verdict.NOT_REPRODUCED
    )
