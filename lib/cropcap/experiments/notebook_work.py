"""A notebook's kernel is one process. So with several, the heavy work is done ahead of the notebooks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from cropcap.experiments.captioning.findings import captioner_table
from cropcap.experiments.captioning.stages import fitted_rehearsal
from cropcap.experiments.cropping.findings import agent_tables, ranking_table, search_table
from cropcap.experiments.feedback.findings import arm_models, network_table, planted_table
from cropcap.runs import Run

# Making a notebook's tables trains its stages and caches the features that it reads.
WORK: dict[str, list[Callable[[Run], object]]] = {
    "01": [ranking_table, search_table],
    "02": [agent_tables],
    "04": [captioner_table, lambda run: fitted_rehearsal(run, run.profile.captioner)],
    "05": [network_table],
    "06": [arm_models, planted_table],
}


def work_ahead(run: Run, notebooks: Sequence[str]) -> None:
    for notebook in notebooks:
        # The copies share what the run remembers, so each data set is read once.
        for work in WORK.get(notebook, []):
            work(replace(run, notebook=notebook))
