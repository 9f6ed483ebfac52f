"""The A2-RL agent as an arm of an experiment. Whatever an experiment varies is a field of `AgentArm`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

from cropcap.core.errors import CropcapError
from cropcap.core.overrides import overridden
from cropcap.cropping.a2c import train_agent
from cropcap.cropping.agent import Agent
from cropcap.cropping.environment import ACTIONS, Actions
from cropcap.cropping.episodes import Policy, Rewards, play, rewards_of
from cropcap.cropping.scorer import Score
from cropcap.data.examples import photos_of
from cropcap.experiments.comparisons import variant_stage
from cropcap.experiments.cropping import stages
from cropcap.experiments.cropping.evaluation import describe_episodes, score_crops
from cropcap.experiments.cropping.scorings import ScoringOf, by_the_forecast, by_the_vfn
from cropcap.experiments.measures import Row
from cropcap.experiments.sources import cropped_photos
from cropcap.runs import Run, Trained


@dataclass(frozen=True)
class AgentArm:
    """With no arguments, the agent as published."""

    reward: Rewards = rewards_of
    scorer: Score | None = None  # in place of the trained one
    actions: Actions = field(default_factory=lambda: ACTIONS)
    changes: Sequence[str] = ()  # to its settings, such as "gamma=0.9"
    policy: Policy | None = None  # on the test photos, in place of the one that chose its weights
    scoring: ScoringOf = by_the_vfn
    section: str = "agent"  # of the profile, which has its settings
    stage: str = ""  # the checkpoint's name, for the project's own variants

    def __post_init__(self) -> None:
        if self.policy not in (None, *get_args(Policy)):
            raise CropcapError(
                f"policy cannot be {self.policy!r}. Choose from: {', '.join(get_args(Policy))}."
            )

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
        settings = overridden(rules, self.changes)
        rollout = play(agent, photos_of(test), settings, self.policy or settings.policy)
        return {
            "crops": score_crops(rollout.boxes, test),
            "behaviour": describe_episodes(
                rollout, agent, self.scorer or self.scoring(run).score, test, rules.reward
            ),
        }


UNDER_THE_FORECAST = AgentArm(scoring=by_the_forecast)
SHIPPED_A2RL = AgentArm(scoring=by_the_forecast, changes=("policy=greedy",), stage="a2rl_on_forecast")
FORECAST_AGENT = AgentArm(scoring=by_the_forecast, section="forecast_agent", stage="forecast_agent")
