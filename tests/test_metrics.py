import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from cropcap.captioning import metrics
from cropcap.captioning.phrases import chunk, tokenize
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.data.examples import Captioned
from cropcap.experiments.captioning.evaluation import score_captions, validator

sentences = st.lists(st.sampled_from("abcd"), min_size=1, max_size=9)


def assert_matches_the_coco_scorers(captions, references):
    truth = {i: [" ".join(words) for words in group] for i, group in enumerate(references)}
    written = {i: [" ".join(words)] for i, words in enumerate(captions)}
    bleu, bleus = Bleu(4).compute_score(truth, written, verbose=0)
    rouge, rouges = Rouge().compute_score(truth, written)
    cider, ciders = Cider().compute_score(truth, written)

    ours = {name: measure.value for name, measure in score_captions(captions, references).items()}
    points = [ours[name] / 100 for name in ("BLEU-1", "BLEU-4", "Weighted BLEU", "ROUGE-L")]
    weighted = 0.5 * bleu[0] + 0.5 * bleu[1] + bleu[2] + bleu[3]
    assert [*points, ours.get("CIDEr-D", 0)] == pytest.approx(
        [bleu[0], bleu[3], weighted, rouge, cider], abs=1e-6
    )

    vocabulary = Vocabulary.count([*captions, *(words for group in references for words in group)], 1)
    pair = (
        vocabulary.encode_sentences([[words] for words in captions])[:, 0],
        vocabulary.encode_sentences(references),
    )
    each = metrics.bleu(metrics.bleu_counts(*pair).double())
    assert each.T.flatten().tolist() == pytest.approx([score for order in bleus for score in order], abs=1e-6)
    assert metrics.rouge_l(*pair, torch.float64).tolist() == pytest.approx(rouges, abs=1e-6)
    assert metrics.CiderD(pair[1], torch.float64)(*pair).tolist() == pytest.approx(ciders, abs=1e-6)


@given(st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=4)), min_size=1, max_size=5))
def test_any_corpus_matches_the_coco_scorers(corpus):
    assert_matches_the_coco_scorers(*zip(*corpus, strict=True))


def test_thumb_matches_the_coco_scorers(real_data):
    def rows(name):
        return [
            json.loads(line) for line in (real_data / "thumb" / name).read_text(encoding="utf-8").splitlines()
        ]

    references = {
        row["seg_id"]: [tokenize(text) for text in row["refs"]] for row in rows("mscoco_references.json")
    }
    written = rows("mscoco_THumB-1.0.jsonl")
    assert len(written) == 2500
    for system in {row["SYS"] for row in written}:
        own = [row for row in written if row["SYS"] == system]
        assert_matches_the_coco_scorers(
            [tokenize(r["hyp"]) for r in own], [references[r["seg_id"]] for r in own]
        )


def test_an_empty_caption_scores_nothing():
    scores = score_captions([[], []], [[["a", "dog"]], [["a", "cat"]]])
    assert [measure.value for measure in scores.values()] == [0] * 5


def test_cider_scores_one_caption_alone_as_it_does_in_the_corpus():
    corpus = torch.tensor([[[4, 5, 6, 7]], [[4, 8, 9, 0]], [[4, 5, 9, 9]]])
    cider = metrics.CiderD(corpus)
    assert cider(corpus[:1, 0], corpus[:1]).item() == pytest.approx(10)


def test_a_word_may_occur_more_often_than_a_byte_can_count():
    words = torch.full((1, 300), 7)
    assert metrics.bleu_counts(words, words[:, None])[0, :4].tolist() == [300, 299, 298, 297]


@pytest.mark.parametrize("copies", [1, 3])
def test_cider_is_left_out_where_no_word_is_rarer_than_another(copies):
    scores = score_captions([["a", "dog"]] * copies, [[["a", "dog"], ["the", "dog"]]] * copies)
    assert "CIDEr-D" not in scores
    assert scores["BLEU-1"].value == pytest.approx(100) == scores["ROUGE-L"].value


def test_one_validation_photo_still_tells_a_better_caption_from_a_worse(monkeypatch):
    monkeypatch.setattr(f"{validator.__module__}.write_captions", lambda text, maps: [chunk(tokenize(text))])
    photo = [Captioned(None, ("a dog on the grass",), 1)]
    assert validator("a dog on sand", None, photo, "CIDEr-D")() > validator("a cat", None, photo, "CIDEr-D")()


def test_words_that_differ_only_in_their_vowel_marks_do_not_match():
    assert score_captions([tokenize("लड़का")], [[tokenize("लड़की")]])["BLEU-1"].value < 1e-6
