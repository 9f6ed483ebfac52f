"""Splitting a caption into noun, verb, preposition and conjunction phrases, with textblob's chunker."""

import re
import unicodedata
from collections.abc import Container, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

CHUNKER = "textblob 0.20.1"
LABELS = ("NP", "VP", "PP", "CP")

# The tagger learned from newspapers, and reads these words otherwise than captions use them.
_PREPOSITIONS = {"at", "on", "in", "up", "down", "off", "over", "near", "through", "around"}
_BEFORE_PREPOSITIONS = {("next", "to"), ("close", "to"), ("front", "of"), ("top", "of"), ("out", "of")}
_CONJUNCTIONS = {"and", "or", "but", "while", "as"}
_DETERMINERS = {"a", "an", "the", "his", "their", "its"}
_SINGULAR = {"a", "an", "one", "another"}
_VOWEL_SOUND = re.compile("(?!e[uw]|uni|us[aeu]|ute|uk|one$)[aeiou]|hour|honest|heir")


class Phrase(NamedTuple):
    label: str
    words: tuple[str, ...]


Phrases = tuple[Phrase, ...]
Words = tuple[str, ...]


def tokenize(text: str) -> tuple[str, ...]:
    """Lower-case words. Hyphens, apostrophes and joiners inside a word stay, and other punctuation goes."""
    text = unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return tuple(_word(text.isascii()).findall(text.replace(" 's", "'s")))


@cache
def _word(is_ascii: bool) -> Any:
    if is_ascii:
        return re.compile(r"\w+(?:[-']\w+)*")
    import regex  # `re` ends a word at a combining mark, which is a vowel in Hindi or Thai

    letter = r"[\p{L}\p{N}_]"
    spelling = rf"[{letter}\p{{M}}--\p{{Variation_Selector}}]"  # those only choose a glyph, as for an emoji
    part = rf"{letter}(?:\p{{Join_Control}}*{spelling})*"
    return regex.compile(rf"{part}(?:[-']{part})*", regex.VERSION1)


@lru_cache(maxsize=2**16)
def tag(words: tuple[str, ...]) -> tuple[str, ...]:
    """Penn Treebank parts of speech."""
    from textblob._text import find_tags  # slow to import, and writing a caption does not need it
    from textblob.en import lexicon

    tags = [part for _, part in find_tags(words, lexicon=lexicon, context=lexicon.context)]
    singular = False  # inside a noun phrase that began with "a"
    for i, word in enumerate(words):
        before, after = words[i - 1] if i else "", words[i + 1] if i + 1 < len(words) else ""
        if word in _PREPOSITIONS or (word, after) in _BEFORE_PREPOSITIONS:
            tags[i] = "IN"
        elif word in _CONJUNCTIONS:
            tags[i] = "CC"
        elif before in _DETERMINERS and tags[i].startswith(("VB", "RB")):  # "a red sled"
            tags[i] = "JJ" if after and after not in _PREPOSITIONS | _CONJUNCTIONS else "NN"
        elif singular and tags[i] == "NNS" and tags[i - 1] == "NN":  # "a boy jumps"
            tags[i] = "VBZ"
        elif tags[i] in ("VB", "VBN") and i and (tags[i - 1] == "JJ" or before == "of"):  # "of water"
            tags[i] = "NN"
        singular = word in _SINGULAR or (singular and tags[i] in ("JJ", "NN"))
    return tuple(tags)


def chunk(words: Sequence[str]) -> Phrases:
    """As in the paper, a noun phrase joins the chunk before it unless that is a noun phrase too."""
    from textblob._text import find_chunks

    tags = tag(tuple(words))
    phrases: list[tuple[str, list[str]]] = []
    has_noun = False
    opens: str | None  # the label of the phrase that a word opens
    for i, (word, part, mark) in enumerate(
        find_chunks([list(pair) for pair in zip(words, tags, strict=True)])
    ):
        kind = mark[2:]
        if part == "CC" and not (i and tags[i - 1] == "JJ"):  # "black and white" is one description
            opens = "CP"
        elif kind in ("VP", "PP") and mark.startswith("B"):
            # "and running" and "to catch" are single phrases.
            opens = None if phrases and phrases[-1][1][-1] in {*_CONJUNCTIONS, "to"} else kind
        else:
            opens = "NP" if not phrases or (has_noun and part == "DT") else None
        if opens:
            phrases.append((opens, []))
            has_noun = False
        phrases[-1][1].append(word)
        has_noun |= part.startswith("NN")
    return tuple(Phrase(label, tuple(members)) for label, members in phrases)


def words_of(phrases: Phrases) -> tuple[str, ...]:
    return tuple(word for phrase in phrases for word in phrase.words)


def occurrences(part: Words, words: Words) -> list[int]:
    """Each place in `words` where `part` starts."""
    return [i for i in range(len(words)) if words[i : i + len(part)] == part]


def with_right_articles(words: Words, trusted: Container[tuple[str, str]] = ()) -> Words:
    """Each "a" or "an" goes by the next word's spelling, except in `trusted` pairs such as "an mp3"."""
    return tuple(
        ("an" if _VOWEL_SOUND.match(after) else "a")
        if word in ("a", "an") and (word, after) not in trusted
        else word
        for word, after in pairwise((*words, "."))
    )


def sentence(phrases: Phrases) -> str:
    return " ".join(words_of(phrases))


def bracketed(phrases: Phrases) -> str:
    """Such as `[NP a cat] [VP sitting] [PP on a sidewalk]`."""
    return " ".join(f"[{label} {' '.join(words)}]" for label, words in phrases)
