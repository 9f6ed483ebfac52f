"""Every setting of the workbook, with its meaning. `profiles` gives them their values."""

from dataclasses import dataclass, field
from typing import Any, Literal

# Each cropping method's checkpoints. The order is their IoU, best first.
CROP_METHODS = {
    "forecast": ("forecast",),
    "agent": ("forecast", "forecast_agent"),
    "fast": ("fast",),
    "a2rl": ("forecast", "a2rl_on_forecast"),
    "vfn": ("vfn_on_map",),
}
FINDERS = {"forecast": "subjects", "fast": "fast_subjects"}  # the subject finder beside each forecaster


def within(default: float, low: float, high: float = float("inf")) -> Any:
    """A number with its own valid range. Any other number must be above zero."""
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int  # shared out among the processes
    lr: float
    optimizer: Literal["adam", "rmsprop"] = "adam"
    weight_decay: float = within(0.0, 0)
    cosine: bool = True  # warm up briefly, then decay the learning rate to zero
    checks: int = 10  # times to validate and to save a point to resume from


@dataclass(frozen=True)
class BackboneSpec:
    name: str  # a timm model, "alexnet", "clip", or "tiny" (random, for tests)
    size: int  # side of the square input, in pixels
    layer: int = within(-1, -8, 64)  # which of timm's feature maps
    pretrained: bool = True
    taps: int = 1  # maps to stack: that one, and earlier ones
    tap_spacing: int = 1  # layers between them


@dataclass(frozen=True)
class DataSettings:
    source: Literal["scenes", "real"]
    scenes: int = within(1200, 24)  # drawn scenes of each kind
    captions: Literal["flickr8k", "coco"] = "flickr8k"
    finished: str = "unsplash"  # the folder of well-composed photos, inside the data folder


@dataclass(frozen=True)
class VfnSettings:
    backbone: BackboneSpec  # sees one pixel crop at a time
    train: Schedule  # a batch counts photos; each gives 14 pairs
    tune_backbone: bool = False
    bins: int = 3  # the backbone's map is pooled to bins x bins
    width: int = 256
    margin: float = 1.0
    dropout: float = within(0.0, 0, 0.9)  # of a frozen backbone's features


@dataclass(frozen=True)
class DistilSettings:
    backbone: BackboneSpec  # makes the shared map, once per photo
    train: Schedule
    windows: int = within(24, 2)  # scored by the pixel VFN for each training photo
    width: int = 256


@dataclass(frozen=True)
class RewardSettings:
    signal: Literal["sign", "difference"] = "sign"  # of the change in score
    scale: float = 1.0  # of that signal
    step_cost: float = within(0.001, 0)  # times the step's number
    aspect_penalty: float = within(5.0, 0)
    min_aspect: float = 0.5  # width / height, in pixels
    max_aspect: float = 2.0


@dataclass(frozen=True)
class AgentSettings:
    train: Schedule  # a batch counts parallel episodes
    observe: Literal["map", "pixels"] = "map"  # under the VFN; on the map, its distilled reader rewards
    policy: Literal["greedy", "sampled"] = "greedy"  # how it acts when it is validated and tested
    random_starts: float = within(0.0, 0, 1)  # of training episodes, those that begin from a smaller window
    features: int = 128  # for each of the whole photo and the window
    width: int = 128
    recurrent: bool = True
    critic: bool = True  # without it, the update is plain REINFORCE over each unroll
    reward: RewardSettings = RewardSettings()
    gamma: float = within(0.99, 0, 1)
    entropy_weight: float = within(0.05, 0)
    early_entropy: float = within(0.5, 0)  # extra entropy weight at first, gone halfway through training
    value_weight: float = within(0.05, 0)
    unroll: int = 10  # t_max: steps between updates
    max_steps: int = 50  # T_max: steps before an episode is cut off


@dataclass(frozen=True)
class ForecastSettings:
    backbone: BackboneSpec
    train: Schedule  # a batch counts photos, shared out among the heads
    heads: int = 5
    guesses: int = 16  # crops that each head proposes
    components: int = 160  # of the backbone's channels
    dropout: float = within(0.35, 0, 0.9)
    vote_weight: float = within(1.0, 0)  # of the votes' loss, beside the crops'
    interest_weight: float = within(0.3, 0)  # of the interest map in the score; votes alone would set 1
    headroom: float = within(4.0, 0)  # extra interest at the top of a subject


@dataclass(frozen=True)
class SubjectSettings:
    """The finder of the main subject and the largest face, on a forecaster's backbone."""

    train: Schedule = Schedule(2000, 32, 4e-3, weight_decay=0.1, checks=2)
    components: int = 192  # of the backbone's channels
    width: int = 64
    blocks: int = 2
    dropout: float = within(0.15, 0, 0.9)


@dataclass(frozen=True)
class CaptionerSettings:
    backbone: BackboneSpec
    train: Schedule  # a batch counts photos, each with all its captions
    grid: int = 6  # the map is pooled to grid x grid regions
    width: int = 256
    dropout: float = within(0.3, 0, 0.9)
    min_count: int = 5  # rarer words become the unknown token
    max_phrases: int = 8
    max_words: int = 7  # in a phrase
    beams: int = 3
    label_attention: bool = True  # whether a phrase's label steers its attention
    feedback_share: float = within(0.2, 0.01, 0.9)  # of training photos, kept from likelihood training


@dataclass(frozen=True)
class MixtureSettings:
    """The improved captioner's data."""

    photos: int = 9_000  # looked at, of each set; the others' captions are learned without them
    texts: int = 45_000  # people's captions without photos, at most
    repeats: int = 2  # in an epoch, of a caption that has its photo or is model-labelled


@dataclass(frozen=True)
class EditorSettings:
    train: Schedule  # on model-written corrections
    polish: Schedule  # then on those and templated ones
    base: str = "google/flan-t5-base"  # frozen
    rank: int = 8  # of the change that is learned for each of its matrices
    tested: int = 1000  # held-out examples, at most


@dataclass(frozen=True)
class FbnSettings:
    train: Schedule
    width: int = 256
    dropout: float = within(0.3, 0, 0.9)
    use_mistake_type: bool = True
    use_feedback: bool = True


@dataclass(frozen=True)
class ReviewSettings:
    """What the simulated teacher reviews to make the feedback networks' examples."""

    photos: int = within(10_000, 3)  # at most
    borrowed: int = within(1, 0)  # other photos that each training caption is reviewed against too
    borrowed_held_out: int = within(0, 0)  # the same for validation and test captions


@dataclass(frozen=True)
class ScstSettings:
    train: Schedule
    anneal_steps: int = within(20, 0)  # steps before one more phrase passes to the policy gradient; 0: all do
    feedback_weight: float = within(0.3, 0)  # lambda_f
    metric: Literal["bleu", "cider"] = "bleu"  # the sentence reward: the paper's weighted BLEU, or CIDEr-D
    samples: int = 1  # for each photo
    baseline: Literal["greedy", "mean"] = "greedy"  # the paper's greedy caption, or the mean of the samples
    kl_weight: float = within(0.0, 0)  # of the drift from the first captioner, on photos that it learned from
    held: int = 16  # of those photos, in each step


@dataclass(frozen=True)
class FocusSettings:
    """Training on a few criticised photos, so that each is sampled often enough for its fix to turn up."""

    photos: int
    scst: ScstSettings


@dataclass(frozen=True)
class MatcherSettings:
    train: Schedule
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"  # frozen; six layers, 384 wide
    width: int = 96
    dropout: float = within(0.3, 0, 0.9)
    use_mistake_type: bool = True


@dataclass(frozen=True)
class TeachSettings:
    train: Schedule  # a batch counts corrected captions
    rehearsed: int = 1500  # made-up photos on which the old model's captions are kept
    margin: float = 0.7  # in log-probability, by which each taught word must lead
    held: int = 48  # of those, in each step
    kl_weight: float = within(400.0, 0)  # of one photo's mean KL, beside the sum over corrected captions
    feedback_weight: float = within(0.3, 0)  # of the feedback network's reward, where one is used


@dataclass(frozen=True)
class PlantedSettings:
    """An error taught to the captioner on purpose, for feedback to remove."""

    right: str
    wrong: str
    plant: Schedule
    cure: Schedule
    share: float = within(0.7, 0, 1)  # of the captions with the right word, those that get the wrong one
    kl_weight: float = within(0.2, 0)  # in the cure, whose anchor is the captioner with the error


@dataclass(frozen=True)
class Profile:
    name: str
    data: DataSettings
    vfn: VfnSettings
    distil: DistilSettings
    agent: AgentSettings
    forecast: ForecastSettings
    fast: ForecastSettings
    forecast_agent: AgentSettings
    captioner: CaptionerSettings
    fbn: FbnSettings
    scst: ScstSettings
    focus: FocusSettings
    planted: PlantedSettings
    improved_captioner: CaptionerSettings
    improved_scst: ScstSettings
    matcher: MatcherSettings
    teach: TeachSettings
    editor: EditorSettings
    subjects: SubjectSettings = SubjectSettings()
    mixture: MixtureSettings = MixtureSettings()
    reviews: ReviewSettings = ReviewSettings()
    seed: int = within(0, 0, 2**31)
