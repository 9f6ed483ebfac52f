"""`cropcap correct`."""

import json
from dataclasses import replace
from pathlib import Path

from cropcap.answers.store import Store
from cropcap.answers.suggestions import correction_between
from cropcap.captioning.phrases import words_of
from cropcap.data.photos import digest_of
from cropcap.feedback.record import Rating, Record
from cropcap.product.caption_command import caption_row
from cropcap.product.captioner import Captioner, Result
from cropcap.product.tasks import add_task

TEACHER = "cropcap correct"


def correct_command(photo: Path, feedback: str, store_path: Path, run: Path | None, as_json: bool) -> None:
    """A second sentence about a photo builds on the first."""
    captioner, photo = Captioner(run), photo.expanduser()
    written = captioner.caption(photo)
    record = Record(digest_of(photo), written.words, Rating.MINOR_ERRORS, (), TEACHER)
    answers = Store(store_path).answers_of(TEACHER).values() if store_path.expanduser().exists() else []
    saved = next((a for a in answers if (a.photo, a.caption) == (record.photo, record.caption)), None)

    record = saved or record
    old, new = (
        words_of(record.versions()[-1]),
        captioner.correct(written.reworded(record.versions()[-1]), feedback),
    )
    earlier = [replace(correction, rating=Rating.MINOR_ERRORS) for correction in record.corrections]
    correction = correction_between(old, words_of(new.words), feedback)
    add_task(store := Store(store_path, create=True), Result(photo, written))
    store.save(replace(record, corrections=(*earlier, correction)), replacing=saved)
    print(json.dumps(caption_row(Result(photo, new)) | {"before": " ".join(old)}) if as_json else new.text)
