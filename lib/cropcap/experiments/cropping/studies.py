"""The cropping studies: their arms, and the claims that they test."""

from dataclasses import replace
from functools import partial

from cropcap.experiments.claims import Claim
from cropcap.experiments.comparisons import Arm, Study, joined
from cropcap.experiments.cropping import (
    cropper_arms,
    handmade_croppers,
    library_croppers,
    stages,
    subject_arms,
)
from cropcap.experiments.cropping.agent_arms import FORECAST_AGENT, SHIPPED_A2RL, UNDER_THE_FORECAST, AgentArm
from cropcap.experiments.cropping.cropper_arms import FORECASTERS, CrossValidated, one_head
from cropcap.experiments.cropping.scorings import (
    by_the_distilled_vfn,
    by_the_forecast,
    by_the_peoples_vfn,
    by_the_pixel_vfn,
    by_the_vfn,
)
from cropcap.experiments.cropping.search_arms import (
    RANKINGS,
    TRIVIAL_CROPS,
    FirstStep,
    WindowSearch,
    any_largest_window,
)
from cropcap.experiments.cropping.timing_arms import timed_agent, timed_search
from cropcap.experiments.sources import cropped_photos

WHOLE, CENTRED, ON_PIXELS = "Whole photo", "Centred box", "VFN windows on pixels"
WITH_TRUTH = f"{ON_PIXELS}, true crop among them (unfair)"
PUBLISHED, FORECAST = "VFN: A2-RL", "Forecast: A2-RL"
NEAR = 0.02  # IoU: as near to a paper's figure counts as reaching it

_iou = partial(Claim, table="crops", metric="IoU", baseline=CENTRED, scope="test photos; a frozen backbone")

SEARCHES: dict[str, Arm] = {
    **TRIVIAL_CROPS,
    "Any of the largest windows": any_largest_window,
    ON_PIXELS: WindowSearch(by_the_pixel_vfn),
    "VFN windows on the shared map": WindowSearch(by_the_distilled_vfn),
    WITH_TRUTH: WindowSearch(by_the_pixel_vfn, with_truth=True),
}
FIRST_STEPS: dict[str, Arm] = {
    "IoU with the known crop": FirstStep(None),
    "Pixel VFN": FirstStep(by_the_pixel_vfn),
    "Distilled VFN": FirstStep(by_the_distilled_vfn),
}
VFN = Study(
    "The View Finding Network",
    RANKINGS | SEARCHES | FIRST_STEPS,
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

# Under the published VFN the agent does not move, so its parts are taken away where that can show.
ABLATIONS = {
    f"{FORECAST}, {name}": replace(UNDER_THE_FORECAST, changes=changes)
    for name, changes in {
        "no LSTM": ("recurrent=false",),
        "no aspect penalty": ("reward.aspect_penalty=0",),
        "no critic": ("critic=false",),
        "no entropy bonus": ("entropy_weight=0", "early_entropy=0"),
    }.items()
}
_ablation = partial(_iou, method=FORECAST, scope="test photos; rewarded by the forecast, not the VFN")
PARTS = [
    _ablation("a2rl-lstm", "The LSTM's memory improves the crops", against=f"{FORECAST}, no LSTM"),
    _ablation(
        "a2rl-aspect-penalty",
        "The aspect-ratio penalty improves the crops",
        against=f"{FORECAST}, no aspect penalty",
    ),
    _ablation("a2rl-critic", "The critic improves the crops", against=f"{FORECAST}, no critic", kind="check"),
    _ablation(
        "a2rl-entropy",
        "The entropy bonus improves the crops",
        against=f"{FORECAST}, no entropy bonus",
        kind="check",
    ),
]

_published = partial(_iou, method=PUBLISHED, scope="test photos; one VFN for the agent and the search")
A2RL_CLAIMS = [
    _published(
        "a2rl-beats-windows",
        "A2-RL crops better than window search under the same VFN",
        against="VFN: window search",
        baseline=WHOLE,
        kind="central",
        paper="0.6633 against 0.6328 (recalled)",
        scope="test photos; one VFN on both sides. On FCDB the agent wins by hardly moving",
    ),
    _published(
        "a2rl-beats-whole",
        "Rewarded by the VFN, A2-RL improves on the uncropped photo",
        against=WHOLE,
        kind="central",
        paper="0.6633 against 0.636 (recalled)",
    ),
    _published(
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
        FORECAST,
        "VFN: window search",
        "VFN: window search",
        paper="245 against 1,290 (recalled)",
        scope="the episodes of the agent that the forecast rewards, replayed on pixels",
        lower_is_better=True,
    ),
    _published("a2rl-beats-centre", "A2-RL crops better than a centred box", against=CENTRED, kind="check"),
    _ablation(
        "a2rl-forecast-beats-centre",
        "Rewarded by the forecast, the published agent crops better than a centred box",
        against=CENTRED,
        kind="check",
    ),
    _ablation(
        "a2rl-forecast-beats-windows",
        "Rewarded by the forecast, the published agent crops better than window search under it",
        against="Forecast: window search",
        kind="check",
    ),
]
_ON_PIXELS = ("reward.scale=2", "train.batch=32")  # a VFN's scores span more than the forecast's
_improved = partial(AgentArm, section="forecast_agent", changes=_ON_PIXELS)
CROSS: dict[str, Arm] = {
    **TRIVIAL_CROPS,
    "Random policy": replace(UNDER_THE_FORECAST, policy="random"),
    "VFN: window search": WindowSearch(by_the_vfn),
    PUBLISHED: AgentArm(),
    "VFN: improved agent": _improved(),
    "People's VFN: window search": WindowSearch(by_the_peoples_vfn),
    "People's VFN: A2-RL": AgentArm(scoring=by_the_peoples_vfn),
    "People's VFN: improved agent": _improved(scoring=by_the_peoples_vfn),
    "Forecast: window search": WindowSearch(by_the_forecast),
    FORECAST: UNDER_THE_FORECAST,
    f"{FORECAST}, greedy": SHIPPED_A2RL,
    "Forecast: improved agent": FORECAST_AGENT,
}
_FOR_THE_STUDY: dict[str, Arm] = {
    "VFN: window search": joined(CROSS["VFN: window search"], timed_search),
    FORECAST: joined(UNDER_THE_FORECAST, timed_agent),
    **FIRST_STEPS,
    "People's VFN": FirstStep(by_the_peoples_vfn),
    "Forecast": FirstStep(by_the_forecast),
}
_FAIR_CHANCES: dict[str, Arm] = {
    PUBLISHED: AgentArm(),
    "Half the starts random": AgentArm(changes=("random_starts=0.5",)),
    "Five times the updates": lambda run: AgentArm(
        changes=(f"train.steps={5 * run.profile.agent.train.steps}",)
    )(run),
    "A smoother scorer: the distilled VFN": AgentArm(scoring=by_the_distilled_vfn),
}
_SLOW = (
    "VFN: improved agent",
    "People's VFN: window search",
    "People's VFN: A2-RL",
    "People's VFN: improved agent",
    "Forecast: improved agent",
)
A2RL = Study(
    "A2-RL",
    {name: arm for name, arm in CROSS.items() if name not in _SLOW},
    A2RL_CLAIMS,
    baseline=CENTRED,
)

NOTEBOOKS = {"01": VFN, "02": A2RL}
STUDIES = {
    "vfn": VFN,
    "a2rl": Study(
        "A2-RL: three scorers, three searchers", CROSS | _FOR_THE_STUDY, A2RL_CLAIMS, baseline=CENTRED
    ),
    "chances": Study(
        "More chances for A2-RL under the VFN", TRIVIAL_CROPS | _FAIR_CHANCES, seeds=1, baseline=WHOLE
    ),
    "ablations": Study(
        "A2-RL's parts, under the forecast",
        {**TRIVIAL_CROPS, FORECAST: UNDER_THE_FORECAST, **ABLATIONS},
        PARTS,
        baseline=FORECAST,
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
            "A2-RL on the forecast": cropper_arms.opened("a2rl", SHIPPED_A2RL.trained),
            **FORECASTERS,
            "Agent on the forecast": joined(FORECAST_AGENT, FORECASTERS["Agent on the forecast"]),
        },
        baseline=CENTRED,
    ),
    "subjects": Study(
        "Keeping subjects and faces, and doubting the right crops",
        {
            CENTRED: subject_arms.centred,
            "Fast forecaster": subject_arms.cropper("fast", with_finder=False),
            "Fast forecaster and finder": subject_arms.cropper("fast", with_finder=True),
            "Forecaster": subject_arms.cropper("forecast", with_finder=False),
            "Forecaster and finder": subject_arms.cropper("forecast", with_finder=True),
        },
        seeds=1,
        baseline="Forecaster",
    ),
}
