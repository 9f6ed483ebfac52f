"""What each notebook measured, kept in the run folder for notebook 07 to gather."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cropcap.core.checkpoints import read_header
from cropcap.core.fingerprints import code_fingerprint, fingerprint
from cropcap.core.locations import SHIPPED_RUN
from cropcap.core.overrides import as_stored, differences
from cropcap.experiments.claims import Json, judge
from cropcap.experiments.comparisons import measure
from cropcap.experiments.sources import SOURCES
from cropcap.experiments.stored_figures import read_figures, study_path, tables_as_json, write_figures
from cropcap.experiments.studies import NOTEBOOKS, STUDIES
from cropcap.runs import Run


def record(run: Run, notebook: str) -> list[Json]:
    """Save a notebook's tables with all that they rest on, and return its claims."""
    study = NOTEBOOKS[notebook]
    tables = measure(run, study.arms)
    results = {
        "overrides": run.overrides,
        "settings": as_stored(_sections(run, sorted(run.used.sections))),
        "data": {source: fingerprint(SOURCES[source](run)) for source in sorted(run.used.sources)},
        "code": code_fingerprint(study.arms),
        "checkpoints": run.used.weights,
        "claims": [judge(claim, tables, run) for claim in study.claims if claim.is_measured(tables)],
        "tables": tables_as_json({f"{study.title}: {title}": table for title, table in tables.items()}),
    }
    return _citing_studies(write_figures(_path(run, notebook), results)["claims"])


def gather(run: Run) -> tuple[list[Json], dict[str, Json]]:
    """Every notebook's claims and tables. Those of other settings, data, code or weights are refused."""
    claims: list[Json] = []
    tables: dict[str, Json] = {}
    for notebook in NOTEBOOKS:
        if not (path := _path(run, notebook)).exists():
            raise run.needs("the results of", notebook, "it has not run yet", None)
        results = read_figures(path)
        if changes := _changes_since(run, notebook, results):
            raise run.needs("the results of", notebook, "; ".join(changes), results.get("overrides"))
        claims += results["claims"] if results["format"] == 1 else _citing_studies(results["claims"])
        mark = " (as an earlier release measured it)" * (results["format"] == 1)
        tables |= {title + mark: table for title, table in results["tables"].items()}
    return claims, tables


def _changes_since(run: Run, notebook: str, results: Json) -> list[str]:
    changes = []
    if results["format"] == 1:  # it has hashes of its settings, and is shown as an earlier release's
        kept = {name: results["settings"][name] for name in ("data", "seed")}
        changes += [f"{n} settings changed" for n in kept if fingerprint(getattr(run.profile, n)) != kept[n]]
    else:
        changes += differences(results["settings"], _sections(run, results["settings"]))
        read = (fingerprint(SOURCES[source](run)) != digest for source, digest in results["data"].items())
        changes += ["data changed"] * any(read)
        changes += ["code changed"] * (code_fingerprint(NOTEBOOKS[notebook].arms) != results["code"])
    for stage, weights in results["checkpoints"].items():
        if not run.checkpoint(stage).exists() or read_header(run.checkpoint(stage))["weights"] != weights:
            changes.append(f"{stage!r} has changed since")
    return changes


def _citing_studies(claims: list[Json]) -> list[Json]:
    """One run gives no verdict, so each claim carries that of the package's study."""
    shipped = {name: path for name in STUDIES if (path := study_path(SHIPPED_RUN, name)).exists()}
    judged = {
        claim["id"]: claim | {"name": name}
        for name, path in shipped.items()
        for claim in read_figures(path)["claims"]
    }
    return [claim | {"study": judged.get(claim["id"])} for claim in claims]


def _sections(run: Run, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(run.profile, name) for name in names if hasattr(run.profile, name)}


def _path(run: Run, notebook: str) -> Path:
    return run.folder / "results" / f"{notebook}.json"
