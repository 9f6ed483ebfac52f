"""`cropcap train` on labels of one's own."""

import re
import shutil

import pytest

from cropcap import Captioner, Cropper
from cropcap.data.demo import cropped_scenes
from cropcap.product.cli import main


@pytest.fixture
def train(tmp_path, capsys):
    (own := tmp_path / "own").mkdir()
    names = [shutil.copy(e.photo.path, own).rpartition("/")[2] for e in cropped_scenes(60).all]

    def run(model, table, header, row):
        (own / table).write_text("\n".join([header, *(f"{name},{row}" for name in [*names, "gone.jpg"])]))
        status = main(["train", model, "--profile=smoke", f"--data={own}", f"--out={tmp_path}"])
        return status, "".join(capsys.readouterr())

    return run


def test_a_captioner_learns_from_one_caption_a_photo_on_any_profile(train, tmp_path):
    status, printed = train("captioner", "captions.csv", "image,caption", "a walrus on a jetty")
    assert status == 0 and re.search(r"skipped .*gone\.jpg", printed)
    assert re.search(r"The commonest training caption: BLEU-4 100.*\n  Captioner: BLEU-4 \d", printed)
    assert Captioner(tmp_path).model.vocabulary.words[4:] == ["a", "jetty", "on", "walrus"]


def test_a_cropper_is_scored_beside_the_centred_box(train, tmp_path):
    status, printed = train("cropper", "crops.csv", "image,x0,y0,x1,y1", "10,10,100,100")
    assert status == 0 and re.search(
        r"(?s)Held out from cropped photos.*Centred box: IoU 0..*Forecaster: IoU", printed
    )
    assert Cropper(run=tmp_path).method == "forecast"


def test_a_data_folder_without_the_labels_is_an_error_and_not_drawn_scenes(train):
    status, printed = train("captioner", "other.csv", "image,caption", "a walrus")
    assert status == 1 and "has neither captions.csv nor a folder flickr8k" in printed
