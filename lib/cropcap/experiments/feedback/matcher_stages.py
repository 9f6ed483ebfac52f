"""The matcher, which also learns from people's text, and direct learning."""

from dataclasses import replace

from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.experiments.captioning.stages import (
    caption_maps,
    fitted_rehearsal,
    trained_captioner,
    training_parts,
)
from cropcap.experiments.feedback.crowd_data import read_edits, read_explanations
from cropcap.experiments.feedback.fbn_scores import validator
from cropcap.experiments.feedback.stages import feedback_records, focused_photos, labelled_phrases
from cropcap.feedback.direct_learning import is_teachable, teach, with_words_of
from cropcap.feedback.fbn_training import Labelled, train_network
from cropcap.feedback.matcher import Matcher
from cropcap.runs import Run, Trained

EXPLANATION_REPEATS = 2  # so that people's sentences are about a quarter of the examples


def crowd_examples(run: Run) -> dict[str, list[Labelled]]:
    """Empty unless the data folder has the `feedback` data sets."""
    if run.data is None or not (folder := run.data / "feedback").is_dir():
        return {}
    return run.once(
        "crowd examples",
        lambda: (
            read_explanations(folder / "explanations.jsonl")
            | {"edits": read_edits(folder / "corrections.jsonl")}
        ),
    )


def _all_examples(run: Run) -> tuple[list[Labelled], list[list[Labelled]]]:
    """To train on, and the sets to validate on."""
    simulated, crowd = labelled_phrases(run), crowd_examples(run)
    train, validation = simulated["train"], [simulated["validation, new wordings"]]
    if not crowd:
        return train, validation
    return train + crowd["edits"] + EXPLANATION_REPEATS * crowd["train"], [
        *validation,
        crowd["validation"],
    ]


def trained_matcher(run: Run) -> Trained[Matcher]:
    settings, (train, validation) = run.profile.matcher, _all_examples(run)
    return run.load_or_train(
        "matcher",
        notebook=None,
        code=trained_matcher,
        settings={"matcher": settings},
        data=[train, validation],
        build=lambda: Matcher(settings),
        train=lambda matcher, job: train_network(
            matcher, train, settings.train, job, validator(matcher, validation)
        ),
    )


def directly_taught(run: Run) -> Trained[PhraseCaptioner]:
    """`teach` on the focused photos' corrections, with its rivals' updates, batch and learning rate."""
    shared = run.first_seed
    start, rehearsal = trained_captioner(shared), fitted_rehearsal(shared, run.profile.captioner)
    settings = replace(run.profile.teach, train=run.profile.focus.scst.train)
    set_aside, reviews = training_parts(run)[1], feedback_records(shared)
    taught = [photo for photo in focused_photos(shared) if is_teachable(reviews[photo])]
    photos, records = [set_aside[photo] for photo in taught], [reviews[photo] for photo in taught]

    def build() -> PhraseCaptioner:
        assert isinstance(start.model, PhraseCaptioner)
        return with_words_of(start.model, records)

    return run.load_or_train(
        "taught",
        notebook=None,
        code=directly_taught,
        settings={"teach": settings},
        data=records,
        upstream=[start, rehearsal],
        build=build,
        train=lambda model, job: teach(
            model, caption_maps(run, photos), records, rehearsal.model, settings, job
        ),
    )
