"""Arms that train no agent: the trivial crops, the VFN's ranking, and window search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from cropcap.cropping.boxes import CENTRED, WHOLE
from cropcap.cropping.scorer import Scorer, score_windows
from cropcap.cropping.vfn import pair_accuracy, score_mined_windows
from cropcap.cropping.windows import candidates, search
from cropcap.data.examples import photos_of, true_boxes
from cropcap.experiments.cropping import stages
from cropcap.experiments.cropping.evaluation import score_crops
from cropcap.experiments.measures import Measure, Row
from cropcap.experiments.sources import cropped_photos, finished_photos
from cropcap.runs import Run, Trained


def _always(box: Sequence[float]) -> Callable[[Run], dict[str, Row]]:
    return lambda run: {"crops": score_crops(torch.tensor(box), cropped_photos(run).test)}


TRIVIAL_CROPS = {"Whole photo": _always(WHOLE), "Centred box": _always(CENTRED)}


def _ranking(scorer_of: Callable[[Run], Scorer | None]) -> Callable[[Run], dict[str, Row]]:
    """How often a held-out finished photo outranks one of its own crops. With no scorer, every pair ties."""

    def arm(run: Run) -> dict[str, Row]:
        photos, scorer = photos_of(finished_photos(run).test), scorer_of(run)
        scores = score_mined_windows(scorer, photos) if scorer else torch.zeros(len(photos), 2)
        return {"ranking": {"Pair accuracy": Measure(pair_accuracy(scores))}}

    return arm


RANKINGS = {
    "Chance": _ranking(lambda run: None),
    "Untrained": _ranking(stages.untrained_vfn),
    "VFN": _ranking(lambda run: stages.pixel_vfn(run).model),
}


@dataclass(frozen=True)
class WindowSearch:
    scorer: Callable[[Run], Trained[Scorer]]
    with_truth: bool = False  # the person's crop is among the candidates, as in the VFN's own evaluation

    def __call__(self, run: Run) -> dict[str, Row]:
        test, scorer = cropped_photos(run).test, self.scorer(run).model
        best, best_scores = search(scorer, test, candidates(test))
        if self.with_truth:
            truth = true_boxes(test)
            best = truth.where(
                score_windows(scorer, photos_of(test), truth[:, None]) >= best_scores[:, None], best
            )
        return {"crops": score_crops(best, test)}
