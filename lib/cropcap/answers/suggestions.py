"""From a sentence to the corrected caption, and from that to the answers that the paper's form asks for."""

from collections.abc import Callable
from itertools import takewhile
from operator import eq

from cropcap.captioning.phrases import Words, tag, tokenize
from cropcap.core.errors import CropcapError
from cropcap.feedback.editor import Editor
from cropcap.feedback.record import Correction, CorrectionType, MistakeType, Rating
from cropcap.feedback.words import COLOURS, NUMBERS, PLACE_WORDS, is_content, stem

LONGEST_SENTENCE = 300  # characters that the editor reads


def corrected_by(open_editor: Callable[[], Editor], caption: Words, feedback: str) -> Words:
    """The editor is opened only for a sentence that it can read."""
    if len(feedback) > LONGEST_SENTENCE:
        raise CropcapError(f"That is over {LONGEST_SENTENCE} characters. Take one mistake, in one sentence.")
    if not (tokenize(feedback) and (corrected := open_editor().correct(caption, feedback))):
        raise CropcapError(
            f'Cannot tell what to change in "{" ".join(caption)}", so it stays as it is. '
            "Say what is right, as in: That is a cat, not a dog."
        )
    return corrected


def correction_between(old: Words, new: Words, feedback: str) -> Correction:
    """One correction that covers every change. The two must differ."""
    start = _shared_start(old, new)
    kept = _shared_start(old[start:][::-1], new[start:][::-1])
    end, fix = len(old) - kept, new[start : len(new) - kept]
    kind = CorrectionType("missing" if start == end else "replace" if fix else "remove")
    return Correction(kind, feedback, _mistake(old, new), (start, end), " ".join(fix), Rating.ACCEPTABLE)


def _shared_start(ours: Words, theirs: Words) -> int:
    return sum(takewhile(bool, map(eq, ours, theirs)))


def _mistake(old: Words, new: Words) -> MistakeType:
    changed = {
        word: part
        for words, others in ((old, new), (new, old))
        for word, part in zip(words, tag(words), strict=True)
        if stem(word) not in map(stem, others)
    }
    parts = [part for word, part in changed.items() if is_content(word) and word not in COLOURS]
    if changed.keys() & NUMBERS:
        return MistakeType.COUNTING
    if any(part.startswith("VB") for part in parts):
        return MistakeType.ACTION
    if any(part.startswith("NN") for part in parts):
        return MistakeType.OBJECT
    if parts or changed.keys() & COLOURS:
        return MistakeType.ATTRIBUTE
    return MistakeType.PREPOSITION if changed.keys() & PLACE_WORDS else MistakeType.GRAMMAR
