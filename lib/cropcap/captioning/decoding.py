"""Greedy, sampled and beam decoding: one batched search, for either captioner.

All beams move through the same places, a label and then a phrase's words. A beam that has finished its
phrase, or its sentence, waits there at no cost.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor

from cropcap.captioning.flaws import improper_labels, improper_words
from cropcap.captioning.hierarchical import PhraseCaptioner
from cropcap.captioning.layers import Memory, State, rows_of, with_rows
from cropcap.captioning.phrases import Phrases
from cropcap.captioning.show_attend_tell import ShowAttendTell
from cropcap.captioning.vocabulary import END, PAD, START, STOP, UNKNOWN, Captions
from cropcap.core.devices import batch_size, can_stop_early, repeatable, rows_worth_computing
from cropcap.data.cache import Rows

Captioner = PhraseCaptioner | ShowAttendTell
_Options = tuple[Tensor, Tensor]  # costs and tokens, each [rows, options]
# The next word's log-probabilities, each beam's tokens so far and its last word -> the scores to search by.
Steer = Callable[[Tensor, Tensor, Tensor], Tensor]
FREE = -1  # in place of a token that a beam is made to take
IMPROPER = 100.0  # a cost, not a ban, so that some beam always finishes


def decode(
    model: Captioner,
    memory: Memory,
    beams: int = 1,
    sample: bool = False,
    prefix: tuple[Captions, Tensor] | None = None,
    proper: bool = False,
    may_wait: bool = False,
) -> tuple[Captions, Tensor]:
    """A caption for each photo, and its log-probability [B].

    `prefix` is captions and, for each, how many of its places [B] to copy before the model takes over.
    `proper` rules out repetition and a dangling end.
    `may_wait` lets it ask a GPU whether all have ended, which a training step must not.
    """
    captions, scores = beam_search(model, memory, beams, sample, prefix, proper, may_wait)
    return Captions(captions.labels[::beams], captions.words[::beams]), scores[:, 0]


@torch.no_grad()
def beam_search(
    model: Captioner,
    memory: Memory,
    beams: int,
    sample: bool = False,
    prefix: tuple[Captions, Tensor] | None = None,
    proper: bool = False,
    may_wait: bool = False,
    steer: Steer | None = None,
) -> tuple[Captions, Tensor]:
    """As `decode`, but every beam's caption [B * beams] and score [B, beams], the best first."""
    if sample and beams > 1:
        raise ValueError("Sampling draws one caption per photo, so it takes no beams")
    search = _Beams(model, memory, beams, sample)
    given = torch.full_like(search.tokens, FREE)
    if prefix is not None:
        captions, copied = prefix
        tokens = torch.cat([captions.labels[..., None], captions.words], -1)
        free = torch.arange(model.max_phrases, device=copied.device) >= copied[:, None]
        given = tokens.masked_fill(free[..., None], FREE).repeat_interleave(beams, 0)

    for place in range(model.max_phrases):
        stopped = (search.tokens[:, place - 1, 0] == STOP) & (place > 0)
        rows = rows_worth_computing(~stopped)
        log_probs, stepped = model.next_label(rows_of(search.state, rows))
        search.state = with_rows(search.state, rows, stepped)
        if proper and place:
            log_probs = log_probs - IMPROPER * improper_labels(search.tokens[rows], place, model.vocabulary)
        options = search.options(log_probs, rows, given[:, place, 0], banned=[] if place else [STOP])
        search.extend((place, 0), rows, options, stopped, STOP)
        if can_stop_early(search.tokens[:, place, 0] == STOP, may_wait):
            break
        search.state = model.open_phrase(memory, search.state, search.tokens[:, place, 0])

        for slot in range(1, model.max_words + 2):
            last = search.tokens[:, place, slot - 1]
            waiting = last == STOP if slot == 1 else (last == END) | (last == PAD)
            if can_stop_early(waiting, may_wait):
                break
            rows = rows_worth_computing(~waiting)
            previous = torch.full_like(rows, START) if slot == 1 else last[rows]
            log_probs, stepped = model.next_word(memory, rows_of(search.state, rows), previous, rows // beams)
            search.state = with_rows(search.state, rows, stepped)
            if proper:
                improper = improper_words(search.tokens[rows], place, slot, model.vocabulary)
                log_probs = log_probs - IMPROPER * improper
            if steer:
                log_probs = steer(log_probs, search.tokens[rows], previous)
            forced = given[:, place, slot] if slot <= model.max_words else torch.full_like(last, END)
            banned = [END] * (slot == 1) + [UNKNOWN] * (not sample)
            search.extend((place, slot), rows, search.options(log_probs, rows, forced, banned), waiting, PAD)
        search.state = model.close_phrase(search.state, search.tokens[:, place, 1:])

    return Captions(search.tokens[..., 0], search.tokens[..., 1:]), search.scores


class _Beams:
    def __init__(self, model: Captioner, memory: Memory, beams: int, sample: bool) -> None:
        photos, device = len(memory.regions), memory.regions.device
        self.beams, self.sample = beams, sample
        self.state: State = model.begin(memory, beams)
        self.tokens = torch.full((photos * beams, model.max_phrases, model.max_words + 2), PAD, device=device)
        self.tokens[..., 0] = STOP  # each phrase is its label, then its words
        self.scores = torch.zeros(photos, beams, device=device)
        self.scores[:, 1:] = -math.inf  # the beams start alike, so only one may grow
        self.first_beam = torch.arange(photos, device=device)[:, None] * beams

    def options(self, log_probs: Tensor, rows: Tensor, forced: Tensor, banned: list[int]) -> _Options:
        """The ways on for some rows. log_probs [rows, choices] are used up; forced is [B * k]."""
        forced = forced[rows, None]
        forced_cost = log_probs.gather(1, forced.clamp(min=0))
        for token in banned:
            log_probs[:, token] = -math.inf
        if self.sample:
            spread = log_probs.softmax(-1).cumsum(-1)
            draw = 1 - torch.rand(len(self.tokens), 1, device=rows.device)[rows]
            tokens = torch.searchsorted(spread, draw * spread[:, -1:])
            costs = log_probs.gather(1, tokens)
        else:
            costs, tokens = log_probs.topk(min(self.beams, log_probs.shape[1]))
        is_free = forced == FREE
        return costs.where(is_free, _one_way(forced_cost, costs.shape[1])), tokens.where(is_free, forced)

    def extend(
        self, position: tuple[int, int], rows: Tensor, options: _Options, waiting: Tensor, filler: int
    ) -> None:
        """Fill one position of every beam. Those that are `waiting` [B * k] take `filler`, for nothing."""
        idle = _one_way(self.scores.new_zeros(len(waiting), 1), options[0].shape[1])
        costs = idle.where(waiting[:, None], idle.index_copy(0, rows, options[0]))
        tokens = (
            rows.new_zeros(idle.shape).index_copy(0, rows, options[1]).masked_fill(waiting[:, None], filler)
        )
        totals = (self.scores.view(-1, 1) + costs).view(len(self.scores), -1)
        self.scores, chosen = totals.topk(self.beams)
        if self.beams > 1:
            parents = (self.first_beam + chosen // tokens.shape[1]).flatten()
            self.tokens = self.tokens[parents]
            self.state = {name: value.index_select(0, parents) for name, value in self.state.items()}
        self.tokens[:, position[0], position[1]] = tokens.view(len(totals), -1).gather(1, chosen).flatten()


def _one_way(cost: Tensor, options: int) -> Tensor:
    """cost [N, 1] -> [N, options]. A beam with no choice has one way on, not several copies of it."""
    return torch.nn.functional.pad(cost, (0, options - 1), value=-math.inf)


def photos_at_once(beams: int) -> int:
    return max(1, batch_size(512, 4096) // beams)


@torch.no_grad()
def caption_all(model: Captioner, maps: Rows | Tensor, beams: int = 1, sample: bool = False) -> Captions:
    """A caption for every photo, on the CPU. The same call gives the same samples."""
    with repeatable() if sample else nullcontext():
        batches = (maps[index] for index in torch.arange(len(maps)).split(photos_at_once(beams)))
        memories = map(model.attention.remember, batches)
        parts = [
            decode(model, memory, beams, sample, may_wait=True)[0].to(torch.device("cpu"))
            for memory in memories
        ]
    return Captions.join(parts)


def write_captions(
    model: Captioner, maps: Rows | Tensor, beams: int = 1, sample: bool = False
) -> list[Phrases]:
    return model.vocabulary.decode(caption_all(model, maps, beams, sample))
