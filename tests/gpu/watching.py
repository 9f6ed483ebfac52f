"""Checks on every training step, whichever trainer takes it."""

from contextlib import contextmanager, nullcontext
from unittest.mock import patch

import torch

from cropcap import training
from cropcap.core.devices import pick_device
from cropcap.core.fingerprints import fingerprint
from cropcap.core.processes import from_each, process_count


@contextmanager
def waiting_forbidden():
    """The CPU never waits, and MPS has no way to tell."""
    debug_mode = getattr(torch.get_device_module(pick_device()), "set_sync_debug_mode", lambda mode: None)
    debug_mode("error")
    try:
        yield
    finally:
        debug_mode("default")


def watched_steps():
    """After the first, which fills caches, no step waits for the device. All processes end each one alike."""
    update = training._update

    def watched(objective, step, *others):
        with waiting_forbidden() if step.number and process_count() == 1 else nullcontext():
            logs = update(objective, step, *others)
        if process_count() > 1 and step.number % 20 == 0:
            assert len(set(from_each(step.first))) == process_count(), "The processes took the same batch"
            weights = fingerprint([parameter.detach() for parameter in objective.parameters()])
            assert set(from_each(weights)) == {weights}, "The processes' weights have drifted apart"
        return logs

    return patch.object(training, "_update", watched)
