"""The claims about the captioner itself, and the measurements that test them."""

from functools import partial

from cropcap.captioning.decoding import write_captions
from cropcap.experiments.captioning.evaluation import (
    commonest_caption,
    reference_words,
    score_captions,
    score_phrased,
)
from cropcap.experiments.captioning.stages import caption_maps, trained_captioner, training_parts
from cropcap.experiments.claims import Claim, comparison, level
from cropcap.experiments.measures import Table
from cropcap.experiments.sources import captioned_photos
from cropcap.runs import Run

TRIVIAL = "The commonest training caption"
CLOSE = 2.0  # BLEU-4 points


def scope(run: Run) -> str:
    return f"{captioned_photos(run).name} test photos; {run.profile.captioner.backbone.name}"


def trivial_captions(run: Run) -> Table:
    test = captioned_photos(run).test
    return {
        TRIVIAL: score_captions(
            [commonest_caption(training_parts(run)[0])] * len(test), reference_words(test)
        )
    }


def captioner_table(run: Run) -> Table:
    test, table = captioned_photos(run).test, trivial_captions(run)
    for name, flat in (("Show-Attend-Tell", True), ("Phrase captioner", False)):
        for decoding, beams in (("greedy", 1), ("beam search", run.profile.captioner.beams)):
            captions = write_captions(trained_captioner(run, flat).model, caption_maps(run, test), beams)
            table[f"{name}, {decoding}"] = score_phrased(captions, test)
    return table


def captioner_claims(run: Run, table: Table) -> list[Claim]:
    bleu = {name: row["BLEU-4"] for name, row in table.items()}
    baseline, data = ("the commonest caption", bleu[TRIVIAL]), run.profile.data.captions
    reaches = partial(level, metric="BLEU-4", baseline=baseline, scope=scope(run))
    flat = reaches(
        "sat-bleu",
        "Show-Attend-Tell with soft attention reaches its published BLEU-4 on Flickr8k",
        method=bleu["Show-Attend-Tell, beam search"],
        target=19.5,
        paper="19.5, as reproductions quote it",
    )
    phrased = reaches(
        "phrase-bleu",
        "The phrase captioner reaches its published BLEU-4 on COCO",
        method=bleu["Phrase captioner, greedy"],
        target=20.1,
        paper="about 20.1 (recalled)",
    )
    close = comparison(
        "phrase-close-to-flat",
        f"Writing in phrases costs little: under {CLOSE:.0f} BLEU-4 points against Show-Attend-Tell",
        metric="BLEU-4",
        method=bleu["Phrase captioner, beam search"],
        rival=("Show-Attend-Tell", bleu["Show-Attend-Tell, beam search"]),
        baseline=baseline,
        paper="slightly worse; no figure at hand",
        scope=scope(run),
        allowance=CLOSE,
    )
    # A figure from one data set says nothing about a figure on the other.
    return [
        flat if data == "flickr8k" else flat.untested(),
        phrased if data == "coco" else phrased.untested(),
        close,
    ]
