"""`claims.json` and `report.html`, a single page that needs no network."""

from collections import Counter
from importlib import resources

import jinja2

from cropcap.core.files import write_json, write_text
from cropcap.experiments.claims import Verdict
from cropcap.experiments.measures import Estimate
from cropcap.experiments.results import Json, gather
from cropcap.profiles import flatten
from cropcap.runs import Run


def estimate_text(estimate: Json) -> str:
    return str(Estimate(estimate["value"], estimate["low"], estimate["high"], estimate["n"]))


def claim_row(claim: Json) -> dict[str, str]:
    """One claim as the columns that the notebooks and the report show."""
    measured = Estimate(claim["measured"], claim["interval"][0], claim["interval"][1], claim["n"])
    return {
        "Claim": claim["claim"],
        "Measured": f"{claim['metric']} {measured}, n = {measured.n}",
        "Difference": f"{estimate_text(claim['difference'])} against {claim['against']}",
        "Trivial baseline": f"{claim['baseline']['name']}: {estimate_text(claim['baseline'])}",
        "Paper": claim["paper"],
        "Verdict": claim["verdict"],
    }


def write_report(run: Run) -> tuple[list[Json], dict[str, Json]]:
    """Write both files into the run folder, and return the claims and tables in them."""
    claims, tables = gather(run)
    write_json(run.folder / "claims.json", claims)
    source = (resources.files("cropcap.experiments") / "report.html.jinja").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined).render(
        profile=run.profile,
        settings=flatten(run.profile),
        overrides=run.overrides,
        claims=[(claim, claim_row(claim)) for claim in claims],
        verdicts=list(Verdict),
        counts=Counter(claim["verdict"] for claim in claims),
        tables=tables,
        estimate=estimate_text,
    )
    write_text(run.folder / "report.html", page)
    return claims, tables
