"""Correcting a caption in a sentence: by command, from Python and in the form."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropcap import Captioner, CropcapError
from cropcap.answers.store import Store
from cropcap.answers.suggestions import corrected_by, correction_between
from cropcap.captioning.phrases import chunk, sentence, tokenize, words_of
from cropcap.data.demo import sample_photos
from cropcap.experiments.feedback.correcting import written_edits
from cropcap.feedback.drafting import greedy_by_drafts
from cropcap.feedback.record import Rating, apply_fix
from cropcap.feedback.restoring import with_the_rest
from cropcap.feedback.words import could_come_from
from cropcap.loading.feedback_networks import open_editor
from cropcap.product.cli import main
from cropcap.widgets.form import FeedbackForm

CAT = sample_photos()[0].path
CAPTION = tokenize("a brown dog sitting on a bench with a frisbee")
SENTENCES = st.lists(st.sampled_from(["a", "dog", "cat", "on", "red"]), min_size=1, max_size=6).map(tuple)


@pytest.mark.parametrize(
    ("feedback", "corrected", "mistake"),
    [
        ("That's a cat, not a dog.", "a brown cat sitting on a bench with a frisbee", "object"),
        ("Not a dog: an armadillo", "a brown armadillo sitting on a bench with a frisbee", "object"),
        ("I can't see any frisbee", "a brown dog sitting on a bench", "object"),
        ("The dog is black", "a black dog sitting on a bench with a frisbee", "attribute"),
        ("the frisbee is yellow", "a brown dog sitting on a bench with a yellow frisbee", "attribute"),
        ("There are 2 dogs", "two brown dogs sitting on a bench with a frisbee", "counting"),
        ("It is standing, not sitting", "a brown dog standing on a bench with a frisbee", "action"),
        ("It is a 縁台, not a bench", "a brown dog sitting on a 縁台 with a frisbee", "object"),
    ],
)
def test_the_shipped_editor_changes_only_what_is_criticised(feedback, corrected, mistake):
    words = corrected_by(open_editor, CAPTION, feedback)
    assert " ".join(words) == corrected
    assert correction_between(CAPTION, words, feedback).mistake_type == mistake


@pytest.mark.parametrize("feedback", ["", "?!", "This is wrong.", "Great, thanks", "cat " * 100])
def test_a_sentence_without_a_fix_is_refused(feedback):
    with pytest.raises(CropcapError, match=r"Cannot tell|over 300"):
        corrected_by(open_editor, CAPTION, feedback)


@pytest.mark.parametrize(
    ("edited", "said", "restored"),
    [
        ("an owl on a bench", "an owl, not a dog", "a brown owl on a bench"),
        ("a black dog", "black", "a black dog on a bench"),
        ("a dog on a bench", "no colour, please", "a dog on a bench"),
        ("a brown dog on an log", "it is log", "a brown dog on a log"),
        ("a brown dog on a unicycle", "a unicycle", "a brown dog on a unicycle"),
    ],
)
def test_words_that_nobody_criticised_come_back(edited, said, restored):
    assert with_the_rest(*map(tokenize, ("a brown dog on a bench", edited, said))) == tokenize(restored)


def test_drafts_give_what_decoding_token_by_token_does():
    editor, caption = open_editor(), " ".join(CAPTION)
    question = f"Caption: {caption}. Feedback: it is an armadillo New caption:"
    asked = editor.tokenizer([question], return_tensors="pt").to(editor.base.device)
    tokens, log_prob = greedy_by_drafts(editor.base, asked, editor.tokenizer.encode(caption), 40)
    assert tokens == editor.base.generate(**asked, max_new_tokens=40)[0, 1:].tolist()
    loss = editor.base(**asked, labels=asked["input_ids"].new_tensor([tokens])).loss
    assert log_prob == pytest.approx(-len(tokens) * float(loss), abs=0.1)


def test_a_word_from_nowhere_is_told_from_an_inflection():
    said = tokenize("he sat down with the men, on a sofa")
    assert all(could_come_from(word, said) for word in ("sitting", "man", "sofas", "two", "an"))
    assert not could_come_from("couch", said)


@given(SENTENCES, SENTENCES)
def test_the_forms_answers_give_the_corrected_caption(old, new):
    if old != new:
        correction = correction_between(old, new, "No.")
        assert words_of(apply_fix(chunk(old), correction.marked, correction.fix)) == new


def test_held_out_sentences_are_never_trained_on():
    train, validation, test = (
        {tokenize(row["feedback"]) for row in written_edits(split)}
        for split in ("train", "validation", "test")
    )
    assert len(test) > 250 and not train & (validation | test)


def test_correct_twice_then_teach(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    before = Captioner().caption(CAT)
    assert main(["correct", str(CAT), "Hmm."]) == 1 and "stays as it is" in capsys.readouterr().err
    lynx = Captioner().correct(CAT, "That's a lynx, not a cat.")
    assert lynx.text == before.text.replace("cat", "lynx") != before.text and not list(tmp_path.iterdir())

    assert main(["correct", str(CAT), "That's a lynx, not a cat."]) == 0
    assert capsys.readouterr().out == f"{lynx}\n"
    assert main(["correct", str(CAT), "A bobcat, not a lynx.", "--json"]) == 0
    row = json.loads(capsys.readouterr().out)
    assert (row["before"], row["caption"]) == (lynx.text, lynx.text.replace("lynx", "bobcat"))
    assert main(["teach", "--out", "taught"]) == 0
    assert Captioner("taught").caption(CAT).text == row["caption"]


@pytest.fixture
def form(tmp_path):
    store = Store(tmp_path / "store", create=True)
    store.add_task("photo", "a.jpg", b"\xff\xd8", chunk(CAPTION))
    return FeedbackForm(store, teacher="Ada"), store


def submit(form, **changes):
    form.act(form.screen["number"], "submit", form.screen["answer"] | changes)


def test_one_sentence_fills_in_the_form_and_only_accepting_stores_it(form):
    form, store = form
    submit(form, feedback="That's a cat, not a dog.")
    assert store.records()[0].corrections == () and store.records()[0].rating is Rating.MINOR_ERRORS
    assert (form.screen["answer"]["marked"], form.screen["answer"]["fix"]) == ([2], "cat")
    submit(form, typed="A brown cat, sitting on a sofa.")
    assert sentence(store.records()[0].versions()[-1]) == "a brown cat sitting on a sofa"
    assert form.screen["page"] == "end"


def test_an_unclear_sentence_stays_in_the_form(form):
    form, _ = form
    submit(form, feedback="This is wrong.", rating="major errors")
    assert "Cannot tell" in form.screen["notice"] and form.screen["answer"]["feedback"] == "This is wrong."
