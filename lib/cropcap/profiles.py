"""The four sizes of the workbook."""

from collections.abc import Iterable
from dataclasses import replace

from cropcap.core.errors import CropcapError
from cropcap.core.overrides import overridden
from cropcap.settings import (
    AgentSettings,
    BackboneSpec,
    CaptionerSettings,
    DataSettings,
    DistilSettings,
    EditorSettings,
    FbnSettings,
    FocusSettings,
    ForecastSettings,
    MatcherSettings,
    PlantedSettings,
    Profile,
    ReviewSettings,
    RewardSettings,
    Schedule,
    ScstSettings,
    SubjectSettings,
    TeachSettings,
    VfnSettings,
)

_FEW = Schedule(steps=6, batch=4, lr=1e-3, checks=2)
_ONE = Schedule(steps=1, batch=2, lr=1e-3, checks=1)
_RESNET = "resnet18.a1_in1k"
_DINO = "vit_small_patch14_dinov2.lvd142m"

# The improved cropper, as shipped. `cropcap train` makes it; the chain does not.
_FORECAST = ForecastSettings(
    BackboneSpec(_DINO, 224, taps=3, tap_spacing=3), Schedule(600, 160, 3e-3, weight_decay=0.1, checks=2)
)
_FAST = ForecastSettings(
    BackboneSpec("mobilenetv3_small_100.lamb_in1k", 128, taps=2),
    Schedule(600, 64, 3e-3, weight_decay=0.1, checks=2),
    heads=2,
    guesses=6,
    components=96,
    interest_weight=0.4,
)
_FORECAST_AGENT = AgentSettings(
    Schedule(600, 128, 3e-3),
    features=64,
    width=64,
    reward=RewardSettings("difference", scale=40, step_cost=0.004, aspect_penalty=0.0),
    gamma=0.7,
    entropy_weight=0.01,
    early_entropy=0.1,
    value_weight=0.5,
    unroll=5,
    max_steps=20,
)
# The improved captioner and feedback network, likewise.
_CAPTIONER = CaptionerSettings(
    BackboneSpec("clip", 224),
    Schedule(1700, 128, 2e-3, weight_decay=0.05, checks=4),
    grid=3,
    width=384,
    dropout=0.1,
    min_count=4,
)
_CIDER_SCST = ScstSettings(
    Schedule(300, 32, 1e-4, checks=2), anneal_steps=0, metric="cider", samples=5, baseline="mean"
)
_MATCHER = MatcherSettings(Schedule(1200, 96, 3e-3, weight_decay=0.05, checks=4))
_EDITOR = EditorSettings(Schedule(240, 16, 2e-3, checks=1), Schedule(300, 16, 1e-3, checks=3))
TEACH = TeachSettings(Schedule(160, 32, 2e-4, checks=1))
_ON_ALL_PHOTOS = ScstSettings(
    Schedule(120, 32, 3e-4, checks=2),
    anneal_steps=4,
    feedback_weight=2.0,
    samples=3,
    kl_weight=0.3,
    held=8,
)


def _focused(schedule: Schedule) -> ScstSettings:
    """Several samples a photo, and feedback that is louder than the sentence reward's noise."""
    return ScstSettings(schedule, anneal_steps=0, feedback_weight=3.0, samples=8, kl_weight=1.5, held=12)


_TINY_CAPTIONER = CaptionerSettings(
    BackboneSpec("tiny", 48), _FEW, grid=3, width=16, min_count=1, max_phrases=5
)
_DEMO_CAPTIONER = CaptionerSettings(
    BackboneSpec(_RESNET, 160, layer=-2),
    Schedule(1000, 12, 4e-3, checks=4),
    grid=5,
    width=96,
    dropout=0.1,
    max_phrases=5,
    max_words=5,
)
_TINY_FORECAST = ForecastSettings(BackboneSpec("tiny", 48), _FEW, heads=2, guesses=4, components=8)

SMOKE = Profile(
    name="smoke",
    data=DataSettings("scenes", scenes=40),
    vfn=VfnSettings(BackboneSpec("tiny", 24), _FEW, width=16),
    distil=DistilSettings(BackboneSpec("tiny", 48), _FEW, windows=4, width=16),
    agent=AgentSettings(_FEW, features=16, width=16, max_steps=12),
    forecast=_TINY_FORECAST,
    fast=_TINY_FORECAST,
    subjects=SubjectSettings(_FEW, components=8, width=16, blocks=1),
    forecast_agent=replace(_FORECAST_AGENT, train=_FEW),
    captioner=_TINY_CAPTIONER,
    fbn=FbnSettings(_FEW, width=16),
    scst=ScstSettings(_FEW, anneal_steps=1),
    focus=FocusSettings(4, _focused(_FEW)),
    planted=PlantedSettings("red", "blue", _FEW, _FEW),
    improved_captioner=_TINY_CAPTIONER,
    improved_scst=replace(_CIDER_SCST, train=_FEW),
    matcher=MatcherSettings(_FEW, width=16),
    teach=TeachSettings(_FEW, rehearsed=16, held=4),
    editor=EditorSettings(_ONE, _ONE, tested=3),
    reviews=ReviewSettings(borrowed=10, borrowed_held_out=1),
)

DEMO = Profile(
    name="demo",
    data=DataSettings("scenes", scenes=1000),
    vfn=VfnSettings(BackboneSpec(_RESNET, 48, layer=-2), Schedule(100, 16, 1e-3), bins=3, width=64),
    distil=DistilSettings(
        BackboneSpec(_RESNET, 160, layer=-2), Schedule(400, 32, 3e-3), windows=16, width=128
    ),
    # A short horizon and dearer steps make the sign reward's loops unprofitable, so that every seed learns.
    agent=AgentSettings(
        Schedule(400, 96, 2e-3),
        features=96,
        width=96,
        reward=RewardSettings(step_cost=0.01),
        gamma=0.7,
        early_entropy=0.2,
    ),
    forecast=replace(_FAST, backbone=BackboneSpec(_RESNET, 160, layer=-2)),
    fast=_FAST,
    forecast_agent=replace(_FORECAST_AGENT, train=Schedule(300, 96, 3e-3)),
    # From 75 scenes it does not learn every shape and count, which leaves the teacher something to correct.
    captioner=replace(_DEMO_CAPTIONER, train=Schedule(300, 12, 4e-3, checks=3), feedback_share=0.9),
    fbn=FbnSettings(Schedule(1800, 96, 1e-2, weight_decay=0.15, checks=6), width=48, dropout=0.0),
    scst=replace(_ON_ALL_PHOTOS, train=Schedule(60, 24, 1e-3, checks=1)),
    focus=FocusSettings(48, _focused(Schedule(60, 12, 1.5e-3, checks=1))),
    planted=PlantedSettings(
        "red", "blue", Schedule(80, 32, 1e-3, checks=1), Schedule(60, 12, 1e-3, checks=1), share=0.8
    ),
    improved_captioner=_DEMO_CAPTIONER,
    improved_scst=replace(_CIDER_SCST, train=Schedule(60, 16, 2e-4, checks=2)),
    matcher=MatcherSettings(Schedule(300, 64, 3e-3, checks=1)),
    teach=TeachSettings(Schedule(120, 32, 3e-3, checks=1), rehearsed=512, held=32, kl_weight=20.0),
    editor=_EDITOR,
    reviews=ReviewSettings(borrowed_held_out=1),
)

LAPTOP = Profile(
    name="laptop",
    data=DataSettings("real"),
    vfn=VfnSettings(
        BackboneSpec(_DINO, 112, layer=3),
        Schedule(600, 32, 3e-3, weight_decay=0.1),
        bins=2,
        width=64,
        dropout=0.5,
    ),
    distil=DistilSettings(BackboneSpec(_DINO, 140), Schedule(300, 32, 1e-3, weight_decay=0.1), windows=16),
    agent=AgentSettings(
        Schedule(1000, 32, 5e-4, optimizer="rmsprop", cosine=False, checks=5),
        observe="pixels",
        policy="sampled",
        early_entropy=0.0,
        features=64,
        width=64,
    ),
    forecast=_FORECAST,
    fast=_FAST,
    forecast_agent=_FORECAST_AGENT,
    captioner=CaptionerSettings(BackboneSpec(_DINO, 224), Schedule(1500, 24, 2e-3, weight_decay=0.05)),
    # The loss stalls for thousands of steps, until the network learns which word a "not" belongs to.
    fbn=FbnSettings(Schedule(8000, 128, 1e-2, weight_decay=0.15, checks=8), width=96, dropout=0.0),
    scst=_ON_ALL_PHOTOS,
    focus=FocusSettings(100, _focused(Schedule(170, 12, 5e-4, checks=1))),
    planted=PlantedSettings("dog", "cat", Schedule(80, 50, 1e-3, checks=1), Schedule(40, 12, 5e-4, checks=1)),
    improved_captioner=_CAPTIONER,
    improved_scst=_CIDER_SCST,
    matcher=_MATCHER,
    teach=TEACH,
    editor=_EDITOR,
)

# The papers give no step count for A2-RL or the captioner: see docs/deviations.md.
PAPER = Profile(
    name="paper",
    data=DataSettings("real", captions="coco", finished="ava"),
    vfn=VfnSettings(
        BackboneSpec("alexnet", 227),
        Schedule(15_000, 7, 1e-3, cosine=False),
        tune_backbone=True,
        bins=6,
        width=1000,
    ),
    distil=DistilSettings(BackboneSpec("alexnet", 454), Schedule(15_000, 64, 1e-3)),
    agent=AgentSettings(
        Schedule(20_000, 32, 5e-4, optimizer="rmsprop", cosine=False),
        observe="pixels",
        policy="sampled",
        early_entropy=0.0,
        features=1000,
        width=1024,
    ),
    forecast=_FORECAST,
    fast=_FAST,
    forecast_agent=_FORECAST_AGENT,
    captioner=CaptionerSettings(
        BackboneSpec("vgg16.tv_in1k", 224, layer=-2),
        Schedule(100_000, 13, 1e-3, cosine=False, checks=20),
        grid=14,
        feedback_share=0.08,
    ),
    fbn=FbnSettings(Schedule(5_000, 256, 1e-3, cosine=False)),
    scst=ScstSettings(Schedule(7_000, 50, 1e-6, cosine=False), anneal_steps=700),
    focus=FocusSettings(1000, _focused(Schedule(1000, 16, 3e-4))),
    planted=PlantedSettings("dog", "cat", Schedule(200, 50, 1e-3, checks=1), Schedule(500, 50, 1e-4)),
    improved_captioner=_CAPTIONER,
    improved_scst=_CIDER_SCST,
    matcher=_MATCHER,
    teach=TEACH,
    editor=_EDITOR,
)

PROFILES = {profile.name: profile for profile in (SMOKE, DEMO, LAPTOP, PAPER)}


def get_profile(name: str, overrides: Iterable[str] = ()) -> Profile:
    """The named profile, with each `"agent.gamma=0.9"` in `overrides` applied."""
    if name not in PROFILES:
        raise CropcapError(f"Unknown profile {name!r}. Choose from: {', '.join(PROFILES)}.")
    return overridden(PROFILES[name], overrides)
