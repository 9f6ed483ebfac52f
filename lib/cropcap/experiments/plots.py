"""Figures with their intervals, drawn. Grey bars are 95% intervals, and black ticks single seeds."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cropcap.experiments.claims import Json

METHOD_COLOUR, TRUTH_COLOUR = "#e8590c", "#1c7ed6"
DPI = 80


def intervals_figure(table: Json, metrics: Sequence[str], less: str | None = None) -> Figure:
    """A panel for each metric, and a row for each method. `less` names what was subtracted from them."""
    figure = Figure((min(11, 4 + 3.5 * len(metrics)), 0.27 * len(table) + 0.8), DPI, layout="constrained")
    for panel, metric in zip(
        figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0], metrics, strict=True
    ):
        _draw(panel, {method: row.get(metric) for method, row in table.items()}, 0 if less else None)
        panel.set_title(f"{metric}, less '{less}'" if less else metric, fontsize=10, parse_math=False)
    return figure


def effects_figure(claims: Sequence[Json], titled: bool = True) -> Figure:
    """A panel for each claim: its difference in this run and in the study, and the line to pass."""
    figure = Figure((4.2, (1.65 if titled else 1.2) * len(claims)), DPI, layout="constrained")
    for panel, claim in zip(figure.subplots(len(claims), squeeze=False)[:, 0], claims, strict=True):
        study, line = claim.get("study"), claim["threshold"]
        cells = {f"study, {study['seeds']} seeds": study["difference"]} if study else {}
        _draw(panel, cells | {"this run" if "study" in claim else "study": claim["difference"]}, line)
        side = "left" if claim["lower_is_better"] else "right"
        panel.set_xlabel(f"difference in {claim['metric']}\nthe claim is {side} of the line", fontsize=9)
        panel.locator_params(axis="x", nbins=4)
        if titled:
            panel.set_title(textwrap.fill(claim["claim"], 42), fontsize=9, parse_math=False)
    return figure


def _draw(panel: Axes, cells: dict[str, Json | None], line: float | None) -> None:
    for y, cell in enumerate(cells.values()):
        if cell:
            seeds = cell.get("per_seed", [])
            panel.plot([cell["low"], cell["high"]], [y, y], c="#bbb", lw=4, solid_capstyle="butt")
            panel.plot(seeds, [y] * len(seeds), "k|")
            panel.plot(cell["value"], y, "o", c=METHOD_COLOUR, ms=4)
    if line is not None:
        panel.axvline(line, c="black", lw=0.8)
    panel.set_yticks(range(len(cells)), list(cells), fontsize=9, parse_math=False)
    panel.set_ylim(len(cells) - 0.5, -0.5)
    panel.grid(axis="x", alpha=0.3)
    panel.spines[["top", "right"]].set_visible(False)
