"""The forecasters of a run. Each call loads a matching checkpoint, or trains one."""

from cropcap.cropping.forecast import Forecaster
from cropcap.cropping.forecast_training import train_forecaster
from cropcap.data.examples import Cropped, photos_of
from cropcap.data.features import feature_maps
from cropcap.data.subjects import SUBJECTS
from cropcap.experiments.sources import cropped_photos, own_labels, subject_photos
from cropcap.runs import Run, Trained
from cropcap.settings import ForecastSettings


def labelled(run: Run) -> list[Cropped]:
    """Settings are chosen by cross-validation over these, and the final models train on all of them."""
    return cropped_photos(run).train + cropped_photos(run).validation


def trained_forecaster(run: Run, fast: bool = False) -> Trained[Forecaster]:
    """Where the data has photos with subjects, the fast one also imitates the other on those."""
    section = "fast" if fast else "forecast"
    teacher = trained_forecaster(run) if fast and own_labels(run, SUBJECTS) else None
    return forecaster_stage(run, section, section, getattr(run.profile, section), labelled(run), teacher)


def forecaster_stage(
    run: Run,
    stage: str,
    section: str,
    settings: ForecastSettings,
    train: list[Cropped],
    teacher: Trained[Forecaster] | None = None,
) -> Trained[Forecaster]:
    unlabelled = photos_of(subject_photos(run).train) if teacher else []

    def build() -> Forecaster:
        _, side, _, channels = feature_maps(photos_of(train), settings.backbone).shape
        return Forecaster(settings, side, channels)

    return run.load_or_train(
        stage,
        notebook=None,
        code=forecaster_stage,
        settings={section: settings},
        data=[*train, *unlabelled],
        upstream=[teacher] if teacher else [],
        build=build,
        train=lambda model, job: train_forecaster(
            model, train, job, teacher.model if teacher else None, unlabelled
        ),
    )
