"""The teaching study: five simulated corrections of one kind, and what they do to other photos."""

import random
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch

from cropcap.captioning.grounded import is_grounded
from cropcap.captioning.phrases import chunk, tokenize, words_of
from cropcap.data.examples import Captioned
from cropcap.experiments.captioning.as_shipped import as_shipped
from cropcap.experiments.captioning.cider_stages import improved_maps, training_photos
from cropcap.experiments.captioning.evaluation import score_phrased
from cropcap.experiments.captioning.mixture import mixture
from cropcap.experiments.captioning.stages import fitted_rehearsal
from cropcap.experiments.comparisons import Arm
from cropcap.experiments.measures import Measure, Row
from cropcap.feedback.remembering import Example, remembered
from cropcap.feedback.words import stem
from cropcap.runs import Run

CORRECTIONS, MOST_TRIED = 5, 40


class Kind(NamedTuple):
    wrong: str
    right: str
    marks: str = ""  # a photo is of the kind if its captions have one of these words; by default, `wrong`

    def has(self, example: Captioned) -> bool:
        return not _stems(example.captions).isdisjoint(_stems((self.marks or self.wrong,)))


@lru_cache(maxsize=2**15)
def _stems(texts: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(stem, tokenize(" ".join(texts))))


KINDS = (
    *(Kind("pizza", "flatbread"), Kind("train", "tram"), Kind("bus", "coach"), Kind("giraffe", "okapi")),
    *(Kind("cat", "moggy"), Kind("elephant", "tusker"), Kind("circle", "disc")),
    # Here the wrong word is right for most other photos.
    *(Kind("man", "waverider", "surfer surfing surfboard"), Kind("man", "skater", "skateboard skateboarder")),
)


def outcome(
    run: Run, taught: Sequence[Captioned], tested: Sequence[Captioned], teach: bool
) -> dict[str, Row]:
    """Each kind is taught by itself, on some of `taught`. The figures pool the kinds."""
    settings, rng = run.profile.improved_captioner, random.Random(run.profile.seed)
    shared, maps = run.first_seed, improved_maps(run, tested)[torch.arange(len(tested))]
    before = shared.remembered(f"said of {len(tested)} photos", lambda: as_shipped(shared, tested))
    average = fitted_rehearsal(shared, settings, training_photos(shared)).model.average()
    follows: list[bool] = []
    named: list[bool] = []
    strays: list[bool] = []
    scores: list[Row] = []

    for kind in KINDS:
        photos, examples = (
            _corrected(shared, kind, list(filter(kind.has, taught)), rng) if teach else ([], [])
        )
        after = before
        if photos:
            their_maps = improved_maps(run, photos)[torch.arange(len(photos))]
            after = remembered(their_maps, examples, average, None, is_grounded(settings)).recalled(
                maps, before
            )
        for example, old, new in zip(tested, before, after, strict=True):
            (follows if kind.has(example) else strays).append(new.phrases != old.phrases)
            if kind.has(example) and stem(kind.wrong) in map(stem, words_of(old.phrases)):
                named.append(new.phrases != old.phrases)
        if photos or not scores:
            scores.append(score_phrased([said.phrases for said in after], tested))
    worst = min(scores, key=lambda row: row.get("CIDEr-D", row["BLEU-4"]).value)
    return {
        "new photos": {
            "Of the kind, that follow": Measure(follows or [False]),
            "Of those that had the old name": Measure(named or [False]),
            "Others, that change": Measure(strays),
        },
        "the costliest kind taught": {name: worst[name] for name in ("BLEU-4", "CIDEr-D") if name in worst},
    }


def _corrected(
    run: Run, kind: Kind, pool: list[Captioned], rng: random.Random
) -> tuple[list[Captioned], list[Example]]:
    pool = rng.sample(pool, min(MOST_TRIED, len(pool)))
    captions = [words_of(said.phrases) for said in as_shipped(run, pool)] if pool else []
    chosen = [pair for pair in zip(pool, captions, strict=True) if kind.wrong in pair[1]][:CORRECTIONS]
    fixed = [chunk([kind.right if word == kind.wrong else word for word in words]) for _, words in chosen]
    return [photo for photo, _ in chosen], [Example(c, (((kind.wrong,), (kind.right,)),)) for c in fixed]


def _arm(teach: bool) -> Arm:
    return lambda run: outcome(
        run, training_photos(run), [e for data in mixture(run).sets.values() for e in data.test], teach
    )


ARMS = {"Before": _arm(teach=False), "Taught": _arm(teach=True)}
