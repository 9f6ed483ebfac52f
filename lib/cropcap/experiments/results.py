"""What each notebook measured, kept in the run folder for notebook 07 to gather."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cropcap.core.checkpoints import read_header
from cropcap.core.errors import CropcapError
from cropcap.core.files import reading, write_json
from cropcap.core.fingerprints import fingerprint
from cropcap.data.tables import CAPTIONS, CROPS
from cropcap.experiments.claims import Claim
from cropcap.experiments.measures import Measure, Table
from cropcap.experiments.sources import own_table
from cropcap.runs import Run

FORMAT_VERSION = 1
MEASURING_NOTEBOOKS = ("01", "02", "04", "05", "06")

Json = dict[str, Any]


def record(run: Run, notebook: str, claims: Sequence[Claim], tables: dict[str, Table]) -> list[Json]:
    """Save one notebook's claims and tables, and return the claims as `claims.json` will have them."""
    results: Json = {
        "format": FORMAT_VERSION,
        "checkpoints": run.used,
        "settings": {
            section: fingerprint(getattr(run.profile, section)) for section in sorted(run.sections_used)
        },
        "claims": claims_as_json(run, claims),
        "tables": {title: table_as_json(table) for title, table in tables.items()},
    }
    write_json(_path(run, notebook), results)
    return results["claims"]


def claims_as_json(run: Run, claims: Sequence[Claim]) -> list[Json]:
    """Drawn scenes, or labels of one's own, show that a method learns and nothing about a paper."""
    unlike = run.profile.data.source == "scenes" or own_table(run, CAPTIONS) or own_table(run, CROPS)
    return [(claim.untested() if unlike else claim).as_json() for claim in claims]


def table_as_json(table: Table) -> Json:
    def cell(measure: Measure) -> Json:
        return asdict(measure.estimate) | ({"per_seed": measure.per_seed} if measure.per_seed else {})

    return {method: {metric: cell(m) for metric, m in row.items()} for method, row in table.items()}


def gather(run: Run) -> tuple[list[Json], dict[str, Json]]:
    """Every notebook's claims and tables. Results from other settings or older weights are refused."""
    claims: list[Json] = []
    tables: dict[str, Json] = {}
    for notebook in MEASURING_NOTEBOOKS:
        path = _path(run, notebook)
        problem = "it has not run yet"
        if path.exists():
            with reading(path, "a notebook's results") as text:
                results = json.loads(text)
                problem = _out_of_date(run, results)
        if problem:
            raise CropcapError(
                f"This step needs the results of notebook {notebook} ({problem}). "
                f"Run that notebook first, or:\n  {run.command(notebook)}"
            )
        claims += results["claims"]
        tables |= results["tables"]
    return claims, tables


def _out_of_date(run: Run, results: Json) -> str:
    if results["format"] > FORMAT_VERSION:
        return "a newer release wrote them"
    for section, digest in results["settings"].items():
        if fingerprint(getattr(run.profile, section)) != digest:
            return f"they were measured with other {section} settings"
    for stage, weights in results["checkpoints"].items():
        if not run.checkpoint(stage).exists() or read_header(run.checkpoint(stage))["weights"] != weights:
            return f"{stage!r} has changed since"
    return ""


def _path(run: Run, notebook: str) -> Path:
    return run.folder / "results" / f"{notebook}.json"
