"""The cropping papers' claims, and the measurements that test them."""

from functools import partial

import torch

from cropcap.cropping.episodes import Policy, play, whole_episodes
from cropcap.cropping.scorer import score_windows
from cropcap.cropping.vfn import pair_accuracy, score_mined_windows
from cropcap.cropping.windows import candidates, search
from cropcap.data.examples import Cropped, photos_of, true_boxes
from cropcap.experiments.claims import Claim, comparison, level
from cropcap.experiments.cropping import stages
from cropcap.experiments.cropping.evaluation import (
    describe_episodes,
    milliseconds_each,
    score_crops,
    trivial_crops,
)
from cropcap.experiments.measures import Measure, Table
from cropcap.experiments.sources import cropped_photos, finished_photos
from cropcap.runs import Run

TIMED_PHOTOS = 40
WINDOWS = "VFN windows, the agent's scorer"
ON_PIXELS = "VFN windows on pixels"
WITH_TRUTH = "VFN windows on pixels, true crop among them (unfair)"

Players = dict[str, tuple[str, Policy]]  # a table's row -> the agent's variant, and how it acts
SAMPLED = "A2-RL, sampled actions"  # as the released model acts
PLAYERS: Players = {
    "Random policy": ("a2rl", "random"),
    "A2-RL": ("a2rl", "greedy"),
    SAMPLED: ("a2rl", "sampled"),
    "Sampled, without the LSTM": ("a2rl_without_lstm", "sampled"),
    "Sampled, without the aspect penalty": ("a2rl_without_aspect_penalty", "sampled"),
}
STUDY_PLAYERS: Players = {
    "Sampled, without the critic": ("a2rl_without_critic", "sampled"),
    "Sampled, without the entropy bonus": ("a2rl_without_entropy", "sampled"),
    "Sampled, with a lower bound of 0.2": ("a2rl_wider_bounds", "sampled"),
}


def scope(run: Run) -> str:
    return f"{cropped_photos(run).name} test photos; {run.profile.vfn.backbone.name}"


def ranking_table(run: Run) -> Table:
    """How often a held-out finished photo outranks one of its own crops."""
    photos = photos_of(finished_photos(run).test)
    scorers = {"Untrained": stages.untrained_vfn(run), "VFN": stages.pixel_vfn(run).model}
    accuracies = {"Chance": torch.full([len(photos)], 0.5)}
    accuracies |= {
        name: pair_accuracy(score_mined_windows(scorer, photos)) for name, scorer in scorers.items()
    }
    return {name: {"Pair accuracy": Measure(values)} for name, values in accuracies.items()}


def search_table(run: Run) -> Table:
    test = cropped_photos(run).test
    windows, truth, on_pixels = candidates(test), true_boxes(test), stages.pixel_vfn(run).model
    best, best_scores = search(on_pixels, test, windows)
    truth_wins = score_windows(on_pixels, photos_of(test), truth[:, None]) >= best_scores[:, None]
    return trivial_crops(test) | {
        ON_PIXELS: score_crops(best, test),
        "VFN windows on the shared map": score_crops(
            search(stages.map_vfn(run).model, test, windows)[0], test
        ),
        WITH_TRUTH: score_crops(truth.where(truth_wins, best), test),
    }


def vfn_claims(run: Run, ranking: Table, crops: Table) -> list[Claim]:
    chance = ("chance", ranking["Chance"]["Pair accuracy"])
    reaches = partial(
        level, metric="IoU", baseline=("centred box", crops["Centred box"]["IoU"]), scope=scope(run)
    )
    return [
        comparison(
            "vfn-ranks",
            "The VFN learns to rank a finished photo above its crops",
            metric="pair accuracy",
            method=ranking["VFN"]["Pair accuracy"],
            rival=chance,
            baseline=chance,
            paper="no figure",
            scope=f"held-out {finished_photos(run).name}; {run.profile.vfn.backbone.name}",
        ),
        reaches(
            "vfn-iou",
            "VFN window search reaches the IoU that the A2-RL paper reports for it",
            method=crops[ON_PIXELS]["IoU"],
            target=0.6328,
            paper="0.6328 (recalled)",
        ),
        reaches(
            "vfn-iou-with-truth",
            "With the person's crop among its candidates, the VFN reaches its own published IoU",
            method=crops[WITH_TRUTH]["IoU"],
            target=0.6842,
            paper="0.6842 (recalled)",
        ),
        comparison(
            "vfn-truth-inflates",
            "Having the person's crop among the candidates raises the VFN's IoU",
            metric="IoU",
            method=crops[WITH_TRUTH]["IoU"],
            rival=("a fair search", crops[ON_PIXELS]["IoU"]),
            baseline=("centred box", crops["Centred box"]["IoU"]),
            paper="0.6842 in its own paper, 0.6328 in A2-RL's (recalled)",
            scope=scope(run),
        ),
    ]


def agent_tables(run: Run, players: Players = PLAYERS) -> tuple[Table, Table]:
    """The quality of each method's crops, and how each agent behaves on the way there."""
    test, scorer, variants = (
        cropped_photos(run).test,
        stages.reward_scorer(run).model,
        stages.agent_variants(run),
    )
    crops = trivial_crops(test) | {WINDOWS: score_crops(search(scorer, test, candidates(test))[0], test)}
    behaviour = {}
    for name, (variant, policy) in players.items():
        agent = stages.trained_agent(run, variant).model
        rollout = play(agent, photos_of(test), variants[variant], policy)
        crops[name] = score_crops(rollout.boxes, test)
        behaviour[name] = describe_episodes(rollout, agent, scorer, test, run.profile.agent.reward)
    return crops, behaviour


def timing_table(run: Run) -> Table:
    """Both methods start from the same cached view of a photo, and look at windows in the same way."""
    agent, scorer, cap = (
        stages.trained_agent(run).model,
        stages.reward_scorer(run).model,
        run.profile.agent.max_steps,
    )
    examples = cropped_photos(run).test[:TIMED_PHOTOS]
    views = dict(
        zip(examples, agent.reader.views(photos_of(examples))[torch.arange(len(examples))], strict=True)
    )
    windows = dict(zip(examples, candidates(examples), strict=True))

    def by_search(example: Cropped) -> object:
        view = views[example][None]
        return scorer(view, windows[example][None].to(view.device)).argmax().cpu()

    def by_agent(example: Cropped) -> object:
        return whole_episodes(agent, views[example][None], cap, "sampled").boxes.cpu()

    with torch.no_grad():
        methods = {WINDOWS: by_search, SAMPLED: by_agent}
        return {name: {"Milliseconds": milliseconds_each(crop, examples)} for name, crop in methods.items()}


def agent_claims(run: Run, crops: Table, behaviour: Table, timing: Table) -> list[Claim]:
    way = "on pixels" if run.profile.agent.observe == "pixels" else "read from the shared map"
    where = f"{scope(run)}; windows {way}; sampled actions"
    centred = ("centred box", crops["Centred box"]["IoU"])
    better = partial(comparison, metric="IoU", method=crops[SAMPLED]["IoU"], baseline=centred, scope=where)
    cheaper = partial(comparison, scope=where, lower_is_better=True)
    windows = ("window search", Measure([len(boxes) for boxes in candidates(cropped_photos(run).test)]))
    search_time = ("window search", timing[WINDOWS]["Milliseconds"])
    return [
        level(
            "a2rl-iou",
            "A2-RL reaches its published IoU",
            metric="IoU",
            method=crops[SAMPLED]["IoU"],
            target=0.6633,
            baseline=centred,
            paper="0.6633 (recalled)",
            scope=where,
        ),
        better(
            "a2rl-beats-windows",
            "A2-RL crops better than window search under the same VFN",
            rival=("window search", crops[WINDOWS]["IoU"]),
            paper="0.6633 against 0.6328 (recalled)",
        ),
        better(
            "a2rl-beats-centre",
            "A2-RL crops better than a centred box",
            rival=centred,
            paper="no figure",
        ),
        cheaper(
            "a2rl-fewer-windows",
            "A2-RL looks at fewer windows than window search",
            metric="steps",
            method=behaviour[SAMPLED]["Steps"],
            rival=windows,
            baseline=("random policy", behaviour["Random policy"]["Steps"]),
            paper="13.56 against 137 (recalled)",
        ),
        cheaper(
            "a2rl-faster",
            "A2-RL takes less time than window search",
            metric="milliseconds",
            method=timing[SAMPLED]["Milliseconds"],
            rival=search_time,
            baseline=search_time,
            paper="245 against 1,290, on pixels (recalled)",
        ),
        better(
            "a2rl-lstm",
            "The LSTM's memory improves the crops",
            rival=("no LSTM", crops["Sampled, without the LSTM"]["IoU"]),
            paper="no figure at hand",
        ),
        better(
            "a2rl-aspect-penalty",
            "The aspect-ratio penalty improves the crops",
            rival=("no penalty", crops["Sampled, without the aspect penalty"]["IoU"]),
            paper="no figure at hand",
        ),
    ]
