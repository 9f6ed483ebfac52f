"""What the commands print: a row for each answer or error, under a progress bar."""

import json
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from PIL import Image
from tqdm import tqdm

Row = dict[str, Any]


def print_rows(
    by_photo: Iterable[list[Row]], total: int, as_json: bool, describe: Callable[[Row], str]
) -> int:
    """Returns the exit status."""
    warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # phones take photos of that size
    failed = 0
    for rows in tqdm(by_photo, total=total, unit="photo", disable=None if total > 1 else True):
        failed += any("error" in row for row in rows)
        for row in rows:
            if as_json:
                tqdm.write(json.dumps(row))
            elif "error" in row:
                tqdm.write(f"{row['path']}: {row['error']}", sys.stderr)
            elif line := describe(row):
                tqdm.write(line)
    if failed:
        print(f"cropcap: {failed} of {total} failed.", file=sys.stderr)
    return 1 if failed else 0
