"""Teaching by memory: a corrected photo keeps its caption, and a repeated fix carries over to like photos.

The captioner's weights stay as they are, so a lesson cannot damage an unrelated caption.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cropcap.captioning.phrases import Phrase, Phrases, Words, occurrences, with_right_articles, words_of
from cropcap.captioning.saying import Said
from cropcap.data import clip
from cropcap.data.pooling import pool_maps

SAME_PHOTO = 0.92  # as every likeness here, a cosine after the average photo is taken away
LEAST_LIKENESS, LIKENESS_SLACK, LEAN_SLACK = 0.2, 0.25, 0.1  # chosen on validation photos

Swap = tuple[Words, Words]  # the wrong words, and the right ones


class Example(NamedTuple):
    caption: Phrases
    swaps: tuple[Swap, ...] = ()  # of things' names, among the fixes that led to it


def glances(maps: Tensor, centre: Tensor) -> Tensor:
    """[B, H, W, C] -> [B, 4, C] on the CPU: what is kept of a photo."""
    return (pool_maps(maps.float(), 2).flatten(1, 2).cpu() - centre).half()


class Memories:
    """`examples` are newest first, each with its row of `photos`. `leans` has the swaps that carry over."""

    def __init__(
        self, centre: Tensor, photos: Tensor, examples: Sequence[Example], leans: dict[Swap, Tensor]
    ) -> None:
        self.centre, self.photos, self.examples, self.leans = centre, photos, list(examples), leans
        self._keys, themes = _keys(photos), _themes(photos)
        self._rules = [_Rule(swap, lean, themes, self.examples) for swap, lean in leans.items()]

    def recalled(self, maps: Tensor, captions: Sequence[Said]) -> list[Said]:
        """The captioner's captions of these photos, as teaching changes them."""
        photos, changed = glances(maps, self.centre), []
        likeness, nearest = (_keys(photos) @ self._keys.T).max(1)
        for said, theme, alike, row in zip(
            captions, _themes(photos), likeness, nearest.tolist(), strict=True
        ):
            if alike >= SAME_PHOTO:
                taught = self.examples[row].caption
                said = Said(taught, (1.0,) * len(taught) * bool(said.confidences))
            else:
                for rule in reversed(self._rules):
                    said = said._replace(phrases=rule.applied(said.phrases, theme))
            changed.append(said)
        return changed


def remembered(
    maps: Tensor, examples: Sequence[Example], average: Tensor, earlier: Memories | None, carries_over: bool
) -> Memories:
    """`average` [C] is the average photo's. Only on CLIP's maps can a fix carry over."""
    centre = earlier.centre if earlier else average.cpu()
    photos = torch.cat([glances(maps, centre), *([earlier.photos] if earlier else [])])
    examples = [*examples, *(earlier.examples if earlier else [])]
    return Memories(
        centre, photos, examples, _leans(_repeated_swaps(photos, examples)) if carries_over else {}
    )


def _repeated_swaps(photos: Tensor, examples: Sequence[Example]) -> list[Swap]:
    """Those made on two different photos or more. Once may be about that photo alone."""
    rows: dict[Swap, list[int]] = {}
    for row, example in enumerate(examples):
        for swap in example.swaps:
            rows.setdefault(swap, []).append(row)
    keys = _keys(photos)
    return [swap for swap, its in rows.items() if (keys[its] @ keys[its[0]]).min() < SAME_PHOTO]


def _leans(swaps: Sequence[Swap]) -> dict[Swap, Tensor]:
    """For each, the direction in CLIP's space from the wrong words to the right ones."""
    if not swaps:
        return {}
    wrong, right = (clip.text_vectors([f"a photo of {' '.join(s[i])}" for s in swaps]) for i in (0, 1))
    return dict(zip(swaps, normalize(right.float() - wrong.float(), dim=1), strict=True))


class _Rule:
    """A swap applies to a photo that is about as like the corrected ones as those are like each other."""

    def __init__(self, swap: Swap, lean: Tensor, themes: Tensor, examples: Sequence[Example]) -> None:
        self.wrong, self.right = swap
        has_swap = torch.tensor([swap in example.swaps for example in examples])
        says_wrong = torch.tensor([bool(occurrences(self.wrong, words_of(e.caption))) for e in examples])
        self.corrected, self.approved = themes[has_swap], themes[says_wrong & ~has_swap]
        self.theme, self.lean = normalize(self.corrected.sum(0), dim=0), lean
        others = normalize(self.corrected.sum(0) - self.corrected, dim=1)
        self.least_likeness = max(
            LEAST_LIKENESS, float((others * self.corrected).sum(1).mean()) - LIKENESS_SLACK
        )
        # Where CLIP itself sees the new name in the corrected photos, it must in a new one too: or five
        # poodles would make a poodle of every dog. Where it does not, the name is a preference.
        leaning = float((self.corrected @ lean).mean())
        self.least_lean = leaning / 2 if leaning > 0 else leaning - LEAN_SLACK

    def applied(self, caption: Phrases, theme: Tensor) -> Phrases:
        swapped = tuple(Phrase(label, self._swapped(words)) for label, words in caption)
        if swapped == caption or occurrences(self.right, words_of(caption)):
            return caption
        is_like = theme @ self.theme >= self.least_likeness and theme @ self.lean >= self.least_lean
        is_approved = (self.approved @ theme > (self.corrected @ theme).max()).any()
        return swapped if is_like and not is_approved else caption

    def _swapped(self, words: Words) -> Words:
        for wrong, right in ((self.wrong, self.right), (_plural(self.wrong), _plural(self.right))):
            if places := occurrences(wrong, words):
                return with_right_articles((*words[: places[0]], *right, *words[places[0] + len(wrong) :]))
        return words


def _plural(name: Words) -> Words:
    for ending, plural in (("(?<!hu)man", "men"), ("(?<=[^aeiou])y", "ies"), ("(s|x|ch|sh)", r"\1es")):
        if re.search(f"{ending}$", name[-1]):
            return *name[:-1], re.sub(f"{ending}$", plural, name[-1])
    return *name[:-1], name[-1] + "s"


def _keys(photos: Tensor) -> Tensor:
    return normalize(photos.flatten(1).float(), dim=1)


def _themes(photos: Tensor) -> Tensor:
    return normalize(photos[..., : clip.WIDTH].float().mean(1), dim=1)
