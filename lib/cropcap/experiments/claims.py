"""A claim about two rows of a table, and the verdict that their difference gives it."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Literal

from cropcap.data.tables import CAPTIONS, CROPS
from cropcap.experiments.measures import Estimate, Table
from cropcap.experiments.sources import own_labels
from cropcap.runs import Run

Json = dict[str, Any]

FEWEST_SEEDS = 3


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    CONTRADICTED = "contradicted"
    INCONCLUSIVE = "inconclusive"
    UNTESTED = "untested"


@dataclass(frozen=True)
class Claim:
    """The `method` beats what it stands `against`, or with a `margin`, trails it by less than that."""

    id: str
    text: str
    table: str
    metric: str
    method: str  # a row of the table
    against: str | float  # another row, or the paper's figure
    baseline: str  # the trivial row
    kind: Literal["central", "paper", "check"] = "paper"  # what a paper rests on, the rest of it, or our own
    paper: str = "no figure"
    scope: str = ""
    margin: float = 0.0  # fixed beforehand, so that a wider interval never makes a claim easier to pass
    lower_is_better: bool = False
    captions: str = ""  # the data set that the paper's figure belongs to, where runs differ in that
    untestable: str = ""  # why no run of ours can speak for it
    fewest_seeds: int = FEWEST_SEEDS

    def is_measured(self, tables: dict[str, Table]) -> bool:
        rows = [self.method, self.baseline] + [self.against] * isinstance(self.against, str)
        return all(self.metric in tables.get(self.table, {}).get(str(row), {}) for row in rows)


def verdict_of(lead: Estimate, margin: float = 0.0) -> Verdict:
    """`lead` is by how much the method is better."""
    if lead.low > -margin:
        return Verdict.REPRODUCED
    return Verdict.CONTRADICTED if lead.high < -margin else Verdict.INCONCLUSIVE


def judge(claim: Claim, tables: dict[str, Table], run: Run) -> Json:
    """The claim with its figures and verdict, as `claims.json` holds it."""
    column = {name: row[claim.metric] for name, row in tables[claim.table].items() if claim.metric in row}
    method = column[claim.method]
    difference = (
        method - (column[claim.against] if isinstance(claim.against, str) else claim.against)
    ).estimate
    lead = difference
    if claim.lower_is_better:
        lead = Estimate(-difference.value, -difference.high, -difference.low, difference.n)
    measured, outcome = method.estimate, verdict_of(lead, claim.margin)
    why_untested = _why_untested(claim, run, len(method.per_seed))
    return {
        "id": claim.id,
        "claim": claim.text,
        "kind": claim.kind,
        "metric": claim.metric,
        "measured": measured.value,
        "interval": [measured.low, measured.high],
        "n": measured.n,
        "seeds": len(method.per_seed),
        "baseline": {"name": claim.baseline} | asdict(column[claim.baseline].estimate),
        "against": f"'{claim.against}'" if isinstance(claim.against, str) else "the paper's figure",
        "difference": asdict(difference),
        "threshold": claim.margin
        if claim.lower_is_better
        else 0 - claim.margin,  # for the difference to pass
        "lower_is_better": claim.lower_is_better,
        "paper": claim.paper,
        "scope": claim.scope,
        "outcome": outcome,  # what the interval says, whatever it can speak for
        "verdict": Verdict.UNTESTED if why_untested else outcome,
        "why": why_untested or (_why_inconclusive(difference) if outcome is Verdict.INCONCLUSIVE else ""),
    }


def _why_untested(claim: Claim, run: Run, seeds: int) -> str:
    if claim.untestable:
        return claim.untestable
    if run.data is None:
        return "drawn scenes are no evidence about a paper"
    if own_labels(run, CAPTIONS) or own_labels(run, CROPS):
        return "labels of one's own are no evidence about a paper"
    if claim.captions not in ("", run.profile.data.captions):
        return "the paper's figure is for another data set"
    return f"a verdict takes {claim.fewest_seeds} seeds or more" if seeds < claim.fewest_seeds else ""


def _why_inconclusive(difference: Estimate) -> str:
    reach = (difference.high - difference.low) / 2
    return f"a lead of {reach:.2g} would have shown" if reach else "an exact tie"
