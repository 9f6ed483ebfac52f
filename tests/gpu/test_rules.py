"""The other checks mean something only if the device catches these mistakes."""

import unittest

import torch
from watching import waiting_forbidden

from cropcap.core.devices import pick_device, sent_to

DEVICE = pick_device()


@unittest.skipIf(DEVICE.type in ("cpu", "mps"), "needs CUDA or the stand-in")
class Rules(unittest.TestCase):
    def test_a_tensor_made_on_the_wrong_device(self):
        with self.assertRaises(RuntimeError):
            torch.ones(3, device=DEVICE) + torch.arange(3)

    def test_waiting_for_the_device(self):
        values, index = torch.ones(3, device=DEVICE), torch.arange(2)
        mistakes = [values.sum().item, values.nonzero, values.tolist, lambda: values[values > 0]]
        mistakes += [lambda: values[index], lambda: torch.tensor([1, 2], device=DEVICE)]
        with waiting_forbidden():
            values[sent_to(DEVICE, index)]
            for mistake in mistakes:
                self.assertRaises(RuntimeError, mistake)
