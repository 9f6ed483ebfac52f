"""The list of crops, focal points and alt text that a website reads. docs/website.md has its format."""

import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from cropcap.core.errors import CropcapError
from cropcap.core.files import reading, write_json, write_text
from cropcap.data.spreadsheets import as_csv, read_rows
from cropcap.product.cropper import Crop, Result
from cropcap.product.inputs import Input
from cropcap.product.rows import Row

if TYPE_CHECKING:
    from cropcap.product.captioner import Caption

KEY, VERSION = "cropcap_manifest", 1
COLUMNS = (
    *("photo", "file", "url", "alt", "suggested_alt", "alt_confidence", "ratio", "rank", "width", "height"),
    *(
        "x0",
        "y0",
        "x1",
        "y1",
        "photo_width",
        "photo_height",
        "focal_x",
        "focal_y",
        "object_position",
        "doubt",
    ),
    *("reviewed", "not_found", "cannot_fit", "enlarged", "error", KEY),
)


class Manifest:
    def __init__(self, path: Path, inputs: Sequence[Input], overwrite: bool = False) -> None:
        """Refuses now, before any work, what it would refuse to write."""
        self.path, self._overwrite, self._is_csv = path.expanduser(), overwrite, path.suffix.lower() == ".csv"
        if path.suffix.lower() not in (".json", ".csv"):
            raise CropcapError(f"{path}: name the manifest .json or .csv.")
        self._names = {_folded(self._name(item.path)) for item in inputs}
        self._photos: list[Row] = []
        self._failed: list[Row] = []
        self._edited_alts()
        folder = next(parent for parent in self.path.absolute().parents if os.path.lexists(parent))
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise CropcapError(f"Cannot write {path}: {folder} is not a folder that you may write in.")

    def add(self, result: Result, rows: Sequence[Row], caption: "Caption | None") -> None:
        photo = {"photo": self._name(result.path)}
        for row in (row for row in rows if "error" in row):
            error = row["error"].encode(errors="backslashreplace").decode()  # it may name a file in any bytes
            self._failed.append(photo | _picked(row, "ratio", "rank") | {"error": error})
        pairs = zip(result.crops, rows, strict=False)
        if crops := [self._entry(crop, row) for crop, row in pairs if "error" not in row]:
            text, confidence = (caption.text, caption.confidence) if caption else (None, None)
            alt = {"alt": text, "suggested_alt": text, "alt_confidence": confidence}
            self._photos.append(photo | {"size": result.crops[0].size} | alt | {"crops": crops})

    def write(self) -> None:
        if not self._photos and self.path.exists():  # a mistyped folder must not empty a site
            raise CropcapError(f"No photo was cropped, so {self.path} is left as it was.")
        edited = self._edited_alts()  # read again, since a long job leaves time for edits
        for entry in (*self._photos, *self._failed):
            if (name := _folded(entry["photo"])) in edited:
                entry["alt"] = edited[name][0]
                entry["suggested_alt"] = entry.get("suggested_alt") or edited[name][1]
        target = self.path.resolve()  # a link stays a link
        if self._is_csv:
            grid = ([row.get(column) for column in COLUMNS] for row in self._flat_rows())
            write_text(target, as_csv([COLUMNS, *grid]))
        else:
            write_json(target, {KEY: VERSION, "photos": self._photos, "failed": self._failed})
        print(f"cropcap: wrote {self.path}.", file=sys.stderr)

    def _entry(self, crop: Crop, row: Row) -> Row:
        x0, y0, x1, y1 = crop.box
        width, height = crop.output_size or (x1 - x0, y1 - y0)
        file = Path(row["out"]) if "out" in row else None
        return {
            "file": file and self._name(file),
            "url": file and quote(self._relative(file)),
            **{"ratio": crop.ratio, "rank": crop.rank, "width": width, "height": height},
            **_picked(row, "box", "focal_point", "object_position", "doubt"),
            **_picked(row, "reviewed", "not_found", "cannot_fit", "enlarged"),
        }

    def _relative(self, file: Path) -> bytes:
        """From the manifest's folder, with forward slashes, and never starting as a formula does."""
        try:
            path = Path(os.path.relpath(file, self.path.parent)).as_posix()
        except ValueError:  # on another of Windows's drives
            path = file.absolute().as_posix()
        return os.fsencode(path if re.match(r"\w|\.\./|/", path) else f"./{path}")

    def _name(self, file: Path) -> str:
        return self._relative(file).decode(errors="backslashreplace")

    def _flat_rows(self) -> Iterator[Row]:
        groups = {"size": ("photo_width", "photo_height"), "box": ("x0", "y0", "x1", "y1")}
        groups |= {"focal_point": ("focal_x", "focal_y")}
        for row in [photo | crop for photo in self._photos for crop in photo["crops"]] + self._failed:
            for key, columns in groups.items():
                row |= zip(columns, row.get(key, ()), strict=False)
            row |= {key: "; ".join(row.get(key, ())) for key in ("not_found", "cannot_fit")}
            # A spreadsheet takes 16:9 for a time.
            yield row | {"ratio": (row.get("ratio") or "").replace(":", "x"), KEY: VERSION}

    def _edited_alts(self) -> dict[str, tuple[str, str | None]]:
        """The alt texts that someone has changed in the file, with the suggestions that they replaced."""
        edited: dict[str, tuple[str, str | None]] = {}
        for photo, alt, suggested in self._stored():
            if (alt or "") == (suggested or ""):
                continue
            if edited.setdefault(_folded(photo), (alt or "", suggested))[0] != (alt or ""):
                raise CropcapError(f"{self.path} has two edited alt texts for {photo}. Give it one.")
            if _folded(photo) not in self._names and not self._overwrite:
                raise CropcapError(
                    f"{self.path} has your own alt text for {photo}, which is not among these photos. "
                    "Add it, name another manifest, or drop the text with --overwrite."
                )
        return edited

    def _stored(self) -> list[tuple[str, str | None, str | None]]:
        if not os.path.lexists(self.path):
            return []
        expected = "an earlier manifest, since nothing else is replaced; name another file"
        if not self.path.is_file():
            raise CropcapError(f"{self.path} is not a file. Expected {expected}.")
        entries: list[dict[str, Any]]
        with reading(self.path, expected, any_encoding=self._is_csv) as text:
            if KEY not in text:
                raise ValueError("it is not cropcap's manifest")
            if self._is_csv:
                columns = (KEY, "photo", "alt", "suggested_alt")
                rows = (
                    [re.sub(r"^'(?=\s*[=+@-])", "", c) for c in row.cells]
                    for row in read_rows(self.path, columns)
                )
                entries = [dict(zip(columns, row, strict=True)) for row in rows]
                versions = [int(entry[KEY] or VERSION) for entry in entries]
            else:
                stored = json.loads(text)
                entries, versions = list(map(dict, stored["photos"] + stored["failed"])), [stored[KEY]]
            if any(version > VERSION for version in versions):
                raise ValueError("it is from a later release of cropcap")
            return [(str(e["photo"]), e.get("alt"), e.get("suggested_alt")) for e in entries]


def _picked(row: Row, *keys: str) -> Row:
    return {key: row[key] for key in keys if key in row}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()
