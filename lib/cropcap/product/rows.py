"""What the commands print: a row for each answer or error under a progress bar, and a closing count."""

import json
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from tqdm import tqdm

Row = dict[str, Any]

# The keys that make a row more than a plain success: its words in the row, and in the closing count.
_REMARKS = {
    "enlarged": ("enlarged {:g} times", "enlarged"),
    "dropped_frames": ("first frame or page only, {} dropped", "had frames or pages dropped"),
    "not_found": ("not found: {}", "lacked a thing to keep"),
    "cannot_fit": ("cannot fit: {}", "had a thing that cannot fit"),
    "reviewed": ("reviewed", "reviewed"),
    "already_done": ("already done", "already done"),
}


def remarks(**values: Any) -> Row:
    return {key: value for key, value in values.items() if value}


def _spoken(value: Any) -> Any:
    return ", ".join(value) if isinstance(value, tuple) else value


def print_rows(
    by_photo: Iterable[list[Row]],
    total: int,
    as_json: bool,
    describe: Callable[[Row], str],
    left_out: Mapping[Path, str] | None = None,
) -> int:
    """Returns the exit status."""
    warnings.filterwarnings(
        "ignore", module=r"PIL\."
    )  # about odd tags and large photos, without a file's name
    photos_with: Counter[str] = Counter()
    for rows in tqdm(by_photo, total=total, unit="photo", disable=None if total > 1 else True):
        photos_with.update({key for row in rows for key in row})
        for row in rows:
            if as_json:
                tqdm.write(json.dumps(row))
            elif "error" in row:
                tqdm.write(f"{row['path']}: {row['error']}", sys.stderr)
            elif line := describe(row):
                notes = "; ".join(
                    words.format(_spoken(row[key])) for key, (words, _) in _REMARKS.items() if key in row
                )
                tqdm.write(f"{line} ({notes})" if notes else line)
    outcomes = {"error": "failed"} | {key: words for key, (_, words) in _REMARKS.items()}
    if counts := [
        f"{photos_with[key]} of {total} {words}" for key, words in outcomes.items() if photos_with[key]
    ]:
        print(f"cropcap: {', '.join(counts)}.", file=sys.stderr)
    if left_out:
        kinds = (f"{n} {what}{'s' * (n > 1)}" for what, n in Counter(left_out.values()).most_common())
        print(f"cropcap: left out {', '.join(kinds)}.", file=sys.stderr)
    return 1 if photos_with["error"] else 0
