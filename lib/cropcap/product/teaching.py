"""From a store of answers to a new run folder, which `--run` then uses."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import torch

from cropcap.answers.lessons import Lesson, lessons_in
from cropcap.answers.store import Store
from cropcap.captioning.decoding import write_captions
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.phrases import Phrases, sentence
from cropcap.captioning.rehearsal import Rehearsal
from cropcap.core.checkpoints import checkpoint_path, learned_state, store_stage
from cropcap.core.errors import CropcapError
from cropcap.core.fingerprints import code_fingerprint, fingerprint
from cropcap.core.locations import SHIPPED_RUN
from cropcap.experiments.feedback.mistake_rates import mistakes_remaining
from cropcap.feedback.direct_learning import schedule_for, teach, with_words_of
from cropcap.feedback.fbn_training import Network
from cropcap.loading.captioners import STAGES, open_captioner, open_rehearsal
from cropcap.loading.matcher import open_matcher
from cropcap.product.batches import BATCH, padded_maps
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
    """`run` is only read."""
    if any(checkpoint_path(out, stage).exists() for stage in STAGES):
        raise CropcapError(f"{out} has a captioner already, and it is left alone. Choose another --out.")
    lessons, old, rehearsal = _lessons(store), open_captioner(run), open_rehearsal(run)
    network = open_matcher(run) if with_fbn else None
    checkpoint_path(out, "").parent.mkdir(parents=True, exist_ok=True)  # fail now, not after training
    maps = _maps(store, lessons, old)
    return _changes(lessons, maps, _teach_into(out, old, rehearsal, lessons, maps, settings, network))


def teach_once(store: Store, run: Path, settings: TeachSettings) -> tuple[Path, list[Change]]:
    """Teach into a folder inside `run`, unless these answers have taught this captioner there already."""
    lessons, old = _lessons(store), open_captioner(run)
    maps, records = _maps(store, lessons, old), [lesson.record for lesson in lessons]
    out = run / f"taught-{fingerprint([records, learned_state(old), settings, code_fingerprint(teach)])[:8]}"
    if checkpoint_path(out, STAGES[0]).exists():
        return out, _changes(lessons, maps, open_captioner(out))
    print(f"{out.name}: training (no checkpoint yet)")
    return out, _changes(lessons, maps, _teach_into(out, old, open_rehearsal(run), lessons, maps, settings))


def _teach_into(
    out: Path,
    old: PhraseCaptioner,
    rehearsal: Rehearsal,
    lessons: list[Lesson],
    maps: torch.Tensor,
    settings: TeachSettings,
    network: Network | None = None,
) -> PhraseCaptioner:
    records = [lesson.record for lesson in lessons]
    model, settings = with_words_of(old, records), schedule_for(settings, len(records))
    curve = teach(model, maps, records, rehearsal, settings, Job("teaching"), network)

    described = {
        "captioner": asdict(model.settings),
        "vocabulary": model.vocabulary.words,
        "teach": asdict(settings),
    }
    store_stage(out, "rehearsal", rehearsal, {})
    store_stage(out, STAGES[0], model, {"settings": described, "curve": curve})
    return model


def _lessons(store: Store) -> list[Lesson]:
    lessons = lessons_in(store)
    if not any(lesson.sources for lesson in lessons):
        raise CropcapError(f"{store.path} has no corrections yet. Give some with: cropcap feedback PHOTOS")
    return lessons


@torch.no_grad()
def _maps(store: Store, lessons: list[Lesson], model: PhraseCaptioner) -> torch.Tensor:
    spec, photos, maps = model.settings.backbone, [lesson.record.photo for lesson in lessons], []
    if copies := sum(spec.size not in store.views(photo) for photo in photos):
        print(
            f"{copies} of {len(photos)} photos are learned from reduced copies, so their originals may get "
            "other captions. To avoid that, first give the originals to cropcap feedback (same --run).",
            file=sys.stderr,
        )
    for start in range(0, len(photos), BATCH):
        seen = [see_stored(store, photo, spec.size) for photo in photos[start : start + BATCH]]
        maps.append(padded_maps(seen, spec, model.settings.grid)[: len(seen)])
    return torch.cat(maps)


def _changes(lessons: list[Lesson], maps: torch.Tensor, model: PhraseCaptioner) -> list[Change]:
    return list(map(_change, lessons, write_captions(model, maps, proper=True)))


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
