"""The feedback studies: their arms, and the claims that they test. The feedback on captions is simulated."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from cropcap.experiments.captioning.arms import COMMONEST
from cropcap.experiments.captioning.stages import trained_captioner
from cropcap.experiments.claims import Claim
from cropcap.experiments.comparisons import Arm, Study
from cropcap.experiments.feedback import fbn_scores, planted, scst_arms, twenty_corrections
from cropcap.experiments.feedback.fbn_arms import CROWD, SEEN, by_network, by_rule
from cropcap.experiments.feedback.matcher_stages import directly_taught, lstm_on_everything, trained_matcher
from cropcap.experiments.feedback.scst_arms import REMAINING, WRONG_OBJECTS, ScstArm, after_training
from cropcap.experiments.feedback.stages import trained_network
from cropcap.runs import Run, Trained

MAJORITY, FBN, ON_EVERYTHING = (
    "Majority class",
    "The paper's LSTM, on templates",
    "The paper's LSTM, also on people's text",
)
NO_TYPE, NO_TEXT = "The same, without the mistake type", "The same, without the feedback text"
NETWORKS: dict[str, Callable[[Run], Trained[Any]]] = {
    FBN: trained_network,
    NO_TYPE: partial(trained_network, stage="fbn_without_mistake_type", changes=["use_mistake_type=false"]),
    NO_TEXT: partial(trained_network, stage="fbn_without_feedback", changes=["use_feedback=false"]),
}
_accuracy = partial(
    Claim,
    table=SEEN,
    metric="Accuracy",
    method=FBN,
    baseline=MAJORITY,
    scope="simulated feedback on held-out photos",
)
READING = Study(
    "Reading feedback",
    {
        MAJORITY: by_rule(fbn_scores.majority_class),
        "Word overlap": by_rule(fbn_scores.word_overlap),
        **{name: by_network(network) for name, network in NETWORKS.items()},
    },
    [
        _accuracy(
            "fbn-accuracy",
            "The FBN reaches its published accuracy on people's feedback",
            against=74.7,
            paper="74.7 (recalled)",
            untestable="the paper's feedback is not public, and no other data set can stand in for it",
        ),
        _accuracy(
            "fbn-mistake-type",
            "Knowing the mistake type makes the FBN more accurate",
            against=NO_TYPE,
            paper="74.7 against 73.3 (recalled)",
        ),
        _accuracy(
            "fbn-reads-feedback",
            "The FBN uses the feedback sentence to judge each phrase",
            against=NO_TEXT,
            kind="check",
        ),
        _accuracy(
            "fbn-reads-people",
            "The FBN that gives the reward reads people's sentences better than a word-overlap rule",
            table=CROWD,
            against="Word overlap",
            kind="check",
            scope="e-SNLI-VE explanations, model-labelled",
        ),
    ],
    baseline=MAJORITY,
)

BEFORE, LIKELIHOOD, RL, FEEDBACK = (
    "Before these updates",
    "Likelihood alone",
    "RL without feedback",
    "RL with feedback",
)
SHUFFLED = "RL with other photos' feedback"
ARMS = {
    LIKELIHOOD: ScstArm(by_likelihood=True, stage="likelihood"),
    "Likelihood with corrections": ScstArm(
        lessons=scst_arms.captions_and_corrections, by_likelihood=True, stage="likelihood_corrections"
    ),
    RL: ScstArm(),
    FEEDBACK: ScstArm(network=trained_network, stage="rl_feedback"),
    "RL on one caption a photo": ScstArm(lessons=scst_arms.one_caption, stage="rl_one_caption"),
    "RL on corrections alone": ScstArm(lessons=scst_arms.corrections, stage="rl_corrections"),
    "RL on corrections, with feedback": ScstArm(
        lessons=scst_arms.corrections, network=trained_network, stage="rl_corrections_feedback"
    ),
}
_LEARNING: dict[str, Arm] = {
    COMMONEST: scst_arms.commonest_arm,
    BEFORE: after_training(trained_captioner),
    **ARMS,
}
PLANTED = {
    "Before planting": planted.word_rates(trained_captioner),
    "Error planted": planted.word_rates(planted.planted_captioner),
    "Then RL without feedback": planted.word_rates(partial(planted.treated_captioner, feedback=False)),
    "Then RL with feedback": planted.word_rates(partial(planted.treated_captioner, feedback=True)),
}
_bleu = partial(
    Claim,
    table="captions",
    metric="Weighted BLEU",
    baseline=COMMONEST,
    scope="test photos; simulated feedback; greedy captions",
)
_fewer = partial(
    Claim,
    table="mistakes",
    metric=REMAINING,
    method=FEEDBACK,
    baseline=BEFORE,
    kind="check",
    scope="the photos that got simulated feedback; greedy captions",
    lower_is_better=True,
)
LEARNING = Study(
    "Learning from feedback",
    _LEARNING | PLANTED,
    [
        _bleu(
            "feedback-helps",
            "Feedback improves on RL without it",
            method=FEEDBACK,
            against=RL,
            kind="central",
            paper="107.3 against 106.5, on COCO (recalled)",
        ),
        _bleu(
            "feedback-beats-one-caption",
            "A correction with feedback is worth more than one more caption",
            method="RL on corrections, with feedback",
            against="RL on one caption a photo",
            kind="central",
            paper="106.0 against 104.9, on COCO (recalled)",
        ),
        _bleu(
            "rl-beats-likelihood",
            "RL beats likelihood training",
            method=RL,
            against=LIKELIHOOD,
            paper="106.5 against about 104.5, on COCO (recalled)",
        ),
        _bleu(
            "corrections-help-likelihood",
            "Corrected captions improve likelihood training",
            method="Likelihood with corrections",
            against=LIKELIHOOD,
            paper="105.7 against about 104.5, on COCO (recalled)",
        ),
        _bleu(
            "feedback-helps-bleu4",
            "Feedback raises BLEU-4 too",
            metric="BLEU-4",
            method=FEEDBACK,
            against=RL,
            paper="20.5 against 20.3, on COCO (recalled)",
        ),
        _bleu(
            "feedback-adds-to-corrections",
            "Feedback adds to what corrections alone give",
            method="RL on corrections, with feedback",
            against="RL on corrections alone",
            paper="106.0 against 105.5, on COCO (recalled)",
        ),
        _fewer(
            "feedback-fixes",
            "The feedback reward leaves fewer criticised mistakes than RL without it",
            against=RL,
        ),
        _fewer(
            "feedback-is-specific",
            "The feedback reward leaves fewer criticised mistakes than other photos' feedback",
            against=SHUFFLED,
        ),
        _bleu(
            "feedback-fewer-wrong-objects",
            "The feedback reward makes wrong objects rarer on unseen photos",
            metric=WRONG_OBJECTS,
            method=FEEDBACK,
            against=RL,
            kind="check",
            lower_is_better=True,
        ),
    ],
    baseline=RL,
)

NOTEBOOKS = {"05": READING, "06": LEARNING}
STUDIES = {
    "fbn": replace(
        READING,
        arms={
            **READING.arms,
            ON_EVERYTHING: by_network(lstm_on_everything),
            "Matcher, not told the mistake type": by_network(trained_matcher, told_the_type=False),
            "Matcher": by_network(trained_matcher),
        },
    ),
    "feedback": replace(
        LEARNING,
        arms={
            **_LEARNING,
            SHUFFLED: ScstArm(network=trained_network, shuffled=True),
            "RL with feedback, improved FBN": ScstArm(network=trained_matcher),
            "Corrections learned directly, with a KL term": after_training(
                partial(directly_taught, with_fbn=False)
            ),
            "The same, with the improved FBN's reward": after_training(
                partial(directly_taught, with_fbn=True)
            ),
        },
    ),
    "teaching": Study("Teaching the shipped captioner twenty corrections", twenty_corrections.ARMS),
}
