"""Whole croppers as arms. Each takes the three tests, on the test photos or by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from cropcap.cropping.forecast import Forecaster
from cropcap.cropping.methods import Player, by_agent, by_forecast
from cropcap.data.examples import Box, Cropped
from cropcap.experiments.comparisons import Arm
from cropcap.experiments.cropping import three_tests
from cropcap.experiments.cropping.agent_arms import FORECAST_AGENT
from cropcap.experiments.cropping.forecast_stages import forecaster_stage, labelled, trained_forecaster
from cropcap.experiments.cropping.handmade_croppers import Handmade, cue_maps
from cropcap.experiments.cropping.three_tests import Answers, method_answers
from cropcap.experiments.measures import Row
from cropcap.experiments.sources import cropped_photos
from cropcap.loading.croppers import open_method
from cropcap.runs import Run
from cropcap.settings import ForecastSettings

FOLDS = 5


def on_test_photos(answer: Callable[[Run, list[Cropped]], Answers]) -> Arm:
    return lambda run: {"crops": answer(run, cropped_photos(run).test).marked(cropped_photos(run).test)}


def opened(method: str, train: Callable[[Run], object], subjects: bool = False) -> Arm:
    """A method that is opened from its checkpoints, as `cropcap crop` opens it."""

    def answer(run: Run, test: list[Cropped]) -> Answers:
        train(run)
        return method_answers(open_method(method, run.folder, subjects), test)

    return on_test_photos(answer)


def handmade(fit: Callable[[Sequence[Cropped]], Handmade]) -> Arm:
    def answer(run: Run, test: list[Cropped]) -> Answers:
        cropper, cues = fit(labelled(run)), cue_maps(test)
        return three_tests.answers(lambda index: cropper(cues[index]), test, cues.device)

    return on_test_photos(answer)


def library(box_of: Callable[[Path, float], Box]) -> Arm:
    def answer(run: Run, test: list[Cropped]) -> Answers:
        shapes = zip(test, three_tests.true_ratios(test).tolist(), strict=True)
        return Answers(None, torch.tensor([box_of(e.photo.path, ratio) for e, ratio in shapes]), None)

    return on_test_photos(answer)


def trivial_arms(examples_of: Callable[[Run], list[Cropped]]) -> dict[str, Arm]:
    def arm(answer: Callable[[Sequence[Cropped]], Answers]) -> Arm:
        return lambda run: {"crops": answer(examples_of(run)).marked(examples_of(run))}

    return {"Whole photo": arm(three_tests.whole_photo), "Centred box": arm(three_tests.centred_box)}


def _distinct(run: Run) -> list[Cropped]:
    """A reviewed photo has a crop for each shape, and must not be in two folds."""
    return list({example.photo.path: example for example in labelled(run)}.values())


def fold_by_fold(run: Run) -> list[Cropped]:
    return [example for k in range(FOLDS) for example in _distinct(run)[k::FOLDS]]


def one_head(run: Run, **changes: float) -> ForecastSettings:
    settings = run.profile.forecast
    share = replace(settings.train, batch=max(1, settings.train.batch // settings.heads))
    return replace(settings, heads=1, train=share, **changes)  # type: ignore[arg-type]


@dataclass(frozen=True)
class CrossValidated:
    """Each labelled photo is cropped by a forecaster that did not train on its crop or its votes."""

    stage: str
    settings: Callable[[Run], ForecastSettings]
    by_the_agent: bool = False

    def __call__(self, run: Run) -> dict[str, Row]:
        examples, parts = _distinct(run), []
        for k in range(FOLDS):
            train = [example for i, example in enumerate(examples) if i % FOLDS != k]
            model = forecaster_stage(
                run, f"{self.stage}_fold_{k}", "forecast", self.settings(run), train
            ).model
            parts.append(self._answers(run, model, examples[k::FOLDS]))
        return {"crops": Answers.join(parts).marked(fold_by_fold(run))}

    def _answers(self, run: Run, model: Forecaster, fold: list[Cropped]) -> Answers:
        if not self.by_the_agent:
            return method_answers(by_forecast(model), fold)
        # It never sees a person's crop, only forecasts, so one agent serves every fold.
        player = Player(FORECAST_AGENT.trained(run).model, model.score, run.profile.forecast_agent)
        return method_answers(by_agent(player, model.settings.backbone, model), fold)


def forecasters(subjects: bool) -> dict[str, Arm]:
    return {
        "Fast forecaster": opened("fast", lambda run: trained_forecaster(run, fast=True), subjects),
        "Agent on the forecast": opened("agent", FORECAST_AGENT.trained, subjects),
        "Forecaster": opened("forecast", trained_forecaster, subjects),
    }


FORECASTERS = forecasters(subjects=False)
