"""Writing files so that a reader never meets half of one, and reading the text that people hand us."""

import io
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cropcap.core.errors import CropcapError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and move it to `path` once the block has filled it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # a failed write does not say which file it was
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


@contextmanager
def reading(path: Path, expected: str, any_encoding: bool = False) -> Iterator[str]:
    """Yield the file's text. A failure to read or parse it inside the block names the file."""
    try:
        yield _typed_text(path) if any_encoding else path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise CropcapError(f"{path}: {error.strerror}. Expected {expected}.") from error
    except KeyError as error:
        raise CropcapError(f"{path}: an entry has no {error}. Expected {expected}.") from error
    except (ValueError, TypeError, OverflowError) as error:
        raise CropcapError(f"{path}: {error}. Expected {expected}.") from error


def _typed_text(path: Path) -> str:
    """What editors and spreadsheets save: Unicode with a byte-order mark, else UTF-8, else Windows-1252."""
    from bs4 import UnicodeDammit  # the GPU checks run without it

    content = path.read_bytes()
    read = UnicodeDammit(content or b"\n", user_encodings=["utf-8", "windows-1252"])
    if not str(read.original_encoding).startswith(("utf", "windows-1252")):  # anything else is a guess
        raise ValueError("it is neither Unicode nor Windows-1252; save it as UTF-8")
    return io.StringIO(read.unicode_markup, newline=None).read()
