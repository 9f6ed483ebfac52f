"""Run by torchrun from test_training.py: fit y = 3x, and save what each process ended with."""

import os
import sys

import torch
from safetensors.torch import save_file

from cropcap.settings import Schedule
from cropcap.training import Job, fit

x, model, batches = torch.linspace(-1, 1, 64)[:, None], torch.nn.Linear(1, 1, bias=False), []


def loss(step):
    batches.append(step.sample(len(x)))
    return {"loss": ((model(x[batches[-1]]) - 3 * x[batches[-1]]) ** 2).mean()}


fit(model, loss, Schedule(150, 8, 0.2), Job())
save_file(
    {"weight": model.weight, "first batch": batches[0]}, f"{sys.argv[1]}/{os.environ['RANK']}.safetensors"
)
