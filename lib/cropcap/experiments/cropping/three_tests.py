"""The three tests of a cropper: free shape, the person's shape given, and agreement with clear votes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from cropcap.cropping.boxes import CENTRED, WHOLE, iou, placed, sides
from cropcap.cropping.forecast_training import CLEAR_MARGIN, vote_tensors
from cropcap.cropping.methods import Method, Opinion
from cropcap.cropping.search import largest_sides
from cropcap.data.examples import Cropped, aspects_of, photos_of, true_boxes
from cropcap.data.features import feature_maps
from cropcap.experiments.cropping.evaluation import score_crops
from cropcap.experiments.measures import Measure, ratio

RATIO_GIVEN, VOTES = "IoU, ratio given", "Agrees with clear votes"


class Answers(NamedTuple):
    """A method's answer to each test that it can take."""

    free: Tensor | None  # [N, 4]
    shaped: Tensor | None  # [N, 4]
    pair_scores: Tensor | None  # [N, 2 V], as `vote_tensors` orders the boxes

    def marked(self, examples: Sequence[Cropped]) -> dict[str, Measure]:
        row = {} if self.free is None else score_crops(self.free, examples)
        if self.shaped is not None:
            row[RATIO_GIVEN] = Measure(iou(self.shaped, true_boxes(examples)))
        clear = vote_tensors(examples)[1] >= CLEAR_MARGIN
        if self.pair_scores is not None and clear.any():
            agrees = ((self.pair_scores[:, ::2] - self.pair_scores[:, 1::2]).sign() + 1) / 2
            row[VOTES] = Measure(torch.stack([(agrees * clear).sum(1), clear.sum(1)], 1), ratio)
        return row

    @staticmethod
    def join(parts: Sequence["Answers"]) -> "Answers":
        return Answers(*map(torch.cat, zip(*parts, strict=True)))


def true_ratios(examples: Sequence[Cropped]) -> Tensor:
    width, height = sides(true_boxes(examples)).unbind(1)
    return aspects_of(examples) * width / height


@torch.no_grad()
def answers(
    consider: Callable[[Tensor], Opinion], examples: Sequence[Cropped], device: torch.device
) -> Answers:
    """`consider` takes indices into the examples."""
    columns = (aspects_of(examples), true_ratios(examples), vote_tensors(examples)[0])
    parts = []
    for index in torch.arange(len(examples)).split(16):
        opinion, (aspects, ratios, pairs) = consider(index), (column[index].to(device) for column in columns)
        found = opinion.crops(aspects)[:, 0], opinion.crops(aspects, ratios)[:, 0], opinion.score(pairs)
        parts.append(Answers(*(tensor.cpu() for tensor in found)))
    return Answers.join(parts)


def method_answers(method: Method, examples: Sequence[Cropped]) -> Answers:
    maps = feature_maps(photos_of(examples), method.backbone)
    device = maps[torch.arange(1)].device
    aspects = aspects_of(examples).to(device)
    return answers(lambda index: method.consider(maps[index], aspects[index]), examples, device)


def whole_photo(examples: Sequence[Cropped]) -> Answers:
    return Answers(torch.tensor(WHOLE), None, None)


def centred_box(examples: Sequence[Cropped]) -> Answers:
    largest, pairs = largest_sides(true_ratios(examples), aspects_of(examples)), vote_tensors(examples)[0]
    centrality = -(pairs[..., :2] + pairs[..., 2:] - 1).norm(dim=-1)
    return Answers(torch.tensor(CENTRED), placed(largest, torch.tensor(0.5)), centrality)
