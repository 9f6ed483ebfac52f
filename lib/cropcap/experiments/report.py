"""`claims.json` and `report.html`, a single page that needs no network."""

import base64
import io
from typing import Any

import jinja2

from cropcap.core.files import write_json, write_text
from cropcap.core.overrides import flatten
from cropcap.experiments.claims import Json
from cropcap.experiments.measures import Estimate
from cropcap.experiments.plots import effects_figure
from cropcap.experiments.results import gather
from cropcap.experiments.stored_figures import estimate_of
from cropcap.runs import Run


def write_report(run: Run) -> tuple[list[Json], dict[str, Json]]:
    """Write both files into the run folder, and return the claims and tables in them."""
    claims, tables = gather(run)
    write_json(run.folder / "claims.json", claims)
    pictures = {
        path.stem.partition(". ")[2]: _address(path.read_bytes(), "jpeg")
        for path in sorted(run.picture("").parent.glob("??. *.jpg"))
    }
    page = _templates().get_template("report.html.jinja")
    about = {"run": run, "settings": flatten(run.profile), "pictures": pictures}
    write_text(run.folder / "report.html", page.render(about, claims=claims, tables=tables))
    return claims, tables


def report_part() -> Any:
    """The macros that the report and the notebooks share."""
    return _templates().get_template("claims.html.jinja").module


def claim_row(claim: Json) -> dict[str, str]:
    """One claim as the columns of a table."""
    return {
        "Claim": claim["claim"] + " (our own check)" * (claim["kind"] == "check"),
        "Verdict": _verdict(claim),
        "Measured": f"{claim['metric']} {_measured(claim)}, n = {claim['n']}",
        "Difference": f"{estimate_of(claim['difference'])} against {claim['against']}",
        "Trivial baseline": f"{claim['baseline']['name']}: {estimate_of(claim['baseline'])}",
        "Paper": claim["paper"],
    }


def _measured(claim: Json) -> Estimate:
    return Estimate(claim["measured"], claim["interval"][0], claim["interval"][1], claim["n"])


def _verdict(claim: Json) -> str:
    if study := claim.get("study"):
        return f"{_verdict(study)}, in the study '{study['name']}'"
    return claim["verdict"] + f" ({claim['why']})" * bool(claim["why"])


def _effect(claim: Json) -> str:
    effects_figure([claim], titled=False).savefig(png := io.BytesIO(), format="png", dpi=150)
    return _address(png.getvalue(), "png")


def _address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("cropcap.experiments", "templates")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.globals.update(estimate=estimate_of, measured=_measured, effect=_effect)
    return templates
