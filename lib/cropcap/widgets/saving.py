"""Saving what a notebook shows, in the format that each file's name asks for."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from pylatexenc.latexencode import unicode_to_latex

from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic, write_text
from cropcap.data.spreadsheets import as_csv
from cropcap.experiments.measures import Estimate

Rows = Sequence[dict[str, Any]]
Targets = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_TABLES, _FIGURES = (".csv", ".md", ".tex"), (".svg", ".pdf", ".png", ".jpg")


def save_as(targets: Targets, rows: Rows | None = None, figure: Figure | None = None) -> None:
    for path in map(Path, [targets] if isinstance(targets, str | os.PathLike) else targets):
        suffix = path.suffix.lower()
        if rows is not None and suffix in _TABLES:
            write_text(path, {".csv": _as_csv, ".md": as_markdown, ".tex": _as_latex}[suffix](rows))
        elif figure is not None and suffix in _FIGURES:
            with atomic(path) as scratch:
                figure.savefig(scratch, format=suffix[1:], bbox_inches="tight", dpi=110)
        else:
            suffixes = _TABLES * (rows is not None) + _FIGURES * (figure is not None)
            raise CropcapError(f"{path}: this saves as {', '.join(suffixes)}.")


def grid_of(rows: Rows) -> list[list[Any]]:
    """The header, then each row's cells."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return [columns, *([row.get(column, "") for column in columns] for row in rows)]


def as_markdown(rows: Rows) -> str:
    header, *body = (
        [re.sub(r"([\\|*_<\[$])", r"\\\1", " ".join(str(c).split())) for c in line] for line in grid_of(rows)
    )
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *body])


def _as_latex(rows: Rows) -> str:
    grid = [
        [unicode_to_latex(str(cell), unknown_char_warning=False) for cell in line] for line in grid_of(rows)
    ]
    # The braces keep a row that starts with "[" or "*" from being read as an option of the one before.
    header, *body = ("{}" + " & ".join(line) + r" \\" for line in grid)
    lines = [rf"\begin{{tabular}}{{{'l' * len(grid[0])}}}", r"\toprule", header, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def _as_csv(rows: Rows) -> str:
    """A figure and its interval's ends get a column each."""

    def cells(column: str, value: Any) -> dict[str, Any]:
        if isinstance(value, Estimate):
            return {column: value.value, f"{column}, low": value.low, f"{column}, high": value.high}
        return {column: value}

    spread = [{name: cell for pair in row.items() for name, cell in cells(*pair).items()} for row in rows]
    return as_csv(grid_of(spread))
