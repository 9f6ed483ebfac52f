"""Steering the decoder clear of flaws that can be seen without the photo."""

from functools import lru_cache

import torch
from torch import Tensor

from cropcap.captioning.vocabulary import END, PAD, START, STOP, UNKNOWN, Vocabulary

_NEEDS_MORE = (
    "a an the his her their its and or but while as of with to in on at by for from into onto is are has"
)
NEEDS_MORE = frozenset(_NEEDS_MORE.split())  # no caption ends with one of these


@lru_cache(maxsize=4)
def needs_more(vocabulary: Vocabulary, device: torch.device) -> Tensor:
    return torch.tensor([word in NEEDS_MORE for word in vocabulary.words], device=device)


def telling_words(vocabulary: Vocabulary, device: torch.device) -> Tensor:
    """[V]: those that say something of a photo."""
    return ~needs_more(vocabulary, device) & (torch.arange(len(vocabulary), device=device) > UNKNOWN)


def improper_labels(tokens: Tensor, place: int, vocabulary: Vocabulary) -> Tensor:
    """tokens [N, P, label + words] so far -> [N, labels]: stopping is improper after "with a"."""
    words = tokens[:, place - 1, 1:]
    dangles = (needs_more(vocabulary, tokens.device)[words[:, :-1]] & (words[:, 1:] == END)).any(1)
    return dangles[:, None] & (torch.arange(STOP + 1, device=tokens.device) == STOP)


def improper_words(tokens: Tensor, place: int, slot: int, vocabulary: Vocabulary) -> Tensor:
    """[N, words]: what would repeat a pair of words or a whole phrase, or leave the last phrase dangling."""
    dangling, said = needs_more(vocabulary, tokens.device), tokens[:, : place + 1].clone()
    said[..., 0] = START
    previous = said[:, place, slot - 1]
    followers = said[..., 1:].masked_fill(said[..., :-1] != previous[:, None, None], PAD).flatten(1)
    improper = dangling.new_zeros(len(tokens), len(vocabulary)).scatter_(1, followers, ~dangling[followers])
    same_so_far = (said[:, :place, :slot] == said[:, place, None, :slot]).all(-1)
    repeats = (same_so_far & (said[:, :place, slot] == END)).any(1)
    is_last_place, is_last_word = place == tokens.shape[1] - 1, slot == tokens.shape[2] - 2
    improper[:, END] = repeats | (dangling[previous] & is_last_place)
    return improper | (dangling & (is_last_place and is_last_word))
