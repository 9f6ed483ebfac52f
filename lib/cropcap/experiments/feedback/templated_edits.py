"""Simulated corrections in the plainest words, which the model-written ones have too few of."""

import random
from collections.abc import Iterator, Sequence

from cropcap.captioning.phrases import Words, chunk, tag, with_right_articles, words_of
from cropcap.experiments.simulated_teacher.wordings import explain
from cropcap.feedback.editor import Edit
from cropcap.feedback.record import MistakeType
from cropcap.feedback.words import COLOURS, PLACE_WORDS

_QUALITIES = sorted(COLOURS) * 2 + "small large old wooden striped beige turquoise empty broken".split()  # noqa: SIM905
_COUNTS = {"two": "2", "three": "3", "four": "4", "five": "5", "six": "6"}
_THINGS = ("that's a {1}, not a {0}", "it is a {1}, not a {0}", "the {0} is a {1}", "not a {0}: a {1}")
_LOOKS = ("the {0} is {1}", "it's a {1} {0}", "say that the {0} is {1}", "my {0} was {1}", "{1} {0}, please")
_HOW_MANY = ("there are {1} {0}s", "I count {1} {0}s", "{1} {0}s, not one", "make it {1} {0}s")


def templated_edits(captions: Sequence[Words]) -> list[Edit]:
    """One for each caption that allows any."""
    rng = random.Random(0)
    things = sorted({words[place] for words in captions for place in _nouns(words)})
    edits = []
    for words in captions:
        if options := [*_of_a_noun(words, rng.choice(things), rng), *_of_a_phrase(words, rng)]:
            edits.append(rng.choice(options))
    return edits


def _nouns(words: Words) -> list[int]:
    """Singular ones that end their phrase, and are said once."""
    parts = (*tag(words), "")
    return [
        place
        for place, word in enumerate(words)
        if parts[place] == "NN" and parts[place + 1][:2] != "NN" and words.count(word) == 1
        if place and words[place - 1] not in PLACE_WORDS and word not in COLOURS and word[-3:] != "ing"
    ]


def _of_a_noun(words: Words, other: str, rng: random.Random) -> Iterator[Edit]:
    if not (places := _nouns(words)) or other in words:
        return
    place = rng.choice(places)
    before, noun, after = words[:place], words[place], words[place + 1 :]
    swapped = with_right_articles((*before, other, *after))
    yield Edit(words, explain(noun, other, "", MistakeType.OBJECT, rng)[1], swapped)
    yield Edit(swapped, rng.choice(_THINGS).format(other, noun), words)
    if (quality := rng.choice(_QUALITIES)) not in words:
        bare = before[:-1] if before[-1] in COLOURS and quality in COLOURS else before
        if bare and bare[-1] in ("a", "an", "the", "of"):
            described = with_right_articles((*bare, quality, noun, *after))
            yield from [Edit(words, rng.choice(_LOOKS).format(noun, quality), described)] * 2
    takes_an_s = noun[-1] not in "sxhyfo" and not noun.endswith(("man", "child", "person", "sheep", "deer"))
    if place < 3 and before[0] in ("a", "an") and takes_an_s and not {"is", "has", "of"} & set(words):
        count = rng.choice(list(_COUNTS))
        said = rng.choice(_HOW_MANY).format(noun, rng.choice([count, _COUNTS[count]]))
        yield Edit(words, said, (count, *before[1:], noun + "s", *after))


def _of_a_phrase(words: Words, rng: random.Random) -> Iterator[Edit]:
    *kept, last = chunk(words)
    if len(words_of(tuple(kept))) < 3 or last.words[0] not in PLACE_WORDS or len(last.words) != 3:
        return
    shorter, phrase = words_of(tuple(kept)), " ".join(last.words)
    if not shorter[-1].endswith("ed"):
        yield Edit(words, explain(phrase, "", words[-1], MistakeType.OBJECT, rng)[1], shorter)
        yield from [Edit(shorter, explain("", phrase, words[-1], MistakeType.OBJECT, rng)[1], words)] * 2
