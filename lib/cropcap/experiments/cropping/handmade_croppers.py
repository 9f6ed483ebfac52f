"""The two older families of cropper, as baselines. Both work on hand-made maps of the photo."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from cropcap.cropping.boxes import area, iou, sides
from cropcap.cropping.distil import random_windows
from cropcap.cropping.methods import Opinion
from cropcap.data.examples import Cropped, aspects_of, photos_of, true_boxes
from cropcap.data.features import square_pixels
from cropcap.data.photos import to_unit_range
from cropcap.data.pooling import pool_windows

SIDE = 64
PRICES = (0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)

Handmade = Callable[[Tensor], Opinion]  # from `cue_maps`


def saliency(grey: Tensor) -> Tensor:
    """Hou and Zhang's spectral residual: the spectrum without its smooth part. [B, 1, H, W]."""
    spectrum = torch.fft.fft2(grey)
    amplitude = (spectrum.abs() + 1e-3).log()
    residual = amplitude - avg_pool2d(pad(amplitude, (1, 1, 1, 1), "circular"), 3, 1)
    return avg_pool2d(torch.fft.ifft2(torch.polar(residual.exp(), spectrum.angle())).abs() ** 2, 7, 1, 3)


def cue_maps(examples: Sequence[Cropped]) -> Tensor:
    """[N, 16, 16, 4]: saliency, sharpness, unusual colour and brightness, each with a mean of 1."""
    pixels = to_unit_range(square_pixels(photos_of(examples), SIDE)[torch.arange(len(examples))]).cpu()
    grey = pixels.mean(1, keepdim=True)
    sharpness = (grey - avg_pool2d(grey, 3, 1, 1, count_include_pad=False)).abs()
    unusual = (pixels - pixels.mean((2, 3), keepdim=True)).norm(dim=1, keepdim=True)
    cues = avg_pool2d(torch.cat([saliency(grey), sharpness, unusual, grey], 1), SIDE // 16) + 1e-6
    return (cues / cues.mean((2, 3), keepdim=True)).permute(0, 2, 3, 1).contiguous()


def _kept(cues: Tensor, boxes: Tensor) -> Tensor:
    """[B, K, cues]: the share of each cue that lies in each box."""
    return pool_windows(cues, boxes, 1)[:, :, 0] * area(boxes)[..., None]


def attention_based(train: Sequence[Cropped]) -> Handmade:
    """Keep saliency, at a price for area. The price is the one that crops the training photos best."""

    def priced(price: float) -> Handmade:
        return lambda cues: Opinion(lambda boxes: _kept(cues[..., :1], boxes)[..., 0] - price * area(boxes))

    cues, aspects, truth = cue_maps(train), aspects_of(train), true_boxes(train)
    return max(map(priced, PRICES), key=lambda m: float(iou(m(cues).crops(aspects)[:, 0], truth).mean()))


def change_based(train: Sequence[Cropped]) -> Handmade:
    """Predict a box's IoU by least squares, from what it cuts away or through, and where it lies."""

    def changes(cues: Tensor, boxes: Tensor) -> Tensor:
        margin = 0.1 * sides(boxes)
        kept, core = _kept(cues, boxes), _kept(cues, boxes + torch.cat([margin, -margin], -1))
        return torch.cat([1 - kept, kept - core, boxes, boxes**2, torch.ones_like(boxes[..., :1])], -1)

    boxes = random_windows(photos_of(train), 100)
    features, overlap = changes(cue_maps(train), boxes), iou(boxes, true_boxes(train)[:, None])
    weights = torch.linalg.lstsq(
        features.flatten(0, 1).double(), overlap.view(-1, 1).double()
    ).solution.float()
    return lambda cues: Opinion(lambda boxes: (changes(cues, boxes) @ weights)[..., 0])
