"""The three tests of a cropper: free shape, the person's shape given, and agreement with clear votes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from cropcap.cropping.boxes import CENTRED, WHOLE, iou, placed, sides
from cropcap.cropping.forecast_training import vote_tensors
from cropcap.cropping.methods import Method, Opinion
from cropcap.cropping.search import largest_sides
from cropcap.data.examples import Cropped, aspects_of, photos_of, true_boxes
from cropcap.data.features import feature_maps
from cropcap.experiments.cropping import handmade_croppers, library_croppers
from cropcap.experiments.cropping.evaluation import score_crops
from cropcap.experiments.measures import Measure, Table, ratio

CLEAR_MARGIN = 3
RATIO_GIVEN, VOTES = "IoU, ratio given", "Agrees with clear votes"


class Answers(NamedTuple):
    """A method's answer to each test that it can take."""

    free: Tensor | None  # [N, 4]
    shaped: Tensor | None  # [N, 4]
    pair_scores: Tensor | None  # [N, 2 V], as `vote_tensors` orders the boxes

    def marked(self, examples: Sequence[Cropped]) -> dict[str, Measure]:
        row = {} if self.free is None else score_crops(self.free, examples)
        row.pop("Share with IoU ≥ 0.75", None)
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


def trivial_table(examples: Sequence[Cropped]) -> Table:
    largest = largest_sides(true_ratios(examples), aspects_of(examples))
    pairs = vote_tensors(examples)[0]
    centrality = -(pairs[..., :2] + pairs[..., 2:] - 1).norm(dim=-1)
    centred = Answers(torch.tensor(CENTRED), placed(largest, torch.tensor(0.5)), centrality)
    return {
        "Whole photo": Answers(torch.tensor(WHOLE), None, None).marked(examples),
        "Centred box": centred.marked(examples),
    }


def older_methods_table(train: Sequence[Cropped], test: Sequence[Cropped]) -> Table:
    cues, ratios, table = handmade_croppers.cue_maps(test), true_ratios(test).tolist(), {}
    families = {
        "Attention-based": handmade_croppers.attention_based(train),
        "Change-based": handmade_croppers.change_based(train),
    }
    for name, family in families.items():
        table[name] = answers(lambda i, family=family: family(cues[i]), test, cues.device).marked(test)  # type: ignore[misc]
    for name, peer in {
        "smartcrop": library_croppers.smartcrop_box,
        "libvips attention": library_croppers.libvips_box,
    }.items():
        boxes = [peer(example.photo.path, shape) for example, shape in zip(test, ratios, strict=True)]
        table[name] = Answers(None, torch.tensor(boxes), None).marked(test)
    return table
