"""Diagrams of a system, as boxes on a grid with arrows between them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from cropcap.experiments.plots import DPI
from cropcap.widgets.display import show_figure
from cropcap.widgets.saving import Targets

FILLS = {"data": "#f1f3f5", "frozen": "#d0ebff", "learned": "#ffe8cc", "signal": "#d3f9d8"}

Box = tuple[float, float, str, str]  # column, row, text, and one of FILLS


class Arrow(NamedTuple):
    start: str
    end: str
    label: str = ""
    bend: float = 0.0


def show_diagram(boxes: Mapping[str, Box], arrows: Sequence[tuple[Any, ...]], save: Targets = ()) -> None:
    columns, rows = max(box[0] for box in boxes.values()), max(box[1] for box in boxes.values())
    figure = Figure((11, 1.1 * rows + 1.3), DPI)
    panel = figure.add_axes((0, 0, 1, 1), xlim=(-0.55, columns + 0.55), ylim=(rows + 0.75, -0.45))
    panel.axis("off")

    def outline(kind: str) -> dict[str, object]:
        return {"boxstyle": "round,pad=0.5", "fc": FILLS[kind], "ec": "#868e96"}

    drawn = {
        name: panel.text(x, y, text, ha="center", va="center", size=10, bbox=outline(kind))
        for name, (x, y, text, kind) in boxes.items()
    }
    for start, end, label, bend in (Arrow(*arrow) for arrow in arrows):
        ends = {"patchA": drawn[start].get_bbox_patch(), "patchB": drawn[end].get_bbox_patch()}
        style = {"arrowstyle": "-|>", "color": "#495057", "connectionstyle": f"arc3,rad={bend}"}
        panel.annotate("", boxes[end][:2], boxes[start][:2], arrowprops=style | ends, zorder=4)
        a, b = (complex(*panel.transData.transform(boxes[name][:2])) for name in (start, end))
        middle = (a + b) / 2 - 0.5j * bend * (b - a)
        x, y = panel.transData.inverted().transform((middle.real, middle.imag))
        panel.text(
            x,
            y,
            label,
            ha="center",
            va="center",
            size=9,
            zorder=5,
            bbox={"fc": "white", "ec": "none", "pad": 1},
        )
    for i, kind in enumerate(kind for kind in FILLS if any(box[3] == kind for box in boxes.values())):
        figure.text(
            0.03 + 0.07 * i, 0.15 / figure.get_figheight(), kind, ha="center", size=8, bbox=outline(kind)
        )
    show_figure(figure, save)
