"""What the feedback studies measure for one seed, and the claims that they add to the notebooks'."""

from dataclasses import replace
from functools import partial

from cropcap.experiments.captioning.findings import scope
from cropcap.experiments.claims import Claim, comparison, level
from cropcap.experiments.feedback import findings, matcher_stages, stages
from cropcap.experiments.feedback.fbn_scores import majority_class, score, word_overlap
from cropcap.experiments.measures import Table
from cropcap.feedback.fbn_training import Labelled, predict
from cropcap.runs import Run

PEOPLE = "people's sentences"
LSTM_ON_ALL, MATCHER = "The paper's LSTM, also on people's text", "Matcher"
TAUGHT = {
    False: "Corrections learned directly, with a KL term",
    True: "The same, with the improved FBN's reward",
}


def fbn_tables(run: Run) -> dict[str, Table]:
    simulated, people = stages.labelled_phrases(run), matcher_stages.people_wrote(run)
    tests = {"wordings seen in training": simulated["test"], "new wordings": simulated["test, new wordings"]}
    matcher = matcher_stages.trained_matcher(run).model
    networks = {
        "The paper's LSTM, on templates": stages.trained_network(run).model,
        LSTM_ON_ALL: matcher_stages.lstm_on_everything(run).model,
    }

    def without_type(examples: list[Labelled]) -> list[list[int]]:
        return predict(matcher, [replace(example, mistake_type=None) for example in examples])

    methods = {"Majority class": majority_class, "Word overlap": word_overlap}
    methods |= {name: partial(predict, network) for name, network in networks.items()}
    methods |= {"Matcher, not told the mistake type": without_type, MATCHER: partial(predict, matcher)}  # type: ignore[dict-item]
    return {
        title: {name: score(method(test), test) for name, method in methods.items()}
        for title, test in (tests | ({PEOPLE: people["test"]} if people else {})).items()
    }


def fbn_claims(run: Run, tables: dict[str, Table]) -> list[Claim]:
    if PEOPLE not in tables:
        return []
    accuracy = {name: row["Accuracy"] for name, row in tables[PEOPLE].items()}
    return [
        level(
            "fbn-accuracy-on-people",
            "The paper's FBN reaches its published accuracy on people's sentences",
            metric="accuracy",
            method=accuracy[LSTM_ON_ALL],
            target=74.7,
            baseline=("majority class", accuracy["Majority class"]),
            paper="74.7, on its own feedback and with the mistake type (recalled)",
            scope="e-SNLI-VE explanations, model-labelled; weak labels for training; mistake type unknown",
        )
    ]


def feedback_tables(run: Run) -> dict[str, Table]:
    models, matcher = findings.arm_models(run), matcher_stages.trained_matcher(run)
    for arm, name in stages.STUDY_ARMS.items():
        models[name] = stages.trained_arm(run, arm, matcher if "matched" in arm else None).model
    models |= {name: matcher_stages.taught_arm(run, with_fbn).model for with_fbn, name in TAUGHT.items()}
    return {"captions": findings.arm_table(run, models), "mistakes": findings.mistakes_table(run, models)}


def feedback_claims(run: Run, tables: dict[str, Table]) -> list[Claim]:
    left = {name: row[findings.REMAINING] for name, row in tables["mistakes"].items()}
    wrong = {name: row[findings.WRONG_OBJECTS] for name, row in tables["captions"].items()}
    rl, taught, shuffled = (
        stages.ARMS["rl"],
        stages.ARMS["rl_feedback"],
        stages.STUDY_ARMS["rl_shuffled_feedback"],
    )
    fewer = partial(comparison, paper="no figure", lower_is_better=True)
    fewer_left = partial(
        fewer,
        metric="share left",
        baseline=("no updates", left["Before these updates"]),
        scope="the photos that got simulated feedback; greedy captions",
    )
    return [
        *findings.arm_claims(run, tables["captions"]),
        fewer_left(
            "feedback-fixes",
            "The feedback reward leaves fewer criticised mistakes than RL without it",
            method=left[taught],
            rival=(f"'{rl}'", left[rl]),
        ),
        fewer_left(
            "feedback-is-specific",
            "It leaves fewer than feedback shuffled between photos",
            method=left[taught],
            rival=(f"'{shuffled}'", left[shuffled]),
        ),
        fewer(
            "feedback-fewer-wrong-objects",
            "The feedback reward makes wrong objects rarer on unseen photos",
            metric="share of objects",
            method=wrong[taught],
            rival=(f"'{rl}'", wrong[rl]),
            baseline=("no updates", wrong["Before these updates"]),
            scope=f"{scope(run)}; simulated feedback; greedy captions",
        ),
    ]
