"""Finding a caption's mistakes by comparing it with people's captions of the same photo.

References leave much unsaid, so a word is replaced only when two of them agree on something else.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cropcap.captioning.phrases import Phrases, tag, words_of
from cropcap.experiments.simulated_teacher.lexicon import (
    COLOURS,
    LOOSE_PLACE_WORDS,
    NUMBERS,
    VAGUE,
    agree,
    concept,
    is_conspicuous,
    is_plural,
    is_posture,
    rivals,
)
from cropcap.feedback.record import MistakeType, Span, phrase_spans
from cropcap.feedback.words import AUXILIARIES, PLACE_WORDS, is_content

WITNESSES = 2  # references that must agree on a replacement
WITNESSES_FOR_MISSING = 4


class Mistake(NamedTuple):
    kind: MistakeType
    marked: Span
    fix: str
    about: str = ""  # the noun that a colour or a preposition belongs to


class Mention(NamedTuple):
    """A noun, with what its phrase says about it."""

    noun: str
    position: int
    phrase: Span
    preposition: str  # "" where the phrase has none
    colours: tuple[int, ...]  # their positions
    number: int | None  # the position of a number or an article
    words: tuple[str, ...]  # the whole caption


def mentions(caption: Phrases) -> list[Mention]:
    words = words_of(caption)
    tags, found = tag(words), []
    for start, end in phrase_spans(caption):
        nouns = [i for i in range(start, end) if tags[i].startswith("NN") and words[i] not in COLOURS | VAGUE]
        # A compound such as "tennis ball" is about its last noun.
        if heads := [i for i in nouns if i + 1 not in nouns]:
            before = range(start, heads[0])
            preposition = words[start] if tags[start] == "IN" and words[start] != "of" else ""
            colours = tuple(i for i in before if words[i] in COLOURS)
            number = next((i for i in before if words[i] in NUMBERS), None)
            found.append(
                Mention(words[heads[0]], heads[0], (start, end), preposition, colours, number, words)
            )
    return found


def verbs(caption: Phrases) -> list[tuple[int, str]]:
    words = words_of(caption)
    return [
        (i, word)
        for i, (word, part) in enumerate(zip(words, tag(words), strict=True))
        if part in ("VBG", "VBZ", "VBP") and word not in AUXILIARIES | VAGUE
    ]


class Evidence:
    """What the references of one photo say."""

    def __init__(self, references: Sequence[Phrases]) -> None:
        self.words = {word for reference in references for word in words_of(reference)}
        self.mentions = [mentions(reference) for reference in references]
        self.verbs = [[word for _, word in verbs(reference)] for reference in references]

    def supports(self, word: str) -> bool:
        return any(agree(word, other) for other in self.words)

    def about(self, noun: str) -> list[list[Mention]]:
        """Each reference's mentions of the same thing."""
        return [[m for m in group if concept(m.noun) == concept(noun)] for group in self.mentions]


def _consensus(votes: Iterable[Iterable[str]], witnesses: int = WITNESSES) -> str | None:
    """The commonest wording of what most references say, if enough of them say it."""
    groups = [list(group) for group in votes]
    support = Counter(name for group in groups for name in dict.fromkeys(map(concept, group)))
    for name, count in support.most_common(1):
        if count >= witnesses:
            return Counter(word for group in groups for word in group if concept(word) == name).most_common(
                1
            )[0][0]
    return None


def find_mistakes(caption: Phrases, evidence: Evidence) -> list[Mistake]:
    """In the order to correct them. Places to fix may overlap, so look again after each fix."""
    checks = (_grammar, _objects, _counts, _colours, _actions, _prepositions, _omissions)
    return [mistake for check in checks for mistake in check(caption, evidence)]


def _grammar(caption: Phrases, evidence: Evidence) -> Iterator[Mistake]:
    words, spans = words_of(caption), phrase_spans(caption)
    for i, phrase in enumerate(caption[1:], start=1):
        dangles = i == len(caption) - 1 and (
            tag(words)[spans[i][1] - 1] in ("DT", "CC") or phrase.words[-1] == "of"
        )
        # "climbing a mountain on a mountain" repeats itself as much as an identical phrase would.
        repeats = phrase in caption[:i] or (
            len(phrase.words) > 2 and any(phrase.words[1:] == p.words[1:] for p in caption[:i])
        )
        if dangles or repeats:
            yield Mistake(MistakeType.GRAMMAR, spans[i], "")
    if len(caption) > 1 and words[0] in NUMBERS and (verb := caption[1].words[:1]) in (("is",), ("are",)):
        right = "is" if NUMBERS[words[0]] == 1 else "are"
        if verb != (right,) and "and" not in caption[0].words:
            yield Mistake(MistakeType.GRAMMAR, (spans[1][0], spans[1][0] + 1), right)


def _objects(caption: Phrases, evidence: Evidence) -> Iterator[Mistake]:
    words = words_of(caption)
    unsaid = [
        [m for m in group if not any(agree(m.noun, word) for word in words)] for group in evidence.mentions
    ]
    for mention in mentions(caption):
        if evidence.supports(mention.noun):
            continue
        (start, end), at = mention.phrase, mention.position
        alike = [[m for m in group if is_plural(m.noun) == is_plural(mention.noun)] for group in unsaid]
        if fix := _consensus((m.noun for m in group if rivals(m.noun, mention.noun)) for group in alike):
            yield _replacement(MistakeType.OBJECT, words, at, fix)
        # Cutting anything but a prepositional phrase that is wholly unfounded would maim the sentence.
        elif (
            mention.preposition
            and start
            and is_conspicuous(mention.noun)
            and words[end : end + 1] != ("of",)
            and not any(
                evidence.supports(w) for w in words[start + 1 : end] if is_content(w) and w not in COLOURS
            )
        ):
            yield Mistake(MistakeType.OBJECT, mention.phrase, "", mention.noun)


def _replacement(kind: MistakeType, words: Sequence[str], at: int, fix: str, about: str = "") -> Mistake:
    """One word for another, and the article before it if that has to change too."""
    article = "an" if fix[0] in "aeiou" else "a"
    if at and words[at - 1] in ("a", "an") and words[at - 1] != article:
        return Mistake(kind, (at - 1, at + 1), f"{article} {fix}", about)
    return Mistake(kind, (at, at + 1), fix, about)


def _counts(caption: Phrases, evidence: Evidence) -> Iterator[Mistake]:
    for mention in mentions(caption)[:1]:
        counted = [m for group in evidence.about(mention.noun) for m in group[:1] if m.number is not None]
        claims = [(m.words[m.number], m.noun) for m in counted if m.number is not None]
        if mention.number is None or not claims:
            continue
        (number, noun), support = Counter(claims).most_common(1)[0]
        said = NUMBERS[mention.words[mention.number]]
        # "A dog chases another dog" counts only one of two, so it is no witness for one.
        nouns = [[m.noun for m in group if agree(m.noun, noun)] for group in evidence.mentions]
        several = any(len(group) > 1 or any(map(is_plural, group)) for group in nouns)
        disputed = any(NUMBERS[other] == said for other, _ in claims) or (NUMBERS[number] == 1 and several)
        if support >= WITNESSES and not disputed and "and" not in mention.words:
            fix = " ".join([number, *mention.words[mention.number + 1 : mention.position], noun])
            yield Mistake(MistakeType.COUNTING, (mention.number, mention.position + 1), fix)


def _colours(caption: Phrases, evidence: Evidence) -> Iterator[Mistake]:
    for mention in mentions(caption):
        said = [mention.words[i] for i in mention.colours]
        seen = [[m.words[i] for m in group for i in m.colours] for group in evidence.about(mention.noun)]
        fix = _consensus(
            (colour for colour in group if not any(agree(colour, s) for s in said)) for group in seen
        )
        for position in mention.colours:
            if fix and not evidence.supports(mention.words[position]):
                yield _replacement(MistakeType.ATTRIBUTE, mention.words, position, fix, mention.noun)


def _actions(caption: Phrases, evidence: Evidence) -> Iterator[Mistake]:
    said = verbs(caption)
    unsaid = [
        [verb for verb in group if is_posture(verb) and not any(agree(verb, s) for _, s in said)]
        for group in evidence.verbs
    ]
    for position, verb in said[:1]:
        has_object = tag(words_of(caption))[position + 1 : position + 2] == ("DT",)
        if (
            is_posture(verb)
            and not has_object
            and not evidence.supports(verb)
            and (fix := _consensus(unsaid, WITNESSES + 1))
        ):
            forms = [other for group in unsaid for other in group if concept(other) == concept(fix)]
            same_form = [form for form in forms if form.endswith("ing") == verb.endswith("ing")]
            if same_form:
                yield Mistake(MistakeType.ACTION, (position, position + 1), same_form[0])


def _prepositions(caption: Phrases, evidence: Evidence) -> Iterator[Mistake]:
    for mention in mentions(caption):
        seen = [[m.preposition for m in group if m.preposition] for group in evidence.about(mention.noun)]
        unsupported = not any(agree(mention.preposition, other) for group in seen for other in group)
        if mention.preposition and unsupported and (fix := _consensus(seen, WITNESSES + 1)):
            start, end = mention.phrase
            tags = tag(mention.words)
            stop = next(i for i in range(start, end) if tags[i] not in ("IN", "TO"))
            pair = {fix, mention.preposition}  # people use the loose ones for one another
            if fix in PLACE_WORDS | {"above"} and "with" not in pair and not pair <= LOOSE_PLACE_WORDS:
                yield Mistake(MistakeType.PREPOSITION, (start, stop), fix, mention.noun)


def _omissions(caption: Phrases, evidence: Evidence) -> Iterator[Mistake]:
    words = words_of(caption)
    unsaid = [
        [m for m in group if not any(agree(m.noun, word) for word in words)] for group in evidence.mentions
    ]
    if noun := _consensus(((m.noun for m in group) for group in unsaid), WITNESSES_FOR_MISSING):
        placed = [
            m
            for group in unsaid
            for m in group
            if m.preposition in PLACE_WORDS
            and concept(m.noun) == concept(noun)
            and m.position == m.phrase[1] - 1
            and m.words[m.phrase[0] + 1] in ("a", "an", "the")
        ]
        if placed:
            best = min(placed, key=lambda m: m.position - m.phrase[0])
            fix = " ".join(best.words[best.phrase[0] : best.position + 1])
            yield Mistake(MistakeType.OBJECT, (len(words), len(words)), fix, best.noun)
