"""The feedback studies: their arms, and the claims that they test. The feedback on captions is simulated."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from cropcap.experiments.captioning.arms import COMMONEST
from cropcap.experiments.claims import Claim
from cropcap.experiments.comparisons import Arm, Study, joined
from cropcap.experiments.feedback import carrying_over, correcting, fbn_scores, planted, scst_arms
from cropcap.experiments.feedback.fbn_arms import CROWD, SAMPLED, SEEN, by_network, by_rule
from cropcap.experiments.feedback.matcher_stages import directly_taught
from cropcap.experiments.feedback.scst_arms import (
    REMAINING,
    WRONG_OBJECTS,
    ScstArm,
    after_training,
    starting_captioner,
)
from cropcap.experiments.feedback.stages import trained_network
from cropcap.feedback.fbn_training import predict
from cropcap.loading.feedback_networks import open_matcher
from cropcap.runs import Run, Trained

MAJORITY, FBN = "Majority class", "The paper's LSTM, on templates"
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
            "fbn-reads-samples",
            "On sampled captions, where it gives the reward, the FBN beats a word-overlap rule",
            table=SAMPLED,
            metric="Macro-F1",
            against="Word overlap",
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
_SHARED = "simulated feedback; greedy captions; the seeds share one first captioner and FBN"
_bleu = partial(
    Claim,
    table="captions",
    metric="Weighted BLEU",
    baseline=COMMONEST,
    scope=f"test photos; {_SHARED}",
)
LEARNING = Study(
    "Learning from feedback",
    {COMMONEST: scst_arms.commonest_arm, BEFORE: after_training(starting_captioner), **ARMS},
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

SHUFFLED, PUBLISHED = "RL with other photos' feedback", "RL with feedback, the paper's settings"
DIRECT = "Corrections learned directly"
_focused = partial(ScstArm, focused=True)
FOCUSED = {
    RL: _focused(stage="focused_rl"),
    FEEDBACK: _focused(network=trained_network, stage="focused_rl_feedback"),
    SHUFFLED: _focused(
        network=trained_network, records=scst_arms.shuffled_records, stage="focused_rl_shuffled"
    ),
}
PAPERS_SETTINGS = (
    *("train.lr=1e-6", "train.batch=50", "train.cosine=false", "anneal_steps=10"),
    *("feedback_weight=0.3", "samples=1", "kl_weight=0"),
)
CURED, UNCURED = "Then RL with feedback", "Then RL without feedback"
PLANTED = {
    "Before planting": planted.word_rates(starting_captioner),
    "Error planted": planted.word_rates(planted.planted_captioner),
    UNCURED: planted.word_rates(partial(planted.treated_captioner, feedback=False)),
    CURED: planted.word_rates(partial(planted.treated_captioner, feedback=True)),
}
_fewer = partial(
    Claim,
    table="focused mistakes",
    metric=REMAINING,
    method=FEEDBACK,
    baseline=BEFORE,
    kind="check",
    scope=f"the criticised photos that were trained on; {_SHARED}",
    lower_is_better=True,
)
FIXING = Study(
    "Fixing the mistakes that were criticised",
    {BEFORE: after_training(starting_captioner, focused=True), **FOCUSED, **PLANTED},
    [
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
            "feedback-holds",
            "Fixing them costs other photos under 0.01 CIDEr-D, against RL without feedback",
            table="focused captions",
            metric="CIDEr-D",
            method=FEEDBACK,
            against=RL,
            baseline=BEFORE,
            kind="check",
            margin=0.01,
        ),
        _bleu(
            "feedback-cures",
            "The feedback reward removes a planted error from unseen photos",
            table="planted",
            metric="Says the right word",
            method=CURED,
            against=UNCURED,
            baseline="Error planted",
            kind="check",
        ),
    ],
    seeds=5,
    baseline=RL,
)

EFFORTS = (50, 100)  # sentences that a person writes
ONE_CAPTION = "One caption a photo"
SPENT_ON = {
    way: {0: ONE_CAPTION} | {n: f"{n} {way}" for n in EFFORTS}
    for way in ("sentences of feedback", "more captions")
}
_scarce = partial(_focused, lessons=scst_arms.one_caption)
_EFFORT: dict[str, Arm] = {
    BEFORE: FIXING.arms[BEFORE],
    ONE_CAPTION: _scarce(),
    **{f"{n} more captions": _scarce(lessons=partial(scst_arms.one_caption, second=n)) for n in EFFORTS},
    **{
        f"{n} sentences of feedback": _scarce(
            network=trained_network, records=partial(scst_arms.first_corrections, count=n)
        )
        for n in EFFORTS
    },
}
EFFORT = Study(
    "A sentence of feedback against one more caption",
    _EFFORT,
    [
        _fewer(
            "feedback-beats-captions",
            "Where references are scarce, feedback fixes more mistakes than as many new captions",
            method=f"{EFFORTS[-1]} sentences of feedback",
            against=f"{EFFORTS[-1]} more captions",
        )
    ],
    seeds=1,
    baseline=ONE_CAPTION,
)


NOTEBOOKS = {
    "05": READING,
    "06": replace(
        LEARNING,
        arms={
            name: joined(*(study.arms[name] for study in (LEARNING, FIXING) if name in study.arms))
            for name in (*LEARNING.arms, *FIXING.arms)
        },
        claims=[*LEARNING.claims, *FIXING.claims],
    ),
}
STUDIES = {
    "fbn": replace(
        READING,
        arms={
            **{name: arm for name, arm in READING.arms.items() if name not in (NO_TYPE, NO_TEXT)},
            "The shipped matcher": by_rule(lambda examples: predict(open_matcher(), examples)),
        },
        claims=[claim for claim in READING.claims if claim.against not in (NO_TYPE, NO_TEXT)],
        seeds=1,
    ),
    "feedback": LEARNING,
    "fixing": replace(
        FIXING,
        arms={
            **FIXING.arms,
            PUBLISHED: _focused(network=trained_network, changes=PAPERS_SETTINGS),
            DIRECT: after_training(directly_taught, focused=True),
        },
    ),
    "effort": EFFORT,
    "teaching": Study("Five corrections of one kind, and other photos", carrying_over.ARMS),
    "correcting": Study("Correcting a caption from one sentence", correcting.ARMS, seeds=1),
}
