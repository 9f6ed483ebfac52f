"""Scoring crops against the known best ones, and describing episodes."""

from collections.abc import Sequence

from torch import Tensor

from cropcap.cropping.agent import Agent
from cropcap.cropping.boxes import displacement, iou
from cropcap.cropping.environment import badly_shaped
from cropcap.cropping.episodes import Rollout, judge
from cropcap.cropping.scorer import Score
from cropcap.data.examples import Cropped, aspects_of, photos_of, true_boxes
from cropcap.experiments.measures import Measure
from cropcap.settings import RewardSettings


def score_crops(boxes: Tensor, examples: Sequence[Cropped]) -> dict[str, Measure]:
    truth = true_boxes(examples)
    overlap = iou(boxes.expand_as(truth), truth)
    return {
        "IoU": Measure(overlap),
        "Displacement": Measure(displacement(boxes, truth)),
        "Share with IoU ≥ 0.75": Measure(overlap >= 0.75),
    }


def describe_episodes(
    rollout: Rollout, agent: Agent, score: Score, examples: Sequence[Cropped], reward: RewardSettings
) -> dict[str, Measure]:
    photos = photos_of(examples)
    scores, rewards = judge(rollout, agent, score, photos, reward)
    return {
        "Steps": Measure(rollout.steps),
        "Score gained": Measure(scores[:, -1] - scores[:, 0]),
        "Reward": Measure(rewards.sum(1)),
        "Looped": Measure(rollout.looped),
        "Farmed": Measure(rollout.farmed(scores)),
        "Hit the step cap": Measure(rollout.active[:, -1]),
        "Badly shaped": Measure(badly_shaped(rollout.boxes, aspects_of(examples), reward)),
    }
