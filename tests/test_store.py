import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cropcap import CropcapError
from cropcap.answers.fixes import fixes_of
from cropcap.answers.lessons import lessons_in
from cropcap.answers.questionnaire import Questionnaire
from cropcap.answers.store import Store
from cropcap.captioning.phrases import chunk, sentence, tokenize, words_of
from cropcap.feedback.record import Correction, CorrectionType, MistakeType, Rating, Record
from cropcap.product.cli import main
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
    assert (form.position, form.step) == (2, 0)
    assert sentence(store.records()[1].versions()[-1]) == "a tabby cat sitting"
    assert opened(store, "Bo").position == 0


def said(store):
    return [sentence(record.versions()[-1]) for record in store.records()]


def twice_corrected(store):
    form = opened(store)
    form.rate(Rating.MAJOR_ERRORS)
    correct(form, rating=Rating.MINOR_ERRORS)
    correct(form, marked=(5,), fix="sofa", feedback="A sofa.")
    return form


def click(form, action, **changes):
    form.act(form.screen["number"], action, form.screen.get("answer", {}) | changes)


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["back", "back", "submit", "skip"]), max_size=12))
def test_no_walk_through_unchanged_screens_changes_an_answer(actions):
    with tempfile.TemporaryDirectory() as folder:
        form = FeedbackForm(store := filled(Path(folder, "a"), 1), teacher="Ada")
        twice_corrected(store)
        saved = store.records()
        click(form, "skip")
        for action in actions:
            click(form, "back" if form.screen["page"] == "end" else action)
        assert store.records() == saved


def test_changing_an_earlier_step_keeps_the_later_corrections(store):
    form = twice_corrected(store)
    form.back(), form.back()
    correct(form, fix="big red fox", rating=Rating.MINOR_ERRORS)
    assert said(store) == ["a big red fox sitting on a sofa"] and form.given.marked == (7, 8)
    form.back(), form.back()
    form.rate(Rating.MINOR_ERRORS)
    assert said(store) == ["a big red fox sitting on a sofa"]
    correct(form, marked=(5,), fix="chair", rating=Rating.MINOR_ERRORS)
    assert said(store) == ["a dog sitting on a chair"] and "A sofa." in form.notice


def test_rating_an_earlier_step_good_withdraws_what_followed(store):
    form = twice_corrected(store)
    form.back(), form.back()
    correct(form)
    assert said(store) == ["a cat sitting on a bench"] and form.position == 1


@pytest.mark.parametrize("reached", [0, 1])
@pytest.mark.parametrize("action", ["skip", "back", "submit"])
def test_an_older_tab_takes_nothing_from_a_newer_answer(store, reached, action):
    old = FeedbackForm(store, teacher="ada")
    if reached:
        click(old, "submit", rating="major errors")
    new = opened(store)
    if not reached:
        new.rate(Rating.MAJOR_ERRORS)
    correct(new)
    saved = store.records()
    fox = {"kind": "replace", "mistake": "object", "feedback": "A fox!", "marked": [1], "fix": "fox"}
    click(old, action, rating="perfect", **fox)
    assert store.records() == saved
    if action == "submit":
        assert old.screen["answer"]["fix"] == "cat" and ("A fox!" in old.screen["notice"]) == reached


def test_an_older_tabs_correction_of_other_words_is_added(store):
    opened(store).rate(Rating.MAJOR_ERRORS)
    old, new = opened(store), opened(store)
    correct(new, fix="tabby cat")
    correct(old, marked=(5,), fix="sofa", rating=Rating.MINOR_ERRORS)
    assert said(store) == ["a tabby cat sitting on a sofa"] and opened(store).done == 1


@pytest.mark.parametrize("action", ["skip", "back", "submit"])
def test_a_click_acts_only_on_its_own_screen(store, action):
    form = FeedbackForm(store, teacher="Ada")
    click(form, "skip"), click(form, "skip")
    number = form.screen["number"]
    form.act(number, action, {"rating": "perfect"})
    screen, saved = form.screen, store.records()
    for second in ("skip", "back", "submit"):
        form.act(number, second, {"rating": "perfect"})
    assert (form.screen, store.records()) == (screen, saved)


def test_skipped_photos_are_not_done_and_come_back(store):
    form = opened(store)
    form.skip(), form.rate(Rating.PERFECT), form.rate(Rating.MINOR_ERRORS), form.skip()
    assert (form.task, form.done, opened(store).position) == (None, 1, 0)
    form.resume(), form.skip()
    assert (form.position, form.step) == (2, 1)


@pytest.mark.parametrize("name", ["ZOË STRAUSS", " zoe\u0308\u00a0 strauß", "\uff3aoëStrauss"])
def test_a_name_matches_however_it_is_typed(store, name):
    opened(store, "Zoë Strauß").rate(Rating.MINOR_ERRORS)
    correct(opened(store, name))
    assert [(r.teacher, len(r.corrections)) for r in store.records()] == [("Zoë Strauß", 1)]
    assert opened(store, "Zoe Strauss").done == 0


def test_what_release_0_2_0_wrote_over_an_answer_does_not_count(store):
    twice_corrected(store)
    whole = store.records()
    with closing(sqlite3.connect(store.path, isolation_level=None)) as db:
        cut = db.execute("SELECT corrections FROM answers ORDER BY time").fetchall()[1][0]
        rows = [
            ("back, back, submit", 1, "Ada", 0, "major errors", cut),
            ("skip in an older tab", 1, "Ada", 1, None, "[]"),
            ("skip", 2, "Ada", 1, None, "[]"),
            ("another spelling", 1, "ADA", 0, "acceptable", "[]"),
        ]
        db.executemany("INSERT INTO answers VALUES (?, ?, ?, 9e9, ?, ?, ?)", rows)
    form = opened(store, "ada")
    assert (form.position, form.done, store.answers_of("ada")) == (1, 1, {1: whole[0]})
    assert (
        store.export_lines(path := store.path.with_name("lines")) == 6 and path.read_bytes().count(b"\n") == 1
    )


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


@pytest.mark.parametrize(("kind", "marked"), [("replace", [1, 2]), ("missing", [-1]), ("missing", [5])])
def test_back_shows_a_correction_as_it_was_typed(store, kind, marked):
    form = FeedbackForm(store, teacher="Ada")
    click(form, "submit", rating="minor errors")
    typed = {"kind": kind, "marked": marked, "mistake": "object", "feedback": "A <b>", "fix": "Cat!"}
    click(form, "submit", rating="perfect", **typed), click(form, "back")
    assert form.screen["answer"] == typed | {"rating": "perfect"}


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
        "import itertools, sys; from cropcap.answers.store import *; store = Store(sys.argv[1])\n"
        "_, photo, _, caption = store.tasks()[0]\n"
        "for i in itertools.count():\n"
        "    store.save(Record(photo, caption, Rating.PERFECT, (), str(i)), None); print(i, flush=True)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, store.path], stdout=subprocess.PIPE, text=True
    ) as writer:
        submitted = [writer.stdout.readline().strip() for _ in range(25)]
        os.kill(writer.pid, signal.SIGKILL)
        submitted += writer.stdout.read().split()
    assert set(submitted) <= {record.teacher for record in Store(store.path).records()}


def test_other_files_and_newer_formats_are_refused_untouched(store, tmp_path):
    (text := tmp_path / "notes.txt").write_text("my notes, which are no database")
    sqlite3.connect(other := tmp_path / "other.db", isolation_level=None).execute("CREATE TABLE t (x)")
    sqlite3.connect(store.path, isolation_level=None).execute("PRAGMA user_version = 99")
    for path, message in ((text, "not a database"), (other, "not a cropcap"), (store.path, "Upgrade")):
        before = path.read_bytes()
        with pytest.raises(CropcapError, match=message):
            Store(path, create=True)
        assert path.read_bytes() == before


@pytest.mark.parametrize("version", [1, 2])
def test_each_format_opens(tmp_path, version):
    here, imported = Path(__file__).parent, Store(tmp_path / "imported", create=True)
    imported.import_lines(here / f"format_{version}.jsonl")
    (record,) = Store(shutil.copy(here / f"format_{version}.sqlite", tmp_path)).records()
    assert sentence(record.versions()[-1]) == "a cat sitting on a bench" and imported.records() == [record]


def test_marks_that_follow_a_hindi_word_in_an_old_export_stay_on_their_words(tmp_path):
    line = json.loads(Path(__file__).with_name("format_1.jsonl").read_bytes().splitlines()[0])
    corrections = line["answers"][-1]["corrections"]
    fixes = [([1, 2], "कुत्ता"), ([7, 8], "sofa"), ([1, 4], "बिल्ली")]  # 0.2.0 made three words of the first
    corrections[:] = [corrections[0] | {"marked": marked, "fix": fix} for marked, fix in fixes]
    (path := tmp_path / "old").write_text(json.dumps(line))
    (store := Store(tmp_path / "store", create=True)).import_lines(path)
    assert said(store) == ["a बिल्ली sitting on a sofa"]


def test_format_1_moves_to_2_only_when_a_view_is_added(tmp_path):
    store = Store(shutil.copy(Path(__file__).with_name("format_1.sqlite"), tmp_path))
    before, (task, *_), records = store.path.read_bytes(), store.tasks(), store.records()
    store.export_lines(tmp_path / "old")
    assert store.views(task.photo) == {} and store.path.read_bytes() == before
    assert store.add_task(task.photo, "other", b"", task.caption, {224: b"\x89PNG"}) == task.id
    assert sqlite3.connect(store.path).execute("PRAGMA user_version").fetchone() == (2,)
    store.export_lines(tmp_path / "new")
    (copy := Store(tmp_path / "copy", create=True)).import_lines(tmp_path / "new")
    for one in (Store(store.path), copy):
        assert (one.records(), one.views(task.photo), one.tasks()[0]) == (records, {224: b"\x89PNG"}, task)


def test_a_removed_photo_leaves_no_bytes_and_no_open_page_answers_for_another(store, capsys):
    secret = b"private pixels " * 2000
    store.add_task("secret-digest", "secret.jpg", secret, CAPTION, {224: secret})
    form = Questionnaire(store, store.tasks()[3:], "Ada")
    form.rate(Rating.MINOR_ERRORS)
    correct(form, rating=Rating.MINOR_ERRORS, feedback="My secret cat.")
    opened(store).rate(Rating.PERFECT)
    remove = ["feedback", "--store", str(store.path), "--remove", "secret.jpg"]
    assert main([*remove, "absent.jpg"]) == 1 and len(store.tasks()) == 4
    assert main(remove) == 0 and "secret.jpg and 2 answers" in capsys.readouterr().out
    assert not any(word in store.path.read_bytes() for word in (b"private", b"secret"))
    assert store.add_task("next", "0.jpg", b"", CAPTION) == form.task.id
    with pytest.raises(CropcapError, match="removed"):
        correct(form)
    form.skip()
    assert (len(store.records()), form.tasks) == (1, [])
    assert main([*remove[:-1], "0.jpg"]) == 1 and "digest0, next" in capsys.readouterr().err


def answer(store, teacher, *fixes, caption=CAPTION):
    """Each fix is (first word, end, new words). With none, the caption is rated perfect."""
    task = store.add_task(
        "digest0", "0.jpg", b"", chunk(tokenize(caption)) if isinstance(caption, str) else caption
    )
    form = Questionnaire(store, [t for t in store.tasks() if t.id == task], teacher)
    form.rate(Rating.MINOR_ERRORS if fixes else Rating.PERFECT)
    for start, end, words in fixes:
        kind = MISSING if start == end else REPLACE if words else REMOVE
        correct(form, kind, range(min(start, end - 1), end), words, Rating.MINOR_ERRORS)


def taught(store):
    (lesson,) = lessons_in(store)
    return sentence(lesson.record.versions()[-1]), lesson.conflicts


CAT, SOFA = (1, 2, "cat"), (5, 6, "sofa")


@pytest.mark.parametrize(
    ("ada", "bo", "caption", "conflicts"),
    [
        ([CAT], [], "a cat sitting on a bench", 0),
        ([CAT], [SOFA], "a cat sitting on a sofa", 0),
        ([CAT], [CAT], "a cat sitting on a bench", 0),
        ([CAT], [(2, 3, "lying")], "a cat lying on a bench", 0),
        ([CAT], [(1, 1, "black")], "a black cat sitting on a bench", 0),
        ([(1, 2, "black cat")], [(1, 1, "black")], "a black cat sitting on a bench", 0),
        ([(1, 2, "black cat")], [CAT], "a black cat sitting on a bench", 0),
        ([(0, 6, "a cat sitting on a bench")], [SOFA], "a cat sitting on a sofa", 0),
        ([(1, 1, "big black"), (4, 5, "lying")], [(3, 6, "")], "a big black dog lying", 0),
        (
            [(1, 1, "big"), (2, 2, "black")],
            [(6, 6, "outside")],
            "a big black dog sitting on a bench outside",
            0,
        ),
        ([CAT], [(1, 2, "fox")], "a fox sitting on a bench", 1),
        ([CAT, (2, 3, "lying")], [(2, 3, "standing")], "a cat standing on a bench", 1),
        ([(1, 1, "black")], [(1, 1, "white")], "a white dog sitting on a bench", 1),
        ([SOFA], [(3, 6, "")], "a dog sitting", 1),
        ([(0, 6, "two children sleep near a sofa")], [CAT], "a cat sitting on a bench", 2),
        ([(1, 1, "small")], [(2, 2, "small")], "a dog small sitting on a bench", 1),
        ([(6, 6, "seat")], [(3, 6, "")], "a dog sitting", 1),
        ([(0, 3, "")], [(3, 6, "")], "a dog sitting", 1),
    ],
)
def test_two_peoples_fixes_are_combined_or_reported(store, ada, bo, caption, conflicts):
    answer(store, "Ada", *ada), answer(store, "Bo", *bo)
    result, reported = taught(store)
    assert (result, len(reported)) == (caption, conflicts)
    assert all("Ada" in line and "Bo" in line for line in reported)


@pytest.mark.parametrize(
    ("shown", "fixes", "caption", "conflicts"),
    [
        ("a cat sitting on a bench", [], "a cat sitting on a bench", 0),
        ("a dog lying on a bench", [], "a cat sitting on a bench", 0),
        ("a cat sitting on a bench", [SOFA], "a cat sitting on a sofa", 0),
        ("a cat sitting on a bench", [(1, 2, "dog")], "a dog sitting on a bench", 0),
        ("a dog lying on a bench", [SOFA], "a cat lying on a sofa", 0),  # teaching had not taken
        ("a man in a red shirt", [(4, 5, "blue")], "a man in a blue shirt", 1),
    ],
)
def test_answers_to_a_taught_caption_build_on_the_first(store, shown, fixes, caption, conflicts):
    answer(store, "Ada", CAT), answer(store, "Ada", *fixes, caption=shown)
    result, reported = taught(store)
    assert (result, len(reported)) == (caption, conflicts)


@pytest.mark.parametrize(
    ("first", "fixes", "learned"),
    [
        ("a red hat and blue coat", [(1, 2, "blue"), (4, 5, "red")], "a blue hat and red coat"),
        ("a man a man sits", [(0, 2, "")], "a man sits"),
        ("a dog runs", [(1, 1, "black")], "a black dog runs"),
    ],
)
def test_a_fix_that_was_learned_is_not_made_twice(store, first, fixes, learned):
    answer(store, "Ada", *fixes, caption=first), answer(store, "Bo", (0, 1, "one"), caption=learned)
    assert taught(store) == (f"one{learned[1:]}", [])


@given(st.data())
def test_a_records_fixes_give_its_last_caption(data):
    record, few = (
        Record("photo", CAPTION, Rating.MINOR_ERRORS, (), "Ada"),
        st.sampled_from(["a", "dog", "cat"]),
    )
    for _ in range(data.draw(st.integers(1, 4))):
        length = len(words_of(record.versions()[-1]))
        start, end = sorted(data.draw(st.tuples(*[st.integers(0, length)] * 2)))
        fix = " ".join(data.draw(st.lists(few, min_size=int(end - start in (0, length)), max_size=3)))
        kind = MISSING if start == end else REPLACE if fix else REMOVE
        correction = Correction(kind, "No.", MistakeType.OBJECT, (start, end), fix, Rating.MINOR_ERRORS)
        record = replace(record, corrections=(*record.corrections, correction))
    words = list(words_of(CAPTION))
    for fix in reversed(fixes_of(record)):
        assert tuple(words[fix.start : fix.end]) == fix.wrong
        words[fix.start : fix.end] = fix.right
    assert tuple(words) == words_of(record.versions()[-1])


def test_a_repeat_that_two_people_remove_goes_once(store):
    for name, start in (("Ada", 2), ("Bo", 5)):
        answer(store, name, (start, start + 3, ""), caption="a dog on the grass on the grass")
    assert taught(store)[0] == "a dog on the grass"


def test_a_removal_that_no_longer_fits_is_reported(store):
    answer(store, "Ada", (3, 6, ""))
    answer(store, "Bo", CAT, caption="a dog sitting on a green bench")
    caption, (conflict,) = taught(store)
    assert caption == "a cat sitting on a green bench" and "Ada" in conflict
