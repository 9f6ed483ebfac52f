"""Putting back what the editor dropped from a caption, although the sentence never spoke of it."""

from difflib import SequenceMatcher
from itertools import pairwise, takewhile

from cropcap.captioning.phrases import Words, with_right_articles
from cropcap.feedback.words import NUMBERS, is_content, stem

_OPENERS = NUMBERS | {"a", "an", "the", "some"}


def with_the_rest(caption: Words, edited: Words, said: Words) -> Words:
    """A "brown dog" that is called a cat stays brown."""
    named = set(map(stem, filter(is_content, said)))
    spans = SequenceMatcher(None, list(map(stem, caption)), list(map(stem, edited)), False).get_opcodes()
    pairs = [(caption[start:end], edited[first:last]) for _, start, end, first, last in spans]
    restored = tuple(word for old, new in pairs for word in _restored(old, new, named, edited))
    # A dropped word that is the only change is the fix itself.
    words = edited if restored == caption else restored
    return with_right_articles(words, trusted={*pairwise(caption), *pairwise(said)})


def _restored(old: Words, new: Words, named: set[str], edited: Words) -> Words:
    opening, was_opening = (tuple(takewhile(_OPENERS.__contains__, words)) for words in (new, old))
    before, after = old[len(was_opening) :], new[len(opening) :]
    if set(map(stem, filter(is_content, before))) & set(map(stem, edited)):  # moved or inflected, not dropped
        return new
    places = [place for place, word in enumerate(before) if stem(word) in named]
    if not after and not places and before[-1:] != ("of",):  # "a couple of" is a count
        return (opening or was_opening) + before
    if after and places and len(after) < len(before):
        return opening + before[: places[0]] + after + before[places[-1] + 1 :]
    return new
