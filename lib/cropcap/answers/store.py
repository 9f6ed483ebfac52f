"""People's answers, in SQLite. See docs/feedback.md for the format.

Answers are added each in its own transaction, and go only with their photo. The store keeps a small copy of
every photo, so it does not matter where the originals go.
"""

import base64
import json
import sqlite3
import time
import unicodedata
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from cropcap.answers.old_marks import with_whole_words
from cropcap.captioning.phrases import LABELS, Phrase, Phrases, words_of
from cropcap.core.errors import CropcapError
from cropcap.core.files import atomic, reading
from cropcap.feedback.record import QUALITY, Correction, CorrectionType, MistakeType, Rating, Record

FORMAT_VERSION = 2
APPLICATION_ID = 0x43524F50  # "CROP"
_FORMAT_1 = (
    "CREATE TABLE photos (digest TEXT PRIMARY KEY, name TEXT NOT NULL, jpeg BLOB NOT NULL)",
    "CREATE TABLE tasks (id INTEGER PRIMARY KEY, photo TEXT NOT NULL, caption TEXT NOT NULL, "
    "UNIQUE (photo, caption))",
    "CREATE TABLE answers (id TEXT PRIMARY KEY, task INTEGER NOT NULL, teacher TEXT NOT NULL, "
    "time REAL NOT NULL, skipped INTEGER NOT NULL, rating TEXT, corrections TEXT NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    "PRAGMA user_version = 1",
)
_TO_FORMAT_2 = (
    "CREATE TABLE views (photo TEXT NOT NULL, side INTEGER NOT NULL, png BLOB NOT NULL, "
    "PRIMARY KEY (photo, side))",
    "PRAGMA user_version = 2",
)
_ANSWERS = "SELECT answers.*, photo, caption FROM answers JOIN tasks ON task = tasks.id"


class Task(NamedTuple):
    """One caption of one photo, to be judged."""

    id: int
    photo: str  # the digest of the original's content
    name: str
    caption: Phrases


class StaleAnswer(CropcapError):
    """The teacher has answered the task elsewhere since this page read it."""


class Store:
    def __init__(self, path: Path | str, create: bool = False) -> None:
        self.path = Path(path).expanduser().resolve()
        if create:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.is_file():
            raise CropcapError(f"{path}: no such feedback store. Make one with: cropcap feedback PHOTOS")
        with self._open(write=create) as db:
            if create and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in (*_FORMAT_1, *_TO_FORMAT_2):
                    db.execute(statement)
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                raise CropcapError(f"{path} is not a cropcap feedback store.")
            _check_version(_version(db), self.path)

    def add_task(
        self, photo: str, name: str, jpeg: bytes, caption: Phrases, views: Mapping[int, bytes] = {}
    ) -> int:
        """`views` has, for a model's input size, the very pixels that it was given, as a PNG."""
        with self._open(write=True) as db:
            return _add_task(db, photo, name, jpeg, caption, views)

    def tasks(self) -> list[Task]:
        with self._open() as db:
            rows = db.execute(
                "SELECT id, photo, name, caption FROM tasks JOIN photos ON photo = digest ORDER BY id"
            )
            return [Task(id, photo, name, _phrases(json.loads(caption))) for id, photo, name, caption in rows]

    def jpeg(self, photo: str) -> bytes:
        with self._open() as db:
            if not (row := db.execute("SELECT jpeg FROM photos WHERE digest = ?", [photo]).fetchone()):
                raise CropcapError(f"Photo {photo} has been removed from {self.path}.")
            return row[0]

    def views(self, photo: str) -> dict[int, bytes]:
        with self._open() as db:
            if _version(db) < 2:
                return {}
            return dict(db.execute("SELECT side, png FROM views WHERE photo = ?", [photo]).fetchall())

    def save(self, record: Record, replacing: Record | None) -> None:
        """On disk when this returns. `replacing` must still be the teacher's answer; it stays as history."""
        with self._open(write=True) as db:
            if not (task := _task_id(db, record.photo, record.caption)):
                raise CropcapError("This photo has been removed from the store. Skip it.")
            if _answers_of(db, record.teacher, "WHERE task = ?", task).get(task) != replacing:
                raise StaleAnswer("This photo has been answered on another page under the same name.")
            newest = db.execute("SELECT max(time) FROM answers WHERE task = ?", [task]).fetchone()[0]
            moment = max(time.time(), (newest or 0) + 1e-3)  # the clock may have been set back
            _add_answer(db, task, uuid.uuid4().hex, record.teacher, moment, False, record)

    def answers_of(self, teacher: str) -> dict[int, Record]:
        """By task id, however the name was typed."""
        with self._open() as db:
            return _answers_of(db, teacher)

    def records(self) -> list[Record]:
        """Each teacher's latest answer to each task, oldest first."""
        with self._open() as db:
            return [
                record
                for _, record in _latest(db.execute(f"{_ANSWERS} ORDER BY time, answers.id").fetchall())
            ]

    def remove(self, photos: Sequence[str]) -> int:
        """Erase photos with their tasks and answers. Returns how many answers went."""
        erased = 0
        with self._open(write=True) as db:
            db.execute("PRAGMA secure_delete = ON")
            for photo in photos:
                answers = "DELETE FROM answers WHERE task IN (SELECT id FROM tasks WHERE photo = ?)"
                erased += db.execute(answers, [photo]).rowcount
                db.execute("DELETE FROM photos WHERE digest = ?", [photo])
                for table in ("tasks", "views") if _version(db) > 1 else ("tasks",):
                    db.execute(f"DELETE FROM {table} WHERE photo = ?", [photo])
            db.commit()
            db.execute("VACUUM")  # pages that SQLite split earlier may still hold copies
        return erased

    def export_lines(self, path: Path) -> int:
        """Write a JSON line for each answered task, with its photo and all its answers. Returns how many."""
        if path.exists():
            raise CropcapError(f"{path} exists already. Choose another name.")
        history: dict[int, list[dict[str, Any]]] = {}
        with self._open() as db:
            for row in map(dict, db.execute("SELECT * FROM answers ORDER BY time, id")):
                row |= {"skipped": bool(row["skipped"]), "corrections": json.loads(row["corrections"])}
                history.setdefault(row.pop("task"), []).append(row)
        answered = [task for task in self.tasks() if any(a["rating"] for a in history.get(task.id, []))]
        with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
            for task in answered:
                line = {
                    "format": FORMAT_VERSION,
                    "photo": task.photo,
                    "name": task.name,
                    "caption": task.caption,
                    "answers": history[task.id],
                    "jpeg": base64.b64encode(self.jpeg(task.photo)).decode(),
                    "views": {
                        side: base64.b64encode(png).decode() for side, png in self.views(task.photo).items()
                    },
                }
                print(json.dumps(line, ensure_ascii=False), file=file)
        return sum(len(history[task.id]) for task in answered)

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


def name_key(name: str) -> str:
    """What is left of a name without its letter case, spacing and Unicode form."""
    return "".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).casefold()).split())


def _latest(rows: Sequence[sqlite3.Row]) -> list[tuple[int, Record]]:
    """Task ids with the answers that count. Rows of release 0.2.0 that only take away do not."""
    latest: dict[tuple[int, str], Record] = {}
    for row in rows:
        key = row["task"], row["teacher"]
        record = _stored_record(
            row["photo"], row["caption"], row["teacher"], row["rating"], row["corrections"]
        )
        if record and not row["skipped"] and not (key in latest and _is_cut_short(record, latest[key])):
            latest.pop(key, None)
            latest[key] = record
    return [(task, record) for (task, _), record in latest.items()]


def _is_cut_short(record: Record, whole: Record) -> bool:
    begun = whole.corrections[: len(record.corrections)]
    return record.final_rating not in QUALITY and (record.rating, record.corrections) == (whole.rating, begun)


def _answers_of(db: sqlite3.Connection, teacher: str, where: str = "", *values: int) -> dict[int, Record]:
    rows, key = db.execute(f"{_ANSWERS} {where} ORDER BY time, answers.id", values), name_key(teacher)
    own = _latest([row for row in rows if name_key(row["teacher"]) == key])
    # An old store may have a task under two spellings. Both are taught; the fuller one is reopened.
    return dict(sorted(own, key=lambda pair: (bool(pair[1].corrections), pair[1].final_rating in QUALITY)))


def _version(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _check_version(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise CropcapError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade cropcap."
        )


def _add_task(
    db: sqlite3.Connection, photo: str, name: str, jpeg: bytes, caption: Phrases, views: Mapping[int, bytes]
) -> int:
    if views and _version(db) < 2:  # only now, so that reading and answering leave an old store as it is
        for statement in _TO_FORMAT_2:
            db.execute(statement)
    db.execute("INSERT OR IGNORE INTO photos VALUES (?, ?, ?)", [photo, name, jpeg])
    for side, png in views.items():
        db.execute("INSERT OR REPLACE INTO views VALUES (?, ?, ?)", [photo, side, png])
    db.execute("INSERT OR IGNORE INTO tasks (photo, caption) VALUES (?, ?)", [photo, json.dumps(caption)])
    return _task_id(db, photo, caption)


def _task_id(db: sqlite3.Connection, photo: str, caption: Phrases) -> int:
    """0 if there is none. An open page cannot go by the id, which a removal frees for another photo."""
    rows = db.execute("SELECT id FROM tasks WHERE photo = ? AND caption = ?", [photo, json.dumps(caption)])
    return next(rows, [0])[0]


def _add_answer(
    db: sqlite3.Connection,
    task: int,
    id: str,
    teacher: str,
    moment: float,
    skipped: bool,
    record: Record | None,
) -> int:
    corrections = [asdict(c) | {"whole_words": True} for c in record.corrections] if record else []
    values = [
        id,
        task,
        teacher,
        moment,
        skipped,
        record and record.rating.value,
        json.dumps(corrections, ensure_ascii=False),
    ]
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
    views = {int(side): base64.b64decode(png, validate=True) for side, png in line.get("views", {}).items()}
    if not all(png.startswith(b"\x89PNG") for png in views.values()):
        raise ValueError("a view of its photo is not a PNG")
    task = _add_task(db, photo, str(line["name"]), jpeg, caption, views)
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


@lru_cache(maxsize=2**16)  # every click reads them again, and checking a record chunks its captions
def _stored_record(
    photo: str, caption: str, teacher: str, rating: str | None, corrections: str
) -> Record | None:
    answer = {"teacher": teacher, "rating": rating, "corrections": json.loads(corrections)}
    return _record(photo, _phrases(json.loads(caption)), answer)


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
    if not all(c.get("whole_words") for c in answer["corrections"]):
        corrections = with_whole_words(words_of(caption), corrections)
    return Record(photo, caption, Rating(answer["rating"]), corrections, answer["teacher"])
