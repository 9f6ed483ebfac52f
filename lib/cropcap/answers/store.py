"""People's answers, in SQLite. See docs/feedback.md for the format.

Answers are only ever added, each in its own transaction. The store keeps a small copy of every photo, so it
does not matter where the originals go.
"""

import base64
import json
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from cropcap.captioning.phrases import LABELS, Phrase, Phrases
from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic, reading
from cropcap.feedback.record import Correction, CorrectionType, MistakeType, Rating, Record

FORMAT_VERSION = 1
APPLICATION_ID = 0x43524F50  # "CROP"
_SCHEMA = (
    "CREATE TABLE photos (digest TEXT PRIMARY KEY, name TEXT NOT NULL, jpeg BLOB NOT NULL)",
    "CREATE TABLE tasks (id INTEGER PRIMARY KEY, photo TEXT NOT NULL, caption TEXT NOT NULL, "
    "UNIQUE (photo, caption))",
    "CREATE TABLE answers (id TEXT PRIMARY KEY, task INTEGER NOT NULL, teacher TEXT NOT NULL, "
    "time REAL NOT NULL, skipped INTEGER NOT NULL, rating TEXT, corrections TEXT NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Task(NamedTuple):
    """One caption of one photo, to be judged."""

    id: int
    photo: str  # the digest of the original's content
    name: str
    caption: Phrases


class Answer(NamedTuple):
    record: Record | None  # None if the task was skipped unanswered
    skipped: bool  # the teacher went on without finishing


class Store:
    def __init__(self, path: Path | str, create: bool = False) -> None:
        self.path = Path(path).expanduser().resolve()
        if create:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.is_file():
            raise CropcapError(f"{path}: no such feedback store. Make one with: cropcap feedback PHOTOS")
        with self._open(write=create) as db:
            if create and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    db.execute(statement)
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise CropcapError(f"{path} is not a cropcap feedback store.")
            _check_version(db.execute("PRAGMA user_version").fetchone()[0], self.path)

    def add_task(self, photo: str, name: str, jpeg: bytes, caption: Phrases) -> int:
        with self._open(write=True) as db:
            return _add_task(db, photo, name, jpeg, caption)

    def tasks(self) -> list[Task]:
        with self._open() as db:
            rows = db.execute(
                "SELECT id, photo, name, caption FROM tasks JOIN photos ON photo = digest ORDER BY id"
            )
            return [Task(id, photo, name, _phrases(json.loads(caption))) for id, photo, name, caption in rows]

    def jpeg(self, photo: str) -> bytes:
        with self._open() as db:
            return db.execute("SELECT jpeg FROM photos WHERE digest = ?", [photo]).fetchone()[0]

    def save(self, task: Task, teacher: str, record: Record | None, skipped: bool = False) -> None:
        """It is on disk when this returns. The teacher's earlier answers to the task stay as history."""
        with self._open(write=True) as db:
            newest = db.execute("SELECT max(time) FROM answers WHERE task = ?", [task.id]).fetchone()[0]
            moment = max(time.time(), (newest or 0) + 1e-3)  # the clock may have been set back
            _add_answer(db, task.id, uuid.uuid4().hex, teacher, moment, skipped, record)

    def answers(self) -> dict[tuple[int, str], Answer]:
        """(task id, teacher) -> that teacher's latest answer, oldest first."""
        latest: dict[tuple[int, str], Answer] = {}
        for task, row in self._history():
            latest.pop((task.id, row["teacher"]), None)
            latest[task.id, row["teacher"]] = Answer(_record(task.photo, task.caption, row), row["skipped"])
        return latest

    def records(self) -> list[Record]:
        return [answer.record for answer in self.answers().values() if answer.record]

    def export_lines(self, path: Path) -> int:
        """Write a JSON line for each task, with its photo and all its answers. Returns how many answers."""
        if path.exists():
            raise CropcapError(f"{path} exists already. Choose another name.")
        history: dict[int, list[dict[str, Any]]] = {}
        for task, row in self._history():
            history.setdefault(task.id, []).append(row)
        with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
            for task in self.tasks():
                line = {
                    "format": FORMAT_VERSION,
                    "photo": task.photo,
                    "name": task.name,
                    "caption": task.caption,
                }
                line |= {
                    "answers": history.get(task.id, []),
                    "jpeg": base64.b64encode(self.jpeg(task.photo)).decode(),
                }
                print(json.dumps(line, ensure_ascii=False), file=file)
        return sum(map(len, history.values()))

    def import_lines(self, path: Path) -> int:
        """Add all of an export, or none of it. Returns how many answers were new."""
        with (
            reading(path, "the lines that `cropcap feedback --export` writes") as text,
            self._open(True) as db,
        ):
            added = 0
            for number, line in enumerate(text.split("\n"), start=1):
                try:
                    added += _add_line(db, json.loads(line), path) if line.strip() else 0
                except (KeyError, ValueError, TypeError, AttributeError) as error:
                    cause = f"it has no {error}" if isinstance(error, KeyError) else error
                    raise ValueError(f"line {number}: {cause}") from error
            return added

    def _history(self) -> list[tuple[Task, dict[str, Any]]]:
        with self._open() as db:
            rows = [dict(row) for row in db.execute("SELECT * FROM answers ORDER BY time, id")]
        tasks = {task.id: task for task in self.tasks()}
        return [
            (
                tasks[row.pop("task")],
                row | {"skipped": bool(row["skipped"]), "corrections": json.loads(row["corrections"])},
            )
            for row in rows
        ]

    @contextmanager
    def _open(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. A writer takes the lock first, so two people's forms wait for each other."""
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as db, db:
                db.row_factory = sqlite3.Row
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
        except sqlite3.Error as error:
            raise CropcapError(f"{self.path}: {error}.") from error


def one_for_each_photo(records: Iterable[Record]) -> list[Record]:
    """A photo gets one caption, so the latest record wins. But praise does not undo a correction."""
    chosen: dict[str, Record] = {}
    for record in records:
        earlier = chosen.get(record.photo)
        if record.corrections or not (earlier and earlier.corrections and earlier.caption == record.caption):
            chosen[record.photo] = record
    return list(chosen.values())


def _check_version(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise CropcapError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade cropcap."
        )


def _add_task(db: sqlite3.Connection, photo: str, name: str, jpeg: bytes, caption: Phrases) -> int:
    key = photo, json.dumps(caption)
    db.execute("INSERT OR IGNORE INTO photos VALUES (?, ?, ?)", [photo, name, jpeg])
    db.execute("INSERT OR IGNORE INTO tasks (photo, caption) VALUES (?, ?)", key)
    return db.execute("SELECT id FROM tasks WHERE photo = ? AND caption = ?", key).fetchone()[0]


def _add_answer(
    db: sqlite3.Connection,
    task: int,
    id: str,
    teacher: str,
    moment: float,
    skipped: bool,
    record: Record | None,
) -> int:
    corrections = json.dumps([asdict(c) for c in record.corrections] if record else [], ensure_ascii=False)
    values = [id, task, teacher, moment, skipped, record and record.rating.value, corrections]
    return db.execute(
        "INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", values
    ).rowcount


def _add_line(db: sqlite3.Connection, line: dict[str, Any], path: Path) -> int:
    _check_version(line["format"], path)
    photo, caption, jpeg = (
        str(line["photo"]),
        _phrases(line["caption"]),
        base64.b64decode(line["jpeg"], validate=True),
    )
    if not jpeg.startswith(b"\xff\xd8"):
        raise ValueError("its photo is not a JPEG")
    task = _add_task(db, photo, str(line["name"]), jpeg, caption)
    return sum(
        _add_answer(
            db, task, a["id"], a["teacher"], float(a["time"]), bool(a["skipped"]), _record(photo, caption, a)
        )
        for a in line["answers"]
    )


def _phrases(values: Sequence[Any]) -> Phrases:
    if not all(label in LABELS and isinstance(words, list) and " ".join(words) for label, words in values):
        raise ValueError(f"{values} is not a list of [label, words]")
    return tuple(Phrase(label, tuple(words)) for label, words in values)


def _record(photo: str, caption: Phrases, answer: dict[str, Any]) -> Record | None:
    if answer["rating"] is None:
        return None
    corrections = tuple(
        Correction(
            CorrectionType(c["correction_type"]),
            c["feedback"],
            MistakeType(c["mistake_type"]),
            tuple(c["marked"]),
            c["fix"],
            Rating(c["rating"]),
        )
        for c in answer["corrections"]
    )
    return Record(photo, caption, Rating(answer["rating"]), corrections, answer["teacher"])
