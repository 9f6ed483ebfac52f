"""`--keep`: which part of a photo a crop must hold, so that it has the things that were named."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cropcap.core.errors import CropcapError
from cropcap.cropping.boxes import area, overlap, sides
from cropcap.data.detector import detect

MOST_NAMES, MOST_LETTERS = 10, 100
LEAST_SCORE = 0.05  # one absent thing in twenty scores more
RIVAL = 0.6  # of the best score: another such thing, which is kept too if there is room
MOST_INSTANCES = 8
WHOLE_ENOUGH = 0.95  # of a box, since a detector's edges are no more exact than that
BREATHING_ROOM = 0.08  # of a box's side

Found = dict[str, Tensor]  # each name's boxes [instances, 4], likeliest first; none if it is not there


class Kept(NamedTuple):
    hold: Tensor | None  # [4]
    not_found: tuple[str, ...] = ()
    cannot_fit: tuple[str, ...] = ()


def checked_names(keep: str | Sequence[str] | None) -> tuple[str, ...]:
    names = [keep] if isinstance(keep, str) else list(keep or ())
    if len(names) > MOST_NAMES:
        raise CropcapError(f"{len(names)} things are too many to keep. Name at most {MOST_NAMES}.")
    for name in names:
        if not isinstance(name, str) or len(name) > MOST_LETTERS or not any(map(str.isalnum, name)):
            raise CropcapError(f"Cannot keep {name!r:.{MOST_LETTERS}}. Name one thing in a few words.")
    return tuple(dict.fromkeys(" ".join(name.split()) for name in names))


def find(pixels: np.ndarray, names: Sequence[str]) -> Found:
    boxes, scores = detect(torch.tensor(pixels), names)
    found = {}
    for name, best, index in zip(names, *scores.topk(MOST_INSTANCES), strict=True):
        found[name] = boxes[index[best >= max(LEAST_SCORE, RIVAL * best[0])]]
    return found


def kept(found: Found, largest: Tensor) -> Kept:
    """Earlier names come first. `largest` [2] is the largest crop of the shape."""
    there = {name: boxes for name, boxes in found.items() if len(boxes)}
    held: list[Tensor] = []

    def take(box: Tensor) -> bool:
        if fits := _fit([*held, box], largest):
            held.append(box)
        return fits

    cannot_fit = tuple(name for name, boxes in there.items() if not take(boxes[0]))
    for rival in (box for name, boxes in there.items() if name not in cannot_fit for box in boxes[1:]):
        take(rival)
    # If nothing fits, the crop shows as much of the first thing as it can.
    held = held or [boxes[0] for boxes in there.values()][:1]
    not_found = tuple(name for name in found if name not in there)
    return Kept(_padded(_around(held), largest) if held else None, not_found, cannot_fit)


def _around(boxes: Sequence[Tensor]) -> Tensor:
    stacked = torch.stack(list(boxes))
    return torch.cat([stacked[:, :2].amin(0), stacked[:, 2:].amax(0)])


def _fit(boxes: Sequence[Tensor], largest: Tensor) -> bool:
    """Whether each stays whole enough, even if it is the one that loses all that sticks out."""
    around, each = _around(boxes), torch.stack(list(boxes))
    excess = (sides(around) - largest).relu()
    flush = torch.stack([around - torch.cat([0 * excess, excess]), around + torch.cat([excess, 0 * excess])])
    return bool((overlap(each, flush[:, None]) >= WHOLE_ENOUGH * area(each)).all())


def _padded(box: Tensor, largest: Tensor) -> Tensor:
    room = torch.minimum(BREATHING_ROOM * sides(box) + 0.01, (largest - sides(box)).relu() / 2)
    return torch.cat([box[:2] - room, box[2:] + room]).clamp(0, 1)
