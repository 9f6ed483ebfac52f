"""Teaching by memory, and the improved captioner's own parts."""

from dataclasses import replace
from itertools import pairwise

import pytest
import torch
from torch.nn.functional import normalize, pad

from cropcap.answers.lessons import Lesson, swaps_in
from cropcap.answers.suggestions import correction_between
from cropcap.captioning.confidence import sure_phrases
from cropcap.captioning.decoding import decode
from cropcap.captioning.grounded import GroundedCaptioner
from cropcap.captioning.phrases import chunk, sentence, tokenize, with_right_articles
from cropcap.captioning.saying import Said
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.captioning.wording import best_captions
from cropcap.core.devices import pick_device
from cropcap.data import clip
from cropcap.feedback.record import Rating, Record
from cropcap.feedback.remembering import Example, remembered
from cropcap.loading.captioners import open_memories, save_memories
from cropcap.profiles import SMOKE

SWAP = ("pizza",), ("omelet",)


def phrased(text):
    return chunk(tokenize(text))


def photos(theme, count, seed):
    """Maps whose cosine with one another is about a half within a theme, and nothing between themes."""
    torch.manual_seed(theme)
    shared = normalize(torch.randn(2 * clip.WIDTH), dim=0)
    torch.manual_seed(100 + seed)
    return (shared + normalize(torch.randn(count, 2 * clip.WIDTH), dim=1))[:, None, None].expand(-1, 3, 3, -1)


def recalled(memories, maps, text="a pizza on a plate"):
    return [sentence(said.phrases) for said in memories.recalled(maps, [Said(phrased(text))] * len(maps))]


def taught(count, earlier=None):
    examples = [Example(phrased(f"an omelet on plate {i}"), (SWAP,)) for i in range(count)]
    return remembered(photos(0, count, 0), examples, torch.zeros(2 * clip.WIDTH), earlier, True)


def test_a_repeated_fix_carries_over_to_its_kind_alone_and_is_stored(tmp_path):
    save_memories(tmp_path, taught(5))
    memories = open_memories(tmp_path)
    assert recalled(memories, photos(0, 5, 0)) == [f"an omelet on plate {i}" for i in range(5)]
    assert recalled(memories, photos(0, 20, 1)).count("an omelet on a plate") > 15
    assert "two omelets" in recalled(memories, photos(0, 20, 1), "two pizzas")
    assert set(recalled(memories, photos(1, 20, 2))) == {"a pizza on a plate"}


@pytest.mark.parametrize(
    ("wrong", "right", "before", "after"),
    [("bus", "coach", "two buses", "two coaches"), ("man", "lady", "two men", "two ladies")],
)
def test_a_fix_carries_over_in_the_plural(wrong, right, before, after):
    examples = [Example(phrased(f"a {right}"), (((wrong,), (right,)),))] * 5
    memories = remembered(photos(0, 5, 0), examples, torch.zeros(2 * clip.WIDTH), None, True)
    assert after in recalled(memories, photos(0, 20, 1), before)


@pytest.mark.parametrize(("leaning", "followers"), [(0.12, 0), (-0.08, 20)])
def test_a_kind_that_clip_can_see_needs_its_look_and_a_preferred_name_does_not(leaning, followers):
    (lean,) = taught(2).leans.values()

    def leaned(maps, by):
        return maps + pad((by - maps[..., : clip.WIDTH] @ lean)[..., None] * lean, (0, clip.WIDTH))

    examples = [Example(phrased("an omelet"), (SWAP,))] * 5
    memories = remembered(leaned(photos(0, 5, 0), leaning), examples, torch.zeros(2 * clip.WIDTH), None, True)
    new = leaned(photos(0, 20, 1), leaning - 0.08)
    assert recalled(memories, new).count("an omelet on a plate") == followers


def test_a_fix_of_one_photo_stays_there_even_if_it_is_taught_twice():
    assert set(recalled(taught(1, earlier=taught(1)), photos(0, 20, 1))) == {"a pizza on a plate"}


def test_teaching_again_keeps_old_lessons_and_the_newer_wins():
    memories = remembered(photos(0, 5, 0)[:1], [Example(phrased("a tart"))], None, taught(5), True)
    assert recalled(memories, photos(0, 5, 0))[:2] == ["a tart", "an omelet on plate 1"]


@pytest.mark.parametrize(
    ("fixed", "swaps"),
    [
        ("two red buses near an omelet", [SWAP]),
        ("two red buses near a cheese pizza", [(("pizza",), ("cheese", "pizza"))]),
        ("three blue buses near a pizza", []),
        ("two red buses behind a pizza", []),
        ("two red buses", []),
        ("three red buses near an omelet", [SWAP]),
        ("children waiting for a tram", []),
    ],
)
def test_only_the_names_of_things_carry_over(fixed, swaps):
    old = tokenize("two red buses near a pizza")
    record = Record(
        "", chunk(old), Rating.MINOR_ERRORS, (correction_between(old, tokenize(fixed), "No."),), ""
    )
    assert list(swaps_in(Lesson("", record, [record], []))) == swaps


@pytest.mark.parametrize(
    ("text", "unsure_from", "said"),
    [
        ("a bowl of soup on a table", 2, "a bowl of soup"),
        ("a bowl of soup on a table", 1, "a bowl of soup"),
        ("a bowl of soup on a table", 3, "a bowl of soup on a table"),
        ("a large table filled with food", 2, "a large table filled with food"),
    ],
)
def test_an_unsure_ending_goes_only_where_the_sentence_can_stop(text, unsure_from, said):
    caption = phrased(text)
    confidences = [0.9 if place < unsure_from else 0.1 for place in range(len(caption))]
    assert sentence(caption[: sure_phrases(caption, confidences)]) == said


def test_articles_go_by_sound():
    text = "a orange, an unicorn, a umbrella, a hour, an ewe, a eagle, an dog"
    said = "an orange a unicorn an umbrella an hour a ewe an eagle a dog"
    assert with_right_articles(tokenize(text)) == tokenize(said)


def untrained(words):
    """A captioner, and for each of its words the memory of a photo that is just like it."""
    torch.manual_seed(0)
    vocabulary, device = Vocabulary(words), pick_device()
    model = (
        GroundedCaptioner(vocabulary, 2 * clip.WIDTH, replace(SMOKE.captioner, width=64)).to(device).eval()
    )
    meanings = normalize(torch.randn(len(vocabulary), clip.WIDTH), dim=1).to(device)
    maps = meanings.repeat(1, 2)[4:, None, None].expand(-1, 3, 3, -1)
    model.start_from(meanings, torch.ones(len(vocabulary), device=device), maps)
    return model, model.attention.remember(maps)


def test_no_word_follows_a_form_of_itself_however_like_the_photo_it_is():
    model, memory = untrained(f"word{i}{ending}" for i in range(20) for ending in ("", "s"))

    def stutters(captions):
        phrases = [phrase for caption in model.vocabulary.decode(captions) for phrase in caption]
        return any(a.rstrip("s") == b.rstrip("s") for phrase in phrases for a, b in pairwise(phrase.words))

    assert stutters(decode(model, memory, proper=True)[0]) and not stutters(best_captions(model, memory))


@pytest.mark.parametrize("beams", [1, 3])
def test_before_any_training_it_names_the_word_that_the_photo_is_like(beams):
    model, memory = untrained(f"word{i}" for i in range(40))
    captions, log_probs = decode(model, memory, beams)
    assert captions.words[:, 0, 0].tolist() == list(range(4, 44))
    torch.testing.assert_close(model(memory, captions)[0].sum(1), log_probs, atol=1e-2, rtol=1e-3)
