"""The cropping studies: their arms, and the claims that they test."""

from dataclasses import replace
from functools import partial

from cropcap.experiments.claims import Claim
from cropcap.experiments.comparisons import Arm, Study, joined
from cropcap.experiments.cropping import cropper_arms, handmade_croppers, library_croppers, stages
from cropcap.experiments.cropping.agent_arms import FORECAST_AGENT, AgentArm
from cropcap.experiments.cropping.cropper_arms import FORECASTERS, CrossValidated, one_head
from cropcap.experiments.cropping.search_arms import RANKINGS, TRIVIAL_CROPS, WindowSearch
from cropcap.experiments.cropping.timing_arms import timed_agent, timed_search
from cropcap.experiments.sources import cropped_photos

CENTRED, ON_PIXELS, SAMPLED = "Centred box", "VFN windows on pixels", "A2-RL, sampled actions"
WITH_TRUTH, WINDOWS = f"{ON_PIXELS}, true crop among them (unfair)", "VFN windows, the agent's scorer"
NEAR = 0.02  # IoU: as near to a paper's figure counts as reaching it

_iou = partial(Claim, table="crops", metric="IoU", baseline=CENTRED, scope="test photos; a frozen backbone")

SEARCHES: dict[str, Arm] = {
    **TRIVIAL_CROPS,
    ON_PIXELS: WindowSearch(stages.pixel_vfn),
    "VFN windows on the shared map": WindowSearch(stages.map_vfn),
    WITH_TRUTH: WindowSearch(stages.pixel_vfn, with_truth=True),
}
VFN = Study(
    "The View Finding Network",
    RANKINGS | SEARCHES,
    [
        Claim(
            "vfn-ranks",
            "The VFN ranks a finished photo above its crops",
            "ranking",
            "Pair accuracy",
            "VFN",
            "Chance",
            "Chance",
            kind="check",
            scope="held-out finished photos",
        ),
        _iou(
            "vfn-iou",
            f"VFN window search comes within {NEAR} of the IoU that the A2-RL paper reports for it",
            method=ON_PIXELS,
            against=0.6328,
            margin=NEAR,
            paper="0.6328 (recalled)",
        ),
        _iou(
            "vfn-iou-with-truth",
            f"With the true crop as a candidate, the VFN comes within {NEAR} of its own published IoU",
            method=WITH_TRUTH,
            against=0.6842,
            margin=NEAR,
            paper="0.6842 (recalled)",
        ),
    ],
    baseline=CENTRED,
)

ABLATIONS = {  # each takes one part of the agent away
    "without LSTM": ("recurrent=false",),
    "without aspect penalty": ("reward.aspect_penalty=0",),
    "without critic": ("critic=false",),
    "without entropy": ("entropy_weight=0", "early_entropy=0"),
    "wider bounds": ("reward.min_aspect=0.2",),
}
_sampled = partial(AgentArm, policy="sampled")  # as the released model acts
AGENTS: dict[str, AgentArm] = {
    "Random policy": AgentArm(policy="random"),
    "A2-RL": AgentArm(),
    SAMPLED: _sampled(),
    "Sampled, without the LSTM": _sampled(changes=ABLATIONS["without LSTM"], stage="a2rl_without_lstm"),
    "Sampled, without the aspect penalty": _sampled(
        changes=ABLATIONS["without aspect penalty"], stage="a2rl_without_aspect_penalty"
    ),
}
_agent = partial(_iou, method=SAMPLED, scope="test photos; windows read from the shared map; sampled actions")
A2RL = Study(
    "A2-RL as published",
    {**TRIVIAL_CROPS, WINDOWS: WindowSearch(stages.reward_scorer), **AGENTS},
    [
        _agent(
            "a2rl-beats-windows",
            "A2-RL crops better than window search under the same VFN",
            against=WINDOWS,
            kind="central",
            paper="0.6633 against 0.6328 (recalled)",
        ),
        _agent(
            "a2rl-iou",
            f"A2-RL comes within {NEAR} of its published IoU",
            against=0.6633,
            margin=NEAR,
            kind="central",
            paper="0.6633 (recalled)",
        ),
        Claim(
            "a2rl-faster-on-pixels",
            "With a backbone pass per window, A2-RL takes less time than window search",
            "timing",
            "Milliseconds",
            "A2-RL, replayed on pixels",
            ON_PIXELS,
            ON_PIXELS,
            paper="245 against 1,290 (recalled)",
            scope="the map agent's episodes, replayed on pixels",
            lower_is_better=True,
        ),
        _agent("a2rl-lstm", "The LSTM's memory improves the crops", against="Sampled, without the LSTM"),
        _agent(
            "a2rl-aspect-penalty",
            "The aspect-ratio penalty improves the crops",
            against="Sampled, without the aspect penalty",
        ),
        _agent("a2rl-beats-centre", "A2-RL crops better than a centred box", against=CENTRED, kind="check"),
        _agent(
            "a2rl-critic",
            "The critic improves the crops",
            against="Sampled, without the critic",
            kind="check",
        ),
        _agent(
            "a2rl-entropy",
            "The entropy bonus improves the crops",
            against="Sampled, without the entropy bonus",
            kind="check",
        ),
    ],
    baseline=CENTRED,
)
_MORE_AGENTS: dict[str, Arm] = {
    "Sampled, without the critic": _sampled(changes=ABLATIONS["without critic"]),
    "Sampled, without the entropy bonus": _sampled(changes=ABLATIONS["without entropy"]),
    "Sampled, with a lower bound of 0.2": _sampled(changes=ABLATIONS["wider bounds"]),
    ON_PIXELS: joined(SEARCHES[ON_PIXELS], timed_search),
    "A2-RL, replayed on pixels": timed_agent,
}

_WHOLE, _SIGN = (
    "with every part",
    ("reward.signal=sign", "reward.scale=1", "reward.step_cost=0.001", "gamma=0.99"),
)
_UNDER_THE_FORECAST = {
    name: replace(FORECAST_AGENT, changes=("reward.aspect_penalty=5", *changes), stage="")
    for name, changes in {_WHOLE: (), **ABLATIONS, "with the sign reward": _SIGN}.items()
}

NOTEBOOKS = {"01": VFN, "02": A2RL}
STUDIES = {
    "vfn": VFN,
    "a2rl": replace(A2RL, arms={**A2RL.arms, **_MORE_AGENTS}),
    "ablations": Study(
        "The agent's parts, under the forecaster",
        {**TRIVIAL_CROPS, **_UNDER_THE_FORECAST},
        [
            _iou(
                f"forecast-agent-{name.replace(' ', '-').lower()}",
                f"Under the forecaster, the whole agent crops better than the variant '{name}'",
                method=_WHOLE,
                against=name,
                kind="check",
            )
            for name in _UNDER_THE_FORECAST
            if name != _WHOLE
        ],
        baseline=_WHOLE,
    ),
    "folds": Study(
        "Choosing the shipped cropper by cross-validation",
        {
            **cropper_arms.trivial_arms(cropper_arms.fold_by_fold),
            "Fast forecaster": CrossValidated("fast", lambda run: run.profile.fast),
            "One head, without the votes": CrossValidated(
                "no_votes", partial(one_head, vote_weight=0.0, interest_weight=0.0)
            ),
            "One head": CrossValidated("one_head", one_head),
            "Forecaster": CrossValidated("forecast", lambda run: run.profile.forecast),
            "Agent on the forecast": CrossValidated("forecast", lambda run: run.profile.forecast, True),
        },
        seeds=1,
        baseline=CENTRED,
    ),
    "croppers": Study(
        "Every cropper on the test photos",
        {
            **cropper_arms.trivial_arms(lambda run: cropped_photos(run).test),
            "Attention-based": cropper_arms.handmade(handmade_croppers.attention_based),
            "Change-based": cropper_arms.handmade(handmade_croppers.change_based),
            "smartcrop": cropper_arms.library(library_croppers.smartcrop_box),
            "libvips attention": cropper_arms.library(library_croppers.libvips_box),
            "VFN search": cropper_arms.opened("vfn", stages.map_vfn),
            "A2-RL": cropper_arms.opened("a2rl", AgentArm().trained),
            **FORECASTERS,
            "Agent on the forecast": joined(FORECAST_AGENT, FORECASTERS["Agent on the forecast"]),
        },
        baseline=CENTRED,
    ),
}
