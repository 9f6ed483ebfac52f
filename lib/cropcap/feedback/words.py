"""Which words carry meaning, and which are forms of one another."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from cropcap.captioning.phrases import tokenize

_words = str.split


AUXILIARIES = set(_words("is are be being been has have having was were there"))


PLACE_WORDS = set(_words("in on at near through over under with into across along behind beside"))


_SMALL_WORDS = set(
    _words("a an the his her their its and or but while as of to for from by it that this there")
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


def gone_and_new(wrong: Sequence[str], fix: str) -> tuple[set[str], set[str]]:
    """The stems that a fix takes out, and those that it puts in. Small words count only when they are all."""

    def telling(words: set[str]) -> set[str]:
        return {stem(word) for word in set(filter(is_content, words)) or words}

    return telling(set(wrong) - set(tokenize(fix))), telling(set(tokenize(fix)) - set(wrong))
