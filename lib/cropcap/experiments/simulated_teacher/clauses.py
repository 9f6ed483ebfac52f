"""Building blocks for training wordings. `{}` stands for the words meant, and `a|b` in brackets for a choice."""

import random
import re

TRUE = """
(it|this|that) (is|'s|must be|should be|has to be|looks like|seems to be|is really|is actually|is clearly) {}
(I|we|you can) (see|notice|spot|count|make out|find) {}
(the|this) (photo|picture|image|scene|shot) (shows|contains|depicts|features|has|is of) {}
(what I see|what is there|the truth|the answer|the right word|a better word|the correct term) is {}
(say|write|use|put|try|choose|go with|insert|make it|call it|describe it as|substitute) {}
(I|you) (would|should|could|need to|have to|ought to) (say|write|use|put|mention|call it) {}
{} (is|would be|seems|sounds) (right|correct|accurate|true|better|closer|more precise|fine|what is shown)
{} (fits|works|matches the photo|belongs here|is there|is visible|is what it needs|makes more sense)
(in fact|in reality|really|actually|obviously|definitely) {}
(it|the caption|the sentence) (needs|should say|should read|must have|ought to have) {}
"""
UNTRUE = """
(it|this|that) (is not|isn't|can't be|cannot be|shouldn't be|doesn't look like|is definitely not|is hardly) {}
(I|we) (don't|do not|cannot|can't|fail to) (see|notice|spot|find|make out) {}
(the|this) (photo|picture|image|scene|shot) (does not show|doesn't have|has no|shows no|contains no|is not of) {}
there (is|are|was) (no|not any|no sign of|nothing like) {}
(remove|delete|drop|cut|erase|omit|lose|strike|scrap|skip|ditch|avoid|cut out|cross out|throw out|take away) {}
(remove|delete|drop|cut|erase|omit|strike|scrap|skip) (the words|the phrase|the part about|the bit with|the mention of) {}
(don't|do not|never|you shouldn't|no need to|it is a mistake to|it is wrong to) (say|write|use|put|mention|claim) {}
{} (is|seems|sounds) (wrong|incorrect|false|untrue|inaccurate|mistaken|nonsense|an error|off|invented|misleading)
{} (is not|isn't) (right|correct|true|accurate|there|visible|shown|in the photo|necessary|what I see)
{} (doesn't fit|does not belong|has to go|must go|can go|needs removing|should be deleted|should not be there)
(you|the caption) (wrongly|falsely|mistakenly) (said|wrote|claimed|added) {}
(you imagined|you invented|I doubt it is|I don't believe it is|I disagree with|stop saying|certainly no|not) {}
"""
# These report the caption without judging it, so they only stand beside a clause from TRUE.
CLAIMED = """
(you|the model|the computer) (said|say|wrote|put|used|claim|think it is|called it|have) {}
(the caption|your caption|the text|the sentence|your description) (says|has|reads|claims|mentions) {}
"""
ABSENT = """
(you|the caption|it) (missed|forgot|omitted|omits|overlooked|ignores|skipped|left out|lacks|is missing) {}
(you|the caption|it) (doesn't|does not|never|failed to|forgot to) (mention|include|say|describe|talk about) {}
(add|include|mention|insert|note|also write|remember|be sure to say|don't leave out|do not omit|don't skip) {}
{} (was left out|was forgotten|is not mentioned|is lacking|needs to be added|should be included|matters too)
(I also see|the photo also shows|it needs|how about|it is incomplete without|it would be better with) {}
"""
REPEATED = """
(you say|it says|you wrote|the caption has) {} (twice|again|more than once|too often)
{} (is repeated|is redundant|is a duplicate|was said already|is there twice|is superfluous)
(no need to repeat|don't repeat|you repeat|remove the second|drop the extra|delete one) {}
"""
BOTH = """
(replace|exchange|switch|trade|swap out) {wrong} (with|by|for) {right}
(change|turn|alter|fix|edit|amend|switch|update|rewrite) {wrong} (to|into|to read) {right}
(substitute|put|use|write) {right} (for|where you said|in the place of|and not|over) {wrong}
(it is|I see|this shows|say|use|they are|more like) {right} (instead of|rather than|as opposed to|and not|, not|, no) {wrong}
{right} (, not|, not|, and not|, no|not|rather than|instead of) {wrong}
(it's|it is|that's|there is|this is) {right} (, not|not|, and not) {wrong}
(not|no|it's not|that is not) {wrong} (,|, but|but|, it's) {right}
(in place of|instead of|rather than|where it says|in lieu of) {wrong} , (say|use|put|I see|it is|it needs) {right}
{wrong} (should be|must be|has to be|ought to be|should become|is really|is actually|is in truth|is meant to be) {right}
(the|that|your|the supposed) {wrong} (is really|is in reality|turns out to be|should be|is|looks more like) {right}
{right} (is better than|is more accurate than|beats|should replace|is closer than|was mistaken for) {wrong}
(you confused|you took|it mixed up|you misread) {right} (for|with|as) {wrong}
(what you took for|what you describe as|what seems like|the thing called) {wrong} is {right}
(it may look like|it resembles|at first it seems like) {wrong} , (but|yet) it is {right}
"""
_JOINS = (",", ";", ".", ", but", ", and", ", so", ", because", ":", ", yet", ", while")
_OPENINGS = (
    "",
    "",
    "",
    "",
    "no, ",
    "well, ",
    "sorry, ",
    "almost, but ",
    "I think ",
    "please ",
    "look again: ",
    "hmm, ",
)
_ENDINGS = (".", ".", ".", "", "!", " here.", " please.", " in this one.", " at all.", " I think.")
ALL_WORDS = " ".join([TRUE, UNTRUE, CLAIMED, ABSENT, REPEATED, BOTH, *_JOINS, *_OPENINGS, *_ENDINGS])


def composed(wrong: str, right: str, is_repeat: bool, rng: random.Random) -> str:
    def clause(lines: str) -> str:
        line = rng.choice(lines.strip().splitlines())
        return re.sub(r"\((.*?)\)", lambda choice: rng.choice(choice[1].split("|")), line)

    if not (wrong and right):
        text = clause(ABSENT if right else REPEATED if is_repeat else UNTRUE).format(wrong or right)
    elif rng.random() < 0.4:
        text = clause(BOTH).format(wrong=wrong, right=right)
    else:
        halves = [
            clause(TRUE).format(right),
            clause(CLAIMED if rng.random() < 0.25 else UNTRUE).format(wrong),
        ]
        rng.shuffle(halves)
        text = f"{rng.choice(_JOINS)} ".join(halves)
    return re.sub(r" (?=[,'])", "", rng.choice(_OPENINGS) + text + rng.choice(_ENDINGS))
