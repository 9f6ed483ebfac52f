"""The captioner that ships: likelihood on the whole mixture, then self-critical training if that helps."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import deepcopy
from statistics import mean

import torch
from torch import Tensor

from cropcap.captioning.grounded import GroundedCaptioner, architecture_for, is_grounded
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.likelihood import train_on_pairs
from cropcap.captioning.phrases import CHUNKER, tokenize
from cropcap.captioning.scst import SENTENCE_REWARDS, Lesson, train_scst
from cropcap.captioning.stand_ins import StandIns
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.data.cache import Rows
from cropcap.data.examples import Captioned, photos_of
from cropcap.data.features import feature_maps, text_vectors
from cropcap.experiments.captioning.evaluation import reference_words, validator
from cropcap.experiments.captioning.mixture import FLICKR8K, SCENERY, mixture
from cropcap.runs import Run, Trained
from cropcap.training import Curve, Job

REFERENCES = 5


def improved_maps(run: Run, examples: Sequence[Captioned]) -> Rows:
    settings = run.profile.improved_captioner
    return feature_maps(photos_of(examples), settings.backbone, settings.grid)


def training_photos(run: Run) -> list[Captioned]:
    return [example for data in mixture(run).sets.values() for example in data.train]


def before_scst(run: Run) -> Trained[PhraseCaptioner]:
    settings, sets, texts = run.profile.improved_captioner, mixture(run).sets, _texts(run)
    train, repeats = training_photos(run), run.profile.mixture.repeats
    photos = torch.tensor([photo for photo, example in enumerate(train) for _ in example.captions])
    sentences = [tokenize(text) for text in (*(c for example in train for c in example.captions), *texts)]
    # Flickr8k has five captions for each photo, all of one narrow world.
    turns = [1 if n == FLICKR8K else repeats for n, s in sets.items() for e in s.train for _ in e.captions]
    order = torch.arange(len(sentences)).repeat_interleave(torch.tensor(turns + [1] * len(texts)))
    counts = Counter(word for i in order.tolist() for word in sentences[i])
    vocabulary = Vocabulary(sorted(word for word, count in counts.items() if count >= settings.min_count))

    def train_model(model: PhraseCaptioner, job: Job) -> Curve:
        maps, stand_ins = improved_maps(run, train), _stand_ins(run)
        if isinstance(model, GroundedCaptioner):
            sample = maps[torch.randperm(len(maps))[:4096]]
            meanings = text_vectors([f"a photo of {word}" for word in vocabulary.words]).float()
            model.start_from(meanings, meanings.new_tensor([counts[w] for w in vocabulary.words]), sample)

        def maps_of(index: Tensor) -> Tensor:
            seen, unseen = maps[photos[index[index < len(photos)]]].float(), index[index >= len(photos)]
            return torch.cat([seen, stand_ins(unseen - len(photos))]) if stand_ins else seen

        return train_on_pairs(model, maps_of, sentences, order, settings.train, job, _validator(run, model))

    return run.load_or_train(
        "captioner_before_scst",
        notebook=None,
        code=before_scst,
        settings={
            "captioner": settings,
            "mixture": run.profile.mixture,
            "chunker": CHUNKER,
            "vocabulary": vocabulary.words,
        },
        data=[sets, texts],
        build=lambda: architecture_for(settings)(
            vocabulary, improved_maps(run, train[:1]).shape[-1], settings
        ),
        train=train_model,
    )


def cider_captioner(run: Run) -> Trained[PhraseCaptioner]:
    start, settings = before_scst(run), run.profile.improved_scst

    def train_model(model: PhraseCaptioner, job: Job) -> Curve:
        lessons, maps = _lessons(run), improved_maps(run, training_photos(run))
        reward = SENTENCE_REWARDS[settings.metric](model.vocabulary, lessons)
        curve = train_scst(model, maps, lessons, reward, settings, job, _validator(run, model))
        if _best(curve) < _best(start.curve):  # it can do harm
            model.load_state_dict(start.model.state_dict())
        return curve

    return run.load_or_train(
        "captioner",
        notebook=None,
        code=cider_captioner,
        settings={
            "improved_scst": settings,
            "captioner": run.profile.improved_captioner,
            "vocabulary": start.model.vocabulary.words,
        },
        data=mixture(run),
        upstream=[start],
        build=lambda: deepcopy(start.model),
        train=train_model,
    )


def _best(curve: Curve) -> float:
    return max((point["validation"] for point in curve if "validation" in point), default=0.0)


def _texts(run: Run) -> list[str]:
    """Only CLIP can stand a text in for a photo."""
    return mixture(run).texts if is_grounded(run.profile.improved_captioner) else []


def _stand_ins(run: Run) -> StandIns | None:
    if not (texts := _texts(run)):
        return None
    train = training_photos(run)
    return StandIns(
        improved_maps(run, train), text_vectors([e.captions[0] for e in train]), text_vectors(texts)
    )


def _lessons(run: Run) -> list[Lesson]:
    """One caption is a noisy judge, so a photo with no more borrows the texts that fit it best."""
    groups, texts = reference_words(training_photos(run)), _texts(run)
    if stand_ins := _stand_ins(run):
        for group, fitting in zip(groups, stand_ins.fitting(REFERENCES - 1).tolist(), strict=True):
            group += [tokenize(texts[i]) for i in fitting] if len(group) == 1 else []
    # Rewarded on people and animals alone, it would learn to see them everywhere.
    turns = [1 + (name == SCENERY) for name, data in mixture(run).sets.items() for _ in data.train]
    return [Lesson(photo, group[0], group) for photo, group in enumerate(groups) for _ in range(turns[photo])]


def _validator(run: Run, model: PhraseCaptioner) -> Callable[[], float]:
    parts = [data.validation for data in mixture(run).sets.values()]
    each = [validator(model, improved_maps(run, part), part, "CIDEr-D") for part in parts]
    return lambda: mean(validate() for validate in each)
