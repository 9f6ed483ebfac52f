"""Opening the improved feedback network from its checkpoint alone."""

from pathlib import Path

from cropcap.core.checkpoints import checkpoint_path, load_checkpoint, restored, with_weights
from cropcap.core.locations import SHIPPED_RUN
from cropcap.feedback.matcher import Matcher
from cropcap.settings import MatcherSettings


def open_matcher(run: Path = SHIPPED_RUN) -> Matcher:
    """The run's own if it has one. The package's serves any captioner, since it has no vocabulary."""
    path = checkpoint_path(run, "matcher")
    tensors, header = load_checkpoint(path if path.exists() else checkpoint_path(SHIPPED_RUN, "matcher"))
    return with_weights(Matcher(restored(MatcherSettings, header["settings"]["matcher"])), tensors)
