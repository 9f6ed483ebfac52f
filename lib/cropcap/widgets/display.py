"""What every notebook shows: source code, tables, photos and learning curves. `save` names files for it."""

import html
import inspect
import io
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from IPython.display import Image as Picture
from IPython.display import Markdown, display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from cropcap.data.photos import Photo
from cropcap.experiments.measures import Table
from cropcap.experiments.plots import DPI, METHOD_COLOUR, TRUTH_COLOUR
from cropcap.training import Curve
from cropcap.widgets.saving import Rows, Targets, grid_of, save_as
from cropcap.widgets.thumbnails import thumbnail

INTERVAL = re.compile(r"\((-?[\d.]+) to (-?[\d.]+)\)")


def show_source(*functions: Callable[..., Any]) -> None:
    source = "\n".join(textwrap.dedent(inspect.getsource(function)) for function in functions)
    display(Markdown(f"```python\n{source}```"))


def show_figure(figure: Figure, save: Targets = ()) -> None:
    save_as(save, figure=figure)
    figure.savefig(png := io.BytesIO(), format="png", bbox_inches="tight")
    display(Picture(png.getvalue()))


def show_table(table: Table, save: Targets = ()) -> None:
    """Each figure with its 95% interval."""
    heading = f"n = {next(iter(next(iter(table.values())).values())).n} photos"
    show_rows(
        [{heading: name} | {m: cell.estimate for m, cell in row.items()} for name, row in table.items()], save
    )


def show_rows(rows: Rows, save: Targets = ()) -> None:
    """A table whose long cells wrap, and whose text stays text."""
    save_as(save, rows)
    lines = [[_cell("td" if i else "th", cell) for cell in line] for i, line in enumerate(grid_of(rows))]
    head, *body = (f"<tr>{''.join(line)}</tr>" for line in lines)
    table = f'<table class="mathjax_ignore"><thead>{head}</thead><tbody>{"".join(body)}</tbody></table>'
    display({"text/html": table}, raw=True)


def _cell(tag: str, value: Any) -> str:
    """An interval is small and stays on one line. The style is inline, which an untrusted notebook keeps."""
    text = INTERVAL.sub(r"<small>(\1&nbsp;to&nbsp;\2)</small>", html.escape(str(value)))
    return f'<{tag} style="text-align: left">{text}</{tag}>'


def panels(count: int, columns: int = 6, height: float = 2.0) -> list[Axes]:
    """A grid of blank axes, the width of a notebook."""
    rows = math.ceil(count / columns)
    axes = Figure((11, height * rows), DPI, layout="constrained").subplots(rows, columns, squeeze=False)
    for panel in axes.flat:
        panel.axis("off")
    return list(axes.flat[:count])


def show_panels(grid: Sequence[Axes], save: Targets = ()) -> None:
    figure = grid[0].figure
    assert isinstance(figure, Figure)
    show_figure(figure, save)


def draw_photo(panel: Axes, photo: Photo, title: str = "", boxes: Sequence[Any] = (), wrap: int = 30) -> None:
    """The first box is drawn as a method's, in orange; a second as the truth, in dashed blue."""
    image = thumbnail(photo.path)
    panel.imshow(image, extent=(0, 1, 1, 0), aspect=image.height / image.width)
    panel.set_title(
        "\n".join(textwrap.fill(line, wrap) for line in title.split("\n")), fontsize=9, parse_math=False
    )
    for box, colour, style in zip(boxes, (METHOD_COLOUR, TRUTH_COLOUR), ("-", "--"), strict=False):
        x0, y0, x1, y1 = map(float, box)
        outline = Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, lw=2, ec=colour, ls=style, clip_on=False)
        panel.add_patch(outline)


def show_photos(
    photos: Sequence[Photo],
    titles: Sequence[str] = (),
    *boxes: Sequence[Any],
    columns: int = 6,
    save: Targets = (),
) -> None:
    """Each further argument gives one box for each photo."""
    for i, panel in enumerate(panels(len(photos), columns, height=12.5 / columns)):
        draw_photo(
            panel, photos[i], titles[i] if titles else "", [column[i] for column in boxes], 150 // columns
        )
    show_panels([panel], save)


def show_curves(
    curves: dict[str, Curve], *logs: str, validation: str = "validation", save: Targets = ()
) -> None:
    """A panel for each logged value, with a line for each model. `validation` titles that one."""
    figure = Figure((11, 2.6), DPI, layout="constrained")
    axes = figure.subplots(1, len(logs), squeeze=False)
    for panel, log in zip(axes[0], logs, strict=True):
        for number, (name, curve) in enumerate(curves.items()):
            points = [(point["step"], point[log]) for point in curve if log in point]
            if points:
                panel.plot(
                    *zip(*points, strict=True),
                    "o-" if len(points) < 25 else "-",
                    c=f"C{number}",
                    ms=3,
                    label=name,
                )
        panel.set_title(validation if log == "validation" else log, fontsize=10)
        panel.set_xlabel("step")
        panel.spines[["top", "right"]].set_visible(False)
    if len(curves) > 1:
        figure.legend(
            *axes[0, 0].get_legend_handles_labels(), loc="outside right center", fontsize=8, frameon=False
        )
    show_figure(figure, save)
