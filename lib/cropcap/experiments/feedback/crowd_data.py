"""People's own corrections and explanations, as examples for a feedback network. See docs/labelling.md."""

import csv
import json
import random
from difflib import SequenceMatcher
from pathlib import Path

from cropcap.captioning.phrases import Phrases, chunk, tokenize, words_of
from cropcap.core.files import reading
from cropcap.experiments.feedback.fbn_scores import mentioned
from cropcap.experiments.simulated_teacher.wordings import explain
from cropcap.feedback.fbn import CORRECT, NOT_RELEVANT, WRONG
from cropcap.feedback.fbn_training import Labelled, before_and_after
from cropcap.feedback.record import apply_fix

LABELS = Path(__file__).parent / "explanation_labels.csv"
LONGEST_EDIT = 4  # words; a longer one is a rewrite, which no sentence would explain
LONGEST_CAPTION = 25


def read_edits(path: Path, seed: int = 0) -> list[Labelled]:
    """Crowd workers' corrections. They wrote no feedback, so the teacher words each change on its own."""
    with reading(path, "JSON Lines with image, caption and corrected") as text:
        rows = [json.loads(line) for line in text.split("\n") if line.strip()]
        edits = [(row["image"], tokenize(row["caption"]), tokenize(row["corrected"])) for row in rows]
    rng, examples = random.Random(seed), []
    for photo, old, new in edits:
        for change, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if (
                change != "equal"
                and max(end - start, last - first) <= LONGEST_EDIT < len(old) <= LONGEST_CAPTION
            ):
                fix, caption = " ".join(new[first:last]), chunk(old)
                _, feedback = explain(" ".join(old[start:end]), fix, "", None, rng)
                versions = caption, apply_fix(caption, (start, end), fix)
                spans = (start, end), (start, start + last - first)
                examples += before_and_after(photo, versions, spans, feedback, None)
    return examples


def read_explanations(path: Path) -> dict[str, list[Labelled]]:
    """Validation and test rows have model-made labels. The other photos' rows get weak ones, to train on."""
    with LABELS.open(encoding="utf-8", newline="") as file:
        labels = {int(row["row"]): row for row in csv.DictReader(file)}
    examples: dict[str, list[Labelled]] = {"train": [], "validation": [], "test": []}
    with reading(path, "the 10,897 rows that docs/data.md describes") as text:
        rows = [json.loads(line) for line in text.split("\n") if line.strip()]
        held_out = {dict(enumerate(rows))[number]["image"] for number in labels}
        for number, row in enumerate(rows):
            caption, feedback = chunk(tokenize(row["caption"])), row["explanation"]
            if number in labels:
                split, classes = labels[number]["split"], tuple(map("CWN".index, labels[number]["classes"]))
                if len(classes) != len(caption):
                    raise ValueError(f"row {number} is not the row that was labelled")
            elif row["image"] not in held_out and len(words_of(caption)) <= LONGEST_CAPTION:
                split, classes = "train", _weak_classes(caption, feedback, row["caption_is_wrong"])
            else:
                continue
            if split != "train" or set(classes) - {NOT_RELEVANT}:
                examples[split].append(Labelled(row["image"], caption, feedback, None, classes))
    return examples


def _weak_classes(caption: Phrases, feedback: str, is_wrong: bool) -> tuple[int, ...]:
    """Mentioned phrases get the caption's verdict, but not a subject that only says who is meant."""
    named = mentioned(caption, feedback)
    if any(named[1:]):
        named[0] = False
    return tuple((WRONG if is_wrong else CORRECT) if is_named else NOT_RELEVANT for is_named in named)
