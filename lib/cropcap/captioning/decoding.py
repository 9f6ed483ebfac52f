"""Greedy, sampled and beam decoding: one batched search, for either captioner.

All beams move through the same places, a label and then a phrase's words. A beam that has finished its
phrase, or its sentence, waits there at no cost.
"""

import math

import torch
from torch import Tensor

from cropcap.captioning.flat import ShowAttendTell
from cropcap.captioning.flaws import improper_labels, improper_words
from cropcap.captioning.hierarchical import PhraseCaptioner, State
from cropcap.captioning.layers import Memory
from cropcap.captioning.vocabulary import END, PAD, START, STOP, UNKNOWN, Captions
from cropcap.data.cache import Rows
from cropcap.devices import can_stop_early

Captioner = PhraseCaptioner | ShowAttendTell
FREE = -1  # in place of a token that a beam is made to take
IMPROPER = 100.0  # a cost, not a ban, so that some beam always finishes


@torch.no_grad()
def decode(
    model: Captioner,
    memory: Memory,
    beams: int = 1,
    sample: bool = False,
    prefix: tuple[Captions, Tensor] | None = None,
    proper: bool = False,
) -> tuple[Captions, Tensor]:
    """A caption for each photo, and its log-probability [B].

    `prefix` is captions and, for each, how many of its places [B] to copy before the model takes over.
    `proper` rules out repetition and a dangling end.
    """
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
        log_probs, search.state = model.next_label(search.state)
        stopped = search.tokens[:, place - 1, 0] == STOP if place else None
        if proper and place:
            log_probs = log_probs - IMPROPER * improper_labels(search.tokens, place, model.vocabulary)
        search.extend((place, 0), log_probs, given[:, place, 0], [] if place else [STOP], stopped, STOP)
        if can_stop_early(search.tokens[:, place, 0] == STOP):
            break
        search.state = model.open_phrase(memory, search.state, search.tokens[:, place, 0])

        for slot in range(1, model.max_words + 2):
            last = search.tokens[:, place, slot - 1]
            waiting = last == STOP if slot == 1 else (last == END) | (last == PAD)
            if can_stop_early(waiting):
                break
            previous = torch.full_like(last, START) if slot == 1 else last
            log_probs, search.state = model.next_word(memory, search.state, previous)
            if proper:
                log_probs = log_probs - IMPROPER * improper_words(
                    search.tokens, place, slot, model.vocabulary
                )
            forced = given[:, place, slot] if slot <= model.max_words else torch.full_like(last, END)
            banned = [END] * (slot == 1) + [UNKNOWN] * (not sample)
            search.extend((place, slot), log_probs, forced, banned, waiting, PAD)
        search.state = model.close_phrase(search.state, search.tokens[:, place, 1:])

    best = search.tokens[::beams]  # `topk` keeps each photo's beams sorted
    return Captions(best[..., 0], best[..., 1:]), search.scores[:, 0]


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

    def extend(
        self,
        position: tuple[int, int],
        log_probs: Tensor,
        forced: Tensor,
        banned: list[int],
        waiting: Tensor | None,
        filler: int,
    ) -> None:
        """Fill one position of every beam. log_probs [B * k, choices]; forced and waiting [B * k]."""
        forced_cost = log_probs.gather(1, forced.clamp(min=0)[:, None])
        if waiting is not None:
            forced, forced_cost = (
                forced.masked_fill(waiting, filler),
                forced_cost.masked_fill(waiting[:, None], 0),
            )
        allowed = log_probs.clone()
        for token in banned:
            allowed[:, token] = -math.inf

        if self.sample:
            spread = allowed.softmax(-1).cumsum(-1)
            draw = (1 - torch.rand_like(spread[:, :1])) * spread[:, -1:]
            tokens = torch.searchsorted(spread, draw)
            costs = allowed.gather(1, tokens)
        else:
            costs, tokens = allowed.topk(min(self.beams, allowed.shape[1]))  # [B * k, options]
        # A forced beam has one way on, not several copies of it.
        only_first = torch.arange(tokens.shape[1], device=tokens.device) == 0
        is_forced = (forced != FREE)[:, None]
        costs = torch.where(is_forced, forced_cost.where(only_first, -math.inf), costs)
        tokens = torch.where(is_forced, forced[:, None], tokens)

        totals = (self.scores.view(-1, 1) + costs).view(len(self.scores), -1)
        self.scores, chosen = totals.topk(self.beams)
        if self.beams > 1:
            parents = (self.first_beam + chosen // tokens.shape[1]).flatten()
            self.tokens = self.tokens[parents]
            self.state = {name: value[parents] for name, value in self.state.items()}
        self.tokens[:, position[0], position[1]] = tokens.view(len(totals), -1).gather(1, chosen).flatten()


@torch.no_grad()
def caption_all(
    model: Captioner, maps: Rows, beams: int = 1, sample: bool = False, proper: bool = False
) -> Captions:
    """A caption for every photo, on the CPU. The same call gives the same samples."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        memories = (model.attention.remember(maps[index]) for index in maps.batches(max(1, 256 // beams)))
        parts = [decode(model, memory, beams, sample, proper=proper)[0] for memory in memories]
    return Captions.join(parts).to(torch.device("cpu"))
