"""What the cropping studies measure for one seed, and the claims that they add to the notebooks'."""

from dataclasses import replace
from functools import partial

import torch

from cropcap.core.devices import mixed_precision, pick_device
from cropcap.cropping.agent import Agent
from cropcap.cropping.episodes import first_state, play
from cropcap.cropping.methods import Player, by_agent, by_forecast
from cropcap.cropping.windows import candidates, search
from cropcap.data.examples import Cropped, photos_of
from cropcap.experiments.claims import Claim, comparison
from cropcap.experiments.cropping import findings, forecast_stages, stages, three_tests
from cropcap.experiments.cropping.evaluation import (
    describe_episodes,
    milliseconds_each,
    score_crops,
    trivial_crops,
)
from cropcap.experiments.measures import Table
from cropcap.experiments.sources import cropped_photos
from cropcap.loading.croppers import open_method
from cropcap.runs import Run

FOLDS = 5
TIMED_ON_PIXELS = 10
METHOD_NAMES = {
    "vfn": "VFN search",
    "a2rl": "A2-RL",
    "fast": "Fast forecaster",
    "agent": "Agent on the forecast",
    "forecast": "Forecaster",
}


def vfn_tables(run: Run) -> dict[str, Table]:
    return {"ranking": findings.ranking_table(run), "crops": findings.search_table(run)}


def vfn_claims(run: Run, tables: dict[str, Table]) -> list[Claim]:
    return findings.vfn_claims(run, tables["ranking"], tables["crops"])


def a2rl_tables(run: Run) -> dict[str, Table]:
    crops, behaviour = findings.agent_tables(run, findings.PLAYERS | findings.STUDY_PLAYERS)
    test = cropped_photos(run).test
    crops[findings.ON_PIXELS] = score_crops(
        search(stages.pixel_vfn(run).model, test, candidates(test))[0], test
    )
    timing = findings.timing_table(run) | _timing_on_pixels(run)
    return {"crops": crops, "behaviour": behaviour, "timing": timing}


@torch.no_grad()
def _timing_on_pixels(run: Run) -> Table:
    """Training on pixels is beyond a CPU. So the map agent's episodes are replayed, at a pass a step."""
    settings, scorer, examples = (
        run.profile.agent,
        stages.pixel_vfn(run).model,
        cropped_photos(run).test[:TIMED_ON_PIXELS],
    )
    photos, device = photos_of(examples), pick_device()
    episodes = play(stages.trained_agent(run).model, photos, settings, "sampled")
    agent = Agent(stages.pixel_reader(run, settings.features), settings.width).to(device)
    views, windows = scorer.reader.views(photos)[torch.arange(len(photos))], candidates(examples)

    def by_search(example: Cropped) -> object:
        i = examples.index(example)
        return scorer(views[i, None], windows[i][None].to(device)).argmax().cpu()

    def by_replay(example: Cropped) -> object:
        i = examples.index(example)
        seen, memory = agent.look(views[i, None]), first_state(1, agent.width, device).memory
        for window in episodes.windows[i, : episodes.steps[i]].to(device):
            memory = agent(seen, window[None], memory)[2]
        return memory.cpu()

    with mixed_precision(device):
        ways = {findings.ON_PIXELS: by_search, "A2-RL, replayed on pixels": by_replay}
        return {name: {"Milliseconds": milliseconds_each(way, examples)} for name, way in ways.items()}


def a2rl_claims(run: Run, tables: dict[str, Table]) -> list[Claim]:
    crops, timing = tables["crops"], tables["timing"]
    claims = findings.agent_claims(run, crops, tables["behaviour"], timing)
    better = partial(
        comparison,
        metric="IoU",
        method=crops[findings.SAMPLED]["IoU"],
        baseline=("centred box", crops["Centred box"]["IoU"]),
        scope=claims[0].scope,
        paper="no figure at hand",
    )
    search_time = ("search on pixels", timing[findings.ON_PIXELS]["Milliseconds"])
    return [
        *claims,
        better(
            "a2rl-critic",
            "The critic improves the crops",
            rival=("no critic", crops["Sampled, without the critic"]["IoU"]),
        ),
        better(
            "a2rl-entropy",
            "The entropy bonus improves the crops",
            rival=("no bonus", crops["Sampled, without the entropy bonus"]["IoU"]),
        ),
        better(
            "a2rl-bound",
            "A lower aspect bound of 0.5 gives better crops than 0.2",
            rival=("0.2", crops["Sampled, with a lower bound of 0.2"]["IoU"]),
        ),
        comparison(
            "a2rl-faster-on-pixels",
            "With a backbone pass per window, A2-RL takes less time than window search",
            metric="milliseconds",
            method=timing["A2-RL, replayed on pixels"]["Milliseconds"],
            rival=search_time,
            baseline=search_time,
            paper="245 against 1,290 (recalled)",
            scope=f"{findings.scope(run)}; the map agent's episodes, replayed on pixels",
            lower_is_better=True,
        ),
    ]


def ablation_tables(run: Run) -> dict[str, Table]:
    """The same ablations under a scorer that has more to teach: the forecaster. Greedy actions."""
    improved_settings, published, test = (
        run.profile.forecast_agent,
        run.profile.agent,
        cropped_photos(run).test,
    )
    base = replace(
        improved_settings,
        reward=replace(improved_settings.reward, aspect_penalty=published.reward.aspect_penalty),
    )
    variants = stages.agent_variants(replace(run, profile=replace(run.profile, agent=base)))
    variants["a2rl_with_the_sign_reward"] = replace(base, reward=published.reward, gamma=published.gamma)
    crops, behaviour = trivial_crops(test), {}
    for variant, settings in variants.items():
        name = (
            variant.removeprefix("a2rl_")
            .replace("_", " ")
            .replace("a2rl", "with every part")
            .replace("lstm", "LSTM")
        )
        agent = forecast_stages.agent_stage(run, f"forecast_{variant}", settings).model
        rollout = play(agent, photos_of(test), settings)
        crops[name] = score_crops(rollout.boxes, test)
        behaviour[name] = describe_episodes(
            rollout, agent, forecast_stages.reader_of(agent).score, test, base.reward
        )
    return {"crops": crops, "behaviour": behaviour}


def ablation_claims(run: Run, tables: dict[str, Table]) -> list[Claim]:
    iou = {name: row["IoU"] for name, row in tables["crops"].items()}
    return [
        comparison(
            f"forecast-agent-{name.replace(' ', '-').lower()}",
            f"Under the forecaster, the whole agent crops better than the variant '{name}'",
            metric="IoU",
            method=iou["with every part"],
            rival=(f"'{name}'", iou[name]),
            baseline=("centred box", iou["Centred box"]),
            paper="no figure at hand",
            scope=f"{cropped_photos(run).name} test photos; the improved track's scorer; greedy actions",
        )
        for name in list(tables["behaviour"])[1:]
    ]


def fold_tables(run: Run) -> dict[str, Table]:
    """Each labelled photo is cropped by models that did not train on its crop or its votes."""
    labelled, profile = forecast_stages.labelled(run), run.profile
    folds = [labelled[k::FOLDS] for k in range(FOLDS)]
    held_out = [example for fold in folds for example in fold]
    one_head = replace(
        profile.forecast,
        heads=1,
        train=replace(
            profile.forecast.train, batch=max(1, profile.forecast.train.batch // profile.forecast.heads)
        ),
    )
    variants = {
        "fast": ("Fast forecaster", profile.fast),
        "no_votes": ("One head, without the votes", replace(one_head, vote_weight=0.0, interest_weight=0.0)),
        "one_head": ("One head", one_head),
        "forecast": ("Forecaster", profile.forecast),
    }
    agent = forecast_stages.trained_forecast_agent(run).model  # it never sees a person's crop, only forecasts
    player = Player(agent, forecast_stages.reader_of(agent).score, profile.forecast_agent)
    answers: dict[str, list[three_tests.Answers]] = {}
    for k, fold in enumerate(folds):
        train = [example for i, example in enumerate(labelled) if i % FOLDS != k]
        for stage, (name, settings) in variants.items():
            model = forecast_stages.forecaster_stage(
                run, f"{stage}_fold_{k}", "forecast", settings, train
            ).model
            answers.setdefault(name, []).append(three_tests.method_answers(by_forecast(model), fold))
        method = by_agent(player, profile.forecast.backbone, model)
        answers.setdefault(METHOD_NAMES["agent"], []).append(three_tests.method_answers(method, fold))
    table = {name: three_tests.Answers.join(parts).marked(held_out) for name, parts in answers.items()}
    return {"crops": three_tests.trivial_table(held_out) | table}


def cropper_tables(run: Run) -> dict[str, Table]:
    """Every method on the test photos, opened from its checkpoints as `cropcap crop` opens it."""
    test, settings = cropped_photos(run).test, run.profile.forecast_agent
    stages.trained_agent(run)
    forecast_stages.trained_forecaster(run, fast=True)
    agent = forecast_stages.trained_forecast_agent(run).model
    crops = three_tests.trivial_table(test) | three_tests.older_methods_table(
        forecast_stages.labelled(run), test
    )
    for method, name in METHOD_NAMES.items():
        crops[name] = three_tests.method_answers(open_method(method, run.folder), test).marked(test)
    rollout = play(agent, photos_of(test), settings)
    behaviour = describe_episodes(
        rollout, agent, forecast_stages.reader_of(agent).score, test, settings.reward
    )
    return {"crops": crops, "behaviour": {METHOD_NAMES["agent"]: behaviour}}
