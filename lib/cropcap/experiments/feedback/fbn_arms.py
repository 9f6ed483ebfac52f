"""Ways of reading feedback as arms, each scored on every set of held-out sentences that the run has."""

from collections.abc import Callable, Sequence
from typing import Any

from cropcap.experiments.comparisons import Arm
from cropcap.experiments.feedback.fbn_scores import score
from cropcap.experiments.feedback.matcher_stages import crowd_examples
from cropcap.experiments.feedback.stages import labelled_phrases
from cropcap.experiments.measures import Row
from cropcap.feedback.fbn_training import Labelled, predict
from cropcap.runs import Run, Trained

SEEN, UNSEEN, CROWD = "wordings seen in training", "new wordings", "people's sentences"
SAMPLED = "sampled captions"


def by_rule(rule: Callable[[Sequence[Labelled]], list[list[int]]]) -> Arm:
    return lambda run: _scored(run, rule)


def by_network(network: Callable[[Run], Trained[Any]]) -> Arm:
    return lambda run: _scored(run, lambda examples: predict(network(run).model, examples))


def _scored(run: Run, classes_of: Callable[[Sequence[Labelled]], list[list[int]]]) -> dict[str, Row]:
    simulated = labelled_phrases(run)
    tests = {
        SEEN: simulated["test"],
        SAMPLED: simulated["test, carried over"],
        UNSEEN: simulated["test, new wordings"],
        CROWD: crowd_examples(run).get("test"),
    }
    return {title: score(classes_of(test), test) for title, test in tests.items() if test}
