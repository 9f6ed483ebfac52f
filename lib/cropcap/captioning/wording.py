"""The shipped captioner's search: beams that prefer telling words, say each once, and fit the photo."""

import re
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from cropcap.captioning.decoding import IMPROPER, beam_search
from cropcap.captioning.flaws import telling_words
from cropcap.captioning.grounded import GroundedCaptioner
from cropcap.captioning.layers import Memory
from cropcap.captioning.vocabulary import PAD, UNKNOWN, Captions, Vocabulary

# Chosen on validation photos, and in log-probability. Without a bonus, beams find the shortest and vaguest.
BEAMS = 4
WORD_BONUS, RARITY_BONUS = 0.5, 0.2
REPEAT_COST = 4.0  # a word that is very like the photo tends to come twice: "a lake with a lake"
LIKENESS_BONUS = 20.0  # times the cosine between a finished caption's words and the photo


@torch.no_grad()
def best_captions(model: GroundedCaptioner, memory: Memory) -> Captions:
    photos, commonness = memory.regions[:, -1], model.output.output.bias
    telling, forms = telling_words(model.vocabulary, photos.device), _forms(model.vocabulary, photos.device)
    bonus = WORD_BONUS + RARITY_BONUS * (commonness[UNKNOWN + 1 :].max() - commonness)
    bonus[: UNKNOWN + 1] = 0

    def steer(log_probs: Tensor, tokens: Tensor, previous: Tensor) -> Tensor:
        said = tokens[..., 1:].flatten(1)
        again = forms[said * telling[said]].flatten(1)  # PAD, which is never said, for the small words
        steered = log_probs + bonus
        for words, cost in ((again, REPEAT_COST), (forms[previous], IMPROPER)):
            steered.scatter_add_(1, words, bonus.new_full(words.shape, -cost))
        return steered

    captions, scores = beam_search(model, memory, BEAMS, proper=True, may_wait=True, steer=steer)
    words = captions.words.flatten(1)
    meanings = (model.word_vectors(words) * telling[words, None]).sum(1).unflatten(0, scores.shape)
    best = (scores + LIKENESS_BONUS * cosine_similarity(meanings, photos[:, None], dim=-1)).argmax(1)
    return captions[torch.arange(len(best), device=best.device) * BEAMS + best]


@lru_cache(maxsize=4)
def _forms(vocabulary: Vocabulary, device: torch.device) -> Tensor:
    """[V, most forms], padded: "rock", "rocks" and "rocky" for each of them. A stemmer is slow to import."""
    roots = [re.sub(r"(?<=\w{3})(?:e?s|e|y|ing|ed)$", "", word) for word in vocabulary.words]
    roots = [re.sub(r"(?<=\w\w)(\w)\1$", r"\1", root) for root in roots]  # as in "foggy"
    families: dict[str, list[int]] = {}
    for number, root in enumerate(roots):
        families.setdefault(root, []).append(number)
    most = max(map(len, families.values()))
    return torch.tensor([(families[root] + [PAD] * most)[:most] for root in roots], device=device)
