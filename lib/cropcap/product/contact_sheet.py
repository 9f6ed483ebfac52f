"""What the review page shows and saves: a card for each photo and shape, doubtful ones first."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from cropcap.core.errors import CropcapError
from cropcap.cropping.boxes import iou
from cropcap.data.photos import PhotoError, blaming
from cropcap.data.saved_boxes import CropRow, SavedBoxes, save_box, shape_name, state_of, table_for
from cropcap.product.cropper import MOST_CROPS, Crop, Cropper, checked_shapes
from cropcap.product.inputs import Input, PathLike, find_photos
from cropcap.product.keeping import checked_names
from cropcap.product.reviewed import saved_box
from cropcap.product.rows import Row, print_rows
from cropcap.product.shapes import EXACT_TERMS, PixelBox, RatioLike, Shape, SizeLike, to_pixels
from cropcap.widgets.thumbnails import jpeg_address, thumbnail

PER_PAGE = 24
CHOICES = 4  # at least
POOL = 3  # crops looked at for each choice
SMALL, LARGE = 480, 1280  # the longer side of a card's picture, and of the editor's

Json = dict[str, Any]


@dataclass
class Card:
    item: Input
    shape: Shape
    crop: Crop  # the model's
    version: str  # of the file that the model saw
    is_saved: bool = False


class ContactSheet:
    """Crops the photos once. Give it to `widgets.review.ReviewPage`, whose messages it answers."""

    def __init__(
        self,
        cropper: Cropper,
        paths: PathLike | Iterable[PathLike],
        ratio: RatioLike | list[RatioLike] | None = None,
        size: SizeLike | list[SizeLike] | None = None,
        top: int = 1,
        keep: str | Sequence[str] = (),
    ) -> None:
        self._cropper, self._top = cropper, top
        self._keep = checked_names(keep)
        self._lock = threading.Lock()  # each tab has its own thread
        # One box serves every size of a ratio. The largest says how small it may be.
        asked = checked_shapes(ratio, size, top)
        shapes = [
            max((shape for shape in asked if shape.ratio == one), key=lambda shape: shape.size or (0, 0))
            for one in dict.fromkeys(shape.ratio for shape in asked)
        ]
        inputs = find_photos(paths, skip_crops=True)
        # Whatever would stop a save is found before the long wait.
        folders = dict.fromkeys(_top_folder(item) for item in inputs if os.path.isfile(item.path))
        self.tables = [table_for(folder) for folder in folders]
        self._cards: list[Card] = []
        self._unread = 0
        print_rows(self._crop_all(inputs, shapes), len(inputs), False, lambda row: "", inputs.left_out)
        if not self._cards:
            raise CropcapError("There are no photos to review.")
        saved = SavedBoxes()

        def urgency(card: Card) -> tuple[bool, bool, float]:
            has_notes = False
            with suppress(PhotoError):  # it has just gone, as its card will say
                has_notes = bool(self._describe(card, saved.rows_of(card.item.path))["notes"])
            return not card.is_saved, has_notes, card.crop.doubt

        # The order then stays, so that no card moves from under a hand.
        self._cards.sort(key=urgency, reverse=True)

    def answer(self, message: Json) -> Json:
        """`action` names a method below, and the other keys are its arguments."""
        actions: Json = {"page": self.page, "pictures": self.pictures, "open": self.open}
        actions |= {"save": self.save, "accept": self.accept, "undo": self.undo, "keep": self.keep}
        arguments = dict(message)
        try:
            with self._lock:
                reply = actions[arguments.pop("action")](**arguments)
        except CropcapError as error:
            reply = {"problem": _printable(error)}
        reply |= {"unread": self._unread} if self._unread else {}
        return reply | {"done": sum(card.is_saved for card in self._cards), "total": len(self._cards)}

    def page(self, number: int | None = None) -> Json:
        """By default, the first that has work left."""
        if number is None:
            number = next((i for i, card in enumerate(self._cards) if not card.is_saved), 0) // PER_PAGE
        saved, ids = SavedBoxes(), range(len(self._cards))[number * PER_PAGE :][:PER_PAGE]
        return {"number": number, "per_page": PER_PAGE, "cards": [self._shown(id, saved) for id in ids]}

    def pictures(self, ids: list[int]) -> Json:
        def picture(id: int) -> str:
            with suppress(PhotoError):  # its card says why
                return _picture(self._cards[id].item.path, self._cards[id].version)
            return ""

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return {"pictures": list(pool.map(picture, ids))}

    def open(self, id: int) -> Json:
        """For the editor: the card as it is now, a large picture, and boxes to choose from."""
        shown, card = self._shown(id, SavedBoxes()), self._cards[id]
        return {
            "card": shown,
            "picture": jpeg_address(thumbnail(card.item.path, LARGE)),
            "choices": self._choices(card, self._keep)[1],
        }

    def save(self, id: int, version: str, box: Sequence[float]) -> Json:
        """The nearest box in whole pixels that has the card's shape and lies in the photo."""
        card = self._as_seen(id, version)
        size = card.crop.size
        shares = [min(max(edge / side, 0), 1) for edge, side in zip(box, size * 2, strict=True)]
        return self._save(id, to_pixels(shares, size, card.shape.ratio))

    def accept(self, id: int, version: str) -> Json:
        """Save the model's box, unless another tab has saved one meanwhile."""
        card, shown = self._as_seen(id, version), self._shown(id, SavedBoxes())
        return {"card": shown} if card.is_saved else self._save(id, card.crop.box)

    def undo(self, id: int, version: str) -> Json:
        self._as_seen(id, version)
        return self._save(id, None)

    def keep(self, id: int, version: str, text: str) -> Json:
        """Save the best crop that holds the things named, with commas between them."""
        card = self._as_seen(id, version)
        if not (names := [name.strip() for name in text.split(",") if name.strip()]):
            raise CropcapError("Type what to keep, such as: the moon")
        best, choices = self._choices(card, names)
        reply = {"choices": choices}
        if misses := _misses(best):
            return reply | {"problem": " ".join([*misses, "The box is as it was."])}
        return reply | self._save(id, best.box)

    def _crop_all(self, inputs: Sequence[Input], shapes: Sequence[Shape]) -> Iterator[list[Row]]:
        versions = [_version(item.path) for item in inputs]
        results = self._cropper.crop_inputs(inputs, shapes, 1, self._keep)
        for item, version, (_, crops, error) in zip(inputs, versions, results, strict=True):
            if not error:
                self._cards += [Card(item, *pair, version) for pair in zip(shapes, crops, strict=True)]
            self._unread += bool(error)
            yield [{"path": str(item.path), "error": error}] if error else []

    def _choices(self, card: Card, keep: Sequence[str]) -> tuple[Crop, list[PixelBox]]:
        """The best crop, then good ones that are least like each other: runners-up share its mistake."""
        count = max(self._top, CHOICES)
        crops = self._crops(card, min(POOL * count, MOST_CROPS), keep)
        boxes, taken = torch.tensor([crop.box for crop in crops]), [0]
        while len(taken) < min(count, len(crops)):
            taken.append(int(iou(boxes[:, None], boxes[None, taken]).amax(1).argmin()))
        return crops[0], [crops[i].box for i in sorted(set(taken))]

    def _crops(self, card: Card, top: int, keep: Sequence[str]) -> list[Crop]:
        ((path, crops, error),) = self._cropper.crop_inputs([card.item], [card.shape], top, keep)
        if error:
            raise PhotoError(path, error)
        return crops

    def _as_seen(self, id: int, version: str) -> Card:
        card = self._cards[id]
        if not version == card.version == _version(card.item.path):
            raise CropcapError(f"{card.item.name} has changed, so this is not saved. Open it again.")
        return card

    def _save(self, id: int, box: PixelBox | None) -> Json:
        card = self._cards[id]
        save_box(card.item.path, shape_name(card.shape.ratio), box, _top_folder(card.item))
        return {"card": self._shown(id, SavedBoxes())}

    def _shown(self, id: int, saved: SavedBoxes) -> Json:
        """A photo that has been edited since it was cropped is cropped again."""
        card = self._cards[id]
        if (version := _version(card.item.path)) != card.version:
            try:
                card.crop, card.version = self._crops(card, 1, self._keep)[0], version
            except PhotoError as error:
                return self._describe(card, []) | {"id": id, "notes": [_printable(error.cause)]}
        return self._describe(card, saved.rows_of(card.item.path)) | {"id": id}

    def _describe(self, card: Card, rows: Sequence[CropRow]) -> Json:
        crop, ratio, path = card.crop, card.shape.ratio, card.item.path
        box, objection = saved_box(rows, path, crop.size, ratio)
        card.is_saved = bool(box) and not objection
        notes = [f"Not used: {_printable(objection)}."] if objection else []
        return {
            "name": _printable(card.item.name.as_posix()),
            "version": card.version,
            "size": crop.size,
            "shape": card.shape.name or "any shape",
            "ratio": ratio and float(ratio),
            # A box's width is a multiple of this, so a key must change it by no less.
            "unit": ratio.numerator if ratio and max(ratio.as_integer_ratio()) <= EXACT_TERMS else 1,
            "output": card.shape.size,
            "box": box if card.is_saved else crop.box,
            "earlier": box if objection else None,
            "state": "open" if not card.is_saved else "accepted" if box == crop.box else "adjusted",
            "notes": [] if card.is_saved else notes + _misses(crop),
        }


def _misses(crop: Crop) -> list[str]:
    return [
        *(f"Not found: {name}." for name in crop.not_found),
        *(f"Cannot fit in this shape: {name}." for name in crop.cannot_fit),
    ]


def _top_folder(item: Input) -> Path:
    """The folder that was named, or a named file's own."""
    return item.path.parents[len(item.name.parts) - 1]


def _version(path: Path) -> str:
    with suppress(OSError):
        return str(state_of(path))
    return ""


@lru_cache(10 * PER_PAGE)
def _picture(path: Path, _: str) -> str:
    with blaming(path):
        return jpeg_address(thumbnail(path, SMALL))


def _printable(text: object) -> str:
    """A file's name may have bytes that are no letters, which a message cannot carry."""
    return str(text).encode(errors="replace").decode()
