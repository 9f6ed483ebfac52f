"""Arms that train no agent: the trivial crops, the VFN's ranking, window search, and the first step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from cropcap.cropping.boxes import CENTRED, WHOLE, area, iou
from cropcap.cropping.environment import ACTIONS, GRID, move, whole_windows
from cropcap.cropping.pairs import photo_generator
from cropcap.cropping.scorer import Scorer
from cropcap.cropping.vfn import pair_accuracy, score_mined_windows
from cropcap.cropping.windows import candidates, search
from cropcap.data.examples import photos_of, true_boxes
from cropcap.data.photos import Photo
from cropcap.experiments.cropping import stages
from cropcap.experiments.cropping.evaluation import score_crops
from cropcap.experiments.cropping.scorings import ScoringOf, by_the_pixel_vfn
from cropcap.experiments.measures import Measure, Row
from cropcap.experiments.sources import cropped_photos, finished_photos
from cropcap.runs import Run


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


def any_largest_window(run: Run) -> dict[str, Row]:
    """What a search gets from a scorer that knows nothing but to zoom out."""
    test = cropped_photos(run).test

    def by_size(photos: list[Photo], boxes: Tensor) -> Tensor:
        noise = torch.stack([torch.rand(boxes.shape[1], generator=photo_generator(p, 2)) for p in photos])
        return area(boxes) + 0.05 * noise

    return {"crops": score_crops(search(by_size, test, candidates(test))[0], test)}


@dataclass(frozen=True)
class WindowSearch:
    scoring: ScoringOf
    with_truth: bool = False  # the person's crop is among the candidates, as in the VFN's own evaluation

    def __call__(self, run: Run) -> dict[str, Row]:
        test, score = cropped_photos(run).test, self.scoring(run).score_photos
        best, best_scores = search(score, test, candidates(test))
        if self.with_truth:
            truth = true_boxes(test)
            best = truth.where(score(photos_of(test), truth[:, None]) >= best_scores[:, None], best)
        return {"crops": score_crops(best, test)}


def first_moves() -> dict[str, Tensor]:
    """The box that each action leaves, for the actions that change the whole photo."""
    boxes = move(whole_windows(len(ACTIONS)), torch.arange(len(ACTIONS)))[0] / GRID
    return {name: box for name, box in zip(ACTIONS, boxes, strict=True) if area(box) < 1}


@dataclass(frozen=True)
class FirstStep:
    """What a scorer makes of an agent's first move. With no scorer, IoU with the known crop is the score."""

    scoring: ScoringOf | None

    def __call__(self, run: Run) -> dict[str, Row]:
        test, moves = cropped_photos(run).test, first_moves()
        photos, truth = photos_of(test), true_boxes(test)[:, None]
        start = torch.stack([torch.tensor(WHOLE), *moves.values()]).expand(len(test), -1, -1)
        boxes = torch.cat([start, truth], 1)

        def gains(scoring: ScoringOf | None) -> Tensor:  # [N, moves + 1], over the whole photo
            scores = scoring(run).score_photos(photos, boxes) if scoring else iou(boxes, truth)
            return scores[:, 1:] > scores[:, :1]

        ours = gains(self.scoring)
        agrees = {"the known crop": gains(None) == ours, "the VFN": gains(by_the_pixel_vfn) == ours}
        return {
            "first moves that gain": {name: Measure(ours[:, i]) for i, name in enumerate(moves)},
            "one step": {
                "Prefers the known crop to the whole": Measure(ours[:, -1]),
                "First moves that gain": Measure(ours[:, :-1].float().mean(1)),
                **{
                    f"Sign agrees with {name}": Measure(same[:, :-1].float().mean(1))
                    for name, same in agrees.items()
                },
            },
        }
