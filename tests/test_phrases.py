import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropcap.captioning.phrases import LABELS, bracketed, chunk, tokenize, words_of
from cropcap.captioning.vocabulary import Vocabulary

WORDS = ["a", "the", "dog", "red", "runs", "jumping", "on", "next", "to", "and", "of", "two", "is", "café"]


@pytest.mark.parametrize(
    "expected",
    [
        "[NP a cat] [VP sitting] [PP on a sidewalk] [PP next to a street]",
        "[NP a man] [VP rides a bike] [PP in front of a black and white dog]",
        "[NP a boy] [VP jumps] [PP into a pool]",
        "[NP a woman] [CP and a dog] [VP are riding] [PP in a kayak]",
        "[NP a child] [VP is] [PP on a red sled]",
        "[NP a couple] [VP walking] [PP down the street]",
        "[NP a player] [VP crouching] [PP to catch the ball]",
    ],
)
def test_chunks(expected):
    words = [word for word in tokenize(expected) if word.upper() not in LABELS]
    assert bracketed(chunk(words)) == expected


def test_typed_and_tokenised_text_give_the_same_words():
    typed = "A Dog\N{RIGHT SINGLE QUOTATION MARK}s  T-shirt,\N{NO-BREAK SPACE}at the "
    typed += "cafe\N{COMBINING ACUTE ACCENT}!"
    assert tokenize(typed) == tokenize("a dog 's t-shirt , at the café .")
    assert tokenize(typed) == ("a", "dog's", "t-shirt", "at", "the", "café")


@given(st.text(max_size=40) | st.lists(st.sampled_from(WORDS), max_size=14).map(" ".join))
def test_chunking_keeps_every_word_in_order(text):
    phrases = chunk(tokenize(text))
    assert words_of(phrases) == tokenize(text)
    assert all(phrase.words and phrase.label in LABELS for phrase in phrases)


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=10), st.integers(1, 5))
def test_encoding_keeps_every_word_even_of_a_phrase_that_is_too_long(words, max_words):
    vocabulary = Vocabulary(WORDS)
    captions = vocabulary.encode([chunk(words)], max_phrases=10, max_words=max_words)
    assert list(words_of(vocabulary.decode(captions)[0])) == words
    assert captions.sentences()[0].tolist() == vocabulary.ids(words) + [0] * (10 * max_words - len(words))


def test_an_extended_vocabulary_keeps_its_numbers():
    vocabulary = Vocabulary.count([["zebra", "dog"], ["dog", "zebra", "rare"]], min_count=2)
    assert vocabulary.ids(["dog", "zebra", "rare"]) == [4, 5, 3]
    assert vocabulary.extended([["ant", "dog"]]).ids(["dog", "zebra", "ant"]) == [4, 5, 6]


@pytest.mark.parametrize(
    "word",
    ["कुत्ता", "น้ำแข็ง", "நாய்", "কুকুর", "كَلْب", "כֶּלֶב", "ẹ̀kọ́", "ខ្មែរ", "می\u200cرود", "ශ්\u200dරී", "র\u200d্যাব"],
)
def test_marks_and_joiners_stay_in_their_word(word):
    word = unicodedata.normalize("NFKC", word)
    assert tokenize(f"({word}, {word}-{word})। \u200d") == (word, f"{word}-{word}")


def test_an_emoji_or_a_stray_mark_is_no_word():
    assert tokenize("dog\ufe0f ❤\ufe0f 👨\u200d👧 it\u00b4s cat\u200c") == ("dog", "it", "s", "cat")


@given(st.text("ab1_-' .,!é", max_size=30))
def test_english_words_are_the_same_beside_other_scripts(text):
    expected = re.findall(r"\w+(?:[-']\w+)*", text.replace(" 's", "'s"))
    assert tokenize(text) == tuple(expected) == tokenize(f"{text} कु")[:-1]
