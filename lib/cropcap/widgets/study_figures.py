"""Showing a study's stored figures."""

import matplotlib.pyplot as plt

from cropcap.experiments.report import estimate_text
from cropcap.experiments.results import Json
from cropcap.widgets.display import DPI, METHOD_COLOUR, show_rows


def study_rows(study: Json, title: str) -> list[dict[str, str]]:
    """One of its tables as text: each figure with its 95% interval."""
    table = study["tables"][title]
    metrics = dict.fromkeys(metric for row in table.values() for metric in row)

    n = next(iter(next(iter(table.values())).values()))["n"]
    heading = f"n = {n}" + (f", {len(study['seeds'])} seeds" if study["seeds"][1:] else "")
    return [
        {heading: method} | {m: estimate_text(row[m]) if m in row else "" for m in metrics}
        for method, row in table.items()
    ]


def show_study(study: Json, title: str, *plotted: str) -> None:
    """A panel for each plotted metric, with its interval and a tick for each seed. Then the whole table."""
    table = study["tables"][title]
    if plotted:
        size = (11, 0.27 * len(table) + 0.7)
        _, axes = plt.subplots(
            1, len(plotted), figsize=size, dpi=DPI, sharey=True, squeeze=False, layout="constrained"
        )
        for panel, metric in zip(axes[0], plotted, strict=True):
            for y, row in enumerate(table.values()):
                if cell := row.get(metric):
                    panel.plot([cell["low"], cell["high"]], [y, y], c="#bbb", lw=4)
                    panel.plot(cell["per_seed"], [y] * len(cell["per_seed"]), "k|")
                    panel.plot(cell["value"], y, "o", c=METHOD_COLOUR, ms=4)
            panel.set_title(metric, fontsize=10)
            panel.set_yticks(range(len(table)), table, fontsize=9)
            panel.set_ylim(len(table) - 0.5, -0.5)
            panel.grid(axis="x", alpha=0.3)
            panel.spines[["top", "right"]].set_visible(False)
        plt.show()
    show_rows(study_rows(study, title))
