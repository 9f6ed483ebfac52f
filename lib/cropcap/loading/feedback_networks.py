"""Opening the improved feedback networks from their checkpoints alone. Neither depends on a captioner."""

from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cropcap.core.checkpoints import checkpoint_path, load_checkpoint, restored, with_weights
from cropcap.core.locations import SHIPPED_RUN
from cropcap.feedback.editor import Editor
from cropcap.feedback.matcher import Matcher
from cropcap.settings import EditorSettings, MatcherSettings


def open_matcher(run: Path = SHIPPED_RUN) -> Matcher:
    tensors, settings = _own_or_shipped(run, "matcher")
    return with_weights(Matcher(restored(MatcherSettings, settings)), tensors)


@cache
def open_editor() -> Editor:
    tensors, settings = _own_or_shipped(SHIPPED_RUN, "editor")
    with torch.random.fork_rng(devices=[]):
        return with_weights(Editor(restored(EditorSettings, settings)), tensors).merged()


def _own_or_shipped(run: Path, stage: str) -> tuple[dict[str, Tensor], Any]:
    path = checkpoint_path(run, stage)
    tensors, header = load_checkpoint(path if path.exists() else checkpoint_path(SHIPPED_RUN, stage))
    return tensors, header["settings"][stage]
