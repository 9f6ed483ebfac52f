"""Scoring captions against people's, with intervals."""

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from cropcap.captioning.decoding import Captioner, write_captions
from cropcap.captioning.flaws import NEEDS_MORE
from cropcap.captioning.metrics import CiderD, bleu, bleu_counts, rouge_l, weighted_bleu
from cropcap.captioning.phrases import Phrases, Words, tokenize, words_of
from cropcap.captioning.vocabulary import SPECIALS, UNKNOWN, Vocabulary
from cropcap.data.cache import Rows
from cropcap.data.examples import Captioned
from cropcap.experiments.measures import Measure


def reference_words(examples: Sequence[Captioned]) -> list[list[tuple[str, ...]]]:
    return [[tokenize(caption) for caption in example.captions] for example in examples]


def score_captions(captions: Sequence[Words], references: Sequence[Sequence[Words]]) -> dict[str, Measure]:
    """Corpus scores as the COCO scorers give them. BLEU and ROUGE-L are in points out of 100.

    CIDEr-D weighs each n-gram by how few photos use it. It is left out where all photos use the same
    ones, as a single photo does, since every caption would score 0.
    """
    vocabulary = Vocabulary.count([*captions, *(words for group in references for words in group)], 1)
    candidates = vocabulary.encode_sentences([[words] for words in captions])[:, 0]
    truths = vocabulary.encode_sentences(references)
    batches = list(zip(candidates.split(200), truths.split(200), strict=True))
    cider = CiderD(truths, torch.float64)
    counts = torch.cat([bleu_counts(*batch) for batch in batches])

    def corpus(score: Callable[[Tensor], Tensor]) -> Measure:
        return Measure(counts, lambda means: 100 * score(torch.as_tensor(means) * len(counts)).numpy())

    scores = {
        "BLEU-1": corpus(lambda totals: bleu(totals)[..., 0]),
        "BLEU-4": corpus(lambda totals: bleu(totals)[..., 3]),
        "Weighted BLEU": corpus(weighted_bleu),
        "ROUGE-L": Measure(100 * torch.cat([rouge_l(*batch, torch.float64) for batch in batches])),
    }
    if (cider.idf > 1e-9).any():
        scores["CIDEr-D"] = Measure(torch.cat([cider(*batch) for batch in batches]))
    return scores


def score_phrased(captions: Sequence[Phrases], examples: Sequence[Captioned]) -> dict[str, Measure]:
    return score_captions([words_of(caption) for caption in captions], reference_words(examples))


def validator(
    model: Captioner, maps: Rows, examples: Sequence[Captioned], metric: str
) -> Callable[[], float]:
    """Scores the model's own greedy captions. A teacher-forced score would flatter it."""

    def validate() -> float:
        scores = score_phrased(write_captions(model, maps), examples)
        return scores.get(metric, scores["ROUGE-L"]).value  # a single photo has no CIDEr-D

    return validate


def commonest_caption(examples: Sequence[Captioned]) -> tuple[str, ...]:
    """The trivial baseline: one caption for every photo."""
    return Counter(words for group in reference_words(examples) for words in group).most_common(1)[0][0]


def count_flaws(captions: Sequence[Phrases]) -> dict[str, Measure]:
    """The share of captions with each flaw."""
    return {
        "Dangling end": Measure([words_of(caption)[-1] in NEEDS_MORE for caption in captions]),
        "Repeated phrase": Measure([len({p.words for p in caption}) < len(caption) for caption in captions]),
        "Unknown token": Measure([SPECIALS[UNKNOWN] in words_of(caption) for caption in captions]),
    }
