"""The studies of the captioner itself: their arms, and the claims that they test."""

from dataclasses import replace
from functools import partial

from cropcap.captioning.decoding import Captioner
from cropcap.experiments.captioning import as_shipped, stages
from cropcap.experiments.captioning.arms import COMMONEST, CaptionerArm, commonest_arm
from cropcap.experiments.captioning.mixture import COCO
from cropcap.experiments.claims import Claim
from cropcap.experiments.comparisons import Study
from cropcap.runs import Run, Trained

WORDS, PHRASES = "Show-Attend-Tell, beam search", "Phrase captioner, beam search"
STEERED, UNSTEERED = "The label steers attention", "It does not"
NEAR = 2.0  # BLEU-4 points


def without_label_attention(run: Run) -> Trained[Captioner]:
    settings, train = replace(run.profile.captioner, label_attention=False), stages.training_parts(run)[0]
    return stages.likelihood_stage(run, "without_label_attention", None, settings, train)


_bleu = partial(Claim, table="captions", metric="BLEU-4", baseline=COMMONEST, scope="test photos")
LIKELIHOOD = Study(
    "Captioning by likelihood",
    {
        COMMONEST: commonest_arm,
        "Show-Attend-Tell, greedy": CaptionerArm(stages.trained_show_attend_tell),
        WORDS: CaptionerArm(stages.trained_show_attend_tell, beam_search=True),
        "Phrase captioner, greedy": CaptionerArm(stages.trained_captioner),
        PHRASES: CaptionerArm(stages.trained_captioner, beam_search=True),
    },
    [
        _bleu(
            "phrase-close-to-flat",
            f"Writing in phrases costs under {NEAR:.0f} BLEU-4 points against Show-Attend-Tell",
            method=PHRASES,
            against=WORDS,
            margin=NEAR,
            paper="slightly worse; no figure at hand",
        ),
        _bleu(
            "phrase-bleu",
            f"The phrase captioner comes within {NEAR:.0f} points of its published BLEU-4 on COCO",
            method="Phrase captioner, greedy",
            against=20.1,
            margin=NEAR,
            paper="about 20.1 (recalled)",
            captions="coco",
        ),
        _bleu(
            "sat-bleu",
            f"Our Show-Attend-Tell comes within {NEAR:.0f} points of its published BLEU-4 on Flickr8k",
            method=WORDS,
            against=19.5,
            margin=NEAR,
            kind="check",
            paper="19.5, as reproductions quote it",
            captions="flickr8k",
        ),
    ],
    baseline=PHRASES,
)
SHIPPED = Study(
    "The shipped captioner",
    as_shipped.ARMS,
    [
        _bleu(
            "phrase-bleu-coco",
            f"By likelihood, a phrase captioner comes within {NEAR:.0f} points of the paper's BLEU-4 on COCO",
            table=COCO,
            method="Likelihood alone",
            against=20.1,
            margin=NEAR,
            paper="about 20.1 (recalled)",
            scope="part of COCO and one training; CLIP in place of VGG, and other captions besides",
            fewest_seeds=1,  # it compares no two trainings, and seeds differ by a point or so
        )
    ],
    seeds=1,
)

NOTEBOOKS = {"04": LIKELIHOOD}
STUDIES = {
    "attention": Study(
        "The label's part in attention",
        {
            COMMONEST: commonest_arm,
            STEERED: LIKELIHOOD.arms[PHRASES],
            UNSTEERED: CaptionerArm(without_label_attention, beam_search=True),
        },
        [
            _bleu(
                "label-attention",
                "Conditioning attention on the phrase's label improves the captions",
                metric="CIDEr-D",
                method=STEERED,
                against=UNSTEERED,
            )
        ],
        seeds=1,
        baseline=STEERED,
    ),
    "captioner": SHIPPED,
}
