"""`cropcap caption`, `Captioner`, and the parts of teaching."""

import io
import json
import shutil
from dataclasses import replace
from math import log

import pytest
import torch
from PIL import ExifTags, Image

from cropcap import Captioner
from cropcap.answers.questionnaire import Questionnaire
from cropcap.answers.store import Store
from cropcap.captioning.anchor import kl_divergence
from cropcap.captioning.decoding import decode
from cropcap.captioning.hierarchical import Choices, PhraseCaptioner
from cropcap.captioning.phrases import chunk, tokenize
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.core.checkpoints import checkpoint_path
from cropcap.data.demo import sample_photos
from cropcap.data.examples import Captioned
from cropcap.experiments.captioning.evaluation import count_flaws
from cropcap.experiments.feedback.crowd_data import read_edits, read_explanations
from cropcap.experiments.feedback.mistake_rates import mistakes_remaining, wrong_objects
from cropcap.experiments.simulated_teacher.wordings import wordings
from cropcap.feedback.direct_learning import shortfall, with_words_of
from cropcap.feedback.fbn import CORRECT, NOT_RELEVANT, WRONG
from cropcap.feedback.fbn_training import Labelled, predict
from cropcap.feedback.record import Correction, CorrectionType, MistakeType, Rating, Record
from cropcap.loading.feedback_networks import open_matcher
from cropcap.product import feedback_command
from cropcap.product.batches import see
from cropcap.product.cli import main
from cropcap.product.tasks import add_task, see_stored
from cropcap.product.teaching import teach_from_store, teach_once
from cropcap.profiles import SMOKE, TEACH

PATHS = [photo.path for photo in sample_photos()]
FIX = Correction(CorrectionType.REPLACE, "A wombat.", MistakeType.OBJECT, (5, 6), "wombat", Rating.PERFECT)
RECORD = Record("photo", chunk(tokenize("a dog playing with a ball")), Rating.MINOR_ERRORS, (FIX,), "test")


@pytest.fixture(scope="module")
def shipped():
    return Captioner()


def test_a_photo_gets_the_same_caption_alone_and_in_a_batch(shipped):
    captions = [result.caption for result in shipped.caption_all(PATHS)]
    assert captions == [shipped.caption(path) for path in PATHS] and len({c.text for c in captions}) == 4
    assert shipped.caption(Image.open(PATHS[2])) == captions[2]
    assert "cat" in captions[0].text.split() and "coffee" in captions[1].text.split()


def test_the_command_prints_phrases_and_the_errors_that_crop_does(tmp_path, capsys):
    (broken := tmp_path / "broken.jpg").write_bytes(PATHS[3].read_bytes()[:5000])
    assert main(["caption", str(PATHS[0]), str(broken), "--json"]) == 1
    good, bad = map(json.loads, capsys.readouterr().out.splitlines())
    assert good["caption"] == " ".join(words for _, words in good["phrases"])
    assert len(good["confidences"]) == len(good["phrases"]) and 0 < good["confidence"] < 1
    assert main(["crop", str(broken), "--json", "--fast"]) == 1 and json.loads(capsys.readouterr().out) == bad


def test_the_store_keeps_what_the_model_saw_and_no_metadata(shipped, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist], exif[ExifTags.Base.Orientation] = "a secret", 6
    Image.open(PATHS[3]).resize((3000, 2000)).save(path := tmp_path / "a.jpg", exif=exif, comment="a secret")
    add_task(store := Store(tmp_path / "store", create=True), next(shipped.caption_all(path)))
    photo, side = store.tasks()[0].photo, shipped.model.settings.backbone.size
    assert b"a secret" not in store.path.read_bytes()
    assert Image.open(io.BytesIO(store.jpeg(photo))).size == (427, 640)
    assert (see_stored(store, photo, side).pixels == see(path, side).pixels).all()


def test_correct_teach_praise_and_teach_again(shipped, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    asked = []
    monkeypatch.setattr(feedback_command, "_serve", lambda store, ids, *_: asked.append(ids))
    assert main(["feedback", str(PATHS[0]), "--run", "absent"]) == 1 and not list(tmp_path.iterdir())
    assert main(["feedback", str(PATHS[0])]) == 0
    assert main(["feedback", "--run", "absent"]) == 1 and "absent" in capsys.readouterr().err
    store, run = Store("feedback.sqlite"), tmp_path / "run"
    checkpoint_path(run, "").parent.mkdir(parents=True)
    for stage in ("captioner", "confidence", "rehearsal"):
        shutil.copy(checkpoint_path(shipped.run, stage), checkpoint_path(run, stage))
    for teacher, word in (("Ada", "fox"), ("Bo", "lynx")):
        form = Questionnaire(store, store.tasks(), teacher)
        form.rate(Rating.MAJOR_ERRORS)
        form.correct(CorrectionType.REPLACE, "No.", MistakeType.OBJECT, [1], word, Rating.PERFECT)
    out, (change,) = teach_once(store, run)
    assert change.before == shipped.caption(PATHS[0]).text != change.after
    assert change.after == Captioner(out).caption(PATHS[0]).text
    assert change.corrections == 1 and "Ada" in change.conflicts and "Bo" in change.conflicts

    assert main(["feedback", "--run", str(out)]) == 0
    (task,) = (task for task in store.tasks() if task.id in asked[-1])
    assert task.caption == Captioner(out).caption(PATHS[0]).words
    Questionnaire(store, [task], "Bo").rate(Rating.PERFECT)
    assert teach_once(store, run) == (out, [change])

    quick = replace(TEACH, train=replace(TEACH.train, steps=2), rehearsed=4, held=2)
    assert teach_from_store(store, tmp_path / "fbn", run, quick, with_fbn=True) == [change]
    assert not torch.equal(Captioner("fbn").model.word_rnn.weight_ih, shipped.model.word_rnn.weight_ih)
    checkpoint_path(out, "memories").unlink()
    assert main(["caption", str(PATHS[0]), "--run", str(out)]) == 1
    assert "memories.safetensors is missing" in capsys.readouterr().err


def test_a_file_removes_its_own_photo_and_never_a_namesake(shipped, tmp_path):
    store, paths = Store(tmp_path / "store", create=True), [tmp_path / year / "a.png" for year in "12"]
    for source, path in zip(PATHS, paths, strict=False):
        path.parent.mkdir()
        shutil.copy(source, path)
    add_task(store, next(shipped.caption_all(paths[0])))
    remove = ["feedback", "--store", str(store.path), "--remove"]
    assert main([*remove, str(paths[1])]) == 1 and store.tasks()
    assert main([*remove, str(paths[0])]) == 0 and not store.tasks()


def test_proper_decoding_has_no_flaws_where_plain_decoding_has():
    torch.manual_seed(0)
    model = PhraseCaptioner(
        Vocabulary(["a", "with", "dog", "cat", "red", "hat", "sun"]), 8, SMOKE.captioner
    ).eval()
    model.output.output.bias.data[2] += 2  # short phrases
    memory = model.attention.remember(torch.randn(200, 3, 3, 8))
    plain, proper = (
        count_flaws(model.vocabulary.decode(decode(model, memory, sample=True, proper=flag)[0]))
        for flag in (False, True)
    )
    for flaw in ("Dangling end", "Repeated phrase"):
        assert plain[flaw].value > 0.1 and proper[flaw].value == 0


def test_new_words_leave_the_captions_as_they_were(shipped):
    grown = with_words_of(shipped.model, [replace(RECORD, corrections=(replace(FIX, fix="bunyip"),))])
    assert grown.vocabulary.words == [*shipped.model.vocabulary.words, "bunyip"]
    maps = shipped.maps_of([see(path, 224) for path in PATHS])
    old, new = (decode(model, model.attention.remember(maps))[0].words for model in (shipped.model, grown))
    assert torch.equal(old, new)


def test_the_teaching_losses_on_paper():
    taken, real = torch.tensor([0, 1, 0]), torch.tensor([True, True, False])
    old, new = (Choices(torch.tensor([row] * 3).log(), taken, real) for row in ([0.5, 0.5], [0.2, 0.8]))
    assert kl_divergence(old, new) == pytest.approx(log(0.5 / 0.2) + log(0.5 / 0.8))  # two rows, half each
    assert shortfall(new, margin=1.0) == pytest.approx(1 + log(4))  # the second choice leads by enough


@pytest.mark.parametrize(
    ("caption", "remains"),
    [
        ("a dog playing with a ball", True),
        ("a dog playing", True),  # dropping the phrase is not a fix
        ("a dog and a wombat playing with a ball", True),
        ("a dog chasing a wombat", False),
    ],
)
def test_a_mistake_is_fixed_only_by_the_right_word(caption, remains):
    assert mistakes_remaining(RECORD, chunk(tokenize(caption))) == [remains]


def test_wrong_objects_on_paper():
    example = Captioned(sample_photos()[0], ("A puppy jumps.", "It has a frisbee."), 0)
    assert wrong_objects([RECORD.caption], [example]).value == 0.5


@pytest.mark.parametrize("correction", CorrectionType)
def test_test_wordings_are_never_trained_on(correction):
    train, validation, test = (
        {line for kind in MistakeType for line in wordings(correction, kind, True, split)}
        for split in ("train", "validation", "test")
    )
    assert validation and test and not train & (validation | test) and not validation & test


@pytest.mark.parametrize(("this", "other"), [("dog", "cat"), ("cat", "dog"), ("wombat", "koala")])
@pytest.mark.parametrize("wording", ["a {}, not a {}", "That is a {} and definitely no {}!"])
def test_the_shipped_network_minds_the_order_of_words(this, other, wording):
    caption = chunk(tokenize(f"a {this} sitting on a sofa"))
    said = [wording.format(this, other), wording.format(other, this)]
    classes = predict(open_matcher(), [Labelled("", caption, text) for text in said])
    assert classes == [[verdict, NOT_RELEVANT, NOT_RELEVANT] for verdict in (CORRECT, WRONG)]


def test_each_change_in_an_edit_is_its_own_example(tmp_path):
    row = {
        "image": "a",
        "caption": "A dog sitting on a red bench.",
        "corrected": "a cat sitting on a blue bench",
    }
    (path := tmp_path / "edits").write_text(
        f"{json.dumps(row)}\n{json.dumps(row | {'corrected': row['caption']})}"
    )
    assert [e.classes for e in read_edits(path)] == [(1, 2, 2), (0, 2, 2), (2, 2, 1), (2, 2, 0)]


def test_labelled_explanations_share_no_photo_with_training(real_data):
    examples = read_explanations(real_data / "feedback" / "explanations.jsonl")
    train, validation, test = ({e.photo for e in part} for part in examples.values())
    assert (len(validation), len(test)) == (150, 300) and not train & (validation | test)
