"""The project's own experiments: the studies, and what each notebook measures of them with one seed."""

from collections.abc import Sequence
from dataclasses import replace

from cropcap.core.errors import CropcapError
from cropcap.experiments.captioning import studies as captioning
from cropcap.experiments.captioning.stages import fitted_rehearsal
from cropcap.experiments.claims import Json
from cropcap.experiments.comparisons import Study, compare, measure
from cropcap.experiments.cropping import studies as cropping
from cropcap.experiments.feedback import studies as feedback
from cropcap.runs import Run

STUDIES = cropping.STUDIES | captioning.STUDIES | feedback.STUDIES
NOTEBOOKS = cropping.NOTEBOOKS | captioning.NOTEBOOKS | feedback.NOTEBOOKS


def study_named(name: str | None) -> Study:
    if name not in STUDIES:
        listed = "".join(f"\n  {known:<12}{study.title}" for known, study in STUDIES.items())
        raise CropcapError(f"{f'No study is called {name!r}. ' if name else ''}The studies are:{listed}")
    return STUDIES[name]


def run_study(run: Run, name: str, seeds: int | None = None) -> Json:
    study = study_named(name)
    return compare(run, name, study.arms, seeds or study.seeds, study.baseline, study.claims)


def train_for_notebooks(run: Run, notebooks: Sequence[str]) -> None:
    """A notebook's kernel is one process. So with several, its training is done beforehand."""
    for notebook in notebooks:
        if notebook in NOTEBOOKS:
            measure(replace(run, notebook=notebook), NOTEBOOKS[notebook].arms)
    if "04" in notebooks:  # no arm needs it, only teaching does
        fitted_rehearsal(run, run.profile.captioner)
