"""Every cropping method behind one interface: look at photos, then say which boxes are best."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from cropcap.cropping.agent import Agent
from cropcap.cropping.boxes import area, iou
from cropcap.cropping.episodes import whole_episodes
from cropcap.cropping.forecast import Forecaster
from cropcap.cropping.scorer import Score, Scorer
from cropcap.cropping.search import SMALLEST, BoxScore, best_boxes, largest_sides, unlike
from cropcap.cropping.subjects import AS_A_PORTRAIT, SubjectFinder, Whereabouts
from cropcap.settings import AgentSettings, BackboneSpec

TIE_BREAK = 0.05  # of the score, among boxes about equally like an agent's own
# What a crop's score loses for surely cutting the subject, and a face. A person who is free to choose often
# cuts into the subject, so more is added by the square of the share of the photo that the shape rules out.
COSTS, FORCED_COSTS = (0.03, 0.1), (3.0, 9.0)
RESCUE = 10.0  # what an alternative loses, for cutting what the crops before it have cut


class Opinion(NamedTuple):
    """What a method thinks of a batch of photos."""

    score: BoxScore
    proposal: Tensor | None = None  # [B, 4]: an agent's own crop, which stands in place of a search
    whereabouts: Whereabouts | None = None

    def crops(
        self,
        aspects: Tensor,
        ratios: Tensor | None = None,
        top: int = 1,
        smallest: Tensor | float = SMALLEST,
        hold: Tensor | None = None,
    ) -> Tensor:
        """[B, top, 4], best first. With `ratios` [B] an agent gives the box of that shape nearest its own."""

        largest = largest_sides(aspects if ratios is None else ratios, aspects)
        own_score = self.score_within(largest)

        def guide(boxes: Tensor) -> Tensor:
            if self.proposal is None:
                return own_score(boxes)
            return iou(boxes, self.proposal[:, None]) + TIE_BREAK * self.score(boxes)

        found = [self.proposal] if self.proposal is not None and ratios is None and hold is None else []
        hints = self.whereabouts.likeliest() if self.whereabouts else None
        while len(found) < top:
            score = self._second_thoughts(guide, torch.stack(found, 1)) if found else guide
            found.append(best_boxes(score, largest, ratios is None, smallest, hold, hints))
        return torch.stack(found, 1)

    def score_within(self, largest: Tensor) -> BoxScore:
        """For crops no larger than `largest` [B, 2]. Subjects count, except in an agent's own crop."""
        if (found := self.whereabouts) is None or self.proposal is not None:
            return self.score
        forced = (1 - largest.prod(-1)).square()
        costs = torch.stack(
            [cost + more * forced for cost, more in zip(COSTS, FORCED_COSTS, strict=True)], -1
        )
        costs[:, 0] *= found.presence()[:, 0]  # or a landscape is framed around a rock that may be a cow
        return lambda boxes: self.score(boxes) - (found.chance_of_cutting(boxes) * costs[:, None]).sum(-1)

    def _second_thoughts(self, score: BoxScore, taken: Tensor) -> BoxScore:
        """An alternative is for when the others are wrong, so it should hold what they may have cut."""
        if self.whereabouts is None or self.proposal is not None:
            return unlike(score, taken)
        missed = self.whereabouts.missed_by(taken)
        return unlike(lambda boxes: score(boxes) - RESCUE * missed.chance_of_cutting(boxes).sum(-1), taken)

    def doubt(self, boxes: Tensor) -> Tensor:
        """boxes [B, K, 4] -> [B, K] in 0..1. With no word of the subject, it is the share cut away."""
        if self.whereabouts is None:
            return 1 - area(boxes)
        spared = (1 - self.whereabouts.chance_of_cutting(boxes, AS_A_PORTRAIT)).prod(-1)
        whole = 1 - self.whereabouts.chance_of_cutting(boxes)[..., 0] / 3
        return 1 - spared * whole * self.score(boxes).clamp(0, 1)  # a forecast's score is about an IoU

    def centres(self) -> list[list[float]] | None:
        """Of each photo's face if it is likely to have one, and else of its subject."""
        if self.whereabouts is None:
            return None
        subject, face = self.whereabouts.likeliest().unflatten(-1, (2, 2)).mean(-2).unbind(1)
        has_face = self.whereabouts.presence()[:, 1:] > 0.5
        return torch.where(has_face, face, subject).tolist()


@dataclass(frozen=True)
class Player:
    """An agent with all that it takes to play an episode and to reward it."""

    agent: Agent
    score: Score
    settings: AgentSettings


@dataclass(frozen=True)
class Method:
    backbone: BackboneSpec
    consider: Callable[[Tensor, Tensor], Opinion]  # the backbone's maps [B, H, W, C] and aspects [B]
    player: Player | None = None


def by_forecast(forecaster: Forecaster) -> Method:
    return Method(
        forecaster.settings.backbone, lambda maps, aspects: Opinion(forecaster(maps, aspects).score)
    )


def minding_subjects(method: Method, finder: SubjectFinder) -> Method:
    def consider(maps: Tensor, aspects: Tensor) -> Opinion:
        return method.consider(maps, aspects)._replace(whereabouts=finder(maps))

    return replace(method, consider=consider)


def by_vfn(scorer: Scorer, backbone: BackboneSpec) -> Method:
    def consider(maps: Tensor, aspects: Tensor) -> Opinion:
        prepared = scorer.reader.prepare(maps)
        return Opinion(lambda boxes: scorer.head(scorer.reader(prepared, boxes)))

    return Method(backbone, consider)


def by_agent(player: Player, backbone: BackboneSpec, forecaster: Forecaster | None = None) -> Method:
    """The agent observes the forecast if there is a forecaster, and the map itself if not."""

    def consider(maps: Tensor, aspects: Tensor) -> Opinion:
        views = forecaster(maps, aspects).packed() if forecaster else maps
        episodes = whole_episodes(player.agent, views, player.settings.max_steps)
        return Opinion(lambda boxes: player.score(views, boxes), episodes.boxes)

    return Method(backbone, consider, player)
