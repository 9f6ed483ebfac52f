"""Showing a study: its tables, its paired differences, and its claims."""

from collections.abc import Sequence

from IPython.display import display

from cropcap.core.errors import CropcapError
from cropcap.experiments.claims import Json
from cropcap.experiments.plots import effects_figure, intervals_figure
from cropcap.experiments.report import claim_row, report_part
from cropcap.experiments.stored_figures import estimate_of
from cropcap.widgets.display import show_figure, show_rows
from cropcap.widgets.saving import Rows, Targets, save_as


def study_rows(study: Json, title: str, part: str = "tables") -> Rows:
    """One of its tables: each figure with its 95% interval."""
    if title not in study[part]:
        raise CropcapError(f"This study has no table {title!r}. Choose from: {', '.join(study[part])}.")
    table, seeds = study[part][title], len(study["seeds"])
    sizes = sorted({cell["n"] for row in table.values() for cell in row.values()})
    heading = f"n = {' or '.join(map(str, sizes))}" + f", {seeds} seeds" * (seeds > 1)
    heading += f", less '{study['baseline']}'" if part == "differences" else ""
    return [
        {heading: method} | {m: estimate_of(cell) for m, cell in row.items()} for method, row in table.items()
    ]


def show_study(study: Json, title: str, *plotted: str, save: Targets = ()) -> None:
    """A panel for each plotted metric, with its interval and a tick for each seed. Then the whole table."""
    _show(study, "tables", title, plotted, save)


def show_differences(study: Json, title: str, *plotted: str, save: Targets = ()) -> None:
    """The same for each arm less the baseline, paired by photo and by seed."""
    _show(study, "differences", title, plotted, save)


def _show(study: Json, part: str, title: str, plotted: Sequence[str], save: Targets) -> None:
    rows, table = study_rows(study, title, part), study[part][title]
    if unknown := set(plotted).difference(*table.values()):
        raise CropcapError(
            f"{title!r} has no {unknown.pop()!r}. Choose from: {', '.join(list(rows[0])[1:])}."
        )
    figure = (
        intervals_figure(table, plotted, study["baseline"] if part == "differences" else None)
        if plotted
        else None
    )
    save_as(save, rows, figure)
    if figure:
        show_figure(figure)
    show_rows(rows)


def show_claims(claims: Sequence[Json], save: Targets = ()) -> None:
    """The papers' claims first, then our own checks."""
    show_rows(
        [claim_row(claim) for claim in sorted(claims, key=lambda claim: claim["kind"] == "check")], save
    )


def show_findings(claims: Sequence[Json], save: Targets = ()) -> None:
    """The claims that the papers rest on, as the report opens with them."""
    central = [claim for claim in claims if claim["kind"] == "central"]
    if save:
        save_as(save, figure=effects_figure(central))
    display({"text/html": report_part().findings(central)}, raw=True)
