"""Training the subject finder on a detector's boxes."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from cropcap.core.devices import pick_device, sent_to
from cropcap.cropping.boxes import WHOLE, mirrored, sides
from cropcap.cropping.forecast_training import fitted_components
from cropcap.cropping.subjects import SubjectFinder, Whereabouts, cell_centres
from cropcap.data.examples import photos_of
from cropcap.data.subjects import Candidate, WithSubjects
from cropcap.settings import BackboneSpec
from cropcap.training import Curve, Job, Logs, Step, fit

RIVALS = 6  # boxes of each kind that are learned
SHARPNESS = 4  # a candidate's chance goes with this power of its prominence


def subject_loss(found: Whereabouts, boxes: Tensor, prominence: Tensor) -> Tensor:
    """[B, kinds], for boxes [B, kinds, RIVALS, 4] whose prominence is a share of the first one's.

    The cells around each box's middle must say where its edges are, and those of the main one must claim it.
    """
    side = round(found.log_weights.shape[-1] ** 0.5)
    middles, reach = (boxes[..., :2] + boxes[..., 2:]) / 2, sides(boxes) / 6 + 0.3 / side
    distances = (cell_centres(side, boxes.device) - middles[..., None, :]) / reach[..., None, :]
    near = (-distances.square().sum(-1) / 2).softmax(-1)  # [B, kinds, RIVALS, M]
    chances = normalize(prominence**SHARPNESS, p=1, dim=-1)
    fits = torch.stack([found.log_likelihood(box[:, :, None]) for box in boxes.unbind(2)], 2)
    none = (-found.log_weights.logsumexp(-1).clamp(max=-1e-5).expm1()).log()
    claimed = (chances * (near * found.log_weights[:, :, None]).sum(-1)).sum(-1) + (
        1 - chances.sum(-1)
    ) * none
    return -claimed - (prominence.sqrt() * (near * fits).sum(-1)).sum(-1) / 3


def _targets(examples: Sequence[WithSubjects]) -> tuple[Tensor, Tensor]:
    rows = [
        [(*kind, *[Candidate(0, WHOLE)] * RIVALS)[:RIVALS] for kind in (example.things, example.faces)]
        for example in examples
    ]
    prominence = torch.tensor([[[c.prominence for c in kind] for kind in row] for row in rows])
    boxes = torch.tensor([[[c.box for c in kind] for kind in row] for row in rows])
    return boxes, prominence / prominence[..., :1].clamp(min=1e-9)


def train_finder(
    model: SubjectFinder, backbone: BackboneSpec, examples: Sequence[WithSubjects], job: Job
) -> Curve:
    device = pick_device()
    reduced = fitted_components(model.components, photos_of(examples), backbone)
    boxes, prominence = (tensor.to(device) for tensor in _targets(examples))

    def loss(step: Step) -> Logs:
        index = step.sample(len(examples))
        seen, index = reduced[index], sent_to(device, index)
        seen, truth = (seen.flip(2), mirrored(boxes[index])) if step.number % 2 else (seen, boxes[index])
        subject, face = subject_loss(model.of_components(seen), truth, prominence[index]).mean(0)
        return {"loss": subject + face, "subject loss": subject, "face loss": face}

    return fit(model, loss, model.settings.train, job, bfloat16=False)
