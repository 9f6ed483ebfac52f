"""What the captioning studies measure for one seed."""

from dataclasses import replace

from cropcap.captioning.decoding import write_captions
from cropcap.data.examples import photos_of
from cropcap.data.features import feature_maps
from cropcap.experiments.captioning import cider_stages
from cropcap.experiments.captioning.evaluation import count_flaws, score_phrased
from cropcap.experiments.captioning.findings import TRIVIAL, scope, trivial_captions
from cropcap.experiments.captioning.stages import (
    caption_maps,
    likelihood_stage,
    trained_captioner,
    training_parts,
)
from cropcap.experiments.claims import Claim, comparison
from cropcap.experiments.measures import Table
from cropcap.experiments.sources import captioned_photos
from cropcap.runs import Run

STEERED, UNSTEERED = "The label steers attention", "It does not"


def attention_tables(run: Run) -> dict[str, Table]:
    settings, test = run.profile.captioner, captioned_photos(run).test
    blind = replace(settings, label_attention=False)
    models = {
        STEERED: trained_captioner(run),
        UNSTEERED: likelihood_stage(run, "without_label_attention", "04", blind, training_parts(run)[0]),
    }
    maps, table = caption_maps(run, test), trivial_captions(run)
    for name, trained in models.items():
        table[name] = score_phrased(write_captions(trained.model, maps, settings.beams), test)
    return {"captions": table}


def attention_claims(run: Run, tables: dict[str, Table]) -> list[Claim]:
    cider = {name: row["CIDEr-D"] for name, row in tables["captions"].items()}
    return [
        comparison(
            "label-attention",
            "Conditioning attention on the phrase's label improves the captions",
            metric="CIDEr-D",
            method=cider[STEERED],
            rival=("attention without the label", cider[UNSTEERED]),
            baseline=("the commonest caption", cider[TRIVIAL]),
            paper="no figure at hand",
            scope=scope(run),
        )
    ]


def captioner_tables(run: Run) -> dict[str, Table]:
    """Greedy captions."""
    settings, test = run.profile.improved_captioner, captioned_photos(run).test
    maps = feature_maps(photos_of(test), settings.backbone, settings.grid)
    before, after = cider_stages.before_scst(run).model, cider_stages.improved_captioner(run).model
    written = {
        "Likelihood alone": write_captions(before, maps),
        "After SCST": write_captions(after, maps),
        "After SCST, flaws ruled out (shipped)": write_captions(after, maps, proper=True),
    }
    return {
        "captions": trivial_captions(run) | {name: score_phrased(c, test) for name, c in written.items()},
        "flaws": {name: count_flaws(captions) for name, captions in written.items()},
    }
