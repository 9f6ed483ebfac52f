"""The ways in which the simulated teacher words a correction. Some are kept from training, to test on."""

import random
from typing import Literal

from cropcap.captioning.phrases import tokenize
from cropcap.experiments.simulated_teacher.clauses import ALL_WORDS, composed
from cropcap.feedback.record import CorrectionType, MistakeType

COMPOSED_SHARE = 0.7  # of training's sentences; the rest come from the lists below
Split = Literal["train", "validation", "test"]
_TURNS: tuple[Split, ...] = ("train", "test", "train", "validation", "train")  # dealt out in this order

_ANY_REPLACEMENT = """
Say {right} instead of {wrong}.
Instead of {wrong}, write {right}.
Change {wrong} to {right}.
Swap {wrong} for {right}.
Replace {wrong} with {right}.
It should be {right}, not {wrong}.
It ought to say {right} where it says {wrong}.
Not {wrong} but {right}.
The caption says {wrong}, but it is really {right}.
You wrote {wrong}; the truth is {right}.
{wrong} is wrong, {right} is correct.
{wrong} is a mistake. It is {right}.
{right} is right, and {wrong} is wrong.
{right} would be accurate, {wrong} is not.
Use {right} rather than {wrong}.
Rather than {wrong}, I would put {right}.
Don't say {wrong}, say {right}.
It isn't {wrong}, it's {right}.
Please write {right} in place of {wrong}.
{wrong} should be {right}.
{wrong} is incorrect and needs to be {right}.
I would call it {right}, never {wrong}.
Actually {right}, not {wrong}.
No, not {wrong}. {right}.
You mistook {right} for {wrong}.
Where you have {wrong}, it must read {right}.
It looks like {right} to me, I don't think it is {wrong}.
{right} fits better than {wrong}.
Drop {wrong} and put {right} there.
What you call {wrong} is in fact {right}.
This is {right}, so {wrong} is false.
{wrong} does not match the picture; {right} does.
Correct {wrong} to {right}.
It can't be {wrong}, because it is clearly {right}.
{wrong}? No, {right}.
Take out {wrong} and add {right}.
Close, but it is {right} and not {wrong}.
Why {wrong}? It is plainly {right}.
The image has {right}, whereas your caption has {wrong}.
{right} is what I see, so {wrong} cannot be true.
"""
_REPLACEMENTS = {
    MistakeType.OBJECT: """
I see {a_right}, not {a_wrong}.
This picture is of {a_right} and there is no {wrong} in it.
That is not {a_wrong}, it is {a_right}.
The {wrong} is actually {a_right}.
The photo shows {a_right} rather than {a_wrong}.
There is no {wrong}, only {a_right}.
You say {a_wrong}, yet I can only find {a_right}.
There is {a_right} here, but no {wrong}.
It's {a_right}, it isn't {a_wrong}.
What looks like {a_wrong} is {a_right}.
""",
    MistakeType.ACTION: """
The action is {right}, not {wrong}.
They aren't {wrong}, they are {right}.
Nobody is {wrong}. Say {right}.
I see {right} going on, and no {wrong}.
The subject is {right} instead of {wrong}.
""",
    MistakeType.ATTRIBUTE: """
The {about} is {right}, not {wrong}.
The colour of the {about} is not {wrong}, it is {right}.
It is not {wrong}; the {about} is {right}.
That {about} looks {right} rather than {wrong}.
The {wrong} {about} is really {right}.
""",
    MistakeType.PREPOSITION: """
It is {right} the {about}, not {wrong} it.
They are {right} the {about} rather than {wrong} it.
Not {wrong} the {about} but {right} it.
The position is {right}, it is not {wrong}.
The preposition {wrong} should be {right}.
""",
    MistakeType.COUNTING: """
I count {right}, not {wrong}.
The number is off: {right}, rather than {wrong}.
You wrote {wrong}, but I see {right}.
Count again, it is not {wrong} but {right}.
The photo has {right} instead of {wrong}.
""",
    MistakeType.GRAMMAR: """
The verb should be {right}, not {wrong}.
Bad grammar: {wrong} has to be {right}.
The English is off, use {right} for {wrong}.
Grammar calls for {right}, not {wrong}.
{wrong} is ungrammatical, try {right}.
""",
}
_ABSENT = """
There is no {about}.
I don't see the {about} anywhere.
I cannot see any {about} here.
No {about} appears in this photo.
The picture does not show the {about}.
You made up the {about}.
The {about} is not in the image.
Where is the {about}? I can't find it.
Nothing here looks like the {about}.
The {about} isn't there.
"""
_ANY_REMOVAL = """
Leave out {wrong}.
Get rid of {wrong}.
The words {wrong} do not belong there.
Cut the part that says {wrong}.
Remove {wrong}.
Delete {wrong} from the caption.
{wrong} is not needed.
Don't say {wrong}.
{wrong} should go.
The caption is better without {wrong}.
{wrong} is wrong.
You should not have written {wrong}.
Take {wrong} out.
Drop the bit about {wrong}.
{wrong} makes no sense.
"""
_REPEATS = """
{wrong} is said twice.
One {wrong} is enough.
You have already said {wrong}.
Saying {wrong} a second time adds nothing.
Leave out the last {wrong}.
Cut the repeated {wrong}.
The caption keeps repeating {wrong}.
{wrong} appears again, which is clumsy.
There is one {wrong} too many.
The extra {wrong} spoils the sentence.
"""
_OMISSIONS = """
You missed the {about}.
You forgot to say {right}.
Add that it is {right}.
The caption leaves out the {about}.
It should mention the {about} too.
Also say {right}.
Please include {right}.
{right} is missing.
There is also the {about}.
You did not mention the {about}.
Don't forget the {about}.
It would help to add {right}.
What about the {about}?
The {about} is important and should be in there.
Put in {right} as well.
"""


def wordings(correction: CorrectionType, kind: MistakeType | None, about: bool, split: Split) -> list[str]:
    """`about` says whether a noun is known that the mistake belongs to."""
    groups = {
        CorrectionType.REPLACE: [_ANY_REPLACEMENT, _REPLACEMENTS[kind] if kind else ""],
        CorrectionType.REMOVE: [_REPEATS]
        if kind is MistakeType.GRAMMAR
        else [_ANY_REMOVAL, _ABSENT if about else ""],
        CorrectionType.MISSING: [_OMISSIONS],
    }[correction]
    dealt = [(line, _TURNS[i % 5]) for group in groups for i, line in enumerate(group.strip().splitlines())]
    return [line for line, turn in dealt if turn == split and (about or "{about}" not in line)]


TRAINING_WORDS = tokenize(ALL_WORDS) + tokenize(
    " ".join(
        line for c in CorrectionType for kind in MistakeType for line in wordings(c, kind, True, "train")
    )
)


def explain(
    wrong: str, right: str, about: str, kind: MistakeType | None, rng: random.Random, split: Split = "train"
) -> tuple[CorrectionType, str]:
    """The type of a correction from `wrong` to `right` (either may be empty), and a sentence for it."""
    correction = CorrectionType.REPLACE if right else CorrectionType.REMOVE
    correction = correction if wrong else CorrectionType.MISSING
    is_repeat = kind is MistakeType.GRAMMAR and not right
    if split == "train" and rng.random() < COMPOSED_SHARE:
        is_noun = kind is MistakeType.OBJECT and correction is CorrectionType.REPLACE and " " not in wrong
        named = (
            (_with_article(wrong), _with_article(right)) if is_noun and rng.random() < 0.6 else (wrong, right)
        )
        text = composed(*named, is_repeat, rng)
    else:
        text = rng.choice(wordings(correction, kind, bool(about), split)).format(
            wrong=wrong, right=right, about=about, a_wrong=_with_article(wrong), a_right=_with_article(right)
        )
    return correction, text[0].upper() + text[1:]


def _with_article(noun: str) -> str:
    if noun.endswith(("s", "men", "people", "children", "snow", "sand", "water", "dirt")):
        return noun
    return f"an {noun}" if noun.startswith(tuple("aeiou")) else f"a {noun}"
