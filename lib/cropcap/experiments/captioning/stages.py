"""The captioners of a run, trained by likelihood. Each call loads a matching checkpoint, or trains one."""

from collections.abc import Sequence

from cropcap.captioning.decoding import Captioner
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.likelihood import train_likelihood
from cropcap.captioning.phrases import CHUNKER
from cropcap.captioning.rehearsal import Rehearsal, themes_for
from cropcap.captioning.show_attend_tell import ShowAttendTell
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.core.fingerprints import seed_from
from cropcap.data.cache import Rows
from cropcap.data.examples import Captioned, Example, photos_of
from cropcap.data.features import feature_maps
from cropcap.experiments.captioning.evaluation import reference_words, validator
from cropcap.experiments.sources import captioned_photos
from cropcap.runs import Run, Trained
from cropcap.settings import CaptionerSettings
from cropcap.training import Curve, Job


def caption_maps(run: Run, examples: Sequence[Example]) -> Rows:
    return feature_maps(photos_of(examples), run.profile.captioner.backbone, run.profile.captioner.grid)


def training_parts(run: Run) -> tuple[list[Captioned], list[Captioned]]:
    """The training photos for likelihood, and those kept for feedback.

    A captioner makes fewer mistakes on photos that it has learned, so feedback is given on others.
    """
    train = sorted(captioned_photos(run).train, key=lambda example: seed_from(example.photo.path.name))
    kept = max(1, round(run.profile.captioner.feedback_share * len(train)))
    return train[kept:], train[:kept]


def trained_captioner(run: Run) -> Trained[Captioner]:
    return likelihood_stage(run, "phrase_captioner", "04", run.profile.captioner, training_parts(run)[0])


def trained_show_attend_tell(run: Run) -> Trained[Captioner]:
    """On the same features and schedule."""
    train = training_parts(run)[0]
    return likelihood_stage(run, "show_attend_tell", "04", run.profile.captioner, train, ShowAttendTell)


def likelihood_stage(
    run: Run,
    stage: str,
    notebook: str | None,
    settings: CaptionerSettings,
    train: list[Captioned],
    architecture: type[Captioner] = PhraseCaptioner,
) -> Trained[Captioner]:
    references, validation = reference_words(train), captioned_photos(run).validation
    validation_maps = feature_maps(photos_of(validation), settings.backbone, settings.grid)
    vocabulary = Vocabulary.count((words for group in references for words in group), settings.min_count)

    def train_model(model: Captioner, job: Job) -> Curve:
        maps = feature_maps(photos_of(train), settings.backbone, settings.grid)
        validate = validator(model, validation_maps, validation, "CIDEr-D")
        return train_likelihood(model, maps, references, settings.train, job, validate)

    return run.load_or_train(
        stage,
        notebook=notebook,
        code=[likelihood_stage, architecture],
        settings={"captioner": settings, "chunker": CHUNKER, "vocabulary": vocabulary.words},
        data=[train, validation],
        build=lambda: architecture(vocabulary, validation_maps.shape[-1], settings),
        train=train_model,
    )


def fitted_rehearsal(
    run: Run, settings: CaptionerSettings, train: Sequence[Example] = ()
) -> Trained[Rehearsal]:
    """What teaching a captioner with these settings needs in place of its training photos."""
    photos = photos_of(train or captioned_photos(run).train)
    maps = feature_maps(photos, settings.backbone, settings.grid)

    def fit_maps(rehearsal: Rehearsal, job: Job) -> Curve:
        rehearsal.fit(maps)
        return []

    return run.load_or_train(
        "rehearsal",
        notebook="04",
        code=fitted_rehearsal,
        settings={"backbone": settings.backbone, "grid": settings.grid},
        data=photos,
        build=lambda: Rehearsal(themes_for(len(photos), maps.shape[-1]), maps.shape[-1]),
        train=fit_maps,
    )
