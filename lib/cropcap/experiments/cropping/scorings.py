"""The scorers that can reward an agent or guide a search, behind one interface."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from cropcap.cropping.forecast_reader import ForecastReader, forecasts
from cropcap.cropping.readers import Reader
from cropcap.cropping.scorer import Score, Scorer, score_views, score_windows
from cropcap.cropping.windows import PhotoScore
from cropcap.experiments.cropping import stages
from cropcap.experiments.cropping.forecast_stages import trained_forecaster
from cropcap.runs import Run, Trained


class Scoring(NamedTuple):
    """A trained scorer, and the way of looking at a photo that an agent shares with it."""

    scorer: Trained[Any]
    score: Score  # of the reader's views
    reader: Callable[[int], Reader]  # from the width of its features
    score_photos: PhotoScore


ScoringOf = Callable[[Run], Scoring]


def by_the_pixel_vfn(run: Run) -> Scoring:
    return _by_a_vfn(stages.pixel_vfn(run), partial(stages.pixel_reader, run))


def by_the_distilled_vfn(run: Run) -> Scoring:
    return _by_a_vfn(stages.map_vfn(run), partial(stages.map_reader, run))


def by_the_vfn(run: Run) -> Scoring:
    """Whichever of those two the profile's agent observes."""
    return by_the_pixel_vfn(run) if run.profile.agent.observe == "pixels" else by_the_distilled_vfn(run)


def by_the_peoples_vfn(run: Run) -> Scoring:
    return _by_a_vfn(stages.peoples_vfn(run), partial(stages.pixel_reader, run))


def by_the_forecast(run: Run) -> Scoring:
    forecaster = trained_forecaster(run)
    model = forecaster.model
    return Scoring(
        forecaster,
        model.score,
        partial(ForecastReader, model),
        lambda photos, boxes: score_views(model.score, forecasts(model, photos), boxes),
    )


def _by_a_vfn(vfn: Trained[Scorer], reader: Callable[[int], Reader]) -> Scoring:
    return Scoring(vfn, vfn.model, reader, partial(score_windows, vfn.model))
