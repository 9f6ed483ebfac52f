"""Captioners as arms of an experiment, scored on the test photos."""

from collections.abc import Callable
from dataclasses import dataclass

from cropcap.captioning.decoding import Captioner, write_captions
from cropcap.captioning.phrases import Phrases, chunk
from cropcap.data.examples import photos_of
from cropcap.data.features import feature_maps
from cropcap.experiments.captioning.evaluation import commonest_caption, count_flaws, score_phrased
from cropcap.experiments.captioning.stages import training_parts
from cropcap.experiments.measures import Row
from cropcap.experiments.sources import captioned_photos
from cropcap.runs import Run, Trained

COMMONEST = "The commonest training caption"


def commonest_captions(run: Run) -> list[Phrases]:
    """The trivial baseline: one caption for every test photo."""
    return [chunk(commonest_caption(training_parts(run)[0]))] * len(captioned_photos(run).test)


def commonest_arm(run: Run) -> dict[str, Row]:
    return {"captions": score_phrased(commonest_captions(run), captioned_photos(run).test)}


@dataclass(frozen=True)
class CaptionerArm:
    captioner: Callable[[Run], Trained[Captioner]]
    beam_search: bool = False

    def __call__(self, run: Run) -> dict[str, Row]:
        model, test = self.captioner(run).model, captioned_photos(run).test
        maps = feature_maps(photos_of(test), model.settings.backbone, model.settings.grid)
        captions = write_captions(model, maps, model.settings.beams if self.beam_search else 1)
        return {"captions": score_phrased(captions, test), "flaws": count_flaws(captions)}
