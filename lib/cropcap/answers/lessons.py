"""From everything that people said about a photo, to the one caption that is taught."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile
from typing import NamedTuple

from cropcap.answers.fixes import Fix, clash, fixes_of, includes, is_made, moved
from cropcap.answers.store import Store
from cropcap.captioning.phrases import Phrases, Words, occurrences, sentence, tag, words_of
from cropcap.feedback.record import QUALITY, Correction, CorrectionType, Record
from cropcap.feedback.words import COLOURS, NUMBERS, is_content


class Lesson(NamedTuple):
    name: str  # of the photo
    record: Record  # from a caption that the form showed to the one to learn
    sources: list[Record]  # the answers with corrections that it was made from
    conflicts: list[str]  # fixes that were left out, and why


def lessons_in(store: Store) -> list[Lesson]:
    answers: dict[str, list[Record]] = {}
    for record in store.records():
        answers.setdefault(record.photo, []).append(record)
    tasks, lessons = {(task.photo, task.caption): task for task in store.tasks()}, []
    for photo, records in answers.items():
        name = tasks[photo, records[0].caption].name
        if corrected := [record for record in records if record.corrections and record.versions()[-1]]:
            captions = sorted({record.caption for record in corrected}, key=lambda c: tasks[photo, c].id)
            merged, conflicts = _combine(corrected, captions)
            lessons.append(Lesson(name, merged, corrected, conflicts))
        elif praised := [record for record in records if record.rating in QUALITY]:
            lessons.append(Lesson(name, praised[-1], [], []))
    return lessons


def swaps_in(lesson: Lesson) -> tuple[tuple[Words, Words], ...]:
    """Each thing's wrong name with its right one. A count or a colour is a fact about one photo only."""
    taught, swaps = words_of(lesson.record.versions()[-1]), []
    for record in lesson.sources:
        fixes = fixes_of(record)
        kept = len(words_of(record.caption)) - sum(len(fix.wrong) for fix in fixes)
        for fix in fixes:
            if sum(len(other.wrong + other.right) for other in fixes if other is not fix) > kept:
                continue  # in a whole rewrite, words take each other's places by chance
            # A word that is put before a noun, as in "a tabby cat", renames that noun.
            noun = () if fix.wrong else words_of(record.caption)[fix.start : fix.start + 1]
            wrong, right = (tuple(dropwhile(_describes, (*words, *noun))) for words in (fix.wrong, fix.right))
            is_name = wrong and right and wrong != right and all(map(is_content, wrong))
            if is_name and occurrences(right, taught) and _is_noun(record, fix.end - 1 + len(noun)):
                swaps.append((wrong, right))
    return tuple(dict.fromkeys(swaps))


def _is_noun(record: Record, place: int) -> bool:
    return tag(words_of(record.caption))[place].startswith("NN")


def _describes(word: str) -> bool:
    return not is_content(word) or word in COLOURS | NUMBERS


def _combine(records: Sequence[Record], captions: Sequence[Phrases]) -> tuple[Record, list[str]]:
    """Both are oldest first. A newer caption takes over the fixes that it needs. A newer fix wins a clash."""
    if len(records) == 1:
        return records[0], []
    kept: list[Fix] = []
    left_out: list[tuple[Fix, str]] = []
    for previous, caption in zip([(), *captions], captions, strict=False):
        old, new = words_of(previous), words_of(caption)
        fixes = [fix for record in records if record.caption == caption for fix in fixes_of(record)]
        left_out = [(fix, why) for fix, why in left_out if not any(_repeats(again, fix) for again in fixes)]
        for fix in kept:
            if is_made(fix, old, new) and (fix.right or not _lingers(fix, old, new)):
                continue
            if span := moved((fix.start, fix.end), old, new):
                fixes.append(fix._replace(start=span[0]))
            elif (fix.right or _lingers(fix, old, new)) and not any(_repeats(again, fix) for again in fixes):
                left_out.append((fix, f'it does not fit the newer caption, "{sentence(caption)}"'))
        kept, lost = _compatible(sorted(fixes, key=lambda fix: -records.index(fix.record)), len(new))
        left_out += lost
    merged = _as_record(next(r for r in reversed(records) if r.caption == captions[-1]), kept)
    return merged, [f"{fix} is left out: {why}" for fix, why in left_out]


def _compatible(fixes: Sequence[Fix], words: int) -> tuple[list[Fix], list[tuple[Fix, str]]]:
    """The fixes that fit together in a caption of so many words, the first winning; and the rest."""
    kept: list[Fix] = []
    left_out = []
    corrections: dict[tuple[int, Correction], list[Fix]] = {}
    for fix in fixes:  # the parts of one correction stand or fall together, or half a rewrite would be taught
        corrections.setdefault((id(fix.record), fix.correction), []).append(fix)
    for parts in corrections.values():
        others = [other for other in kept if other.record is not parts[0].record]
        parts = [fix for fix in parts if not any(includes(other, fix) for other in others)]
        included = [other for other in others if any(includes(fix, other) for fix in parts)]
        together = [*(other for other in kept if other not in included), *parts]
        rivals = [
            other for other in others if other not in included and any(clash(fix, other) for fix in parts)
        ]
        if words + sum(len(one.right) - len(one.wrong) for one in together) < 1:
            rivals = others  # they would leave no caption between them
        if rivals:
            left_out += [(fix, f"it conflicts with {rivals[0]}, which is newer") for fix in parts]
        else:
            kept = together
    return kept, left_out


def _lingers(removal: Fix, old: Words, new: Words) -> bool:
    """The newer caption still says something of what was to go."""
    return any(new.count(w) > old.count(w) - removal.wrong.count(w) for w in removal.wrong if is_content(w))


def _repeats(again: Fix, fix: Fix) -> bool:
    """Someone asked for the same words on a newer caption."""
    return bool(fix.right and occurrences(fix.right, again.right))


def _as_record(base: Record, fixes: Sequence[Fix]) -> Record:
    corrections = []
    for fix in reversed(sorted(fixes, key=lambda fix: (fix.start, fix.end))):  # so no fix shifts the next
        kind = CorrectionType("missing" if not fix.wrong else "replace" if fix.right else "remove")
        corrections.append(
            replace(
                fix.correction, correction_type=kind, marked=(fix.start, fix.end), fix=" ".join(fix.right)
            )
        )
    return replace(base, corrections=tuple(corrections))
