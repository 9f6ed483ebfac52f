"""Which words carry meaning, and which are forms of one another."""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import cache, lru_cache

from cropcap.captioning.phrases import tokenize

_words = str.split


AUXILIARIES = set(_words("is are be being been has have having was were there"))


PLACE_WORDS = set(_words("in on at near through over under with into across along behind beside"))


_SMALL_WORDS = set(
    _words("a an the his her their its and or but while as of to for from by it that this there")
)


NUMBERS = set(_words("one two three four five six seven eight nine ten eleven twelve several many"))
COLOURS = set(_words("red orange yellow green blue purple pink brown black white gray grey silver gold"))
# What mending the grammar around a fix may call for.
_GLUE = set(
    _words("some up down out off inside above below next front top wearing holding him them person people")
)
_IRREGULAR = _words(
    "man/men woman/women child/children foot/feet mouse/mice goose/geese lie/lying sat/sitting ran/running "
    "stood/standing flew/flying ate/eating rode/riding asleep/sleeping swam/swimming caught/catching"
)


@cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem import PorterStemmer  # slow to import

    return PorterStemmer().stem


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    return _stemmer()(word)


def is_content(word: str) -> bool:
    return word[0].isalnum() and not any(word in group for group in (_SMALL_WORDS, PLACE_WORDS, AUXILIARIES))


def could_come_from(word: str, sources: Sequence[str]) -> bool:
    """Whether it is a small word, a number, a form of one of `sources`, or one of those spelled aright."""
    forms = {word, *(form for pair in _IRREGULAR if word in pair.split("/") for form in pair.split("/"))}
    parts = [part for source in sources for part in (source, *re.split("[-']", source))]
    is_form = not set(map(stem, forms)).isdisjoint(map(stem, parts))
    return (
        not is_content(word)
        or word in NUMBERS | _GLUE
        or is_form
        or bool(get_close_matches(word, parts, 1, 0.8))
    )


def gone_and_new(wrong: Sequence[str], fix: str) -> tuple[set[str], set[str]]:
    """The stems that a fix takes out, and those that it puts in. Small words count only when they are all."""

    def telling(words: set[str]) -> set[str]:
        return {stem(word) for word in set(filter(is_content, words)) or words}

    return telling(set(wrong) - set(tokenize(fix))), telling(set(tokenize(fix)) - set(wrong))
