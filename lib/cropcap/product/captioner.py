"""`cropcap.Captioner`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from cropcap.answers.suggestions import corrected_by
from cropcap.captioning.phrases import Phrases, chunk, sentence, words_of
from cropcap.captioning.saying import Said, say
from cropcap.core.locations import SHIPPED_RUN
from cropcap.loading.captioners import open_captioner, open_confidence, open_memories
from cropcap.loading.feedback_networks import open_editor
from cropcap.product.batches import Seen, in_batches, padded_maps, see
from cropcap.product.inputs import Input, PathLike, find_photos


@dataclass(frozen=True)
class Caption:
    text: str
    phrases: list[tuple[str, str]]  # such as ("NP", "a cat")
    words: Phrases  # the same, word by word
    side: int = field(default=0, compare=False, repr=False)  # of the square that the model saw
    dropped_frames: int = 0  # of an animation, or pages: only the first is described
    confidences: tuple[float, ...] = field(
        default=(), compare=False
    )  # of the phrases; older models have none

    @property
    def confidence(self) -> float | None:
        return round(mean(self.confidences), 2) if self.confidences else None

    def reworded(self, words: Phrases) -> "Caption":
        """What a person has changed is certain."""
        kept = dict(zip(self.words, self.confidences, strict=False))
        confidences = tuple(kept.get(phrase, 1.0) for phrase in words) if kept else ()
        return _caption(Said(words, confidences), self.side, self.dropped_frames)

    def __str__(self) -> str:
        return self.text


class Result(NamedTuple):
    path: Path
    caption: Caption | None
    error: str | None = None


class Captioner:
    """Writes captions with the weights in the package, or with those of a `run` folder."""

    def __init__(self, run: PathLike | None = None) -> None:
        self.run = SHIPPED_RUN if run is None else Path(run).expanduser()
        self.model = open_captioner(self.run)
        self.confidence, self.memories = open_confidence(self.run), open_memories(self.run)

    def caption(self, photo: PathLike | Image.Image) -> Caption:
        return self.caption_seen([see(photo, self.model.settings.backbone.size)])[0]

    def correct(self, photo: PathLike | Image.Image | Caption, feedback: str) -> Caption:
        """The photo's caption, or a given one, as a sentence says that it should be. Nothing is stored."""
        old = photo if isinstance(photo, Caption) else self.caption(photo)
        return old.reworded(chunk(corrected_by(open_editor, words_of(old.words), feedback)))

    def caption_all(self, paths: PathLike | Iterable[PathLike]) -> Iterator[Result]:
        """A result for each photo in the files, folders and patterns. A bad file's has its `error`."""
        return self.caption_inputs(find_photos(paths))

    def caption_inputs(self, inputs: Sequence[Input]) -> Iterator[Result]:
        side = self.model.settings.backbone.size
        return (Result(*outcome) for outcome in in_batches(inputs, side, self.caption_seen))

    def caption_seen(self, photos: list[Seen]) -> list[Caption]:
        side = self.model.settings.backbone.size
        return [
            _caption(said, side, photo.dropped_frames)
            for said, photo in zip(self.say(self.maps_of(photos)), photos, strict=True)
        ]

    @torch.no_grad()
    def maps_of(self, photos: Sequence[Seen]) -> Tensor:
        return padded_maps(photos, self.model.settings.backbone, self.model.settings.grid)[: len(photos)]

    def say(self, maps: Tensor) -> list[Said]:
        captions = say(self.model, self.confidence, maps)
        return self.memories.recalled(maps, captions) if self.memories else captions


def _caption(said: Said, side: int, dropped_frames: int) -> Caption:
    phrases = [(label, " ".join(words)) for label, words in said.phrases]
    confidences = tuple(round(value, 2) for value in said.confidences)
    return Caption(sentence(said.phrases), phrases, said.phrases, side, dropped_frames, confidences)
