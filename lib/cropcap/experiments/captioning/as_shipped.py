"""The improved captioner as people use it: its confidence, and its scores on each set's test photos."""

from collections.abc import Callable, Sequence

import torch

from cropcap.captioning.confidence import Confidence, clues_of
from cropcap.captioning.grounded import GroundedCaptioner
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.phrases import Phrase, chunk, tokenize, words_of
from cropcap.captioning.saying import Said, say
from cropcap.captioning.wording import best_captions
from cropcap.data.examples import Captioned, Dataset
from cropcap.experiments.captioning.arms import COMMONEST
from cropcap.experiments.captioning.cider_stages import before_scst, cider_captioner, improved_maps
from cropcap.experiments.captioning.evaluation import commonest_caption, score_phrased
from cropcap.experiments.captioning.mixture import SCENERY, mixture, without_life
from cropcap.experiments.comparisons import Arm
from cropcap.experiments.measures import Measure, Row, ratio
from cropcap.feedback.words import is_content, stem
from cropcap.runs import Run, Trained
from cropcap.training import Curve, Job

Writer = Callable[[Run, Dataset[Captioned]], list[Said]]  # of the set's test photos

BANDS = {"Confidence under 0.5": (0.0, 0.5), "0.5 to 0.75": (0.5, 0.75), "Over 0.75": (0.75, 1.01)}
_LIVING = """person people man men woman women boy girl child children kid baby guy lady couple crowd family
someone player surfer skier hiker rider diver climber hand animal dog puppy cat kitten bird horse cow cattle
sheep goat elephant giraffe zebra bear deer fox wolf lion tiger monkey squirrel rabbit duck swan eagle owl
seagull fish whale dolphin turtle jellyfish butterfly bee insect spider snake lizard frog herd flock"""
LIVING = set(_LIVING.split())


def supported(phrase: Phrase, example: Captioned) -> float | None:
    """The share of its content words that the photo's captions have too."""
    known = set(map(stem, tokenize(" ".join(example.captions))))
    found = [stem(word) in known for word in phrase.words if is_content(word)]
    return sum(found) / len(found) if found else None


def fitted_confidence(run: Run) -> Trained[Confidence] | None:
    """On the validation photos that have several captions, if any do: one leaves too much unsaid."""
    captioner = cider_captioner(run)
    if not isinstance(model := captioner.model, GroundedCaptioner):
        return None
    examples = [example for data in mixture(run).sets.values() for example in data.validation]
    examples = [example for example in examples if len(example.captions) > 1] or examples

    def fit_to_shares(confidence: Confidence, job: Job) -> Curve:
        with torch.no_grad():
            memory = model.attention.remember(improved_maps(run, examples)[torch.arange(len(examples))])
        captions = best_captions(model, memory)
        shares = {
            (row, place): share
            for row, phrases in enumerate(model.vocabulary.decode(captions))
            for place, phrase in enumerate(phrases)
            if (share := supported(phrase, examples[row])) is not None
        }
        if shares:
            clues = clues_of(model, memory, captions)[torch.tensor(list(shares)).unbind(1)]
            confidence.fit(clues, clues.new_tensor(list(shares.values())))
        return []

    return run.load_or_train(
        "confidence",
        notebook=None,
        code=fitted_confidence,
        settings={},
        data=examples,
        upstream=[captioner],
        build=Confidence,
        train=fit_to_shares,
    )


def as_shipped(run: Run, examples: Sequence[Captioned]) -> list[Said]:
    confidence = fitted_confidence(run)
    return _said(run, examples, cider_captioner(run).model, confidence.model if confidence else None)


def _said(
    run: Run, examples: Sequence[Captioned], model: PhraseCaptioner, confidence: Confidence | None = None
) -> list[Said]:
    maps = improved_maps(run, examples)
    return [said for index in maps.batches(128) for said in say(model, confidence, maps[index])]


def on_each_set(write: Writer) -> Arm:
    def arm(run: Run) -> dict[str, Row]:
        tables: dict[str, Row] = {}
        for name, data in mixture(run).sets.items():
            captions = write(run, data)
            scores = score_phrased([said.phrases for said in captions], data.test)
            tables[name] = {metric: scores[metric] for metric in ("BLEU-4", "CIDEr-D") if metric in scores}
            if name == SCENERY:
                tables["empty scenes"] = {"Names a person or animal": _invented(captions, data.test)}
            if captions[0].confidences:
                tables[f"{name}: share of words that the references have"] = _calibration(captions, data.test)
        return tables

    return arm


def _invented(captions: Sequence[Said], examples: Sequence[Captioned]) -> Measure:
    empty = without_life()
    said = [
        words_of(c.phrases) for c, e in zip(captions, examples, strict=True) if e.photo.path.name in empty
    ]
    return Measure([any(word in LIVING or word[:-1] in LIVING for word in words) for words in said])


def _calibration(captions: Sequence[Said], examples: Sequence[Captioned]) -> Row:
    rated = [
        [(c, share) for p, c in zip(*said, strict=True) if (share := supported(p, example)) is not None]
        for said, example in zip(captions, examples, strict=True)
    ]
    bands = {
        name: [[s for c, s in row if low <= c < high] for row in rated] for name, (low, high) in BANDS.items()
    }
    return {name: Measure([(sum(row), len(row)) for row in rows], ratio) for name, rows in bands.items()}


SHIPPED = "Shipped: beam search, unsure endings left out"
ARMS = {
    COMMONEST: on_each_set(lambda run, data: [Said(chunk(commonest_caption(data.train)))] * len(data.test)),
    "Likelihood alone": on_each_set(lambda run, data: _said(run, data.test, before_scst(run).model)),
    SHIPPED: on_each_set(lambda run, data: as_shipped(run, data.test)),
}
