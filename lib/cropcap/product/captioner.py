"""`cropcap.Captioner`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from cropcap.captioning.decoding import write_captions
from cropcap.captioning.phrases import Phrases, sentence
from cropcap.core.locations import SHIPPED_RUN
from cropcap.loading.captioners import open_captioner
from cropcap.product.batches import Seen, in_batches, padded_maps, see
from cropcap.product.inputs import Input, PathLike, find_photos


@dataclass(frozen=True)
class Caption:
    text: str
    phrases: list[tuple[str, str]]  # such as ("NP", "a cat")
    words: Phrases  # the same, word by word
    side: int = field(default=0, compare=False, repr=False)  # of the square that the model saw
    dropped_frames: int = 0  # of an animation, or pages: only the first is described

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

    def caption(self, photo: PathLike | Image.Image) -> Caption:
        return self.caption_seen([see(photo, self.model.settings.backbone.size)])[0]

    def caption_all(self, paths: PathLike | Iterable[PathLike]) -> Iterator[Result]:
        """A result for each photo in the files, folders and patterns. A bad file's has its `error`."""
        return self.caption_inputs(find_photos(paths))

    def caption_inputs(self, inputs: Sequence[Input]) -> Iterator[Result]:
        side = self.model.settings.backbone.size
        return (Result(*outcome) for outcome in in_batches(inputs, side, self.caption_seen))

    def caption_seen(self, photos: list[Seen]) -> list[Caption]:
        settings = self.model.settings
        maps = padded_maps(photos, settings.backbone, settings.grid)[: len(photos)]
        # Greedy: after self-critical training it validates better than beam search does.
        written = write_captions(self.model, maps, proper=True)
        return [
            Caption(
                sentence(phrases),
                [(label, " ".join(words)) for label, words in phrases],
                phrases,
                settings.backbone.size,
                photo.dropped_frames,
            )
            for phrases, photo in zip(written, photos, strict=True)
        ]
