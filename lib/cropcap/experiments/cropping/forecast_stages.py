"""The forecasters of a run. Each call loads a matching checkpoint, or trains one."""

from cropcap.cropping.forecast import Forecaster
from cropcap.cropping.forecast_training import train_forecaster
from cropcap.data.examples import Cropped, photos_of
from cropcap.data.features import feature_maps
from cropcap.experiments.sources import cropped_photos
from cropcap.runs import Run, Trained
from cropcap.settings import ForecastSettings


def labelled(run: Run) -> list[Cropped]:
    """Settings are chosen by cross-validation over these, and the final models train on all of them."""
    return cropped_photos(run).train + cropped_photos(run).validation


def trained_forecaster(run: Run, fast: bool = False) -> Trained[Forecaster]:
    section = "fast" if fast else "forecast"
    return forecaster_stage(run, section, section, getattr(run.profile, section), labelled(run))


def forecaster_stage(
    run: Run, stage: str, section: str, settings: ForecastSettings, train: list[Cropped]
) -> Trained[Forecaster]:
    def build() -> Forecaster:
        _, side, _, channels = feature_maps(photos_of(train), settings.backbone).shape
        return Forecaster(settings, side, channels)

    return run.load_or_train(
        stage,
        notebook=None,
        code=forecaster_stage,
        settings={section: settings},
        data=train,
        build=build,
        train=lambda model, job: train_forecaster(model, train, job),
    )
