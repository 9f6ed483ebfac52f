"""What a teacher says about one caption: the fields of the paper's two-round form."""

from dataclasses import dataclass
from enum import StrEnum

from cropcap.captioning.phrases import Phrases, chunk, tokenize, words_of

Span = tuple[int, int]  # word positions, end excluded; an empty span is a place to insert words


class Rating(StrEnum):
    PERFECT = "perfect"
    ACCEPTABLE = "acceptable"
    GRAMMAR_ONLY = "grammar mistakes only"
    MINOR_ERRORS = "minor errors"
    MAJOR_ERRORS = "major errors"


class CorrectionType(StrEnum):
    REPLACE = "replace"
    MISSING = "missing"
    REMOVE = "remove"


class MistakeType(StrEnum):
    OBJECT = "object"
    ACTION = "action"
    ATTRIBUTE = "attribute"
    PREPOSITION = "preposition"
    COUNTING = "counting"
    GRAMMAR = "grammar"


# The paper's beta. A caption with a lower rating goes to round two, and is never a reference.
QUALITY = {Rating.PERFECT: 1.0, Rating.ACCEPTABLE: 0.8, Rating.GRAMMAR_ONLY: 0.6}


@dataclass(frozen=True)
class Correction:
    """One pass through round two, which deals with one mistake."""

    correction_type: CorrectionType
    feedback: str
    mistake_type: MistakeType
    marked: Span  # in the caption as the previous pass left it
    fix: str  # the words that take the marked words' place
    rating: Rating  # of the caption after this fix

    def __post_init__(self) -> None:
        start, end = self.marked
        if not tokenize(self.feedback):
            raise ValueError("A correction needs a sentence of feedback")
        if not 0 <= start <= end:
            raise ValueError(f"{self.marked} is not a span of words")
        if (start == end) != (self.correction_type is CorrectionType.MISSING):
            raise ValueError("Mark words to replace or remove, and only a place for something missing")
        if bool(tokenize(self.fix)) == (self.correction_type is CorrectionType.REMOVE):
            raise ValueError("Give new words for a replacement or something missing, and none for a removal")

    @property
    def fixed(self) -> Span:
        """Where the fix stands in the corrected caption."""
        return self.marked[0], self.marked[0] + len(tokenize(self.fix))


@dataclass(frozen=True)
class Record:
    photo: str  # the digest of its content
    caption: Phrases
    rating: Rating  # round one
    corrections: tuple[Correction, ...]  # round two
    teacher: str  # "simulated", or the name that a person goes by

    def __post_init__(self) -> None:
        self.versions()

    def versions(self) -> list[Phrases]:
        """The caption as written, and after each correction."""
        captions = [self.caption]
        for correction in self.corrections:
            captions.append(apply_fix(captions[-1], correction.marked, correction.fix))
        return captions

    @property
    def final_rating(self) -> Rating:
        return self.corrections[-1].rating if self.corrections else self.rating


def apply_fix(caption: Phrases, marked: Span, fix: str) -> Phrases:
    words = words_of(caption)
    if marked[1] > len(words):
        raise ValueError(f"Words {marked} are marked, but the caption has only {len(words)}")
    return chunk([*words[: marked[0]], *tokenize(fix), *words[marked[1] :]])


def phrase_spans(caption: Phrases) -> list[Span]:
    spans, start = [], 0
    for phrase in caption:
        spans.append((start, start + len(phrase.words)))
        start += len(phrase.words)
    return spans
