"""From a store of answers to a new run folder, which `--run` then uses."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import torch

from cropcap.answers.lessons import Lesson, lessons_in, swaps_in
from cropcap.answers.store import Store
from cropcap.captioning.grounded import is_grounded
from cropcap.captioning.phrases import Phrases, sentence
from cropcap.core.checkpoints import checkpoint_path, learned_state, store_stage
from cropcap.core.errors import CropcapError
from cropcap.core.fingerprints import code_fingerprint, fingerprint
from cropcap.core.locations import SHIPPED_RUN
from cropcap.core.progress import progress
from cropcap.experiments.feedback.mistake_rates import mistakes_remaining
from cropcap.feedback.direct_learning import schedule_for, teach, with_words_of
from cropcap.feedback.remembering import Example, remembered
from cropcap.loading.captioners import STAGES, open_rehearsal, save_memories
from cropcap.loading.feedback_networks import open_matcher
from cropcap.product.batches import BATCH
from cropcap.product.captioner import Captioner
from cropcap.product.tasks import see_stored
from cropcap.profiles import TEACH
from cropcap.settings import TeachSettings
from cropcap.training import Job


class Change(NamedTuple):
    name: str
    before: str  # as the form showed it
    taught: str
    after: str
    corrections: int  # those that were taught
    fixed: int
    conflicts: str  # a line for each that was not


def teach_from_store(
    store: Store, out: Path, run: Path = SHIPPED_RUN, settings: TeachSettings = TEACH, with_fbn: bool = False
) -> list[Change]:
    """`run` is only read. With the feedback network, the captioner's weights are trained too."""
    if any(checkpoint_path(out, stage).exists() for stage in STAGES):
        raise CropcapError(f"{out} has a captioner already, and it is left alone. Choose another --out.")
    return _teach(store, _lessons(store), Captioner(run), out, settings if with_fbn else None)


def _teach(
    store: Store, lessons: list[Lesson], old: Captioner, out: Path, training: TeachSettings | None = None
) -> list[Change]:
    rehearsal = open_rehearsal(old.run)
    network = open_matcher(old.run) if training else None
    checkpoint_path(out, "").parent.mkdir(parents=True, exist_ok=True)  # fail now, not after training
    model, maps, records = old.model, _maps(store, lessons, old), [lesson.record for lesson in lessons]
    if training:
        model = with_words_of(model, records)
        teach(model, maps, records, rehearsal, schedule_for(training, len(records)), Job("teaching"), network)

    examples = [Example(lesson.record.versions()[-1], swaps_in(lesson)) for lesson in lessons]
    save_memories(
        out, remembered(maps, examples, rehearsal.average(), old.memories, is_grounded(model.settings))
    )
    store_stage(out, "rehearsal", rehearsal, {})
    if old.confidence:
        store_stage(out, "confidence", old.confidence, {})
    described = {"captioner": asdict(model.settings), "vocabulary": model.vocabulary.words}
    store_stage(out, STAGES[0], model, {"settings": described, "has_memories": True})
    return _changes(lessons, maps, Captioner(out))


def teach_once(store: Store, run: Path) -> tuple[Path, list[Change]]:
    """Teach into a folder inside `run`, unless these answers have taught this captioner there already."""
    lessons, old = _lessons(store), Captioner(run)
    recipe = [[lesson.record for lesson in lessons], learned_state(old.model), code_fingerprint(remembered)]
    out = run / f"taught-{fingerprint(recipe)[:8]}"
    if checkpoint_path(out, STAGES[0]).exists():
        return out, _changes(lessons, _maps(store, lessons, old), Captioner(out))
    return out, _teach(store, lessons, old, out)


def _lessons(store: Store) -> list[Lesson]:
    lessons = lessons_in(store)
    if not any(lesson.sources for lesson in lessons):
        raise CropcapError(f"{store.path} has no corrections yet. Give some with: cropcap feedback PHOTOS")
    return lessons


def _maps(store: Store, lessons: list[Lesson], captioner: Captioner) -> torch.Tensor:
    side, photos = captioner.model.settings.backbone.size, [lesson.record.photo for lesson in lessons]
    if copies := sum(side not in store.views(photo) for photo in photos):
        print(
            f"{copies} of {len(photos)} photos are learned from reduced copies, so their originals may get "
            "other captions. To avoid that, first give the originals to cropcap feedback (same --run).",
            file=sys.stderr,
        )
    batches = (photos[start : start + BATCH] for start in progress(range(0, len(photos), BATCH), "photos"))
    return torch.cat(
        [captioner.maps_of([see_stored(store, photo, side) for photo in some]) for some in batches]
    )


def _changes(lessons: list[Lesson], maps: torch.Tensor, captioner: Captioner) -> list[Change]:
    captions = [said.phrases for some in maps.split(256) for said in captioner.say(some)]
    return list(map(_change, lessons, captions))


def _change(lesson: Lesson, after: Phrases) -> Change:
    taught = lesson.record.versions()[-1]
    remaining = [
        remains
        for source in lesson.sources
        for remains, overruled in zip(*(mistakes_remaining(source, c) for c in (after, taught)), strict=True)
        if not overruled
    ]
    captions = sentence(lesson.record.caption), sentence(taught), sentence(after)
    return Change(lesson.name, *captions, len(remaining), remaining.count(False), "\n".join(lesson.conflicts))
