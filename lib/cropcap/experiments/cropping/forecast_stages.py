"""The improved track's models. Each call loads a matching checkpoint, or trains one."""

from cropcap.cropping.a2c import train_agent
from cropcap.cropping.agent import Agent
from cropcap.cropping.forecast import Forecaster
from cropcap.cropping.forecast_reader import ForecastReader
from cropcap.cropping.forecast_training import train_forecaster
from cropcap.data.examples import Cropped, photos_of
from cropcap.data.features import feature_maps
from cropcap.experiments.sources import cropped_photos
from cropcap.runs import Run, Trained
from cropcap.settings import AgentSettings, ForecastSettings

COMMAND = "train"  # these stages belong to a command, not to a notebook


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
        notebook=COMMAND,
        code=forecaster_stage,
        settings={section: settings},
        data=train,
        build=build,
        train=lambda model, job: train_forecaster(model, train, job),
    )


def reader_of(agent: Agent) -> ForecastReader:
    assert isinstance(agent.reader, ForecastReader)
    return agent.reader


def trained_forecast_agent(run: Run) -> Trained[Agent]:
    """A2-RL's agent and update, rewarded by the forecaster."""
    return agent_stage(run, "forecast_agent", run.profile.forecast_agent)


def agent_stage(run: Run, stage: str, settings: AgentSettings) -> Trained[Agent]:
    forecaster, data = trained_forecaster(run), cropped_photos(run)
    train, validation = photos_of(data.train), photos_of(data.validation)

    return run.load_or_train(
        stage,
        notebook=COMMAND,
        code=agent_stage,
        settings={"forecast_agent": settings},
        data=[train, validation],
        upstream=[forecaster],
        build=lambda: Agent(
            ForecastReader(forecaster.model, settings.features), settings.width, settings.recurrent
        ),
        train=lambda agent, job: train_agent(agent, reader_of(agent).score, train, validation, settings, job),
    )
