"""The captioner that ships: all the training photos, then self-critical training on CIDEr-D."""

from copy import deepcopy

from cropcap.captioning.decoding import Captioner
from cropcap.captioning.scst import SENTENCE_REWARDS, lessons_from, train_scst
from cropcap.data.examples import photos_of
from cropcap.data.features import feature_maps
from cropcap.experiments.captioning.evaluation import reference_words, validator
from cropcap.experiments.captioning.stages import likelihood_stage
from cropcap.experiments.sources import captioned_photos
from cropcap.runs import Run, Trained
from cropcap.training import Curve, Job


def before_scst(run: Run) -> Trained[Captioner]:
    settings, train = run.profile.improved_captioner, captioned_photos(run).train
    return likelihood_stage(run, "captioner_before_scst", None, settings, train)


def cider_captioner(run: Run) -> Trained[Captioner]:
    start, settings, data = before_scst(run), run.profile.improved_scst, captioned_photos(run)
    described = run.profile.improved_captioner

    def train_model(model: Captioner, job: Job) -> Curve:
        maps, validation_maps = (
            feature_maps(photos_of(part), described.backbone, described.grid)
            for part in (data.train, data.validation)
        )
        lessons = lessons_from(reference_words(data.train))
        reward = SENTENCE_REWARDS[settings.metric](model.vocabulary, lessons)
        validate = validator(model, validation_maps, data.validation, "CIDEr-D")
        return train_scst(model, maps, lessons, reward, settings, job, validate)

    return run.load_or_train(
        "captioner",
        notebook=None,
        code=cider_captioner,
        settings={
            "improved_scst": settings,
            "captioner": described,
            "vocabulary": start.model.vocabulary.words,
        },
        data=[data.train, data.validation],
        upstream=[start],
        build=lambda: deepcopy(start.model),
        train=train_model,
    )
