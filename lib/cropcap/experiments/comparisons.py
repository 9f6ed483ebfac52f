"""The one way to run an experiment: name some arms, and compare them over seeds."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from cropcap.core.errors import CropcapError
from cropcap.core.fingerprints import code_fingerprint
from cropcap.core.processes import on_main
from cropcap.experiments.claims import FEWEST_SEEDS, Claim, Json, judge
from cropcap.experiments.measures import Row, Table, over_seeds
from cropcap.experiments.stored_figures import study_path, tables_as_json, write_figures
from cropcap.runs import Run

Arm = Callable[[Run], dict[str, Row]]  # trains what it needs, and returns its row of each table
Tables = dict[str, Table]  # by title


@dataclass(frozen=True)
class Study:
    """What `compare` is given for one of the project's own experiments."""

    title: str
    arms: Mapping[str, Arm]
    claims: Sequence[Claim] = ()
    seeds: int = FEWEST_SEEDS
    baseline: str | None = None


def measure(run: Run, arms: Mapping[str, Arm]) -> Tables:
    """Every arm's figures for the run's one seed."""
    tables: Tables = {}
    for name, arm in arms.items():
        rows = run.remembered(code_fingerprint(arm), lambda arm=arm: arm(run))  # type: ignore[misc]
        for title, row in rows.items():
            tables.setdefault(title, {})[name] = row
    return tables


def compare(
    run: Run,
    name: str,
    arms: Mapping[str, Arm],
    seeds: int = FEWEST_SEEDS,
    baseline: str | None = None,
    claims: Sequence[Claim] = (),
) -> Json:
    """Measure each arm with each seed, and pair it with the `baseline` arm, by default the first.

    It is saved in the run folder as `studies/NAME.json`. Called again, it trains only what is missing.
    """
    baseline = baseline or next(iter(arms), "")
    if baseline not in arms:
        raise CropcapError(f"The baseline {baseline!r} is not among the arms: {', '.join(arms)}.")
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise CropcapError(f"{name!r} has to name a file. Use letters, digits, spaces and hyphens.")
    if not (isinstance(seeds, int) and seeds > 0):
        raise CropcapError(f"seeds cannot be {seeds!r}. Say how many, such as {FEWEST_SEEDS}.")
    numbers, measured = range(run.profile.seed, run.profile.seed + seeds), []
    with run.locked():
        for seed in numbers:
            print(f"{name}, seed {seed}", flush=True)
            measured.append(measure(run.with_seed(seed), arms))
    tables = {
        title: {
            arm: {metric: over_seeds([each[title][arm][metric] for each in measured]) for metric in row}
            for arm, row in table.items()
        }
        for title, table in measured[0].items()
    }
    for claim in (claim for claim in claims if not claim.is_measured(tables)):
        print(f"{claim.id} is not judged: no table {claim.table!r} has {claim.metric!r} for all of its rows.")
    study = {
        "profile": run.profile.name,
        "overrides": list(run.overrides),
        "seeds": list(numbers),
        "baseline": baseline,
        "claims": [judge(claim, tables, run) for claim in claims if claim.is_measured(tables)],
        "tables": tables_as_json(tables),
        "differences": tables_as_json(
            {t: _less(table, baseline) for t, table in tables.items() if baseline in table}
        ),
    }
    return on_main(lambda: write_figures(study_path(run.folder, name), study))


def joined(*arms: Arm) -> Arm:
    """One arm with the rows of several."""
    return lambda run: {title: row for arm in arms for title, row in arm(run).items()}


def variant_stage(stage: str, *departures: object) -> str:
    """A checkpoint name of its own for each variant of a stage, so that none replaces another."""
    return f"{stage}-{code_fingerprint(departures)[:8]}"


def _less(table: Table, baseline: str) -> Table:
    theirs = table[baseline]
    return {
        arm: {m: ours - theirs[m] for m, ours in row.items() if m in theirs and theirs[m].n == ours.n}
        for arm, row in table.items()
        if arm != baseline
    }
