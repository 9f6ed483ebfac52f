"""The A2-RL agent as an arm of an experiment. Whatever an experiment varies is a field of `AgentArm`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from cropcap.core.overrides import overridden
from cropcap.cropping.a2c import train_agent
from cropcap.cropping.agent import Agent
from cropcap.cropping.environment import ACTIONS, Actions
from cropcap.cropping.episodes import Policy, Rewards, play, rewards_of
from cropcap.cropping.forecast_reader import ForecastReader
from cropcap.cropping.readers import Reader
from cropcap.cropping.scorer import Score
from cropcap.data.examples import photos_of
from cropcap.experiments.comparisons import variant_stage
from cropcap.experiments.cropping import stages
from cropcap.experiments.cropping.evaluation import describe_episodes, score_crops
from cropcap.experiments.cropping.forecast_stages import trained_forecaster
from cropcap.experiments.measures import Row
from cropcap.experiments.sources import cropped_photos
from cropcap.runs import Run, Trained


class Scoring(NamedTuple):
    """A trained scorer, and the way of looking at a photo that an agent shares with it."""

    scorer: Trained[Any]
    score: Score
    reader: Callable[[int], Reader]  # from the width of its features


def by_the_vfn(run: Run) -> Scoring:
    scorer = stages.reward_scorer(run)
    reader = stages.pixel_reader if run.profile.agent.observe == "pixels" else stages.map_reader
    return Scoring(scorer, scorer.model, partial(reader, run))


def by_the_forecast(run: Run) -> Scoring:
    forecaster = trained_forecaster(run)
    return Scoring(forecaster, forecaster.model.score, partial(ForecastReader, forecaster.model))


@dataclass(frozen=True)
class AgentArm:
    """With no arguments, the agent as published."""

    reward: Rewards = rewards_of
    scorer: Score | None = None  # in place of the trained one
    actions: Actions = field(default_factory=lambda: ACTIONS)
    changes: Sequence[str] = ()  # to its settings, such as "gamma=0.9"
    policy: Policy = "greedy"  # on the test photos
    scoring: Callable[[Run], Scoring] = by_the_vfn
    section: str = "agent"  # of the profile, which has its settings
    stage: str = ""  # the checkpoint's name, for the project's own variants

    def trained(self, run: Run) -> Trained[Agent]:
        settings, scoring = overridden(getattr(run.profile, self.section), self.changes), self.scoring(run)
        own = self.reward, self.scorer, self.actions
        is_ours = own == (rewards_of, None, ACTIONS)
        is_published = is_ours and (self.scoring, self.section, self.changes) == (by_the_vfn, "agent", ())
        stage = self.stage if is_ours and self.stage else "a2rl" if is_published else ""
        train, validation = stages.unlabelled_photos(run)
        score = self.scorer or scoring.score
        return run.load_or_train(
            stage or variant_stage("agent", own, self.changes, self.section, self.scoring.__name__),
            notebook="02" if stage == "a2rl" else None,
            code=[AgentArm.trained, self.scoring, own],
            settings={self.section: settings},
            data=[train, validation],
            upstream=[scoring.scorer],
            build=lambda: Agent(scoring.reader(settings.features), settings, self.actions),
            train=lambda agent, job: train_agent(agent, score, train, validation, settings, job, self.reward),
        )

    def __call__(self, run: Run) -> dict[str, Row]:
        """Every variant's behaviour is marked by the same rules: those of its section, unchanged."""
        agent, test, rules = (
            self.trained(run).model,
            cropped_photos(run).test,
            getattr(run.profile, self.section),
        )
        rollout = play(agent, photos_of(test), overridden(rules, self.changes), self.policy)
        return {
            "crops": score_crops(rollout.boxes, test),
            "behaviour": describe_episodes(
                rollout, agent, self.scorer or self.scoring(run).score, test, rules.reward
            ),
        }


FORECAST_AGENT = AgentArm(scoring=by_the_forecast, section="forecast_agent", stage="forecast_agent")
