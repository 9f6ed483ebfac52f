"""A simulated teacher. It cannot see the photo: it fills in the form from people's captions of it."""

import random
from collections.abc import Sequence
from itertools import chain

from cropcap.captioning.phrases import Phrases, chunk, sentence, tokenize, words_of
from cropcap.data.examples import Captioned
from cropcap.feedback.mistakes import Evidence, Mistake, find_mistakes, mentions, verbs
from cropcap.feedback.record import (
    QUALITY,
    Correction,
    CorrectionType,
    MistakeType,
    Rating,
    Record,
    apply_fix,
)

MAX_CORRECTIONS = 4

_REPLACEMENTS = {
    MistakeType.OBJECT: (
        "I see {a_right}, not {a_wrong}.",
        "That is not {a_wrong}, it is {a_right}.",
        "The photo shows {a_right} rather than {a_wrong}.",
    ),
    MistakeType.ACTION: ("The action is {right}, not {wrong}.", "Nobody is {wrong}. Say {right}."),
    MistakeType.ATTRIBUTE: (
        "The {about} is {right}, not {wrong}.",
        "It is not {wrong}; the {about} is {right}.",
    ),
    MistakeType.PREPOSITION: (
        "It is {right} the {about}, not {wrong} it.",
        "Not {wrong} the {about} but {right} it.",
    ),
    MistakeType.COUNTING: ("I count {right}, not {wrong}.", "You wrote {wrong}, but I see {right}."),
    MistakeType.GRAMMAR: ("The verb should be {right}, not {wrong}.",),
}
_ANY_REPLACEMENT = ("Say {right} instead of {wrong}.", "Change {wrong} to {right}.")
_REMOVALS = ("There is no {about}.", "I cannot see any {about} here.", "Leave out {wrong}.")
_CLUMSY = ("The words {wrong} do not belong there.", "Leave out {wrong}.")
_OMISSIONS = ("You missed the {about}.", "Add that it is {right}.", "It should mention the {about} too.")
WORDINGS = (*chain(*_REPLACEMENTS.values()), *_ANY_REPLACEMENT, *_REMOVALS, *_CLUMSY, *_OMISSIONS)


def review(caption: Phrases, example: Captioned, seed: int = 0) -> Record:
    """Rate the caption, then correct one mistake at a time while it has minor or major errors."""
    evidence = Evidence([chunk(tokenize(reference)) for reference in example.captions])
    rng = random.Random(f"{seed} {example.photo.digest} {sentence(caption)}")
    current, mistakes = caption, find_mistakes(caption, evidence)
    first_rating = rating = _rate(caption, mistakes, evidence)
    corrections: list[Correction] = []
    while rating not in QUALITY and len(corrections) < MAX_CORRECTIONS:
        mistake = mistakes[0]
        correction_type, feedback = _explain(mistake, current, rng)
        current = apply_fix(current, mistake.marked, mistake.fix)
        mistakes = find_mistakes(current, evidence)
        rating = _rate(current, mistakes, evidence)
        corrections.append(
            Correction(correction_type, feedback, mistake.kind, mistake.marked, mistake.fix, rating)
        )
    return Record(example.photo.digest, caption, first_rating, tuple(corrections), "simulated")


def _rate(caption: Phrases, mistakes: Sequence[Mistake], evidence: Evidence) -> Rating:
    errors = sum(mistake.kind is not MistakeType.GRAMMAR for mistake in mistakes)
    if errors:
        return Rating.MINOR_ERRORS if errors == 1 else Rating.MAJOR_ERRORS
    if mistakes:
        return Rating.GRAMMAR_ONLY
    claims = [mention.noun for mention in mentions(caption)] + [verb for _, verb in verbs(caption)]
    claims += [mention.words[i] for mention in mentions(caption) for i in mention.colours]
    return Rating.PERFECT if claims and all(map(evidence.supports, claims)) else Rating.ACCEPTABLE


def _explain(mistake: Mistake, caption: Phrases, rng: random.Random) -> tuple[CorrectionType, str]:
    wrong, right = " ".join(words_of(caption)[slice(*mistake.marked)]), mistake.fix
    wordings: Sequence[str]
    if not wrong:
        correction_type, wordings = CorrectionType.MISSING, _OMISSIONS
    elif not right:
        correction_type, wordings = CorrectionType.REMOVE, _REMOVALS if mistake.about else _CLUMSY
    else:
        correction_type, wordings = CorrectionType.REPLACE, _REPLACEMENTS[mistake.kind] + _ANY_REPLACEMENT
    return correction_type, rng.choice(wordings).format(
        wrong=wrong,
        right=right,
        about=mistake.about,
        a_wrong=_with_article(wrong),
        a_right=_with_article(right),
    )


def _with_article(noun: str) -> str:
    if noun.endswith(("s", "men", "people", "children", "snow", "sand", "water", "dirt")):
        return noun
    return f"an {noun}" if noun.startswith(tuple("aeiou")) else f"a {noun}"
