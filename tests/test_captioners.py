from collections import Counter
from dataclasses import replace
from itertools import product

import pytest
import torch

from cropcap.captioning.decoding import decode
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.phrases import LABELS, Phrase
from cropcap.captioning.show_attend_tell import ShowAttendTell
from cropcap.captioning.vocabulary import END, UNKNOWN, Vocabulary
from cropcap.profiles import SMOKE

both = pytest.mark.parametrize("architecture", [PhraseCaptioner, ShowAttendTell])


def untrained(architecture, words="abcdef", **changes):
    torch.manual_seed(0)
    model = architecture(Vocabulary(words), 8, replace(SMOKE.captioner, **changes)).eval()
    for parameter in model.parameters():  # so that photos and choices differ clearly
        parameter.data *= 3
    return model.requires_grad_(False)


def remember(model, photos):
    return model.attention.remember(torch.randn(photos, 3, 3, 8, generator=torch.Generator().manual_seed(1)))


def rows(memory, index):
    return type(memory)(*(part[index] for part in memory))


@both
@pytest.mark.parametrize("options", [{}, {"sample": True}, {"beams": 3}])
def test_decoding_and_teacher_forcing_give_the_same_probability(architecture, options):
    model = untrained(architecture)
    memory = remember(model, 20)
    captions, log_probs = decode(model, memory, **options)
    torch.testing.assert_close(model(memory, captions)[0].sum(1), log_probs, atol=1e-4, rtol=1e-4)


@both
@pytest.mark.parametrize("beams", [1, 3])
def test_a_photo_gets_the_same_caption_alone_and_in_a_batch(architecture, beams):
    model = untrained(architecture)
    memory = remember(model, 8)
    together = model.vocabulary.decode(decode(model, memory, beams)[0])
    assert len(set(together)) > 1
    assert together == [
        model.vocabulary.decode(decode(model, rows(memory, [i]), beams)[0])[0] for i in range(8)
    ]


def test_a_wide_beam_finds_the_likeliest_of_all_captions():
    model = untrained(PhraseCaptioner, "ab", max_phrases=2, max_words=2)
    phrases = [Phrase(label, words) for label in LABELS for n in (1, 2) for words in product("ab", repeat=n)]
    everything = [caption for n in (1, 2) for caption in product(phrases, repeat=n)]
    memory = remember(model, 3)
    found = model.vocabulary.decode(decode(model, memory, beams=len(everything))[0])
    for photo in range(3):
        log_probs = model(rows(memory, [photo]), model.vocabulary.encode(everything, 2, 2))[0].sum(1)
        assert found[photo] == everything[log_probs.argmax()]


def test_samples_follow_the_models_probabilities():
    model = untrained(ShowAttendTell, "ab")
    memory = rows(remember(model, 1), [0] * 4000)
    model.output.output.bias[END] += 2
    first_words = Counter(decode(model, memory, sample=True)[0].words[:, 0, 0].tolist())
    start, photos = torch.ones(4000, dtype=torch.long), torch.arange(4000)
    probabilities = model.next_word(memory, model.begin(memory, 1), start, photos)[0][0].exp()
    for word in (UNKNOWN, 4, 5):  # a phrase cannot end before its first word
        assert first_words[word] / 4000 == pytest.approx(
            float(probabilities[word] / (1 - probabilities[END])), abs=0.03
        )


@both
def test_a_model_that_never_ends_and_loves_the_unknown_token_still_gives_a_caption(architecture):
    model = untrained(architecture)
    model.output.output.bias[END], model.output.output.bias[UNKNOWN] = -100, 100
    captions, _ = decode(model, remember(model, 4), beams=3)
    assert (captions.words[:, 0, -1] == END).all() and not (captions.words == UNKNOWN).any()


def test_a_prefix_is_copied_and_the_rest_is_the_models():
    model = untrained(PhraseCaptioner)
    given = (Phrase("CP", ("f", "f", "a")), Phrase("VP", ("b",)))
    guides = model.vocabulary.encode([given] * 3, model.max_phrases, model.max_words)
    memory = rows(remember(model, 1), [0, 0, 0])
    free, one, whole = model.vocabulary.decode(
        decode(model, memory, prefix=(guides, torch.tensor([0, 1, 3])))[0]
    )
    assert free == model.vocabulary.decode(decode(model, memory)[0])[0] != given
    assert one[0] == given[0] and whole == given


def test_attention_depends_on_the_label_and_the_next_label_on_the_phrase():
    model = untrained(PhraseCaptioner)
    starts = [Phrase("NP", ("a",)), Phrase("PP", ("a",)), Phrase("NP", ("b",))]
    captions = model.vocabulary.encode([(start,) for start in starts], model.max_phrases, model.max_words)
    log_probs, attention = model(remember(model, 1), captions)
    assert not torch.allclose(attention[0, 0], attention[1, 0]) and torch.allclose(
        attention[0, 0], attention[2, 0]
    )
    assert abs(log_probs[0, 1] - log_probs[2, 1]) > 1e-3
    assert (log_probs[:, 2:] == 0).all()
