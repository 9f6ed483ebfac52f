"""The file format of a study's figures and a notebook's. See docs/runs.md."""

import json
from dataclasses import asdict
from pathlib import Path

from cropcap.core.errors import CropcapError
from cropcap.core.files import reading, write_json
from cropcap.core.locations import SHIPPED_RUN
from cropcap.experiments.claims import Json, Verdict
from cropcap.experiments.measures import Estimate, Measure, Table

FORMAT_VERSION = 2


def study_path(run: Path, name: str) -> Path:
    return run / "studies" / f"{name}.json"


def read_study(name: str, run: Path = SHIPPED_RUN) -> Json:
    """By default the one in the package, which was run on real photos with the laptop profile."""
    return read_figures(study_path(Path(run), name))


def write_figures(path: Path, figures: Json) -> Json:
    write_json(path, {"format": FORMAT_VERSION} | figures)
    return read_figures(path)


def read_figures(path: Path) -> Json:
    with reading(path, "the figures that a study or a notebook writes") as text:
        figures = json.loads(text)
        if figures["format"] > FORMAT_VERSION:
            raise CropcapError(
                f"{path} has format {figures['format']}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade cropcap."
            )
        if figures["format"] == 1:
            seeds = len(figures.get("seeds", [0]))
            figures |= {
                "claims": [_from_format_1(claim, seeds) for claim in figures["claims"]],
                "differences": {},
            }
        return figures


def _from_format_1(claim: Json, seeds: int) -> Json:
    """Its figures stand. Its verdict came from an interval that was too narrow, and is only quoted."""
    why = f"an earlier release, by a looser rule, called it '{claim['verdict']}'"
    return claim | {"kind": "paper", "seeds": seeds, "verdict": Verdict.UNTESTED, "why": why}


def tables_as_json(tables: dict[str, Table]) -> Json:
    def cell(measure: Measure) -> Json:
        return asdict(measure.estimate) | {"per_seed": measure.per_seed.tolist()}

    return {
        title: {method: {metric: cell(m) for metric, m in row.items()} for method, row in table.items()}
        for title, table in tables.items()
    }


def estimate_of(cell: Json) -> Estimate:
    return Estimate(cell["value"], cell["low"], cell["high"], cell["n"])
