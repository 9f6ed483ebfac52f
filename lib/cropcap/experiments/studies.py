"""Studies: one experiment repeated over seeds, apart from the chain. See docs/runs.md for the file."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cropcap.core.files import reading, write_json
from cropcap.core.locations import SHIPPED_RUN
from cropcap.core.processes import on_main
from cropcap.experiments.captioning import studies as captioning
from cropcap.experiments.claims import Claim
from cropcap.experiments.cropping import studies as cropping
from cropcap.experiments.feedback import studies as feedback
from cropcap.experiments.feedback.twenty_corrections import teaching_tables
from cropcap.experiments.measures import Table, over_seeds
from cropcap.experiments.results import FORMAT_VERSION, Json, claims_as_json, table_as_json
from cropcap.runs import Run

Tables = dict[str, Table]

# For each study: what one seed measures, and the claims that the pooled tables test.
_STUDIES: dict[str, tuple[Callable[[Run], Tables], Callable[[Run, Tables], list[Claim]]]] = {
    "vfn": (cropping.vfn_tables, cropping.vfn_claims),
    "a2rl": (cropping.a2rl_tables, cropping.a2rl_claims),
    "ablations": (cropping.ablation_tables, cropping.ablation_claims),
    "folds": (cropping.fold_tables, lambda run, tables: []),
    "croppers": (cropping.cropper_tables, lambda run, tables: []),
    "attention": (captioning.attention_tables, captioning.attention_claims),
    "captioner": (captioning.captioner_tables, lambda run, tables: []),
    "fbn": (feedback.fbn_tables, feedback.fbn_claims),
    "feedback": (feedback.feedback_tables, feedback.feedback_claims),
    "teaching": (teaching_tables, lambda run, tables: []),
}


def run_study(run: Run, name: str, seeds: int) -> Path:
    """The first seed is the run's own, and shares its checkpoints with the notebooks."""
    measure, judge = _STUDIES[name]
    numbers, measured = range(run.profile.seed, run.profile.seed + seeds), []
    for seed in numbers:
        print(f"{name}, seed {seed}", flush=True)
        folder = run.folder if seed == run.profile.seed else run.folder / "studies" / f"seed-{seed}"
        measured.append(measure(Run(replace(run.profile, seed=seed), folder, run.data)))
    tables = {
        title: {
            method: {metric: over_seeds([each[title][method][metric] for each in measured]) for metric in row}
            for method, row in table.items()
        }
        for title, table in measured[0].items()
    }
    for title, table in tables.items():
        print(f"\n{title}", *(f"  {method}: {row}" for method, row in table.items()), sep="\n")
    path = _path(run.folder, name)
    study = {
        "format": FORMAT_VERSION,
        "profile": run.profile.name,
        "overrides": list(run.overrides),
        "seeds": list(numbers),
        "claims": claims_as_json(run, judge(run, tables)),
        "tables": {title: table_as_json(table) for title, table in tables.items()},
    }
    on_main(lambda: write_json(path, study))
    print(f"The figures are in {path}")
    return path


def read_study(name: str, run: Path = SHIPPED_RUN) -> Json:
    """By default the one in the package, which was run on real photos with the laptop profile."""
    with reading(_path(run, name), f"the file that `cropcap study {name}` writes") as text:
        return json.loads(text)


def _path(run: Path, name: str) -> Path:
    return run / "studies" / f"{name}.json"
