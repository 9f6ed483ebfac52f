"""The cells of a CSV file as people save or type it. Whatever could be read in two ways is an error."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from cropcap.core.errors import CropcapError
from cropcap.core.files import reading
from cropcap.data.photos import SUFFIXES

MOST_TITLE_ROWS = 10
BOM = "\N{BYTE ORDER MARK}"  # without which Excel misreads UTF-8
_PHOTO_NAME = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))})\b", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    line: int  # on which it starts
    cells: list[str]
    text: str = ""  # as written


def read_rows(path: Path, columns: Sequence[str]) -> list[Row]:
    """The cells of `columns` in each row."""
    with reading(path, f"the columns {', '.join(columns)}", any_encoding=True) as text:
        return _table(text, columns)[2]


def read_numbers(
    path: Path, key: str, columns: Sequence[str], optional: Sequence[str] = ()
) -> list[tuple[int, str, list[float], list[str]]]:
    """Each row's line, its `key` cell, its numbers (none if left blank), and its `optional` cells."""
    with reading(path, f"the columns {', '.join([key, *columns])}", any_encoding=True) as text:
        delimiter, _, rows = _table(text, [key, *columns], optional)
        end = 1 + len(columns)
        cells = [cell for row in rows for cell in row.cells[1:end]]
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
            (line, row[0], [number(line, cell) for cell in row[1:end]] if any(row[1:end]) else [], row[end:])
            for line, row, _ in rows
        ]


def as_csv(grid: Iterable[Iterable[Any]]) -> str:
    """For a spreadsheet to open: text that could pass for a formula is marked as text."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell

    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(inert, line) for line in grid)
    return BOM + text.getvalue()


def with_row(path: Path, columns: Sequence[str], line: int | None, cells: Mapping[str, str]) -> bytes:
    """The file's bytes with `cells` put in the row on `line`, or in a new row. All else stays as it is.

    `columns` find the header, which gains those of `cells` that it lacks. A row in which nothing is left
    but the first of `columns` is dropped.
    """
    content = (path.read_bytes() if path.exists() else b"") or ",".join(columns).encode()
    encoding = _encoding(content)
    lines = io.StringIO(content.decode(encoding), newline="").readlines()
    text = "\n".join(one.rstrip("\r\n") for one in lines).removeprefix(BOM)
    delimiter, header, rows = _table(text, columns)
    names = [name.lower() for name in header.cells]
    added = [name for name in cells if name not in names]
    names += added

    top = header.line + header.text.count("\n") - 2  # the index of the header's last line
    bare = lines[top].rstrip("\r\n")
    end = lines[top][len(bare) :] or "\n"
    lines[top] = delimiter.join([bare, *added]) + end
    if line is None:
        if rows and list(_parsed([rows[-1].text, "next\n"], delimiter))[-1].cells != ["next"]:
            raise CropcapError(f"{path}: line {rows[-1].line} opens a quote that is never closed. Close it.")
        lines[-1] += "" if lines[-1].endswith(("\r", "\n")) else end
        place = slice(len(lines), None)
    else:
        (height,) = [row.text.count("\n") for row in rows if row.line == line]
        place = slice(line - 1, line - 1 + height)
    row = next(csv.reader(lines[place], delimiter=delimiter, skipinitialspace=True), [])
    row += [""] * (len(names) - len(row))
    for name, cell in cells.items():
        row[names.index(name)] = cell
    is_empty = not any(cell for i, cell in enumerate(row) if i != names.index(columns[0]))
    lines[place] = [] if is_empty else [delimiter.join(map(_quoted, row)) + end]
    text = "".join(lines)
    try:
        return (BOM * (content.isascii() and not text.isascii()) + text).encode(encoding)
    except UnicodeEncodeError as error:
        letters = ascii(error.object[error.start : error.end])
        advice = "Rename the photo" if encoding.startswith("utf") else 'Save it as "CSV UTF-8"'
        raise CropcapError(f"{path} is in {encoding}, which cannot hold {letters}. {advice}.") from None


def _encoding(content: bytes) -> str:
    """One that leaves a byte-order mark in the text."""
    for encoding in ("utf-16-le", "utf-16-be"):
        if content.startswith(BOM.encode(encoding)):
            return encoding
    return "utf-8" if content.decode(errors="ignore").encode() == content else "windows-1252"


def _quoted(cell: str) -> str:
    """Whichever delimiter a spreadsheet expects, it does not split this cell."""
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[,;\t"\r\n]|^ ', cell) else cell


def _table(text: str, columns: Sequence[str], optional: Sequence[str] = ()) -> tuple[str, Row, list[Row]]:
    """The delimiter, the first row that names the columns, and those below. A title may stand above."""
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
                others = [names.index(column) if column in names else -1 for column in optional]
                return delimiter, header, [_picked(row, header, wanted, others, delimiter) for row in rows]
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


def _picked(row: Row, header: Row, wanted: list[int], others: list[int], delimiter: str) -> Row:
    """The cells at `wanted`, then those at `others`, where -1 gives a blank."""
    for cell in row.cells:
        if "\n" in cell and any(delimiter in line and _PHOTO_NAME.search(line) for line in cell.split("\n")):
            raise ValueError(f"line {row.line} opens a quote that takes in the rows below it; close it")
    cells, last = row.cells + [""] * len(header.cells), max(wanted)
    has_no_column = any(cells[len(header.cells) :])
    if last + 1 < len(header.cells) and cells[last + 1]:
        has_no_column |= len(row.cells) > len(header.cells) or not header.cells[last + 1]
    spaced = f"{delimiter} "  # as in prose, in a file that otherwise has no space there
    if spaced in row.text and spaced not in header.text and f"{cells[0]}{spaced}" not in row.text:
        unquoted = re.sub(rf'(^|{delimiter})"([^"]|"")*"', r'\1""', row.text)
        pairs = pairwise(cells[1 : last + 2])
        has_no_column |= any(a and b and f"{a}{spaced}{b}" in unquoted for a, b in pairs)
    if has_no_column:
        raise ValueError(
            f"line {row.line} has more cells than the header names, or a cell that runs into the next; "
            f"put quotes round a cell with {delimiter!r} in it"
        )
    return Row(row.line, [cells[i] for i in wanted + others], row.text)
