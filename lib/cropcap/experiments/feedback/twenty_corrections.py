"""The teaching study: twenty corrections, as someone might give them in one sitting."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch.nn.functional import normalize

from cropcap.captioning.decoding import write_captions
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.phrases import Phrases, tokenize, words_of
from cropcap.core.overrides import overridden
from cropcap.data.cache import Rows
from cropcap.data.examples import Captioned, photos_of
from cropcap.data.features import feature_maps
from cropcap.experiments.captioning.cider_stages import cider_captioner
from cropcap.experiments.captioning.evaluation import score_phrased
from cropcap.experiments.captioning.stages import fitted_rehearsal
from cropcap.experiments.comparisons import Arm
from cropcap.experiments.feedback.matcher_stages import trained_matcher
from cropcap.experiments.feedback.mistake_rates import share_remaining
from cropcap.experiments.measures import Measure, Table, ratio
from cropcap.experiments.simulated_teacher.reviews import review
from cropcap.experiments.sources import captioned_photos
from cropcap.feedback.direct_learning import teach, with_words_of
from cropcap.feedback.record import Record
from cropcap.feedback.words import is_content
from cropcap.runs import Run
from cropcap.training import Job

CORRECTIONS, NEIGHBOURS = 20, 5


class Trial:
    """The simulated teacher corrects one mistake on each of twenty training photos."""

    def __init__(self, seeded: Run) -> None:
        """The seeds share one captioner, and each draws its own corrections."""
        run, draw, others = seeded.first_seed, seeded.profile.seed, captioned_photos(seeded).test
        model = cider_captioner(run).model
        assert isinstance(model, PhraseCaptioner)
        self.run, self.old, self.others, self.draw = run, model, others, draw
        train = captioned_photos(run).train
        pool = random.Random(draw).sample(train, min(len(train), 10 * CORRECTIONS))
        reviews = (
            (e, review(caption, e, draw)) for e, caption in zip(pool, self._written(model, pool), strict=True)
        )
        chosen = [(e, replace(r, corrections=r.corrections[:1])) for e, r in reviews if r.corrections][
            :CORRECTIONS
        ]
        self.taught, self.records = [e for e, _ in chosen], [record for _, record in chosen]
        near, far = (self._summaries(examples) for examples in (self.taught, others))
        self.similar = (near @ far.T).topk(min(NEIGHBOURS, len(others))).indices.tolist()

    def outcome(self, changes: Sequence[str] = (), with_fbn: bool = False) -> Table:
        settings = overridden(self.run.profile.teach, changes)
        rehearsal = fitted_rehearsal(self.run, self.old.settings).model
        network = trained_matcher(self.run).model if with_fbn else None
        model = with_words_of(self.old, self.records)
        teach(
            model,
            self._maps(self.taught),
            self.records,
            rehearsal,
            settings,
            Job("teaching", self.draw),
            network,
        )
        return self.measured(model)

    def before(self) -> Table:
        return self.measured(self.old)

    def measured(self, model: PhraseCaptioner) -> Table:
        written = self._written(model, self.others)
        scores, uses = score_phrased(written, self.others), []
        for record, neighbours in zip(self.records, self.similar, strict=True):
            for i in neighbours:
                says = _new_words(record) & set(words_of(written[i]))
                is_true = bool(_new_words(record) & set(tokenize(" ".join(self.others[i].captions))))
                uses.append((bool(says), is_true))
        return {
            "taught photos": {
                "Mistakes left": share_remaining(self.records, self._written(model, self.taught))
            },
            "test photos": {metric: scores[metric] for metric in ("BLEU-4", "CIDEr-D") if metric in scores},
            "similar photos": {
                "Uses a taught word where references do": Measure([(s and t, t) for s, t in uses], ratio),
                "Uses one where they do not": Measure([(s and not t, not t) for s, t in uses], ratio),
            },
        }

    def _maps(self, examples: Sequence[Captioned]) -> Rows:
        return feature_maps(photos_of(examples), self.old.settings.backbone, self.old.settings.grid)

    def _written(self, model: PhraseCaptioner, examples: Sequence[Captioned]) -> list[Phrases]:
        return write_captions(model, self._maps(examples), proper=True)

    def _summaries(self, examples: Sequence[Captioned]) -> torch.Tensor:
        return normalize(self._maps(examples)[torch.arange(len(examples))].float().mean((1, 2)), dim=1)


def _new_words(record: Record) -> set[str]:
    return set(filter(is_content, tokenize(record.corrections[0].fix))) - set(words_of(record.caption))


ARMS: dict[str, Arm] = {
    "Before": lambda run: Trial(run).before(),
    "Without the KL term": lambda run: Trial(run).outcome(["kl_weight=0"]),
    "Taught": lambda run: Trial(run).outcome(),
    "Taught, with the FBN's reward": lambda run: Trial(run).outcome(with_fbn=True),
}
