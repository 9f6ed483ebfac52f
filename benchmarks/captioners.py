"""Captioning: batched rewards and beams against one at a time, and the two captioners' training."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from croppers import backbone_alone
from pycocoevalcap.bleu.bleu_scorer import BleuScorer
from pycocoevalcap.cider.cider import Cider
from timing import Race

from cropcap import Captioner
from cropcap.captioning.decoding import decode
from cropcap.captioning.flat import ShowAttendTell
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.likelihood import encode_for
from cropcap.captioning.metrics import CiderD, bleu, bleu_counts
from cropcap.captioning.phrases import words_of
from cropcap.captioning.weights import open_rehearsal
from cropcap.devices import mixed_precision, pick_device

REWARD_BATCH, BEAM_PHOTOS, ONE_BY_ONE, TRAINING_PHOTOS = 100, 1000, 50, 24


def races(small: list[Path]) -> Iterator[Race]:
    """The text is the shipped captioner's own samples, on made-up feature maps."""
    captioner, device = Captioner(), pick_device()
    model, settings = captioner.model, captioner.model.settings
    yield Race(
        "`caption`, 1 MP JPEGs",
        "decoding and the backbone alone",
        lambda: list(captioner.caption_all(small)),
        lambda: backbone_alone(small, settings.backbone),
        1 / 1.5,
        (len(small), len(small)),
    )

    torch.manual_seed(0)
    maps = open_rehearsal(captioner.run).sample(BEAM_PHOTOS, settings.grid)
    with torch.no_grad():
        memory = model.attention.remember(maps[:REWARD_BATCH].repeat_interleave(6, 0))
    said = [words_of(caption) for caption in model.vocabulary.decode(decode(model, memory, sample=True)[0])]
    groups = [
        said[start : start + 6] for start in range(0, len(said), 6)
    ]  # a candidate, then five references
    tokens, texts = (
        model.vocabulary.encode_sentences(groups).to(device),
        [[" ".join(w) for w in g] for g in groups],
    )
    candidates, references, cider = tokens[:, 0], tokens[:, 1:], CiderD(tokens[:, 1:])

    def batched() -> np.ndarray:
        return (
            torch.stack(
                [bleu(bleu_counts(candidates, references).float())[:, 3], cider(candidates, references)]
            )
            .cpu()
            .numpy()
        )

    def by_coco() -> np.ndarray:
        scorer = BleuScorer(n=4)
        for group in texts:
            scorer += (group[0], group[1:])
        ciders = Cider().compute_score(
            {i: g[1:] for i, g in enumerate(texts)}, {i: g[:1] for i, g in enumerate(texts)}
        )
        return np.stack([scorer.compute_score(option="closest")[1][3], ciders[1]])

    np.testing.assert_allclose(batched(), by_coco(), atol=1e-3)
    yield Race("BLEU and CIDEr-D of 100 captions", "pycocoevalcap", batched, by_coco, 10)

    @torch.no_grad()
    def search(photos: int, batch: int) -> torch.Tensor:
        return torch.cat(
            [
                decode(model, model.attention.remember(part), settings.beams)[1]
                for part in maps[:photos].split(batch)
            ]
        )

    torch.testing.assert_close(search(8, 8), search(8, 1), atol=1e-2, rtol=0)
    yield Race(
        "Beam search, a photo of 1,000",
        "one photo at a time",
        lambda: search(BEAM_PHOTOS, 85),
        lambda: search(ONE_BY_ONE, 1),
        5,
        (BEAM_PHOTOS, ONE_BY_ONE),
    )

    sentences = [words for group in groups[:TRAINING_PHOTOS] for words in group[1:]]
    phrased, flat = (
        kind(model.vocabulary, model.channels, settings).to(device)
        for kind in (PhraseCaptioner, ShowAttendTell)
    )
    encoded = {learner: encode_for(learner, sentences) for learner in (phrased, flat)}

    def steps(learner: PhraseCaptioner | ShowAttendTell) -> None:
        for _ in range(5):
            with mixed_precision(device):
                log_probs = learner(learner.attention.remember(maps[:TRAINING_PHOTOS]), encoded[learner])[0]
            log_probs.sum().backward()

    yield Race(
        "A phrase captioner step, 120 captions",
        "Show-Attend-Tell at equal width",
        lambda: steps(phrased),
        lambda: steps(flat),
        1,
        (5, 5),
    )
