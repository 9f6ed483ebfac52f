"""What the simulated teacher knows about words: which agree, and which are rivals."""

from functools import lru_cache

from nltk.stem import PorterStemmer


def _words(text: str) -> list[str]:
    return text.split()


COLOURS = set(
    _words("black white brown red blue green yellow orange pink purple grey gray tan golden blond blonde")
)
NUMBERS = {"a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
AUXILIARIES = set(_words("is are be being been has have having was were there"))
# Words that say too little to be wrong, or to be missed.
VAGUE = set(
    _words(
        "front top side middle background foreground camera picture photo group other another something "
        "couple pair each it them area air outside outdoors wearing wears dressed looking looks next his her"
    )
)

PLACE_WORDS = set(_words("in on at near through over under with into across along behind beside"))

_SAME = (
    "man men guy male gentleman",
    "woman women lady female",
    "child children kid toddler baby youngster",
    "person people adult someone crowd",
    "dog puppy canine",
    "bike bicycle cycle motorcycle motorbike",
    "biker cyclist bicyclist rider",
    "grass grassy field lawn yard meadow park",
    "snow snowy",
    "sand sandy beach shore",
    "water ocean sea lake river pond wave stream surf",
    "street road sidewalk pavement city",
    "path trail track",
    "woods forest tree wooded",
    "mountain hill cliff rock rocky boulder",
    "shirt t-shirt jersey sweater sweatshirt uniform",
    "jacket coat",
    "hat cap",
    "run race chase sprint",
    "jump leap",
    "walk stroll hike",
    "sit seated rest",
    "hold carry",
    "float hover",
    "play wrestle fight",
    "grey gray",
    "brown tan golden",
    "blond blonde",
    "little small young",
    "big large",
    "above over",
    "on onto upon atop along across down",
    "in into inside through",
    "near by beside next at",
    "under beneath below underneath",
)
# A word on the left is true of anything on the right.
_BROADER = {
    "person": "man woman boy girl child biker player skier surfer snowboarder skateboarder climber hiker",
    "child": "boy girl",
    "player": "man woman boy girl child",
    "animal": "dog cat horse bird cow",
    "toy": "ball frisbee",
    "water": "pool",
}
_RIVALS = (
    "man woman boy girl child person dog cat horse bird cow",
    "grass snow sand water street path woods mountain pool dirt",
    "ball stick frisbee toy",
    "bike skateboard surfboard snowboard car boat",
    "shirt jacket dress shorts swimsuit",
    "circle square triangle star",
)

_stem = PorterStemmer().stem
_CONCEPTS = {_stem(word): _words(group)[0] for group in _SAME for word in _words(group)}


@lru_cache(maxsize=2**16)
def concept(word: str) -> str:
    """One name for a word's forms and its near synonyms."""
    return _CONCEPTS.get(_stem(word), _stem(word))


_NARROWER = {concept(word): {concept(other) for other in _words(text)} for word, text in _BROADER.items()}
_KINDS = {concept(word): kind for kind, group in enumerate(_RIVALS) for word in _words(group)}


def agree(a: str, b: str) -> bool:
    """Whether two words can describe the same thing."""
    a, b = concept(a), concept(b)
    return a == b or b in _NARROWER.get(a, ()) or a in _NARROWER.get(b, ())


def rivals(a: str, b: str) -> bool:
    """Whether one is the sort of thing that gets mistaken for the other."""
    return _KINDS.get(concept(a), -1) == _KINDS.get(concept(b), -2) and not agree(a, b)
