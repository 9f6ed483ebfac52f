"""The cells of a CSV file as people save or type it. Whatever could be read in two ways is an error."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from cropcap.core.files import reading
from cropcap.data.photos import SUFFIXES

MOST_TITLE_ROWS = 10
_PHOTO_NAME = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})\b", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    line: int  # on which it starts
    cells: list[str]
    text: str = ""  # as written


def read_rows(path: Path, columns: Sequence[str]) -> list[Row]:
    """The cells of `columns` in each row."""
    with reading(path, f"the columns {', '.join(columns)}", any_encoding=True) as text:
        return _table(text, columns)[1]


def read_numbers(path: Path, key: str, columns: Sequence[str]) -> list[tuple[int, str, list[float]]]:
    """Each row's line, its `key` cell, and its numbers, of which a row left blank has none."""
    with reading(path, f"the columns {', '.join([key, *columns])}", any_encoding=True) as text:
        delimiter, rows = _table(text, [key, *columns])
        cells = [cell for row in rows for cell in row.cells[1:]]
        # Where commas do not part the cells, a point may mark thousands, unless another number shows not.
        point_is_decimal = not any("," in cell for cell in cells) and (
            delimiter == "," or any("." in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)
        )

        def number(line: int, cell: str) -> float:
            if _MAYBE_THOUSANDS.fullmatch(cell) and not point_is_decimal:
                raise ValueError(
                    f"line {line}: the mark in {cell!r} may be for thousands or for decimals; "
                    "write whole numbers without one"
                )
            try:
                return float(cell.replace(",", "."))
            except ValueError:
                raise ValueError(f"line {line}: {cell!r} is not a number") from None

        return [
            (line, name, [number(line, cell) for cell in written] if any(written) else [])
            for line, (name, *written), _ in rows
        ]


def _table(text: str, columns: Sequence[str]) -> tuple[str, list[Row]]:
    """The delimiter, and the rows below the first that names the columns. A title may stand above that."""
    lines = [f"{line}\n" for line in text.split("\n")]
    for delimiter in ",;\t":  # spreadsheets differ by country
        rows = _parsed(lines, delimiter)
        for header in islice(rows, MOST_TITLE_ROWS + 1):
            names = [cell.lower() for cell in header.cells]
            if set(columns) <= set(names):
                for column in columns:
                    if (
                        sum(
                            bool(re.fullmatch(rf"{column}([ ._(-]*\d+|[ ._(-]+[a-z])?\)?", name))
                            for name in names
                        )
                        > 1
                    ):
                        raise ValueError(
                            f"line {header.line} has two {column} columns; give each value a row"
                        )
                wanted = [names.index(column) for column in columns]
                return delimiter, [_picked(row, header, wanted, delimiter) for row in rows]
    raise ValueError("none of its first rows names all the columns")


def _parsed(lines: list[str], delimiter: str) -> Iterator[Row]:
    reader, start = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Row(start + 1, list(map(str.strip, cells)), "".join(lines[start : reader.line_num]))
            start = reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {start + 1}: {error}; is a quote never closed?") from error


def _picked(row: Row, header: Row, wanted: list[int], delimiter: str) -> Row:
    for cell in row.cells:
        if "\n" in cell and any(delimiter in line and _PHOTO_NAME.search(line) for line in cell.split("\n")):
            raise ValueError(f"line {row.line} opens a quote that takes in the rows below it; close it")
    cells, last = row.cells + [""] * len(header.cells), max(wanted)
    has_no_column = any(cells[len(header.cells) :])
    if last + 1 < len(header.cells) and cells[last + 1]:
        has_no_column |= len(row.cells) > len(header.cells) or not header.cells[last + 1]
    spaced = f"{delimiter} "  # as in prose, in a file that otherwise has no space there
    if spaced not in header.text and f"{cells[0]}{spaced}" not in row.text:
        pairs = pairwise(cells[1 : last + 2])
        has_no_column |= any(a and b and f"{a}{spaced}{b}" in row.text for a, b in pairs)
    if has_no_column:
        raise ValueError(
            f"line {row.line} has more cells than the header names, or a cell that runs into the next; "
            f"put quotes round a cell with {delimiter!r} in it"
        )
    return Row(row.line, [cells[i] for i in wanted])
