"""Corrections as changes to the words of one caption, so that several people's can be laid side by side."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from cropcap.captioning.phrases import Words, occurrences, tokenize, words_of
from cropcap.feedback.record import Correction, Record, Span


class Fix(NamedTuple):
    """`right` takes the place of `wrong`, which begins at word `start`. Either may be empty."""

    start: int
    wrong: Words
    right: Words
    record: Record
    correction: Correction

    @property
    def end(self) -> int:
        return self.start + len(self.wrong)

    def __str__(self) -> str:
        wrong, right = (f'"{" ".join(words)}"' for words in (self.wrong, self.right))
        change = (
            f"adding {right}"
            if not self.wrong
            else f"{wrong} to {right}"
            if self.right
            else f"removing {wrong}"
        )
        return f"{self.record.teacher}'s fix ({change})"


def fixes_of(record: Record) -> list[Fix]:
    """In the caption as it was written. Words that were marked but typed again are no part of a fix."""
    pieces = [
        Fix(i, (w,), (w,), record, record.corrections[0]) for i, w in enumerate(words_of(record.caption))
    ]
    for correction, version in zip(record.corrections, record.versions(), strict=False):
        for (start, end), words in reversed(list(_changes(correction, words_of(version)))):
            offsets = list(accumulate((len(piece.right) for piece in pieces), initial=0))
            first = bisect_right(offsets, start) - 1
            touched = pieces[first : bisect_left(offsets, end)]
            wrong, now = sum((p.wrong for p in touched), ()), sum((p.right for p in touched), ())
            right = (*now[: start - offsets[first]], *words, *now[end - offsets[first] :])
            place = sum(len(piece.wrong) for piece in pieces[:first])
            pieces[first : first + len(touched)] = [Fix(place, wrong, right, record, correction)]
    return [piece for piece in pieces if piece.wrong != piece.right]


def _changes(correction: Correction, words: Words) -> Iterator[tuple[Span, Words]]:
    (start, end), fix = correction.marked, tokenize(correction.fix)
    for kind, i0, i1, j0, j1 in SequenceMatcher(None, words[start:end], fix).get_opcodes():
        if kind != "equal":
            yield (start + i0, start + i1), fix[j0:j1]


def clash(a: Fix, b: Fix) -> bool:
    """They change the same words, mend one fault in two ways, or one adds to what the other removes."""
    gap = max(a.start, b.start) - min(a.end, b.end)
    overlap = (a.start < b.end and b.start < a.end) or (a.start, a.end) == (b.start, b.end)
    twice = gap <= 1 and (a.wrong, a.right) == (b.wrong, b.right) and not (a.wrong and a.right)
    stranded = gap == 0 and any(not one.wrong and not other.right for one, other in ((a, b), (b, a)))
    return overlap or twice or stranded


def includes(whole: Fix, part: Fix) -> bool:
    """Making `whole` makes `part` too, as "dog" to "tabby cat" makes "dog" to "cat"."""
    says_it = bool(occurrences(part.right, whole.right)) if part.right else not whole.right
    return whole.start <= part.start and part.end <= whole.end and says_it


def is_made(fix: Fix, old: Words, new: Words) -> bool:
    """Whether another caption has what `fix` asks of `old`."""
    fixed = (*old[: fix.start], *fix.right, *old[fix.end :])
    with_it, without = (SequenceMatcher(None, words, new).ratio() for words in (fixed, old))
    return with_it > without and bool(not fix.right or occurrences(fix.right, new))


def moved(span: Span, old: Words, new: Words) -> Span | None:
    """Where the words of `span`, or the gap that it names, are in another caption. None if they are gone."""
    (start, end), blocks = span, SequenceMatcher(None, ("", *old), ("", *new)).get_matching_blocks()
    for i, j, size in blocks:  # the empty word lets the caption's start match
        if i <= start + 1 and end + 1 <= i + size:
            return start + j - i, end + j - i
    return None
