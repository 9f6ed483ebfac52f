"""What feedback is for: whether criticised mistakes are gone, and whether wrong objects get rarer."""

from collections.abc import Sequence

from cropcap.captioning.phrases import Phrases, tokenize, words_of
from cropcap.data.examples import Captioned
from cropcap.experiments.measures import Measure, ratio
from cropcap.feedback.record import CorrectionType, Record
from cropcap.feedback.words import gone_and_new, stem

# Written apart from the teacher's word lists. Each line is one kind of object.
_OBJECTS = """
dog dogs puppy puppies terrier retriever poodle greyhound greyhounds collie labrador
cat cats kitten
horse horses pony
bird birds duck ducks seagull eagle pigeon pigeons swan crane
cow cows bull
ball balls football basketball baseball softball volleyball
frisbee disc
stick sticks branch
bicycle bicycles bike bikes biker bikers cyclist bicyclist motorcycle motorcycles motorbike motorcyclist bmx
car cars truck jeep vehicle racecar van
boat boats canoe kayak raft kayaker
skateboard skateboards skateboarder skateboarding skater
surfboard surfer surfing surfs
snowboard snowboarder snowboarding
ski skis skier skiers skiing
bench benches
table tables
bed beds
couch sofa
swing swings swinging
slide slides sliding
trampoline
pool
hat hats cap caps
helmet helmets
glasses sunglasses goggles
backpack bag bags purse
umbrella umbrellas
guitar guitars
phone cellphone
sign signs
fence fences
circle circles
square squares
triangle triangles
star stars
"""
_KINDS = {word: kind for kind, line in enumerate(_OBJECTS.split("\n")) for word in line.split()}


def mistakes_remaining(record: Record, caption: Phrases) -> list[bool]:
    """For each of a record's corrections, whether a new caption of its photo still needs it.

    The wrong words must be gone and the fix's words there: dropping the phrase is not a fix.
    """
    versions, written = record.versions(), [stem(word) for word in words_of(caption)]
    final, remaining = [stem(word) for word in words_of(versions[-1])], []
    for correction, before in zip(record.corrections, versions, strict=False):
        gone, new = gone_and_new(words_of(before)[slice(*correction.marked)], correction.fix)
        still_there = any(written.count(word) > final.count(word) for word in gone)
        # A later correction may have taken a word of this fix out again.
        still_missing = correction.correction_type is not CorrectionType.REMOVE and any(
            word in final and word not in written for word in new
        )
        remaining.append(still_there or still_missing)
    return remaining


def share_remaining(records: Sequence[Record], captions: Sequence[Phrases]) -> Measure:
    flags = [mistakes_remaining(r, caption) for r, caption in zip(records, captions, strict=True)]
    return Measure([(sum(row), len(row)) for row in flags], ratio)


def wrong_objects(captions: Sequence[Phrases], examples: Sequence[Captioned]) -> Measure:
    """Of the listed objects that captions name, the share that none of the photo's references names."""

    def named(words: Sequence[str]) -> set[int]:
        return {_KINDS[word] for word in words if word in _KINDS}

    pairs = [
        (named(words_of(caption)), named(tokenize(" ".join(example.captions))))
        for caption, example in zip(captions, examples, strict=True)
    ]
    return Measure([(len(said - true), len(said)) for said, true in pairs], ratio)
