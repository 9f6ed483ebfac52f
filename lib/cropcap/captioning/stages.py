"""The captioners of a run, trained by likelihood. Each call loads a matching checkpoint, or trains one."""

from collections.abc import Sequence

from cropcap.captioning.decoding import Captioner
from cropcap.captioning.evaluation import reference_words, validator
from cropcap.captioning.flat import ShowAttendTell
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.likelihood import train_likelihood
from cropcap.captioning.phrases import CHUNKER
from cropcap.captioning.vocabulary import Vocabulary
from cropcap.data.cache import Rows
from cropcap.data.examples import Captioned, Example, photos_of
from cropcap.data.features import feature_maps
from cropcap.data.sources import captioned_photos
from cropcap.fingerprints import seed_from
from cropcap.runs import Run, Trained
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


def trained_captioner(run: Run, flat: bool = False) -> Trained[Captioner]:
    """The phrase-based captioner, or with `flat` Show-Attend-Tell on the same features and schedule."""
    settings, (train, _), validation = (
        run.profile.captioner,
        training_parts(run),
        captioned_photos(run).validation,
    )
    references, validation_maps = reference_words(train), caption_maps(run, validation)
    vocabulary = Vocabulary.count((words for group in references for words in group), settings.min_count)
    architecture = ShowAttendTell if flat else PhraseCaptioner

    def train_model(model: Captioner, job: Job) -> Curve:
        validate = validator(model, validation_maps, validation, "CIDEr-D")
        return train_likelihood(model, caption_maps(run, train), references, settings.train, job, validate)

    return run.load_or_train(
        "show_attend_tell" if flat else "phrase_captioner",
        notebook="04",
        code=trained_captioner,
        settings={"captioner": settings, "chunker": CHUNKER, "vocabulary": vocabulary.words},
        data=[train, validation],
        build=lambda: architecture(vocabulary, validation_maps.shape[-1], settings),
        train=train_model,
    )
