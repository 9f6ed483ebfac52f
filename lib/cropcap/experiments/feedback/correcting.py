"""The editor's stage, and how often it makes the right fix from a sentence alone. See docs/labelling.md."""

import csv
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from cropcap.captioning.phrases import Words, tokenize, words_of
from cropcap.experiments.captioning.mixture import LABELS
from cropcap.experiments.comparisons import Arm
from cropcap.experiments.feedback.matcher_stages import crowd_examples
from cropcap.experiments.feedback.templated_edits import templated_edits
from cropcap.experiments.measures import Measure, Row
from cropcap.feedback.editor import Edit, Editor, train_editor
from cropcap.feedback.fbn import WRONG
from cropcap.feedback.fbn_training import Labelled
from cropcap.feedback.record import phrase_spans
from cropcap.feedback.words import is_content, stem
from cropcap.runs import Run, Trained
from cropcap.training import Curve, Job

EDITS = Path(__file__).with_name("model_written_edits.csv")

Corrector = Callable[[Words, str], Words]


def written_edits(split: str) -> list[dict[str, str]]:
    """`corrected` has every right answer, with bars between them, and is empty if there is no fix."""
    with EDITS.open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if row["split"] == split]


def trained_editor(run: Run) -> Trained[Editor]:
    """On the model-written corrections, and then again with templated ones among them."""
    settings, rows = run.profile.editor, written_edits("train")
    scenes = (LABELS / "texts.txt").read_text(encoding="utf-8").splitlines()[::2]

    def train(editor: Editor, job: Job) -> Curve:
        written = [Edit(tokenize(r["caption"]), r["feedback"], tokenize(r["corrected"])) for r in rows]
        captions = [*dict.fromkeys(edit.corrected for edit in written[::2] if edit.corrected)]
        mixed = written + templated_edits(captions + list(map(tokenize, scenes)))
        train_editor(editor, written, settings.train, Job("editor, first part", job.seed))
        return train_editor(editor, mixed, settings.polish, job)

    return run.load_or_train(
        "editor",
        notebook=None,
        code=trained_editor,
        settings={"editor": settings},
        data=[rows, scenes],
        build=lambda: Editor(settings),
        train=train,
    )


def by_a_pattern(caption: Words, feedback: str) -> Words:
    """The trivial baseline: the sentence's last new word replaces its last word from the caption."""
    words = list(filter(is_content, tokenize(feedback)))
    old, new = [w for w in words if w in caption], [w for w in words if w not in caption]
    return tuple(new[-1] if w == old[-1] else w for w in caption) if old and new else ()


def on_written_edits(correct: Corrector, rows: Sequence[dict[str, str]]) -> Row:
    made = [correct(tokenize(row["caption"]), row["feedback"]) for row in rows]
    pairs = [
        (words, list(map(tokenize, row["corrected"].split("|"))))
        for words, row in zip(made, rows, strict=True)
    ]
    right = [_gist(words) in map(_gist, truths) for words, truths in pairs]
    return {
        "Word for word": Measure([words in truths for words, truths in pairs]),
        "Right but for small words": Measure(right),
        "A wrong change": Measure(
            [bool(words) and not fine for words, fine in zip(made, right, strict=True)]
        ),
    }


def on_explanations(correct: Corrector, examples: Sequence[Labelled]) -> Row:
    """People argued why a caption is wrong, and seldom gave the fix. So only its place can be marked."""
    made = [correct(words_of(e.caption), e.feedback) for e in examples]
    outcomes = []
    for example, words in zip(examples, made, strict=True):
        changes = SequenceMatcher(None, words_of(example.caption), words).get_opcodes()
        spans = zip(phrase_spans(example.caption), example.classes, strict=True)
        wrong = [span for span, verdict in spans if verdict == WRONG]
        hits = [
            any(i <= end and start <= j for start, end in wrong)
            for kind, i, j, *_ in changes
            if kind != "equal"
        ]
        outcomes.append(
            "Declines" if not words else "Changes only what is criticised" if all(hits) else "Changes more"
        )
    names = ("Changes only what is criticised", "Declines", "Changes more")
    return {name: Measure([outcome == name for outcome in outcomes]) for name in names}


def arm_of(corrector: Callable[[Run], Corrector]) -> Arm:
    def arm(run: Run) -> dict[str, Row]:
        correct, most = corrector(run), run.profile.editor.tested
        tables = {"new wordings": on_written_edits(correct, written_edits("test")[:most])}
        if criticisms := [e for e in crowd_examples(run).get("test", []) if WRONG in e.classes]:
            tables["people's explanations"] = on_explanations(correct, criticisms[:most])
        return tables

    return arm


def _gist(words: Words) -> list[str]:
    return [stem(word) for word in words if is_content(word)]


ARMS = {
    "Swap two words": arm_of(lambda run: by_a_pattern),
    "Editor": arm_of(lambda run: trained_editor(run).model.correct),
}
