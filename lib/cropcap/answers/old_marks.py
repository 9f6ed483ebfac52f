"""Corrections that release 0.2.0 stored. It broke words at combining marks, and counted the pieces."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from cropcap.captioning.phrases import Words, tokenize
from cropcap.feedback.record import Correction


def with_whole_words(caption: Words, corrections: Sequence[Correction]) -> tuple[Correction, ...]:
    """The same corrections, with their marks counted in today's words."""
    old, new, counted = list(caption), list(caption), []
    for correction in corrections:
        start, end = correction.marked
        if old != new and end <= len(old):
            before, now = _letters_before(old), _letters_before(new)
            last = min(bisect_left(now, before[end]), len(new))
            first = last if start == end else min(bisect_right(now, before[start]), last) - 1
            correction = replace(correction, marked=(first, last))
        old[start:end] = _pieces(correction.fix)
        new[slice(*correction.marked)] = tokenize(correction.fix)
        counted.append(correction)
    return tuple(counted)


def _pieces(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return re.findall(r"\w+(?:[-']\w+)*", text.replace(" 's", "'s"))


def _letters_before(words: list[str]) -> list[int]:
    return list(accumulate((len(re.findall(r"\w", word)) for word in words), initial=0))
