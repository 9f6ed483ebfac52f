import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cropcap import CropcapError
from cropcap.answers.questionnaire import Questionnaire
from cropcap.answers.store import Store, one_for_each_photo
from cropcap.captioning.phrases import chunk, sentence, tokenize
from cropcap.feedback.record import CorrectionType, MistakeType, Rating
from cropcap.widgets.form import FeedbackForm

CAPTION = chunk(tokenize("a dog sitting on a bench"))
REPLACE, MISSING, REMOVE = CorrectionType


def filled(path, photos=3):
    store = Store(path, create=True)
    for i in range(photos):
        store.add_task(f"digest{i}", f"{i}.jpg", b"\xff\xd8", CAPTION)
    return store


@pytest.fixture
def store(tmp_path):
    return filled(tmp_path / "réponses?.sqlite")


def opened(store, teacher="Ada"):
    return Questionnaire(store, store.tasks(), teacher)


def correct(form, kind=REPLACE, marked=(1,), fix="cat", rating=Rating.PERFECT, feedback="It is a cat."):
    form.correct(kind, feedback, MistakeType.OBJECT, marked, fix, rating)


def test_round_two_repeats_until_the_caption_is_good_and_resumes_midway(store):
    form = opened(store)
    form.rate(Rating.PERFECT)
    form.rate(Rating.MAJOR_ERRORS)
    correct(form, rating=Rating.MINOR_ERRORS)
    form = opened(store)
    assert (form.position, form.done, sentence(form.caption)) == (1, 1, "a cat sitting on a bench")
    correct(form, REMOVE, (3, 4, 5), rating=Rating.MINOR_ERRORS)
    correct(form, MISSING, (0,), "tabby")
    assert (form.position, form.record) == (2, None)
    assert sentence(store.records()[1].versions()[-1]) == "a tabby cat sitting"
    assert opened(store, "Bo").position == 0


def test_back_and_skip_lose_nothing(store):
    form = opened(store)
    form.rate(Rating.MINOR_ERRORS)
    correct(form)
    saved = store.records()
    form.back()
    assert (form.position, form.caption, form.undone.fix) == (0, CAPTION, "cat")
    form.skip(), form.skip()
    assert store.records() == saved and opened(store).position == 2
    for _ in range(2):
        form.back()
    correct(form, fix="fox")
    assert [r.corrections[0].fix for r in store.records()] == ["fox"]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"feedback": " ", "fix": ""}, "Still needed: a sentence of feedback, the new words."),
        ({"marked": (), "rating": None}, "the words to mark, a new rating"),
        ({"marked": (1, 3)}, "stand together"),
        ({"kind": MISSING, "marked": (1, 2)}, "only the one word"),
        ({"kind": REMOVE, "marked": range(6)}, "leave no caption"),
    ],
)
def test_an_incomplete_answer_says_what_is_missing(store, answer, message):
    form = opened(store)
    form.rate(Rating.MINOR_ERRORS)
    with pytest.raises(CropcapError, match=message):
        correct(form, **answer)
    assert not store.records()[0].corrections


def test_the_widget_keeps_what_was_typed_after_an_error_and_restores_it_on_back(store):
    form = FeedbackForm(store, teacher="Ada")
    form.rating.value = Rating.MINOR_ERRORS
    form.submit.click()
    form.kind.value, form.feedback.value, form.fix.value = REPLACE, "A <b>cat</b>", "cat"
    form.words[2].value = True
    form.submit.click()
    assert "the type of mistake" in form.problem.value and form.feedback.value == "A <b>cat</b>"
    form.mistake.value, form.rating.value = MistakeType.OBJECT, Rating.PERFECT
    form.submit.click()
    assert store.records()[0].corrections[0].marked == (1, 2)
    form.back.click()
    assert [word.description for word in form.words if word.value] == ["dog"] and form.fix.value == "cat"


@settings(max_examples=15)
@given(
    st.text(max_size=30)
    | st.sampled_from(["<script>", "'); DROP TABLE answers;--", "猫\u2028\r\n\0", "=1+1"])
)
def test_typed_text_comes_back_as_typed_through_export_and_import(text):
    with tempfile.TemporaryDirectory() as folder:
        store, copy = filled(Path(folder, "a"), 1), Store(Path(folder, "b"), create=True)
        form = opened(store, f"Ada{text}")
        form.rate(Rating.MINOR_ERRORS)
        correct(form, feedback=f" no {text}")
        assert store.export_lines(lines := Path(folder, "lines")) == 2
        assert (copy.import_lines(lines), copy.import_lines(lines)) == (2, 0)
        (record,) = copy.records()
        assert (record.teacher, record.corrections[0].feedback) == (f"Ada{text}", f" no {text}")
        assert copy.records() == store.records() and copy.jpeg("digest0") == b"\xff\xd8"


def test_a_bad_line_is_named_and_nothing_is_imported(store, tmp_path):
    opened(store).rate(Rating.PERFECT)
    store.export_lines(path := tmp_path / "lines.jsonl")
    first = json.loads(path.read_text(encoding="utf-8").split("\n")[0])
    path.write_text(f"{json.dumps(first)}\n{json.dumps(first | {'caption': 'a dog'})}")
    copy = Store(tmp_path / "copy", create=True)
    with pytest.raises(CropcapError, match=r"lines\.jsonl: line 2"):
        copy.import_lines(path)
    assert not copy.tasks()
    with pytest.raises(CropcapError, match="exists already"):
        store.export_lines(path)


def test_two_people_answer_at_once(tmp_path):
    def answer_all(teacher):
        form = opened(filled(tmp_path / "shared", 20), teacher)
        while form.task:
            form.rate(Rating.ACCEPTABLE)

    with ThreadPoolExecutor() as pool:
        list(pool.map(answer_all, ["Ada", "Bo"]))
    assert len(Store(tmp_path / "shared").records()) == 40


def test_a_killed_writer_loses_no_submitted_answer(store):
    script = (
        "import itertools, sys; from cropcap.feedback.store import Store; store = Store(sys.argv[1])\n"
        "for i in itertools.count(): store.save(store.tasks()[0], str(i), None, True); print(i, flush=True)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, store.path], stdout=subprocess.PIPE, text=True
    ) as writer:
        submitted = [writer.stdout.readline().strip() for _ in range(25)]
        os.kill(writer.pid, signal.SIGKILL)
        submitted += writer.stdout.read().split()
    assert set(submitted) <= {teacher for _, teacher in Store(store.path).answers()}


def test_other_files_and_newer_formats_are_refused_untouched(store, tmp_path):
    (text := tmp_path / "notes.txt").write_text("my notes, which are no database")
    sqlite3.connect(other := tmp_path / "other.db", isolation_level=None).execute("CREATE TABLE t (x)")
    sqlite3.connect(store.path, isolation_level=None).execute("PRAGMA user_version = 99")
    for path, message in ((text, "not a database"), (other, "not a cropcap"), (store.path, "Upgrade")):
        before = path.read_bytes()
        with pytest.raises(CropcapError, match=message):
            Store(path, create=True)
        assert path.read_bytes() == before


def test_format_1_opens(tmp_path):
    here, imported = Path(__file__).parent, Store(tmp_path / "imported", create=True)
    imported.import_lines(here / "format_1.jsonl")
    (record,) = Store(shutil.copy(here / "format_1.sqlite", tmp_path)).records()
    assert sentence(record.versions()[-1]) == "a cat sitting on a bench" and imported.records() == [record]


def test_praise_from_one_teacher_does_not_undo_anothers_correction(store):
    form = opened(store)
    form.rate(Rating.MINOR_ERRORS)
    correct(form)
    opened(store, "Bo").rate(Rating.ACCEPTABLE)
    assert [record.teacher for record in one_for_each_photo(store.records())] == ["Ada"]
