"""BLEU, ROUGE-L and CIDEr-D on token tensors, for rewards on the device and for final scores alike.

Candidates are [B, L] and references [B, R, L'], padded on the right; a photo with fewer references has rows
of padding. The constants are those of the COCO caption scorers, so that the figures agree with theirs.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from cropcap.captioning.vocabulary import END, PAD
from cropcap.core.devices import rows_worth_computing

ORDERS = 4
BLEU_WEIGHTS = (0.5, 0.5, 1.0, 1.0)  # the paper's lambda_n
_TINY, _SMALL = 1e-15, 1e-9
_HASH_BASE = 1_000_003  # 4-grams wrap around 64 bits; two different ones all but never meet


def lengths(tokens: Tensor) -> Tensor:
    return (tokens != PAD).sum(-1)


def trimmed(tokens: Tensor) -> Tensor:
    """Without columns that are all padding. Only on the CPU, where finding them stalls nothing."""
    return tokens[..., : max(1, int(lengths(tokens).max()))] if tokens.device.type == "cpu" else tokens


def with_end(tokens: Tensor) -> Tensor:
    """Append END to each sentence. A reward that counts it has no use for a caption ending "with a"."""
    length = lengths(tokens)[..., None]
    return pad(tokens, (0, 1), value=PAD).scatter(-1, length, (length > 0) * END)


def ngrams(tokens: Tensor) -> Tensor:
    """[..., L] -> [..., 4, L]: a number for the n-gram that starts at each position, or 0 where none does."""
    tokens = trimmed(tokens)
    length, padded = tokens.shape[-1], pad(tokens, (0, ORDERS - 1), value=PAD)
    keys = [tokens]
    for n in range(1, ORDERS):
        last = padded[..., n : n + length]
        keys.append((keys[-1] * _HASH_BASE + last) * (last != PAD))
    return torch.stack(keys, -2)


def _occurrences(keys: Tensor, among: Tensor, so_far: bool = False) -> Tensor:
    """How often the n-gram at each position of `keys` occurs in `among`, or in it up to that position."""
    # Positions go first, so that the comparing and the adding run along the batch, which is far longer.
    batch = torch.broadcast_tensors(keys[..., 0], among[..., 0])[0].shape
    ours = keys.expand(*batch, -1).movedim(-1, 0).contiguous()
    theirs = ours if among is keys else among.expand(*batch, -1).movedim(-1, 0).contiguous()
    matches = (theirs[:, None] == ours).view(torch.uint8)
    if so_far:
        matches *= matches.new_ones(matches.shape[:2]).triu().view(*matches.shape[:2], *[1] * len(batch))
    counts = matches.sum(0, dtype=torch.uint8 if len(theirs) < 256 else torch.int32)  # bytes need no copy
    return counts.movedim(0, -1) * (keys != 0)


def bleu_counts(candidates: Tensor, references: Tensor) -> Tensor:
    """[B, 10]: clipped matches (4), n-grams tried (4), the length, and the closest reference's length."""
    keys = ngrams(candidates)
    available = _occurrences(keys[:, None], ngrams(references)).amax(1)
    is_ngram = keys != 0
    matched = (_occurrences(keys, keys, so_far=True) <= available) & is_ngram
    length, reference_lengths = lengths(candidates)[:, None], lengths(references)
    # Ties go to the shorter reference, and rows of padding never win.
    distance = (
        2 * (reference_lengths - length).abs()
        + (reference_lengths > length)
        + 10**6 * (reference_lengths == 0)
    )
    closest = reference_lengths.gather(1, distance.argmin(1, keepdim=True))
    return torch.cat([matched.sum(-1), is_ngram.sum(-1), length, closest], 1)


def bleu(counts: Tensor) -> Tensor:
    """`bleu_counts` [..., 10] as floats, of a sentence or summed over a corpus -> BLEU-1 to 4 [..., 4]."""
    matches, tried, length, closest = counts.split([ORDERS, ORDERS, 1, 1], -1)
    log_precisions = ((matches + _TINY) / (tried + _SMALL)).log()
    brevity = (1 - (closest + _SMALL) / (length + _TINY)).clamp(max=0)
    return (log_precisions.cumsum(-1) / torch.arange(1, ORDERS + 1, device=counts.device) + brevity).exp()


def weighted_bleu(counts: Tensor) -> Tensor:
    """The paper's sum of lambda_n * BLEU_n."""
    scores = bleu(counts).unbind(-1)
    return torch.stack([weight * score for weight, score in zip(BLEU_WEIGHTS, scores, strict=True)]).sum(0)


def rouge_l(candidates: Tensor, references: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """[B]: the F-score of the longest common subsequence, from the best precision and the best recall."""
    common = torch.zeros_like(references)  # one row of the usual table, for each reference
    for word in candidates.unbind(1):
        match = (references == word[:, None, None]) & (references != PAD)
        common = common.maximum((pad(common, (1, -1)) + 1) * match).cummax(-1).values
    longest = common[..., -1].to(dtype)
    precision = longest.amax(1) / lengths(candidates).clamp(min=1)
    recall = (longest / lengths(references).clamp(min=1)).amax(1)
    beta = 1.2
    return (1 + beta**2) * precision * recall / (recall + beta**2 * precision).clamp(min=_TINY)


class CiderD:
    """CIDEr-D with document frequencies fixed from `corpus` [N, R, L], so a caption can be scored alone."""

    def __init__(self, corpus: Tensor, dtype: torch.dtype = torch.float32) -> None:
        per_photo = ngrams(corpus).flatten(1).sort(1).values
        first_use = pad(per_photo.diff(dim=1) != 0, (1, 0), value=True)
        self.keys, photos_using = per_photo[first_use].unique(return_counts=True)
        self.unseen_idf = math.log(len(corpus))
        self.idf = self.unseen_idf - photos_using.to(dtype).log()

    def __call__(self, candidates: Tensor, references: Tensor) -> Tensor:
        """[B]."""
        keys, reference_keys = ngrams(candidates)[:, None], ngrams(references)  # [B, 1 or R, 4, L]
        own, theirs, idf = _occurrences(keys, keys), _occurrences(keys, reference_keys), self._idf(keys)
        # Sums run over positions, so an n-gram that occurs m times is counted at 1/m each time.
        overlap = (idf**2 * own.minimum(theirs) * theirs / own.clamp(min=1)).sum(-1)
        reference_norm = (self._idf(reference_keys) ** 2 * _occurrences(reference_keys, reference_keys)).sum(
            -1
        )
        similarity = overlap / ((idf**2 * own).sum(-1) * reference_norm).sqrt().clamp(min=_TINY)  # [B, R, 4]
        gap = (lengths(candidates)[:, None] - lengths(references)).to(idf.dtype)
        similarity = similarity.mean(-1) * torch.exp(-(gap**2) / (2 * 6**2))
        return 10 * similarity.sum(1) / (lengths(references) > 0).sum(1)

    def _idf(self, keys: Tensor) -> Tensor:
        """Padding, which is most of a batch, gets any value: it never counts as occurring."""
        rows = rows_worth_computing(keys.flatten() != 0)
        wanted = keys.flatten().index_select(0, rows)
        at = torch.searchsorted(self.keys, wanted).clamp(max=len(self.keys) - 1)
        idf = self.idf.index_select(0, at).where(self.keys.index_select(0, at) == wanted, self.unseen_idf)
        return idf.new_zeros(keys.numel()).index_copy(0, rows, idf).view(keys.shape)
