"""The claims about feedback, and the measurements that test them. All the feedback is simulated."""

from functools import partial

from cropcap.captioning.decoding import Captioner, write_captions
from cropcap.captioning.phrases import chunk
from cropcap.experiments.captioning.evaluation import commonest_caption, score_phrased
from cropcap.experiments.captioning.findings import TRIVIAL, scope, trivial_captions
from cropcap.experiments.captioning.stages import caption_maps, trained_captioner, training_parts
from cropcap.experiments.claims import Claim, comparison, level
from cropcap.experiments.feedback import planted
from cropcap.experiments.feedback.fbn_scores import majority_class, score, word_overlap
from cropcap.experiments.feedback.mistake_rates import share_remaining, wrong_objects
from cropcap.experiments.feedback.stages import (
    ARMS,
    feedback_records,
    labelled_phrases,
    trained_arm,
    trained_network,
)
from cropcap.experiments.measures import Table
from cropcap.experiments.sources import captioned_photos
from cropcap.feedback.fbn_training import predict
from cropcap.runs import Run

REMAINING, WRONG_OBJECTS = "Criticised mistakes left", "Wrong objects"


def network_table(run: Run, split: str = "test") -> Table:
    test = labelled_phrases(run)[split]
    variants = {
        "FBN without the feedback text": "fbn_without_feedback",
        "FBN without the mistake type": "fbn_without_mistake_type",
        "FBN": "fbn",
    }
    table = {
        "Majority class": score(majority_class(test), test),
        "Word overlap": score(word_overlap(test), test),
    }
    return table | {
        name: score(predict(trained_network(run, v).model, test), test) for name, v in variants.items()
    }


def network_claims(run: Run, table: Table) -> list[Claim]:
    accuracy = {name: row["Accuracy"] for name, row in table.items()}
    majority = ("majority class", accuracy["Majority class"])
    where = (
        f"simulated feedback on held-out {captioned_photos(run).name} photos, in wordings seen in training"
    )
    better = partial(comparison, metric="accuracy", method=accuracy["FBN"], baseline=majority, scope=where)
    return [
        level(
            "fbn-accuracy",
            "The FBN reaches its published accuracy on people's feedback",
            metric="accuracy",
            method=accuracy["FBN"],
            target=74.7,
            baseline=majority,
            paper="74.7 (recalled)",
            scope=where,
        ).untested(),  # a few templates are far easier to read than people
        better(
            "fbn-reads-feedback",
            "The FBN uses the feedback sentence to judge each phrase",
            rival=("no feedback text", accuracy["FBN without the feedback text"]),
            paper="no figure",
        ),
        better(
            "fbn-mistake-type",
            "Knowing the mistake type makes the FBN more accurate",
            rival=("no mistake type", accuracy["FBN without the mistake type"]),
            paper="74.7 against 73.3 (recalled)",
        ),
    ]


def arm_models(run: Run) -> dict[str, Captioner]:
    arms = {name: trained_arm(run, arm).model for arm, name in ARMS.items()}
    return {"Before these updates": trained_captioner(run).model} | arms


def arm_table(run: Run, models: dict[str, Captioner] | None = None) -> Table:
    """Greedy captions of the test photos, which the teacher never saw."""
    test, table = captioned_photos(run).test, trivial_captions(run)
    maps, always = caption_maps(run, test), chunk(commonest_caption(training_parts(run)[0]))
    table[TRIVIAL][WRONG_OBJECTS] = wrong_objects([always] * len(test), test)
    for name, model in (models or arm_models(run)).items():
        captions = write_captions(model, maps)
        table[name] = score_phrased(captions, test) | {WRONG_OBJECTS: wrong_objects(captions, test)}
    return table


def mistakes_table(run: Run, models: dict[str, Captioner] | None = None) -> Table:
    """Greedy captions of the photos that the teacher did see."""
    maps, records = caption_maps(run, training_parts(run)[1]), feedback_records(run)
    return {
        name: {REMAINING: share_remaining(records, write_captions(model, maps))}
        for name, model in (models or arm_models(run)).items()
    }


def arm_claims(run: Run, table: Table) -> list[Claim]:
    def beats(id: str, claim: str, arm: str, rival: str, paper: str, metric: str = "Weighted BLEU") -> Claim:
        return comparison(
            id,
            claim,
            metric=metric,
            method=table[ARMS[arm]][metric],
            rival=(f"'{ARMS[rival]}'", table[ARMS[rival]][metric]),
            baseline=("the commonest caption", table[TRIVIAL][metric]),
            paper=f"{paper}, on COCO (recalled)",
            scope=f"{scope(run)}; simulated feedback; greedy captions",
        )

    return [
        beats(
            "rl-beats-likelihood",
            "RL beats likelihood training",
            "rl",
            "likelihood",
            "106.5 against about 104.5",
        ),
        beats(
            "corrections-help-likelihood",
            "Corrected captions improve likelihood training",
            "likelihood_corrections",
            "likelihood",
            "105.7 against about 104.5",
        ),
        beats(
            "feedback-helps", "Feedback improves on RL without it", "rl_feedback", "rl", "107.3 against 106.5"
        ),
        beats(
            "feedback-helps-bleu4",
            "Feedback raises BLEU-4 too",
            "rl_feedback",
            "rl",
            "20.5 against 20.3",
            "BLEU-4",
        ),
        beats(
            "feedback-beats-one-caption",
            "A correction with feedback is worth more than one more caption",
            "rl_corrections_feedback",
            "rl_one_caption",
            "106.0 against 104.9",
        ),
        beats(
            "feedback-adds-to-corrections",
            "Feedback adds to what corrections alone give",
            "rl_corrections_feedback",
            "rl_corrections",
            "106.0 against 105.5",
        ),
    ]


def planted_table(run: Run) -> Table:
    models = {
        "Before planting": trained_captioner(run),
        "Error planted": planted.planted_captioner(run),
        "Then RL without feedback": planted.treated_captioner(run, feedback=False),
        "Then RL with feedback": planted.treated_captioner(run, feedback=True),
    }
    return {name: planted.word_rates(run, t.model, captioned_photos(run).test) for name, t in models.items()}
