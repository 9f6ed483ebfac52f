"""Captioning: batched rewards and beams against one at a time, and the two captioners' training."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from croppers import backbone_alone
from inputs import Inputs
from smolvlm import BATCH as PEERS_BATCH
from smolvlm import SmolVlm
from timing import Race
from torch import Tensor

from cropcap import Captioner
from cropcap.captioning.decoding import decode, photos_at_once, write_captions
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.likelihood import train_likelihood
from cropcap.captioning.metrics import CiderD, bleu, bleu_counts
from cropcap.captioning.phrases import Phrases, Words, words_of
from cropcap.captioning.show_attend_tell import ShowAttendTell
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.core.devices import pick_device
from cropcap.loading.captioners import open_rehearsal
from cropcap.settings import Schedule
from cropcap.training import Job

REWARD_BATCH, BEAM_PHOTOS, ONE_BY_ONE = 100, 1000, 20
REWARD_CALLS = 20  # one call is too short to time well
TRAINING = Schedule(steps=8, batch=24, lr=1e-3, checks=1)

Groups = Sequence[Sequence[Words]]


def races(inputs: Inputs) -> Iterator[Race]:
    """The text is the shipped captioner's own samples, on made-up feature maps."""
    captioner, small = Captioner(inputs.run), inputs.few
    model, settings = captioner.model, captioner.model.settings
    yield Race(
        "`caption`, 1 MP JPEGs",
        "decoding and the backbone alone",
        lambda: list(captioner.caption_all(small)),
        lambda: backbone_alone(small, settings.backbone),
        1 / 1.5,
        (len(small), len(small)),
    )
    if inputs.pretrained:
        yield _against_smolvlm(captioner, small)
    torch.manual_seed(0)
    maps = open_rehearsal(captioner.run).sample(BEAM_PHOTOS, settings.grid)
    said = write_captions(model, maps[:REWARD_BATCH].repeat_interleave(6, 0), sample=True)
    groups = [[words_of(caption) for caption in said[start : start + 6]] for start in range(0, len(said), 6)]
    yield _rewards(model.vocabulary, groups)
    yield _beam_search(model, maps)
    yield _training(model, maps[:REWARD_BATCH], said, groups)


def _against_smolvlm(captioner: Captioner, paths: list[Path]) -> Race:
    peer = cache(SmolVlm)  # only if this row is asked for
    return Race(
        "`caption`, 1 MP JPEGs, against a language model",
        "SmolVLM-256M",
        lambda: list(captioner.caption_all(paths)),
        lambda: peer()(paths[:PEERS_BATCH]),
        20,
        (len(paths), PEERS_BATCH),
    )


def _rewards(vocabulary: Vocabulary, groups: Groups) -> Race:
    """Each group is a candidate, then five references."""
    tokens = vocabulary.encode_sentences(groups).to(pick_device())
    texts = [[" ".join(words) for words in group] for group in groups]
    candidates, references, cider = tokens[:, 0], tokens[:, 1:], CiderD(tokens[:, 1:])

    def batched() -> np.ndarray:
        scores = bleu(bleu_counts(candidates, references).float())[:, 3], cider(candidates, references)
        return torch.stack(scores).cpu().numpy()

    def by_coco() -> np.ndarray:
        from pycocoevalcap.bleu.bleu_scorer import BleuScorer
        from pycocoevalcap.cider.cider import Cider

        scorer = BleuScorer(n=4)
        for group in texts:
            scorer += (group[0], group[1:])
        ciders = Cider().compute_score(
            {i: g[1:] for i, g in enumerate(texts)}, {i: g[:1] for i, g in enumerate(texts)}
        )
        return np.stack([scorer.compute_score(option="closest")[1][3], ciders[1]])

    if installed := find_spec("pycocoevalcap"):
        np.testing.assert_allclose(batched(), by_coco(), atol=1e-3)
    return Race(
        "BLEU and CIDEr-D of 100 captions",
        "pycocoevalcap",
        lambda: [batched() for _ in range(REWARD_CALLS)],
        (lambda: [by_coco() for _ in range(REWARD_CALLS)]) if installed else None,
        10,
        (REWARD_CALLS, REWARD_CALLS),
    )


def _beam_search(model: PhraseCaptioner, maps: Tensor) -> Race:
    beams = model.settings.beams

    @torch.no_grad()
    def search(photos: int, batch: int) -> Tensor:
        memories = map(model.attention.remember, maps[:photos].split(batch))
        return torch.cat([decode(model, memory, beams, may_wait=True)[1] for memory in memories])

    torch.testing.assert_close(search(8, 8), search(8, 1), atol=1e-2, rtol=0)
    return Race(
        "Beam search, a photo of 1,000",
        "one photo at a time",
        lambda: search(BEAM_PHOTOS, photos_at_once(beams)),
        lambda: search(ONE_BY_ONE, 1),
        5,
        (BEAM_PHOTOS, ONE_BY_ONE),
    )


def _training(shipped: PhraseCaptioner, maps: Any, said: list[Phrases], groups: Groups) -> Race:
    """The real trainer on the same batches, so on the same words. Each round has new batches."""
    phrased, flat = (
        kind(shipped.vocabulary, shipped.channels, shipped.settings).to(pick_device())
        for kind in (PhraseCaptioner, ShowAttendTell)
    )
    phrased.split = {words_of(caption): caption for caption in said}.__getitem__  # type: ignore[assignment]
    seeds = {phrased: count(), flat: count()}

    def train(model: PhraseCaptioner | ShowAttendTell) -> None:
        train_likelihood(model, maps, groups, TRAINING, Job(seed=next(seeds[model])))

    return Race(
        "A phrase captioner update, 120 captions",
        "Show-Attend-Tell at equal width",
        lambda: train(phrased),
        lambda: train(flat),
        1,
        (TRAINING.steps, TRAINING.steps),
    )
