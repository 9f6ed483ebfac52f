"""From a store of answers to a new run folder, which `--run` then uses."""

import io
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image

from cropcap.answers.store import Store, one_for_each_photo
from cropcap.captioning.decoding import write_captions
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.phrases import sentence
from cropcap.core.checkpoints import checkpoint_path, learned_state, store_stage
from cropcap.core.errors import CropcapError
from cropcap.core.fingerprints import code_fingerprint, fingerprint
from cropcap.core.locations import SHIPPED_RUN
from cropcap.experiments.feedback.mistake_rates import mistakes_remaining
from cropcap.feedback.direct_learning import is_teachable, schedule_for, teach, with_words_of
from cropcap.feedback.record import Record
from cropcap.loading.captioners import STAGES, open_captioner, open_rehearsal
from cropcap.loading.matcher import open_matcher
from cropcap.product.batches import padded_maps, see
from cropcap.profiles import TEACH
from cropcap.settings import TeachSettings
from cropcap.training import Job


class Change(NamedTuple):
    name: str
    before: str
    taught: str
    after: str
    corrections: int
    fixed: int


def teach_from_store(
    store: Store, out: Path, run: Path = SHIPPED_RUN, settings: TeachSettings = TEACH, with_fbn: bool = False
) -> list[Change]:
    """`run` is only read."""
    if any(checkpoint_path(out, stage).exists() for stage in STAGES):
        raise CropcapError(f"{out} has a captioner already, and it is left alone. Choose another --out.")
    records, old, rehearsal = _lessons_in(store), open_captioner(run), open_rehearsal(run)
    checkpoint_path(out, "").parent.mkdir(parents=True, exist_ok=True)  # fail now, not after training
    maps = torch.cat([_map_of(store, record, old) for record in records])
    model, network = with_words_of(old, records), open_matcher(run) if with_fbn else None
    settings = schedule_for(settings, len(records))
    curve = teach(model, maps, records, rehearsal, settings, Job("teaching"), network)

    described = {
        "captioner": asdict(model.settings),
        "vocabulary": model.vocabulary.words,
        "teach": asdict(settings),
    }
    store_stage(out, "rehearsal", rehearsal, {})
    store_stage(out, STAGES[0], model, {"settings": described, "curve": curve})
    return _changes(store, records, maps, old, model)


def teach_once(store: Store, run: Path, settings: TeachSettings) -> tuple[Path, list[Change]]:
    """Teach into a folder inside `run`, unless these answers have taught this captioner there already."""
    records, old = _lessons_in(store), open_captioner(run)
    out = run / f"taught-{fingerprint([records, learned_state(old), settings, code_fingerprint(teach)])[:8]}"
    if not checkpoint_path(out, STAGES[0]).exists():
        print(f"{out.name}: training (no checkpoint yet)")
        return out, teach_from_store(store, out, run, settings)
    maps = torch.cat([_map_of(store, record, old) for record in records])
    return out, _changes(store, records, maps, old, open_captioner(out))


def _lessons_in(store: Store) -> list[Record]:
    records = one_for_each_photo(filter(is_teachable, store.records()))
    if not any(record.corrections for record in records):
        raise CropcapError(f"{store.path} has no corrections yet. Give some with: cropcap feedback PHOTOS")
    return records


def _changes(
    store: Store, records: list[Record], maps: torch.Tensor, old: PhraseCaptioner, new: PhraseCaptioner
) -> list[Change]:
    written = (write_captions(model, maps, proper=True) for model in (old, new))
    names = {task.photo: task.name for task in store.tasks()}
    return [
        Change(
            names[record.photo],
            sentence(before),
            sentence(record.versions()[-1]),
            sentence(after),
            corrections=len(record.corrections),
            fixed=mistakes_remaining(record, after).count(False),
        )
        for record, before, after in zip(records, *written, strict=True)
    ]


@torch.no_grad()
def _map_of(store: Store, record: Record, model: PhraseCaptioner) -> torch.Tensor:
    spec = model.settings.backbone
    try:
        seen = see(Image.open(io.BytesIO(store.jpeg(record.photo)), formats=["JPEG"]), spec.size)
    except OSError as error:
        raise CropcapError(f"{store.path}: its copy of photo {record.photo} is damaged ({error}).") from error
    return padded_maps([seen], spec, model.settings.grid)[:1]
