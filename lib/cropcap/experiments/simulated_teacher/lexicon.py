"""What the simulated teacher knows about words: which agree, and which are rivals."""

from functools import cache, lru_cache

from cropcap.feedback.words import stem

_words = str.split

COLOURS = set(
    _words("black white brown red blue green yellow orange pink purple grey gray tan golden blond blonde")
)
NUMBERS = {"a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
# Words that say too little to be wrong, or to be missed.
VAGUE = set(
    _words(
        "front top side middle background foreground camera picture photo group other another something "
        "couple pair each it them area air outside outdoors wearing wears dressed looking looks next his her "
        "crowd bunch pile game day night distance edge mouth hand hands hair face head eyes arms"
    )
)

LOOSE_PLACE_WORDS = set(_words("in on at through across along into down"))
DENIALS = set(_words("not no cannot never nobody nothing nor either different instead rather wrong"))

_SAME = (
    "man men guy male gentleman",
    "woman women lady female mother",
    "child children kid toddler baby youngster",
    "person people adult someone crowd",
    "dog puppy canine hound terrier retriever greyhound poodle",
    "bike bicycle cycle motorcycle motorbike",
    "biker cyclist bicyclist rider",
    "grass grassy field lawn yard meadow park",
    "snow snowy ice",
    "sand sandy beach shore",
    "water ocean sea lake river pond wave stream surf",
    "street road sidewalk pavement city town",
    "path trail track dirt mud racetrack",
    "woods forest tree wooded",
    "mountain hill cliff rock rocky boulder",
    "shirt t-shirt jersey sweater sweatshirt uniform",
    "jacket coat",
    "hat cap",
    "run race chase sprint trot",
    "jump leap dive flip",
    "lie lying lay sleep",
    "drink soda beer bottle cup",
    "couch sofa",
    "car truck vehicle jeep",
    "boat canoe kayak raft",
    "stick branch log",
    "stand pose",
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
    "woman": "girl",
    "animal": "dog cat horse bird cow",
    "toy": "ball frisbee",
    "water": "pool",
}
_RIVALS = (
    "man woman boy girl child person dog cat horse bird cow",
    "grass snow sand water street path woods mountain pool",
    "ball stick frisbee toy",
    "bike skateboard surfboard snowboard car boat",
    "shirt jacket dress shorts swimsuit",
    "circle square triangle star",
)
# Only these actions rule each other out. "Playing" or "holding" can go with any of them.
_POSTURES = "stand sit lie walk run jump swim climb ride float"
# People who describe a photo seldom leave one of these out, so if all five do, it is not there.
_CONSPICUOUS = (
    "dog cat horse bird cow child boy girl man woman ball frisbee stick toy bike skateboard "
    "surfboard snowboard car boat sled guitar microphone drink cigarette phone book bench couch bed table "
    "slide swing trampoline pool snow water bridge stage hat umbrella sign hurdle ramp rope"
)


@cache
def _names() -> dict[str, str]:
    return {stem(word): _words(group)[0] for group in _SAME for word in _words(group)}


@lru_cache(maxsize=2**16)
def concept(word: str) -> str:
    """One name for a word's forms and its near synonyms."""
    return _names().get(stem(word), stem(word))


@cache
def _concepts(text: str) -> set[str]:
    return set(map(concept, _words(text)))


@cache
def _narrower() -> dict[str, set[str]]:
    return {concept(word): _concepts(text) for word, text in _BROADER.items()}


@cache
def _kinds() -> dict[str, int]:
    return {name: kind for kind, group in enumerate(_RIVALS) for name in _concepts(group)}


def is_posture(verb: str) -> bool:
    return concept(verb) in _concepts(_POSTURES)


def is_conspicuous(noun: str) -> bool:
    return concept(noun) in _concepts(_CONSPICUOUS)


def is_plural(noun: str) -> bool:
    return noun in ("men", "women", "people", "children") or (noun.endswith("s") and not noun.endswith("ss"))


def agree(a: str, b: str) -> bool:
    """Whether two words can describe the same thing."""
    a, b = concept(a), concept(b)
    return a == b or b in _narrower().get(a, ()) or a in _narrower().get(b, ())


def rivals(a: str, b: str) -> bool:
    """Whether one is the sort of thing that gets mistaken for the other."""
    return _kinds().get(concept(a), -1) == _kinds().get(concept(b), -2) and not agree(a, b)
